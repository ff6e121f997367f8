// SPDX-License-Identifier: MIT

//! The functions that perf calls.
//!
//! All of them rely on the same two facts. `event->pmu` and `pmu` are the start of a live
//! `Pmu<D>`, since only [`Registration`](super::Registration) registers this table. And between
//! `event_init` and `destroy`, `event->pmu_private` points to the event's `State`.

use core::marker::PhantomData;
use core::sync::atomic::Ordering::Relaxed;

use kernel::prelude::*;

use super::event::{Sampling, State};
use super::registration::Pmu;
use super::{Driver, Request, Unsupported};
use crate::sys::{self, c, lock::may_lock};

const NS_PER_SECOND: u64 = 1_000_000_000;

pub(super) struct Callbacks<D>(PhantomData<D>);

impl<D: Driver> Callbacks<D> {
    pub(super) fn table() -> c::pmu {
        c::pmu {
            event_init: Some(Self::event_init),
            pmu_disable: Some(Self::pmu_disable),
            pmu_enable: Some(Self::pmu_enable),
            add: Some(Self::add),
            del: Some(Self::del),
            start: Some(Self::start_or_stop),
            stop: Some(Self::start_or_stop),
            read: Some(Self::read),
            ..Default::default()
        }
    }

    /// # Safety
    ///
    /// `event` must be an initialised event of this table, and outlive `'a`.
    unsafe fn parts<'a>(event: *mut c::perf_event) -> (&'a Pmu<D>, &'a State<D::Event>) {
        // SAFETY: See the top of the file.
        unsafe { (&*(*event).pmu.cast(), &*(*event).pmu_private.cast()) }
    }

    /// The last event of this PMU in the group that `event` is joining.
    ///
    /// # Safety
    ///
    /// It must be called from `event_init`, during which perf holds the group's context mutex, and
    /// `'a` must end with that.
    unsafe fn last_in_group<'a>(event: *mut c::perf_event) -> Option<&'a D::Event> {
        // SAFETY: The mutex keeps the list and its members as they are. Those of this PMU are initialised.
        unsafe {
            let (leader, mut last) = ((*event).group_leader, None);
            let mut member = leader;
            while leader != event && !member.is_null() {
                if (*member).pmu == (*event).pmu {
                    last = Self::parts(member).1.inner.as_ref().or(last);
                }
                member = c::shim_event_next_in_group(leader, member);
            }
            last
        }
    }

    fn sampling(pmu: &Pmu<D>, asked: &c::shim_request) -> Result<Option<Sampling>> {
        if asked.sample_period == 0 && asked.sample_frequency == 0 {
            return Ok(None);
        }
        // A sample stands for however much arrived, which a reader cannot know unless it is recorded.
        if !asked.samples_carry_period {
            pmu.driver.refused(Unsupported::FixedPeriod);
            return Err(EINVAL);
        }
        let interval_ns = NS_PER_SECOND
            .checked_div(asked.sample_frequency)
            .unwrap_or(0)
            .max(pmu.sample_ns);
        Ok(Some(Sampling {
            period: asked.sample_period,
            interval_ns,
        }))
    }

    /// # Safety
    ///
    /// As for `event_init`.
    unsafe fn open(event: *mut c::perf_event) -> Result {
        let mut asked = c::shim_request::default();
        // SAFETY: perf has set these fields, and nobody else knows of the event yet.
        let (pmu, ours, cpu) = unsafe {
            c::shim_event_request(event, &mut asked);
            (
                &*(*event).pmu.cast::<Pmu<D>>(),
                (*event).attr.type_ as c_int == (*(*event).pmu).type_,
                (*event).cpu,
            )
        };
        if !ours {
            return Err(ENOENT);
        }
        // perf checks the permission and the filters too, but only after this function has set the
        // device to work.
        sys::require_perfmon()?;
        if asked.per_task {
            pmu.driver.refused(Unsupported::PerTask);
            return Err(EINVAL);
        }
        if asked.filtered {
            return Err(EINVAL);
        }
        let sampling = Self::sampling(pmu, &asked)?;
        // SAFETY: `destroy` frees the state before perf frees the event.
        let mut state = KBox::new(unsafe { State::new(event, sampling) }, GFP_KERNEL)?;
        let request = Request {
            config: asked.config,
            config1: asked.config1,
            pinned: asked.pinned,
        };
        if pmu.home.is(cpu) {
            // SAFETY: This is `event_init`.
            state.inner = Some(
                pmu.driver
                    .open(&request, unsafe { Self::last_in_group(event) })?,
            );
        } else {
            pmu.driver.check(&request)?;
        }
        if sampling.is_some() {
            let (clock, mode) = (
                kernel::bindings::CLOCK_MONOTONIC,
                c::hrtimer_mode_HRTIMER_MODE_ABS_PINNED_HARD,
            );
            // SAFETY: The timer is the first field of a `State`, as `tick` requires, and stays in its box.
            unsafe { c::hrtimer_setup(state.timer.get(), Some(Self::tick), clock as c_int, mode) };
        }
        pmu.home.events.fetch_add(1, Relaxed);
        // SAFETY: Nobody else knows of the event yet.
        unsafe {
            (*event).pmu_private = KBox::into_raw(state).cast();
            (*event).destroy = Some(Self::destroy);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// Only perf may call it, with a new event.
    unsafe extern "C" fn event_init(event: *mut c::perf_event) -> c_int {
        // SAFETY: The same conditions hold.
        unsafe { Self::open(event) }.map_or_else(Error::to_errno, |()| 0)
    }

    /// # Safety
    ///
    /// Only perf may call it, once, when the event is off the hardware for good.
    unsafe extern "C" fn destroy(event: *mut c::perf_event) {
        // SAFETY: The state lives until the end of this function.
        let (pmu, state) = unsafe { Self::parts(event) };
        if state.sampling.is_some() {
            // SAFETY: A sampling event's timer is initialised.
            unsafe { c::hrtimer_cancel(state.timer.get()) };
        }
        if let Some(inner) = &state.inner {
            pmu.driver.close(inner);
        }
        pmu.home.events.fetch_sub(1, Relaxed);
        // SAFETY: `open` made this pointer from a box, and nothing will use it again.
        drop(unsafe { KBox::from_raw((*event).pmu_private.cast::<State<D::Event>>()) });
    }

    /// # Safety
    ///
    /// Only perf may call it.
    unsafe extern "C" fn pmu_disable(pmu: *mut c::pmu) {
        // SAFETY: See the top of the file.
        unsafe { &*pmu.cast::<Pmu<D>>() }.driver.begin();
    }

    /// # Safety
    ///
    /// Only perf may call it.
    unsafe extern "C" fn pmu_enable(pmu: *mut c::pmu) {
        // SAFETY: See the top of the file.
        unsafe { &*pmu.cast::<Pmu<D>>() }.driver.commit();
    }

    /// # Safety
    ///
    /// Only perf may call it: on the event's CPU, with interrupts off.
    unsafe extern "C" fn add(event: *mut c::perf_event, _flags: c_int) -> c_int {
        // SAFETY: The event is initialised.
        let (pmu, state) = unsafe { Self::parts(event) };
        let Some(progress) = state.inner.as_ref().and_then(|inner| pmu.driver.add(inner)) else {
            return EAGAIN.to_errno();
        };
        // SAFETY: The caller is in the right context.
        unsafe { state.book_count(progress) };
        state.start_timer();
        0
    }

    /// # Safety
    ///
    /// Only perf may call it: for an active event, on its CPU, with interrupts off.
    unsafe extern "C" fn del(event: *mut c::perf_event, _flags: c_int) {
        // SAFETY: The event is initialised.
        let (pmu, state) = unsafe { Self::parts(event) };
        let Some(inner) = &state.inner else { return };
        // SAFETY: The caller is in the right context. A sampling event's timer is initialised, and
        // is not running, since it is pinned to this CPU.
        unsafe {
            state.book(pmu.driver.remove(inner, pmu.home.is_moving()));
            if state.sampling.is_some() {
                c::hrtimer_try_to_cancel(state.timer.get());
                state.sample(1);
            }
        }
    }

    /// perf stops and starts an event to change its period or to throttle its group. Neither
    /// concerns a counter that raises no interrupts, so it goes on.
    extern "C" fn start_or_stop(_event: *mut c::perf_event, _flags: c_int) {}

    /// # Safety
    ///
    /// Only perf may call it: for an active event, on its CPU, with interrupts off.
    unsafe extern "C" fn read(event: *mut c::perf_event) {
        // SAFETY: The event is initialised.
        let (pmu, state) = unsafe { Self::parts(event) };
        // A BPF program can read an event from anywhere. Where locking is unsafe it gets the last count.
        if let Some(inner) = state.inner.as_ref().filter(|_| may_lock()) {
            // SAFETY: The caller is in the right context.
            unsafe { state.book(pmu.driver.read(inner)) };
        }
    }

    /// # Safety
    ///
    /// Only the timer of a `State` may call it.
    unsafe extern "C" fn tick(timer: *mut c::hrtimer) -> c::hrtimer_restart {
        // SAFETY: The timer is the first field of the state, and is cancelled before that is freed.
        let state = unsafe { &*timer.cast::<State<D::Event>>() };
        let Some(Sampling {
            period,
            interval_ns,
        }) = state.sampling
        else {
            return c::hrtimer_restart_HRTIMER_NORESTART;
        };
        // SAFETY: The timer runs only between `add` and `del`, in a hard interrupt on their CPU.
        unsafe {
            Self::read(state.event);
            state.sample(period);
            c::hrtimer_forward(timer, sys::now_ns() as i64, interval_ns as i64);
        }
        c::hrtimer_restart_HRTIMER_RESTART
    }
}
