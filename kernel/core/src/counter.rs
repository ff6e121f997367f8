//! Counters, which are what occupies the hardware's slots, and sets of them that fit the hardware.

use core::ops::Range;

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
    /// The block that counts the event.
    pub block: Block,
    /// The hardware's number for the event.
    pub select: u16,
    /// The hardware's number for the event that sums this one over time, in the next slot. Only SQ
    /// has such events.
    pub accumulator: Option<u16>,
}

/// How often an accumulator adds up the slot before it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AccumulateRate {
    EveryFourthCycle,
    EveryCycle,
}

impl AccumulateRate {
    /// Decodes the `accumulate` term, in which 0 means that it was left out.
    fn decode(encoding: Encoding) -> Result<Option<Self>, Refusal> {
        match encoding.get(format::ACCUMULATE) {
            0 => Ok(None),
            1 => Ok(Some(Self::EveryFourthCycle)),
            2 => Ok(Some(Self::EveryCycle)),
            _ => Err(Refusal::CannotAccumulate),
        }
    }

    /// The select of the accumulator with this rate. A chip that cannot sum every cycle sums every
    /// fourth.
    fn select(self, arch: Arch) -> Option<u16> {
        let select_of = |name| Event::by_name(name)?.select(arch);
        match self {
            Self::EveryFourthCycle => select_of("sq_accum_prev"),
            Self::EveryCycle => {
                select_of("sq_accum_prev_hires").or_else(|| select_of("sq_accum_prev"))
            }
        }
    }
}

/// `SQ_PERF_SEL_LEVEL_WAVES` of Linux's `*_enum.h`, which AMD's tools name only up to gfx10.3.
const fn level_waves_select(arch: Arch) -> u16 {
    if arch.is_cdna() { 5 } else { 7 }
}

impl Counter {
    /// Makes a counter that has no accumulator.
    pub const fn plain(block: Block, select: u16) -> Self {
        Self {
            block,
            select,
            accumulator: None,
        }
    }

    /// Makes a counter that sums the SQ event `select` over time.
    fn accumulated(select: u16, rate: AccumulateRate, arch: Arch) -> Self {
        Self {
            block: Block::Sq,
            select,
            accumulator: rate.select(arch),
        }
    }

    /// The counter that `config` asks for. `previous` is the counter of the event before it in its
    /// group, which an accumulator event sums.
    pub fn resolve(
        encoding: Encoding,
        arch: Arch,
        previous: Option<Counter>,
    ) -> Result<Self, Refusal> {
        let counter = Self::decode_select(encoding, arch)?;
        let kind = counter.event(arch).map_or(Kind::Plain, |event| event.kind);

        let Some(rate) = AccumulateRate::decode(encoding)? else {
            return Ok(match kind {
                Kind::Plain | Kind::PerWave => counter,
                // A level means nothing unless it is summed.
                Kind::Level => Self::accumulated(counter.select, AccumulateRate::EveryCycle, arch),
                Kind::Coarse => Self::sum_of(previous, AccumulateRate::EveryFourthCycle, arch),
                Kind::Fine => Self::sum_of(previous, AccumulateRate::EveryCycle, arch),
            });
        };
        let is_accumulator = matches!(kind, Kind::Coarse | Kind::Fine);
        if is_accumulator || counter.block != Block::Sq {
            return Err(Refusal::CannotAccumulate);
        }
        Ok(Self::accumulated(counter.select, rate, arch))
    }

    /// The plain counter of the event with this name, if `arch` has that event.
    pub fn named(name: &str, arch: Arch) -> Option<Self> {
        let event = Event::by_name(name)?;
        Some(Self::plain(event.block, event.select(arch)?))
    }

    /// The counter of an accumulator event. It sums `previous` if that is an SQ counter, and
    /// otherwise the resident waves.
    fn sum_of(previous: Option<Counter>, rate: AccumulateRate, arch: Arch) -> Self {
        let select = match previous {
            Some(previous) if previous.block == Block::Sq => previous.select,
            _ => level_waves_select(arch),
        };
        Self::accumulated(select, rate, arch)
    }

    /// Decodes the block and the select. `config` gives either a named event or those two.
    fn decode_select(encoding: Encoding, arch: Arch) -> Result<Self, Refusal> {
        let event_number = encoding.get(format::EVENT);
        let block_number = encoding.get(format::BLOCK);
        let select = encoding.get(format::SELECT);
        let no_such_event = Refusal::NoSuchEvent(encoding.config);

        if event_number != 0 {
            if block_number != 0 || select != 0 {
                return Err(no_such_event);
            }
            let event = Event::by_config(event_number).ok_or(no_such_event)?;
            let select = event.select(arch).ok_or(Refusal::NotOnChip(event, arch))?;
            return Ok(Self::plain(event.block, select));
        }

        let block = Block::by_number(block_number).ok_or(no_such_event)?;
        let spec = block.spec(arch).ok_or(Refusal::NoSuchBlock(block, arch))?;
        let max_select = !(u16::MAX << spec.select_bits);
        match u16::try_from(select) {
            Ok(select) if select <= max_select => Ok(Self::plain(block, select)),
            _ => Err(Refusal::SelectTooLarge(block, max_select)),
        }
    }

