//! The state of counting on one GPU: the open events, the plan that the agent should run, and what
//! the agent last reported.
//!
//! A [`PmuState`] has two sides. perf opens and closes events (`open.rs`), and schedules and reads
//! them (`events.rs`). The agent fetches the plan (`agent.rs`), and reports what the hardware has
//! counted (`updates.rs`). Three sets of counters connect them:
//!
//! | Set | Holds | Changes when |
//! |---|---|---|
//! | `needed` | The counters of the events that are scheduled in | perf adds or removes an event |
//! | `plan` | `needed`, and other counters that fit | it lacks a counter, or all events close |
//! | `running` | What the hardware is counting | the agent has started a plan, or has failed |
//!
//! Each change of plan restarts all counters, which costs every event a gap. The plan therefore
//! changes as rarely as it can.
//!
//! A `PmuState` never waits, allocates or reads a clock. Its methods take the time as `now`, in
//! nanoseconds of the monotonic clock. The module keeps it under a raw spinlock, and
//! `gpmu --direct` under a mutex.
//!
//! Interrupts are off under that spinlock, so no step that the module takes there grows with the
//! number of events. What concerns all events, such as a poll or the end of a batch, is only
//! recorded, and each event *catches up* with it when the event is next used.

mod agent;
mod events;
mod open;
mod updates;

pub use self::agent::WaitFor;
pub use self::open::{NewEvent, OpenError, OpenRequest, Opened};
pub use self::updates::{Loss, StateLock, receive};
pub use super::event_state::EventId;
pub use super::event_table::{EventStorage, MAX_EVENTS};

use core::ops::Range;

use super::cause::{Cause, CauseCounts};
use super::counter::CounterSet;
use super::event_state::IntervalLimits;
use super::event_table::EventTable;
use super::pacing::Pacing;
use super::plan::Plan;
use super::protocol::{Device, FullStatus, Generation, Status};
use super::silence::Witnesses;

/// The number of polls for which an event keeps its slot while events are multiplexed.
pub const POLLS_PER_MUX_INTERVAL: u64 = 10;
/// How long opening an event, or a flush, waits for the agent.
pub const AGENT_TIMEOUT_NS: u64 = 5_000_000_000;

/// A reason why the agent cannot count.
#[derive(Clone, Copy)]
struct Fault {
    cause: Cause,
    /// The number of the plan that the agent was trying to run.
    plan: u64,
}

/// The last poll, which each event takes when it catches up.
#[derive(Clone, Default)]
struct PublishedPoll {
    /// Polls are numbered from 1.
    number: u64,
    interval: Range<u64>,
    limits: IntervalLimits,
    /// The number of the batch that was open when the poll arrived, or that would open next.
    batch: u64,
}

/// The state of one GPU's PMU. `S` is the memory for the table of events, which the owner
/// allocates.
pub struct PmuState<S> {
    device: Device,
    witnesses: Witnesses,
    pacing: Pacing,

    pub(super) events: EventTable<S>,
    /// The number of the open batch, or of the next one.
    batch: u64,
    /// The number of calls of `begin` that have not had their `commit`.
    batch_depth: u32,
    /// Whether the open batch has scheduled an event in or out, or has tried to.
    batch_changed: bool,
    /// The number of the last batch that tried to schedule an event in.
    scheduling_batch: u64,
    /// The number of open events that were refused a slot in that batch. perf offers every enabled
    /// event again in such a batch, so one that was refused earlier has been disabled since.
    waiting_events: usize,

    /// The counters of the events that are scheduled in.
    needed: CounterSet,
    /// The counters that the agent should have running.
    plan: Plan,
    /// The counters that the hardware has been running since the last poll.
    running: CounterSet,
    /// The latest plan and flush that were asked for.
    requested: Generation,
    /// The latest plan and flush that the agent has answered.
    acked: Generation,
    /// The latest flush that a caller asked for. The others were only polls that fell due.
    caller_flush: u64,
    /// The number of the last poll that has begun to arrive.
    last_poll_number: u64,
    published: PublishedPoll,

