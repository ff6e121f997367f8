//! The count and the lost time of one open event.
//!
//! perf schedules an event in and out at exact times. The GPU's counts arrive later, and each
//! covers the interval between two polls. An event takes such an interval whole or not at all. The
//! part of its scheduled time that no interval covers is *lost time*, which the perf wrapper
//! subtracts from `time_running`, so that perf scales the count as it does for multiplexing.
//!
//! The time since the last poll is not lost while polls keep coming, because the next poll will
//! cover it. A reader is told that this time is running time, for a *grace period* of two polls.
//!
//! # Example
//!
//! Times are in milliseconds. The poll period is 10, so the grace period is 20, and the agent is
//! stalled after 50 without a poll. The hardware has been counting since 0, at 100 a millisecond.
//! `running` is what perf shows as `time_running`: the time since 4, less the lost time.
//!
//! ```text
//! time  what happens          count  lost  running
//!    4  schedule in
//!    8  read                      0   all        0   (a)
//!   10  poll of 0..10                                (b)
//!   13  read                   1000     0        9   (c)
//!   20  poll of 10..20
//!   22  the counters restart                         (d)
//!   32  poll of 22..32
//!   57  read                   3000     7       46   (e)
//!   92  read                   3000    42       46   (f)
//!  100  poll of 32..100                              (g)
//!  110  poll of 100..110
//!  117  schedule out           4000    50       63   (h)
//! ```
//!
//! - (a) No poll has arrived, so the 0 means nothing, and perf shows `<not counted>`.
//! - (b) The event takes the whole interval, which began 4 before the event was scheduled in.
//! - (c) The time from 10 to 13 is in the grace period, so it is not lost.
//! - (d) The plan has changed, and nothing was counted from 20 to 22. This loses 2.
//! - (e) The grace period ended at 52, so the 5 since then show as lost too. The time up to 52 has
//!   been reported as running, and can never be lost, because `time_running` must not go back.
//! - (f) The agent is stalled. The reader is told that all the time since 52 is lost.
//! - (g) The late poll is dropped, or else the count would jump for that reader. The time from 52
//!   to 100 is now lost for good. Had nobody read during the stall, the poll would have been taken.
//! - (h) The 7 since the last poll are not lost, although no poll will cover them.
//!
//! While events are multiplexed, (h) happens at every rotation, and would add up to a bias. In that
//! case the 7 are lost, less the 4 that were gained at (b), and the lost time is 53.
//!
//! `tests/worked_example.rs` runs this example.

use core::ops::Range;

use super::counter::Counter;
use super::plan::Claim;
use super::selector::Selection;

/// Identifies an open event on one GPU. It is the index of the event's row in the table of events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId(pub(super) usize);

/// Names an event even after it has been closed. Another event may then have its id, but never its
/// serial number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EventRef {
    pub(super) id: EventId,
    pub(super) serial: u64,
}

/// What a poll has for one event.
#[derive(Clone, Copy, Debug)]
pub(super) enum Share {
    /// The sum over the event's instances.
    Count(u64),
    /// The poll lacks the event's counter.
    Lacking,
    /// The event's counter read 0, but it [cannot have seen](super::silence) the GPU's work.
    Silent,
}

/// An event's share of a poll, which the event has not taken yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct StagedShare {
    pub(super) poll_number: u64,
    pub(super) share: Share,
}

/// The times at which a poll interval stops being good for an event.
#[derive(Clone, Copy, Default)]
pub(super) struct IntervalLimits {
    /// The interval may begin this long before the event was scheduled in.
    pub(super) max_lead_ns: u64,
    /// An interval that is longer than this is late.
    pub(super) stall_ns: u64,
}

/// What an event has counted so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    /// The sum over the event's instances.
    pub count: u64,
    /// The part of the event's scheduled time that `count` does not cover. It is
    /// [`ALL_LOST`](Self::ALL_LOST) while there is no count that could be trusted.
    pub lost_ns: u64,
}

impl Total {
    /// The value of `lost_ns` when no poll has reached the event, or when its count is a zero that
    /// the GPU's power state or silent counters may have caused. It exceeds any scheduled time.
    pub const ALL_LOST: u64 = u64::MAX;
}

/// Whether polls are arriving for an event's counter.
#[derive(Clone, Copy)]
pub(super) enum Polling {
    /// The counter is running, and the agent is keeping up.
    Active {
        /// The next poll will cover the time from here.
        last_poll_ns: u64,
        /// The end of the grace period that began at the last poll.
        grace_until_ns: u64,
    },
    /// The counter is not running or the agent is stalled, so no poll is expected.
    Interrupted,
}

/// Whether perf has an event scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SchedState {
    /// The event is not scheduled.
    Out,
    /// The last attempt to schedule the event found no free slot.
    Waiting {
        /// The number of the batch that made the attempt.
        batch: u64,
    },
    /// The event is scheduled, and takes the polls that arrive.
    In,
    /// The event was scheduled out in a batch that may yet schedule it in again. It takes polls
    /// until the batch ends.
    Leaving {
        /// The time that will be lost if the event stays out.
        tail_ns: u64,
        /// Whether the event is being multiplexed out, in which case `lead_ns` has been subtracted
        /// from `tail_ns`.
        multiplexed: bool,
        /// The number of the batch.
        batch: u64,
    },
}

