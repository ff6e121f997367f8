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

use gpmu_uapi::discover::Node;

pub(crate) use self::aql::pm4_packet;
pub(crate) use self::backend::{KernelQueue, Queue};
pub(crate) use self::client::KfdClient;
use self::helper::HelperQueue;
use self::kfd::KfdQueue;
use self::render::RenderQueue;
use self::save_area::SaveAreaSizes;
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
    let spec = describe_queue(gpu, settings, Purpose::Counting)?;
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
    let spec = describe_queue(gpu, settings, Purpose::Workload)?;
    match &settings.helper {
        Some(command) => Ok(Box::new(HelperQueue::start(command, spec)?)),
        None => Ok(Box::new(open_in_this_process(gpu, &spec)?)),
    }
}

fn open_in_this_process(gpu: &Gpu, spec: &QueueSpec) -> Result<KfdQueue, Fault> {
    let client = gpu.kfd_client(|system| KfdClient::connect(system, spec))?;
    KfdQueue::new(client, spec)
}

/// Reads a property that counts something, and takes 1 for a count that is missing or 0.
fn count_property(node: &Node, name: &str) -> u32 {
    node.property(name).unwrap_or(1).max(1) as u32
}

fn describe_queue(gpu: &Gpu, settings: &Settings, purpose: Purpose) -> Result<QueueSpec, Fault> {
    let node = gpu.node();
    let topology = &gpu.device().topology;
    let Some((gpu_id, render_node)) = node.gpu_id.zip(node.render_node()) else {
        return Err(Fault::failed("KFD does not drive it"));
    };
    let Some(save_area) = SaveAreaSizes::of(node, gpu.arch(), topology.xccs()) else {
        return Err(Fault::failed("KFD's description of it is incomplete"));
    };
    let simds_per_cu = count_property(node, "simd_per_cu");
    // KFD lets no process have XNACK while it can see a Radeon.
    let xnack = if gpu.arch().is_cdna() {
        settings.xnack
    } else {
        None
    };
    Ok(QueueSpec {
        purpose,
        target: topology.chip().target,
        render_node,
        gpu_id,
        partition_ids: gpu.partition_ids().to_vec(),
        xccs: topology.xccs(),
        cus: count_property(node, "simd_count") / simds_per_cu,
        waves_per_cu: count_property(node, "max_waves_per_simd").saturating_mul(simds_per_cu),
        save_area,
        xnack,
        uses_profiler_ioctl: settings.profiler_ioctl && purpose == Purpose::Counting,
    })
}
