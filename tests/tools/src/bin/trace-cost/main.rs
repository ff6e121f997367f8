//! `trace-cost GPMU DIRECTORY`: the speed and memory of `gpmu trace stats`, on large traces that
//! are written into `DIRECTORY`.
//!
//! If `$GPMU_AMD_DECODER` or `$GPMU_AMD_OPEN_DECODER` names the library of one of AMD's decoders,
//! `gpmu` is compared with the faster of those, on one core.

mod amd;
mod input;

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use gpmu_corpus::Corpus;
use gpmu_profile::trace::Detail;
use gpmu_test_tools::{Cost, Speedup, best_of, time_once};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::amd::{AmdDecoder, Program};
use crate::input::{LargeTrace, RealTrace};

/// The captures that are repeated, each with the number of one of its runs.
const CAPTURES: [(&str, u32); 3] = [
    ("gfx950_aiter_fp4_gemm", 20),
    ("gfx1100_tinygrad_gemm3", 3),
    ("gfx1201_tinygrad_handwritten_loop", 1),
];

/// The captures that are measured as they are. The others of rocprofv3 take gpmu only milliseconds.
const REAL_CAPTURES: [(&str, u32); 3] = [("navi2_fifo", 2), ("navi4_cwsr", 4), ("mi300_cwsr", 11)];

/// The variable that names each of AMD's decoders, and what it is called here.
const AMD_DECODERS: [(&str, &str); 2] = [
    ("GPMU_AMD_DECODER", "decoder 0.1.6"),
    ("GPMU_AMD_OPEN_DECODER", "decoder 0.2"),
];
/// The decoders differ in whether a barrier or a context switch is an event of its own.
const MAX_EVENT_DIFFERENCE: f64 = 0.05;
const STATS: &[&str] = &["trace", "stats"];

/// gpmu should be at least this many times as fast as the faster of AMD's decoders.
const TARGET_SPEEDUP: f64 = 5.0;
/// `report` should take at most this many times as long as `trace stats`.
const TARGET_REPORT_RATIO: f64 = 3.0;
/// The target for a trace that is loaded with all its events.
const TARGET_BYTES_PER_EVENT: f64 = 24.0;
/// The target for the statistics of a trace of 1 GB.
const TARGET_HEAP_MIB: f64 = 100.0;

/// Confines this process and its later children to one core. Returns the cores that it had.
fn use_one_core() -> Result<CpuSet> {
    let allowed = sched_getaffinity(Pid::this())?;
    let first = (0..CpuSet::count()).find(|&cpu| allowed.is_set(cpu).unwrap_or(false));
    let mut one_core = CpuSet::new();
    one_core.set(first.unwrap_or(0))?;
    sched_setaffinity(Pid::this(), &one_core)?;
    Ok(allowed)
}

fn heap_bytes() -> Result<f64> {
    // This gives free memory back to the kernel, so that all that stays resident is in use.
    // SAFETY: `malloc_trim` has no preconditions, and touches no memory that is allocated.
    unsafe { libc::malloc_trim(0) };
    let status = procfs::process::Process::myself()?.status()?;
    Ok(1024.0 * status.rssanon.unwrap_or(0) as f64)
}

/// What it takes to hold a trace with all its events.
struct Loaded {
    events: u64,
    bytes_per_event: f64,
    /// Whether the decoder found the instruction of every event.
    all_were_placed: bool,
}

/// A command of `gpmu` on a trace.
fn command(gpmu: &str, words: &[&str], trace: &Path) -> Command {
    let mut command = Command::new(gpmu);
    command.args(["--format", "csv"]).args(words).arg(trace);
    command.stderr(Stdio::null());
    command
}

/// Loads those of AMD's decoders that the environment names.
fn amd_decoders() -> Result<Vec<(&'static str, AmdDecoder)>> {
    let mut decoders = Vec::new();
    for (variable, name) in AMD_DECODERS {
        if let Ok(library) = std::env::var(variable) {
            decoders.push((name, AmdDecoder::load(&library)?));
        }
    }
    Ok(decoders)
}

