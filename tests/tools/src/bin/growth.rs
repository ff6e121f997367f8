//! growth GPMU DIRECTORY: the time and memory of commands, on a usual input and on ten times as much.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};

use gpmu_test_tools::best_of;

/// Ten, and room for a sort's logarithm and for caches.
const TARGET: f64 = 13.0;
const COMMANDS: [&str; 9] = [
    "report kernels.csv",
    "report counters.csv",
    "report recording.gpmu",
    "diff kernels.csv kernels.csv",
    "export kernels.csv --to perfetto -o /dev/null",
    "report trace",
    "trace flame trace --non-hidden",
    "diff trace trace",
    "export trace --to perfetto -o /dev/null",
];

/// 100,000 dispatches of 1,000 kernels, as many counts, and a trace of 500,000 events; all times `scale`.
fn inputs(gpmu: &str, folder: &Path, scale: u64) -> Result<()> {
    let mut kernels = String::from("Kernel_Name,Queue_Id,Start_Timestamp,End_Timestamp\n");
    let mut counters = String::from("Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n");
    let mut perf = String::new();
    for row in 0..100_000 * scale {
        let (name, start) = (row % (1000 * scale), 1000 * row);
        writeln!(
            kernels,
            "kernel_{name},{},{start},{}",
            row % 4,
            start + 500 + row % 977
        )?;
        let counter = ["SQ_WAVES", "GRBM_COUNT", "TCC_HIT_sum", "TCC_MISS_sum"][row as usize % 4];
        writeln!(counters, "{},kernel_{},{counter},{row}", row / 4, name / 4)?;
        writeln!(
            perf,
            "{}.00,{row},,amdgpu_pmu/sq_waves,se={},by_se/,1000000000,100.00,,",
            1 + row / 4,
            row % 4
        )?;
    }
    for (name, text) in [
        ("kernels.csv", kernels),
        ("counters.csv", counters),
        ("perf.csv", perf),
    ] {
        std::fs::write(folder.join(name), text)?;
    }
    let both = tempfile::tempdir()?;
    ["kernels.csv", "perf.csv"].iter().try_for_each(|name| {
        std::os::unix::fs::symlink(folder.join(name), both.path().join(name))
    })?;
    let profile = gpmu_profile::open(both.path())?;
    gpmu_profile::store::save(&profile, &folder.join("recording.gpmu"), false)?;
    let sample = format!("trace sample trace --rounds {} --iterations 40", 10 * scale);
    best_of(
        1,
        Command::new(gpmu)
            .args(sample.split(' '))
            .current_dir(folder)
            .stderr(std::process::Stdio::null()),
    )
    .map(drop)
}

fn main() -> Result<()> {
    let [_, gpmu, directory] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("name gpmu and a directory")
    };
    let folders = [
        tempfile::tempdir_in(directory)?,
        tempfile::tempdir_in(directory)?,
    ];
    folders
        .iter()
        .zip([1, 10])
        .try_for_each(|(folder, scale)| inputs(gpmu, folder.path(), scale))?;
    println!("Ten times the input (target: {TARGET} times the time and memory)");
    let mut met = true;
    for line in COMMANDS {
        let cost = |folder| {
            best_of(
                3,
                Command::new(gpmu)
                    .args(line.split(' '))
                    .current_dir(folder)
                    .stderr(std::process::Stdio::null()),
            )
        };
        let (usual, large) = (cost(&folders[0])?, cost(&folders[1])?);
        let (time, memory) = (
            large.seconds / usual.seconds,
            large.peak_mib / usual.peak_mib,
        );
        println!(
            "  {line}: {:.2} s, {time:.1} times; {:.0} MiB, {memory:.1} times",
            large.seconds, large.peak_mib
        );
        met &= time.max(memory) <= TARGET;
    }
    ensure!(met, "a target was missed");
    Ok(())
}
