//! Turns the coordinates in `config1` into the range of instances that an event sums.
//!
//! Instances are numbered with the outermost level first, so the instances under any one place are
//! consecutive. Each coordinate narrows the range of the level above it. Take `sq_waves` on a
//! gfx1201, which has 4 engines of 2 arrays of 4 WGPs:
//!
//! | Terms | Levels that are fixed | Instances |
//! |---|---|---|
//! | none | none | `0..32` |
//! | `se=1,by_se` | `xcc=0`, `se=1` | `8..16` |
//! | `se=1,by_sa` | `xcc=0`, `se=1`, `sa=0` | `8..12` |
//! | `se=1` | `xcc=0`, `se=1`, `sa=0`, `wgp=0` | `8..9` |
//!
//! `docs/dimensions.md` gives all the rules.

use core::ops::Range;

use super::block::Scope;
use super::counter::Counter;
use super::format::{self, Encoding};
use super::refusal::{Name, Refusal};
use super::topology::{Level, Place, Topology};

/// What an event counts, and in which instances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The hardware event.
    pub counter: Counter,
    /// The instances to sum, in the order of [`Topology::for_each_unit`].
    pub instances: Range<usize>,
}

impl Selection {
    /// Checks an event against a GPU. `previous` is the counter of the event before it in its
    /// group, which an accumulator event sums.
    pub fn resolve(
        encoding: Encoding,
        topology: &Topology,
        previous: Option<Counter>,
    ) -> Result<Self, Refusal> {
        let reserved_bits = encoding.reserved();
        if reserved_bits != Encoding::default() {
            return Err(Refusal::ReservedBits(reserved_bits));
        }

        let arch = topology.arch();
        let counter = Counter::resolve(encoding, arch, previous)?;
        let Some(spec) = counter.block.spec(arch) else {
            return Err(Refusal::NoSuchBlock(counter.block, arch));
        };

        let dimensions = Dimensions::decode(encoding)?;
        for level in Level::ALL {
            if dimensions.uses(level) && !spec.scope.has(level, arch) {
                return Err(Refusal::LacksDimension(Name(encoding), level));
            }
        }
        let instances = dimensions.instances(topology, spec.scope)?;
        Ok(Selection { counter, instances })
    }
}

/// How far down the hierarchy an event's coordinates apply.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// No coordinate applies, and the event sums the whole GPU.
    Broadcast,
    /// All coordinates apply, and name one instance. Those that were left out are 0.
    Instance,
    /// The coordinates apply down to this level, and everything below it is summed.
    To(Level),
}

impl Depth {
    /// Works out the depth from the flags of `encoding`, whose coordinates are `place`.
    fn decode(encoding: Encoding, place: Place) -> Result<Self, Refusal> {
        // To perf, a coordinate of 0 is the same as one that was left out.
        let deepest_given = Level::ALL.into_iter().rfind(|&level| place.get(level) != 0);
        let aggregate = encoding.get(format::AGGREGATE) == 1;
        let mut flags = Level::ALL
            .into_iter()
            .filter(|&level| encoding.get(format::flag(level)) == 1);

        let Some(flag) = flags.next() else {
            return Ok(match deepest_given {
                None => Depth::Broadcast,
                Some(level) if aggregate => Depth::To(level),
                Some(_) => Depth::Instance,
            });
        };
        if aggregate || flags.next().is_some() {
            return Err(Refusal::SeveralFlags);
        }
        match deepest_given {
            Some(below) if below > flag => Err(Refusal::BelowFlag { flag, below }),
            _ => Ok(Depth::To(flag)),
        }
    }
}

/// The decoded form of `config1`.
struct Dimensions {
    place: Place,
    depth: Depth,
}

impl Dimensions {
    fn decode(encoding: Encoding) -> Result<Self, Refusal> {
        let mut place = Place::default();
        for level in Level::ALL {
            // A coordinate's term has 8 bits, so the cast loses nothing.
            let coordinate = encoding.get(format::coordinate(level)) as u8;
            place = place.with(level, coordinate);
        }
        let depth = Depth::decode(encoding, place)?;
        Ok(Self { place, depth })
    }

    /// Whether the event names `level`, by a coordinate or by a flag.
    fn uses(&self, level: Level) -> bool {
        self.place.get(level) != 0 || self.depth == Depth::To(level)
    }

    /// Whether `cu` is given without a level between it and the XCC, so that it numbers the CUs of
    /// the whole XCC.
    fn has_flat_cu(&self) -> bool {
        let is_local = self.uses(Level::Se) || self.uses(Level::Sa) || self.uses(Level::Wgp);
        self.uses(Level::Cu) && !is_local
    }

    /// The instances of `scope` that the dimensions select.
    fn instances(&self, topology: &Topology, scope: Scope) -> Result<Range<usize>, Refusal> {
        let names_l2_slice =
            scope == Scope::Channel && (self.uses(Level::Se) || self.uses(Level::Sa));
        if names_l2_slice && self.uses(Level::Inst) {
            return Err(Refusal::ChannelInSlice);
        }
        let levels = if names_l2_slice {
            scope.slice_levels(topology.arch())
        } else {
            scope.levels(topology.arch())
        };

        let fixed_levels = match self.depth {
            Depth::Broadcast => &[],
            Depth::Instance if self.has_flat_cu() => return self.flat_cu(topology, scope),
            Depth::Instance => levels,
            Depth::To(last) => {
                let count = levels.iter().take_while(|&&level| level <= last).count();
                levels.get(..count).unwrap_or(levels)
            }
        };
        self.matching(topology, scope, fixed_levels)
    }

    /// The one instance that a flat `cu` selects.
    fn flat_cu(&self, topology: &Topology, scope: Scope) -> Result<Range<usize>, Refusal> {
        let mut cus_in_xcc = self.matching(topology, scope, &[Level::Xcc])?;
        let value = self.place.get(Level::Cu);
        match cus_in_xcc.nth(value.into()) {
            Some(index) => Ok(index..index.saturating_add(1)),
            None => Err(Refusal::OutOfRange {
                level: Level::Cu,
                value,
                max: topology.limits().0.get(Level::Cu),
            }),
        }
    }

    /// The instances of `scope` that have the event's coordinates at all of `levels`.
    fn matching(
        &self,
        topology: &Topology,
        scope: Scope,
        levels: &[Level],
    ) -> Result<Range<usize>, Refusal> {
        let mut instances = 0..topology.count(scope);
        for &level in levels {
            instances = narrow(topology, scope, instances, level, self.place.get(level))?;
        }
        Ok(instances)
    }
}

/// Narrows `instances` to those whose logical coordinate at `level` is `value`.
fn narrow(
    topology: &Topology,
    scope: Scope,
    instances: Range<usize>,
    level: Level,
    value: u8,
) -> Result<Range<usize>, Refusal> {
    let mut found: Option<Range<usize>> = None;
    let mut max = 0;
    let mut index = 0usize;
    topology.for_each_unit(scope, |unit| {
        let next_index = index.saturating_add(1);
        if instances.contains(&index) {
            let coordinate = unit.logical.get(level);
            max = max.max(coordinate);
            if coordinate == value {
                let start = found.as_ref().map_or(index, |found| found.start);
                found = Some(start..next_index);
            }
        }
        index = next_index;
    });
    found.ok_or(Refusal::OutOfRange { level, value, max })
}
