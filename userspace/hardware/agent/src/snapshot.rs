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

use std::ops::Range;

use pmu_core::block::Block;
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::event::Kind;
use pmu_core::silence::Witnesses;

use crate::clock::NS_PER_US;
use crate::fault::Fault;
use crate::pm4::{PollResults, Program};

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
enum Width {
    Bits32 {
        /// How many cycles the counter takes to go all the way round, at its fastest.
        cycles_to_overflow: u64,
    },
    Bits64,
}

impl Width {
    /// Returns the largest value of a counter of this width.
    fn all_ones(self) -> u64 {
        match self {
            Self::Bits32 { .. } => ALL_ONES,
            Self::Bits64 => u64::MAX,
        }
    }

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

/// One counter of a [`Layout`].
struct Column {
    counter: Counter,
    width: Width,
    /// Where its instances are among the values of a snapshot.
    positions: Range<usize>,
}

/// What the values in the snapshots of one program are. Finding that out is too slow for every
/// poll.
pub(crate) struct Layout {
    columns: Vec<Column>,
    /// Where the sentinel's value of each XCC is, if the program has a sentinel.
    sentinel: Option<Range<usize>>,
}

impl Layout {
    pub(crate) fn of(program: &Program, arch: Arch) -> Self {
        let mut columns = Vec::new();
        for values in program.counter_values() {
            columns.push(Column {
                counter: values.counter,
                width: Width::of(values.counter, arch),
                positions: values.positions,
            });
        }
        let sentinel = SENTINELS
            .iter()
            .find_map(|&sentinel| columns.iter().find(|column| column.counter == sentinel))
            .map(|column| column.positions.clone());
        Self { columns, sentinel }
    }
}

/// What was counted between two polls.
pub(crate) struct Interval {
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    /// The difference of each value of the two snapshots.
    deltas: Vec<u64>,
    outcomes: Vec<Outcome>,
}

/// Where a counter's counts are in an [`Interval`], or the reason why it has none.
struct Outcome {
    counter: Counter,
    positions: Result<Range<usize>, Cause>,
}

/// What one counter counted between two polls.
pub(crate) struct CounterDeltas<'a> {
    pub(crate) counter: Counter,
    /// A count for each instance, or the reason why there are none.
    pub(crate) deltas: Result<&'a [u64], Cause>,
}

impl Interval {
    pub(crate) fn counters(&self) -> impl Iterator<Item = CounterDeltas<'_>> {
        self.outcomes.iter().map(|outcome| CounterDeltas {
            counter: outcome.counter,
            deltas: outcome.positions.clone().map(|range| &self.deltas[range]),
        })
    }

    /// Returns the most words that a message needs: one for each counter, and one for each count.
    pub(crate) fn word_count(&self) -> usize {
        self.outcomes.len() + self.deltas.len()
    }
}

/// The result of one poll.
pub(crate) struct Snapshot {
    /// When the counters were latched, on the CPU's monotonic clock.
    pub(crate) latched_ns: u64,
    selects: Vec<u32>,
    values: Vec<u64>,
}

impl Snapshot {
    pub(crate) fn new(results: PollResults, latched_ns: u64) -> Self {
        Self {
            latched_ns,
            selects: results.selects,
            values: results.values,
        }
    }

    fn values_at(&self, positions: &Range<usize>) -> &[u64] {
        &self.values[positions.clone()]
    }

    /// Returns the counts since an `earlier` snapshot, and notes in `overflow` what the 32-bit
    /// counters were seen to do. Both snapshots must be of the program that has this `layout`.
    pub(crate) fn since(
        &self,
        earlier: &Snapshot,
        layout: &Layout,
        overflow: &mut Overflow,
    ) -> Result<Interval, Fault> {
        // The selects are compared with what was read before, not with what was written, so it does
        // not matter if the hardware reads some of their bits back differently.
        if self.selects != earlier.selects {
            return Err(clobbered("reprogrammed or lost"));
        }
        let elapsed_cycles = self.cycles_since(earlier, layout)?;

        let mut deltas = Vec::with_capacity(self.values.len());
        let mut outcomes = Vec::with_capacity(layout.columns.len());
        for column in &layout.columns {
            let before = earlier.values_at(&column.positions);
            let after = self.values_at(&column.positions);
            let soundness = match column.width {
                Width::Bits32 { cycles_to_overflow } => {
                    let may_have_lapped = elapsed_cycles >= cycles_to_overflow;
                    check_32(before, after, may_have_lapped, overflow)
                }
                Width::Bits64 if !has_any_fallen(before, after) => Ok(()),
                // The sentinel has risen, so the counters were not cleared.
                Width::Bits64 if layout.sentinel.is_some() => Err(Cause::Nonsense),
                Width::Bits64 => return Err(clobbered("cleared: a count fell")),
            };
            let all_ones = column.width.all_ones();
            let subtract = |(before, after): (u64, u64)| after.wrapping_sub(before) & all_ones;
            deltas.extend(pairs(before, after).map(subtract));
            outcomes.push(Outcome {
                counter: column.counter,
                positions: soundness.map(|()| column.positions.clone()),
            });
        }
        Ok(Interval {
            start_ns: earlier.latched_ns,
            end_ns: self.latched_ns,
            deltas,
            outcomes,
        })
    }

    /// Whether a counter of the `plan` is close to saturating. Counters that wrap are left alone,
    /// since a restart costs every event a gap.
    pub(crate) fn needs_restart(
        &self,
        plan: &CounterSet,
        layout: &Layout,
        overflow: Overflow,
    ) -> bool {
        if overflow != Overflow::Saturates {
            return false;
        }
        layout.columns.iter().any(|column| {
            let values = self.values_at(&column.positions);
            matches!(column.width, Width::Bits32 { .. })
                && plan.contains(column.counter)
                && values.iter().any(|&value| value > RESTART_THRESHOLD)
        })
    }

    /// Returns the most cycles that any XCC has run since `earlier`. Without a sentinel, that is an
    /// upper bound from the time.
    fn cycles_since(&self, earlier: &Snapshot, layout: &Layout) -> Result<u64, Fault> {
        let elapsed_ns = self.latched_ns - earlier.latched_ns;
        let upper_bound = elapsed_ns.saturating_mul(MAX_CYCLES_PER_NS);
        let Some(sentinel) = &layout.sentinel else {
            return Ok(upper_bound);
        };
        let before = earlier.values_at(sentinel);
        let after = self.values_at(sentinel);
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

fn has_any_fallen(before: &[u64], after: &[u64]) -> bool {
    pairs(before, after).any(|(before, after)| after < before)
}

/// Checks that the differences of a 32-bit counter are its counts. `may_have_lapped` says that
/// there was time for the counter to go all the way round.
fn check_32(
    before: &[u64],
    after: &[u64],
    may_have_lapped: bool,
    overflow: &mut Overflow,
) -> Result<(), Cause> {
    // A counter that is known to wrap may be caught at all ones by chance, but not twice running.
    let is_known_to_wrap = *overflow == Overflow::Wraps;
    let has_saturated = pairs(before, after)
        .any(|(before, after)| after == ALL_ONES && (!is_known_to_wrap || before == ALL_ONES));
    if has_saturated {
        *overflow = Overflow::Saturates;
        return Err(Cause::Saturated);
    }
    if has_any_fallen(before, after) {
        *overflow = Overflow::Wraps;
    }
    // A counter that saturates cannot go round unseen, however late the poll is.
    if may_have_lapped && *overflow != Overflow::Saturates {
        return Err(Cause::Overrun);
    }
    Ok(())
}
