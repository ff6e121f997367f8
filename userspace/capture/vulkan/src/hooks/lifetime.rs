//! The hooks that create and destroy instances and devices.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::Arc;

use ash::{khr, vk};
use gpmu_link::{Link, panics};
use gpmu_wire::vulkan::Job;
use gpmu_wire::{Notice, Report};

use super::call::{UNKNOWN, call};
use crate::capture::Capturer;
use crate::device::{Device, Work};
use crate::driver::Driver;
use crate::functions::{Next, is_debug_function};
use crate::gpu::Gpu;
use crate::instance::Instance;
use crate::job;
use crate::loader::{self, DispatchKey, NextLayer, array};
use crate::shaders::{Inspector, Shaders};
use crate::timing::Timer;

type ExecutableFeatures<'a> = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR<'a>;

pub(super) unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: The program's contract guarantees the structure.
    let info = unsafe { *info };
    // SAFETY: The loader has made the chain.
    let Some(get_proc_addr) = (unsafe { loader::take_instance_link(info.p_next) }) else {
        return UNKNOWN;
    };
    // SAFETY: This function needs no instance, and has this type.
    let next: Option<vk::PFN_vkCreateInstance> = unsafe {
        transmute(get_proc_addr(
            vk::Instance::null(),
            c"vkCreateInstance".as_ptr(),
        ))
    };
    let Some(next) = next else {
        return UNKNOWN;
    };

    let job = panics::catch(job::choose).unwrap_or_default();
    // SAFETY: The program's contract guarantees the names.
    let extensions = unsafe {
        let asked = array(
            info.pp_enabled_extension_names,
            info.enabled_extension_count,
        );
        loader::with_extensions(asked, job::instance_extensions(job))
    };
    // SAFETY: The arguments are the program's, with more extensions.
    let result = unsafe {
        next(
            &info.enabled_extension_names(&extensions),
            allocator,
            created,
        )
    };
    if result == vk::Result::SUCCESS {
        // SAFETY: The instance has just been made, with the job's extensions.
        unsafe {
            if let Some(key) = DispatchKey::of(*created) {
                Instance::new(*created, get_proc_addr, job).register(key);
            }
        }
    }
    result
}

pub(super) unsafe extern "system" fn destroy_instance(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    // SAFETY: By the program's contract, the instance is null or exists.
    if let Some(instance) = unsafe { DispatchKey::of(handle) }.and_then(Instance::unregister) {
        // SAFETY: The arguments are the program's.
        unsafe { (instance.vk.fp_v1_0().destroy_instance)(handle, allocator) };
    }
}

/// What the layer means to do on a device that is being created.
struct Plan {
    job: Job,
    gpu: Gpu,
    link: Link,
    extensions: Vec<&'static CStr>,
    /// Whether RADV will be asked about pipelines.
    inspects: bool,
    /// Whether the layer has to ask for the feature for that, as the program does not name it.
    adds_feature: bool,
}

