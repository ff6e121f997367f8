//! `recording-cost GPMU RELEASED DIRECTORY`: the size of a recording of eight simulated GPUs, what
//! a kill loses of it, and what it takes to report on an hour of them. `RELEASED` is the released
//! build of `gpmu`, which could not open an hour, and so reports on six minutes. The files go into
//! `DIRECTORY`.

mod kills;

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use gpmu_test_tools::recordings::{self, HOUR_NS};
use gpmu_test_tools::{Speedup, best_of, run_once};
use serde_json::Value;

/// The released build reports on this fraction of the hour.
const RELEASED_PARTS_OF_HOUR: u64 = 10;
/// Each round takes the released build a quarter of a minute, so there are few.
const ROUNDS: usize = 3;
const NAMES: u64 = 10_000;

/// This is a quarter of the 1.5 MB/s that the released build writes.
const TARGET_BYTES_PER_S: f64 = 375_000.0;
const TARGET_LOSS_S: f64 = 1.0;
const TARGET_SPEEDUP: f64 = 20.0;
const TARGET_PEAK_MIB: f64 = 500.0;
const TARGET_NAMES_MIB: f64 = 200.0;
/// A report on ten seconds of the hour should take at most this part of the time of the whole.
const TARGET_PART_OF_WHOLE: f64 = 0.25;

fn report(gpmu: &str, recording: &Path) -> Command {
    let mut command = Command::new(gpmu);
    command.args(["--format", "json", "report"]).arg(recording);
    command.stderr(Stdio::null());
    command
}

/// Prints how fast a new recording grew, and returns that in bytes per second.
fn measure_size(label: &str, gpmu: &str, path: &Path) -> Result<f64> {
    recordings::record(gpmu, path)?;
    let profile = gpmu_profile::open(path)?;
    let span = recordings::span_of(&profile)?;
    let seconds = (span.end - span.start) as f64 / 1e9;
    let samples: usize = profile
        .series
        .iter()
        .map(|series| series.samples.len())
        .sum();
    let bytes = path.metadata()?.len() as f64;
    println!(
        "  {label}: {:.0} kB/s, for {:.0} samples a second of {:.1} bytes each",
        bytes / seconds / 1e3,
        samples as f64 / seconds,
        bytes / samples as f64
    );
    Ok(bytes / seconds)
}

/// Returns the waves of the longest kernel's mean call, on its first GPU.
fn waves_of_longest_kernel(report: &str) -> Result<f64> {
    let report: Value = serde_json::from_str(report)?;
    let mut rows = report["metrics"].as_array().into_iter().flatten();
    match rows
        .find(|row| row["metric"] == "waves")
        .and_then(|row| row["value"].as_f64())
    {
        Some(waves) => Ok(waves),
        None => bail!("the report has no count of waves"),
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, released, directory] = &arguments[..] else {
        bail!("usage: recording-cost GPMU RELEASED DIRECTORY");
    };
    let folder = tempfile::tempdir_in(directory)?;
    let six_minutes = folder.path().join("six-minutes.gpmu");
    let hour = folder.path().join("hour.gpmu");

    println!(
        "A recording of eight simulated gfx942 (target {} kB/s)",
        TARGET_BYTES_PER_S / 1e3
    );
    let bytes_per_s = measure_size("gpmu", gpmu, &folder.path().join("short.gpmu"))?;
    measure_size("the released build", released, &six_minutes)?;
    let mut targets_met = bytes_per_s <= TARGET_BYTES_PER_S;

    let loss_s = kills::longest_loss(gpmu, folder.path())?.as_secs_f64();
    println!(
        "  the worst of {} kills loses {loss_s:.2} s (target {TARGET_LOSS_S})",
        kills::KILLS
    );
    targets_met &= loss_s < TARGET_LOSS_S;

    let source = gpmu_profile::open(&six_minutes)?;
    let span = recordings::span_of(&source)?;
    let period_ns = span.end - span.start;
    let copies = (HOUR_NS / RELEASED_PARTS_OF_HOUR).div_ceil(period_ns);
    recordings::repeat_version_1(&six_minutes, period_ns, copies)?;
    recordings::write_repeated(&source, &hour, RELEASED_PARTS_OF_HOUR * copies)?;
    println!("An hour of them, {} MB", hour.metadata()?.len() / 1_000_000);

    let mut ours = best_of(1, &mut report(gpmu, &hour))?;
    let mut released_seconds = 0.0;
    let speedup = Speedup::measure_in(ROUNDS, || {
        let theirs = run_once(&mut report(released, &six_minutes))?;
        ours = run_once(&mut report(gpmu, &hour))?;
        let ratio =
            waves_of_longest_kernel(&ours.output)? / waves_of_longest_kernel(&theirs.output)?;
        ensure!(
            (ratio - 1.0).abs() < 1e-3,
            "the two builds count different waves"
        );
        released_seconds = theirs.seconds;
        Ok(RELEASED_PARTS_OF_HOUR as f64 * theirs.seconds / ours.seconds)
    })?;
    println!(
        "  report: {:.2} s, {:.0} MiB (target {TARGET_PEAK_MIB})",
        ours.seconds, ours.peak_mib
    );
    println!(
        "  the released build: {released_seconds:.1} s for a tenth of it; gpmu is {speedup} \
         (target {TARGET_SPEEDUP})"
    );
    targets_met &= speedup.median >= TARGET_SPEEDUP && ours.peak_mib < TARGET_PEAK_MIB;

    let part = best_of(
        ROUNDS,
        report(gpmu, &hour).args(["--from", "30m", "--to", "30m10s"]),
    )?;
    let part_of_whole = part.seconds / ours.seconds;
    println!(
        "  report on 10 s of it: {:.2} s, or {part_of_whole:.2} of the whole (target \
         {TARGET_PART_OF_WHOLE}), {:.0} MiB",
        part.seconds, part.peak_mib
    );
    targets_met &= part_of_whole <= TARGET_PART_OF_WHOLE;

    recordings::give_many_names(&hour, NAMES)?;
    let named = run_once(&mut report(gpmu, &hour))?;
    let added_mib = named.peak_mib - ours.peak_mib;
    println!(
        "  report with {NAMES} names on each GPU: {:.2} s, {added_mib:.0} MiB more (target \
         {TARGET_NAMES_MIB})",
        named.seconds
    );
    targets_met &= added_mib < TARGET_NAMES_MIB;
    ensure!(targets_met, "a target was missed");
    Ok(())
}
