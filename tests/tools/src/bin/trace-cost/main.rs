//! `trace-cost GPMU DIRECTORY`: the speed and memory of `gpmu trace stats`, on large traces that
//! are written into `DIRECTORY`.
//!
//! If `$GPMU_AMD_DECODER` names the library of AMD's decoder, the two are compared on one core.

mod amd;
mod input;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use gpmu_corpus::Corpus;
use gpmu_profile::trace::Detail;
use gpmu_test_tools::{Cost, Speedup, best_of};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use crate::amd::AmdDecoder;
use crate::input::LargeTrace;

/// The captures that are measured, each with the number of one of its runs.
const CAPTURES: [(&str, u32); 3] = [
    ("gfx950_aiter_fp4_gemm", 20),
    ("gfx1100_tinygrad_gemm3", 3),
    ("gfx1201_tinygrad_handwritten_loop", 1),
];

/// gpmu should be at least this many times as fast as AMD's decoder.
const TARGET_SPEEDUP: f64 = 4.0;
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

struct Benchmark<'a> {
    corpus: &'a Corpus,
    gpmu: &'a str,
    trace: LargeTrace,
}

impl Benchmark<'_> {
    /// Returns the quickest of some runs of `gpmu trace stats`.
    fn time_stats(&self, runs: usize) -> Result<Cost> {
        let mut command = Command::new(self.gpmu);
        command.args(["--format", "csv", "trace", "stats"]);
        command.arg(self.trace.path()).stderr(Stdio::null());
        best_of(runs, &mut command)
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

    /// Compares with AMD's decoder, which must find as many events. Returns whether the target was
    /// met.
    fn compare_with_amd(&self, library: &str, events: u64) -> Result<bool> {
        let decoder = AmdDecoder::load(library)?;
        let program = self.trace.program(self.corpus)?;
        let stream = std::fs::read(self.trace.stream_path(0))?;
        let mut best_seconds = f64::MAX;
        let speedup = Speedup::measure(|| {
            let theirs = decoder.decode(&stream, &program)?;
            ensure!(
                theirs.events == events,
                "AMD's decoder found {} events",
                theirs.events
            );
            best_seconds = best_seconds.min(theirs.seconds);
            Ok(theirs.seconds / self.time_stats(1)?.seconds)
        })?;
        println!(
            "  AMD's decoder: {best_seconds:.3} s, {:.0} MB/s; gpmu is {speedup} \
             (target {TARGET_SPEEDUP})",
            self.trace.unit_megabytes() / best_seconds
        );
        Ok(speedup.median >= TARGET_SPEEDUP)
    }

    /// Adds a second shader engine, first of the same size and then of nine times that. Returns
    /// whether the target was met.
    fn scale_up(&self, one_stream: &Cost) -> Result<bool> {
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
        let code = if self.trace.has_code_objects {
            "its code object"
        } else {
            "a listing"
        };
        println!("{capture}, {megabytes} MB, with {code}");

        let all_cores = use_one_core()?;
        let ours = self.time_stats(5)?;
        println!(
            "  gpmu trace stats: {:.3} s, {:.0} MB/s, {:.0} MiB of heap",
            ours.seconds,
            megabytes / ours.seconds,
            ours.heap_mib
        );
        let loaded = self.load_events()?;
        println!(
            "  fully loaded: {} events, {:.1} bytes each (target {TARGET_BYTES_PER_EVENT})",
            loaded.events, loaded.bytes_per_event
        );
        let mut targets_met =
            loaded.bytes_per_event <= TARGET_BYTES_PER_EVENT && loaded.all_were_placed;
        if let Ok(library) = std::env::var("GPMU_AMD_DECODER") {
            targets_met &= self.compare_with_amd(&library, loaded.events)?;
        }

        sched_setaffinity(Pid::this(), &all_cores)?;
        targets_met &= self.scale_up(&ours)?;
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
    ensure!(targets_met, "a target was missed");
    Ok(())
}
