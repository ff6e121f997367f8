//! The class of an instruction, from its opcode.

use super::Class::{self, *};
use super::{Counter, Instruction, bits, memory};
use crate::Generation::{self, *};

/// The counts of `s_waitcnt`. The largest that a field holds means no wait.
pub(super) fn wait_count(generation: Generation, operand: u32) -> Instruction {
    let field = |first, count| (bits(operand, first, count), (1 << count) - 1);
    let split = (bits(operand, 0, 4) | (bits(operand, 14, 2) << 4), 63);
    let fields = match generation {
        Gfx9 => [split, field(4, 3), field(8, 4)],
        Gfx10 => [split, field(4, 3), field(8, 6)],
        _ => [field(10, 6), field(0, 3), field(4, 6)],
    };
    let counts = [Counter::Load, Counter::Export, Counter::Lds]
        .into_iter()
        .zip(fields);
    Instruction::waiting(
        counts
            .filter(|(_, (count, largest))| count < largest)
            .map(|(counter, (count, _))| (counter, count)),
    )
}

/// The operand of `s_wait_loadcnt_dscnt` and `s_wait_storecnt_dscnt`.
pub(super) fn wait_pair(first: Counter, operand: u32) -> Instruction {
    Instruction::waiting([
        (first, bits(operand, 8, 6)),
        (Counter::Lds, bits(operand, 0, 6)),
    ])
}

pub(super) fn wait_idle() -> Instruction {
    Instruction::waiting(Counter::ALL.map(|counter| (counter, 0)))
}

pub(super) fn message(generation: Generation) -> Instruction {
    Instruction::raising(Message, &[Counter::Scalar], generation)
}

/// SOPP.
fn program(generation: Generation, op: u32, operand: u32) -> Instruction {
    let wait = |counter| Instruction::waiting([(counter, operand)]);
    match (generation >= Gfx11, op) {
        (false, 2 | 4..=9 | 23..=26) | (true, 32..=42) => Instruction {
            jump: Some(operand as i16),
            ..Instruction::of(Branch)
        },
        (false, 1 | 27 | 30) | (true, 48..=50) => Instruction::of(End),
        (false, 10) | (true, 20 | 61) => Instruction::of(Barrier),
        (false, 12) | (true, 9) => wait_count(generation, operand),
        (false, 34) | (true, 10) => wait_idle(),
        (false, 16 | 17) | (true, 54 | 55) => message(generation),
        (false, 28 | 29 | 36 | 37) | (true, 17 | 18 | 21 | 62) => Instruction::of(Control),
        (true, 6 | 7) => Instruction::of(Silent),
        // As `s_waitcnt_depctr`, before gfx12, it leaves a token.
        (true, 8) if generation >= Gfx12 => Instruction::of(Silent),
        (true, 64) => wait(Counter::Load),
        (true, 65) => wait(Counter::Store),
        (true, 66) => wait(Counter::Sample),
        (true, 67) => wait(Counter::Bvh),
        (true, 68) => wait(Counter::Export),
        (true, 70) => wait(Counter::Lds),
        (true, 71) => wait(Counter::Scalar),
        (true, 72) => wait_pair(Counter::Load, operand),
        (true, 73) => wait_pair(Counter::Store, operand),
        (true, 74) => wait(Counter::Async),
        (true, 75) => wait(Counter::Tensor),
        _ => Instruction::of(Immediate),
    }
}

/// SOP1.
fn one_source(generation: Generation, op: u32) -> Instruction {
    Instruction::of(match (generation, op) {
        (Gfx9, 29..=31) | (Gfx10, 32..=34) => SetPc,
        (Gfx9, 50) => Control,
        (Gfx9 | Gfx10, _) => Salu,
        (_, 72..=75) => SetPc,
        (_, 76 | 77) => {
            return Instruction {
                is_double: true,
                ..message(generation)
            };
        }
        (_, 78 | 79) => Message,
        (_, 80..=88) => Control,
        _ => Salu,
    })
}

/// SOPK.
fn constant(generation: Generation, op: u32, operand: u32) -> Instruction {
    const WAITS: [Counter; 4] = [Counter::Store, Counter::Load, Counter::Export, Counter::Lds];
    Instruction::of(match (generation, op) {
        (Gfx9, 21) | (Gfx10, 22) | (Gfx11 | Gfx12 | Gfx1250, 20) => SetPc,
        (Gfx10, 23..=26) => return Instruction::waiting([(WAITS[op as usize - 23], operand)]),
        (Gfx11, 24..=27) => return Instruction::waiting([(WAITS[op as usize - 24], operand)]),
        (Gfx10 | Gfx11 | Gfx12 | Gfx1250, 1) => Immediate,
        (Gfx9, 17..=20) | (Gfx10, 18..=21) | (Gfx11 | Gfx12 | Gfx1250, 17..=19) => Control,
        _ => Salu,
    })
}

/// VOP3P.
fn packed(generation: Generation, word: u32) -> Class {
    let is_matrix = match (
        generation,
        bits(word, 16, if generation == Gfx1250 { 8 } else { 7 }),
    ) {
        // These two move values between the register files.
        (Gfx9, 0x58 | 0x59) | (Gfx10, _) => false,
        (Gfx9, op) => matches!(op, 0x2c..=0x2e | 0x35..),
        (Gfx1250, op) => matches!(op, 0x33 | 0x35 | 0x3a | 0x40..),
        (_, op) => op >= 0x40,
    };
    if is_matrix { Matrix } else { Valu }
}

pub(super) fn classify(generation: Generation, words: [u32; 2]) -> Instruction {
    let (word, operand) = (words[0], bits(words[0], 0, 16));
    match (generation, bits(word, 23, 9)) {
        (_, 0x17f) => program(generation, bits(word, 16, 7), operand),
        (_, 0x17d) => one_source(generation, bits(word, 8, 8)),
        (Gfx9, 0x17e) if matches!(bits(word, 16, 7), 16 | 17) => Instruction::of(Control),
        (_, 0x160..=0x17c) => constant(generation, bits(word, 23, 5), operand),
        (_, 0x100..=0x17e) => Instruction::of(Salu),
        (Gfx9, 0x1a7) | (Gfx10 | Gfx11 | Gfx12 | Gfx1250, 0x198 | 0x199) => {
            Instruction::of(packed(generation, word))
        }
        _ => memory::decode(generation, words).unwrap_or(Instruction::of(Valu)),
    }
}
