//! Adds up the counts of a GPU's units over time, to tell whether the work was spread evenly.

use std::collections::BTreeMap;

use gpmu_collect::{Measurement, Quality};
use gpmu_metrics::balance::Balance;
use pmu_core::protocol::PmuName;

/// One event on one GPU.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EventKey {
    pmu: PmuName,
    name: String,
}

/// What one unit, such as a shader engine, has counted so far.
struct UnitTotal {
    /// The unit's place, such as `se=1`.
    label: String,
    /// The count divided by the unit's instances of the counter, so that a unit with fused-off
    /// parts can be compared with a whole one.
    per_instance: f64,
}

/// The running totals of every unit, for each event and GPU.
#[derive(Default)]
pub struct UnitTotals {
    /// The inner key is the unit's coordinates, from the outermost level inwards.
    events: BTreeMap<EventKey, BTreeMap<Vec<u8>, UnitTotal>>,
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
    pub fn add(&mut self, name: &str, measurement: &Measurement) {
        let Some(value) = measurement.value else {
            return;
        };
        if measurement.coordinates.is_empty() || measurement.quality >= Quality::Suspect {
            return;
        }

        let key = EventKey {
            pmu: measurement.pmu.name,
            name: name.into(),
        };
        let coordinates = measurement.coordinates.iter().map(|&(_, index)| index);
        let units = self.events.entry(key).or_default();
        let total = units
            .entry(coordinates.collect())
            .or_insert_with(|| UnitTotal {
                label: measurement.place(),
                per_instance: 0.0,
            });
        total.per_instance += value / measurement.instances.max(1) as f64;
    }

    /// Returns a verdict for each event that has units to compare.
    pub fn into_balances(self) -> Vec<UnitBalance> {
        let mut balances = Vec::new();
        for (EventKey { pmu, name }, units) in self.events {
            let totals: Vec<_> = units
                .into_values()
                .map(|total| (total.label, total.per_instance))
                .collect();
            if let Some(balance) = Balance::of(&totals) {
                balances.push(UnitBalance { pmu, name, balance });
            }
        }
        balances
    }
}
