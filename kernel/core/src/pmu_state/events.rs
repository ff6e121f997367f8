//! perf's side of a [`PmuState`]: opening, scheduling, reading and closing events.

use core::fmt;

use super::super::block::Block;
use super::super::cause::Cause;
use super::super::counter::{Counter, CounterSet};
use super::super::event_state::{EventId, EventState, Polling, SchedState, Total};
use super::super::event_table::EventStorage;
use super::super::format::Encoding;
use super::super::refusal::Refusal;
use super::super::selector::Selection;
use super::PmuState;
use super::agent::WaitFor;

/// A request to open an event.
#[derive(Clone, Copy, Debug)]
pub struct OpenRequest {
    /// What to count, and where.
    pub encoding: Encoding,
    /// Whether the event keeps its slot while others are multiplexed.
    pub pinned: bool,
    /// The previous member of the event's group, unless the event is the first.
    pub after: Option<EventId>,
}

/// An event that has just been opened.
#[derive(Clone, Copy, Debug)]
pub struct Opened {
    /// The id that the other methods take.
    pub id: EventId,
    /// The plan to wait for, to learn whether the GPU can count at all.
    pub wait_for: WaitFor,
}

/// The reason why [`PmuState::open_event`] did not open an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenError {
    /// The table of events is full. Allocate a larger one, pass it to [`PmuState::grow`], and try
    /// again.
    TableFull {
        /// The number of rows that the new table should have.
        rows: usize,
    },
    /// The event cannot be opened on this GPU.
    Refused(Refusal),
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OpenError::TableFull { rows } => {
                write!(f, "the table of events must grow to {rows} rows")
            }
            OpenError::Refused(refusal) => refusal.fmt(f),
        }
    }
}

impl core::error::Error for OpenError {}

impl<S: EventStorage> PmuState<S> {
    /// Opens an event, and puts its counter in the plan if a slot is free. The event is not
    /// scheduled until [`add`](Self::add) is called.
    pub fn open_event(&mut self, request: OpenRequest) -> Result<Opened, OpenError> {
        if let Some(rows) = self.rows_needed() {
            return Err(OpenError::TableFull { rows });
        }
        self.open_without_growing(request)
            .map_err(OpenError::Refused)
    }

    /// The number of rows that the table must grow to before another event can be opened.
    pub(crate) fn rows_needed(&self) -> Option<usize> {
        self.events.rows_needed()
    }

    /// Moves the events to `table`, whose rows must all be `None`, unless it is smaller than the
    /// present table. Returns the table that is not in use, for the caller to free.
    pub fn grow(&mut self, table: S) -> S {
        self.events.grow(table)
    }

    /// Opens an event, and refuses it if the present table is full.
    pub(crate) fn open_without_growing(&mut self, request: OpenRequest) -> Result<Opened, Refusal> {
        let previous = request.after.and_then(|id| self.events.get(id));
        let previous_counter = previous.map(|event| event.counter);
        let leader = previous.map(|event| event.leader);

        let topology = &self.device.topology;
        let selection = Selection::resolve(request.encoding, topology, previous_counter)?;
        let counter = selection.counter;
        if let Some(leader) = leader {
            self.check_group_fits(leader, counter)?;
        }

        let id = self
            .events
            .insert(|id| EventState::new(selection, leader.unwrap_or(id), request.pinned))
            .ok_or(Refusal::TooManyEvents)?;
        if !self.plan.contains(counter) {
            let mut plan = self.trimmed_plan();
            if plan.insert(counter) {
                self.publish_plan(plan);
            }
        }
        Ok(Opened {
            id,
            wait_for: WaitFor::Plan(self.requested.plan),
        })
    }

    /// Checks that the group of `leader`, with `new_counter` added, fits on an idle GPU. perf
    /// schedules a group as a whole, so a larger one would never run.
    fn check_group_fits(&self, leader: EventId, new_counter: Counter) -> Result<(), Refusal> {
        let members = self.events.iter().filter(|event| event.leader == leader);
        let counters = members.map(|event| event.counter).chain([new_counter]);

        let mut group = self.no_counters();
        for counter in counters {
            if !group.insert(counter) {
                let spec = new_counter.spec(self.device.topology.arch());
                let slots = spec.map_or(0, |spec| spec.slots);
                return Err(Refusal::GroupTooLarge(new_counter.block, slots));
            }
        }
        Ok(())
    }

