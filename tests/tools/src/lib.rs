//! What the benchmarks share: timing a program, and comparing two programs.

pub mod node;
pub mod perf;
pub mod recordings;

use std::fmt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use procfs::process::Process;

// Reading a process's memory takes time from the core that is measured, so it is done less often
// as a run goes on: after each 32nd of the time so far, within these bounds.
const SAMPLES_PER_ELAPSED: u32 = 32;
const SHORTEST_SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
const LONGEST_SAMPLE_INTERVAL: Duration = Duration::from_millis(10);

/// Two programs are compared in this many rounds. The number is odd, so that there is a median.
const COMPARISON_ROUNDS: usize = 7;

/// Converts a size as procfs gives it, in KiB, to MiB.
pub fn mib(kib: u64) -> f64 {
    kib as f64 / 1024.0
}

/// The time and memory of one run of a program.
pub struct Cost {
    /// The wall time from its start to its end.
    pub seconds: f64,
    /// The most memory that was resident.
    pub peak_mib: f64,
    /// The most anonymous memory that was resident, which leaves out mapped files.
    pub heap_mib: f64,
    /// The bytes that it had written when it was last looked at, to any file.
    pub written_bytes: u64,
    /// What it printed on stdout.
    pub output: String,
}

/// Runs a program, which must succeed.
pub fn run_once(command: &mut Command) -> Result<Cost> {
    let stdout = tempfile::NamedTempFile::new()?;
    let start = Instant::now();
    let mut child = command
        .stdout(stdout.reopen()?)
        .stdin(Stdio::null())
        .spawn()?;
    let process = Process::new(child.id() as i32)?;

    // Another thread waits for the end, so that the time does not depend on the sampling.
    let (end_tx, end_rx) = mpsc::channel();
    std::thread::spawn(move || {
        let status = child.wait();
        end_tx.send((status, start.elapsed()))
    });

    let mut peak_kib = 0;
    let mut heap_kib = 0;
    let mut written_bytes = 0;
    let (status, elapsed) = loop {
        let interval = start.elapsed() / SAMPLES_PER_ELAPSED;
        let interval = interval.clamp(SHORTEST_SAMPLE_INTERVAL, LONGEST_SAMPLE_INTERVAL);
        if let Ok(end) = end_rx.recv_timeout(interval) {
            break end;
        }
        if let Ok(memory) = process.status() {
            peak_kib = peak_kib.max(memory.vmhwm.unwrap_or(0));
            heap_kib = heap_kib.max(memory.rssanon.unwrap_or(0));
        }
        if let Ok(io) = process.io() {
            written_bytes = io.wchar;
        }
    };
    ensure!(status?.success(), "{command:?} failed");
    Ok(Cost {
        seconds: elapsed.as_secs_f64(),
        peak_mib: mib(peak_kib),
        heap_mib: mib(heap_kib),
        written_bytes,
        output: std::fs::read_to_string(stdout.path())?,
    })
}

/// Returns the wall time of a program, which must succeed. Unlike [`run_once`] this does not watch
/// its memory, which would take time from a program that has only one core.
pub fn time_once(command: &mut Command) -> Result<f64> {
    let stdout = tempfile::tempfile()?;
    let start = Instant::now();
    let status = command.stdout(stdout).stdin(Stdio::null()).status()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(status.success(), "{command:?} failed");
    Ok(seconds)
}

/// Times some runs of `work`, and returns their milliseconds in ascending order.
pub fn sorted_times_ms(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let mut times = Vec::with_capacity(runs);
    for _ in 0..runs {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

/// Runs a program several times, and returns the quickest run.
pub fn best_of(runs: usize, command: &mut Command) -> Result<Cost> {
    let mut best = run_once(command)?;
    for _ in 1..runs {
        let next = run_once(command)?;
        if next.seconds < best.seconds {
            best = next;
        }
    }
    Ok(best)
}

/// How many times as fast one program was as another, over several rounds.
pub struct Speedup {
    /// The speedup of the middle round.
    pub median: f64,
    lowest: f64,
    highest: f64,
}

impl Speedup {
    /// Calls `round` several times. A machine's speed drifts, so each round runs both programs, and
    /// returns the ratio of their times.
    pub fn measure(round: impl FnMut() -> Result<f64>) -> Result<Self> {
        Self::measure_in(COMPARISON_ROUNDS, round)
    }

    /// Does what [`Speedup::measure`] does, in another odd number of rounds.
    pub fn measure_in(rounds: usize, mut round: impl FnMut() -> Result<f64>) -> Result<Self> {
        let mut ratios = Vec::new();
        for _ in 0..rounds {
            ratios.push(round()?);
        }
        ratios.sort_by(f64::total_cmp);
        Ok(Self {
            median: ratios[rounds / 2],
            lowest: ratios[0],
            highest: ratios[rounds - 1],
        })
    }

    /// Describes the ratio as an added cost, such as "12% more, from 11% to 14%".
    pub fn as_percent(&self) -> String {
        let [median, lowest, highest] =
            [self.median, self.lowest, self.highest].map(|ratio| (ratio - 1.0) * 100.0);
        format!("{median:.0}% more, from {lowest:.0}% to {highest:.0}%")
    }

    /// Describes the ratio as that of two costs, such as "1.5 times, from 1.4 to 1.7".
    pub fn as_factor(&self) -> String {
        format!(
            "{:.1} times, from {:.1} to {:.1}",
            self.median, self.lowest, self.highest
        )
    }
}

impl fmt::Display for Speedup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.1} times as fast, from {:.1} to {:.1}",
            self.median, self.lowest, self.highest
        )
    }
}
