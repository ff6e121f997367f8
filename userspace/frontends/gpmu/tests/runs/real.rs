//! Real runs, against the corpus's own reader and against TraceLens's reports.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;

use flate2::read::GzDecoder;
use gpmu_corpus::Corpus;
use serde_json::Value;

use crate::common::*;
use crate::finding_kinds;

/// The figures must agree with TraceLens's to this fraction.
const TOLERANCE: f64 = 0.001;

const BERT: &str = "runs/pytorch/mi300-bert";
const QWEN: &str = "runs/pytorch/mi300-qwen";
const RESNET: &str = "runs/pytorch/mi300-resnet";
const RESNET_TRACE: &str = "runs/pytorch/mi300-resnet/resnet_act_checkpoint.json.gz";
const SGLANG: &str = "runs/pytorch/sglang-prefill-decode";
const VLLM: &str = "runs/pytorch/vllm-decode";
const MI210: &str = "runs/pytorch/mi210-gpu-only";

type Reference = HashMap<String, String>;

fn expected() -> BTreeMap<String, Value> {
    let text = std::fs::read(corpus_file("runs/expected.json")).unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn tracelens(folder: &str, report: &str) -> Vec<Reference> {
    Corpus::find()
        .unwrap()
        .csv(&format!("{folder}/tracelens/{report}.csv"))
}

fn figure(row: &Reference, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// Runs a command on the work that TraceLens sees.
///
/// Two traces begin with kernels whose launches they lack. TraceLens leaves those out, as choosing
/// all steps does. It also finds work by the arrows from the launches, which no fill of the ResNet
/// trace has, so the fills are taken out of that trace.
fn rows_like_tracelens(folder: &str, command: &[&str]) -> Vec<Value> {
    let tree = Tree::new();
    let mut input = corpus_file(folder);
    if folder == RESNET {
        let file = File::open(corpus_file(RESNET_TRACE)).unwrap();
        let text = io::read_to_string(GzDecoder::new(file)).unwrap();
        tree.write("trace.json", text.replace("gpu_memset", "unseen"));
        input = tree.at("trace.json");
    }
    let steps: &[&str] = match folder {
        QWEN | RESNET => &["--steps", "1.."],
        _ => &[],
    };
    rows(&[command, steps, &[&input]].concat())
}

#[track_caller]
fn assert_agrees(ours: f64, theirs: f64, what: &str) {
    let is_near = (ours - theirs).abs() <= TOLERANCE * theirs;
    assert!(is_near, "{what}: {ours}, and TraceLens has {theirs}");
}

fn duration_sum(copies: &[&Value]) -> u64 {
    let durations = copies
        .iter()
        .map(|copy| integer(&copy["end_ns"]) - integer(&copy["start_ns"]));
    durations.sum()
}

/// Works out the figures that `expected.json` has of a file.
fn figures_of(input: &str) -> HashMap<&'static str, u64> {
    let kernels = rows(&["kernels", input]);
    let families = rows(&["kernels", "--by", "family", input]);
    let collectives = rows_where(&families, "name", "collective");
    let transfers = rows(&["export", "--table", "copies", input]);
    let (fills, copies): (Vec<_>, Vec<_>) =
        transfers.iter().partition(|row| row["direction"] == "fill");
    let gpus = rows(&["breakdown", input]);
    let span_ns = integer_sum(&gpus, "span_ns");
    HashMap::from([
        ("kernel_calls", integer_sum(&kernels, "calls")),
        ("kernel_ns", integer_sum(&kernels, "total_ns")),
        ("kernel_names", kernels.len() as u64),
        ("rccl_calls", integer_sum(&collectives, "calls")),
        ("rccl_ns", integer_sum(&collectives, "total_ns")),
        ("copy_calls", copies.len() as u64),
        ("copy_ns", duration_sum(&copies)),
        ("fill_calls", fills.len() as u64),
        ("fill_ns", duration_sum(&fills)),
        ("busy_ns", span_ns - integer_sum(&gpus, "idle_ns")),
        ("span_ns", span_ns),
    ])
}

#[test]
#[ignore = "needs the corpus"]
fn every_file_gives_the_expected_figures_to_the_nanosecond() {
    let expected = expected();
    assert_eq!(expected.len(), 14);
    for (file, answers) in expected {
        let input = corpus_file(&format!("runs/{file}"));
        if answers["kernel_calls"] == 0 {
            assert_eq!(json_report(&input)["summary"]["dispatches"], 0);
            continue;
        }
        let figures = figures_of(&input);
        for (name, answer) in answers.as_object().unwrap() {
            if answer.is_number() {
                assert_eq!(figures[name.as_str()], *answer, "{name} of {file}");
            }
        }
        let kernels = rows(&["kernels", &input]);
        for (ours, theirs) in kernels.iter().zip(array(&answers["top_kernels"])) {
            // rocprof's database has the quotes of CSV around each name.
            assert_eq!(ours["name"], string(&theirs["name"]).trim_matches('"'));
            assert_eq!(ours["calls"], theirs["calls"], "{file}");
            assert_eq!(ours["total_ns"], theirs["ns"], "{file}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn rocprofs_statistics_equal_its_database() {
    let totals = |file| {
        let kernels = rows(&["kernels", &corpus_file(file)]);
        ["name", "calls", "total_ns"].map(|name| column(&kernels, name))
    };

    assert_eq!(
        totals("runs/gunrock-v1/results.stats.csv"),
        totals("runs/gunrock-v1/results.db")
    );
    assert_eq!(
        totals("runs/gunrock-v1"),
        totals("runs/gunrock-v1/results.db")
    );
}

#[test]
#[ignore = "needs the corpus"]
fn the_breakdown_agrees_with_tracelens() {
    let columns = HashMap::from([
        ("computation_time", "compute_ns"),
        ("exposed_comm_time", "exposed_communication_ns"),
        ("exposed_memcpy_time", "exposed_copy_ns"),
        ("idle_time", "idle_ns"),
        ("total_time", "span_ns"),
        ("total_comm_time", "communication_ns"),
    ]);
    for folder in [BERT, QWEN, SGLANG, VLLM, MI210] {
        let gpus = rows_like_tracelens(folder, &["breakdown"]);
        let mut compared = 0;
        for row in tracelens(folder, "gpu_timeline") {
            if let Some(&name) = columns.get(row["type"].as_str()) {
                let what = format!("{name} of {folder}");
                assert_agrees(sum(&gpus, name), 1e6 * figure(&row, "time ms"), &what);
                compared += 1;
            }
        }
        assert_eq!(compared, columns.len());
    }
}

/// TraceLens splits this trace by recomputation, so only some of its figures are of the whole.
#[test]
#[ignore = "needs the corpus"]
fn the_breakdown_of_a_run_with_collectives_agrees_with_tracelens() {
    let timeline = tracelens(RESNET, "gpu_timeline");
    let both_halves_ns = |name: &str| -> f64 {
        let halves = timeline.iter().filter(|row| row["type"] == name);
        halves.map(|row| 1e6 * figure(row, "time ms")).sum()
    };
    let with_launch =
        &expected()["pytorch/mi300-resnet/resnet_act_checkpoint.json.gz"]["with_launch"];

    let gpu = &rows(&["breakdown", "--steps", "1..", &corpus_file(RESNET_TRACE)])[0];
    let without_fills = &rows_like_tracelens(RESNET, &["breakdown"])[0];

    assert_eq!(gpu["span_ns"], with_launch["span_ns"]);
    let busy_ns = integer(&gpu["span_ns"]) - integer(&gpu["idle_ns"]);
    assert_eq!(busy_ns, with_launch["busy_ns"]);
    for (ours, theirs) in [
        ("compute_ns", "computation_time"),
        ("communication_ns", "total_comm_time"),
    ] {
        assert_agrees(number(&without_fills[ours]), both_halves_ns(theirs), ours);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_times_of_operators_agree_with_tracelens() {
    for folder in [BERT, QWEN, RESNET, SGLANG] {
        let mut operators = rows_like_tracelens(folder, &["kernels", "--by", "op"]);
        // TraceLens reports collectives elsewhere.
        operators.retain(|row| row["family"] != "collective");
        let mut references: BTreeMap<String, Vec<Reference>> = BTreeMap::new();
        for row in tracelens(folder, "ops_summary") {
            references.entry(row["name"].clone()).or_default().push(row);
        }

        let mut all_ns = 0.0;
        for (name, references) in references {
            let total = |column| -> f64 { references.iter().map(|row| figure(row, column)).sum() };
            let theirs_ns = 1e3 * total("total_direct_kernel_time_sum");
            let ours = rows_where(&operators, "name", &name);
            let what = format!("{name} of {folder}");
            assert_agrees(sum(&ours, "total_ns"), theirs_ns, &what);
            assert_eq!(sum(&ours, "calls"), total("Count"), "{what}");
            all_ns += theirs_ns;
        }
        assert_agrees(sum(&operators, "total_ns"), all_ns, folder);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_rates_of_gemms_agree_with_tracelens() {
    let mut compared = 0;
    for folder in [BERT, QWEN, RESNET, SGLANG] {
        let operators = rows_like_tracelens(folder, &["kernels", "--by", "op"]);
        for reference in tracelens(folder, "GEMM") {
            let size = ["M", "N", "K"].map(|name| figure(&reference, &format!("param: {name}")));
            let has_size =
                |row: &&Value| ["m", "n", "k"].map(|name| row[name].as_f64()) == size.map(Some);
            let has_bias = reference["param: bias"] == "True";
            let mut of_size = operators.iter().filter(has_size);
            let ours = of_size
                .find(|row| (row["name"] == "aten::addmm") == has_bias)
                .unwrap();

            let what = format!("{size:?} of {folder}");
            let flop = 1e9 * figure(&reference, "GFLOPS_first");
            assert_agrees(number(&ours["flop"]), flop, &what);
            let rate = figure(&reference, "TFLOPS/s_mean");
            assert_agrees(number(&ours["mean_tflop_per_s"]), rate, &what);
            compared += 1;
        }
    }
    assert!(compared > 20, "{compared}");
}

#[test]
#[ignore = "needs the corpus"]
fn the_mi350x_run_loses_its_time_to_start_up_and_communication() {
    let input = corpus_file("counters/rocprofv3/tracelens-mi350x");

    let report = json_report(&input);

    let findings = array(&report["findings"]);
    assert_contains(&findings[0]["title"], "starts up");
    assert_contains(&findings[0]["evidence"], "8.30 s in 6 gaps");
    assert_eq!(findings[1]["kind"], "communication-bound");
    assert_near(number(&findings[1]["figures"][1]["value"]), 3.95e9, 0.01e9);
    for finding in findings {
        assert_ne!(finding["kind"], "launch-bound");
        assert_lacks(&finding["kernel"], "nccl");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_folder_of_ranks_and_a_merged_file_name_their_ranks() {
    let folder = corpus_file("runs/pytorch/two-ranks");
    let merged = corpus_file("runs/pytorch/fused-rccl");

    let two = rows(&["breakdown", &folder]);
    let four = rows(&["breakdown", &merged]);

    assert_eq!(column(&two, "rank"), serde_json::json!([0, 1]));
    assert_eq!(column(&four, "rank"), serde_json::json!([0, 1, 2, 3]));
    assert_eq!(integer_sum(&four, "collectives"), 84);
    assert_eq!(integer_sum(&four, "last_arrivals"), 21);
    assert_eq!(
        integer_sum(&four, "waited_ns"),
        integer_sum(&four, "delayed_others_ns")
    );
    assert_eq!(finding_kinds(&folder)[0], "communication-bound");
}

#[test]
#[ignore = "needs the corpus"]
fn one_launch_of_a_graph_has_all_of_its_kernels() {
    let operators = rows(&["kernels", "--by", "op", &corpus_file(VLLM)]);

    let graph = find_row(&operators, "name", "hipGraphLaunch");
    assert_eq!(graph["calls"], 1);
    assert_eq!(graph["kernel_calls"], 421);
}
