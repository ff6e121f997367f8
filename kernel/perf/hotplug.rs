// SPDX-License-Identifier: MIT

//! The one CPU that holds a PMU's events, and what happens when it goes offline.
//!
//! `PERF_PMU_SCOPE_SYS_WIDE` would move the events too, but it does not tell a driver which CPU it
//! chose, so that an event opened on every CPU would count once for each.

use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};

use crate::sys::c;

const NO_CPU: u32 = u32::MAX;

/// A CPU hotplug state, which all of a module's PMUs share.
///
/// # Invariants
///
/// It is a multi-instance state, and each of its instances is the `node` of a [`Home`].
pub(crate) struct Hotplug(c::cpuhp_state);

impl Hotplug {
    pub(crate) fn new(name: &'static CStr) -> Result<Arc<Self>> {
        type Single = unsafe extern "C" fn(c_uint) -> c_int;
        type Multi = unsafe extern "C" fn(c_uint, *mut c::hlist_node) -> c_int;
        // SAFETY: For a multi-instance state the kernel casts the pointer back before it calls it,
        // as in `cpuhp_setup_state_multi`.
        let teardown = unsafe { core::mem::transmute::<Multi, Single>(Home::going_offline) };
        let dynamic = c::cpuhp_state_CPUHP_AP_ONLINE_DYN;
        // SAFETY: The name is static, and `drop` removes the state before the module's code goes.
        let state = unsafe {
            c::__cpuhp_setup_state(
                dynamic,
                name.as_char_ptr(),
                false,
                None,
                Some(teardown),
                true,
            )
        };
        to_result(state)?;
        Ok(Arc::new(Self(state), GFP_KERNEL)?)
    }
}

impl Drop for Hotplug {
    fn drop(&mut self) {
        // SAFETY: The state was set up, and has no instances, since each holds a reference to it.
        unsafe { c::__cpuhp_remove_state(self.0, false) };
    }
}

/// A `struct pmu`, and the CPU of its events.
#[repr(C)]
pub(super) struct Home {
    pub(super) pmu: Opaque<c::pmu>,
    node: Opaque<c::hlist_node>,
    cpu: Arc<AtomicU32>,
    /// The task that is moving the events to another CPU, or 0.
    mover: AtomicUsize,
    /// How many events are open.
    pub(super) events: AtomicUsize,
    hotplug: Arc<Hotplug>,
}

impl Home {
    pub(super) fn new(pmu: c::pmu, cpu: Arc<AtomicU32>, hotplug: Arc<Hotplug>) -> Self {
        let [mover, events] = [0; 2].map(AtomicUsize::new);
        Self {
            pmu: Opaque::new(pmu),
            node: Opaque::zeroed(),
            cpu,
            mover,
            events,
            hotplug,
        }
    }

    /// Chooses the CPU, and follows hotplug from now on.
    ///
    /// # Safety
    ///
    /// After success, `self` must stay where it is until [`leave`](Self::leave) has been called.
    pub(super) unsafe fn join(&self, preferred: u32) -> Result {
        // SAFETY: The caller keeps the node valid. The hotplug lock keeps the chosen CPU online until
        // the callback can see the choice.
        unsafe {
            to_result(c::__cpuhp_state_add_instance(
                self.hotplug.0,
                self.node.get(),
                false,
            ))?;
            c::cpus_read_lock();
            self.cpu
                .store(c::shim_online_cpu(preferred, NO_CPU), Ordering::Relaxed);
            c::cpus_read_unlock();
        }
        Ok(())
    }

    /// # Safety
    ///
    /// It must follow a successful [`join`](Self::join), once.
    pub(super) unsafe fn leave(&self) {
        // SAFETY: The node is an instance of this state.
        unsafe { c::__cpuhp_state_remove_instance(self.hotplug.0, self.node.get(), false) };
    }

    pub(super) fn is(&self, cpu: c_int) -> bool {
        u32::try_from(cpu) == Ok(self.cpu.load(Ordering::Relaxed))
    }

    /// Whether the caller is in the middle of moving the events.
    pub(super) fn is_moving(&self) -> bool {
        // SAFETY: The shim has no preconditions.
        let task = unsafe { c::shim_current_task() };
        task != 0 && task == self.mover.load(Ordering::Relaxed)
    }

    /// # Safety
    ///
    /// `node` must be that of a `Home` between `join` and `leave`.
    unsafe extern "C" fn going_offline(cpu: c_uint, node: *mut c::hlist_node) -> c_int {
        // SAFETY: The caller vouches for the container.
        let this = unsafe { &*kernel::container_of!(Opaque::cast_from(node), Home, node) };
        // SAFETY: These shims have no preconditions.
        let (target, task) = unsafe { (c::shim_online_cpu(NO_CPU, cpu), c::shim_current_task()) };
        if this.cpu.load(Ordering::Relaxed) == cpu && target != cpu {
            this.cpu.store(target, Ordering::Relaxed);
            this.mover.store(task, Ordering::Relaxed);
            // Before Linux 7.3, each call moves only the first group. One that finds none is quick.
            for _ in 0..this.events.load(Ordering::Relaxed) {
                // SAFETY: Both CPUs are online while a hotplug callback runs, and a PMU with events is registered.
                unsafe {
                    c::perf_pmu_migrate_context(this.pmu.get(), cpu as c_int, target as c_int)
                };
            }
            this.mover.store(0, Ordering::Relaxed);
        }
        0
    }
}
