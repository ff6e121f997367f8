//! What a recording has of a program's kernels, scopes, copies and code.

use std::collections::BTreeMap;
use std::process::Output;

use gpmu_corpus::wait::RunInTime;
use serde_json::json;

use crate::common::{
    Tree, array, assert_contains, assert_lacks, column, find_row, json_report, rows, stdout, string,
};
use crate::program::{
    RECORDING, WORK, WORK_DISPATCHES, WORK_STATUS, by_name, count, gpmu_in, map, problems, query,
    record, run_alone,
};

/// Two readings of a duration can differ by a tick of the GPU's clock each.
const TOLERANCE_NS: u64 = 20;

/// Parses the durations that the program prints, which it has from HIP's own events.
fn durations(output: &Output) -> BTreeMap<String, u64> {
    assert!(output.status.success(), "{output:?}");
    let parse = |line: &str| {
        let (name, ns) = line.split_once(' ').unwrap();
        (name.to_owned(), ns.parse().unwrap())
    };
    stdout(output).lines().map(parse).collect()
}

fn check_dispatches(recording: &str) {
    let calls = map([
        ("empty", 20),
        ("in_child", 50),
        ("in_graph", 6),
        ("reverse", 1),
        ("tuned", 11),
        ("void scale<2>(float*)", 50),
        ("void scale<3>(float*)", 50),
    ]);
    assert_eq!(by_name(recording, "kernel", "calls"), calls);
    let distinct = "SELECT count(DISTINCT pid || ' ' || number)
        FROM dispatches JOIN launches ON launches.id = launch";
    assert_eq!(count(recording, distinct), WORK_DISPATCHES);
    assert_eq!(
        count(recording, "SELECT count(DISTINCT pid) FROM launches"),
        2
    );
    assert_eq!(
        count(recording, "SELECT count(DISTINCT tid) FROM launches"),
        4
    );
    let early = "SELECT count(*) FROM dispatches WHERE start_ns < launched_ns";
    assert_eq!(count(recording, early), 0);

    let in_scopes = map([
        ("child", 50),
        ("first", 50),
        ("second", 50),
        ("work", 38),
        ("work/graph", 6),
        ("work/module", 11),
        ("work/say \"short\"", 20),
    ]);
    assert_eq!(by_name(recording, "scope", "kernel_calls"), in_scopes);
    let scopes = by_name(recording, "scope", "calls");
    assert_eq!([scopes["range"], scopes["work/loaded"]], [1, 1]);
}

/// Compares every dispatch with what HIP measures of its kernel, without the tracer.
fn check_durations(tree: &Tree, recording: &str) {
    let expected = durations(&run_alone(tree, "times"));
    assert_eq!(expected.len(), 6);
    for (name, ns) in expected {
        let sql = format!("SELECT duration_ns FROM kernels WHERE name LIKE '%{name}%'");
        let recorded: Vec<u64> = query(recording, &sql);
        assert!(!recorded.is_empty(), "{name}");
        for recorded_ns in recorded {
            assert!(
                recorded_ns.abs_diff(ns) <= TOLERANCE_NS,
                "{name}: {recorded_ns} and {ns}"
            );
        }
    }
}

fn check_code(tree: &Tree, recording: &str) {
    // Both processes have the program's code, and it is stored once.
    assert_eq!(count(recording, "SELECT count(*) FROM code_objects"), 3);
    let report = json_report(recording);
    assert_eq!(report["summary"]["simulated"], true);
    let kernels = array(&report["details"]);
    assert_eq!(kernels.len(), 7);
    assert!(
        kernels
            .iter()
            .all(|kernel| kernel["waves_per_simd"].is_u64())
    );

    // 40 KiB leave room for one workgroup of four waves on a CU of four SIMDs.
    let reverse = find_row(kernels, "name", "reverse");
    assert_eq!(reverse["lds_bytes"], 40 << 10);
    assert_eq!(reverse["waves_per_simd"], 1);
    // Of the two kernels with this name, the one that ran longer has more registers.
    let large = rows(&["occupancy", &tree.at("large.co")]);
    let tuned = find_row(kernels, "name", "tuned");
    assert_eq!(tuned["vgpr"], find_row(&large, "arch", "gfx942")["vgpr"]);
    assert_eq!(tuned["waves_per_simd"], 4);

    let listing = rows(&["isa", recording, "-k", "tuned"]);
    let is_store = |text: &str| text.contains("_store_");
    let stores = listing.iter().filter(|row| is_store(string(&row["text"])));
    assert_eq!(stores.count(), 2 + 100);
}

