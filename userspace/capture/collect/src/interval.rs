//! What happened on one GPU between two reads, and what that means for each count.
//!
//! perf's times run from read to read, but its counts run from poll to poll. The collector asks for
//! a poll just before each read, so the two differ only by a short lag:
//!
//! ```text
//!    poll   read                        poll   read
//! ----|------|---------------------------|------|---->
//!     |<lag >|                           |<lag >|
//!     |<---------- the counts ---------->|
//!            |<-------- time_enabled ---------->|
//! ```
//!
//! If nothing interrupted counting, the interval is taken to be the one from poll to poll, and its
//! counts are exact. Otherwise perf's times stand, and the counts are scaled.

use gpmu_metrics::status::Causes;
use gpmu_metrics::{Reason, Status};
use pmu_core::cause::Cause;
use pmu_core::protocol;

use crate::event::Event;
use crate::source::Times;

/// The state of one GPU at a read, where one interval ends and the next begins.
#[derive(Clone, Copy)]
pub(crate) struct Boundary {
    pub(crate) pmu_status: protocol::Status,
    /// How many polls so far have had silent shader counters.
    pub(crate) silent_polls: u64,
    /// What kept the poll that was asked for from coming, if anything did.
    pub(crate) flush_failure: Option<Cause>,
    /// Whether the counts are known to be those of the poll that `pmu_status` names.
    pub(crate) counts_match_poll: bool,
    /// The time of the read, on the monotonic clock.
    pub(crate) read_ns: u64,
}

impl Boundary {
    fn fault(&self) -> Option<Cause> {
        self.pmu_status.fault.or(self.flush_failure)
    }

    /// The time up to which the counts go, if it is known.
    pub(crate) fn polled_ns(&self) -> Option<u64> {
        let is_known = self.counts_match_poll && self.fault().is_none();
        is_known.then_some(self.pmu_status.polled_ns)
    }

    /// How long after the poll the read came.
    fn lag_ns(&self) -> u64 {
        self.read_ns.saturating_sub(self.pmu_status.polled_ns)
    }
}

/// The time between two reads of one GPU.
pub(crate) struct Interval {
    /// Whether the GPU counts without the stable power state.
    unstable_power: bool,
    /// Whether shader counters stayed at 0 in a poll while waves ran.
    was_silent: bool,
    /// All that interrupted counting.
    causes: Causes,
    /// The time from poll to poll, if both are known.
    poll_to_poll_ns: Option<u64>,
    /// The lags of the two reads together.
    lag_ns: u64,
}

impl Interval {
    pub(crate) fn between(start: Boundary, end: Boundary) -> Self {
        let occurred = end.pmu_status.tally.since(start.pmu_status.tally);
        let causes = occurred
            .chain(start.fault())
            .chain(end.pmu_status.fault)
            .chain(end.flush_failure)
            .collect();
        let poll_to_poll_ns = match (start.polled_ns(), end.polled_ns()) {
            (Some(start_ns), Some(end_ns)) => end_ns.checked_sub(start_ns),
            _ => None,
        };
        Self {
            unstable_power: end.pmu_status.unstable_power,
            was_silent: end.silent_polls != start.silent_polls,
            causes,
            poll_to_poll_ns,
            lag_ns: start.lag_ns() + end.lag_ns(),
        }
    }

    /// The times of a group in this interval, from perf's times at its start and its end.
    pub(crate) fn times(&self, start: Times, end: Times) -> Times {
        let perfs = Times {
            enabled_ns: end.enabled_ns.saturating_sub(start.enabled_ns),
            running_ns: end.running_ns.saturating_sub(start.running_ns),
        };
        if perfs.running_ns == 0 {
            return perfs;
        }
        let lost_ns = perfs.lost_ns();
        let length_ns = self.poll_to_poll_ns.unwrap_or(perfs.enabled_ns);
        // Either the group has lost nothing to the causes, or the lag explains the whole
        // difference.
        if lost_ns == 0 || (self.causes.is_empty() && lost_ns <= self.lag_ns) {
            return Times {
                enabled_ns: length_ns,
                running_ns: length_ns,
            };
        }
        // A restart leaves a short gap, but the counts still run from poll to poll.
        if self.causes == Causes::from(Cause::Restarted) && lost_ns < length_ns / 2 {
            return Times {
                enabled_ns: length_ns,
                running_ns: length_ns - lost_ns,
            };
        }
        perfs
    }

    /// Explains why a group with these times lost some or all of the interval.
    fn reason_for_lost_time(&self, times: Times) -> Reason {
        let mut causes = self.causes;
        if causes.contains(Cause::Multiplexed) {
            // Multiplexing restarts the counters, which needs no mention of its own.
            causes.remove(Cause::Restarted);
        }
        if !causes.is_empty() {
            Reason::Interrupted(causes)
        } else if self.was_silent {
            self.reason_for_silence()
        } else if times.running_ns == 0 {
            Reason::NoPoll
        } else {
            Reason::LostBeforeInterval
        }
    }

    fn reason_for_silence(&self) -> Reason {
        if self.unstable_power {
            Reason::UnstablePower
        } else {
            Reason::HiddenWaves
        }
    }

    /// The status of what `event` counted in this interval.
    pub(crate) fn status(&self, event: &Event, count: u64, times: Times) -> Status {
        // The module takes the time of a silent poll off the events that it made read 0.
        let may_have_missed_waves = count == 0 || times.lost_ns() > 0;
        let can_be_gated = self.unstable_power && event.needs_stable_power();
        let can_be_silent = can_be_gated || event.selection.counter.block.is_windowed();
        if self.was_silent && can_be_silent && may_have_missed_waves {
            return Status::Suspect(self.reason_for_silence());
        }
        let may_be_gated = count == 0 && can_be_gated;
        // The module gives such a zero no running time, so it would otherwise look unpolled.
        if may_be_gated && self.causes.is_empty() {
            return Status::Suspect(Reason::UnstablePower);
        }
        let mut status = times.coverage().status(|| self.reason_for_lost_time(times));
        if may_be_gated {
            status.lower_to(Status::Suspect(Reason::UnstablePower));
        }
        if count == 0 && event.may_be_fused_off() {
            status.lower_to(Status::Suspect(Reason::MaybeFusedOff));
        }
        status
    }
}
