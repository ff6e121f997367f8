//! Token layouts, as data. The decoder and the encoder both derive from them.
//!
//! The source is AMD's rocprof-trace-decoder; the execution tokens are as real gfx11 and gfx12 streams have them.

pub(crate) mod gfx9;
pub(crate) mod ops;
pub(crate) mod rdna;

use crate::Place;

/// So many bits, from the first number on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field(pub(crate) u8, pub(crate) u8);

impl Field {
    pub(crate) const NONE: Field = Field(0, 0);

    #[inline(always)]
    pub(crate) const fn max(self) -> u64 {
        (1 << self.1) - 1
    }

    #[inline(always)]
    pub(crate) const fn get(self, bits: u64) -> u64 {
        (bits >> self.0) & self.max()
    }

    #[inline(always)]
    pub(crate) const fn is_set(self, bits: u64) -> bool {
        self.get(bits) != 0
    }

    /// For tokens of over 60 bits.
    #[inline(always)]
    pub(crate) const fn get_wide(self, bits: u128) -> u64 {
        (bits >> self.0) as u64 & self.max()
    }

    pub(crate) const fn put(self, value: u64) -> u128 {
        ((value & self.max()) as u128) << self.0
    }
}

/// The fields that say where a wave is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlaceFields {
    pub(crate) array: Field,
    pub(crate) cu: Field,
    pub(crate) simd: Field,
    pub(crate) slot: Field,
}

impl PlaceFields {
    #[inline(always)]
    pub(crate) const fn get(self, bits: u64) -> Place {
        Place {
            cu: (self.cu.get(bits) | (self.array.get(bits) << 7)) as u8,
            simd: self.simd.get(bits) as u8,
            slot: self.slot.get(bits) as u8,
        }
    }

    pub(crate) fn put(self, Place { cu, simd, slot }: Place) -> u128 {
        self.array.put((cu >> 7).into())
            | self.cu.put(cu.into())
            | self.simd.put(simd.into())
            | self.slot.put(slot.into())
    }
}

/// A kind of token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    Unknown,
    /// It only moves the clock.
    Other,
    Inst,
    Valu,
    Issue,
    Immediate,
    ImmediateMask,
    Ready,
    AluExec,
    VmemExec,
    ShortTime,
    Timestamp,
    WaveStart,
    LongWaveStart,
    WaveEnd,
    NewPc,
    ShaderData,
    ShortShaderData,
    Misc,
    Register,
    ComputeRegister,
    Initiator,
    Perfmon,
}

/// How to tell a token, and step over it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) token: Token,
    /// Its lowest bits, and how many those are.
    pub(crate) pattern: (u8, u8),
    pub(crate) bits: u8,
    /// What it adds to the clock.
    pub(crate) delta: Field,
}

impl Row {
    pub(crate) const fn pattern_mask(self) -> u64 {
        (1 << self.pattern.1) - 1
    }
}

pub(crate) const fn row(token: Token, pattern: &str, bits: u8, delta: Field) -> Row {
    let (digits, mut value, mut at) = (pattern.as_bytes(), 0, 0);
    while at < digits.len() {
        value = (value << 1) | (digits[at] - b'0');
        at += 1;
    }
    Row {
        token,
        pattern: (value, digits.len() as u8),
        bits,
        delta,
    }
}

/// What a token's first byte tells.
#[derive(Clone, Copy, Debug)]
#[repr(align(8))]
pub(crate) struct Entry {
    pub(crate) token: Token,
    pub(crate) nibbles: u8,
    pub(crate) delta_shift: u8,
    pub(crate) delta_mask: u16,
}

impl Entry {
    /// What the token adds to the clock.
    #[inline(always)]
    pub(crate) fn delta(self, bits: u64) -> u64 {
        (bits >> self.delta_shift) & u64::from(self.delta_mask)
    }
}

