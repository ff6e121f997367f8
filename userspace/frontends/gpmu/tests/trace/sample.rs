//! The synthetic sample: a tiled matrix product whose loop waits for its loads.

use serde_json::{Value, json};

use crate::common::{
    Tree, array, assert_contains, assert_lacks, find_row, json_report, number, python, run, run_ok,
    stdout, stdout_of, string, sum,
};
use crate::{SAMPLE_STREAM, trace, trace_warnings, write_sample};

/// The options for a small sample, in which 32 waves go round the loop five times.
const FIVE_ITERATIONS: &str = "--rounds 1 --iterations 5";

/// The sums of the columns of `gpmu trace stats --hidden`.
#[derive(Debug, PartialEq)]
struct Totals {
    hits: f64,
    latency: f64,
    stall: f64,
    idle: f64,
    hidden: f64,
}

/// Adds up the statistics of some parts of a trace, each of which is given by its options.
fn totals(folder: &str, parts: &[&str]) -> Totals {
    let mut all_rows = Vec::new();
    for options in parts {
        all_rows.extend(trace(&format!("stats {folder} --hidden {options}")));
    }
    Totals {
        hits: sum(&all_rows, "hits"),
        latency: sum(&all_rows, "latency"),
        stall: sum(&all_rows, "stall"),
        idle: sum(&all_rows, "idle"),
        hidden: sum(&all_rows, "hidden"),
    }
}

#[test]
fn the_parts_of_a_trace_add_up_to_the_whole() {
    let tree = Tree::new();
    let folder = write_sample(&tree, FIVE_ITERATIONS);
    let whole = totals(&folder, &[""]);

    let partitions: [&[&str]; 4] = [
        &["--range :4001", "--range 4001:"],
        &["--se 0", "--se 1"],
        &["--by source"],
        &[
            "--iteration 0",
            "--iteration 1",
            "--iteration 2",
            "--iteration 3",
            "--iteration 4",
        ],
    ];
    for parts in partitions {
        assert_eq!(totals(&folder, parts), whole, "{parts:?}");
    }

    let waves = trace(&format!("waves {folder}"));
    let states = trace(&format!("states {folder}"));
    let hotspots = trace(&format!("hotspots {folder} --bins 7"));
    assert_eq!(sum(&waves, "instructions"), whole.hits);
    assert_eq!(sum(&states, "cycles"), sum(&waves, "cycles"));
    assert_eq!(sum(&hotspots, "latency"), whole.latency);
}

/// Adds up the last word of each line of folded stacks.
fn total_cycles(folded: &str) -> f64 {
    let mut total = 0.0;
    for line in folded.lines() {
        let (_stack, cycles) = line.rsplit_once(' ').unwrap();
        total += cycles.parse::<f64>().unwrap();
    }
    total
}

#[test]
fn every_flame_graph_has_all_cycles_or_only_the_exposed_ones() {
    const INLINE_STACK: &str = "tiled_gemm;tiled_gemm.hip:27;tiled_gemm.hip:6;0x171c";
    const MARKER_STACK: &str = "tiled_gemm;load_tile;0x171c global_load";
    let tree = Tree::new();
    let folder = write_sample(&tree, FIVE_ITERATIONS);
    let whole = totals(&folder, &[""]);
    let all_cycles = whole.latency + whole.idle;
    let exposed_cycles = all_cycles - whole.hidden;

    let graphs = [
        ("instruction", all_cycles, None),
        ("source", all_cycles, None),
        ("inline", all_cycles, Some(INLINE_STACK)),
        ("marker", all_cycles, Some(MARKER_STACK)),
        ("inline --non-hidden", exposed_cycles, Some(INLINE_STACK)),
        ("marker --non-hidden", exposed_cycles, Some(MARKER_STACK)),
    ];
    for (options, cycles, stack) in graphs {
        let folded = stdout_of(&format!("trace flame {folder} --by {options}"));

        assert_eq!(total_cycles(&folded), cycles, "{options}");
        if let Some(stack) = stack {
            assert_contains(folded, stack);
        }
    }
}

#[test]
fn the_mean_and_the_maximum_of_a_stall_are_those_of_its_events() {
    const WAIT_VADDR: u64 = 0x1734;
    let tree = Tree::new();
    let folder = write_sample(&tree, FIVE_ITERATIONS);
    let mut waits = trace(&format!("events {folder} --wave 3"));
    waits.retain(|event| event["vaddr"] == WAIT_VADDR);
    let longest = waits
        .iter()
        .map(|wait| number(&wait["stall"]))
        .reduce(f64::max);

    let means = trace(&format!("stats {folder} --wave 3 --mode mean"));
    let maxima = trace(&format!("stats {folder} --wave 3 --mode max"));

    let stall_in = |table: &[Value]| number(&find_row(table, "vaddr", WAIT_VADDR)["stall"]);
    assert_eq!(stall_in(&means), sum(&waits, "stall") / 5.0);
    assert_eq!(Some(stall_in(&maxima)), longest);
}