    fault: Option<Fault>,
    /// The reason why the last poll lacked a counter. It is kept so that it is logged only once.
    last_poll_loss: Option<Cause>,
    /// Whether the GPU counts without the stable power state, so that a zero may be false.
    unstable_power: bool,
    /// Whether SQ saw the GPU's work in the last poll that could tell.
    is_sq_trusted: bool,
    /// Whether a silent poll has been reported since the counters began to run.
    has_reported_silence: bool,
    cause_counts: CauseCounts,
    /// The number of the last poll that found the counter of a scheduled event silent.
    last_silent_poll: u64,
    silent_polls: u64,
}

impl<S: EventStorage> PmuState<S> {
    /// Makes the state of a GPU that has no events and whose agent is present. It is polled every
    /// `poll_ns`. The rows of `table` must all be `None`, and there may be none.
    pub fn new(device: Device, poll_ns: u64, table: S) -> Self {
        let arch = device.topology.arch();
        Self {
            device,
            witnesses: Witnesses::of(arch),
            pacing: Pacing::new(poll_ns),
            events: EventTable::new(table),
            batch: 0,
            batch_depth: 0,
            batch_changed: false,
            scheduling_batch: 0,
            waiting_events: 0,
            needed: CounterSet::new(arch),
            plan: Plan::new(arch),
            running: CounterSet::new(arch),
            // A new agent has seen plan 0, so its first wait returns at once.
            requested: Generation { plan: 1, flush: 0 },
            acked: Generation::default(),
            caller_flush: 0,
            last_poll_number: 0,
            published: PublishedPoll::default(),
            fault: None,
            last_poll_loss: None,
            unstable_power: false,
            is_sq_trusted: false,
            has_reported_silence: false,
            cause_counts: CauseCounts::default(),
            last_silent_poll: 0,
            silent_polls: 0,
        }
    }

    /// Lets the poll period grow to `period_ns` while nobody reads or schedules an event.
    pub fn set_longest_poll_period(&mut self, period_ns: u64) {
        self.pacing.set_longest_period(period_ns);
    }

    /// The GPU that this state belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The state of counting on the GPU.
    pub fn status(&self, now: u64) -> Status {
        Status {
            device: self.device,
            open_events: self.events.len() as u64,
            fault: self.visible_fault(now),
            unstable_power: self.unstable_power,
            polled_ns: self.pacing.last_poll_ns(),
            tally: self.cause_counts,
        }
    }

    /// The state of counting on the GPU, as `gpmu` is told it.
    pub fn full_status(&self, now: u64) -> FullStatus {
        FullStatus {
            status: self.status(now),
            silent_polls: self.silent_polls,
        }
    }

    /// The reason why nothing is being counted. While no event is open, only a missing agent is
    /// one.
    fn visible_fault(&self, now: u64) -> Option<Cause> {
        let has_events = !self.events.is_empty();
        match self.fault {
            Some(fault) if has_events || fault.cause == Cause::NoAgent => Some(fault.cause),
            _ if has_events && self.is_stalled(now) => Some(Cause::Stalled),
            _ => None,
        }
    }

    /// Whether counters are running and the agent has not polled them for too long.
    fn is_stalled(&self, now: u64) -> bool {
        let unpolled_ns = now.saturating_sub(self.pacing.last_poll_ns());
        !self.running.is_empty() && unpolled_ns > self.pacing.stall_ns()
    }

    /// Gives the plan a new number, after it has changed.
    fn publish_plan(&mut self) {
        self.requested.plan = self.requested.plan.saturating_add(1);
    }

    /// Records that nothing is being counted, because of `cause`.
    fn fail(&mut self, cause: Cause, plan: u64) {
        self.fault = Some(Fault { cause, plan });
        self.running = CounterSet::new(self.device.topology.arch());
        self.cause_counts.increment(cause);
    }
}
