//! Classifies memory instructions and exports, and finds the wait counters that they raise.

use super::encoding::bits;
use super::instruction::{Class, Counter, Instruction};
use crate::generation::Generation::{self, *};

const LOAD: Option<Counter> = Some(Counter::Load);
const STORE: Option<Counter> = Some(Counter::Store);

/// Describes a memory instruction that raises `counter`, or no counter at all.
pub(super) fn memory_instruction(
    generation: Generation,
    class: Class,
    counter: Option<Counter>,
) -> Instruction {
    let Some(counter) = counter else {
        return Instruction::of_class(class);
    };
    let instruction = Instruction::of_class(class).raising(counter, generation);
    if class == Class::Flat {
        // The address may turn out to be in the LDS, so the instruction raises that counter too.
        instruction.raising(Counter::Lds, generation)
    } else {
        instruction
    }
}

/// Returns the counter of an atomic: it counts as a load if it returns the old value.
pub(super) fn atomic_counter(returns_value: bool) -> Counter {
    if returns_value {
        Counter::Load
    } else {
        Counter::Store
    }
}

/// Classifies the instruction that starts with these two words, if it accesses memory or exports.
pub(super) fn classify(generation: Generation, first: u32, second: u32) -> Option<Instruction> {
    let from_gfx12 = generation >= Gfx12;
    let (class, counter) = match (generation, bits(first, 26, 6)) {
        // SMEM, of which s_prefetch_* is not counted
        (_, 0x3d) if from_gfx12 && matches!(bits(first, 13, 6), 36..=40) => (Class::Smem, None),
        (Gfx9, 0x30) | (_, 0x3d) => (Class::Smem, Some(Counter::Scalar)),
        // EXP
        (Gfx9, 0x31) | (_, 0x3e) => (Class::Export, Some(Counter::Export)),
        // DS
        (_, 0x36) => (Class::Lds, Some(Counter::Lds)),
        // LDSDIR, for parameter loads and direct loads
        (_, 0x33) if generation >= Gfx11 && bits(first, 24, 2) == 2 => {
            (Class::Lds, Some(Counter::Export))
        }
        // VBUFFER's buffer_nop
        (_, 0x31) if from_gfx12 && bits(first, 14, 8) == 127 => (Class::Silent, None),
        // MTBUF
        (Gfx10, 0x3a) => (Class::Vmem, format_counter(bits(first, 16, 3))),
        (_, 0x3a) => (Class::Vmem, format_counter(bits(first, 15, 3))),
        // VSAMPLE
        (_, 0x39) if from_gfx12 => (Class::Vmem, Some(Counter::Sample)),
        _ => return Some(VectorOp::decode(generation, first, second)?.classify(generation)),
    };
    Some(memory_instruction(generation, class, counter))
}

/// Returns the counter of a buffer instruction that converts formats.
fn format_counter(op: u32) -> Option<Counter> {
    let is_store = op & 4 != 0;
    if is_store { STORE } else { LOAD }
}

/// The kinds of vector memory instruction whose opcodes include atomics.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Flat,
    /// Global, scratch and untyped buffer instructions, which share their opcodes with `Flat`.
    GlobalOrBuffer,
    Image,
}

impl Family {
    /// Decodes the segment field of the FLAT encoding, which also holds global and scratch.
    fn of_segment(segment: u32) -> Self {
        if segment == 0 {
            Self::Flat
        } else {
            Self::GlobalOrBuffer
        }
    }
}

/// The fields of a vector memory instruction that decide its counter.
struct VectorOp {
    family: Family,
    op: u32,
    /// Whether the instruction returns the old value, if it is an atomic.
    returns_value: bool,
}

