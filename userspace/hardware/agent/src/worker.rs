//! The loop that serves one GPU: it follows the plan, polls the counters, and recovers from faults.
//!
//! | State | Holds the GPU | Left when |
//! |---|---|---|
//! | `Idle` | No | The plan has a counter |
//! | `Counting` | Yes | The plan is empty, or there is a fault |
//! | `AwaitingLateJob` | Yes | The job that timed out ends, or is given up |
//! | `BackingOff` | No | The delay is over, or the plan is empty |
//! | `Halted` | No | Never |

use gpmu_uapi::now_ns;
use pmu_core::cause::Cause;
use pmu_core::counter::CounterSet;
use pmu_core::protocol::{CounterList, Counts, Generation, Reader, Update, encode_counter};

use crate::backoff::{FaultStreak, SessionLogLimit, Suspicion};
use crate::clock::NS_PER_MS;
use crate::config::{Config, Settings};
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::link::Link;
use crate::power::PowerAction;
use crate::session::Session;
use crate::snapshot::{self, Interval, Overflow};

const NO_DEADLINE: u64 = u64::MAX;
/// A late job is given this many time-outs, which is longer than amdgpu needs to declare a hang.
const TIMEOUTS_BEFORE_GIVING_UP: u64 = 15;

enum State {
    /// No event is open. The worker holds nothing, and does not wake.
    Idle,
    Counting {
        session: Box<Session>,
        next_poll_ns: u64,
    },
    /// A job has timed out. Nothing is submitted until it ends.
    AwaitingLateJob {
        session: Box<Session>,
        give_up_ns: u64,
    },
    /// There was a fault. The worker holds nothing until it tries again.
    BackingOff { cause: Cause, retry_ns: u64 },
    /// One of the worker's jobs may have hung the GPU, so it submits no more.
    Halted,
}

impl State {
    /// Returns why nothing can be counted in this state, if a fault is the reason.
    fn fault_cause(&self) -> Option<Cause> {
        match self {
            State::Idle | State::Counting { .. } => None,
            State::AwaitingLateJob { .. } => Some(Cause::TimedOut),
            State::BackingOff { cause, .. } => Some(*cause),
            State::Halted => Some(Cause::Halted),
        }
    }
}

/// Serves one GPU.
pub struct Worker<L> {
    gpu: Gpu,
    link: L,
    settings: Settings,
    /// The GPU that has taken this one's place, until the link has accepted it.
    replacement: Option<Gpu>,
    /// The poll period that was asked for.
    requested_period_ns: u64,
    /// The longest that the worker waits to be asked for a poll.
    period_ns: u64,
    /// The latest request, which every update acknowledges.
    generation: Generation,
    plan: CounterSet,
    /// What the sessions so far have learnt about the GPU's 32-bit counters.
    overflow: Overflow,
    faults: FaultStreak,
    session_log: SessionLogLimit,
}

impl<L: Link> Worker<L> {
    /// Returns a worker as [`with_settings`](Self::with_settings) does, with the other settings at
    /// their defaults.
    pub fn new(gpu: Gpu, link: L, config: Config, poll_ns: u64) -> Self {
        Self::with_settings(gpu, link, config.into(), poll_ns)
    }

    /// Returns a worker that polls when its link asks it to, or else every `poll_ns`. It polls more
    /// often if a 32-bit counter needs that.
    pub fn with_settings(gpu: Gpu, link: L, settings: Settings, poll_ns: u64) -> Self {
        Self {
            plan: CounterSet::new(gpu.arch()),
            gpu,
            link,
            settings,
            replacement: None,
            requested_period_ns: poll_ns,
            period_ns: poll_ns,
            generation: Generation::default(),
            overflow: Overflow::Unknown,
            faults: FaultStreak::default(),
            session_log: SessionLogLimit::default(),
        }
    }

    /// Runs until the link is disconnected, and then leaves the GPU as it found it.
    pub fn run(mut self) {
        let mut state = State::Idle;
        while let Ok(work) = self.link.wait(self.generation, self.wake_time_ns(&state)) {
            let is_new_request = work.asked != self.generation;
            let is_new_plan = work.asked.plan != self.generation.plan;
            self.generation = work.asked;
            self.plan = work.counters;
            state = self.step(state, is_new_plan);

            // Whoever made the request is waiting for an answer, even if that is an old fault.
            if is_new_request {
                if let Some(cause) = state.fault_cause() {
                    self.send_fault(cause);
                }
            }
        }
        if let State::Counting { session, .. } = state {
            self.stop_counting(session);
        }
    }

    /// Returns when the worker must act, if no request comes first.
    fn wake_time_ns(&self, state: &State) -> u64 {
        match *state {
            State::Idle | State::Halted => NO_DEADLINE,
            State::Counting { next_poll_ns, .. } => next_poll_ns,
            State::AwaitingLateJob { .. } => now_ns() + self.requested_period_ns,
            State::BackingOff { retry_ns, .. } => retry_ns,
        }
    }

