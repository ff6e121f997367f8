// SPDX-License-Identifier: MIT

//! Waiting for a condition that may change under a raw spinlock.

use core::sync::atomic::{AtomicU32, Ordering};

use kernel::{error::to_result, prelude::*, types::Opaque};

use super::{c, now_ns};

/// Which signals end a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    AnySignal,
    FatalSignal,
}

/// Tells sleepers to look again.
///
/// # Invariants
///
/// `queue` and `work` are initialised, and `work` runs [`Signal::wake_deferred`].
#[pin_data(PinnedDrop)]
pub(crate) struct Signal {
    #[pin]
    queue: Opaque<c::wait_queue_head_t>,
    #[pin]
    work: Opaque<c::irq_work>,
    sequence: AtomicU32,
}

// SAFETY: Wait queues and irq_work belong to no thread.
unsafe impl Send for Signal {}
// SAFETY: Both do their own locking.
unsafe impl Sync for Signal {}

impl Signal {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            queue: Opaque::uninit(),
            work: Opaque::uninit(),
            sequence: AtomicU32::new(0)
        })
        .pin_chain(|this| {
            // SAFETY: Both fields are valid for writing, and pinned.
            unsafe {
                c::shim_wait_init(this.queue.get(), this.work.get(), Some(Self::wake_deferred))
            };
            Ok(())
        })
    }

    /// # Safety
    ///
    /// `work` must be the field of a live `Signal`.
    unsafe extern "C" fn wake_deferred(work: *mut c::irq_work) {
        // SAFETY: The caller vouches for the container, whose `drop` waits for this function.
        let this = unsafe { &*kernel::container_of!(Opaque::cast_from(work), Signal, work) };
        // SAFETY: The queue is initialised.
        unsafe { c::shim_wake(this.queue.get()) };
    }

    /// Wakes the sleepers. Not for use under a raw spinlock.
    pub(crate) fn raise(&self) {
        self.sequence.fetch_add(1, Ordering::SeqCst);
        // SAFETY: The queue is initialised.
        unsafe { c::shim_wake(self.queue.get()) };
    }

    /// Wakes the sleepers as soon as this CPU takes interrupts again. For any context.
    pub(crate) fn raise_soon(&self) {
        self.sequence.fetch_add(1, Ordering::SeqCst);
        // SAFETY: The work is initialised, and `drop` waits for it.
        unsafe { c::irq_work_queue(self.work.get()) };
    }

    /// Sleeps until `ready` gives a value. Gives none if the clock reaches `deadline_ns` first.
    pub(crate) fn wait<R>(
        &self,
        until: Until,
        deadline_ns: u64,
        mut ready: impl FnMut() -> Option<R>,
    ) -> Result<Option<R>> {
        loop {
            let seen = self.sequence.load(Ordering::SeqCst);
            let value = ready();
            let left = i64::try_from(deadline_ns.saturating_sub(now_ns())).unwrap_or(i64::MAX);
            if value.is_some() || left == 0 {
                return Ok(value);
            }
            let only_fatal = until == Until::FatalSignal;
            // SAFETY: The queue is initialised, and the sequence outlives the call, which reads it atomically.
            to_result(unsafe {
                c::shim_wait(
                    self.queue.get(),
                    self.sequence.as_ptr(),
                    seen,
                    left,
                    only_fatal,
                )
            })?;
        }
    }
}

#[pinned_drop]
impl PinnedDrop for Signal {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: The work is initialised, and nobody can queue it any more.
        unsafe { c::irq_work_sync(self.work.get()) };
    }
}
