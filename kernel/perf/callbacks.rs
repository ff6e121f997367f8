// SPDX-License-Identifier: MIT

//! The functions that perf calls.
//!
//! | Callback | Context | Calls the driver's |
//! |---|---|---|
//! | `event_init` | A process, which may sleep | `open`, `check` or `log_unsupported` |
//! | `destroy` | A process, which may sleep | `close` |
//! | `pmu_disable`, `pmu_enable` | Interrupts off | `begin`, `commit` |
//! | `add`, `del` | The event's CPU, interrupts off | `add`, `remove` |
//! | `start`, `stop` | The event's CPU, interrupts off | Nothing |
//! | `read` | The event's CPU, interrupts off, perhaps in an NMI | `read` |
//! | `on_timer` | The event's CPU, in a hard interrupt | `read` |

use core::marker::PhantomData;

use kernel::{ffi::c_int, prelude::*};

use super::driver::{Driver, EventAttr, Progress, RemoveReason, Unsupported};
use super::event::EventData;
use super::pmu::Pmu;
use super::sampling::{Sampler, wants_samples};
use crate::sys::{self, c, lock::may_lock};

/// The callbacks of a PMU whose driver is a `D`.
///
/// An event is called *initialised* here from the time that `event_init` has accepted it until
/// `destroy` frees its data. In that time, `event->pmu` points to a registered `Pmu<D>`, and
/// `event->pmu_private` points to an `EventData` whose timer has been initialised.
pub(super) struct Callbacks<D>(PhantomData<D>);

impl<D: Driver> Callbacks<D> {
    /// Returns a `struct pmu` that has only the callbacks filled in. They are sound only if the
    /// structure is registered as the start of a `Pmu<D>`.
    pub(super) fn table() -> c::pmu {
        c::pmu {
            event_init: Some(Self::event_init),
            pmu_disable: Some(Self::pmu_disable),
            pmu_enable: Some(Self::pmu_enable),
            add: Some(Self::add),
            del: Some(Self::del),
            start: Some(Self::start),
            stop: Some(Self::stop),
            read: Some(Self::read),
            ..Default::default()
        }
    }

    /// # Safety
    ///
    /// For all of `'a`, `event` must be valid, and `event->pmu` must point to a `Pmu<D>`.
    unsafe fn pmu_of<'a>(event: *mut c::perf_event) -> &'a Pmu<D> {
        // SAFETY: The caller guarantees that the event is valid.
        let raw_pmu = unsafe { (*event).pmu };
        // SAFETY: The caller guarantees that this points to a `Pmu<D>` for all of `'a`.
        unsafe { Pmu::from_raw(raw_pmu) }
    }

    /// # Safety
    ///
    /// `event` must be initialised, and must stay so for as long as the result is used.
    unsafe fn data_of<'a>(event: *mut c::perf_event) -> &'a EventData<D::Event> {
        // SAFETY: An initialised event is valid.
        let private = unsafe { (*event).pmu_private };
        // SAFETY: `event_init` stored a pointer to an `EventData` there, which only `destroy`
        // frees.
        unsafe { &*private.cast::<EventData<D::Event>>() }
    }

    /// # Safety
    ///
    /// Only perf may call this, with a new event whose `pmu` is a registered `Pmu<D>`.
    unsafe extern "C" fn event_init(event: *mut c::perf_event) -> c_int {
        // SAFETY: This is `event_init`, and `event` is the new event that perf passed.
        match unsafe { Self::try_event_init(event) } {
            Ok(()) => 0,
            Err(error) => error.to_errno(),
        }
    }

