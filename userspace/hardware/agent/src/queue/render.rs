//! Jobs on one of amdgpu's compute rings, through the render node.

use gpmu_uapi::{Errno, drm};

use super::{COMMANDS_BYTES, Memory, Queue, RESULT_AREAS_BYTES};
use crate::fault::{Doing, Fault};
use crate::gpu::Gpu;
use crate::pm4::Job;
use crate::power::Context;

/// Each open render node has its own address space, so any addresses will do. The space between
/// the buffers is left unmapped.
const BUFFER_SPACING: u64 = 4 << 20;

pub(super) struct RenderQueue {
    context: Context,
    memory: Memory,
    fence: u64,
}

impl RenderQueue {
    pub(super) fn new(gpu: &Gpu) -> Result<Self, Fault> {
        let render = gpu.open_render()?;
        let commands_address = gpu
            .info
            .first_address
            .max(1)
            .next_multiple_of(BUFFER_SPACING);
        let results_address = commands_address + BUFFER_SPACING;
        let buffer = |address, size, access| {
            render
                .buffer(address, size, drm::VM_PAGE_READABLE | access)
                .doing("creating a buffer")
        };
        let memory = Memory {
            commands: buffer(commands_address, COMMANDS_BYTES, drm::VM_PAGE_EXECUTABLE)?,
            results: buffer(results_address, RESULT_AREAS_BYTES, drm::VM_PAGE_WRITEABLE)?,
            commands_address,
            results_address,
            loaded: 0,
        };
        Ok(Self {
            context: Context::new(render)?,
            memory,
            fence: 0,
        })
    }

    /// After a reset, tells whether one of this context's jobs was to blame.
    fn blame(&self, errno: Errno) -> Errno {
        let state = || {
            self.context
                .render
                .context(drm::CTX_OP_QUERY_STATE2, self.context.id, 0)
        };
        let guilty = errno == Errno::ECANCELED
            && state().is_ok_and(|state| state & drm::CTX_QUERY2_FLAGS_GUILTY != 0);
        if guilty { Errno::ETIME } else { errno }
    }
}

impl Queue for RenderQueue {
    fn memory(&self) -> &Memory {
        &self.memory
    }

    fn submit(&mut self, job: &Job) -> Result<(), Fault> {
        let address = self.memory.load(job)?;
        let fence =
            self.context
                .render
                .submit(self.context.id, address, size_of_val(job.dwords()) as u32);
        self.fence = fence
            .map_err(|errno| self.blame(errno))
            .doing("submitting a job")?;
        Ok(())
    }

    fn wait(&mut self, deadline_ns: u64) -> Result<bool, Fault> {
        let finished = self
            .context
            .render
            .wait(self.context.id, self.fence, deadline_ns);
        finished
            .map_err(|errno| self.blame(errno))
            .doing("waiting for a job")
    }
}
