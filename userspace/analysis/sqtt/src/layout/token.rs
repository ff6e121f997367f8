//! The kinds of token, and the tables that tell a token's kind from its first byte.
//!
//! Each generation declares a [`Row`] for each kind of token. At compile time, [`build_table`]
//! expands those rows into an [`Entry`] for each of the 256 first bytes. The functions here use
//! `while` loops because a `const fn` cannot use `for`.

use super::field::Field;

/// A kind of token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    /// A bit pattern that is no token.
    Unknown,
    /// A token of which the decoder uses only the time.
    Other,
    /// From gfx10 on, zeros that fill the rest of a packet.
    Padding,
    /// From gfx10 on, tells how busy the units are. The decoder uses only its time.
    Utilization,
    /// Gives the class of an instruction. From gfx10 on, it also means that the instruction issued.
    Inst,
    /// From gfx10 on, a short form of `Inst` for a vector instruction of one cycle.
    Valu,
    /// On gfx9, tells for each wave of a SIMD whether it issued, stalled or finished an immediate.
    Issue,
    /// A wave finished an instruction that goes to no execution unit, such as a wait.
    Immediate,
    /// An `Immediate` for several waves at once.
    ImmediateMask,
    /// Some waves have an instruction that cannot issue yet.
    Ready,
    /// The scalar or the vector ALU started an instruction.
    AluExec,
    /// The LDS or vector memory started an instruction.
    VmemExec,
    /// Advances the clock by a few cycles.
    ShortTime,
    /// Sets or advances the clock, or gives a reading of the realtime clock.
    Timestamp,
    /// A wave started, or its context is saved or restored.
    WaveStart,
    /// A `WaveStart` with further fields.
    LongWaveStart,
    /// A wave left its slot.
    WaveEnd,
    /// Gives the address to which a wave jumped.
    NewPc,
    /// A wave wrote 32 bits with `s_ttracedata`.
    ShaderData,
    /// A wave wrote 8 bits with `s_ttracedata_imm`.
    ShortShaderData,
    /// Carries flags, such as that packets were lost or that contexts will be saved.
    Misc,
    /// A register was written.
    Register,
    /// On gfx9, a register of a compute queue was written.
    ComputeRegister,
    /// From gfx10 on, an initiator register was written, as it is for a dispatch.
    Initiator,
    /// On gfx9, a sample of performance counters.
    Perfmon,
}

impl Token {
    /// Compares two tokens in a `const fn`, where `==` is not available.
    const fn is(self, other: Self) -> bool {
        self as u8 == other as u8
    }
}

/// The low bits by which a kind of token is recognised.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern {
    pub(crate) mask: u8,
    pub(crate) value: u8,
}

impl Pattern {
    /// A pattern that no token matches.
    const NEVER: Self = Self { mask: 0, value: 1 };

    /// Parses one to eight binary digits, of which the last is the token's lowest bit.
    const fn parse(digits: &str) -> Self {
        let digits = digits.as_bytes();
        let mut pattern = Self { mask: 0, value: 0 };
        let mut index = 0;
        while index < digits.len() {
            pattern.mask = (pattern.mask << 1) | 1;
            pattern.value = (pattern.value << 1) | (digits[index] - b'0');
            index += 1;
        }
        pattern
    }

    #[inline(always)]
    pub(crate) const fn matches(self, bits: u64) -> bool {
        bits & self.mask as u64 == self.value as u64
    }
}

/// How to recognise a kind of token, and how to step over it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) token: Token,
    pub(crate) pattern: Pattern,
    /// The length of the token in bits.
    pub(crate) bits: u8,
    /// The field that is added to the clock before the token takes effect.
    pub(crate) delta: Field,
}

pub(crate) const fn row(token: Token, pattern: &str, bits: u8, delta: Field) -> Row {
    Row {
        token,
        pattern: Pattern::parse(pattern),
        bits,
        delta,
    }
}

/// Returns the first row for a kind of token. If there is none, the caller does not compile.
pub(crate) const fn find_row(rows: &[Row], token: Token) -> Row {
    let mut index = 0;
    while !rows[index].token.is(token) {
        index += 1;
    }
    rows[index]
}

/// What the first byte of a token tells. It is aligned so that one load fetches it.
#[derive(Clone, Copy, Debug)]
#[repr(align(8))]
pub(crate) struct Entry {
    pub(crate) token: Token,
    /// The length of the token in units of four bits.
    pub(crate) nibbles: u8,
    delta_shift: u8,
    delta_mask: u16,
}

impl Entry {
    /// After an unknown pattern, decoding goes on with the next nibble.
    const UNKNOWN: Self = Self {
        token: Token::Unknown,
        nibbles: 1,
        delta_shift: 0,
        delta_mask: 0,
    };

    const fn from_row(row: Row) -> Self {
        Self {
            token: row.token,
            nibbles: row.bits / 4,
            delta_shift: row.delta.first_bit,
            delta_mask: row.delta.max() as u16,
        }
    }

    /// Returns what the token in `bits` adds to the clock.
    #[inline(always)]
    pub(crate) fn delta(self, bits: u64) -> u64 {
        (bits >> self.delta_shift) & u64::from(self.delta_mask)
    }
}

/// The entry for each first byte of a token.
pub(crate) type Table = [Entry; 256];

/// Builds a table from lists of rows. Within a list, the longest matching pattern wins. A later
/// list overrides the earlier ones, for the bytes that it matches.
pub(crate) const fn build_table(lists: &[&[Row]]) -> Table {
    let mut table = [Entry::UNKNOWN; 256];
    let mut byte = 0;
    while byte < table.len() {
        let mut list = 0;
        while list < lists.len() {
            if let Some(row) = longest_match(lists[list], byte as u64) {
                table[byte] = Entry::from_row(row);
            }
            list += 1;
        }
        byte += 1;
    }
    table
}

const fn longest_match(rows: &[Row], byte: u64) -> Option<Row> {
    let mut best = None;
    let mut best_mask = 0;
    let mut index = 0;
    while index < rows.len() {
        let pattern = rows[index].pattern;
        if pattern.matches(byte) && pattern.mask > best_mask {
            best = Some(rows[index]);
            best_mask = pattern.mask;
        }
        index += 1;
    }
    best
}

/// Returns the entry of the lowest byte that starts a kind of token. For a token with only one
/// form, that is the entry of all its bytes. If the table lacks the token, the result is arbitrary.
pub(crate) const fn first_entry(table: &Table, token: Token) -> Entry {
    let mut byte = 0;
    while byte < table.len() - 1 && !table[byte].token.is(token) {
        byte += 1;
    }
    table[byte]
}

/// Returns the shortest pattern that only this kind of token matches. If the table lacks the token,
/// nothing matches the result.
pub(crate) const fn shortest_pattern(table: &Table, token: Token) -> Pattern {
    let mut length = 1;
    while length <= u8::BITS {
        let values = 1 << length;
        let mut value = 0;
        while value < values {
            // The bytes that match are `value`, `value + values`, and so on.
            let mut byte = value;
            while byte < table.len() && table[byte].token.is(token) {
                byte += values;
            }
            if byte >= table.len() {
                return Pattern {
                    mask: (values - 1) as u8,
                    value: value as u8,
                };
            }
            value += 1;
        }
        length += 1;
    }
    Pattern::NEVER
}
