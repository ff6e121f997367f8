//! The `.gpmu` file: it survives a crash, and its released version stays readable.

use std::process::{Child, Stdio};
use std::time::Duration;

use gpmu_corpus::wait::WaitInTime;
use rusqlite::types::Value as Cell;
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::json;

use crate::common::{
    GPMU, Tree, array, assert_contains, command, data_file, integer, json_report, rows, run,
    run_ok, stderr, wait_until, wait_until_ended, words,
};

const RECORDING: &str = "recording";
/// SQLite appends each transaction to this file.
const LOG: &str = "recording-wal";

/// Starts to record a program that runs for a long time, and that writes its pid into `pid`.
fn start_recorder(tree: &Tree) -> Child {
    let script = format!(
        "echo $$ >{}; exec {GPMU} sim app --steps 9999 --scale 5",
        tree.at("pid")
    );
    command(&words("--sim gfx1201 record -I 1"))
        .args(["-o", &tree.at(RECORDING), "sh", "-c", &script])
        .env("TMPDIR", tree.root())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn recorded_dispatches(tree: &Tree) -> u64 {
    let kernels = rows(&["kernels", &tree.at(RECORDING)]);
    kernels.iter().map(|kernel| integer(&kernel["calls"])).sum()
}

/// Spins until a transaction is being written, or gives up. That is too short to sleep for.
fn spin_until_a_transaction(tree: &Tree) {
    let log = tree.place(LOG);
    let modified = || log.metadata().and_then(|log| log.modified()).ok();
    let before = modified();
    for _ in 0..500_000 {
        if modified() != before {
            return;
        }
    }
}

#[test]
fn a_kill_at_any_moment_leaves_a_file_that_opens_and_no_child() {
    let mut random = fastrand::Rng::with_seed(11);
    for round in 0..12 {
        let tree = Tree::new();
        let mut recorder = start_recorder(&tree);
        wait_until("the file", || tree.has(RECORDING));
        // Every third round first sees some dispatches in the file, which must not be lost.
        let mut seen_dispatches = 0;
        if round % 3 == 0 {
            wait_until("kernels", || {
                seen_dispatches = recorded_dispatches(&tree);
                seen_dispatches > 0
            });
        }
        std::thread::sleep(Duration::from_millis(random.u64(..500)));
        if round % 2 == 1 {
            spin_until_a_transaction(&tree);
        }

        recorder.kill().unwrap();
        recorder.wait_in_time().unwrap();

        let problems = &json_report(&tree.at(RECORDING))["problems"];
        assert_eq!(array(problems).len(), 1, "{problems}");
        assert_contains(problems, "cut off");
        assert!(recorded_dispatches(&tree) >= seen_dispatches);
        wait_until_ended(&tree.read("pid"));
    }
}

#[test]
fn a_file_of_version_1_opens_whole() {
    let file = data_file("version-1.gpmu");

    let report = json_report(&file);
    let waves = rows(&["kernels", "--by", "gpu", "-m", "waves", &file]);

    assert_eq!(report["summary"]["kernel_ns"], 140_000_000);
    assert_eq!(report["copies"][0]["bytes"], 64 << 20);
    assert_eq!(report["scopes"][1]["name"], "step/forward");
    assert_eq!(report["problems"], json!([]));
    assert_eq!(waves[0]["total"], 224_032);
}

#[test]
fn a_file_of_version_2_opens_whole() {
    let file = data_file("version-2.gpmu");

    let report = json_report(&file);
    let waves = rows(&["kernels", "--by", "gpu", "-m", "waves", &file]);
    let samples = rows(&["export", &file, "--table", "samples", "--to", "json"]);

    assert_eq!(query(&file, "PRAGMA user_version"), [[Cell::Integer(2)]]);
    assert_eq!(report["summary"]["kernel_ns"], 140_000_000);
    assert_eq!(report["copies"][0]["bytes"], 64 << 20);
    assert_eq!(report["scopes"][1]["name"], "step/forward");
    assert_eq!(report["problems"], json!([]));
    assert_eq!(waves[0]["total"], 224_032);
    let in_view = query(&file, "SELECT count(*) FROM samples");
    assert_eq!(in_view, [[Cell::Integer(samples.len() as i64)]]);
}

fn query(file: &str, sql: &str) -> Vec<Vec<Cell>> {
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    let columns = statement.column_count();
    let cells = |row: &Row| (0..columns).map(|column| row.get(column)).collect();
    let rows = statement.query_map([], cells).unwrap();
    rows.map(Result::unwrap).collect()
}

#[test]
fn the_queries_of_version_1_give_the_same_rows_on_a_new_file() {
    let old = data_file("version-1.gpmu");
    let tree = Tree::new();
    let new = tree.at("new.gpmu");
    run_ok(&["export", &old, "-o", &new]);

    for sql in [
        "SELECT * FROM samples ORDER BY series, end_ns",
        "SELECT name, count(*), max(value), max(status) FROM samples
         JOIN series ON series.id = series LEFT JOIN doubts ON doubts.id = doubt GROUP BY name",
        "SELECT * FROM kernels ORDER BY id",
        "SELECT * FROM scopes ORDER BY start_ns, name",
        "SELECT * FROM copies",
    ] {
        let expected = query(&old, sql);
        assert!(!expected.is_empty(), "{sql}");
        assert_eq!(query(&new, sql), expected, "{sql}");
    }
}

#[test]
fn an_exported_copy_gives_the_same_report_unless_its_version_is_too_new() {
    let original = data_file("version-1.gpmu");
    let tree = Tree::new();
    let copy = tree.at("copy.gpmu");

    run_ok(&["export", &original, "-o", &copy]);
    assert_eq!(json_report(&copy), json_report(&original));

    let database = Connection::open(&copy).unwrap();
    database.execute_batch("PRAGMA user_version = 99").unwrap();
    drop(database);
    assert_contains(
        stderr(&run(&["report", &copy])),
        "format version 99, and this gpmu reads up to 3; upgrade gpmu",
    );
}

#[test]
fn the_docs_show_the_schema() {
    let block = format!("```sql\n{}```\n", gpmu_profile::store::SCHEMA);

    gpmu_corpus::docs::check_generated("docs/recording.md", "schema", &block);
}
