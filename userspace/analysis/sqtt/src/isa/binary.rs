//! Classifies an instruction by its machine code.

use super::encoding::{S_SENDMSG_RTN_B32, S_SENDMSG_RTN_B64, ScalarOp, bits};
use super::instruction::Class::{self, *};
use super::instruction::{Counter, Instruction};
use super::{memory, wait};
use crate::generation::Generation::{self, *};

/// Classifies the instruction that starts with these two words. The result has no size yet.
pub(super) fn classify(generation: Generation, first: u32, second: u32) -> Instruction {
    if let Some(op) = ScalarOp::decode(first) {
        return classify_scalar(generation, op, bits(first, 0, 16));
    }
    if is_vop3p(generation, first) {
        return Instruction::of_class(vop3p_class(generation, first));
    }
    memory::classify(generation, first, second).unwrap_or(Instruction::of_class(Valu))
}

fn classify_scalar(generation: Generation, op: ScalarOp, operand: u32) -> Instruction {
    match op {
        ScalarOp::Sopp(op) if generation < Gfx11 => sopp_before_gfx11(generation, op, operand),
        ScalarOp::Sopp(op) => sopp_from_gfx11(generation, op, operand),
        ScalarOp::Sop1(op) => sop1(generation, op),
        ScalarOp::Sopk(op) => sopk(generation, op, operand),
        // s_setvskip, s_set_gpr_idx_on
        ScalarOp::Sopc(16 | 17) if generation == Gfx9 => Instruction::of_class(Control),
        ScalarOp::Sopc(_) | ScalarOp::Sop2(_) => Instruction::of_class(Salu),
    }
}

fn sopp_before_gfx11(generation: Generation, op: u32, operand: u32) -> Instruction {
    match op {
        1 | 27 | 30 => Instruction::of_class(End), // s_endpgm*
        2 | 4..=9 | 23..=26 => Instruction::branch(Some(operand as i16)), // s_branch, s_cbranch_*
        10 => Instruction::of_class(Barrier),
        12 => wait::waitcnt(generation, operand),
        16 | 17 => Instruction::message(generation), // s_sendmsg, s_sendmsghalt
        28 | 29 => Instruction::of_class(Control),   // s_set_gpr_idx_*
        34 => wait::wait_idle(),
        36 | 37 => Instruction::of_class(Control), // s_round_mode, s_denorm_mode
        _ => Instruction::of_class(Immediate),
    }
}

fn sopp_from_gfx11(generation: Generation, op: u32, operand: u32) -> Instruction {
    match op {
        6 | 7 => Instruction::of_class(Silent), // s_set_vgpr_msb, s_delay_alu
        // This is `s_wait_alu`. Before gfx12 it is called `s_waitcnt_depctr`, and leaves a token.
        8 if generation >= Gfx12 => Instruction::of_class(Silent),
        9 => wait::waitcnt(generation, operand),
        10 => wait::wait_idle(),
        17 | 18 => Instruction::of_class(Control), // s_round_mode, s_denorm_mode
        20 | 61 => Instruction::of_class(Barrier), // s_barrier_wait, s_barrier
        21 | 62 => Instruction::of_class(Control), // s_barrier_leave, s_setprio_inc_wg
        32..=42 => Instruction::branch(Some(operand as i16)), // s_branch, s_cbranch_*
        48..=50 => Instruction::of_class(End),     // s_endpgm*
        54 | 55 => Instruction::message(generation), // s_sendmsg, s_sendmsghalt
        64 => Instruction::wait(Counter::Load, operand),
        65 => Instruction::wait(Counter::Store, operand),
        66 => Instruction::wait(Counter::Sample, operand),
        67 => Instruction::wait(Counter::Bvh, operand),
        68 => Instruction::wait(Counter::Export, operand),
        70 => Instruction::wait(Counter::Lds, operand),
        71 => Instruction::wait(Counter::Scalar, operand),
        72 => wait::wait_with_dscnt(Counter::Load, operand),
        73 => wait::wait_with_dscnt(Counter::Store, operand),
        74 => Instruction::wait(Counter::Async, operand),
        75 => Instruction::wait(Counter::Tensor, operand),
        _ => Instruction::of_class(Immediate),
    }
}

fn sop1(generation: Generation, op: u32) -> Instruction {
    let class = match (generation, op) {
        (Gfx9, 29..=31) | (Gfx10, 32..=34) => SetPc, // s_setpc, s_swappc, s_rfe
        (Gfx9, 50) => Control,                       // s_set_gpr_idx_idx
        (Gfx9 | Gfx10, _) => Salu,
        (_, 72..=75) => SetPc, // s_setpc, s_swappc, s_rfe, s_add_pc
        (_, S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64) => {
            return Instruction::message_with_reply(generation);
        }
        (_, 78 | 79) => Message, // s_barrier_signal*
        (_, 80..=88) => Control, // the state of barriers, s_alloc_vgpr, s_sleep_var
        _ => Salu,
    };
    Instruction::of_class(class)
}

fn sopk(generation: Generation, op: u32, operand: u32) -> Instruction {
    let class = match (generation, op) {
        // s_waitcnt_vscnt, s_waitcnt_vmcnt, s_waitcnt_expcnt, s_waitcnt_lgkmcnt
        (Gfx10, 23) | (Gfx11, 24) => return Instruction::wait(Counter::Store, operand),
        (Gfx10, 24) | (Gfx11, 25) => return Instruction::wait(Counter::Load, operand),
        (Gfx10, 25) | (Gfx11, 26) => return Instruction::wait(Counter::Export, operand),
        (Gfx10, 26) | (Gfx11, 27) => return Instruction::wait(Counter::Lds, operand),
        // s_call
        (Gfx9, 21) | (Gfx10, 22) | (Gfx11 | Gfx12 | Gfx1250, 20) => SetPc,
        // s_version
        (Gfx10 | Gfx11 | Gfx12 | Gfx1250, 1) => Immediate,
        // s_getreg, s_setreg*
        (Gfx9, 17..=20) | (Gfx10, 18..=21) | (Gfx11 | Gfx12 | Gfx1250, 17..=19) => Control,
        _ => Salu,
    };
    Instruction::of_class(class)
}

/// Returns whether an instruction has the encoding of packed math and matrix instructions.
fn is_vop3p(generation: Generation, word: u32) -> bool {
    match generation {
        Gfx9 => bits(word, 23, 9) == 0x1a7,
        _ => bits(word, 24, 8) == 0xcc,
    }
}

fn vop3p_class(generation: Generation, word: u32) -> Class {
    let op_width = if generation == Gfx1250 { 8 } else { 7 };
    let op = bits(word, 16, op_width);
    let is_matrix = match generation {
        Gfx9 => {
            // v_accvgpr_read and v_accvgpr_write only move values between the register files.
            let is_move = matches!(op, 0x58 | 0x59);
            matches!(op, 0x2c..=0x2e | 0x35..) && !is_move
        }
        Gfx10 => false,
        Gfx11 | Gfx12 => op >= 0x40,
        Gfx1250 => matches!(op, 0x33 | 0x35 | 0x3a | 0x40..),
    };
    if is_matrix { Matrix } else { Valu }
}
