//! Says which categories of event an instruction can give.

use crate::event::Category;
use crate::generation::Generation;
use crate::isa::{Class, Instruction};

/// Returns whether an instruction of this class normally gives an event of this category.
///
/// The stitcher uses this strict test to choose between two readings of the same events.
pub(super) fn normally_gives(class: Class, category: Category) -> bool {
    use Category::*;
    match class {
        Class::Salu | Class::SetPc => category == Salu,
        // Chips differ in how they report these instructions.
        Class::Control => matches!(category, Salu | Immediate | Message),
        Class::Branch => matches!(category, Jump | Next),
        Class::Smem => category == Smem,
        Class::Valu | Class::Matrix => category == Valu,
        // Inferred: op 118 is an LDS op on gfx11 and a BVH op on gfx12, where the instructions for
        // a BVH stack are still `ds_*`.
        Class::Lds => matches!(category, Lds | Bvh),
        // gfx9 reports `global_*` as flat, which AMD's decoder also accepts.
        Class::Flat | Class::Vmem => matches!(category, Flat | Vmem),
        Class::Bvh => category == Bvh,
        Class::Immediate | Class::Wait | Class::Barrier => category == Immediate,
        Class::Message | Class::End => category == Message,
        Class::Silent | Class::Export => false,
    }
}

/// Returns whether an instruction of this class can give an event of this category at all.
pub(super) fn can_give(generation: Generation, class: Class, category: Category) -> bool {
    if normally_gives(class, category) {
        return true;
    }
    // AMD's decoder has one class for waits, barriers, messages and the end of the program, and
    // lets each of them give a message or an immediate.
    match category {
        Category::Message => matches!(class, Class::Immediate | Class::Wait | Class::Barrier),
        Category::Immediate => {
            matches!(class, Class::Message | Class::End) || can_be_skipped(generation, class)
        }
        _ => false,
    }
}

/// Returns whether the hardware can skip an instruction of this class, which then shows as an
/// immediate.
///
/// From gfx10 on, that happens to vector and memory instructions when the EXEC mask is empty, as
/// AMD's decoder also allows. `gfx1201_tinygrad_all_ops` shows it for scalar prefetches too.
fn can_be_skipped(generation: Generation, class: Class) -> bool {
    generation != Generation::Gfx9 && !matches!(class, Class::Salu | Class::SetPc | Class::Branch)
}

/// Returns whether the stitcher may step over an instruction that does not fit the next event.
///
/// It does not guess the way past a branch. At a wait, or at an instruction that a wait counts, a
/// mismatch is taken to mean that the code is not what ran. AMD's decoder likewise stops at a
/// branch, at `s_waitcnt` and at a load.
pub(super) fn may_step_over(instruction: &Instruction) -> bool {
    match instruction.class {
        Class::Message => true,
        Class::Branch | Class::Wait => false,
        _ => !instruction.raises_any_counter(),
    }
}
