//! Kernels in groups: by family, by GPU, by operator and shape, or by step.

mod gemm;
mod operators;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gpmu_profile::Name;

pub use self::gemm::Gemm;
use self::operators::Attribution;
pub use self::operators::{GemmRate, OperatorTimes, operator_times};
use crate::math::percent;
use crate::schedule::{Schedule, Source, Work};
use crate::steps::Steps;
use crate::tally::Grouping;

/// The name of the group of the dispatches that are in no step.
pub const OUTSIDE_STEPS: &str = "(outside steps)";

/// The kernels of one family or one GPU: a row of `gpmu kernels --by family` or `--by gpu`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GroupTimes {
    /// The name of the family or the GPU.
    pub name: String,
    /// The number of different kernels.
    pub kernels: usize,
    /// The number of their dispatches, with or without a time.
    pub calls: u64,
    /// The sum of the durations, if any dispatch has a time.
    pub total_ns: Option<u64>,
    /// The sum of the durations as a percentage of the time of all kernels.
    pub time_percent: Option<f64>,
    /// The kernel that has the most time.
    pub top_kernel: String,
}

/// The dispatches of one kernel.
#[derive(Clone, Copy, Default)]
struct KernelSum {
    calls: u64,
    total_ns: Option<u64>,
}

impl KernelSum {
    fn add(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        if let Some(ns) = other.total_ns {
            self.total_ns = Some(ns.saturating_add(self.total_ns.unwrap_or(0)));
        }
    }
}

/// Returns a row for each family, the one with the most time first.
pub fn family_times(schedule: &Schedule<'_>) -> Vec<GroupTimes> {
    let mut rows = group_times(schedule, |kernel, _| {
        Some(schedule.family_of_kernel(kernel))
    });
    rows.sort_by_key(|row| Reverse((row.total_ns, row.calls)));
    rows
}

/// Returns a row for each GPU that ran kernels, in the profile's order.
pub fn gpu_times(schedule: &Schedule<'_>) -> Vec<GroupTimes> {
    let gpus = &schedule.profile.gpus;
    let mut rows = group_times(schedule, |_, gpu| Some(&gpus[usize::from(gpu?)].name));
    rows.sort_by_cached_key(|row| gpus.iter().position(|gpu| gpu.name == row.name));
    rows
}

/// `group_of` names the group of a kernel on a GPU. Statistics alone name no GPU.
fn group_times<'a>(
    schedule: &Schedule<'a>,
    group_of: impl Fn(Name, Option<u16>) -> Option<&'a str>,
) -> Vec<GroupTimes> {
    let profile = schedule.profile;
    let mut of_launch = vec![KernelSum::default(); profile.launches.len()];
    for dispatch in &profile.dispatches {
        of_launch[dispatch.launch as usize].add(KernelSum {
            calls: 1,
            total_ns: dispatch.duration_ns(),
        });
    }
    let mut groups: BTreeMap<&str, BTreeMap<Name, KernelSum>> = BTreeMap::new();
    let mut add = |kernel: Name, gpu: Option<u16>, sum: KernelSum| {
        if sum.calls == 0 {
            return;
        }
        if let Some(group) = group_of(kernel, gpu) {
            let kernels = groups.entry(group).or_default();
            kernels.entry(kernel).or_default().add(sum);
        }
    };
    for (launch, sum) in profile.launches.iter().zip(of_launch) {
        add(launch.name, Some(launch.gpu), sum);
    }
    for total in &profile.kernel_totals {
        let sum = KernelSum {
            calls: total.calls,
            total_ns: Some(total.total_ns),
        };
        add(total.name, None, sum);
    }

    let sums = groups.values().flat_map(BTreeMap::values);
    let all_ns: f64 = sums
        .filter_map(|sum| sum.total_ns)
        .map(|ns| ns as f64)
        .sum();
    let mut rows = Vec::new();
    for (name, kernels) in groups {
        let mut all = KernelSum::default();
        for &sum in kernels.values() {
            all.add(sum);
        }
        let top = kernels
            .iter()
            .max_by_key(|(_, sum)| (sum.total_ns, sum.calls));
        rows.push(GroupTimes {
            name: name.into(),
            kernels: kernels.len(),
            calls: all.calls,
            total_ns: all.total_ns,
            time_percent: all.total_ns.and_then(|ns| percent(ns as f64, all_ns)),
            top_kernel: top.map_or("", |(&name, _)| profile.names.get(name)).into(),
        });
    }
    rows
}

/// Sorts the dispatches by family, for their counts.
pub fn by_family(schedule: &Schedule<'_>) -> Grouping {
    let profile = schedule.profile;
    let dispatches = profile.dispatches.iter();
    let names = dispatches.map(|dispatch| profile.launch(dispatch).name);
    let families = names.map(|name| Some(schedule.family_of_kernel(name)));
    grouping(families.collect(), |family| (*family).into())
}

/// Sorts the dispatches that have a time by operator and shape, for their counts.
pub fn by_operator(schedule: &Schedule<'_>) -> Grouping {
    let attribution = Attribution::new(schedule);
    let mut keys = vec![None; schedule.profile.dispatches.len()];
    for work in schedule.gpus.iter().flat_map(|gpu| dispatches(&gpu.work)) {
        keys[work.index as usize] = Some(attribution.owner_of(work).key);
    }
    grouping(keys, |key| key.label(schedule))
}

/// Sorts the dispatches that have a time by step, for their counts. A step is one call.
pub fn by_step(schedule: &Schedule<'_>, steps: &Steps) -> Grouping {
    let mut numbers = steps.of_each_dispatch(schedule);
    for (number, dispatch) in numbers.iter_mut().zip(&schedule.profile.dispatches) {
        if dispatch.duration_ns().is_some() {
            number.get_or_insert(u32::MAX);
        }
    }
    let name_of = |&number: &u32| match number {
        u32::MAX => OUTSIDE_STEPS.into(),
        _ => format!("step {number}"),
    };
    Grouping {
        is_sequence: true,
        ..grouping(numbers, name_of)
    }
}

fn dispatches(work: &[Work]) -> impl Iterator<Item = &Work> {
    work.iter().filter(|work| work.source == Source::Dispatch)
}

/// Makes a group of the dispatches of each key, in the order of the keys.
fn grouping<K: Ord + Copy>(keys: Vec<Option<K>>, name_of: impl Fn(&K) -> String) -> Grouping {
    let distinct: BTreeSet<K> = keys.iter().flatten().copied().collect();
    let indices: BTreeMap<K, u32> = distinct.iter().copied().zip(0..).collect();
    let groups = keys.iter().map(|key| indices.get(key.as_ref()?).copied());
    Grouping {
        names: distinct.iter().map(name_of).collect(),
        group_of_dispatch: groups.collect(),
        is_sequence: false,
    }
}
