//! Pairs the kernels that only one side has, where one has taken the other's place.
//!
//! A library puts its tile size into a kernel's name, so a new choice looks like one kernel removed
//! and another added. The two are of one family, and run between the same neighbours:
//!
//! ```text
//! baseline   norm  gemm_128x128  gelu
//! other      norm  gemm_256x64   gelu
//! ```

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gpmu_code::name;

use super::runs::Run;
use crate::families::{Families, OTHER};

/// A kernel is paired only with one that has at least this fraction of the calls of either in the
/// same places.
const MIN_SHARED_FRACTION: f64 = 0.5;
/// A place that more kernels than this have tells nothing, and would take long to compare.
const MAX_KERNELS_IN_PLACE: usize = 64;
/// Of kernels that follow each other and that only one side has, so many get places of their own.
const MAX_POSITION: usize = 64;

/// Where a kernel runs in the order of its queue.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place<'a> {
    /// The nearest kernels before and after it that both sides have.
    previous: Option<&'a str>,
    next: Option<&'a str>,
    /// The number of kernels between it and the previous one.
    position: usize,
}

/// The number of calls of each kernel in each place.
type Places<'a> = BTreeMap<Place<'a>, BTreeMap<&'a str, usize>>;

/// Returns the key in the baseline of each renamed kernel, by its key in the other run. `common`
/// tells the keys that both sides have.
pub(super) fn renamed_kernels<'a>(
    a: &'a Run<'_>,
    b: &'a Run<'_>,
    common: &BTreeSet<&str>,
    families: &Families,
) -> BTreeMap<&'a str, &'a str> {
    let is_whole = |run: &Run<'_>| run.kernels.keys().all(|key| common.contains(key.as_str()));
    if is_whole(a) || is_whole(b) {
        return BTreeMap::new();
    }
    let has_order = !a.profile.dispatches.is_empty() && !b.profile.dispatches.is_empty();
    let places_a = places_of(a, common, has_order);
    let places_b = places_of(b, common, has_order);
    let mut shared_calls: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for (place, kernels_a) in &places_a {
        let Some(kernels_b) = places_b.get(place) else {
            continue;
        };
        if kernels_a.len().max(kernels_b.len()) > MAX_KERNELS_IN_PLACE {
            continue;
        }
        for (&old, &calls_a) in kernels_a {
            for (&new, &calls_b) in kernels_b {
                *shared_calls.entry((old, new)).or_default() += calls_a.min(calls_b);
            }
        }
    }

    let mut candidates = Vec::new();
    for ((old, new), shared) in shared_calls {
        let calls = a.kernels[old].count.max(b.kernels[new].count);
        let has_same_stem = stem(old) == stem(new);
        // Without an order, every kernel is in one place, and only the names can tell.
        let needs_same_stem = !has_order || families.of(old) == OTHER;
        let is_alike = has_same_stem || (!needs_same_stem && families.of(old) == families.of(new));
        if is_alike && shared as f64 >= MIN_SHARED_FRACTION * calls as f64 {
            let closeness = Reverse((shared, has_same_stem, Reverse(calls)));
            candidates.push((closeness, old, new));
        }
    }
    candidates.sort_unstable();
    let mut taken = BTreeSet::new();
    let mut old_of_new = BTreeMap::new();
    for (_, old, new) in candidates {
        if !old_of_new.contains_key(new) && taken.insert(old) {
            old_of_new.insert(new, old);
        }
    }
    old_of_new
}

/// Returns a function's bare name without its digits.
fn stem(kernel: &str) -> String {
    name::short(kernel).replace(|character: char| character.is_ascii_digit(), "")
}

/// Returns the places of the kernels that the other side lacks.
fn places_of<'a>(run: &'a Run<'_>, common: &BTreeSet<&str>, has_order: bool) -> Places<'a> {
    let mut places = Places::new();
    if !has_order {
        for (key, calls) in &run.kernels {
            if !common.contains(key.as_str()) {
                let anywhere = places.entry(Place::default()).or_default();
                anywhere.insert(key, calls.count);
            }
        }
        return places;
    }
    let profile = run.profile;
    let queue_of = |dispatch| {
        let launch = profile.launch(dispatch);
        (launch.gpu, launch.pid, launch.queue)
    };
    let mut dispatches = Vec::from_iter(&profile.dispatches);
    dispatches.sort_by_key(|&dispatch| (queue_of(dispatch), dispatch.start_ns, dispatch.id));
    for of_queue in dispatches.chunk_by(|first, second| queue_of(first) == queue_of(second)) {
        let names = of_queue
            .iter()
            .map(|dispatch| profile.launch(dispatch).name);
        let keys = names.map(|name| Some(run.keys[&name].as_str()));
        let mut previous = None;
        let mut pending = Vec::new();
        for key in keys.chain([None]) {
            if let Some(key) = key.filter(|key| !common.contains(key)) {
                pending.push(key);
                continue;
            }
            for (position, kernel) in pending.drain(..).enumerate() {
                let place = Place {
                    previous,
                    next: key,
                    position: position.min(MAX_POSITION),
                };
                *places.entry(place).or_default().entry(kernel).or_default() += 1;
            }
            previous = key;
        }
    }
    places
}
