//! An amdgpu context, through which jobs are submitted and the power state is set.

use gpmu_uapi::Errno;
use gpmu_uapi::drm::{self, Render};

use crate::fault::{Fault, WhileDoing};

/// A context on an open render node. It is freed when this is dropped.
pub(crate) struct Context {
    render: Render,
    id: u32,
}

impl Context {
    pub(crate) fn new(render: Render) -> Result<Self, Fault> {
        let id = render
            .context(drm::CTX_OP_ALLOC_CTX, 0, 0)
            .while_doing("creating a context")?;
        Ok(Self {
            render,
            id: id as u32,
        })
    }

    /// Submits an indirect buffer to a compute ring, and returns its fence.
    pub(crate) fn submit(&self, address: u64, bytes: u32) -> Result<u64, Errno> {
        self.render.submit(self.id, address, bytes)
    }

    /// Waits for a fence until `deadline_ns`, and returns whether it has signalled.
    pub(crate) fn wait(&self, fence: u64, deadline_ns: u64) -> Result<bool, Errno> {
        self.render.wait(self.id, fence, deadline_ns)
    }

    /// Whether amdgpu blames one of this context's jobs for a reset.
    pub(crate) fn is_guilty(&self) -> bool {
        let state = self.render.context(drm::CTX_OP_QUERY_STATE2, self.id, 0);
        state.is_ok_and(|flags| flags & drm::CTX_QUERY2_FLAGS_GUILTY != 0)
    }

    /// Whether a profiling power level is in force on the GPU, whoever has set it.
    pub(crate) fn has_stable_pstate(&self) -> bool {
        let pstate = self
            .render
            .context(drm::CTX_OP_GET_STABLE_PSTATE, self.id, 0);
        pstate.is_ok_and(|pstate| pstate != u64::from(drm::CTX_STABLE_PSTATE_NONE))
    }

    /// Sets one of the `CTX_STABLE_PSTATE_` levels, for as long as this context lives.
    pub(crate) fn set_stable_pstate(&self, pstate: u32) -> Result<(), Errno> {
        self.render
            .context(drm::CTX_OP_SET_STABLE_PSTATE, self.id, pstate)?;
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // If this fails, closing the render node frees the context.
        let _ = self.render.context(drm::CTX_OP_FREE_CTX, self.id, 0);
    }
}