    /// Does what is due in `state`, and returns the next state.
    fn step(&mut self, state: State, is_new_plan: bool) -> State {
        let now = now_ns();
        match state {
            State::Halted => State::Halted,
            State::AwaitingLateJob {
                session,
                give_up_ns,
            } => self.check_late_job(session, give_up_ns, now),

            State::Counting { session, .. } if self.plan.is_empty() => self.stop_counting(session),
            State::Counting {
                session,
                next_poll_ns,
            } if is_new_plan => self.start_counting(session, next_poll_ns),
            State::Counting {
                session,
                next_poll_ns,
            } => self.continue_counting(session, next_poll_ns),

            State::Idle | State::BackingOff { .. } if self.plan.is_empty() => {
                self.adopt_replacement();
                State::Idle
            }
            State::BackingOff { retry_ns, .. } if now < retry_ns => state,
            State::Idle | State::BackingOff { .. } => match self.open_session() {
                Ok(session) => self.start_counting(session, now),
                Err(fault) => self.handle_fault(fault, None),
            },
        }
    }

    fn check_late_job(&mut self, mut session: Box<Session>, give_up_ns: u64, now: u64) -> State {
        match session.late_job_has_finished() {
            Ok(true) if self.plan.is_empty() => self.stop_counting(session),
            Ok(true) => self.start_counting(session, now),
            Ok(false) if now < give_up_ns => State::AwaitingLateJob {
                session,
                give_up_ns,
            },
            Ok(false) => {
                let fault = Fault::new(Cause::Halted, "a job never finished");
                self.handle_fault(fault, Some(session))
            }
            Err(fault) => self.recover(fault, Some(session), Suspicion::Strong),
        }
    }

    fn open_session(&mut self) -> Result<Box<Session>, Fault> {
        self.replacement = self.gpu.rediscover()?;
        if self.replacement.is_some() {
            let detail =
                "it was replaced or partitioned anew; close its events and open them again";
            return Err(Fault::new(Cause::Gone, detail));
        }
        let session = Box::new(Session::open(&self.gpu, &self.settings, self.overflow)?);
        self.announce(&session);
        Ok(session)
    }

    /// Goes on with the GPU that has taken this one's place, now that no event is open.
    fn adopt_replacement(&mut self) {
        let Some(replacement) = self.replacement.take() else {
            return;
        };
        let is_accepted = self.link.replace_device(replacement.device());
        if is_accepted {
            self.gpu = replacement;
        }
    }

    /// Tells the operator what a new session has done about the power state, and what may spoil it.
    fn announce(&mut self, session: &Session) {
        let was_suppressing = self.session_log.is_suppressing();
        self.session_log.begin_session(now_ns());
        let mut lines = Vec::new();
        if let Some(line) = session
            .claim()
            .power_action()
            .and_then(PowerAction::announcement)
        {
            lines.push(line);
        }
        for caution in self.gpu.cautions() {
            lines.push(format!("{}; {}", caution.detail, caution.remedy));
        }

        if !self.session_log.is_suppressing() {
            for line in lines {
                self.link.log(&line);
            }
        } else if !was_suppressing && !lines.is_empty() {
            self.link
                .log("counting starts often, so the power state is logged only every ten minutes");
        }
    }

    fn close_session(&self, session: Box<Session>) {
        let took_stable_power = matches!(
            session.claim().power_action(),
            Some(PowerAction::Took { .. })
        );
        drop(session);
        if took_stable_power && !self.session_log.is_suppressing() {
            self.link.log("gave back the stable power state");
        }
    }

    /// Puts the plan on the hardware. `due_ns` is when the worker was to wake.
    fn start_counting(&mut self, mut session: Box<Session>, due_ns: u64) -> State {
        let result = self.start_plan(&mut session);
        self.period_ns = self.own_period_ns();
        self.after_job(session, result, due_ns)
    }

    /// Returns the period at which the worker polls the plan without being asked.
    fn own_period_ns(&self) -> u64 {
        let period_ns = match self.link.longest_poll_ns() {
            // The link asks for each poll, and this is only in case it does not.
            Some(longest_ns) => longest_ns.saturating_mul(2),
            None => self.requested_period_ns,
        };
        match snapshot::longest_safe_period_ns(&self.plan, self.gpu.arch()) {
            Some(safe_period_ns) => period_ns.min(safe_period_ns),
            None => period_ns,
        }
    }

    /// Polls the plan that is running. `due_ns` is when the worker was to wake.
    fn continue_counting(&mut self, mut session: Box<Session>, due_ns: u64) -> State {
        let result = self.poll(&mut session);
        self.after_job(session, result, due_ns)
    }

