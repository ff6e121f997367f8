// SPDX-License-Identifier: MIT

//! One GPU or partition: its [`PmuState`], and the locking, waiting and logging around that.
//!
//! A [`Gpu`] exists from the first time that an agent reports it until the module is unloaded. Its
//! own methods run in process context, and may sleep. Those of [`perf::Driver`] run in the contexts
//! that the trait gives.

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kernel::{prelude::*, sync::Arc};

use super::settings::Settings;
use crate::perf::{self, EventAttr, LostTime, Progress, RemoveReason, Unsupported};
use crate::pmu_core::cause::Cause;
use crate::pmu_core::counter::Counter;
use crate::pmu_core::event_state::{EventId, EventState, Total};
use crate::pmu_core::format::Encoding;
use crate::pmu_core::pmu_state::{
    self, AGENT_TIMEOUT_NS, NewEvent, OpenError, OpenRequest, Opened, PmuState, StateLock, WaitFor,
};
use crate::pmu_core::protocol::{Device, FullStatus, Generation, PmuName, Update, Work};
use crate::pmu_core::refusal::{Name, Refusal};
use crate::pmu_core::selector::Selection;
use crate::sys::lock::RawSpinLock;
use crate::sys::wait_queue::{WaitMode, WaitQueue};
use crate::sys::{now_ns, timed_out};

/// How long an event that joins a group waits for the agent. Everyone who uses perf on the event's
/// CPU waits with it. An agent that answers later costs the group only lost time.
const MEMBER_TIMEOUT_NS: u64 = 10_000_000;

/// The memory for the table of events of a [`PmuState`].
struct EventRows(KVVec<Option<EventState>>);

impl AsRef<[Option<EventState>]> for EventRows {
    fn as_ref(&self) -> &[Option<EventState>] {
        &self.0
    }
}

impl AsMut<[Option<EventState>]> for EventRows {
    fn as_mut(&mut self) -> &mut [Option<EventState>] {
        &mut self.0
    }
}

impl StateLock for &RawSpinLock<PmuState<EventRows>> {
    type Storage = EventRows;

    fn with<R>(&mut self, step: impl FnOnce(&mut PmuState<EventRows>, u64) -> R) -> R {
        RawSpinLock::with(self, |state| step(state, now_ns()))
    }
}

/// An open event.
pub(super) struct Event {
    id: EventId,
    /// The event's counter, which a later member of its group needs to know without the lock.
    counter: Counter,
}

/// How a wait for the agent has ended: the agent did what was asked, or a cause prevented that.
type AgentOutcome = Result<(), Cause>;

/// One GPU or partition, and the driver of its PMU.
#[pin_data]
pub(super) struct Gpu {
    name: PmuName,
    /// Whether to log every event and plan.
    debug: bool,
    /// The events, the plan and the totals.
    ///
    /// The clock is read under this lock, so that the state sees times in the order of its calls.
    /// Interrupts are off meanwhile, so only methods whose work is bounded may be called under it.
    #[pin]
    state: RawSpinLock<PmuState<EventRows>>,
    /// The agent sleeps here until there is a new plan or flush.
    #[pin]
    work_wq: WaitQueue,
    /// A task that opens an event or flushes sleeps here until the agent has answered, or is gone.
    #[pin]
    reply_wq: WaitQueue,
    /// Whether the module is being unloaded.
    shutting_down: AtomicBool,
}

impl Gpu {
    pub(super) fn new(name: PmuName, device: Device, settings: &Settings) -> Result<Arc<Self>> {
        let mut state = PmuState::new(device, settings.poll_ns(), EventRows(KVVec::new()));
        state.set_longest_poll_period(settings.max_poll_ns());
        let gpu = pin_init!(Self {
            name,
            debug: settings.debug,
            state <- RawSpinLock::new(state),
            work_wq <- WaitQueue::new(),
            reply_wq <- WaitQueue::new(),
            shutting_down: AtomicBool::new(false),
        });
        Arc::pin_init(gpu, GFP_KERNEL)
    }

    pub(super) fn status(&self) -> FullStatus {
        self.state.with(|state| state.full_status(now_ns()))
    }

    pub(super) fn device(&self) -> Device {
        self.state.with(|state| *state.device())
    }

    /// Lets a new agent take over. Fails if the GPU has changed shape while events are open.
    pub(super) fn attach(&self, device: Device) -> Result {
        let is_accepted = self.state.with(|state| state.attach(device));
        if !is_accepted {
            log!(
                pr_warn,
                "{} was partitioned anew; close its perf events and restart the agent",
                self.name
            );
            return Err(EBUSY);
        }
        Ok(())
    }

