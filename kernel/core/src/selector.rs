//! From `config1` to the instances that an event sums. `docs/dimensions.md` gives the rules.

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
    /// The instances to sum, in the order of [`Topology::for_each`].
    pub instances: Range<usize>,
}

/// How far down the coordinates count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// Not at all: the whole GPU.
    Broadcast,
    /// To one instance; coordinates that were left out are 0.
    Instance,
    /// To this level, with everything below it summed.
    To(Level),
}

fn depth(encoding: Encoding, place: Place) -> Result<Depth, Refusal> {
    let deepest = Level::ALL.into_iter().rfind(|&level| place.get(level) != 0);
    let mut flags = Level::ALL
        .into_iter()
        .filter(|&level| encoding.get(format::flag(level)) == 1);
    match (
        flags.next(),
        flags.next(),
        encoding.get(format::AGGREGATE) == 1,
        deepest,
    ) {
        (Some(_), Some(_), _, _) | (Some(_), _, true, _) => Err(Refusal::SeveralFlags),
        (Some(flag), _, _, Some(below)) if below > flag => Err(Refusal::BelowFlag { flag, below }),
        (Some(flag), ..) => Ok(Depth::To(flag)),
        (None, _, _, None) => Ok(Depth::Broadcast),
        (None, _, true, Some(level)) => Ok(Depth::To(level)),
        (None, _, false, Some(_)) => Ok(Depth::Instance),
    }
}

/// The instances whose coordinates at `levels` are those of `place`.
fn narrow(
    topology: &Topology,
    scope: Scope,
    levels: &[Level],
    place: Place,
) -> Result<Range<usize>, Refusal> {
    let mut range = 0..topology.count(scope);
    for &level in levels {
        let value = place.get(level);
        let (mut index, mut max, mut found) = (0, 0, None::<Range<usize>>);
        topology.for_each(scope, |unit| {
            if range.contains(&index) {
                max = max.max(unit.logical.get(level));
                if unit.logical.get(level) == value {
                    found.get_or_insert(index..index).end = index + 1;
                }
            }
            index += 1;
        });
        range = found.ok_or(Refusal::OutOfRange { level, value, max })?;
    }
    Ok(range)
}

impl Selection {
    /// Checks an event against a GPU. `before` is the counter of the previous event in its group.
    pub fn resolve(
        encoding: Encoding,
        topology: &Topology,
        before: Option<Counter>,
    ) -> Result<Self, Refusal> {
        if encoding.reserved() != Encoding::default() {
            return Err(Refusal::ReservedBits(encoding.reserved()));
        }
        let arch = topology.arch();
        let counter = Counter::resolve(encoding, arch, before)?;
        let scope = counter
            .block
            .spec(arch)
            .ok_or(Refusal::NoSuchBlock(counter.block, arch))?
            .scope;
        let place = Level::ALL
            .into_iter()
            .fold(Place::default(), |place, level| {
                place.with(level, encoding.get(format::coordinate(level)) as u8)
            });
        let depth = depth(encoding, place)?;
        let used = |level| place.get(level) != 0 || depth == Depth::To(level);
        if let Some(level) = Level::ALL
            .into_iter()
            .find(|&level| used(level) && !scope.has(level, arch))
        {
            return Err(Refusal::LacksDimension(Name(encoding), level));
        }

        let sliced = scope == Scope::Channel && (used(Level::Se) || used(Level::Sa));
        if sliced && used(Level::Inst) {
            return Err(Refusal::ChannelInSlice);
        }
        let levels = if sliced {
            scope.slice_levels(arch)
        } else {
            scope.levels(arch)
        };
        let flat_cu = used(Level::Cu) && ![Level::Se, Level::Sa, Level::Wgp].into_iter().any(used);
        let instances = match depth {
            Depth::Broadcast => narrow(topology, scope, &[], place)?,
            Depth::Instance if flat_cu => {
                let xcc = narrow(topology, scope, &[Level::Xcc], place)?;
                let value = place.get(Level::Cu);
                let max = topology.limits().0.get(Level::Cu);
                let index = xcc.clone().nth(value.into());
                index.map(|cu| cu..cu + 1).ok_or(Refusal::OutOfRange {
                    level: Level::Cu,
                    value,
                    max,
                })?
            }
            Depth::Instance => narrow(topology, scope, levels, place)?,
            Depth::To(last) => {
                let count = levels.iter().take_while(|&&level| level <= last).count();
                narrow(
                    topology,
                    scope,
                    levels.get(..count).unwrap_or(levels),
                    place,
                )?
            }
        };
        Ok(Selection { counter, instances })
    }
}
