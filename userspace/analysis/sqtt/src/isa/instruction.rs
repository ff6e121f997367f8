//! What is known of an instruction.

use crate::generation::Generation;

/// The kind of work that an instruction does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// An instruction that leaves no token, such as `s_delay_alu`.
    #[default]
    Silent,
    /// Scalar ALU.
    Salu,
    /// An access to a mode or a hardware register. Chips differ in the token that it leaves.
    Control,
    /// A call, a return or an indirect jump.
    SetPc,
    /// A direct branch.
    Branch,
    /// Scalar memory.
    Smem,
    /// Vector ALU.
    Valu,
    /// MFMA or WMMA.
    Matrix,
    /// Local data share.
    Lds,
    /// An access with a flat address, which may be in the LDS.
    Flat,
    /// Global, scratch, buffer or image memory.
    Vmem,
    /// Ray tracing.
    Bvh,
    /// An export, which gives no event.
    Export,
    /// A no-op, a sleep or the like.
    Immediate,
    /// A wait for counters.
    Wait,
    /// A wait for the other waves of the workgroup.
    Barrier,
    /// A message, or the signal of a barrier.
    Message,
    /// The end of the program.
    End,
}

impl Class {
    /// Returns the name that outputs use for the class.
    pub fn name(self) -> &'static str {
        match self {
            Self::Silent => "silent",
            Self::Salu => "salu",
            Self::Control => "control",
            Self::SetPc => "setpc",
            Self::Branch => "branch",
            Self::Smem => "smem",
            Self::Valu => "valu",
            Self::Matrix => "matrix",
            Self::Lds => "lds",
            Self::Flat => "flat",
            Self::Vmem => "vmem",
            Self::Bvh => "bvh",
            Self::Export => "export",
            Self::Immediate => "immed",
            Self::Wait => "wait",
            Self::Barrier => "barrier",
            Self::Message => "msg",
            Self::End => "end",
        }
    }
}

/// A wait counter, which counts a wave's operations of one kind that are in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Counter {
    /// Vector loads, and on gfx9 also vector stores.
    Load,
    /// Vector stores.
    Store,
    /// LDS accesses, and before gfx12 also scalar memory and messages.
    Lds,
    /// Scalar memory and messages.
    Scalar,
    /// Exports and parameter loads.
    Export,
    /// Image sampling.
    Sample,
    /// Ray tracing.
    Bvh,
    /// Asynchronous copies.
    Async,
    /// Tensor copies.
    Tensor,
}

impl Counter {
    /// Every counter.
    pub const ALL: [Self; 9] = {
        use Counter::*;
        [Load, Store, Lds, Scalar, Export, Sample, Bvh, Async, Tensor]
    };

    /// Returns the counter's name in the assembly of a generation.
    pub fn name(self, generation: Generation) -> &'static str {
        let has_old_names = generation < Generation::Gfx12;
        match self {
            Self::Load if has_old_names => "vmcnt",
            Self::Store if has_old_names => "vscnt",
            Self::Lds if has_old_names => "lgkmcnt",
            Self::Load => "loadcnt",
            Self::Store => "storecnt",
            Self::Lds => "dscnt",
            Self::Scalar => "kmcnt",
            Self::Export => "expcnt",
            Self::Sample => "samplecnt",
            Self::Bvh => "bvhcnt",
            Self::Async => "asynccnt",
            Self::Tensor => "tensorcnt",
        }
    }

    /// Returns the counter that counts this one's operations in a generation, which may have fewer
    /// counters.
    fn in_generation(self, generation: Generation) -> Self {
        match self {
            Self::Store if generation == Generation::Gfx9 => Self::Load,
            Self::Sample | Self::Bvh if generation < Generation::Gfx12 => Self::Load,
            Self::Scalar if generation < Generation::Gfx12 => Self::Lds,
            other => other,
        }
    }
}

/// What a trace needs to know of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    /// The length in bytes.
    pub size: u8,
    /// The kind of work that the instruction does.
    pub class: Class,
    /// For a branch, the distance from the next instruction to the target, in words of 4 bytes.
    pub jump: Option<i16>,
    /// A bit for each [`Counter`] that the instruction raises.
    raised_counters: u16,
    /// A bit for each [`Counter`] that the instruction waits for.
    awaited_counters: u16,
    /// Whether the instruction raises its counter by 2, as a message with a reply does.
    raises_twice: bool,
    /// For each [`Counter`], the count that the instruction waits for plus 1, or 0 for no wait.
    /// That keeps an instruction small.
    wait_counts: [u8; Counter::ALL.len()],
}

impl Instruction {
    /// Returns the address that this instruction jumps to, if it is a branch at `vaddr`.
    pub fn target(&self, vaddr: u64) -> Option<u64> {
        let words_after_branch = i64::from(self.jump?);
        vaddr.checked_add_signed(4 + 4 * words_after_branch)
    }

    /// Returns how much this instruction adds to a counter.
    #[inline]
    pub fn raises(&self, counter: Counter) -> usize {
        if self.raised_counters & (1 << counter as u16) == 0 {
            0
        } else if self.raises_twice {
            2
        } else {
            1
        }
    }

    /// Returns the count to which a counter must fall before this instruction ends, if it waits for
    /// that counter.
    #[inline]
    pub fn waits_for(&self, counter: Counter) -> Option<u8> {
        self.wait_counts[counter as usize].checked_sub(1)
    }

    /// Returns the counters that this instruction raises or waits for, in order.
    #[inline]
    pub fn counters(&self) -> impl Iterator<Item = Counter> + use<> {
        let mut bits = self.raised_counters | self.awaited_counters;
        std::iter::from_fn(move || {
            let counter = Counter::ALL.get(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(*counter)
        })
    }

    pub(crate) fn raises_any_counter(&self) -> bool {
        self.raised_counters != 0
    }

    pub(super) fn of_class(class: Class) -> Self {
        Self {
            class,
            ..Self::default()
        }
    }

    pub(super) fn branch(jump: Option<i16>) -> Self {
        Self {
            jump,
            ..Self::of_class(Class::Branch)
        }
    }

    /// Describes `s_sendmsg`.
    pub(super) fn message(generation: Generation) -> Self {
        Self::of_class(Class::Message).raising(Counter::Scalar, generation)
    }

    /// Describes `s_sendmsg_rtn`.
    pub(super) fn message_with_reply(generation: Generation) -> Self {
        Self {
            raises_twice: true,
            ..Self::message(generation)
        }
    }

    /// Describes a wait for one counter to fall to `count`.
    pub(super) fn wait(counter: Counter, count: u32) -> Self {
        Self::of_class(Class::Wait).waiting_for(counter, count)
    }

    /// Returns this instruction with a further counter that it raises.
    pub(super) fn raising(mut self, counter: Counter, generation: Generation) -> Self {
        self.raised_counters |= 1 << counter.in_generation(generation) as u16;
        self
    }

    /// Returns this instruction with a further counter that it waits for.
    pub(super) fn waiting_for(mut self, counter: Counter, count: u32) -> Self {
        let count = u8::try_from(count).unwrap_or(u8::MAX);
        self.wait_counts[counter as usize] = count.saturating_add(1);
        self.awaited_counters |= 1 << counter as u16;
        self
    }
}
