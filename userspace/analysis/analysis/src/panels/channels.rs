//! How the requests to L2 are spread over its channels.
//!
//! An address decides its channel. A stride of a large power of two can thus send most requests to
//! a few channels, whose bandwidth is then the limit while the others idle.

use std::collections::BTreeMap;

use gpmu_metrics::panel::Panel;
use gpmu_metrics::{Location, Quality};
use serde::Serialize;

use super::PanelValue;
use crate::math::percent;
use crate::tally::Tally;
use crate::values::Evaluator;

/// What is counted for each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChannelCounter {
    /// All requests.
    Requests,
    /// The requests that hit.
    Hits,
    /// The requests that missed.
    Misses,
}

impl ChannelCounter {
    /// The counters of CDNA and of RDNA, by their names.
    pub const BY_NAME: [(&'static str, Self); 6] = [
        ("tcc_req", Self::Requests),
        ("tcc_hit", Self::Hits),
        ("tcc_miss", Self::Misses),
        ("gl2c_req", Self::Requests),
        ("gl2c_hit", Self::Hits),
        ("gl2c_miss", Self::Misses),
    ];
}

/// One channel of L2.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Channel {
    /// The profiler's number of the channel, or else its place among the channels of the GPU.
    pub channel: u32,
    /// The requests of the mean call.
    pub requests: f64,
    /// The channel's percentage of the requests of all.
    pub share_percent: Option<f64>,
    /// The percentage of its requests that hit.
    pub hit_percent: Option<f64>,
}

/// The channels of one GPU's L2.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Channels {
    /// The channels, in the order of their numbers.
    pub rows: Vec<Channel>,
    /// How far the counts can be trusted.
    #[serde(rename = "status", serialize_with = "super::serialize_quality")]
    pub quality: Quality,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    requests: Option<f64>,
    hits: Option<f64>,
    misses: Option<f64>,
}

impl Counts {
    fn set(&mut self, counter: ChannelCounter, value: f64) {
        match counter {
            ChannelCounter::Requests => self.requests = Some(value),
            ChannelCounter::Hits => self.hits = Some(value),
            ChannelCounter::Misses => self.misses = Some(value),
        }
    }

    fn accesses(self) -> Option<f64> {
        Some(self.hits? + self.misses?)
    }
}

impl Channels {
    /// The channels, from what each counted at its location. There must be at least two.
    pub fn of_locations(
        counts: impl IntoIterator<Item = (Location, ChannelCounter, f64)>,
        quality: Quality,
    ) -> Option<Self> {
        let mut of_location: BTreeMap<Location, Counts> = BTreeMap::new();
        for (location, counter, value) in counts {
            of_location.entry(location).or_default().set(counter, value);
        }
        Self::new((0..).zip(of_location.into_values()).collect(), quality)
    }

    /// The channels of a tally, if a profiler or a recording counted them apart.
    pub(crate) fn of_tally(evaluator: &Evaluator<'_>, tally: &Tally) -> Option<Self> {
        let mut channels: BTreeMap<u32, Counts> = BTreeMap::new();
        let mut quality = Quality::Measured;
        for (name, counter) in ChannelCounter::BY_NAME {
            let counts = tally.channel_counts(name);
            if counts.is_empty() {
                continue;
            }
            quality = quality.max(evaluator.qualified_counter(tally, name)?.value.quality());
            for (channel, value) in counts {
                channels.entry(channel).or_default().set(counter, value);
            }
        }
        Self::new(channels, quality)
    }

    fn new(channels: BTreeMap<u32, Counts>, quality: Quality) -> Option<Self> {
        let mut rows = Vec::new();
        for (channel, counts) in channels {
            let hits = counts.hits.zip(counts.accesses());
            rows.push(Channel {
                channel,
                requests: counts.requests.or(counts.accesses())?,
                share_percent: None,
                hit_percent: hits.and_then(|(hits, accesses)| percent(hits, accesses)),
            });
        }
        let total: f64 = rows.iter().map(|row| row.requests).sum();
        for row in &mut rows {
            row.share_percent = percent(row.requests, total);
        }
        (rows.len() > 1).then_some(Self { rows, quality })
    }

    /// The busiest channel, and its requests as a multiple of the mean channel's.
    pub fn busiest(&self) -> Option<(&Channel, f64)> {
        let rows = self.rows.iter();
        let busiest = rows.max_by(|a, b| a.requests.total_cmp(&b.requests))?;
        let multiple = busiest.share_percent? * self.rows.len() as f64 / 100.0;
        Some((busiest, multiple))
    }

    /// Two figures for each channel.
    pub(super) fn values(&self) -> Vec<PanelValue> {
        let mut values = Vec::new();
        for row in &self.rows {
            let section = format!("Channel {}", row.channel);
            let figure = |label, metric, value| {
                PanelValue::derived(
                    Panel::L2Channels,
                    &section,
                    label,
                    metric,
                    value,
                    self.quality,
                )
            };
            values.push(figure("requests", "channel_requests", Some(row.requests)));
            values.push(PanelValue {
                unit: Some("%"),
                ..figure("hit rate", "channel_hit_percent", row.hit_percent)
            });
        }
        values
    }
}
