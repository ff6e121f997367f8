//! How long each kernel ran.

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::DurationSpread as Spread;
use gpmu_profile::{Name, Profile};
use serde::Serialize;

/// The spread of some durations. A percentile is the least duration that so many do not exceed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct DurationStats {
    pub mean_ns: Option<f64>,
    pub min_ns: Option<u64>,
    pub p50_ns: Option<u64>,
    pub p90_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub max_ns: Option<u64>,
    pub stddev_ns: Option<f64>,
}

impl DurationStats {
    /// Of these, which it reorders.
    pub fn of(durations: &mut [u64]) -> Self {
        let count = durations.len();
        if count == 0 {
            return Self::default();
        }
        let mean = durations.iter().map(|&ns| u128::from(ns)).sum::<u128>() as f64 / count as f64;
        let squares: f64 = durations.iter().map(|&ns| (ns as f64 - mean).powi(2)).sum();
        let (min_ns, max_ns, mut below) = (
            durations.iter().min().copied(),
            durations.iter().max().copied(),
            0,
        );
        let [p50_ns, p90_ns, p99_ns] = [50, 90, 99].map(|percent| {
            let rank = (count * percent).div_ceil(100) - 1;
            let start = std::mem::replace(&mut below, rank);
            Some(*durations[start..].select_nth_unstable(rank - start).1)
        });
        Self {
            mean_ns: Some(mean),
            min_ns,
            p50_ns,
            p90_ns,
            p99_ns,
            max_ns,
            stddev_ns: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()),
        }
    }
}

/// One kernel, on all GPUs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelTimes {
    /// Its name, as the profiler gave it.
    pub name: String,
    /// Its dispatches.
    pub calls: u64,
    /// The sum of their durations, if any is known.
    pub total_ns: Option<u64>,
    /// That, of all kernels'.
    pub time_percent: Option<f64>,
    /// How they spread.
    #[serde(flatten)]
    pub spread: DurationStats,
}

/// Each kernel, the costliest first.
pub fn times(profile: &Profile) -> Vec<KernelTimes> {
    let name = |dispatch| profile.launch(dispatch).name.0 as usize;
    let mut calls = vec![0; profile.names.count()];
    profile
        .dispatches
        .iter()
        .for_each(|dispatch| calls[name(dispatch)] += 1);
    let mut durations: Vec<Vec<u64>> = calls
        .iter()
        .map(|&calls| Vec::with_capacity(calls))
        .collect();
    profile
        .dispatches
        .iter()
        .for_each(|dispatch| durations[name(dispatch)].extend(dispatch.duration_ns()));
    let row = |(name, (calls, mut durations)): (u32, (usize, Vec<u64>))| KernelTimes {
        name: profile.names.get(Name(name)).into(),
        calls: calls as u64,
        total_ns: durations.iter().copied().reduce(u64::saturating_add),
        time_percent: None,
        spread: DurationStats::of(&mut durations),
    };
    let mut rows: Vec<_> = (0..)
        .zip(calls.into_iter().zip(durations))
        .filter(|(_, (calls, _))| *calls > 0)
        .map(row)
        .collect();
    let all: f64 = rows
        .iter()
        .filter_map(|row| row.total_ns)
        .map(|ns| ns as f64)
        .sum();
    rows.iter_mut().for_each(|row| {
        row.time_percent = row
            .total_ns
            .and_then(|ns| crate::math::percent(ns as f64, all))
    });
    rows.sort_by(|a, b| (b.total_ns, b.calls, &a.name).cmp(&(a.total_ns, a.calls, &b.name)));
    rows
}
