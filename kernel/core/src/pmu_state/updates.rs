//! The updates that a [`PmuState`] receives from the agent.
//!
//! A poll can have thousands of counts, for thousands of events. It is taken in short steps, so
//! that the module's lock is never held for long:
//!
//! | Step | Under the lock | What it does |
//! |---|---|---|
//! | Begin | Yes | Numbers the poll, and copies what is needed to check it |
//! | Check | No | Checks and sums the counts, and judges whether counters are silent |
//! | Stage | For a few events at a time | Leaves each event's share in its row, unseen by readers |
//! | Publish | Yes | Makes all shares valid at once |
//!
//! An event takes its share when it is next used, or else when the next poll is staged. To everyone
//! else the poll therefore arrives in one moment, when it is published.

use core::fmt;
use core::ops::Range;

use super::super::cause::Cause;
use super::super::counter::CounterSet;
use super::super::event_state::{EventId, Share, StagedShare};
use super::super::event_table::EventStorage;
use super::super::poll::Poll;
use super::super::protocol::{Counts, Generation, Malformed, Update};
use super::super::silence::{Silence, Verdict, Witnesses};
use super::super::topology::Topology;
use super::{PmuState, PublishedPoll};

/// The number of rows of the table of events that are staged in one hold of the lock.
const ROWS_PER_STEP: usize = 8;

/// A lock around a [`PmuState`].
pub trait StateLock {
    /// The memory for the table of events.
    type Storage: EventStorage;

    /// Calls `step` under the lock, with the state and the present time.
    fn with<R>(&mut self, step: impl FnOnce(&mut PmuState<Self::Storage>, u64) -> R) -> R;
}

/// A state that its caller has to itself, at one moment.
struct Exclusive<'a, S> {
    state: &'a mut PmuState<S>,
    now: u64,
}

impl<S: EventStorage> StateLock for Exclusive<'_, S> {
    type Storage = S;

    fn with<R>(&mut self, step: impl FnOnce(&mut PmuState<S>, u64) -> R) -> R {
        step(self.state, self.now)
    }
}

/// A reason for lost time that the log has not had yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// The agent has reported a cause that differs from its last one.
    Reported(Cause),
    /// Counters are [silent](super::super::silence), for the first time since they were started.
    Silent,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Loss::Reported(cause) => cause.fmt(f),
            Loss::Silent => f.write_str(
                "shader counters stayed at 0 while waves ran, so they may not see other \
                 processes' queues; run 'gpmu doctor --hardware'",
            ),
        }
    }
}

/// The words of an [`Update::Counts`] that come before its counts.
struct PollHeader {
    seen: Generation,
    interval: Range<u64>,
    unstable_power: bool,
}

/// What is needed of the state to check a poll without the lock.
struct PollContext {
    number: u64,
    topology: Topology,
    running: CounterSet,
    witnesses: Witnesses,
    is_sq_trusted: bool,
}

/// Takes an update from the agent, in steps that each hold the lock briefly. An update that is
/// impossible changes no total.
pub fn receive(lock: &mut impl StateLock, update: Update<'_>) -> Result<Option<Loss>, Malformed> {
    let result = apply(lock, update);
    if result.is_err() {
        lock.with(|state, _now| state.cause_counts.increment(Cause::Nonsense));
    }
    result
}

fn apply(lock: &mut impl StateLock, update: Update<'_>) -> Result<Option<Loss>, Malformed> {
    match update {
        Update::Fault { seen, cause } => lock.with(|state, _now| state.apply_fault(seen, cause)),
        Update::Started {
            seen,
            at,
            unstable_power,
            counters,
        } => {
            let arch = lock.with(|state, _now| state.device.topology.arch());
            let running = counters.decode(arch)?;
            lock.with(|state, now| state.apply_start(seen, &running, at, unstable_power, now))?;
            Ok(None)
        }
        Update::Counts {
            seen,
            start,
            end,
            unstable_power,
            counts,
        } => {
            let header = PollHeader {
                seen,
                interval: start..end,
                unstable_power,
            };
            apply_poll(lock, &header, counts)
        }
    }
}

fn apply_poll(
    lock: &mut impl StateLock,
    header: &PollHeader,
    counts: Counts<'_>,
) -> Result<Option<Loss>, Malformed> {
    let context = lock.with(|state, now| state.begin_poll(header, now))?;

    let duration_ns = header.interval.end.saturating_sub(header.interval.start);
    let mut poll = Poll::new(&context.running);
    poll.read(counts, duration_ns, &context.topology)?;
    let total = |counter| poll.total(counter);
    let witnesses = &context.witnesses;
    let mut verdict = witnesses.judge(&context.running, total, context.is_sq_trusted);
    if header.unstable_power {
        verdict.silence = verdict.silence.without_stable_power();
    }

    let mut next_row = Some(0);
    while let Some(row) = next_row {
        next_row =
            lock.with(|state, _now| state.stage(row, &poll, context.number, verdict.silence));
    }
    lock.with(|state, now| state.publish_poll(header, context.number, poll.loss(), verdict, now))
}

impl<S: EventStorage> PmuState<S> {
    /// Takes an update from the agent in one step, as [`receive`] does in several.
    ///
    /// If the update reports a loss whose cause differs from the last one, that cause is returned,
    /// for the log.
    pub fn receive(&mut self, update: Update<'_>, now: u64) -> Result<Option<Cause>, Malformed> {
        match receive(&mut Exclusive { state: self, now }, update)? {
            Some(Loss::Reported(cause)) => Ok(Some(cause)),
            Some(Loss::Silent) | None => Ok(None),
        }
    }

