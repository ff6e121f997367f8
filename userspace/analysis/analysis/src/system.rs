//! What happened around the kernels: copies of memory, and the sensors of the GPUs and the host.

use std::collections::BTreeMap;

use gpmu_metrics::gate;
use gpmu_profile::sampled::PollQuery;
use gpmu_profile::{Kind, Profile, Sample, SeriesKey};
use serde::Serialize;

/// The name of the sensor of energy, under which energy is also tallied.
pub const ENERGY: &str = "energy_j";

/// The copies of memory in one direction: a row of a report's `copies`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Transfers {
    /// The direction of the copies, as the profiler names it.
    pub direction: String,
    /// The number of copies.
    pub calls: u64,
    /// The sum of the durations of the copies, in nanoseconds.
    pub total_ns: u64,
    /// The sum of the sizes of the copies, in bytes. It is missing unless every copy has a size.
    pub bytes: Option<u64>,
    /// The bytes over the total time, in GB/s.
    pub gb_per_s: Option<f64>,
}

impl Transfers {
    fn none(direction: &str) -> Self {
        Self {
            direction: direction.into(),
            calls: 0,
            total_ns: 0,
            bytes: Some(0),
            gb_per_s: None,
        }
    }
}

/// A row for each direction of copies, in order of name.
pub fn transfers(profile: &Profile) -> Vec<Transfers> {
    let mut directions: BTreeMap<&str, Transfers> = BTreeMap::new();
    for copy in &profile.transfers {
        let direction = profile.names.get(copy.direction);
        let row = directions
            .entry(direction)
            .or_insert_with(|| Transfers::none(direction));
        row.calls += 1;
        row.total_ns = row.total_ns.saturating_add(copy.end_ns - copy.start_ns);
        row.bytes = match (row.bytes, copy.bytes) {
            (Some(sum), Some(bytes)) => Some(sum.saturating_add(bytes)),
            _ => None,
        };
    }

    let mut rows: Vec<Transfers> = directions.into_values().collect();
    for row in &mut rows {
        if row.total_ns > 0 {
            // One byte in a nanosecond is 1 GB/s.
            row.gb_per_s = row.bytes.map(|bytes| bytes as f64 / row.total_ns as f64);
        }
    }
    rows
}

/// One sensor over the whole profile: a row of a report's `system`. The numbers are in the
/// unit that ends the sensor's name.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sensor {
    /// The name of the GPU, or `host`.
    pub device: String,
    /// The name of the sensor, such as `energy_j`.
    pub name: String,
    /// The mean of the readings, in the sensor's unit. It is missing for a running total.
    pub mean: Option<f64>,
    /// The least reading, in the sensor's unit. It is missing for a running total.
    pub min: Option<f64>,
    /// The greatest reading, in the sensor's unit. It is missing for a running total.
    pub max: Option<f64>,
    /// For a running total, such as energy or errors, the last reading less the first.
    pub increase: Option<f64>,
}

/// Whether the sensor with a name is a running total.
pub fn is_total(name: &str) -> bool {
    name == ENERGY || name == "pcie_replays" || name.starts_with("ecc_")
}

/// A row for each series that is not a counter: the sensors, and the values that were derived
/// before they were stored. The GPUs come in order, and the host comes last.
pub fn sensors(profile: &Profile) -> Vec<Sensor> {
    let key_of = |index: usize| &profile.series[index].key;
    let is_sensor = |key: &SeriesKey| key.kind != Kind::Counter;
    let reader = profile.series_reader(PollQuery::default(), is_sensor);
    let mut indices = Vec::from_iter(0..profile.series.len());
    indices.retain(|&index| is_sensor(key_of(index)));
    indices.sort_by_key(|&index| (key_of(index).gpu.is_none(), key_of(index).gpu));
    indices
        .into_iter()
        .filter_map(|index| sensor_row(profile, key_of(index), &reader.samples(index)))
        .collect()
}

/// The row of a series, if it has any possible reading.
fn sensor_row(profile: &Profile, key: &SeriesKey, samples: &[Sample]) -> Option<Sensor> {
    let mut readings: Vec<f64> = samples.iter().map(|sample| sample.value).collect();
    if key.kind == Kind::Sensor {
        // An older recording can have readings that are outside the sensor's physical range.
        readings.retain(|&reading| gate::check_sensor(&key.name, reading).is_none());
    }
    let increase = readings.last()? - readings.first()?;

    let device = match key.gpu {
        Some(gpu) => &profile.gpus[usize::from(gpu)].name,
        None => "host",
    };
    let mut row = Sensor {
        device: device.into(),
        name: key.name.clone(),
        mean: None,
        min: None,
        max: None,
        increase: None,
    };
    if is_total(&key.name) {
        row.increase = Some(increase);
    } else {
        row.mean = Some(readings.iter().sum::<f64>() / readings.len() as f64);
        row.min = readings.iter().copied().reduce(f64::min);
        row.max = readings.iter().copied().reduce(f64::max);
    }
    Some(row)
}
