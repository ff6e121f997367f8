//! The counters at one moment, and what can safely be said of the difference between two moments.
//!
//! A 64-bit counter never overflows, so its count is a plain difference. The SQ counters of gfx11
//! and later have only 32 bits, and no document says whether they wrap or saturate, so the agent
//! watches what they do. Three things can spoil a difference:
//!
//! - Someone else may have cleared or reprogrammed the counters. The selects then read back
//!   differently, or the *sentinel*, a 64-bit count of clock cycles, has not risen.
//! - A 32-bit counter may have saturated. It then reads as all ones.
//! - A 32-bit counter may have wrapped more than once. That is possible only if more cycles have
//!   passed than the counter needs to overflow at its fastest.
//!
//! For example, `sq_insts_valu` rises by at most 4 in a cycle, so it needs 2^30 cycles to overflow.
//! If it reads 0xffff_ff00 and then 0x100, while the sentinel rises by 25 million, it has wrapped
//! once and the count is 0x200. Had the sentinel risen by 2^30, the count would be unknown.

use pmu_core::block::Block;
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::event::Kind;
use pmu_core::silence::Witnesses;

use crate::clock::NS_PER_US;
use crate::fault::Fault;
use crate::pm4::{CounterValues, PollResults};

/// The largest value of a 32-bit counter.
const ALL_ONES: u64 = u32::MAX as u64;
/// Counters that saturate are restarted once any of them has passed this value.
const RESTART_THRESHOLD: u64 = 1 << 30;
/// No RDNA GPU runs its shaders faster than this.
const MAX_CYCLES_PER_NS: u64 = 4;
/// The poll period is chosen for about the highest clock that RDNA GPUs reach. A faster one only
/// has less time to spare.
const PEAK_CYCLES_PER_US: u64 = 3350;
/// A plain event happens at most once in a cycle in each SIMD.
const SIMDS_PER_WGP: u64 = 4;
/// Any other event may happen once in a cycle for each wave.
const MAX_WAVES_PER_WGP: u64 = 64;
/// Counters are polled at least this many times in the time that they need to overflow.
const POLLS_PER_OVERFLOW: u64 = 2;

/// The events that count every cycle, in the order in which they are tried as the sentinel.
const SENTINELS: [Counter; 3] = [
    Counter::plain(Block::Grbm, 0),
    Counter::plain(Block::Cpf, 0),
    Counter::plain(Block::Cpc, 0),
];

/// What a GPU's 32-bit counters have been seen to do when they are full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Overflow {
    #[default]
    Unknown,
    Wraps,
    Saturates,
}

/// Returns the counters to run for a plan, sorted: its own, and as far as there are slots for them,
/// the [witnesses](pmu_core::silence) and a sentinel.
///
/// A 32-bit counter that someone else has cleared looks like one that wrapped. The sentinel tells
/// them apart, since it must rise between any two polls.
pub(crate) fn counters_for(plan: &CounterSet) -> Vec<Counter> {
    let mut set = *plan;
    Witnesses::of(plan.arch()).add_to(&mut set);
    for sentinel in SENTINELS {
        let fits = set.insert(sentinel);
        if fits {
            break;
        }
    }
    let mut counters: Vec<Counter> = set.iter().collect();
    counters.sort_unstable();
    counters
}

/// How soon a counter can overflow.
#[derive(Clone, Copy)]
pub(crate) enum Width {
    Bits32 {
        /// How many cycles the counter takes to go all the way round, at its fastest.
        cycles_to_overflow: u64,
    },
    Bits64,
}

impl Width {
    fn of(counter: Counter, arch: Arch) -> Self {
        let has_32_bits = counter.spec(arch).is_some_and(|spec| spec.bits == 32);
        if !has_32_bits {
            return Self::Bits64;
        }
        let is_plain = counter.accumulator.is_none()
            && counter
                .event(arch)
                .is_some_and(|event| event.kind == Kind::Plain);
        let max_per_cycle = if is_plain {
            SIMDS_PER_WGP
        } else {
            MAX_WAVES_PER_WGP
        };
        Self::Bits32 {
            cycles_to_overflow: (ALL_ONES + 1) / max_per_cycle,
        }
    }
}

/// Returns the longest poll period that is safe for the 32-bit counters of a plan, if it has any.
pub(crate) fn longest_safe_period_ns(plan: &CounterSet, arch: Arch) -> Option<u64> {
    let fewest_cycles = plan
        .iter()
        .filter_map(|counter| match Width::of(counter, arch) {
            Width::Bits32 { cycles_to_overflow } => Some(cycles_to_overflow),
            Width::Bits64 => None,
        })
        .min()?;
    Some(fewest_cycles * NS_PER_US / PEAK_CYCLES_PER_US / POLLS_PER_OVERFLOW)
}

/// The result of one poll.
pub(crate) struct Snapshot {
    /// When the counters were latched, on the CPU's monotonic clock.
    pub(crate) latched_ns: u64,
    selects: Vec<u32>,
    counters: Vec<CounterValues>,
}

/// What was counted between two polls.
pub(crate) struct Interval {
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    pub(crate) counters: Vec<CounterDeltas>,
}

/// What one counter counted between two polls.
pub(crate) struct CounterDeltas {
    pub(crate) counter: Counter,
    /// A count for each instance, or the reason why there are none.
    pub(crate) deltas: Result<Vec<u64>, Cause>,
}

impl Snapshot {
    pub(crate) fn new(results: PollResults, latched_ns: u64) -> Self {
        Self {
            latched_ns,
            selects: results.selects,
            counters: results.counters,
        }
    }

