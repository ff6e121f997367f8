//! Keeps a worker that runs for months from retrying too eagerly, and from flooding the log.

use crate::clock::NS_PER_MS;
use crate::fault::Fault;

/// Faults that are closer together than this belong to one streak.
const STREAK_GAP_NS: u64 = 60_000 * NS_PER_MS;
/// With more [`Suspicion`] than this in a streak, the polls themselves may be resetting the GPU.
const MAX_SUSPICION: u32 = 3;

/// How likely it is that one of the agent's jobs has caused a reset. KFD blames nobody.
#[derive(Clone, Copy)]
pub(crate) enum Suspicion {
    /// The fault is no reset, or that of another GPU.
    None = 0,
    /// The GPU was reset, while the agent's jobs had been finishing in time.
    Slight = 1,
    /// The GPU was reset while one of the agent's jobs was late.
    Strong = 2,
}

/// A delay that doubles each time that the same fault comes again.
struct RetryDelay {
    first_ns: u64,
    max_doublings: u32,
}

/// From 0.1 s to 1.6 s.
const DEFAULT_DELAY: RetryDelay = RetryDelay {
    first_ns: 100 * NS_PER_MS,
    max_doublings: 4,
};

/// From 0.5 s to 32 s. Each restart spoils another profiler's run, so the agent gives way to that
/// profiler for longer.
const CLOBBERED_DELAY: RetryDelay = RetryDelay {
    first_ns: 500 * NS_PER_MS,
    max_doublings: 6,
};

/// The faults that a GPU has had recently.
#[derive(Default)]
pub(crate) struct FaultStreak {
    last_fault_ns: u64,
    last_detail: Option<String>,
    /// How many times in a row the last fault has happened.
    repeats: u32,
    suspicion: u32,
}

impl FaultStreak {
    pub(crate) fn record(&mut self, fault: &Fault, suspicion: Suspicion, now_ns: u64) {
        if now_ns - self.last_fault_ns > STREAK_GAP_NS {
            *self = Self::default();
        }
        self.last_fault_ns = now_ns;
        if self.last_detail.as_ref() != Some(&fault.detail) {
            self.last_detail = Some(fault.detail.clone());
            self.repeats = 0;
        }
        self.repeats += 1;
        self.suspicion += suspicion as u32;
    }

    /// Whether the last fault was the same as the one before it, and so need not be logged.
    pub(crate) fn is_repeating(&self) -> bool {
        self.repeats > 1
    }

    /// Whether the GPU has been reset so often that the agent may be the reason.
    pub(crate) fn has_too_many_resets(&self) -> bool {
        self.suspicion > MAX_SUSPICION
    }

    /// Returns how long to wait after the last fault, which may have been another profiler's doing.
    pub(crate) fn retry_delay_ns(&self, is_other_profiler: bool) -> u64 {
        let delay = if is_other_profiler {
            CLOBBERED_DELAY
        } else {
            DEFAULT_DELAY
        };
        let doublings = self.repeats.saturating_sub(1).min(delay.max_doublings);
        delay.first_ns << doublings
    }
}

/// About this many sessions in a row are logged before the limit takes effect.
const SESSION_LOG_BURST: u64 = 50;
/// Under the limit, one session is logged in each such time.
const SESSION_LOG_INTERVAL_NS: u64 = 600_000 * NS_PER_MS;

/// Limits how many sessions are logged. A monitor that counts in short windows opens a session
/// every few seconds.
///
/// This is a leaky bucket: each logged session adds an interval, and the passing time drains it.
#[derive(Default)]
pub(crate) struct SessionLogLimit {
    /// When the bucket will be empty.
    drained_ns: u64,
    is_suppressing: bool,
}

impl SessionLogLimit {
    /// Decides whether the session that begins now is logged.
    pub(crate) fn begin_session(&mut self, now_ns: u64) {
        let capacity_ns = SESSION_LOG_BURST * SESSION_LOG_INTERVAL_NS;
        self.is_suppressing = self.drained_ns > now_ns + capacity_ns;
        if !self.is_suppressing {
            self.drained_ns = self.drained_ns.max(now_ns) + SESSION_LOG_INTERVAL_NS;
        }
    }

    /// Whether the latest session goes unlogged.
    pub(crate) fn is_suppressing(&self) -> bool {
        self.is_suppressing
    }
}
