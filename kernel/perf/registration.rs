// SPDX-License-Identifier: MIT

//! Registering a PMU with perf, and unregistering it.

use core::fmt::Display;
use core::sync::atomic::AtomicU32;

use kernel::ffi::c_int;
use kernel::{error::to_result, prelude::*, sync::Arc};

use super::callbacks::Callbacks;
use super::driver::Driver;
use super::hotplug::{HotplugState, PmuCpu};
use super::pmu::Pmu;
use super::sysfs::{AttributeGroup, AttributeTree};
use crate::sys::{c, to_c_string};

/// The `type` that makes `perf_pmu_register` choose a free number.
const DYNAMIC_PMU_TYPE: c_int = -1;

/// How a PMU is set up.
#[derive(Clone)]
pub(crate) struct Options {
    /// The module that open events keep loaded.
    pub(crate) module: &'static ThisModule,
    pub(crate) hotplug: Arc<HotplugState>,
    /// The CPU that holds the PMU's events, if that CPU is online.
    pub(crate) preferred_cpu: u32,
    /// The time for which an event stays scheduled in while events are multiplexed.
    pub(crate) mux_interval_ms: u32,
    /// The shortest time between two looks of a sampling event at its count.
    pub(crate) min_sample_interval_ns: u64,
}

/// A PMU that is registered until this is dropped. Making or dropping it may sleep.
///
/// Older kernels do not revoke a PMU's open events, so it may be dropped only when there can be
/// none. That is so while the module is being unloaded, since each event holds a reference to it.
///
/// # Invariants
///
/// The PMU is registered with perf, and is an instance of its hotplug state.
pub(crate) struct Registration<D: Driver>(Pin<KBox<Pmu<D>>>);

// SAFETY: perf does its own locking, any thread may unregister a PMU, and `D` is `Send + Sync`.
unsafe impl<D: Driver> Send for Registration<D> {}

impl<D: Driver> Registration<D> {
    /// Registers a PMU. Its sysfs directory has `groups`, and the file `cpumask`.
    pub(crate) fn new(
        name: impl Display,
        driver: Arc<D>,
        mut groups: KVec<AttributeGroup>,
        options: Options,
    ) -> Result<Self> {
        let name = to_c_string(name)?;
        let cpu = Arc::new(AtomicU32::new(0), GFP_KERNEL)?;
        groups.push(AttributeGroup::cpumask(cpu.clone())?, GFP_KERNEL)?;
        let attributes = AttributeTree::new(groups)?;

        let raw_pmu = c::pmu {
            module: options.module.as_ptr().cast(),
            attr_groups: attributes.as_raw(),
            // The PMU has no events that follow a task.
            task_ctx_nr: c::perf_event_task_context_perf_invalid_context,
            capabilities: (c::PERF_PMU_CAP_NO_EXCLUDE | c::PERF_PMU_CAP_NO_NMI) as c_int,
            hrtimer_interval_ms: options.mux_interval_ms.try_into()?,
            ..Callbacks::<D>::table()
        };
        let pmu = Pmu {
            cpu: PmuCpu::new(raw_pmu, cpu, options.hotplug),
            driver,
            min_sample_interval_ns: options.min_sample_interval_ns,
            name,
            _attributes: attributes,
        };
        let pmu = KBox::pin(pmu, GFP_KERNEL)?;

        // SAFETY: `pmu` is pinned, and the instance is removed below or in `drop`.
        unsafe { pmu.cpu.add_hotplug_instance(options.preferred_cpu) }?;
        let raw_name = pmu.name.as_char_ptr();
        // SAFETY: The structure is filled in, and is the start of a pinned `Pmu<D>`, as the
        // callbacks require. That `Pmu` owns the name and the attributes, and is not freed before
        // `drop` has unregistered it.
        let status = unsafe { c::perf_pmu_register(pmu.cpu.raw_pmu(), raw_name, DYNAMIC_PMU_TYPE) };
        if let Err(error) = to_result(status) {
            // SAFETY: The instance was added above, and `drop` will not run.
            unsafe { pmu.cpu.remove_hotplug_instance() };
            return Err(error);
        }
        // INVARIANT: Both steps have succeeded.
        Ok(Self(pmu))
    }
}

impl<D: Driver> Drop for Registration<D> {
    fn drop(&mut self) {
        let pmu = &self.0;
        // SAFETY: The PMU is registered by the type's invariant. Unregistering cannot fail for a
        // PMU without `event_unmapped`, and no callback runs after it.
        unsafe { c::perf_pmu_unregister(pmu.cpu.raw_pmu()) };
        // SAFETY: The PMU is an instance of its hotplug state by the type's invariant.
        unsafe { pmu.cpu.remove_hotplug_instance() };
    }
}
