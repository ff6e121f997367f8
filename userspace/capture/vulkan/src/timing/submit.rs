//! The submits that the layer makes around the program's, and those that have not ended.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use gpmu_link::Link;
use gpmu_wire::{Loss, Origin};
use parking_lot::Mutex;

use super::clock::Clock;
use super::kernels::Kernels;
use super::labels::LabelEvent;
use super::script::{self, Script};
use super::storage::{QueryPool, SLOTS};
use super::timeline::{Item, Reading, Timeline};
use super::{POLL, Timer};
use crate::driver::{Batch, Commands, Driver, Queue};

/// A command buffer may move to another queue as soon as it has ended, a moment before the layer
/// has saved its times. A submit waits this long for that.
const OTHER_QUEUE_TIMEOUT: Duration = Duration::from_millis(5);

/// Stands for a submit in the pools that it uses.
pub(super) struct Ticket {
    queue: u32,
    has_ended: AtomicBool,
    /// The reason why its results cannot be trusted, if there is one.
    fault: OnceLock<Loss>,
}

impl Ticket {
    fn spoil(&self, loss: Loss) {
        self.fault.get_or_init(|| loss);
    }
}

/// A submit of the program's, or a label of a queue, that has not been reported.
struct Submission {
    origin: Origin,
    script: Script,
    ticket: Arc<Ticket>,
    /// The layer's command buffers, unless there are no results to save.
    batch: Option<Batch>,
}

/// What the layer keeps of a queue.
pub(super) struct QueueState {
    queue: Queue,
    /// Its number within the process, counted from 1.
    number: u32,
    pending: Mutex<VecDeque<Submission>>,
    free_batches: Mutex<Vec<Batch>>,
    /// These have failed, and may still be in use. They are kept until the device is destroyed.
    abandoned: Mutex<Vec<Submission>>,
    timeline: Mutex<Timeline>,
}

impl QueueState {
    pub(super) fn new(driver: &Driver, queue: Queue) -> Self {
        static NEXT_NUMBER: AtomicU32 = AtomicU32::new(1);

        let number = NEXT_NUMBER.fetch_add(1, Relaxed);
        let bits = driver.gpu.timestamp_bits(queue.family).unwrap_or(u64::BITS);
        let clock = Clock::new(driver.gpu.tick_ns, bits);
        Self {
            queue,
            number,
            pending: Mutex::default(),
            free_batches: Mutex::default(),
            abandoned: Mutex::default(),
            timeline: Mutex::new(Timeline::new(number, clock)),
        }
    }

    fn new_submission(&self) -> Submission {
        Submission {
            origin: gpmu_link::origin(),
            script: Script::default(),
            ticket: Arc::new(Ticket {
                queue: self.number,
                has_ended: AtomicBool::new(false),
                fault: OnceLock::new(),
            }),
            batch: None,
        }
    }

    pub(super) fn add_label(&self, event: LabelEvent) {
        let mut submission = self.new_submission();
        submission.script.items.push(Item::QueueLabel(event));
        self.pending.lock().push_back(submission);
    }

    pub(super) fn unfinished(&self) -> usize {
        self.pending.lock().len()
    }

    /// Takes the oldest submission if it has ended, with the error if the device was lost.
    fn take_ended(&self, driver: &Driver) -> Option<(Submission, VkResult<()>)> {
        let mut pending = self.pending.lock();
        let outcome = match pending
            .front()?
            .batch
            .as_ref()
            .map(|batch| batch.wait(driver, 0))
        {
            Some(Ok(false)) => return None,
            Some(Err(error)) => Err(error),
            Some(Ok(true)) | None => Ok(()),
        };
        Some((pending.pop_front()?, outcome))
    }

