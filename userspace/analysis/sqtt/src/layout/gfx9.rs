//! The tokens of gfx9. Each is a whole number of 16-bit words, with its type in the low four bits.

use std::ops::RangeInclusive;

use super::field::{Field, PlaceFields, field};
use super::token::Token::*;
use super::token::{Row, Table, build_table, row};
use crate::event::Category;

/// The clock of gfx9 moves in steps of this many cycles, and a token's delta counts such steps.
pub(crate) const CLOCK_STEP: u64 = 4;

pub(crate) const HEADER_MAGIC: Field = field(0, 13);
pub(crate) const HEADER_MAGICS: [u64; 2] = [0, 0x11];
pub(crate) const HEADER_VERSION: Field = field(13, 3);
/// The versions stand for MI200 or older, MI300 and MI350. Real captures from the last two also
/// say 4, so the version does not tell the chip.
pub(crate) const HEADER_VERSIONS: RangeInclusive<u64> = 4..=6;
pub(crate) const HEADER_CU: Field = field(20, 5);
pub(crate) const HEADER_SE: Field = field(26, 6);

const DELTA: Field = field(4, 1);
/// Each row gives a token, its lowest bits, its length in bits, and its delta.
pub(crate) const ROWS: &[Row] = &[
    row(Misc, "0000", 16, field(4, 8)),
    row(Timestamp, "0001", 64, Field::NONE),
    row(Register, "0010", 64, DELTA),
    row(WaveStart, "0011", 32, DELTA),
    row(Other, "0100", 16, DELTA), // wave allocation
    row(ComputeRegister, "0101", 48, DELTA),
    row(WaveEnd, "0110", 16, DELTA),
    row(Other, "0111", 16, DELTA), // event
    row(Other, "1000", 16, DELTA), // compute event
    row(Other, "1001", 16, DELTA), // graphics event
    row(Inst, "1010", 16, DELTA),
    row(NewPc, "1011", 64, DELTA),
    row(ShaderData, "1100", 48, DELTA),
    row(Issue, "1101", 32, DELTA),
    row(Perfmon, "1110", 64, DELTA),
    row(ComputeRegister, "1111", 48, DELTA),
];
pub(crate) static TABLE: Table = build_table(&[ROWS]);

/// The place in a wave-start, wave-end, shader-data or perfmon token.
pub(crate) const PLACE: PlaceFields = PlaceFields {
    array: field(5, 1),
    cu: field(6, 4),
    slot: field(10, 4),
    simd: field(14, 2),
};
/// The place in an inst or new-PC token. These name no CU, since they come from the traced one.
pub(crate) const TRACED_PLACE: PlaceFields = PlaceFields {
    array: Field::NONE,
    cu: Field::NONE,
    slot: field(5, 4),
    simd: field(9, 2),
};

pub(crate) const TIMESTAMP_VALUE: Field = field(16, 48);
/// The address in a new-PC token, in units of 4 bytes.
pub(crate) const NEW_PC_WORDS: Field = field(16, 48);
pub(crate) const SHADER_DATA_VALUE: Field = field(16, 32);

pub(crate) const MISC_KIND: Field = field(13, 3);
/// A misc token of this kind only advances the clock.
pub(crate) const MISC_TIME: u64 = 0;
pub(crate) const MISC_TIME_RESET: u64 = 1;
pub(crate) const MISC_PACKETS_LOST: u64 = 2;
pub(crate) const MISC_CONTEXT_SAVE: u64 = 6;

pub(crate) const REGISTER_PIPE: Field = field(5, 2);
/// The micro engine in a register token is numbered one lower than that in a wave start.
pub(crate) const REGISTER_ME: Field = field(7, 2);
pub(crate) const REGISTER_ADDRESS: Field = field(16, 16);
pub(crate) const REGISTER_VALUE: Field = field(32, 32);
pub(crate) const COMPUTE_REGISTER_ADDRESS: Field = field(9, 7);
pub(crate) const COMPUTE_REGISTER_VALUE: Field = field(16, 32);

