// SPDX-License-Identifier: MIT

//! The samples of an event. The device raises no interrupts, so a timer looks for new counts.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernel::types::Opaque;

use crate::sys::{c, now_ns};

const NS_PER_SECOND: u64 = 1_000_000_000;
/// The timer takes absolute times, stays on the CPU that started it, and fires in a hard interrupt
/// even on `PREEMPT_RT`.
const TIMER_MODE: c::hrtimer_mode = c::hrtimer_mode_HRTIMER_MODE_ABS_PINNED_HARD;

/// The function that a timer calls when it fires.
type TimerCallback = unsafe extern "C" fn(*mut c::hrtimer) -> c::hrtimer_restart;

/// Whether an event asks for samples. That is settled when the event is opened.
pub(super) fn wants_samples(request: &c::shim_request) -> bool {
    request.sample_period != 0 || request.sample_frequency != 0
}

/// Decides when an event writes samples. For an event that only counts, it does nothing.
///
/// It is used only on the event's CPU, with interrupts off. The fields are atomics only so that
/// they can be changed through a shared reference.
#[repr(C)]
pub(super) struct Sampler {
    /// This must be the first field, as [`EventData`](super::event::EventData) explains.
    timer: Opaque<c::hrtimer>,
    is_sampling: bool,
    /// The shortest time between two looks at the count.
    min_interval_ns: u64,
    /// The time between two looks at the count, or 0 while the timer is stopped.
    interval_ns: AtomicU64,
    /// The least count that a sample stands for, unless it is the event's last.
    min_period: AtomicU64,
    /// The count when the last sample was written.
    sampled_count: AtomicU64,
}

impl Sampler {
    pub(super) fn new(request: &c::shim_request, min_interval_ns: u64) -> Self {
        Self {
            timer: Opaque::new(c::hrtimer::default()),
            is_sampling: wants_samples(request),
            min_interval_ns,
            interval_ns: AtomicU64::new(0),
            min_period: AtomicU64::new(0),
            sampled_count: AtomicU64::new(0),
        }
    }

    /// Initialises the timer.
    ///
    /// # Safety
    ///
    /// This may be called only once, before `self` is shared. After it, `self` must not move, and
    /// must not be dropped before [`cancel`](Self::cancel) has returned.
    pub(super) unsafe fn init(&self, callback: TimerCallback) {
        if self.is_sampling {
            // SAFETY: The timer is valid for writing, nobody else can reach it, and it will not
            // move.
            unsafe { c::shim_timer_init(self.timer.get(), Some(callback), TIMER_MODE) };
        }
    }

    /// Takes the period or the frequency that `event` has now, which `PERF_EVENT_IOC_PERIOD` can
    /// change. Starts the timer on this CPU, unless it is running at that rate already.
    ///
    /// # Safety
    ///
    /// [`init`](Self::init) must have been called, and `event` must be valid.
    pub(super) unsafe fn start(&self, event: *mut c::perf_event) {
        if !self.is_sampling {
            return;
        }
        let mut request = c::shim_request::default();
        // SAFETY: The caller guarantees the event, and `request` is valid for writing.
        unsafe { c::shim_event_request(event, &mut request) };
        self.min_period.store(request.sample_period, Relaxed);

        // An event with a period has no frequency, and looks at its count as often as it may.
        let requested_ns = NS_PER_SECOND.checked_div(request.sample_frequency);
        let interval_ns = requested_ns.unwrap_or(0).max(self.min_interval_ns);
        // perf stops and starts an event with a frequency at every tick. If that set the timer
        // back, it would never fire.
        if self.interval_ns.swap(interval_ns, Relaxed) == interval_ns {
            return;
        }
        let expires_ns = (now_ns() + interval_ns) as i64;
        let slack_ns = 0;
        // SAFETY: The timer is initialised, and whoever did that cancels it before it is freed.
        unsafe { c::hrtimer_start_range_ns(self.timer.get(), expires_ns, slack_ns, TIMER_MODE) };
    }

    /// Does what [`start`](Self::start) does, but only if the timer is running. perf can start an
    /// event before it has added it, and the driver may then refuse it.
    ///
    /// # Safety
    ///
    /// [`init`](Self::init) must have been called, and `event` must be valid.
    pub(super) unsafe fn restart(&self, event: *mut c::perf_event) {
        if self.interval_ns.load(Relaxed) != 0 {
            // SAFETY: The caller meets the conditions.
            unsafe { self.start(event) };
        }
    }

    /// Writes a sample if `count` has risen by enough, and sets the timer to fire again.
    ///
    /// # Safety
    ///
    /// Only the timer's callback may call this, with the sampler's own event.
    pub(super) unsafe fn tick(&self, event: *mut c::perf_event, count: u64) {
        // SAFETY: The timer runs only while the event is active, in a hard interrupt on its CPU.
        unsafe { self.write_sample(event, count, self.min_period.load(Relaxed)) };
        let interval_ns = self.interval_ns.load(Relaxed) as i64;
        // SAFETY: A timer may be moved forward from its own callback.
        unsafe { c::hrtimer_forward(self.timer.get(), now_ns() as i64, interval_ns) };
    }

    /// Stops the timer, and writes a last sample for what is left of `count`.
    ///
    /// # Safety
    ///
    /// [`init`](Self::init) must have been called. `event` must be the sampler's own and active,
    /// and the caller must be on its CPU with interrupts off.
    pub(super) unsafe fn stop(&self, event: *mut c::perf_event, count: u64) {
        if !self.is_sampling {
            return;
        }
        // SAFETY: The timer is initialised. On its own CPU with interrupts off, its callback cannot
        // be running, so it is sure to stop.
        unsafe { c::hrtimer_try_to_cancel(self.timer.get()) };
        self.interval_ns.store(0, Relaxed);
        // SAFETY: The caller meets the conditions.
        unsafe { self.write_sample(event, count, 1) };
    }

    /// Stops the timer, and waits until its callback has returned.
    ///
    /// # Safety
    ///
    /// [`init`](Self::init) must have been called.
    pub(super) unsafe fn cancel(&self) {
        if self.is_sampling {
            // SAFETY: The timer of a sampling event is initialised.
            unsafe { c::hrtimer_cancel(self.timer.get()) };
        }
    }

    /// Writes one sample for all that has been counted since the last sample, unless that is 0 or
    /// less than `min_period`.
    ///
    /// # Safety
    ///
    /// `event` must be an active sampling event, and the caller must be on its CPU with interrupts
    /// off.
    unsafe fn write_sample(&self, event: *mut c::perf_event, count: u64, min_period: u64) {
        let period = count.wrapping_sub(self.sampled_count.load(Relaxed));
        if period == 0 || period < min_period {
            return;
        }
        self.sampled_count.store(count, Relaxed);
        // SAFETY: The caller guarantees the context in which perf's own timers write samples.
        unsafe { c::shim_event_sample(event, period) };
    }
}
