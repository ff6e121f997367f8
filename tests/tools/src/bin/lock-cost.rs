//! `lock-cost`: the longest time for which the module keeps interrupts off, with few events and
//! with the most that it allows. It runs in a guest that has the module loaded with `debug=1`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gpmu_collect::{Perf, Source};
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding};
use pmu_core::pmu_state::MAX_EVENTS;
use pmu_core::protocol::PmuName;

const LONGEST_LOCK_NS: &str = "/sys/module/amdgpu_pmu/parameters/longest_lock_ns";
/// The time with the most events should be at most this many times that with one group.
const TARGET: f64 = 10.0;
/// The best round is taken, since a real CPU can be interrupted by its host.
const ROUNDS: usize = 2;
const POLLING_TIME: Duration = Duration::from_millis(200);
const PMU: PmuName = PmuName(0);
/// The events of each group, which fit the hardware together.
const GROUP: [&str; 8] = [
    "sq_waves",
    "sq_insts_valu",
    "sq_insts_salu",
    "ta_busy",
    "ta_total_wavefronts",
    "tcc_hit",
    "tcc_miss",
    "grbm_count",
];

/// Opens, enables, polls, reads and closes that many events, and returns the longest hold.
fn longest_hold_ns(perf: &Perf, group: &[Encoding], events: usize) -> Result<u64> {
    std::fs::write(LONGEST_LOCK_NS, "0")?;
    let mut groups = Vec::new();
    for _ in 0..events / group.len() {
        groups.push(perf.open(PMU, group, false)?);
    }
    for group in &groups {
        group.enable()?;
    }
    std::thread::sleep(POLLING_TIME);
    for group in &groups {
        let (times, _counts) = group.read()?;
        ensure!(times.running_ns > 0, "a group did not count");
    }
    drop(groups);
    Ok(std::fs::read_to_string(LONGEST_LOCK_NS)?.trim().parse()?)
}

fn main() -> Result<()> {
    let perf = Perf::new()?;
    let mut group = Vec::new();
    for name in GROUP {
        let event = Event::by_name(name).context("an event is missing")?;
        group.push(Encoding::default().with(format::EVENT, event.config.into()));
    }

    let mut few_ns = u64::MAX;
    let mut many_ns = u64::MAX;
    for _ in 0..ROUNDS {
        few_ns = few_ns.min(longest_hold_ns(&perf, &group, group.len())?);
        many_ns = many_ns.min(longest_hold_ns(&perf, &group, MAX_EVENTS)?);
    }
    let ratio = many_ns as f64 / few_ns as f64;
    println!(
        "the module's longest time with interrupts off, on a simulated GPU\n  \
         {few_ns} ns with {} events, {many_ns} ns with {MAX_EVENTS}, \
         ratio {ratio:.2} (target {TARGET})",
        group.len()
    );
    ensure!(ratio <= TARGET, "the target was missed");
    Ok(())
}
