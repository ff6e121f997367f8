//! What a comparison needs of one run: the durations of its kernels, by their names.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use gpmu_code::name;
use gpmu_profile::{Dispatch, KernelTotal, Name, Profile};
use regex::{NoExpand, Regex};

use super::estimate::{Estimate, Moments, winsorised};

/// The spread that a kernel's calls are assumed to have at least, as a fraction of their mean.
const MIN_USUAL_SPREAD: f64 = 0.02;

/// The size of a dispatch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Shape {
    grid: [u32; 3],
    workgroup: [u32; 3],
}

impl Shape {
    pub(super) fn of(profile: &Profile, dispatch: &Dispatch) -> Self {
        Self {
            grid: dispatch.grid,
            workgroup: profile.launch(dispatch).workgroup,
        }
    }
}

/// The dispatches of one kernel in one run.
#[derive(Default)]
pub(super) struct Calls<'a> {
    /// The names that the run has for the kernel.
    pub(super) names: BTreeSet<&'a str>,
    /// The number of dispatches, with or without a time.
    pub(super) count: usize,
    /// The sorted durations of each shape, in the order in which the shapes first ran. No list is
    /// empty.
    pub(super) durations: Vec<Vec<u64>>,
    /// The durations of each shape again, in the order of the calls.
    pub(super) in_order: Vec<Vec<u64>>,
    /// The index of each shape in those lists.
    pub(super) shapes: HashMap<Shape, usize>,
    /// What a run that has only statistics says of each of the kernel's names.
    pub(super) statistics: Vec<Moments>,
}

impl Calls<'_> {
    fn add(&mut self, profile: &Profile, dispatch: &Dispatch) {
        self.count += 1;
        let Some(ns) = dispatch.duration_ns() else {
            return;
        };
        let shape = Shape::of(profile, dispatch);
        let index = *self.shapes.entry(shape).or_insert(self.in_order.len());
        self.in_order.resize_with(self.shapes.len(), Vec::new);
        self.in_order[index].push(ns);
    }

    /// rocprof gives no standard deviation. The calls then count as having no noise.
    fn add_statistics(&mut self, total: &KernelTotal) {
        let count = total.calls as f64;
        self.count = self.count.saturating_add(total.calls as usize);
        self.statistics.push(Moments {
            count,
            mean: total.total_ns as f64 / count,
            squares: (count - 1.0) * total.stddev_ns.unwrap_or(0.0).powi(2),
        });
    }

    pub(super) fn has_only_statistics(&self) -> bool {
        !self.statistics.is_empty()
    }

    /// Returns the moments of each set of calls that should take equally long.
    fn moments(&self) -> impl Iterator<Item = Moments> {
        let lists = self.durations.iter();
        let of_shapes = lists.map(|durations| Moments::of(durations.iter().map(|&ns| ns as f64)));
        of_shapes.chain(self.statistics.iter().copied())
    }

    /// Returns the number of dispatches that have a time.
    pub(super) fn timed(&self) -> f64 {
        let counted = self.statistics.iter().map(|moments| moments.count);
        let listed = self.durations.iter().map(|list| list.len() as f64);
        counted.chain(listed).sum()
    }

    /// Returns the sum of the durations, if any dispatch has one.
    pub(super) fn total(&self, usual_spread: f64) -> Option<Estimate> {
        let sums = self
            .moments()
            .map(|moments| Estimate::of_sum(moments, usual_spread));
        sums.reduce(Estimate::plus)
    }
}

/// One run.
pub(super) struct Run<'a> {
    pub(super) profile: &'a Profile,
    /// The kernels, by the key that the other side's are matched on.
    pub(super) kernels: BTreeMap<String, Calls<'a>>,
    /// The key of each kernel's name.
    pub(super) keys: HashMap<Name, String>,
    /// The median spread of the kernels that ran more than once.
    pub(super) usual_spread: f64,
}

impl<'a> Run<'a> {
    /// `patterns` match the parts of names that may differ between the sides.
    pub(super) fn new(profile: &'a Profile, patterns: &[Regex]) -> Self {
        let mut keys: HashMap<Name, String> = HashMap::default();
        let launched = profile.launches.iter().map(|launch| launch.name);
        let with_totals = profile.kernel_totals.iter().map(|total| total.name);
        for name in launched.chain(with_totals) {
            keys.entry(name)
                .or_insert_with(|| key_of(profile.names.get(name), patterns));
        }
        // Millions of dispatches reach their kernels by an index, and not by a key.
        let distinct = Vec::from_iter(BTreeSet::from_iter(keys.values()));
        let index_of = |name: Name| distinct.partition_point(|&key| *key < keys[&name]);
        let mut kernels = Vec::from_iter(distinct.iter().map(|_| Calls::default()));
        for &name in keys.keys() {
            let names = &mut kernels[index_of(name)].names;
            names.insert(profile.names.get(name));
        }
        let launches = profile.launches.iter();
        let kernel_of_launch = Vec::from_iter(launches.map(|launch| index_of(launch.name)));
        for dispatch in &profile.dispatches {
            kernels[kernel_of_launch[dispatch.launch as usize]].add(profile, dispatch);
        }
        for total in &profile.kernel_totals {
            kernels[index_of(total.name)].add_statistics(total);
        }
        for calls in &mut kernels {
            calls.durations.clone_from(&calls.in_order);
            for durations in &mut calls.durations {
                durations.sort_unstable();
            }
        }

        let usual_spread = usual_spread(&kernels);
        let mut kernels = BTreeMap::from_iter(distinct.into_iter().cloned().zip(kernels));
        kernels.retain(|_, calls| calls.count > 0);
        Self {
            profile,
            kernels,
            keys,
            usual_spread,
        }
    }

    /// Returns the sum of the durations of all kernels.
    pub(super) fn kernel_time_ns(&self) -> f64 {
        let totals = self.kernels.values().filter_map(|calls| calls.total(0.0));
        totals.map(|total| total.value).sum()
    }
}

/// Puts each pattern in the place of what it matches, so that names which differ only there become
/// the same.
fn key_of(kernel: &str, patterns: &[Regex]) -> String {
    let mut key = name::plain(kernel).to_owned();
    for pattern in patterns {
        if let Cow::Owned(replaced) = pattern.replace_all(&key, NoExpand(pattern.as_str())) {
            key = replaced;
        }
    }
    key
}

fn usual_spread(kernels: &[Calls<'_>]) -> f64 {
    let lists = kernels.iter().flat_map(|calls| &calls.durations);
    let mut spreads = Vec::from_iter(lists.filter_map(|list| winsorised(list).spread()));
    spreads.sort_by(f64::total_cmp);
    let median = spreads.get(spreads.len() / 2).copied();
    median.unwrap_or(0.0).max(MIN_USUAL_SPREAD)
}