impl Plan {
    /// Returns `None` if there is no recorder, or nothing to do for it on this device.
    ///
    /// # Safety
    ///
    /// The arguments must be those of `vkCreateDevice`.
    unsafe fn new(
        instance: &Arc<Instance>,
        handle: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo<'_>,
    ) -> Option<Self> {
        let job = instance.job?;
        // SAFETY: The caller guarantees the handle, and the instance has a job.
        let gpu = unsafe { Gpu::query(Arc::clone(instance), handle) };
        if job != Job::Time && !gpu.is_radv() {
            return None;
        }
        if job == Job::Trigger && !gpu.has_extension(khr::swapchain::NAME) {
            return None;
        }
        let link = Some(Link::from_environment()).filter(Link::is_open)?;
        // SAFETY: The caller guarantees the chain.
        let group = unsafe { loader::find::<vk::DeviceGroupDeviceCreateInfo<'_>>(info.p_next) };
        if group.is_some_and(|group| group.physical_device_count > 1) {
            link.close_with(Notice::DeviceGroup);
            return None;
        }

        // SAFETY: The caller guarantees the chain.
        let feature = unsafe { loader::find::<ExecutableFeatures<'_>>(info.p_next) };
        let inspects = gpu.is_radv()
            && gpu.has_extension(khr::pipeline_executable_properties::NAME)
            && feature.is_none_or(|feature| feature.pipeline_executable_info == vk::TRUE);
        let mut extensions = Vec::new();
        if inspects {
            extensions.push(khr::pipeline_executable_properties::NAME);
        }
        match job {
            Job::Time => extensions.extend(gpu.calibration_extension()),
            Job::Trigger => extensions.push(khr::swapchain::NAME),
            Job::Frames | Job::Submits => {}
        }
        Some(Self {
            job,
            gpu,
            link,
            extensions,
            inspects,
            adds_feature: inspects && feature.is_none(),
        })
    }
}

pub(super) unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::Device,
) -> vk::Result {
    // SAFETY: The program's contract guarantees the structure.
    let mut info = unsafe { *info };
    // SAFETY: By the program's contract, the physical device exists.
    let Some(instance) = unsafe { DispatchKey::of(physical) }.and_then(Instance::find) else {
        return UNKNOWN;
    };
    // SAFETY: The loader has made the chain.
    let Some(layer) = (unsafe { loader::take_device_link(info.p_next) }) else {
        return UNKNOWN;
    };
    // SAFETY: The arguments are those of this call.
    let plan = panics::catch(|| unsafe { Plan::new(&instance, physical, &info) });
    let plan = plan.unwrap_or_default();

    let more = plan.as_ref().map_or(&[][..], |plan| &plan.extensions);
    // SAFETY: The program's contract guarantees the names.
    let extensions = unsafe {
        let asked = array(
            info.pp_enabled_extension_names,
            info.enabled_extension_count,
        );
        loader::with_extensions(asked, more)
    };
    let mut feature = ExecutableFeatures::default().pipeline_executable_info(true);
    if plan.as_ref().is_some_and(|plan| plan.adds_feature) {
        feature.p_next = info.p_next.cast_mut();
        info.p_next = (&raw const feature).cast();
    }
    // SAFETY: The instance exists, and the function has this type.
    let next: Option<vk::PFN_vkCreateDevice> = unsafe {
        let load = layer.get_instance_proc_addr;
        transmute(load(instance.vk.handle(), c"vkCreateDevice".as_ptr()))
    };
    let Some(next) = next else {
        return UNKNOWN;
    };
    let info = info.enabled_extension_names(&extensions);
    // SAFETY: The arguments are the program's, with more of what the device has.
    let result = unsafe { next(physical, &info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: The device has just been made, as the plan says.
        unsafe { adopt(*created, &instance, layer, plan) };
    }
    result
}

/// Sets up and registers what the layer keeps of a device.
///
/// # Safety
///
/// `handle` must be a new device of the instance, made through `layer` as the plan says.
unsafe fn adopt(handle: vk::Device, instance: &Instance, layer: NextLayer, plan: Option<Plan>) {
    let get_proc_addr = layer.get_device_proc_addr;
    let load = |name: &CStr| {
        // SAFETY: The caller guarantees the device, and the name ends in a NUL.
        let function = unsafe { get_proc_addr(handle, name.as_ptr()) };
        if function.is_some() || !is_debug_function(name) {
            return function;
        }
        // SAFETY: The instance exists, and the name ends in a NUL.
        unsafe { (instance.get_proc_addr)(instance.vk.handle(), name.as_ptr()) }
    };
    let address_of = |name: &CStr| load(name).map_or(ptr::null(), |found| found as *const c_void);
    // SAFETY: `load` gives the device's functions.
    let next = unsafe { Next::load(load) };

    let device = match plan {
        None => Device::new(
            next,
            get_proc_addr,
            Work::None,
            Shaders::default(),
            Link::default(),
        ),
        Some(mut plan) => {
            plan.link.send(&Report::Queue);
            let driver = Driver {
                // SAFETY: `address_of` gives the device's functions.
                vk: unsafe { ash::Device::load_with(address_of, handle) },
                gpu: plan.gpu,
                set_loader_data: Some(layer.set_loader_data),
            };
            let wants_code = plan.job == Job::Time;
            let inspector = Inspector::new(handle, address_of, wants_code);
            let shaders = Shaders::new(plan.inspects.then_some(inspector));
            let work = match plan.job {
                Job::Time => Work::Time(Box::new(Timer::new(driver, address_of))),
                job => Work::Capture(Box::new(Capturer::new(job, driver, address_of))),
            };
            Device::new(next, get_proc_addr, work, shaders, plan.link)
        }
    };
    // SAFETY: The caller guarantees the device.
    if let Some(key) = unsafe { DispatchKey::of(handle) } {
        device.register(key);
    }
}

pub(super) unsafe extern "system" fn destroy_device(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let call = call!(handle, destroy_device);
    // SAFETY: By the program's contract, the device exists, and has no work left.
    unsafe {
        call.device.close();
        if let Some(key) = DispatchKey::of(handle) {
            Device::unregister(key);
        }
        (call.next)(handle, allocator);
    }
}
