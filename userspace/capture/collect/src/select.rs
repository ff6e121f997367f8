//! From events as they were written to the events to open on each GPU.

use std::collections::BTreeSet;

use gpmu_metrics::Location;
use pmu_core::block::Scope;
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::format::{self, Encoding};
use pmu_core::protocol::PmuName;
use pmu_core::refusal::{Name, Refusal};
use pmu_core::selector::Selection;
use pmu_core::topology::{Level, Place, Topology};

#[allow(deprecated)]
pub use crate::compat::{Bundle, Part};
use crate::error::Error;
use crate::event::encode_at;
pub use crate::event::{Event, EventGroup};
use crate::source::Pmu;
use crate::syntax::{Spec, SpecGroup};

const SLICES_WARNING: &str = "L2 channels belong to no engine, so se and sa name slices of them, \
    not that array's traffic; inst names a real channel";

/// The groups to open, and what the user should know about them.
#[derive(Debug, Default)]
pub struct Selected {
    /// The groups, in the order in which they were written, and then by GPU.
    pub bundles: Vec<EventGroup>,
    /// The warnings. They are a set, so that one that holds for several GPUs is given once.
    pub warnings: BTreeSet<String>,
}

/// An event that a GPU refuses.
#[derive(Debug, thiserror::Error)]
#[error("{label:?} on {pmu}: {refusal}")]
struct RefusedEvent {
    label: String,
    pmu: PmuName,
    refusal: Refusal,
}

impl RefusedEvent {
    /// Whether the event is well written, and this chip merely lacks it.
    fn is_absent_on_chip(&self) -> bool {
        matches!(
            self.refusal,
            Refusal::NotOnChip(..) | Refusal::NoSuchBlock(..)
        )
    }
}

/// Resolves one written event on one GPU.
struct Resolver<'a> {
    spec: &'a Spec,
    pmu: Pmu,
    /// The counter of the event before this one in its group, which an accumulator sums.
    previous_counter: Option<Counter>,
    /// The kind of unit that has one instance of the event's counter.
    scope: Scope,
    warnings: &'a mut BTreeSet<String>,
}

impl Resolver<'_> {
    fn topology(&self) -> &Topology {
        &self.pmu.device.topology
    }

    fn make_event(&self, encoding: Encoding, location: Location) -> Result<Event, Refusal> {
        Ok(Event {
            label: self.spec.label.clone(),
            pmu: self.pmu,
            encoding,
            selection: Selection::resolve(encoding, self.topology(), self.previous_counter)?,
            coordinates: location.to_vec(),
        })
    }

    /// The levels that name one instance of the counter. If the user names an engine or an array
    /// for an L2 counter, they are the levels that name a slice of the channels.
    fn instance_levels(&mut self, names_engine_or_array: bool) -> &'static [Level] {
        let arch = self.topology().arch();
        if self.scope == Scope::Channel && names_engine_or_array {
            self.warnings.insert(SLICES_WARNING.into());
            return self.scope.slice_levels(arch);
        }
        self.scope.levels(arch)
    }

    /// Whether the event has a coordinate or a `by_` flag for `level`.
    fn mentions(&self, level: Level) -> bool {
        let encoding = self.spec.encoding;
        self.spec.written.contains(&level)
            || encoding.get(format::coordinate(level)) != 0
            || encoding.get(format::flag(level)) != 0
    }

    /// The event as it was written.
    fn resolve(&mut self) -> Result<Event, Refusal> {
        let spec = self.spec;
        let levels = self.instance_levels(self.mentions(Level::Se) || self.mentions(Level::Sa));
        let Some(&deepest) = spec.written.iter().max() else {
            return self.make_event(spec.encoding, Location::WHOLE_GPU);
        };
        let aggregates = spec.encoding.get(format::AGGREGATE) == 1;
        if aggregates && spec.encoding.get(format::coordinate(deepest)) == 0 {
            let label = &spec.label;
            let level = deepest.name();
            self.warnings.insert(format!(
                "{label:?}: aggregate ignores {level}=0; by_{level} honours it"
            ));
        }
        if spec.encoding.config1 != 0 {
            return self.make_event(spec.encoding, Location::WHOLE_GPU);
        }
        self.resolve_zero_coordinates(levels, deepest)
    }

    /// Resolves an event whose coordinates are all 0, such as `sq_waves,se=0`.
    ///
    /// perf cannot tell that from no coordinates at all, and counts the whole GPU. Here the zero
    /// can be seen, so it selects the first instance, as `se=1` selects one instance.
    fn resolve_zero_coordinates(
        &mut self,
        levels: &[Level],
        deepest_written: Level,
    ) -> Result<Event, Refusal> {
        let spec = self.spec;
        let arch = self.topology().arch();
        let scope = self.scope;
        if !spec.written.iter().any(|&level| scope.has(level, arch)) {
            return Err(Refusal::LacksDimension(
                Name(spec.encoding),
                deepest_written,
            ));
        }
        let first_instance = Location::new(Place::default(), levels);
        let encoding = encode_at(spec.encoding, first_instance);
        let event = self.make_event(encoding, Location::WHOLE_GPU)?;
        let differs_from_perf = event.selection.instances.len() < self.topology().count(scope);
        if let Some(deepest) = levels.last() {
            if differs_from_perf {
                self.warnings.insert(format!(
                    "{:?} is one instance here, but the whole GPU in perf, which cannot see a \
                     zero; add by_{} for the instance in both, or by_se for all of engine 0",
                    spec.label,
                    deepest.name()
                ));
            }
        }
        Ok(event)
    }

    /// Warns that the counter has no level `by`, and is shown at the last of `levels` instead.
    fn warn_of_missing_level(&mut self, by: Level, levels: &[Level]) {
        let topology = self.topology();
        let shown = match levels.last() {
            Some(Level::Xcc) if topology.xccs() == 1 => "whole".into(),
            Some(deepest) => format!("by {}", deepest.name()),
            None => "whole".into(),
        };
        let warning = format!(
            "{:?} has no {} on {}, so it is shown {shown}",
            self.spec.label,
            by.name(),
            topology.chip()
        );
        self.warnings.insert(warning);
    }

    /// The units that `levels` name and that hold an instance of `event`, in order.
    fn units_of(&self, event: &Event, levels: &[Level]) -> BTreeSet<Location> {
        let mut units = BTreeSet::new();
        let mut instance = 0;
        self.topology().for_each_unit(self.scope, |unit| {
            if event.selection.instances.contains(&instance) {
                units.insert(Location::new(unit.logical, levels));
            }
            instance += 1;
        });
        units
    }

    /// Splits an event into one for each unit of the level `by` that lies inside it.
    fn split(&mut self, whole: Event, by: Level) -> Result<Vec<Event>, Refusal> {
        let has_level = self.scope.has(by, self.topology().arch());
        let by_engine_or_array = has_level && matches!(by, Level::Se | Level::Sa);
        let mut levels = self.instance_levels(by_engine_or_array).to_vec();
        levels.retain(|&level| level <= by);
        if !has_level {
            self.warn_of_missing_level(by, &levels);
        }
        // A GPU's only XCC goes unnamed, unless the user asked for that level.
        let shows_xcc = by == Level::Xcc || self.topology().xccs() > 1;
        let mut events = Vec::new();
        let mut covered_instances = 0;
        for unit in self.units_of(&whole, &levels) {
            let shown = if shows_xcc {
                unit
            } else {
                unit.without(Level::Xcc)
            };
            let event = self.make_event(encode_at(whole.encoding, unit), shown)?;
            covered_instances += event.selection.instances.len();
            events.push(event);
        }
        // An event that is smaller than one unit of the level stays as it is.
        if covered_instances != whole.selection.instances.len() {
            return Ok(vec![whole]);
        }
        Ok(events)
    }
}

