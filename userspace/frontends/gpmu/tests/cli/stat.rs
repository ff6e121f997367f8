//! `gpmu stat -e` and `gpmu list`. Unless told otherwise, `gpmu sim run` starts 32,000 waves on a
//! gfx1201.

use serde_json::json;

use crate::common::{
    assert_contains, assert_lacks, column, rows, rows_of, run, run_line, stderr, stdout, stdout_of,
    words,
};

#[test]
fn counts_by_shader_engine_are_exact_and_labelled_as_simulated() {
    let counts =
        rows_of("--sim gfx1201 stat -e sq_waves --by SE gpmu sim run --se-weights 1,2,3,4 --ms 5");

    assert_eq!(column(&counts, "value"), json!([3200, 6400, 9600, 12800]));
    assert_eq!(column(&counts, "se"), json!([0, 1, 2, 3]));
    for row in &counts {
        assert_eq!(row["status"], "measured", "{row}");
        assert_eq!(row["simulated"], true, "{row}");
    }
}

#[test]
fn by_splits_an_event_only_inside_its_selection() {
    let events = "amdgpu_pmu/sq_waves,se=1,by_se/,sq_waves/se=2/,grbm_gui_active";

    let counts = rows_of(&format!(
        "--sim gfx1201 stat -e {events} --by sa gpmu sim run --ms 5"
    ));

    // The first event selects a whole engine, which has two shader arrays. The second, without
    // `by_se`, selects one instance. GRBM has no shader arrays.
    assert_eq!(column(&counts[..3], "value"), json!([4000, 4000, 1000]));
    assert_eq!(column(&counts, "sa"), json!([0, 1, null, null]));
}

#[test]
fn an_event_is_counted_on_the_gpus_that_have_it() {
    let output = run_line("--sim gfx1201,gfx90a --format csv stat -e tcc_hit true");

    let csv = stdout(&output);
    let counts: Vec<&str> = csv.lines().skip(1).collect();
    assert_eq!(counts.len(), 1, "{csv}");
    assert!(counts[0].starts_with(",amdgpu_pmu_1,tcc_hit,"), "{csv}");
    assert_contains(stderr(&output), "does not exist on gfx12.0");
}

#[test]
fn json_and_csv_have_the_same_columns_and_keep_stdout_to_themselves() {
    let mut arguments = words("--sim gfx1201 stat -I 20 -e grbm_count sh -c");
    arguments.push("echo noise; sleep 0.1");

    let intervals = rows(&arguments);
    let csv = stdout(&run(&[&["--format", "csv"], &arguments[..]].concat()));

    assert!(intervals.len() > 1);
    let keys = intervals[0].as_object().unwrap().keys();
    let names: Vec<&str> = keys.map(String::as_str).collect();
    assert_eq!(csv.lines().next().unwrap(), names.join(","));
    assert_eq!(csv.matches("status").count(), 1, "the heading is repeated");
    assert_lacks(csv, "noise");
}

#[test]
fn an_events_label_is_neither_an_escape_sequence_nor_a_spreadsheet_formula() {
    let event = "sq_waves,name==1+\"1\x1b[2J";

    let table = stdout_of(&format!("--sim gfx1201 stat -e {event} true"));
    let csv = stdout_of(&format!("--format csv --sim gfx1201 stat -e {event} true"));

    assert_contains(table, r#"=1+"1\u{1b}[2J"#);
    assert_contains(csv, r#""'=1+""1"#);
}

#[test]
fn list_shows_a_chips_events_and_their_dimensions() {
    let listed = rows_of("--sim gfx1030,gfx1201 list sq_waves");

    assert_eq!(
        column(&listed, "dimensions"),
        json!(["xcc se", "xcc se sa wgp"])
    );
}
