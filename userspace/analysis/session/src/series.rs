//! A recording's counters and sensors as values over time, and the kernels that fill most of it.
//!
//! Times are nanoseconds from the start of the recording.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_analysis::system;
use gpmu_profile::sampled::{PollQuery, SeriesReader};
use gpmu_profile::{Kind, Name, Profile, Sample, Series};

/// A picture is drawn from at most about this many samples, so that reading them does not show.
const MAX_PICTURE_SAMPLES: u64 = 4 << 20;
/// A picture is taken to be this wide.
const PICTURE_PIXELS: u64 = 1600;
/// The polls at the edges of a picture end outside it, so this much more time is read.
const EDGE_NS: u64 = 2_000_000_000;

/// Returns the time at which a recording starts, on the clock of its events.
pub fn origin_ns(profile: &Profile) -> u64 {
    profile.span_ns().map_or(0, |(start, _)| start)
}

/// Returns whether a series can be read as a level over time. A sensor that is a running total,
/// such as the energy, cannot.
pub fn has_levels(series: &Series) -> bool {
    series.key.kind == Kind::Counter || !system::is_total(&series.key.name)
}

/// Returns the levels of a series, each with the times since `origin_ns` for which it holds.
///
/// The level of a counter is its rate. A sample that was taken at one instant, as a sensor's is,
/// holds until the next sample, so the last of those is left out.
pub fn levels(
    kind: Kind,
    samples: &[Sample],
    origin_ns: u64,
) -> impl Iterator<Item = (Range<u64>, f64)> {
    samples
        .iter()
        .enumerate()
        .filter_map(move |(index, sample)| {
            let end_ns = if sample.span_ns() > 0 {
                sample.end_ns
            } else {
                samples.get(index + 1)?.start_ns
            };
            let times = sample.start_ns.saturating_sub(origin_ns)..end_ns.saturating_sub(origin_ns);
            Some((times, sample.level(kind)?))
        })
}

/// The samples that a picture of some time is drawn from.
#[derive(Clone, Debug)]
pub struct Resolution {
    /// The query that gives the samples.
    pub query: PollQuery,
    /// The times that those cover.
    covered: Range<u64>,
    /// A shorter time than this needs finer samples.
    min_length_ns: u64,
}

impl Resolution {
    /// Chooses the samples for a picture of `times`. A short recording is read whole. Of a long
    /// one, only the time round the picture is read, from the coarsest summaries that still give a
    /// value for each pixel, or from coarser ones if those would be too many.
    pub fn for_picture(profile: &Profile, origin_ns: u64, times: &Range<u64>) -> Self {
        let all = PollQuery::default();
        let samples = profile.sample_count(all);
        let has_summaries = profile.sample_count(all.merged_up_to(u64::MAX)) < samples;
        if samples <= MAX_PICTURE_SAMPLES || !has_summaries {
            return Self {
                query: all,
                covered: 0..u64::MAX,
                min_length_ns: 0,
            };
        }

        let length_ns = times.end - times.start;
        let covered = widened(times, length_ns / 2);
        let on_clock =
            covered.start.saturating_add(origin_ns)..covered.end.saturating_add(origin_ns);
        let mut window_ns = (length_ns / PICTURE_PIXELS).max(1);
        loop {
            let ends = widened(&on_clock, EDGE_NS.saturating_add(window_ns));
            let query = all.ending_in(ends).merged_up_to(window_ns);
            if window_ns >= length_ns || profile.sample_count(query) <= MAX_PICTURE_SAMPLES {
                return Self {
                    query,
                    covered,
                    min_length_ns: length_ns / 2,
                };
            }
            window_ns = window_ns.saturating_mul(2);
        }
    }

    /// Returns whether the same samples will do for a picture of other times.
    pub fn suits(&self, times: &Range<u64>) -> bool {
        let is_covered = self.covered.start <= times.start && times.end <= self.covered.end;
        is_covered && times.end - times.start >= self.min_length_ns
    }
}

fn widened(times: &Range<u64>, margin_ns: u64) -> Range<u64> {
    times.start.saturating_sub(margin_ns)..times.end.saturating_add(margin_ns)
}

/// One counter, sensor or metric of a whole GPU or of the host.
pub struct Quantity<'a> {
    /// The index of the GPU, or `None` for the host.
    pub gpu: Option<u16>,
    /// What kind of value the quantity is.
    pub kind: Kind,
    /// The name of the quantity's series.
    pub name: &'a str,
    /// The indices of the series that add up to the quantity: one for the whole GPU, or one for
    /// each unit.
    parts: Vec<usize>,
}

impl Quantity<'_> {
    /// Returns the sum of the levels of the quantity's units, in order of time. The units of one
    /// counter are read at the same times.
    pub fn levels(&self, reader: &SeriesReader<'_>, origin_ns: u64) -> Vec<(Range<u64>, f64)> {
        let mut sums: Vec<(Range<u64>, f64)> = Vec::new();
        for &series in &self.parts {
            sums.extend(levels(self.kind, &reader.samples(series), origin_ns));
            // This sort finds the two runs that are in order already, and only merges them.
            sums.sort_by_key(|(times, _)| (times.start, times.end));
            sums.dedup_by(|(times, level), (first_times, sum)| {
                let is_same_time = times == first_times;
                if is_same_time {
                    *sum += *level;
                }
                is_same_time
            });
        }
        sums
    }
}

/// Returns the quantities that have levels, by GPU, kind and name, with those of the host last. A
/// counter that was counted in several passes is taken from the first of them.
pub fn quantities(profile: &Profile) -> Vec<Quantity<'_>> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    for (index, series) in profile.series.iter().enumerate() {
        if has_levels(series) {
            let key = &series.key;
            let group = (key.gpu, key.kind, key.name.as_str());
            groups.entry(group).or_default().push(index);
        }
    }
    let pass_of = |&series: &usize| profile.series[series].key.pass;
    let mut quantities = Vec::new();
    for ((gpu, kind, name), mut parts) in groups {
        let first_pass = parts.iter().map(pass_of).min();
        parts.retain(|series| Some(pass_of(series)) == first_pass);
        quantities.push(Quantity {
            gpu,
            kind,
            name,
            parts,
        });
    }
    quantities.sort_by_key(|quantity| quantity.gpu.is_none());
    quantities
}

/// Returns the names of the kernels that have timed dispatches, with the longest total time first.
pub fn kernels_by_time(profile: &Profile) -> Vec<Name> {
    let mut totals = BTreeMap::<Name, u64>::new();
    for dispatch in &profile.dispatches {
        if let Some(duration_ns) = dispatch.duration_ns() {
            let total_ns = totals.entry(profile.launch(dispatch).name).or_default();
            *total_ns = total_ns.saturating_add(duration_ns);
        }
    }
    let mut names: Vec<Name> = totals.keys().copied().collect();
    names.sort_by_cached_key(|name| Reverse(totals[name]));
    names
}
