//! How the decoder is given the program that a stream ran.

use crate::isa::Instruction;

/// The address of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pc {
    /// The id of the code object, or 0 if no code object is known to be loaded at the address.
    pub object: u64,
    /// The address in the code object's ELF file. If `object` is 0, it is the address in memory.
    pub vaddr: u64,
}

/// Where a code object is loaded in the GPU's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// The id of the code object, which is not 0.
    pub object: u64,
    /// The address in memory of the ELF file's address 0.
    pub base: u64,
    /// How many bytes of memory the code object takes.
    pub size: u64,
}

/// A source of instructions. The decoder asks only for those that a wave reaches, and caches them.
pub trait Code {
    /// Returns the instruction that starts at `pc`.
    fn instruction(&self, pc: Pc) -> Option<Instruction>;

    /// Returns the loads that are known from outside the stream. rocprofv3 writes its loads into
    /// the stream, but tinygrad and RADV do not.
    fn loads(&self) -> &[Load] {
        &[]
    }
}

/// A [`Code`] without instructions. The events that are decoded with it have no addresses.
#[derive(Clone, Copy, Debug)]
pub struct NoCode;

impl Code for NoCode {
    fn instruction(&self, _: Pc) -> Option<Instruction> {
        None
    }
}
