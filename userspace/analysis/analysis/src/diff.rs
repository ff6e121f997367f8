//! Which kernels got slower, beyond what noise explains. `docs/analysis.md` has the method.

use std::collections::{BTreeMap, BTreeSet};

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Change, USUAL_THRESHOLD};
use gpmu_code::name;
use gpmu_profile::Profile;
use serde::Serialize;

/// The slowdown, in percent, that is acceptable unless the user says otherwise.
pub const DEFAULT_THRESHOLD_PERCENT: f64 = 5.0;

/// A change is real if it is so many standard errors.
const SIGMAS: f64 = 3.0;
/// So much of each end of the durations is cut off.
const TRIM: f64 = 0.1;
/// With fewer calls than this, the spread is taken to be at least `USUAL_SPREAD` of the mean.
const FEW: usize = 5;
const USUAL_SPREAD: f64 = 0.02;

/// What became of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It is slower by more than the threshold and the noise.
    Slower,
    /// It is faster by as much.
    Faster,
    /// It changed by more than the threshold, but noise could explain that.
    Noise,
    /// It is only in the second profile.
    Added,
    /// It is only in the first.
    Removed,
    /// It is within the threshold.
    Same,
    /// Its times are not known.
    Untimed,
}

/// One kernel in two profiles.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct KernelChange {
    pub name: String,
    pub calls_a: usize,
    pub calls_b: usize,
    /// The trimmed mean of a call.
    pub typical_a_ns: Option<f64>,
    pub typical_b_ns: Option<f64>,
    pub change_percent: Option<f64>,
    /// The change that noise alone could make.
    pub noise_percent: Option<f64>,
    pub verdict: Verdict,
}

/// The durations of a kernel, for each size of grid and workgroup.
#[derive(Default)]
struct Calls {
    count: usize,
    shapes: BTreeMap<([u32; 3], [u32; 3]), Vec<u64>>,
}

fn calls(profile: &Profile) -> BTreeMap<&str, Calls> {
    let mut kernels: BTreeMap<&str, Calls> = BTreeMap::new();
    for dispatch in &profile.dispatches {
        let launch = profile.launch(dispatch);
        let calls = kernels
            .entry(name::plain(profile.names.get(launch.name)))
            .or_default();
        calls.count += 1;
        dispatch.duration_ns().inspect(|&ns| {
            calls
                .shapes
                .entry((dispatch.grid, launch.workgroup))
                .or_default()
                .push(ns)
        });
    }
    kernels
}

/// The trimmed mean, and its variance by Yuen's formula.
fn estimate(mut durations: Vec<u64>) -> Option<(f64, f64)> {
    durations.sort_unstable();
    let (count, cut) = (durations.len(), (durations.len() as f64 * TRIM) as usize);
    let kept = &durations[cut..count - cut];
    let (least, most, size) = (*kept.first()?, *kept.last()?, kept.len() as f64);
    let clamped = || durations.iter().map(|&ns| ns.clamp(least, most) as f64);
    let (mean, centre) = (
        kept.iter().map(|&ns| ns as f64).sum::<f64>() / size,
        clamped().sum::<f64>() / count as f64,
    );
    let variance =
        clamped().map(|ns| (ns - centre).powi(2)).sum::<f64>() / (size * (size - 1.0).max(1.0));
    Some((
        mean,
        variance.max(if count < FEW {
            (USUAL_SPREAD * mean).powi(2) / size
        } else {
            0.0
        }),
    ))
}

/// The estimates for both. Calls are compared shape by shape if most have a shape that both have,
/// so that a mix of sizes does not pass for noise.
fn compare(a: &Calls, b: &Calls) -> [Option<(f64, f64)>; 2] {
    let shared: Vec<_> = a
        .shapes
        .iter()
        .filter_map(|(shape, ours)| Some((ours, b.shapes.get(shape)?)))
        .collect();
    let weight: usize = shared.iter().map(|(ours, _)| ours.len()).sum();
    if 2 * weight < a.count || weight == 0 {
        return [a, b].map(|calls| estimate(calls.shapes.values().flatten().copied().collect()));
    }
    [0, 1].map(|side| {
        shared
            .iter()
            .try_fold((0.0, 0.0), |(mean, variance), &(ours, theirs)| {
                let (share, own) = (
                    ours.len() as f64 / weight as f64,
                    estimate([ours, theirs][side].clone())?,
                );
                Some((mean + share * own.0, variance + share * share * own.1))
            })
    })
}

/// Each kernel of either profile, the worst first.
pub fn kernels(a: &Profile, b: &Profile, threshold_percent: f64) -> Vec<KernelChange> {
    let (before, after, none) = (calls(a), calls(b), Calls::default());
    let change = |&name: &&str| {
        let (a, b) = (
            before.get(name).unwrap_or(&none),
            after.get(name).unwrap_or(&none),
        );
        let [old, new] = compare(a, b);
        let both = old.zip(new).filter(|(old, _)| old.0 > 0.0);
        let figures = both.map(|(old, new)| {
            (
                100.0 * (new.0 / old.0 - 1.0),
                100.0 * SIGMAS * (old.1 + new.1).sqrt() / old.0,
            )
        });
        let verdict = match figures {
            None if a.count == 0 => Verdict::Added,
            None if b.count == 0 => Verdict::Removed,
            None => Verdict::Untimed,
            Some((change, _)) if change.abs() <= threshold_percent => Verdict::Same,
            Some((change, noise)) if change.abs() <= noise => Verdict::Noise,
            Some((..0.0, _)) => Verdict::Faster,
            Some(_) => Verdict::Slower,
        };
        let ((change_percent, noise_percent), [typical_a_ns, typical_b_ns]) = (
            figures.unzip(),
            [old, new].map(|side| side.map(|(mean, _)| mean)),
        );
        KernelChange {
            name: name.into(),
            calls_a: a.count,
            calls_b: b.count,
            typical_a_ns,
            typical_b_ns,
            change_percent,
            noise_percent,
            verdict,
        }
    };
    let mut changes: Vec<KernelChange> = before
        .keys()
        .chain(after.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(change)
        .collect();
    let cost = |one: &KernelChange| {
        (one.typical_b_ns.unwrap_or(0.0) - one.typical_a_ns.unwrap_or(0.0)).abs()
            * one.calls_a.max(one.calls_b) as f64
    };
    changes.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(cost(b).total_cmp(&cost(a))));
    changes
}
