//! The loop that serves one GPU: follow the plan, poll, and deal with faults.

use gpmu_uapi::now_ns;
use pmu_core::cause::Cause;
use pmu_core::counter::CounterSet;
use pmu_core::protocol::{CounterList, Counts, Reader, Seen, Update, Work, encode_counter};

use crate::config::Config;
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::session::Session;
use crate::snapshot::{self, Interval, Overflow};

const MS: u64 = 1_000_000;
const NEVER: u64 = u64::MAX;
/// A late job is given this many time-outs, which is longer than amdgpu needs to declare a hang.
const TIMEOUTS_BEFORE_GIVING_UP: u64 = 15;
/// Faults that are closer together than this belong to one streak.
const QUIET_NS: u64 = 60_000 * MS;
/// After this many resets in a streak, the polls themselves are under suspicion.
const MOST_RESETS: u32 = 3;
/// So many sessions in a row are logged, and after that one in each such time.
const LOGGED_SESSIONS: u64 = 50;
const SESSION_LOG_NS: u64 = 600_000 * MS;

/// The other side has gone, and the worker should end.
#[derive(Clone, Copy, Debug)]
pub struct Disconnected;

/// A worker's way to the ledger of its GPU.
pub trait Link {
    /// Waits until there is a plan or flush beyond `seen`, or the monotonic clock reaches `deadline_ns`.
    fn wait(&self, seen: Seen, deadline_ns: u64) -> Result<Work, Disconnected>;

    /// Delivers news. The ledger logs any that it rejects.
    fn send(&self, update: Update<'_>);

    /// Tells the operator something.
    fn log(&self, line: &str);
}

enum State {
    /// The worker holds nothing, and does not wake.
    Idle,
    Counting {
        session: Box<Session>,
        due_ns: u64,
    },
    /// A job has timed out. Nothing is submitted until it ends.
    Late {
        session: Box<Session>,
        give_up_ns: u64,
    },
    /// After a fault, it holds nothing until it tries again.
    Resting {
        cause: Cause,
        until_ns: u64,
    },
    /// One of its jobs may have hung the GPU, so it submits no more.
    Halted,
}

/// Serves one GPU.
pub struct Worker<L> {
    gpu: Gpu,
    link: L,
    config: Config,
    poll_ns: u64,
    /// That, or less if a 32-bit counter of the plan needs it.
    period_ns: u64,
    seen: Seen,
    plan: CounterSet,
    overflow: Overflow,
    /// The faults and the resets in the present streak, and the time and text of the last.
    faults: u32,
    resets: u32,
    last_fault: (u64, String),
    /// The time that the logged sessions have used up, and whether this one goes unlogged.
    logged_until: u64,
    quiet: bool,
}

impl<L: Link> Worker<L> {
    /// A worker that polls every `poll_ns`, or more often if a 32-bit counter needs that.
    pub fn new(gpu: Gpu, link: L, config: Config, poll_ns: u64) -> Self {
        let plan = CounterSet::new(gpu.device().topology.arch());
        let (seen, overflow, last_fault, logged_until, quiet) = Default::default();
        Self {
            gpu,
            link,
            config,
            poll_ns,
            period_ns: poll_ns,
            seen,
            plan,
            overflow,
            faults: 0,
            resets: 0,
            last_fault,
            logged_until,
            quiet,
        }
    }

    /// Runs until it is dismissed, and then leaves the GPU as it found it.
    pub fn run(mut self) {
        let mut state = State::Idle;
        loop {
            let deadline_ns = match state {
                State::Idle | State::Halted => NEVER,
                State::Counting { due_ns, .. } => due_ns,
                State::Late { .. } => now_ns() + self.poll_ns,
                State::Resting { until_ns, .. } => until_ns,
            };
            let Ok(work) = self.link.wait(self.seen, deadline_ns) else {
                break;
            };
            let (new_plan, news) = (work.asked.plan != self.seen.plan, work.asked != self.seen);
            (self.seen, self.plan) = (work.asked, work.counters);
            state = self.step(state, new_plan);
            // Whoever asked is waiting for an answer.
            if let Some(cause) = state.cause().filter(|_| news) {
                self.link.send(Update::Fault {
                    seen: self.seen,
                    cause,
                });
            }
        }
        if let State::Counting { session, .. } = state {
            self.finish(session);
        }
    }

    fn step(&mut self, state: State, new_plan: bool) -> State {
        let now = now_ns();
        match state {
            State::Halted => State::Halted,
            State::Late {
                mut session,
                give_up_ns,
            } => match session.has_caught_up() {
                Ok(true) if self.plan.is_empty() => self.finish(session),
                Ok(true) => self.count(session, true, now),
                Ok(false) if now < give_up_ns => State::Late {
                    session,
                    give_up_ns,
                },
                Ok(false) => self.fail(
                    Fault::new(Cause::Halted, "a job never finished"),
                    Some(session),
                ),
                Err(fault) => self.fail(fault, Some(session)),
            },
            State::Counting { session, .. } if self.plan.is_empty() => self.finish(session),
            State::Counting { session, due_ns } => self.count(session, new_plan, due_ns),
            State::Idle | State::Resting { .. } if self.plan.is_empty() => State::Idle,
            State::Resting { until_ns, .. } if now < until_ns => state,
            State::Idle | State::Resting { .. } => match self.open() {
                Ok(session) => self.count(session, true, now),
                Err(fault) => self.fail(fault, None),
            },
        }
    }

