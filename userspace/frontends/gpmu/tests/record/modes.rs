//! `gpmu record --mode`: who counts, and who traces the kernels.

use gpmu_corpus::wait::RunInTime;
use serde_json::{Value, json};

use crate::common::stand_ins::rocprofv3;
use crate::common::{
    GPMU, Tree, assert_contains, assert_lacks, column, command, json_report, rows, stderr, stdout,
};

/// What happened in one recording.
struct Recorded {
    /// The arguments of rocprofv3. They are empty if it was not run.
    rocprofv3_arguments: String,
    /// Whether gpmu itself used the GPU's counters while the program ran.
    gpmu_was_counting: bool,
    kernel_times_ns: Value,
}

/// Records a program that prints the simulated GPU's state, into a file named after the mode.
fn record_in_mode(tree: &Tree, mode: &str) -> Recorded {
    let recording = tree.at(mode);
    let script = format!("{GPMU} --format csv sim status; exit 7");
    let output = command(&[
        "--sim", "gfx942", "record", "--mode", mode, "-o", &recording,
    ])
    .args(["sh", "-c", &script, "$(x); y"])
    .env("GPMU_ROCPROFV3", rocprofv3(tree))
    .output_in_time()
    .unwrap();
    assert_eq!(output.status.code(), Some(7), "{output:?}");

    // These are the columns contexts, queues, jobs and counting.
    let gpu_was_untouched = stdout(&output).contains(",0,0,0,false");
    Recorded {
        rocprofv3_arguments: tree.read("rocprofv3.runs"),
        gpmu_was_counting: !gpu_was_untouched,
        kernel_times_ns: column(&rows(&["kernels", &recording]), "total_ns"),
    }
}

#[test]
fn mode_monitor_counts_without_rocprofv3() {
    let recorded = record_in_mode(&Tree::new(), "monitor");

    assert_eq!(recorded.rocprofv3_arguments, "");
    assert!(recorded.gpmu_was_counting);
    assert_eq!(recorded.kernel_times_ns, json!([]));
}

#[test]
fn mode_trace_counts_while_rocprofv3_traces_the_kernels() {
    let recorded = record_in_mode(&Tree::new(), "trace");

    let arguments = recorded.rocprofv3_arguments;
    assert!(arguments.starts_with("--kernel-trace"), "{arguments}");
    // No shell has expanded the program's last argument.
    assert!(arguments.ends_with(" $(x); y\n"), "{arguments}");
    assert_lacks(arguments, "--pmc");
    assert!(recorded.gpmu_was_counting);
    assert_eq!(recorded.kernel_times_ns, json!([250]));
}

#[test]
fn mode_counters_leaves_the_counters_to_rocprofv3() {
    let tree = Tree::new();

    let recorded = record_in_mode(&tree, "counters");

    assert_contains(recorded.rocprofv3_arguments, "--pmc GRBM_COUNT");
    assert!(!recorded.gpmu_was_counting);
    assert_eq!(recorded.kernel_times_ns, json!([250]));
    let waves = rows(&["kernels", "-m", "waves", &tree.at("counters")]);
    assert_eq!(waves[0]["value"], 64);
}

#[test]
fn without_a_gpu_for_hip_it_falls_back_to_mode_monitor_and_says_so() {
    let tree = Tree::new();
    let recording = tree.at("recording");

    let output = command(&[
        "--sysfs",
        tree.root(),
        "record",
        "-o",
        &recording,
        "/bin/true",
    ])
    .env("PATH", "")
    .env("ROCM_PATH", tree.root())
    .output_in_time()
    .unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_contains(
        stderr(&output),
        "KFD has no GPU, so no kernels are recorded; it records in mode monitor",
    );
    assert_eq!(json_report(&recording)["summary"]["mode"], "monitor");
}
