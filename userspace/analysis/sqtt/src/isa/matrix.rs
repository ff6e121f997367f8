//! Tells how long an instruction keeps the matrix pipe of an Instinct busy.
//!
//! A gfx9 trace shows only the four cycles in which a matrix instruction issues. The pipe then
//! works for a number of passes that depends on the opcode. The passes are those of LLVM's
//! scheduling model.
//!
//! ```
//! use gpmu_sqtt::isa::matrix::busy_cycles;
//!
//! let text = "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]";
//! assert_eq!(busy_cycles(Some("gfx942"), text), Some(32));
//! ```

use super::encoding::{bits, word_at};

const CYCLES_PER_PASS: u64 = 4;
/// A matrix instruction with scales is a pair. The first has this opcode and loads the scales, and
/// the second is a plain matrix instruction.
const LOAD_SCALES_OPCODE: u32 = 0x2c;
/// The operand formats below this number, FP8 and BF8, take twice the passes of FP6 and FP4.
const FIRST_NARROW_FORMAT: u32 = 2;
/// gfx950 takes twice the passes of gfx942 for this instruction.
const HALF_RATE_ON_GFX950: &str = "v_mfma_f64_16x16x4_f64";

struct MatrixOp {
    opcode: u32,
    mnemonic: &'static str,
    passes: u64,
}

const fn op(opcode: u32, mnemonic: &'static str, passes: u64) -> MatrixOp {
    MatrixOp {
        opcode,
        mnemonic,
        passes,
    }
}

/// The matrix instructions of gfx908 and gfx90a.
const CDNA_1_AND_2: &[MatrixOp] = &[
    op(0x40, "v_mfma_f32_32x32x1f32", 16),
    op(0x41, "v_mfma_f32_16x16x1f32", 8),
    op(0x42, "v_mfma_f32_4x4x1f32", 2),
    op(0x44, "v_mfma_f32_32x32x2f32", 16),
    op(0x45, "v_mfma_f32_16x16x4f32", 8),
    op(0x48, "v_mfma_f32_32x32x4f16", 16),
    op(0x49, "v_mfma_f32_16x16x4f16", 8),
    op(0x4a, "v_mfma_f32_4x4x4f16", 2),
    op(0x4c, "v_mfma_f32_32x32x8f16", 16),
    op(0x4d, "v_mfma_f32_16x16x16f16", 8),
    op(0x50, "v_mfma_i32_32x32x4i8", 16),
    op(0x51, "v_mfma_i32_16x16x4i8", 8),
    op(0x52, "v_mfma_i32_4x4x4i8", 2),
    op(0x54, "v_mfma_i32_32x32x8i8", 16),
    op(0x55, "v_mfma_i32_16x16x16i8", 8),
    op(0x63, "v_mfma_f32_32x32x4bf16_1k", 16),
    op(0x64, "v_mfma_f32_16x16x4bf16_1k", 8),
    op(0x65, "v_mfma_f32_4x4x4bf16_1k", 2),
    op(0x66, "v_mfma_f32_32x32x8bf16_1k", 16),
    op(0x67, "v_mfma_f32_16x16x16bf16_1k", 8),
    op(0x68, "v_mfma_f32_32x32x2bf16", 16),
    op(0x69, "v_mfma_f32_16x16x2bf16", 8),
    op(0x6b, "v_mfma_f32_4x4x2bf16", 2),
    op(0x6c, "v_mfma_f32_32x32x4bf16", 16),
    op(0x6d, "v_mfma_f32_16x16x8bf16", 8),
    op(0x6e, "v_mfma_f64_16x16x4f64", 8),
    op(0x6f, "v_mfma_f64_4x4x4f64", 4),
];

