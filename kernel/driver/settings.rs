// SPDX-License-Identifier: MIT

//! The module's parameters.

use kernel::prelude::*;

use crate::sys::c;

const NS_PER_MS: u64 = 1_000_000;
const MAX_POLL_MS: u32 = 1000;
const MAX_LOAD_WAIT_MS: u32 = 60_000;

/// The module's parameters, as they were when it was loaded.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    /// The time between two polls of the counters.
    pub(crate) poll_ms: u32,
    /// The time to which that grows while no event is read or scheduled.
    pub(crate) max_poll_ms: u32,
    /// How long loading waits for the agent to report the GPUs.
    pub(crate) load_wait_ms: u32,
    /// Whether loading starts the agent.
    pub(crate) start_agent: bool,
    /// The CPU that holds the events, while it is online.
    pub(crate) preferred_cpu: u32,
    /// Whether to log every event and plan.
    pub(crate) debug: bool,
}

impl From<c::shim_parameters> for Settings {
    fn from(parameters: c::shim_parameters) -> Self {
        Self {
            poll_ms: parameters.poll_ms,
            max_poll_ms: parameters.max_poll_ms.max(parameters.poll_ms),
            load_wait_ms: parameters.load_wait_ms,
            start_agent: parameters.start_agent != 0,
            preferred_cpu: parameters.cpu,
            debug: parameters.debug != 0,
        }
    }
}

impl Settings {
    /// Fails, with a line in the log, if a parameter is out of range.
    pub(super) fn validate(&self) -> Result {
        let has_valid_periods = self.poll_ms >= 1 && self.max_poll_ms <= MAX_POLL_MS;
        if !has_valid_periods || self.load_wait_ms > MAX_LOAD_WAIT_MS {
            pr_err!(
                "poll_ms and max_poll_ms must be 1 to {}, and load_wait_ms at most {}\n",
                MAX_POLL_MS,
                MAX_LOAD_WAIT_MS
            );
            return Err(EINVAL);
        }
        Ok(())
    }

    pub(super) fn poll_ns(&self) -> u64 {
        u64::from(self.poll_ms) * NS_PER_MS
    }

    pub(super) fn max_poll_ns(&self) -> u64 {
        u64::from(self.max_poll_ms) * NS_PER_MS
    }

    pub(super) fn load_wait_ns(&self) -> u64 {
        u64::from(self.load_wait_ms) * NS_PER_MS
    }
}
