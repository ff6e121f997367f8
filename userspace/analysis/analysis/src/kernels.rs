//! How long each kernel ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_profile::{Dispatch, KernelTotal, Name, Profile};
use serde::Serialize;

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::DurationSpread as Spread;
use crate::math::percent;

/// The distribution of the durations of some dispatches. All of it is missing if none has a time.
///
/// A percentile is by nearest rank, so it is always a duration that occurred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct DurationStats {
    /// The mean duration, in nanoseconds.
    pub mean_ns: Option<f64>,
    /// The shortest duration, in nanoseconds.
    pub min_ns: Option<u64>,
    /// The least duration that 50% of the dispatches do not exceed, in nanoseconds.
    pub p50_ns: Option<u64>,
    /// The least duration that 90% of the dispatches do not exceed, in nanoseconds.
    pub p90_ns: Option<u64>,
    /// The least duration that 99% of the dispatches do not exceed, in nanoseconds.
    pub p99_ns: Option<u64>,
    /// The longest duration, in nanoseconds.
    pub max_ns: Option<u64>,
    /// The sample standard deviation of the durations, in nanoseconds. It needs at least two.
    pub stddev_ns: Option<f64>,
}

impl DurationStats {
    /// The distribution of some durations, which are reordered in the process.
    pub fn of(durations: &mut [u64]) -> Self {
        let count = durations.len();
        if count == 0 {
            return Self::default();
        }
        let total: u128 = durations.iter().map(|&ns| u128::from(ns)).sum();
        let mean = total as f64 / count as f64;
        let squares: f64 = durations.iter().map(|&ns| (ns as f64 - mean).powi(2)).sum();
        let min_ns = durations.iter().min().copied();
        let max_ns = durations.iter().max().copied();
        let [p50_ns, p90_ns, p99_ns] = percentiles(durations, [50, 90, 99]);
        Self {
            mean_ns: Some(mean),
            min_ns,
            p50_ns: Some(p50_ns),
            p90_ns: Some(p90_ns),
            p99_ns: Some(p99_ns),
            max_ns,
            stddev_ns: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()),
        }
    }
}

/// The percentiles of at least one duration. `percents` must rise and be above 0.
///
/// This takes linear time, where a sort would not. Each selection leaves the longer durations after
/// its rank, so the next one needs to look only there.
fn percentiles<const N: usize>(durations: &mut [u64], percents: [usize; N]) -> [u64; N] {
    let mut percentiles = [0; N];
    let mut previous_rank = 0;
    for (percentile, percent) in percentiles.iter_mut().zip(percents) {
        let rank = (durations.len() * percent).div_ceil(100) - 1;
        let (_, at_rank, _) = durations[previous_rank..].select_nth_unstable(rank - previous_rank);
        *percentile = *at_rank;
        previous_rank = rank;
    }
    percentiles
}

/// One kernel on all GPUs together: a row of `gpmu kernels`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelTimes {
    /// The name of the kernel, as the profiler gave it.
    pub name: String,
    /// The number of the kernel's dispatches, with or without a time.
    pub calls: u64,
    /// The sum of the durations of the dispatches, in nanoseconds, if any has a time.
    pub total_ns: Option<u64>,
    /// The kernel's total time as a percentage of that of all kernels.
    pub time_percent: Option<f64>,
    /// The distribution of the durations.
    #[serde(flatten)]
    pub spread: DurationStats,
}

/// A row for each kernel, the one with the most time first. Ties go by calls, and then by name.
pub fn times(profile: &Profile) -> Vec<KernelTimes> {
    let name_index = |dispatch: &Dispatch| {
        let Name(index) = profile.launch(dispatch).name;
        index as usize
    };
    // Counting first lets each list of durations be allocated once, at its final size.
    let mut calls_of_name = vec![0; profile.names.count()];
    for dispatch in &profile.dispatches {
        calls_of_name[name_index(dispatch)] += 1;
    }
    let capacities = calls_of_name.iter().copied();
    let mut durations_of_name: Vec<Vec<u64>> = capacities.map(Vec::with_capacity).collect();
    for dispatch in &profile.dispatches {
        if let Some(ns) = dispatch.duration_ns() {
            durations_of_name[name_index(dispatch)].push(ns);
        }
    }

    let mut rows = Vec::new();
    for (index, mut durations) in durations_of_name.into_iter().enumerate() {
        if calls_of_name[index] == 0 {
            continue;
        }
        rows.push(KernelTimes {
            name: profile.names.get(Name(index as u32)).into(),
            calls: calls_of_name[index] as u64,
            total_ns: durations.iter().copied().reduce(u64::saturating_add),
            time_percent: None,
            spread: DurationStats::of(&mut durations),
        });
    }
    rows.extend(times_from_statistics(profile));

    let totals = rows.iter().filter_map(|row| row.total_ns);
    let all_ns: f64 = totals.map(|ns| ns as f64).sum();
    for row in &mut rows {
        row.time_percent = row.total_ns.and_then(|ns| percent(ns as f64, all_ns));
    }
    let cost = |row: &KernelTimes| Reverse((row.total_ns, row.calls));
    rows.sort_by(|a, b| cost(a).cmp(&cost(b)).then_with(|| a.name.cmp(&b.name)));
    rows
}

/// The rows of a profile that has only statistics. Several processes may each give a kernel's.
fn times_from_statistics(profile: &Profile) -> Vec<KernelTimes> {
    let mut of_kernel: BTreeMap<Name, Vec<&KernelTotal>> = BTreeMap::new();
    for total in &profile.kernel_totals {
        of_kernel.entry(total.name).or_default().push(total);
    }
    let mut rows = Vec::new();
    for (name, totals) in of_kernel {
        let sum = |value: fn(&KernelTotal) -> u64| {
            let values = totals.iter().map(|total| value(total));
            values.fold(0, u64::saturating_add)
        };
        let calls = sum(|total| total.calls);
        let total_ns = sum(|total| total.total_ns);
        let mean_ns = total_ns as f64 / calls as f64;
        let minima: Option<Vec<u64>> = totals.iter().map(|total| total.min_ns).collect();
        let maxima: Option<Vec<u64>> = totals.iter().map(|total| total.max_ns).collect();
        rows.push(KernelTimes {
            name: profile.names.get(name).into(),
            calls,
            total_ns: Some(total_ns),
            time_percent: None,
            spread: DurationStats {
                mean_ns: Some(mean_ns),
                min_ns: minima.and_then(|minima| minima.into_iter().min()),
                max_ns: maxima.and_then(|maxima| maxima.into_iter().max()),
                stddev_ns: joint_stddev_ns(&totals, calls, mean_ns),
                ..DurationStats::default()
            },
        });
    }
    rows
}

/// The standard deviation of all calls, from that of each process and from their means.
fn joint_stddev_ns(totals: &[&KernelTotal], calls: u64, mean_ns: f64) -> Option<f64> {
    let mut squares = 0.0;
    for total in totals {
        let count = total.calls as f64;
        if total.calls > 1 {
            squares += (count - 1.0) * total.stddev_ns?.powi(2);
        }
        squares += count * (total.total_ns as f64 / count - mean_ns).powi(2);
    }
    (calls > 1).then(|| (squares / (calls - 1) as f64).sqrt())
}
