//! Attributes the dispatches, the counts and the polls of a profile to their owners.
//!
//! The times come first. They tell which tallies matter, and only those then keep their counts,
//! which take far more memory. The GPUs are independent, so their polls are divided in parallel.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use gpmu_metrics::Reason;
use gpmu_profile::Profile;
use rayon::prelude::*;

use super::cohorts::{CohortId, cohort_of_each_dispatch};
use super::notes::Notes;
use super::owners::{GpuTallies, Grouping, Ownership, TallyBy};
use super::polled::PolledGpu;
use super::shares::{IntervalSet, Owner};
use super::totals::Tally;
use crate::scopes::ScopeTree;

/// The tallies of a profile, the longest first. The time in which no kernel ran comes last.
pub fn tallies(profile: &Profile, tree: &ScopeTree, by: TallyBy) -> Vec<Tally> {
    chosen_tallies(profile, tree, by, |tallies| {
        tallies.iter().map(|tally| tally.name.as_str()).collect()
    })
}

/// Returns the tallies that [`tallies`] does, but only some of them have their counts.
///
/// `choose` gets all tallies in their order, with their names, calls and times, and returns
/// the names of those whose counts are wanted.
pub fn chosen_tallies(
    profile: &Profile,
    tree: &ScopeTree,
    by: TallyBy,
    choose: impl for<'t> FnOnce(&[&'t Tally]) -> BTreeSet<&'t str>,
) -> Vec<Tally> {
    let ownership = Ownership {
        profile,
        tree,
        by,
        dispatch_id: None,
        grouping: None,
    };
    build(ownership, choose)
}

/// The tallies of the first `top` groups of dispatches: the longest, or of a sequence the earliest.
pub fn group_tallies(profile: &Profile, grouping: &Grouping, top: usize) -> Vec<Tally> {
    let ownership = Ownership {
        profile,
        tree: &ScopeTree::default(),
        by: TallyBy::Kernel,
        dispatch_id: None,
        grouping: Some(grouping),
    };
    let mut tallies = build(ownership, |tallies| {
        let mut in_order = tallies.to_vec();
        if grouping.is_sequence {
            in_order.sort_by_key(|tally| tally.owner);
        }
        first_names(in_order, top)
    });
    tallies.retain(|tally| !tally.is_unwanted);
    if grouping.is_sequence {
        tallies.sort_by_key(|tally| (tally.owner, tally.gpu));
    }
    tallies
}

/// The names of the first tallies, until there are `count` different ones.
pub fn first_names<'t>(
    tallies: impl IntoIterator<Item = &'t Tally>,
    count: usize,
) -> BTreeSet<&'t str> {
    let mut names = BTreeSet::new();
    for tally in tallies {
        if names.len() == count {
            break;
        }
        names.insert(tally.name.as_str());
    }
    names
}

/// A tally for each dispatch that has this id. Each process numbers its own, so there can be
/// several.
pub fn dispatch_tallies(profile: &Profile, id: u32) -> Vec<Tally> {
    let ownership = Ownership {
        profile,
        tree: &ScopeTree::default(),
        by: TallyBy::Kernel,
        dispatch_id: Some(id),
        grouping: None,
    };
    let mut tallies = build(ownership, |tallies| {
        let of_dispatches = tallies.iter().filter(|tally| tally.dispatch_id.is_some());
        of_dispatches.map(|tally| tally.name.as_str()).collect()
    });
    tallies.retain(|tally| tally.dispatch_id.is_some());
    tallies
}

fn build(
    ownership: Ownership<'_>,
    choose: impl for<'t> FnOnce(&[&'t Tally]) -> BTreeSet<&'t str>,
) -> Vec<Tally> {
    let profile = ownership.profile;
    let gpu_indices = 0..profile.gpus.len() as u16;
    let mut gpus = Vec::from_iter(gpu_indices.map(|gpu| GpuTallies::new(ownership, gpu)));
    let cohorts = cohort_of_each_dispatch(profile);
    add_dispatches(ownership, &cohorts, &mut gpus);
    let polled = apportion_time(ownership, &mut gpus);
    for tally in gpus.iter_mut().flat_map(|gpu| &mut gpu.tallies) {
        ownership.describe(tally);
    }

    mark_unwanted(&mut gpus, choose);
    add_counts(ownership, &cohorts, &mut gpus);
    add_polls(profile, polled, &mut gpus);

    let mut tallies = Vec::with_capacity(gpus.iter().map(|gpu| gpu.tallies.len()).sum());
    for gpu in gpus {
        tallies.extend(gpu.tallies);
    }
    tallies.sort_unstable_by(longest_first);
    tallies
}