/// The state of one open event, which is a row in the table of a
/// [`PmuState`](super::pmu_state::PmuState).
#[derive(Clone, Debug)]
pub struct EventState {
    pub(super) counter: Counter,
    /// The instances of the counter that the event sums.
    pub(super) instances: Range<usize>,
    /// The first member of the event's group, which may be the event itself.
    pub(super) leader: EventRef,
    pub(super) serial: u64,
    pub(super) pinned: bool,
    pub(super) sched: SchedState,
    /// The event's claim on its counter's place in the plan.
    pub(super) claim: Option<Claim>,
    pub(super) staged: Option<StagedShare>,
    /// The numbers of the last two polls that lacked a counter of the group, the later one first.
    /// This has a meaning only in a leader. Two are kept, because a member may still have to take
    /// one poll while the next is being staged.
    incomplete_polls: [u64; 2],
    /// Whether a poll has found the event's counter silent.
    was_silent: bool,
    /// The part of the lost time that comes from silent polls.
    silent_ns: u64,
    /// Whether the event's counter has moved in a poll in which its block was silent. The silence
    /// then does not affect this counter, and its zeros are true.
    pub(super) counts_in_silence: bool,
    count: u64,
    /// The time that is lost for good. [`total`](Self::total) adds what is being lost at present.
    lost_ns: u64,
    /// The scheduled time up to here is either covered by `count` or included in `lost_ns`.
    accounted_until_ns: u64,
    /// A reader was told that the time up to here is running time, so it can no longer be lost.
    reported_until_ns: u64,
    /// A poll interval can begin before the event is scheduled in. This sums that extra covered
    /// time. When the event is multiplexed out, it is subtracted from the unpolled tail, so that
    /// `time_running` is not biased low.
    lead_ns: u64,
    /// Whether the event has taken at least one poll.
    has_counts: bool,
    /// Whether a reader was told, since the last poll, that the present time is lost.
    reported_as_lost: bool,
}

impl EventState {
    pub(super) fn new(selection: Selection, serial: u64, leader: EventRef, pinned: bool) -> Self {
        Self {
            counter: selection.counter,
            instances: selection.instances,
            leader,
            serial,
            pinned,
            sched: SchedState::Out,
            claim: None,
            staged: None,
            incomplete_polls: [0; 2],
            was_silent: false,
            silent_ns: 0,
            counts_in_silence: false,
            count: 0,
            lost_ns: 0,
            accounted_until_ns: 0,
            reported_until_ns: 0,
            lead_ns: 0,
            has_counts: false,
            reported_as_lost: false,
        }
    }

    /// Whether the event takes the polls that arrive.
    pub(super) fn is_counting(&self) -> bool {
        matches!(self.sched, SchedState::In | SchedState::Leaving { .. })
    }

    /// Records, in a leader, that a poll lacks one of the group's counters.
    pub(super) fn mark_group_incomplete(&mut self, poll_number: u64) {
        let [latest, _] = self.incomplete_polls;
        if latest != poll_number {
            self.incomplete_polls = [poll_number, latest];
        }
    }

    /// Whether a poll lacked one of the counters of the group that this event leads.
    pub(super) fn is_group_incomplete(&self, poll_number: u64) -> bool {
        self.incomplete_polls.contains(&poll_number)
    }

    /// Schedules the event in. An event that is leaving goes on as if it had never left.
    pub(super) fn sched_in(&mut self, now: u64) {
        if !self.is_counting() {
            self.accounted_until_ns = now;
            self.reported_as_lost = false;
        }
        self.sched = SchedState::In;
    }

    /// Works out the time that will be lost if the event stays out at the end of the batch.
    ///
    /// The time since the last poll is lost only if the event is `multiplexed` out, since it would
    /// then add up to a bias.
    pub(super) fn begin_sched_out(
        &mut self,
        now: u64,
        polling: Polling,
        multiplexed: bool,
        batch: u64,
    ) {
        let tail_ns = match polling {
            Polling::Active { .. } if multiplexed => {
                let unpolled_ns = now.saturating_sub(self.accounted_until_ns);
                unpolled_ns.saturating_sub(self.lead_ns)
            }
            Polling::Active { last_poll_ns, .. } => self.gap_until(last_poll_ns),
            Polling::Interrupted => self.gap_until(now),
        };
        self.sched = SchedState::Leaving {
            tail_ns,
            multiplexed,
            batch,
        };
    }

    /// Schedules the event out for good, if it left in a batch before the one with this number.
    pub(super) fn finish_batches_before(&mut self, open_batch: u64) {
        if matches!(self.sched, SchedState::Leaving { batch, .. } if batch < open_batch) {
            self.finish_sched_out();
        }
    }