/// The matrix instructions of gfx942 and gfx950. No mnemonic is in both tables, so the assembly
/// alone tells the passes.
const CDNA_3_AND_4: &[MatrixOp] = &[
    op(0x2d, "v_mfma_f32_16x16x128_f8f6f4", 4),
    op(0x2e, "v_mfma_f32_32x32x64_f8f6f4", 8),
    op(0x35, "v_mfma_f32_16x16x32_bf16", 4),
    op(0x36, "v_mfma_i32_16x16x64_i8", 4),
    op(0x37, "v_mfma_f32_32x32x16_bf16", 8),
    op(0x38, "v_mfma_i32_32x32x32_i8", 8),
    op(0x39, "v_smfmac_f32_16x16x64_bf16", 4),
    op(0x3a, "v_smfmac_i32_16x16x128_i8", 4),
    op(0x3b, "v_smfmac_f32_16x16x128_bf8_bf8", 4),
    op(0x3c, "v_smfmac_f32_16x16x128_bf8_fp8", 4),
    op(0x3d, "v_smfmac_f32_16x16x128_fp8_bf8", 4),
    op(0x3e, "v_mfma_f32_16x16x8_xf32", 4),
    op(0x3f, "v_mfma_f32_32x32x4_xf32", 8),
    op(0x40, "v_mfma_f32_32x32x1_2b_f32", 16),
    op(0x41, "v_mfma_f32_16x16x1_4b_f32", 8),
    op(0x42, "v_mfma_f32_4x4x1_16b_f32", 2),
    op(0x43, "v_smfmac_f32_16x16x128_fp8_fp8", 4),
    op(0x44, "v_mfma_f32_32x32x2_f32", 16),
    op(0x45, "v_mfma_f32_16x16x4_f32", 8),
    op(0x46, "v_smfmac_f32_32x32x32_bf16", 8),
    op(0x47, "v_smfmac_i32_32x32x64_i8", 8),
    op(0x48, "v_mfma_f32_32x32x4_2b_f16", 16),
    op(0x49, "v_mfma_f32_16x16x4_4b_f16", 8),
    op(0x4a, "v_mfma_f32_4x4x4_16b_f16", 2),
    op(0x4b, "v_smfmac_f32_32x32x64_bf8_bf8", 8),
    op(0x4c, "v_mfma_f32_32x32x8_f16", 8),
    op(0x4d, "v_mfma_f32_16x16x16_f16", 4),
    op(0x4e, "v_smfmac_f32_32x32x64_bf8_fp8", 8),
    op(0x4f, "v_smfmac_f32_32x32x64_fp8_bf8", 8),
    op(0x50, "v_mfma_i32_32x32x4_2b_i8", 16),
    op(0x51, "v_mfma_i32_16x16x4_4b_i8", 8),
    op(0x52, "v_mfma_i32_4x4x4_16b_i8", 2),
    op(0x53, "v_smfmac_f32_32x32x64_fp8_fp8", 8),
    op(0x54, "v_mfma_f32_16x16x32_f16", 4),
    op(0x55, "v_mfma_f32_32x32x16_f16", 8),
    op(0x56, "v_mfma_i32_32x32x16_i8", 8),
    op(0x57, "v_mfma_i32_16x16x32_i8", 4),
    op(0x5a, "v_smfmac_f32_16x16x64_f16", 4),
    op(0x5b, "v_smfmac_f32_32x32x32_f16", 8),
    op(0x5d, "v_mfma_f32_32x32x4_2b_bf16", 16),
    op(0x5e, "v_mfma_f32_16x16x4_4b_bf16", 8),
    op(0x5f, "v_mfma_f32_4x4x4_16b_bf16", 2),
    op(0x60, "v_mfma_f32_32x32x8_bf16", 8),
    op(0x61, "v_mfma_f32_16x16x16_bf16", 4),
    op(0x62, "v_smfmac_f32_16x16x32_f16", 4),
    op(0x64, "v_smfmac_f32_32x32x16_f16", 8),
    op(0x66, "v_smfmac_f32_16x16x32_bf16", 4),
    op(0x68, "v_smfmac_f32_32x32x16_bf16", 8),
    op(0x6a, "v_smfmac_i32_16x16x64_i8", 4),
    op(0x6c, "v_smfmac_i32_32x32x32_i8", 8),
    op(0x6e, "v_mfma_f64_16x16x4_f64", 8),
    op(0x6f, "v_mfma_f64_4x4x4_4b_f64", 4),
    op(0x70, "v_mfma_f32_16x16x32_bf8_bf8", 4),
    op(0x71, "v_mfma_f32_16x16x32_bf8_fp8", 4),
    op(0x72, "v_mfma_f32_16x16x32_fp8_bf8", 4),
    op(0x73, "v_mfma_f32_16x16x32_fp8_fp8", 4),
    op(0x74, "v_mfma_f32_32x32x16_bf8_bf8", 8),
    op(0x75, "v_mfma_f32_32x32x16_bf8_fp8", 8),
    op(0x76, "v_mfma_f32_32x32x16_fp8_bf8", 8),
    op(0x77, "v_mfma_f32_32x32x16_fp8_fp8", 8),
    op(0x78, "v_smfmac_f32_16x16x64_bf8_bf8", 4),
    op(0x79, "v_smfmac_f32_16x16x64_bf8_fp8", 4),
    op(0x7a, "v_smfmac_f32_16x16x64_fp8_bf8", 4),
    op(0x7b, "v_smfmac_f32_16x16x64_fp8_fp8", 4),
    op(0x7c, "v_smfmac_f32_32x32x32_bf8_bf8", 8),
    op(0x7d, "v_smfmac_f32_32x32x32_bf8_fp8", 8),
    op(0x7e, "v_smfmac_f32_32x32x32_fp8_bf8", 8),
    op(0x7f, "v_smfmac_f32_32x32x32_fp8_fp8", 8),
];

