//! As much of the instruction set as a trace needs: the length of an instruction, its class, its
//! branch target and its effect on the wait counters.
//!
//! An [`Instruction`] is read from machine code or from assembly. A test checks that the two agree
//! on LLVM's disassembly of every opcode.
//!
//! ```
//! use gpmu_sqtt::Generation;
//! use gpmu_sqtt::isa::{Class, Counter, Instruction};
//!
//! let wait = Instruction::decode(Generation::Gfx9, &0xbf8c_0f72_u32.to_le_bytes()).unwrap();
//! assert_eq!(wait.class, Class::Wait);
//! assert_eq!(wait.waits_for(Counter::Load), Some(2));
//! assert_eq!(wait, Instruction::parse(Generation::Gfx9, "s_waitcnt vmcnt(2)", 4));
//! ```

mod binary;
mod encoding;
mod instruction;
mod length;
pub mod matrix;
mod memory;
mod text;
mod wait;

pub use self::instruction::{Class, Counter, Instruction};
use crate::generation::Generation;

impl Instruction {
    /// Decodes the instruction at the start of `bytes`. Returns `None` if the instruction is cut
    /// off, or if its first word is zero, which is taken for padding.
    pub fn decode(generation: Generation, bytes: &[u8]) -> Option<Self> {
        let first = encoding::word_at(bytes, 0)?;
        if first == 0 {
            return None;
        }
        let second = encoding::word_at(bytes, 1).unwrap_or(0);
        let size = length::size_in_bytes(generation, first, second);
        if usize::from(size) > bytes.len() {
            return None;
        }
        let mut instruction = binary::classify(generation, first, second);
        instruction.size = size;
        Some(instruction)
    }

    /// Parses a line of assembly, for an instruction of `size` bytes. An unknown mnemonic has the
    /// class [`Class::Silent`].
    pub fn parse(generation: Generation, text: &str, size: u8) -> Self {
        let mut instruction = text::classify(generation, text);
        instruction.size = size;
        instruction
    }
}
