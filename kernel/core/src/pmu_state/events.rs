//! Scheduling and reading the events of a [`PmuState`].

use super::super::block::Block;
use super::super::cause::Cause;
use super::super::event_state::{EventId, EventState, Polling, SchedState, Share, Total};
use super::super::event_table::EventStorage;
use super::PmuState;

impl<S: EventStorage> PmuState<S> {
    /// Begins a batch of calls of [`add`](Self::add) and [`remove`](Self::remove). An event that is
    /// removed and added again in one batch loses nothing. Batches may nest.
    pub fn begin(&mut self) {
        self.batch_depth = self.batch_depth.saturating_add(1);
    }

    /// Ends a batch, and changes the plan if it lacks a counter that is needed. Returns whether the
    /// caller must wake the agent, because the plan has changed or a poll is due sooner.
    pub fn commit(&mut self) -> bool {
        self.batch_depth = self.batch_depth.saturating_sub(1);
        if self.batch_depth > 0 || !self.batch_changed {
            return false;
        }
        self.batch_changed = false;
        self.batch = self.batch.saturating_add(1);

        let plan_changed = self.plan.require(&self.needed);
        if plan_changed {
            self.publish_plan();
        }
        self.take_wake_up() || plan_changed
    }

    /// Whether an event is waiting for a slot, so that events must be multiplexed.
    pub fn is_multiplexing(&self) -> bool {
        self.waiting_events > 0
    }

    /// Schedules an event in, and returns its total. Returns `None` if its block has no free slot.
    pub fn add(&mut self, id: EventId, now: u64) -> Option<Total> {
        self.catch_up(id);
        let event = self.events.get_mut(id)?;
        self.pacing.record_demand();
        self.batch_changed = true;

        let waiting = SchedState::Waiting { batch: self.batch };
        if self.scheduling_batch != self.batch {
            self.scheduling_batch = self.batch;
            self.waiting_events = 0;
        } else if event.sched == waiting {
            self.waiting_events = self.waiting_events.saturating_sub(1);
        }
        let has_slot = event.sched == SchedState::In || self.needed.insert(event.counter);
        if !has_slot {
            event.finish_sched_out();
            event.sched = waiting;
            self.waiting_events = self.waiting_events.saturating_add(1);
            self.cause_counts.increment(Cause::Multiplexed);
            return None;
        }
        event.sched_in(now);
        Some(self.total(id, now))
    }

    /// Schedules an event out, and returns its total.
    pub fn remove(&mut self, id: EventId, now: u64) -> Total {
        self.catch_up(id);
        let polling = self.polling(id, now);
        let is_multiplexing = self.is_multiplexing();
        if let Some(event) = self.events.get_mut(id) {
            if event.sched == SchedState::In {
                let multiplexed = is_multiplexing && !event.pinned;
                event.begin_sched_out(now, polling, multiplexed, self.batch);
                self.needed.remove(event.counter);
                self.batch_changed = true;
            }
        }
        self.total(id, now)
    }

    /// Returns an event's total, for a reader. Later totals will not contradict what it says of the
    /// time since the last poll. Afterwards, see [`take_wake_up`](Self::take_wake_up).
    pub fn read(&mut self, id: EventId, now: u64) -> Total {
        self.catch_up(id);
        self.pacing.record_read(now);
        let polling = self.polling(id, now);
        let unstable_power = self.unstable_power;
        let Some(event) = self.events.get_mut(id) else {
            return Total::default();
        };
        event.record_read(now, polling);
        total_of(event, now, polling, unstable_power)
    }

    /// Has an event take its share of the last poll, and leave if its batch has ended, in the order
    /// in which those happened.
    pub(super) fn catch_up(&mut self, id: EventId) {
        let poll = &self.published;
        let Some(event) = self.events.get_mut(id) else {
            return;
        };
        let Some(staged) = event
            .staged
            .take_if(|staged| staged.poll_number == poll.number)
        else {
            event.finish_batches_before(self.batch);
            return;
        };

        // A group takes an interval as a whole or not at all, so that its members cover the same
        // time.
        let leader = event.leader;
        let leader = self.events.find(leader);
        let is_incomplete = leader.is_some_and(|leader| leader.is_group_incomplete(poll.number));
        let share = match staged.share {
            Share::Count(_) if is_incomplete => Share::Lacking,
            share => share,
        };
        if let Some(event) = self.events.get_mut(id) {
            event.finish_batches_before(poll.batch);
            event.take(share, poll.interval.clone(), poll.limits);
            event.finish_batches_before(self.batch);
        }
    }

    fn total(&self, id: EventId, now: u64) -> Total {
        match self.events.get(id) {
            Some(event) => total_of(event, now, self.polling(id, now), self.unstable_power),
            None => Total::default(),
        }
    }

    /// Whether polls are arriving for the counter of an event.
    fn polling(&self, id: EventId, now: u64) -> Polling {
        let event = self.events.get(id);
        let is_running = event.is_some_and(|event| self.running.contains(event.counter));
        if !is_running || self.is_stalled(now) {
            return Polling::Interrupted;
        }
        Polling::Active {
            last_poll_ns: self.pacing.last_poll_ns(),
            grace_until_ns: self.pacing.grace_until_ns(),
        }
    }
}

fn total_of(event: &EventState, now: u64, polling: Polling, unstable_power: bool) -> Total {
    // Without the stable power state, any block but GRBM may read 0 although it had work.
    let zero_is_suspect = unstable_power && event.counter.block != Block::Grbm;
    event.total(now, polling, zero_is_suspect)
}
