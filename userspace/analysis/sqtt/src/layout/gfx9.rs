//! The tokens of gfx9. Each delta counts four cycles.

use super::Token::*;
use super::{Entry, Field, PlaceFields, Row, row, table};
use crate::Category;

pub(crate) const HEADER_MAGIC: Field = Field(0, 13);
pub(crate) const HEADER_VERSION: Field = Field(13, 3);
pub(crate) const HEADER_CU: Field = Field(20, 5);
pub(crate) const HEADER_SE: Field = Field(26, 6);

const DELTA: Field = Field(4, 1);
pub(crate) const ROWS: &[Row] = &[
    row(Misc, "0000", 16, Field(4, 8)),
    row(Timestamp, "0001", 64, Field::NONE),
    row(Register, "0010", 64, DELTA),
    row(WaveStart, "0011", 32, DELTA),
    row(Other, "0100", 16, DELTA), // wave allocation
    row(ComputeRegister, "0101", 48, DELTA),
    row(WaveEnd, "0110", 16, DELTA),
    row(Other, "0111", 16, DELTA), // three kinds of event
    row(Other, "1000", 16, DELTA),
    row(Other, "1001", 16, DELTA),
    row(Inst, "1010", 16, DELTA),
    row(NewPc, "1011", 64, DELTA),
    row(ShaderData, "1100", 48, DELTA),
    row(Issue, "1101", 32, DELTA),
    row(Perfmon, "1110", 64, DELTA),
    row(ComputeRegister, "1111", 48, DELTA),
];
pub(crate) static TABLE: [Entry; 256] = table(&[ROWS]);

pub(crate) const PLACE: PlaceFields = PlaceFields {
    array: Field(5, 1),
    cu: Field(6, 4),
    slot: Field(10, 4),
    simd: Field(14, 2),
};
/// Of an inst or new-PC token, which are always on the traced CU.
pub(crate) const LANE: PlaceFields = PlaceFields {
    array: Field::NONE,
    cu: Field::NONE,
    slot: Field(5, 4),
    simd: Field(9, 2),
};
pub(crate) const INST_CLASS: Field = Field(11, 5);
/// A timestamp, or an address divided by 4.
pub(crate) const WIDE_VALUE: Field = Field(16, 48);
pub(crate) const DATA_VALUE: Field = Field(16, 32);

pub(crate) const MISC_KIND: Field = Field(13, 3);
pub(crate) const TIME_RESET: u64 = 1;
pub(crate) const PACKETS_LOST: u64 = 2;
pub(crate) const CONTEXT_SAVE: u64 = 6;

pub(crate) const REGISTER_PIPE: Field = Field(5, 2);
/// It is one less than a wave's.
pub(crate) const REGISTER_ME: Field = Field(7, 2);
pub(crate) const REGISTER_ADDRESS: Field = Field(16, 16);
pub(crate) const REGISTER_VALUE: Field = Field(32, 32);
pub(crate) const COMPUTE_ADDRESS: Field = Field(9, 7);

/// The pipe, and the low bit of `me`.
pub(crate) const START_QUEUE: Field = Field(16, 3);
/// Over 64, it means a context save or restore.
pub(crate) const START_COUNT: Field = Field(22, 7);

pub(crate) const ISSUE_SIMD: Field = Field(5, 2);
/// Two bits for each slot.
pub(crate) const ISSUE_SLOTS: Field = Field(8, 20);
pub(crate) const STALLED: u64 = 1;
pub(crate) const ISSUED: u64 = 2;
pub(crate) const IMMEDIATE: u64 = 3;

pub(crate) const PERFMON_BANK: Field = Field(10, 2);
pub(crate) const PERFMON_COUNTS: [Field; 4] =
    [Field(12, 13), Field(25, 13), Field(38, 13), Field(51, 13)];

pub(crate) const SET_PC: usize = 7;
pub(crate) const MESSAGE: usize = 15;
pub(crate) const TRAP: usize = 29;
/// The classes that repeat an instruction after a page fault.
pub(crate) const REPLAYS: std::ops::RangeInclusive<usize> = 19..=24;

/// For each class of an inst token: its category, and by how many quarter steps the token is late.
pub(crate) static CLASSES: [(Category, u8); 32] = {
    use Category::*;
    let known: [(&[usize], Category, u8); 14] = [
        (&[MESSAGE], Message, 0),
        (&[0, 16], Smem, 5),
        (&[1, 17], Salu, 5),
        (&[2, 3], Vmem, 0),
        (&[4, 14], Flat, 0),
        (&[5, 18, 28], Valu, 2),
        (&[6], Lds, 1),
        (&[SET_PC], Salu, 0),
        (&[12], Jump, 1),
        (&[13], Next, 1),
        (&[TRAP], Context, 0),
        (&[19, 20], Smem, 0),
        (&[21, 22], Vmem, 0),
        (&[23, 24], Flat, 0),
    ];
    let (mut classes, mut row) = ([(None, 0); 32], 0);
    while row < known.len() {
        let ((numbers, category, late), mut at) = (known[row], 0);
        while at < numbers.len() {
            classes[numbers[at]] = (category, late);
            at += 1;
        }
        row += 1;
    }
    classes
};