    /// Schedules the event out for good, if it is leaving.
    pub(super) fn finish_sched_out(&mut self) {
        let SchedState::Leaving {
            tail_ns,
            multiplexed,
            ..
        } = self.sched
        else {
            return;
        };
        self.lose(tail_ns);
        if multiplexed {
            self.lead_ns = 0;
        }
        self.sched = SchedState::Out;
    }

    /// The time that is lost if no poll covers anything more before `end_ns`.
    fn gap_until(&self, end_ns: u64) -> u64 {
        let start_ns = self.accounted_until_ns.max(self.reported_until_ns);
        end_ns.saturating_sub(start_ns)
    }

    fn lose(&mut self, duration_ns: u64) {
        self.lost_ns = self.lost_ns.saturating_add(duration_ns);
    }

    /// Remembers what a reader is about to be told of the time since the last poll, so that later
    /// totals do not contradict it.
    pub(super) fn record_read(&mut self, now: u64, polling: Polling) {
        match polling {
            Polling::Active {
                last_poll_ns,
                grace_until_ns,
            } => {
                // Only an event that took the last poll gets the grace period. An event that misses
                // poll after poll would otherwise gain running time from each of them.
                let is_up_to_date = self.has_counts && last_poll_ns <= self.accounted_until_ns;
                if is_up_to_date {
                    self.reported_until_ns = now.min(grace_until_ns);
                }
            }
            Polling::Interrupted => self.reported_as_lost = true,
        }
    }

    /// The count and the lost time at `now`.
    pub(super) fn total(&self, now: u64, polling: Polling, zero_is_suspect: bool) -> Total {
        let may_be_false_zero = self.count == 0 && (zero_is_suspect || self.was_silent);
        let is_trusted = self.has_counts && !may_be_false_zero;
        let lost_ns = if is_trusted {
            self.lost_ns.saturating_add(self.tail_ns(now, polling))
        } else {
            Total::ALL_LOST
        };
        Total {
            count: self.count,
            lost_ns,
        }
    }

    /// The time after `accounted_until_ns` that shows as lost at `now`.
    fn tail_ns(&self, now: u64, polling: Polling) -> u64 {
        match self.sched {
            SchedState::Out | SchedState::Waiting { .. } => 0,
            SchedState::Leaving { tail_ns, .. } => tail_ns,
            SchedState::In => match polling {
                Polling::Active {
                    last_poll_ns,
                    grace_until_ns,
                } => {
                    let missed_ns = self.gap_until(last_poll_ns);
                    let overdue_from_ns = grace_until_ns.max(self.accounted_until_ns);
                    let overdue_ns = now.saturating_sub(overdue_from_ns);
                    missed_ns.saturating_add(overdue_ns)
                }
                Polling::Interrupted => self.gap_until(now),
            },
        }
    }

    /// Takes the event's share of one poll interval.
    pub(super) fn take(&mut self, share: Share, interval: Range<u64>, limits: IntervalLimits) {
        if !self.is_counting() || interval.end <= self.accounted_until_ns {
            return;
        }
        match share {
            Share::Count(count) => self.accumulate(interval, count, limits),
            Share::Silent => self.record_silence(interval),
            Share::Lacking => {}
        }
    }

    fn record_silence(&mut self, interval: Range<u64>) {
        let earlier_ns = self.gap_until(interval.start);
        let duration_ns = self.gap_until(interval.end).saturating_sub(earlier_ns);
        self.silent_ns = self.silent_ns.saturating_add(duration_ns);
        self.was_silent = true;
    }

    /// Gives back the time of the silent polls, once their zeros have turned out to be true. This
    /// is done only while readers have had no count, since the running time would jump for them.
    fn recover_silent_time(&mut self) {
        if self.counts_in_silence && self.count == 0 {
            let silent_ns = core::mem::take(&mut self.silent_ns);
            self.lost_ns = self.lost_ns.saturating_sub(silent_ns);
        }
    }

    fn accumulate(&mut self, interval: Range<u64>, count: u64, limits: IntervalLimits) {
        let lead_ns = self.accounted_until_ns.saturating_sub(interval.start);
        let is_late = interval.end.saturating_sub(interval.start) > limits.stall_ns;

        // A late interval is dropped if it began long before the event was scheduled in. It is also
        // dropped if a reader has seen its time as lost, since the total would jump for that
        // reader.
        let is_dropped = lead_ns > limits.max_lead_ns || (is_late && self.reported_as_lost);
        if is_dropped {
            self.lose(self.gap_until(interval.end));
        } else {
            self.lose(self.gap_until(interval.start));
            self.recover_silent_time();
            self.count = self.count.wrapping_add(count);
            self.lead_ns = self.lead_ns.saturating_add(lead_ns);
            self.has_counts = true;
        }

        // The interval has accounted for a part of what a leaving event was about to lose.
        if let SchedState::Leaving { tail_ns, .. } = &mut self.sched {
            let accounted_ns = interval.end.saturating_sub(self.accounted_until_ns);
            *tail_ns = tail_ns.saturating_sub(accounted_ns);
        }
        self.accounted_until_ns = interval.end;
        self.reported_as_lost = false;
    }
}
