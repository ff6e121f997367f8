//! How often a GPU is polled.
//!
//! Each poll takes a little from the workload and from a CPU, so polls should be rare. But perf
//! cannot ask for a poll, and takes whatever the last one gave. Polls are therefore frequent just
//! after a *demand*, which is when an event is opened, scheduled in or read. Later the period is a
//! hundredth of the time since the last demand, so that perf misses at most 1% of the time that a
//! reading covers. With periods of 10 to 100 ms:
//!
//! | Time since the last demand | Period |
//! |---|---|
//! | Up to 1 s | 10 ms |
//! | 3 s | 30 ms |
//! | 10 s or more | 100 ms |
//!
//! `perf stat -I 1000`, sampling and multiplexing all keep the period at its shortest. A read that
//! follows a flush is no demand, since that reader has asked for the poll that it needs.

use super::event_state::IntervalLimits;

/// The period is at most this fraction of the time since the last demand.
const QUIET_TIME_PER_PERIOD: u64 = 100;
/// The agent is stalled after this many of the shortest periods without counts, but no sooner than
/// [`MIN_STALL_NS`].
const STALL_POLLS: u64 = 5;
const MIN_STALL_NS: u64 = 50_000_000;
/// A reader sees the time since the last poll as running time for this many of the shortest
/// periods.
const GRACE_POLLS: u64 = 2;

pub(super) struct Pacing {
    shortest_ns: u64,
    longest_ns: u64,
    /// The time of the last poll, or of the last start of the counters if that is later.
    last_poll_ns: u64,
    /// Whether the last poll answered a flush that a collector had asked for.
    was_flushed: bool,
    /// The time of the last poll before the last demand.
    demanded_ns: u64,
    /// The time from which the present period runs. A poll that was requested counts from when it
    /// was due, so that the agent's delay in answering does not lengthen every period.
    period_start_ns: u64,
    /// Whether a poll has been requested because it was due, and has not come yet.
    is_poll_requested: bool,
    /// How much longer than the shortest period the agent has been told to wait since the last
    /// poll. The grace period and the time to a stall are longer by as much.
    extension_ns: u64,
    /// Whether a demand has made the next poll due sooner than the agent was told.
    must_wake_agent: bool,
}

/// What the agent's wait should do about the next poll.
pub(super) struct NextPoll {
    /// The time at which the wait should end.
    pub(super) wake_ns: u64,
    /// Whether a poll should be requested now.
    pub(super) is_due: bool,
}

impl Pacing {
    /// Makes a pacing whose period is always `period_ns`.
    pub(super) fn new(period_ns: u64) -> Self {
        Self {
            shortest_ns: period_ns,
            longest_ns: period_ns,
            last_poll_ns: 0,
            was_flushed: false,
            demanded_ns: 0,
            period_start_ns: 0,
            is_poll_requested: false,
            extension_ns: 0,
            must_wake_agent: false,
        }
    }

    pub(super) fn set_longest_period(&mut self, period_ns: u64) {
        self.longest_ns = period_ns.max(self.shortest_ns);
    }

    pub(super) fn last_poll_ns(&self) -> u64 {
        self.last_poll_ns
    }

    /// Whether the agent has been told to wait for longer than the shortest period.
    pub(super) fn is_slow(&self) -> bool {
        self.extension_ns > 0
    }

    /// The time after the last poll until which a reader sees running time.
    pub(super) fn grace_until_ns(&self) -> u64 {
        let grace_ns = self.shortest_ns.saturating_mul(GRACE_POLLS);
        let grace_ns = grace_ns.saturating_add(self.extension_ns);
        self.last_poll_ns.saturating_add(grace_ns)
    }

    /// The time without a poll after which the agent is stalled.
    pub(super) fn stall_ns(&self) -> u64 {
        let stall_ns = self.shortest_ns.saturating_mul(STALL_POLLS);
        stall_ns.max(MIN_STALL_NS).saturating_add(self.extension_ns)
    }

    /// The limits of the interval that began at the last poll. An event that is scheduled in during
    /// a long interval must not take the work of all that time.
    pub(super) fn interval_limits(&self) -> IntervalLimits {
        let stall_ns = self.stall_ns();
        let max_lead_ns = if self.is_slow() {
            self.shortest_ns.saturating_mul(GRACE_POLLS)
        } else {
            stall_ns
        };
        IntervalLimits {
            max_lead_ns,
            stall_ns,
        }
    }

    /// Records a poll, or a start of the counters.
    pub(super) fn record_poll(&mut self, time_ns: u64, was_flushed: bool) {
        let keeps_schedule =
            self.is_poll_requested && self.is_on_time(time_ns, self.period_start_ns);
        if !keeps_schedule {
            self.period_start_ns = time_ns;
        }
        self.is_poll_requested = false;
        self.last_poll_ns = time_ns;
        self.was_flushed = was_flushed;
        self.extension_ns = 0;
    }

    /// Records that the counters have begun to run, which counts as a demand.
    pub(super) fn record_first_start(&mut self, time_ns: u64) {
        self.record_poll(time_ns, false);
        self.record_demand();
    }

    pub(super) fn record_demand(&mut self) {
        if self.is_slow() && self.demanded_ns != self.last_poll_ns {
            self.must_wake_agent = true;
        }
        self.demanded_ns = self.last_poll_ns;
    }

    pub(super) fn record_read(&mut self, now: u64) {
        let is_recent = now.saturating_sub(self.last_poll_ns) < self.shortest_ns;
        if !(self.was_flushed && is_recent) {
            self.record_demand();
        }
    }

    /// Returns whether the agent must be woken, and forgets that.
    pub(super) fn take_wake_up(&mut self) -> bool {
        core::mem::take(&mut self.must_wake_agent)
    }

    /// Whether `time_ns` is at most a little later than `due_ns`.
    fn is_on_time(&self, time_ns: u64, due_ns: u64) -> bool {
        time_ns <= due_ns.saturating_add(self.shortest_ns / 2)
    }

    /// Plans the next poll for an agent that would poll by itself at `deadline_ns`.
    pub(super) fn next_poll(&mut self, deadline_ns: u64, now: u64) -> NextPoll {
        let quiet_ns = self.last_poll_ns.saturating_sub(self.demanded_ns);
        let period_ns = (quiet_ns / QUIET_TIME_PER_PERIOD).max(self.shortest_ns);
        let period_ns = period_ns.min(self.longest_ns);
        let due_ns = self.period_start_ns.saturating_add(period_ns);

        // An agent that keeps about this pace by itself is left to it.
        let keeps_pace = self.is_on_time(deadline_ns, due_ns);
        let wake_ns = if keeps_pace { deadline_ns } else { due_ns };
        let wait_ns = wake_ns.saturating_sub(self.last_poll_ns).min(period_ns);
        let extension_ns = wait_ns.saturating_sub(self.shortest_ns);
        self.extension_ns = self.extension_ns.max(extension_ns);

        let is_due = !keeps_pace && due_ns <= now;
        if is_due {
            // The next period begins already, so a poll that is refused is not asked for at once.
            let is_on_time = self.is_on_time(now, due_ns);
            self.period_start_ns = if is_on_time { due_ns } else { now };
            self.is_poll_requested = true;
        }
        NextPoll { wake_ns, is_due }
    }
}