    /// Returns the counters that are needed now, and as many as fit of the planned counters that an
    /// open event still uses.
    fn trimmed_plan(&self) -> CounterSet {
        let mut plan = self.needed;
        for counter in self.plan.iter() {
            if self.events.iter().any(|event| event.counter == counter) {
                plan.insert(counter);
            }
        }
        plan
    }

    fn publish_plan(&mut self, plan: CounterSet) {
        self.plan = plan;
        self.requested.plan += 1;
    }

    /// Closes an event. Its slot stays programmed while other events are open, since a change of
    /// plan would cost them a gap.
    pub fn close(&mut self, id: EventId) {
        let Some(event) = self.events.remove(id) else {
            return;
        };
        match event.sched {
            SchedState::In => self.needed.remove(event.counter),
            SchedState::Waiting => self.waiting_events -= 1,
            SchedState::Out | SchedState::Leaving { .. } => {}
        }
        if self.events.is_empty() {
            self.publish_plan(self.no_counters());
        }
    }

    /// Begins a batch of calls of [`add`](Self::add) and [`remove`](Self::remove). An event that is
    /// removed and added again in one batch loses nothing. Batches may nest.
    pub fn begin(&mut self) {
        self.batch_depth = self.batch_depth.saturating_add(1);
    }

    /// Ends a batch, and changes the plan if it lacks a counter that is needed. Returns whether the
    /// plan changed, in which case the caller must wake the agent.
    pub fn commit(&mut self) -> bool {
        self.batch_depth = self.batch_depth.saturating_sub(1);
        if self.batch_depth > 0 || !self.batch_changed {
            return false;
        }
        self.batch_changed = false;
        for event in self.events.iter_mut() {
            event.finish_sched_out();
        }

        let is_planned = |counter| self.plan.contains(counter);
        if self.needed.iter().all(is_planned) {
            return false;
        }
        self.publish_plan(self.trimmed_plan());
        true
    }

    /// Whether an event is waiting for a slot, so that events must be multiplexed.
    pub fn is_multiplexing(&self) -> bool {
        self.waiting_events > 0
    }

    /// Schedules an event in, and returns its total. Returns `None` if its block has no free slot.
    pub fn add(&mut self, id: EventId, now: u64) -> Option<Total> {
        let event = self.events.get_mut(id)?;
        let has_slot = event.sched == SchedState::In || self.needed.insert(event.counter);
        if event.sched == SchedState::Waiting {
            self.waiting_events -= 1;
        }
        if !has_slot {
            event.finish_sched_out();
            event.sched = SchedState::Waiting;
            self.waiting_events += 1;
            self.cause_counts.increment(Cause::Multiplexed);
            return None;
        }
        event.sched_in(now);
        self.batch_changed = true;
        Some(self.total(id, now))
    }

    /// Schedules an event out, and returns its total.
    pub fn remove(&mut self, id: EventId, now: u64) -> Total {
        let polling = self.polling(id, now);
        let is_multiplexing = self.is_multiplexing();
        if let Some(event) = self.events.get_mut(id) {
            if event.sched == SchedState::In {
                event.begin_sched_out(now, polling, is_multiplexing && !event.pinned);
                self.needed.remove(event.counter);
                self.batch_changed = true;
            }
        }
        self.total(id, now)
    }

    /// Returns an event's total, for a reader. Later totals will not contradict what it says of the
    /// time since the last poll.
    pub fn read(&mut self, id: EventId, now: u64) -> Total {
        let polling = self.polling(id, now);
        if let Some(event) = self.events.get_mut(id) {
            event.record_read(now, polling);
        }
        self.total(id, now)
    }

    fn total(&self, id: EventId, now: u64) -> Total {
        let Some(event) = self.events.get(id) else {
            return Total::default();
        };
        // Without the stable power state, any block but GRBM may read 0 although it had work.
        let zero_is_suspect = self.unstable_power && event.counter.block != Block::Grbm;
        event.total(now, self.polling(id, now), zero_is_suspect)
    }

    /// Whether polls are arriving for the counter of an event.
    fn polling(&self, id: EventId, now: u64) -> Polling {
        let event = self.events.get(id);
        let is_running = event.is_some_and(|event| self.running.contains(event.counter));
        if !is_running || self.is_stalled(now) {
            return Polling::Interrupted;
        }
        Polling::Active {
            last_poll_ns: self.last_poll_ns,
            grace_until_ns: self.last_poll_ns.saturating_add(self.grace_ns),
        }
    }
}
