//! The shape of one GPU or partition, and the instances of each block in it.
//!
//! Units can be fused off, so each instance has two sets of coordinates. If engine 1 of four is
//! missing, the others have the *physical* coordinates 0, 2 and 3, which the registers take, and
//! the *logical* coordinates 0, 1 and 2, which event strings take.

use core::fmt;

use super::block::{Block, GL1C_PER_ARRAY, Scope};
use super::chip::{Arch, Chip};
pub use super::level::{Level, Place};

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

/// A WGP is two CUs that are neighbours in a CU mask.
const CUS_PER_WGP: u8 = 2;
/// A CU mask has 16 bits, so it has room for this many WGPs.
const MAX_WGPS_PER_ARRAY: u8 = 8;
/// The bits of a CU mask that stand for the first CU of each WGP.
const FIRST_CU_OF_EACH_WGP: u16 = 0x5555;

/// One instance of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    /// The place as event terms number it: densely, over the units that are present.
    pub logical: Place,
    /// The place as the hardware numbers it, with holes where units are fused off.
    pub physical: Place,
}

impl Unit {
    /// Returns the unit with both of its coordinates at `level` replaced.
    fn with(self, level: Level, logical: u8, physical: u8) -> Unit {
        Unit {
            logical: self.logical.with(level, logical),
            physical: self.physical.with(level, physical),
        }
    }

    /// The units at `level` inside this one, at the physical positions that are set in `present`.
    fn children(self, level: Level, present: u32) -> impl Iterator<Item = Unit> {
        let end = u32::BITS.saturating_sub(present.leading_zeros()) as u8;
        let positions = (0..end).filter(move |&position| (present >> position) & 1 == 1);
        positions
            .zip(0..)
            .map(move |(physical, logical)| self.with(level, logical, physical))
    }
}

/// The CUs that are present, as a bit mask for each array of each engine.
pub type CuMasks = [[u16; MAX_ARRAYS]; MAX_ENGINES];

/// The shape of a GPU. All its XCCs have the same shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    chip: &'static Chip,
    xccs: u8,
    /// The number of L2 channels in each XCC.
    channels: u8,
    cus: CuMasks,
}

/// Returns a mask with the lowest `count` bits set. `count` is at most 32.
const fn low_bits(count: u8) -> u32 {
    !(u64::MAX << count) as u32
}

/// Returns a mask whose bit `i` is item `i` of `bits`.
fn mask_of(bits: impl Iterator<Item = bool>) -> u32 {
    let mut mask = 0;
    for (is_set, position) in bits.zip(0..u32::BITS) {
        mask |= u32::from(is_set) << position;
    }
    mask
}

/// Clears each CU whose partner in the WGP is missing, since a WGP is present only if both its CUs
/// are.
fn keep_whole_wgps(cu_mask: u16) -> u16 {
    let first_cus = cu_mask & (cu_mask >> 1) & FIRST_CU_OF_EACH_WGP;
    first_cus | (first_cus << 1)
}

impl Topology {
    /// Makes a topology, unless the figures describe a GPU that could not exist. `channels` and
    /// `cus` are those of one XCC.
    pub fn new(chip: &'static Chip, xccs: u8, channels: u8, mut cus: CuMasks) -> Option<Self> {
        if chip.arch.is_cdna() {
            // CDNA has no arrays, so the first mask of an engine holds all its CUs.
            if cus.iter().any(|&[_, second_array]| second_array != 0) {
                return None;
            }
        } else {
            for mask in cus.iter_mut().flatten() {
                *mask = keep_whole_wgps(*mask);
            }
        }

        let topology = Self {
            chip,
            xccs,
            channels,
            cus,
        };
        let max_xccs = if chip.arch.has_xccs() { MAX_XCCS } else { 1 };
        let is_possible = (1..=max_xccs).contains(&xccs)
            && (1..=MAX_CHANNELS).contains(&channels)
            && (1..=MAX_INSTANCES).contains(&topology.count(Scope::Cu));
        is_possible.then_some(topology)
    }

