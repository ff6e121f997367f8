//! Adds up the counts of a GPU's units over time, to tell whether the work was spread evenly.

use std::collections::BTreeMap;

use gpmu_collect::Observation;
use gpmu_metrics::Location;
use gpmu_metrics::balance::Balance;
use pmu_core::protocol::PmuName;

/// One event on one GPU.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EventKey {
    pmu: PmuName,
    name: String,
}

/// The running totals of every unit, for each event and GPU.
#[derive(Default)]
pub struct UnitTotals {
    /// Each total is divided by the unit's instances of the counter, so that a unit with fused-off
    /// parts can be compared with a whole one.
    events: BTreeMap<EventKey, BTreeMap<Location, f64>>,
}

/// How evenly one event was spread over the units of one GPU.
pub struct UnitBalance {
    /// The GPU.
    pub pmu: PmuName,
    /// The event's name.
    pub name: String,
    /// The verdict.
    pub balance: Balance,
}

impl UnitTotals {
    /// Adds a count to its unit's total for the event `name`. A count for the whole GPU is
    /// ignored, and so is one that is suspect or missing.
    pub fn add(&mut self, name: &str, observation: &Observation) {
        let Some(count) = observation.value.trusted() else {
            return;
        };
        if observation.location.is_whole_gpu() {
            return;
        }
        let key = EventKey {
            pmu: observation.pmu.name,
            name: name.into(),
        };
        let units = self.events.entry(key).or_default();
        let total = units.entry(observation.location).or_default();
        *total += count / observation.instances.max(1) as f64;
    }

    /// Returns a verdict for each event that has units to compare.
    pub fn into_balances(self) -> Vec<UnitBalance> {
        let mut balances = Vec::new();
        for (EventKey { pmu, name }, units) in self.events {
            let totals: Vec<_> = units
                .into_iter()
                .map(|(location, total)| (location.to_string(), total))
                .collect();
            if let Some(balance) = Balance::of(&totals) {
                balances.push(UnitBalance { pmu, name, balance });
            }
        }
        balances
    }
}
