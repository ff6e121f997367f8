//! What the op in an inst token stands for, from gfx10 on.
//!
//! An op gives an instruction's category and its cycles. Instructions of one kind that take more or
//! fewer cycles, such as stores of different widths, mostly have consecutive ops.

use std::ops::RangeInclusive;

use super::rdna::{HEADER_FP64_DERATE, HEADER_FP64_RATE};
use crate::event::Category::{self, *};
use crate::generation::Generation;

/// The widest op field, that of gfx1250, has nine bits.
const OP_COUNT: usize = 1 << 9;

/// The meaning of every op number.
pub(crate) type OpTable = [Op; OP_COUNT];

/// What an op does to its wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// The op is an export or is unknown, and gives no event.
    Nothing,
    /// The wave issues an instruction.
    Issue,
    /// The wave issues a call, a return or an indirect jump. A new-PC token will give the target.
    SetPc,
    /// The wave runs a barrier, which counts as an immediate.
    Barrier,
    /// The wave enters the trap handler.
    EnterTrap,
    /// The wave returns from the trap handler.
    LeaveTrap,
    /// The other SIMD, which shares the memory pipes, uses one. The op belongs to no traced wave.
    OtherSimd,
}

/// What an op stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub(crate) effect: Effect,
    pub(crate) category: Category,
    pub(crate) cycles: u16,
}

/// Consecutive ops with one effect and one category.
struct OpRange {
    numbers: RangeInclusive<usize>,
    first: Op,
    /// How many more cycles each op takes than the one before it.
    cycle_step: u16,
}

/// Describes instructions that all take the same cycles.
const fn fixed(numbers: RangeInclusive<usize>, category: Category, cycles: u16) -> OpRange {
    OpRange {
        numbers,
        first: Op {
            effect: Effect::Issue,
            category,
            cycles,
        },
        cycle_step: 0,
    }
}

/// Describes instructions of which the first takes `cycles`, and each further one a cycle more.
const fn rising(numbers: RangeInclusive<usize>, category: Category, cycles: u16) -> OpRange {
    let mut range = fixed(numbers, category, cycles);
    range.cycle_step = 1;
    range
}

/// Describes instructions of the other SIMD, whose cycles rise as in [`rising`].
const fn other_simd(numbers: RangeInclusive<usize>, category: Category, cycles: u16) -> OpRange {
    let mut range = rising(numbers, category, cycles);
    range.first.effect = Effect::OtherSimd;
    range
}

/// Describes a single op of one cycle that does more than issue.
const fn special(number: usize, effect: Effect, category: Category) -> OpRange {
    let mut range = fixed(number..=number, category, 1);
    range.first.effect = effect;
    range
}

const COMMON: &[OpRange] = &[
    fixed(0..=0, Salu, 1),
    fixed(1..=2, Smem, 1),
    fixed(3..=3, Jump, 1),
    fixed(4..=4, Next, 1),
    special(5, Effect::SetPc, Salu),
    special(6, Effect::EnterTrap, Context),
    fixed(7..=7, Salu, 1),
    fixed(8..=8, Context, 1), // fatal halt
    fixed(9..=9, Message, 1),
    fixed(10..=10, Valu, 1),
    fixed(11..=11, Valu, 4),
    rising(12..=13, Valu, 1),
    fixed(14..=14, Valu, 4),
    fixed(15..=15, Valu, 16),
    fixed(16..=18, Valu, 1),
    special(19, Effect::Barrier, Immediate),
    fixed(41..=41, Lds, 1),   // loads
    rising(42..=46, Lds, 1),  // stores
    rising(47..=48, Vmem, 1), // buffer loads
    rising(49..=54, Vmem, 1), // buffer stores
    rising(55..=66, Vmem, 1), // image samples
    rising(68..=71, Vmem, 1), // image loads
    rising(72..=78, Vmem, 2), // image stores
    rising(103..=104, Bvh, 8),
    rising(105..=106, Bvh, 11),
    fixed(110..=111, Lds, 1), // direct and parameter loads
    fixed(112..=114, Salu, 1),
    special(117, Effect::LeaveTrap, Context),
];

