//! Tries a headless present on each of RADV's GPUs, in a process that does nothing else.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::Arc;

use ash::{khr, vk};
use gpmu_wire::vulkan::Job;

use super::failure::{Failure, named};
use super::presenter::Presenter;
use crate::driver::{Driver, Queue};
use crate::gpu::Gpu;
use crate::instance::Instance;
use crate::job;

/// Fails with the reason why the layer could not start a capture. Nothing is destroyed, as the
/// process is about to end.
pub fn try_to_present() -> Result<(), Failure> {
    let entry = load_vulkan().ok_or(Failure::NoLoader)?;
    let gpus = radv_gpus(&entry)?;
    if gpus.is_empty() {
        return Err(Failure::NoRadv);
    }
    for gpu in gpus {
        present_on(gpu)?;
    }
    Ok(())
}

fn load_vulkan() -> Option<ash::Entry> {
    // SAFETY: The library is Vulkan's loader, and is never closed.
    let library = unsafe { libc::dlopen(c"libvulkan.so.1".as_ptr(), libc::RTLD_NOW) };
    if library.is_null() {
        return None;
    }
    // SAFETY: The library is open. The function has this type, and null becomes `None`.
    let function: Option<vk::PFN_vkGetInstanceProcAddr> =
        unsafe { transmute(libc::dlsym(library, c"vkGetInstanceProcAddr".as_ptr())) };
    let functions = ash::StaticFn {
        get_instance_proc_addr: function?,
    };
    // SAFETY: The function is the loader's.
    Some(unsafe { ash::Entry::from_static_fn(functions) })
}

fn radv_gpus(entry: &ash::Entry) -> Result<Vec<Gpu>, Failure> {
    let job = Some(Job::Trigger);
    let names = Vec::from_iter(
        job::instance_extensions(job)
            .iter()
            .map(|name| name.as_ptr()),
    );
    let info = vk::InstanceCreateInfo::default().enabled_extension_names(&names);
    // SAFETY: The structure is valid.
    let created = named("vkCreateInstance", unsafe {
        entry.create_instance(&info, None)
    })?;
    let get_proc_addr = entry.static_fn().get_instance_proc_addr;
    // SAFETY: The instance has the job's extensions, and is never destroyed.
    let instance = Arc::new(unsafe { Instance::new(created.handle(), get_proc_addr, job) });
    // SAFETY: The instance exists.
    let handles = unsafe { created.enumerate_physical_devices() };

    let mut gpus = Vec::new();
    for handle in named("vkEnumeratePhysicalDevices", handles)? {
        // SAFETY: The handle is one of the instance's, which has a job.
        gpus.push(unsafe { Gpu::query(Arc::clone(&instance), handle) });
    }
    gpus.retain(Gpu::is_radv);
    Ok(gpus)
}

fn present_on(gpu: Gpu) -> Result<(), Failure> {
    let mut families = 0..gpu.families.len() as u32;
    let family = families
        .find(|&family| gpu.runs_shaders(family))
        .unwrap_or(0);
    let queues = [vk::DeviceQueueCreateInfo::default()
        .queue_family_index(family)
        .queue_priorities(&[1.0])];
    let names = [khr::swapchain::NAME.as_ptr()];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&names);
    let instance = Arc::clone(&gpu.instance);
    // SAFETY: The structure is valid, and the GPU has that family.
    let vk = named("vkCreateDevice", unsafe {
        instance.vk.create_device(gpu.handle, &info, None)
    })?;

    let functions = khr::swapchain::DeviceFn::load(|name: &CStr| {
        // SAFETY: The device exists, and the name ends in a NUL.
        let function = unsafe { instance.vk.get_device_proc_addr(vk.handle(), name.as_ptr()) };
        function.map_or(ptr::null(), |function| function as *const c_void)
    });
    // SAFETY: The device has this queue.
    let handle = unsafe { vk.get_device_queue(family, 0) };
    let driver = Driver {
        vk,
        gpu,
        set_loader_data: None,
    };
    let mut presenter = Presenter::new(&driver, Queue { handle, family })?;
    // SAFETY: The extensions are there, and the queue is new and so is idle.
    unsafe { presenter.present(&driver, &functions) }
}
