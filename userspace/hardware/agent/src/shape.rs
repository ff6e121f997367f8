//! Works out a GPU's topology from what amdgpu and KFD say of it.

use gpmu_uapi::discover::Node;
use gpmu_uapi::drm::DeviceInfo;
use pmu_core::chip::{Arch, Chip};
use pmu_core::topology::{CuMasks, Topology};
use serde::{Deserialize, Serialize};

use crate::fault::Fault;

/// `cu_bitmap` has a row for each of this many shader engines. Further engines use more columns.
const CU_BITMAP_ROWS: usize = 4;

/// The figures from which a GPU's topology follows, as the driver gives them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shape {
    /// KFD's `num_xcc`.
    pub xccs: u64,
    /// `num_shader_engines`.
    pub engines: u32,
    /// `num_shader_arrays_per_engine`.
    pub arrays_per_engine: u32,
    /// `num_cu_per_sh`.
    pub cus_per_array: u32,
    /// A bit for each CU that is not fused off.
    pub cu_bitmap: [[u32; 4]; 4],
    /// `num_tcc_blocks`, which includes the L2 channels that are fused off.
    pub l2_channels: u32,
    /// `tcc_disabled_mask`.
    pub fused_l2_channels: u64,
}

impl Shape {
    pub(crate) fn new(node: &Node, info: &DeviceInfo) -> Self {
        Self {
            xccs: node.property("num_xcc").unwrap_or(1),
            engines: info.engines,
            arrays_per_engine: info.arrays_per_engine,
            cus_per_array: info.cus_per_array,
            cu_bitmap: info.cu_bitmap,
            l2_channels: info.channels,
            fused_l2_channels: info.disabled_channels,
        }
    }

    /// Returns the topology of a `chip` with these figures, or a fault that lists them.
    pub(crate) fn topology(&self, chip: &'static Chip) -> Result<Topology, Fault> {
        self.try_topology(chip).ok_or_else(|| {
            Fault::failed(format!(
                "its topology is not understood: {} XCCs, {} engines of {} arrays of {} CUs, \
                 CU bitmap {:x?}, {} L2 channels",
                self.xccs,
                self.engines,
                self.arrays_per_engine,
                self.cus_per_array,
                self.cu_bitmap,
                self.l2_channels
            ))
        })
    }

    fn try_topology(&self, chip: &'static Chip) -> Option<Topology> {
        let xccs = self.xccs.try_into().ok()?;
        let channels = self.l2_positions(chip.arch).try_into().ok()?;
        Topology::new(chip, xccs, channels, self.cu_masks(chip.arch)?)
    }

    /// Returns the number of L2 channels to read in each XCC. The numbers for CDNA are
    /// aqlprofile's.
    fn l2_positions(&self, arch: Arch) -> u32 {
        match arch {
            Arch::Gfx90a => 32,
            Arch::Gfx942 | Arch::Gfx950 => 16,
            // It is not known whether the index skips a channel that is fused off. Reading every
            // position, as PAL and aqlprofile do, gives the right sum in either case.
            Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => self.l2_channels,
        }
    }

    /// Returns which CUs each shader array has.
    fn cu_masks(&self, arch: Arch) -> Option<CuMasks> {
        let mut masks = CuMasks::default();
        for se in 0..self.engines as usize {
            let engine = masks.get_mut(se)?;
            for sa in 0..self.arrays_per_engine as usize {
                let mask = self.array_cu_mask(arch, se, sa)?;
                *engine.get_mut(sa)? = u16::try_from(mask).ok()?;
            }
        }
        Some(masks)
    }

    /// Finds one array's CUs in `cu_bitmap`, which each `gfx_v*_get_cu_info()` packs differently.
    fn array_cu_mask(&self, arch: Arch, se: usize, sa: usize) -> Option<u32> {
        let entry = |row: usize, column: usize| self.cu_bitmap.get(row)?.get(column).copied();
        match arch {
            Arch::Gfx103 => entry(se, sa),
            Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => {
                entry(se % CU_BITMAP_ROWS, sa + 2 * (se / CU_BITMAP_ROWS))
            }
            Arch::Gfx90a => entry(se % CU_BITMAP_ROWS, sa + se / CU_BITMAP_ROWS),
            // Each XCC has different CUs fused off, and amdgpu describes only the first XCC. So the
            // agent reads every position, as AMD's profiler does.
            Arch::Gfx942 | Arch::Gfx950 => Some(1u32.checked_shl(self.cus_per_array)? - 1),
        }
    }
}