/// The queue of a wave start: two bits for the pipe, and the low bit of the micro engine.
pub(crate) const START_QUEUE: Field = field(16, 3);
pub(crate) const START_COUNT: Field = field(22, 7);
/// A wave start with a higher count than this saves or restores a context.
pub(crate) const MAX_START_COUNT: u64 = 64;

pub(crate) const ISSUE_SIMD: Field = field(5, 2);
/// The status of each of the ten wave slots of the SIMD. A status of 0 means nothing happened.
pub(crate) const ISSUE_STATUSES: Field = field(8, 20);
pub(crate) const STATUS_BITS: u32 = 2;
pub(crate) const STATUS_STALLED: u64 = 1;
pub(crate) const STATUS_ISSUED: u64 = 2;
pub(crate) const STATUS_IMMEDIATE: u64 = 3;

pub(crate) const PERFMON_BANK: Field = field(10, 2);
pub(crate) const PERFMON_COUNTS: [Field; 4] =
    [field(12, 13), field(25, 13), field(38, 13), field(51, 13)];

pub(crate) const INST_CLASS: Field = field(11, 5);
pub(crate) const CLASS_SET_PC: usize = 7;
pub(crate) const CLASS_MESSAGE: usize = 15;
pub(crate) const CLASS_TRAP: usize = 29;
/// The classes that repeat a memory instruction after a page fault.
pub(crate) const REPLAY_CLASSES: RangeInclusive<usize> = 19..=24;

/// What the class in an inst token stands for.
#[derive(Clone, Copy)]
pub(crate) struct InstClass {
    pub(crate) category: Category,
    /// How much later than the instruction its inst token is written, in cycles.
    pub(crate) token_delay: u8,
}

const fn class(category: Category, token_delay: u8) -> InstClass {
    InstClass {
        category,
        token_delay,
    }
}

/// The classes by number, with the names that AMD's decoder has for them.
pub(crate) static INST_CLASSES: [InstClass; 32] = [
    class(Category::Smem, 5),    // 0 SMEM_RD
    class(Category::Salu, 5),    // 1 SALU_32
    class(Category::Vmem, 0),    // 2 VMEM_RD
    class(Category::Vmem, 0),    // 3 VMEM_WR
    class(Category::Flat, 0),    // 4 FLAT_WR
    class(Category::Valu, 2),    // 5 VALU_32
    class(Category::Lds, 1),     // 6 LDS
    class(Category::Salu, 0),    // 7 PC
    class(Category::None, 0),    // 8 EXPREQ_GDS
    class(Category::None, 0),    // 9 EXPREQ_GFX
    class(Category::None, 0),    // 10 EXPGNT_PAR_COL
    class(Category::None, 0),    // 11 EXPGNT_POS_GDS
    class(Category::Jump, 1),    // 12 JUMP
    class(Category::Next, 1),    // 13 NEXT
    class(Category::Flat, 0),    // 14 FLAT_RD
    class(Category::Message, 0), // 15 OTHER_MSG
    class(Category::Smem, 5),    // 16 SMEM_WR
    class(Category::Salu, 5),    // 17 SALU_64
    class(Category::Valu, 2),    // 18 VALU_64
    class(Category::Smem, 0),    // 19 SMEM_RD_REPLAY
    class(Category::Smem, 0),    // 20 SMEM_WR_REPLAY
    class(Category::Vmem, 0),    // 21 VMEM_RD_REPLAY
    class(Category::Vmem, 0),    // 22 VMEM_WR_REPLAY
    class(Category::Flat, 0),    // 23 FLAT_WR_REPLAY
    class(Category::Flat, 0),    // 24 FLAT_RD_REPLAY
    class(Category::None, 0),    // 25 FATAL_HALT
    class(Category::None, 0),    // 26 reserved
    class(Category::None, 0),    // 27 reserved
    class(Category::Valu, 2),    // 28 VALU_MAI, a matrix instruction
    class(Category::Context, 0), // 29 GO_TO_TRAP
    class(Category::None, 0),    // 30 unused
    class(Category::None, 0),    // 31 unused
];
