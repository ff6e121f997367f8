//! The hooks of `vkQueueSubmit` and `vkQueueSubmit2`.

use ash::vk;

use super::call::{UNKNOWN, call};
use super::queues::using_queues;
use crate::device::{Device, Work};
use crate::loader::{self, array};
use crate::timing::Submit;

/// A `VkSubmitInfo` or a `VkSubmitInfo2`.
trait SubmitInfo: Copy {
    /// What the list of command buffers consists of.
    type Entry: Copy;

    fn entry_of(buffer: vk::CommandBuffer) -> Self::Entry;

    fn buffer_of(entry: &Self::Entry) -> vk::CommandBuffer;

    /// # Safety
    ///
    /// The structure must be valid.
    unsafe fn entries(&self) -> &[Self::Entry];

    /// Returns whether the list may be made longer.
    ///
    /// # Safety
    ///
    /// The structure must be valid.
    unsafe fn takes_more(&self) -> bool;

    /// Points the structure to another list, which must outlive its use.
    fn set_entries(&mut self, entries: &[Self::Entry]);
}

impl SubmitInfo for vk::SubmitInfo<'_> {
    type Entry = vk::CommandBuffer;

    fn entry_of(buffer: vk::CommandBuffer) -> Self::Entry {
        buffer
    }

    fn buffer_of(entry: &Self::Entry) -> vk::CommandBuffer {
        *entry
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: The caller guarantees the array.
        unsafe { array(self.p_command_buffers, self.command_buffer_count) }
    }

    unsafe fn takes_more(&self) -> bool {
        // That structure has a mask for each command buffer.
        // SAFETY: The caller guarantees the chain.
        unsafe { loader::find::<vk::DeviceGroupSubmitInfo<'_>>(self.p_next) }.is_none()
    }

    fn set_entries(&mut self, entries: &[Self::Entry]) {
        self.p_command_buffers = entries.as_ptr();
        self.command_buffer_count = entries.len() as u32;
    }
}

impl<'a> SubmitInfo for vk::SubmitInfo2<'a> {
    type Entry = vk::CommandBufferSubmitInfo<'a>;

    fn entry_of(buffer: vk::CommandBuffer) -> Self::Entry {
        vk::CommandBufferSubmitInfo::default().command_buffer(buffer)
    }

    fn buffer_of(entry: &Self::Entry) -> vk::CommandBuffer {
        entry.command_buffer
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: The caller guarantees the array.
        unsafe { array(self.p_command_buffer_infos, self.command_buffer_info_count) }
    }

    unsafe fn takes_more(&self) -> bool {
        true
    }

    fn set_entries(&mut self, entries: &[Self::Entry]) {
        self.p_command_buffer_infos = entries.as_ptr();
        self.command_buffer_info_count = entries.len() as u32;
    }
}

/// Tells `submit` of each command buffer, and returns each batch's list with those that the layer
/// puts in between.
///
/// # Safety
///
/// Each of `infos` must be valid.
unsafe fn plan<Info: SubmitInfo>(submit: &mut Submit<'_>, infos: &[Info]) -> Vec<Vec<Info::Entry>> {
    let mut lists = Vec::new();
    for info in infos {
        // SAFETY: The caller guarantees the structure.
        let (entries, takes_more) = unsafe { (info.entries(), info.takes_more()) };
        let mut list = Vec::with_capacity(entries.len());
        for entry in entries {
            if let Some(saving) = submit.add(Info::buffer_of(entry), takes_more) {
                list.push(Info::entry_of(saving));
            }
            list.push(*entry);
        }
        lists.push(list);
    }
    lists
}

/// # Safety
///
/// The queue and `infos` must be the program's arguments.
unsafe fn submit_any<Info: SubmitInfo>(
    device: &Device,
    handle: vk::Queue,
    infos: &[Info],
    pass_on: impl FnOnce(&[Info]) -> vk::Result,
) -> vk::Result {
    let Some(queue) = device.queue(handle) else {
        return pass_on(infos);
    };
    if let Work::Capture(capturer) = &device.work {
        device.guard(|| capturer.before_submit(queue, &device.link));
        return using_queues(device, || pass_on(infos));
    }

    let prepared = device.with_timer(|timer| {
        let mut submit = Submit::new(timer, queue, &device.link);
        // SAFETY: The program's contract guarantees the structures, and the queue.
        unsafe {
            let lists = plan(&mut submit, infos);
            submit.prepare();
            (submit, lists)
        }
    });
    let Some((submit, lists)) = prepared else {
        return pass_on(infos);
    };
    let mut infos = infos.to_vec();
    for (info, list) in infos.iter_mut().zip(&lists) {
        info.set_entries(list);
    }
    let result = pass_on(&infos);
    // SAFETY: The program's contract guarantees the queue.
    device.guard(|| unsafe { submit.finish(result == vk::Result::SUCCESS) });
    result
}

pub(super) unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let call = call!(queue, submit, UNKNOWN);
    // SAFETY: The arguments are the program's, with command buffers for the same queue.
    unsafe {
        submit_any(&call.device, queue, array(infos, count), |infos| {
            (call.next)(queue, count, infos.as_ptr(), fence)
        })
    }
}

pub(super) unsafe extern "system" fn submit2(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2<'_>,
    fence: vk::Fence,
) -> vk::Result {
    let call = call!(queue, submit2, UNKNOWN);
    // SAFETY: The arguments are the program's, with command buffers for the same queue.
    unsafe {
        submit_any(&call.device, queue, array(infos, count), |infos| {
            (call.next)(queue, count, infos.as_ptr(), fence)
        })
    }
}
