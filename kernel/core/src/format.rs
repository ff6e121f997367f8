//! The terms of an event string, and the bits of `config` and `config1` that each one sets.

use super::topology::Level;

/// Which word of `perf_event_attr` holds a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// `config`: what to count.
    Config,
    /// `config1`: where to count it.
    Config1,
}

/// A file of the PMU's `format/` directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// The name in event strings.
    pub name: &'static str,
    /// The word that holds it.
    pub word: Word,
    low: u32,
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

const fn what(name: &'static str, low: u32, width: u32) -> Term {
    Term {
        name,
        word: Word::Config,
        low,
        width,
    }
}

const fn place(name: &'static str, low: u32, width: u32) -> Term {
    Term {
        name,
        word: Word::Config1,
        low,
        width,
    }
}

/// The number of a named event.
pub const EVENT: Term = what("event", 0, 16);
/// The hardware's number for an event without a name.
pub const SELECT: Term = what("select", 16, 16);
/// The block of an event without a name.
pub const BLOCK: Term = what("block", 32, 8);
/// Sums an SQ event over time: 1 every fourth cycle, 2 every cycle.
pub const ACCUMULATE: Term = what("accumulate", 40, 2);
/// Sums everything below the deepest coordinate that is not zero.
pub const AGGREGATE: Term = place("aggregate", 40, 1);

/// The term that gives the coordinate of `level`.
pub const fn coordinate(level: Level) -> Term {
    let low = match level {
        Level::Inst => 48,
        _ => level as u32 * 8,
    };
    place(level.name(), low, 8)
}

/// The flag that makes the coordinates down to `level` count, and sums everything below.
pub const fn flag(level: Level) -> Term {
    let name = match level {
        Level::Xcc => "by_xcc",
        Level::Se => "by_se",
        Level::Sa => "by_sa",
        Level::Wgp => "by_wgp",
        Level::Cu => "by_cu",
        Level::Inst => "by_inst",
    };
    place(name, 41 + level as u32, 1)
}

fn fields() -> impl Iterator<Item = Term> {
    let fixed = [EVENT, SELECT, BLOCK, ACCUMULATE, AGGREGATE];
    fixed
        .into_iter()
        .chain(Level::ALL.map(coordinate))
        .chain(Level::ALL.map(flag))
}

/// Every term, with the two that set a whole word.
pub fn terms() -> impl Iterator<Item = Term> {
    fields().chain([what("config", 0, 64), place("config1", 0, 64)])
}

impl Term {
    /// The largest value that fits.
    pub const fn max(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }
}

/// Prints the content of the term's sysfs file.
impl core::fmt::Display for Term {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let word = match self.word {
            Word::Config => "config",
            Word::Config1 => "config1",
        };
        match self.width {
            1 => write!(f, "{word}:{}", self.low),
            _ => write!(f, "{word}:{}-{}", self.low, self.low + self.width - 1),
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
        (word >> term.low) & term.max()
    }

    /// The encoding with a term replaced. Bits of `value` that do not fit are dropped.
    pub const fn with(mut self, term: Term, value: u64) -> Self {
        let word = match term.word {
            Word::Config => &mut self.config,
            Word::Config1 => &mut self.config1,
        };
        *word = (*word & !(term.max() << term.low)) | ((value & term.max()) << term.low);
        self
    }

    /// The bits that belong to no term.
    pub fn reserved(self) -> Self {
        fields().fold(self, |rest, term| rest.with(term, 0))
    }
}
