//! The kernels of a run by family, by operator and by step.

use serde_json::json;

use crate::common::*;
use crate::trace::{ADD, GEMM, NORM, Trace};

#[test]
fn a_users_families_come_before_the_built_in_ones() {
    let tree = Tree::new();
    let kernels = [(GEMM, 400), (NORM, 300), ("pick_token", 200), (ADD, 100)];
    let input = Trace::of_kernels(kernels, 10).save(&tree, "a.json");
    tree.write("ours", "\u{feff}# Ours.\r\n\r\nSampling = ^PICK_|_add$\r\n");
    let by_family = ["kernels", "--by", "family", &input];

    let built_in = rows(&by_family);
    let ours = rows(&[&by_family[..], &["--families", &tree.at("ours")]].concat());

    let names = json!(["gemm", "norm", "other", "elementwise"]);
    assert_eq!(column(&built_in, "name"), names);
    assert_eq!(find_row(&ours, "name", "sampling")["total_ns"], 300_000);
    assert_eq!(ours.len(), 3);
}

#[test]
fn a_bad_rule_is_refused_with_its_file_and_line() {
    let tree = Tree::new();
    let input = Trace::of_kernels([(GEMM, 400)], 10).save(&tree, "a.json");
    let file = tree.at("ours");
    tree.write("ours", "a = b\nsampling: pick\n");

    let output = run(&["kernels", "--families", &file, &input]);

    assert!(!output.status.success());
    for wanted in [&file, "line 2", "FAMILY = REGEX"] {
        assert_contains(stderr(&output), wanted);
    }
}

#[test]
fn a_users_collective_counts_as_communication() {
    let tree = Tree::new();
    let input = Trace::of_kernels([(GEMM, 400), ("ring", 100)], 0).save(&tree, "a.json");
    tree.write("ours", "collective = ring");

    let gpus = rows(&["breakdown", "--families", &tree.at("ours"), &input]);

    assert_eq!(gpus[0]["exposed_communication_ns"], 100_000);
}

fn linear_layer(trace: &mut Trace, start: u64, duration_us: u64) {
    trace.operator("aten::linear", &[], start..start + 40);
    let sizes: [&[u64]; 2] = [&[4000, 5000], &[5000, 10_000]];
    trace.operator("aten::mm", &sizes, start + 5..start + 30);
    trace.kernel(GEMM, start + 20..start + 20 + duration_us);
}

#[test]
fn a_gemm_has_its_rate_and_its_share_of_the_peak() {
    let mut trace = Trace::default();
    linear_layer(&mut trace, 0, 1000);
    linear_layer(&mut trace, 5000, 4000);
    let tree = Tree::new();

    let operators = rows(&["kernels", "--by", "op", &trace.save(&tree, "a.json")]);

    assert_eq!(column(&operators, "name"), json!(["aten::mm"]));
    let gemm = &operators[0];
    assert_eq!(gemm["inputs"], "bf16[4000,5000] bf16[5000,10000]");
    assert_eq!(gemm["calls"], 2);
    assert_near(number(&gemm["tflop_per_s"]), 160.0, 1e-9);
    assert_near(number(&gemm["mean_tflop_per_s"]), 250.0, 1e-9);
    // AMD's data sheet gives the MI300X 1,307.4 TFLOP/s of bf16.
    assert_near(number(&gemm["peak_percent"]), 100.0 * 160.0 / 1307.4, 0.01);
    assert_eq!(gemm["status"], "measured");
}

#[test]
fn a_rate_above_the_peak_is_suspect() {
    let mut trace = Trace::default();
    linear_layer(&mut trace, 0, 100);
    let tree = Tree::new();

    let operators = rows(&["kernels", "--by", "op", &trace.save(&tree, "a.json")]);

    assert_eq!(operators[0]["status"], "suspect");
}

#[test]
fn a_kernel_belongs_to_the_step_that_launched_it() {
    let mut trace = Trace::default();
    // The host is done with both steps before the GPU has begun the second.
    for (step, time) in [(0, 10..1010), (1, 1010..1310)] {
        trace.annotation(
            &format!("ProfilerStep#{}", step + 7),
            step * 50..step * 50 + 50,
        );
        let call = trace.call("hipLaunchKernel", step * 50 + 1..step * 50 + 3);
        trace.kernel_of(call, GEMM, time);
    }
    let tree = Tree::new();
    let input = trace.save(&tree, "a.json");

    let steps = rows(&["kernels", "--by", "step", &input]);
    let warm = rows(&["kernels", "--steps", "2..", &input]);

    let names = json!(["ProfilerStep#7", "ProfilerStep#8"]);
    assert_eq!(column(&steps, "name"), names);
    assert_eq!(column(&steps, "total_ns"), json!([1_000_000, 300_000]));
    assert_eq!(column(&warm, "total_ns"), json!([300_000]));
}

/// Loads, and then makes five tokens, each of which takes 20 µs longer than the one before.
fn generation() -> Trace {
    let mut kernels = vec![("load", 900), ("tune", 50)];
    for token in 0..5 {
        let layer = [(NORM, 10), ("attention", 100 + 10 * token), (GEMM, 40)];
        kernels.push(("embed", 5));
        kernels.extend(layer.repeat(2));
        kernels.push(("sample", 15));
    }
    Trace::of_kernels(kernels, 2)
}

#[test]
fn tokens_are_found_from_the_order_of_the_kernels() {
    let tree = Tree::new();
    let input = generation().save(&tree, "a.json");

    let steps = rows(&["kernels", "--by", "step", &input]);
    let last_two = rows(&["kernels", "--steps", "4..5", &input]);

    assert_eq!(column(&steps, "step"), json!([1, 2, 3, 4, 5, null]));
    let totals_ns = [320, 340, 360, 380, 400, 950].map(|us| us * 1000);
    assert_eq!(column(&steps, "total_ns"), json!(totals_ns));
    assert_eq!(integer_sum(&last_two, "total_ns"), 780_000);
    assert_eq!(json_report(&input)["steps"][0]["source"], "kernel_order");
}

#[test]
fn a_user_can_name_the_kernel_that_starts_a_step() {
    let tree = Tree::new();
    let input = generation().save(&tree, "a.json");

    let layers = rows(&["kernels", "--by", "step", "--step-marker", NORM, &input]);

    assert_eq!(layers[9]["step"], 10);
    assert_eq!(layers[0]["total_ns"], 150_000);
}

#[test]
fn a_run_without_steps_says_how_to_give_it_some() {
    let tree = Tree::new();
    let input = Trace::of_kernels([(GEMM, 400), (ADD, 10)], 10).save(&tree, "a.json");

    let output = run(&["kernels", "--steps", "2..", &input]);

    assert_eq!(output.status.code(), Some(1));
    assert_contains(stderr(&output), "--step-marker");
}

#[test]
fn a_recording_has_counters_for_each_family_and_energy_for_its_gpu() {
    let tree = Tree::new();
    let file = tree.at("a.gpmu");
    let record = words("--sim gfx942 record --mode counters -m waves -o");
    run_ok(&[&record[..], &[&file], &words("-- gpmu sim app")].concat());

    let of_kernels = rows(&["kernels", "-m", "waves", &file]);
    let of_families = rows(&["kernels", "--by", "family", "-m", "waves", &file]);

    assert_near(sum(&of_families, "total"), sum(&of_kernels, "total"), 0.01);
    assert!(number(&find_row(&of_families, "name", "gemm")["total"]) > 0.0);
    assert!(number(&rows(&["breakdown", &file])[0]["energy_j"]) > 0.0);
}
