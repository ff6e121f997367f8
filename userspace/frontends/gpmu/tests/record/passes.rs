//! How `gpmu record` drives rocprofv3.

use std::process::{Command, Output, Stdio};

use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::common::stand_ins::{rocprofv3, rocprofv3_script};
use crate::common::{
    GPMU, Tree, assert_contains, assert_lacks, column, command, corpus_file, find_row, json_report,
    rows, send_signal, stderr, stdout, wait_until, words,
};

/// Returns a command that records a script into `out.gpmu`, with the stand-in for rocprofv3.
fn record(tree: &Tree, options: &str, script: &str) -> Command {
    let mut record = command(&words(&format!("record -o out.gpmu {options}")));
    record
        .args(["--", "sh", "-c", script])
        .current_dir(tree.path())
        .env("GPMU", GPMU)
        .env("GPMU_ROCPROFV3", rocprofv3(tree));
    record
}

fn run(tree: &Tree, options: &str, script: &str) -> Output {
    record(tree, options, script).output_in_time().unwrap()
}

const FOUR_PASSES: &str = "--sim gfx942 --mode counters -m default,roofline";

#[test]
fn each_pass_is_a_run_of_its_own_and_only_the_first_is_traced() {
    let tree = Tree::new();
    let scope = r#"echo '{"type": "mark", "name": "once", "ns": 1}' >>"$GPMU_EVENTS""#;

    let output = run(&tree, FOUR_PASSES, &format!("{scope}; exit 7"));

    assert_eq!(output.status.code(), Some(7), "{output:?}");
    let runs = tree.read("rocprofv3.runs");
    let is_traced = runs.lines().map(|run| run.contains("--kernel-trace"));
    assert_eq!(Vec::from_iter(is_traced), [true, false, false, false]);
    for run in runs.lines() {
        assert_eq!(run.matches("--pmc").count(), 1, "{run}");
    }
    let recording = tree.at("out.gpmu");
    let kernels = rows(&["kernels", &recording]);
    assert_eq!(column(&kernels, "calls"), json!([1]));
    assert_eq!(column(&kernels, "total_ns"), json!([250]));
    let waves = rows(&["kernels", "-m", "waves", &recording]);
    assert_eq!(waves[0]["value"], 64);
    assert_eq!(waves[0]["status"], "measured");
    let scopes = rows(&["export", &recording, "--table", "scopes"]);
    assert_eq!(column(&scopes, "name"), json!(["once"]));
}

#[test]
fn a_signal_ends_the_program_and_the_passes() {
    let tree = Tree::new();
    let script = "[ -e first ] && touch second && exec sleep 600; touch first";
    let messages = std::fs::File::create(tree.place("messages")).unwrap();
    let mut record = record(&tree, FOUR_PASSES, script);
    let mut gpmu = record
        .stdin(Stdio::null())
        .stderr(messages)
        .spawn()
        .unwrap();
    wait_until("the second pass", || tree.has("second"));

    send_signal(&gpmu, Signal::SIGTERM);

    let status = gpmu.wait_in_time().unwrap();
    assert_eq!(status.code(), Some(128 + Signal::SIGTERM as i32));
    assert_eq!(tree.read("rocprofv3.runs").lines().count(), 2);
    assert_contains(tree.read("messages"), "of 4 passes have run");
    let kernels = rows(&["kernels", &tree.at("out.gpmu")]);
    assert_eq!(column(&kernels, "calls"), json!([1]));
}

#[test]
fn the_lds_that_is_set_at_launch_limits_the_occupancy() {
    let tree = Tree::new();

    run(&tree, "--sim gfx942", "true");

    let kernels = rows(&["occupancy", &tree.at("out.gpmu")]);
    assert_eq!(kernels[0]["lds_bytes"], 32768);
    assert_eq!(kernels[0]["waves_per_simd"], 2);
}

