//! The chunk that describes the GPU.

use gpmu_metrics::Gpu;

use super::Bytes;
use crate::Device;

const VGPRS_PER_SIMD: usize = 48;
const ENGINES: usize = 56;
const CUS_PER_ENGINE: usize = 60;
const SIMDS_PER_CU: usize = 64;
const LEVEL: usize = 96;
const NAME: usize = 152;
const NAME_LENGTH: usize = 256;
/// A bit for each CU, in 16 bits for each of the two arrays of 32 engines.
const CU_MASK: usize = 460;
const CU_MASK_LENGTH: usize = 128;

/// Mesa's names for the families, and their chips. Later families are named after their chip, as `GFX1201` is.
const FAMILIES: [(&str, &str); 20] = [
    ("NAVI10", "gfx1010"),
    ("NAVI12", "gfx1011"),
    ("NAVI14", "gfx1012"),
    ("NAVI21", "gfx1030"),
    ("NAVI22", "gfx1031"),
    ("NAVI23", "gfx1032"),
    ("VANGOGH", "gfx1033"),
    ("NAVI24", "gfx1034"),
    ("REMBRANDT", "gfx1035"),
    ("RAPHAEL_MENDOCINO", "gfx1036"),
    ("NAVI31", "gfx1100"),
    ("NAVI32", "gfx1101"),
    ("NAVI33", "gfx1102"),
    ("PHOENIX", "gfx1103"),
    ("PHOENIX2", "gfx1103"),
    ("GFX1103_R1", "gfx1103"),
    ("GFX1103_R2", "gfx1103"),
    ("STRIX1", "gfx1150"),
    ("STRIX_HALO", "gfx1151"),
    ("KRACKAN1", "gfx1152"),
];

/// For a family that is not known: a chip with the same level and the same registers, and so the same occupancy.
fn similar_chip(level: usize, vgprs_per_simd: usize) -> Option<&'static str> {
    let has_large_file = vgprs_per_simd > 1024;
    Some(match (level, has_large_file) {
        (7, _) => "gfx1010",
        (9, _) => "gfx1030",
        (12, true) => "gfx1100",
        (12, false) => "gfx1102",
        (13, true) => "gfx1151",
        (13, false) => "gfx1150",
        (16, _) => "gfx1200",
        _ => return None,
    })
}

fn named_chip(family: &str) -> Option<String> {
    if let Some((_, chip)) = FAMILIES.iter().find(|(name, _)| *name == family) {
        return Some((*chip).into());
    }
    let number = family.strip_prefix("GFX")?;
    (number.len() == 4 && number.bytes().all(|digit| digit.is_ascii_digit()))
        .then(|| format!("gfx{number}"))
}

pub(super) fn device(chunk: Bytes<'_>) -> Option<Device> {
    let family = chunk.text(NAME, NAME_LENGTH)?;
    let similar = similar_chip(chunk.word(LEVEL)?, chunk.word(VGPRS_PER_SIMD)?);
    let chip = named_chip(&family).or(similar.map(String::from));
    let mut gpu = Gpu::new(&chip.unwrap_or_default());

    // The count for each engine is rounded down where arrays differ, so the mask is better.
    let engines = chunk.word(ENGINES)? as f64;
    let in_mask: u32 = chunk
        .part(CU_MASK, CU_MASK_LENGTH)?
        .0
        .iter()
        .map(|byte| byte.count_ones())
        .sum();
    let cus = if in_mask > 0 {
        in_mask.into()
    } else {
        engines * chunk.word(CUS_PER_ENGINE)? as f64
    };
    let simds = cus * chunk.word(SIMDS_PER_CU)? as f64;
    for (name, value) in [
        ("se_num", engines),
        ("cu_num", cus),
        ("simd_num", simds),
        ("simd_count", simds),
    ] {
        gpu.set(name, value, "the capture");
    }
    Some(Device {
        name: "GPU".into(),
        product: Some(family),
        gpu,
    })
}
