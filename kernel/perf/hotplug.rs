// SPDX-License-Identifier: MIT

//! The one CPU that holds a PMU's events, and what happens when it goes offline.
//!
//! `PERF_PMU_SCOPE_SYS_WIDE` would move the events too, but it does not tell a driver which CPU it
//! chose. An event that is opened on every CPU would then count once for each of them.

use core::ffi::CStr;
use core::mem::offset_of;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use kernel::ffi::{c_int, c_uint};
use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};

use crate::sys::{c, char_ptr};

/// A CPU number that no CPU has, for an argument of `shim_online_cpu` that does not apply.
const NO_CPU: u32 = u32::MAX;
/// What `shim_current_task` returns in an interrupt. No task has this address.
const NO_TASK: usize = 0;
/// The value of the cpuhp functions' argument `invoke`: adding or removing a state or an instance
/// does not run its callbacks.
const INVOKE_CALLBACKS: bool = false;

/// A CPU hotplug state, which all of a module's PMUs share. Making or dropping it may sleep.
///
/// # Invariants
///
/// It is a multi-instance state, and each of its instances is the `node` of a [`PmuCpu`].
pub(crate) struct HotplugState(c::cpuhp_state);

impl HotplugState {
    pub(crate) fn new(name: &'static CStr) -> Result<Arc<Self>> {
        type SingleCallback = unsafe extern "C" fn(c_uint) -> c_int;
        type MultiCallback = unsafe extern "C" fn(c_uint, *mut c::hlist_node) -> c_int;

        // SAFETY: Both types are function pointers. For a multi-instance state, the kernel casts
        // the pointer back before it calls it, as it does for `cpuhp_setup_state_multi`.
        let teardown = unsafe {
            core::mem::transmute::<MultiCallback, SingleCallback>(PmuCpu::on_cpu_offline)
        };
        let startup = None;
        let multi_instance = true;
        // SAFETY: The name is static, and `drop` removes the state before the module's code goes.
        let state = unsafe {
            c::__cpuhp_setup_state(
                c::cpuhp_state_CPUHP_AP_ONLINE_DYN,
                char_ptr(name),
                INVOKE_CALLBACKS,
                startup,
                Some(teardown),
                multi_instance,
            )
        };
        to_result(state)?;
        Ok(Arc::new(Self(state), GFP_KERNEL)?)
    }
}

impl Drop for HotplugState {
    fn drop(&mut self) {
        // SAFETY: `new` set the state up. It has no instances left, since each of them holds a
        // reference to `self`.
        unsafe { c::__cpuhp_remove_state(self.0, INVOKE_CALLBACKS) };
    }
}

/// A `struct pmu`, and the CPU that holds its events.
#[repr(C)]
pub(super) struct PmuCpu {
    /// This must be the first field, because perf's callbacks cast a pointer to it.
    pmu: Opaque<c::pmu>,
    node: Opaque<c::hlist_node>,
    /// The CPU's number, which the sysfs file `cpumask` shares. It is written only under the
    /// kernel's hotplug lock.
    cpu: Arc<AtomicU32>,
    /// The task that is moving the events to another CPU, or [`NO_TASK`].
    migrating_task: AtomicUsize,
    /// The number of open events, on any CPU. It bounds the work of moving them.
    open_events: AtomicUsize,
    hotplug: Arc<HotplugState>,
}

impl PmuCpu {
    pub(super) fn new(pmu: c::pmu, cpu: Arc<AtomicU32>, hotplug: Arc<HotplugState>) -> Self {
        Self {
            pmu: Opaque::new(pmu),
            node: Opaque::new(c::hlist_node::default()),
            cpu,
            migrating_task: AtomicUsize::new(NO_TASK),
            open_events: AtomicUsize::new(0),
            hotplug,
        }
    }

    pub(super) fn raw_pmu(&self) -> *mut c::pmu {
        self.pmu.get()
    }

