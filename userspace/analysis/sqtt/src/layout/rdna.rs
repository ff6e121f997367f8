//! The tokens of gfx10 and later, which are whole nibbles. Each generation restates only what differs from gfx11.

use super::Token::*;
use super::{Entry, Field, PlaceFields, Row, row, table};
use crate::Generation;

pub(crate) const HEADER_VERSION: Field = Field(7, 6);
pub(crate) const HEADER_TARGET: PlaceFields = PlaceFields {
    simd: Field(13, 2),
    cu: Field(15, 3),
    array: Field(19, 1),
    slot: Field::NONE,
};
pub(crate) const HEADER_FP64_RATE: Field = Field(28, 3);
pub(crate) const HEADER_FP64_DERATE: Field = Field(33, 3);
/// From gfx12 on: `s_barrier_wait` may leave no token.
pub(crate) const HEADER_SILENT_BARRIERS: Field = Field(59, 1);

const GFX11_ROWS: &[Row] = &[
    row(Other, "0000", 4, Field::NONE), // padding
    row(Inst, "010", 20, Field(4, 3)),
    row(Valu, "011", 12, Field(3, 3)),
    row(Immediate, "1101", 12, Field(4, 3)),
    row(ImmediateMask, "00100", 24, Field(5, 3)),
    row(Ready, "10100", 24, Field(5, 3)),
    row(AluExec, "1110", 8, Field(4, 2)),
    row(VmemExec, "1111", 8, Field(4, 2)),
    row(WaveStart, "01100", 32, Field(5, 2)),
    row(LongWaveStart, "11100", 48, Field(5, 2)),
    row(Other, "00101", 20, Field(5, 3)), // wave allocation
    row(WaveEnd, "10101", 20, Field(5, 3)),
    row(NewPc, "0100001", 64, Field(8, 3)),
    row(ShaderData, "00110", 52, Field(5, 3)),
    row(ShortShaderData, "10110", 28, Field(5, 3)),
    row(ShortTime, "1000", 8, Field(4, 4)),
    row(Timestamp, "0000001", 48, Field::NONE),
    row(Misc, "1010001", 24, Field(7, 9)),
    row(Other, "01100001", 24, Field(8, 3)), // event
    row(Other, "11100001", 32, Field(8, 3)), // long event
    row(Register, "1001", 64, Field(4, 3)),
    row(Initiator, "1110001", 64, Field(7, 3)),
    row(Other, "0110001", 48, Field(7, 2)), // utilisation
    row(Other, "0010001", 64, Field::NONE), // header
];
const GFX10_ROWS: &[Row] = &[
    row(Timestamp, "0000001", 64, Field::NONE),
    row(Other, "0110001", 64, Field(7, 2)),
];
const GFX12_ROWS: &[Row] = &[
    row(Inst, "010", 20, Field(3, 3)),
    row(LongWaveStart, "11100", 40, Field(5, 2)),
    row(Other, "00101", 24, Field(5, 3)),
    row(NewPc, "0100001", 72, Field(8, 3)),
    row(ShaderData, "0000110", 56, Field(7, 3)),
    row(ShortShaderData, "1000110", 32, Field(7, 3)),
    row(Other, "1100110", 24, Field(7, 3)), // two kinds of lane count
    row(Other, "010110", 48, Field(6, 3)),
    row(Timestamp, "0000001", 64, Field::NONE),
];
const GFX1250_ROWS: &[Row] = &[
    row(Other, "0000", 8, Field::NONE),
    row(Inst, "0010", 24, Field(4, 2)),
    row(Valu, "011", 8, Field::NONE),
    row(Immediate, "1101", 16, Field(7, 3)),
    row(WaveEnd, "1000001", 24, Field(7, 3)),
    row(Other, "00100110", 24, Field(8, 2)), // LDS set-up
    row(Other, "10100110", 16, Field(8, 8)), // medium time
    row(Misc, "1010001", 24, Field(7, 3)),
    row(ShortTime, "1110", 8, Field(4, 4)),
];

/// What a short time token adds besides its field.
pub(crate) const SHORT_TIME_BIAS: u64 = 4;
pub(crate) const SLOT_MASK: Field = Field(8, 16);
pub(crate) const EXEC_SALU: Field = Field(6, 1);
/// In an ALU token the vector ALU, and in a memory token vector memory and not LDS.
pub(crate) const EXEC_VECTOR: Field = Field(7, 1);
pub(crate) const START_COUNT: Field = Field(25, 7);
/// A wave start with one of these counts starts no wave. Some of them save a context, and some restore one.
pub(crate) const CONTEXT_COUNTS: std::ops::RangeInclusive<u64> = 66..=89;
pub(crate) const SAVE_COUNTS: [u64; 4] = [66, 67, 70, 71];
pub(crate) const RESTORE_COUNTS: [u64; 6] = [68, 69, 72, 73, 74, 75];
pub(crate) const NEW_PC_SLOT: Field = Field(11, 5);
pub(crate) const MISC_CONTEXT_SAVE: Field = Field(19, 1);
/// On gfx10 it means that packets were lost.
pub(crate) const MISC_SPM_SAMPLE: Field = Field(16, 1);
/// The pipe, and the low bit of `me`.
pub(crate) const REGISTER_QUEUE: Field = Field(7, 3);
pub(crate) const REGISTER_IS_COMPUTE: Field = Field(15, 1);
pub(crate) const REGISTER_ADDRESS: Field = Field(16, 16);
pub(crate) const REGISTER_VALUE: Field = Field(32, 32);
pub(crate) const INITIATOR_QUEUE: Field = Field(14, 3);
/// The type, and the lowest bit of the value.
pub(crate) const INITIATOR_KIND: Field = Field(18, 3);
pub(crate) const DISPATCH: u64 = 0b110;

