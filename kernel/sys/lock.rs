// SPDX-License-Identifier: MIT

//! A raw spinlock. perf calls a PMU under raw spinlocks of its own, inside which no other kind of
//! lock may be taken.

use core::cell::UnsafeCell;

use kernel::{prelude::*, types::Opaque};

use super::c;

/// A `raw_spinlock_t` that covers a `T`. Interrupts are off while it is held, even on `PREEMPT_RT`.
///
/// # Invariants
///
/// `lock` is initialised, and `data` is touched only while `lock` is held.
#[pin_data]
pub(crate) struct RawSpinLock<T> {
    #[pin]
    lock: Opaque<c::raw_spinlock_t>,
    data: UnsafeCell<T>,
}

// SAFETY: A spinlock that is not held belongs to no thread, and `T` may move between threads.
unsafe impl<T: Send> Send for RawSpinLock<T> {}
// SAFETY: The lock gives the data to one thread at a time, for which `T: Send` is enough.
unsafe impl<T: Send> Sync for RawSpinLock<T> {}

impl<T> RawSpinLock<T> {
    pub(crate) fn new(data: T) -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `ffi_init` passes memory that is valid for writing, and pinned.
            lock <- Opaque::ffi_init(|lock| unsafe { c::shim_lock_init(lock) }),
            data: UnsafeCell::new(data),
        })
    }

    /// Runs `critical_section` under the lock, where it must not sleep, allocate or free.
    ///
    /// This may be called in any context in which [`may_lock`] is true.
    pub(crate) fn with<R>(&self, critical_section: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: The lock is initialised by the type's invariant.
        let irq_flags = unsafe { c::shim_lock(self.lock.get()) };
        // SAFETY: The lock is held until `critical_section` has returned, and the reference cannot
        // outlive that call.
        let data = unsafe { &mut *self.data.get() };
        let result = critical_section(data);
        // SAFETY: This CPU took the lock above, and got `irq_flags` from that call.
        unsafe { c::shim_unlock(self.lock.get(), irq_flags) };
        result
    }
}

/// Whether a [`RawSpinLock`] can be taken here without a deadlock. It cannot in an NMI, or in a
/// probe on code that holds one.
pub(crate) fn may_lock() -> bool {
    // SAFETY: The shim only reads the preemption count and a per-CPU variable, which any context
    // may do.
    unsafe { c::shim_may_lock() }
}