fn longest_first(a: &Tally, b: &Tally) -> Ordering {
    let idle_last = a.is_idle_time().cmp(&b.is_idle_time());
    let by_time = idle_last.then(b.time_ns.total_cmp(&a.time_ns));
    by_time.then((a.owner, a.gpu).cmp(&(b.owner, b.gpu)))
}

fn mark_unwanted(
    gpus: &mut [GpuTallies<'_>],
    choose: impl for<'t> FnOnce(&[&'t Tally]) -> BTreeSet<&'t str>,
) {
    let mut sorted = Vec::from_iter(gpus.iter().flat_map(|gpu| &gpu.tallies));
    sorted.sort_unstable_by(|a, b| longest_first(a, b));
    let names = choose(&sorted);
    let tallies = gpus.iter().flat_map(|gpu| &gpu.tallies);
    let is_wanted = Vec::from_iter(tallies.map(|tally| names.contains(tally.name.as_str())));

    let tallies = gpus.iter_mut().flat_map(|gpu| &mut gpu.tallies);
    for (tally, is_wanted) in tallies.zip(is_wanted) {
        tally.is_unwanted = !is_wanted;
    }
}

/// Updates the tallies that the dispatch at an index belongs to.
fn update_for_dispatch(
    ownership: Ownership<'_>,
    gpus: &mut [GpuTallies<'_>],
    index: usize,
    update: impl FnMut(&mut Tally),
) {
    let profile = ownership.profile;
    let gpu = profile.launch(&profile.dispatches[index]).gpu;
    gpus[usize::from(gpu)].update(ownership.owner_of_dispatch(index), update);
}

fn add_dispatches(ownership: Ownership<'_>, cohorts: &[CohortId], gpus: &mut [GpuTallies<'_>]) {
    let profile = ownership.profile;
    for (index, dispatch) in profile.dispatches.iter().enumerate() {
        let scope_is_guessed = ownership.by == TallyBy::Scope && profile.launched(index).is_none();
        update_for_dispatch(ownership, gpus, index, |tally| {
            tally.dispatches += 1;
            tally.time_ns += dispatch.duration_ns().unwrap_or(0) as f64;
            if let Some(&cohort) = cohorts.get(index) {
                tally.cohorts.add(cohort, profile, dispatch);
            }
            if scope_is_guessed {
                tally.mark_as_estimated(Reason::LaunchTimesUnknown);
            }
        });
    }
}

/// Adds what a profiler counted for each dispatch, and for single channels of L2.
fn add_counts(ownership: Ownership<'_>, cohorts: &[CohortId], gpus: &mut [GpuTallies<'_>]) {
    let profile = ownership.profile;
    let counters = profile.counters.iter();
    let names: Vec<Arc<str>> = counters
        .map(|counter| counter.name.as_str().into())
        .collect();
    for count in &profile.counts {
        let index = count.dispatch as usize;
        let counter = count.counter as usize;
        update_for_dispatch(ownership, gpus, index, |tally| {
            if !tally.is_unwanted {
                let amount = tally.amount_mut(&names[counter], profile.counters[counter].pass);
                amount.add_dispatch(cohorts[index], count.value);
            }
        });
    }
    for count in &profile.channel_counts {
        let counter = count.counter as usize;
        update_for_dispatch(ownership, gpus, count.dispatch as usize, |tally| {
            if !tally.is_unwanted {
                let amount = tally.amount_mut(&names[counter], profile.counters[counter].pass);
                amount.add_channel(count.channel, count.value);
            }
        });
    }
}

/// The polls of one GPU, and when each owner ran on it.
struct PollsAndOwners<'a> {
    polls: PolledGpu<'a>,
    intervals: IntervalSet,
}

/// Finds the polls of each GPU. Where there are any, the tallies get their times from the intervals
/// that the polls are divided by.
fn apportion_time<'a>(
    ownership: Ownership<'a>,
    gpus: &mut [GpuTallies<'a>],
) -> Vec<Option<PollsAndOwners<'a>>> {
    let profile = ownership.profile;
    let gpus_with_series =
        BTreeSet::from_iter(profile.series.iter().flat_map(|series| series.key.gpu));
    if gpus_with_series.is_empty() {
        return Vec::new();
    }
    let is_whole_gpu = ownership.by == TallyBy::Gpu && !profile.has_only_some_kernels();
    let profile_span = profile.span_ns().map_or(0..0, |(start, end)| start..end);

    let of_gpu = |gpu: &mut GpuTallies<'a>| {
        if !gpus_with_series.contains(&gpu.gpu) {
            return None;
        }
        let mut polls = PolledGpu::new(profile, gpu.gpu);
        let polled_span = polls.span()?;
        let intervals = if is_whole_gpu {
            let intervals = IntervalSet::new([(polled_span.clone(), Owner::Gpu)]);
            replace_times(gpu, &intervals, polled_span.clone(), polled_span);
            intervals
        } else {
            let intervals = intervals_of_work(gpu);
            replace_times(gpu, &intervals, polled_span, profile_span.clone());
            intervals
        };
        if intervals.is_empty() || (is_whole_gpu && profile.counts.is_empty()) {
            polls.use_summaries();
        }
        Some(PollsAndOwners { polls, intervals })
    };
    gpus.par_iter_mut().map(of_gpu).collect()
}

