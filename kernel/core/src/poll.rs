//! The counts of one poll: checking them, and working out each event's share.
//!
//! The agent sends a count for each instance of each running counter. Every event sums a range of
//! those instances, and thousands of events may be open. The counts are therefore replaced by their
//! prefix sums, in place, so that an event's share is one subtraction. For example, the counts
//! `[3, 5, 2, 4]` become `[3, 8, 10, 14]`, and the sum of the instances `1..3` is `10 - 3`.

use core::ops::Range;

use super::cause::Cause;
use super::counter::{Counter, CounterSet, MAX_COUNTERS};
use super::event_state::{EventState, Share};
use super::protocol::{Counts, Malformed};
use super::silence::Silence;
use super::topology::Topology;

/// No instance counts this much in a nanosecond, even when it sums thousands of requests in flight.
const MAX_COUNT_PER_NS: u64 = 1 << 17;
/// The time at which the counters were sampled is not known exactly, so an interval may really be
/// longer than the agent says, by up to this much.
const TIMESTAMP_ERROR_NS: u64 = 1_000_000;

/// The counts of one counter. Element `i` is the sum of the counts of the instances `0..=i`.
#[derive(Clone, Copy)]
struct PrefixSums<'a>(&'a [u64]);

impl PrefixSums<'_> {
    /// The sum of the counts of the instances `0..end`.
    fn sum_before(self, end: usize) -> Option<u64> {
        match end.checked_sub(1) {
            Some(last) => self.0.get(last).copied(),
            None => Some(0),
        }
    }

    fn sum(self, instances: &Range<usize>) -> Option<u64> {
        let before_end = self.sum_before(instances.end)?;
        let before_start = self.sum_before(instances.start)?;
        before_end.checked_sub(before_start)
    }

    fn total(self) -> u64 {
        self.0.last().copied().unwrap_or(0)
    }
}

/// The checked counts of one poll interval.
pub(super) struct Poll<'a> {
    running: &'a CounterSet,
    /// The counts for each row of `running`.
    sums: [Option<PrefixSums<'a>>; MAX_COUNTERS],
    /// The reason why a counter has no counts. If several have none, it is that of the last.
    loss: Option<Cause>,
}

impl<'a> Poll<'a> {
    /// Makes a poll of the `running` counters, with no counts yet.
    pub(super) fn new(running: &'a CounterSet) -> Self {
        Self {
            running,
            sums: [None; MAX_COUNTERS],
            loss: None,
        }
    }

    /// Checks the counts of a message that covers `duration_ns`, and takes them in.
    ///
    /// This fills `self` and does not return a new value, because a `Poll` takes most of a kilobyte
    /// and the kernel's stack is small.
    pub(super) fn read<'message: 'a>(
        &mut self,
        mut counts: Counts<'message>,
        duration_ns: u64,
        topology: &Topology,
    ) -> Result<(), Malformed> {
        const NOT_RUNNING: Malformed = Malformed("it has a counter that is not running");

        let max_in_interval = duration_ns
            .saturating_add(TIMESTAMP_ERROR_NS)
            .saturating_mul(MAX_COUNT_PER_NS);
        // A block's counters come one after another, so its instances are counted only once.
        let mut block = None;
        let mut instance_count = 0;
        while let Some((counter, values)) = counts.next_counter()? {
            let spec = counter.spec(topology.arch()).ok_or(NOT_RUNNING)?;
            let row = self.running.row_of(counter).ok_or(NOT_RUNNING)?;
            let values = match values {
                Ok(values) => values,
                Err(cause) => {
                    self.loss = Some(cause);
                    continue;
                }
            };
            if block != Some(counter.block) {
                block = Some(counter.block);
                instance_count = topology.count(spec.scope);
            }
            if values.len() != instance_count {
                return Err(Malformed("it has the wrong number of instances"));
            }

            let max_in_register = u64::MAX >> u64::BITS.saturating_sub(spec.bits.into());
            make_prefix_sums(values, max_in_interval.min(max_in_register))?;
            let entry = self.sums.get_mut(row).ok_or(NOT_RUNNING)?;
            if entry.replace(PrefixSums(values)).is_some() {
                return Err(Malformed("it has a counter twice"));
            }
        }
        Ok(())
    }

    /// The reason why the poll lacks a counter, if the agent gave one.
    pub(super) fn loss(&self) -> Option<Cause> {
        self.loss
    }

    fn sums_of(&self, counter: Counter) -> Option<PrefixSums<'a>> {
        *self.sums.get(self.running.row_of(counter)?)?
    }

    /// The count of `counter` in the whole GPU, unless the poll lacks it.
    pub(super) fn total(&self, counter: Counter) -> Option<u64> {
        Some(self.sums_of(counter)?.total())
    }

    /// Whether `counter` has moved although its block is silent.
    pub(super) fn has_moved_in_silence(&self, counter: Counter, silence: Silence) -> bool {
        silence.covers(counter.block) && self.total(counter).is_some_and(|count| count > 0)
    }

    /// What the poll has for `event`.
    pub(super) fn share_of(&self, event: &EventState, silence: Silence) -> Share {
        let Some(sums) = self.sums_of(event.counter) else {
            return Share::Lacking;
        };
        let may_be_silenced = silence.covers(event.counter.block) && !event.counts_in_silence;
        if sums.total() == 0 && may_be_silenced {
            return Share::Silent;
        }
        sums.sum(&event.instances)
            .map_or(Share::Lacking, Share::Count)
    }
}

/// Replaces each value by the sum of the values up to it. Fails if one is above `max_value`, or if
/// the sum overflows.
fn make_prefix_sums(values: &mut [u64], max_value: u64) -> Result<(), Malformed> {
    const IMPOSSIBLE: Malformed = Malformed("it has a count that no GPU could reach");

    let mut sum = 0u64;
    for value in values {
        if *value > max_value {
            return Err(IMPOSSIBLE);
        }
        sum = sum.checked_add(*value).ok_or(IMPOSSIBLE)?;
        *value = sum;
    }
    Ok(())
}
