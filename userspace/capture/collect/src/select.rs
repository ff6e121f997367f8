//! From events as they were written to the encodings to open on each GPU.

use std::collections::BTreeSet;

use pmu_core::block::{Block, Scope};
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::format::{self, Encoding};
use pmu_core::refusal::{Name, Refusal};
use pmu_core::selector::Selection;
use pmu_core::topology::{Level, Place};

use crate::syntax::{Spec, SpecGroup};
use crate::{Error, Pmu};

/// One event to open: the whole of what was written, or a part of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The label of the event that it belongs to.
    pub label: String,
    /// Its GPU.
    pub pmu: Pmu,
    /// What to open.
    pub encoding: Encoding,
    /// Its counter and instances.
    pub selection: Selection,
    /// If the event was split, where this part lies.
    pub coordinates: Vec<(Level, u8)>,
}

impl Part {
    pub(crate) fn needs_stable_power(&self) -> bool {
        self.selection.counter.block != Block::Grbm
    }

    /// With several XCCs, `cu` counts positions, and a fused-off one reads zero.
    pub(crate) fn may_be_fused_off(&self) -> bool {
        let arch = self.pmu.device.topology.arch();
        let per_cu = self
            .selection
            .counter
            .spec(arch)
            .is_some_and(|spec| spec.scope == Scope::Cu);
        arch.has_xccs() && per_cu && self.selection.instances.len() == 1
    }
}

/// Parts that are counted together on one GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    /// The GPU.
    pub pmu: Pmu,
    /// The members.
    pub parts: Vec<Part>,
    /// Whether they keep their slots when others take turns.
    pub pinned: bool,
}

/// What to open, and what the user should know about it.
#[derive(Debug, Default)]
pub struct Selected {
    /// In the order in which they were written.
    pub bundles: Vec<Bundle>,
    /// Each is said once.
    pub warnings: BTreeSet<String>,
}

/// The part of `whole` at `place`, down to the last of `levels`.
pub(crate) fn encode(whole: Encoding, place: Place, levels: &[Level]) -> Encoding {
    let whole = Encoding {
        config1: 0,
        ..whole
    };
    let placed = levels.iter().fold(whole, |encoding, &level| {
        encoding.with(format::coordinate(level), place.get(level).into())
    });
    levels
        .last()
        .map_or(placed, |&last| placed.with(format::flag(last), 1))
}

struct Resolver<'a> {
    spec: &'a Spec,
    pmu: Pmu,
    before: Option<Counter>,
    scope: Scope,
    warnings: &'a mut BTreeSet<String>,
}

impl Resolver<'_> {
    fn part(&self, encoding: Encoding, coordinates: Vec<(Level, u8)>) -> Result<Part, Refusal> {
        let selection = Selection::resolve(encoding, &self.pmu.device.topology, self.before)?;
        Ok(Part {
            label: self.spec.label.clone(),
            pmu: self.pmu,
            encoding,
            selection,
            coordinates,
        })
    }

    /// The levels that name an instance, given the terms that are `used`.
    fn levels(&mut self, used: impl Fn(Level) -> bool) -> &'static [Level] {
        let arch = self.pmu.device.topology.arch();
        if self.scope != Scope::Channel || !(used(Level::Se) || used(Level::Sa)) {
            return self.scope.levels(arch);
        }
        self.warnings.insert(
            "L2 channels belong to no engine, so se and sa name slices of them, not that array's traffic; inst names a real channel"
                .into(),
        );
        self.scope.slice_levels(arch)
    }

    /// perf cannot tell `se=0` from no `se` at all, but here the zero can be seen.
    fn whole(&mut self) -> Result<Part, Refusal> {
        let Spec {
            encoding,
            written,
            label,
            ..
        } = self.spec;
        let used = |level| {
            written.contains(&level)
                || encoding.get(format::coordinate(level)) + encoding.get(format::flag(level)) != 0
        };
        let (levels, arch) = (self.levels(used), self.pmu.device.topology.arch());
        let Some(&deepest) = written.iter().max() else {
            return self.part(*encoding, Vec::new());
        };
        if encoding.get(format::AGGREGATE) == 1 && encoding.get(format::coordinate(deepest)) == 0 {
            self.warnings.insert(format!(
                "{label:?}: aggregate ignores {0}=0; by_{0} honours it",
                deepest.name()
            ));
        }
        if encoding.config1 != 0 {
            return self.part(*encoding, Vec::new());
        }
        if !written.iter().any(|&level| self.scope.has(level, arch)) {
            return Err(Refusal::LacksDimension(Name(*encoding), deepest));
        }
        let part = self.part(encode(*encoding, Place::default(), levels), Vec::new())?;
        if let Some(last) = levels
            .last()
            .filter(|_| part.selection.instances.len() < self.pmu.device.topology.count(self.scope))
        {
            self.warnings.insert(format!(
                "{label:?} is one instance here, but the whole GPU in perf, which cannot see a zero; \
                 add by_{} for the instance in both, or by_se for all of engine 0",
                last.name()
            ));
        }
        Ok(part)
    }

    /// One part for each unit of `level` that lies inside the event.
    fn split(&mut self, whole: Part, level: Level) -> Result<Vec<Part>, Refusal> {
        let (topology, scope) = (self.pmu.device.topology, self.scope);
        let has_level = scope.has(level, topology.arch());
        let mut levels = self.levels(|used| has_level && used == level).to_vec();
        levels.retain(|&kept| kept <= level);
        if !has_level {
            let finest = levels
                .last()
                .filter(|&&last| last != Level::Xcc || topology.xccs() > 1);
            let shown = finest.map_or("whole".into(), |finest| format!("by {}", finest.name()));
            self.warnings.insert(format!(
                "{:?} has no {} on {}, so it is shown {shown}",
                self.spec.label,
                level.name(),
                topology.chip()
            ));
        }
        let (mut places, mut index) = (BTreeSet::new(), 0);
        topology.for_each(scope, |unit| {
            places.extend(
                whole
                    .selection
                    .instances
                    .contains(&index)
                    .then(|| unit.logical.only(&levels)),
            );
            index += 1;
        });
        let shown = |&named: &Level| named != Level::Xcc || named == level || topology.xccs() > 1;
        let part = |place: Place| {
            let coordinates = levels
                .iter()
                .copied()
                .filter(shown)
                .map(|level| (level, place.get(level)))
                .collect();
            self.part(encode(whole.encoding, place, &levels), coordinates)
        };
        let parts: Vec<Part> = places.into_iter().map(part).collect::<Result<_, _>>()?;
        // An event that is finer than the level is left as it is.
        let covered: usize = parts
            .iter()
            .map(|part| part.selection.instances.len())
            .sum();
        Ok(if covered == whole.selection.instances.len() {
            parts
        } else {
            vec![whole]
        })
    }
}

