//! `period-stress SECONDS`: changes the periods of sampling events with `IOC_PERIOD`, while other
//! threads enable, disable and read them, and while they are multiplexed. Counts must never fall.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use gpmu_test_tools::perf::open_event;
use nix::errno::Errno;
use perf_event_open_sys::{bindings as sys, ioctls};
use pmu_core::event::Event;

const THREADS: u64 = 4;
/// The TA block has two slots, so these are multiplexed.
const EVENTS: [&str; 4] = [
    "sq_waves",
    "ta_busy",
    "ta_total_wavefronts",
    "ta_buffer_load_wavefronts",
];
const MAX_PERIOD: u64 = 1000;
const MAX_PAUSE_US: u64 = 5000;

/// Opens an event that samples by period, or by frequency.
fn open_sampling(name: &str, by_frequency: bool) -> Result<File> {
    let event = Event::by_name(name).context("an event is missing")?;
    let mut attributes = sys::perf_event_attr {
        config: event.config.into(),
        sample_type: sys::PERF_SAMPLE_PERIOD.into(),
        ..Default::default()
    };
    attributes.__bindgen_anon_1.sample_period = 100;
    attributes.set_freq(by_frequency.into());
    open_event("amdgpu_pmu", attributes)
}

fn read_count(mut event: &File) -> Result<u64> {
    let mut bytes = [0; size_of::<u64>()];
    event.read_exact(&mut bytes)?;
    Ok(u64::from_ne_bytes(bytes))
}

/// Makes random calls until `end`, and returns how many of them changed a period.
fn run_thread(events: &[File], seed: u64, end: Instant) -> Result<u64> {
    let mut random = Rng::with_seed(seed);
    let mut changes = 0;
    while Instant::now() < end {
        let event = &events[random.usize(..events.len())];
        let before = read_count(event)?;
        let descriptor = event.as_raw_fd();
        let period = random.u64(1..=MAX_PERIOD);
        let status = match random.u8(..8) {
            // SAFETY: The descriptor is that of an event, and the call takes no address.
            0 => unsafe { ioctls::DISABLE(descriptor, 0) },
            // SAFETY: The descriptor is that of an event, and the call takes no address.
            1 | 2 => unsafe { ioctls::ENABLE(descriptor, 0) },
            _ => {
                changes += 1;
                // SAFETY: The call reads the period, which outlives it.
                unsafe { ioctls::PERIOD(descriptor, (&raw const period) as u64) }
            }
        };
        Errno::result(status)?;
        let after = read_count(event)?;
        ensure!(before <= after, "{before} fell to {after}");
        std::thread::sleep(Duration::from_micros(random.u64(..MAX_PAUSE_US)));
    }
    Ok(changes)
}

fn main() -> Result<()> {
    let argument = std::env::args().nth(1);
    let seconds = argument.context("usage: period-stress SECONDS")?.parse()?;
    let mut events = Vec::new();
    for name in EVENTS {
        events.push(open_sampling(name, false)?);
        events.push(open_sampling(name, true)?);
    }

    let end = Instant::now() + Duration::from_secs(seconds);
    let mut changes = 0;
    std::thread::scope(|scope| -> Result<()> {
        let events = &events;
        let mut threads = Vec::new();
        for seed in 0..THREADS {
            threads.push(scope.spawn(move || run_thread(events, seed, end)));
        }
        for thread in threads {
            changes += thread.join().ok().context("a thread panicked")??;
        }
        Ok(())
    })?;
    ensure!(read_count(&events[0])? > 0, "no wave was counted");
    println!("{changes} changes of a period");
    Ok(())
}
