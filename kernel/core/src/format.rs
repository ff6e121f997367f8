//! The terms of an event string, and the bits of `config` and `config1` that each one sets.

use core::fmt;

use super::level::Level;

/// Which word of `perf_event_attr` holds a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// The word `config`, which says what to count.
    Config,
    /// The word `config1`, which says where to count it.
    Config1,
}

/// A term of an event string, such as `se`. Each term is a range of bits, and has a file in the
/// PMU's `format/` directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// The name in event strings.
    pub name: &'static str,
    /// The word that holds the term.
    pub word: Word,
    low_bit: u32,
    /// The number of bits, from 1 to 64.
    width: u32,
}

/// The two words of `perf_event_attr` that describe an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Encoding {
    /// What to count.
    pub config: u64,
    /// Where to count it.
    pub config1: u64,
}

const fn config_term(name: &'static str, low_bit: u32, width: u32) -> Term {
    Term {
        name,
        word: Word::Config,
        low_bit,
        width,
    }
}

const fn config1_term(name: &'static str, low_bit: u32, width: u32) -> Term {
    Term {
        name,
        word: Word::Config1,
        low_bit,
        width,
    }
}

/// The number of a named event.
pub const EVENT: Term = config_term("event", 0, 16);
/// The hardware's number for an event without a name.
pub const SELECT: Term = config_term("select", 16, 16);
/// The block of an event without a name.
pub const BLOCK: Term = config_term("block", 32, 8);
/// Sums an SQ event over time: 1 every fourth cycle, 2 every cycle.
pub const ACCUMULATE: Term = config_term("accumulate", 40, 2);
/// Sums everything below the deepest coordinate that is not zero.
pub const AGGREGATE: Term = config1_term("aggregate", 40, 1);

/// The term that gives the coordinate of `level`.
pub const fn coordinate(level: Level) -> Term {
    // Bits 0 to 39 are those of AMD's perf-dkms. `aggregate` and the flags follow them.
    let low_bit = match level {
        Level::Xcc => 0,
        Level::Se => 8,
        Level::Sa => 16,
        Level::Wgp => 24,
        Level::Cu => 32,
        Level::Inst => 48,
    };
    config1_term(level.name(), low_bit, 8)
}

/// The flag that applies the coordinates down to `level`, zeros included, and sums everything
/// below.
pub const fn flag(level: Level) -> Term {
    match level {
        Level::Xcc => config1_term("by_xcc", 41, 1),
        Level::Se => config1_term("by_se", 42, 1),
        Level::Sa => config1_term("by_sa", 43, 1),
        Level::Wgp => config1_term("by_wgp", 44, 1),
        Level::Cu => config1_term("by_cu", 45, 1),
        Level::Inst => config1_term("by_inst", 46, 1),
    }
}

/// Every term but the two that set a whole word. No two of these overlap.
fn bit_fields() -> impl Iterator<Item = Term> {
    [EVENT, SELECT, BLOCK, ACCUMULATE, AGGREGATE]
        .into_iter()
        .chain(Level::ALL.map(coordinate))
        .chain(Level::ALL.map(flag))
}

/// Every term, including `config` and `config1`, which set a whole word.
pub fn terms() -> impl Iterator<Item = Term> {
    let whole_words = [config_term("config", 0, 64), config1_term("config1", 0, 64)];
    bit_fields().chain(whole_words)
}

impl Term {
    /// The largest value that the term can hold.
    pub const fn max(self) -> u64 {
        u64::MAX >> u64::BITS.saturating_sub(self.width)
    }
}

/// A term prints as the content of its sysfs file, such as `config1:8-15`.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.word {
            Word::Config => "config",
            Word::Config1 => "config1",
        };
        let low_bit = self.low_bit;
        let high_bit = low_bit.saturating_add(self.width).saturating_sub(1);
        if low_bit == high_bit {
            write!(f, "{word}:{low_bit}")
        } else {
            write!(f, "{word}:{low_bit}-{high_bit}")
        }
    }
}

impl Encoding {
    /// The value of a term.
    pub const fn get(self, term: Term) -> u64 {
        let word = match term.word {
            Word::Config => self.config,
            Word::Config1 => self.config1,
        };
        (word >> term.low_bit) & term.max()
    }

    /// Returns the encoding with a term replaced. Bits of `value` that do not fit are dropped.
    pub const fn with(mut self, term: Term, value: u64) -> Self {
        let word = match term.word {
            Word::Config => &mut self.config,
            Word::Config1 => &mut self.config1,
        };
        let mask = term.max() << term.low_bit;
        *word = (*word & !mask) | ((value << term.low_bit) & mask);
        self
    }

    /// Returns the encoding with only those bits left that belong to no term.
    pub fn reserved(self) -> Self {
        bit_fields().fold(self, |rest, term| rest.with(term, 0))
    }
}
