//! Correlation: what was counted, and the energy that was used, for each kernel or scope.

use std::collections::BTreeMap;

use gpmu_metrics::Quality;
use gpmu_profile::{Kind, Name, Profile, Sample, Series};
use pmu_core::topology::Level;

#[doc(hidden)]
#[deprecated(note = "use `TallyBy`")]
pub use self::TallyBy as By;
use crate::cohorts::{self, CohortId, Cohorts};
use crate::scopes::ScopeTree;
use crate::shares::{IntervalSet, NOBODY, Share};

/// The name of the time in which no kernel ran.
pub const NO_KERNEL: &str = "(no kernel)";
/// The name under which energy is tallied.
pub const ENERGY: &str = "energy_j";
/// An owner that shares more of its polls than this has only estimates.
const MOST_MIXED: f64 = 0.5;
/// Gaps smaller than this part of the time are not worth a mention.
const LEAST_LOST: f64 = 1e-3;

type Place = Vec<(Level, u8)>;

/// Whose counts are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TallyBy {
    /// Each kernel's, and those of the time with none.
    Kernel,
    /// Each scope's: those of the kernels that it launched, or without kernels those of its time.
    Scope,
    /// Each GPU's, over the whole profile.
    Gpu,
}

/// One counter of one owner.
#[derive(Clone, Debug, Default)]
pub struct Amount {
    /// The count at each place, with its number of instances.
    pub(crate) places: BTreeMap<Place, (f64, Option<u32>)>,
    /// If it was counted for each dispatch: for how many, and its extremes.
    pub(crate) dispatches: Option<(u64, f64, f64)>,
    /// In that case, its sum over each cohort that has it.
    pub(crate) by_cohort: BTreeMap<CohortId, f64>,
    /// If it was sampled: how much of the owner's time that covers, summed over its places.
    covered_ns: f64,
    mixed_ns: f64,
    longest_poll_ns: u64,
    doubt: Option<u16>,
    /// Whether a suspect sample added to it. A suspect 0 does no harm beside samples that counted.
    has_suspect_count: bool,
}

/// All that was counted for one owner on one GPU.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The kernel, scope or GPU.
    pub name: String,
    /// An index of the profile's GPUs.
    pub gpu: u16,
    /// Its dispatches, or how often it was entered.
    pub calls: u64,
    /// The time that is its share.
    pub time_ns: f64,
    /// By name and pass.
    pub(crate) amounts: BTreeMap<(String, u32), Amount>,
    /// The dispatches, or the stretches of time, that it is made of.
    pub(crate) pieces: u64,
    pub(crate) cohorts: Cohorts,
    caveat: Option<&'static str>,
}

impl Amount {
    fn add(&mut self, place: &[(Level, u8)], instances: Option<u32>, value: f64) {
        match self.places.get_mut(place) {
            Some((total, _)) => *total += value,
            None => _ = self.places.insert(place.into(), (value, instances)),
        }
    }

    /// Whether it was counted for any dispatch, or for any of the time.
    pub(crate) fn was_counted(&self) -> bool {
        self.dispatches.is_some() || self.covered_ns > 0.0
    }

    pub(crate) fn sum(&self) -> f64 {
        self.places.values().map(|(value, _)| value).sum()
    }
}

