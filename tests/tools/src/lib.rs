//! What the benchmarks share.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// One run of a program.
pub struct Cost {
    /// From its start to its end.
    pub seconds: f64,
    /// The most memory that was resident.
    pub peak_mib: f64,
    /// The most of that which was not a mapped file.
    pub heap_mib: f64,
    /// What it printed.
    pub output: String,
}

fn once(command: &mut Command) -> Result<Cost> {
    let (out, start) = (tempfile::NamedTempFile::new()?, Instant::now());
    let mut child = command.stdout(out.reopen()?).stdin(Stdio::null()).spawn()?;
    let (process, (ended, end)) = (
        procfs::process::Process::new(child.id() as i32)?,
        std::sync::mpsc::channel(),
    );
    std::thread::spawn(move || ended.send((child.wait(), start.elapsed().as_secs_f64())));
    let (mut peak, mut heap) = (0, 0);
    let (status, seconds) = loop {
        // Looking takes time from the core that is measured, so it is done less often as a run goes on.
        if let Ok((status, seconds)) = end.recv_timeout(
            (start.elapsed() / 32).clamp(Duration::from_millis(2), Duration::from_millis(10)),
        ) {
            break (status?, seconds);
        }
        if let Ok(status) = process.status() {
            (peak, heap) = (
                peak.max(status.vmhwm.unwrap_or(0)),
                heap.max(status.rssanon.unwrap_or(0)),
            );
        }
    };
    ensure!(status.success(), "{command:?} failed");
    let output = std::fs::read_to_string(out.path())?;
    Ok(Cost {
        seconds,
        peak_mib: peak as f64 / 1024.0,
        heap_mib: heap as f64 / 1024.0,
        output,
    })
}

/// The quickest of so many runs.
pub fn best_of(runs: usize, command: &mut Command) -> Result<Cost> {
    (1..runs).try_fold(once(command)?, |best, _| {
        once(command).map(|next| {
            if next.seconds < best.seconds {
                next
            } else {
                best
            }
        })
    })
}

/// How many times as fast one program was as another, in each of several rounds.
pub struct Ratio(Vec<f64>);

impl Ratio {
    /// A machine's speed drifts, so each round runs both.
    pub fn in_turns(round: impl FnMut() -> Result<f64>) -> Result<Self> {
        let mut ratios = std::iter::repeat_with(round)
            .take(7)
            .collect::<Result<Vec<_>>>()?;
        ratios.sort_by(f64::total_cmp);
        Ok(Self(ratios))
    }

    /// That of the middle round.
    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }
}

impl std::fmt::Display for Ratio {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:.1} times as fast, from {:.1} to {:.1}",
            self.median(),
            self.0[0],
            self.0[self.0.len() - 1]
        )
    }
}