    /// # Safety
    ///
    /// This may be called only from `event_init`, with the event that perf passed.
    unsafe fn try_event_init(event: *mut c::perf_event) -> Result {
        // SAFETY: perf sets `event->pmu` to the PMU whose `event_init` it calls, and keeps that PMU
        // registered during the call.
        let pmu = unsafe { Self::pmu_of(event) };
        // SAFETY: The event is valid, and nobody else knows of it yet.
        let event_type = unsafe { (*event).attr.type_ };
        // SAFETY: The PMU is registered, and its type does not change while it is.
        let pmu_type = unsafe { (*pmu.cpu.raw_pmu()).type_ };
        if event_type as c_int != pmu_type {
            // This error makes perf offer the event to other PMUs.
            return Err(ENOENT);
        }

        let mut request = c::shim_request::default();
        // SAFETY: perf has filled in the event's attributes, CPU and group leader, and `request` is
        // valid for writing.
        unsafe { c::shim_event_request(event, &mut request) };
        Self::check_request(pmu, &request)?;
        let sampler = Sampler::new(&request, pmu.min_sample_interval_ns);

        // SAFETY: The data is freed when this function fails, or else by `destroy`. Both happen
        // before perf frees the event.
        let data = unsafe { EventData::new(event, sampler) };
        let mut data = KBox::new(data, GFP_KERNEL)?;
        // SAFETY: The event is valid, and perf has set its leader.
        let leader = unsafe { (*event).group_leader };
        let attr = EventAttr {
            config: request.config,
            config1: request.config1,
            pinned: request.pinned,
            joins_group: leader != event,
        };
        // SAFETY: The event is valid, and nobody else knows of it yet.
        let event_cpu = unsafe { (*event).cpu };
        if pmu.cpu.is(event_cpu) {
            // SAFETY: This is `event_init`, and the result is not kept beyond it.
            let members = unsafe { Self::members_of_group(event) };
            data.driver_event = Some(pmu.driver.open(&attr, members)?);
        } else {
            // The event is accepted but never counted, so that `perf stat -C 0,1` works and does
            // not count double.
            pmu.driver.check(&attr)?;
        }

        // SAFETY: The data is not shared yet, and stays in its box until `destroy`, which cancels
        // the timer first.
        unsafe { data.sampler.init(Self::on_timer) };
        pmu.cpu.event_opened();
        let private = KBox::into_raw(data).cast();
        // SAFETY: The event is valid, and nobody else knows of it yet.
        unsafe { (*event).pmu_private = private };
        // SAFETY: The event is valid, and nobody else knows of it yet.
        unsafe { (*event).destroy = Some(Self::destroy) };
        Ok(())
    }

    /// Refuses callers without permission, and events that the wrapper cannot serve.
    fn check_request(pmu: &Pmu<D>, request: &c::shim_request) -> Result {
        // perf checks the permission and the filters too, but only after `event_init` has set the
        // device to work.
        sys::require_perfmon()?;
        if request.per_task {
            pmu.driver.log_unsupported(Unsupported::PerTask);
            return Err(EINVAL);
        }
        if request.filtered {
            return Err(EINVAL);
        }
        // A sample stands for however much has arrived. A reader cannot know that amount unless the
        // sample records it.
        if wants_samples(request) && !request.samples_carry_period {
            pmu.driver.log_unsupported(Unsupported::FixedPeriod);
            return Err(EINVAL);
        }
        Ok(())
    }

