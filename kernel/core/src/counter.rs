//! Counters, which are what occupies hardware slots, and sets of them that fit the hardware.

use super::block::{Block, Spec};
use super::chip::Arch;
use super::event::{Event, Kind};
use super::format::{self, Encoding};
use super::refusal::Refusal;

/// The slots of all blocks together, on the architecture that has the most.
pub const MAX_COUNTERS: usize = 44;

/// Above this, gfx11's SQ events work only in an even slot (PAL, `gfx9PerfExperiment.cpp`).
const LAST_SELECT_FOR_ANY_SLOT: u16 = 473;

/// One hardware event, counted in every instance of its block.
///
/// Events that differ only in their dimensions have the same counter, and so share its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Counter {
    /// The block that counts it.
    pub block: Block,
    /// The hardware's number for the event.
    pub select: u16,
    /// The hardware's number for the event that sums this one over time, in the next slot.
    pub accumulator: Option<u16>,
}

/// The event that sums its neighbour: every cycle if that is wanted and the chip can.
fn accumulator(arch: Arch, fine: bool) -> Option<u16> {
    let select = |name| Event::by_name(name)?.select(arch);
    select("sq_accum_prev_hires")
        .filter(|_| fine)
        .or_else(|| select("sq_accum_prev"))
}

/// `SQ_PERF_SEL_LEVEL_WAVES` of Linux's `*_enum.h`, which AMD's tools name only up to gfx10.3.
const fn resident_waves(arch: Arch) -> u16 {
    if arch.is_cdna() { 5 } else { 7 }
}

impl Counter {
    /// A counter in one slot.
    pub const fn plain(block: Block, select: u16) -> Self {
        Self {
            block,
            select,
            accumulator: None,
        }
    }

    /// The counter that `config` asks for. `before` is that of the previous event in its group.
    pub fn resolve(
        encoding: Encoding,
        arch: Arch,
        before: Option<Counter>,
    ) -> Result<Self, Refusal> {
        let [event, block, select] =
            [format::EVENT, format::BLOCK, format::SELECT].map(|t| encoding.get(t));
        let counter = match (Event::by_config(event), Block::by_number(block)) {
            (Some(event), _) if block == 0 && select == 0 => Counter::plain(
                event.block,
                event.select(arch).ok_or(Refusal::NotOnChip(event, arch))?,
            ),
            (_, Some(block)) if event == 0 => {
                let spec = block.spec(arch).ok_or(Refusal::NoSuchBlock(block, arch))?;
                let max = (1 << spec.select_bits) - 1;
                let select = u16::try_from(select).ok().filter(|&select| select <= max);
                Counter::plain(block, select.ok_or(Refusal::SelectTooLarge(block, max))?)
            }
            _ => return Err(Refusal::NoSuchEvent(encoding.config)),
        };
        let kind = counter.event(arch).map(|event| event.kind);
        let summed = |select, fine| Counter {
            block: Block::Sq,
            select,
            accumulator: accumulator(arch, fine),
        };
        match (kind, encoding.get(format::ACCUMULATE)) {
            (Some(Kind::Coarse | Kind::Fine), 0) => {
                let before = before.filter(|before| before.block == Block::Sq);
                let select = before.map_or(resident_waves(arch), |before| before.select);
                Ok(summed(select, kind == Some(Kind::Fine)))
            }
            (Some(Kind::Coarse | Kind::Fine), _) => Err(Refusal::CannotAccumulate),
            (Some(Kind::Level), 0) => Ok(summed(counter.select, true)),
            (_, 0) => Ok(counter),
            (_, rate @ (1 | 2)) if counter.block == Block::Sq => {
                Ok(summed(counter.select, rate == 2))
            }
            _ => Err(Refusal::CannotAccumulate),
        }
    }

    /// The named event with the same hardware number.
    pub fn event(self, arch: Arch) -> Option<&'static Event> {
        Event::by_select(arch, self.block, self.select)
    }

    /// How many slots it takes. Those that take two start at an even one.
    pub fn width(self, arch: Arch) -> u8 {
        let even_only = self.block == Block::Sq
            && self.select > LAST_SELECT_FOR_ANY_SLOT
            && matches!(arch, Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120);
        1 + u8::from(self.accumulator.is_some() || even_only)
    }

    /// Its block on `arch`, provided that the counter can be programmed there.
    pub fn spec(self, arch: Arch) -> Option<Spec> {
        let spec = self.block.spec(arch)?;
        let fits = |select: u16| select >> spec.select_bits == 0;
        let sums = self
            .accumulator
            .is_none_or(|select| self.block == Block::Sq && fits(select));
        (fits(self.select) && sums).then_some(spec)
    }
}

/// Counters that the hardware can count together, each with the number of its users.
#[derive(Clone, Copy, Debug)]
pub struct CounterSet {
    arch: Arch,
    len: usize,
    entries: [(Counter, u16); MAX_COUNTERS],
}

impl CounterSet {
    /// The empty set.
    pub const fn new(arch: Arch) -> Self {
        Self {
            arch,
            len: 0,
            entries: [(Counter::plain(Block::Grbm, 0), 0); MAX_COUNTERS],
        }
    }

    /// The counters, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Counter> + '_ {
        self.entries
            .iter()
            .take(self.len)
            .map(|&(counter, _)| counter)
    }

    /// Whether it holds no counter.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether it holds `counter`.
    pub fn contains(&self, counter: Counter) -> bool {
        self.iter().any(|held| held == counter)
    }

    fn users(&mut self, counter: Counter) -> Option<&mut u16> {
        let entry = self
            .entries
            .iter_mut()
            .take(self.len)
            .find(|(held, _)| *held == counter);
        entry.map(|(_, users)| users)
    }

    /// Adds a user of `counter`. Returns false, with nothing changed, if its block has no room.
    pub fn insert(&mut self, counter: Counter) -> bool {
        if let Some(users) = self.users(counter) {
            *users = users.saturating_add(1);
            return true;
        }
        let in_block = self
            .iter()
            .chain([counter])
            .filter(|held| held.block == counter.block);
        let taken: u8 = in_block.map(|held| held.width(self.arch)).sum();
        let fits = counter
            .spec(self.arch)
            .is_some_and(|spec| taken <= spec.slots);
        match self.entries.get_mut(self.len) {
            Some(entry) if fits => {
                *entry = (counter, 1);
                self.len += 1;
                true
            }
            _ => false,
        }
    }

    /// Removes a user of `counter`, and the counter with its last one.
    pub fn remove(&mut self, counter: Counter) {
        match self.users(counter) {
            Some(users) if *users > 1 => *users -= 1,
            _ => {
                let index = self.iter().position(|held| held == counter);
                if let Some(index) = index {
                    self.len -= 1;
                    self.entries.swap(index, self.len);
                }
            }
        }
    }
}
