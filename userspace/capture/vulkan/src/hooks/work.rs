//! The hooks of the commands that keep the GPU busy.

use std::ffi::c_void;

use ash::vk;

use super::call::call;
use crate::loader::array;
use crate::timing::{Command, Place};

/// Declares hooks that have timestamps written around a command. A row has the hook, the arguments
/// that follow the command buffer, and what the command is.
macro_rules! commands {
    ($($hook:ident($($argument:ident: $type:ty),*) => $command:expr;)*) => {$(
        pub(super) unsafe extern "system" fn $hook(
            buffer: vk::CommandBuffer,
            $($argument: $type),*
        ) {
            let call = call!(buffer, $hook);
            // SAFETY: The program's contract guarantees what the arguments point to, and that the
            // buffer is being recorded. Dispatches and copies are never in a render pass.
            unsafe {
                let end = call.device.with_timer(|timer| timer.before(buffer, $command));
                (call.next)(buffer, $($argument),*);
                if let Some(Some(end)) = end {
                    end.write();
                }
            }
        }
    )*};
}

type Layout = vk::ImageLayout;
type Table = *const vk::StridedDeviceAddressRegionKHR;

fn copy(from: Place, to: Place, bytes: Option<u64>) -> Command {
    Command::Copy { from, to, bytes }
}

fn copy_between(from: vk::Buffer, to: vk::Buffer, sizes: impl Iterator<Item = u64>) -> Command {
    let bytes = sizes.fold(0, u64::saturating_add);
    copy(Place::Buffer(from), Place::Buffer(to), Some(bytes))
}

commands! {
    dispatch(x: u32, y: u32, z: u32) => Command::Dispatch([x, y, z]);
    dispatch_base(base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32)
        => Command::Dispatch([x, y, z]);
    dispatch_indirect(arguments: vk::Buffer, offset: u64)
        => Command::Indirect { arguments, offset };

    copy_buffer(from: vk::Buffer, to: vk::Buffer, count: u32, regions: *const vk::BufferCopy)
        => copy_between(from, to, array(regions, count).iter().map(|region| region.size));
    copy_buffer2(info: *const vk::CopyBufferInfo2<'_>) => {
        let info = &*info;
        let regions = array(info.p_regions, info.region_count);
        copy_between(info.src_buffer, info.dst_buffer, regions.iter().map(|region| region.size))
    };
    copy_image(
        from: vk::Image, from_layout: Layout, to: vk::Image, to_layout: Layout,
        count: u32, regions: *const vk::ImageCopy
    ) => copy(Place::Image, Place::Image, None);
    copy_image2(info: *const vk::CopyImageInfo2<'_>) => copy(Place::Image, Place::Image, None);
    copy_to_image(
        from: vk::Buffer, to: vk::Image, layout: Layout,
        count: u32, regions: *const vk::BufferImageCopy
    ) => copy(Place::Buffer(from), Place::Image, None);
    copy_to_image2(info: *const vk::CopyBufferToImageInfo2<'_>)
        => copy(Place::Buffer((*info).src_buffer), Place::Image, None);
    copy_from_image(
        from: vk::Image, layout: Layout, to: vk::Buffer,
        count: u32, regions: *const vk::BufferImageCopy
    ) => copy(Place::Image, Place::Buffer(to), None);
    copy_from_image2(info: *const vk::CopyImageToBufferInfo2<'_>)
        => copy(Place::Image, Place::Buffer((*info).dst_buffer), None);
    update_buffer(to: vk::Buffer, offset: u64, bytes: u64, data: *const c_void)
        => copy(Place::Host, Place::Buffer(to), Some(bytes));

    fill_buffer(filled: vk::Buffer, offset: u64, size: u64, value: u32)
        => Command::FillBuffer { filled, offset, size };
    clear_image(
        image: vk::Image, layout: Layout, value: *const vk::ClearColorValue,
        count: u32, ranges: *const vk::ImageSubresourceRange
    ) => Command::FillImage;

    begin_pass(info: *const vk::RenderPassBeginInfo<'_>, contents: vk::SubpassContents)
        => Command::Other;
    begin_pass2(info: *const vk::RenderPassBeginInfo<'_>, subpass: *const vk::SubpassBeginInfo<'_>)
        => Command::Other;
    begin_rendering(info: *const vk::RenderingInfo<'_>) => {
        let resumes = (*info).flags.contains(vk::RenderingFlags::RESUMING);
        if resumes { Command::ResumeRendering } else { Command::Other }
    };
    blit(
        from: vk::Image, from_layout: Layout, to: vk::Image, to_layout: Layout,
        count: u32, regions: *const vk::ImageBlit, filter: vk::Filter
    ) => Command::Other;
    blit2(info: *const vk::BlitImageInfo2<'_>) => Command::Other;
    trace_rays(first: Table, miss: Table, hit: Table, callable: Table, x: u32, y: u32, z: u32)
        => Command::Other;
    trace_rays_indirect(first: Table, miss: Table, hit: Table, callable: Table, address: u64)
        => Command::Other;
    build_structures(
        count: u32,
        infos: *const vk::AccelerationStructureBuildGeometryInfoKHR<'_>,
        ranges: *const *const vk::AccelerationStructureBuildRangeInfoKHR
    ) => Command::Other;
}
