//! `telemetry-cost GPMU`: the time of `gpmu telemetry` on 64 partitions.
//!
//! The GPUs are files. Real sensors take their own time to answer.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use gpmu_test_tools::node::write_sysfs;
use gpmu_test_tools::sorted_times_ms;

const TELEMETRY_RUNS: usize = 101;
/// The target for the median time.
const TARGET_TELEMETRY_MS: f64 = 20.0;

/// Returns the median time of a program that is given the arguments of `gpmu telemetry`.
fn median_telemetry_ms(program: &str, sysfs: &str) -> Result<f64> {
    let times = sorted_times_ms(TELEMETRY_RUNS, || {
        Command::new(program)
            .args(["--sysfs", sysfs, "telemetry"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()?;
        Ok(())
    })?;
    Ok(times[TELEMETRY_RUNS / 2])
}

fn main() -> Result<()> {
    let gpmu = std::env::args()
        .nth(1)
        .context("usage: telemetry-cost GPMU")?;
    let root = tempfile::tempdir()?;
    write_sysfs(root.path())?;
    let sysfs = root.path().to_str().context("the path is not UTF-8")?;

    let telemetry_ms = median_telemetry_ms(&gpmu, sysfs)?;
    let empty_program_ms = median_telemetry_ms("true", sysfs)?;
    println!("telemetry of 64 partitions, from files");
    println!(
        "  gpmu telemetry: median {telemetry_ms:.1} ms (target {TARGET_TELEMETRY_MS}), \
         {:.1} times true(1)",
        telemetry_ms / empty_program_ms
    );
    ensure!(telemetry_ms < TARGET_TELEMETRY_MS, "the target was missed");
    Ok(())
}