#[test]
fn a_radeon_has_the_stable_power_state_in_every_pass() {
    let tree = Tree::new();
    let script = "$GPMU --format json sim status | grep -c 'stable_power.: *true'";

    let output = run(&tree, "--sim gfx1201 --mode counters -m all", script);

    let passes = tree.read("rocprofv3.runs").lines().count();
    assert!(passes > 1);
    assert_eq!(stdout(&output), "1\n".repeat(passes));
}

#[test]
fn a_radeon_whose_power_state_cannot_be_had_gets_a_warning() {
    let tree = Tree::new();

    let output = run(&tree, "--sim gfx1201+manual-power --mode counters", "true");

    assert_contains(stderr(&output), "counters may read zero");
    assert_contains(json_report(&tree.at("out.gpmu")), "counters may read zero");
}

#[test]
fn the_writes_of_an_mi200_are_asked_for_under_that_chips_names() {
    let tree = Tree::new();

    run(&tree, "--sim gfx90a --mode counters -m roofline", "true");

    let runs = tree.read("rocprofv3.runs");
    assert_contains(&runs, "TCC_EA_WRREQ_64B");
    assert_lacks(&runs, "TCC_EA0_");
}

#[test]
fn the_choice_of_dispatches_reaches_every_pass() {
    let tree = Tree::new();

    run(
        &tree,
        &format!("{FOUR_PASSES} -k scale --calls 2,4-5"),
        "true",
    );

    let filters = "--kernel-include-regex=scale --kernel-iteration-range=[2-2],[4-5]";
    assert_eq!(tree.read("rocprofv3.runs").matches(filters).count(), 4);
    for wrong in ["-f -k scale", "-f --mode counters --calls 1-2000000"] {
        let output = run(&tree, &format!("--sim gfx942 {wrong}"), "true");
        assert_eq!(output.status.code(), Some(2), "{output:?}");
    }
}

#[test]
fn a_failure_is_not_taken_for_a_program_without_kernels() {
    let tree = Tree::new();

    let output = run(&tree, FOUR_PASSES, "kill -9 $$");

    assert_contains(stderr(&output), "as it or the program failed");
    assert_eq!(tree.read("rocprofv3.runs").lines().count(), 1);
}

#[test]
fn the_builtin_tracer_is_used_only_if_it_is_chosen_or_rocprofv3_is_missing() {
    let tracer = |options: &str, has_rocprofv3: bool| {
        let tree = Tree::new();
        let mut record = record(&tree, &format!("--sim gfx942 {options}"), "true");
        if !has_rocprofv3 {
            record.env_remove("GPMU_ROCPROFV3");
            record.env("ROCM_PATH", tree.root());
        }
        assert!(record.output_in_time().unwrap().status.success());
        let file = rusqlite::Connection::open(tree.place("out.gpmu")).unwrap();
        let query = "SELECT value FROM about WHERE key = 'tracer'";
        file.query_row(query, [], |row| row.get(0))
            .unwrap_or_else(|_| String::from("none"))
    };

    assert_eq!(tracer("", true), "rocprofv3");
    assert_eq!(tracer("", false), "builtin");
    assert_eq!(tracer("--tracer builtin", true), "builtin");
    assert_eq!(tracer("--tracer rocprofv3", false), "none");
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_file_of_rocprofv3_gives_the_recording_all_its_kernels() {
    let tree = Tree::new();
    let real = corpus_file("counters/rocprofv3/tracelens-mi350x/908_results.json.gz");
    let script = rocprofv3_script(&format!(r#"zcat {real} >"${{prefix}}_results.json""#));
    let mut record = record(&tree, "--sim gfx942", "true");

    let output = record
        .env("GPMU_ROCPROFV3", tree.script("real", &script))
        .output_in_time()
        .unwrap();

    assert!(output.status.success(), "{output:?}");
    let recorded = rows(&["kernels", &tree.at("out.gpmu")]);
    let expected = rows(&["kernels", &real]);
    assert!(!expected.is_empty());
    assert_eq!(recorded.len(), expected.len());
    for kernel in &expected {
        let found = find_row(&recorded, "name", kernel["name"].clone());
        assert_eq!(found["total_ns"], kernel["total_ns"]);
    }
}
