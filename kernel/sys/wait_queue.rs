// SPDX-License-Identifier: MIT

//! Waiting for a condition that may change under a raw spinlock.
//!
//! The kernel's `wait_event` macros test their condition in C, where Rust's cannot run. So they
//! wait for a sequence number to change, and every wake-up raises that number. A sleeper loads the
//! number *before* it tests its condition. If the condition becomes true just after the test, the
//! number already differs, and the sleeper does not go to sleep.

use core::mem::offset_of;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

use kernel::{error::to_result, prelude::*, types::Opaque};

use super::{c, now_ns};

/// Which signals end a wait early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitMode {
    /// Any signal ends the wait. The deadline is kept with a high-resolution timer.
    Interruptible,
    /// Only a fatal signal ends the wait. The deadline is rounded up to a jiffy.
    Killable,
}

/// A queue of tasks that wait for a condition.
///
/// # Invariants
///
/// `queue` and `irq_work` are initialised, and `irq_work` runs [`WaitQueue::on_irq_work`].
#[pin_data(PinnedDrop)]
pub(crate) struct WaitQueue {
    #[pin]
    queue: Opaque<c::wait_queue_head_t>,
    #[pin]
    irq_work: Opaque<c::irq_work>,
    /// The number of wake-ups so far, which may wrap.
    sequence: AtomicU32,
}

// SAFETY: Neither a wait queue nor an `irq_work` belongs to a thread.
unsafe impl Send for WaitQueue {}
// SAFETY: The wait queue has a lock of its own, and `irq_work` and `sequence` are changed
// atomically.
unsafe impl Sync for WaitQueue {}

impl WaitQueue {
    pub(crate) fn new() -> impl PinInit<Self> {
        let uninitialised = pin_init!(Self {
            queue: Opaque::uninit(),
            irq_work: Opaque::uninit(),
            sequence: AtomicU32::new(0)
        });
        uninitialised.pin_chain(|this| {
            let queue = this.queue.get();
            let irq_work = this.irq_work.get();
            // SAFETY: Both fields are valid for writing, and pinned.
            unsafe { c::shim_wait_init(queue, irq_work, Some(Self::on_irq_work)) };
            Ok(())
        })
    }

    /// Wakes the sleepers, so that they test their conditions again.
    ///
    /// This takes the wait queue's own spinlock, so it must not be called under a raw spinlock.
    pub(crate) fn wake_all(&self) {
        self.sequence.fetch_add(1, SeqCst);
        // SAFETY: The queue is initialised by the type's invariant.
        unsafe { c::shim_wake(self.queue.get()) };
    }

    /// Wakes the sleepers as soon as this CPU takes interrupts again. It may be called in any
    /// context.
    pub(crate) fn wake_all_deferred(&self) {
        self.sequence.fetch_add(1, SeqCst);
        // SAFETY: The work is initialised by the type's invariant, and `drop` waits for it.
        unsafe { c::irq_work_queue(self.irq_work.get()) };
    }

    /// # Safety
    ///
    /// `work` must be the field `irq_work` of a `WaitQueue`, which has queued it.
    unsafe extern "C" fn on_irq_work(work: *mut c::irq_work) {
        let this = work
            .wrapping_byte_sub(offset_of!(WaitQueue, irq_work))
            .cast::<WaitQueue>();
        // SAFETY: The caller guarantees that `work` is the field of a `WaitQueue`. That is still
        // valid, because its `drop` waits for this function.
        let this = unsafe { &*this };
        // SAFETY: The queue is initialised by the type's invariant.
        unsafe { c::shim_wake(this.queue.get()) };
    }

    /// Sleeps until `condition` returns a value, and returns that. It needs process context.
    ///
    /// Returns `None` if the monotonic clock reaches `deadline_ns` first, and fails with
    /// `ERESTARTSYS` if a signal ends the wait.
    pub(crate) fn wait<R>(
        &self,
        mode: WaitMode,
        deadline_ns: u64,
        mut condition: impl FnMut() -> Option<R>,
    ) -> Result<Option<R>> {
        let killable = mode == WaitMode::Killable;
        loop {
            let last_sequence = self.sequence.load(SeqCst);
            let value = condition();
            let remaining_ns = deadline_ns.saturating_sub(now_ns());
            if value.is_some() || remaining_ns == 0 {
                return Ok(value);
            }

            let queue = self.queue.get();
            let sequence = self.sequence.as_ptr();
            let timeout_ns = i64::try_from(remaining_ns).unwrap_or(i64::MAX);
            // SAFETY: The queue is initialised by the type's invariant. The sequence number
            // outlives the call, which only reads it, with `READ_ONCE`.
            let status =
                unsafe { c::shim_wait(queue, sequence, last_sequence, timeout_ns, killable) };
            to_result(status)?;
        }
    }
}

#[pinned_drop]
impl PinnedDrop for WaitQueue {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: The work is initialised by the type's invariant, and nobody can queue it again.
        unsafe { c::irq_work_sync(self.irq_work.get()) };
    }
}
