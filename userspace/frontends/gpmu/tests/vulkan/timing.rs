//! What a recording has of a program's dispatches, copies and labels.

use std::collections::BTreeMap;

use gpmu_corpus::wait::RunInTime;
use serde_json::json;

use crate::common::recording::{by_name, count, map, problems, query};
use crate::common::{
    Tree, assert_contains, assert_lacks, column, command, find_row, integer, number, rows, run_ok,
    stderr, stdout, stdout_of, wait_until,
};
use crate::program::{Driver, NAVI31, record, record_unchecked, record_with};

const LAVAPIPE: Driver = Driver::Lavapipe;

/// Returns one column for each dispatch, in their order.
fn of_dispatches<T: rusqlite::types::FromSql>(recording: &str, what: &str) -> Vec<T> {
    let tables = "dispatches JOIN launches ON launches.id = launch JOIN names ON names.id = name";
    query(
        recording,
        &format!("SELECT {what} FROM {tables} ORDER BY number"),
    )
}

/// Checks that each dispatch has times, follows its submit and the one before it on its queue, and
/// has a number of its own.
fn assert_in_order(recording: &str) {
    let untimed = "SELECT count(*) FROM dispatches WHERE NOT coalesce(launched_ns <= start_ns, 0)";
    let overlapping = "SELECT count(*) FROM (
        SELECT start_ns, lag(end_ns) OVER (PARTITION BY queue ORDER BY id) AS before FROM kernels)
        WHERE start_ns < before";
    let repeated = "SELECT count(*) - count(DISTINCT number) FROM dispatches";
    for sql in [untimed, overlapping, repeated] {
        assert_eq!(count(recording, sql), 0, "{sql}");
    }
    assert_eq!(problems(recording), "");
}

