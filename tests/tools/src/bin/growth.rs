//! `growth GPMU DIRECTORY`: how the time and memory of commands grow from a typical input to one
//! that is ten times as large. The inputs are written into temporary folders in `DIRECTORY`.

use std::fmt::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use gpmu_test_tools::{Speedup, run_once, time_once};

/// Linear growth would be ten. The rest is room for a sort's logarithm and for caches.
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

// The size of the typical input. Its thread trace has about 500,000 events.
const ROWS: u64 = 100_000;
const KERNELS: u64 = 1000;
const TRACE_ROUNDS: u64 = 10;

fn command_in(folder: &Path, gpmu: &str, line: &str) -> Command {
    let mut command = Command::new(gpmu);
    command.args(line.split(' '));
    command.current_dir(folder);
    command.stderr(Stdio::null());
    command
}

/// Returns a kernel trace of rocprofv3, with dispatches of varying length on four queues.
fn kernel_trace(scale: u64) -> Result<String> {
    let mut csv = String::from("Kernel_Name,Queue_Id,Start_Timestamp,End_Timestamp\n");
    for row in 0..ROWS * scale {
        let kernel = row % (KERNELS * scale);
        let queue = row % 4;
        let start_ns = 1000 * row;
        let end_ns = start_ns + 500 + row % 977;
        writeln!(csv, "kernel_{kernel},{queue},{start_ns},{end_ns}")?;
    }
    Ok(csv)
}

/// Returns a counter collection of rocprofv3, with four counters for each dispatch.
fn counter_collection(scale: u64) -> Result<String> {
    const COUNTERS: [&str; 4] = ["SQ_WAVES", "GRBM_COUNT", "TCC_HIT_sum", "TCC_MISS_sum"];
    let mut csv = String::from("Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n");
    for row in 0..ROWS * scale {
        let dispatch = row / 4;
        let kernel = row % (KERNELS * scale) / 4;
        let counter = COUNTERS[row as usize % 4];
        writeln!(csv, "{dispatch},kernel_{kernel},{counter},{row}")?;
    }
    Ok(csv)
}

/// Returns the output of `perf stat -x, -I 1000` for four shader engines.
fn perf_intervals(scale: u64) -> Result<String> {
    let mut csv = String::new();
    for row in 0..ROWS * scale {
        let second = 1 + row / 4;
        let se = row % 4;
        let event = format!("amdgpu_pmu/sq_waves,se={se},by_se/");
        writeln!(csv, "{second}.00,{row},,{event},1000000000,100.00,,")?;
    }
    Ok(csv)
}

/// Writes the inputs of all [`COMMANDS`], at `scale` times the typical size.
fn write_inputs(gpmu: &str, folder: &Path, scale: u64) -> Result<()> {
    std::fs::write(folder.join("kernels.csv"), kernel_trace(scale)?)?;
    std::fs::write(folder.join("counters.csv"), counter_collection(scale)?)?;
    std::fs::write(folder.join("perf.csv"), perf_intervals(scale)?)?;

    // The recording has both the dispatches and perf's counts.
    let to_import = tempfile::tempdir()?;
    for name in ["kernels.csv", "perf.csv"] {
        symlink(folder.join(name), to_import.path().join(name))?;
    }
    let profile = gpmu_profile::open(to_import.path())?;
    gpmu_profile::store::save(&profile, &folder.join("recording.gpmu"), false)?;

    let rounds = TRACE_ROUNDS * scale;
    let sample = format!("trace sample trace --rounds {rounds} --iterations 40");
    run_once(&mut command_in(folder, gpmu, &sample))?;
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, directory] = &arguments[..] else {
        bail!("usage: growth GPMU DIRECTORY");
    };
    let typical_inputs = tempfile::tempdir_in(directory)?;
    let large_inputs = tempfile::tempdir_in(directory)?;
    write_inputs(gpmu, typical_inputs.path(), 1)?;
    write_inputs(gpmu, large_inputs.path(), 10)?;

    println!("Ten times the input (target: {TARGET} times the time and memory)");
    let mut targets_met = true;
    for line in COMMANDS {
        let on_typical = || command_in(typical_inputs.path(), gpmu, line);
        let on_large = || command_in(large_inputs.path(), gpmu, line);
        let typical = run_once(&mut on_typical())?;
        let large = run_once(&mut on_large())?;
        let memory_ratio = large.peak_mib / typical.peak_mib;
        let time_ratio =
            Speedup::measure(|| Ok(time_once(&mut on_large())? / time_once(&mut on_typical())?))?;
        println!(
            "  {line}: {:.2} s, {}; {:.0} MiB, {memory_ratio:.1} times",
            large.seconds,
            time_ratio.as_factor(),
            large.peak_mib
        );
        targets_met &= time_ratio.median.max(memory_ratio) <= TARGET;
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