    fn check_generation(&self, seen: Generation) -> Result<(), Malformed> {
        if seen.plan > self.requested.plan || seen.flush > self.requested.flush {
            return Err(Malformed(
                "it answers a plan or flush that was never asked for",
            ));
        }
        Ok(())
    }

    /// Checks that an interval lies between the last poll and the present.
    fn check_times(&self, interval: &Range<u64>, now: u64) -> Result<(), Malformed> {
        let Range { start, end } = *interval;
        if self.pacing.last_poll_ns() <= start && start <= end && end <= now {
            Ok(())
        } else {
            Err(Malformed(
                "its times overlap an earlier poll or lie in the future",
            ))
        }
    }

    fn apply_fault(&mut self, seen: Generation, cause: Cause) -> Result<Option<Loss>, Malformed> {
        self.check_generation(seen)?;
        let is_repeated = self.fault.is_some_and(|fault| fault.cause == cause);
        self.fail(cause, seen.plan);
        Ok((!is_repeated).then_some(Loss::Reported(cause)))
    }

    /// Records that the hardware has been running the counters `running` since `start_ns`.
    fn apply_start(
        &mut self,
        seen: Generation,
        running: &CounterSet,
        start_ns: u64,
        unstable_power: bool,
        now: u64,
    ) -> Result<(), Malformed> {
        self.check_generation(seen)?;
        self.check_times(&(start_ns..start_ns), now)?;

        if self.running.is_empty() {
            self.pacing.record_first_start(start_ns);
            self.is_sq_trusted = false;
            self.has_reported_silence = false;
        } else {
            self.pacing.record_poll(start_ns, false);
            if !running.is_empty() {
                self.cause_counts.increment(Cause::Restarted);
            }
        }
        if !running.is_empty() {
            self.unstable_power = unstable_power;
        }
        self.running = *running;
        self.acked = seen;
        self.fault = None;
        Ok(())
    }

    fn begin_poll(&mut self, header: &PollHeader, now: u64) -> Result<PollContext, Malformed> {
        self.check_generation(header.seen)?;
        self.check_times(&header.interval, now)?;
        self.last_poll_number = self.last_poll_number.saturating_add(1);
        Ok(PollContext {
            number: self.last_poll_number,
            topology: self.device.topology,
            running: self.running,
            witnesses: self.witnesses,
            is_sq_trusted: self.is_sq_trusted,
        })
    }

    /// Stages a poll for a few rows from `first_row` on. Returns the next row, if there are more.
    fn stage(
        &mut self,
        first_row: usize,
        poll: &Poll<'_>,
        poll_number: u64,
        silence: Silence,
    ) -> Option<usize> {
        let end_row = first_row.saturating_add(ROWS_PER_STEP);
        for id in (first_row..end_row.min(self.events.end())).map(EventId) {
            self.catch_up(id);
            // A counter can enter the plan after its event was opened.
            self.claim_counter(id);
            let Some(event) = self.events.get_mut(id) else {
                continue;
            };
            if poll.has_moved_in_silence(event.counter, silence) {
                event.counts_in_silence = true;
            }
            let share = poll.share_of(event, silence);
            event.staged = Some(StagedShare { poll_number, share });

            if event.is_counting() && matches!(share, Share::Silent) {
                self.last_silent_poll = poll_number;
            }
            let spoils_group = event.is_counting() && !matches!(share, Share::Count(_));
            let leader = event.leader;
            if spoils_group {
                if let Some(leader) = self.events.find(leader) {
                    leader.mark_group_incomplete(poll_number);
                }
            }
        }
        (end_row < self.events.end()).then_some(end_row)
    }

    /// Makes the staged shares valid. `loss` is the reason why the poll lacks a counter.
    fn publish_poll(
        &mut self,
        header: &PollHeader,
        number: u64,
        loss: Option<Cause>,
        verdict: Verdict,
        now: u64,
    ) -> Result<Option<Loss>, Malformed> {
        // Another thread of the agent may have sent an update since the poll began.
        self.check_times(&header.interval, now)?;
        let limits = self.pacing.interval_limits();
        self.published = PublishedPoll {
            number,
            interval: header.interval.clone(),
            limits,
            batch: self.batch,
        };
        let was_flushed = self.acked.flush < self.caller_flush;
        self.pacing.record_poll(header.interval.end, was_flushed);
        self.acked.flush = header.seen.flush;
        self.unstable_power = header.unstable_power;
        self.is_sq_trusted = verdict.is_sq_trusted;

        if header.interval.end.saturating_sub(header.interval.start) > limits.stall_ns {
            self.cause_counts.increment(Cause::Stalled);
        }
        Ok(self.record_losses(loss))
    }

    /// Counts what the published poll has lost, and returns what is new of that.
    fn record_losses(&mut self, loss: Option<Cause>) -> Option<Loss> {
        if let Some(cause) = loss {
            self.cause_counts.increment(cause);
        }
        let is_silent = self.last_silent_poll == self.published.number;
        if is_silent {
            self.silent_polls = self.silent_polls.wrapping_add(1);
        }

        let previous_loss = core::mem::replace(&mut self.last_poll_loss, loss);
        if loss.is_some() && loss != previous_loss {
            return loss.map(Loss::Reported);
        }
        // Without the stable power state, silence has a cause that the agent has logged.
        if is_silent && !self.unstable_power && !self.has_reported_silence {
            self.has_reported_silence = true;
            return Some(Loss::Silent);
        }
        None
    }
}
