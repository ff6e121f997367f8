//! Compares the kernels of two profiles, and tells a real change from noise.
//!
//! The typical duration of a kernel is the trimmed mean of its calls, so that a slow first call or
//! a rare outlier does not count. A kernel has changed if that moved by more than both a threshold
//! and three standard errors. `docs/analysis.md` describes the method for users.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_code::name;
use gpmu_profile::Profile;
use serde::Serialize;

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Change, USUAL_THRESHOLD};

/// The slowdown, in percent, that is acceptable unless the user says otherwise.
pub const DEFAULT_THRESHOLD_PERCENT: f64 = 5.0;

/// A change is real if it is more than this many standard errors.
const NOISE_STANDARD_ERRORS: f64 = 3.0;
/// This fraction of the durations is cut off at each end before the mean is taken.
const TRIMMED_FRACTION: f64 = 0.1;
/// Fewer calls than this say too little about their spread, so a least spread is assumed.
const MIN_CALLS_FOR_SPREAD: usize = 5;
/// The standard deviation that is assumed for so few calls, as a fraction of the mean.
const ASSUMED_SPREAD: f64 = 0.02;

/// What became of a kernel. The rows of a diff are in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The kernel is slower by more than the threshold and the noise.
    Slower,
    /// The kernel is faster by more than the threshold and the noise.
    Faster,
    /// The kernel changed by more than the threshold, but noise could explain that.
    Noise,
    /// The kernel is only in the second profile.
    Added,
    /// The kernel is only in the first profile.
    Removed,
    /// The kernel changed by no more than the threshold.
    Same,
    /// The kernel is in both profiles, but one of them has no time for it.
    Untimed,
}

/// One kernel in two profiles: a row of `gpmu diff`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelChange {
    /// The name of the kernel.
    pub name: String,
    /// The number of the kernel's dispatches in the first profile.
    pub calls_a: usize,
    /// The number of the kernel's dispatches in the second profile.
    pub calls_b: usize,
    /// The 10% trimmed mean of a call's duration in the first profile, in nanoseconds.
    pub typical_a_ns: Option<f64>,
    /// The 10% trimmed mean of a call's duration in the second profile, in nanoseconds.
    pub typical_b_ns: Option<f64>,
    /// The rise of the typical duration, as a percentage of the first.
    pub change_percent: Option<f64>,
    /// The change that noise alone could make, which is three standard errors, in percent.
    pub noise_percent: Option<f64>,
    /// The kernel is `slower`, `faster`, `noise`, `added`, `removed`, `same` or `untimed`.
    pub verdict: Verdict,
}

/// A row for each kernel of either profile. The rows are in order of verdict, the slower kernels
/// first, and then in order of the time that the change makes over all calls.
pub fn kernels(a: &Profile, b: &Profile, threshold_percent: f64) -> Vec<KernelChange> {
    let kernels_a = calls_of_each_kernel(a);
    let kernels_b = calls_of_each_kernel(b);
    let names: BTreeSet<&str> = kernels_a.keys().chain(kernels_b.keys()).copied().collect();

    let no_calls = Calls::default();
    let mut rows = Vec::with_capacity(names.len());
    for name in names {
        let calls_a = kernels_a.get(name).unwrap_or(&no_calls);
        let calls_b = kernels_b.get(name).unwrap_or(&no_calls);
        rows.push(compare(name, calls_a, calls_b, threshold_percent));
    }
    rows.sort_by(|a, b| {
        let by_verdict = a.verdict.cmp(&b.verdict);
        by_verdict.then(total_change_ns(b).total_cmp(&total_change_ns(a)))
    });
    rows
}

fn total_change_ns(row: &KernelChange) -> f64 {
    let change_ns = row.typical_b_ns.unwrap_or(0.0) - row.typical_a_ns.unwrap_or(0.0);
    change_ns.abs() * row.calls_a.max(row.calls_b) as f64
}

/// The size of a dispatch.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    grid: [u32; 3],
    workgroup: [u32; 3],
}

/// The dispatches of one kernel in one profile.
#[derive(Default)]
struct Calls {
    /// The number of dispatches, with or without a time.
    count: usize,
    /// The durations of those with a time. No list is empty.
    durations: BTreeMap<Shape, Vec<u64>>,
}

impl Calls {
    /// The typical duration of all calls, whatever their shapes.
    fn pooled_estimate(&self) -> Option<Estimate> {
        Estimate::of(self.durations.values().flatten().copied().collect())
    }

    /// The weighted mean of the typical durations of some shapes. The weights add up to 1.
    fn weighted_estimate(&self, weights: &BTreeMap<&Shape, f64>) -> Option<Estimate> {
        let mut sum = Estimate::default();
        for (shape, weight) in weights {
            let estimate = Estimate::of(self.durations.get(shape)?.clone())?;
            sum.mean_ns += weight * estimate.mean_ns;
            sum.variance += weight * weight * estimate.variance;
        }
        Some(sum)
    }
}

