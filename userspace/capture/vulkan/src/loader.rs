//! The interface between the loader and a layer, as `vk_layer.h` declares it.

use std::ffi::{CStr, c_char, c_void};
use std::{iter, slice};

use ash::vk::{self, Handle};

// The values of `VkLayerFunction`.
const LINK_INFO: u32 = 0;
const DATA_CALLBACK: u32 = 1;

/// Gives a dispatchable object that a layer has made the loader's table of its device.
pub(crate) type SetLoaderData = unsafe extern "system" fn(vk::Device, *mut c_void) -> vk::Result;

/// The start of a `VkLayerInstanceCreateInfo` or a `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LayerCreateInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    function: u32,
    /// A list of links or a callback, as `function` says.
    value: *mut c_void,
}

/// The start of a `VkLayerInstanceLink`.
#[repr(C)]
struct InstanceLink {
    rest: *mut c_void,
    get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
}

/// A `VkLayerDeviceLink`.
#[repr(C)]
struct DeviceLink {
    rest: *mut c_void,
    get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    get_device_proc_addr: vk::PFN_vkGetDeviceProcAddr,
}

/// What the loader gives a layer for a new device.
#[derive(Clone, Copy)]
pub(crate) struct NextLayer {
    pub(crate) get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub(crate) get_device_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    pub(crate) set_loader_data: SetLoaderData,
}

/// The address of the loader's table, which is the same for a device, its queues and its command
/// buffers, and likewise for an instance and its physical devices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DispatchKey(usize);

impl DispatchKey {
    /// # Safety
    ///
    /// `handle` must be null, or a dispatchable object that exists.
    pub(crate) unsafe fn of(handle: impl Handle) -> Option<Self> {
        // SAFETY: Each dispatchable object starts with the address of the loader's table.
        unsafe { (handle.as_raw() as *const Self).as_ref() }.copied()
    }
}

/// Yields the structures of one type in a `pNext` chain.
///
/// # Safety
///
/// `first` must be null, or a chain that stays valid while the iterator is used.
unsafe fn in_chain<T>(first: *const c_void, of: vk::StructureType) -> impl Iterator<Item = *mut T> {
    let mut next = first.cast::<vk::BaseInStructure<'_>>();
    iter::from_fn(move || {
        loop {
            let current = next;
            // SAFETY: Each structure of a chain starts with its type and the address of the next.
            let header = unsafe { current.as_ref() }?;
            next = header.p_next;
            if header.s_type == of {
                return Some(current.cast_mut().cast());
            }
        }
    })
}

/// Returns the structure of a type in a `pNext` chain.
///
/// # Safety
///
/// `first` must be null, or a chain that is valid for `'a`.
pub(crate) unsafe fn find<'a, T: vk::TaggedStructure>(first: *const c_void) -> Option<&'a T> {
    // SAFETY: The caller guarantees the chain, and a structure with the tag of `T` is a `T`.
    unsafe { in_chain::<T>(first, T::STRUCTURE_TYPE).next()?.as_ref() }
}

/// Returns whether a `pNext` chain has a structure of a type, which ash need not know.
///
/// # Safety
///
/// `first` must be null, or a valid chain.
pub(crate) unsafe fn has(first: *const c_void, of: vk::StructureType) -> bool {
    // SAFETY: The caller guarantees the chain.
    unsafe { in_chain::<c_void>(first, of) }.next().is_some()
}

/// Returns the loader's structure that has a function.
///
/// # Safety
///
/// `first` must be the chain that the loader has given for an instance or a device.
unsafe fn loader_info<'a>(
    first: *const c_void,
    of: vk::StructureType,
    function: u32,
) -> Option<&'a mut LayerCreateInfo> {
    // SAFETY: The caller guarantees the chain. Layers are meant to change the loader's part of it.
    let mut infos = unsafe { in_chain::<LayerCreateInfo>(first, of).map(|info| &mut *info) };
    infos.find(|info| info.function == function)
}

/// Takes this layer's link from the chain of a new instance, and leaves the rest for the next.
///
/// # Safety
///
/// `first` must be the chain that the loader has given to `vkCreateInstance`.
pub(crate) unsafe fn take_instance_link(
    first: *const c_void,
) -> Option<vk::PFN_vkGetInstanceProcAddr> {
    let of = vk::StructureType::LOADER_INSTANCE_CREATE_INFO;
    // SAFETY: The caller guarantees the chain.
    let info = unsafe { loader_info(first, of, LINK_INFO) }?;
    // SAFETY: With this function, the value is a list of links.
    let link = unsafe { info.value.cast::<InstanceLink>().as_ref() }?;
    info.value = link.rest;
    Some(link.get_instance_proc_addr)
}

/// Takes this layer's link from the chain of a new device, and leaves the rest for the next.
///
/// # Safety
///
/// `first` must be the chain that the loader has given to `vkCreateDevice`.
pub(crate) unsafe fn take_device_link(first: *const c_void) -> Option<NextLayer> {
    let of = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
    // SAFETY: The caller guarantees the chain.
    let callback = unsafe { loader_info(first, of, DATA_CALLBACK) }?.value;
    // SAFETY: With that function, the value is this callback.
    let callback = unsafe { std::mem::transmute::<*mut c_void, Option<SetLoaderData>>(callback) };
    // SAFETY: The caller guarantees the chain.
    let info = unsafe { loader_info(first, of, LINK_INFO) }?;
    // SAFETY: With this function, the value is a list of links.
    let link = unsafe { info.value.cast::<DeviceLink>().as_ref() }?;
    info.value = link.rest;
    Some(NextLayer {
        get_instance_proc_addr: link.get_instance_proc_addr,
        get_device_proc_addr: link.get_device_proc_addr,
        set_loader_data: callback?,
    })
}

/// Returns one of Vulkan's arrays, whose address may be anything if it is empty.
///
/// # Safety
///
/// Unless `count` is 0 or `start` is null, it must point to that many items that are valid for
/// `'a`.
pub(crate) unsafe fn array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    if count == 0 || start.is_null() {
        return &[];
    }
    // SAFETY: The caller guarantees the items.
    unsafe { slice::from_raw_parts(start, count as usize) }
}

/// Returns the names of the extensions that a program has asked for, with those that it lacks.
///
/// # Safety
///
/// Each of `names` must be a string that ends in a NUL.
pub(crate) unsafe fn with_extensions(
    names: &[*const c_char],
    more: &[&'static CStr],
) -> Vec<*const c_char> {
    let mut all = names.to_vec();
    for &extension in more {
        // SAFETY: The caller guarantees the string.
        let is_same = |&name: &*const c_char| unsafe { CStr::from_ptr(name) } == extension;
        if !names.iter().any(is_same) {
            all.push(extension.as_ptr());
        }
    }
    all
}