/// Checks that each kernel has the number of dispatches with which its name ends.
fn assert_counts_as_named(recording: &str, kernels: usize) {
    let calls = by_name(recording, "kernel", "calls");
    assert_eq!(calls.len(), kernels, "{calls:?}");
    for (name, calls) in calls {
        assert!(name.ends_with(&format!(" {calls}")), "{name}: {calls}");
    }
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn each_dispatch_has_its_name_its_grid_and_its_scopes() {
    let tree = Tree::new();

    let recording = record(&tree, LAVAPIPE, "names").path;

    let names: Vec<String> = of_dispatches(&recording, "text");
    let by_hash = &names[7];
    assert!(
        gpmu_code::name::is_by_hash(by_hash) && by_hash.starts_with("main#"),
        "{by_hash}"
    );
    assert_eq!(names[..3], ["named <b>\"&'", "module", "alone"]);
    // Two shaders that share a label are told apart, though they differ only in a constant.
    assert_eq!(names[3], format!("shared {by_hash}"));
    assert!(names[4].starts_with("shared main#") && names[4] != names[3]);
    assert_eq!(names[5..7], ["point", "object"]);

    let sizes = |what| of_dispatches::<u32>(&recording, what);
    assert_eq!(sizes("workgroup_x"), [32, 16, 8, 8, 4, 4, 64, 8]);
    assert_eq!(sizes("workgroup_y"), [2, 2, 2, 2, 2, 2, 1, 2]);
    assert_eq!(sizes("grid_x / workgroup_x"), [1, 2, 3, 4, 5, 6, 7, 8]);
    // lavapipe has no statistics, and what is not known is not 0.
    assert_eq!(sizes("coalesce(vgpr, lds_bytes, 99)"), [99; 8]);

    let scopes = [
        ("graph", 6),
        ("graph/outer", 5),
        ("graph/outer/inner", 1),
        ("graph/outer/alone", 1),
        ("graph/outer/shared", 2),
        ("host", 2),
    ];
    assert_eq!(by_name(&recording, "scope", "kernel_calls"), map(scopes));
    assert_in_order(&recording);

    // A hash is the same in every run, so two runs can be compared.
    let again = record(&tree, LAVAPIPE, "names").path;
    assert_eq!(of_dispatches::<String>(&again, "text"), names);
}

fn durations(recording: &str, kernel: &str) -> Vec<u64> {
    query(
        recording,
        &format!("SELECT duration_ns FROM kernels WHERE name = '{kernel}' ORDER BY id"),
    )
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn ten_times_the_work_takes_ten_times_as_long_as_the_programs_own_queries_say() {
    let tree = Tree::new();
    // lavapipe shares the CPU with the other tests, which can only make a dispatch longer.
    wait_until("a run in which the CPU was free", || {
        let recorded = record(&tree, LAVAPIPE, "times 200");
        let light = durations(&recorded.path, "light");
        let heavy = durations(&recorded.path, "heavy");
        assert_eq!([light.len(), heavy.len()], [15, 15]);

        let mut nearest_share: f64 = 0.0;
        for (line, &layers_ns) in stdout(&recorded.output).lines().zip(&heavy) {
            let (own_ns, invocations) = line.split_once(' ').unwrap();
            assert_eq!(invocations, "4096");
            // The program's timestamps are outside the layer's.
            let share = layers_ns as f64 / own_ns.parse::<f64>().unwrap();
            assert!(share <= 1.0, "{line}: {layers_ns}");
            nearest_share = nearest_share.max(share);
        }
        let least = |durations: &[u64]| *durations.iter().min().unwrap() as f64;
        let ratio = least(&heavy) / least(&light);
        nearest_share > 0.97 && (8.0..12.0).contains(&ratio)
    });
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn times_are_on_the_recordings_clock_and_labels_are_steps() {
    let tree = Tree::new();

    let recording = record(&tree, LAVAPIPE, "times 20").path;

    // The program's scope reaches from before its submit until it has waited for that.
    let within_waits = "SELECT count(*) FROM kernels, scopes JOIN names ON names.id = scopes.name
        WHERE text = 'wait'
        AND kernels.start_ns > scopes.start_ns AND kernels.end_ns < scopes.end_ns";
    assert_eq!(count(&recording, within_waits), 30);
    let calls = map([("step", 15), ("wait", 15)]);
    assert_eq!(by_name(&recording, "scope", "calls"), calls);
    let dispatches = map([("step", 30), ("wait", 30)]);
    assert_eq!(by_name(&recording, "scope", "kernel_calls"), dispatches);
    let steps = rows(&["kernels", "--by", "step", &recording]);
    assert_eq!(column(&steps, "calls"), json!(vec![2; 15]));
    assert!(steps[0]["host_ns"].is_null());
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn report_breakdown_diff_and_the_exports_work_on_a_recording() {
    let tree = Tree::new();
    let before = tree.at("before.gpmu");
    std::fs::rename(record(&tree, LAVAPIPE, "times 10").path, &before).unwrap();
    // lavapipe compiles a shader in its first dispatch, which the work has to outweigh.
    let after = record(&tree, LAVAPIPE, "times 3000").path;

    let report = stdout_of(&format!("report {after}"));
    assert_contains(&report, "heavy took");
    assert_lacks(&report, "--mode counters");
    let parts = &rows(&["breakdown", &after])[0];
    let kernel_ns = count(&after, "SELECT sum(duration_ns) FROM kernels");
    assert_eq!(integer(&parts["compute_ns"]), kernel_ns);
    let regression = command(&["diff", &before, &after])
        .output_in_time()
        .unwrap();
    assert_eq!(regression.status.code(), Some(3), "{regression:?}");
    assert_contains(stdout(&regression), "heavy");

    let trace = tree.at("out.pftrace");
    run_ok(&["export", &after, "-o", &trace]);
    let bytes = std::fs::read(trace).unwrap();
    assert_contains(String::from_utf8_lossy(&bytes), "Labels of queue 1");
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn counters_and_sensors_are_sampled_beside_the_dispatches() {
    let tree = Tree::new();

    let recorded = record_with(
        &tree,
        "--sim gfx1100 --mode counters",
        LAVAPIPE,
        "times 500",
    );

    let recording = &recorded.path;
    assert_contains(problems(recording), "only times, so counters are sampled");
    assert_eq!(count(recording, "SELECT count(*) FROM kernels"), 30);
    let kinds: Vec<String> = query(
        recording,
        "SELECT DISTINCT kind FROM series WHERE gpu = 0 ORDER BY 1",
    );
    assert_eq!(kinds, ["counter", "sensor"]);
    // lavapipe is not that GPU, so its kernels get none of its energy.
    let kernels = rows(&["kernels", recording]);
    assert!(number(&find_row(&kernels, "name", "heavy")["total_ns"]) > 0.0);
    assert_eq!(column(&kernels, "energy_j"), json!([null, null]));
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn command_buffers_that_are_reused_secondary_or_pending_at_once_count_each_time() {
    let tree = Tree::new();

    let recording = record(&tree, LAVAPIPE, "reuse").path;

    assert_counts_as_named(&recording, 4);
    assert_in_order(&recording);
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn an_indirect_dispatch_has_the_grid_that_the_gpu_read() {
    let tree = Tree::new();

    let recording = record(&tree, LAVAPIPE, "indirect").path;

    assert_eq!(
        of_dispatches::<u32>(&recording, "grid_x / workgroup_x"),
        [3, 5, 3, 5]
    );
    assert_in_order(&recording);
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn copies_have_their_sizes_and_what_is_not_timed_is_counted() {
    let tree = Tree::new();

    let recording = record(&tree, LAVAPIPE, "copies").path;

    let sql = "SELECT text || ' ' || coalesce(bytes, '?') FROM copies
        JOIN names ON names.id = direction ORDER BY start_ns";
    // All of lavapipe's memory is the device's own.
    let expected = [
        "fill 64512",
        "host_to_device 12",
        "device_to_device 300",
        "device_to_device 4096",
        "device_to_device ?",
    ];
    assert_eq!(query::<String>(&recording, sql), expected);
    assert_contains(problems(&recording), "1 render passes, blits and");
    let breakdown = run_ok(&["breakdown", &recording]);
    let said = stdout(&breakdown) + &stderr(&breakdown);
    assert_contains(said, "some of the GPU's work has no times");
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn several_devices_are_recorded_also_one_that_is_open_at_the_exit() {
    let tree = Tree::new();

    let recorded = record_with(&tree, "--no-counters", LAVAPIPE, "devices");

    assert_eq!(recorded.output.status.code(), Some(7));
    assert_counts_as_named(&recorded.path, 3);
    assert_eq!(
        count(&recorded.path, "SELECT count(DISTINCT queue) FROM kernels"),
        3
    );
    assert_in_order(&recorded.path);
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn a_flood_of_dispatches_loses_none() {
    let tree = Tree::new();

    // The shim runs nothing, so these come as fast as they can be recorded and submitted.
    let recording = record_unchecked(&tree, NAVI31, "bench 40 5000 1 anew");

    let sql = "SELECT count(DISTINCT number) FROM dispatches";
    assert_eq!(count(&recording, sql), 200_000);
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn on_radv_each_queue_has_its_dispatches_and_none_gets_a_time_that_was_never_written() {
    let tree = Tree::new();

    // The shim's semaphores never wait, which the validation layer would object to.
    let recording = record_unchecked(&tree, NAVI31, "two-queues");

    let mut queues = BTreeMap::new();
    for queue in of_dispatches::<u32>(&recording, "queue") {
        *queues.entry(queue).or_default() += 1;
    }
    assert_eq!(queues, BTreeMap::from([(1, 2), (2, 3)]));
    assert_eq!(count(&recording, "SELECT count(start_ns) FROM kernels"), 0);
    assert_contains(problems(&recording), "5 dispatches have no times");
}
