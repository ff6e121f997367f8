//! The streaming counters (SPM) of `results.json`.
//!
//! The file has a record for each counter, instance and sample, in any order. They are laid out
//! here as one dense array for each counter. Few files have any, so they are parsed in a second
//! pass.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gpmu_metrics::tensor::MAX_ELEMENTS;
use serde::Deserialize;

use super::schema::Handle;
use crate::error::ReadError;
use crate::import::runs::SpmCapture;
use crate::input::InputFile;
use crate::trace::{Spm, SpmCounter};

/// One dimension of a counter's instances, and its bits in the id of an instance.
struct Axis {
    name: &'static str,
    first_bit: u32,
    bits: u32,
}

#[rustfmt::skip]
const AXES: [Axis; 5] = [
    Axis { name: "XCC",           first_bit: 0,  bits: 6 },
    Axis { name: "SHADER_ENGINE", first_bit: 12, bits: 6 },
    Axis { name: "SHADER_ARRAY",  first_bit: 24, bits: 6 },
    Axis { name: "WGP",           first_bit: 30, bits: 6 },
    Axis { name: "INSTANCE",      first_bit: 36, bits: 10 },
];
const XCC_AXIS: usize = 0;

/// The index of an instance along each of the [`AXES`].
type Coordinates = [usize; AXES.len()];

#[derive(Debug, thiserror::Error)]
#[error("its streaming counters have over {MAX_ELEMENTS} values; sample less often")]
struct TooManyValues;

