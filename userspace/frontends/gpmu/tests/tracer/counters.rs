//! `--mode counters` with the built-in tracer.

use std::collections::BTreeSet;

use gpmu_corpus::wait::RunInTime;

use crate::common::{Tree, assert_contains, assert_near, find_row, number, rows, stderr, stdout};
use crate::program::{
    RECORDING, WORK, WORK_DISPATCHES, WORK_STATUS, count, gpmu_in, problems, query, record,
};

/// Each dispatch that has a count of waves, with that as `waves`.
const WITH_WAVES: &str = "(SELECT kernels.name, duration_ns, number, grid_x, value AS waves
    FROM counts JOIN counters ON counters.id = counter JOIN dispatches ON dispatches.id = dispatch
    JOIN kernels ON kernels.id = dispatch WHERE counters.name = 'sq_waves')";

#[test]
#[ignore = "needs hipcc"]
fn each_dispatch_has_exactly_the_waves_of_its_grid() {
    for (chip, lanes) in [("gfx942", 64), ("gfx1100", 32)] {
        let tree = Tree::new();

        let output = record(&tree, &format!("--sim {chip} --mode counters"), WORK);

        assert_eq!(output.status.code(), WORK_STATUS, "{output:?}");
        let recording = tree.at(RECORDING);
        assert_eq!(problems(&recording), "");
        let exact = format!("SELECT count(*) FROM {WITH_WAVES} WHERE waves * {lanes} = grid_x");
        assert_eq!(count(&recording, &exact), WORK_DISPATCHES, "{chip}");
        let short = format!("{exact} AND duration_ns BETWEEN 4980 AND 5020");
        assert_eq!(count(&recording, &short), 20, "{chip}");
        // The graph has 2 x (10 + 11 + 12) workgroups of 256.
        let waves = rows(&["kernels", "-m", "waves", &recording]);
        let in_graph = find_row(&waves, "name", "in_graph");
        assert_eq!(in_graph["value"], 66 * 256 / lanes / 6);
        assert_eq!(in_graph["status"], "measured");
    }
}

#[test]
#[ignore = "needs hipcc"]
fn more_counters_than_slots_take_turns_in_one_run() {
    let tree = Tree::new();

    let output = record(
        &tree,
        "--sim gfx942 --mode counters -m default,roofline",
        "launch 28",
    );

    assert!(output.status.success(), "{output:?}");
    let recording = tree.at(RECORDING);
    assert_eq!(problems(&recording), "");
    assert_eq!(count(&recording, "SELECT count(*) FROM dispatches"), 28);
    // Each of the 7 sizes has had each of the 4 groups, and so every counter.
    let counters = count(&recording, "SELECT count(*) FROM counters");
    let of_each_size = "SELECT count(DISTINCT counter)
        FROM counts JOIN dispatches ON dispatches.id = dispatch GROUP BY grid_x";
    assert_eq!(query::<u64>(&recording, of_each_size), [counters; 7]);
    let most = "SELECT max(n) FROM (SELECT count(*) AS n FROM counts GROUP BY dispatch)";
    assert!(count(&recording, most) < counters);
    // The mean launch has 4 workgroups of 4 waves.
    let waves = rows(&["kernels", "-m", "waves", &recording]);
    assert_eq!(waves[0]["value"], 16);
    let roofline = rows(&["kernels", "-m", "roofline", &recording]);
    assert!(roofline.iter().any(|metric| metric["value"].is_number()));
}

#[test]
#[ignore = "needs hipcc"]
fn a_metric_that_accumulates_a_level_agrees_with_the_sampled_one() {
    let tree = Tree::new();
    let value = |mode: &str| {
        let line = format!("--sim gfx942 record -f --mode {mode} -m vmem_latency_cycles");
        let mut gpmu = gpmu_in(&tree, &format!("{line} -- gpmu sim exec -- ./traced times"));
        gpmu.env("ROCM_PATH", tree.root()).output_in_time().unwrap();
        let recording = tree.at(RECORDING);
        let values = rows(&[
            "kernels",
            "--by",
            "gpu",
            "-m",
            "vmem_latency_cycles",
            &recording,
        ]);
        number(&values[0]["value"])
    };

    let counted = value("counters");

    assert_eq!(
        count(
            &tree.at(RECORDING),
            "SELECT count(DISTINCT dispatch) FROM counts"
        ),
        6
    );
    assert!(counted > 0.0);
    assert_near(counted, value("trace"), counted / 100.0);
}

