//! Copies, sensors and the host.

use std::collections::BTreeMap;

use gpmu_metrics::gate;
use gpmu_profile::{Kind, Profile, Series};
use serde::Serialize;

/// The copies in one direction.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Transfers {
    pub direction: String,
    pub calls: u64,
    pub total_ns: u64,
    /// Known only if every copy's size is.
    pub bytes: Option<u64>,
    pub gb_per_s: Option<f64>,
}

/// The copies, by direction.
pub fn transfers(profile: &Profile) -> Vec<Transfers> {
    let mut directions: BTreeMap<&str, (u64, u64, Option<u64>)> = BTreeMap::new();
    for one in &profile.transfers {
        let (calls, ns, bytes) = directions
            .entry(profile.names.get(one.direction))
            .or_insert((0, 0, Some(0)));
        (*calls, *ns) = (*calls + 1, ns.saturating_add(one.end_ns - one.start_ns));
        *bytes = bytes
            .zip(one.bytes)
            .map(|(sum, more)| sum.saturating_add(more));
    }
    let row = |(direction, (calls, total_ns, bytes)): (&str, (u64, u64, Option<u64>))| {
        let gb_per_s = bytes
            .filter(|_| total_ns > 0)
            .map(|bytes| bytes as f64 / total_ns as f64);
        Transfers {
            direction: direction.into(),
            calls,
            total_ns,
            bytes,
            gb_per_s,
        }
    };
    directions.into_iter().map(row).collect()
}

/// One sensor over the whole profile.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Sensor {
    /// The GPU, or `host`.
    pub device: String,
    pub name: String,
    pub mean: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// For a running total, such as energy or errors, how much it rose.
    pub increase: Option<f64>,
}

/// Whether a sensor is a running total.
pub fn is_total(name: &str) -> bool {
    name == crate::tally::ENERGY || name == "pcie_replays" || name.starts_with("ecc_")
}

/// The sensors of the GPUs and the host, and values that were derived before they were stored.
pub fn sensors(profile: &Profile) -> Vec<Sensor> {
    let row = |series: &Series| {
        let key = &series.key;
        // A recording may have readings from before the sensors had their ranges.
        let is_possible =
            |value: &f64| key.kind != Kind::Sensor || gate::sensor(&key.name, *value).is_none();
        let values = || {
            series
                .samples
                .iter()
                .map(|sample| sample.value)
                .filter(is_possible)
        };
        let (first, last, level) = (
            values().next()?,
            values().next_back()?,
            !is_total(&key.name),
        );
        Some(Sensor {
            device: key
                .gpu
                .map_or("host", |gpu| &profile.gpus[usize::from(gpu)].name)
                .into(),
            name: key.name.clone(),
            mean: level.then(|| values().sum::<f64>() / values().count() as f64),
            min: values().reduce(f64::min).filter(|_| level),
            max: values().reduce(f64::max).filter(|_| level),
            increase: (!level).then_some(last - first),
        })
    };
    let mut series: Vec<&Series> = profile
        .series
        .iter()
        .filter(|series| series.key.kind != Kind::Counter)
        .collect();
    series.sort_by_key(|series| (series.key.gpu.is_none(), series.key.gpu));
    series.into_iter().filter_map(row).collect()
}
