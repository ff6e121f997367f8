// SPDX-License-Identifier: MIT

//! A PMU's life in perf.

use core::sync::atomic::AtomicU32;

use kernel::{error::to_result, prelude::*, str::CString, sync::Arc};

use super::Driver;
use super::callbacks::Callbacks;
use super::hotplug::{Home, Hotplug};
use super::sysfs::{self, Group, Tree};
use crate::sys::c;

/// How a PMU is set up.
#[derive(Clone)]
pub(crate) struct Options {
    /// The module that open events pin.
    pub(crate) module: &'static ThisModule,
    pub(crate) hotplug: Arc<Hotplug>,
    /// The CPU for its events, if that is online.
    pub(crate) cpu: u32,
    /// How long an event keeps its place when events take turns.
    pub(crate) turn_ms: u32,
    /// How often a sampling event looks for new counts.
    pub(crate) sample_ns: u64,
}

/// What perf's callbacks reach through `event->pmu`.
#[repr(C)]
pub(super) struct Pmu<D> {
    pub(super) home: Home,
    pub(super) driver: Arc<D>,
    pub(super) sample_ns: u64,
    _name: CString,
    _sysfs: Tree,
}

/// A PMU that is registered until this is dropped.
///
/// Dropping it revokes its open events and waits for `open` calls in progress, so nothing that
/// those wait for may drop it.
///
/// # Invariants
///
/// The PMU is registered with perf, and has joined its hotplug state.
pub(crate) struct Registration<D: Driver>(Pin<KBox<Pmu<D>>>);

// SAFETY: perf does its own locking, any thread may unregister a PMU, and `D` is `Send + Sync`.
unsafe impl<D: Driver> Send for Registration<D> {}

impl<D: Driver> Registration<D> {
    pub(crate) fn new(
        name: impl core::fmt::Display,
        driver: Arc<D>,
        mut groups: KVec<Group>,
        options: Options,
    ) -> Result<Self> {
        // SAFETY: The shim only compares numbers.
        if !unsafe { c::shim_layout_matches(size_of::<c::pmu>(), size_of::<c::perf_event>()) } {
            pr_err!("bindgen and the C compiler disagree about perf's structures\n");
            return Err(ENOEXEC);
        }
        let name = sysfs::text(format_args!("{name}"))?;
        let cpu = Arc::new(AtomicU32::new(0), GFP_KERNEL)?;
        groups.push(Group::cpumask(cpu.clone())?, GFP_KERNEL)?;
        let sysfs = Tree::new(groups)?;
        let raw_name = name.as_char_ptr();
        let raw = c::pmu {
            module: options.module.as_ptr().cast(),
            attr_groups: sysfs.as_raw(),
            task_ctx_nr: c::perf_event_task_context_perf_invalid_context,
            capabilities: (c::PERF_PMU_CAP_NO_EXCLUDE | c::PERF_PMU_CAP_NO_NMI) as c_int,
            hrtimer_interval_ms: options.turn_ms.try_into()?,
            ..Callbacks::<D>::table()
        };
        let home = Home::new(raw, cpu, options.hotplug);
        let pmu = KBox::pin(
            Pmu {
                home,
                driver,
                sample_ns: options.sample_ns,
                _name: name,
                _sysfs: sysfs,
            },
            GFP_KERNEL,
        )?;

        // SAFETY: `pmu` is pinned, and leaves below or in `drop`.
        unsafe { pmu.home.join(options.cpu) }?;
        // SAFETY: The structure is filled in, is the start of a pinned `Pmu<D>` as the callbacks
        // require, and like its name and attributes lives until `drop` has unregistered it.
        to_result(unsafe { c::perf_pmu_register(pmu.home.pmu.get(), raw_name, -1) })
            // SAFETY: It joined above.
            .inspect_err(|_| unsafe { pmu.home.leave() })?;
        Ok(Self(pmu))
    }
}

impl<D: Driver> Drop for Registration<D> {
    fn drop(&mut self) {
        // SAFETY: The PMU is registered. Unregistering cannot fail without `event_unmapped`, and
        // no callback runs after it.
        unsafe { c::perf_pmu_unregister(self.0.home.pmu.get()) };
        // SAFETY: It joined in `new`.
        unsafe { self.0.home.leave() };
    }
}
