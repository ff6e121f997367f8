//! The functions that the program calls in place of the driver's.
//!
//! Each hook passes its call on exactly once. The program keeps Vulkan's rules, so a hook may rely
//! on what the specification demands of its arguments: handles exist, pointers and counts are
//! valid, and the calling thread has to itself what must be externally synchronized. The comments
//! on unsafe code here call that "the program's contract".

mod commands;
mod lifetime;
mod memory;
mod pipelines;
mod queues;
mod submit;
mod work;

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::Arc;

use ash::vk::{self, Handle};

use crate::device::{Device, Work};
use crate::instance::Instance;
use crate::loader::DispatchKey;

/// What a hook returns if it does not know its device, which the loader never lets happen.
const UNKNOWN: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

/// On which devices a hook is needed.
#[derive(Clone, Copy)]
enum Need {
    Always,
    /// It is needed if the layer does anything.
    Working,
    Timing,
    Capturing,
}

impl Need {
    fn holds_for(self, work: &Work) -> bool {
        match self {
            Self::Always => true,
            Self::Working => !matches!(work, Work::None),
            Self::Timing => matches!(work, Work::Time(_)),
            Self::Capturing => matches!(work, Work::Capture(_)),
        }
    }
}

struct Hook {
    need: Need,
    function: vk::PFN_vkVoidFunction,
}

/// Declares the hooks of a device. A row has the need, the hook, its type and its names in Vulkan.
macro_rules! device_hooks {
    ($($need:ident $module:ident::$hook:ident: $type:ident = $($name:literal)|+;)*) => {
        /// The next layer's function for each hook, if the device has it.
        pub(crate) struct Next {
            $($hook: Option<vk::$type>,)*
        }

        impl Next {
            /// # Safety
            ///
            /// `load` must give the function that has a name, or `None`.
            unsafe fn load(load: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
                Self {
                    $($hook: {
                        let function = [$($name),+].into_iter().find_map(&load);
                        // SAFETY: The function of these names has this type.
                        unsafe { transmute::<vk::PFN_vkVoidFunction, Option<vk::$type>>(function) }
                    },)*
                }
            }
        }

        fn device_hook(name: &CStr) -> Option<Hook> {
            $(if [$($name),+].contains(&name) {
                return Some(Hook {
                    need: Need::$need,
                    function: erase!($module::$hook, $type),
                });
            })*
            None
        }
    };
}

/// Checks the type of a function, and gives it as the loader takes it.
macro_rules! erase {
    ($function:path, $type:ident) => {
        // SAFETY: Whoever asks for a function by its name gives it its type back before a call.
        unsafe { transmute::<vk::$type, vk::PFN_vkVoidFunction>($function) }
    };
}

