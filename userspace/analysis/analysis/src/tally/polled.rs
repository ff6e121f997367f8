//! Gives the tallies of one GPU their parts of its polled counters and of its energy.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gpmu_metrics::Location;
use gpmu_profile::sampled::{PollGroup, PollQuery};
use gpmu_profile::{Kind, Profile, Sample, SeriesKey};

use super::amount::LocalCount;
use super::divide::Division;
use super::notes::Notes;
use super::shares::{IntervalSet, Shares};
use super::totals::Tally;
use crate::system::ENERGY;

/// These counters run on between kernels, as do those whose names end in `_idle`, so their polls
/// are divided by time. Every other count in a poll is the work of the kernels in it.
const FREE_RUNNING_COUNTERS: [&str; 5] = [
    ENERGY,
    "grbm_count",
    "sq_cycles",
    "tcc_cycle",
    "cpc_always_count",
];

fn is_free_running(key: &SeriesKey) -> bool {
    let name = key.name.as_str();
    FREE_RUNNING_COUNTERS.contains(&name) || name.ends_with("_idle")
}

/// What was added to a sensor's running total between each two readings.
struct Increments {
    /// The index of the sensor's series.
    series: usize,
    samples: Vec<Sample>,
}

/// The series of one GPU whose samples can be added up: its counters, and its energy.
pub(super) struct PolledGpu<'a> {
    profile: &'a Profile,
    gpu: u16,
    counters: Vec<PollGroup<'a>>,
    energy: Vec<Increments>,
}

impl<'a> PolledGpu<'a> {
    pub(super) fn new(profile: &'a Profile, gpu: u16) -> Self {
        let is_energy = |key: &SeriesKey| {
            key.gpu == Some(gpu) && key.kind == Kind::Sensor && key.name == ENERGY
        };
        let mut energy = Vec::new();
        let all_series = profile.series.iter().enumerate();
        for (series, _) in all_series.filter(|(_, series)| is_energy(&series.key)) {
            let reader = profile.series_reader(PollQuery::default(), is_energy);
            let samples = increments(&reader.samples(series));
            energy.push(Increments { series, samples });
        }
        Self {
            profile,
            gpu,
            counters: counter_groups(profile, gpu, PollQuery::default()),
            energy,
        }
    }

    /// Takes the summaries of the counters in place of their polls. That gives the same totals
    /// sooner, if all polls have one owner.
    pub(super) fn use_summaries(&mut self) {
        let query = PollQuery::default().merged_up_to(u64::MAX);
        self.counters = counter_groups(self.profile, self.gpu, query);
    }

