//! The mean and the spread of each value over several runs of a command.

use std::collections::BTreeMap;

use gpmu_collect::{Observation, Quality, Times};
use gpmu_metrics::Qualified;

/// How one value varied over the runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The number of runs that gave a value.
    pub runs: usize,
    /// The sample standard deviation, which needs two values.
    pub standard_deviation: Option<f64>,
    /// The lowest value.
    pub min: Option<f64>,
    /// The highest value.
    pub max: Option<f64>,
}

/// One event or metric, in one location, over all the runs.
#[derive(Clone, Debug, PartialEq)]
pub struct RunSummary {
    /// The mean of the values. Its times are the sums of the runs' times, and its status is the
    /// worst among the runs that gave a value.
    pub mean: Observation,
    /// How far the values lie apart.
    pub spread: Spread,
}

/// Summarises each value over `runs`, in the order in which the values first appear.
pub fn summarise_runs(runs: &[Vec<Observation>]) -> Vec<RunSummary> {
    match_across_runs(runs)
        .iter()
        .filter_map(|series| summarise(series))
        .collect()
}

/// Gathers, for each value, its observations from all the runs.
///
/// A value is identified by its GPU, name and location. The same event may be asked for twice, so
/// the n-th occurrence in one run is matched with the n-th occurrence in the others.
fn match_across_runs(runs: &[Vec<Observation>]) -> Vec<Vec<&Observation>> {
    let mut all_series: Vec<Vec<&Observation>> = Vec::new();
    let mut series_indices = BTreeMap::new();
    for run in runs {
        let mut occurrences = BTreeMap::new();
        for observation in run {
            let identity = (
                observation.pmu.name,
                &observation.about.name,
                observation.location,
            );
            let occurrence: &mut usize = occurrences.entry(identity).or_default();
            *occurrence += 1;

            let index = *series_indices
                .entry((identity, *occurrence))
                .or_insert(all_series.len());
            match all_series.get_mut(index) {
                Some(series) => series.push(observation),
                None => all_series.push(vec![observation]),
            }
        }
    }
    all_series
}

/// Summarises the observations of one value. Returns `None` if there are none.
fn summarise(series: &[&Observation]) -> Option<RunSummary> {
    // A run without a value adds nothing to the mean, so its status counts only if no run has one.
    let worst = series.iter().max_by_key(|observation| {
        let has_value = observation.value.quality() != Quality::Unavailable;
        (has_value, observation.value.quality())
    })?;

    let mut values = Vec::new();
    let mut times = Times::default();
    for observation in series {
        if let Some(value) = observation.value.get() {
            values.push(value);
        }
        times.enabled_ns += observation.times.enabled_ns;
        times.running_ns += observation.times.running_ns;
    }

    let value = match mean(&values) {
        Some(mean) => Qualified::new(mean, worst.value.status().clone()),
        None => worst.value.clone(),
    };
    Some(RunSummary {
        mean: Observation {
            value,
            times,
            reading: None,
            ..(*worst).clone()
        },
        spread: Spread {
            runs: values.len(),
            standard_deviation: standard_deviation(&values),
            min: values.iter().copied().reduce(f64::min),
            max: values.iter().copied().reduce(f64::max),
        },
    })
}

fn mean(values: &[f64]) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    Some(values.iter().sum::<f64>() / values.len() as f64)
}

fn standard_deviation(values: &[f64]) -> Option<f64> {
    if values.len() < 2 {
        return None;
    }
    let mean = mean(values)?;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some((squares / (values.len() - 1) as f64).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deviation_is_that_of_a_sample_and_needs_two_values() {
        assert_eq!(standard_deviation(&[2.0, 4.0, 6.0]), Some(2.0));
        assert_eq!(standard_deviation(&[2.0]), None);
        assert_eq!(mean(&[]), None);
    }
}
