//! `read-cost`: the time of `read()` on a broadcast event, against that on `cpu-clock`. It runs in
//! a guest that has the module loaded.

use std::fs::File;
use std::io::Read;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use gpmu_collect::{Perf, Pmu, Source};
use gpmu_test_tools::perf::{CPU, open_event};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;
use perf_event_open_sys::bindings as sys;
use pmu_core::event::Event;

/// A read should take at most this many times as long as one of `cpu-clock`.
const TARGET: f64 = 1.5;
const ROUNDS: usize = 41;
const READS_PER_ROUND: u32 = 500;
/// A read gives the count, the time enabled and the time running.
const READ_BYTES: usize = 3 * size_of::<u64>();

/// Opens an event whose reads give its times too.
fn open_timed(pmu_name: &str, config: u64) -> Result<File> {
    let read_format = sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING;
    let attributes = sys::perf_event_attr {
        config,
        read_format: read_format.into(),
        ..Default::default()
    };
    open_event(pmu_name, attributes)
}

fn mean_read_ns(mut event: &File) -> Result<f64> {
    let start = Instant::now();
    for _ in 0..READS_PER_ROUND {
        event.read_exact(&mut [0; READ_BYTES])?;
    }
    Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(READS_PER_ROUND))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Measures one PMU, and returns whether it met the target.
fn measure(pmu: &Pmu, cpu_clock: &File) -> Result<bool> {
    let event = Event::by_name("ta_busy").context("there is no event ta_busy")?;
    let ours = open_timed(&pmu.name.to_string(), event.config.into())?;

    let mut our_times = Vec::new();
    let mut clock_times = Vec::new();
    for _ in 0..ROUNDS {
        our_times.push(mean_read_ns(&ours)?);
        clock_times.push(mean_read_ns(cpu_clock)?);
    }

    let our_ns = median(our_times);
    let clock_ns = median(clock_times);
    let ratio = our_ns / clock_ns;
    let chip = pmu.device.topology.chip();
    let instances = pmu.device.topology.instances(event.block);
    println!(
        "  {chip}, {instances} instances: {our_ns:.0} ns, cpu-clock {clock_ns:.0} ns, \
         ratio {ratio:.2} (target {TARGET})"
    );
    Ok(ratio <= TARGET)
}

fn main() -> Result<()> {
    // From another CPU each read would take an interrupt, whose cost would hide the driver's.
    let mut cpus = CpuSet::new();
    cpus.set(CPU)?;
    sched_setaffinity(Pid::this(), &cpus)?;
    let cpu_clock = open_timed("software", sys::PERF_COUNT_SW_CPU_CLOCK.into())?;

    println!(
        "read() of a broadcast ta_busy on simulated GPUs; \
         medians of {ROUNDS} alternating rounds of {READS_PER_ROUND}"
    );
    let mut targets_met = true;
    for pmu in Perf::new()?.pmus() {
        targets_met &= measure(pmu, &cpu_clock)?;
    }
    ensure!(targets_met, "a target was missed");
    Ok(())
}
