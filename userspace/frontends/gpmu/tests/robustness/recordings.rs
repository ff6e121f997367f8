//! Recordings that are read while they grow, that cannot be written, or that have lost their end.

use gpmu_corpus::wait::RunInTime;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::common::{
    Server, Tree, assert_contains, assert_lacks, data_file, eventually, integer, integer_sum,
    json_report, other, parse_rows, rows, run_json, stand_ins, stderr, stdout, wait_until,
};
use crate::{Running, UNTIL_STOPPED, assert_status, kernel_trace, measure};

const RECORDING: &str = "profile.gpmu";
/// The kernels of `gpmu sim app` take this long in each step.
const STEP_NS: u64 = 140_000_000;

/// Records one step at once, and another when the test creates the file `again`.
fn record_two_steps(tree: &Tree) -> Running<'_> {
    let script = format!(
        "$GPMU sim app --steps 1 --scale 50; touch started
        while [ ! -e again ]; do sleep 0.05; done
        $GPMU sim app --steps 1 --scale 50; touch done; {UNTIL_STOPPED}"
    );
    let running = Running::start(tree, &mut measure(tree, "record", &script));
    wait_for_steps(tree, 1);
    running
}

/// Returns the report of the recording, once that has so many steps.
fn wait_for_steps(tree: &Tree, steps: u64) -> Value {
    eventually("the steps", || {
        let report = json_report(&tree.at(RECORDING));
        (report["summary"]["kernel_ns"] == steps * STEP_NS).then_some(report)
    })
}

fn count_dispatches(database: &Connection) -> u64 {
    let count = database.query_row("SELECT count(*) FROM kernels", [], |row| row.get(0));
    count.map(i64::unsigned_abs).unwrap()
}

#[test]
fn a_reader_that_holds_a_transaction_does_no_harm() {
    let tree = Tree::new();
    let running = record_two_steps(&tree);
    let reader = Connection::open(tree.place(RECORDING)).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    let dispatches = count_dispatches(&reader);

    tree.write("again", "");
    let while_growing = wait_for_steps(&tree, 2);
    let status = running.stop();

    assert_eq!(status, Some(7));
    assert_contains(&while_growing["problems"], "still going on");
    assert_eq!(wait_for_steps(&tree, 2)["problems"], json!([]));
    assert_eq!(count_dispatches(&reader), dispatches);
    drop(reader);
    assert_eq!(wait_for_steps(&tree, 2)["problems"], json!([]));
}

#[test]
fn while_a_writer_holds_the_file_the_events_wait() {
    let tree = Tree::new();
    let running = record_two_steps(&tree);
    let writer = Connection::open(tree.place(RECORDING)).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();

    tree.write("again", "");
    running.wait_for_message("the rest waits in memory");
    wait_until("the second step", || tree.has("done"));
    drop(writer);

    running.wait_for_message("nothing was lost");
    assert_eq!(running.stop(), Some(7));
    assert_eq!(wait_for_steps(&tree, 2)["problems"], json!([]));
}

#[test]
fn the_viewer_follows_a_recording_that_grows() {
    let tree = Tree::new();
    let running = record_two_steps(&tree);
    let (viewer, root) = Server::view(&tree.at(RECORDING));
    let status = || -> Value {
        let body = viewer.request("POST", &format!("{root}api/status"));
        serde_json::from_str(&body).unwrap()
    };
    let first = eventually("the capture", || {
        Some(status()).filter(|status| status["is_growing"] == true)
    });

    tree.write("again", "");
    wait_for_steps(&tree, 2);
    running.stop();

    let last = eventually("the end", || {
        Some(status()).filter(|status| status["is_growing"] == false)
    });
    assert!(integer(&last["duration_ns"]) >= integer(&first["duration_ns"]) + STEP_NS / 2);
}

