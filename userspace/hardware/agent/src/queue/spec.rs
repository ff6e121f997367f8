//! All that is needed to create a KFD queue, in a form that can be sent to another process.

use pmu_core::chip::{Arch, Chip};
use serde::{Deserialize, Serialize};

use super::save_area::SaveAreaSizes;
use crate::fault::Fault;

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
    pub(super) target: u32,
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

impl QueueSpec {
    pub(super) fn arch(&self) -> Result<Arch, Fault> {
        match Chip::by_target(self.target) {
            Some(chip) => Ok(chip.arch),
            None => Err(Fault::failed("the counters of this chip are not supported")),
        }
    }
}