/// When each kernel or scope ran on a GPU.
fn intervals_of_work(gpu: &mut GpuTallies<'_>) -> IntervalSet {
    let ownership = gpu.ownership;
    let profile = ownership.profile;
    let has_kernels = !profile.dispatches.is_empty() || !profile.other_dispatches.is_empty();
    if ownership.by == TallyBy::Scope && !has_kernels {
        let mut intervals = Vec::new();
        for (span, node) in ownership.tree.innermost_spans() {
            gpu.update(Owner::Scope(node), |tally| {
                tally.mark_as_estimated(Reason::ScopeWithoutKernels);
            });
            intervals.push((span, Owner::Scope(node)));
        }
        return IntervalSet::new(intervals);
    }
    let dispatches = profile.dispatches.iter().enumerate();
    let on_gpu = dispatches.filter(|(_, dispatch)| profile.launch(dispatch).gpu == gpu.gpu);
    let kept = on_gpu.map(|(index, dispatch)| {
        let span = dispatch.start_ns..dispatch.end_ns;
        (span, ownership.owner_of_dispatch(index))
    });
    let others = profile.other_dispatches.iter();
    let left_out = others
        .filter(|other| other.gpu == gpu.gpu)
        .map(|other| (other.start_ns..other.end_ns, Owner::LeftOut(other.name)));
    IntervalSet::new(kept.chain(left_out))
}

/// Replaces the sums of durations on a GPU by times in which each overlap is divided evenly, as it
/// is in the shares of the polls. Otherwise an overlap would look like a gap in the polls.
///
/// A kernel has all its time in `whole_span`, polled or not. The idle time is only that which was
/// polled.
fn replace_times(
    gpu: &mut GpuTallies<'_>,
    intervals: &IntervalSet,
    polled_span: Range<u64>,
    whole_span: Range<u64>,
) {
    // The polls of a whole GPU are one call, however many dispatches ran in them.
    let is_one_call = gpu.ownership.by == TallyBy::Gpu && gpu.ownership.profile.counts.is_empty();
    for tally in &mut gpu.tallies {
        tally.time_ns = 0.0;
        if is_one_call {
            tally.dispatches = 0;
        }
    }
    let polled_idle_ns = intervals.sweep().shares_of(polled_span).idle_ns;
    let mut sweep = intervals.sweep();
    let shares = sweep.shares_of(whole_span);
    if shares.idle_ns > 0.0 {
        gpu.update(Owner::Idle, |tally| tally.time_ns = polled_idle_ns);
    }
    for share in &shares.busy {
        gpu.update(intervals.owners()[share.owner], |tally| {
            tally.time_ns += share.ns;
            if share.overlaps {
                tally.mark_as_estimated(Reason::OverlapsOthers);
            }
        });
    }
}

fn add_polls(
    profile: &Profile,
    polled: Vec<Option<PollsAndOwners<'_>>>,
    gpus: &mut [GpuTallies<'_>],
) {
    let work = polled.iter().flatten().map(|gpu| gpu.polls.work()).sum();
    let _step = gpmu_progress::begin("Dividing the counters", work);
    let notes = &Notes::new(profile);
    rayon::in_place_scope(|scope| {
        for (gpu, polled) in gpus.iter_mut().zip(polled) {
            if let Some(polled) = polled {
                scope.spawn(move |_| add_polls_of_gpu(gpu, polled, notes));
            }
        }
    });
}

fn add_polls_of_gpu(gpu: &mut GpuTallies<'_>, polled: PollsAndOwners<'_>, notes: &Notes) {
    let PollsAndOwners { polls, intervals } = polled;
    let owners = intervals.owners().iter();
    let tallies_of_owner = Vec::from_iter(owners.map(|&owner| gpu.indices_for(owner)));
    polls.add_to(&mut gpu.tallies, &intervals, &tallies_of_owner, notes);
}
