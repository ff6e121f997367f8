//! Time series: the counters and sensors that are sampled while a program runs.

use gpmu_metrics::status::Rank;
use gpmu_metrics::{Location, Quality, Reason};
use pmu_core::topology::Level;

use crate::model::Span;

/// The kind of quantity that a series holds, which says what its samples mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A hardware counter. Each sample is what was counted in its span.
    #[default]
    Counter,
    /// A sensor of a GPU, named as its column in `gpmu telemetry`. Each sample is a reading at the
    /// end of its span.
    Sensor,
    /// A reading of the CPUs or their memory, taken as a sensor's is.
    Host,
    /// A value over the sample's span that cannot be added up, such as a hit rate.
    Derived,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Kind; 4] = [Kind::Counter, Kind::Sensor, Kind::Host, Kind::Derived];

    /// Returns the kind's name in recordings and in output.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Counter => "counter",
            Kind::Sensor => "sensor",
            Kind::Host => "host",
            Kind::Derived => "derived",
        }
    }
}

/// The identity of a series.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesKey {
    /// An index into the profile's GPUs, or `None` for a series of the host.
    pub gpu: Option<u16>,
    /// The kind of quantity.
    pub kind: Kind,
    /// The name of the counter or sensor, in lower case.
    pub name: String,
    /// The multiplexing group. Counters with the same number were counted at the same times.
    pub pass: u32,
    /// The coordinates of the hardware unit, which are empty for the whole GPU. The series with one
    /// name and one pass together cover the whole GPU.
    pub place: Vec<(Level, u8)>,
    /// The number of counter instances that each sample sums, if that is known.
    pub instances: Option<u32>,
}

impl SeriesKey {
    /// Returns the part of the GPU that the series covers.
    pub fn location(&self) -> Location {
        Location::from(self.place.as_slice())
    }

    /// Formats the place as the terms of an event do: `se=1,sa=0`.
    pub fn place_text(&self) -> String {
        self.location().to_string()
    }

    /// Parses the place in the terms of an event, and ignores the other terms.
    pub fn parse_place(text: &str) -> Vec<(Level, u8)> {
        Location::from_terms(text).to_vec()
    }
}

/// The status of a sample that was not simply measured, and the reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QualityNote {
    /// The status, such as scaled or suspect.
    pub quality: Quality,
    /// The reason for the status, for people.
    pub reason: String,
}

impl QualityNote {
    /// Returns the note's place in the order that decides which is shown for a sum of samples.
    pub fn priority(&self) -> NotePriority {
        let reason = Reason::from_stored(&self.reason);
        NotePriority {
            is_suspect: self.quality == Quality::Suspect,
            rank: reason.rank(),
            causes: match &reason {
                Reason::Interrupted(causes) => causes.iter().count(),
                _ => 0,
            },
        }
    }
}

/// Of the notes of several samples, that with the highest priority is shown for their sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NotePriority {
    // The fields are compared in this order.
    is_suspect: bool,
    rank: Rank,
    /// Of two interruptions of the same rank, the one that names more causes tells more.
    causes: usize,
}

impl NotePriority {
    /// Whether the sample may be wrong, and is not merely incomplete.
    pub fn is_suspect(self) -> bool {
        self.is_suspect
    }
}

/// One value of a series.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    /// The start of the span that the value covers.
    pub start_ns: u64,
    /// The end of that span.
    pub end_ns: u64,
    /// The value. A count is not scaled up for the time in which it was not counted.
    pub value: f64,
    /// The part of the span that was not counted.
    pub lost_ns: u64,
    /// The index of the sample's [`QualityNote`] in the profile, or `None` if it was measured.
    pub doubt: Option<u16>,
}

impl Sample {
    /// Makes a reading at one moment.
    pub fn at(ns: u64, value: f64) -> Self {
        Self {
            start_ns: ns,
            end_ns: ns,
            value,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span {
        Span::new(self.start_ns, self.end_ns)
    }

    /// Returns the length of the sample's span.
    pub fn span_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }

    /// Returns the value to plot: a counter's rate per second, or any other value as it is. A
    /// counter that was never counting has no rate.
    pub fn level(&self, kind: Kind) -> Option<f64> {
        if kind != Kind::Counter {
            return Some(self.value);
        }
        let counted_ns = self.span_ns().saturating_sub(self.lost_ns);
        (counted_ns > 0).then(|| self.value * 1e9 / counted_ns as f64)
    }

    /// Returns the fraction of the span that was counted, from 0 to 1.
    pub fn counted(&self) -> f64 {
        let lost_fraction = self.lost_ns as f64 / self.span_ns().max(1) as f64;
        1.0 - lost_fraction.min(1.0)
    }
}

/// The values of one counter or sensor over time.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// The identity of the series.
    pub key: SeriesKey,
    /// The values, in order of time. A profile that was [opened lazily](crate::open_lazily) may
    /// have left them in its file.
    pub samples: Vec<Sample>,
}

impl Series {
    pub(crate) fn span(&self) -> Option<Span> {
        let first = self.samples.first()?;
        let last = self.samples.last()?;
        Some(Span::new(first.start_ns, last.end_ns))
    }
}
