//! `pytorch-cost GPMU PYTHON DIRECTORY`: `gpmu report` on PyTorch traces of 1 GB, against Python's
//! `json.load` alone. Each trace is a real one of the corpus, whose events are repeated at later
//! times. They are written into `DIRECTORY`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use gpmu_corpus::Corpus;
use gpmu_test_tools::{Speedup, run_once, time_once};
use regex::Regex;
use serde_json::Value;

const TRACE_BYTES: u64 = 1_000_000_000;
/// Each original lasts less than this, and has smaller ids.
const PERIOD_US: u64 = 150_000;
const ID_STRIDE: u64 = 1_000_000;
/// Python takes long, so there are fewer rounds than in other benchmarks.
const ROUNDS: usize = 3;

const TARGET_SPEEDUP: f64 = 3.0;
const TARGET_MEMORY_FRACTION: f64 = 0.25;

/// Python exits at once, so that its time leaves out the freeing of what it has loaded.
const LOAD_IN_PYTHON: &str = "\
import json, os, sys
trace = json.load(open(sys.argv[1]))
os._exit(0)";

struct Original {
    description: &'static str,
    path: &'static str,
    dispatches: u64,
}

const ORIGINALS: [Original; 2] = [
    Original {
        description: "with Python's stacks",
        path: "runs/pytorch/mi300-resnet/resnet_act_checkpoint.json.gz",
        dispatches: 2995,
    },
    Original {
        description: "with operators only",
        path: "runs/pytorch/two-ranks/rank0.json.gz",
        dispatches: 3114,
    },
];

/// A text that ends in a number which grows with each repetition.
struct Piece<'a> {
    text: &'a str,
    number: u64,
    stride: u64,
}

/// Writes the original with its events repeated, and returns how often they are.
fn write_trace(original: &str, path: &Path) -> Result<u64> {
    let list = Regex::new(r#"(?s)"traceEvents": \[(.*\})\s*\]"#)?.captures(original);
    let events = list.and_then(|list| list.get(1)).context("no events")?;
    let numbers = Regex::new(r#""(ts|correlation|External id|id)": ([0-9]+)"#)?;
    let mut pieces = Vec::new();
    let mut copied = 0;
    for found in numbers.captures_iter(events.as_str()) {
        let number = found.get(2).context("no number")?;
        pieces.push(Piece {
            text: &events.as_str()[copied..number.start()],
            number: number.as_str().parse()?,
            stride: if &found[1] == "ts" {
                PERIOD_US
            } else {
                ID_STRIDE
            },
        });
        copied = number.end();
    }

    let repetitions = TRACE_BYTES.div_ceil(events.len() as u64);
    let mut out = BufWriter::new(File::create(path)?);
    write!(out, "{}", &original[..events.start()])?;
    for repetition in 0..repetitions {
        if repetition > 0 {
            write!(out, ",")?;
        }
        for piece in &pieces {
            let number = piece.number + repetition * piece.stride;
            write!(out, "{}{number}", piece.text)?;
        }
        write!(out, "{}", &events.as_str()[copied..])?;
    }
    write!(out, "{}", &original[events.end()..])?;
    out.into_inner()?.sync_all()?;
    Ok(repetitions)
}

/// Measures one trace, and returns whether it met the targets.
fn measure(original: &Original, gpmu: &str, python: &str, folder: &Path) -> Result<bool> {
    let corpus = Corpus::find().context("this benchmark needs the corpus; set GPMU_CORPUS")?;
    let text = io::read_to_string(GzDecoder::new(File::open(corpus.path(original.path))?))?;
    let trace = folder.join("trace.json");
    let dispatches = original.dispatches * write_trace(&text, &trace)?;
    let size_mib = trace.metadata()?.len() as f64 / f64::from(1 << 20);

    let mut report = Command::new(gpmu);
    report.args(["--format", "json", "report"]).arg(&trace);
    report.stderr(Stdio::null());
    let mut load = Command::new(python);
    load.args(["-c", LOAD_IN_PYTHON]).arg(&trace);

    let cost = run_once(&mut report)?;
    let answer: Value = serde_json::from_str(&cost.output)?;
    let found = &answer["summary"]["dispatches"];
    ensure!(*found == dispatches, "the report has {found} dispatches");
    let speedup = Speedup::measure_in(ROUNDS, || {
        Ok(time_once(&mut load)? / time_once(&mut report)?)
    })?;
    let fraction = cost.peak_mib / size_mib;
    println!(
        "{size_mib:.0} MiB of PyTorch's JSON, {}, and {dispatches} dispatches: {:.2} s",
        original.description, cost.seconds
    );
    println!("  against json.load: {speedup} (target {TARGET_SPEEDUP})");
    println!(
        "  memory: {:.0} MiB, {fraction:.2} of the file (target {TARGET_MEMORY_FRACTION})",
        cost.peak_mib
    );
    Ok(speedup.median >= TARGET_SPEEDUP && fraction <= TARGET_MEMORY_FRACTION)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, python, directory] = &arguments[..] else {
        bail!("usage: pytorch-cost GPMU PYTHON DIRECTORY");
    };
    let folder = tempfile::tempdir_in(directory)?;
    let mut targets_met = true;
    for original in &ORIGINALS {
        targets_met &= measure(original, gpmu, python, folder.path())?;
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
