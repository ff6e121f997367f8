//! The hooks that tell the layer how large each buffer is, and in whose memory.

use ash::vk;

use super::call::{UNKNOWN, call};
use crate::loader::array;

pub(super) unsafe extern "system" fn allocate_memory(
    device: vk::Device,
    info: *const vk::MemoryAllocateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::DeviceMemory,
) -> vk::Result {
    let call = call!(device, allocate_memory, UNKNOWN);
    // SAFETY: The arguments are the program's.
    let result = unsafe { (call.next)(device, info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: The program's contract guarantees both, and the call has set the handle.
        let (info, memory) = unsafe { (&*info, *created) };
        call.device
            .with_timer(|timer| timer.buffers().add_memory(memory, info.memory_type_index));
    }
    result
}

pub(super) unsafe extern "system" fn free_memory(
    device: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let call = call!(device, free_memory);
    call.device
        .with_timer(|timer| timer.buffers().remove_memory(memory));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, memory, allocator) }
}

pub(super) unsafe extern "system" fn create_buffer(
    device: vk::Device,
    info: *const vk::BufferCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::Buffer,
) -> vk::Result {
    let call = call!(device, create_buffer, UNKNOWN);
    // SAFETY: The program's contract guarantees the structure.
    let mut info = unsafe { *info };
    // The layer copies the grid of an indirect dispatch out of its buffer. One that is special in
    // any way is left alone, since its usage may have to match another's, or may be overridden.
    let is_plain = info.p_next.is_null() && info.flags.is_empty();
    let is_readable = is_plain && info.usage.contains(vk::BufferUsageFlags::INDIRECT_BUFFER);
    if is_readable {
        info.usage |= vk::BufferUsageFlags::TRANSFER_SRC;
    }
    // SAFETY: The arguments are the program's, with a usage that every plain buffer may have.
    let result = unsafe { (call.next)(device, &info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: The call has set the handle.
        let buffer = unsafe { *created };
        call.device
            .with_timer(|timer| timer.buffers().add(buffer, info.size, is_readable));
    }
    result
}

pub(super) unsafe extern "system" fn destroy_buffer(
    device: vk::Device,
    buffer: vk::Buffer,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let call = call!(device, destroy_buffer);
    call.device
        .with_timer(|timer| timer.buffers().remove(buffer));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, buffer, allocator) }
}

pub(super) unsafe extern "system" fn bind_buffer_memory(
    device: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: vk::DeviceSize,
) -> vk::Result {
    let call = call!(device, bind_buffer_memory, UNKNOWN);
    call.device
        .with_timer(|timer| timer.buffers().bind(buffer, memory));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, buffer, memory, offset) }
}

pub(super) unsafe extern "system" fn bind_buffer_memory2(
    device: vk::Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo<'_>,
) -> vk::Result {
    let call = call!(device, bind_buffer_memory2, UNKNOWN);
    // SAFETY: The program's contract guarantees the array.
    for info in unsafe { array(infos, count) } {
        call.device
            .with_timer(|timer| timer.buffers().bind(info.buffer, info.memory));
    }
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, count, infos) }
}
