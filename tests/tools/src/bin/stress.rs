//! `stress ROUNDS`: opens, reads and closes events from several threads at once, until that many
//! rounds have succeeded. The agent may come and go meanwhile. Counts must never fall.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gpmu_collect::{Error, Perf, Source};
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding};
use pmu_core::topology::Level;

const THREADS: u64 = 16;
/// More than the TA block has slots for, so that events also take turns.
const EVENTS: [&str; 6] = [
    "sq_waves",
    "sq_insts_valu",
    "grbm_count",
    "ta_busy",
    "ta_total_wavefronts",
    "ta_buffer_load_wavefronts",
];

/// Returns whether the round got as far as counting.
fn round(perf: &Perf, random: &mut fastrand::Rng) -> Result<bool> {
    let pmu = perf.pmus()[random.usize(..perf.pmus().len().min(2))];
    let mut encodings = Vec::new();
    for _ in 0..random.usize(1..=2) {
        let on_chip = |event: &&Event| event.select(pmu.device.topology.arch()).is_some();
        let event = Event::by_name(EVENTS[random.usize(..EVENTS.len())]).filter(on_chip);
        let encoding =
            Encoding::default().with(format::EVENT, event.map_or(30, |event| event.config.into()));
        encodings.push(encoding.with(format::flag(Level::Xcc), random.u64(..2)));
    }
    let group = match perf.open(pmu.name, &encodings, random.u8(..16) == 0) {
        Ok(group) => group,
        // The agent is away, or the PMU's CPU has just gone offline.
        Err(Error::Cannot { .. } | Error::System { .. }) => return Ok(false),
        Err(error) => return Err(error.into()),
    };
    group.enable()?;
    let (first_times, first) = group.read()?;
    if random.bool() {
        perf.flush(pmu.name)?;
    }
    let (times, second) = group.read()?;
    // A pinned group that found no slot reads as nothing.
    if times.enabled_ns > 0 {
        ensure!(
            first
                .iter()
                .zip(&second)
                .all(|(first, second)| first <= second),
            "{first:?} fell to {second:?}"
        );
        ensure!(
            (first_times.running_ns..=times.enabled_ns).contains(&times.running_ns),
            "{first_times:?} became {times:?}"
        );
    }
    Ok(true)
}

fn main() -> Result<()> {
    let rounds: usize = std::env::args()
        .nth(1)
        .context("usage: stress ROUNDS")?
        .parse()?;
    let perf = Perf::new()?;
    ensure!(!perf.pmus().is_empty(), "the module has no GPU");
    let (done, refused) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        while done.load(Relaxed) < rounds {
            if round(&perf, &mut random)? {
                done.fetch_add(1, Relaxed);
            } else {
                ensure!(
                    refused.fetch_add(1, Relaxed) < 10 * rounds,
                    "events are refused for good"
                );
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|seed| scope.spawn(move || work(seed)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().ok().context("a thread panicked")?)
    })?;
    println!(
        "{} rounds counted, {} refused",
        done.into_inner(),
        refused.into_inner()
    );
    Ok(())
}