    fn energy_groups(&self) -> Vec<PollGroup<'_>> {
        let energy = self.energy.iter();
        let groups =
            energy.filter_map(|sensor| PollGroup::of_samples(sensor.series, &sensor.samples));
        groups.collect()
    }

    /// Returns the time from the first poll of the counters to the last, if anything was polled.
    ///
    /// Energy is read before and after the counters, which should not make them look incomplete. So
    /// it counts only if there is no counter.
    pub(super) fn span(&self) -> Option<Range<u64>> {
        let whole_span = |groups: &[PollGroup<'_>]| {
            let spans = groups.iter().map(PollGroup::span_ns);
            spans.reduce(|all, span| all.start.min(span.start)..all.end.max(span.end))
        };
        whole_span(&self.counters).or_else(|| whole_span(&self.energy_groups()))
    }

    /// Returns the units of progress that [`Self::add_to`] makes. It goes through each poll twice.
    pub(super) fn work(&self) -> u64 {
        let energy = self.energy_groups();
        let groups = self.counters.iter().chain(&energy);
        groups.map(|group| 2 * group.polls()).sum()
    }

    /// Divides the polls among the owners of `intervals`, and adds each one's part to its tallies.
    /// `tallies_of_owner` has the indices in `tallies` of those for each owner.
    pub(super) fn add_to(
        &self,
        tallies: &mut [Tally],
        intervals: &IntervalSet,
        tallies_of_owner: &[Vec<usize>],
        notes: &Notes,
    ) {
        let energy = self.energy_groups();
        let groups = Vec::from_iter(self.counters.iter().chain(&energy));
        let mut shared = SharedPolls::new(tallies.len());
        let mut divisions = Vec::new();
        for group in &groups {
            let mut free_running = Vec::from_iter(0..group.series().len());
            free_running.retain(|&position| is_free_running(self.key(group, position)));
            let note_shared_poll = |shares: &Shares| shared.add(shares, tallies_of_owner, tallies);
            let priorities = &notes.priorities;
            divisions.push(Division::new(
                group,
                free_running,
                intervals,
                priorities,
                note_shared_poll,
            ));
        }

        let counters = self.counters_of(&groups);
        for (owner, indices) in tallies_of_owner.iter().enumerate() {
            for &index in indices {
                let tally = &mut tallies[index];
                for counter in &counters {
                    counter.add_to(tally, owner, &divisions, notes);
                }
                tally.drop_unwanted_amounts();
            }
        }
    }

    fn key(&self, group: &PollGroup<'_>, position: usize) -> &'a SeriesKey {
        &self.profile.series[group.series()[position]].key
    }

    /// Sorts the series of some groups by their counters.
    fn counters_of(&self, groups: &[&PollGroup<'_>]) -> Vec<PolledCounter> {
        let mut counters: BTreeMap<(&str, u32), Vec<Unit>> = BTreeMap::new();
        for (index, group) in groups.iter().enumerate() {
            for position in 0..group.series().len() {
                let key = self.key(group, position);
                counters
                    .entry((&key.name, key.pass))
                    .or_default()
                    .push(Unit {
                        location: key.location(),
                        instances: key.instances,
                        group: index,
                        position,
                    });
            }
        }
        let mut sorted = Vec::new();
        for ((name, pass), mut units) in counters {
            units.sort_by_key(|unit| unit.location);
            let name = name.into();
            sorted.push(PolledCounter { name, pass, units });
        }
        sorted
    }
}

fn counter_groups(profile: &Profile, gpu: u16, query: PollQuery) -> Vec<PollGroup<'_>> {
    profile.poll_groups(query, |key| {
        key.gpu == Some(gpu) && key.kind == Kind::Counter
    })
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

/// The series of one counter in one pass.
struct PolledCounter {
    name: Arc<str>,
    pass: u32,
    /// The series, in order of location.
    units: Vec<Unit>,
}

/// One series, and where its division is.
struct Unit {
    location: Location,
    instances: Option<u32>,
    group: usize,
    position: usize,
}

impl PolledCounter {
    fn add_to(&self, tally: &mut Tally, owner: usize, divisions: &[Division<'_>], notes: &Notes) {
        let part_of = |unit: &Unit| divisions[unit.group].part(owner, unit.position);
        if !self.units.iter().any(|unit| part_of(unit).is_some()) {
            return;
        }
        let amount = tally.amount_mut(&self.name, self.pass);
        amount.expect_locations(self.units.len());
        for unit in &self.units {
            let Some(part) = part_of(unit) else {
                continue;
            };
            let count = LocalCount {
                location: unit.location,
                value: part.value,
                instances: unit.instances,
            };
            let median_poll_ns = divisions[unit.group].median_poll_ns;
            amount.add_series(count, &part, notes.get(part.note), median_poll_ns);
        }
    }
}

/// What one tally has of a shared poll.
#[derive(Clone, Copy, Default)]
struct OwnPart {
    ns: f64,
    fraction: f64,
}

/// Tells each tally how much of its shared polls is its own. For a scope, that includes the part of
/// the scopes inside it.
struct SharedPolls {
    /// The part of each tally in the present poll, and the tallies that have any.
    parts: Vec<OwnPart>,
    present: Vec<usize>,
}

impl SharedPolls {
    fn new(tally_count: usize) -> Self {
        Self {
            parts: vec![OwnPart::default(); tally_count],
            present: Vec::new(),
        }
    }

    fn add(&mut self, shares: &Shares, tallies_of_owner: &[Vec<usize>], tallies: &mut [Tally]) {
        for share in &shares.busy {
            for &index in &tallies_of_owner[share.owner] {
                let part = &mut self.parts[index];
                if part.ns == 0.0 {
                    self.present.push(index);
                }
                part.ns += share.ns;
                part.fraction += shares.fraction_of_busy_time(share);
            }
        }
        for index in self.present.drain(..) {
            let part = std::mem::take(&mut self.parts[index]);
            tallies[index].add_shared_poll(part.ns, part.fraction);
        }
    }
}