    /// Records that the agent is gone, and ends the waits for it.
    pub(super) fn detach(&self) {
        self.state.with(PmuState::detach);
        self.reply_wq.wake_all();
    }

    /// Ends the agent's wait for work, and makes its later ones fail at once.
    pub(super) fn shutdown(&self) {
        self.shutting_down.store(true, SeqCst);
        self.work_wq.wake_all();
    }

    fn is_shutting_down(&self) -> bool {
        self.shutting_down.load(SeqCst)
    }

    /// Sleeps until there is a plan or flush that the agent has not `seen`, or until `deadline_ns`.
    /// A poll that falls due before that counts as a flush. Fails with `ENODEV` if the module is
    /// being unloaded.
    pub(super) fn wait_for_work(&self, seen: Generation, deadline_ns: u64) -> Result<Work> {
        let plan_sleep = || {
            let wake_ns = self
                .state
                .with(|state| state.plan_sleep(seen, deadline_ns, now_ns()))?;
            (!self.is_shutting_down()).then_some(wake_ns)
        };
        while let Some(wake_ns) = plan_sleep() {
            let has_changed = || (plan_sleep() != Some(wake_ns)).then_some(());
            self.work_wq
                .wait(WaitMode::Interruptible, wake_ns, has_changed)?;
        }
        if self.is_shutting_down() {
            return Err(ENODEV);
        }
        Ok(self.state.with(|state| state.work()))
    }

    /// Takes an update from the agent, and wakes the tasks that may have been waiting for it.
    pub(super) fn receive(&self, update: Update<'_>) -> Result {
        let name = self.name;
        if self.debug {
            if let Update::Started { seen, counters, .. } = &update {
                log!(
                    pr_info,
                    "{name}: plan {} is running, with {} counters",
                    seen.plan,
                    counters.0.len()
                );
            }
        }

        let result = pmu_state::receive(&mut &self.state, update);
        self.reply_wq.wake_all();
        match result {
            Ok(None) => Ok(()),
            Ok(Some(loss)) => {
                log!(pr_warn, "perf is losing counts on {name}: {loss}");
                Ok(())
            }
            Err(malformed) => {
                log!(
                    pr_err,
                    "perf is losing counts on {name}: the agent sent a {malformed}"
                );
                Err(EINVAL)
            }
        }
    }

    /// Wakes the agent, and waits for its answer. Returns `None` if `timeout_ns` pass first, and
    /// fails if a fatal signal ends the wait.
    fn wait_for_agent(&self, wait_for: WaitFor, timeout_ns: u64) -> Result<Option<AgentOutcome>> {
        self.work_wq.wake_all();
        let deadline_ns = now_ns() + timeout_ns;
        let condition = || self.state.with(|state| state.outcome(wait_for));
        self.reply_wq
            .wait(WaitMode::Killable, deadline_ns, condition)
    }

    /// Waits until everything that has happened so far is in the totals.
    pub(super) fn flush(&self) -> Result<AgentOutcome> {
        let wait_for = self.state.with(PmuState::flush);
        let outcome = self.wait_for_agent(wait_for, AGENT_TIMEOUT_NS)?;
        Ok(outcome.unwrap_or(Err(Cause::Stalled)))
    }

    /// Puts an event into the state, and grows the table of events as often as that takes. Memory
    /// is allocated and freed outside the lock.
    fn insert_event(&self, new_event: &NewEvent) -> Result<Opened> {
        loop {
            let outcome = self.state.with(|state| {
                let has_same_shape = state.device().topology == *new_event.topology();
                has_same_shape.then(|| state.insert_event(new_event))
            });
            match outcome {
                Some(Ok(opened)) => return Ok(opened),
                Some(Err(OpenError::Refused(refusal))) => return Err(self.refuse(refusal)),
                Some(Err(OpenError::TableFull { rows })) => {
                    let new_rows = EventRows(KVVec::from_elem(None, rows, GFP_KERNEL)?);
                    let unused_rows = self.state.with(|state| state.add_rows(new_rows));
                    drop(unused_rows);
                }
                // The GPU was partitioned anew while the event was being checked.
                None => return Err(self.cannot_count(Cause::Gone)),
            }
        }
    }

    /// Waits until the agent runs the plan of a new event, so that a GPU that cannot count gives an
    /// error and not a count of 0.
    fn wait_until_counting(&self, wait_for: WaitFor, attr: &EventAttr) -> Result {
        let outcome = if attr.joins_group {
            let outcome = self.wait_for_agent(wait_for, MEMBER_TIMEOUT_NS)?;
            outcome.unwrap_or(Ok(()))
        } else {
            let outcome = self.wait_for_agent(wait_for, AGENT_TIMEOUT_NS)?;
            outcome.unwrap_or(Err(Cause::Stalled))
        };
        outcome.map_err(|cause| self.cannot_count(cause))
    }