    /// Chooses `preferred_cpu` if it is online, and otherwise the first CPU that is. From then on,
    /// the choice follows hotplug. This may sleep.
    ///
    /// # Safety
    ///
    /// After success, `self` must stay where it is until
    /// [`remove_hotplug_instance`](Self::remove_hotplug_instance) has been called.
    pub(super) unsafe fn add_hotplug_instance(&self, preferred_cpu: u32) -> Result {
        let state = self.hotplug.0;
        // SAFETY: `state` is a multi-instance state, and the caller keeps the node valid for as
        // long as it is an instance of that state.
        to_result(unsafe {
            c::__cpuhp_state_add_instance(state, self.node.get(), INVOKE_CALLBACKS)
        })?;

        // The hotplug lock keeps the chosen CPU online until `on_cpu_offline` can see the choice.
        // SAFETY: This context may sleep, and the lock is released below.
        unsafe { c::cpus_read_lock() };
        // SAFETY: The shim only reads the mask of online CPUs, and accepts any CPU number.
        let cpu = unsafe { c::shim_online_cpu(preferred_cpu, NO_CPU) };
        self.cpu.store(cpu, Relaxed);
        // SAFETY: This task took the lock above.
        unsafe { c::cpus_read_unlock() };
        Ok(())
    }

    /// Stops following hotplug. This may sleep.
    ///
    /// # Safety
    ///
    /// This may be called only once, after a successful
    /// [`add_hotplug_instance`](Self::add_hotplug_instance).
    pub(super) unsafe fn remove_hotplug_instance(&self) {
        let state = self.hotplug.0;
        // SAFETY: The caller guarantees that the node is an instance of this state.
        unsafe { c::__cpuhp_state_remove_instance(state, self.node.get(), INVOKE_CALLBACKS) };
    }

    /// Whether `cpu` is the CPU that holds the events.
    pub(super) fn is(&self, cpu: c_int) -> bool {
        u32::try_from(cpu) == Ok(self.cpu.load(Relaxed))
    }

    pub(super) fn event_opened(&self) {
        self.open_events.fetch_add(1, Relaxed);
    }

    pub(super) fn event_closed(&self) {
        self.open_events.fetch_sub(1, Relaxed);
    }

    /// Whether the caller is the task that is moving the events to another CPU. It may be called in
    /// any context.
    pub(super) fn is_caller_migrating(&self) -> bool {
        let task = current_task();
        task != NO_TASK && task == self.migrating_task.load(Relaxed)
    }

    /// Moves the events away from `cpu`, if that is where they are.
    ///
    /// # Safety
    ///
    /// Only the hotplug core may call this, while `cpu` is going offline. `node` must be the field
    /// of a `PmuCpu` that is an instance of the hotplug state.
    unsafe extern "C" fn on_cpu_offline(cpu: c_uint, node: *mut c::hlist_node) -> c_int {
        let this = node
            .wrapping_byte_sub(offset_of!(PmuCpu, node))
            .cast::<PmuCpu>();
        // SAFETY: The caller guarantees that `node` is the field of a `PmuCpu`. That stays valid
        // until its instance is removed, and the hotplug lock holds that off during this call.
        let this = unsafe { &*this };

        // SAFETY: The shim only reads the mask of online CPUs, and accepts any CPU number.
        let target = unsafe { c::shim_online_cpu(NO_CPU, cpu) };
        if this.cpu.load(Relaxed) != cpu || target == cpu {
            return 0;
        }
        this.cpu.store(target, Relaxed);
        this.migrating_task.store(current_task(), Relaxed);
        let events = this.open_events.load(Relaxed);
        // SAFETY: Both CPUs are online while a hotplug callback runs. The shim uses the PMU only if
        // it has events, and then it is registered.
        unsafe { c::shim_migrate_events(this.raw_pmu(), cpu, target, events) };
        this.migrating_task.store(NO_TASK, Relaxed);
        0
    }
}

/// The address of the current task, or [`NO_TASK`] in an interrupt.
fn current_task() -> usize {
    // SAFETY: The shim only reads `current` and the preemption count, which any context may do.
    unsafe { c::shim_current_task() }
}
