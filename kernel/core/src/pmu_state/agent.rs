//! The work that a [`PmuState`] gives the agent, and the waits for its answers.

use super::super::cause::Cause;
use super::super::event_table::EventStorage;
use super::super::protocol::{Device, Generation, Work};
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

    /// The numbers of the latest plan and flush. The agent has work whenever they change.
    pub fn requested(&self) -> Generation {
        self.requested
    }

    /// What the agent should be doing.
    pub fn work(&self) -> Work {
        Work {
            asked: self.requested,
            counters: *self.plan.counters(),
        }
    }

    /// Asks the agent for a poll at once.
    pub fn flush(&mut self) -> WaitFor {
        self.request_poll();
        self.caller_flush = self.requested.flush;
        WaitFor::Flush(self.requested.flush)
    }

    fn request_poll(&mut self) {
        self.requested.flush = self.requested.flush.saturating_add(1);
    }

    /// Sets the pace of an agent that is waiting for work, and that would poll by itself at
    /// `deadline_ns`. If a poll is due well before that, this asks for it as a flush would.
    ///
    /// Returns the time at which the wait should end. Call this again when the agent is woken.
    pub fn pace(&mut self, deadline_ns: u64, now: u64) -> u64 {
        if self.running.is_empty() {
            return deadline_ns;
        }
        let next_poll = self.pacing.next_poll(deadline_ns, now);
        if next_poll.is_due {
            self.request_poll();
        }
        next_poll.wake_ns
    }

    /// [Paces](Self::pace) an agent that has `seen` this plan and flush, and returns the time at
    /// which to wake it. Returns `None` if it should not sleep, because it has work or its deadline
    /// has come.
    pub fn plan_sleep(&mut self, seen: Generation, deadline_ns: u64, now: u64) -> Option<u64> {
        let wake_ns = self.pace(deadline_ns, now);
        let has_work = self.requested != seen || now >= deadline_ns;
        (!has_work).then_some(wake_ns)
    }

    /// Whether a read has made the next poll due sooner, so that the caller must wake the agent.
    /// This is true only once for each such change.
    pub fn take_wake_up(&mut self) -> bool {
        self.pacing.take_wake_up()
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
        if self.plan.counters().is_empty() {
            // There is nothing to poll.
            return Some(Ok(()));
        }
        match self.fault {
            Some(fault) => Some(Err(fault.cause)),
            None if self.acked.flush >= flush => Some(Ok(())),
            None => None,
        }
    }
}
