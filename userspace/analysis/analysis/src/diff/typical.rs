//! The typical duration of a kernel's call, taken in the same way in each of several runs.
//!
//! Calls are compared shape by shape where the runs allow it, so that a mix of sizes does not pass
//! for noise.

use super::estimate::{Estimate, winsoriser};
use super::pairing::unshared_fraction;
use super::runs::Calls;

/// The calls of one kernel in a run that has times for it.
#[derive(Clone, Copy)]
pub(super) struct TimedCalls<'r> {
    pub(super) calls: &'r Calls<'r>,
    pub(super) usual_spread: f64,
}

/// Returns the typical duration in each run. The first run decides the weight of each shape.
pub(super) fn typical_durations(runs: &[TimedCalls<'_>]) -> Vec<Estimate> {
    // Statistics have only the plain mean, which the other runs must then match.
    if runs.iter().any(|run| run.calls.has_only_statistics()) {
        return runs.iter().filter_map(plain_mean).collect();
    }
    let Some(strata) = common_shapes(runs).or_else(|| shapes_in_order(runs)) else {
        return runs.iter().map(pooled).collect();
    };
    let weight = |stratum: &Vec<usize>| runs[0].calls.durations[stratum[0]].len() as f64;
    let all_weight: f64 = strata.iter().map(weight).sum();
    let mut estimates = vec![Estimate::default(); runs.len()];
    for stratum in &strata {
        let unshared = unshared_in(runs, stratum);
        for ((run, &shape), sum) in runs.iter().zip(stratum).zip(&mut estimates) {
            let mean = Estimate::of_trimmed_mean(&run.calls.durations[shape], run.usual_spread);
            let weighted = mean.times(weight(stratum) / all_weight);
            *sum = sum.plus(weighted.with_unshared(unshared));
        }
    }
    estimates
}

/// Pairs the calls of one shape in the first run, which is a baseline, with those in the last.
fn unshared_in(runs: &[TimedCalls<'_>], stratum: &[usize]) -> f64 {
    let [first, last] = [0, runs.len() - 1].map(|position| {
        let calls = runs[position].calls;
        let shape = stratum[position];
        let in_order = calls.in_order[shape].iter();
        Vec::from_iter(in_order.map(winsoriser(&calls.durations[shape])))
    });
    unshared_fraction(&first, &last)
}

fn plain_mean(run: &TimedCalls<'_>) -> Option<Estimate> {
    let total = run.calls.total(run.usual_spread)?;
    Some(total.times(1.0 / run.calls.timed()))
}

fn pooled(run: &TimedCalls<'_>) -> Estimate {
    let mut durations = run.calls.durations.concat();
    durations.sort_unstable();
    Estimate::of_trimmed_mean(&durations, run.usual_spread)
}

/// For each shape that all runs have, returns its index in each run. That is done only if at least
/// half of the first run's calls have such a shape.
fn common_shapes(runs: &[TimedCalls<'_>]) -> Option<Vec<Vec<usize>>> {
    let first = runs.first()?.calls;
    let mut strata: Vec<Vec<usize>> = Vec::new();
    for shape in first.shapes.keys() {
        let indices = runs.iter().map(|run| run.calls.shapes.get(shape).copied());
        strata.extend(indices.collect::<Option<_>>());
    }
    strata.sort_unstable();
    let lengths = strata
        .iter()
        .map(|stratum| first.durations[stratum[0]].len());
    (2 * lengths.sum::<usize>() >= first.count).then_some(strata)
}

/// A new tile size changes every grid. If the runs still have as many shapes, with as many calls
/// each, then the first shape of one is the first of the others, and so on.
fn shapes_in_order(runs: &[TimedCalls<'_>]) -> Option<Vec<Vec<usize>>> {
    let first = &runs.first()?.calls.durations;
    let is_alike = |run: &TimedCalls<'_>| {
        let lengths = run.calls.durations.iter().map(Vec::len);
        lengths.eq(first.iter().map(Vec::len))
    };
    let strata = (0..first.len()).map(|index| vec![index; runs.len()]);
    runs.iter().all(is_alike).then(|| strata.collect())
}