impl VectorOp {
    fn decode(generation: Generation, first: u32, second: u32) -> Option<Self> {
        let field = |start, count| bits(first, start, count);
        let vector_op = |family, op, return_bit| Self {
            family,
            op,
            returns_value: return_bit != 0,
        };
        let gfx12_return_bit = bits(second, 20, 1);
        Some(match (generation, field(26, 6)) {
            // FLAT, later VFLAT
            (Gfx9 | Gfx10, 0x37) => {
                vector_op(Family::of_segment(field(14, 2)), field(18, 7), field(16, 1))
            }
            (Gfx11, 0x37) => {
                vector_op(Family::of_segment(field(16, 2)), field(18, 7), field(14, 1))
            }
            (Gfx12 | Gfx1250, 0x3b) => {
                let family = Family::of_segment(field(24, 2));
                vector_op(family, field(14, 8), gfx12_return_bit)
            }
            // MUBUF, later VBUFFER
            (_, 0x38) => vector_op(Family::GlobalOrBuffer, field(18, 8), field(14, 1)),
            (Gfx12 | Gfx1250, 0x31) => {
                vector_op(Family::GlobalOrBuffer, field(14, 8), gfx12_return_bit)
            }
            // MIMG, later VIMAGE
            (Gfx9 | Gfx10, 0x3c) => {
                let op = field(18, 7) | (field(0, 1) << 7);
                vector_op(Family::Image, op, field(13, 1))
            }
            (Gfx11, 0x3c) => vector_op(Family::Image, field(18, 8), field(14, 1)),
            (Gfx12 | Gfx1250, 0x34) => vector_op(Family::Image, field(14, 8), gfx12_return_bit),
            _ => return None,
        })
    }

    fn classify(&self, generation: Generation) -> Instruction {
        let counter = match self.family {
            // gfx9 has one counter for all vector memory.
            _ if generation == Gfx9 => LOAD,
            Family::Image => self.image_counter(generation),
            Family::Flat | Family::GlobalOrBuffer => self.untyped_counter(generation),
        };
        let class = if counter == Some(Counter::Bvh) {
            Class::Bvh
        } else if self.family == Family::Flat {
            Class::Flat
        } else {
            Class::Vmem
        };
        memory_instruction(generation, class, counter)
    }

    fn untyped_counter(&self, generation: Generation) -> Option<Counter> {
        let atomic = Some(atomic_counter(self.returns_value));
        match (generation, self.op) {
            (Gfx10, 4..=7 | 23..=31 | 39 | 132..=135) => STORE,
            (Gfx10, 48..=96) => atomic,
            (Gfx10, 113 | 114) | (Gfx11, 43 | 44) => None, // buffer_gl0_inv, buffer_gl1_inv
            (Gfx10, _) => LOAD,
            (Gfx1250, 93) => None, // global_prefetch
            (_, 4..=7 | 12..=15 | 24..=29 | 36 | 37 | 39 | 41 | 84) => STORE,
            (_, 44 | 79) => STORE, // global_wb, global_wbinv
            (Gfx1250, 95..=102 | 106..=109) => Some(Counter::Async),
            // These loads have opcodes among those of the atomics.
            (Gfx1250, 103..=105 | 112..=116) | (_, 83 | 87 | 88) => LOAD,
            (_, 51..=127) => atomic,
            (_, 128..) => format_counter(self.op),
            _ => LOAD,
        }
    }

    fn image_counter(&self, generation: Generation) -> Option<Counter> {
        let atomic = Some(atomic_counter(self.returns_value));
        match (generation, self.op) {
            (Gfx10, 230 | 231) => Some(Counter::Bvh),
            (Gfx10, 8..=11) => STORE,
            (Gfx10, 15..=31) => atomic,
            (Gfx10, _) => LOAD,
            (_, 25 | 26) | (Gfx12, 128 | 129) => Some(Counter::Bvh),
            (_, 6..=9) => STORE,
            (_, 10..=22) | (Gfx12, 131..=135) => atomic,
            (Gfx1250, 196 | 197) => Some(Counter::Tensor),
            _ => LOAD,
        }
    }
}
