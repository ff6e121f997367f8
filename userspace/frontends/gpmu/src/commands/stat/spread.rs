//! How values spread: over the runs of a command, and over the units of a GPU.

use std::collections::BTreeMap;

use gpmu_collect::{Measurement, Quality, Times};
use gpmu_metrics::balance::Balance;
use pmu_core::protocol::PmuName;

/// One value over several runs.
pub(super) struct Spread {
    /// The runs that gave a value.
    pub(super) runs: usize,
    pub(super) deviation: Option<f64>,
    pub(super) least: Option<f64>,
    pub(super) most: Option<f64>,
}

/// The mean of each value over the runs, with its spread. It has the worst status of those it is made of.
pub(super) fn over_runs(runs: &[Vec<Measurement>]) -> Vec<(Measurement, Spread)> {
    let (mut positions, mut series) = (BTreeMap::new(), Vec::<Vec<&Measurement>>::new());
    for run in runs {
        // The same event may be asked for twice.
        let mut seen = BTreeMap::new();
        for one in run {
            let key = (one.pmu.name, &one.about.name, &one.coordinates);
            let again = *seen.entry(key).and_modify(|again| *again += 1).or_insert(0);
            let position = *positions.entry((key, again)).or_insert(series.len());
            series.resize_with(series.len().max(position + 1), Vec::new);
            series[position].push(one);
        }
    }
    let summarise = |all: Vec<&Measurement>| {
        let values: Vec<f64> = all.iter().filter_map(|one| one.value).collect();
        let mean = (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64);
        let squares = |mean: f64| {
            values
                .iter()
                .map(|value| (value - mean).powi(2))
                .sum::<f64>()
        };
        let deviation = mean
            .filter(|_| values.len() > 1)
            .map(|mean| (squares(mean) / (values.len() - 1) as f64).sqrt());
        let worst = all
            .iter()
            .max_by_key(|one| (one.quality != Quality::Unavailable, one.quality))?;
        let total = |time: fn(Times) -> u64| all.iter().map(|one| time(one.times)).sum();
        let times = Times {
            enabled_ns: total(|times| times.enabled_ns),
            running_ns: total(|times| times.running_ns),
        };
        let [least, most] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick));
        Some((
            Measurement {
                value: mean,
                times,
                reading: None,
                ..(*worst).clone()
            },
            Spread {
                runs: values.len(),
                deviation,
                least,
                most,
            },
        ))
    };
    series.into_iter().filter_map(summarise).collect()
}

/// The name and count of each unit, by its coordinates.
type Counts = BTreeMap<Vec<u8>, (String, f64)>;

/// Counts of the units of each GPU, added up over time.
#[derive(Default)]
pub(super) struct Units(BTreeMap<(PmuName, String), Counts>);

impl Units {
    pub(super) fn add(&mut self, name: &str, one: &Measurement) {
        if let Some(value) = one
            .value
            .filter(|_| !one.coordinates.is_empty() && one.quality < Quality::Suspect)
        {
            let units = self.0.entry((one.pmu.name, name.into())).or_default();
            let unit = units
                .entry(one.coordinates.iter().map(|(_, at)| *at).collect())
                .or_insert_with(|| (one.place(), 0.0));
            unit.1 += value / one.instances.max(1) as f64;
        }
    }

    /// A sentence for each count that has units to compare.
    pub(super) fn verdicts(self) -> impl Iterator<Item = String> {
        self.0.into_iter().filter_map(|((pmu, name), units)| {
            Some(format!(
                "{name} on {pmu}: {}",
                Balance::of(&units.into_values().collect::<Vec<_>>())?
            ))
        })
    }
}
