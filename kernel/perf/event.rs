// SPDX-License-Identifier: MIT

//! The wrapper's side of an open event: its count, its running time and its samples.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernel::types::Opaque;

use super::Progress;
use crate::sys::{c, now_ns};

/// How far apart perf's clock and the driver's may be read.
const CLOCK_SKEW_NS: u64 = 1_000_000;

/// When an event writes samples.
#[derive(Clone, Copy)]
pub(super) struct Sampling {
    /// The least that a sample stands for, except the last of a turn.
    pub(super) period: u64,
    /// How often to look.
    pub(super) interval_ns: u64,
}

/// What `event->pmu_private` points to.
///
/// perf calls a scheduled event only on its own CPU with interrupts off. The fields are atomics
/// just so that they can be changed through a shared reference.
///
/// # Invariants
///
/// `event` is valid for as long as this exists.
#[repr(C)]
pub(super) struct State<E> {
    /// Initialised if the event samples.
    pub(super) timer: Opaque<c::hrtimer>,
    pub(super) event: *mut c::perf_event,
    /// `None` for an event on the wrong CPU, which is never scheduled.
    pub(super) inner: Option<E>,
    pub(super) sampling: Option<Sampling>,
    /// The driver's count, as far as perf has been told of it, and as far as samples have.
    counted: AtomicU64,
    sampled: AtomicU64,
    /// How much has been taken out of the running time.
    withheld_ns: AtomicU64,
    /// The running time that a reader may have seen. It must not go back.
    shown_ns: AtomicU64,
    /// The driver's lost time when that was worked out.
    lost_ns: AtomicU64,
}

impl<E> State<E> {
    /// # Safety
    ///
    /// `event` must outlive the result.
    pub(super) unsafe fn new(event: *mut c::perf_event, sampling: Option<Sampling>) -> Self {
        let [counted, sampled, withheld_ns, shown_ns, lost_ns] = [0; 5].map(AtomicU64::new);
        Self {
            timer: Opaque::zeroed(),
            event,
            inner: None,
            sampling,
            counted,
            sampled,
            withheld_ns,
            shown_ns,
            lost_ns,
        }
    }

    /// Passes new counts on to perf.
    ///
    /// # Safety
    ///
    /// The caller must be on the event's CPU, with interrupts off.
    pub(super) unsafe fn book_count(&self, progress: Progress) {
        let before = self.counted.swap(progress.count, Relaxed);
        // SAFETY: The event is valid, and its count is local to this CPU.
        unsafe { c::shim_event_add_count(self.event, progress.count.wrapping_sub(before)) };
    }

    /// Passes on new counts, and makes the running time the scheduled time less the lost time.
    ///
    /// perf has no call for that, so this changes `total_time_running` itself.
    ///
    /// # Safety
    ///
    /// The event must be active, and the caller on its CPU with interrupts off. Nobody else writes
    /// the times of an active event.
    pub(super) unsafe fn book(&self, progress: Progress) {
        let has_counted = self.counted.load(Relaxed) != progress.count;
        // SAFETY: The caller meets the same conditions, and an active event has a context.
        let (unbooked, booked) = unsafe {
            self.book_count(progress);
            (
                c::shim_event_unbooked_time(self.event),
                (*self.event).total_time_running,
            )
        };
        // perf adds `unbooked` before anyone looks, so the field may wrap below zero until then.
        let (shown, withheld) = (self.shown_ns.load(Relaxed), self.withheld_ns.load(Relaxed));
        let scheduled = booked.wrapping_add(unbooked).wrapping_add(withheld);
        let covered = scheduled.saturating_sub(progress.lost_ns);
        // While all time is being lost, the skew alone would make perf show a 0 that was counted.
        let is_losing =
            self.lost_ns.swap(progress.lost_ns, Relaxed) < progress.lost_ns && !has_counted;
        let is_skew = is_losing && covered.saturating_sub(shown) < CLOCK_SKEW_NS;
        let running = if is_skew { shown } else { covered.max(shown) }.min(scheduled);
        self.shown_ns.store(running, Relaxed);
        self.withheld_ns.store(scheduled - running, Relaxed);
        // SAFETY: The caller has the times to itself.
        unsafe { (*self.event).total_time_running = running.wrapping_sub(unbooked) };
    }

    /// Writes a sample of all that has been counted since the last, if that is at least `least`.
    ///
    /// # Safety
    ///
    /// The event must be an active sampling event, and the caller on its CPU with interrupts off.
    pub(super) unsafe fn sample(&self, least: u64) {
        let counted = self.counted.load(Relaxed);
        let period = counted.wrapping_sub(self.sampled.load(Relaxed));
        if period >= least.max(1) {
            self.sampled.store(counted, Relaxed);
            // SAFETY: This is the context in which perf's own timers write samples.
            unsafe { c::shim_event_sample(self.event, period) };
        }
    }

    /// Starts the sampling timer on this CPU, if the event has one.
    pub(super) fn start_timer(&self) {
        if let Some(Sampling { interval_ns, .. }) = self.sampling {
            let mode = c::hrtimer_mode_HRTIMER_MODE_ABS_PINNED_HARD;
            // SAFETY: The timer is initialised, and is cancelled before the state is freed.
            unsafe {
                c::hrtimer_start_range_ns(
                    self.timer.get(),
                    (now_ns() + interval_ns) as i64,
                    0,
                    mode,
                )
            };
        }
    }
}