    /// The named event that has the counter's block and select.
    pub fn event(self, arch: Arch) -> Option<&'static Event> {
        Event::by_select(arch, self.block, self.select)
    }

    /// The number of slots that the counter takes. A counter that takes two starts at an even slot.
    pub fn width(self, arch: Arch) -> u8 {
        let needs_even_slot = self.block == Block::Sq
            && self.select > LAST_SELECT_FOR_ANY_SLOT
            && matches!(arch, Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120);
        if self.accumulator.is_some() || needs_even_slot {
            2
        } else {
            1
        }
    }

    /// The counter's block on `arch`, provided that the counter can be programmed there.
    pub fn spec(self, arch: Arch) -> Option<Spec> {
        let spec = self.block.spec(arch)?;
        let fits = |select: u16| select >> spec.select_bits == 0;
        let has_valid_accumulator = match self.accumulator {
            Some(select) => self.block == Block::Sq && fits(select),
            None => true,
        };
        (fits(self.select) && has_valid_accumulator).then_some(spec)
    }
}

/// The rows of a [`CounterSet`] that a block's counters may take. A block has at least as many rows
/// as it has slots on any architecture, and no chip has both kinds of L2.
const fn rows_of(block: Block) -> Range<usize> {
    match block {
        Block::Grbm => 0..2,
        Block::Cpc => 2..4,
        Block::Cpf => 4..6,
        Block::Spi => 6..12,
        Block::Sq => 12..20,
        Block::Sqg => 20..28,
        Block::Ta => 28..30,
        Block::Td => 30..32,
        Block::Tcp => 32..36,
        Block::Gl1c => 36..40,
        Block::Gl2c | Block::Tcc => 40..MAX_COUNTERS,
    }
}

/// A member of a [`CounterSet`].
#[derive(Clone, Copy, Debug)]
struct Member {
    counter: Counter,
    users: u16,
}

/// Counters that the hardware can count together, each with the number of its users.
///
/// A counter keeps its *row* for as long as it is in the set. Each block has a few rows to itself,
/// so finding a counter takes at most eight comparisons, however full the set is.
#[derive(Clone, Copy, Debug)]
pub struct CounterSet {
    arch: Arch,
    len: u8,
    rows: [Option<Member>; MAX_COUNTERS],
}

impl CounterSet {
    /// Makes an empty set.
    pub const fn new(arch: Arch) -> Self {
        Self {
            arch,
            len: 0,
            rows: [None; MAX_COUNTERS],
        }
    }

    /// The counters, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Counter> + '_ {
        self.rows.iter().flatten().map(|member| member.counter)
    }

    /// The counters of one block.
    pub fn in_block(&self, block: Block) -> impl Iterator<Item = Counter> + '_ {
        let rows = self.rows.get(rows_of(block)).unwrap_or_default();
        let counters = rows.iter().flatten().map(|member| member.counter);
        counters.filter(move |counter| counter.block == block)
    }

    /// Whether the set holds no counter.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the set holds `counter`.
    pub fn contains(&self, counter: Counter) -> bool {
        self.row_of(counter).is_some()
    }

    /// The architecture whose slots the counters fit.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The counter in a row, if there is one.
    pub(super) fn in_row(&self, row: usize) -> Option<Counter> {
        let member = (*self.rows.get(row)?)?;
        Some(member.counter)
    }

    /// The row of `counter`, which is less than [`MAX_COUNTERS`].
    pub(super) fn row_of(&self, counter: Counter) -> Option<usize> {
        rows_of(counter.block).find(|&row| self.in_row(row) == Some(counter))
    }

    /// Whether the block of `counter` has enough free slots for it.
    fn has_room_for(&self, counter: Counter) -> bool {
        let Some(spec) = counter.spec(self.arch) else {
            return false;
        };
        let counters = self.in_block(counter.block).chain([counter]);
        let slots_needed: u8 = counters.map(|counter| counter.width(self.arch)).sum();
        slots_needed <= spec.slots
    }

    /// Adds a user of `counter`. Returns false, with nothing changed, if its block has no room.
    pub fn insert(&mut self, counter: Counter) -> bool {
        let row = self.row_of(counter);
        if let Some(Some(member)) = row.and_then(|row| self.rows.get_mut(row)) {
            member.users = member.users.saturating_add(1);
            return true;
        }
        if !self.has_room_for(counter) {
            return false;
        }
        let rows = self.rows.get_mut(rows_of(counter.block));
        let Some(free) = rows.into_iter().flatten().find(|row| row.is_none()) else {
            return false;
        };
        *free = Some(Member { counter, users: 1 });
        self.len = self.len.saturating_add(1);
        true
    }

    /// Removes a user of `counter`. The counter leaves the set with its last user.
    pub fn remove(&mut self, counter: Counter) {
        let Some(row) = self.row_of(counter).and_then(|row| self.rows.get_mut(row)) else {
            return;
        };
        match row {
            Some(member) if member.users > 1 => member.users = member.users.saturating_sub(1),
            _ => {
                *row = None;
                self.len = self.len.saturating_sub(1);
            }
        }
    }
}