    /// Returns the width of each counter. The caller keeps these, since finding them out is too
    /// slow for every poll.
    pub(crate) fn widths(&self, arch: Arch) -> Vec<Width> {
        self.counters
            .iter()
            .map(|read| Width::of(read.counter, arch))
            .collect()
    }

    /// Returns the counts since an `earlier` snapshot of the same program, and notes in `overflow`
    /// what the 32-bit counters were seen to do.
    pub(crate) fn since(
        &self,
        earlier: &Snapshot,
        widths: &[Width],
        overflow: &mut Overflow,
    ) -> Result<Interval, Fault> {
        // The selects are compared with what was read before, not with what was written, so it does
        // not matter if the hardware reads some of their bits back differently.
        if self.selects != earlier.selects {
            return Err(clobbered("reprogrammed or lost"));
        }
        let elapsed_cycles = self.cycles_since(earlier)?;

        let mut counters = Vec::with_capacity(self.counters.len());
        let reads = earlier.counters.iter().zip(&self.counters);
        for ((before, after), &width) in reads.zip(widths) {
            let deltas = match width {
                Width::Bits32 { cycles_to_overflow } => {
                    let may_have_lapped = elapsed_cycles >= cycles_to_overflow;
                    deltas_32(&before.values, &after.values, may_have_lapped, overflow)
                }
                Width::Bits64 => match deltas_64(&before.values, &after.values) {
                    Some(deltas) => Ok(deltas),
                    // The sentinel has risen, so the counters were not cleared.
                    None if self.sentinel().is_some() => Err(Cause::Nonsense),
                    None => return Err(clobbered("cleared: a count fell")),
                },
            };
            counters.push(CounterDeltas {
                counter: before.counter,
                deltas,
            });
        }
        Ok(Interval {
            start_ns: earlier.latched_ns,
            end_ns: self.latched_ns,
            counters,
        })
    }

    /// Whether a counter of the `plan` is close to saturating. Counters that wrap are left alone,
    /// since a restart costs every event a gap.
    pub(crate) fn needs_restart(
        &self,
        plan: &CounterSet,
        widths: &[Width],
        overflow: Overflow,
    ) -> bool {
        if overflow != Overflow::Saturates {
            return false;
        }
        self.counters.iter().zip(widths).any(|(read, width)| {
            matches!(width, Width::Bits32 { .. })
                && plan.contains(read.counter)
                && read.values.iter().any(|&value| value > RESTART_THRESHOLD)
        })
    }

    /// Returns the sentinel's value in each XCC, if the program has a sentinel.
    fn sentinel(&self) -> Option<&[u64]> {
        for sentinel in SENTINELS {
            if let Some(read) = self.counters.iter().find(|read| read.counter == sentinel) {
                return Some(&read.values);
            }
        }
        None
    }

    /// Returns the most cycles that any XCC has run since `earlier`. Without a sentinel, that is an
    /// upper bound from the time.
    fn cycles_since(&self, earlier: &Snapshot) -> Result<u64, Fault> {
        let elapsed_ns = self.latched_ns - earlier.latched_ns;
        let upper_bound = elapsed_ns.saturating_mul(MAX_CYCLES_PER_NS);
        let Some((before, after)) = earlier.sentinel().zip(self.sentinel()) else {
            return Ok(upper_bound);
        };
        if pairs(before, after).any(|(before, after)| after <= before) {
            return Err(clobbered(
                "stopped or cleared: the clock counter did not rise",
            ));
        }
        let cycles = pairs(before, after).map(|(before, after)| after - before);
        Ok(cycles.max().unwrap_or(upper_bound))
    }
}

fn clobbered(how: &str) -> Fault {
    Fault::new(Cause::Clobbered, format!("the counters were {how}"))
}

/// Returns the earlier and the later value of each instance.
fn pairs(before: &[u64], after: &[u64]) -> impl Iterator<Item = (u64, u64)> {
    before.iter().copied().zip(after.iter().copied())
}

/// Returns how much each instance of a 64-bit counter has risen, or `None` if any has fallen.
fn deltas_64(before: &[u64], after: &[u64]) -> Option<Vec<u64>> {
    if pairs(before, after).any(|(before, after)| after < before) {
        return None;
    }
    let deltas = pairs(before, after).map(|(before, after)| after - before);
    Some(deltas.collect())
}

/// Returns how much each instance of a 32-bit counter has risen. `may_have_lapped` says that there
/// was time for the counter to go all the way round.
fn deltas_32(
    before: &[u64],
    after: &[u64],
    may_have_lapped: bool,
    overflow: &mut Overflow,
) -> Result<Vec<u64>, Cause> {
    // A counter that is known to wrap may be caught at all ones by chance, but not twice running.
    let is_known_to_wrap = *overflow == Overflow::Wraps;
    let has_saturated = pairs(before, after)
        .any(|(before, after)| after == ALL_ONES && (!is_known_to_wrap || before == ALL_ONES));
    if has_saturated {
        *overflow = Overflow::Saturates;
        return Err(Cause::Saturated);
    }
    if pairs(before, after).any(|(before, after)| after < before) {
        *overflow = Overflow::Wraps;
    }
    // A counter that saturates cannot go round unseen, however late the poll is.
    if may_have_lapped && *overflow != Overflow::Saturates {
        return Err(Cause::Overrun);
    }
    let deltas = pairs(before, after).map(|(before, after)| after.wrapping_sub(before) & ALL_ONES);
    Ok(deltas.collect())
}
