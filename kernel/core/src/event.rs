//! Named events. The table itself is in [`catalogue`](super::catalogue).

use super::block::Block;
use super::catalogue::EVENTS;
use super::chip::Arch;

/// Stands in the catalogue where an architecture lacks an event.
pub const ABSENT: u16 = u16::MAX;

/// Other names for events, as AMD's user guide has them: (alias, event).
pub const ALIASES: [(&str, &str); 2] =
    [("ta_busy", "ta_ta_busy"), ("grbm_busy", "grbm_gui_active")];

/// How an event's counter moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It rises by a few at most in each cycle.
    Plain,
    /// It rises in each cycle by up to the number of resident waves.
    PerWave,
    /// It goes up and down, so only its sum over time means anything. The next slot makes that sum.
    Level,
    /// It adds up the slot before it every fourth cycle.
    Coarse,
    /// It adds up the slot before it every cycle.
    Fine,
}

/// An event that has a name.
#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    /// The value of the `event` term.
    pub config: u16,
    /// The name in sysfs.
    pub name: &'static str,
    /// The block that counts it.
    pub block: Block,
    /// How its counter moves.
    pub kind: Kind,
    /// What it counts.
    pub description: &'static str,
    selects: [u16; Arch::ALL.len()],
}

impl Event {
    /// A row of the catalogue.
    pub const fn new(
        config: u16,
        name: &'static str,
        block: Block,
        kind: Kind,
        selects: [u16; Arch::ALL.len()],
        description: &'static str,
    ) -> Self {
        Self {
            config,
            name,
            block,
            kind,
            description,
            selects,
        }
    }

    /// The event with this value of the `event` term.
    pub fn by_config(config: u64) -> Option<&'static Event> {
        EVENTS.get(usize::try_from(config.checked_sub(1)?).ok()?)
    }

    /// The event with this name or alias, in either letter case.
    pub fn by_name(name: &str) -> Option<&'static Event> {
        let alias = ALIASES
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        let name = alias.map_or(name, |(_, event)| event);
        EVENTS
            .iter()
            .find(|event| event.name.eq_ignore_ascii_case(name))
    }

    /// The first event that `arch` counts with this hardware number.
    pub fn by_select(arch: Arch, block: Block, select: u16) -> Option<&'static Event> {
        EVENTS
            .iter()
            .find(|event| event.block == block && event.select(arch) == Some(select))
    }

    /// The hardware's number for the event, if `arch` has it.
    pub fn select(&self, arch: Arch) -> Option<u16> {
        self.selects
            .get(arch as usize)
            .copied()
            .filter(|&select| select != ABSENT)
    }

    /// The events of `arch` under each of their names.
    pub fn names(arch: Arch) -> impl Iterator<Item = (&'static str, &'static Event)> {
        let aliases = ALIASES
            .iter()
            .filter_map(|&(alias, _)| Some((alias, Event::by_name(alias)?)));
        let all = EVENTS
            .iter()
            .map(|event| (event.name, event))
            .chain(aliases);
        all.filter(move |(_, event)| event.select(arch).is_some())
    }
}
