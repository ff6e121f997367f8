//! Works out how many waves of a kernel fit on a SIMD.
//!
//! Four resources each allow a number of waves: the slots for waves and workgroups, the LDS, the
//! vector registers and, on gfx9, the scalar registers. The occupancy is the smallest of the four.
//! For a kernel on gfx942 with 256 work-items, 24 KiB of LDS, 100 VGPRs and 40 SGPRs:
//!
//! | Resource | Calculation | Waves on each SIMD |
//! |---|---|---|
//! | Slots | A CU has 32, so it holds 8 workgroups of 4 waves, on 4 SIMDs | 8 |
//! | LDS | 64 KiB hold 2 workgroups | 2 |
//! | VGPRs | 100 are rounded up to 104, and a SIMD has 512 | 4 |
//! | SGPRs | 40 are below the first limit, of 80 | 10 |
//!
//! The rules are those of LLVM's AMDGPU back end, so the result is an upper bound: it neither
//! rounds the LDS up to a block nor requires whole workgroups to fit in the registers.

use serde::Serialize;

#[allow(deprecated)]
pub use crate::compat::occupancy;
use crate::target;

/// The resources of the chips whose names start with one of `prefixes`. The figures of RDNA are for
/// wave32 in WGP mode.
struct ChipLimits {
    prefixes: &'static [&'static str],
    waves_per_simd: u32,
    vgprs_per_simd: u32,
    /// A wave is given VGPRs in multiples of this number.
    vgpr_granule: u32,
    lds_kib: u32,
}

/// The first row with a matching prefix applies.
const CHIPS: [ChipLimits; 7] = [
    ChipLimits {
        prefixes: &["gfx950"],
        waves_per_simd: 8,
        vgprs_per_simd: 512,
        vgpr_granule: 8,
        lds_kib: 160,
    },
    ChipLimits {
        prefixes: &["gfx90a", "gfx94"],
        waves_per_simd: 8,
        vgprs_per_simd: 512,
        vgpr_granule: 8,
        lds_kib: 64,
    },
    ChipLimits {
        prefixes: &["gfx90"],
        waves_per_simd: 10,
        vgprs_per_simd: 256,
        vgpr_granule: 4,
        lds_kib: 64,
    },
    ChipLimits {
        prefixes: &["gfx101"],
        waves_per_simd: 20,
        vgprs_per_simd: 1024,
        vgpr_granule: 8,
        lds_kib: 128,
    },
    ChipLimits {
        prefixes: &["gfx1100", "gfx1101", "gfx1151", "gfx120"],
        waves_per_simd: 16,
        vgprs_per_simd: 1536,
        vgpr_granule: 24,
        lds_kib: 128,
    },
    ChipLimits {
        prefixes: &["gfx103", "gfx110", "gfx115"],
        waves_per_simd: 16,
        vgprs_per_simd: 1024,
        vgpr_granule: 16,
        lds_kib: 128,
    },
    ChipLimits {
        prefixes: &["gfx125"],
        waves_per_simd: 16,
        vgprs_per_simd: 1024,
        vgpr_granule: 16,
        lds_kib: 320,
    },
];

/// A longer name is no chip, even if it starts like one.
const MAX_CHIP_NAME: usize = "gfx1250".len();
const MAX_WORKGROUP: u32 = 1024;
/// The workgroups of several waves that a CU holds at once. A WGP, being two CUs, holds twice that.
const WORKGROUPS_PER_CU: u32 = 16;
/// From gfx90a on, the VGPRs and AGPRs of gfx9 share one file of this size.
const UNIFIED_FILE_SIZE: u32 = 512;
/// In the unified file, a wave's AGPRs start at a multiple of this number.
const AGPR_ALIGNMENT: u32 = 4;
/// Register counts are capped at this number, far above any real one, so that sums cannot overflow.
const MAX_REGISTERS: u32 = 1 << 20;
/// The waves that the scalar registers of gfx9 allow at most.
const MAX_WAVES_BY_SGPRS: u32 = 10;
/// On gfx9, the most SGPRs (with the reserved ones) that allow 10, 9 and 8 waves. More allow 7.
const SGPR_STEPS: [u32; 3] = [80, 88, 100];

/// The resources that a kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    /// The vector registers of each work-item.
    pub vgpr: u32,
    /// The accumulation registers of each work-item.
    pub agpr: u32,
    /// The scalar registers of each wave, including the reserved ones.
    pub sgpr: u32,
    /// The LDS of each workgroup.
    pub lds_bytes: u32,
    /// The work-items in a workgroup.
    pub workgroup: u32,
    /// The lanes in a wave. `None` means the chip's default: 64 on gfx9, and 32 on later chips.
    pub wave: Option<u32>,
    /// On RDNA, whether a workgroup stays in one CU instead of spreading over a WGP.
    pub cu_mode: bool,
}