impl Tally {
    /// What an amount is to be multiplied by to stand for the mean call, and how far that can be trusted.
    pub(crate) fn judge(
        &self,
        profile: &Profile,
        amount: &Amount,
    ) -> (f64, Quality, Option<String>) {
        let caveat = self.caveat.map(|why| (Quality::Estimated, why.into()));
        if let Some((counted, ..)) = amount.dispatches {
            let part = (counted < self.pieces).then(|| {
                (
                    Quality::Scaled,
                    format!("it was counted for {counted} of {} dispatches", self.pieces),
                )
            });
            let (quality, reason) = part.unzip();
            return (
                self.pieces as f64 / (counted * self.calls.max(1)) as f64,
                quality.unwrap_or_default(),
                reason,
            );
        }
        let (places, doubt) = (
            amount.places.len().max(1) as f64,
            amount
                .doubt
                .and_then(|doubt| profile.doubts.get(usize::from(doubt))),
        );
        let (covered, why) = (amount.covered_ns / places, || {
            doubt.map_or("it was not counted all the time".into(), |doubt| {
                doubt.reason.clone()
            })
        });
        let is_short =
            self.pieces > 0 && self.time_ns / (self.pieces as f64) < amount.longest_poll_ns as f64;
        let is_suspect = amount.has_suspect_count
            || (amount.sum() == 0.0
                && doubt.is_some_and(|doubt| doubt.quality == Quality::Suspect));
        let verdict = match () {
            () if covered <= 0.0 => Some((Quality::Unavailable, why())),
            () if is_suspect => Some((Quality::Suspect, why())),
            () if caveat.is_some() => caveat,
            () if is_short => Some((
                Quality::Estimated,
                "it is shorter than a poll, so it has a share of each by time".into(),
            )),
            () if amount.mixed_ns / places > MOST_MIXED * self.time_ns => Some((
                Quality::Estimated,
                "it shares most of its polls with others".into(),
            )),
            () => (covered < (1.0 - LEAST_LOST) * self.time_ns).then(|| (Quality::Scaled, why())),
        };
        let scale = if covered > 0.0 && covered < (1.0 - 1e-9) * self.time_ns {
            self.time_ns / covered
        } else {
            1.0
        };
        let (quality, reason) = verdict.unzip();
        (
            scale / self.calls.max(1) as f64,
            quality.unwrap_or_default(),
            reason,
        )
    }
}

/// Clocks and energy run on between kernels. All else in a poll is the work of the kernels in it.
fn follows_time(name: &str) -> bool {
    [
        ENERGY,
        "grbm_count",
        "sq_cycles",
        "tcc_cycle",
        "cpc_always_count",
    ]
    .contains(&name)
        || name.ends_with("_idle")
}

/// A series as amounts over spans, if it is one that adds up.
fn spans(series: &Series) -> Option<std::borrow::Cow<'_, [Sample]>> {
    let step = |pair: &[Sample]| Sample {
        start_ns: pair[0].end_ns,
        value: pair[1].value - pair[0].value,
        ..pair[1]
    };
    match series.key.kind {
        Kind::Counter => Some((&series.samples).into()),
        Kind::Sensor if series.key.name == ENERGY => {
            Some(series.samples.windows(2).map(step).collect())
        }
        _ => None,
    }
}

/// Each share's part of its sample. A poll in which one kernel ends and the next starts is divided
/// by the rates that each has in polls of its own, so that a busy one leaks nothing into a quiet one.
/// Where one has no such poll, it is divided by time.
fn parts_of_work(samples: &[Sample], shares: &[Share]) -> Vec<f64> {
    let mut alone: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
    for share in shares
        .iter()
        .filter(|share| !share.mixed && share.owner != NOBODY)
    {
        let ((count, ns), sample) = (alone.entry(share.owner).or_default(), &samples[share.span]);
        (*count, *ns) = (*count + sample.value, *ns + share.ns * sample.counted());
    }
    let expected = |share: &Share| match share.owner {
        NOBODY => Some(0.0),
        owner => alone
            .get(&owner)
            .filter(|(_, ns)| *ns > 0.0)
            .map(|(count, ns)| share.ns * count / ns),
    };
    let divide = |poll: &'_ [Share]| {
        let all = poll
            .iter()
            .map(expected)
            .sum::<Option<f64>>()
            .filter(|&all| all > 0.0);
        poll.iter()
            .map(|share| {
                expected(share)
                    .zip(all)
                    .map_or(share.of_work, |(own, all)| own / all)
            })
            .collect::<Vec<_>>()
    };
    shares
        .chunk_by(|a, b| a.span == b.span)
        .flat_map(divide)
        .collect()
}

struct Owners<'a> {
    profile: &'a Profile,
    tree: &'a ScopeTree,
    by: TallyBy,
    tallies: BTreeMap<(u32, u16), Tally>,
}

