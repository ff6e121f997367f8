//! Recordings of `gpmu sim app`, whose kernels have known bottlenecks and times.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::common::{
    Tree, array, assert_contains, column, find_row, json_report, number, rows_of, rows_where, run,
    run_ok, stderr, string, words,
};

fn bottlenecks(kernels: &[Value]) -> BTreeSet<String> {
    kernels
        .iter()
        .map(|kernel| format!("{} {}", kernel["name"], kernel["bottleneck"]))
        .collect()
}

#[test]
fn the_report_names_each_kernels_bottleneck_on_radeon_and_instinct() {
    let expected = bottlenecks(&rows_of("sim app --list"));
    for chip in ["gfx1201", "gfx90a"] {
        let tree = Tree::new();
        let recording = tree.at("recording");
        let line = format!("--sim {chip} record -o {recording} gpmu sim app --steps 1 --scale 400");
        run_ok(&words(&line));

        let report = json_report(&recording);

        assert_eq!(bottlenecks(array(&report["kernels"])), expected, "{chip}");
        assert_eq!(report["summary"]["simulated"], true);
        assert!(number(&report["summary"]["energy_j"]) > 0.0);
        let sensors = array(&report["system"]);
        assert!(
            sensors
                .iter()
                .any(|sensor| sensor["name"] == "cpu_busy_percent")
        );
        // The step has five kernels, which its two inner scopes share.
        let scopes = array(&report["scopes"]);
        assert_eq!(column(scopes, "kernel_calls"), json!([5, 2, 3]));
    }
}

#[test]
fn a_kernel_has_no_more_waves_than_its_resources_allow() {
    let tree = Tree::new();
    let recording = tree.at("recording");
    let line = format!("--sim gfx942 record -o {recording} gpmu sim app --steps 1 --scale 200");
    run_ok(&words(&line));

    let occupancies = rows_of(&format!("kernels {recording} -m occupancy_percent"));

    // Its LDS lets 4 of a SIMD's 8 waves run.
    let gemm = number(&find_row(&occupancies, "name", "gemm")["value"]);
    assert!((45.0..=51.0).contains(&gemm), "{gemm}");
}

#[test]
fn short_kernels_get_no_ratio_that_is_only_the_mean_of_their_mix() {
    let tree = Tree::new();
    let recording = tree.at("recording");
    let line = format!("--sim gfx942 record -o {recording} gpmu sim app --short --steps 600");
    run_ok(&words(&line));

    let metrics = "-m l2_hit_percent,clock_mhz";
    let of_kernels = rows_of(&format!("kernels {recording} {metrics}"));
    let of_scopes = rows_of(&format!("kernels {recording} {metrics} --by scope"));
    let report = json_report(&recording);

    for kernel in rows_of("sim app --list") {
        let rows = rows_where(&of_kernels, "name", string(&kernel["name"]));
        assert_eq!(rows[0]["value"], Value::Null, "{}", rows[0]);
        assert_contains(string(&rows[0]["reason"]), "--mode counters");
        assert!(number(&rows[1]["value"]) > 0.0);
    }
    // A step holds the whole mix, so the mix's mean is its own.
    assert!(number(&find_row(&of_scopes, "name", "step")["value"]) > 0.0);
    assert_eq!(report["summary"]["dispatches"], 3000);
    assert_eq!(report["balance"], json!([]));
    assert_contains(string(&report["coverage"]), "hardly a poll to itself");
}

/// Records 60 steps whose kernels' times have 10% of noise, and returns the file.
fn record_noisy_app(tree: &Tree, name: &str, options: &str) -> String {
    let recording = tree.at(name);
    let line = format!(
        "--sim gfx1201 record -o {recording} --no-counters \
         gpmu sim app --steps 60 --scale 1 --noise 10 {options}"
    );
    run_ok(&words(&line));
    recording
}

#[test]
fn diff_passes_noise_and_fails_a_slower_kernel() {
    let tree = Tree::new();
    let baseline = record_noisy_app(&tree, "baseline", "--seed 1");
    let again = record_noisy_app(&tree, "again", "--seed 2");
    let slower = record_noisy_app(&tree, "slower", "--seed 3 --slow transpose");

    let regression = run(&["diff", &baseline, &slower]);

    assert_eq!(regression.status.code(), Some(3));
    let verdict = stderr(&regression);
    assert_eq!(verdict.lines().count(), 1, "{verdict}");
    assert!(
        verdict.starts_with("gpmu: regression: transpose"),
        "{verdict}"
    );

    // Noise, a gain, and a loss within the threshold all pass.
    run_ok(&["diff", &baseline, &again]);
    run_ok(&["diff", &slower, &baseline]);
    run_ok(&["diff", "--threshold", "20", &baseline, &slower]);
}
