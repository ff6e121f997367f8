//! A recording's counters and sensors as values over time, and the kernels that fill most of it.
//!
//! Times are nanoseconds from the start of the recording.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_analysis::system;
use gpmu_profile::{Kind, Name, Profile, Series};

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
pub fn levels(series: &Series, origin_ns: u64) -> impl Iterator<Item = (Range<u64>, f64)> {
    (0..series.samples.len()).filter_map(move |index| level(series, index, origin_ns))
}

fn level(series: &Series, index: usize, origin_ns: u64) -> Option<(Range<u64>, f64)> {
    let sample = &series.samples[index];
    let end_ns = if sample.span_ns() > 0 {
        sample.end_ns
    } else {
        series.samples.get(index + 1)?.start_ns
    };
    let times = sample.start_ns.saturating_sub(origin_ns)..end_ns.saturating_sub(origin_ns);
    Some((times, sample.level(series.key.kind)?))
}

/// One counter, sensor or metric of a whole GPU or of the host.
pub struct Quantity<'a> {
    /// The index of the GPU, or `None` for the host.
    pub gpu: Option<u16>,
    /// What kind of value the quantity is.
    pub kind: Kind,
    /// The name of the quantity's series.
    pub name: &'a str,
    /// The series that add up to the quantity: one for the whole GPU, or one for each unit.
    parts: Vec<&'a Series>,
}

impl Quantity<'_> {
    /// Returns the sum of the levels of the quantity's units, in order of time. The units of one
    /// counter are read at the same times.
    pub fn levels(&self, origin_ns: u64) -> impl Iterator<Item = (Range<u64>, f64)> + use<> {
        let mut sums = BTreeMap::<(u64, u64), f64>::new();
        for series in &self.parts {
            for (times, level) in levels(series, origin_ns) {
                *sums.entry((times.start, times.end)).or_default() += level;
            }
        }
        sums.into_iter()
            .map(|((start, end), level)| (start..end, level))
    }
}

/// Returns the quantities that have levels, by GPU, kind and name, with those of the host last. A
/// counter that was counted in several passes is taken from the first of them.
pub fn quantities(profile: &Profile) -> Vec<Quantity<'_>> {
    let mut groups = BTreeMap::<_, Vec<&Series>>::new();
    for series in profile.series.iter().filter(|series| has_levels(series)) {
        let key = &series.key;
        let group = (key.gpu, key.kind, key.name.as_str());
        groups.entry(group).or_default().push(series);
    }
    let mut quantities = Vec::new();
    for ((gpu, kind, name), mut parts) in groups {
        let first_pass = parts.iter().map(|series| series.key.pass).min();
        parts.retain(|series| Some(series.key.pass) == first_pass);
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
