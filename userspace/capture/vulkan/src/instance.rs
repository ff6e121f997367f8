//! What the layer keeps of an instance.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use ash::{ext, khr, vk};
use gpmu_wire::vulkan::Job;
use parking_lot::RwLock;

use crate::loader::DispatchKey;

static INSTANCES: RwLock<BTreeMap<DispatchKey, Arc<Instance>>> = RwLock::new(BTreeMap::new());

/// An instance, with the functions of the next layer.
pub(crate) struct Instance {
    pub(crate) vk: ash::Instance,
    pub(crate) get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub(crate) properties: khr::get_physical_device_properties2::InstanceFn,
    pub(crate) surface: khr::surface::InstanceFn,
    pub(crate) headless: ext::headless_surface::InstanceFn,
    /// Without a job, the layer stays out of the way of the instance's devices.
    pub(crate) job: Option<Job>,
}

impl Instance {
    /// # Safety
    ///
    /// `handle` must be an instance that has the extensions for `job` and outlives the result, and
    /// `get_proc_addr` must serve it.
    pub(crate) unsafe fn new(
        handle: vk::Instance,
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        job: Option<Job>,
    ) -> Self {
        let load = |name: &CStr| {
            // SAFETY: The caller guarantees the instance, and the name ends in a NUL.
            let function = unsafe { get_proc_addr(handle, name.as_ptr()) };
            function.map_or(ptr::null(), |function| function as *const c_void)
        };
        Self {
            // SAFETY: `load` gives the instance's functions.
            vk: unsafe { ash::Instance::load_with(load, handle) },
            get_proc_addr,
            properties: khr::get_physical_device_properties2::InstanceFn::load(load),
            surface: khr::surface::InstanceFn::load(load),
            headless: ext::headless_surface::InstanceFn::load(load),
            job,
        }
    }

    pub(crate) fn register(self, key: DispatchKey) {
        INSTANCES.write().insert(key, Arc::new(self));
    }

    pub(crate) fn find(key: DispatchKey) -> Option<Arc<Self>> {
        INSTANCES.read().get(&key).cloned()
    }

    pub(crate) fn unregister(key: DispatchKey) -> Option<Arc<Self>> {
        INSTANCES.write().remove(&key)
    }
}