device_hooks! {
    Always lifetime::destroy_device: PFN_vkDestroyDevice = c"vkDestroyDevice";

    Working pipelines::create_shader_module: PFN_vkCreateShaderModule = c"vkCreateShaderModule";
    Working pipelines::destroy_shader_module: PFN_vkDestroyShaderModule = c"vkDestroyShaderModule";
    Working pipelines::create_compute_pipelines: PFN_vkCreateComputePipelines
        = c"vkCreateComputePipelines";
    Working pipelines::destroy_pipeline: PFN_vkDestroyPipeline = c"vkDestroyPipeline";
    Timing pipelines::create_shaders: PFN_vkCreateShadersEXT = c"vkCreateShadersEXT";
    Timing pipelines::destroy_shader: PFN_vkDestroyShaderEXT = c"vkDestroyShaderEXT";
    Working pipelines::set_object_name: PFN_vkSetDebugUtilsObjectNameEXT
        = c"vkSetDebugUtilsObjectNameEXT";

    Timing memory::allocate_memory: PFN_vkAllocateMemory = c"vkAllocateMemory";
    Timing memory::free_memory: PFN_vkFreeMemory = c"vkFreeMemory";
    Timing memory::create_buffer: PFN_vkCreateBuffer = c"vkCreateBuffer";
    Timing memory::destroy_buffer: PFN_vkDestroyBuffer = c"vkDestroyBuffer";
    Timing memory::bind_buffer_memory: PFN_vkBindBufferMemory = c"vkBindBufferMemory";
    Timing memory::bind_buffer_memory2: PFN_vkBindBufferMemory2
        = c"vkBindBufferMemory2" | c"vkBindBufferMemory2KHR";

    Timing commands::create_pool: PFN_vkCreateCommandPool = c"vkCreateCommandPool";
    Timing commands::destroy_pool: PFN_vkDestroyCommandPool = c"vkDestroyCommandPool";
    Timing commands::allocate: PFN_vkAllocateCommandBuffers = c"vkAllocateCommandBuffers";
    Timing commands::free: PFN_vkFreeCommandBuffers = c"vkFreeCommandBuffers";
    Timing commands::begin: PFN_vkBeginCommandBuffer = c"vkBeginCommandBuffer";
    Timing commands::execute: PFN_vkCmdExecuteCommands = c"vkCmdExecuteCommands";
    Timing commands::bind_pipeline: PFN_vkCmdBindPipeline = c"vkCmdBindPipeline";
    Timing commands::bind_shaders: PFN_vkCmdBindShadersEXT = c"vkCmdBindShadersEXT";
    Timing commands::begin_label: PFN_vkCmdBeginDebugUtilsLabelEXT
        = c"vkCmdBeginDebugUtilsLabelEXT";
    Timing commands::end_label: PFN_vkCmdEndDebugUtilsLabelEXT = c"vkCmdEndDebugUtilsLabelEXT";
    Timing commands::insert_label: PFN_vkCmdInsertDebugUtilsLabelEXT
        = c"vkCmdInsertDebugUtilsLabelEXT";

    Timing work::dispatch: PFN_vkCmdDispatch = c"vkCmdDispatch";
    Timing work::dispatch_base: PFN_vkCmdDispatchBase
        = c"vkCmdDispatchBase" | c"vkCmdDispatchBaseKHR";
    Timing work::dispatch_indirect: PFN_vkCmdDispatchIndirect = c"vkCmdDispatchIndirect";
    Timing work::copy_buffer: PFN_vkCmdCopyBuffer = c"vkCmdCopyBuffer";
    Timing work::copy_buffer2: PFN_vkCmdCopyBuffer2 = c"vkCmdCopyBuffer2" | c"vkCmdCopyBuffer2KHR";
    Timing work::copy_image: PFN_vkCmdCopyImage = c"vkCmdCopyImage";
    Timing work::copy_image2: PFN_vkCmdCopyImage2 = c"vkCmdCopyImage2" | c"vkCmdCopyImage2KHR";
    Timing work::copy_to_image: PFN_vkCmdCopyBufferToImage = c"vkCmdCopyBufferToImage";
    Timing work::copy_to_image2: PFN_vkCmdCopyBufferToImage2
        = c"vkCmdCopyBufferToImage2" | c"vkCmdCopyBufferToImage2KHR";
    Timing work::copy_from_image: PFN_vkCmdCopyImageToBuffer = c"vkCmdCopyImageToBuffer";
    Timing work::copy_from_image2: PFN_vkCmdCopyImageToBuffer2
        = c"vkCmdCopyImageToBuffer2" | c"vkCmdCopyImageToBuffer2KHR";
    Timing work::update_buffer: PFN_vkCmdUpdateBuffer = c"vkCmdUpdateBuffer";
    Timing work::fill_buffer: PFN_vkCmdFillBuffer = c"vkCmdFillBuffer";
    Timing work::clear_image: PFN_vkCmdClearColorImage = c"vkCmdClearColorImage";
    Timing work::begin_pass: PFN_vkCmdBeginRenderPass = c"vkCmdBeginRenderPass";
    Timing work::begin_pass2: PFN_vkCmdBeginRenderPass2
        = c"vkCmdBeginRenderPass2" | c"vkCmdBeginRenderPass2KHR";
    Timing work::begin_rendering: PFN_vkCmdBeginRendering
        = c"vkCmdBeginRendering" | c"vkCmdBeginRenderingKHR";
    Timing work::blit: PFN_vkCmdBlitImage = c"vkCmdBlitImage";
    Timing work::blit2: PFN_vkCmdBlitImage2 = c"vkCmdBlitImage2" | c"vkCmdBlitImage2KHR";
    Timing work::trace_rays: PFN_vkCmdTraceRaysKHR = c"vkCmdTraceRaysKHR";
    Timing work::trace_rays_indirect: PFN_vkCmdTraceRaysIndirectKHR = c"vkCmdTraceRaysIndirectKHR";
    Timing work::build_structures: PFN_vkCmdBuildAccelerationStructuresKHR
        = c"vkCmdBuildAccelerationStructuresKHR";

    Working queues::get_queue: PFN_vkGetDeviceQueue = c"vkGetDeviceQueue";
    Working queues::get_queue2: PFN_vkGetDeviceQueue2 = c"vkGetDeviceQueue2";
    Working queues::begin_queue_label: PFN_vkQueueBeginDebugUtilsLabelEXT
        = c"vkQueueBeginDebugUtilsLabelEXT";
    Working queues::end_queue_label: PFN_vkQueueEndDebugUtilsLabelEXT
        = c"vkQueueEndDebugUtilsLabelEXT";
    Working queues::insert_queue_label: PFN_vkQueueInsertDebugUtilsLabelEXT
        = c"vkQueueInsertDebugUtilsLabelEXT";
    Capturing queues::bind_sparse: PFN_vkQueueBindSparse = c"vkQueueBindSparse";
    Capturing queues::present: PFN_vkQueuePresentKHR = c"vkQueuePresentKHR";
    Capturing queues::wait_for_queue: PFN_vkQueueWaitIdle = c"vkQueueWaitIdle";
    Capturing queues::wait_for_device: PFN_vkDeviceWaitIdle = c"vkDeviceWaitIdle";
    Working submit::submit: PFN_vkQueueSubmit = c"vkQueueSubmit";
    Working submit::submit2: PFN_vkQueueSubmit2 = c"vkQueueSubmit2" | c"vkQueueSubmit2KHR";
}

