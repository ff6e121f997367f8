//! Keeps the inputs of a metric to the same dispatches.
//!
//! A profiler may count a counter for only some dispatches of a kernel, and give times for only
//! some. Dispatches that have the same counters, and that all have a time or all lack one, form a
//! *cohort*. A metric is computed from the cohorts that have everything that it needs:
//!
//! ```text
//! dispatch    hits    misses    cohort
//! 1             90        10    X
//! 2             70        30    X
//! 3            500              Y
//! ```
//!
//! The hit rate here is 160 of 200, from the cohort X alone. The sums of the two columns would give
//! 660 of 700.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use gpmu_profile::{Dispatch, Name, Profile};

/// A hash of a set of counters, and of whether the dispatches have a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CohortId(u64);

/// The cohort of each dispatch. The list is empty if the profile has no counts of dispatches.
pub(super) fn cohort_of_each_dispatch(profile: &Profile) -> Vec<CohortId> {
    if profile.counts.is_empty() {
        return Vec::new();
    }
    let mut ids: Vec<CohortId> = profile
        .dispatches
        .iter()
        .map(|dispatch| CohortId(dispatch.duration_ns().is_some().into()))
        .collect();
    // A sum of hashes does not depend on the order of the counts.
    let hasher = FixedState::default();
    for count in &profile.counts {
        let CohortId(hash) = &mut ids[count.dispatch as usize];
        *hash = hash.wrapping_add(hasher.hash_one(count.counter));
    }
    ids
}

/// The size of one cohort, or of several together.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cohort {
    pub(crate) dispatches: u64,
    /// The number of those dispatches that have a time.
    pub(crate) timed_dispatches: u64,
    /// The sum of their durations.
    pub(crate) time_ns: f64,
}

impl Cohort {
    pub(crate) fn add(&mut self, other: &Self) {
        self.dispatches += other.dispatches;
        self.timed_dispatches += other.timed_dispatches;
        self.time_ns += other.time_ns;
    }
}

/// What two dispatches must have in common for one to stand in for the other.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    kernel: Name,
    grid: [u32; 3],
}

/// The cohorts of one kernel, scope or GPU.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cohorts {
    cohorts: BTreeMap<CohortId, Cohort>,
    first_shape: Option<Shape>,
    has_several_shapes: bool,
}

impl Cohorts {
    pub(super) fn add(&mut self, id: CohortId, profile: &Profile, dispatch: &Dispatch) {
        let cohort = self.cohorts.entry(id).or_default();
        cohort.dispatches += 1;
        if let Some(duration_ns) = dispatch.duration_ns() {
            cohort.timed_dispatches += 1;
            cohort.time_ns += duration_ns as f64;
        }

        let shape = Shape {
            kernel: profile.launch(dispatch).name,
            grid: dispatch.grid,
        };
        let first_shape = *self.first_shape.get_or_insert(shape);
        self.has_several_shapes |= shape != first_shape;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (CohortId, &Cohort)> {
        self.cohorts.iter().map(|(&id, cohort)| (id, cohort))
    }

    /// Whether the dispatches differ in kernel or grid, so that one cannot stand in for another.
    pub(crate) fn has_several_shapes(&self) -> bool {
        self.has_several_shapes
    }
}
