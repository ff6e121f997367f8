//! The events that a program sends: their file may be full, and they may be wrong.

use gpmu_corpus::wait::RunInTime;

use crate::common::{Tree, assert_contains, find_row, integer, json_report, rows, stderr};
use crate::{Running, UNTIL_STOPPED, assert_status, gpmu_in, measure};

fn steps_in(tree: &Tree) -> u64 {
    let kernels = rows(&["kernels", &tree.at("profile.gpmu")]);
    integer(&find_row(&kernels, "name", "final_sum")["calls"])
}

#[test]
fn every_step_is_recorded_when_the_temporary_folder_takes_no_file() {
    let tree = Tree::new();
    // The simulator's own socket needs a temporary folder, so another process has it.
    let script = format!("printf %s \"$GPMU_SIM\" >socket; {UNTIL_STOPPED}");
    let mut simulator = measure(&tree, "record --no-counters -o /dev/null", &script);
    let _simulator = Running::start(&tree, &mut simulator);

    let output = gpmu_in(&tree, "record gpmu sim app --steps 20 --scale 5")
        .env("GPMU_SIM", tree.read("socket"))
        .env("TMPDIR", "/proc")
        .output_in_time();

    assert_status(&output.unwrap(), 0);
    assert_eq!(steps_in(&tree), 20);
}

#[test]
fn events_that_cannot_be_written_are_counted() {
    let tree = Tree::new();
    // This is what the library of scopes sends, once the file takes events again.
    tree.write(
        "events",
        "{\"type\":\"ma\n{\"type\":\"mark\",\"lost\":12}\n",
    );

    let output = measure(&tree, "record", "cat events >>$GPMU_EVENTS")
        .output_in_time()
        .unwrap();

    assert_status(&output, 0);
    assert_contains(stderr(&output), "12 of the program's events are lost");
}

#[test]
fn the_file_of_events_gives_back_its_room() {
    let tree = Tree::new();
    // The lines are blank, and take 32 MiB. The program ends when the file takes under 9 MiB.
    let script = r#"
        yes "$(printf %1023s)" | head -n 32768 >>"$GPMU_EVENTS"
        while [ "$(du -k "$GPMU_EVENTS" | cut -f 1)" -gt 9216 ]; do sleep 0.05; done"#;

    let output = measure(&tree, "record", script).output_in_time();

    assert_status(&output.unwrap(), 0);
}

#[test]
fn a_wrong_event_gets_a_warning_that_names_the_field() {
    let tree = Tree::new();
    let wall_clock_ns: u64 = 1_800_000_000_000_000_000;
    let events = [
        format!(r#"{{"type":"begin","ns":{wall_clock_ns},"name":"a"}}"#),
        format!(r#"{{"type":"end","ns":{wall_clock_ns}}}"#),
        format!(r#"{{"type":"kernel","name":"k","start_ns":1,"end_ns":{wall_clock_ns}}}"#),
        r#"{"type":"range","name":"b"}"#.into(),
        r#"{"type":"mark","tid":"main"}"#.into(),
    ];
    tree.write("events", events.join("\n"));

    let output = measure(&tree, "record", "cat events >>$GPMU_EVENTS")
        .output_in_time()
        .unwrap();

    let report = json_report(&tree.at("profile.gpmu"));
    for wanted in [
        r#""ns" is 1800000000000000000, which is in the future"#,
        r#""end_ns" is 1800000000000000000"#,
        r#""type" is "range""#,
        r#""tid" is "main""#,
        r#"2 of the program's events had a wrong "ns""#,
    ] {
        assert_contains(stderr(&output), wanted);
        assert_contains(&report["problems"], &wanted.replace('"', "\\\""));
    }
    assert!(integer(&report["summary"]["duration_ns"]) < 600_000_000_000);
}