    /// Schedules the next poll, unless the start or the poll that was due at `due_ns` has failed.
    fn after_job(
        &mut self,
        session: Box<Session>,
        result: Result<(), Fault>,
        due_ns: u64,
    ) -> State {
        self.overflow = session.overflow();
        if let Err(fault) = result {
            return self.handle_fault(fault, Some(session));
        }
        // Polls keep to a fixed schedule, but one that was early or very late begins a new one.
        let now = now_ns();
        let was_on_schedule = (due_ns..due_ns + self.period_ns).contains(&now);
        let schedule_ns = if was_on_schedule { due_ns } else { now };
        State::Counting {
            session,
            next_poll_ns: schedule_ns + self.period_ns,
        }
    }

    fn stop_counting(&mut self, mut session: Box<Session>) -> State {
        if let Err(fault) = session.stop() {
            return self.handle_fault(fault, Some(session));
        }
        self.close_session(session);
        // The protocol has no update for a stop, which is the start of the empty plan.
        self.link.send(Update::Started {
            seen: self.generation,
            at: now_ns(),
            unstable_power: false,
            counters: CounterList(&[]),
        });
        State::Idle
    }

    fn poll(&self, session: &mut Session) -> Result<(), Fault> {
        let interval = session.poll()?;
        self.send_counts(&interval, session.claim().has_unstable_power());
        if session.needs_restart(&self.plan) {
            self.start_plan(session)?;
        }
        Ok(())
    }

    /// Starts the plan, and reports both the end of the previous plan and the start of this one.
    fn start_plan(&self, session: &mut Session) -> Result<(), Fault> {
        let unstable_power = session.claim().has_unstable_power();
        let started = session.start(&self.plan)?;
        if let Some(interval) = &started.last_interval {
            self.send_counts(interval, unstable_power);
        }
        let mut words = Vec::new();
        for counter in snapshot::counters_for(&self.plan) {
            encode_counter(&mut words, counter, Ok(&[]));
        }
        self.link.send(Update::Started {
            seen: self.generation,
            at: started.start_ns,
            unstable_power,
            counters: CounterList(&words),
        });
        Ok(())
    }

    fn send_counts(&self, interval: &Interval, unstable_power: bool) {
        let mut words = Vec::with_capacity(interval.word_count());
        for counted in interval.counters() {
            // A witness that has overflowed costs no event any time.
            if counted.deltas.is_ok() || self.plan.contains(counted.counter) {
                encode_counter(&mut words, counted.counter, counted.deltas);
            }
        }
        self.link.send(Update::Counts {
            seen: self.generation,
            start: interval.start_ns,
            end: interval.end_ns,
            unstable_power,
            counts: Counts(Reader::new(&mut words)),
        });
    }

    fn send_fault(&self, cause: Cause) {
        self.link.send(Update::Fault {
            seen: self.generation,
            cause,
        });
    }

    /// Handles a fault that came while the worker's jobs had been finishing in time.
    fn handle_fault(&mut self, fault: Fault, mut session: Option<Box<Session>>) -> State {
        // After any other fault the GPU may be in trouble, or its counters may be someone else's.
        if fault.cause == Cause::PowerRefused {
            if let Some(Err(worse_fault)) = session.as_deref_mut().map(Session::stop) {
                return self.recover(worse_fault, session, Suspicion::Slight);
            }
        }
        self.recover(fault, session, Suspicion::Slight)
    }

    /// Reports a fault, and decides when it is safe to go on. `suspicion` applies if the fault is a
    /// reset of this GPU.
    fn recover(
        &mut self,
        fault: Fault,
        session: Option<Box<Session>>,
        suspicion: Suspicion,
    ) -> State {
        let now = now_ns();
        let is_bystander = session.as_deref().is_some_and(Session::is_bystander);
        if fault.cause == Cause::Reset && !is_bystander {
            self.faults.record(&fault, suspicion, now);
        } else {
            self.faults.record(&fault, Suspicion::None, now);
        }
        if !self.faults.is_repeating() {
            self.link.log(&fault.detail);
        }
        let cause = if self.faults.has_too_many_resets() {
            Cause::Halted
        } else {
            fault.cause
        };
        self.send_fault(cause);

        // Without the stable power state, the GPU itself clears its counters whenever it sleeps.
        let may_have_slept = session
            .as_deref()
            .is_some_and(|session| session.claim().has_unstable_power());
        if let Some(session) = session {
            if cause == Cause::TimedOut {
                let timeout_ns = u64::from(self.settings.config.timeout_ms) * NS_PER_MS;
                return State::AwaitingLateJob {
                    session,
                    give_up_ns: now + TIMEOUTS_BEFORE_GIVING_UP * timeout_ns,
                };
            }
            self.close_session(session);
        }
        if cause == Cause::Halted {
            return State::Halted;
        }
        let is_other_profiler = cause == Cause::Clobbered && !may_have_slept;
        State::BackingOff {
            cause,
            retry_ns: now + self.faults.retry_delay_ns(is_other_profiler),
        }
    }
}