impl Selected {
    fn bundle(
        &mut self,
        group: &SpecGroup,
        pmu: Pmu,
        by: Option<Level>,
    ) -> Result<Bundle, (String, Refusal)> {
        let arch = pmu.device.topology.arch();
        let (mut parts, mut counters) = (Vec::<Part>::new(), CounterSet::new(arch));
        for spec in group
            .events
            .iter()
            .filter(|spec| spec.pmu.is_none_or(|named| named == pmu.name))
        {
            let before = parts.last().map(|part| part.selection.counter);
            let mut resolve = || {
                let counter = Counter::resolve(spec.encoding, arch, before)?;
                let block = counter
                    .spec(arch)
                    .ok_or(Refusal::NoSuchBlock(counter.block, arch))?;
                if !counters.insert(counter) {
                    return Err(Refusal::GroupTooLarge(counter.block, block.slots));
                }
                let mut resolver = Resolver {
                    spec,
                    pmu,
                    before,
                    scope: block.scope,
                    warnings: &mut self.warnings,
                };
                let whole = resolver.whole()?;
                by.map_or(Ok(vec![whole.clone()]), |level| {
                    resolver.split(whole, level)
                })
            };
            parts.extend(resolve().map_err(|refusal| (spec.label.clone(), refusal))?);
        }
        Ok(Bundle {
            pmu,
            parts,
            pinned: group.pinned,
        })
    }

    /// Checks events against the GPUs, and with `by` splits each into the units of that level.
    ///
    /// An event that names no GPU is counted on each one that has it.
    pub fn new(groups: &[SpecGroup], pmus: &[Pmu], by: Option<Level>) -> Result<Self, Error> {
        let mut selected = Self::default();
        for group in groups {
            let mut named = group.events.iter().filter_map(|spec| spec.pmu);
            if let Some(absent) = named.find(|&name| pmus.iter().all(|pmu| pmu.name != name)) {
                return Err(Error::Event(format!(
                    "there is no PMU {absent}; 'gpmu devices' shows them"
                )));
            }
            let (mut found, mut lacking) = (false, Vec::new());
            for &pmu in pmus {
                let describe = |(label, refusal): (String, Refusal)| {
                    format!("{label:?} on {}: {refusal}", pmu.name)
                };
                match selected.bundle(group, pmu, by) {
                    Ok(bundle) if bundle.parts.is_empty() => {}
                    Ok(bundle) => {
                        selected.bundles.push(bundle);
                        found = true;
                    }
                    Err(fault @ (_, Refusal::NotOnChip(..) | Refusal::NoSuchBlock(..))) => {
                        lacking.push(describe(fault))
                    }
                    Err(fault) => return Err(Error::Event(describe(fault))),
                }
            }
            match lacking.first() {
                Some(first) if !found => return Err(Error::Event(first.clone())),
                _ => selected.warnings.extend(lacking),
            }
        }
        Ok(selected)
    }
}
