//! A GPU that can be counted on.

use std::sync::{Arc, OnceLock};

use gpmu_uapi::System;
use gpmu_uapi::drm::{self, DeviceInfo, Render};
use gpmu_uapi::kfd::Space;
use pmu_core::cause::Cause;
use pmu_core::chip::{Arch, Chip};
use pmu_core::protocol::Device;
use pmu_core::topology::{CuMasks, Topology};

use crate::fault::{Doing, Fault};
use gpmu_uapi::discover::{self, Node};

/// A supported GPU or partition. It holds nothing open until its first KFD queue.
pub struct Gpu {
    pub(crate) system: Arc<dyn System>,
    pub(crate) info: DeviceInfo,
    node: Node,
    device: Device,
    space: OnceLock<Space>,
}

fn unusable(reason: impl Into<String>) -> Fault {
    Fault::new(Cause::Failed, reason)
}

/// Which CUs each array has, from the way that `gfx_v*_get_cu_info()` packs them.
fn cu_masks(arch: Arch, info: &DeviceInfo) -> Option<CuMasks> {
    let mut masks = CuMasks::default();
    for se in 0..info.engines as usize {
        for sa in 0..info.arrays_per_engine as usize {
            let (row, column) = match arch {
                Arch::Gfx103 => (se, sa),
                Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => (se % 4, sa + 2 * (se / 4)),
                Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => (se % 4, sa + se / 4),
            };
            // Each XCC has other CUs fused off, and amdgpu tells only of the first. So, like AMD's
            // profiler, read every position.
            let mask = if arch.has_xccs() {
                1u32.checked_shl(info.cus_per_array)? - 1
            } else {
                *info.cu_bitmap.get(row)?.get(column)?
            };
            *masks.get_mut(se)?.get_mut(sa)? = u16::try_from(mask).ok()?;
        }
    }
    Some(masks)
}

fn topology(chip: &'static Chip, node: &Node, info: &DeviceInfo) -> Option<Topology> {
    let channels = match chip.arch {
        // As aqlprofile has them, for each XCC.
        Arch::Gfx90a => 32,
        Arch::Gfx942 | Arch::Gfx950 => 16,
        _ => info
            .channels
            .checked_sub(info.disabled_channels.count_ones())?,
    };
    let xccs = node.property("num_xcc").unwrap_or(1).try_into().ok()?;
    Topology::new(
        chip,
        xccs,
        channels.try_into().ok()?,
        cu_masks(chip.arch, info)?,
    )
}

impl Gpu {
    /// Asks the driver about a node. This wakes the GPU, but runs nothing on it.
    pub fn new(system: Arc<dyn System>, node: Node) -> Result<Self, Fault> {
        let chip = node
            .chip()
            .ok_or_else(|| unusable("the counters of this chip are not supported"))?;
        let render = open_render(&*system, &node)?;
        let info = render.device_info().doing("querying the device")?;
        let compute = render.compute_info().doing("querying its compute rings")?;
        if (info.ids_flags & drm::IDS_FLAGS_MODE_MASK) >> drm::IDS_FLAGS_MODE_SHIFT
            == drm::IDS_FLAGS_MODE_VF
        {
            return Err(unusable(
                "it is an SR-IOV virtual function, whose counters belong to the host",
            ));
        }
        if compute.core_version != 0 && !chip.cores.contains(&compute.core_version) {
            return Err(unusable(format!(
                "its graphics core {:#x} is not one of {chip}",
                compute.core_version
            )));
        }
        if chip.arch.has_xccs() && node.gpu_id.is_none() {
            return Err(unusable("it needs KFD; use a kernel with CONFIG_HSA_AMD"));
        }
        if !chip.arch.has_xccs() && compute.rings == 0 {
            return Err(unusable(
                "it has no kernel compute ring; boot without amdgpu.user_queue=2",
            ));
        }
        let topology = topology(chip, &node, &info)
            .ok_or_else(|| unusable("its topology is not understood"))?;
        let device = Device {
            address: node.address,
            partition: node.partition,
            simulated: system.is_simulated(),
            topology,
        };
        Ok(Self {
            system,
            info,
            node,
            device,
            space: OnceLock::new(),
        })
    }

    /// Every node, with its GPU or the reason why it cannot be used. The usable ones are in the
    /// order of their PMUs.
    pub fn all(system: &Arc<dyn System>) -> Vec<(Node, Result<Gpu, Fault>)> {
        discover::nodes(&**system)
            .into_iter()
            .map(|node| (node.clone(), Gpu::new(system.clone(), node)))
            .collect()
    }

    /// Its identity and shape.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// What sysfs says of it.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Makes sure that the node still leads to this GPU, and follows the GPU if it came back under
    /// another. Sending packets for one chip to another could hang it.
    pub(crate) fn relocate(&mut self) -> Result<(), Fault> {
        let is_this = |node: &Node| {
            (node.address, node.partition) == (self.node.address, self.node.partition)
        };
        let node = discover::nodes(&*self.system).into_iter().find(is_this);
        let node = node.ok_or_else(|| Fault::new(Cause::Gone, "it is no longer in sysfs"))?;
        if node != self.node {
            let found = Gpu::new(self.system.clone(), node)?;
            if found.device != self.device {
                return Err(Fault::new(
                    Cause::Gone,
                    "it was replaced or partitioned anew; restart the agent",
                ));
            }
            *self = found;
        }
        Ok(())
    }

    pub(crate) fn open_render(&self) -> Result<Render, Fault> {
        open_render(&*self.system, &self.node)
    }

    /// This process's KFD address space on the GPU.
    pub(crate) fn space(&self) -> Result<Space, Fault> {
        if let Some(space) = self.space.get() {
            return Ok(space.clone());
        }
        let gpu_id = self
            .node
            .gpu_id
            .ok_or_else(|| unusable("KFD does not drive it"))?;
        let kfd = self.system.open("kfd").doing("opening /dev/kfd")?;
        let space = Space::acquire(kfd, self.open_render()?.0, gpu_id)
            .doing("acquiring its address space")?;
        Ok(self.space.get_or_init(|| space).clone())
    }
}

fn open_render(system: &dyn System, node: &Node) -> Result<Render, Fault> {
    let path = node
        .render_node()
        .ok_or_else(|| unusable("it has no render node"))?;
    system
        .open(&path)
        .map(Render)
        .doing(&format!("opening /dev/{path}"))
}