impl Owners<'_> {
    fn of_dispatch(&self, index: usize) -> u32 {
        match self.by {
            TallyBy::Kernel => self.profile.launch(&self.profile.dispatches[index]).name.0,
            TallyBy::Scope => self.tree.owner(self.profile, index).unwrap_or(NOBODY - 1),
            TallyBy::Gpu => 0,
        }
    }

    /// Changes an owner's tally, and those of the scopes around it.
    fn change(&mut self, owner: u32, gpu: u16, mut change: impl FnMut(&mut Tally)) {
        let mut apply = |owner| change(self.tallies.entry((owner, gpu)).or_default());
        match self.by {
            TallyBy::Scope if owner >= NOBODY - 1 => {}
            TallyBy::Scope => self.tree.lineage(owner).for_each(apply),
            _ => apply(owner),
        }
    }

    fn add_dispatches(&mut self) {
        let profile = self.profile;
        let cohorts = cohorts::of_dispatches(profile);
        for (index, dispatch) in profile.dispatches.iter().enumerate() {
            let is_guessed = self.by == TallyBy::Scope && profile.launched(index).is_none();
            self.change(
                self.of_dispatch(index),
                profile.launch(dispatch).gpu,
                |tally| {
                    tally.pieces += 1;
                    if let Some(&cohort) = cohorts.get(index) {
                        tally.cohorts.add(cohort, profile, dispatch);
                    }
                    tally.time_ns += dispatch.duration_ns().unwrap_or(0) as f64;
                    tally.caveat = tally.caveat.or(is_guessed.then_some(
                    "the input does not say when kernels were launched, so their start stands in",
                ));
                },
            );
        }
        for count in &profile.counts {
            let (counter, index) = (
                &profile.counters[count.counter as usize],
                count.dispatch as usize,
            );
            self.change(
                self.of_dispatch(index),
                profile.launch(&profile.dispatches[index]).gpu,
                |tally| {
                    let amount = tally
                        .amounts
                        .entry((counter.name.clone(), counter.pass))
                        .or_default();
                    let (counted, least, most) =
                        amount.dispatches.unwrap_or((0, count.value, count.value));
                    amount.dispatches =
                        Some((counted + 1, least.min(count.value), most.max(count.value)));
                    amount.add(&[], None, count.value);
                    *amount.by_cohort.entry(cohorts[index]).or_default() += count.value;
                },
            );
        }
    }

    fn roster(&mut self, gpu: u16, whole: (u64, u64)) -> IntervalSet {
        let (profile, tree) = (self.profile, self.tree);
        let on_gpu = profile
            .dispatches
            .iter()
            .enumerate()
            .filter(|(_, dispatch)| profile.launch(dispatch).gpu == gpu);
        match self.by {
            TallyBy::Gpu => IntervalSet::new([(whole.0, whole.1, 0)].into_iter()),
            TallyBy::Scope if profile.dispatches.is_empty() => {
                let why = "there are no kernels, so it has what was counted while it was open";
                tree.own_spans().for_each(|(_, _, node)| {
                    self.change(node, gpu, |tally| tally.caveat = Some(why))
                });
                IntervalSet::new(tree.own_spans())
            }
            _ => IntervalSet::new(on_gpu.map(|(index, dispatch)| {
                (dispatch.start_ns, dispatch.end_ns, self.of_dispatch(index))
            })),
        }
    }

    fn add_series(&mut self, gpu: u16, series: &Series, samples: &[Sample], shares: &[Share]) {
        let (key, by_time, mut amounts) = (
            &series.key,
            follows_time(&series.key.name),
            BTreeMap::<u32, (f64, Amount)>::new(),
        );
        let quality = |doubt: Option<u16>| {
            doubt
                .and_then(|doubt| self.profile.doubts.get(usize::from(doubt)))
                .map(|doubt| (doubt.quality == Quality::Suspect, doubt.reason.len()))
        };
        let parts = if by_time {
            Vec::new()
        } else {
            parts_of_work(samples, shares)
        };
        for (index, share) in shares.iter().enumerate() {
            let (sample, (value, amount)) = (
                &samples[share.span],
                amounts.entry(share.owner).or_default(),
            );
            *value += sample.value
                * parts
                    .get(index)
                    .copied()
                    .unwrap_or(share.ns / sample.span_ns() as f64);
            amount.covered_ns += share.ns * sample.counted();
            amount.mixed_ns += if share.mixed { share.ns } else { 0.0 };
            amount.doubt =
                std::cmp::max_by_key(amount.doubt, sample.doubt, |&doubt| quality(doubt));
            let is_suspect = quality(sample.doubt).is_some_and(|(is_suspect, _)| is_suspect);
            amount.has_suspect_count |= is_suspect && sample.value != 0.0;
        }
        let mut polls: Vec<u64> = samples.iter().map(Sample::span_ns).collect();
        let usual_poll_ns = if polls.is_empty() {
            0
        } else {
            *polls.select_nth_unstable(samples.len() / 2).1
        };
        for (owner, (value, own)) in amounts {
            self.change(owner, gpu, |tally| {
                let amount = tally
                    .amounts
                    .entry((key.name.clone(), key.pass))
                    .or_default();
                amount.add(&key.place, key.instances, value);
                (amount.covered_ns, amount.mixed_ns) = (
                    amount.covered_ns + own.covered_ns,
                    amount.mixed_ns + own.mixed_ns,
                );
                (amount.doubt, amount.longest_poll_ns) =
                    (amount.doubt.or(own.doubt), usual_poll_ns);
                amount.has_suspect_count |= own.has_suspect_count;
            });
        }
    }

    fn add_samples(&mut self, gpu: u16) {
        let own = self
            .profile
            .series
            .iter()
            .filter(|series| series.key.gpu == Some(gpu));
        let all: Vec<_> = own
            .filter_map(|series| Some((series, spans(series)?)))
            .filter(|(_, samples)| !samples.is_empty())
            .collect();
        // Energy is read before and after the counters, which should not make them look incomplete.
        let counters = all
            .iter()
            .filter(|(series, _)| series.key.kind == Kind::Counter || all.len() == 1);
        let ends =
            counters.map(|(_, samples)| (samples[0].start_ns, samples[samples.len() - 1].end_ns));
        let Some(whole) = ends.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))) else {
            return;
        };
        let roster = self.roster(gpu, whole);
        let is_whole = self.by == TallyBy::Gpu;
        for (_, tally) in self.tallies.iter_mut().filter(|((_, own), _)| *own == gpu) {
            (tally.time_ns, tally.pieces) = (
                0.0,
                if is_whole && self.profile.counts.is_empty() {
                    0
                } else {
                    tally.pieces
                },
            );
        }
        let extent = if is_whole {
            whole
        } else {
            self.profile.span_ns().unwrap_or(whole)
        };
        let idle_ns = roster
            .share([whole].into_iter())
            .last()
            .filter(|share| share.owner == NOBODY)
            .map(|share| share.ns);
        for share in roster.share([extent].into_iter()) {
            self.change(share.owner, gpu, |tally| {
                tally.time_ns += if share.owner == NOBODY {
                    idle_ns.unwrap_or(0.0)
                } else {
                    share.ns
                };
                tally.caveat = tally.caveat.or(share
                    .overlapped
                    .then_some("it overlaps others, so it has a share by time"));
            });
        }
        let (mut grid, mut shares): (&[Sample], _) = (&[], Vec::new());
        for (series, samples) in &all {
            let times = |sample: &Sample| (sample.start_ns, sample.end_ns);
            if !samples.iter().map(times).eq(grid.iter().map(times)) {
                (grid, shares) = (samples, roster.share(samples.iter().map(times)));
            }
            self.add_series(gpu, series, samples, &shares);
        }
    }
}

