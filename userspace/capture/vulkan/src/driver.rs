//! The objects and commands that the layer itself needs of a device.

use std::ffi::c_void;
use std::ptr;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use crate::gpu::Gpu;
use crate::loader::SetLoaderData;

/// A device, as the next layer shows it.
///
/// All that is made with it must be destroyed before the program destroys the device, and nothing
/// may use it afterwards. `Device::close` sees to both.
pub(crate) struct Driver {
    pub(crate) vk: ash::Device,
    pub(crate) gpu: Gpu,
    /// This is `None` outside a layer, where the loader sets up command buffers itself.
    pub(crate) set_loader_data: Option<SetLoaderData>,
}

/// Gets a list from one of Vulkan's functions, which gives its length if it is given no room.
pub(crate) fn list<T: Clone + Default>(
    call: impl Fn(&mut u32, *mut T) -> vk::Result,
) -> VkResult<Vec<T>> {
    let mut count = 0;
    call(&mut count, ptr::null_mut()).result()?;
    let mut items = vec![T::default(); count as usize];
    call(&mut count, items.as_mut_ptr()).result()?;
    Ok(items)
}

/// A queue that the program has, with the index of its family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Queue {
    pub(crate) handle: vk::Queue,
    pub(crate) family: u32,
}

/// One side of a barrier.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    stages: vk::PipelineStageFlags,
    access: vk::AccessFlags,
}

impl Use {
    pub(crate) const ANY_WRITE: Self = Self {
        stages: vk::PipelineStageFlags::ALL_COMMANDS,
        access: vk::AccessFlags::MEMORY_WRITE,
    };
    pub(crate) const COPY: Self = Self {
        stages: vk::PipelineStageFlags::TRANSFER,
        access: vk::AccessFlags::from_raw(
            vk::AccessFlags::TRANSFER_READ.as_raw() | vk::AccessFlags::TRANSFER_WRITE.as_raw(),
        ),
    };
    /// NVIDIA's driver lets a copy of queries see a timestamp only behind so wide a barrier.
    pub(crate) const ANY_ACCESS: Self = Self {
        stages: vk::PipelineStageFlags::ALL_COMMANDS,
        access: vk::AccessFlags::from_raw(
            vk::AccessFlags::MEMORY_READ.as_raw() | vk::AccessFlags::MEMORY_WRITE.as_raw(),
        ),
    };
    /// The stage that reads indirect arguments, with no access of its own.
    pub(crate) const INDIRECT: Self = Self {
        stages: vk::PipelineStageFlags::DRAW_INDIRECT,
        access: vk::AccessFlags::empty(),
    };
    /// All later commands, and the host when it reads.
    pub(crate) const ALL_LATER: Self = Self {
        stages: vk::PipelineStageFlags::from_raw(
            vk::PipelineStageFlags::ALL_COMMANDS.as_raw() | vk::PipelineStageFlags::HOST.as_raw(),
        ),
        access: vk::AccessFlags::HOST_READ,
    };
}

/// A command buffer that is being recorded, outside any render pass, and that the calling thread
/// has to itself. Its queues run shaders, and have timestamps.
#[derive(Clone, Copy)]
pub(crate) struct Commands<'a> {
    pub(crate) vk: &'a ash::Device,
    pub(crate) buffer: vk::CommandBuffer,
}

impl Commands<'_> {
    pub(crate) fn barrier(self, from: Use, to: Use) {
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(from.access)
            .dst_access_mask(to.access);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: The buffer is being recorded, and its queues have the stages of each `Use`.
        unsafe {
            self.vk.cmd_pipeline_barrier(
                self.buffer,
                from.stages,
                to.stages,
                flags,
                &[memory],
                &[],
                &[],
            )
        };
    }
}

/// Command buffers of the layer's own, with a fence that tells when they have run.
pub(crate) struct Batch {
    pool: vk::CommandPool,
    buffers: Vec<vk::CommandBuffer>,
    /// How many of the buffers have been recorded since the last reset.
    used: usize,
    fence: vk::Fence,
}

