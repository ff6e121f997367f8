//! The shape of one GPU or partition, and the instances of each block in it.

use super::block::{Block, GL1C_PER_ARRAY, Scope};
use super::chip::{Arch, Chip};

/// The most XCCs in a GPU.
pub const MAX_XCCS: u8 = 8;
/// The most shader engines in an XCC.
pub const MAX_ENGINES: usize = 8;
/// The most shader arrays in an engine.
pub const MAX_ARRAYS: usize = 2;
/// The most L2 channels in an XCC.
pub const MAX_CHANNELS: u8 = 32;
/// The most instances that a block can have.
pub const MAX_INSTANCES: usize = 512;

/// A dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// A compute die.
    Xcc,
    /// A shader engine.
    Se,
    /// A shader array.
    Sa,
    /// A workgroup processor.
    Wgp,
    /// A compute unit.
    Cu,
    /// An L2 channel, or a GL1C instance.
    Inst,
}

impl Level {
    /// Every level, outermost first.
    pub const ALL: [Level; 6] = [
        Level::Xcc,
        Level::Se,
        Level::Sa,
        Level::Wgp,
        Level::Cu,
        Level::Inst,
    ];

    /// The name of its term.
    pub const fn name(self) -> &'static str {
        match self {
            Level::Xcc => "xcc",
            Level::Se => "se",
            Level::Sa => "sa",
            Level::Wgp => "wgp",
            Level::Cu => "cu",
            Level::Inst => "inst",
        }
    }
}

/// A coordinate for each level. Places sort outermost level first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place([u8; Level::ALL.len()]);

impl Place {
    /// The coordinate of `level`.
    pub fn get(self, level: Level) -> u8 {
        self.0.get(level as usize).copied().unwrap_or(0)
    }

    /// The place with one coordinate replaced.
    pub fn with(mut self, level: Level, value: u8) -> Self {
        if let Some(coordinate) = self.0.get_mut(level as usize) {
            *coordinate = value;
        }
        self
    }

    /// The place with only the coordinates of `levels` kept.
    pub fn only(self, levels: &[Level]) -> Self {
        levels.iter().fold(Place::default(), |place, &level| {
            place.with(level, self.get(level))
        })
    }
}

/// One instance of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    /// Its place as event terms number it: densely, over the units that are present.
    pub logical: Place,
    /// Its place as the hardware numbers it, with holes where units are fused off.
    pub physical: Place,
}

impl Unit {
    fn at(self, level: Level, logical: u8, physical: u8) -> Unit {
        Unit {
            logical: self.logical.with(level, logical),
            physical: self.physical.with(level, physical),
        }
    }

    /// The units one level down, at the positions that are set in `present`.
    fn children(self, level: Level, present: u32) -> impl Iterator<Item = Unit> {
        let end = (u32::BITS - present.leading_zeros()) as u8;
        let positions = (0..end).filter(move |&position| (present >> position) & 1 == 1);
        positions
            .zip(0..)
            .map(move |(physical, logical)| self.at(level, logical, physical))
    }
}

/// The CUs that are present, as a bit mask for each array of each engine.
pub type CuMasks = [[u16; MAX_ARRAYS]; MAX_ENGINES];

/// The shape of a GPU. All its XCCs have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    chip: &'static Chip,
    xccs: u8,
    channels: u8,
    cus: CuMasks,
}

const fn first_bits(count: u8) -> u32 {
    ((1u64 << count) - 1) as u32
}

fn mask_of(present: impl Iterator<Item = bool>) -> u32 {
    present
        .zip(0..32)
        .fold(0, |mask, (present, bit)| mask | (u32::from(present) << bit))
}

impl Topology {
    /// Checks that the figures describe a GPU that could exist.
    pub fn new(chip: &'static Chip, xccs: u8, channels: u8, mut cus: CuMasks) -> Option<Self> {
        if !chip.arch.is_cdna() {
            // A WGP is there only if both its CUs are.
            for mask in cus.iter_mut().flatten() {
                *mask = (*mask & (*mask >> 1) & 0x5555) * 3;
            }
        }
        let topology = Self {
            chip,
            xccs,
            channels,
            cus,
        };
        let most_xccs = if chip.arch.has_xccs() { MAX_XCCS } else { 1 };
        let valid = (1..=most_xccs).contains(&xccs)
            && (1..=MAX_CHANNELS).contains(&channels)
            && (1..=MAX_INSTANCES).contains(&topology.count(Scope::Cu))
            && !(chip.arch.is_cdna() && cus.iter().any(|[_, second]| *second != 0));
        valid.then_some(topology)
    }