/// Returns as much of a matrix instruction's assembly as [`busy_cycles`] needs, from the machine
/// code at the start of `bytes`.
pub fn describe(chip: &str, bytes: &[u8]) -> Option<String> {
    let has_scales = vop3p_opcode(word_at(bytes, 0)?) == LOAD_SCALES_OPCODE;
    let first_index = if has_scales { 2 } else { 0 };
    let first = word_at(bytes, first_index)?;
    let table = match chip {
        "gfx908" | "gfx90a" => CDNA_1_AND_2,
        _ => CDNA_3_AND_4,
    };
    let opcode = vop3p_opcode(first);
    let mnemonic = table.iter().find(|op| op.opcode == opcode)?.mnemonic;
    if !has_format_fields(mnemonic) {
        return Some(mnemonic.into());
    }
    let second = word_at(bytes, first_index + 1)?;
    let cbsz = bits(first, 8, 3);
    let blgp = bits(second, 29, 3);
    Some(format!("{mnemonic} cbsz:{cbsz} blgp:{blgp}"))
}

/// Returns the cycles for which a line of gfx9 assembly keeps the matrix pipe busy, if the
/// instruction uses that pipe.
pub fn busy_cycles(chip: Option<&str>, text: &str) -> Option<u64> {
    let mnemonic = text.split_whitespace().next()?.replace("_scale_", "_");
    let mut ops = CDNA_1_AND_2.iter().chain(CDNA_3_AND_4);
    let mut passes = ops.find(|op| op.mnemonic == mnemonic)?.passes;
    if has_format_fields(&mnemonic) && (is_8_bit(text, "cbsz:") || is_8_bit(text, "blgp:")) {
        passes *= 2;
    }
    if chip == Some("gfx950") && mnemonic == HALF_RATE_ON_GFX950 {
        passes *= 2;
    }
    Some(passes * CYCLES_PER_PASS)
}

fn vop3p_opcode(first_word: u32) -> u32 {
    bits(first_word, 16, 7)
}

/// Returns whether an instruction's `cbsz` and `blgp` fields choose the formats of its operands.
fn has_format_fields(mnemonic: &str) -> bool {
    mnemonic.ends_with("_f8f6f4")
}

/// Returns whether a format field in a line of assembly selects FP8 or BF8.
fn is_8_bit(text: &str, field: &str) -> bool {
    let format = text
        .split_whitespace()
        .find_map(|word| word.strip_prefix(field)?.parse().ok());
    // The assembly leaves out a field that is 0.
    format.unwrap_or(0) < FIRST_NARROW_FORMAT
}
