//! All that is needed to create a KFD queue, in a form that can be sent to another process.

use gpmu_uapi::discover::Node;
use pmu_core::chip::{Arch, Chip};
use serde::{Deserialize, Serialize};

use super::save_area::SaveAreaSizes;
use crate::config::Settings;
use crate::fault::Fault;
use crate::gpu::Gpu;

/// What a KFD queue is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Counting,
    /// The queue stands for that of any compute program, and launches the test kernel.
    Workload,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct QueueSpec {
    pub(super) purpose: Purpose,
    /// The chip's `gfx_target_version`.
    target: u32,
    /// The path of the render node, relative to `/dev`.
    pub(super) render_node: String,
    pub(super) gpu_id: u32,
    /// The ids of all partitions of the GPU, which are reset together.
    pub(super) partition_ids: Vec<u32>,
    pub(super) xccs: u8,
    pub(super) cus: u32,
    pub(super) waves_per_cu: u32,
    pub(super) save_area: SaveAreaSizes,
    pub(super) xnack: Option<bool>,
    pub(super) uses_profiler_ioctl: bool,
}

/// Reads a property that counts something, and takes 1 for a count that is missing or 0.
fn count_property(node: &Node, name: &str) -> u32 {
    node.property(name).unwrap_or(1).max(1) as u32
}

impl QueueSpec {
    pub(super) fn new(gpu: &Gpu, settings: &Settings, purpose: Purpose) -> Result<Self, Fault> {
        let node = gpu.node();
        let topology = &gpu.device().topology;
        let Some((gpu_id, render_node)) = node.gpu_id.zip(node.render_node()) else {
            return Err(Fault::failed("KFD does not drive it"));
        };
        let Some(save_area) = SaveAreaSizes::of(node, gpu.arch(), topology.xccs()) else {
            return Err(Fault::failed("KFD's description of it is incomplete"));
        };
        let simds_per_cu = count_property(node, "simd_per_cu");
        Ok(Self {
            purpose,
            target: topology.chip().target,
            render_node,
            gpu_id,
            partition_ids: gpu.partition_ids().to_vec(),
            xccs: topology.xccs(),
            cus: count_property(node, "simd_count") / simds_per_cu,
            waves_per_cu: count_property(node, "max_waves_per_simd").saturating_mul(simds_per_cu),
            save_area,
            // KFD lets no process have XNACK while it can see a Radeon.
            xnack: settings.xnack.filter(|_| gpu.arch().is_cdna()),
            uses_profiler_ioctl: settings.profiler_ioctl && purpose == Purpose::Counting,
        })
    }

    pub(super) fn arch(&self) -> Result<Arch, Fault> {
        match Chip::by_target(self.target) {
            Some(chip) => Ok(chip.arch),
            None => Err(Fault::failed("the counters of this chip are not supported")),
        }
    }
}