/// The entry for each first byte. The longest pattern of a list wins, and a later list replaces what it covers.
pub(crate) const fn table(lists: &[&[Row]]) -> [Entry; 256] {
    let mut entries = [Entry {
        token: Token::Unknown,
        nibbles: 1,
        delta_shift: 0,
        delta_mask: 0,
    }; 256];
    let mut byte = 0;
    while byte < 256 {
        let mut list = 0;
        while list < lists.len() {
            let (mut at, mut longest) = (0, 0);
            while at < lists[list].len() {
                let Row {
                    token,
                    pattern: (value, length),
                    bits,
                    delta,
                } = lists[list][at];
                if length > longest && byte & ((1 << length) - 1) == value as usize {
                    entries[byte] = Entry {
                        token,
                        nibbles: bits / 4,
                        delta_shift: delta.0,
                        delta_mask: delta.max() as u16,
                    };
                    longest = length;
                }
                at += 1;
            }
            list += 1;
        }
        byte += 1;
    }
    entries
}

/// The first row of a token.
pub(crate) const fn find(rows: &[Row], token: Token) -> Row {
    let mut at = 0;
    while rows[at].token as u8 != token as u8 {
        at += 1;
    }
    rows[at]
}

/// The entry of a token that has only one form.
pub(crate) const fn entry_of(table: &[Entry; 256], token: Token) -> Entry {
    let mut byte = 0;
    while byte < 255 && table[byte].token as u8 != token as u8 {
        byte += 1;
    }
    table[byte]
}

/// The bits that tell a token, and their values.
#[derive(Clone, Copy)]
pub(crate) struct Pattern(u8, u8);

impl Pattern {
    #[inline(always)]
    pub(crate) const fn fits(self, bits: u64) -> bool {
        bits as u8 & self.0 == self.1
    }
}

/// The shortest pattern that only this token has. Nothing fits it if there is none.
pub(crate) const fn pattern_of(table: &[Entry; 256], token: Token) -> Pattern {
    // Each number is a pattern with a 1 above it.
    let mut number: usize = 2;
    while number < 512 {
        let step = 1 << number.ilog2();
        let mut byte = number - step;
        while byte < 256 && table[byte].token as u8 == token as u8 {
            byte += step;
        }
        if byte >= 256 {
            return Pattern((step - 1) as u8, (number - step) as u8);
        }
        number += 1;
    }
    Pattern(0, 1)
}

/// The registers that streams tell of.
pub(crate) mod register {
    use super::Field;

    pub(crate) const INITIATOR: u16 = 0x00;
    pub(crate) const WORKGROUP: std::ops::RangeInclusive<u16> = 0x07..=0x09;
    /// A GPU address has 48 bits. On RDNA, ROCm sets a flag above them in `COMPUTE_PGM_HI`.
    pub(crate) const ADDRESS_MASK: u64 = (1 << 48) - 1;
    pub(crate) const PROGRAM_LOW: u16 = 0x0c;
    pub(crate) const PROGRAM_HIGH: u16 = 0x0d;
    pub(crate) const USER_DATA_2: u16 = 0xc342;
    pub(crate) const USER_DATA_3: u16 = 0xc343;
    /// On user data 3, it starts a reading of the realtime clock.
    pub(crate) const REALTIME: u32 = 5;

    // rocprofv3's records on user data 2.
    pub(crate) const OPCODE: Field = Field(0, 8);
    pub(crate) const KIND: Field = Field(8, 4);
    pub(crate) const DATA: Field = Field(12, 20);
    pub(crate) const CODE_OBJECT: u64 = 4;
    pub(crate) const INFO: u64 = 6;
    /// The kinds of a code object's record that hold the low and the high half of each value.
    pub(crate) const SIZE: [usize; 2] = [1, 4];
    pub(crate) const BASE: [usize; 2] = [2, 3];
    pub(crate) const ID: [usize; 2] = [5, 6];
    pub(crate) const COMMIT_UNLOAD: Field = Field(0, 1);
    pub(crate) const COMMIT_ID: Field = Field(2, 30);
}
