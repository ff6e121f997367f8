//! Keeping the inputs of a metric to the same dispatches.
//!
//! A profiler may count a counter for only some dispatches of a kernel, and give times for only some.
//! Dispatches that have the same counters, and that all have a time or all lack one, form a cohort. A
//! metric is worked out from the cohorts that have everything that it needs.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use gpmu_profile::{Dispatch, Profile};

/// Stands for a set of counters, with or without a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CohortId(u64);

/// The cohort of each dispatch. It is empty if nothing was counted for dispatches.
pub(crate) fn of_dispatches(profile: &Profile) -> Vec<CohortId> {
    if profile.counts.is_empty() {
        return Vec::new();
    }
    let timed = |dispatch: &Dispatch| CohortId(dispatch.duration_ns().is_some().into());
    let mut ids: Vec<CohortId> = profile.dispatches.iter().map(timed).collect();
    // A sum of hashes does not depend on the order of the counts.
    let hasher = FixedState::default();
    for count in &profile.counts {
        let id = &mut ids[count.dispatch as usize];
        id.0 = id.0.wrapping_add(hasher.hash_one(count.counter));
    }
    ids
}

/// Some dispatches, and the time of those that have one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cohort {
    pub(crate) dispatches: u64,
    pub(crate) timed: u64,
    pub(crate) time_ns: f64,
}

/// The cohorts of one kernel, scope or GPU.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cohorts {
    cohorts: BTreeMap<CohortId, Cohort>,
    /// The kernel and the grid of the first dispatch.
    first_shape: Option<Shape>,
    /// Whether another dispatch differs in those, so that one cannot stand in for another.
    pub(crate) is_mixed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    kernel: gpmu_profile::Name,
    grid: [u32; 3],
}

impl Cohorts {
    pub(crate) fn add(&mut self, id: CohortId, profile: &Profile, dispatch: &Dispatch) {
        let cohort = self.cohorts.entry(id).or_default();
        cohort.dispatches += 1;
        if let Some(duration_ns) = dispatch.duration_ns() {
            cohort.timed += 1;
            cohort.time_ns += duration_ns as f64;
        }
        let shape = Shape {
            kernel: profile.launch(dispatch).name,
            grid: dispatch.grid,
        };
        self.is_mixed |= *self.first_shape.get_or_insert(shape) != shape;
    }

    /// The cohorts that `is_wanted` picks.
    pub(crate) fn select(&self, is_wanted: impl Fn(CohortId, &Cohort) -> bool) -> Vec<CohortId> {
        self.cohorts
            .iter()
            .filter(|(id, cohort)| is_wanted(**id, cohort))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Those cohorts as one.
    pub(crate) fn together(&self, ids: &[CohortId]) -> Cohort {
        let mut all = Cohort::default();
        for cohort in ids.iter().filter_map(|id| self.cohorts.get(id)) {
            all.dispatches += cohort.dispatches;
            all.timed += cohort.timed;
            all.time_ns += cohort.time_ns;
        }
        all
    }
}