    /// A monitor that counts in short windows opens a session every few seconds, for months.
    fn may_log_session(&mut self) -> bool {
        let (now, was_quiet) = (now_ns(), self.quiet);
        self.quiet = self.logged_until > now + LOGGED_SESSIONS * SESSION_LOG_NS;
        if !self.quiet {
            self.logged_until = self.logged_until.max(now) + SESSION_LOG_NS;
        } else if !was_quiet {
            self.link
                .log("counting starts often, so the power state is logged only every ten minutes");
        }
        !self.quiet
    }

    fn open(&mut self) -> Result<Box<Session>, Fault> {
        self.gpu.relocate()?;
        let mut session = Box::new(Session::open(&self.gpu, &self.config, self.overflow)?);
        if !self.may_log_session() {
            return Ok(session);
        }
        if session.took_power() {
            self.link
                .log("took the stable power state, which fixes the clocks while events are open");
        } else if session.unstable_power() {
            self.link
                .log("counting without the stable power state, so counters may read zero");
        }
        Ok(session)
    }

    fn count(&mut self, mut session: Box<Session>, restart: bool, due_ns: u64) -> State {
        let result = self.poll(&mut session, restart);
        self.overflow = session.overflow;
        if let Err(fault) = result {
            return self.fail(fault, Some(session));
        }
        if restart {
            self.period_ns = self.poll_ns.min(snapshot::longest_period_ns(
                &self.plan,
                self.gpu.device().topology.arch(),
            ));
        }
        let (period, now) = (self.period_ns, now_ns());
        // Keep the beat after an ordinary poll, but not after an early or a very late one.
        let on_the_beat = (due_ns..due_ns + period).contains(&now);
        State::Counting {
            session,
            due_ns: if on_the_beat { due_ns } else { now } + period,
        }
    }

    fn poll(&self, session: &mut Session, restart: bool) -> Result<(), Fault> {
        let unstable_power = session.unstable_power();
        if !restart {
            self.report(session.poll()?, unstable_power);
        }
        if restart || session.needs_restart() {
            let (interval, at) = session.start(&self.plan)?;
            interval
                .into_iter()
                .for_each(|interval| self.report(interval, unstable_power));
            let mut words = Vec::new();
            snapshot::with_sentinel(&self.plan)
                .into_iter()
                .for_each(|counter| encode_counter(&mut words, counter, Ok(&[])));
            self.link.send(Update::Started {
                seen: self.seen,
                at,
                unstable_power,
                counters: CounterList(&words),
            });
        }
        Ok(())
    }

    fn report(&self, interval: Interval, unstable_power: bool) {
        let size = interval
            .counts
            .iter()
            .map(|(_, counts)| 1 + counts.as_ref().map_or(0, Vec::len))
            .sum();
        let mut words = Vec::with_capacity(size);
        for (counter, counts) in &interval.counts {
            encode_counter(
                &mut words,
                *counter,
                counts.as_deref().map_err(|&cause| cause),
            );
        }
        let (start, end, counts) = (
            interval.start_ns,
            interval.end_ns,
            Counts(Reader::new(&mut words)),
        );
        self.link.send(Update::Counts {
            seen: self.seen,
            start,
            end,
            unstable_power,
            counts,
        });
    }

    fn finish(&mut self, mut session: Box<Session>) -> State {
        if let Err(fault) = session.stop() {
            return self.fail(fault, Some(session));
        }
        self.release(session);
        self.link.send(Update::Started {
            seen: self.seen,
            at: now_ns(),
            unstable_power: false,
            counters: CounterList(&[]),
        });
        State::Idle
    }

    fn release(&self, session: Box<Session>) {
        let took_power = session.took_power();
        drop(session);
        if took_power && !self.quiet {
            self.link.log("gave back the stable power state");
        }
    }

    /// Reports a fault, and decides when it is safe to go on. It sends no stop packets: the GPU
    /// may be in trouble, or the counters someone else's by now.
    fn fail(&mut self, Fault { mut cause, detail }: Fault, session: Option<Box<Session>>) -> State {
        let now = now_ns();
        if now - self.last_fault.0 > QUIET_NS {
            (self.faults, self.resets, self.last_fault.1) = (0, 0, String::new());
        }
        if detail != self.last_fault.1 {
            self.faults = 0;
            self.link.log(&detail);
        }
        self.last_fault = (now, detail);
        self.faults += 1;
        self.resets += u32::from(cause == Cause::Reset);
        if self.resets > MOST_RESETS {
            cause = Cause::Halted;
        }
        self.link.send(Update::Fault {
            seen: self.seen,
            cause,
        });
        match (cause, session) {
            (Cause::TimedOut, Some(session)) => {
                let patience_ns =
                    TIMEOUTS_BEFORE_GIVING_UP * u64::from(self.config.timeout_ms) * MS;
                return State::Late {
                    session,
                    give_up_ns: now + patience_ns,
                };
            }
            (_, session) => session
                .into_iter()
                .for_each(|session| self.release(session)),
        }
        // Another profiler's run is spoilt by each restart, so give way to it for longer.
        let (first_ns, most_doublings) = if cause == Cause::Clobbered {
            (500 * MS, 6)
        } else {
            (100 * MS, 4)
        };
        match cause {
            Cause::Halted => State::Halted,
            _ => State::Resting {
                cause,
                until_ns: now + (first_ns << (self.faults - 1).min(most_doublings)),
            },
        }
    }
}

impl State {
    fn cause(&self) -> Option<Cause> {
        match self {
            State::Idle | State::Counting { .. } => None,
            State::Late { .. } => Some(Cause::TimedOut),
            State::Resting { cause, .. } => Some(*cause),
            State::Halted => Some(Cause::Halted),
        }
    }
}
