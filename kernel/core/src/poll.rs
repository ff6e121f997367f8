//! The counts of one poll: checking them, and handing them to the events.
//!
//! The agent sends a count for each instance of each running counter. Every event sums a range of
//! those instances, and thousands of events may be open. The counts are therefore replaced by their
//! prefix sums, in place, so that an event's share is one subtraction. For example, the counts
//! `[3, 5, 2, 4]` become `[3, 8, 10, 14]`, and the sum of the instances `1..3` is `10 - 3`.

use core::ops::Range;

use super::cause::Cause;
use super::counter::{Counter, CounterSet, MAX_COUNTERS};
use super::event_state::EventState;
use super::event_table::{EventStorage, EventTable};
use super::protocol::{Counts, Malformed};
use super::topology::Topology;

/// No instance counts this much in a nanosecond, even when it sums thousands of requests in flight.
const MAX_COUNT_PER_NS: u64 = 1 << 17;
/// The time at which the counters were sampled is not known exactly, so an interval may really be
/// longer than the agent says, by up to this much.
const TIMESTAMP_ERROR_NS: u64 = 1_000_000;

/// The counts of one counter.
#[derive(Clone, Copy)]
struct CounterSums<'a> {
    counter: Counter,
    /// Element `i` is the sum of the counts of the instances `0..=i`.
    prefix_sums: &'a [u64],
}

impl CounterSums<'_> {
    /// The sum of the counts of the instances `0..end`.
    fn sum_before(&self, end: usize) -> Option<u64> {
        match end.checked_sub(1) {
            Some(last) => self.prefix_sums.get(last).copied(),
            None => Some(0),
        }
    }

    fn sum(&self, instances: &Range<usize>) -> Option<u64> {
        let before_end = self.sum_before(instances.end)?;
        let before_start = self.sum_before(instances.start)?;
        before_end.checked_sub(before_start)
    }
}

/// The checked counts of one poll interval.
pub(super) struct Poll<'a> {
    interval: Range<u64>,
    counters: [Option<CounterSums<'a>>; MAX_COUNTERS],
    /// The reason why a counter has no counts. If several have none, it is that of the last.
    loss: Option<Cause>,
}

impl<'a> Poll<'a> {
    /// Makes a poll with no counts yet.
    pub(super) fn new(interval: Range<u64>) -> Self {
        Self {
            interval,
            counters: [None; MAX_COUNTERS],
            loss: None,
        }
    }

    /// Checks the counts of a message, and takes them in.
    ///
    /// This fills `self` and does not return a new value, because a `Poll` takes about a kilobyte
    /// and the kernel's stack is small.
    pub(super) fn read(
        &mut self,
        mut counts: Counts<'a>,
        topology: &Topology,
        running: &CounterSet,
    ) -> Result<(), Malformed> {
        const NOT_RUNNING: Malformed = Malformed("it has a counter that is not running");

        let duration_ns = self.interval.end.saturating_sub(self.interval.start);
        let max_in_interval = duration_ns
            .saturating_add(TIMESTAMP_ERROR_NS)
            .saturating_mul(MAX_COUNT_PER_NS);

        let mut free_entries = self.counters.iter_mut();
        while let Some((counter, values)) = counts.next_counter()? {
            let spec = counter.spec(topology.arch()).ok_or(NOT_RUNNING)?;
            if !running.contains(counter) {
                return Err(NOT_RUNNING);
            }
            let values = match values {
                Ok(values) => values,
                Err(cause) => {
                    self.loss = Some(cause);
                    continue;
                }
            };
            if values.len() != topology.count(spec.scope) {
                return Err(Malformed("it has the wrong number of instances"));
            }

            let max_in_register = u64::MAX >> (64 - spec.bits);
            make_prefix_sums(values, max_in_interval.min(max_in_register))?;
            let entry = free_entries
                .next()
                .ok_or(Malformed("it has too many counters"))?;
            *entry = Some(CounterSums {
                counter,
                prefix_sums: values,
            });
        }
        Ok(())
    }

    /// The reason why the poll lacks a counter, if the agent gave one.
    pub(super) fn loss(&self) -> Option<Cause> {
        self.loss
    }

    /// The count of `event` in this poll, unless the poll lacks its counter.
    fn count_of(&self, event: &EventState) -> Option<u64> {
        let mut counters = self.counters.iter().flatten();
        let sums = counters.find(|sums| sums.counter == event.counter)?;
        sums.sum(&event.instances)
    }

    /// Adds the counts to every event that is counting. A group takes the interval as a whole or
    /// not at all, so that its members cover the same time.
    pub(super) fn distribute(&self, events: &mut EventTable<impl EventStorage>, stall_ns: u64) {
        self.mark_incomplete_groups(events);
        for id in events.ids() {
            let leader = events.get(id).and_then(|event| events.get(event.leader));
            let is_complete = leader.is_some_and(|leader| !leader.group_incomplete);
            let Some(event) = events.get_mut(id) else {
                continue;
            };
            if !is_complete || !event.is_counting() {
                continue;
            }
            if let Some(count) = self.count_of(event) {
                event.accumulate(self.interval.clone(), count, stall_ns);
            }
        }
    }

    /// Marks the leader of each group that has a counting member whose counter the poll lacks.
    fn mark_incomplete_groups(&self, events: &mut EventTable<impl EventStorage>) {
        for event in events.iter_mut() {
            event.group_incomplete = false;
        }
        for id in events.ids() {
            let Some(event) = events.get(id) else {
                continue;
            };
            if !event.is_counting() || self.count_of(event).is_some() {
                continue;
            }
            if let Some(leader) = events.get_mut(event.leader) {
                leader.group_incomplete = true;
            }
        }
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
