//! The agent's side of a [`PmuState`]: the work that the agent is given, and the updates that it
//! sends back.

use core::ops::Range;

use super::super::cause::Cause;
use super::super::event_table::EventStorage;
use super::super::poll::Poll;
use super::super::protocol::{CounterList, Counts, Device, Generation, Malformed, Update, Work};
use super::{Fault, PmuState};

/// An answer of the agent that a caller waits for, with [`PmuState::outcome`].
#[derive(Clone, Copy, Debug)]
pub enum WaitFor {
    /// The plan with this number, or a later one, is running.
    Plan(u64),
    /// A poll that began after the flush with this number has been counted.
    Flush(u64),
}

impl<S: EventStorage> PmuState<S> {
    /// Lets a new agent take over, and returns whether its description of the GPU is accepted. The
    /// GPU may change shape only while no event is open.
    pub fn attach(&mut self, device: Device) -> bool {
        let may_change_shape = self.events.is_empty() && device.is_same_gpu(&self.device);
        if device != self.device && !may_change_shape {
            return false;
        }
        self.device = device;
        self.fault = None;
        self.acked.plan = 0;
        true
    }

    /// Records that the agent is gone. Time is lost until another agent has started the plan.
    pub fn detach(&mut self) {
        self.fail(Cause::NoAgent, self.requested.plan);
    }

    fn fail(&mut self, cause: Cause, plan: u64) {
        self.fault = Some(Fault { cause, plan });
        self.running = self.no_counters();
        self.cause_counts.increment(cause);
    }

    /// The numbers of the latest plan and flush. The agent has work whenever they change.
    pub fn requested(&self) -> Generation {
        self.requested
    }

    /// What the agent should be doing.
    pub fn work(&self) -> Work {
        Work {
            asked: self.requested,
            counters: self.plan,
        }
    }

    /// Asks the agent for a poll at once.
    pub fn flush(&mut self) -> WaitFor {
        self.requested.flush += 1;
        WaitFor::Flush(self.requested.flush)
    }

    /// Tells how a wait has ended, or returns `None` if the caller must go on waiting.
    pub fn outcome(&self, wait_for: WaitFor) -> Option<Result<(), Cause>> {
        let has_no_agent = |fault: Fault| fault.cause == Cause::NoAgent;
        if self.fault.is_some_and(has_no_agent) {
            return Some(Err(Cause::NoAgent));
        }
        match wait_for {
            WaitFor::Plan(plan) => self.plan_outcome(plan),
            WaitFor::Flush(flush) => self.flush_outcome(flush),
        }
    }

    fn plan_outcome(&self, plan: u64) -> Option<Result<(), Cause>> {
        match self.fault {
            Some(fault) if fault.plan >= plan => Some(Err(fault.cause)),
            // The fault is that of an earlier plan, and this one may still succeed.
            Some(_) => None,
            None if self.acked.plan >= plan => Some(Ok(())),
            None => None,
        }
    }

    fn flush_outcome(&self, flush: u64) -> Option<Result<(), Cause>> {
        if self.plan.is_empty() {
            // There is nothing to poll.
            return Some(Ok(()));
        }
        match self.fault {
            Some(fault) => Some(Err(fault.cause)),
            None if self.acked.flush >= flush => Some(Ok(())),
            None => None,
        }
    }

    /// Takes an update from the agent. An update that is impossible changes no total.
    ///
    /// If the update reports a loss whose cause differs from the last one, that cause is returned,
    /// for the log.
    pub fn receive(&mut self, update: Update<'_>, now: u64) -> Result<Option<Cause>, Malformed> {
        let result = self.apply(update, now);
        if result.is_err() {
            self.cause_counts.increment(Cause::Nonsense);
        }
        result
    }

    fn apply(&mut self, update: Update<'_>, now: u64) -> Result<Option<Cause>, Malformed> {
        let generation = update.generation();
        if generation.plan > self.requested.plan || generation.flush > self.requested.flush {
            return Err(Malformed(
                "it answers a plan or flush that was never asked for",
            ));
        }
        match update {
            Update::Fault { cause, .. } => {
                let is_new = self.fault.is_none_or(|fault| fault.cause != cause);
                self.fail(cause, generation.plan);
                Ok(is_new.then_some(cause))
            }
            Update::Started {
                at,
                unstable_power,
                counters,
                ..
            } => {
                self.apply_start(counters, at, now)?;
                self.acked = generation;
                if !self.running.is_empty() {
                    self.unstable_power = unstable_power;
                }
                Ok(None)
            }
            Update::Counts {
                start,
                end,
                unstable_power,
                counts,
                ..
            } => {
                let new_loss = self.apply_counts(counts, start..end, now)?;
                self.acked.flush = generation.flush;
                self.unstable_power = unstable_power;
                Ok(new_loss)
            }
        }
    }

    /// Records that the hardware has been running `counters` since `start_ns`.
    fn apply_start(
        &mut self,
        counters: CounterList<'_>,
        start_ns: u64,
        now: u64,
    ) -> Result<(), Malformed> {
        let running = counters.decode(self.device.topology.arch())?;
        self.check_times(start_ns, start_ns, now)?;

        if !self.running.is_empty() && !running.is_empty() {
            self.cause_counts.increment(Cause::Restarted);
        }
        self.running = running;
        self.last_poll_ns = start_ns;
        self.fault = None;
        Ok(())
    }

    /// Hands the counts of one poll to the events. Returns the reason why the poll lacks a counter,
    /// unless the poll before it had the same reason.
    fn apply_counts(
        &mut self,
        counts: Counts<'_>,
        interval: Range<u64>,
        now: u64,
    ) -> Result<Option<Cause>, Malformed> {
        self.check_times(interval.start, interval.end, now)?;
        let mut poll = Poll::new(interval.clone());
        poll.read(counts, &self.device.topology, &self.running)?;

        poll.distribute(&mut self.events, self.stall_ns);
        self.last_poll_ns = interval.end;
        if interval.end - interval.start > self.stall_ns {
            self.cause_counts.increment(Cause::Stalled);
        }

        let loss = poll.loss();
        if let Some(cause) = loss {
            self.cause_counts.increment(cause);
        }
        let previous_loss = core::mem::replace(&mut self.last_poll_loss, loss);
        Ok(if loss == previous_loss { None } else { loss })
    }

    /// Checks that an interval lies between the last poll and the present.
    fn check_times(&self, start_ns: u64, end_ns: u64, now: u64) -> Result<(), Malformed> {
        if self.last_poll_ns <= start_ns && start_ns <= end_ns && end_ns <= now {
            Ok(())
        } else {
            Err(Malformed(
                "its times overlap an earlier poll or lie in the future",
            ))
        }
    }
}
