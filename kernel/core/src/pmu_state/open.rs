//! Opening and closing the events of a [`PmuState`].
//!
//! Checking an event walks the GPU's topology and the event's group, which takes too long for the
//! module's lock. So a [`NewEvent`] is made first, without the state, and is then inserted.

use core::fmt;

use super::super::counter::{Counter, CounterSet};
use super::super::event_state::{EventId, EventState, SchedState};
use super::super::event_table::EventStorage;
use super::super::format::Encoding;
use super::super::refusal::Refusal;
use super::super::selector::Selection;
use super::super::topology::Topology;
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

/// An event that has been checked against a GPU, and is not open yet.
#[derive(Clone, Debug)]
pub struct NewEvent {
    request: OpenRequest,
    topology: Topology,
    selection: Selection,
}

impl NewEvent {
    /// Checks a request against a GPU. `members` are the counters of the events that are in its
    /// group already, and `previous` is the counter of the last of them.
    ///
    /// The whole group must fit on an idle GPU. perf schedules a group as a whole, so a larger one
    /// would never run.
    pub fn new(
        request: OpenRequest,
        topology: &Topology,
        members: impl Iterator<Item = Counter>,
        previous: Option<Counter>,
    ) -> Result<Self, Refusal> {
        let selection = Selection::resolve(request.encoding, topology, previous)?;
        let new_counter = selection.counter;
        let mut group = CounterSet::new(topology.arch());
        for counter in members.chain([new_counter]) {
            if !group.insert(counter) {
                let spec = new_counter.spec(topology.arch());
                let slots = spec.map_or(0, |spec| spec.slots);
                return Err(Refusal::GroupTooLarge(new_counter.block, slots));
            }
        }
        Ok(Self {
            request,
            topology: *topology,
            selection,
        })
    }

    /// The counter that the event needs.
    pub fn counter(&self) -> Counter {
        self.selection.counter
    }

    /// The shape of the GPU that the event was checked against.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }
}

/// An event that has just been opened.
#[derive(Clone, Copy, Debug)]
pub struct Opened {
    /// The id that the other methods take.
    pub id: EventId,
    /// What to wait for, to learn whether the GPU can count at all.
    pub wait_for: WaitFor,
}

/// The reason why an event was not opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenError {
    /// The table of events is full. Allocate more rows, pass them to [`PmuState::add_rows`], and
    /// try again.
    TableFull {
        /// The number of rows to add.
        rows: usize,
    },
    /// The event cannot be opened on this GPU.
    Refused(Refusal),
}

impl fmt::Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OpenError::TableFull { rows } => {
                write!(f, "the table of events needs {rows} more rows")
            }
            OpenError::Refused(refusal) => refusal.fmt(f),
        }
    }
}

#[cfg(not(MODULE))]
impl core::error::Error for OpenError {}

impl<S: EventStorage> PmuState<S> {
    /// Checks an event and [inserts](Self::insert_event) it. This looks for the event's group in
    /// the whole table, so the module takes the two steps itself.
    pub fn open_event(&mut self, request: OpenRequest) -> Result<Opened, OpenError> {
        let previous = request.after.and_then(|id| self.events.get(id));
        let leader = previous.map(|event| event.leader);
        let members = self
            .events
            .iter()
            .filter(|event| Some(event.leader) == leader);
        let new_event = NewEvent::new(
            request,
            &self.device.topology,
            members.map(|event| event.counter),
            previous.map(|event| event.counter),
        );
        self.insert_event(&new_event.map_err(OpenError::Refused)?)
    }

    /// Opens an event, and puts its counter in the plan if a slot is free. The event is not
    /// scheduled until [`add`](Self::add) is called.
    ///
    /// The event must have been checked against the GPU's present [topology](NewEvent::topology).
    pub fn insert_event(&mut self, new_event: &NewEvent) -> Result<Opened, OpenError> {
        if let Some(rows) = self.events.missing_rows() {
            return Err(OpenError::TableFull { rows });
        }
        let OpenRequest { pinned, after, .. } = new_event.request;
        let previous = after.and_then(|id| self.events.get(id));
        let leader = previous.map(|event| event.leader);
        let selection = new_event.selection.clone();
        let id = self
            .events
            .insert(|this| EventState::new(selection, this.serial, leader.unwrap_or(this), pinned))
            .ok_or(OpenError::Refused(Refusal::TooManyEvents))?;

        let plan_changed = self.plan.offer(new_event.counter(), &self.needed);
        if plan_changed {
            self.publish_plan();
        }
        self.claim_counter(id);

        // The event will take the whole of the interval in which it is scheduled in. If that is a
        // long one, it has to end first.
        let needs_fresh_interval = !plan_changed && self.pacing.is_slow();
        self.pacing.record_demand();
        let wait_for = if needs_fresh_interval && self.fault.is_none() {
            self.flush()
        } else {
            WaitFor::Plan(self.requested.plan)
        };
        Ok(Opened { id, wait_for })
    }

    /// Adds `rows`, which must all be `None`, to a table of events that is full. If they are not
    /// needed any more, they are given back for the caller to free.
    pub fn add_rows(&mut self, rows: S) -> Option<S> {
        self.events.add_segment(rows)
    }

    /// Has an event claim its counter, if that is in the plan.
    pub(super) fn claim_counter(&mut self, id: EventId) {
        if let Some(event) = self.events.get_mut(id) {
            event.claim = self.plan.claim(event.counter, event.claim);
        }
    }

    /// Closes an event. Its slot stays programmed while other events are open, since a change of
    /// plan would cost them a gap.
    pub fn close(&mut self, id: EventId) {
        let Some(event) = self.events.remove(id) else {
            return;
        };
        if let Some(claim) = event.claim {
            self.plan.release(event.counter, claim);
        }
        match event.sched {
            SchedState::In => self.needed.remove(event.counter),
            SchedState::Waiting { batch } if batch == self.scheduling_batch => {
                self.waiting_events = self.waiting_events.saturating_sub(1);
            }
            SchedState::Waiting { .. } | SchedState::Out | SchedState::Leaving { .. } => {}
        }
        if self.events.is_empty() {
            self.plan.clear();
            self.publish_plan();
        }
    }
}