    /// Logs what is wrong with an event, and returns the errno for it.
    fn refuse(&self, refusal: Refusal) -> Error {
        log!(pr_info, "perf event refused on {}: {refusal}", self.name);
        match refusal {
            // This errno makes perf break up a weak group.
            Refusal::GroupTooLarge(..) => EINVAL,
            Refusal::TooManyEvents => ENOSPC,
            // Older versions of perf take EINVAL and ENOENT for "not supported", and exit with 0.
            _ => ERANGE,
        }
    }

    /// Logs why the GPU cannot count a valid event, and returns the errno for that.
    fn cannot_count(&self, cause: Cause) -> Error {
        log!(pr_warn, "perf event refused on {}: {cause}", self.name);
        match cause {
            Cause::NoAgent | Cause::Gone => ENODEV,
            Cause::Locked | Cause::PowerRefused | Cause::Clobbered => EBUSY,
            Cause::Stalled | Cause::TimedOut => timed_out(),
            _ => EIO,
        }
    }
}

impl perf::Driver for Gpu {
    type Event = Event;

    fn check(&self, attr: &EventAttr) -> Result {
        let topology = self.device().topology;
        match Selection::resolve(encoding_of(attr), &topology, None) {
            Ok(_) => Ok(()),
            Err(refusal) => Err(self.refuse(refusal)),
        }
    }

    fn open<'a>(
        &self,
        attr: &EventAttr,
        members: impl Iterator<Item = &'a Event> + Clone,
    ) -> Result<Event> {
        let encoding = encoding_of(attr);
        let previous = members.clone().last();
        let request = OpenRequest {
            encoding,
            pinned: attr.pinned,
            after: previous.map(|event| event.id),
        };
        let new_event = NewEvent::new(
            request,
            &self.device().topology,
            members.map(|event| event.counter),
            previous.map(|event| event.counter),
        )
        .map_err(|refusal| self.refuse(refusal))?;

        let opened = self.insert_event(&new_event)?;
        let event = Event {
            id: opened.id,
            counter: new_event.counter(),
        };
        if let Err(error) = self.wait_until_counting(opened.wait_for, attr) {
            self.close(&event);
            return Err(error);
        }
        if self.debug {
            log!(
                pr_info,
                "{}: perf opened {}, config1={:#x}",
                self.name,
                Name(encoding),
                encoding.config1
            );
        }
        Ok(event)
    }

    fn close(&self, event: &Event) {
        self.state.with(|state| state.close(event.id));
        // Closing the last event empties the plan, and the agent then releases the GPU.
        self.work_wq.wake_all();
    }

    fn log_unsupported(&self, unsupported: Unsupported) {
        let reason = match unsupported {
            Unsupported::PerTask => "GPU counters belong to no task; count system-wide, with -a",
            Unsupported::FixedPeriod => {
                "samples come once a poll, so each must record its period; add -P to -c"
            }
        };
        log!(pr_info, "perf event refused on {}: {reason}", self.name);
    }

    fn begin(&self) {
        self.state.with(PmuState::begin);
    }

    fn commit(&self) {
        let has_work = self.state.with(PmuState::commit);
        if has_work {
            // perf's raw spinlocks are held here, so the agent cannot be woken directly.
            self.work_wq.wake_all_deferred();
        }
    }

    fn add(&self, &Event { id, .. }: &Event) -> Option<Progress> {
        let total = self.state.with(|state| state.add(id, now_ns()))?;
        Some(progress_of(total))
    }

    fn remove(&self, &Event { id, .. }: &Event, reason: RemoveReason) -> Progress {
        let total = self.state.with(|state| {
            // An event that moves to another CPU keeps counting, unless others are waiting for its
            // slot.
            if reason == RemoveReason::Migration && !state.is_multiplexing() {
                state.read(id, now_ns())
            } else {
                state.remove(id, now_ns())
            }
        });
        progress_of(total)
    }

    fn read(&self, &Event { id, .. }: &Event) -> Progress {
        let mut is_poll_due = false;
        let total = self.state.with(|state| {
            let total = state.read(id, now_ns());
            is_poll_due = state.take_wake_up();
            total
        });
        if is_poll_due {
            self.work_wq.wake_all_deferred();
        }
        progress_of(total)
    }
}

fn encoding_of(attr: &EventAttr) -> Encoding {
    Encoding {
        config: attr.config,
        config1: attr.config1,
    }
}

fn progress_of(total: Total) -> Progress {
    let lost = match total.lost_ns {
        Total::ALL_LOST => LostTime::All,
        lost_ns => LostTime::Ns(lost_ns),
    };
    Progress {
        count: total.count,
        lost,
    }
}
