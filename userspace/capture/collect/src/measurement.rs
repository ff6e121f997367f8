//! The value of an event or a metric, in one place and for one span of time.

use gpmu_metrics::About;
use pmu_core::topology::Level;

use crate::select::Part;
use crate::{Pmu, Quality, Reading, Times};

/// A value, with how far it can be trusted.
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    /// Its GPU.
    pub pmu: Pmu,
    /// Its name and unit.
    pub about: About,
    /// Its place, if it is not for the whole GPU.
    pub coordinates: Vec<(Level, u8)>,
    /// How many instances of a counter that place has.
    pub instances: usize,
    /// The value. Missing is never 0.
    pub value: Option<f64>,
    /// How it came about.
    pub quality: Quality,
    /// Why it is not simply measured.
    pub reason: Option<String>,
    /// The span, and how much of it the least counted of its counters covers.
    pub times: Times,
    /// An event's exact reading.
    pub reading: Option<Reading>,
}

impl Measurement {
    /// An event's.
    pub fn of_event(part: &Part, reading: Reading) -> Self {
        Self {
            pmu: part.pmu,
            about: About {
                name: part.label.clone(),
                ..About::default()
            },
            coordinates: part.coordinates.clone(),
            instances: part.selection.instances.len(),
            value: reading.value().map(|value| value as f64),
            quality: reading.quality,
            reason: reading.reason.clone(),
            times: reading.times,
            reading: Some(reading),
        }
    }

    /// No value, for this reason.
    pub fn unavailable(pmu: Pmu, about: About, reason: String) -> Self {
        let (coordinates, times, value, reading) = Default::default();
        Self {
            pmu,
            about,
            coordinates,
            instances: 1,
            value,
            quality: Quality::Unavailable,
            reason: Some(reason),
            times,
            reading,
        }
    }

    /// Its coordinate at a level.
    pub fn at(&self, level: Level) -> Option<u8> {
        self.coordinates
            .iter()
            .find(|(known, _)| *known == level)
            .map(|&(_, value)| value)
    }

    /// Its place, as an event's terms write it: `se=1,sa=0`.
    pub fn place(&self) -> String {
        let terms: Vec<String> = self
            .coordinates
            .iter()
            .map(|(level, value)| format!("{}={value}", level.name()))
            .collect();
        terms.join(",")
    }
}
