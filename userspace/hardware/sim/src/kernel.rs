//! Kernels: the resources that limit how many of their waves a CU holds, and how long they run.

use pmu_core::chip::Arch;
use serde::{Deserialize, Serialize};

use crate::mix::Mix;
use crate::model::Model;
use crate::workload::Workload;

const BYTES_PER_VGPR_LANE: u64 = 4;
/// A chip whose vector register file has this size allocates registers in larger steps.
const LARGE_RDNA_VGPR_KIB: u64 = 384;
/// The waves in each workgroup of a workload that names no kernel.
const DEFAULT_WAVES_PER_WORKGROUP: u64 = 4;

/// What each workgroup of a kernel takes on a CU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resources {
    /// The vector registers of each wave.
    pub vgprs: u32,
    /// The LDS of each workgroup.
    pub lds_bytes: u32,
    /// The work-items of each workgroup.
    pub workgroup_size: u32,
    /// The work-items of each wave, which are 32 or 64.
    pub wave_lanes: u32,
}

impl Resources {
    /// Returns the resources of a kernel whose waves have 64 lanes.
    pub fn new(vgprs: u32, lds_bytes: u32, workgroup_size: u32) -> Self {
        Self {
            vgprs,
            lds_bytes,
            workgroup_size,
            wave_lanes: 64,
        }
    }

    fn lanes(&self) -> u64 {
        self.wave_lanes.clamp(32, 64).into()
    }

    fn waves_per_workgroup(&self) -> u64 {
        u64::from(self.workgroup_size).div_ceil(self.lanes()).max(1)
    }

    /// Returns how many of the kernel's waves fit on a CU, which is at least one workgroup's.
    fn max_waves_per_cu(&self, model: &Model) -> u64 {
        let cu = model.cu_shape();
        let file_bytes = model.vgpr_kib_per_cu() * 1024 / cu.simds;
        let vgprs_per_simd = file_bytes / (self.lanes() * BYTES_PER_VGPR_LANE);
        let vgprs = u64::from(self.vgprs.max(1)).next_multiple_of(self.vgpr_granule(model));
        let by_registers = (vgprs_per_simd / vgprs).min(cu.waves_per_simd) * cu.simds;

        let workgroups = (model.lds_kib() * 1024).checked_div(self.lds_bytes.into());
        let by_lds = workgroups.map_or(u64::MAX, |count| count * self.waves_per_workgroup());
        by_registers.min(by_lds).max(1)
    }

    /// Returns the step in which the hardware allocates vector registers to a wave.
    fn vgpr_granule(&self, model: &Model) -> u64 {
        match model.arch() {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => 8,
            _ if model.vgpr_kib_per_cu() == LARGE_RDNA_VGPR_KIB => 24 * 32 / self.lanes(),
            _ => 16 * 32 / self.lanes(),
        }
    }
}

/// A workload that is one dispatch of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The work that the kernel does.
    pub workload: Workload,
    /// What limits the waves that a CU holds.
    pub resources: Resources,
}

impl Kernel {
    /// Returns a kernel that does this work with these resources.
    pub fn new(workload: Workload, resources: Resources) -> Self {
        Self {
            workload,
            resources,
        }
    }
}

/// How a workload's waves sit on a CU, and what they do there.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// What a busy CU does in a quantum, or with `is_mix_per_wave` what each wave does in all.
    pub(crate) mix: Mix,
    pub(crate) is_mix_per_wave: bool,
    /// The most waves that a CU holds at once.
    pub(crate) resident_waves: u64,
    pub(crate) waves_per_workgroup: u64,
}

impl Shape {
    /// Returns the shape of a workload of which only the kind is known.
    pub(crate) fn of_workload(workload: &Workload) -> Self {
        let mix = *Mix::of(workload.kind);
        Self {
            mix,
            is_mix_per_wave: false,
            resident_waves: mix.occupancy,
            waves_per_workgroup: DEFAULT_WAVES_PER_WORKGROUP,
        }
    }

    /// Returns the shape of a kernel, which holds no more waves than its resources allow.
    pub(crate) fn of_kernel(kernel: &Kernel, model: &Model) -> Self {
        let shape = Self::of_workload(&kernel.workload);
        let resources = &kernel.resources;
        Self {
            resident_waves: shape.resident_waves.min(resources.max_waves_per_cu(model)),
            waves_per_workgroup: resources.waves_per_workgroup(),
            ..shape
        }
    }
}