/// The resource that keeps more waves from fitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    /// The slots for waves and workgroups.
    Waves,
    /// The vector or scalar registers.
    Registers,
    /// The LDS.
    SharedMem,
}

/// The reason that a kernel has no occupancy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OccupancyError {
    /// The chip is not in the table of limits.
    #[error("the limits of {chip:?} are not known; name a chip from gfx900 to gfx1250")]
    UnknownChip {
        /// The name that was given.
        chip: String,
    },
    /// The chip does not run waves of this size.
    #[error("{chip} has no waves of {lanes} lanes")]
    UnsupportedWaveSize {
        /// The name of the chip.
        chip: String,
        /// The wave size that was asked for.
        lanes: u32,
    },
    /// The workgroup is empty, or needs more of some resource than the chip has.
    #[error(
        "on {chip} a kernel has 1 to {MAX_WORKGROUP} work-items in a group, at most \
         {max_lds_bytes} bytes of LDS, and at most {max_vgprs} VGPRs"
    )]
    DoesNotFit {
        /// The name of the chip.
        chip: String,
        /// The LDS that the chip has for a workgroup.
        max_lds_bytes: u32,
        /// The vector registers that the chip has for a work-item.
        max_vgprs: u32,
    },
}

/// How many waves of a kernel fit on a SIMD, and what the kernel must save for one more to fit.
///
/// To gain a wave, a kernel must make all the savings that are given. None is given if the slots
/// are the limit, since no saving would help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Occupancy {
    /// How many waves of the kernel fit on a SIMD.
    pub waves_per_simd: u32,
    /// How many waves a SIMD has slots for.
    pub max_waves_per_simd: u32,
    /// The resource that keeps more waves from fitting.
    pub limiter: Limiter,
    /// The vector and accumulation registers to save.
    pub save_vgprs: Option<u32>,
    /// The scalar registers to save.
    pub save_sgprs: Option<u32>,
    /// The LDS to save.
    pub save_lds_bytes: Option<u32>,
}

impl Occupancy {
    /// Computes the occupancy of a kernel on a chip such as `gfx942`. For a generic target, it is
    /// the occupancy on the least capable chip of the family.
    pub fn compute(chip: &str, used: &Resources) -> Result<Self, OccupancyError> {
        let chip = target::least_capable_chip(chip);
        let unit = ComputeUnit::for_kernel(chip, used)?;
        let vgprs = unit.vector_registers(used);
        let is_valid_workgroup = (1..=MAX_WORKGROUP).contains(&used.workgroup);
        if !is_valid_workgroup || used.lds_bytes > unit.lds_bytes || vgprs > unit.vgprs_per_simd {
            return Err(OccupancyError::DoesNotFit {
                chip: chip.into(),
                max_lds_bytes: unit.lds_bytes,
                max_vgprs: unit.vgprs_per_simd,
            });
        }

        let waves_per_group = used.workgroup.div_ceil(unit.wave_size);
        let groups_by_slots = unit.groups_by_slots(waves_per_group);
        let groups_by_lds = groups_by_slots.min(unit.lds_bytes / used.lds_bytes.max(1));
        let by_slots = unit.spread_over_simds(groups_by_slots * waves_per_group);
        let by_lds = unit.spread_over_simds(groups_by_lds * waves_per_group);
        let by_vgprs = unit.waves_by_vgprs(vgprs);
        let by_sgprs = unit.waves_by_sgprs(used.sgpr);
        let waves = by_lds.min(by_vgprs).min(by_sgprs).max(1);

        let mut occupancy = Self {
            waves_per_simd: waves,
            max_waves_per_simd: unit.waves_per_simd,
            limiter: Limiter::Waves,
            save_vgprs: None,
            save_sgprs: None,
            save_lds_bytes: None,
        };
        if waves == by_slots {
            return Ok(occupancy);
        }
        occupancy.limiter = if by_vgprs.min(by_sgprs) <= waves {
            Limiter::Registers
        } else {
            Limiter::SharedMem
        };
        if by_vgprs <= waves {
            occupancy.save_vgprs = Some(vgprs - unit.max_vgprs_for(waves + 1));
        }
        if by_sgprs <= waves {
            let step = MAX_WAVES_BY_SGPRS - (waves + 1);
            occupancy.save_sgprs = Some(used.sgpr - SGPR_STEPS[step as usize]);
        }
        if by_lds <= waves {
            let groups_needed = waves * unit.simds / waves_per_group + 1;
            occupancy.save_lds_bytes = Some(used.lds_bytes - unit.lds_bytes / groups_needed);
        }
        Ok(occupancy)
    }

