//! The chunk that describes the GPU.

use gpmu_metrics::Gpu;

use super::bytes::Bytes;
use crate::model::Device;

/// The offsets of the chunk's fields.
mod offset {
    pub(super) const VGPRS_PER_SIMD: usize = 48;
    pub(super) const ENGINES: usize = 56;
    pub(super) const CUS_PER_ENGINE: usize = 60;
    pub(super) const SIMDS_PER_CU: usize = 64;
    pub(super) const GFXIP_LEVEL: usize = 96;
    pub(super) const FAMILY_NAME: usize = 152;
    pub(super) const REALTIME_HZ: usize = 424;
    pub(super) const CU_MASK: usize = 460;
}

const FAMILY_NAME_BYTES: usize = 256;
/// The mask has a bit for each CU, in 16 bits for each of the two arrays of 32 engines.
const CU_MASK_BYTES: usize = 128;

/// The values of the field `GFXIP_LEVEL`.
mod level {
    pub(super) const GFX10_1: u32 = 7;
    pub(super) const GFX10_3: u32 = 9;
    pub(super) const GFX11: u32 = 12;
    pub(super) const GFX11_5: u32 = 13;
    pub(super) const GFX12: u32 = 16;
}

/// The chips of one level have either so many VGPRs in each SIMD, or more.
const SMALL_REGISTER_FILE: u32 = 1024;

pub(super) fn parse_device(chunk: Bytes<'_>) -> Option<Device> {
    let family = chunk.text_at(offset::FAMILY_NAME, FAMILY_NAME_BYTES)?;
    let level = chunk.u32_at(offset::GFXIP_LEVEL)?;
    let vgprs_per_simd = chunk.u32_at(offset::VGPRS_PER_SIMD)?;
    let similar = similar_chip(level, vgprs_per_simd).map(String::from);
    let chip = gpmu_code::target::chip_of_mesa_family(&family).or(similar);

    let number = |offset| chunk.u32_at(offset).map(f64::from);
    let engines = number(offset::ENGINES)?;
    // The count for each engine is rounded down where the arrays differ, so the mask is better.
    let Bytes(cu_mask) = chunk.slice(offset::CU_MASK, CU_MASK_BYTES)?;
    let cus = match cu_mask.iter().map(|byte| byte.count_ones()).sum::<u32>() {
        0 => engines * number(offset::CUS_PER_ENGINE)?,
        in_mask => in_mask.into(),
    };
    let simds = cus * number(offset::SIMDS_PER_CU)?;

    let mut gpu = Gpu::new(&chip.unwrap_or_default());
    let source = "the capture";
    gpu.set("se_num", engines, source);
    gpu.set("cu_num", cus, source);
    gpu.set("simd_num", simds, source);
    gpu.set("simd_count", simds, source);
    Some(Device {
        name: "GPU".into(),
        product: Some(family),
        gpu,
    })
}

/// Returns the rate of the realtime clock, unless the chunk leaves it at 0.
pub(super) fn realtime_hz(chunk: Bytes<'_>) -> Option<u64> {
    chunk.u64_at(offset::REALTIME_HZ).filter(|&hz| hz > 0)
}

/// Returns a stand-in for a family that is not known: a chip with the same level and the same
/// registers, and so the same occupancy.
fn similar_chip(level: u32, vgprs_per_simd: u32) -> Option<&'static str> {
    let has_large_file = vgprs_per_simd > SMALL_REGISTER_FILE;
    match level {
        level::GFX10_1 => Some("gfx1010"),
        level::GFX10_3 => Some("gfx1030"),
        level::GFX11 if has_large_file => Some("gfx1100"),
        level::GFX11 => Some("gfx1102"),
        level::GFX11_5 if has_large_file => Some("gfx1151"),
        level::GFX11_5 => Some("gfx1150"),
        level::GFX12 => Some("gfx1200"),
        _ => None,
    }
}
