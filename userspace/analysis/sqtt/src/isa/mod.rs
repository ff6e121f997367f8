//! As much of the instruction set as a trace needs: length, class, branch target and wait counters.
//!
//! ```
//! use gpmu_sqtt::Generation;
//! use gpmu_sqtt::isa::{Class, Counter, Instruction};
//!
//! let wait = Instruction::decode(Generation::Gfx9, &0xbf8c_0f72_u32.to_le_bytes()).unwrap();
//! assert_eq!((wait.class, wait.waits_for(Counter::Load)), (Class::Wait, Some(2)));
//! assert_eq!(wait, Instruction::parse(Generation::Gfx9, "s_waitcnt vmcnt(2)", 4));
//! ```

mod binary;
mod length;
pub mod matrix;
mod memory;
mod text;

use crate::Generation;

/// What kind of work an instruction is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// It leaves no token, like `s_delay_alu`.
    #[default]
    Silent,
    /// Scalar ALU.
    Salu,
    /// It changes a mode or a hardware register, and chips differ in how they report it.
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
    /// Memory that may be LDS.
    Flat,
    /// Global, scratch, buffer or image memory.
    Vmem,
    /// Ray tracing.
    Bvh,
    /// An export, which leaves no event.
    Export,
    /// A no-op, a sleep or the like.
    Immediate,
    /// A wait for counters.
    Wait,
    /// A wait for the workgroup.
    Barrier,
    /// A message, or the signal of a barrier.
    Message,
    /// The end of the program.
    End,
}

impl Class {
    /// Its name.
    pub fn name(self) -> &'static str {
        #[rustfmt::skip]
        let names = ["silent", "salu", "control", "setpc", "branch", "smem", "valu", "matrix", "lds", "flat", "vmem", "bvh",
            "export", "immed", "wait", "barrier", "msg", "end"];
        names[self as usize]
    }
}

/// A count of a wave's operations in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    /// Vector loads, and on gfx9 stores too.
    Load,
    /// Vector stores.
    Store,
    /// LDS, and before gfx12 scalar memory and messages too.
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

    /// Its name in a generation's assembly.
    pub fn name(self, generation: Generation) -> &'static str {
        let old = ["vmcnt", "vscnt", "lgkmcnt"]
            .get(self as usize)
            .filter(|_| generation < Generation::Gfx12);
        let new = [
            "loadcnt",
            "storecnt",
            "dscnt",
            "kmcnt",
            "expcnt",
            "samplecnt",
            "bvhcnt",
            "asynccnt",
            "tensorcnt",
        ];
        old.unwrap_or(&new[self as usize])
    }

    /// The counter that does this one's job in a generation.
    fn on(self, generation: Generation) -> Self {
        match self {
            Self::Store if generation == Generation::Gfx9 => Self::Load,
            Self::Sample | Self::Bvh if generation < Generation::Gfx12 => Self::Load,
            Self::Scalar if generation < Generation::Gfx12 => Self::Lds,
            other => other,
        }
    }
}

/// One instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    /// Its length in bytes.
    pub size: u8,
    /// Its class.
    pub class: Class,
    /// Of a branch, the words from the next instruction to its target.
    pub jump: Option<i16>,
    /// A bit for each counter that it raises.
    pub(crate) raises: u16,
    /// Whether it raises them by 2, as a message with a reply does.
    is_double: bool,
    /// For each counter, 1 more than the count that it waits for, or 0.
    waits: [u8; Counter::ALL.len()],
}

impl Instruction {
    fn of(class: Class) -> Self {
        Self {
            class,
            ..Self::default()
        }
    }

    fn raising(class: Class, counters: &[Counter], generation: Generation) -> Self {
        let raises = counters.iter().fold(0, |bits, counter| {
            bits | (1 << counter.on(generation) as u16)
        });
        Self {
            raises,
            ..Self::of(class)
        }
    }

    fn waiting(counts: impl IntoIterator<Item = (Counter, u32)>) -> Self {
        let mut wait = Self::of(Class::Wait);
        counts
            .into_iter()
            .for_each(|(counter, count)| wait.waits[counter as usize] = count.min(254) as u8 + 1);
        wait
    }

    /// Decodes the instruction that these bytes start with. Zeros are no instruction.
    pub fn decode(generation: Generation, bytes: &[u8]) -> Option<Self> {
        let word = |at: usize| {
            bytes
                .get(at..)?
                .first_chunk()
                .map(|word| u32::from_le_bytes(*word))
        };
        let words = [word(0).filter(|&word| word != 0)?, word(4).unwrap_or(0)];
        let size = length::of(generation, words);
        (usize::from(size) <= bytes.len()).then(|| Self {
            size,
            ..binary::classify(generation, words)
        })
    }

    /// Reads a line of assembly.
    pub fn parse(generation: Generation, text: &str, size: u8) -> Self {
        Self {
            size,
            ..text::classify(generation, text)
        }
    }

    /// Where a branch at this address leads.
    pub fn target(&self, vaddr: u64) -> Option<u64> {
        vaddr.checked_add_signed(4 + 4 * i64::from(self.jump?))
    }

    /// How much it adds to a counter.
    pub fn raises(&self, counter: Counter) -> usize {
        usize::from((self.raises >> counter as u16) & 1) << u8::from(self.is_double)
    }

    /// The count that it waits for a counter to fall to.
    pub fn waits_for(&self, counter: Counter) -> Option<u8> {
        self.waits[counter as usize].checked_sub(1)
    }
}

/// So many bits of a word, from the first number on.
const fn bits(word: u32, first: u32, count: u32) -> u32 {
    (word >> first) & ((1 << count) - 1)
}
