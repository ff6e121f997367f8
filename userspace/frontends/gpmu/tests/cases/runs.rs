//! Folders that hold several passes, ranks, hosts or runs.

use serde_json::json;

use crate::common::{Tree, assert_contains, number};
use crate::{ask, assert_measured, case, copy_of, read_case};

#[test]
fn each_pass_may_have_its_own_kernel_trace() {
    let report = ask(&case("traced-passes"), "report @");
    let metric = ask(&case("traced-passes"), "kernels @ -m l2_hit_percent");

    let summary = &report.json["summary"];
    assert_eq!(summary["dispatches"], 4);
    assert!(number(&summary["busy_percent"]) > 99.0, "{summary}");
    assert_eq!(report.warnings, "");
    assert_measured(&metric.json[0], 90.0);
}

#[test]
fn passes_are_joined_by_gpu_and_not_by_the_order_of_pids() {
    let answer = ask(
        &case("ranks-passes"),
        "kernels @ --by gpu -m l2_hit_percent",
    );

    assert_eq!(answer.column("gpu"), json!(["Agent 1", "Agent 2"]));
    assert_measured(&answer.json[0], 90.0);
    assert_measured(&answer.json[1], 10.0);
}

#[test]
fn agents_may_be_numbered_absolutely_relatively_or_by_type() {
    let trace = read_case("agent-absolute/1_kernel_trace.csv");
    let numberings = [
        ("Agent 2", "Agent 3"),
        ("Agent 1", "Agent 2"),
        ("GPU 0", "GPU 1"),
    ];
    for (big_gpu, small_gpu) in numberings {
        let tree = copy_of("agent-absolute");
        let renumbered = trace
            .replace("Agent 2", big_gpu)
            .replace("Agent 3", small_gpu);
        tree.write("1_kernel_trace.csv", renumbered);

        let answer = ask(tree.root(), "occupancy @");

        assert_eq!(answer.column("name"), json!(["on_big", "on_small"]));
        assert_eq!(
            answer.column("arch"),
            json!(["gfx1100", "gfx1036"]),
            "{big_gpu}"
        );
    }
}

#[test]
fn two_hosts_have_two_gpus_and_two_clocks() {
    let report = ask(&case("two-hosts"), "report @");

    let summary = &report.json["summary"];
    assert_contains(&summary["gpus"], "hosta: Agent 1");
    assert_contains(&summary["gpus"], "hostb: Agent 1");
    assert_eq!(summary["kernel_span_ns"], 10_000_000);
    assert_eq!(summary["busy_percent"], 100.0);
    assert_contains(report.warnings, "2 hosts");
}

#[test]
fn two_chips_with_one_number_are_two_gpus() {
    let tree = Tree::new();
    let agents = read_case("two-hosts/hosta/50_agent_info.csv");
    let trace = read_case("two-hosts/hosta/50_kernel_trace.csv");
    tree.write("50_agent_info.csv", &agents);
    tree.write("50_kernel_trace.csv", &trace);
    tree.write("51_agent_info.csv", agents.replace("90010", "90402"));
    tree.write("51_kernel_trace.csv", trace.replace("solve", "other"));

    let answer = ask(tree.root(), "occupancy @");

    let rows = answer.json.as_array().unwrap();
    let chip_of = |kernel| &rows.iter().find(|row| row["name"] == kernel).unwrap()["arch"];
    assert_eq!(chip_of("solve"), "gfx90a");
    assert_eq!(chip_of("other"), "gfx942");
}

#[test]
fn a_kernel_trace_takes_the_counters_of_other_runs() {
    let tree = copy_of("traced-passes");
    let agents = read_case("traced-passes/pmc_1/101_agent_info.csv");
    tree.write("7_agent_info.csv", agents);
    // The run without counters has later times, and then also other numbers for its dispatches.
    let later = read_case("traced-passes/pmc_1/101_kernel_trace.csv").replace(",1005", ",901005");
    let renumbered = later.replace(",0,101,", ",0,101,7");

    for trace in [later, renumbered] {
        tree.write("7_kernel_trace.csv", trace);

        let report = ask(tree.root(), "report @");
        let metric = ask(tree.root(), "kernels @ -m l2_hit_percent");

        assert_eq!(report.json["summary"]["dispatches"], 4);
        assert_eq!(report.json["summary"]["duration_ns"], 3_990_000);
        assert_measured(&metric.json[0], 90.0);
    }
}

#[test]
fn runs_that_are_days_apart_are_laid_end_to_end() {
    let tree = copy_of("two-hosts/hosta");
    let other_run = read_case("two-hosts/hostb/50_kernel_trace.csv");
    tree.write("51_kernel_trace.csv", other_run);

    let report = ask(tree.root(), "report @");

    // Each run takes 10 ms.
    assert_eq!(report.json["summary"]["duration_ns"], 20_000_000);
    assert_contains(report.warnings, "another run");
}
