//! The tokens of gfx10 and later. Each is a whole number of nibbles, with the low nibble first.
//!
//! gfx11 is given in full, and every other generation restates only what differs.

use std::ops::RangeInclusive;

use super::field::{Field, PlaceFields, field};
use super::token::Token::*;
use super::token::{Row, Table, build_table, row};
use crate::generation::Generation;

/// A stream starts with a token whose [`HEADER_TYPE`] has this value.
pub(crate) const HEADER_TOKEN: u64 = 0x11;
pub(crate) const HEADER_TYPE: Field = field(0, 7);
pub(crate) const HEADER_VERSION: Field = field(7, 6);
pub(crate) const HEADER_TARGET: PlaceFields = PlaceFields {
    simd: field(13, 2),
    cu: field(15, 3),
    array: field(19, 1),
    slot: Field::NONE,
};
/// From gfx12 on, an FP64 instruction takes 2^(rate - 1) cycles.
pub(crate) const HEADER_FP64_RATE: Field = field(28, 3);
/// A derated FP64 instruction takes 2^derate times as long.
pub(crate) const HEADER_FP64_DERATE: Field = field(33, 3);
/// From gfx12 on, this flag means that `s_barrier_wait` may leave no token.
pub(crate) const HEADER_SILENT_BARRIERS: Field = field(59, 1);

/// Each row gives a token, its lowest bits, its length in bits, and its delta in cycles.
const GFX11_ROWS: &[Row] = &[
    row(Padding, "0000", 4, Field::NONE),
    row(Inst, "010", 20, field(4, 3)),
    row(Valu, "011", 12, field(3, 3)),
    row(Immediate, "1101", 12, field(4, 3)),
    row(ImmediateMask, "00100", 24, field(5, 3)),
    row(Ready, "10100", 24, field(5, 3)),
    row(AluExec, "1110", 8, field(4, 2)),
    row(VmemExec, "1111", 8, field(4, 2)),
    row(WaveStart, "01100", 32, field(5, 2)),
    row(LongWaveStart, "11100", 48, field(5, 2)),
    row(Other, "00101", 20, field(5, 3)), // wave allocation
    row(WaveEnd, "10101", 20, field(5, 3)),
    row(NewPc, "0100001", 64, field(8, 3)),
    row(ShaderData, "00110", 52, field(5, 3)),
    row(ShortShaderData, "10110", 28, field(5, 3)),
    row(ShortTime, "1000", 8, field(4, 4)),
    row(Timestamp, "0000001", 48, Field::NONE),
    row(Misc, "1010001", 24, field(7, 9)),
    row(Other, "01100001", 24, field(8, 3)), // event
    row(Other, "11100001", 32, field(8, 3)), // long event
    row(Register, "1001", 64, field(4, 3)),
    row(Initiator, "1110001", 64, field(7, 3)),
    row(Utilization, "0110001", 48, field(7, 2)),
    row(Other, "0010001", 64, Field::NONE), // header
];
const GFX10_ROWS: &[Row] = &[
    row(Timestamp, "0000001", 64, Field::NONE),
    row(Utilization, "0110001", 64, field(7, 2)),
];
const GFX12_ROWS: &[Row] = &[
    row(Inst, "010", 20, field(3, 3)),
    row(LongWaveStart, "11100", 40, field(5, 2)),
    row(Other, "00101", 24, field(5, 3)), // wave allocation
    row(NewPc, "0100001", 72, field(8, 3)),
    row(ShaderData, "0000110", 56, field(7, 3)),
    row(ShortShaderData, "1000110", 32, field(7, 3)),
    row(Other, "1100110", 24, field(7, 3)), // lane count
    row(Other, "010110", 48, field(6, 3)),  // another lane count
    row(Timestamp, "0000001", 64, Field::NONE),
];
const GFX1250_ROWS: &[Row] = &[
    row(Padding, "0000", 8, Field::NONE),
    row(Inst, "0010", 24, field(4, 2)),
    row(Valu, "011", 8, Field::NONE),
    row(Immediate, "1101", 16, field(7, 3)),
    row(WaveEnd, "1000001", 24, field(7, 3)),
    row(Other, "00100110", 24, field(8, 2)), // LDS set-up
    row(Other, "10100110", 16, field(8, 8)), // medium time
    row(Misc, "1010001", 24, field(7, 3)),
    row(ShortTime, "1110", 8, field(4, 4)),
];

