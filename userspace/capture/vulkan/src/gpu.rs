//! What a physical device is, and what it can do.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use ash::{ext, khr, vk};
use gpmu_wire::vulkan;

use crate::instance::Instance;

/// A physical device.
pub(crate) struct Gpu {
    pub(crate) instance: Arc<Instance>,
    pub(crate) handle: vk::PhysicalDevice,
    pub(crate) description: vulkan::Gpu,
    /// The nanoseconds in one tick of a timestamp.
    pub(crate) tick_ns: f64,
    pub(crate) families: Vec<vk::QueueFamilyProperties>,
    pub(crate) memory_types: Vec<vk::MemoryPropertyFlags>,
    extensions: Vec<CString>,
}

fn text(name: Result<&CStr, impl Sized>) -> String {
    name.map_or(String::new(), |name| name.to_string_lossy().into())
}

impl Gpu {
    /// # Safety
    ///
    /// `handle` must be a physical device of the instance, which must have a job.
    pub(crate) unsafe fn query(instance: Arc<Instance>, handle: vk::PhysicalDevice) -> Self {
        let vk = &instance.vk;
        // SAFETY: The caller guarantees the handle, and these calls only read.
        let (properties, families, memory, extensions) = unsafe {
            (
                vk.get_physical_device_properties(handle),
                vk.get_physical_device_queue_family_properties(handle),
                vk.get_physical_device_memory_properties(handle),
                vk.enumerate_device_extension_properties(handle),
            )
        };
        let extensions = extensions.unwrap_or_default();
        let names = extensions
            .iter()
            .flat_map(|extension| extension.extension_name_as_c_str());
        let memory_types = memory.memory_types_as_slice().iter();
        let mut gpu = Self {
            handle,
            description: vulkan::Gpu {
                name: text(properties.device_name_as_c_str()),
                address: None,
            },
            tick_ns: properties.limits.timestamp_period.into(),
            families,
            memory_types: memory_types.map(|kind| kind.property_flags).collect(),
            extensions: names.map(CString::from).collect(),
            instance,
        };
        gpu.description.address = gpu.pci_address();
        gpu
    }

    fn pci_address(&self) -> Option<String> {
        if !self.has_extension(ext::pci_bus_info::NAME) {
            return None;
        }
        let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut pci);
        let query = self.instance.properties.get_physical_device_properties2_khr;
        // SAFETY: An instance with a job has the function, and the device has the structure.
        unsafe { query(self.handle, &mut properties) };
        Some(format!(
            "{:04x}:{:02x}:{:02x}.{:x}",
            pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function
        ))
    }

    pub(crate) fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|known| known.as_c_str() == name)
    }

    pub(crate) fn is_radv(&self) -> bool {
        vulkan::radv_family(&self.description.name).is_some()
    }

    /// Returns the extension with which the device's clock can be read, if it has one.
    pub(crate) fn calibration_extension(&self) -> Option<&'static CStr> {
        let names = [
            khr::calibrated_timestamps::NAME,
            ext::calibrated_timestamps::NAME,
        ];
        names.into_iter().find(|name| self.has_extension(name))
    }

    /// Returns whether the queues of a family run shaders. Only those can reset and copy queries,
    /// and only those are traced.
    pub(crate) fn runs_shaders(&self, family: u32) -> bool {
        let wanted = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        let properties = self.families.get(family as usize);
        properties.is_some_and(|family| family.queue_flags.intersects(wanted))
    }

    /// Returns how many bits the timestamps of a family have, if the layer can read them.
    pub(crate) fn timestamp_bits(&self, family: u32) -> Option<u32> {
        let bits = self.families.get(family as usize)?.timestamp_valid_bits;
        (bits > 0 && self.runs_shaders(family)).then_some(bits)
    }
}
