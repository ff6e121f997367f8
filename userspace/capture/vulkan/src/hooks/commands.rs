//! The hooks that follow command buffers: their lives, their shaders and their labels.

use std::sync::Arc;

use ash::vk;

use super::call::{UNKNOWN, call};
use crate::device::Device;
use crate::loader::array;
use crate::shaders::{Object, name_of};
use crate::timing::{LabelEvent, Recording};

/// Runs `action` on what the layer knows of a command buffer.
pub(super) fn with_recording<R>(
    device: &Device,
    buffer: vk::CommandBuffer,
    action: impl FnOnce(&mut Recording) -> R,
) -> Option<R> {
    device.with_timer(|timer| Some(action(&mut timer.recording(buffer)?.lock())))?
}

/// Returns the text of a label, which may be empty.
///
/// # Safety
///
/// `label` must be valid.
pub(super) unsafe fn text_of(label: *const vk::DebugUtilsLabelEXT<'_>) -> Arc<str> {
    // SAFETY: The caller guarantees the structure, and so its string.
    let text = unsafe { (*label).label_name_as_c_str() };
    text.and_then(name_of).unwrap_or_default()
}

pub(super) unsafe extern "system" fn create_pool(
    device: vk::Device,
    info: *const vk::CommandPoolCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    created: *mut vk::CommandPool,
) -> vk::Result {
    let call = call!(device, create_pool, UNKNOWN);
    // SAFETY: The arguments are the program's.
    let result = unsafe { (call.next)(device, info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: The program's contract guarantees the structure.
        let info = unsafe { &*info };
        // SAFETY: The call has set the handle.
        let pool = unsafe { *created };
        call.device.with_timer(|timer| timer.add_pool(pool, info));
    }
    result
}

pub(super) unsafe extern "system" fn destroy_pool(
    device: vk::Device,
    pool: vk::CommandPool,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    let call = call!(device, destroy_pool);
    call.device.with_timer(|timer| timer.remove_pool(pool));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, pool, allocator) }
}

pub(super) unsafe extern "system" fn allocate(
    device: vk::Device,
    info: *const vk::CommandBufferAllocateInfo<'_>,
    created: *mut vk::CommandBuffer,
) -> vk::Result {
    let call = call!(device, allocate, UNKNOWN);
    // SAFETY: The arguments are the program's.
    let result = unsafe { (call.next)(device, info, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: The program's contract guarantees the structure.
        let info = unsafe { &*info };
        // SAFETY: The call has set this many handles.
        let buffers = unsafe { array(created, info.command_buffer_count) };
        call.device
            .with_timer(|timer| timer.add_command_buffers(info.command_pool, buffers));
    }
    result
}

pub(super) unsafe extern "system" fn free(
    device: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    let call = call!(device, free);
    // SAFETY: The program's contract guarantees the array.
    let freed = unsafe { array(buffers, count) };
    call.device
        .with_timer(|timer| timer.remove_command_buffers(pool, freed));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(device, pool, count, buffers) }
}

pub(super) unsafe extern "system" fn begin(
    buffer: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    let call = call!(buffer, begin, UNKNOWN);
    call.device
        .with_timer(|timer| timer.begin_recording(buffer));
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(buffer, info) }
}

/// The call is split before a secondary that has run already, as its times must be saved first.
pub(super) unsafe extern "system" fn execute(
    buffer: vk::CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    let call = call!(buffer, execute);
    // SAFETY: The program's contract guarantees the array.
    let secondaries = unsafe { array(secondaries, count) };
    let pass_on = |part: &[vk::CommandBuffer]| {
        if !part.is_empty() {
            // SAFETY: The arguments are the program's, or a part of them.
            unsafe { (call.next)(buffer, part.len() as u32, part.as_ptr()) }
        }
    };
    let mut first_waiting = 0;
    for (index, &secondary) in secondaries.iter().enumerate() {
        let is_repeat = call
            .device
            .with_timer(|timer| timer.repeats(buffer, secondary));
        if is_repeat == Some(true) {
            pass_on(&secondaries[first_waiting..index]);
            first_waiting = index;
        }
        call.device.with_timer(|timer| {
            // SAFETY: By the program's contract, the buffer is being recorded.
            unsafe { timer.before_secondary(buffer, secondary) }
        });
    }
    pass_on(&secondaries[first_waiting..]);
}

fn bind(device: &Device, buffer: vk::CommandBuffer, object: Object) {
    with_recording(device, buffer, |recording| {
        recording.shader = device.shaders.find(object);
    });
}

pub(super) unsafe extern "system" fn bind_pipeline(
    buffer: vk::CommandBuffer,
    point: vk::PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    let call = call!(buffer, bind_pipeline);
    if point == vk::PipelineBindPoint::COMPUTE {
        bind(&call.device, buffer, Object::Pipeline(pipeline));
    }
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(buffer, point, pipeline) }
}

pub(super) unsafe extern "system" fn bind_shaders(
    buffer: vk::CommandBuffer,
    count: u32,
    stages: *const vk::ShaderStageFlags,
    shaders: *const vk::ShaderEXT,
) {
    let call = call!(buffer, bind_shaders);
    // SAFETY: The program's contract guarantees both arrays, though the second may be null.
    let bound = unsafe { array(stages, count).iter().zip(array(shaders, count)) };
    for (&stage, &shader) in bound {
        if stage == vk::ShaderStageFlags::COMPUTE {
            bind(&call.device, buffer, Object::Shader(shader));
        }
    }
    // SAFETY: The arguments are the program's.
    unsafe { (call.next)(buffer, count, stages, shaders) }
}

fn add_label(device: &Device, buffer: vk::CommandBuffer, event: LabelEvent) {
    with_recording(device, buffer, |recording| recording.add_label(event));
}

pub(super) unsafe extern "system" fn begin_label(
    buffer: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    let call = call!(buffer, begin_label);
    // SAFETY: The arguments are the program's.
    unsafe {
        add_label(&call.device, buffer, LabelEvent::Begin(text_of(label)));
        (call.next)(buffer, label);
    }
}

pub(super) unsafe extern "system" fn end_label(buffer: vk::CommandBuffer) {
    let call = call!(buffer, end_label);
    add_label(&call.device, buffer, LabelEvent::End);
    // SAFETY: The argument is the program's.
    unsafe { (call.next)(buffer) }
}

pub(super) unsafe extern "system" fn insert_label(
    buffer: vk::CommandBuffer,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    let call = call!(buffer, insert_label);
    // SAFETY: The arguments are the program's.
    unsafe {
        add_label(&call.device, buffer, LabelEvent::Insert(text_of(label)));
        (call.next)(buffer, label);
    }
}
