//! The program that a stream ran.

use crate::isa::Instruction;

/// The address of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pc {
    /// The id of its code object, or 0 if none is known to be loaded there.
    pub object: u64,
    /// Its address in that ELF file, or else in memory.
    pub vaddr: u64,
}

/// Where a code object is in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// Its id, which is not 0.
    pub object: u64,
    /// Where its address 0 is.
    pub base: u64,
    /// How many bytes it takes.
    pub size: u64,
}

/// A source of instructions. Only those that a wave reaches are asked for, each once.
pub trait Code {
    /// The instruction that starts here.
    fn instruction(&self, pc: Pc) -> Option<Instruction>;

    /// Loads that the stream may not tell of.
    fn loads(&self) -> &[Load] {
        &[]
    }
}

/// For events without addresses.
#[derive(Clone, Copy, Debug)]
pub struct NoCode;

impl Code for NoCode {
    fn instruction(&self, _: Pc) -> Option<Instruction> {
        None
    }
}