fn check_work(tree: &Tree, output: &Output) {
    assert_eq!(output.status.code(), WORK_STATUS, "{output:?}");
    let recording = tree.at(RECORDING);
    check_dispatches(&recording);
    check_durations(tree, &recording);
    check_code(tree, &recording);
    let copies = rows(&["export", &recording, "--table", "copies"]);
    assert_eq!(
        column(&copies, "direction"),
        json!(["host_to_device", "device_to_host"])
    );
    assert_eq!(column(&copies, "bytes"), json!([4 << 20, 2 << 20]));
    assert_eq!(column(&copies, "gpu"), json!(["amdgpu_pmu", "amdgpu_pmu"]));
}

#[test]
#[ignore = "needs hipcc and clang-22"]
fn every_dispatch_is_there_once_in_its_scope_with_its_duration_and_code() {
    let tree = Tree::new();

    let output = record(&tree, "--sim gfx942", WORK);

    check_work(&tree, &output);
    assert_eq!(problems(&tree.at(RECORDING)), "");
}

#[test]
#[ignore = "needs hipcc and clang-22"]
fn a_program_that_records_itself_gets_the_same() {
    let tree = Tree::new();

    let output = run_alone(&tree, &format!("--record {RECORDING} {WORK}"));

    check_work(&tree, &output);
    assert_lacks(problems(&tree.at(RECORDING)), "process");
}

#[test]
#[ignore = "needs hipcc"]
fn a_program_can_record_itself_twice() {
    let tree = Tree::new();

    let output = run_alone(&tree, "sessions first.gpmu second.gpmu");

    assert!(output.status.success(), "{output:?}");
    for (name, calls) in [("first.gpmu", 2), ("second.gpmu", 3)] {
        let recording = tree.at(name);
        assert_eq!(
            by_name(&recording, "kernel", "calls"),
            map([("empty", calls)])
        );
        assert_eq!(rows(&["occupancy", &recording])[0]["waves_per_simd"], 8);
    }
}

#[test]
#[ignore = "needs hipcc"]
fn a_recording_that_begins_after_hip_says_why_it_has_no_kernels() {
    let tree = Tree::new();

    let output = run_alone(&tree, &format!("late {RECORDING}"));

    assert!(output.status.success(), "{output:?}");
    assert_contains(
        problems(&tree.at(RECORDING)),
        "it had used HIP before the recording",
    );
}

#[test]
#[ignore = "needs hipcc"]
fn the_programs_own_timing_is_as_without_the_tracer() {
    let tree = Tree::new();

    let traced = durations(&record(&tree, "--sim gfx942", "times"));

    for (name, ns) in durations(&run_alone(&tree, "times")) {
        assert!(
            traced[&name].abs_diff(ns) <= TOLERANCE_NS,
            "{name}: {traced:?}"
        );
    }
}

#[test]
#[ignore = "needs hipcc"]
fn a_hundred_thousand_dispatches_lose_none() {
    let tree = Tree::new();

    let output = record(&tree, "--sim gfx1100 --no-counters", "launch 100000");

    assert!(output.status.success(), "{output:?}");
    let recording = tree.at(RECORDING);
    assert_eq!(problems(&recording), "");
    // The grid of each launch follows from its number.
    let right = "SELECT count(DISTINCT number) FROM dispatches
        WHERE grid_x = 256 * (1 + (number - 1) % 7) AND end_ns - start_ns BETWEEN 4980 AND 5020";
    assert_eq!(count(&recording, right), 100_000);
    assert_eq!(
        count(&recording, "SELECT count(*) FROM dispatches"),
        100_000
    );
}

#[test]
#[ignore = "needs hipcc"]
fn a_script_that_replaces_the_preloaded_libraries_is_traced_all_the_same() {
    let tree = Tree::new();
    let line = "--sim gfx942 record --tracer builtin -- gpmu sim exec -- env LD_PRELOAD= ./traced";

    let output = gpmu_in(&tree, &format!("{line} {WORK}"))
        .output_in_time()
        .unwrap();

    assert_eq!(output.status.code(), WORK_STATUS, "{output:?}");
    // These ranges come after the start of HIP, so AMD's library passes them on.
    let scopes = by_name(&tree.at(RECORDING), "scope", "kernel_calls");
    assert_eq!([scopes["first"], scopes["second"]], [50, 50]);
}
