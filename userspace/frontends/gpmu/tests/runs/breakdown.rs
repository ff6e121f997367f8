//! Where the time of one GPU goes, and the findings about that.

use serde_json::json;

use crate::common::*;
use crate::finding_kinds;
use crate::trace::{ADD, GEMM, Trace};

#[test]
fn the_four_parts_add_up_to_the_span() {
    let mut trace = Trace::default();
    trace.kernel(GEMM, 0..100);
    trace.all_reduce("[0, 1]", 60..160);
    trace.copy(150..180);
    trace.kernel(ADD, 200..210);
    let tree = Tree::new();

    let gpu = &rows(&["breakdown", &trace.save(&tree, "a.json")])[0];

    assert_eq!(gpu["span_ns"], 210_000);
    assert_eq!(gpu["compute_ns"], 110_000);
    assert_eq!(gpu["exposed_communication_ns"], 60_000);
    assert_eq!(gpu["exposed_copy_ns"], 20_000);
    assert_eq!(gpu["idle_ns"], 20_000);
    assert_eq!(gpu["communication_ns"], 100_000);
    assert_eq!(gpu["launch_latency_ns"], 5000);
}

#[test]
fn the_idle_time_is_suspect_when_kernels_are_left_out_by_name() {
    let trace = Trace::of_kernels([(GEMM, 100), (ADD, 500), (GEMM, 100)], 10);
    let tree = Tree::new();

    let gpu = &rows(&["breakdown", "-k", "Cijk", &trace.save(&tree, "a.json")])[0];

    assert_eq!(gpu["status"], "suspect");
    assert_contains(&gpu["reason"], "only some kernels");
}

#[test]
fn short_gaps_between_short_kernels_are_launch_bound() {
    let tree = Tree::new();
    let input = Trace::of_kernels([(ADD, 4); 50], 8).save(&tree, "a.json");

    let sizes = rows(&["breakdown", "--by", "size", &input]);

    assert_eq!(finding_kinds(&input), ["launch-bound"]);
    assert_eq!(column(&sizes, "to_ns"), json!([10_000]));
    assert_eq!(column(&sizes, "gaps"), json!([49]));
}

#[test]
fn a_gpu_that_is_kept_busy_has_no_finding() {
    let tree = Tree::new();
    let input = Trace::of_kernels([(GEMM, 400); 50], 8).save(&tree, "a.json");

    assert!(finding_kinds(&input).is_empty());
}

#[test]
fn long_gaps_name_what_the_host_did_and_are_not_launch_bound() {
    let mut trace = Trace::default();
    for step in (0..20).map(|step| step * 1000) {
        trace.annotation("load", step + 100..step + 990);
        trace.operator("aten::stack", &[], step + 150..step + 950);
        trace.kernel(ADD, step..step + 4);
    }
    let tree = Tree::new();
    let input = trace.save(&tree, "a.json");

    let gaps = rows(&["breakdown", "--by", "gap", "--top", "2", &input]);

    assert_eq!(finding_kinds(&input), ["host-bound"]);
    assert_eq!(column(&gaps, "duration_ns"), json!([996_000, 996_000]));
    assert_eq!(gaps[0]["host_function"], "aten::stack");
    assert_eq!(gaps[0]["scope"], "load");
    assert_eq!(gaps[0]["next"], ADD);
}

#[test]
fn gaps_after_the_host_has_waited_are_synchronisation() {
    let mut trace = Trace::default();
    for step in (0..20).map(|step| step * 500) {
        trace.kernel(GEMM, step..step + 300);
        trace.call("hipStreamSynchronize", step..step + 310);
    }
    let tree = Tree::new();
    let input = trace.save(&tree, "a.json");

    let gpu = &rows(&["breakdown", &input])[0];
    let calls = rows(&["breakdown", "--by", "call", &input]);

    assert_eq!(finding_kinds(&input), ["synchronisation"]);
    assert_eq!(gpu["synchronisations"], 20);
    assert_eq!(gpu["synchronisation_ns"], 20 * 310_000);
    assert_eq!(calls[0]["name"], "hipStreamSynchronize");
}

#[test]
fn the_host_is_not_blamed_for_work_that_it_launched_in_time() {
    let mut trace = Trace::default();
    for step in 0..20 {
        let call = trace.call("hipLaunchKernel", step * 3..step * 3 + 2);
        trace.kernel_of(call, GEMM, 100 + step * 1000..400 + step * 1000);
    }
    let tree = Tree::new();
    let input = trace.save(&tree, "a.json");

    let causes = rows(&["breakdown", "--by", "cause", &input]);

    assert_eq!(column(&causes, "cause"), json!(["dependency"]));
    assert_eq!(finding_kinds(&input), ["idle"]);
}

#[test]
fn collectives_matter_only_where_nothing_overlaps_them() {
    let run_with = |collective_start: u64| {
        let mut trace = Trace::default();
        let period = collective_start + 300;
        for step in (0..20).map(|step| step * period) {
            trace.kernel(GEMM, step..step + 300);
            trace.all_reduce("[0, 1]", step + collective_start..step + period);
        }
        trace
    };
    let tree = Tree::new();

    let exposed = run_with(300).save(&tree, "exposed.json");
    let hidden = run_with(10).save(&tree, "hidden.json");

    assert_eq!(finding_kinds(&exposed), ["communication-bound"]);
    assert!(finding_kinds(&hidden).is_empty());
}

#[test]
fn a_report_starts_with_the_breakdown_in_each_format() {
    let tree = Tree::new();
    let input = Trace::of_kernels([("a|b <i>_c_", 4); 50], 8).save(&tree, "a.json");
    let markdown = tree.at("report.md");

    let text = stdout(&run_ok(&["report", &input]));
    run_ok(&["report", &input, "-o", &markdown]);

    assert!(text.find("idle").unwrap() < text.find("Fuse kernels").unwrap());
    assert_eq!(json_report(&input)["breakdown"][0]["idle_ns"], 49 * 8000);
    let markdown = tree.read("report.md");
    assert_contains(&markdown, "| GPU | span | compute |");
    assert_lacks(&markdown, "a|b");
}
