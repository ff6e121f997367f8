//! Compares a metric of one kernel between two sides.

use serde::Serialize;

use super::estimate::{Confidence, Difference, Estimate};
use super::verdict::Verdict;

/// A metric whose name has one of these words is better when it is higher.
const BETTER_HIGHER: [&str; 8] = [
    "_per_s",
    "hit",
    "ipc",
    "occupancy",
    "coalescing",
    "active_lanes",
    "peak_percent",
    "waves_per_",
];
/// Any other whose name has one of these is better when it is lower.
const BETTER_LOWER: [&str; 11] = [
    "stall",
    "wait",
    "conflict",
    "imbalance",
    "miss",
    "cycles",
    "size",
    "bytes",
    "energy",
    "_per_wave",
    "insts",
];

/// The direction in which a metric gets better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Better {
    /// More is better, as of a hit rate.
    Higher,
    /// Less is better, as of stalls.
    Lower,
    /// The metric should stay as it is, as a count of waves should.
    Unchanged,
}

impl Better {
    /// Returns the direction that the name of a metric suggests.
    pub fn of(metric: &str) -> Self {
        let metric = metric.to_lowercase();
        if BETTER_HIGHER.iter().any(|word| metric.contains(word)) {
            Self::Higher
        } else if BETTER_LOWER.iter().any(|word| metric.contains(word)) {
            Self::Lower
        } else {
            Self::Unchanged
        }
    }
}

/// What became of a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MetricVerdict {
    /// The metric moved the wrong way, by more than the threshold and the noise.
    Worse,
    /// The metric moved the right way, by more than those.
    Better,
    /// The metric moved by more than the threshold, but the runs of one side differ as much.
    Noise,
    /// The metric moved by no more than the threshold.
    Same,
    /// One side has no value that can be trusted.
    Unavailable,
}

/// One metric of one kernel on two sides.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MetricChange {
    /// The mean value of the baseline's runs.
    pub value_a: Option<f64>,
    /// The mean value of the other side's runs.
    pub value_b: Option<f64>,
    /// The rise, as a percentage of the first, unless that is 0.
    pub change_percent: Option<f64>,
    /// The change that the differences between runs could make. One run on each side tells none.
    pub noise_percent: Option<f64>,
    /// What became of the metric.
    pub verdict: MetricVerdict,
}

impl MetricChange {
    /// Compares the values of the runs of two sides. `comparisons` is the number of values that are
    /// judged together.
    pub fn new(
        a: &[f64],
        b: &[f64],
        better: Better,
        threshold_percent: f64,
        comparisons: usize,
    ) -> Self {
        let estimates =
            |values: &[f64]| Vec::from_iter(values.iter().copied().map(Estimate::exact));
        let runs_a = estimates(a);
        let runs_b = estimates(b);
        let value_a = Estimate::mean(&runs_a).map(|mean| mean.value);
        let value_b = Estimate::mean(&runs_b).map(|mean| mean.value);
        let difference = Difference::between(&runs_a, &runs_b, Confidence::among(comparisons));
        // `Slower` stands for a rise here, and `Faster` for a fall.
        let movement = match (difference, value_a.and(value_b)) {
            (Some(difference), _) => difference.verdict(threshold_percent),
            (None, Some(value)) if value > 0.0 => Verdict::Slower,
            (None, Some(value)) if value < 0.0 => Verdict::Faster,
            (None, Some(_)) => Verdict::Same,
            (None, None) => Verdict::Untimed,
        };
        let has_several_runs = a.len() + b.len() > 2;
        let noise_percent = if has_several_runs {
            difference.map(Difference::noise_percent)
        } else {
            None
        };
        Self {
            value_a,
            value_b,
            change_percent: difference.map(|difference| difference.change_percent),
            noise_percent,
            verdict: match (movement, better) {
                (Verdict::Slower, Better::Higher) | (Verdict::Faster, Better::Lower) => {
                    MetricVerdict::Better
                }
                (Verdict::Slower | Verdict::Faster, _) => MetricVerdict::Worse,
                (Verdict::Noise, _) => MetricVerdict::Noise,
                (Verdict::Same, _) => MetricVerdict::Same,
                _ => MetricVerdict::Unavailable,
            },
        }
    }
}