/// Writes a stand-in for rocprofv3 that runs the program, and then delivers `trace`.
fn rocprofv3_with(tree: &Tree, trace: impl AsRef<[u8]>) -> String {
    tree.write("trace", trace);
    let script = stand_ins::rocprofv3_script(r#"cp trace "${prefix%/*}/7_kernel_trace.csv""#);
    tree.script("rocprofv3", &script)
}

/// Returns the path that a message gives after some words.
fn path_after(tree: &Tree, messages: &str, words: &str) -> String {
    let (_, rest) = messages
        .split_once(words)
        .unwrap_or_else(|| panic!("{messages}"));
    let path = rest.split([':', ';', ',', '\n']).next().unwrap();
    tree.path().join(path).display().to_string()
}

#[test]
fn after_a_failed_last_write_everything_is_kept_and_named() {
    let tree = Tree::new();
    let mut record = measure(&tree, "record --mode trace", UNTIL_STOPPED);
    record.env(
        "GPMU_ROCPROFV3",
        rocprofv3_with(&tree, kernel_trace("blur", 1000)),
    );
    let running = Running::start(&tree, &mut record);
    wait_until("the file", || tree.has(RECORDING));
    let writer = Connection::open(tree.place(RECORDING)).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();

    let status = running.stop();

    assert_eq!(status, Some(7));
    let messages = tree.read("messages");
    for words in [
        "what it lacks is kept in ",
        "rocprofv3's files are kept in ",
    ] {
        let kept = path_after(&tree, &messages, words);
        assert_eq!(
            integer_sum(&rows(&["kernels", &kept]), "calls"),
            20,
            "{kept}"
        );
    }
}

#[test]
fn files_of_rocprofv3_that_cannot_be_read_are_kept_and_named() {
    let tree = Tree::new();
    let trace = "Columns,Of,Another,Version\n1,2,3,4\n";

    let output = measure(&tree, "record --mode trace", "true")
        .env("GPMU_ROCPROFV3", rocprofv3_with(&tree, trace))
        .output_in_time()
        .unwrap();

    let folder = path_after(&tree, &stderr(&output), "rocprofv3's files are kept in ");
    let kept = std::fs::read_to_string(format!("{folder}/7_kernel_trace.csv"));
    assert_eq!(kept.unwrap(), trace);
}

#[test]
fn when_no_file_can_grow_the_program_runs_on_and_the_loss_is_counted() {
    let tree = Tree::new();
    let script = format!("$GPMU sim app --steps 1 --scale 50; {UNTIL_STOPPED}");
    let running = Running::start(&tree, &mut measure(&tree, "record", &script));
    wait_for_steps(&tree, 1);
    let pid = running.child.id().to_string();

    other("prlimit", &["--pid", &pid, "--fsize=4096"]);

    running.wait_for_message("the rest waits in memory");
    assert_eq!(running.stop(), Some(7));
    assert_contains(tree.read("messages"), "profile.gpmu has only the first");
    assert_contains(
        tree.read("messages"),
        " samples, 0 dispatches and 0 scopes and copies are lost",
    );
    assert_contains(&wait_for_steps(&tree, 1)["problems"], "cut off");
}

#[test]
fn a_recording_without_its_end_gives_what_it_has() {
    for name in ["version-1.gpmu", "version-2.gpmu"] {
        let tree = Tree::new();
        let whole = std::fs::read(data_file(name)).unwrap();
        for lost_bytes in [1, 4096, 5000] {
            tree.write(RECORDING, &whole[..whole.len() - lost_bytes]);

            let output = run_json(&["kernels", &tree.at(RECORDING)]);

            assert_status(&output, 0);
            assert_contains(stdout(&output), "gemm");
            assert_contains(stderr(&output), "warning");
            assert_lacks(stderr(&output), "error");
        }
    }
}

#[test]
fn results_of_rocprofv3_without_their_end_give_the_dispatches_that_they_have() {
    let dispatch = |id: u64| {
        json!({"start_timestamp": id * 100, "end_timestamp": id * 100 + 50,
            "dispatch_info": {"agent_id": {"handle": 1}, "kernel_id": 1, "dispatch_id": id}})
    };
    let dispatches = Value::from_iter((1..=10).map(dispatch));
    let whole = format!(
        r#"{{"rocprofiler-sdk-tool": [{{"buffer_records": {{"kernel_dispatch": {dispatches}}}}}]}}"#
    );
    let tree = Tree::new();
    tree.write("1_results.json", &whole[..whole.len() - 20]);

    let output = run_json(&["kernels", &tree.at("1_results.json")]);

    assert_eq!(integer_sum(&parse_rows(&output), "calls"), 9);
    assert_contains(stderr(&output), "1_results.json");
}