/// One stream, as `gpmu` and AMD's decoders take it.
struct Contest<'a> {
    gpmu: &'a str,
    folder: &'a Path,
    stream: Vec<u8>,
    program: Program,
    events: u64,
}

impl Contest<'_> {
    fn seconds_of(&self, words: &[&str]) -> Result<f64> {
        time_once(&mut command(self.gpmu, words, self.folder))
    }

    /// Returns those of AMD's decoders that find the same events as gpmu. One that gives up early
    /// has not done the work, so its time says nothing.
    fn contestants(&self) -> Result<Vec<(&'static str, AmdDecoder)>> {
        let decoders = amd_decoders()?;
        let none_is_named = decoders.is_empty();
        let mut contestants = Vec::new();
        for (name, decoder) in decoders {
            let events = decoder.decode(&self.stream, &self.program)?.events;
            if events.abs_diff(self.events) as f64 <= MAX_EVENT_DIFFERENCE * self.events as f64 {
                contestants.push((name, decoder));
            } else {
                println!(
                    "  AMD's {name} is left out: it finds {events} of {} events",
                    self.events
                );
            }
        }
        ensure!(
            none_is_named || !contestants.is_empty(),
            "none of AMD's decoders finds the events that gpmu finds"
        );
        Ok(contestants)
    }

    /// Compares with the faster of AMD's decoders. Returns whether the target was met.
    fn compare_with_amd(&self) -> Result<bool> {
        let decoders = self.contestants()?;
        if decoders.is_empty() {
            return Ok(true);
        }
        let mut best_seconds = vec![f64::MAX; decoders.len()];
        let speedup = Speedup::measure(|| {
            let mut faster_seconds = f64::MAX;
            for ((_, decoder), best) in decoders.iter().zip(&mut best_seconds) {
                let theirs = decoder.decode(&self.stream, &self.program)?;
                *best = best.min(theirs.seconds);
                faster_seconds = faster_seconds.min(theirs.seconds);
            }
            Ok(faster_seconds / self.seconds_of(STATS)?)
        })?;
        for ((name, _), seconds) in decoders.iter().zip(best_seconds) {
            let megabytes = self.stream.len() as f64 / 1e6;
            println!(
                "  AMD's {name}: {seconds:.3} s, {:.0} MB/s",
                megabytes / seconds
            );
        }
        println!("  against the faster, gpmu is {speedup} (target {TARGET_SPEEDUP})");
        Ok(speedup.median >= TARGET_SPEEDUP)
    }

    /// Compares `report` with `trace stats`. Returns whether the target was met.
    fn compare_report(&self) -> Result<bool> {
        let ratio =
            Speedup::measure(|| Ok(self.seconds_of(&["report"])? / self.seconds_of(STATS)?))?;
        println!(
            "  report against trace stats, on all cores: {} (target {TARGET_REPORT_RATIO})",
            ratio.as_factor()
        );
        Ok(ratio.median <= TARGET_REPORT_RATIO)
    }

    /// Takes both measurements, and returns whether they met their targets.
    fn run(&self) -> Result<bool> {
        let all_cores = use_one_core()?;
        let ours = best_of(5, &mut command(self.gpmu, STATS, self.folder))?;
        println!(
            "  gpmu trace stats: {:.3} s, {:.0} MB/s, {:.0} MiB of heap",
            ours.seconds,
            self.stream.len() as f64 / 1e6 / ours.seconds,
            ours.heap_mib
        );
        let beats_amd = self.compare_with_amd()?;
        sched_setaffinity(Pid::this(), &all_cores)?;
        Ok(self.compare_report()? && beats_amd)
    }
}

fn describe_code(has_code_objects: bool) -> &'static str {
    if has_code_objects {
        "its code object"
    } else {
        "a listing"
    }
}

