//! Memory instructions, and the counters that they raise.

use super::{Class, Counter, Instruction, bits};
use crate::Generation::{self, *};

/// What a memory instruction does, as far as the counters go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Uncounted,
    Counted(Counter),
    /// It is a load if it returns the old value, or else a store.
    Atomic,
}

pub(super) const LOAD: Access = Access::Counted(Counter::Load);
pub(super) const STORE: Access = Access::Counted(Counter::Store);

pub(super) fn instruction(
    generation: Generation,
    class: Class,
    access: Access,
    returns: bool,
) -> Instruction {
    let counter = match access {
        Access::Uncounted => return Instruction::of(class),
        Access::Counted(counter) => counter,
        Access::Atomic if returns => Counter::Load,
        Access::Atomic => Counter::Store,
    };
    Instruction::raising(
        class,
        &[
            counter,
            if class == Class::Flat {
                Counter::Lds
            } else {
                counter
            },
        ],
        generation,
    )
}

/// Flat, global, scratch and untyped buffer instructions share their opcodes.
fn plain(generation: Generation, op: u32) -> Access {
    match (generation, op) {
        (Gfx9, _) => LOAD,
        (Gfx10, 4..=7 | 23..=31 | 39 | 132..=135) => STORE,
        (Gfx10, 48..=96) => Access::Atomic,
        (Gfx10, 113 | 114) | (Gfx11, 43 | 44) | (Gfx1250, 93) => Access::Uncounted,
        (Gfx10, _) => LOAD,
        (_, 4..=7 | 12..=15 | 24..=29 | 36 | 37 | 39 | 41 | 44 | 79 | 84) => STORE,
        (Gfx1250, 95..=102 | 106..=109) => Access::Counted(Counter::Async),
        (Gfx1250, 103..=105 | 112..=116) | (_, 83 | 87 | 88) => LOAD,
        (_, 51..=127) => Access::Atomic,
        (_, 128..) => typed(op),
        _ => LOAD,
    }
}

fn typed(op: u32) -> Access {
    if op & 4 == 0 { LOAD } else { STORE }
}

fn image(generation: Generation, op: u32) -> (Class, Access) {
    let access = match (generation, op) {
        (Gfx9, _) => LOAD,
        (Gfx10, 230 | 231) => return (Class::Bvh, Access::Counted(Counter::Bvh)),
        (Gfx10, 8..=11) => STORE,
        (Gfx10, 15..=31) => Access::Atomic,
        (Gfx10, _) => LOAD,
        (_, 25 | 26) | (Gfx12, 128 | 129) => return (Class::Bvh, Access::Counted(Counter::Bvh)),
        (_, 6..=9) => STORE,
        (_, 10..=22) | (Gfx12, 131..=135) => Access::Atomic,
        (Gfx1250, 196 | 197) => Access::Counted(Counter::Tensor),
        _ => LOAD,
    };
    (Class::Vmem, access)
}

/// The instruction, if it uses memory or exports.
pub(super) fn decode(generation: Generation, [word, second]: [u32; 2]) -> Option<Instruction> {
    let field = |first, count| bits(word, first, count);
    let segment = |segment| {
        if segment == 0 {
            Class::Flat
        } else {
            Class::Vmem
        }
    };
    let is_new = generation >= Gfx12;
    let ((class, access), returns) = match (generation, field(26, 6)) {
        (Gfx9, 0x30) => ((Class::Smem, Access::Counted(Counter::Scalar)), 0),
        (Gfx9, 0x31) | (_, 0x3e) => ((Class::Export, Access::Counted(Counter::Export)), 0),
        (_, 0x3d) if is_new && matches!(field(13, 6), 36..=40) => {
            ((Class::Smem, Access::Uncounted), 0)
        }
        (_, 0x3d) => ((Class::Smem, Access::Counted(Counter::Scalar)), 0),
        (_, 0x36) => ((Class::Lds, Access::Counted(Counter::Lds)), 0),
        (_, 0x33) if generation >= Gfx11 && field(24, 2) == 2 => {
            ((Class::Lds, Access::Counted(Counter::Export)), 0)
        }
        (Gfx9 | Gfx10, 0x37) => (
            (segment(field(14, 2)), plain(generation, field(18, 7))),
            field(16, 1),
        ),
        (Gfx11, 0x37) => (
            (segment(field(16, 2)), plain(generation, field(18, 7))),
            field(14, 1),
        ),
        (_, 0x3b) if is_new => (
            (segment(field(24, 2)), plain(generation, field(14, 8))),
            bits(second, 20, 1),
        ),
        (_, 0x31) if is_new && field(14, 8) == 127 => return Some(Instruction::of(Class::Silent)),
        (_, 0x31) if is_new => (
            (Class::Vmem, plain(generation, field(14, 8))),
            bits(second, 20, 1),
        ),
        (_, 0x38) => ((Class::Vmem, plain(generation, field(18, 8))), field(14, 1)),
        (_, 0x3a) => (
            (
                Class::Vmem,
                typed(field(if generation == Gfx10 { 16 } else { 15 }, 3)),
            ),
            0,
        ),
        (Gfx9 | Gfx10, 0x3c) => (
            image(generation, field(18, 7) | (field(0, 1) << 7)),
            field(13, 1),
        ),
        (Gfx11, 0x3c) => (image(generation, field(18, 8)), field(14, 1)),
        (_, 0x34) if is_new => (image(generation, field(14, 8)), bits(second, 20, 1)),
        (_, 0x39) if is_new => ((Class::Vmem, Access::Counted(Counter::Sample)), 0),
        _ => return None,
    };
    Some(instruction(generation, class, access, returns != 0))
}