/// Collects the events of one group on one GPU.
struct GroupBuilder<'a> {
    pmu: Pmu,
    by: Option<Level>,
    events: Vec<Event>,
    /// The counters of those events, which must fit the slots together.
    counters: CounterSet,
    warnings: &'a mut BTreeSet<String>,
}

impl GroupBuilder<'_> {
    fn add(&mut self, spec: &Spec) -> Result<(), Refusal> {
        let arch = self.pmu.device.topology.arch();
        let previous_counter = self.events.last().map(|event| event.selection.counter);
        let counter = Counter::resolve(spec.encoding, arch, previous_counter)?;
        let Some(block) = counter.spec(arch) else {
            return Err(Refusal::NoSuchBlock(counter.block, arch));
        };
        if !self.counters.insert(counter) {
            return Err(Refusal::GroupTooLarge(counter.block, block.slots));
        }
        let mut resolver = Resolver {
            spec,
            pmu: self.pmu,
            previous_counter,
            scope: block.scope,
            warnings: self.warnings,
        };
        let event = resolver.resolve()?;
        match self.by {
            Some(level) => self.events.extend(resolver.split(event, level)?),
            None => self.events.push(event),
        }
        Ok(())
    }
}

impl Selected {
    /// Checks events against the GPUs, and with `by` splits each into the units of that level.
    ///
    /// An event that names no GPU is counted on each one that has it.
    pub fn new(groups: &[SpecGroup], pmus: &[Pmu], by: Option<Level>) -> Result<Self, Error> {
        let mut selected = Self::default();
        for group in groups {
            selected.add_group(group, pmus, by)?;
        }
        Ok(selected)
    }

    /// Adds a group on every GPU that has its events. It is an error if none has.
    fn add_group(
        &mut self,
        group: &SpecGroup,
        pmus: &[Pmu],
        by: Option<Level>,
    ) -> Result<(), Error> {
        for name in group.events.iter().filter_map(|spec| spec.pmu) {
            if !pmus.iter().any(|pmu| pmu.name == name) {
                let message = format!("there is no PMU {name}; 'gpmu devices' shows them");
                return Err(Error::Event(message));
            }
        }
        let mut any_has_events = false;
        let mut absent = Vec::new();
        for &pmu in pmus {
            match self.resolve_group(group, pmu, by) {
                Ok(resolved) if resolved.parts.is_empty() => {}
                Ok(resolved) => {
                    self.bundles.push(resolved);
                    any_has_events = true;
                }
                Err(refused) if refused.is_absent_on_chip() => absent.push(refused.to_string()),
                Err(refused) => return Err(Error::Event(refused.to_string())),
            }
        }
        if !any_has_events && !absent.is_empty() {
            return Err(Error::Event(absent.remove(0)));
        }
        self.warnings.extend(absent);
        Ok(())
    }

    /// Resolves those events of a group that are meant for `pmu`. There may be none.
    fn resolve_group(
        &mut self,
        group: &SpecGroup,
        pmu: Pmu,
        by: Option<Level>,
    ) -> Result<EventGroup, RefusedEvent> {
        let mut builder = GroupBuilder {
            pmu,
            by,
            events: Vec::new(),
            counters: CounterSet::new(pmu.device.topology.arch()),
            warnings: &mut self.warnings,
        };
        for spec in &group.events {
            if spec.pmu.is_some_and(|name| name != pmu.name) {
                continue;
            }
            builder.add(spec).map_err(|refusal| RefusedEvent {
                label: spec.label.clone(),
                pmu: pmu.name,
                refusal,
            })?;
        }
        Ok(EventGroup {
            pmu,
            parts: builder.events,
            pinned: group.pinned,
        })
    }
}
