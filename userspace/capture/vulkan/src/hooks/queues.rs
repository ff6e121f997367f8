//! The hooks of queues, but for those that submit.

use ash::vk;

use super::call::{UNKNOWN, call};
use super::commands::text_of;
use crate::device::{Device, Work};
use crate::timing::LabelEvent;

/// Runs a call of the program that uses queues. A capture is neither started nor ended meanwhile.
pub(super) fn using_queues<R>(device: &Device, action: impl FnOnce() -> R) -> R {
    let _shared = match &device.work {
        Work::Capture(capturer) => Some(capturer.share_queues()),
        _ => None,
    };
    action()
}

pub(super) unsafe extern "system" fn get_queue(
    device: vk::Device,
    family: u32,
    index: u32,
    queue: *mut vk::Queue,
) {
    let call = call!(device, get_queue);
    // SAFETY: The arguments are the program's, and the call sets the handle.
    unsafe {
        (call.next)(device, family, index, queue);
        call.device.add_queue(*queue, family);
    }
}

pub(super) unsafe extern "system" fn get_queue2(
    device: vk::Device,
    info: *const vk::DeviceQueueInfo2<'_>,
    queue: *mut vk::Queue,
) {
    let call = call!(device, get_queue2);
    // SAFETY: The arguments are the program's, and the call sets the handle.
    unsafe {
        (call.next)(device, info, queue);
        call.device.add_queue(*queue, (*info).queue_family_index);
    }
}

fn add_label(device: &Device, handle: vk::Queue, event: LabelEvent) {
    if let Some(queue) = device.queue(handle) {
        device.with_timer(|timer| timer.add_queue_label(queue, event));
    }
}

pub(super) unsafe extern "system" fn begin_queue_label(
    queue: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    let call = call!(queue, begin_queue_label);
    // SAFETY: The arguments are the program's.
    unsafe {
        add_label(&call.device, queue, LabelEvent::Begin(text_of(label)));
        using_queues(&call.device, || (call.next)(queue, label));
    }
}

pub(super) unsafe extern "system" fn end_queue_label(queue: vk::Queue) {
    let call = call!(queue, end_queue_label);
    add_label(&call.device, queue, LabelEvent::End);
    // SAFETY: The argument is the program's.
    using_queues(&call.device, || unsafe { (call.next)(queue) });
}

pub(super) unsafe extern "system" fn insert_queue_label(
    queue: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    let call = call!(queue, insert_queue_label);
    // SAFETY: The arguments are the program's.
    unsafe {
        add_label(&call.device, queue, LabelEvent::Insert(text_of(label)));
        using_queues(&call.device, || (call.next)(queue, label));
    }
}

pub(super) unsafe extern "system" fn bind_sparse(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::BindSparseInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let call = call!(queue, bind_sparse, UNKNOWN);
    // SAFETY: The arguments are the program's.
    using_queues(&call.device, || unsafe {
        (call.next)(queue, count, infos, fence)
    })
}

pub(super) unsafe extern "system" fn present(
    queue: vk::Queue,
    info: *const vk::PresentInfoKHR<'_>,
) -> vk::Result {
    let call = call!(queue, present, UNKNOWN);
    if let Work::Capture(capturer) = &call.device.work {
        call.device
            .guard(|| capturer.before_present(&call.device.link));
    }
    // SAFETY: The arguments are the program's.
    using_queues(&call.device, || unsafe { (call.next)(queue, info) })
}

pub(super) unsafe extern "system" fn wait_for_queue(queue: vk::Queue) -> vk::Result {
    let call = call!(queue, wait_for_queue, UNKNOWN);
    // SAFETY: The argument is the program's.
    using_queues(&call.device, || unsafe { (call.next)(queue) })
}

pub(super) unsafe extern "system" fn wait_for_device(device: vk::Device) -> vk::Result {
    let call = call!(device, wait_for_device, UNKNOWN);
    // SAFETY: The argument is the program's.
    using_queues(&call.device, || unsafe { (call.next)(device) })
}
