//! The two ways of getting packets to a GPU's command processor: one of amdgpu's compute rings, or
//! an AQL queue of KFD, which a [`helper`] process should hold.

mod aql;
mod backend;
mod client;
pub mod helper;
mod kfd;
mod render;
mod save_area;
mod spec;
pub(crate) mod test_kernel;

pub(crate) use self::backend::{KernelQueue, Queue};
pub(crate) use self::client::KfdClient;
use self::helper::HelperQueue;
use self::kfd::KfdQueue;
use self::render::RenderQueue;
use self::spec::{Purpose, QueueSpec};
use crate::config::Settings;
use crate::fault::Fault;
use crate::gpu::Gpu;

/// Whether to count on a KFD queue, and not on a ring of the render node.
fn prefers_kfd(gpu: &Gpu, settings: &Settings) -> bool {
    // amdgpu schedules a job on the ring of any XCC, so only a KFD queue can read each of them. On
    // gfx90a, the fence that ends each job on a ring would invalidate the workload's caches.
    let has_reason = gpu.arch().is_cdna()
        || !gpu.has_compute_ring()
        || gpu.enforces_isolation()
        || settings.profiler_ioctl;
    has_reason && gpu.node().gpu_id.is_some()
}

/// Opens the kind of queue that suits counting on `gpu`.
pub(crate) fn open(gpu: &Gpu, settings: &Settings) -> Result<Box<dyn Queue>, Fault> {
    if !prefers_kfd(gpu, settings) {
        return Ok(Box::new(RenderQueue::new(gpu)?));
    }
    let spec = QueueSpec::new(gpu, settings, Purpose::Counting)?;
    match &settings.helper {
        Some(command) => Ok(Box::new(HelperQueue::start(command, spec)?)),
        None => Ok(Box::new(open_in_this_process(gpu, &spec)?)),
    }
}

/// Opens a queue such as any compute program has, for the test kernel.
pub(crate) fn open_for_kernels(
    gpu: &Gpu,
    settings: &Settings,
) -> Result<Box<dyn KernelQueue>, Fault> {
    let spec = QueueSpec::new(gpu, settings, Purpose::Workload)?;
    match &settings.helper {
        Some(command) => Ok(Box::new(HelperQueue::start(command, spec)?)),
        None => Ok(Box::new(open_in_this_process(gpu, &spec)?)),
    }
}

fn open_in_this_process(gpu: &Gpu, spec: &QueueSpec) -> Result<KfdQueue, Fault> {
    let client = gpu.kfd_client(|system| KfdClient::connect(system, spec))?;
    KfdQueue::new(client, spec)
}