    /// The chip that the GPU is built from.
    pub fn chip(&self) -> &'static Chip {
        self.chip
    }

    /// The chip's architecture.
    pub fn arch(&self) -> Arch {
        self.chip.arch
    }

    /// The number of XCCs.
    pub fn xccs(&self) -> u8 {
        self.xccs
    }

    /// The number of L2 channels in each XCC.
    pub fn channels(&self) -> u8 {
        self.channels
    }

    /// The CUs that each XCC has.
    pub fn cu_masks(&self) -> &CuMasks {
        &self.cus
    }

    /// Divides a `count` for the whole GPU among its XCCs.
    fn per_xcc(&self, count: usize) -> usize {
        count.checked_div(self.xccs.into()).unwrap_or(0)
    }

    /// The CU masks of the engine that `unit` is in.
    fn engine_cu_masks(&self, unit: Unit) -> [u16; MAX_ARRAYS] {
        let engine = usize::from(unit.physical.get(Level::Se));
        self.cus.get(engine).copied().unwrap_or_default()
    }

    /// The CU mask of the array that `unit` is in.
    fn array_cu_mask(&self, unit: Unit) -> u32 {
        let array = usize::from(unit.physical.get(Level::Sa));
        let masks = self.engine_cu_masks(unit);
        masks.get(array).map_or(0, |&mask| mask.into())
    }

    /// Returns a mask of the physical positions at `level` that are present inside `parent`.
    fn present(&self, parent: Unit, level: Level) -> u32 {
        match level {
            Level::Xcc => low_bits(self.xccs),
            Level::Se => mask_of(self.cus.iter().map(|masks| *masks != [0; MAX_ARRAYS])),
            Level::Sa => {
                let masks = self.engine_cu_masks(parent);
                mask_of(masks.into_iter().map(|mask| mask != 0))
            }
            Level::Wgp => {
                let cu_mask = self.array_cu_mask(parent);
                let has_wgp = |wgp: u8| (cu_mask >> CUS_PER_WGP.saturating_mul(wgp)) & 1 == 1;
                mask_of((0..MAX_WGPS_PER_ARRAY).map(has_wgp))
            }
            Level::Cu if self.arch().is_cdna() => self.array_cu_mask(parent),
            Level::Cu => low_bits(CUS_PER_WGP),
            Level::Inst => low_bits(GL1C_PER_ARRAY),
        }
    }

    /// Goes down from `parent` through `levels`, and calls `visit` with each unit at the last.
    fn walk(&self, parent: Unit, levels: &[Level], visit: &mut dyn FnMut(Unit)) {
        let Some((&level, lower_levels)) = levels.split_first() else {
            visit(parent);
            return;
        };
        for child in parent.children(level, self.present(parent, level)) {
            self.walk(child, lower_levels, visit);
        }
    }

    /// Calls `visit` with each instance of `scope`, sorted by the outermost level first. The agent
    /// sends counts in this order, so the instances under any one place are consecutive.
    pub fn for_each_unit(&self, scope: Scope, mut visit: impl FnMut(Unit)) {
        if scope == Scope::Channel {
            self.for_each_channel(visit);
        } else {
            self.walk(Unit::default(), scope.levels(self.arch()), &mut visit);
        }
    }

    /// Calls `visit` with each L2 channel.
    ///
    /// A channel belongs to no engine. So that `se` and `sa` still divide L2, the channels of an
    /// XCC are dealt out in *slices*, one for each array on RDNA and for each engine on CDNA.
    /// Channel `c` is in slice `c * slices / channels`, so 16 channels and 6 arrays give slices of
    /// 3, 3, 2, 3, 3 and 2. The logical engine and array of a channel are those of its slice.
    fn for_each_channel(&self, mut visit: impl FnMut(Unit)) {
        let slice_levels = Scope::Channel.slice_levels(self.arch());
        let mut slices_in_gpu = 0usize;
        self.walk(Unit::default(), slice_levels, &mut |_| {
            slices_in_gpu = slices_in_gpu.saturating_add(1);
        });
        let slices = self.per_xcc(slices_in_gpu);
        let slice_of = |channel| {
            let scaled = usize::from(channel).saturating_mul(slices);
            scaled.checked_div(self.channels.into())
        };

        let mut index_in_gpu = 0usize;
        self.walk(Unit::default(), slice_levels, &mut |slice| {
            let index_in_xcc = index_in_gpu.checked_rem(slices);
            let parent = Unit {
                logical: slice.logical,
                physical: slice.physical.only(&[Level::Xcc]),
            };
            for channel in 0..self.channels {
                if slice_of(channel) == index_in_xcc {
                    visit(parent.with(Level::Inst, channel, channel));
                }
            }
            index_in_gpu = index_in_gpu.saturating_add(1);
        });
    }

    /// The number of instances that `scope` has in the whole GPU.
    pub fn count(&self, scope: Scope) -> usize {
        let masks = self.cus.iter().flatten();
        let cus: usize = masks.clone().map(|mask| mask.count_ones() as usize).sum();
        let in_xcc = match scope {
            Scope::Xcc => 1,
            Scope::Engine => self.present(Unit::default(), Level::Se).count_ones() as usize,
            Scope::Array => {
                let arrays = masks.filter(|&&mask| mask != 0).count();
                arrays.saturating_mul(GL1C_PER_ARRAY.into())
            }
            Scope::Wgp if self.arch().is_cdna() => 0,
            Scope::Wgp => cus.checked_div(CUS_PER_WGP.into()).unwrap_or(0),
            Scope::Cu => cus,
            Scope::Channel => self.channels.into(),
        };
        in_xcc.saturating_mul(self.xccs.into())
    }

    /// The number of instances that `block` has in the whole GPU, which is 0 if the chip lacks it.
    pub fn instances(&self, block: Block) -> usize {
        match block.spec(self.arch()) {
            Some(spec) => self.count(spec.scope),
            None => 0,
        }
    }

    /// The largest logical coordinate of each level, with `cu` running over the whole XCC.
    pub fn limits(&self) -> Limits {
        let mut largest = Place::default();
        self.for_each_unit(Scope::Cu, |unit| {
            for level in Level::ALL {
                let coordinate = largest.get(level).max(unit.logical.get(level));
                largest = largest.with(level, coordinate);
            }
        });
        let cus_in_xcc = self.per_xcc(self.count(Scope::Cu));
        let last_cu = u8::try_from(cus_in_xcc.saturating_sub(1)).unwrap_or(u8::MAX);
        Limits(largest.with(Level::Cu, last_cu))
    }
}

/// The largest coordinates of a GPU. They print as AMD's user guide shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits(pub Place);

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let xcc = self.0.get(Level::Xcc);
        let se = self.0.get(Level::Se);
        let sa = self.0.get(Level::Sa);
        let wgp = self.0.get(Level::Wgp);
        let cu = self.0.get(Level::Cu);
        write!(f, "XCC={xcc} SE={se} SA={sa} WGP={wgp} CU={cu}")
    }
}
