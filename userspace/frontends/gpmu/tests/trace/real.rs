//! Real captures, against the results that rocprofv3 wrote beside them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gpmu_corpus::Corpus;
use serde_json::{Value, json};

use crate::common::{
    Tree, array, assert_contains, assert_near, column, corpus_file, integer, other, parse_rows,
    rows, rows_where, run, run_json, sum,
};
use crate::{trace, trace_warnings};

// A row of rocprofv3's `code.json` starts with the text, and has the other columns from
// `CODE_OBJECT` on, in this order. Older files lack the last ones.
const CODE_COLUMNS: [&str; 7] = [
    "text", "codeobj", "vaddr", "hits", "latency", "stall", "idle",
];
const CODE_OBJECT: usize = 4;
const VADDR: usize = 5;
const HITS: usize = 6;

/// A capture that has rocprofv3's decoded results.
struct DecodedCapture {
    folder: PathBuf,
    /// The `ui_output` folder, which has the listing and a file for each wave.
    ui: PathBuf,
}

fn is_ui_folder(folder: &Path) -> bool {
    folder.join("code.json").exists() && folder.join("occupancy.json").exists()
}

fn decoded_captures(corpus: &Corpus) -> Vec<DecodedCapture> {
    let mut captures = Vec::new();
    for folder in [corpus.traces("raw"), corpus.traces("ui_only")].concat() {
        let entries = corpus.list(folder.to_str().unwrap());
        if let Some(ui) = entries.into_iter().find(|entry| is_ui_folder(entry)) {
            captures.push(DecodedCapture { folder, ui });
        }
    }
    assert!(captures.len() >= 11);
    captures
}

/// Returns the [`CODE_COLUMNS`] of each instruction that ran.
fn rocprofv3s_statistics(code: &Value) -> Vec<Vec<Value>> {
    let mut statistics = Vec::new();
    for row in array(&code["code"]) {
        let row = array(row);
        if row[HITS] != 0 {
            statistics.push([&row[..1], &row[CODE_OBJECT..]].concat());
        }
    }
    statistics
}

fn check_statistics(input: &str, expected: &[Vec<Value>]) {
    let columns = &CODE_COLUMNS[..expected[0].len()];
    let instructions = trace(&format!("stats {input}"));
    for (instruction, expected) in instructions.iter().zip(expected) {
        let actual: Vec<_> = columns
            .iter()
            .map(|name| instruction[name].clone())
            .collect();
        assert_eq!(&actual, expected, "{input}");
    }
    assert_eq!(instructions.len(), expected.len(), "{input}");
}

#[derive(Debug, PartialEq)]
struct CuOccupancy {
    se: u64,
    cu: u64,
    waves: u64,
    begin_step: u64,
    end_step: u64,
}

fn occupancy_by_cu(input: &Path) -> Vec<CuOccupancy> {
    // The older layout of `occupancy.json` counts time in steps of 8 cycles.
    const STEP_CYCLES: u64 = 8;
    let mut cus = Vec::new();
    for row in trace(&format!("occupancy --by cu {}", input.display())) {
        cus.push(CuOccupancy {
            se: integer(&row["se"]),
            cu: integer(&row["cu"]),
            waves: integer(&row["waves"]),
            begin_step: integer(&row["begin"]) / STEP_CYCLES,
            end_step: integer(&row["end"]) / STEP_CYCLES,
        });
    }
    cus
}

#[test]
#[ignore = "needs the corpus"]
fn statistics_equal_rocprofv3s_from_streams_and_from_wave_files() {
    let corpus = Corpus::open();
    for DecodedCapture { folder, ui } in decoded_captures(&corpus) {
        let expected = rocprofv3s_statistics(&corpus.json(ui.join("code.json")));

        check_statistics(folder.to_str().unwrap(), &expected);
        // A range makes gpmu add up the waves' events, and not take the listing's totals.
        check_statistics(&format!("{} --range 0:", ui.display()), &expected);
        assert_eq!(occupancy_by_cu(&folder), occupancy_by_cu(&ui), "{ui:?}");
    }
}

/// A wait, and a memory instruction that it waited for.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Dependency {
    wait_vaddr: u64,
    source_vaddr: u64,
}

/// Counts the dependencies in the wave files of a `ui_output` folder.
fn rocprofv3s_dependencies(corpus: &Corpus, ui: &Path) -> BTreeMap<Dependency, u64> {
    let code = corpus.json(ui.join("code.json"));
    let vaddr_of = |line: &Value| integer(&code["code"][integer(line) as usize][VADDR]);

    let mut counts = BTreeMap::new();
    for file in corpus.list(ui.to_str().unwrap()) {
        if !file.to_str().unwrap().contains("_wv") {
            continue;
        }
        let wave = corpus.json(file);
        let Some(waits) = wave["wave"]["waitcnt"].as_array() else {
            continue;
        };
        // A wait is `[line, [[source's line, …], …]]`.
        for wait in waits {
            for source in array(&wait[1]) {
                let dependency = Dependency {
                    wait_vaddr: vaddr_of(&wait[0]),
                    source_vaddr: vaddr_of(&source[0]),
                };
                *counts.entry(dependency).or_default() += 1;
            }
        }
    }
    counts
}

