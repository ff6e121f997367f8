//! Decodes the instructions that wait for several counters at once.

use super::encoding::bits;
use super::instruction::{Class, Counter, Instruction};
use crate::generation::Generation;

/// One count in the operand of `s_waitcnt`.
struct CountField {
    counter: Counter,
    count: u32,
    width: u32,
}

/// Decodes the operand of `s_waitcnt`, which packs `vmcnt`, `expcnt` and `lgkmcnt`.
pub(super) fn waitcnt(generation: Generation, operand: u32) -> Instruction {
    let field = |counter, first, width| CountField {
        counter,
        count: bits(operand, first, width),
        width,
    };
    // Before gfx11, `vmcnt` has four bits at the bottom of the operand and two more at the top.
    let split_vmcnt = CountField {
        counter: Counter::Load,
        count: bits(operand, 0, 4) | (bits(operand, 14, 2) << 4),
        width: 6,
    };
    let fields = match generation {
        Generation::Gfx9 => [
            split_vmcnt,
            field(Counter::Export, 4, 3),
            field(Counter::Lds, 8, 4),
        ],
        Generation::Gfx10 => [
            split_vmcnt,
            field(Counter::Export, 4, 3),
            field(Counter::Lds, 8, 6),
        ],
        _ => [
            field(Counter::Load, 10, 6),
            field(Counter::Export, 0, 3),
            field(Counter::Lds, 4, 6),
        ],
    };

    let mut wait = Instruction::of_class(Class::Wait);
    for field in fields {
        // The largest count that a field holds means no wait.
        let no_wait = (1 << field.width) - 1;
        if field.count != no_wait {
            wait = wait.waiting_for(field.counter, field.count);
        }
    }
    wait
}

/// Decodes the operand of `s_wait_loadcnt_dscnt` or `s_wait_storecnt_dscnt`. `counter` is the one
/// that the mnemonic names first.
pub(super) fn wait_with_dscnt(counter: Counter, operand: u32) -> Instruction {
    Instruction::wait(counter, bits(operand, 8, 6)).waiting_for(Counter::Lds, bits(operand, 0, 6))
}

/// Describes `s_wait_idle`, which waits for every counter to fall to 0.
pub(super) fn wait_idle() -> Instruction {
    let mut wait = Instruction::of_class(Class::Wait);
    for counter in Counter::ALL {
        wait = wait.waiting_for(counter, 0);
    }
    wait
}
