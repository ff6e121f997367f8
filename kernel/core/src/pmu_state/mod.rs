//! The state of counting on one GPU: the open events, the plan that the agent should run, and what
//! the agent last reported.
//!
//! A [`PmuState`] has two sides. perf opens, schedules, reads and closes events (`events.rs`). The
//! agent fetches the plan, and reports what the hardware has counted (`agent.rs`). Three sets of
//! counters connect them:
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

mod agent;
mod events;

pub use self::agent::WaitFor;
pub use self::events::{OpenError, OpenRequest, Opened};
pub use super::event_state::EventId;
pub use super::event_table::{EventStorage, MAX_EVENTS};

use super::cause::{Cause, CauseCounts};
use super::counter::CounterSet;
use super::event_table::EventTable;
use super::protocol::{Device, Generation, Status};

/// The number of polls for which an event keeps its slot while events are multiplexed.
pub const POLLS_PER_MUX_INTERVAL: u64 = 10;
/// How long opening an event, or a flush, waits for the agent.
pub const AGENT_TIMEOUT_NS: u64 = 5_000_000_000;

/// The agent is stalled after this many poll periods without counts, but no sooner than
/// [`MIN_STALL_NS`].
const STALL_POLLS: u64 = 5;
const MIN_STALL_NS: u64 = 50_000_000;
/// A reader sees the time since the last poll as running time for this many poll periods.
const GRACE_POLLS: u64 = 2;

/// A reason why the agent cannot count.
#[derive(Clone, Copy)]
struct Fault {
    cause: Cause,
    /// The number of the plan that the agent was trying to run.
    plan: u64,
}

/// The state of one GPU's PMU. `S` is the memory for the table of events, which the owner
/// allocates.
pub struct PmuState<S> {
    device: Device,
    /// The time without a poll after which the agent is stalled.
    stall_ns: u64,
    /// The time after a poll that a reader sees as running time.
    grace_ns: u64,

    events: EventTable<S>,
    /// The number of events that were refused a slot, and have been neither scheduled nor closed
    /// since. Such an event stays in this number even if perf disables it.
    waiting_events: usize,
    /// The number of calls of `begin` that have not had their `commit`.
    batch_depth: u32,
    /// Whether the present batch has scheduled an event in or out.
    batch_changed: bool,

    /// The counters of the events that are scheduled in.
    needed: CounterSet,
    /// The counters that the agent should have running.
    plan: CounterSet,
    /// The counters that the hardware has been running since `last_poll_ns`.
    running: CounterSet,
    /// The latest plan and flush that were asked for.
    requested: Generation,
    /// The latest plan and flush that the agent has answered.
    acked: Generation,
    /// The time of the last poll, or of the last start of the counters if that is later.
    last_poll_ns: u64,

    fault: Option<Fault>,
    /// The reason why the last poll lacked a counter. It is kept so that it is logged only once.
    last_poll_loss: Option<Cause>,
    /// Whether the GPU counts without the stable power state, so that a zero may be false.
    unstable_power: bool,
    cause_counts: CauseCounts,
}

impl<S: EventStorage> PmuState<S> {
    /// Makes the state of a GPU that has no events and whose agent is present. The rows of `table`
    /// must all be `None`, and there may be none.
    pub fn new(device: Device, poll_ns: u64, table: S) -> Self {
        let no_counters = CounterSet::new(device.topology.arch());
        Self {
            device,
            stall_ns: poll_ns.saturating_mul(STALL_POLLS).max(MIN_STALL_NS),
            grace_ns: poll_ns.saturating_mul(GRACE_POLLS),
            events: EventTable::new(table),
            waiting_events: 0,
            batch_depth: 0,
            batch_changed: false,
            needed: no_counters,
            plan: no_counters,
            running: no_counters,
            // A new agent has seen plan 0, so its first wait returns at once.
            requested: Generation { plan: 1, flush: 0 },
            acked: Generation::default(),
            last_poll_ns: 0,
            fault: None,
            last_poll_loss: None,
            unstable_power: false,
            cause_counts: CauseCounts::default(),
        }
    }

    /// The GPU that this state belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The state of the GPU, as `gpmu` is told it.
    pub fn status(&self, now: u64) -> Status {
        Status {
            device: self.device,
            open_events: self.events.len() as u64,
            fault: self.visible_fault(now),
            unstable_power: self.unstable_power,
            polled_ns: self.last_poll_ns,
            tally: self.cause_counts,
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
        !self.running.is_empty() && now.saturating_sub(self.last_poll_ns) > self.stall_ns
    }

    fn no_counters(&self) -> CounterSet {
        CounterSet::new(self.device.topology.arch())
    }
}
