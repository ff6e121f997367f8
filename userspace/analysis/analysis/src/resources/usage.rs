//! The row of one kernel's resources and occupancy.

use gpmu_code::occupancy::{Limiter, Occupancy, Resources};
use gpmu_code::{Kernel, target};
use serde::Serialize;

/// A CU of CDNA and a WGP of RDNA both have this many SIMDs.
pub(crate) const SIMDS_PER_UNIT: u32 = 4;

const UNKNOWN_CHIP: &str = "the chip is not known; give it with --arch";
const UNKNOWN_WORKGROUP: &str =
    "the size of the workgroup is not known; give it with 'gpmu occupancy --workgroup'";

/// What one kernel uses, in the launch in which it ran longest: a row of `gpmu occupancy`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ResourceUsage {
    /// The name of the kernel.
    pub name: String,
    /// The chip that the occupancy is for, such as `gfx942`.
    pub arch: Option<String>,
    /// The number of workgroups in the launch's longest dispatch.
    pub workgroups: Option<u64>,
    /// The fewest workgroups in any dispatch of the kernel.
    pub min_workgroups: Option<u64>,
    /// The most workgroups in any dispatch of the kernel.
    pub max_workgroups: Option<u64>,
    /// The number of work-items in a workgroup.
    pub workgroup: Option<u32>,
    /// The number of vector registers of each work-item.
    pub vgpr: Option<u32>,
    /// The number of accumulation registers of each work-item.
    pub agpr: Option<u32>,
    /// The number of scalar registers of each wave.
    pub sgpr: Option<u32>,
    /// The LDS of each workgroup, in bytes.
    pub lds_bytes: Option<u32>,
    /// The private memory of each work-item, in bytes.
    pub scratch_bytes: Option<u32>,
    /// The number of vector registers that the compiler spilled, if the code object says.
    pub vgpr_spills: Option<u32>,
    /// The number of scalar registers that the compiler spilled, if the code object says.
    pub sgpr_spills: Option<u32>,
    /// The number of the kernel's waves that fit on a SIMD. This is an upper bound.
    pub waves_per_simd: Option<u32>,
    /// The number of wave slots of a SIMD.
    pub max_waves_per_simd: Option<u32>,
    /// What limits the occupancy: `waves`, `registers` or `shared_mem`.
    pub limiter: Option<Limiter>,
    /// The number of vector registers to save for one more wave, along with the other savings.
    pub save_vgprs: Option<u32>,
    /// The number of scalar registers to save for one more wave, along with the other savings.
    pub save_sgprs: Option<u32>,
    /// The bytes of LDS to save for one more wave, along with the other savings.
    pub save_lds_bytes: Option<u32>,
    /// Advice on how to fit more waves, in words.
    pub advice: Option<String>,
    /// The reason that the occupancy is missing or may be wrong.
    pub reason: Option<String>,
    /// The resources that the occupancy was computed from, so that it can be computed again.
    #[serde(skip)]
    pub(super) resources: Option<Resources>,
}

impl ResourceUsage {
    /// The row of a kernel that uses some resources on a chip. `chip` is empty if it is not known.
    pub fn new(name: &str, chip: &str, used: &Resources) -> Self {
        let mut usage = Self {
            name: name.into(),
            arch: (!chip.is_empty()).then(|| chip.into()),
            workgroup: (used.workgroup > 0).then_some(used.workgroup),
            vgpr: Some(used.vgpr),
            agpr: Some(used.agpr),
            sgpr: Some(used.sgpr),
            lds_bytes: Some(used.lds_bytes),
            resources: Some(*used),
            ..Self::default()
        };
        match Occupancy::compute(chip, used) {
            Ok(occupancy) => usage.set_occupancy(&occupancy),
            Err(_) if chip.is_empty() => usage.reason = Some(UNKNOWN_CHIP.into()),
            Err(_) if used.workgroup == 0 => usage.reason = Some(UNKNOWN_WORKGROUP.into()),
            Err(error) => usage.reason = Some(error.to_string()),
        }
        usage
    }

    fn set_occupancy(&mut self, occupancy: &Occupancy) {
        self.waves_per_simd = Some(occupancy.waves_per_simd);
        self.max_waves_per_simd = Some(occupancy.max_waves_per_simd);
        self.limiter = Some(occupancy.limiter);
        self.save_vgprs = occupancy.save_vgprs;
        self.save_sgprs = occupancy.save_sgprs;
        self.save_lds_bytes = occupancy.save_lds_bytes;
        self.advice = occupancy.advice();
    }

    /// Like [`Self::new`], with the scratch and the spills that the kernel's code object gives.
    pub(super) fn of_compiled(name: &str, chip: &str, kernel: &Kernel, used: &Resources) -> Self {
        Self {
            scratch_bytes: Some(kernel.scratch_bytes),
            vgpr_spills: kernel.vgpr_spills,
            sgpr_spills: kernel.sgpr_spills,
            ..Self::new(name, chip, used)
        }
    }

    /// The vector and accumulation registers together.
    pub(crate) fn vector_registers(&self) -> u32 {
        self.vgpr
            .unwrap_or(0)
            .saturating_add(self.agpr.unwrap_or(0))
    }

    /// The number of the kernel's workgroups that a CU holds at once, or on RDNA a WGP.
    pub(crate) fn workgroups_per_unit(&self) -> Option<u32> {
        let used = self.resources?;
        let is_gfx9 = self.arch.as_ref()?.starts_with("gfx9");
        let lanes = used.wave.unwrap_or(if is_gfx9 { 64 } else { 32 });
        let waves_per_workgroup = used.workgroup.div_ceil(lanes.max(1));
        let count = (SIMDS_PER_UNIT * self.waves_per_simd?).checked_div(waves_per_workgroup)?;
        (count > 0).then_some(count)
    }

    /// The row of this kernel in workgroups of another size, or with more LDS.
    pub fn launched_with(self, workgroup: Option<u32>, more_lds_bytes: u32) -> Self {
        let Some(mut used) = self.resources else {
            return self;
        };
        used.workgroup = workgroup.unwrap_or(used.workgroup);
        used.lds_bytes = used.lds_bytes.saturating_add(more_lds_bytes);
        let chip = self.arch.as_deref().unwrap_or_default();
        Self {
            scratch_bytes: self.scratch_bytes,
            vgpr_spills: self.vgpr_spills,
            sgpr_spills: self.sgpr_spills,
            ..Self::new(&self.name, chip, &used)
        }
    }

    /// The row of this kernel on one chip, if it was compiled for a family that has the chip.
    /// Otherwise the row is returned as it is.
    pub fn on_chip(mut self, chip: &str) -> Self {
        let Some(compiled_for) = &self.arch else {
            return self;
        };
        if compiled_for == chip || !target::runs_on(compiled_for, chip) {
            return self;
        }
        self.arch = Some(chip.into());
        self.launched_with(None, 0)
    }
}
