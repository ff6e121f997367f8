//! Compares two sides kernel by kernel.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_code::name;
use serde::Serialize;

use super::estimate::{Confidence, Difference, Estimate};
use super::renames;
use super::runs::{Calls, Run};
use super::settings::Settings;
use super::typical::{TimedCalls, typical_durations};
use super::verdict::Verdict;
use crate::families::Families;
use crate::math::percent;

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
    /// The change that noise alone could make, in percent.
    pub noise_percent: Option<f64>,
    /// The kernel is `slower`, `faster`, `noise`, `added`, `removed`, `same` or `untimed`.
    pub verdict: Verdict,
}

/// One kernel on two sides, with its names and its weight.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelDiff {
    /// The change. Its calls are the mean over the runs of each side.
    pub change: KernelChange,
    /// The kernel's name in the baseline, if that is another.
    pub former_name: Option<String>,
    /// The names that the baseline's profiles have for the kernel.
    pub names_a: BTreeSet<String>,
    /// The names that the other side's profiles have for it.
    pub names_b: BTreeSet<String>,
    /// The sum of its durations in the baseline's mean run.
    pub time_a_ns: Option<f64>,
    /// The sum of its durations in the other side's mean run.
    pub time_b_ns: Option<f64>,
    /// The kernel's share of the time of all kernels, on the side where that is larger.
    pub share_percent: Option<f64>,
    /// Whether that share is large enough for the kernel to be judged.
    pub is_judged: bool,
}

/// One kernel in the runs of one side.
struct Side<'r> {
    /// The kernel's calls in each run that has any.
    runs: Vec<TimedCalls<'r>>,
    key: &'r str,
    /// The number of the side's runs, and the mean time of all kernels in them.
    run_count: f64,
    all_ns: f64,
}

impl<'r> Side<'r> {
    fn new(runs: &'r [Run<'r>], key: &'r str, all_ns: f64) -> Self {
        let with_kernel = runs.iter().filter_map(|run| {
            Some(TimedCalls {
                calls: run.kernels.get(key)?,
                usual_spread: run.usual_spread,
            })
        });
        Self {
            runs: with_kernel.collect(),
            key,
            run_count: runs.len() as f64,
            all_ns,
        }
    }

    fn calls(&self) -> impl Iterator<Item = &'r Calls<'r>> {
        self.runs.iter().map(|run| run.calls)
    }

    fn mean_calls(&self) -> usize {
        let calls: f64 = self.calls().map(|calls| calls.count as f64).sum();
        (calls / self.run_count).ceil() as usize
    }

    fn time_ns(&self) -> Option<f64> {
        let totals = self.calls().filter_map(|calls| calls.total(0.0));
        Some(totals.reduce(Estimate::plus)?.value.round() / self.run_count)
    }

    fn names(&self) -> BTreeSet<String> {
        let names = self.calls().flat_map(|calls| &calls.names);
        names.map(|&name| name.into()).collect()
    }

    /// Returns the kernel's one name, or else the key that its names have in common.
    fn name(&self) -> Option<String> {
        let names = self.names();
        let plain = BTreeSet::from_iter(names.iter().map(|name| name::plain(name)));
        match plain.len() {
            0 | 1 => plain.first().map(|&name| name.into()),
            _ => Some(self.key.into()),
        }
    }

    fn timed(&self) -> Vec<TimedCalls<'r>> {
        let runs = self.runs.iter().copied();
        runs.filter(|run| run.calls.timed() > 0.0).collect()
    }
}