    /// Returns the savings as a sentence, such as `save 8 VGPRs to gain a wave`.
    pub fn advice(&self) -> Option<String> {
        let mut savings = Vec::new();
        if let Some(vgprs) = self.save_vgprs {
            savings.push(format!("{vgprs} VGPRs"));
        }
        if let Some(sgprs) = self.save_sgprs {
            savings.push(format!("{sgprs} SGPRs"));
        }
        if let Some(bytes) = self.save_lds_bytes {
            savings.push(format!("{bytes} bytes of LDS"));
        }
        if savings.is_empty() {
            return None;
        }
        Some(format!("save {} to gain a wave", savings.join(" and ")))
    }
}

/// The CU or WGP that a workgroup runs on, with the limits that hold for the kernel's wave size.
struct ComputeUnit {
    is_gfx9: bool,
    wave_size: u32,
    simds: u32,
    max_workgroups: u32,
    waves_per_simd: u32,
    vgprs_per_simd: u32,
    vgpr_granule: u32,
    lds_bytes: u32,
}

impl ComputeUnit {
    fn for_kernel(chip: &str, used: &Resources) -> Result<Self, OccupancyError> {
        let Some(limits) = find_limits(chip) else {
            return Err(OccupancyError::UnknownChip { chip: chip.into() });
        };
        let is_gfx9 = chip.starts_with("gfx9");
        let default_wave_size = if is_gfx9 { 64 } else { 32 };
        let mut unit = Self {
            is_gfx9,
            wave_size: used.wave.unwrap_or(default_wave_size),
            simds: 4,
            max_workgroups: WORKGROUPS_PER_CU,
            waves_per_simd: limits.waves_per_simd,
            vgprs_per_simd: limits.vgprs_per_simd,
            vgpr_granule: limits.vgpr_granule,
            lds_bytes: limits.lds_kib * 1024,
        };

        if !is_gfx9 && unit.wave_size == 64 {
            // A register of a wave64 takes the room of two registers of a wave32.
            unit.vgprs_per_simd /= 2;
            unit.vgpr_granule /= 2;
        } else if unit.wave_size != default_wave_size {
            return Err(OccupancyError::UnsupportedWaveSize {
                chip: chip.into(),
                lanes: unit.wave_size,
            });
        }

        let has_wgp_mode = !is_gfx9 && !chip.starts_with("gfx125");
        if has_wgp_mode {
            if used.cu_mode {
                unit.simds /= 2;
                unit.lds_bytes /= 2;
            } else {
                unit.max_workgroups *= 2;
            }
        }
        Ok(unit)
    }

    /// Returns the room that a work-item's VGPRs and AGPRs take in the vector register file.
    fn vector_registers(&self, used: &Resources) -> u32 {
        let vgprs = used.vgpr.min(MAX_REGISTERS);
        let agprs = used.agpr.min(MAX_REGISTERS);
        let is_unified = self.is_gfx9 && self.vgprs_per_simd == UNIFIED_FILE_SIZE;
        if is_unified && agprs > 0 {
            vgprs.next_multiple_of(AGPR_ALIGNMENT) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// Returns how many workgroups the slots hold. The limit on workgroups does not apply to those
    /// of a single wave.
    fn groups_by_slots(&self, waves_per_group: u32) -> u32 {
        let wave_slots = self.waves_per_simd * self.simds;
        if waves_per_group == 1 {
            wave_slots
        } else {
            (wave_slots / waves_per_group).min(self.max_workgroups)
        }
    }

    /// Returns how many of the unit's waves are on its fullest SIMD.
    fn spread_over_simds(&self, waves: u32) -> u32 {
        waves.div_ceil(self.simds).clamp(1, self.waves_per_simd)
    }

    fn waves_by_vgprs(&self, vgprs: u32) -> u32 {
        self.vgprs_per_simd / vgprs.max(1).next_multiple_of(self.vgpr_granule)
    }

    /// Returns the most VGPRs that a wave can have if `waves` of them are to fit on a SIMD.
    fn max_vgprs_for(&self, waves: u32) -> u32 {
        let granules = self.vgprs_per_simd / waves / self.vgpr_granule;
        granules * self.vgpr_granule
    }

    /// Returns how many waves the scalar registers allow. They are no limit after gfx9.
    fn waves_by_sgprs(&self, sgprs: u32) -> u32 {
        if !self.is_gfx9 {
            return u32::MAX;
        }
        let steps_exceeded = SGPR_STEPS.iter().filter(|&&step| sgprs > step).count();
        MAX_WAVES_BY_SGPRS - steps_exceeded as u32
    }
}

fn find_limits(chip: &str) -> Option<&'static ChipLimits> {
    if chip.len() > MAX_CHIP_NAME {
        return None;
    }
    CHIPS.iter().find(|limits| {
        let mut prefixes = limits.prefixes.iter();
        prefixes.any(|prefix| chip.starts_with(prefix))
    })
}
