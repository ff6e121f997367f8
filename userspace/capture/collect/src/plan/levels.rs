//! The levels of a GPU at which a counter is read, and at which a metric is shown.

use std::collections::BTreeSet;

use gpmu_metrics::Location;
use pmu_core::block::Scope;
use pmu_core::counter::Counter;
use pmu_core::topology::{Level, Topology};

/// The kind of unit that has one instance of `counter`.
pub(super) fn scope_of(counter: Counter, topology: &Topology) -> Scope {
    let spec = counter.spec(topology.arch());
    spec.map_or(Scope::Xcc, |spec| spec.scope)
}

/// The levels that name one instance of `counter`, outermost first.
pub(super) fn levels_of(counter: Counter, topology: &Topology) -> &'static [Level] {
    scope_of(counter, topology).levels(topology.arch())
}

/// The levels with which both lists start.
pub(super) fn common_prefix<'a>(levels: &'a [Level], others: &[Level]) -> &'a [Level] {
    let pairs = levels.iter().zip(others);
    let length = pairs.take_while(|(level, other)| level == other).count();
    &levels[..length]
}

/// The units that `levels` name and that hold an instance of `scope`, in order.
pub(super) fn units(topology: &Topology, scope: Scope, levels: &[Level]) -> Vec<Location> {
    let mut units = BTreeSet::new();
    topology.for_each_unit(scope, |unit| {
        units.insert(unit.logical.only(levels));
    });
    units
        .into_iter()
        .map(|place| Location::new(place, levels))
        .collect()
}
