// SPDX-License-Identifier: MIT

//! The wrapper's side of an open event: its count, its running time and its samples.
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
//! # Limits
//!
//! If nobody had read the event, only 2 would be lost, and `del` would find a field of 0 with 113
//! pending. It would store 111 - 113, which wraps below zero, and perf's addition would wrap it
//! back. A sampling event's timer can store such a value too. A reader on another CPU that loads
//! the field before perf has added the pending time sees the wrapped value.
//!
//! All of this depends on how perf keeps time, which is private to perf. If that changes, this code
//! will still compile, and counts will be scaled wrongly.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernel::{prelude::*, types::Opaque};

use super::driver::Progress;
use super::running_time::{PerfTime, RunningTime};
use crate::sys::{c, now_ns};

/// The sampling timer takes absolute times, stays on the CPU that started it, and fires in a hard
/// interrupt even on `PREEMPT_RT`.
const TIMER_MODE: c::hrtimer_mode = c::hrtimer_mode_HRTIMER_MODE_ABS_PINNED_HARD;

/// The function that a timer calls when it fires.
type TimerCallback = unsafe extern "C" fn(*mut c::hrtimer) -> c::hrtimer_restart;

/// When a sampling event writes samples. The device raises no interrupts, so a timer looks for new
/// counts.
#[derive(Clone, Copy)]
pub(super) struct Sampling {
    /// The least count that a sample stands for. The sample that is written when the event is
    /// scheduled out may stand for less.
    pub(super) min_period: u64,
    /// The time between two looks at the count.
    pub(super) interval_ns: u64,
}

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
    /// The sampling timer, which is initialised only in a sampling event. It must be the first
    /// field, because its callback casts a pointer to the timer into a pointer to `Self`.
    timer: Opaque<c::hrtimer>,
    pub(super) event: *mut c::perf_event,
    /// This is `None` for an event that is not on the PMU's CPU, and so is never scheduled in.
    pub(super) driver_event: Option<E>,
    pub(super) sampling: Option<Sampling>,
    /// The driver's count when it was last added to perf's.
    prev_count: AtomicU64,
    /// The driver's count when the last sample was written.
    sampled_count: AtomicU64,
    running_time: RunningTime,
}

impl<E> EventData<E> {
    /// # Safety
    ///
    /// `event` must be valid for as long as the result exists.
    pub(super) unsafe fn new(event: *mut c::perf_event, sampling: Option<Sampling>) -> Self {
        // INVARIANT: The caller keeps `event` valid.
        Self {
            timer: Opaque::zeroed(),
            event,
            driver_event: None,
            sampling,
            prev_count: AtomicU64::new(0),
            sampled_count: AtomicU64::new(0),
            running_time: RunningTime::default(),
        }
    }

    /// Adds what the driver has counted since the last update to perf's count.
    ///
    /// # Safety
    ///
    /// The caller must be on the event's CPU, with interrupts off.
    pub(super) unsafe fn update_count(&self, count: u64) {
        let prev_count = self.prev_count.swap(count, Relaxed);
        // SAFETY: The event is valid by the type's invariant. Its count is a `local64_t`, which
        // only its own CPU may write, and the caller is on that CPU.
        unsafe { c::shim_event_add_count(self.event, count.wrapping_sub(prev_count)) };
    }

    /// Updates perf's count, and makes the running time the scheduled time less the lost time.
    ///
    /// # Safety
    ///
    /// The event must be active, and the caller must be on its CPU with interrupts off.
    pub(super) unsafe fn update(&self, progress: Progress) {
        let count_changed = self.prev_count.load(Relaxed) != progress.count;
        // SAFETY: The caller is on the event's CPU, with interrupts off.
        unsafe { self.update_count(progress.count) };

        // SAFETY: The event is valid by the type's invariant, and an active event has a context.
        let pending_ns = unsafe { c::shim_event_pending_time(self.event) };
        // SAFETY: The event is valid. perf writes the times of an active event only on the event's
        // CPU, where the caller has interrupts off.
        let stored_ns = unsafe { (*self.event).total_time_running };
        let perf_time = PerfTime {
            stored_ns,
            pending_ns,
        };
        let new_stored_ns = self
            .running_time
            .update(perf_time, progress.lost, count_changed);
        // SAFETY: The event is valid, and no other CPU writes the times of an active event.
        unsafe { (*self.event).total_time_running = new_stored_ns };
    }

    /// Writes one sample for all that has been counted since the last sample, unless that is 0 or
    /// less than `min_period`.
    ///
    /// # Safety
    ///
    /// The event must be an active sampling event, and the caller must be on its CPU with
    /// interrupts off.
    pub(super) unsafe fn write_sample(&self, min_period: u64) {
        let count = self.prev_count.load(Relaxed);
        let period = count.wrapping_sub(self.sampled_count.load(Relaxed));
        if period == 0 || period < min_period {
            return;
        }
        self.sampled_count.store(count, Relaxed);
        // SAFETY: The event is valid, active and sampling, and the caller is on its CPU with
        // interrupts off. That is the context in which perf's own timers write samples.
        unsafe { c::shim_event_sample(self.event, period) };
    }

    /// Initialises the timer of a sampling event. It does nothing for another event.
    ///
    /// # Safety
    ///
    /// This may be called only once, before `self` is shared. After it, `self` must not move, and
    /// must not be dropped before [`cancel_timer`](Self::cancel_timer) has returned.
    pub(super) unsafe fn init_timer(&self, callback: TimerCallback) {
        if self.sampling.is_none() {
            return;
        }
        let clock = kernel::bindings::CLOCK_MONOTONIC as c_int;
        // SAFETY: The timer is valid for writing, nobody else can reach it, and it will not move.
        unsafe { c::hrtimer_setup(self.timer.get(), Some(callback), clock, TIMER_MODE) };
    }

    /// Starts the timer of a sampling event, on this CPU. It may be called in any context.
    ///
    /// # Safety
    ///
    /// [`init_timer`](Self::init_timer) must have been called.
    pub(super) unsafe fn start_timer(&self) {
        let Some(sampling) = self.sampling else {
            return;
        };
        let expires_ns = (now_ns() + sampling.interval_ns) as i64;
        let slack_ns = 0;
        // SAFETY: The timer of a sampling event is initialised, and whoever initialised it cancels
        // it before it is freed.
        unsafe { c::hrtimer_start_range_ns(self.timer.get(), expires_ns, slack_ns, TIMER_MODE) };
    }

    /// Stops the timer of a sampling event, without waiting for its callback. On the timer's own
    /// CPU with interrupts off, the callback cannot be running, so the timer is sure to stop.
    ///
    /// # Safety
    ///
    /// [`init_timer`](Self::init_timer) must have been called.
    pub(super) unsafe fn stop_timer(&self) {
        if self.sampling.is_some() {
            // SAFETY: The timer of a sampling event is initialised.
            unsafe { c::hrtimer_try_to_cancel(self.timer.get()) };
        }
    }

    /// Stops the timer of a sampling event, and waits until its callback has returned.
    ///
    /// # Safety
    ///
    /// [`init_timer`](Self::init_timer) must have been called.
    pub(super) unsafe fn cancel_timer(&self) {
        if self.sampling.is_some() {
            // SAFETY: The timer of a sampling event is initialised.
            unsafe { c::hrtimer_cancel(self.timer.get()) };
        }
    }
}