    /// Reports the submissions that have ended. A program that keeps submitting cannot keep this
    /// from returning.
    pub(super) fn collect(&self, timer: &Timer, kernels: &mut Kernels, link: &mut Link) {
        let mut timeline = self.timeline.lock();
        for _ in 0..self.unfinished() {
            let Some((submission, outcome)) = self.take_ended(&timer.driver) else {
                return;
            };
            submission.ticket.has_ended.store(true, Relaxed);
            if outcome.is_err() {
                link.lose(Loss::Unfinished, submission.timed_commands());
                self.abandoned.lock().push(submission);
                continue;
            }
            if let (Some(_), Some(calibrator)) = (&submission.batch, &timer.calibrator) {
                calibrator.adjust(&mut timeline.clock);
            }
            // SAFETY: The submission has ended.
            let items = unsafe { submission.results() };
            timeline.add(
                &items,
                submission.origin,
                gpmu_scope::now_ns(),
                kernels,
                link,
            );
            link.lose(Loss::OtherCommand, submission.script.other_commands);
            if let Some(batch) = submission.batch {
                // SAFETY: The submission has ended.
                unsafe { self.recycle(batch, &timer.driver) };
            }
        }
    }

    /// Ends the labels that are open, and counts what has not ended as lost.
    pub(super) fn finish(&self, link: &mut Link) {
        self.timeline.lock().end_all_labels(link);
        for submission in self.pending.lock().iter() {
            link.lose(Loss::Unfinished, submission.timed_commands());
        }
    }

    /// Makes a batch as new. Doing so here saves the program's thread the time.
    ///
    /// # Safety
    ///
    /// The batch's fence must have been signalled.
    unsafe fn recycle(&self, mut batch: Batch, driver: &Driver) {
        // SAFETY: The caller guarantees that the batch is not in use.
        unsafe {
            match batch.reset(driver) {
                Ok(()) => self.free_batches.lock().push(batch),
                Err(_) => batch.destroy(driver),
            }
        }
    }

    fn new_batch(&self, driver: &Driver) -> VkResult<Batch> {
        let free = self.free_batches.lock().pop();
        free.map_or_else(|| Batch::new(driver, self.queue.family), Ok)
    }

    /// # Safety
    ///
    /// The device must be idle, and the queue may not be used again.
    pub(super) unsafe fn destroy(&self, driver: &Driver) {
        let mut submissions = std::mem::take(&mut *self.abandoned.lock());
        submissions.extend(self.pending.lock().drain(..));
        let mut batches = std::mem::take(&mut *self.free_batches.lock());
        batches.extend(
            submissions
                .into_iter()
                .flat_map(|submission| submission.batch),
        );
        for batch in batches {
            // SAFETY: The caller guarantees that it is not in use.
            unsafe { batch.destroy(driver) };
        }
    }
}

impl Submission {
    fn timed_commands(&self) -> usize {
        let items = self.script.items.iter();
        items.filter(|item| matches!(item, Item::Work(..))).count()
    }

    /// # Safety
    ///
    /// The submission's batch, if it has one, must have ended.
    unsafe fn results(&self) -> Vec<Item<Reading>> {
        let Some(&loss) = self.ticket.fault.get() else {
            // SAFETY: The batch has saved all results, and the caller guarantees its end.
            return unsafe { self.script.read() };
        };
        let items = self.script.items.iter();
        items.map(|item| item.map(|_| Err(loss))).collect()
    }
}

/// A submit that the program is making. The steps are [`add`](Self::add) for each command buffer,
/// [`prepare`](Self::prepare), the program's submit, and [`finish`](Self::finish).
pub(crate) struct Submit<'a> {
    timer: &'a Timer,
    state: Arc<QueueState>,
    link: &'a Mutex<Link>,
    submission: Submission,
    pools: Vec<Arc<QueryPool>>,
}

impl<'a> Submit<'a> {
    pub(super) fn new(timer: &'a Timer, state: Arc<QueueState>, link: &'a Mutex<Link>) -> Self {
        Self {
            timer,
            submission: state.new_submission(),
            state,
            link,
            pools: Vec::new(),
        }
    }

