//! In a guest with the module loaded: what does `read()` of a broadcast event cost, against `cpu-clock`?

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use gpmu_collect::{Perf, Source};
use nix::sched::{CpuSet, sched_setaffinity};
use perf_event_open_sys::{bindings as sys, perf_event_open};
use pmu_core::event::Event;

const TARGET: f64 = 1.5;
const ROUNDS: usize = 41;
const READS: u32 = 500;

/// Opens an event on CPU 0, as perf stat does.
fn open(kind: u32, config: u64) -> Result<File> {
    let read_format =
        (sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
    let size = size_of::<sys::perf_event_attr>() as u32;
    let mut attributes = sys::perf_event_attr {
        type_: kind,
        size,
        config,
        read_format,
        ..Default::default()
    };
    // SAFETY: The attributes are initialised, and state their own size.
    let descriptor =
        nix::errno::Errno::result(unsafe { perf_event_open(&mut attributes, -1, 0, -1, 0) })?;
    // SAFETY: The descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

fn time(mut event: &File) -> Result<f64> {
    let started = Instant::now();
    for _ in 0..READS {
        event.read_exact(&mut [0; 24])?;
    }
    Ok(started.elapsed().as_secs_f64() * 1e9 / f64::from(READS))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    // On the events' own CPU no interrupt between CPUs hides the driver's share.
    let mut cpus = CpuSet::new();
    cpus.set(0)?;
    sched_setaffinity(nix::unistd::Pid::from_raw(0), &cpus)?;
    let clock = open(sys::PERF_TYPE_SOFTWARE, sys::PERF_COUNT_SW_CPU_CLOCK.into())?;
    let event = Event::by_name("ta_busy").context("no such event")?;
    let mut met = true;
    println!(
        "read() of a broadcast ta_busy on simulated GPUs; medians of {ROUNDS} alternating rounds of {READS}"
    );
    for pmu in Perf::new()?.pmus() {
        let kind =
            std::fs::read_to_string(format!("/sys/bus/event_source/devices/{}/type", pmu.name))?;
        let ours = open(kind.trim().parse()?, event.config.into())?;
        let rounds = (0..ROUNDS).map(|_| Ok((time(&ours)?, time(&clock)?)));
        let (ours, theirs): (Vec<f64>, Vec<f64>) = rounds.collect::<Result<_>>()?;
        let (ours, theirs, topology) = (median(ours), median(theirs), pmu.device.topology);
        let (chip, instances, ratio) = (
            topology.chip(),
            topology.instances(event.block),
            ours / theirs,
        );
        println!(
            "  {chip}, {instances} instances: {ours:.0} ns, cpu-clock {theirs:.0} ns, ratio {ratio:.2} (target {TARGET})"
        );
        met &= ratio <= TARGET;
    }
    ensure!(met, "a target was missed");
    Ok(())
}
