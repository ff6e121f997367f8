//! The submits of a queue that have not been reported.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ash::prelude::VkResult;
use gpmu_link::Link;
use gpmu_wire::{Loss, Origin};
use parking_lot::Mutex;

use super::calibration::Calibrator;
use super::clock::Clock;
use super::kernels::Kernels;
use super::labels::LabelEvent;
use super::script::Script;
use super::ticket::Ticket;
use super::timeline::{Item, Reading, Timeline};
use crate::driver::{Batch, Driver, Queue};

/// A submit of the program's, or a label of a queue, that has not been reported.
pub(super) struct Submission {
    pub(super) origin: Origin,
    pub(super) script: Script,
    pub(super) ticket: Arc<Ticket>,
    /// The layer's command buffers, unless there are no results to save.
    pub(super) batch: Option<Batch>,
}

/// What the layer keeps of a queue.
pub(super) struct QueueState {
    pub(super) queue: Queue,
    /// The queue's number within the process, counted from 1.
    pub(super) number: u32,
    pub(super) pending: Mutex<VecDeque<Submission>>,
    free_batches: Mutex<Vec<Batch>>,
    /// These have failed, and may still be in use. They are kept until the device is destroyed.
    pub(super) abandoned: Mutex<Vec<Submission>>,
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

    pub(super) fn new_submission(&self) -> Submission {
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
    pub(super) fn collect(
        &self,
        driver: &Driver,
        calibrator: Option<&Calibrator>,
        kernels: &mut Kernels,
        link: &mut Link,
    ) {
        let mut timeline = self.timeline.lock();
        for _ in 0..self.unfinished() {
            let Some((submission, outcome)) = self.take_ended(driver) else {
                return;
            };
            submission.ticket.has_ended.store(true, Relaxed);
            if outcome.is_err() {
                link.lose(Loss::Unfinished, submission.timed_commands());
                self.abandoned.lock().push(submission);
                continue;
            }
            // Reading the GPU's clock would wake a GPU that has had nothing to do.
            if let Some((calibrator, _)) = calibrator.zip(submission.batch.as_ref()) {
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
                unsafe { self.recycle(batch, driver) };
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

    pub(super) fn new_batch(&self, driver: &Driver) -> VkResult<Batch> {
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
