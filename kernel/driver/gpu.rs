// SPDX-License-Identifier: MIT

//! One GPU or partition: its ledger, and the waiting and logging around that.
//!
//! It exists from the first time that an agent reports it until the module is unloaded.

use core::sync::atomic::{AtomicBool, Ordering};

use kernel::{prelude::*, sync::Arc};

use super::Settings;
use crate::perf::{self, Progress, Unsupported};
use crate::pmu_core::cause::Cause;
use crate::pmu_core::event_state::{EventState, Total};
use crate::pmu_core::format::Encoding;
use crate::pmu_core::pmu_state::{
    AGENT_TIMEOUT_NS, EventId, OpenError, OpenRequest, PmuState, WaitFor,
};
use crate::pmu_core::protocol::{Device, Generation, PmuName, Status, Update, Work};
use crate::pmu_core::refusal::{Name, Refusal};
use crate::pmu_core::selector::Selection;
use crate::sys::lock::RawLock;
use crate::sys::now_ns;
use crate::sys::signal::{Signal, Until};

/// The rows of a ledger.
struct Table(KVVec<Option<EventState>>);

impl AsRef<[Option<EventState>]> for Table {
    fn as_ref(&self) -> &[Option<EventState>] {
        &self.0
    }
}

impl AsMut<[Option<EventState>]> for Table {
    fn as_mut(&mut self) -> &mut [Option<EventState>] {
        &mut self.0
    }
}

#[pin_data]
pub(super) struct Gpu {
    name: PmuName,
    debug: bool,
    #[pin]
    ledger: RawLock<PmuState<Table>>,
    /// Raised when the agent has something new to do.
    #[pin]
    work: Signal,
    /// Raised when the agent has answered, or is gone.
    #[pin]
    news: Signal,
    /// The module is being unloaded.
    dismissed: AtomicBool,
}

fn progress(Total { count, lost_ns }: Total) -> Progress {
    Progress { count, lost_ns }
}

fn encoding(request: &perf::Request) -> Encoding {
    Encoding {
        config: request.config,
        config1: request.config1,
    }
}

impl Gpu {
    pub(super) fn new(name: PmuName, device: Device, settings: &Settings) -> Result<Arc<Self>> {
        let ledger = PmuState::new(device, settings.poll_ns(), Table(KVVec::new()));
        let gpu = pin_init!(Self {
            name,
            debug: settings.debug,
            ledger <- RawLock::new(ledger),
            work <- Signal::new(),
            news <- Signal::new(),
            dismissed: AtomicBool::new(false),
        });
        Arc::pin_init(gpu, GFP_KERNEL)
    }

    pub(super) fn status(&self) -> Status {
        self.ledger.with(|ledger| ledger.status(now_ns()))
    }

    /// A new agent takes over.
    pub(super) fn attach(&self, device: Device) -> Result {
        if self.ledger.with(|ledger| ledger.attach(device)) {
            return Ok(());
        }
        log!(
            pr_warn,
            "{} was partitioned anew; close its perf events and restart the agent",
            self.name
        );
        Err(EBUSY)
    }

    pub(super) fn detach(&self) {
        self.ledger.with(PmuState::detach);
        self.news.raise();
    }

    /// Ends the agent's wait for good.
    pub(super) fn dismiss_agent(&self) {
        self.dismissed.store(true, Ordering::SeqCst);
        self.work.raise();
    }

    /// Sleeps until there is something that the agent has not `seen`, or until its next poll.
    pub(super) fn wait_for_work(&self, seen: Generation, deadline_ns: u64) -> Result<Work> {
        let dismissed = || self.dismissed.load(Ordering::SeqCst);
        let ready =
            || (dismissed() || self.ledger.with(|ledger| ledger.requested()) != seen).then_some(());
        self.work.wait(Until::AnySignal, deadline_ns, ready)?;
        if dismissed() {
            return Err(ENODEV);
        }
        Ok(self.ledger.with(|ledger| ledger.work()))
    }

    pub(super) fn receive(&self, update: Update<'_>) -> Result {
        if let (true, Update::Started { seen, counters, .. }) = (self.debug, &update) {
            log!(
                pr_info,
                "{}: plan {} is running, with {} counters",
                self.name,
                seen.plan,
                counters.0.len()
            );
        }
        let result = self.ledger.with(|ledger| ledger.receive(update, now_ns()));
        self.news.raise();
        match result {
            Ok(None) => {}
            Ok(Some(cause)) => log!(pr_warn, "perf is losing counts on {}: {cause}", self.name),
            Err(malformed) => {
                log!(
                    pr_err,
                    "perf is losing counts on {}: the agent sent a {malformed}",
                    self.name
                )
            }
        }
        result.map(|_| ()).map_err(|_| EINVAL)
    }