const GFX10_ONLY: &[OpRange] = &[
    rising(30..=34, Flat, 1),
    fixed(35..=35, Vmem, 1),  // global and scratch loads
    rising(36..=40, Vmem, 1), // global and scratch stores
    // AMD's decoder says only that these ops are the other SIMD's. Their order is inferred from
    // that of gfx11. A capture from gfx1030 has 80 to 82 and 90.
    other_simd(80..=84, Lds, 1),
    other_simd(85..=89, Flat, 1),
    other_simd(90..=102, Vmem, 1),
];

const FROM_GFX11: &[OpRange] = &[
    rising(28..=32, Flat, 2),
    rising(33..=34, Vmem, 1), // global and scratch
    rising(35..=40, Vmem, 1), // global and scratch
    other_simd(80..=84, Lds, 1),
    other_simd(85..=89, Flat, 2),
    rising(115..=116, Valu, 1),
    other_simd(119..=119, Lds, 6),
];

const GFX11_ONLY: &[OpRange] = &[other_simd(90..=102, Vmem, 1), fixed(118..=118, Lds, 6)];

const FROM_GFX12: &[OpRange] = &[
    fixed(118..=118, Bvh, 6),
    other_simd(120..=120, Lds, 10),
    fixed(121..=121, Bvh, 10),
    fixed(122..=122, Message, 1),
    fixed(135..=137, Salu, 1),
    fixed(138..=138, Message, 1),
    fixed(140..=140, Valu, 8),  // WMMA
    fixed(141..=141, Valu, 16), // WMMA
    fixed(142..=142, Valu, 32), // WMMA
    fixed(143..=143, Valu, 64), // WMMA
    fixed(150..=151, Smem, 1),
    fixed(152..=152, Salu, 3),
    fixed(153..=153, Valu, 1),
    fixed(155..=155, Salu, 2),
    fixed(156..=156, Salu, 5),
    other_simd(188..=221, Vmem, 1),
    rising(222..=255, Vmem, 1),
];

const GFX1250_ONLY: &[OpRange] = &[
    fixed(16..=16, Valu, 32),
    fixed(17..=17, Valu, 8),
    rising(26..=27, Flat, 1),
    fixed(157..=159, Vmem, 1),
    fixed(160..=161, Vmem, 2),
    fixed(162..=162, Vmem, 3),
    fixed(163..=163, Vmem, 5),
    fixed(170..=171, Vmem, 1),
    fixed(173..=173, Lds, 1),
    fixed(174..=174, Message, 1),
    fixed(175..=187, Valu, 1),
];

/// Describes the two FP64 ops of gfx12 and later, whose cycles are in the stream's header.
fn fp64_ops(header_bits: u64) -> [OpRange; 2] {
    let cycles = 1 << HEADER_FP64_RATE.get(header_bits).saturating_sub(1);
    let derated_cycles = cycles << HEADER_FP64_DERATE.get(header_bits);
    [
        fixed(146..=146, Valu, cycles),
        fixed(147..=147, Valu, derated_cycles),
    ]
}

/// Builds the table of ops for a stream with this header.
pub(crate) fn op_table(generation: Generation, header_bits: u64) -> OpTable {
    let fp64 = fp64_ops(header_bits);
    // A later list overrides an earlier one.
    let lists: &[&[OpRange]] = match generation {
        Generation::Gfx9 => &[],
        Generation::Gfx10 => &[COMMON, GFX10_ONLY],
        Generation::Gfx11 => &[COMMON, FROM_GFX11, GFX11_ONLY],
        Generation::Gfx12 => &[COMMON, FROM_GFX11, FROM_GFX12, &fp64],
        Generation::Gfx1250 => &[COMMON, FROM_GFX11, FROM_GFX12, &fp64, GFX1250_ONLY],
    };
    let unknown = Op {
        effect: Effect::Nothing,
        category: Category::None,
        cycles: 0,
    };
    let mut table = [unknown; OP_COUNT];
    for range in lists.iter().copied().flatten() {
        let mut op = range.first;
        for number in range.numbers.clone() {
            table[number] = op;
            op.cycles += range.cycle_step;
        }
    }
    table
}
