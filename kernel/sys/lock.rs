// SPDX-License-Identifier: MIT

//! A raw spinlock. perf calls a PMU under raw spinlocks of its own, where no other lock may nest.

use core::cell::UnsafeCell;

use kernel::{prelude::*, types::Opaque};

use super::c;

/// Guards a `T`, with interrupts off.
///
/// # Invariants
///
/// `lock` is initialised, and `data` is touched only while it is held.
#[pin_data]
pub(crate) struct RawLock<T> {
    #[pin]
    lock: Opaque<c::raw_spinlock_t>,
    data: UnsafeCell<T>,
}

// SAFETY: A spinlock that is not held belongs to no thread.
unsafe impl<T: Send> Send for RawLock<T> {}
// SAFETY: The lock gives the data to one thread at a time.
unsafe impl<T: Send> Sync for RawLock<T> {}

impl<T> RawLock<T> {
    pub(crate) fn new(data: T) -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `ffi_init` passes memory that is valid for writing, and pinned.
            lock <- Opaque::ffi_init(|lock| unsafe { c::shim_lock_init(lock) }),
            data: UnsafeCell::new(data),
        })
    }

    /// Runs `work` under the lock. It must not sleep, allocate or free.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: The lock is initialised.
        let flags = unsafe { c::shim_lock(self.lock.get()) };
        // SAFETY: The lock is held until `work` has returned, and the reference cannot outlive that.
        let result = work(unsafe { &mut *self.data.get() });
        // SAFETY: This CPU took the lock above, and got `flags` from that.
        unsafe { c::shim_unlock(self.lock.get(), flags) };
        result
    }
}

/// Whether a [`RawLock`] can be taken here: not in an NMI, nor in a probe on code that holds one.
pub(crate) fn may_lock() -> bool {
    // SAFETY: The shim has no preconditions.
    unsafe { c::shim_may_lock() }
}
