//! Gives the loader each function by its name: a hook where one is needed, or the next layer's.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;

use ash::vk;

use super::{commands, lifetime, memory, pipelines, queues, submit, work};
use crate::device::{Device, Work};
use crate::functions::{is_debug_function, with_functions};
use crate::instance::Instance;
use crate::loader::DispatchKey;

/// The version of the interface in which a layer gives its functions when it is loaded.
const INTERFACE_VERSION: u32 = 2;

/// A `VkNegotiateLayerInterface`.
#[repr(C)]
struct Negotiation {
    s_type: u32,
    p_next: *mut c_void,
    version: u32,
    get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// On which devices a hook is needed.
#[derive(Clone, Copy)]
enum Need {
    Always,
    /// The hook is needed if the layer does anything.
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

/// Checks the type of a function, and gives it as the loader takes it.
macro_rules! erase {
    ($function:path, $type:ident) => {
        // SAFETY: Whoever asks for a function by its name gives it its type back before a call.
        unsafe { transmute::<vk::$type, vk::PFN_vkVoidFunction>($function) }
    };
}

macro_rules! declare_hooks {
    ($($need:ident $module:ident::$hook:ident: $type:ident = $($name:literal)|+;)*) => {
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

with_functions!(declare_hooks);

/// The loader calls this first.
#[unsafe(export_name = "vkNegotiateLoaderLayerInterfaceVersion")]
extern "system" fn negotiate(negotiation: &mut Negotiation) -> vk::Result {
    if negotiation.version < INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    gpmu_link::panics::silence();
    negotiation.version = INTERFACE_VERSION;
    negotiation.get_instance_proc_addr = Some(get_instance_proc_addr);
    negotiation.get_device_proc_addr = Some(get_device_proc_addr);
    vk::Result::SUCCESS
}

unsafe extern "system" fn get_instance_proc_addr(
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

unsafe extern "system" fn get_device_proc_addr(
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