#[test]
#[ignore = "needs hipcc"]
fn the_delays_of_launches_that_counting_makes_are_suspect() {
    let tree = Tree::new();
    record(&tree, "--sim gfx942 --mode counters", "launch 5");

    let mut gpmu = gpmu_in(&tree, &format!("--format table breakdown {RECORDING}"));
    let text = stdout(&gpmu.output_in_time().unwrap());

    let (_, launches) = text.split_once("Launches and synchronisation").unwrap();
    assert_contains(launches, "suspect: the profiler ran the kernels one by one");
}

#[test]
#[ignore = "needs hipcc"]
fn a_kernel_with_fewer_calls_than_groups_gets_a_warning() {
    let tree = Tree::new();

    let output = record(
        &tree,
        "--sim gfx942 --mode counters -m default,roofline",
        "launch 2",
    );

    assert_contains(stderr(&output), "the counters need 4 calls of a kernel");
}

#[test]
#[ignore = "needs hipcc"]
fn only_the_chosen_calls_are_counted_and_all_are_timed() {
    let tree = Tree::new();

    record(
        &tree,
        "--sim gfx942 --mode counters -k scale<3> --calls 2,5-6",
        WORK,
    );

    let recording = tree.at(RECORDING);
    assert_eq!(
        count(&recording, "SELECT count(*) FROM kernels"),
        WORK_DISPATCHES
    );
    // Call N has 299 + N workgroups of 4 waves.
    let waves = format!("SELECT CAST(waves AS INTEGER) FROM {WITH_WAVES}");
    let counted = BTreeSet::from_iter(query::<u64>(&recording, &waves));
    assert_eq!(counted, BTreeSet::from([301 * 4, 304 * 4, 305 * 4]));

    let output = record(
        &tree,
        "--sim gfx942 --mode counters -f -k absent",
        "launch 1",
    );
    assert_contains(stderr(&output), "no dispatch was counted; check --kernel");
    let output = record(&tree, "--sim gfx942 --mode counters -f -k (", "launch 1");
    assert_eq!(output.status.code(), Some(2), "{output:?}");
}

#[test]
#[ignore = "needs hipcc"]
fn the_power_state_is_held_and_the_counters_are_left_stopped() {
    let tree = Tree::new();
    let script = "$GPMU sim exec -- ./traced launch 3 && $GPMU --format json sim status";

    let mut gpmu = gpmu_in(
        &tree,
        "--sim gfx1100 record --tracer builtin --mode counters -- sh -c",
    );
    let output = gpmu.arg(script).output_in_time().unwrap();

    let status: serde_json::Value = serde_json::from_str(&stdout(&output)).unwrap();
    assert_eq!(status[0]["stable_power"], true);
    assert_eq!(status[0]["counting"], false);
}

#[test]
#[ignore = "needs hipcc"]
fn a_gpu_that_someone_else_counts_on_is_only_traced() {
    let tree = Tree::new();
    let socket = tree.at("run/sim");
    tree.write(
        "agent.toml",
        format!("simulate = ['gfx942']\nsim_socket = '{socket}'"),
    );
    let inner = "gpmu --direct record --tracer builtin --mode counters -- gpmu sim exec";
    let line = format!("--direct stat -e sq_waves -- {inner} -- ./traced launch 3");

    let mut gpmu = gpmu_in(&tree, &line);
    let output = gpmu
        .env("GPMU_CONFIG", "agent.toml")
        .output_in_time()
        .unwrap();

    assert!(output.status.success(), "{output:?}");
    let recording = tree.at(RECORDING);
    assert_contains(problems(&recording), "its counters are in use by pid");
    assert_eq!(count(&recording, "SELECT count(*) FROM dispatches"), 3);
    assert_eq!(count(&recording, "SELECT count(*) FROM counts"), 0);
}