/// The cycles that a short-time token adds to the clock besides its delta.
pub(crate) const SHORT_TIME_BIAS: u64 = 4;
/// In a ready or immediate-mask token, a bit for each wave slot that the token applies to.
pub(crate) const SLOT_MASK: Field = field(8, 16);
pub(crate) const NEW_PC_SLOT: Field = field(11, 5);
/// A short shader-data token has only these bits of [`Layout::shader_data_value`].
pub(crate) const SHORT_SHADER_DATA_MASK: u32 = 0xff;

pub(crate) const ALU_EXEC_SALU: Field = field(6, 1);
pub(crate) const ALU_EXEC_VALU: Field = field(7, 1);
/// If this flag is clear, the token is about the LDS.
pub(crate) const VMEM_EXEC_IS_VMEM: Field = field(7, 1);

pub(crate) const START_COUNT: Field = field(25, 7);
/// A wave start with one of these counts starts no wave. Some of the counts save a context, some
/// restore one, and the rest are ignored.
pub(crate) const CONTEXT_COUNTS: RangeInclusive<u64> = 66..=89;
pub(crate) const SAVE_COUNTS: [u64; 4] = [66, 67, 70, 71];
pub(crate) const RESTORE_COUNTS: [u64; 6] = [68, 69, 72, 73, 74, 75];
/// From gfx12 on, bytes with this flag after a long wave start are part of that token.
pub(crate) const START_EXTENSION: Field = field(0, 1);

pub(crate) const MISC_CONTEXT_SAVE: Field = field(19, 1);

/// The queue of a register write: two bits for the pipe, and the low bit of the micro engine.
pub(crate) const REGISTER_QUEUE: Field = field(7, 3);
pub(crate) const REGISTER_IS_COMPUTE: Field = field(15, 1);
pub(crate) const REGISTER_ADDRESS: Field = field(16, 16);
pub(crate) const REGISTER_VALUE: Field = field(32, 32);

pub(crate) const INITIATOR_QUEUE: Field = field(14, 3);
/// Two bits for the type of the initiator, and the lowest bit of its value.
pub(crate) const INITIATOR_KIND: Field = field(18, 3);
/// A dispatch has type 2, and the lowest bit of its value set.
pub(crate) const INITIATOR_DISPATCH: u64 = 0b110;

/// On gfx1250, a valu token has only this code. It stands for a delta and for a wave slot.
pub(crate) const VALU_CODE: Field = field(4, 4);
/// The delta of each code.
pub(crate) const VALU_CODE_DELTA: [u8; 16] = [1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 1, 2];
/// The wave slot of each code, as a rank among the slots that issued vector instructions last.
pub(crate) const VALU_CODE_RANK: [u8; 16] = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4];
/// The ops of inst tokens that also count for that rank.
pub(crate) const RANKED_OPS: RangeInclusive<u64> = 10..=14;

/// What differs between the tokens of the generations.
pub(crate) struct Layout {
    pub(crate) generation: Generation,
    /// The values of [`HEADER_VERSION`] that stand for this generation.
    pub(crate) header_versions: RangeInclusive<u64>,
    /// The rows of the tokens. A later list overrides an earlier one.
    pub(crate) rows: &'static [&'static [Row]],
    /// Whether a ready token is written one cycle after the wave became ready.
    pub(crate) has_late_ready: bool,
    /// Whether the token of a barrier marks the wave's arrival there, and not its release.
    pub(crate) has_early_barrier: bool,

    pub(crate) inst_slot: Field,
    pub(crate) inst_op: Field,
    pub(crate) valu_slot: Field,
    pub(crate) immediate_slot: Field,
    pub(crate) start_place: PlaceFields,
    /// Two bits for the pipe, and one for the micro engine.
    pub(crate) start_queue: Field,
    pub(crate) end_place: PlaceFields,
    /// The address in a new-PC token, in units of 4 bytes.
    pub(crate) new_pc_words: Field,
    pub(crate) shader_data_place: PlaceFields,
    /// A shader-data token with this flag is ignored.
    pub(crate) shader_data_invalid: Field,
    pub(crate) shader_data_value: Field,
    pub(crate) misc_spm_sample: Field,
    pub(crate) misc_packets_lost: Field,
    /// A delta for the shader clock, or a reading of the realtime clock.
    pub(crate) timestamp_value: Field,
    /// Only gfx10 marks a delta as such. To the decoder, every timestamp but realtime is a delta.
    pub(crate) timestamp_is_delta: Field,
    pub(crate) timestamp_is_realtime: Field,
    pub(crate) timestamp_packets_lost: Field,
}

