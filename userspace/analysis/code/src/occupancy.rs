//! How many waves of a kernel fit on a SIMD. The rules are those of LLVM's AMDGPU back end, so the
//! result is an upper bound: it neither rounds LDS to a block nor asks whole workgroups to fit the registers.

use serde::Serialize;

/// What a chip gives its waves. RDNA's figures are for wave32 in WGP mode.
#[derive(Clone, Copy)]
struct Limits {
    waves: u32,
    vgprs: u32,
    granule: u32,
    lds_kib: u32,
}

/// By the start of the chip's name; the first that fits holds.
const CHIPS: [(&[&str], Limits); 7] = [
    (
        &["gfx950"],
        Limits {
            waves: 8,
            vgprs: 512,
            granule: 8,
            lds_kib: 160,
        },
    ),
    (
        &["gfx90a", "gfx94"],
        Limits {
            waves: 8,
            vgprs: 512,
            granule: 8,
            lds_kib: 64,
        },
    ),
    (
        &["gfx90"],
        Limits {
            waves: 10,
            vgprs: 256,
            granule: 4,
            lds_kib: 64,
        },
    ),
    (
        &["gfx101"],
        Limits {
            waves: 20,
            vgprs: 1024,
            granule: 8,
            lds_kib: 128,
        },
    ),
    (
        &["gfx1100", "gfx1101", "gfx1151", "gfx120"],
        Limits {
            waves: 16,
            vgprs: 1536,
            granule: 24,
            lds_kib: 128,
        },
    ),
    (
        &["gfx103", "gfx110", "gfx115"],
        Limits {
            waves: 16,
            vgprs: 1024,
            granule: 16,
            lds_kib: 128,
        },
    ),
    (
        &["gfx125"],
        Limits {
            waves: 16,
            vgprs: 1024,
            granule: 16,
            lds_kib: 320,
        },
    ),
];
/// On gfx9: the most SGPRs, with the reserved ones, for 10, 9 and 8 waves.
const SGPR_STEPS: [u32; 3] = [80, 88, 100];
const MAX_WORKGROUP: u32 = 1024;

/// What a kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    /// Vector registers.
    pub vgpr: u32,
    /// Accumulation registers.
    pub agpr: u32,
    /// Scalar registers, with the reserved ones.
    pub sgpr: u32,
    /// LDS for each workgroup.
    pub lds_bytes: u32,
    /// Work-items in a workgroup.
    pub workgroup: u32,
    /// Lanes in a wave, if not the chip's usual number.
    pub wave: Option<u32>,
    /// On RDNA, whether a workgroup stays in one CU.
    pub cu_mode: bool,
}

/// What keeps more waves from fitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limiter {
    /// The slots for waves and workgroups.
    Waves,
    /// Vector or scalar registers.
    Registers,
    /// LDS.
    SharedMem,
}

/// The result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Occupancy {
    /// How many fit.
    pub waves_per_simd: u32,
    /// How many the chip has slots for.
    pub max_waves_per_simd: u32,
    /// What keeps more from fitting.
    pub limiter: Limiter,
    /// What to give up, all together, to gain a wave: vector and accumulation registers,
    pub save_vgprs: Option<u32>,
    /// scalar registers,
    pub save_sgprs: Option<u32>,
    /// and LDS. All are absent if no saving would do.
    pub save_lds_bytes: Option<u32>,
}

impl Occupancy {
    /// What to save, in words.
    pub fn advice(&self) -> Option<String> {
        let savings = [
            (self.save_vgprs, "VGPRs"),
            (self.save_sgprs, "SGPRs"),
            (self.save_lds_bytes, "bytes of LDS"),
        ];
        let savings: Vec<String> = savings
            .iter()
            .filter_map(|(amount, what)| Some(format!("{} {what}", (*amount)?)))
            .collect();
        (!savings.is_empty()).then(|| format!("save {} to gain a wave", savings.join(" and ")))
    }
}

/// The occupancy of a kernel on a chip such as `gfx942`, or on the least capable chip of a generic target.
pub fn occupancy(chip: &str, used: &Resources) -> Result<Occupancy, String> {
    let chip = crate::target::least_chip(chip);
    let known = CHIPS
        .iter()
        .find(|(starts, _)| starts.iter().any(|start| chip.starts_with(start)) && chip.len() <= 7);
    let mut limits = known
        .ok_or_else(|| {
            format!("the limits of {chip:?} are not known; name a chip from gfx900 to gfx1250")
        })?
        .1;
    let is_gfx9 = chip.starts_with("gfx9");
    let (wave, mut simds, mut groups) = (used.wave.unwrap_or(if is_gfx9 { 64 } else { 32 }), 4, 16);
    match (is_gfx9, wave) {
        (true, 64) | (false, 32) => {}
        (false, 64) => (limits.vgprs, limits.granule) = (limits.vgprs / 2, limits.granule / 2),
        _ => return Err(format!("{chip} has no waves of {wave} lanes")),
    }
    match (is_gfx9 || chip.starts_with("gfx125"), used.cu_mode) {
        (true, _) => {}
        (false, true) => (simds, limits.lds_kib) = (2, limits.lds_kib / 2),
        (false, false) => groups = 32,
    }
    // From gfx90a on, both kinds share one file.
    let is_unified = limits.vgprs == 512 && is_gfx9 && used.agpr > 0;
    let (vgpr, agpr, pool) = (
        used.vgpr.min(1 << 20),
        used.agpr.min(1 << 20),
        limits.lds_kib << 10,
    );
    let vectors = if is_unified {
        vgpr.next_multiple_of(4) + agpr
    } else {
        vgpr.max(agpr)
    };
    if !(1..=MAX_WORKGROUP).contains(&used.workgroup)
        || used.lds_bytes > pool
        || vectors > limits.vgprs
    {
        return Err(format!(
            "on {chip} a kernel has 1 to {MAX_WORKGROUP} work-items in a group, at most {pool} bytes of LDS, and at most {} VGPRs",
            limits.vgprs
        ));
    }
    let (each, slots) = (used.workgroup.div_ceil(wave), limits.waves * simds);
    let groups = if each == 1 {
        slots
    } else {
        (slots / each).min(groups)
    };
    let waves_of = |groups: u32| (groups * each).div_ceil(simds).clamp(1, limits.waves);
    let by_slots = waves_of(groups);
    let by_lds = waves_of(groups.min(pool / used.lds_bytes.max(1)));
    let by_vectors = limits.vgprs / vectors.max(1).next_multiple_of(limits.granule);
    let by_scalars = if is_gfx9 {
        10 - SGPR_STEPS.iter().filter(|&&most| used.sgpr > most).count() as u32
    } else {
        u32::MAX
    };
    let waves = by_lds.min(by_vectors).min(by_scalars).max(1);
    let is_short = |limit: u32| limit <= waves && waves < by_slots;
    Ok(Occupancy {
        waves_per_simd: waves,
        max_waves_per_simd: limits.waves,
        limiter: match () {
            () if waves == by_slots => Limiter::Waves,
            () if by_vectors.min(by_scalars) <= waves => Limiter::Registers,
            () => Limiter::SharedMem,
        },
        save_vgprs: is_short(by_vectors)
            .then(|| vectors - limits.vgprs / (waves + 1) / limits.granule * limits.granule),
        save_sgprs: is_short(by_scalars).then(|| used.sgpr - SGPR_STEPS[9 - waves as usize]),
        save_lds_bytes: is_short(by_lds)
            .then(|| used.lds_bytes - pool / (waves * simds / each + 1)),
    })
}