    /// Returns the driver's events in the group that `event` is joining, in order.
    ///
    /// # Safety
    ///
    /// This may be called only from `event_init`, with the event that perf passed. The result must
    /// not outlive `event_init`, because perf holds the mutex of the group's context until then.
    unsafe fn members_of_group<'a>(
        event: *mut c::perf_event,
    ) -> impl Iterator<Item = &'a D::Event> + Clone {
        // SAFETY: The event is valid, and perf has set its leader.
        let leader = unsafe { (*event).group_leader };
        // SAFETY: The event is valid, and perf has set its PMU.
        let raw_pmu = unsafe { (*event).pmu };

        let first = (leader != event).then_some(leader);
        let members = core::iter::successors(first, move |&member| {
            // SAFETY: `member` is in the group of `leader`, and the context's mutex keeps the list
            // of siblings from changing.
            let next = unsafe { c::shim_event_next_in_group(leader, member) };
            (!next.is_null()).then_some(next)
        });
        members.filter_map(move |member| {
            // SAFETY: The context's mutex keeps every member of the group valid.
            let member_pmu = unsafe { (*member).pmu };
            if member_pmu != raw_pmu {
                return None;
            }
            // SAFETY: A member that belongs to this PMU has passed `event_init`, and the context's
            // mutex keeps it from being destroyed.
            let data = unsafe { Self::data_of(member) };
            data.driver_event.as_ref()
        })
    }

    /// # Safety
    ///
    /// Only perf may call this, once, for an initialised event that will never be scheduled again.
    unsafe extern "C" fn destroy(event: *mut c::perf_event) {
        // SAFETY: The event is initialised, and perf destroys it before it lets go of its PMU.
        let pmu = unsafe { Self::pmu_of(event) };
        // SAFETY: The event is initialised, and `data` is not used after it is freed below.
        let data = unsafe { Self::data_of(event) };
        // SAFETY: `event_init` has initialised the timer.
        unsafe { data.sampler.cancel() };
        if let Some(driver_event) = &data.driver_event {
            pmu.driver.close(driver_event);
        }
        pmu.cpu.event_closed();

        // SAFETY: The event is valid until this function returns.
        let private = unsafe { (*event).pmu_private };
        // SAFETY: `event_init` made this pointer from a box. The timer is cancelled and perf makes
        // no further call for the event, so nothing will use the pointer again.
        drop(unsafe { KBox::from_raw(private.cast::<EventData<D::Event>>()) });
    }

    /// # Safety
    ///
    /// Only perf may call this, with the `struct pmu` of a registered `Pmu<D>`.
    unsafe extern "C" fn pmu_disable(raw_pmu: *mut c::pmu) {
        // SAFETY: perf passes the start of a `Pmu<D>`, which is not freed while it is registered.
        let pmu = unsafe { Pmu::<D>::from_raw(raw_pmu) };
        pmu.driver.begin();
    }

    /// # Safety
    ///
    /// Only perf may call this, with the `struct pmu` of a registered `Pmu<D>`.
    unsafe extern "C" fn pmu_enable(raw_pmu: *mut c::pmu) {
        // SAFETY: perf passes the start of a `Pmu<D>`, which is not freed while it is registered.
        let pmu = unsafe { Pmu::<D>::from_raw(raw_pmu) };
        pmu.driver.commit();
    }

    /// Schedules an event in.
    ///
    /// An event that counts nothing is accepted too, and is given no running time. Refusing it
    /// would make perf multiplex the other events of its CPU, although slots are free.
    ///
    /// # Safety
    ///
    /// Only perf may call this, for an initialised event, on the event's CPU with interrupts off.
    unsafe extern "C" fn add(event: *mut c::perf_event, _flags: c_int) -> c_int {
        // SAFETY: The event is initialised, so its PMU is a registered `Pmu<D>`.
        let pmu = unsafe { Self::pmu_of(event) };
        // SAFETY: The event is initialised, and perf does not destroy it during this call.
        let data = unsafe { Self::data_of(event) };
        let Some(driver_event) = &data.driver_event else {
            return 0;
        };
        let has_slot = data.exclusively(|| {
            let Some(progress) = pmu.driver.add(driver_event) else {
                return false;
            };
            // SAFETY: perf calls `add` on the event's CPU, with interrupts off.
            unsafe { data.update_count(progress.count) };
            true
        });
        if has_slot != Some(true) {
            return EAGAIN.to_errno();
        }
        // SAFETY: `event_init` has initialised the sampler, and the event is valid.
        unsafe { data.sampler.start(event) };
        0
    }

    /// Schedules an event out. A sampling event writes a last sample for what is left of its count.
    ///
    /// # Safety
    ///
    /// Only perf may call this, for an active event, on the event's CPU with interrupts off.
    unsafe extern "C" fn del(event: *mut c::perf_event, _flags: c_int) {
        // SAFETY: An active event is initialised, so its PMU is a registered `Pmu<D>`.
        let pmu = unsafe { Self::pmu_of(event) };
        // SAFETY: An active event is initialised, and perf does not destroy it during this call.
        let data = unsafe { Self::data_of(event) };
        let reason = if pmu.cpu.is_caller_migrating() {
            RemoveReason::Migration
        } else {
            RemoveReason::SchedOut
        };
        // perf never schedules an event out from inside an update, so this always runs.
        data.exclusively(|| {
            let progress = match &data.driver_event {
                Some(driver_event) => pmu.driver.remove(driver_event, reason),
                None => Progress::NOT_COUNTED,
            };
            // SAFETY: perf calls `del` for an active event, on its CPU with interrupts off.
            unsafe { data.update(progress) };
        });
        // SAFETY: `event_init` has initialised the sampler. The event is still active, and this is
        // its CPU with interrupts off.
        unsafe { data.sampler.stop(event, data.count()) };
    }

    /// perf stops an event to throttle its group or to change its period. A counter that raises no
    /// interrupts needs no throttling, so the event goes on counting.
    extern "C" fn stop(_event: *mut c::perf_event, _flags: c_int) {}

    /// Takes the event's period again, which may have changed since `stop`.
    ///
    /// # Safety
    ///
    /// Only perf may call this, for an active event, on the event's CPU with interrupts off.
    unsafe extern "C" fn start(event: *mut c::perf_event, _flags: c_int) {
        // SAFETY: An active event is initialised, and perf does not destroy it during this call.
        let data = unsafe { Self::data_of(event) };
        // SAFETY: `event_init` has initialised the sampler, and the event is valid.
        unsafe { data.sampler.restart(event) };
    }

    /// Updates an event's count and running time. In an NMI, or in a probe on the module's own
    /// code, they stay as the last update left them.
    ///
    /// # Safety
    ///
    /// The event must be active, and the caller must be on its CPU with interrupts off.
    unsafe extern "C" fn read(event: *mut c::perf_event) {
        // SAFETY: An active event is initialised, so its PMU is a registered `Pmu<D>`.
        let pmu = unsafe { Self::pmu_of(event) };
        // SAFETY: An active event is initialised, and cannot be scheduled out while its CPU has
        // interrupts off.
        let data = unsafe { Self::data_of(event) };
        if !may_lock() {
            return;
        }
        data.exclusively(|| {
            let progress = match &data.driver_event {
                Some(driver_event) => pmu.driver.read(driver_event),
                None => Progress::NOT_COUNTED,
            };
            // SAFETY: The caller guarantees that the event is active, and that this is its CPU with
            // interrupts off.
            unsafe { data.update(progress) };
        });
    }

    /// Reads a sampling event, writes a sample if enough has been counted, and sets the timer
    /// again.
    ///
    /// # Safety
    ///
    /// Only the timer of an `EventData` may call this, when it fires.
    unsafe extern "C" fn on_timer(timer: *mut c::hrtimer) -> c::hrtimer_restart {
        // SAFETY: The timer is at the start of a `repr(C)` `EventData`, and `destroy` waits for
        // this function before it frees that.
        let data = unsafe { &*timer.cast::<EventData<D::Event>>() };
        // SAFETY: The timer runs only between `add` and `del`, so the event is active. It fires in
        // a hard interrupt on the CPU that called `add`.
        unsafe { Self::read(data.event) };
        // SAFETY: This is the timer's callback, and the event is the sampler's own.
        unsafe { data.sampler.tick(data.event, data.count()) };
        c::hrtimer_restart_HRTIMER_RESTART
    }
}
