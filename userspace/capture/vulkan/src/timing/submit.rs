//! The submits that the layer makes around the program's.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use gpmu_link::Link;
use gpmu_wire::Loss;
use parking_lot::Mutex;

use super::queue::{QueueState, Submission};
use super::script::{self, Script};
use super::storage::{QueryPool, SLOTS};
use super::ticket::Ticket;
use super::timer::Timer;
use crate::driver::{Batch, Commands, Queue};

/// A command buffer may move to another queue as soon as it has ended, a moment before the layer
/// has saved its times. A submit waits this long for that.
const OTHER_QUEUE_TIMEOUT: Duration = Duration::from_millis(5);
const POLL: Duration = Duration::from_micros(100);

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
    pub(crate) fn new(timer: &'a Timer, queue: Queue, link: &'a Mutex<Link>) -> Self {
        let state = timer.queue_state(queue);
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
        let mut saving = None;
        if takes_more && !next.resumes_rendering && self.submission.script.is_overwritten_by(next) {
            saving = self
                .record(|script, commands| script.save_before(next, &timer.storage, commands))
                .ok();
            if saving.is_none() {
                self.submission.ticket.spoil(Loss::NoQueries);
            }
        }
        self.submission.script.append(next);
        saving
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
        let result = buffer.and_then(|buffer| {
            // SAFETY: The caller guarantees the queue, and the buffer is of its family.
            unsafe { driver.submit(self.state.queue, &[buffer], vk::Fence::null()) }
        });
        if result.is_err() {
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
        let buffer = self.record(|script, commands| script.save_all(&timer.storage, commands))?;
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