#[derive(Deserialize)]
struct SpmResults {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<SpmProcess>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SpmProcess {
    counters: Vec<CounterInfo>,
    callback_records: SpmCallbacks,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CounterInfo {
    id: Handle,
    name: String,
    instances: Vec<InstanceInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InstanceInfo {
    instance_id: u64,
    dimensions: Vec<DimensionIndex>,
}

#[derive(Deserialize)]
struct DimensionIndex {
    dimension_name: String,
    index: u16,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SpmCallbacks {
    spm_counter_collection: Vec<SpmCollection>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SpmCollection {
    dispatch_data: SpmDispatchData,
    records: Vec<SpmRecord>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SpmDispatchData {
    dispatch_info: SpmDispatch,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default)]
struct SpmDispatch {
    agent_id: Handle,
    dispatch_id: u32,
}

#[derive(Deserialize)]
struct SpmRecord {
    counter_id: Handle,
    instance_id: u64,
    /// A tick of the realtime clock.
    timestamp: u64,
    value: f64,
}

/// Returns the streaming counters of each agent and dispatch in a file.
pub(super) fn read(file: &InputFile) -> Result<Vec<SpmCapture>, ReadError> {
    let mut captures = Vec::new();
    for process in file.parse_json::<SpmResults>()?.processes {
        let mut by_dispatch = BTreeMap::<SpmDispatch, Vec<&SpmRecord>>::new();
        for collection in &process.callback_records.spm_counter_collection {
            let dispatch = collection.dispatch_data.dispatch_info;
            let records = by_dispatch.entry(dispatch).or_default();
            records.extend(&collection.records);
        }
        let catalogue = CounterCatalogue::new(&process.counters);
        for (dispatch, records) in by_dispatch {
            captures.push(SpmCapture {
                dispatch: dispatch.dispatch_id,
                spm: assemble(&catalogue, &records).map_err(ReadError::format)?,
            });
        }
    }
    Ok(captures)
}

/// What a process says of its counters and their instances.
struct CounterCatalogue<'a> {
    counters: &'a [CounterInfo],
    /// The dimensions of each instance, by the ids of its counter and of itself.
    instances: HashMap<(Handle, u64), &'a [DimensionIndex]>,
}

impl<'a> CounterCatalogue<'a> {
    fn new(counters: &'a [CounterInfo]) -> Self {
        let mut instances = HashMap::new();
        for counter in counters {
            for instance in &counter.instances {
                let key = (counter.id, instance.instance_id);
                instances.insert(key, instance.dimensions.as_slice());
            }
        }
        Self {
            counters,
            instances,
        }
    }

    fn name(&self, id: Handle) -> String {
        match self.counters.iter().find(|counter| counter.id == id) {
            Some(counter) => counter.name.clone(),
            None => format!("COUNTER_{}", id.handle),
        }
    }

    /// Returns the coordinates that the file describes, or else those that are packed in the id.
    fn coordinates(&self, record: &SpmRecord) -> Coordinates {
        match self.instances.get(&(record.counter_id, record.instance_id)) {
            Some(dimensions) => AXES.map(|axis| axis.index_in_list(dimensions)),
            None => AXES.map(|axis| axis.index_in_id(record.instance_id)),
        }
    }
}

impl Axis {
    fn index_in_list(&self, dimensions: &[DimensionIndex]) -> usize {
        for dimension in dimensions {
            if dimension.dimension_name.trim_start_matches("DIMENSION_") == self.name {
                return dimension.index.into();
            }
        }
        0
    }

    fn index_in_id(&self, id: u64) -> usize {
        (id >> self.first_bit) as usize & ((1 << self.bits) - 1)
    }
}

struct PlacedRecord<'a> {
    coordinates: Coordinates,
    record: &'a SpmRecord,
}

/// The timestamps of each XCC, in order. The XCCs are sampled together, but each stamps its own.
struct Timestamps(BTreeMap<usize, Vec<u64>>);

impl Timestamps {
    fn new<'a>(records: impl Iterator<Item = &'a PlacedRecord<'a>>) -> Self {
        let mut sets = BTreeMap::<usize, BTreeSet<u64>>::new();
        for placed in records {
            let of_xcc = sets.entry(placed.coordinates[XCC_AXIS]).or_default();
            of_xcc.insert(placed.record.timestamp);
        }
        let sets = sets.into_iter();
        Self(sets.map(|(xcc, set)| (xcc, Vec::from_iter(set))).collect())
    }

    fn of_first_xcc(&self) -> &[u64] {
        self.0.values().next().map_or(&[], Vec::as_slice)
    }

    /// Returns the number of the sample that one of the records belongs to.
    fn sample_of(&self, placed: &PlacedRecord<'_>) -> usize {
        let of_xcc = &self.0[&placed.coordinates[XCC_AXIS]];
        of_xcc.partition_point(|&tick| tick < placed.record.timestamp)
    }
}

fn assemble(
    catalogue: &CounterCatalogue<'_>,
    records: &[&SpmRecord],
) -> Result<Spm, TooManyValues> {
    let mut by_counter = BTreeMap::<Handle, Vec<PlacedRecord<'_>>>::new();
    for &record in records {
        let placed = PlacedRecord {
            coordinates: catalogue.coordinates(record),
            record,
        };
        by_counter
            .entry(record.counter_id)
            .or_default()
            .push(placed);
    }
    let timestamps = Timestamps::new(by_counter.values().flatten());

    let mut counters = Vec::new();
    let mut room = MAX_ELEMENTS;
    for (&id, records) in &by_counter {
        let counter = lay_out(catalogue.name(id), records, &timestamps, room)?;
        room -= counter.values.len();
        counters.push(counter);
    }
    Ok(Spm {
        ticks: timestamps.of_first_xcc().to_vec(),
        counters,
    })
}

/// Lays the records of one counter out as an array of at most `room` values.
fn lay_out(
    name: String,
    records: &[PlacedRecord<'_>],
    timestamps: &Timestamps,
    room: usize,
) -> Result<SpmCounter, TooManyValues> {
    let mut sizes: Coordinates = [1; AXES.len()];
    for placed in records {
        for (size, index) in sizes.iter_mut().zip(placed.coordinates) {
            *size = (*size).max(index + 1);
        }
    }
    let samples = timestamps.of_first_xcc().len();
    let count = sizes.into_iter().try_fold(samples, usize::checked_mul);
    let count = count.filter(|&count| count <= room).ok_or(TooManyValues)?;

    let mut values = vec![f64::NAN; count];
    for placed in records {
        let mut instance = 0;
        for (size, index) in sizes.into_iter().zip(placed.coordinates) {
            instance = instance * size + index;
        }
        let sample = timestamps.sample_of(placed);
        // rocprofv3 writes a value that is missing as all ones.
        let value = placed.record.value;
        if sample < samples && (0.0..u64::MAX as f64).contains(&value) {
            values[instance * samples + sample] = value;
        }
    }
    let [xccs, engines, arrays, wgps, instances] = sizes;
    Ok(SpmCounter {
        name,
        shape: [xccs, engines * arrays, wgps * instances],
        values,
    })
}
