//! Counters that are easy to count twice, to join wrongly or to trust too far.

use serde_json::json;

use crate::common::{Tree, assert_contains, assert_lacks, data_file, number};
use crate::{ask, assert_measured, case, copy_of, read_case};

#[test]
fn a_counter_with_a_row_for_each_channel_is_counted_once() {
    let channels = ask(&case("long-channels"), "kernels @ -m l2_hit_percent");
    let with_their_sum = ask(&case("long-sum-and-channels"), "kernels @ --counters");

    assert_measured(&channels.json[0], 90.0);
    assert_measured(with_their_sum.metric("tcc_hit"), 900.0);
}

#[test]
fn a_replayed_dispatch_is_counted_once() {
    let answer = ask(&case("replay-csv"), "kernels @ -m waves,valu_per_wave");

    assert_measured(answer.metric("waves"), 512.0);
    assert_measured(answer.metric("valu_per_wave"), 100.0);
    assert_eq!(answer.column("calls"), json!([1, 1]));
}

#[test]
fn replays_are_told_from_instances_where_a_spreadsheet_has_rounded_the_times() {
    // SQ_WAVES has two instances, and was counted in two replays.
    let tree = Tree::new();
    tree.write(
        "counter_collection.csv",
        "Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n\
         1,k,5E+12,5E+12,SQ_WAVES,200\n\
         1,k,5E+12,5E+12,SQ_WAVES,312\n\
         1,k,5E+12,5E+12,SQ_INSTS_VALU,9\n\
         1,k,5E+12,5E+12,SQ_WAVES,200\n\
         1,k,5E+12,5E+12,SQ_WAVES,312\n",
    );

    let answer = ask(tree.root(), "kernels @ --counters");

    assert_measured(answer.metric("sq_waves"), 200.0 + 312.0);
}

#[test]
fn a_sum_over_perfs_intervals_is_suspect_if_an_interval_is_lost() {
    let tree = Tree::new();
    let damaged = read_case("perf/summary.txt").replace(",136,", ",about 136,");
    tree.write("perf.txt", damaged);

    let answer = ask(tree.root(), "kernels @ --by gpu --counters");

    assert_eq!(answer.metric("sq_waves")["status"], "suspect");
    assert_contains(answer.warnings, "line 3 is left out");
}

#[test]
fn perfs_summaries_repeats_runs_and_pmus_are_told_apart() {
    let totals = |name| ask(&case(name), "kernels @ --by gpu --counters");
    let duration_ns = |name| ask(&case(name), "report @").json["summary"]["duration_ns"].clone();

    // A summary after the intervals is not added to them.
    assert_measured(totals("perf/summary.txt").metric("sq_waves"), 235.0);
    assert_eq!(duration_ns("perf/summary.txt"), 258_814_377);

    // An event that was asked for twice is not doubled.
    assert_measured(totals("perf/twice.txt").metric("grbm_gui_active"), 1000.0);
    assert_eq!(duration_ns("perf/twice.txt"), 500_000_000);

    // `--append` puts several runs into one file.
    assert_eq!(duration_ns("perf/append.txt"), 400_000_000);
    assert_contains(totals("perf/append.txt").warnings, "several runs");

    // `--no-merge` gives a row for each PMU.
    let gpus = totals("perf/nomerge.txt").column("gpu");
    assert_eq!(gpus, json!(["amdgpu_pmu", "amdgpu_pmu1"]));
}

#[test]
fn the_zeros_of_a_power_gated_radeon_are_unavailable_with_the_remedy() {
    let metric = ask(&case("rdna-auto"), "kernels @ -m valu_per_wave");
    let report = ask(&case("rdna-auto"), "report @");

    assert_eq!(metric.json[0]["status"], "unavailable");
    assert_contains(&metric.json[0]["reason"], "profile_standard");
    assert_contains(&report.json["coverage"], "profile_standard");
}

#[test]
fn amds_fetch_size_is_suspect_where_it_is_known_to_be_wrong_and_ours_is_measured() {
    let ours = ask(&case("rdna-fetch0"), "kernels @ -m fetch_size_kib");
    let amds = ask(&case("rdna-fetch0"), "kernels @ --counters");

    assert_measured(&ours.json[0], 16_384.0);
    assert_eq!(amds.metric("fetch_size")["status"], "suspect");
}

#[test]
fn a_partition_has_its_share_of_the_memorys_peak() {
    let answer = ask(&case("nps4"), "kernels @ -m read_peak_percent");

    assert_measured(&answer.json[0], 75.1);
}

#[test]
fn a_rate_uses_only_the_dispatches_that_have_a_time() {
    // The second dispatch has no times, and the third ends before it starts.
    let tree = copy_of("fraction");
    tree.write(
        "pmc_perf.csv",
        "Index,KernelName,gpu-id,grd,wgr,GRBM_COUNT,BeginNs,EndNs\n\
         0,k,2,256,256,15000,5000000000000,5000000010000\n\
         1,k,2,256,256,990000,0,0\n\
         2,k,2,256,256,990000,5000000090000,5000000080000\n",
    );

    let answer = ask(tree.root(), "kernels @ -m clock_mhz");

    // The first dispatch has 15,000 cycles in 10 µs.
    assert_eq!(number(&answer.json[0]["value"]).round(), 1500.0);
    assert_eq!(answer.json[0]["status"], "scaled");
    assert_contains(answer.warnings, "impossible times");
}

#[test]
fn a_short_report_does_not_call_the_counters_of_hidden_kernels_missing() {
    let report = ask(&data_file("version-1.gpmu"), "report @ --top 0");

    assert_lacks(&report.json["coverage"], "No counter tells");
}