impl Batch {
    pub(crate) fn new(driver: &Driver, family: u32) -> VkResult<Self> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let mut batch = Self {
            // SAFETY: The device has a queue of this family.
            pool: unsafe { driver.vk.create_command_pool(&info, None) }?,
            buffers: Vec::new(),
            used: 0,
            fence: vk::Fence::null(),
        };
        // SAFETY: The default asks for a plain fence.
        match unsafe { driver.vk.create_fence(&Default::default(), None) } {
            Ok(fence) => batch.fence = fence,
            Err(error) => {
                // SAFETY: Nothing has been submitted.
                unsafe { batch.destroy(driver) };
                return Err(error);
            }
        }
        Ok(batch)
    }

    /// Records a command buffer, which may be submitted once.
    pub(crate) fn record(
        &mut self,
        driver: &Driver,
        write: impl FnOnce(Commands<'_>),
    ) -> VkResult<vk::CommandBuffer> {
        if self.used == self.buffers.len() {
            self.allocate(driver)?;
        }
        let buffer = self.buffers[self.used];
        self.used += 1;
        let vk = &driver.vk;
        let flags = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        let info = vk::CommandBufferBeginInfo::default().flags(flags);
        // SAFETY: The buffer is new or has been reset, and `self` guards its pool.
        unsafe { vk.begin_command_buffer(buffer, &info) }?;
        write(Commands { vk, buffer });
        // SAFETY: The buffer has been begun.
        unsafe { vk.end_command_buffer(buffer) }?;
        Ok(buffer)
    }

    fn allocate(&mut self, driver: &Driver) -> VkResult<()> {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: `self` guards the pool.
        for buffer in unsafe { driver.vk.allocate_command_buffers(&info) }? {
            if let Some(set_loader_data) = driver.set_loader_data {
                let object = buffer.as_raw() as *mut c_void;
                // SAFETY: The buffer is a new dispatchable object of this device.
                unsafe { set_loader_data(driver.vk.handle(), object) }.result()?;
            }
            self.buffers.push(buffer);
        }
        Ok(())
    }

    pub(crate) fn fence(&self) -> vk::Fence {
        self.fence
    }

    /// Waits for the fence, and returns whether it has been signalled.
    pub(crate) fn wait(&self, driver: &Driver, timeout_ns: u64) -> VkResult<bool> {
        // SAFETY: The fence is this device's, and `self` guards it against a reset.
        match unsafe { driver.vk.wait_for_fences(&[self.fence], true, timeout_ns) } {
            Ok(()) => Ok(true),
            Err(vk::Result::TIMEOUT) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Makes the batch as new.
    ///
    /// # Safety
    ///
    /// All that was submitted of the batch must have run.
    pub(crate) unsafe fn reset(&mut self, driver: &Driver) -> VkResult<()> {
        self.used = 0;
        // SAFETY: The caller guarantees that neither the fence nor a buffer is in use.
        unsafe {
            driver.vk.reset_fences(&[self.fence])?;
            driver.vk.reset_command_pool(self.pool, Default::default())
        }
    }

    /// # Safety
    ///
    /// All that was submitted of the batch must have run.
    pub(crate) unsafe fn destroy(self, driver: &Driver) {
        // SAFETY: The caller guarantees that neither is in use, and a fence may be null.
        unsafe {
            driver.vk.destroy_fence(self.fence, None);
            driver.vk.destroy_command_pool(self.pool, None);
        }
    }
}

impl Driver {
    /// Waits until the device has nothing left to do. The layer's submits follow the program's, so
    /// they may still be running when the program has waited for all of its own.
    ///
    /// # Safety
    ///
    /// No other thread may use a queue of the device.
    pub(crate) unsafe fn wait_until_idle(&self) {
        // SAFETY: The caller guarantees the queues. A device that is lost does nothing either.
        let _ = unsafe { self.vk.device_wait_idle() };
    }

    /// Submits command buffers of the layer's own. They wait for nothing.
    ///
    /// # Safety
    ///
    /// The calling thread must have the queue to itself. The buffers must have been recorded for
    /// its family, and the fence must be null or not signalled.
    pub(crate) unsafe fn submit(
        &self,
        queue: Queue,
        buffers: &[vk::CommandBuffer],
        fence: vk::Fence,
    ) -> VkResult<()> {
        let info = vk::SubmitInfo::default().command_buffers(buffers);
        // SAFETY: The caller guarantees all three.
        unsafe { self.vk.queue_submit(queue.handle, &[info], fence) }
    }
}
