//! rocprofv3's database, with what the real ones of the corpus lack: counters, and a ROCTx range.

use serde_json::json;

use crate::common::{Tree, checkout, json_report, rows};

fn database(tree: &Tree, more_sql: &str) -> String {
    let script = std::fs::read_to_string(checkout("tests/fuzz/src/rocpd.sql")).unwrap();
    let path = tree.at("results.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    database.execute_batch(&(script + more_sql)).unwrap();
    path
}

#[test]
fn the_tables_are_joined_by_their_ids() {
    let tree = Tree::new();
    let file = database(&tree, "");

    let report = json_report(&file);
    let waves = rows(&["kernels", &file, "-m", "waves"]);

    assert_eq!(report["kernels"][0]["name"], "blur");
    assert_eq!(report["summary"]["kernel_ns"], 6000);
    assert_eq!(report["copies"][0]["bytes"], 4096);
    assert_eq!(report["scopes"][0]["name"], "step");
    assert_eq!(waves[0]["total"], 64 + 128);
}

#[test]
fn the_processes_of_a_merged_database_may_use_the_same_ids() {
    let tree = Tree::new();
    let second_process = "
        INSERT INTO rocpd_info_agent SELECT 'b', id, logical_index, extdata FROM rocpd_info_agent;
        INSERT INTO rocpd_info_process VALUES ('b', 1, 80);
        INSERT INTO rocpd_info_kernel_symbol VALUES ('b', 1, 'sharpen', 32, 0, 16);
        INSERT INTO rocpd_kernel_dispatch VALUES
            ('b', 1, 1, 1, 1, 1, 1, 1, 20000, 20500, 0, 0, 64, 1, 1, 64, 1, 1);";

    let kernels = rows(&["kernels", &database(&tree, second_process)]);

    let totals = kernels
        .iter()
        .map(|row| json!([row["name"], row["total_ns"]]));
    assert_eq!(
        Vec::from_iter(totals),
        [json!(["blur", 6000]), json!(["sharpen", 500])]
    );
}
