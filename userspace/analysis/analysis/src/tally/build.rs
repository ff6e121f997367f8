//! Attributes the dispatches, the counts and the polls of a profile to their owners.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_metrics::Reason;
use gpmu_profile::{Kind, Profile, Sample, Series, SeriesKey};

use super::amount::SeriesPart;
use super::cohorts::cohort_of_each_dispatch;
use super::notes::Notes;
use super::shares::{IntervalSet, Owner, Share, fractions_by_rate, fractions_by_time};
use super::totals::Tally;
use crate::scopes::ScopeTree;
use crate::system::ENERGY;

/// The name of the tally of the time in which no kernel ran.
pub const NO_KERNEL: &str = "(no kernel)";

/// These counters run on between kernels, as do those whose names end in `_idle`, so their polls
/// are divided by time. Every other count in a poll is the work of the kernels in it.
const FREE_RUNNING_COUNTERS: [&str; 5] = [
    ENERGY,
    "grbm_count",
    "sq_cycles",
    "tcc_cycle",
    "cpc_always_count",
];

/// What the counts of a profile are attributed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TallyBy {
    /// Each kernel gets a tally, and so does the time in which none ran.
    Kernel,
    /// Each scope gets the counts of the kernels that it launched. In a profile without kernels, it
    /// gets the counts of the time in which it was open.
    Scope,
    /// Each GPU gets its counts over the whole profile.
    Gpu,
}

/// The tallies of a profile, the longest first. The time in which no kernel ran comes last.
pub fn tallies(profile: &Profile, tree: &ScopeTree, by: TallyBy) -> Vec<Tally> {
    build(profile, tree, by, None)
}

/// A tally for each dispatch that has this id. Each process numbers its own, so there can be
/// several.
pub fn dispatch_tallies(profile: &Profile, id: u32) -> Vec<Tally> {
    let tree = ScopeTree::new(profile);
    let mut tallies = build(profile, &tree, TallyBy::Kernel, Some(id));
    tallies.retain(|tally| tally.dispatch_id.is_some());
    tallies
}

fn build(profile: &Profile, tree: &ScopeTree, by: TallyBy, dispatch_id: Option<u32>) -> Vec<Tally> {
    let mut builder = Builder {
        profile,
        tree,
        by,
        dispatch_id,
        tallies: BTreeMap::new(),
    };
    builder.add_dispatches();
    builder.add_channels();
    let notes = Notes::new(profile);
    for gpu in 0..profile.gpus.len() {
        builder.add_polls(gpu as u16, &notes);
    }

    let mut tallies = builder.finish();
    tallies.sort_by(|a, b| {
        let idle_last = a.is_idle_time().cmp(&b.is_idle_time());
        idle_last.then(b.time_ns.total_cmp(&a.time_ns))
    });
    tallies
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TallyKey {
    owner: Owner,
    gpu: u16,
}

struct Builder<'a> {
    profile: &'a Profile,
    tree: &'a ScopeTree,
    by: TallyBy,
    /// The dispatches with this id get tallies of their own.
    dispatch_id: Option<u32>,
    tallies: BTreeMap<TallyKey, Tally>,
}