/// Returns a row for each kernel of either side, in the order of a comparison.
pub(super) fn compare_kernels(
    a: &[Run<'_>],
    b: &[Run<'_>],
    settings: &Settings,
    families: &Families,
) -> Vec<KernelDiff> {
    let keys_a = keys_of(a);
    let keys_b = keys_of(b);
    let common = &keys_a & &keys_b;
    let mut old_of_new = BTreeMap::new();
    if settings.pairs_renamed {
        if let Some((first_a, first_b)) = a.first().zip(b.first()) {
            old_of_new = renames::renamed_kernels(first_a, first_b, &common, families);
        }
    }
    let renamed = BTreeSet::from_iter(old_of_new.values().copied());

    let all_a_ns = mean_kernel_time_ns(a);
    let all_b_ns = mean_kernel_time_ns(b);
    let mut pairs = Vec::new();
    for &key in keys_a.union(&keys_b).filter(|key| !renamed.contains(*key)) {
        let old_key = old_of_new.get(key).copied().unwrap_or(key);
        pairs.push([Side::new(a, old_key, all_a_ns), Side::new(b, key, all_b_ns)]);
    }
    let judged = pairs
        .iter()
        .filter(|pair| is_judged(share_percent(pair), settings));
    let confidence = Confidence::among(judged.count());

    let mut rows = Vec::from_iter(pairs.iter().map(|pair| compare(pair, settings, confidence)));
    rows.sort_by(|first, second| {
        let by_verdict = first.change.verdict.cmp(&second.change.verdict);
        by_verdict.then(weight_ns(&second.change).total_cmp(&weight_ns(&first.change)))
    });
    rows
}

fn keys_of<'r>(runs: &'r [Run<'_>]) -> BTreeSet<&'r str> {
    let keys = runs.iter().flat_map(|run| run.kernels.keys());
    keys.map(String::as_str).collect()
}

fn mean_kernel_time_ns(runs: &[Run<'_>]) -> f64 {
    runs.iter().map(Run::kernel_time_ns).sum::<f64>() / runs.len() as f64
}

fn share_percent(sides: &[Side<'_>; 2]) -> Option<f64> {
    let shares = sides
        .iter()
        .filter_map(|side| percent(side.time_ns()?, side.all_ns));
    shares.reduce(f64::max)
}

/// A kernel that has no time on either side may have any share.
fn is_judged(share_percent: Option<f64>, settings: &Settings) -> bool {
    share_percent.is_none_or(|share| share >= settings.min_share_percent)
}

/// The time that a change makes over all calls.
fn weight_ns(row: &KernelChange) -> f64 {
    let change_ns = row.typical_b_ns.unwrap_or(0.0) - row.typical_a_ns.unwrap_or(0.0);
    change_ns.abs() * row.calls_a.max(row.calls_b) as f64
}

fn compare(sides: &[Side<'_>; 2], settings: &Settings, confidence: Confidence) -> KernelDiff {
    let [a, b] = sides;
    let timed_a = a.timed();
    let estimates = typical_durations(&[&timed_a[..], &b.timed()].concat());
    let (typical_a, typical_b) = estimates.split_at(timed_a.len().min(estimates.len()));
    let difference = Difference::between(typical_a, typical_b, confidence);
    let verdict = match difference {
        Some(difference) => difference.verdict(settings.threshold_percent),
        None if a.runs.is_empty() => Verdict::Added,
        None if b.runs.is_empty() => Verdict::Removed,
        None => Verdict::Untimed,
    };
    let name = b.name().or(a.name()).unwrap_or_default();
    let share_percent = share_percent(sides);
    KernelDiff {
        former_name: a.name().filter(|former| *former != name),
        names_a: a.names(),
        names_b: b.names(),
        time_a_ns: a.time_ns(),
        time_b_ns: b.time_ns(),
        share_percent,
        is_judged: is_judged(share_percent, settings),
        change: KernelChange {
            name,
            calls_a: a.mean_calls(),
            calls_b: b.mean_calls(),
            typical_a_ns: Estimate::mean(typical_a).map(|mean| mean.value),
            typical_b_ns: Estimate::mean(typical_b).map(|mean| mean.value),
            change_percent: difference.map(|difference| difference.change_percent),
            noise_percent: difference.map(Difference::noise_percent),
            verdict,
        },
    }
}
