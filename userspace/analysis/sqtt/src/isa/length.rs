//! Works out the length of an instruction from its first two words.
//!
//! Each encoding has a base length. A literal constant, or the extra word of DPP or SDWA, adds to
//! it. An instruction has at most one such addition.

use super::encoding::{S_SENDMSG_RTN_B32, S_SENDMSG_RTN_B64, ScalarOp, bits};
use crate::generation::Generation::{self, *};

// These values of a source operand mean that further words follow.
const SOURCE_LITERAL: u32 = 255;
/// Only gfx1250 has 64-bit literals.
const SOURCE_LITERAL_64: u32 = 254;
const SOURCE_DPP16: u32 = 250;
const SOURCE_SDWA: u32 = 249;
const SOURCE_DPP8: u32 = 233;
const SOURCE_DPP8_FI: u32 = 234;

/// Returns the length of the instruction that starts with these two words.
pub(super) fn size_in_bytes(generation: Generation, first: u32, second: u32) -> u8 {
    if let Some(op) = ScalarOp::decode(first) {
        return 4 + scalar_extra_bytes(generation, op, first);
    }
    let is_short_vector = bits(first, 31, 1) == 0;
    if is_short_vector {
        return 4 + short_vector_extra_bytes(generation, first);
    }
    match generation {
        Gfx9 => gfx9_size(first),
        Gfx10 => gfx10_size(first, second),
        _ => size_from_gfx11(generation, first, second),
    }
}

fn gfx9_size(first: u32) -> u8 {
    // A matrix instruction with scales is two instructions in one.
    if bits(first, 16, 16) == 0xd3ac {
        return 16;
    }
    match bits(first, 26, 6) {
        0x35 => 4, // VINTRP
        _ => 8,
    }
}

fn gfx10_size(first: u32, second: u32) -> u8 {
    match (bits(first, 26, 6), bits(first, 24, 8)) {
        (0x32, _) => 4,                                    // VINTRP
        (0x35, _) | (_, 0xcc) => vop3_size(Gfx10, second), // VOP3, VOP3P
        (0x3c, _) => 8 + 4 * bits(first, 1, 2) as u8,      // MIMG, with words of addresses
        _ => 8,
    }
}

fn size_from_gfx11(generation: Generation, first: u32, second: u32) -> u8 {
    // A matrix instruction with scales is two instructions in one.
    if generation == Gfx1250 && matches!(bits(first, 16, 16), 0xcc35 | 0xcc3a) {
        return 16;
    }
    match (generation, bits(first, 26, 6), bits(first, 24, 8)) {
        (_, 0x35, _) | (_, _, 0xcc) => vop3_size(generation, second), // VOP3, VOP3P
        (_, _, 0xce) => 4,                                            // LDSDIR
        (Gfx1250, _, 0xcf) => 12,                                     // VOPD3
        (_, 0x32, _) => vopd_size(first, second),
        (Gfx11, 0x3c, _) => 8 + 4 * bits(first, 0, 1) as u8, // MIMG, with a word of addresses
        (Gfx12 | Gfx1250, 0x31 | 0x34 | 0x39 | 0x3b, _) => 12, // VBUFFER, VIMAGE, VSAMPLE, VFLAT
        _ => 8,
    }
}

/// Returns the bytes of the literal that one of these sources refers to, or 0.
fn literal_bytes(generation: Generation, sources: &[u32]) -> u8 {
    if generation == Gfx1250 && sources.contains(&SOURCE_LITERAL_64) {
        8
    } else if sources.contains(&SOURCE_LITERAL) {
        4
    } else {
        0
    }
}

/// Returns whether the first source of a vector instruction stands for a word of DPP or SDWA.
fn has_modifier_word(generation: Generation, source: u32) -> bool {
    match source {
        SOURCE_DPP16 => true,
        SOURCE_SDWA => generation <= Gfx10,
        SOURCE_DPP8 | SOURCE_DPP8_FI => generation >= Gfx10,
        _ => false,
    }
}

fn scalar_extra_bytes(generation: Generation, op: ScalarOp, word: u32) -> u8 {
    let s_setreg_imm32 = match generation {
        Gfx9 => 20,
        Gfx10 => 21,
        Gfx11 | Gfx12 | Gfx1250 => 19,
    };
    let source_0 = bits(word, 0, 8);
    let source_1 = bits(word, 8, 8);
    match op {
        ScalarOp::Sopp(_) => 0,
        // The source of these two is the number of a message, even if it is 255.
        ScalarOp::Sop1(S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64) if generation >= Gfx11 => 0,
        ScalarOp::Sop1(_) => literal_bytes(generation, &[source_0]),
        ScalarOp::Sopk(op) if op == s_setreg_imm32 => 4,
        ScalarOp::Sopk(_) => 0,
        // s_fmaak_f32 and s_fmamk_f32 always have a constant.
        ScalarOp::Sop2(0x45 | 0x46) if generation >= Gfx11 => 4,
        ScalarOp::Sop2(_) | ScalarOp::Sopc(_) => literal_bytes(generation, &[source_0, source_1]),
    }
}

/// Returns the bytes that follow the first word of a VOP1, VOP2 or VOPC instruction.
fn short_vector_extra_bytes(generation: Generation, word: u32) -> u8 {
    // These opcodes always have a constant.
    let constant_bytes = match (generation, bits(word, 25, 6)) {
        (Gfx9, 0x17 | 0x18 | 0x24 | 0x25) | (Gfx10, 0x20 | 0x21) => 4, // v_madmk, v_madak
        (Gfx9, _) => 0,
        (Gfx1250, 0x23 | 0x24) => 8,         // v_fmamk_f64, v_fmaak_f64
        (_, 0x2c | 0x2d | 0x37 | 0x38) => 4, // v_fmamk, v_fmaak
        _ => 0,
    };
    let source = bits(word, 0, 9);
    let source_bytes = if has_modifier_word(generation, source) {
        4
    } else {
        literal_bytes(generation, &[source])
    };
    source_bytes.max(constant_bytes)
}

/// Returns the length of a VOP3 or VOP3P instruction, from gfx10 on.
fn vop3_size(generation: Generation, second: u32) -> u8 {
    let sources = [bits(second, 0, 9), bits(second, 9, 9), bits(second, 18, 9)];
    let has_dpp = generation >= Gfx11 && has_modifier_word(generation, sources[0]);
    if has_dpp || sources.contains(&SOURCE_LITERAL) {
        12
    } else {
        8
    }
}

/// Returns the length of a VOPD instruction, which is a pair of operations that share one literal.
fn vopd_size(first: u32, second: u32) -> u8 {
    let ops = [bits(first, 22, 4), bits(first, 17, 5)];
    let sources = [bits(first, 0, 9), bits(second, 0, 9)];
    // v_dual_fmaak_f32 and v_dual_fmamk_f32 always have a constant.
    let has_constant = ops.iter().any(|op| matches!(op, 1 | 2));
    if has_constant || sources.contains(&SOURCE_LITERAL) {
        12
    } else {
        8
    }
}