    /// Waits for the agent. The wait is bounded and killable, because in `open` it can hold a mutex
    /// that every event on the CPU needs.
    fn wait_for(&self, ticket: WaitFor) -> Result<Result<(), Cause>> {
        self.work.raise();
        let outcome = || self.ledger.with(|ledger| ledger.outcome(ticket));
        Ok(self
            .news
            .wait(Until::FatalSignal, now_ns() + AGENT_TIMEOUT_NS, outcome)?
            .unwrap_or(Err(Cause::Stalled)))
    }

    /// Waits until everything that has happened so far is in the totals.
    pub(super) fn flush(&self) -> Result<Result<(), Cause>> {
        self.wait_for(self.ledger.with(PmuState::flush))
    }

    fn refuse(&self, refusal: Refusal) -> Error {
        log!(pr_info, "perf event refused on {}: {refusal}", self.name);
        match refusal {
            // perf breaks up a weak group on this one.
            Refusal::GroupTooLarge(..) => EINVAL,
            Refusal::TooManyEvents => ENOSPC,
            // Older versions of perf take EINVAL and ENOENT for "not supported", and exit with 0.
            _ => ERANGE,
        }
    }

    fn cannot_count(&self, cause: Cause) -> Error {
        log!(pr_warn, "perf event refused on {}: {cause}", self.name);
        match cause {
            Cause::NoAgent | Cause::Gone => ENODEV,
            Cause::Locked | Cause::PowerRefused | Cause::Clobbered => EBUSY,
            Cause::Stalled | Cause::TimedOut => ETIMEDOUT,
            _ => EIO,
        }
    }

    fn enter(&self, request: OpenRequest) -> Result<(EventId, WaitFor)> {
        loop {
            match self.ledger.with(|ledger| ledger.open_event(request)) {
                Ok(opened) => return Ok((opened.id, opened.wait_for)),
                Err(OpenError::Refused(refusal)) => return Err(self.refuse(refusal)),
                Err(OpenError::TableFull { rows }) => {
                    let table = Table(KVVec::from_elem(None, rows, GFP_KERNEL)?);
                    // The spare table comes back, to be freed outside the lock.
                    drop(self.ledger.with(|ledger| ledger.grow(table)));
                }
            }
        }
    }
}

impl perf::Driver for Gpu {
    type Event = EventId;

    fn check(&self, request: &perf::Request) -> Result {
        let topology = self.status().device.topology;
        Selection::resolve(encoding(request), &topology, None)
            .map(|_| ())
            .map_err(|refusal| self.refuse(refusal))
    }

    fn open(&self, request: &perf::Request, after: Option<&EventId>) -> Result<EventId> {
        let encoding = encoding(request);
        let (id, ticket) = self.enter(OpenRequest {
            encoding,
            pinned: request.pinned,
            after: after.copied(),
        })?;
        let ready = self
            .wait_for(ticket)
            .and_then(|ready| ready.map_err(|cause| self.cannot_count(cause)));
        ready.inspect_err(|_| self.close(&id))?;
        if self.debug {
            log!(
                pr_info,
                "{}: perf opened {}, config1={:#x}",
                self.name,
                Name(encoding),
                encoding.config1
            );
        }
        Ok(id)
    }

    fn close(&self, &id: &EventId) {
        self.ledger.with(|ledger| ledger.close(id));
        self.work.raise();
    }

    fn refused(&self, why: Unsupported) {
        let reason = match why {
            Unsupported::PerTask => "GPU counters belong to no task; count system-wide, with -a",
            Unsupported::FixedPeriod => {
                "samples come once a poll, so each must record its period; add -P to -c"
            }
        };
        log!(pr_info, "perf event refused on {}: {reason}", self.name);
    }

    fn begin(&self) {
        self.ledger.with(PmuState::begin);
    }

    fn commit(&self) {
        if self.ledger.with(PmuState::commit) {
            self.work.raise_soon();
        }
    }

    fn add(&self, &id: &EventId) -> Option<Progress> {
        self.ledger
            .with(|ledger| ledger.add(id, now_ns()))
            .map(progress)
    }

    fn remove(&self, &id: &EventId, moving: bool) -> Progress {
        // A moving event keeps counting, unless others are waiting for its slot.
        progress(
            self.ledger
                .with(|ledger| match moving && !ledger.is_multiplexing() {
                    true => ledger.read(id, now_ns()),
                    false => ledger.remove(id, now_ns()),
                }),
        )
    }

    fn read(&self, &id: &EventId) -> Progress {
        progress(self.ledger.with(|ledger| ledger.read(id, now_ns())))
    }
}