    /// The chip.
    pub fn chip(&self) -> &'static Chip {
        self.chip
    }

    /// The chip's architecture.
    pub fn arch(&self) -> Arch {
        self.chip.arch
    }

    /// How many XCCs it has.
    pub fn xccs(&self) -> u8 {
        self.xccs
    }

    /// How many L2 channels each XCC has.
    pub fn channels(&self) -> u8 {
        self.channels
    }

    /// Which CUs each XCC has.
    pub fn cu_masks(&self) -> &CuMasks {
        &self.cus
    }

    fn per_xcc(&self, count: usize) -> usize {
        count.checked_div(self.xccs.into()).unwrap_or(0)
    }

    fn arrays_of(&self, unit: Unit) -> [u16; MAX_ARRAYS] {
        self.cus
            .get(usize::from(unit.physical.get(Level::Se)))
            .copied()
            .unwrap_or_default()
    }

    fn cus_of(&self, unit: Unit) -> u32 {
        self.arrays_of(unit)
            .get(usize::from(unit.physical.get(Level::Sa)))
            .map_or(0, |&mask| mask.into())
    }

    /// The positions at `level` that are present inside `parent`.
    fn present(&self, parent: Unit, level: Level) -> u32 {
        match level {
            Level::Xcc => first_bits(self.xccs),
            Level::Se => mask_of(self.cus.iter().map(|arrays| *arrays != [0; MAX_ARRAYS])),
            Level::Sa => mask_of(self.arrays_of(parent).into_iter().map(|cus| cus != 0)),
            Level::Wgp => mask_of((0..8).map(|wgp| (self.cus_of(parent) >> (2 * wgp)) & 1 == 1)),
            Level::Cu if self.arch().is_cdna() => self.cus_of(parent),
            Level::Cu => first_bits(2),
            Level::Inst => first_bits(GL1C_PER_ARRAY),
        }
    }

    fn walk(&self, parent: Unit, levels: &[Level], visit: &mut dyn FnMut(Unit)) {
        match levels.split_first() {
            None => visit(parent),
            Some((&level, below)) => {
                for child in parent.children(level, self.present(parent, level)) {
                    self.walk(child, below, visit);
                }
            }
        }
    }

    /// Calls `visit` with each instance, outermost level first. Counts travel in this order, so
    /// the instances under any one place are consecutive.
    pub fn for_each(&self, scope: Scope, mut visit: impl FnMut(Unit)) {
        if scope != Scope::Channel {
            return self.walk(Unit::default(), scope.levels(self.arch()), &mut visit);
        }
        // A channel belongs to no engine. Its logical engine and array name its slice.
        let slice_levels = scope.slice_levels(self.arch());
        let mut slices = 0usize;
        self.walk(Unit::default(), slice_levels, &mut |_| slices += 1);
        let (slices, channels) = (self.per_xcc(slices), usize::from(self.channels));
        let mut index = 0;
        self.walk(Unit::default(), slice_levels, &mut |slice| {
            for channel in 0..self.channels {
                if (usize::from(channel) * slices).checked_div(channels)
                    == usize::checked_rem(index, slices)
                {
                    let physical = slice.physical.only(&[Level::Xcc]);
                    visit(Unit { physical, ..slice }.at(Level::Inst, channel, channel));
                }
            }
            index += 1;
        });
    }

    /// How many instances `scope` has in the whole GPU.
    pub fn count(&self, scope: Scope) -> usize {
        let arrays = self.cus.iter().flatten();
        let cus = arrays.clone().map(|mask| mask.count_ones() as usize).sum();
        let in_xcc = match scope {
            Scope::Xcc => 1,
            Scope::Engine => self.present(Unit::default(), Level::Se).count_ones() as usize,
            Scope::Array => arrays.filter(|&&mask| mask != 0).count() * usize::from(GL1C_PER_ARRAY),
            Scope::Wgp if self.arch().is_cdna() => 0,
            Scope::Wgp => cus / 2,
            Scope::Cu => cus,
            Scope::Channel => self.channels.into(),
        };
        in_xcc * usize::from(self.xccs)
    }

    /// How many instances `block` has in the whole GPU; none if the chip lacks it.
    pub fn instances(&self, block: Block) -> usize {
        block
            .spec(self.arch())
            .map_or(0, |spec| self.count(spec.scope))
    }

    /// The largest coordinate of each level, with `cu` running over the whole XCC.
    pub fn limits(&self) -> Limits {
        let mut most = Place::default();
        self.for_each(Scope::Cu, |unit| {
            for level in Level::ALL {
                most = most.with(level, most.get(level).max(unit.logical.get(level)));
            }
        });
        let cus = self.per_xcc(self.count(Scope::Cu));
        Limits(most.with(
            Level::Cu,
            u8::try_from(cus.saturating_sub(1)).unwrap_or(u8::MAX),
        ))
    }
}

/// The largest coordinates of a GPU. It prints as AMD's user guide shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits(pub Place);

impl core::fmt::Display for Limits {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let Place([xcc, se, sa, wgp, cu, _]) = self.0;
        write!(f, "XCC={xcc} SE={se} SA={sa} WGP={wgp} CU={cu}")
    }
}
