//! Reads the fields of machine code, and tells the scalar encodings apart.
//!
//! The names of encodings, such as SOPP and VOP3, are those of AMD's ISA manuals.

/// Returns `count` bits of a word, starting at bit `first`.
pub(super) const fn bits(word: u32, first: u32, count: u32) -> u32 {
    (word >> first) & ((1 << count) - 1)
}

/// Returns the little-endian 32-bit word with this index.
pub(super) fn word_at(bytes: &[u8], index: usize) -> Option<u32> {
    let word = bytes.get(4 * index..)?.first_chunk()?;
    Some(u32::from_le_bytes(*word))
}

/// The encoding of a scalar ALU or control instruction, with its opcode.
#[derive(Clone, Copy)]
pub(super) enum ScalarOp {
    /// Program control, with a 16-bit operand.
    Sopp(u32),
    /// A comparison.
    Sopc(u32),
    /// An operation with one source.
    Sop1(u32),
    /// An operation with a 16-bit constant.
    Sopk(u32),
    /// An operation with two sources.
    Sop2(u32),
}

impl ScalarOp {
    /// Decodes the first word of an instruction, if it is scalar. That is the same on all chips.
    pub(super) fn decode(word: u32) -> Option<Self> {
        match bits(word, 23, 9) {
            0x17f => Some(Self::Sopp(bits(word, 16, 7))),
            0x17e => Some(Self::Sopc(bits(word, 16, 7))),
            0x17d => Some(Self::Sop1(bits(word, 8, 8))),
            0x160..=0x17c => Some(Self::Sopk(bits(word, 23, 5))),
            0x100..=0x15f => Some(Self::Sop2(bits(word, 23, 7))),
            _ => None,
        }
    }
}

// From gfx11 on, the SOP1 opcodes of the messages that have a reply.
pub(super) const S_SENDMSG_RTN_B32: u32 = 76;
pub(super) const S_SENDMSG_RTN_B64: u32 = 77;