#[test]
#[ignore = "needs the corpus"]
fn dependencies_equal_rocprofv3s() {
    let corpus = Corpus::open();
    for DecodedCapture { folder, ui } in decoded_captures(&corpus) {
        let mut counts = BTreeMap::new();
        for row in trace(&format!("deps {}", folder.display())) {
            let dependency = Dependency {
                wait_vaddr: integer(&row["vaddr"]),
                source_vaddr: integer(&row["source_vaddr"]),
            };
            counts.insert(dependency, integer(&row["count"]));
        }

        assert_eq!(counts, rocprofv3s_dependencies(&corpus, &ui), "{folder:?}");
    }
}

fn statistics_of(input: &str) -> [Value; 6] {
    let instructions = trace(&format!("stats {input}"));
    ["vaddr", "text", "hits", "latency", "stall", "idle"].map(|name| column(&instructions, name))
}

#[test]
#[ignore = "needs the corpus"]
fn every_packaging_of_a_capture_gives_the_same_statistics() {
    let parent = corpus_file("traces/raw");
    let name = "gfx950_hipkittens_dispatch6";
    let capture = format!("{parent}/{name}");
    let tree = Tree::new();

    let archive = tree.at("a.tar.gz");
    other("tar", &["czf", &archive, "-C", &parent, name]);
    // This is rocprofv3's table after a spreadsheet has been at it.
    let table = format!("{capture}/stats_ui_output_agent_26423_dispatch_6.csv");
    let table = std::fs::read_to_string(table).unwrap();
    let resaved = table
        .replace('\n', "\r\n\r\n")
        .replace("Hitcount", "HITCOUNT");
    tree.write("saved/STATS.CSV", format!("\u{feff}{resaved}"));
    let our_csv = run(&["--format", "csv", "trace", "stats", &capture]).stdout;
    tree.write("ours.csv", our_csv);

    let expected = statistics_of(&capture);
    let inputs = [
        format!("{capture}/382_26423_shader_engine_0_6.att"),
        format!("{capture}/ui_output_agent_26423_dispatch_6/code.json"),
        archive,
        tree.at("saved"),
        tree.at("ours.csv"),
    ];
    for input in inputs {
        assert_eq!(statistics_of(&input), expected, "{input}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_run_of_a_capture_is_chosen_by_its_number() {
    let capture = corpus_file("traces/raw/gfx1100_tinygrad_gemm3");

    let runs = trace(&format!("runs {capture}"));
    let second = trace(&format!("stats {capture} --run 2"));
    let refusal = trace_warnings(&format!("stats {capture} --run 9"));

    assert_eq!(column(&runs, "events"), json!([224, 416, 5548]));
    assert_eq!(sum(&second, "hits"), 416.0);
    assert_contains(refusal, "the input has 1 of agent 0, 2 of agent 0");
}

#[test]
#[ignore = "needs the corpus"]
fn a_listing_of_pc_samples_has_counts_and_no_cycles() {
    let capture = corpus_file("traces/ui_only/gfx9_rcv_pc_sampling");

    let instructions = trace(&format!("stats {capture}"));

    assert_eq!(sum(&instructions, "issued"), 1306.0);
    assert_eq!(sum(&instructions, "stalled"), 3384.0);
    assert_eq!(instructions[0]["latency"], Value::Null);
}

fn stall_per_wave(input: &str) -> f64 {
    let stall = sum(&trace(&format!("stats {input}")), "stall");
    let waves = trace(&format!("waves {input}")).len();
    stall / waves as f64
}

#[test]
#[ignore = "needs the corpus"]
fn diff_shows_where_the_stalls_of_two_real_variants_moved() {
    let baseline = corpus_file("traces/raw/gfx950_aiter_fp4_gemm");
    let variant = corpus_file("traces/raw/gfx950_aiter_fp4_gemm_bn64");

    let changes = rows(&["diff", &baseline, &variant]);

    // The variant waits longer for its loads, and less at its barriers.
    let stall_change = |text| sum(&rows_where(&changes, "text", text), "stall_change");
    assert!(stall_change("s_waitcnt vmcnt(0)") > 10_000.0);
    assert!(stall_change("s_barrier") < -10_000.0);
    assert!(changes[..3].iter().any(|row| row["text"] == "s_barrier"));

    // An instruction is matched even where its address has changed.
    let matched = rows_where(&changes, "change", "same");
    let moved = matched
        .iter()
        .filter(|row| row["vaddr_a"] != row["vaddr_b"]);
    assert!(moved.count() > 30);

    let total_change = stall_per_wave(&variant) - stall_per_wave(&baseline);
    assert_near(sum(&changes, "stall_change"), total_change, 0.01);

    // The variant is the faster of the two, so going back is a regression.
    assert_eq!(run(&["diff", &variant, &baseline]).status.code(), Some(3));
}

#[test]
#[ignore = "needs the corpus"]
fn diff_finds_no_change_between_a_trace_and_itself() {
    let capture = corpus_file("traces/raw/gfx950_aiter_fp4_gemm");

    let output = run_json(&["diff", &capture, &capture]);

    assert_eq!(output.status.code(), Some(0));
    for row in parse_rows(&output) {
        assert_eq!(row["change"], "same", "{row}");
        assert_eq!(row["stall_change"], 0, "{row}");
    }
}