impl Builder<'_> {
    fn owner_of_dispatch(&self, index: usize) -> Owner {
        match self.by {
            TallyBy::Kernel => {
                let dispatch = &self.profile.dispatches[index];
                if self.dispatch_id == Some(dispatch.id) {
                    return Owner::Dispatch(index);
                }
                Owner::Kernel(self.profile.launch(dispatch).name)
            }
            TallyBy::Scope => match self.tree.launching_scope(self.profile, index) {
                Some(node) => Owner::Scope(node),
                None => Owner::OutsideScopes,
            },
            TallyBy::Gpu => Owner::Gpu,
        }
    }

    /// Updates the tally of an owner, if it has one. A scope's tally includes the scopes inside it,
    /// so those of the scopes around the owner are updated too.
    fn update(&mut self, owner: Owner, gpu: u16, mut update: impl FnMut(&mut Tally)) {
        match owner {
            Owner::OutsideScopes => {}
            Owner::Idle if self.by != TallyBy::Kernel => {}
            Owner::Scope(innermost) => {
                for node in self.tree.ancestry(innermost) {
                    let owner = Owner::Scope(node);
                    update(self.tallies.entry(TallyKey { owner, gpu }).or_default());
                }
            }
            Owner::Kernel(_) | Owner::Dispatch(_) | Owner::Gpu | Owner::Idle => {
                update(self.tallies.entry(TallyKey { owner, gpu }).or_default());
            }
        }
    }

    /// Adds each dispatch, and what a profiler counted for it.
    fn add_dispatches(&mut self) {
        let profile = self.profile;
        let cohorts = cohort_of_each_dispatch(profile);
        for (index, dispatch) in profile.dispatches.iter().enumerate() {
            let owner = self.owner_of_dispatch(index);
            let scope_is_guessed = self.by == TallyBy::Scope && profile.launched(index).is_none();
            self.update(owner, profile.launch(dispatch).gpu, |tally| {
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

        for count in &profile.counts {
            let index = count.dispatch as usize;
            let counter = &profile.counters[count.counter as usize];
            let gpu = profile.launch(&profile.dispatches[index]).gpu;
            self.update(self.owner_of_dispatch(index), gpu, |tally| {
                let amount = tally.amount_mut(&counter.name, counter.pass);
                amount.add_dispatch(cohorts[index], count.value);
            });
        }
    }

    /// Adds what a profiler counted for single channels of L2.
    fn add_channels(&mut self) {
        let profile = self.profile;
        for count in &profile.channel_counts {
            let index = count.dispatch as usize;
            let counter = &profile.counters[count.counter as usize];
            let gpu = profile.launch(&profile.dispatches[index]).gpu;
            self.update(self.owner_of_dispatch(index), gpu, |tally| {
                let amount = tally.amount_mut(&counter.name, counter.pass);
                amount.add_channel(count.channel, count.value);
            });
        }
    }

    /// Adds the counters that were polled on a GPU, and its energy.
    fn add_polls(&mut self, gpu: u16, notes: &Notes) {
        let all_series: Vec<PolledSeries<'_>> = self
            .profile
            .series
            .iter()
            .filter(|series| series.key.gpu == Some(gpu))
            .filter_map(PolledSeries::new)
            .collect();
        let Some(polled_span) = polled_span(&all_series) else {
            return;
        };
        let intervals = self.intervals(gpu, &polled_span);
        self.apportion_time(gpu, &intervals, polled_span);

        // Most series were polled together with the one before them, and so have the same shares.
        let mut shared_polls: &[Sample] = &[];
        let mut shares = Vec::new();
        for series in &all_series {
            if !spans(&series.polls).eq(spans(shared_polls)) {
                shared_polls = &series.polls;
                shares = intervals.shares(spans(shared_polls));
                self.add_shared_polls(gpu, &shares);
            }
            self.add_series(gpu, series, &shares, notes);
        }
    }

    /// Tells each tally how much of its shared polls is its own. For a scope, that includes the
    /// part of the scopes inside it.
    fn add_shared_polls(&mut self, gpu: u16, shares: &[Share]) {
        #[derive(Default)]
        struct OwnPart {
            ns: f64,
            fraction: f64,
        }

        for shares_of_poll in shares.chunk_by(|a, b| a.poll == b.poll) {
            let mut parts: BTreeMap<Owner, OwnPart> = BTreeMap::new();
            for share in shares_of_poll.iter().filter(|share| share.shares_poll) {
                let mut add_to = |owner| {
                    let part = parts.entry(owner).or_default();
                    part.ns += share.ns;
                    part.fraction += share.fraction_of_busy_time;
                };
                if let Owner::Scope(innermost) = share.owner {
                    for node in self.tree.ancestry(innermost) {
                        add_to(Owner::Scope(node));
                    }
                } else {
                    add_to(share.owner);
                }
            }
            for (owner, part) in parts {
                if let Some(tally) = self.tallies.get_mut(&TallyKey { owner, gpu }) {
                    tally.add_shared_poll(part.ns, part.fraction);
                }
            }
        }
    }

    /// When each owner ran on a GPU.
    fn intervals(&mut self, gpu: u16, polled_span: &Range<u64>) -> IntervalSet {
        let profile = self.profile;
        let tree = self.tree;
        if self.by == TallyBy::Gpu {
            return IntervalSet::new([(polled_span.clone(), Owner::Gpu)]);
        }
        if self.by == TallyBy::Scope && profile.dispatches.is_empty() {
            let mut intervals = Vec::new();
            for (span, node) in tree.innermost_spans() {
                self.update(Owner::Scope(node), gpu, |tally| {
                    tally.mark_as_estimated(Reason::ScopeWithoutKernels);
                });
                intervals.push((span, Owner::Scope(node)));
            }
            return IntervalSet::new(intervals);
        }
        let dispatches = profile.dispatches.iter().enumerate();
        let on_gpu = dispatches.filter(|(_, dispatch)| profile.launch(dispatch).gpu == gpu);
        IntervalSet::new(on_gpu.map(|(index, dispatch)| {
            let span = dispatch.start_ns..dispatch.end_ns;
            (span, self.owner_of_dispatch(index))
        }))
    }

    /// Replaces the sums of durations on a GPU by times in which each overlap is divided evenly, as
    /// it is in the shares of the polls. Otherwise an overlap would look like a gap in the polls.
    fn apportion_time(&mut self, gpu: u16, intervals: &IntervalSet, polled_span: Range<u64>) {
        // The polls of a whole GPU are one call, however many dispatches ran in them.
        let is_one_call = self.by == TallyBy::Gpu && self.profile.counts.is_empty();
        for (key, tally) in &mut self.tallies {
            if key.gpu == gpu {
                tally.time_ns = 0.0;
                if is_one_call {
                    tally.dispatches = 0;
                }
            }
        }

        // A kernel has all its time, polled or not. The idle time is only that which was polled.
        let polled_shares = intervals.shares([polled_span.clone()]);
        let idle_share = polled_shares
            .iter()
            .find(|share| share.owner == Owner::Idle);
        let idle_ns = idle_share.map_or(0.0, |share| share.ns);
        let whole_span = match self.by {
            TallyBy::Gpu => None,
            TallyBy::Kernel | TallyBy::Scope => self.profile.span_ns(),
        };
        let whole_span = whole_span.map_or(polled_span, |(start, end)| start..end);

        for share in intervals.shares([whole_span]) {
            let ns = match share.owner {
                Owner::Idle => idle_ns,
                _ => share.ns,
            };
            self.update(share.owner, gpu, |tally| {
                tally.time_ns += ns;
                if share.overlaps {
                    tally.mark_as_estimated(Reason::OverlapsOthers);
                }
            });
        }
    }

    fn add_series(&mut self, gpu: u16, series: &PolledSeries<'_>, shares: &[Share], notes: &Notes) {
        let key = series.key;
        let fractions = if series.is_free_running() {
            fractions_by_time(&series.polls, shares)
        } else {
            fractions_by_rate(&series.polls, shares)
        };
        let mut parts: BTreeMap<Owner, SeriesPart<'_>> = BTreeMap::new();
        for (share, fraction) in shares.iter().zip(fractions) {
            let poll = &series.polls[share.poll];
            let part = parts.entry(share.owner).or_default();
            part.add(poll, notes.of_sample(poll), share, fraction);
        }

        let median_poll_ns = series.median_poll_ns();
        for (owner, part) in parts {
            self.update(owner, gpu, |tally| {
                let amount = tally.amount_mut(&key.name, key.pass);
                amount.add_series(key, &part, median_poll_ns);
            });
        }
    }

    /// Gives each tally its name, its GPU and its number of calls.
    fn finish(self) -> Vec<Tally> {
        let profile = self.profile;
        let mut tallies = Vec::with_capacity(self.tallies.len());
        for (TallyKey { owner, gpu }, mut tally) in self.tallies {
            tally.gpu = gpu;
            match owner {
                Owner::Kernel(name) => {
                    tally.name = profile.names.get(name).into();
                    tally.calls = tally.dispatches;
                }
                Owner::Dispatch(index) => {
                    let dispatch = &profile.dispatches[index];
                    tally.name = profile.names.get(profile.launch(dispatch).name).into();
                    tally.calls = 1;
                    tally.dispatch_id = Some(dispatch.id);
                }
                Owner::Scope(node) => {
                    tally.name = self.tree.path(profile, node);
                    tally.calls = self.tree.calls(node);
                }
                Owner::Gpu => {
                    tally.name = profile.gpus[usize::from(gpu)].name.clone();
                    tally.calls = tally.dispatches.max(1);
                }
                Owner::Idle => tally.name = NO_KERNEL.into(),
                Owner::OutsideScopes => continue,
            }
            tallies.push(tally);
        }
        tallies
    }
}

/// A series whose samples can be added up: a counter, or the energy.
struct PolledSeries<'a> {
    key: &'a SeriesKey,
    /// What was counted in each poll. There is at least one.
    polls: Cow<'a, [Sample]>,
}

impl<'a> PolledSeries<'a> {
    fn new(series: &'a Series) -> Option<Self> {
        let key = &series.key;
        let polls = match key.kind {
            Kind::Counter => Cow::from(&series.samples),
            Kind::Sensor if key.name == ENERGY => Cow::from(increments(&series.samples)),
            _ => return None,
        };
        (!polls.is_empty()).then_some(Self { key, polls })
    }

    fn is_free_running(&self) -> bool {
        let name = self.key.name.as_str();
        FREE_RUNNING_COUNTERS.contains(&name) || name.ends_with("_idle")
    }

    fn span(&self) -> Range<u64> {
        self.polls[0].start_ns..self.polls[self.polls.len() - 1].end_ns
    }

    fn median_poll_ns(&self) -> u64 {
        let mut lengths: Vec<u64> = self.polls.iter().map(Sample::span_ns).collect();
        let (_, median, _) = lengths.select_nth_unstable(self.polls.len() / 2);
        *median
    }
}

/// Turns the readings of a running total into what was added between each two.
fn increments(readings: &[Sample]) -> Vec<Sample> {
    let increment = |pair: &[Sample]| Sample {
        start_ns: pair[0].end_ns,
        value: pair[1].value - pair[0].value,
        ..pair[1]
    };
    readings.windows(2).map(increment).collect()
}

fn spans(polls: &[Sample]) -> impl Iterator<Item = Range<u64>> {
    polls.iter().map(|poll| poll.start_ns..poll.end_ns)
}

/// The time from the first poll of a GPU's counters to the last.
///
/// Energy is read before and after the counters, which should not make them look incomplete. So it
/// counts only if it is the only series.
fn polled_span(all_series: &[PolledSeries<'_>]) -> Option<Range<u64>> {
    if let [only] = all_series {
        return Some(only.span());
    }
    all_series
        .iter()
        .filter(|series| series.key.kind == Kind::Counter)
        .map(PolledSeries::span)
        .reduce(|all, span| all.start.min(span.start)..all.end.max(span.end))
}
