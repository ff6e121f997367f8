//! How the work of a tally was spread over the shader engines.

use std::collections::BTreeMap;

use gpmu_metrics::Location;
use pmu_core::topology::Level;

use crate::tally::{Amount, Counted, Tally};

/// The counter that tells best how work was spread: one of waves if there is any, or else the first
/// that was counted for each engine.
pub(super) fn best_counter(tally: &Tally) -> Option<Counted<'_>> {
    let candidates = || {
        tally.amounts().filter(|counted| {
            is_per_engine(counted.amount) && !tally.is_share_of_mix(counted.amount)
        })
    };
    let waves = candidates().find(|counted| counted.name.starts_with("sq_waves"));
    waves.or_else(|| candidates().next())
}

fn is_per_engine(amount: &Amount) -> bool {
    let names_engine = |location: Location| location.get(Level::Se).is_some();
    amount.locations.len() > 1 && locations(amount).all(names_engine)
}

fn locations(amount: &Amount) -> impl Iterator<Item = Location> {
    amount.locations.iter().map(|count| count.location)
}

/// The count of each engine. An engine's location has its XCC only if the GPU has several.
pub(super) fn count_of_each_engine(amount: &Amount) -> BTreeMap<Location, f64> {
    let is_on_later_xcc = |location: Location| location.get(Level::Xcc).is_some_and(|xcc| xcc > 0);
    let levels: &[Level] = if locations(amount).any(is_on_later_xcc) {
        &[Level::Xcc, Level::Se]
    } else {
        &[Level::Se]
    };
    let mut engines = BTreeMap::new();
    for count in &amount.locations {
        *engines.entry(count.location.only(levels)).or_default() += count.value;
    }
    engines
}
