//! The description of a named event. The table of all of them is in
//! [`catalogue`](super::catalogue).

use super::block::Block;
use super::chip::Arch;

/// The select that stands in the catalogue where an architecture lacks an event.
pub const ABSENT: u16 = u16::MAX;

/// Other names for events, as AMD's user guide has them. Each pair is an alias and then the event's
/// name in the catalogue.
pub const ALIASES: [(&str, &str); 2] =
    [("ta_busy", "ta_ta_busy"), ("grbm_busy", "grbm_gui_active")];

/// How an event's counter moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The counter rises by a few at most in each cycle.
    Plain,
    /// The counter rises in each cycle by up to the number of resident waves.
    PerWave,
    /// The counter goes up and down, so only its sum over time means anything. An accumulator in
    /// the next slot makes that sum.
    Level,
    /// The counter is an accumulator, which adds up the slot before it every fourth cycle.
    Coarse,
    /// The counter is an accumulator, which adds up the slot before it every cycle.
    Fine,
}

/// An event that has a name.
#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    /// The value of the `event` term.
    pub config: u16,
    /// The name in sysfs.
    pub name: &'static str,
    /// The block that counts the event.
    pub block: Block,
    /// How the event's counter moves.
    pub kind: Kind,
    /// What the event counts, in a few words for people.
    pub description: &'static str,
    /// The hardware's number for the event on each of [`Arch::ALL`], or [`ABSENT`].
    selects: [u16; Arch::ALL.len()],
}

impl Event {
    /// Makes a row of the catalogue.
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

    /// The hardware's number for the event, if `arch` has the event.
    pub fn select(&self, arch: Arch) -> Option<u16> {
        let select = *self.selects.get(arch as usize)?;
        (select != ABSENT).then_some(select)
    }
}
