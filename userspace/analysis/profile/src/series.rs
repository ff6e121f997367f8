//! What is measured over time: counters, sensors and the host.

use gpmu_metrics::Quality;
use pmu_core::topology::Level;

/// What a series measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Each sample is what was counted in its span.
    #[default]
    Counter,
    /// Each is a reading at its end, under the name of its column in `gpmu telemetry`.
    Sensor,
    /// The same, of the CPUs and their memory.
    Host,
    /// Each is a value over its span that cannot be added up, such as a hit rate.
    Derived,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Kind; 4] = [Kind::Counter, Kind::Sensor, Kind::Host, Kind::Derived];

    /// Its name.
    pub fn name(self) -> &'static str {
        ["counter", "sensor", "host", "derived"][self as usize]
    }
}

/// What sets a series apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesKey {
    /// Its GPU, unless it is the host's.
    pub gpu: Option<u16>,
    /// What it measures.
    pub kind: Kind,
    /// Its name, in lower case.
    pub name: String,
    /// Counters with the same number were counted at the same times.
    pub pass: u32,
    /// Its unit's coordinates, or none for the whole GPU. The places of one name and pass make up the whole.
    pub place: Vec<(Level, u8)>,
    /// How many instances of a counter it sums, if that is known.
    pub instances: Option<u32>,
}

impl SeriesKey {
    /// Its place, as an event's terms write it: `se=1,sa=0`.
    pub fn place_text(&self) -> String {
        self.place
            .iter()
            .map(|(level, at)| format!("{}={at}", level.name()))
            .collect::<Vec<_>>()
            .join(",")
    }

    /// Reads a place. Other terms are passed over.
    pub fn parse_place(text: &str) -> Vec<(Level, u8)> {
        let term = |(name, at): (&str, &str)| {
            Some((
                Level::ALL.into_iter().find(|level| level.name() == name)?,
                at.parse().ok()?,
            ))
        };
        text.split(',')
            .filter_map(|text| term(text.split_once('=')?))
            .collect()
    }
}

/// Why a sample is not simply measured.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QualityNote {
    /// How it came about.
    pub quality: Quality,
    /// Why.
    pub reason: String,
}

/// One value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// Where its span starts.
    pub start_ns: u64,
    /// Where that ends.
    pub end_ns: u64,
    /// The value. A count is not scaled.
    pub value: f64,
    /// How much of the span was not counted.
    pub lost_ns: u64,
    /// An index of the profile's doubts.
    pub doubt: Option<u16>,
}

impl Sample {
    /// A reading at one moment.
    pub fn at(ns: u64, value: f64) -> Self {
        Self {
            start_ns: ns,
            end_ns: ns,
            value,
            ..Self::default()
        }
    }

    /// The length of its span.
    pub fn span_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }

    /// What to plot: a counter's rate in a second, or any other value as it is.
    pub fn level(&self, kind: Kind) -> Option<f64> {
        let counted_ns = self.span_ns().saturating_sub(self.lost_ns);
        if kind == Kind::Counter {
            (counted_ns > 0).then(|| self.value * 1e9 / counted_ns as f64)
        } else {
            Some(self.value)
        }
    }

    /// The part of its span that was counted, from 0 to 1.
    pub fn counted(&self) -> f64 {
        1.0 - (self.lost_ns as f64 / self.span_ns().max(1) as f64).min(1.0)
    }
}

/// Values over time.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// What it is.
    pub key: SeriesKey,
    /// The values, in order of time.
    pub samples: Vec<Sample>,
}
