//! The sizes and places of the program's buffers, which give a copy its direction.

use std::collections::HashMap;

use ash::vk;
use gpmu_wire::Direction;

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Buffer(vk::Buffer),
    /// An image, which is taken to be in the device's memory.
    Image,
    /// The command itself, which has the data.
    Host,
}

struct Buffer {
    size: u64,
    /// Whether the layer may copy indirect arguments out of it.
    is_readable: bool,
    is_on_device: bool,
}

/// The buffers and the memory that a device has.
pub(crate) struct Buffers {
    /// Whether each type of memory is the device's own.
    type_is_on_device: Vec<bool>,
    memory_is_on_device: HashMap<vk::DeviceMemory, bool>,
    buffers: HashMap<vk::Buffer, Buffer>,
}

impl Buffers {
    pub(super) fn new(types: &[vk::MemoryPropertyFlags]) -> Self {
        let is_local =
            |flags: &vk::MemoryPropertyFlags| flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL);
        Self {
            type_is_on_device: types.iter().map(is_local).collect(),
            memory_is_on_device: HashMap::new(),
            buffers: HashMap::new(),
        }
    }

    pub(crate) fn add_memory(&mut self, memory: vk::DeviceMemory, type_index: u32) {
        if let Some(&is_on_device) = self.type_is_on_device.get(type_index as usize) {
            self.memory_is_on_device.insert(memory, is_on_device);
        }
    }

    pub(crate) fn remove_memory(&mut self, memory: vk::DeviceMemory) {
        self.memory_is_on_device.remove(&memory);
    }

    /// Adds a buffer. A sparse one is never bound, and stays the device's.
    pub(crate) fn add(&mut self, handle: vk::Buffer, size: u64, is_readable: bool) {
        let buffer = Buffer {
            size,
            is_readable,
            is_on_device: true,
        };
        self.buffers.insert(handle, buffer);
    }

    pub(crate) fn remove(&mut self, handle: vk::Buffer) {
        self.buffers.remove(&handle);
    }

    pub(crate) fn bind(&mut self, handle: vk::Buffer, memory: vk::DeviceMemory) {
        let place = self.memory_is_on_device.get(&memory);
        if let Some((buffer, &is_on_device)) = self.buffers.get_mut(&handle).zip(place) {
            buffer.is_on_device = is_on_device;
        }
    }

    pub(super) fn is_readable(&self, handle: vk::Buffer) -> bool {
        self.buffers
            .get(&handle)
            .is_some_and(|buffer| buffer.is_readable)
    }

    /// Returns how many bytes `vkCmdFillBuffer` fills.
    pub(super) fn filled_bytes(&self, handle: vk::Buffer, offset: u64, size: u64) -> Option<u64> {
        if size != vk::WHOLE_SIZE {
            return Some(size);
        }
        let rest = self.buffers.get(&handle)?.size.checked_sub(offset)?;
        // Only whole words are filled.
        Some(rest - rest % 4)
    }

    pub(super) fn direction(&self, from: Place, to: Place) -> Direction {
        match (self.is_on_device(from), self.is_on_device(to)) {
            (false, false) => Direction::HostToHost,
            (false, true) => Direction::HostToDevice,
            (true, false) => Direction::DeviceToHost,
            (true, true) => Direction::DeviceToDevice,
        }
    }

    fn is_on_device(&self, place: Place) -> bool {
        match place {
            Place::Buffer(handle) => self
                .buffers
                .get(&handle)
                .is_none_or(|buffer| buffer.is_on_device),
            Place::Image => true,
            Place::Host => false,
        }
    }
}
