//! The ops of inst tokens, from gfx10 on.

use std::ops::RangeInclusive;

use super::rdna::{HEADER_FP64_DERATE, HEADER_FP64_RATE};
use crate::Category::{self, *};
use crate::{Generation, Header};

pub(crate) const SET_PC: usize = 5;
pub(crate) const COUNT: usize = 512;

/// What an op does to its wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Nothing,
    Issue,
    SetPc,
    /// It is a barrier, and counts as an immediate.
    Barrier,
    Trap,
    Return,
    /// It is the other SIMD's.
    Elsewhere,
}

/// What an op stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub(crate) effect: Effect,
    pub(crate) category: Category,
    pub(crate) cycles: u16,
}

/// Ops whose cycles start at a number and rise by a step.
type Run = (RangeInclusive<usize>, Effect, Category, u16, u16);

const fn same(ops: RangeInclusive<usize>, category: Category, cycles: u16) -> Run {
    (ops, Effect::Issue, category, cycles, 0)
}

const fn rising(ops: RangeInclusive<usize>, category: Category, first: u16) -> Run {
    (ops, Effect::Issue, category, first, 1)
}

const fn elsewhere(ops: RangeInclusive<usize>, category: Category, first: u16) -> Run {
    (ops, Effect::Elsewhere, category, first, 1)
}

const fn special(op: usize, effect: Effect, category: Category) -> Run {
    (op..=op, effect, category, 1, 0)
}

#[rustfmt::skip]
const COMMON: &[Run] = &[
    same(0..=0, Salu, 1), same(1..=2, Smem, 1), same(3..=3, Jump, 1), same(4..=4, Next, 1),
    special(SET_PC, Effect::SetPc, Salu), special(6, Effect::Trap, Context), same(7..=7, Salu, 1),
    same(8..=8, Context, 1), same(9..=9, Message, 1),
    same(10..=10, Valu, 1), same(11..=11, Valu, 4), rising(12..=13, Valu, 1), same(14..=14, Valu, 4),
    same(15..=15, Valu, 16), same(16..=18, Valu, 1), special(19, Effect::Barrier, Immediate),
    same(41..=41, Lds, 1), rising(42..=46, Lds, 1),
    rising(47..=48, Vmem, 1), rising(49..=54, Vmem, 1), // buffers
    rising(55..=66, Vmem, 1), rising(68..=71, Vmem, 1), rising(72..=78, Vmem, 2), // images
    rising(103..=104, Bvh, 8), rising(105..=106, Bvh, 11), same(110..=111, Lds, 1), same(112..=114, Salu, 1),
    special(117, Effect::Return, Context),
];
#[rustfmt::skip]
const GFX10: &[Run] = &[
    rising(30..=34, Flat, 1), same(35..=35, Vmem, 1), rising(36..=40, Vmem, 1),
    // These are the other SIMD's, in gfx11's order. A capture from gfx1030 has 80 to 82 and 90.
    elsewhere(80..=84, Lds, 1), elsewhere(85..=89, Flat, 1), elsewhere(90..=102, Vmem, 1),
];
#[rustfmt::skip]
const GFX11_ON: &[Run] = &[
    rising(28..=32, Flat, 2), rising(33..=34, Vmem, 1), rising(35..=40, Vmem, 1),
    elsewhere(80..=84, Lds, 1), elsewhere(85..=89, Flat, 2), rising(115..=116, Valu, 1), elsewhere(119..=119, Lds, 6),
];
const GFX11: &[Run] = &[elsewhere(90..=102, Vmem, 1), same(118..=118, Lds, 6)];
#[rustfmt::skip]
const GFX12_ON: &[Run] = &[
    same(118..=118, Bvh, 6), elsewhere(120..=120, Lds, 10), same(121..=121, Bvh, 10), same(122..=122, Message, 1),
    same(135..=137, Salu, 1), same(138..=138, Message, 1),
    same(140..=140, Valu, 8), same(141..=141, Valu, 16), same(142..=142, Valu, 32), same(143..=143, Valu, 64),
    same(150..=151, Smem, 1), same(152..=152, Salu, 3), same(153..=153, Valu, 1), same(155..=155, Salu, 2),
    same(156..=156, Salu, 5), elsewhere(188..=221, Vmem, 1), rising(222..=255, Vmem, 1),
];
#[rustfmt::skip]
const GFX1250: &[Run] = &[
    same(16..=16, Valu, 32), same(17..=17, Valu, 8), rising(26..=27, Flat, 1), same(157..=159, Vmem, 1),
    same(160..=161, Vmem, 2), same(162..=162, Vmem, 3), same(163..=163, Vmem, 5), same(170..=171, Vmem, 1),
    same(173..=173, Lds, 1), same(174..=174, Message, 1), same(175..=187, Valu, 1),
];

/// The ops of a stream.
pub(crate) fn table(header: &Header) -> [Op; COUNT] {
    let fp64 = 1 << HEADER_FP64_RATE.get(header.bits).saturating_sub(1);
    let fp64 = [
        same(146..=146, Valu, fp64),
        same(147..=147, Valu, fp64 << HEADER_FP64_DERATE.get(header.bits)),
    ];
    let lists: &[&[Run]] = match header.generation {
        Generation::Gfx9 => &[],
        Generation::Gfx10 => &[COMMON, GFX10],
        Generation::Gfx11 => &[COMMON, GFX11_ON, GFX11],
        Generation::Gfx12 => &[COMMON, GFX11_ON, GFX12_ON, &fp64],
        Generation::Gfx1250 => &[COMMON, GFX11_ON, GFX12_ON, &fp64, GFX1250],
    };
    let mut ops = [Op {
        effect: Effect::Nothing,
        category: None,
        cycles: 0,
    }; COUNT];
    for (numbers, effect, category, first, step) in lists.iter().copied().flatten().cloned() {
        (0..).zip(numbers).for_each(|(index, op)| {
            ops[op] = Op {
                effect,
                category,
                cycles: first + step * index,
            }
        });
    }
    ops
}