/// On gfx1250 a valu token has a code for its delta and for its slot's place among those used last.
pub(crate) const VALU_CODE: Field = Field(4, 4);
pub(crate) const VALU_DELTAS: [u8; 16] = [1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 1, 2];
pub(crate) const VALU_RECENT: [u8; 16] = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4];
/// The ops of inst tokens that also count as a use.
pub(crate) const RECENT_OPS: std::ops::RangeInclusive<u64> = 10..=14;

/// The tokens of one generation.
pub(crate) struct Layout {
    pub(crate) generation: Generation,
    pub(crate) rows: &'static [&'static [Row]],
    pub(crate) inst_slot: Field,
    pub(crate) inst_op: Field,
    pub(crate) valu_slot: Field,
    pub(crate) immediate_slot: Field,
    /// Whether a ready token is a cycle late.
    pub(crate) late_ready: bool,
    /// Whether a barrier's token marks the wave's arrival, and not its release.
    pub(crate) early_barrier: bool,
    pub(crate) start: PlaceFields,
    /// The pipe and `me`.
    pub(crate) start_queue: Field,
    pub(crate) end: PlaceFields,
    /// An address divided by 4.
    pub(crate) new_pc: Field,
    pub(crate) data: PlaceFields,
    pub(crate) data_ignored: Field,
    /// A short token has its low 8 bits.
    pub(crate) data_value: Field,
    pub(crate) stamp: Field,
    pub(crate) stamp_is_realtime: Field,
    pub(crate) stamp_lost: Field,
}

const fn place(array: u8, cu_bits: u8, slot: u8) -> PlaceFields {
    PlaceFields {
        array: Field(array, 1),
        simd: Field(array + 1, 2),
        cu: Field(array + 3, cu_bits),
        slot: Field(slot, 5),
    }
}

const GFX11: Layout = Layout {
    generation: Generation::Gfx11,
    rows: &[GFX11_ROWS],
    inst_slot: Field(8, 5),
    inst_op: Field(13, 7),
    valu_slot: Field(7, 5),
    immediate_slot: Field(7, 5),
    late_ready: true,
    early_barrier: true,
    start: place(7, 3, 13),
    start_queue: Field(21, 3),
    end: place(8, 3, 15),
    new_pc: Field(16, 46),
    data: place(8, 3, 15),
    data_ignored: Field(14, 1),
    data_value: Field(20, 32),
    stamp: Field(12, 36),
    stamp_is_realtime: Field(9, 1),
    stamp_lost: Field(8, 1),
};

const GFX10: Layout = Layout {
    generation: Generation::Gfx10,
    rows: &[GFX11_ROWS, GFX10_ROWS],
    stamp: Field(16, 48),
    stamp_is_realtime: Field(15, 1),
    stamp_lost: Field::NONE,
    ..GFX11
};

const GFX12: Layout = Layout {
    generation: Generation::Gfx12,
    rows: &[GFX11_ROWS, GFX12_ROWS],
    inst_slot: Field(7, 5),
    inst_op: Field(12, 8),
    late_ready: false,
    early_barrier: false,
    start: place(7, 4, 15),
    start_queue: Field(20, 3),
    end: place(8, 4, 15),
    new_pc: Field(16, 55),
    data: place(10, 4, 17),
    data_ignored: Field::NONE,
    data_value: Field(22, 32),
    stamp: Field(12, 52),
    stamp_is_realtime: Field(7, 1),
    ..GFX11
};

const GFX1250: Layout = Layout {
    generation: Generation::Gfx1250,
    rows: &[GFX11_ROWS, GFX12_ROWS, GFX1250_ROWS],
    inst_op: Field(12, 9),
    immediate_slot: Field(10, 5),
    end: place(10, 4, 17),
    ..GFX12
};

/// From gfx10 on, in order.
pub(crate) const LAYOUTS: [Layout; 4] = [GFX10, GFX11, GFX12, GFX1250];
pub(crate) static TABLES: [[Entry; 256]; 4] = [
    table(GFX10.rows),
    table(GFX11.rows),
    table(GFX12.rows),
    table(GFX1250.rows),
];
