//! The counters and sensors of a whole GPU or of the host, and their levels over time.
//!
//! The level of a counter is its rate per second, and that of anything else is its value. A time in
//! which a counter was not counted, or cannot be trusted, has no level. It never has the level 0.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpmu_analysis::system;
use gpmu_metrics::{Quality, gate};
use gpmu_profile::sampled::SeriesReader;
use gpmu_profile::{Kind, Profile, Sample};

/// One counter, sensor or stored metric of a whole GPU or of the host.
#[derive(Clone, Debug)]
pub struct Quantity {
    /// The index of the GPU, or `None` for the host.
    pub gpu: Option<u16>,
    /// What kind of value the quantity is.
    pub kind: Kind,
    /// The name of the quantity's series.
    pub name: String,
    /// The multiplexing group. A counter that is in several has a quantity for each.
    pub pass: u32,
    /// The indices of the series that add up to the quantity: one for the whole GPU, or one for
    /// each unit.
    pub series: Vec<usize>,
}

/// A level, and the time for which it holds.
pub type Level = (Range<u64>, f64);

/// What was read of one quantity.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// The levels of the whole quantity, in order of time.
    pub levels: Vec<Level>,
    /// The levels of each of its series, if those are of single units.
    pub units: Vec<Vec<Level>>,
    /// The reasons for which some levels were left out as suspect.
    pub objections: BTreeSet<String>,
}

/// What the units of a quantity gave in one poll.
struct PollSum {
    level: f64,
    units: usize,
    /// The note of a unit whose value is suspect, and is not 0.
    suspect: Option<u16>,
    /// The note of a unit whose 0 is suspect, which does no harm beside units that counted.
    suspect_zero: Option<u16>,
}

impl Quantity {
    /// Reads the levels. The units of one counter are read at the same times.
    pub fn read(&self, profile: &Profile, reader: &SeriesReader<'_>) -> Readings {
        let mut readings = Readings::default();
        let mut sums: Vec<(Range<u64>, PollSum)> = Vec::new();
        for &series in &self.series {
            let polls = self.polls_of_unit(profile, &reader.samples(series));
            if !profile.series[series].key.place.is_empty() {
                let trusted = polls.iter().filter(|(_, poll)| poll.suspect.is_none());
                let levels = trusted.map(|(times, poll)| (times.clone(), poll.level));
                readings.units.push(levels.collect());
            }
            sums.extend(polls);
            // This sort finds the two runs that are in order already, and only merges them.
            sums.sort_by_key(|(times, _)| (times.start, times.end));
            sums.dedup_by(|(times, poll), (first_times, sum)| {
                let is_same_poll = times == first_times;
                if is_same_poll {
                    sum.add(poll);
                }
                is_same_poll
            });
        }

        let mut notes = BTreeSet::new();
        for (times, sum) in sums {
            if let Some(note) = sum.objection() {
                notes.insert(note);
            } else if sum.units >= self.series.len() {
                readings.levels.push((times, sum.level));
            }
        }
        for note in notes {
            let reason = &profile.doubts[usize::from(note)].reason;
            readings.objections.insert(reason.clone());
        }
        readings
    }

    /// A sample that was taken at one instant, as a sensor's is, holds until the next sample. So
    /// the last of those is left out.
    fn polls_of_unit(&self, profile: &Profile, samples: &[Sample]) -> Vec<(Range<u64>, PollSum)> {
        let is_suspect = |&note: &u16| {
            let note = profile.doubts.get(usize::from(note));
            note.is_some_and(|note| note.quality == Quality::Suspect)
        };
        let mut polls = Vec::with_capacity(samples.len());
        for (index, sample) in samples.iter().enumerate() {
            let end_ns = match samples.get(index + 1) {
                _ if sample.span_ns() > 0 => sample.end_ns,
                Some(next) => next.start_ns,
                None => continue,
            };
            let Some(level) = sample.level(self.kind) else {
                continue;
            };
            let mut poll = PollSum {
                level,
                units: 1,
                suspect: sample.doubt.filter(is_suspect),
                suspect_zero: None,
            };
            if level == 0.0 {
                poll.suspect_zero = poll.suspect.take();
            }
            polls.push((sample.start_ns..end_ns, poll));
        }
        polls
    }
}

impl PollSum {
    fn add(&mut self, other: &Self) {
        self.level += other.level;
        self.units += other.units;
        self.suspect = self.suspect.or(other.suspect);
        self.suspect_zero = self.suspect_zero.or(other.suspect_zero);
    }

    fn objection(&self) -> Option<u16> {
        if self.level == 0.0 {
            self.suspect_zero
        } else {
            self.suspect
        }
    }
}

/// Takes the levels from each counter of one GPU whose total the gate objects to, such as a counter
/// of instructions that stayed at 0 while waves ran. `readings` has one entry for each quantity.
pub fn distrust_silent_counters(
    profile: &Profile,
    quantities: &[Quantity],
    readings: &mut [Readings],
) {
    let mut totals = gate::Totals::new();
    for (quantity, read) in quantities.iter().zip(&*readings) {
        if quantity.kind == Kind::Counter && !read.levels.is_empty() {
            let counts = read.levels.iter();
            let counts = counts.map(|(times, rate)| rate * (times.end - times.start) as f64 / 1e9);
            totals.entry(&quantity.name).or_insert(counts.sum());
        }
    }
    for (quantity, read) in quantities.iter().zip(readings) {
        let (Kind::Counter, Some(gpu)) = (quantity.kind, quantity.gpu) else {
            continue;
        };
        let gpu = &profile.gpus[usize::from(gpu)].gpu;
        if let Some(reason) = gate::check_counter(&quantity.name, &totals, gpu) {
            read.levels.clear();
            for unit in &mut read.units {
                unit.clear();
            }
            read.objections.insert(reason.to_string());
        }
    }
}

/// Returns the quantities of a GPU or of the host, by kind, name and pass. A sensor that is a
/// running total, such as the energy, has no levels and is not among them.
pub fn quantities(profile: &Profile, gpu: Option<u16>) -> Vec<Quantity> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (index, series) in profile.series.iter().enumerate() {
        let key = &series.key;
        let has_levels = key.kind == Kind::Counter || !system::is_total(&key.name);
        if key.gpu == gpu && has_levels {
            let group = (key.kind, key.name.as_str(), key.pass);
            groups.entry(group).or_default().push(index);
        }
    }
    let quantities = groups.into_iter();
    quantities
        .map(|((kind, name, pass), series)| Quantity {
            gpu,
            kind,
            name: name.into(),
            pass,
            series,
        })
        .collect()
}
