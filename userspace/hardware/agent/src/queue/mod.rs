//! The two ways of getting packets to a GPU's command processor: one of amdgpu's compute rings, or
//! an AQL queue of KFD.

mod aql;
mod backend;
mod empty_kernel;
mod kfd;
mod render;
mod save_area;

pub(crate) use self::backend::Queue;
pub(crate) use self::kfd::KfdQueue;
use self::render::RenderQueue;
use crate::fault::Fault;
use crate::gpu::Gpu;

/// Opens the kind of queue that suits `gpu`.
pub(crate) fn open(gpu: &Gpu) -> Result<Box<dyn Queue>, Fault> {
    // amdgpu schedules a job on the ring of any XCC, so only a KFD queue can read each of them.
    if gpu.arch().has_xccs() {
        Ok(Box::new(KfdQueue::new(gpu)?))
    } else {
        Ok(Box::new(RenderQueue::new(gpu)?))
    }
}
