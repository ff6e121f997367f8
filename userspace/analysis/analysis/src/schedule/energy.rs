//! The energy that a GPU used between two moments, from the readings of its sensor.

use std::ops::Range;

use gpmu_profile::sampled::PollQuery;
use gpmu_profile::{Kind, Profile, SeriesKey};

use crate::system::ENERGY;

/// The energy at each end of a span is interpolated. With fewer readings than this inside the
/// span, the result would mostly be that of its neighbours.
const MIN_READINGS: usize = 3;

struct Reading {
    ns: u64,
    joules: f64,
}

/// The running total of one GPU's energy. It is empty if that was not recorded.
#[derive(Default)]
pub(crate) struct EnergyCurve(Vec<Reading>);

impl EnergyCurve {
    pub(crate) fn of(profile: &Profile, gpu: u16) -> Self {
        let is_wanted = |key: &SeriesKey| {
            key.kind == Kind::Sensor && key.gpu == Some(gpu) && key.name == ENERGY
        };
        let mut series = profile.series.iter();
        let Some(index) = series.position(|series| is_wanted(&series.key)) else {
            return Self(Vec::new());
        };
        let reader = profile.series_reader(PollQuery::default(), is_wanted);
        let samples = reader.samples(index);
        let readings = samples.iter().map(|sample| Reading {
            ns: sample.end_ns,
            joules: sample.value,
        });
        Self(readings.collect())
    }

    /// Returns the joules of a span, if the readings cover it and the total never fell in it.
    pub(crate) fn joules_in(&self, span: Range<u64>) -> Option<f64> {
        let first_inside = self.0.partition_point(|reading| reading.ns <= span.start);
        let first_after = self.0.partition_point(|reading| reading.ns < span.end);
        let around = self.0.get(first_inside.checked_sub(1)?..=first_after)?;
        if around.len() < MIN_READINGS + 2 || !around.is_sorted_by_key(|reading| reading.joules) {
            return None;
        }
        let at_start = interpolate(around.first_chunk()?, span.start);
        let at_end = interpolate(around.last_chunk()?, span.end);
        Some(at_end - at_start)
    }
}

fn interpolate([before, after]: &[Reading; 2], ns: u64) -> f64 {
    let interval_ns = after.ns.saturating_sub(before.ns).max(1);
    let fraction = ns.saturating_sub(before.ns) as f64 / interval_ns as f64;
    before.joules + fraction * (after.joules - before.joules)
}
