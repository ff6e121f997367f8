//! `stress ROUNDS`: opens, reads and closes events from several threads at once, until that many
//! rounds have succeeded. The agent may come and go meanwhile. Counts must never fall.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use gpmu_collect::{Error, Perf, Pmu, Source};
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding};
use pmu_core::topology::Level;

const THREADS: u64 = 16;
/// Only the first GPUs are used, so that the threads contend for them.
const MAX_GPUS: usize = 2;
/// The TA block has fewer slots than it has events here, so the events are also multiplexed.
const EVENTS: [&str; 6] = [
    "sq_waves",
    "sq_insts_valu",
    "grbm_count",
    "ta_busy",
    "ta_total_wavefronts",
    "ta_buffer_load_wavefronts",
];
/// The number of `sq_waves`, which stands in for an event that a chip lacks.
const FALLBACK_EVENT: u64 = 30;
/// One group in this many is pinned.
const GROUPS_PER_PINNED: u8 = 16;
/// The test gives up after this many refusals for each round that it was asked for.
const MAX_REFUSALS_PER_ROUND: usize = 10;
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(20);

/// How a round ended, if it found no fault.
enum Outcome {
    Counted,
    Refused,
}

/// The rounds of all threads so far.
#[derive(Default)]
struct Progress {
    counted: AtomicUsize,
    refused: AtomicUsize,
}

fn random_event(pmu: &Pmu, random: &mut Rng) -> Encoding {
    let arch = pmu.device.topology.arch();
    let name = EVENTS[random.usize(..EVENTS.len())];
    let number = match Event::by_name(name) {
        Some(event) if event.select(arch).is_some() => event.config.into(),
        _ => FALLBACK_EVENT,
    };
    let by_xcc = random.u64(..2);
    Encoding::default()
        .with(format::EVENT, number)
        .with(format::flag(Level::Xcc), by_xcc)
}

/// Opens a random group, reads it twice, and closes it.
fn run_round(perf: &Perf, random: &mut Rng) -> Result<Outcome> {
    let pmus = perf.pmus();
    let pmu = pmus[random.usize(..pmus.len().min(MAX_GPUS))];
    let mut events = Vec::new();
    for _ in 0..random.usize(1..=2) {
        events.push(random_event(&pmu, random));
    }
    let is_pinned = random.u8(..GROUPS_PER_PINNED) == 0;
    let group = match perf.open(pmu.name, &events, is_pinned) {
        Ok(group) => group,
        // The agent is away, or the PMU's CPU has just gone offline.
        Err(Error::Cannot { .. } | Error::System { .. }) => return Ok(Outcome::Refused),
        Err(error) => return Err(error.into()),
    };
    group.enable()?;

    let (first_times, first_counts) = group.read()?;
    if random.bool() {
        perf.flush(pmu.name)?;
    }
    let (times, counts) = group.read()?;

    // A pinned group that found no slot reads as nothing.
    if times.enabled_ns > 0 {
        for (first, second) in first_counts.iter().zip(&counts) {
            ensure!(first <= second, "{first_counts:?} fell to {counts:?}");
        }
        let possible_running_ns = first_times.running_ns..=times.enabled_ns;
        ensure!(
            possible_running_ns.contains(&times.running_ns),
            "{first_times:?} became {times:?}"
        );
    }
    Ok(Outcome::Counted)
}

fn run_thread(perf: &Perf, seed: u64, rounds: usize, progress: &Progress) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    while progress.counted.load(Relaxed) < rounds {
        match run_round(perf, &mut random)? {
            Outcome::Counted => {
                progress.counted.fetch_add(1, Relaxed);
            }
            Outcome::Refused => {
                let refusals = progress.refused.fetch_add(1, Relaxed);
                ensure!(
                    refusals < MAX_REFUSALS_PER_ROUND * rounds,
                    "events are refused for good"
                );
                std::thread::sleep(PAUSE_AFTER_REFUSAL);
            }
        }
    }
    Ok(())
}

fn run_threads(perf: &Perf, rounds: usize, progress: &Progress) -> Result<()> {
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for seed in 0..THREADS {
            threads.push(scope.spawn(move || run_thread(perf, seed, rounds, progress)));
        }
        for thread in threads {
            let result = thread.join().ok().context("a thread panicked")?;
            result?;
        }
        Ok(())
    })
}

fn main() -> Result<()> {
    let argument = std::env::args().nth(1).context("usage: stress ROUNDS")?;
    let rounds = argument.parse()?;
    let perf = Perf::new()?;
    ensure!(!perf.pmus().is_empty(), "the module has no GPU");

    let progress = Progress::default();
    run_threads(&perf, rounds, &progress)?;
    println!(
        "{} rounds counted, {} refused",
        progress.counted.into_inner(),
        progress.refused.into_inner()
    );
    Ok(())
}
