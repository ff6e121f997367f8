// SPDX-License-Identifier: MIT

//! The wrapper's side of an open event: its count and its running time.
//!
//! perf takes an event to be running for as long as it is scheduled in. This device can lose time
//! while an event is scheduled in, and perf has no call for reporting that. So each update of an
//! event rewrites perf's field `total_time_running`. Tools then scale the count by
//! `time_enabled / time_running`, as they do for multiplexing.
//!
//! perf adds time to that field only now and then, and the time that it has yet to add is called
//! *pending* here. An update works out, in this order:
//!
//! ```text
//! scheduled = field + pending + withheld
//! running   = scheduled - lost, but no less than at the last update
//! withheld  = scheduled - running
//! field     = running - pending
//! ```
//!
//! # Example
//!
//! This is the timeline of `core/src/event_state.rs`, which explains where the counts and the lost
//! time come from. Times are in milliseconds. The event is scheduled in at 4. The GPU is polled
//! every 10, but nothing is counted from 20 to 22, and the agent stalls from 32 to 100.
//!
//! ```text
//!             from perf       from the driver                       afterwards
//! time  call  field  pending  count  lost     scheduled  running  withheld  field
//!    8  read      4        0      0   all             4        0         4      0  (a)
//!   13  read      5        0   1000     0             9        9         0      9  (b)
//!   57  read     53        0   3000     7            53       46         7     46
//!   92  read     81        0   3000    42            88       46        42     46  (c)
//!  117  del      46       25   4000    50           113       63        50     38  (d)
//! ```
//!
//! - (a) No poll has arrived. The running time is 0, so perf shows `<not counted>`.
//! - (b) perf has added 5 to the field before it calls `read`. The first poll has arrived, so the 4
//!   that were withheld are given back.
//! - (c) All the time since 57 is lost, so the running time stands still.
//! - (d) perf adds the pending 25 after `del`, which makes the field 63. `perf stat` then scales
//!   the count of 4000 by 113 / 63.
//!
//! `core/tests/worked_example.rs` runs this example.
//!
//! If nobody had read the event, only 2 would be lost, and `del` would find a field of 0 with 113
//! pending. No value of the field would then give 111. In that case the update first adds the
//! pending time to the enabled time, as perf was about to, and then stores 111.
//!
//! # Limits
//!
//! All of this depends on how perf keeps time, which is private to perf. If that changes, this code
//! may still compile, and counts would be scaled wrongly. The module therefore warns on a kernel
//! that is newer than those it was tested on.

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::driver::Progress;
use super::running_time::{Correction, PerfTime, RunningTime};
use super::sampling::Sampler;
use crate::sys::c;

/// The wrapper's state for one event, which `event->pmu_private` points to. `E` is the driver's.
///
/// No lock covers it. Between `event_init` and `destroy`, it is changed only on the event's CPU
/// with interrupts off. The fields are atomics only so that they can be changed through a shared
/// reference.
///
/// # Invariants
///
/// `event` is valid for as long as this exists.
#[repr(C)]
pub(super) struct EventData<E> {
    /// This must be the first field, because the callback of its timer casts a pointer to the timer
    /// into a pointer to `Self`.
    pub(super) sampler: Sampler,
    pub(super) event: *mut c::perf_event,
    /// This is `None` for an event that was not opened on the PMU's CPU, and so counts nothing.
    pub(super) driver_event: Option<E>,
    /// Whether an update is in progress, which a read from a BPF program must not interrupt.
    is_updating: AtomicBool,
    /// The driver's count when it was last added to perf's.
    prev_count: AtomicU64,
    running_time: RunningTime,
}

impl<E> EventData<E> {
    /// # Safety
    ///
    /// `event` must be valid for as long as the result exists.
    pub(super) unsafe fn new(event: *mut c::perf_event, sampler: Sampler) -> Self {
        // INVARIANT: The caller keeps `event` valid.
        Self {
            sampler,
            event,
            driver_event: None,
            is_updating: AtomicBool::new(false),
            prev_count: AtomicU64::new(0),
            running_time: RunningTime::default(),
        }
    }

    /// Runs `update`, unless this call has interrupted another. A probe can make perf read an event
    /// from anywhere, and an update that it had overtaken would set the count back.
    pub(super) fn exclusively<R>(&self, update: impl FnOnce() -> R) -> Option<R> {
        if self.is_updating.swap(true, Ordering::Acquire) {
            return None;
        }
        let result = update();
        self.is_updating.store(false, Ordering::Release);
        Some(result)
    }

    /// The driver's count at the last update.
    pub(super) fn count(&self) -> u64 {
        self.prev_count.load(Ordering::Relaxed)
    }

    /// Adds what the driver has counted since the last update to perf's count.
    ///
    /// # Safety
    ///
    /// The caller must be on the event's CPU, with interrupts off.
    pub(super) unsafe fn update_count(&self, count: u64) {
        let increase = count.wrapping_sub(self.count());
        self.prev_count.store(count, Ordering::Relaxed);
        // SAFETY: The event is valid by the type's invariant. Its count is a `local64_t`, which
        // only its own CPU may write, and the caller is on that CPU.
        unsafe { c::shim_event_add_count(self.event, increase) };
    }

    /// Updates perf's count, and makes the running time the scheduled time less the lost time.
    ///
    /// # Safety
    ///
    /// The event must be active, and the caller must be on its CPU with interrupts off.
    pub(super) unsafe fn update(&self, progress: Progress) {
        let count_changed = self.count() != progress.count;
        // SAFETY: The caller is on the event's CPU, with interrupts off.
        unsafe { self.update_count(progress.count) };

        let mut time = c::shim_running_time::default();
        // SAFETY: The event is valid by the type's invariant, the caller meets the shim's
        // conditions, and `time` is valid for writing.
        unsafe { c::shim_event_running_time(self.event, &mut time) };
        let perf_time = PerfTime {
            stored_ns: time.stored_ns,
            pending_ns: time.pending_ns,
        };
        let correction = self
            .running_time
            .update(perf_time, progress.lost, count_changed);
        let stored_ns = match correction {
            Correction::Store(stored_ns) => stored_ns,
            Correction::SettleAndStore(stored_ns) => {
                // SAFETY: perf writes the times of an active event only on the event's CPU, where
                // the caller has interrupts off.
                unsafe { c::shim_event_settle_time(self.event, time.pending_ns) };
                stored_ns
            }
        };
        // SAFETY: As above, nobody else writes the event's times.
        unsafe { c::shim_event_store_running_time(self.event, stored_ns) };
    }
}