/// Measures a real capture as it is, and returns whether it met the targets.
fn measure_real(corpus: &Corpus, gpmu: &str, capture: &str, trace: &RealTrace) -> Result<bool> {
    let totals = gpmu_profile::open(trace.path())?.runs[0]
        .read(Detail::Totals)
        .totals;
    let contest = Contest {
        gpmu,
        folder: trace.path(),
        stream: std::fs::read(&trace.stream_path)?,
        program: trace.program(corpus)?,
        events: totals.iter().map(|total| total.hits).sum(),
    };
    let megabytes = contest.stream.len() / 1_000_000;
    let code = describe_code(trace.has_code_objects);
    println!("{capture}, {megabytes} MB, not repeated, with {code}");
    contest.run()
}

/// The measurements of a stream that has been repeated.
struct Benchmark<'a> {
    corpus: &'a Corpus,
    gpmu: &'a str,
    trace: LargeTrace,
}

impl Benchmark<'_> {
    /// Returns the quickest of some runs of `gpmu trace stats`.
    fn time_stats(&self, runs: usize) -> Result<Cost> {
        best_of(runs, &mut command(self.gpmu, STATS, self.trace.path()))
    }

    /// Loads the trace into this process.
    fn load_events(&self) -> Result<Loaded> {
        let heap_before = heap_bytes()?;
        let trace = gpmu_profile::open(self.trace.path())?.runs[0].read(Detail::Events);
        let used_bytes = heap_bytes()? - heap_before;
        let events: u64 = trace.totals.iter().map(|total| total.hits).sum();
        Ok(Loaded {
            events,
            bytes_per_event: used_bytes / events as f64,
            // Line 0 of a listing stands for the events whose instruction is not known.
            all_were_placed: trace.totals[0].hits == 0,
        })
    }

    /// Adds a second shader engine, first of the same size and then of nine times that. Returns
    /// whether the target was met.
    fn scale_up(&self) -> Result<bool> {
        let one_stream = self.time_stats(3)?;
        self.trace.write_stream(1, 1)?;
        let two_streams = self.time_stats(3)?;
        println!(
            "  two such streams on all cores: {:.2} times the time of one",
            two_streams.seconds / one_stream.seconds
        );

        self.trace.write_stream(1, 9)?;
        let large = self.time_stats(1)?;
        println!(
            "  1 GB: {:.2} s, {:.0} MiB of heap (target {TARGET_HEAP_MIB}), {:.0} MiB resident",
            large.seconds, large.heap_mib, large.peak_mib
        );
        Ok(large.heap_mib < TARGET_HEAP_MIB)
    }

    /// Takes all measurements, and returns whether they met their targets.
    fn run(&self, capture: &str) -> Result<bool> {
        let megabytes = self.trace.unit_megabytes();
        let code = describe_code(self.trace.has_code_objects);
        println!("{capture}, repeated to {megabytes} MB, with {code}");
        let loaded = self.load_events()?;
        println!(
            "  fully loaded: {} events, {:.1} bytes each (target {TARGET_BYTES_PER_EVENT})",
            loaded.events, loaded.bytes_per_event
        );
        let mut targets_met =
            loaded.bytes_per_event <= TARGET_BYTES_PER_EVENT && loaded.all_were_placed;
        let contest = Contest {
            gpmu: self.gpmu,
            folder: self.trace.path(),
            stream: std::fs::read(self.trace.stream_path(0))?,
            program: self.trace.program(self.corpus)?,
            events: loaded.events,
        };
        targets_met &= contest.run()?;
        targets_met &= self.scale_up()?;
        Ok(targets_met)
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, directory] = &arguments[..] else {
        bail!("usage: trace-cost GPMU DIRECTORY");
    };
    let corpus = Corpus::find().context("this benchmark needs the corpus; set GPMU_CORPUS")?;
    let mut targets_met = true;
    for (capture, run) in CAPTURES {
        let benchmark = Benchmark {
            corpus: &corpus,
            gpmu,
            trace: LargeTrace::new(&corpus, capture, run, directory)?,
        };
        targets_met &= benchmark.run(capture)?;
    }
    for (capture, run) in REAL_CAPTURES {
        let trace = RealTrace::new(&corpus, capture, run, directory)?;
        targets_met &= measure_real(&corpus, gpmu, capture, &trace)?;
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