/// A call of a hook, with the device that it is for and the function that it goes on to.
struct Call<Function> {
    device: Arc<Device>,
    next: Function,
}

impl<Function> Call<Function> {
    /// # Safety
    ///
    /// `handle` must be null, or a device, a queue or a command buffer that exists.
    unsafe fn of(handle: impl Handle, choose: fn(&Next) -> Option<Function>) -> Option<Self> {
        // SAFETY: The caller guarantees the handle.
        let device = Device::find(unsafe { DispatchKey::of(handle) }?)?;
        Some(Self {
            next: choose(&device.next)?,
            device,
        })
    }
}

/// Gives the [`Call`] of a hook, or else returns from that hook.
macro_rules! call {
    ($handle:expr, $hook:ident $(, $otherwise:expr)?) => {
        // SAFETY: By the program's contract, the first argument of a hook is such a handle.
        match unsafe { super::Call::of($handle, |next| next.$hook) } {
            Some(call) => call,
            None => return $($otherwise)?,
        }
    };
}
use call;

/// The functions of `VK_EXT_debug_utils` are those of a device, but the extension is one of the
/// instance. So loaders and layers ask either for them.
fn is_debug_function(name: &CStr) -> bool {
    name.to_string_lossy().contains("DebugUtils")
}

pub(crate) unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    raw_name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: By the program's contract, the name ends in a NUL.
    let name = unsafe { CStr::from_ptr(raw_name) };
    match name.to_bytes() {
        b"vkGetInstanceProcAddr" => erase!(get_instance_proc_addr, PFN_vkGetInstanceProcAddr),
        b"vkGetDeviceProcAddr" => erase!(get_device_proc_addr, PFN_vkGetDeviceProcAddr),
        b"vkCreateInstance" => erase!(lifetime::create_instance, PFN_vkCreateInstance),
        b"vkDestroyInstance" => erase!(lifetime::destroy_instance, PFN_vkDestroyInstance),
        b"vkCreateDevice" => erase!(lifetime::create_device, PFN_vkCreateDevice),
        _ => {
            // SAFETY: By the program's contract, the instance is null or exists.
            let instance = Instance::find(unsafe { DispatchKey::of(handle) }?)?;
            // SAFETY: The arguments are the program's.
            let next = unsafe { (instance.get_proc_addr)(handle, raw_name) }?;
            match device_hook(name) {
                Some(hook) if is_debug_function(name) => hook.function,
                _ => Some(next),
            }
        }
    }
}

pub(crate) unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    raw_name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: By the program's contract, the name ends in a NUL.
    let name = unsafe { CStr::from_ptr(raw_name) };
    if name == c"vkGetDeviceProcAddr" {
        return erase!(get_device_proc_addr, PFN_vkGetDeviceProcAddr);
    }
    // SAFETY: By the program's contract, the device exists.
    let device = Device::find(unsafe { DispatchKey::of(handle) }?)?;
    // SAFETY: The arguments are the program's.
    let next = unsafe { (device.get_proc_addr)(handle, raw_name) }?;
    match device_hook(name) {
        Some(hook) if hook.need.holds_for(&device.work) => hook.function,
        _ => Some(next),
    }
}