#[test]
fn the_loop_and_its_branch_are_found() {
    let tree = Tree::new();
    let folder = write_sample(&tree, FIVE_ITERATIONS);

    let the_loop = &trace(&format!("loops {folder}"))[0];
    let branch = &trace(&format!("branches {folder}"))[0];

    assert_eq!(the_loop["iterations_per_wave"], 5);
    // Each of the 32 waves jumps back four times, and falls through once.
    assert_eq!(branch["taken"], 128);
    assert_eq!(branch["not_taken"], 32);
    assert_eq!(branch["target_vaddr"], the_loop["first_vaddr"]);
}

#[test]
fn the_sample_is_labelled_and_its_report_names_the_wait_and_its_load() {
    for arch in ["gfx942", "gfx1201"] {
        let tree = Tree::new();
        let folder = write_sample(&tree, &format!("--arch {arch} --name <script>x&y"));

        let report = json_report(&folder);
        let lone_stream = trace(&format!("stats {folder}/{SAMPLE_STREAM}"));
        let html = stdout(&run(&["report", "--html", &folder]));
        let svg = stdout(&run(&["trace", "flame", "--svg", &folder]));

        assert_eq!(report["summary"]["simulated"], true, "{arch}");
        assert_eq!(lone_stream[0]["simulated"], true, "{arch}");
        assert_eq!(report["problems"], json!([]), "{arch}");
        let findings = array(&report["findings"]);
        assert_eq!(findings[0]["kind"], "memory-wait", "{arch}");
        assert_contains(
            string(&findings[0]["evidence"]),
            "at 0x171c (tiled_gemm.hip:6)",
        );
        assert!(findings.iter().any(|finding| finding["kind"] == "lds-fifo"));
        // The kernel's name stays text in markup.
        for page in [html, svg] {
            assert_contains(&page, "x&amp;y");
            assert_lacks(&page, "<script>");
        }
    }
}

#[test]
fn memory_latency_is_what_the_simulator_gave() {
    let tree = Tree::new();
    let folder = write_sample(&tree, "");

    let mut loads = trace(&format!("memory {folder}"));
    loads.retain(|row| string(&row["text"]).starts_with("global_load"));

    assert_eq!(loads.len(), 2, "{loads:?}");
    for load in &loads {
        let cycles = number(&load["mean_cycles"]) as u64;
        assert!(gpmu_sim::trace::LOAD_CYCLES.contains(&cycles), "{load}");
    }
}

#[test]
fn memory_latency_names_the_counter_that_a_trace_lacks() {
    let tree = Tree::new();
    let folder = write_sample(&tree, "--arch gfx1201");

    assert_contains(
        trace_warnings(&format!("memory {folder}")),
        "SQ_INST_LEVEL_VMEM",
    );
}

#[test]
fn a_truncated_stream_is_explained() {
    let tree = Tree::new();
    let folder = write_sample(&tree, "");
    let stream = std::fs::read(format!("{folder}/{SAMPLE_STREAM}")).unwrap();

    for (length, explanation) in [(0, "it stops at byte 0"), (3001, "inside a token")] {
        tree.write("cut.att", &stream[..length]);

        let warnings = trace_warnings(&format!("stats {}", tree.at("cut.att")));

        assert_contains(warnings, explanation);
    }
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn perfettos_schema_reads_a_slice_for_each_executed_instruction() {
    const COUNT_INSTRUCTIONS: &str = "
import sys
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

count = 0
for packet in Trace.FromString(open(sys.argv[1], 'rb').read()).packet:
    names = [annotation.name for annotation in packet.track_event.debug_annotations]
    if 'vaddr' in names:
        count += 1
print(count)
";
    let tree = Tree::new();
    let folder = write_sample(&tree, "--rounds 1 --iterations 2");
    let exported = tree.at("a.pftrace");

    run_ok(&["export", &folder, "-o", &exported]);

    let slices: f64 = python(COUNT_INSTRUCTIONS, &[&exported])
        .trim()
        .parse()
        .unwrap();
    assert_eq!(slices, sum(&trace(&format!("stats {folder}")), "hits"));
}
