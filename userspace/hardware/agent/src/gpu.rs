//! Decides whether a GPU's counters can be used, and asks the driver for the GPU's topology.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use gpmu_uapi::drm::{self, DeviceInfo, EngineInfo, Render};
use gpmu_uapi::kfd::Space;
use pmu_core::cause::Cause;
use pmu_core::chip::{Arch, Chip};
use pmu_core::protocol::Device;
use pmu_core::topology::{CuMasks, Topology};

use crate::fault::{Fault, WhileDoing};

/// `cu_bitmap` has a row for each of this many shader engines. Further engines use more columns.
const CU_BITMAP_ROWS: usize = 4;

/// A supported GPU or partition. It holds no file open until it is given its first KFD queue.
pub struct Gpu {
    system: Arc<dyn System>,
    info: DeviceInfo,
    node: Node,
    device: Device,
    /// KFD gives a process only one address space on a GPU, so it is kept once it is acquired.
    kfd_space: OnceLock<Space>,
}

impl Gpu {
    /// Asks the driver about a node. This wakes the GPU, but runs nothing on it.
    pub fn new(system: Arc<dyn System>, node: Node) -> Result<Self, Fault> {
        let Some(chip) = node.chip() else {
            return Err(Fault::failed("the counters of this chip are not supported"));
        };
        let render = open_render(&*system, &node)?;
        let info = render.device_info().while_doing("querying the device")?;
        let compute = render
            .compute_info()
            .while_doing("querying its compute rings")?;
        check_usable(chip, &node, &info, &compute)?;

        let Some(topology) = topology(chip, &node, &info) else {
            return Err(Fault::failed("its topology is not understood"));
        };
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
            kfd_space: OnceLock::new(),
        })
    }

    /// Returns every node, each with its GPU or the reason why it cannot be used. The usable ones
    /// are in the order of their PMUs.
    pub fn all(system: &Arc<dyn System>) -> Vec<(Node, Result<Gpu, Fault>)> {
        let mut all = Vec::new();
        for node in discover::nodes(&**system) {
            let gpu = Gpu::new(system.clone(), node.clone());
            all.push((node, gpu));
        }
        all
    }

    /// Returns the GPU's identity and topology, as the module is told them.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns what sysfs says of the GPU.
    pub fn node(&self) -> &Node {
        &self.node
    }

    pub(crate) fn arch(&self) -> Arch {
        self.device.topology.arch()
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Returns the file to lock while counting, if another process could count on this GPU too.
    pub(crate) fn lock_file(&self) -> Option<PathBuf> {
        self.system.lock_file(&self.node.render_node()?)
    }

    /// Makes sure that the render node still leads to this GPU, and follows the GPU if it has come
    /// back under another node. Sending one chip the packets of another could hang it.
    pub(crate) fn rediscover(&mut self) -> Result<(), Fault> {
        let found = discover::nodes(&*self.system).into_iter().find(|node| {
            node.address == self.node.address && node.partition == self.node.partition
        });
        let Some(node) = found else {
            return Err(Fault::new(Cause::Gone, "it is no longer in sysfs"));
        };
        if node == self.node {
            return Ok(());
        }
        let rediscovered = Gpu::new(self.system.clone(), node)?;
        if rediscovered.device != self.device {
            let detail = "it was replaced or partitioned anew; restart the agent";
            return Err(Fault::new(Cause::Gone, detail));
        }
        *self = rediscovered;
        Ok(())
    }

    pub(crate) fn open_render(&self) -> Result<Render, Fault> {
        open_render(&*self.system, &self.node)
    }

    /// Returns this process's KFD address space on the GPU, which the first call acquires.
    pub(crate) fn kfd_space(&self) -> Result<Space, Fault> {
        if let Some(space) = self.kfd_space.get() {
            return Ok(space.clone());
        }
        let Some(gpu_id) = self.node.gpu_id else {
            return Err(Fault::failed("KFD does not drive it"));
        };
        let kfd = self.system.open("kfd").while_doing("opening /dev/kfd")?;
        let Render(render) = self.open_render()?;
        let space =
            Space::acquire(kfd, render, gpu_id).while_doing("acquiring its address space")?;
        Ok(self.kfd_space.get_or_init(|| space).clone())
    }
}

