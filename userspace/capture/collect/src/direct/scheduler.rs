//! What perf's core does for the module: it schedules groups onto the counters, multiplexes them
//! when they do not all fit, and keeps each group's times.

use pmu_core::event_state::EventState;
use pmu_core::format::Encoding;
use pmu_core::pmu_state::{
    EventId, OpenError, OpenRequest, Opened, POLLS_PER_MUX_INTERVAL, PmuState, WaitFor,
};
use pmu_core::protocol::Device;
use pmu_core::refusal::Refusal;

use crate::source::Times;

/// The state of a PMU whose table of events is a `Vec`.
type HeapPmuState = PmuState<Vec<Option<EventState>>>;

/// The bounds of the time between two polls of a GPU.
#[derive(Clone, Copy)]
pub(super) struct PollPeriods {
    pub(super) shortest_ns: u64,
    pub(super) longest_ns: u64,
}

/// Identifies an open group. No id is used twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct GroupId(u64);

/// A group that has just been opened.
pub(super) struct OpenedGroup {
    pub(super) id: GroupId,
    /// The plan that holds the group's counters. An empty group has nothing to wait for.
    pub(super) wait_for: Option<WaitFor>,
}

struct ScheduledGroup {
    id: GroupId,
    events: Vec<EventId>,
    pinned: bool,
    /// When the group was enabled, if it has been.
    enabled_at_ns: Option<u64>,
    /// When the group was last scheduled in, if it is in now.
    scheduled_at_ns: Option<u64>,
    /// How long the group was scheduled in before that.
    scheduled_ns: u64,
}

impl ScheduledGroup {
    /// Schedules all the events in, or none of them if any finds no slot.
    fn schedule_in(&mut self, pmu: &mut HeapPmuState, now: u64) {
        for (added, &event) in self.events.iter().enumerate() {
            if pmu.add(event, now).is_none() {
                for &earlier in &self.events[..added] {
                    pmu.remove(earlier, now);
                }
                return;
            }
        }
        self.scheduled_at_ns = Some(now);
    }

    fn schedule_out(&mut self, pmu: &mut HeapPmuState, now: u64) {
        let Some(scheduled_at_ns) = self.scheduled_at_ns.take() else {
            return;
        };
        self.scheduled_ns += now - scheduled_at_ns;
        for &event in &self.events {
            pmu.remove(event, now);
        }
    }
}

/// The open groups of one GPU. Each `now` is in nanoseconds of the monotonic clock.
pub(super) struct Scheduler {
    pub(super) pmu: HeapPmuState,
    /// The groups, in the order in which they are offered the slots.
    groups: Vec<ScheduledGroup>,
    next_id: u64,
    mux_interval_ns: u64,
    last_reschedule_ns: u64,
}

impl Scheduler {
    pub(super) fn new(device: Device, periods: PollPeriods) -> Self {
        let mut pmu = PmuState::new(device, periods.shortest_ns, Vec::new());
        pmu.set_longest_poll_period(periods.longest_ns);
        Self {
            pmu,
            groups: Vec::new(),
            next_id: 0,
            mux_interval_ns: periods.shortest_ns * POLLS_PER_MUX_INTERVAL,
            last_reschedule_ns: 0,
        }
    }

    fn open_event(&mut self, request: OpenRequest) -> Result<Opened, Refusal> {
        loop {
            match self.pmu.open_event(request) {
                Ok(opened) => return Ok(opened),
                Err(OpenError::Refused(refusal)) => return Err(refusal),
                Err(OpenError::TableFull { rows }) => {
                    self.pmu.add_rows(vec![None; rows]);
                }
            }
        }
    }

    fn close_events(&mut self, events: &[EventId]) {
        for &event in events {
            self.pmu.close(event);
        }
    }

    /// Opens a group, disabled. If any event is refused, none stays open.
    pub(super) fn open(
        &mut self,
        encodings: &[Encoding],
        pinned: bool,
    ) -> Result<OpenedGroup, Refusal> {
        let mut events = Vec::new();
        let mut wait_for = None;
        for &encoding in encodings {
            let request = OpenRequest {
                encoding,
                pinned,
                after: events.last().copied(),
            };
            match self.open_event(request) {
                Ok(opened) => {
                    events.push(opened.id);
                    wait_for = Some(opened.wait_for);
                }
                Err(refusal) => {
                    self.close_events(&events);
                    return Err(refusal);
                }
            }
        }
        let id = GroupId(self.next_id);
        self.next_id += 1;
        self.groups.push(ScheduledGroup {
            id,
            events,
            pinned,
            enabled_at_ns: None,
            scheduled_at_ns: None,
            scheduled_ns: 0,
        });
        Ok(OpenedGroup { id, wait_for })
    }

    fn position(&self, id: GroupId) -> Option<usize> {
        self.groups.iter().position(|group| group.id == id)
    }

    pub(super) fn enable(&mut self, id: GroupId, now: u64) {
        if let Some(index) = self.position(id) {
            self.groups[index].enabled_at_ns.get_or_insert(now);
        }
        self.reschedule(now);
    }

    pub(super) fn close(&mut self, id: GroupId, now: u64) {
        if let Some(index) = self.position(id) {
            let group = self.groups.remove(index);
            self.close_events(&group.events);
            self.reschedule(now);
        }
    }

    /// If groups are waiting for slots and the multiplexing interval is over, moves the first
    /// running group that is not pinned to the back.
    pub(super) fn rotate_if_due(&mut self, now: u64) {
        if !self.pmu.is_multiplexing() || now - self.last_reschedule_ns < self.mux_interval_ns {
            return;
        }
        let first_running = self
            .groups
            .iter()
            .position(|group| !group.pinned && group.scheduled_at_ns.is_some());
        self.groups[first_running.unwrap_or(0)..].rotate_left(1);
        self.reschedule(now);
    }

    /// Schedules every group out, and then as many in as fit, the pinned ones first. That is one
    /// batch, so a group that stays in loses no time.
    fn reschedule(&mut self, now: u64) {
        self.pmu.begin();
        for group in &mut self.groups {
            group.schedule_out(&mut self.pmu, now);
        }
        for pinned in [true, false] {
            for group in &mut self.groups {
                if group.pinned == pinned && group.enabled_at_ns.is_some() {
                    group.schedule_in(&mut self.pmu, now);
                }
            }
        }
        self.pmu.commit();
        self.last_reschedule_ns = now;
    }

    /// Returns what [`Group::read`](crate::Group::read) does.
    pub(super) fn read(&mut self, id: GroupId, now: u64) -> (Times, Vec<u64>) {
        let Some(index) = self.position(id) else {
            return (Times::default(), Vec::new());
        };
        let group = &self.groups[index];
        let mut totals = Vec::with_capacity(group.events.len());
        for &event in &group.events {
            totals.push(self.pmu.read(event, now));
        }
        let since = |start_ns: Option<u64>| start_ns.map_or(0, |start_ns| now - start_ns);
        let scheduled_ns = group.scheduled_ns + since(group.scheduled_at_ns);
        // As in perf, the times of a group are those of its leader.
        let lost_ns = totals.first().map_or(0, |leader| leader.lost_ns);
        let times = Times {
            enabled_ns: since(group.enabled_at_ns),
            running_ns: scheduled_ns.saturating_sub(lost_ns),
        };
        (times, totals.iter().map(|total| total.count).collect())
    }
}