/// Describes a place whose array bit is followed at once by the SIMD and then the WGP.
const fn place(array_bit: u8, wgp_width: u8, slot_bit: u8) -> PlaceFields {
    PlaceFields {
        array: field(array_bit, 1),
        simd: field(array_bit + 1, 2),
        cu: field(array_bit + 3, wgp_width),
        slot: field(slot_bit, 5),
    }
}

const GFX11: Layout = Layout {
    generation: Generation::Gfx11,
    header_versions: 3..=3,
    rows: &[GFX11_ROWS],
    has_late_ready: true,
    has_early_barrier: true,
    inst_slot: field(8, 5),
    inst_op: field(13, 7),
    valu_slot: field(7, 5),
    immediate_slot: field(7, 5),
    start_place: place(7, 3, 13),
    start_queue: field(21, 3),
    end_place: place(8, 3, 15),
    new_pc_words: field(16, 46),
    shader_data_place: place(8, 3, 15),
    shader_data_invalid: field(14, 1),
    shader_data_value: field(20, 32),
    misc_spm_sample: field(16, 1),
    misc_packets_lost: Field::NONE,
    timestamp_value: field(12, 36),
    timestamp_is_delta: Field::NONE,
    timestamp_is_realtime: field(9, 1),
    timestamp_packets_lost: field(8, 1),
};

const GFX10: Layout = Layout {
    generation: Generation::Gfx10,
    header_versions: 1..=2,
    rows: &[GFX11_ROWS, GFX10_ROWS],
    misc_spm_sample: Field::NONE,
    misc_packets_lost: field(16, 1),
    timestamp_value: field(16, 48),
    timestamp_is_delta: field(14, 1),
    timestamp_is_realtime: field(15, 1),
    timestamp_packets_lost: Field::NONE,
    ..GFX11
};

const GFX12: Layout = Layout {
    generation: Generation::Gfx12,
    header_versions: 4..=4,
    rows: &[GFX11_ROWS, GFX12_ROWS],
    has_late_ready: false,
    has_early_barrier: false,
    inst_slot: field(7, 5),
    inst_op: field(12, 8),
    start_place: place(7, 4, 15),
    start_queue: field(20, 3),
    end_place: place(8, 4, 15),
    new_pc_words: field(16, 55),
    shader_data_place: place(10, 4, 17),
    shader_data_invalid: Field::NONE,
    shader_data_value: field(22, 32),
    timestamp_value: field(12, 52),
    timestamp_is_realtime: field(7, 1),
    ..GFX11
};

const GFX1250: Layout = Layout {
    generation: Generation::Gfx1250,
    header_versions: 5..=5,
    rows: &[GFX11_ROWS, GFX12_ROWS, GFX1250_ROWS],
    inst_op: field(12, 9),
    immediate_slot: field(10, 5),
    end_place: place(10, 4, 17),
    ..GFX12
};

/// The layouts from gfx10 on. [`layout_index`] gives the position of each.
pub(crate) const LAYOUTS: &[Layout; 4] = &[GFX10, GFX11, GFX12, GFX1250];
/// The table of first bytes for each of [`LAYOUTS`].
pub(crate) static TABLES: [Table; 4] = [
    build_table(GFX10.rows),
    build_table(GFX11.rows),
    build_table(GFX12.rows),
    build_table(GFX1250.rows),
];

/// Returns the index in [`LAYOUTS`] of a generation. This is for constants: for gfx9, which has no
/// such layout, the caller does not compile.
pub(crate) const fn layout_index(generation: Generation) -> usize {
    generation as usize - Generation::Gfx10 as usize
}