fn open_render(system: &dyn System, node: &Node) -> Result<Render, Fault> {
    let Some(path) = node.render_node() else {
        return Err(Fault::failed("it has no render node"));
    };
    let file = system
        .open(&path)
        .while_doing(&format!("opening /dev/{path}"))?;
    Ok(Render(file))
}

/// Refuses a GPU of a supported chip on which the agent's jobs cannot run, or must not.
fn check_usable(
    chip: &Chip,
    node: &Node,
    info: &DeviceInfo,
    compute: &EngineInfo,
) -> Result<(), Fault> {
    let mode = (info.ids_flags & drm::IDS_FLAGS_MODE_MASK) >> drm::IDS_FLAGS_MODE_SHIFT;
    if mode == drm::IDS_FLAGS_MODE_VF {
        return Err(Fault::failed(
            "it is an SR-IOV virtual function, whose counters belong to the host",
        ));
    }
    // The kernel gives 0 where it does not know the version.
    let core = compute.core_version;
    if core != 0 && !chip.cores.contains(&core) {
        return Err(Fault::failed(format!(
            "its graphics core {core:#x} is not one of {chip}"
        )));
    }
    let needs_kfd = chip.arch.has_xccs();
    if needs_kfd && node.gpu_id.is_none() {
        return Err(Fault::failed(
            "it needs KFD; use a kernel with CONFIG_HSA_AMD",
        ));
    }
    if !needs_kfd && compute.rings == 0 {
        return Err(Fault::failed(
            "it has no kernel compute ring; boot without amdgpu.user_queue=2",
        ));
    }
    Ok(())
}

fn topology(chip: &'static Chip, node: &Node, info: &DeviceInfo) -> Option<Topology> {
    let xccs = node.property("num_xcc").unwrap_or(1).try_into().ok()?;
    let channels = l2_channels(chip.arch, info)?.try_into().ok()?;
    Topology::new(chip, xccs, channels, cu_masks(chip.arch, info)?)
}

/// Returns the number of L2 channels in each XCC. The numbers for CDNA are aqlprofile's.
fn l2_channels(arch: Arch, info: &DeviceInfo) -> Option<u32> {
    match arch {
        Arch::Gfx90a => Some(32),
        Arch::Gfx942 | Arch::Gfx950 => Some(16),
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => {
            let disabled = info.disabled_channels.count_ones();
            info.channels.checked_sub(disabled)
        }
    }
}

/// Returns which CUs each shader array has.
fn cu_masks(arch: Arch, info: &DeviceInfo) -> Option<CuMasks> {
    let mut masks = CuMasks::default();
    for se in 0..info.engines as usize {
        for sa in 0..info.arrays_per_engine as usize {
            let mask = array_cu_mask(arch, info, se, sa)?;
            *masks.get_mut(se)?.get_mut(sa)? = u16::try_from(mask).ok()?;
        }
    }
    Some(masks)
}

/// Finds one array's CUs in `cu_bitmap`, which each `gfx_v*_get_cu_info()` packs differently.
fn array_cu_mask(arch: Arch, info: &DeviceInfo, se: usize, sa: usize) -> Option<u32> {
    let entry = |row: usize, column: usize| info.cu_bitmap.get(row)?.get(column).copied();
    match arch {
        Arch::Gfx103 => entry(se, sa),
        Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => {
            entry(se % CU_BITMAP_ROWS, sa + 2 * (se / CU_BITMAP_ROWS))
        }
        Arch::Gfx90a => entry(se % CU_BITMAP_ROWS, sa + se / CU_BITMAP_ROWS),
        // Each XCC has different CUs fused off, and amdgpu describes only the first XCC. So the
        // agent reads every position, as AMD's profiler does.
        Arch::Gfx942 | Arch::Gfx950 => Some(1u32.checked_shl(info.cus_per_array)? - 1),
    }
}
