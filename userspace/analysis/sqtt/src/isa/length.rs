//! The length of an instruction, from its first two words.

use super::bits;
use crate::Generation::{self, *};

const LITERAL: u32 = 255;
const WIDE_LITERAL: u32 = 254;

/// The bytes that the constant of one of these sources adds.
fn literal(generation: Generation, sources: &[u32]) -> u8 {
    let is_wide = generation == Gfx1250 && sources.contains(&WIDE_LITERAL);
    if is_wide {
        8
    } else {
        4 * u8::from(sources.contains(&LITERAL))
    }
}

/// Whether a first source stands for a word of DPP or SDWA.
fn is_extended(generation: Generation, source: u32) -> bool {
    source == 250
        || (source == 249 && generation <= Gfx10)
        || (matches!(source, 233 | 234) && generation >= Gfx10)
}

/// VOP1, VOP2 and VOPC.
fn vector(generation: Generation, word: u32) -> u8 {
    let constant = match (generation, bits(word, 25, 6)) {
        (Gfx9, 0x17 | 0x18 | 0x24 | 0x25) | (Gfx10, 0x20 | 0x21) => 4,
        (Gfx9, _) => 0,
        (Gfx1250, 0x23 | 0x24) => 8,
        (_, op) => 4 * u8::from(matches!(op, 0x2c | 0x2d | 0x37 | 0x38)),
    };
    let source = bits(word, 0, 9);
    4 + constant
        .max(literal(generation, &[source]))
        .max(4 * u8::from(is_extended(generation, source)))
}

fn scalar(generation: Generation, word: u32) -> u8 {
    let sources = [bits(word, 0, 8), bits(word, 8, 8)];
    let set_register = [20, 21, 19, 19, 19][generation as usize];
    4 + match bits(word, 23, 9) {
        0x17f => 0,
        // The source of `s_sendmsg_rtn` is a message.
        0x17d if generation >= Gfx11 && matches!(sources[1], 76 | 77) => 0,
        0x17d => literal(generation, &sources[..1]),
        0x160..=0x17c => 4 * u8::from(bits(word, 23, 5) == set_register),
        _ if generation >= Gfx11 && matches!(bits(word, 23, 7), 0x45 | 0x46) => 4,
        _ => literal(generation, &sources),
    }
}

pub(super) fn of(generation: Generation, [word, second]: [u32; 2]) -> u8 {
    let sources = [bits(second, 0, 9), bits(second, 9, 9), bits(second, 18, 9)];
    let three_sources = 8 + 4 * u8::from(
        sources.contains(&LITERAL) || (generation >= Gfx11 && is_extended(generation, sources[0])),
    );
    match (generation, bits(word, 26, 6), bits(word, 24, 8)) {
        (_, 0x00..=0x1f, _) => vector(generation, word),
        (_, 0x20..=0x2f, _) => scalar(generation, word),
        // A matrix instruction with scales is two in one.
        (Gfx9, ..) if word >> 16 == 0xd3ac => 16,
        (Gfx1250, ..) if matches!(word >> 16, 0xcc35 | 0xcc3a) => 16,
        (Gfx9, 0x35, _) | (Gfx10, 0x32, _) => 4,
        (Gfx9, ..) => 8,
        (_, 0x35, _) | (_, _, 0xcc) => three_sources,
        (Gfx10, 0x3c, _) => 8 + 4 * bits(word, 1, 2) as u8,
        (Gfx10, ..) => 8,
        (_, _, 0xce) => 4,
        (Gfx1250, _, 0xcf) => 12,
        (_, 0x32, _) => {
            let has_constant = [bits(word, 22, 4), bits(word, 17, 5)]
                .iter()
                .any(|op| matches!(op, 1 | 2));
            8 + 4 * u8::from(has_constant || bits(word, 0, 9) == LITERAL || sources[0] == LITERAL)
        }
        (Gfx11, 0x3c, _) => 8 + 4 * bits(word, 0, 1) as u8,
        (Gfx12 | Gfx1250, 0x31 | 0x34 | 0x39 | 0x3b, _) => 12,
        _ => 8,
    }
}