/// The tallies, the longest first.
pub fn tallies(profile: &Profile, tree: &ScopeTree, by: TallyBy) -> Vec<Tally> {
    let mut owners = Owners {
        profile,
        tree,
        by,
        tallies: BTreeMap::new(),
    };
    owners.add_dispatches();
    (0..profile.gpus.len()).for_each(|gpu| owners.add_samples(gpu as u16));
    let finish = |((owner, gpu), tally): ((u32, u16), Tally)| {
        let (name, calls) = match (by, owner) {
            (TallyBy::Gpu, _) => (
                profile.gpus[usize::from(gpu)].name.clone(),
                tally.pieces.max(1),
            ),
            (_, NOBODY) => (NO_KERNEL.into(), 0),
            (TallyBy::Kernel, _) => (profile.names.get(Name(owner)).into(), tally.pieces),
            (TallyBy::Scope, _) => (tree.path(profile, owner), tree.calls(owner)),
        };
        Tally {
            name,
            gpu,
            calls,
            ..tally
        }
    };
    let mut tallies: Vec<Tally> = owners
        .tallies
        .into_iter()
        .filter(|((owner, _), _)| by != TallyBy::Gpu || *owner != NOBODY)
        .map(finish)
        .collect();
    tallies.sort_by(|a, b| {
        (a.calls == 0)
            .cmp(&(b.calls == 0))
            .then(b.time_ns.total_cmp(&a.time_ns))
    });
    tallies
}
