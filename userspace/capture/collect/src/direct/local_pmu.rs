//! One GPU's PMU inside this process. The agent's worker reaches it as a [`Link`], and the
//! collector as a [`Group`].

use std::sync::Arc;
use std::time::Duration;

use gpmu_agent::{Disconnected, Link};
use gpmu_uapi::now_ns;
use parking_lot::{Condvar, Mutex};
use pmu_core::cause::Cause;
use pmu_core::format::Encoding;
use pmu_core::pmu_state::{AGENT_TIMEOUT_NS, WaitFor};
use pmu_core::protocol::{FullStatus, Generation, PmuName, Update, Work};

use super::scheduler::{GroupId, PollPeriods, Scheduler};
use crate::error::Error;
use crate::source::{Group, Pmu, Times};

/// Takes the lines that the module would put in the kernel's log.
pub(super) type Log = Arc<dyn Fn(&str) + Send + Sync>;

struct LocalState {
    scheduler: Scheduler,
    /// Whether the worker has been told to end.
    shut_down: bool,
}

/// What the worker of one GPU shares with those who count on that GPU.
pub(super) struct LocalPmu {
    name: PmuName,
    periods: PollPeriods,
    state: Mutex<LocalState>,
    /// Wakes the worker, which may have a new plan or flush.
    work_arrived: Condvar,
    /// Wakes those who wait for the worker.
    worker_replied: Condvar,
    log: Log,
}

impl LocalPmu {
    pub(super) fn new(pmu: Pmu, periods: PollPeriods, log: Log) -> Self {
        Self {
            name: pmu.name,
            periods,
            state: Mutex::new(LocalState {
                scheduler: Scheduler::new(pmu.device, periods),
                shut_down: false,
            }),
            work_arrived: Condvar::new(),
            worker_replied: Condvar::new(),
            log,
        }
    }

    /// Changes the scheduler, and wakes the worker to see whether that gives it work.
    fn change<R>(&self, change: impl FnOnce(&mut Scheduler) -> R) -> R {
        let result = change(&mut self.state.lock().scheduler);
        self.work_arrived.notify_one();
        result
    }

    /// Waits until the worker has started a plan or made a poll, or has failed to.
    fn wait_for(&self, request: WaitFor) -> Result<(), Cause> {
        let mut state = self.state.lock();
        self.worker_replied.wait_while_for(
            &mut state,
            |state| state.scheduler.pmu.outcome(request).is_none(),
            Duration::from_nanos(AGENT_TIMEOUT_NS),
        );
        let outcome = state.scheduler.pmu.outcome(request);
        outcome.unwrap_or(Err(Cause::Stalled))
    }

    pub(super) fn status(&self) -> FullStatus {
        self.state.lock().scheduler.pmu.full_status(now_ns())
    }

    /// Opens a group, and waits until the GPU runs a plan for it.
    pub(super) fn open(
        self: &Arc<Self>,
        events: &[Encoding],
        pinned: bool,
    ) -> Result<LocalGroup, Error> {
        let opened = self
            .change(|scheduler| scheduler.open(events, pinned))
            .map_err(|refusal| Error::Event(refusal.to_string()))?;
        // The handle exists before the wait, so that a failed wait closes the events.
        let group = LocalGroup {
            pmu: self.clone(),
            id: opened.id,
        };
        if let Some(plan) = opened.wait_for {
            self.wait_for(plan).map_err(|cause| Error::Cannot {
                pmu: self.name,
                cause,
            })?;
        }
        Ok(group)
    }

    /// Asks for a poll, and waits for it.
    pub(super) fn flush(&self) -> Result<(), Cause> {
        let poll = self.change(|scheduler| scheduler.pmu.flush());
        self.wait_for(poll)
    }

    /// Tells the worker to end.
    pub(super) fn shut_down(&self) {
        self.state.lock().shut_down = true;
        self.work_arrived.notify_one();
    }
}

/// The worker's connection to its PMU.
pub(super) struct LocalLink {
    pub(super) pmu: Arc<LocalPmu>,
}

impl Link for LocalLink {
    fn wait(&self, seen: Generation, deadline_ns: u64) -> Result<Work, Disconnected> {
        let mut state = self.pmu.state.lock();
        while !state.shut_down {
            let now = now_ns();
            let Some(wake_ns) = state.scheduler.pmu.plan_sleep(seen, deadline_ns, now) else {
                break;
            };
            let sleep = Duration::from_nanos(wake_ns.saturating_sub(now));
            self.pmu.work_arrived.wait_for(&mut state, sleep);
        }
        // The worker wakes at every poll, so it can stand in for perf's multiplexing timer.
        state.scheduler.rotate_if_due(now_ns());
        if state.shut_down {
            return Err(Disconnected);
        }
        Ok(state.scheduler.pmu.work())
    }

    fn longest_poll_ns(&self) -> Option<u64> {
        Some(self.pmu.periods.longest_ns)
    }

    fn send(&self, update: Update<'_>) {
        let mut state = self.pmu.state.lock();
        let received = state.scheduler.pmu.receive(update, now_ns());
        drop(state);
        self.pmu.worker_replied.notify_all();
        // A cause of lost time is not logged, because it reaches the user with the counts.
        if let Err(malformed) = received {
            self.log(&format!("counts were thrown away: {malformed}"));
        }
    }

    fn log(&self, line: &str) {
        (self.pmu.log)(&format!("{}: {line}", self.pmu.name));
    }
}

/// An open group. Dropping it closes its events.
pub(super) struct LocalGroup {
    pmu: Arc<LocalPmu>,
    id: GroupId,
}

impl Group for LocalGroup {
    fn enable(&self) -> Result<(), Error> {
        self.pmu
            .change(|scheduler| scheduler.enable(self.id, now_ns()));
        Ok(())
    }

    fn read(&self) -> Result<(Times, Vec<u64>), Error> {
        let mut state = self.pmu.state.lock();
        let totals = state.scheduler.read(self.id, now_ns());
        if state.scheduler.pmu.take_wake_up() {
            self.pmu.work_arrived.notify_one();
        }
        Ok(totals)
    }
}

impl Drop for LocalGroup {
    fn drop(&mut self) {
        self.pmu
            .change(|scheduler| scheduler.close(self.id, now_ns()));
    }
}
