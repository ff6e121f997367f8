//! Runs jobs on one of amdgpu's compute rings, through the render node.

use std::ops::Range;

use gpmu_uapi::Errno;
use gpmu_uapi::drm::{self, Render};

use super::backend::{COMMANDS_BYTES, JobMemory, Queue, RESULT_AREAS_BYTES, SharedBuffer};
use crate::context::Context;
use crate::fault::{Fault, WhileDoing};
use crate::gpu::Gpu;
use crate::pm4::Job;

/// The distance between the two buffers on the GPU. Each open render node has a separate address
/// space, so any addresses will do. The space between the buffers is left unmapped.
const BUFFER_SPACING: u64 = 4 << 20;

pub(super) struct RenderQueue {
    context: Context,
    memory: JobMemory,
    /// The fence of the last job that was submitted.
    fence: u64,
}

fn create_buffer(
    render: &Render,
    gpu_address: u64,
    bytes: usize,
    access: u32,
) -> Result<SharedBuffer, Fault> {
    let mapping = render
        .buffer(gpu_address, bytes, access)
        .while_doing("creating a buffer")?;
    Ok(SharedBuffer {
        mapping,
        gpu_address,
    })
}

impl RenderQueue {
    pub(super) fn new(gpu: &Gpu) -> Result<Self, Fault> {
        let render = gpu.open_render()?;
        // Address 0 is never used, even if the driver would allow it.
        let lowest_address = gpu.info().first_address.max(1);
        let commands_address = lowest_address.next_multiple_of(BUFFER_SPACING);
        let commands = create_buffer(
            &render,
            commands_address,
            COMMANDS_BYTES,
            drm::VM_PAGE_READABLE | drm::VM_PAGE_EXECUTABLE,
        )?;
        let results = create_buffer(
            &render,
            commands_address + BUFFER_SPACING,
            RESULT_AREAS_BYTES,
            drm::VM_PAGE_READABLE | drm::VM_PAGE_WRITEABLE,
        )?;
        Ok(Self {
            context: Context::new(render)?,
            memory: JobMemory::new(commands, results),
            fence: 0,
        })
    }

    /// Replaces the error of a bystander to a reset (`ECANCELED`) by that of the job that hung
    /// (`ETIME`), if amdgpu blames this context for the reset.
    fn assign_blame(&self, errno: Errno) -> Errno {
        if errno == Errno::ECANCELED && self.context.is_guilty() {
            return Errno::ETIME;
        }
        errno
    }
}

impl Queue for RenderQueue {
    fn results_range(&self) -> Range<u64> {
        self.memory.results_range()
    }

    fn read_results(&self, gpu_address: u64, dwords: usize) -> Result<Vec<u32>, Fault> {
        self.memory.read_results(gpu_address, dwords)
    }

    fn submit(&mut self, job: &Job) -> Result<(), Fault> {
        let address = self.memory.load_job(job)?;
        let bytes = size_of_val(job.dwords()) as u32;
        self.fence = self
            .context
            .submit(address, bytes)
            .map_err(|errno| self.assign_blame(errno))
            .while_doing("submitting a job")?;
        Ok(())
    }

    fn wait(&mut self, deadline_ns: u64) -> Result<bool, Fault> {
        self.context
            .wait(self.fence, deadline_ns)
            .map_err(|errno| self.assign_blame(errno))
            .while_doing("waiting for a job")
    }
}
