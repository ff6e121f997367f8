//! `ring-cost GPMU`: the memory of a flight recorder that goes round its ring thirty times.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gpmu_test_tools::mib;
use procfs::process::Process;

/// The heap may grow by less than this factor once the ring is full.
const TARGET_GROWTH: f64 = 1.2;
// The heap is measured at these times from the start.
const EARLY_S: u64 = 6;
const LATE_S: u64 = 30;

fn heap_mib(process: &Process) -> Result<f64> {
    Ok(mib(process.status()?.rssanon.unwrap_or(0)))
}

fn main() -> Result<()> {
    let gpmu = std::env::args().nth(1).context("usage: ring-cost GPMU")?;
    let folder = tempfile::tempdir()?;
    let mut recorder = Command::new(gpmu)
        .args("--sim gfx1201 record --ring 1s -I 2 -o".split(' '))
        .arg(folder.path().join("ring.gpmu"))
        .args(["sleep", &(LATE_S + 1).to_string()])
        .stderr(Stdio::null())
        .spawn()?;
    let process = Process::new(recorder.id() as i32)?;

    sleep(Duration::from_secs(EARLY_S));
    let early = heap_mib(&process)?;
    sleep(Duration::from_secs(LATE_S - EARLY_S));
    let late = heap_mib(&process)?;
    ensure!(recorder.wait()?.success(), "gpmu failed");

    println!(
        "--ring 1s: {early:.1} MiB of heap after {EARLY_S} s, and {late:.1} MiB after {LATE_S} s"
    );
    ensure!(late < TARGET_GROWTH * early, "the recorder's heap grew");
    Ok(())
}
