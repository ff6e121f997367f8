//! What the benchmarks share.

use std::process::{Command, Stdio};
use std::time::Instant;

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
    let (process, mut peak, mut heap) = (procfs::process::Process::new(child.id() as i32)?, 0, 0);
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if let Ok(status) = process.status() {
            (peak, heap) = (peak.max(status.vmhwm.unwrap_or(0)), heap.max(status.rssanon.unwrap_or(0)));
        }
        std::thread::sleep(std::time::Duration::from_millis(2));
    };
    ensure!(status.success(), "{command:?} failed");
    let (seconds, output) = (start.elapsed().as_secs_f64(), std::fs::read_to_string(out.path())?);
    Ok(Cost { seconds, peak_mib: peak as f64 / 1024.0, heap_mib: heap as f64 / 1024.0, output })
}

/// The quickest of so many runs.
pub fn best_of(runs: usize, command: &mut Command) -> Result<Cost> {
    (1..runs).try_fold(once(command)?, |best, _| {
        once(command).map(|next| if next.seconds < best.seconds { next } else { best })
    })
}
