//! The reasons why an event cannot be opened. The module logs their text, and `gpmu` prints it.

use core::fmt;

use super::block::Block;
use super::chip::Arch;
use super::event::Event;
use super::format::{self, Encoding};
use super::level::Level;

/// An encoded event that prints as its name, without its dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(pub Encoding);

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Name(encoding) = *self;
        if let Some(event) = Event::by_config(encoding.get(format::EVENT)) {
            return f.write_str(event.name);
        }
        let block = encoding.get(format::BLOCK);
        let select = encoding.get(format::SELECT);
        write!(f, "block={block},select={select}")
    }
}

/// The reason why an event cannot be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// These bits are set, and belong to no term.
    ReservedBits(Encoding),
    /// This `config` names neither an event nor a block, or it names both.
    NoSuchEvent(u64),
    /// The architecture lacks this event.
    NotOnChip(&'static Event, Arch),
    /// The architecture lacks this block.
    NoSuchBlock(Block, Arch),
    /// `select` is above this largest select of the block.
    SelectTooLarge(Block, u16),
    /// `accumulate` has an unknown value, or the event is not an SQ event that can be summed.
    CannotAccumulate,
    /// More than one of `aggregate` and the `by_` flags is set.
    SeveralFlags,
    /// A coordinate lies below the level of the flag.
    BelowFlag {
        /// The level of the flag.
        flag: Level,
        /// The level of the coordinate.
        below: Level,
    },
    /// The event's block has no such level.
    LacksDimension(Name, Level),
    /// The event names both an L2 channel and a slice of the channels.
    ChannelInSlice,
    /// No unit has this coordinate.
    OutOfRange {
        /// The level of the coordinate.
        level: Level,
        /// The value that was given.
        value: u8,
        /// The largest value that exists under the coordinates of the levels above.
        max: u8,
    },
    /// The group needs more than this number of slots, which is all that the block has.
    GroupTooLarge(Block, u8),
    /// The table of open events is full.
    TooManyEvents,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Refusal::ReservedBits(Encoding { config, config1 }) => write!(
                f,
                "reserved bits are set: config={config:#x} config1={config1:#x}"
            ),
            Refusal::NoSuchEvent(config) => write!(
                f,
                "config={config:#x} is no event; give a name from 'gpmu list', \
                 or block= and select="
            ),
            Refusal::NotOnChip(event, arch) => write!(
                f,
                "counter '{}' does not exist on {}; see 'gpmu list'",
                event.name,
                arch.name()
            ),
            Refusal::NoSuchBlock(block, arch) => {
                write!(f, "{} has no {} block", arch.name(), block.name())
            }
            Refusal::SelectTooLarge(block, max) => write!(
                f,
                "select is out of range for block {} (max: {max})",
                block.name()
            ),
            Refusal::CannotAccumulate => {
                f.write_str("accumulate takes 1 or 2, and only with an SQ event")
            }
            Refusal::SeveralFlags => f.write_str("give only one of aggregate and the by_ flags"),
            Refusal::BelowFlag { flag, below } => write!(
                f,
                "by_{} sums over {}, so that cannot be given too",
                flag.name(),
                below.name()
            ),
            Refusal::LacksDimension(name, level) => write!(
                f,
                "counter '{name}' does not support requested dimensions (it has no {})",
                level.name()
            ),
            Refusal::ChannelInSlice => {
                f.write_str("an L2 channel belongs to no engine; give either inst, or se and sa")
            }
            // Logical coordinates have no holes, except where there are more slices than channels.
            Refusal::OutOfRange { level, value, max } if value < max => write!(
                f,
                "dimension out of range: the slice at {}={value} has no L2 channel",
                level.name()
            ),
            Refusal::OutOfRange { level, value, max } => write!(
                f,
                "dimension out of range: {}={value} (max: {max})",
                level.name()
            ),
            Refusal::GroupTooLarge(block, slots) => write!(
                f,
                "the group needs more than the {slots} slots of block {}; split it",
                block.name()
            ),
            Refusal::TooManyEvents => f.write_str("too many events are open on this GPU"),
        }
    }
}

#[cfg(not(MODULE))]
impl core::error::Error for Refusal {}