fn calls_of_each_kernel(profile: &Profile) -> BTreeMap<&str, Calls> {
    let mut kernels: BTreeMap<&str, Calls> = BTreeMap::new();
    for dispatch in &profile.dispatches {
        let launch = profile.launch(dispatch);
        let name = name::plain(profile.names.get(launch.name));
        let calls = kernels.entry(name).or_default();
        calls.count += 1;
        if let Some(ns) = dispatch.duration_ns() {
            let shape = Shape {
                grid: dispatch.grid,
                workgroup: launch.workgroup,
            };
            calls.durations.entry(shape).or_default().push(ns);
        }
    }
    kernels
}

/// A typical duration, and how uncertain it is.
#[derive(Clone, Copy, Default)]
struct Estimate {
    mean_ns: f64,
    /// The square of the standard error of the mean.
    variance: f64,
}

impl Estimate {
    /// The trimmed mean of some durations, and its variance by Yuen's formula. That formula uses
    /// the winsorised durations, in which each that was cut off is moved to the nearest kept one.
    fn of(mut durations: Vec<u64>) -> Option<Self> {
        durations.sort_unstable();
        let count = durations.len();
        let cut = (count as f64 * TRIMMED_FRACTION) as usize;
        let kept = &durations[cut..count - cut];
        let shortest = *kept.first()?;
        let longest = *kept.last()?;
        let kept_count = kept.len() as f64;
        let mean_ns = kept.iter().map(|&ns| ns as f64).sum::<f64>() / kept_count;

        let winsorised = durations
            .iter()
            .map(|&ns| ns.clamp(shortest, longest) as f64);
        let winsorised_mean = winsorised.clone().sum::<f64>() / count as f64;
        let squares: f64 = winsorised.map(|ns| (ns - winsorised_mean).powi(2)).sum();
        let mut variance = squares / (kept_count * (kept_count - 1.0).max(1.0));
        if count < MIN_CALLS_FOR_SPREAD {
            variance = variance.max((ASSUMED_SPREAD * mean_ns).powi(2) / kept_count);
        }
        Some(Self { mean_ns, variance })
    }
}

/// The weight of each shape that both profiles have, by its calls in the first.
///
/// Calls are compared shape by shape, so that a mix of sizes does not pass for noise. That is done
/// only if at least half of the first profile's calls have such a shape.
fn weights_of_common_shapes<'a>(a: &'a Calls, b: &Calls) -> Option<BTreeMap<&'a Shape, f64>> {
    let shapes = a.durations.iter();
    let common = shapes.filter(|(shape, _)| b.durations.contains_key(shape));
    let common_calls: usize = common.clone().map(|(_, durations)| durations.len()).sum();
    if common_calls == 0 || 2 * common_calls < a.count {
        return None;
    }
    let weight = |durations: &[u64]| durations.len() as f64 / common_calls as f64;
    Some(
        common
            .map(|(shape, durations)| (shape, weight(durations)))
            .collect(),
    )
}

/// The change between two estimates.
#[derive(Clone, Copy)]
struct Difference {
    change_percent: f64,
    noise_percent: f64,
}

impl Difference {
    fn between(a: Option<Estimate>, b: Option<Estimate>) -> Option<Self> {
        let a = a.filter(|a| a.mean_ns > 0.0)?;
        let b = b?;
        let standard_error_ns = (a.variance + b.variance).sqrt();
        Some(Self {
            change_percent: 100.0 * (b.mean_ns / a.mean_ns - 1.0),
            noise_percent: 100.0 * NOISE_STANDARD_ERRORS * standard_error_ns / a.mean_ns,
        })
    }

    fn verdict(self, threshold_percent: f64) -> Verdict {
        let size = self.change_percent.abs();
        if size <= threshold_percent {
            Verdict::Same
        } else if size <= self.noise_percent {
            Verdict::Noise
        } else if self.change_percent < 0.0 {
            Verdict::Faster
        } else {
            Verdict::Slower
        }
    }
}

fn compare(name: &str, a: &Calls, b: &Calls, threshold_percent: f64) -> KernelChange {
    let weights = weights_of_common_shapes(a, b);
    let estimate = |calls: &Calls| match &weights {
        Some(weights) => calls.weighted_estimate(weights),
        None => calls.pooled_estimate(),
    };
    let estimate_a = estimate(a);
    let estimate_b = estimate(b);
    let difference = Difference::between(estimate_a, estimate_b);
    let verdict = match difference {
        Some(difference) => difference.verdict(threshold_percent),
        None if a.count == 0 => Verdict::Added,
        None if b.count == 0 => Verdict::Removed,
        None => Verdict::Untimed,
    };
    KernelChange {
        name: name.into(),
        calls_a: a.count,
        calls_b: b.count,
        typical_a_ns: estimate_a.map(|estimate| estimate.mean_ns),
        typical_b_ns: estimate_b.map(|estimate| estimate.mean_ns),
        change_percent: difference.map(|difference| difference.change_percent),
        noise_percent: difference.map(|difference| difference.noise_percent),
        verdict,
    }
}