    /// Records a command buffer of the layer's own for this submit.
    fn record(
        &mut self,
        write: impl FnOnce(&mut Script, Commands<'_>),
    ) -> VkResult<vk::CommandBuffer> {
        let driver = &self.timer.driver;
        let Submission { batch, script, .. } = &mut self.submission;
        let batch = match batch {
            Some(batch) => batch,
            None => batch.insert(self.state.new_batch(driver)?),
        };
        batch.record(driver, |commands| write(script, commands))
    }

    /// Adds a command buffer of the program's. If that has come before, this returns one that must
    /// run just before it, unless `takes_more` says that there is no place for that.
    pub(crate) fn add(
        &mut self,
        buffer: vk::CommandBuffer,
        takes_more: bool,
    ) -> Option<vk::CommandBuffer> {
        let timer = self.timer;
        let recording = timer.recording(buffer)?;
        let next = &recording.lock().script;
        let mut own = None;
        if takes_more && !next.resumes_rendering && self.submission.script.is_overwritten_by(next) {
            own = self
                .record(|script, commands| script.save_before(next, timer, commands))
                .ok();
            if own.is_none() {
                self.submission.ticket.spoil(Loss::NoQueries);
            }
        }
        self.submission.script.append(next);
        own
    }

    /// Makes sure that the queries are reset, and that no other queue has them.
    ///
    /// # Safety
    ///
    /// The calling thread must have the queue to itself.
    pub(crate) unsafe fn prepare(&mut self) {
        self.pools = self.submission.script.pools();
        self.claim_pools();

        let mut unreset = self.pools.clone();
        unreset.retain(|pool| !pool.is_reset.swap(false, Relaxed));
        if unreset.is_empty() {
            return;
        }
        let buffer = self.record(|_, commands| {
            for pool in &unreset {
                script::reset(commands, pool, SLOTS);
            }
        });
        let driver = &self.timer.driver;
        // SAFETY: The caller guarantees the queue, and the buffer is of its family.
        let submit =
            |buffer| unsafe { driver.submit(self.state.queue, &[buffer], vk::Fence::null()) };
        if buffer.and_then(submit).is_err() {
            self.submission.ticket.spoil(Loss::NoQueries);
        }
    }

    /// Returns the submits of other queues that use one of the pools.
    fn rivals(&self) -> Vec<Arc<Ticket>> {
        let mut rivals = Vec::new();
        for pool in &self.pools {
            let mut users = pool.users.lock();
            users.retain(|user| !user.has_ended.load(Relaxed));
            let others = users.iter().filter(|user| user.queue != self.state.number);
            rivals.extend(others.cloned());
        }
        rivals
    }

    fn claim_pools(&self) {
        let ticket = &self.submission.ticket;
        let deadline = Instant::now() + OTHER_QUEUE_TIMEOUT;
        while !self.rivals().is_empty() && Instant::now() < deadline {
            thread::sleep(POLL);
            self.timer.collect(self.link);
        }
        // Another thread may be claiming too, so this looks again after it has put its name down.
        for pool in &self.pools {
            pool.users.lock().push(Arc::clone(ticket));
        }
        for rival in self.rivals() {
            rival.spoil(Loss::TwoQueues);
            ticket.spoil(Loss::TwoQueues);
        }
    }

    /// Has the GPU save the results, once the program has made its submit or has failed to.
    ///
    /// # Safety
    ///
    /// The calling thread must have the queue to itself.
    pub(crate) unsafe fn finish(mut self, was_submitted: bool) {
        if !was_submitted {
            self.submission.script.items.clear();
            self.submission.script.other_commands = 0;
        }
        // SAFETY: The caller guarantees the queue.
        if !self.pools.is_empty() && unsafe { self.save_results() }.is_err() {
            // The pools and pages stay with the abandoned submission, since the GPU may use them.
            let mut stand_in = self.state.new_submission();
            stand_in.ticket.spoil(Loss::NoQueries);
            stand_in.origin = self.submission.origin;
            stand_in.script.items = std::mem::take(&mut self.submission.script.items);
            self.submission.ticket.has_ended.store(true, Relaxed);
            let failed = std::mem::replace(&mut self.submission, stand_in);
            self.state.abandoned.lock().push(failed);
        }
        self.state.pending.lock().push_back(self.submission);
    }

    /// # Safety
    ///
    /// The calling thread must have the queue to itself.
    unsafe fn save_results(&mut self) -> VkResult<()> {
        let timer = self.timer;
        let buffer = self.record(|script, commands| script.save_all(timer, commands))?;
        let fence = self
            .submission
            .batch
            .as_ref()
            .map(Batch::fence)
            .unwrap_or_default();
        // SAFETY: The caller guarantees the queue, and the batch is of its family and is new.
        unsafe { timer.driver.submit(self.state.queue, &[buffer], fence) }?;
        for pool in &self.pools {
            pool.is_reset.store(true, Relaxed);
        }
        Ok(())
    }
}
