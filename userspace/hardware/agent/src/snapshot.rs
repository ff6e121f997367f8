//! The counters at one moment, and what can safely be said of the difference between two.

use pmu_core::block::Block;
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::event::Kind;

use crate::fault::Fault;

const FULL: u64 = u32::MAX as u64;
/// Counters that saturate are restarted once one has passed this.
const RESTART_ABOVE: u64 = 1 << 30;
/// No RDNA GPU runs its shaders faster under the stable power state.
const MOST_CYCLES_PER_NS: u64 = 3;
/// Events that count every cycle, in the order in which they are tried as the sentinel.
const CLOCKS: [Counter; 3] = [
    Counter::plain(Block::Grbm, 0),
    Counter::plain(Block::Cpf, 0),
    Counter::plain(Block::Cpc, 0),
];

/// What a GPU's 32-bit counters do when they are full. No document says, so the agent watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Overflow {
    #[default]
    Unknown,
    Wraps,
    Saturates,
}

/// The counters of a plan, and one that counts the clock in 64 bits if there is room.
///
/// A 32-bit counter that someone else has cleared looks like one that wrapped. The sentinel tells
/// them apart, since it must rise between any two polls.
pub(crate) fn with_sentinel(plan: &CounterSet) -> Vec<Counter> {
    let mut all = *plan;
    let _ = CLOCKS.into_iter().any(|clock| all.insert(clock));
    let mut counters: Vec<Counter> = all.iter().collect();
    counters.sort_unstable();
    counters
}

/// How many cycles a counter takes to go all the way round, at its fastest. None for 64 bits.
fn cycles_to_fill(counter: Counter, arch: Arch) -> Option<u64> {
    counter.spec(arch).filter(|spec| spec.bits == 32)?;
    let plain = counter.accumulator.is_none()
        && counter
            .event(arch)
            .is_some_and(|event| event.kind == Kind::Plain);
    // A WGP has 4 SIMDs, and holds up to 64 waves.
    Some((FULL + 1) / if plain { 4 } else { 64 })
}

/// The longest poll period that leaves these counters a margin of two.
pub(crate) fn longest_period_ns(plan: &CounterSet, arch: Arch) -> u64 {
    let cycles = plan
        .iter()
        .filter_map(|counter| cycles_to_fill(counter, arch))
        .min();
    cycles.map_or(u64::MAX, |cycles| cycles / MOST_CYCLES_PER_NS / 2)
}

/// The result of one poll.
pub(crate) struct Snapshot {
    /// When the counters were latched.
    pub(crate) at_ns: u64,
    pub(crate) selects: Vec<u32>,
    pub(crate) values: Vec<(Counter, Vec<u64>)>,
}

/// What was counted between two polls.
pub(crate) struct Interval {
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    /// For each counter, a count for each instance or the reason for having none.
    pub(crate) counts: Vec<(Counter, Result<Vec<u64>, Cause>)>,
}

fn narrow_difference(
    before: &[u64],
    after: &[u64],
    in_time: bool,
    overflow: &mut Overflow,
) -> Result<Vec<u64>, Cause> {
    let pairs = || before.iter().copied().zip(after.iter().copied());
    if pairs()
        .any(|(before, after)| after == FULL && (*overflow != Overflow::Wraps || before == FULL))
    {
        *overflow = Overflow::Saturates;
        return Err(Cause::Saturated);
    }
    if pairs().any(|(before, after)| after < before) {
        *overflow = Overflow::Wraps;
    }
    if !in_time && *overflow != Overflow::Saturates {
        return Err(Cause::Overrun);
    }
    Ok(pairs()
        .map(|(before, after)| after.wrapping_sub(before) & FULL)
        .collect())
}

impl Snapshot {
    fn sentinel(&self) -> Option<&[u64]> {
        CLOCKS.iter().find_map(|clock| {
            Some(
                self.values
                    .iter()
                    .find(|(counter, _)| counter == clock)?
                    .1
                    .as_slice(),
            )
        })
    }

    /// For each counter, the cycles that it takes to go round. Finding that out is too slow for every poll.
    pub(crate) fn fill_cycles(&self, arch: Arch) -> Vec<Option<u64>> {
        self.values
            .iter()
            .map(|(counter, _)| cycles_to_fill(*counter, arch))
            .collect()
    }

    /// The counts since an `earlier` snapshot of the same program.
    pub(crate) fn since(
        &self,
        earlier: &Snapshot,
        fill_cycles: &[Option<u64>],
        overflow: &mut Overflow,
    ) -> Result<Interval, Fault> {
        let clobbered = |how| {
            Err(Fault::new(
                Cause::Clobbered,
                format!("the counters were {how}"),
            ))
        };
        // The selects are compared with what was first read, so it does not matter how they read back.
        if self.selects != earlier.selects {
            return clobbered("reprogrammed or lost");
        }
        let mut cycles = (self.at_ns - earlier.at_ns).saturating_mul(MOST_CYCLES_PER_NS);
        if let (Some(before), Some(after)) = (earlier.sentinel(), self.sentinel()) {
            if before
                .iter()
                .zip(after)
                .any(|(before, after)| after <= before)
            {
                return clobbered("stopped or cleared: the clock counter did not rise");
            }
            cycles = before
                .iter()
                .zip(after)
                .map(|(before, after)| after - before)
                .max()
                .unwrap_or(cycles);
        }
        let mut counts = Vec::with_capacity(self.values.len());
        for (((counter, before), (_, after)), fill) in
            earlier.values.iter().zip(&self.values).zip(fill_cycles)
        {
            let difference = match *fill {
                Some(to_fill) => narrow_difference(before, after, cycles < to_fill, overflow),
                None if before
                    .iter()
                    .zip(after)
                    .all(|(before, after)| before <= after) =>
                {
                    Ok(before
                        .iter()
                        .zip(after)
                        .map(|(before, after)| after - before)
                        .collect())
                }
                None if self.sentinel().is_none() => return clobbered("cleared: a count fell"),
                None => Err(Cause::Nonsense),
            };
            counts.push((*counter, difference));
        }
        Ok(Interval {
            start_ns: earlier.at_ns,
            end_ns: self.at_ns,
            counts,
        })
    }

    /// Whether a counter is close to saturating. Wrapping ones are left alone, since a restart
    /// costs every event a gap.
    pub(crate) fn needs_restart(&self, fill_cycles: &[Option<u64>], overflow: Overflow) -> bool {
        let mut narrow = self
            .values
            .iter()
            .zip(fill_cycles)
            .filter(|(_, fill)| fill.is_some());
        overflow == Overflow::Saturates
            && narrow.any(|((_, values), _)| values.iter().any(|&value| value > RESTART_ABOVE))
    }
}
