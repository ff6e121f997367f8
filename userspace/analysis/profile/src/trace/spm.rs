//! Streaming counters (SPM), and rocprofv3's JSON of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use gpmu_metrics::tensor::MAX_ELEMENTS;
use serde::Deserialize;

use crate::input::Entry;

/// The dimensions of a counter, and where an instance's id has each: XCC, engine, array, WGP and instance.
const DIMENSIONS: [(&str, u32, u32); 5] = [
    ("XCC", 0, 6),
    ("SHADER_ENGINE", 12, 6),
    ("SHADER_ARRAY", 24, 6),
    ("WGP", 30, 6),
    ("INSTANCE", 36, 10),
];

/// One counter over time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpmCounter {
    /// Its name.
    pub name: String,
    /// Its XCCs, its engines times arrays, and its WGPs times instances.
    pub shape: [usize; 3],
    /// For each of those in turn, all samples. One that is missing is NaN.
    pub values: Vec<f64>,
}

/// Counters that were sampled at a steady rate. Each value covers the interval that ends at its sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spm {
    /// The realtime tick of each sample. With several XCCs, these are the first one's.
    pub ticks: Vec<u64>,
    /// The counters.
    pub counters: Vec<SpmCounter>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Handle {
    handle: u64,
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Process {
    counters: Vec<Counter>,
    callback_records: Callbacks,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Callbacks {
    spm_counter_collection: Vec<Collection>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counter {
    id: Handle,
    name: String,
    instances: Vec<Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    instance_id: u64,
    dimensions: Vec<Coordinate>,
}

#[derive(Deserialize)]
struct Coordinate {
    dimension_name: String,
    index: u16,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Collection {
    dispatch_data: DispatchData,
    records: Vec<Reading>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DispatchData {
    dispatch_info: DispatchInfo,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(default)]
struct DispatchInfo {
    agent_id: Handle,
    dispatch_id: u32,
}

#[derive(Deserialize)]
struct Reading {
    counter_id: Handle,
    instance_id: u64,
    timestamp: u64,
    value: f64,
}

fn assemble(process: &Process, readings: &[&Reading]) -> Result<Spm, String> {
    let described = process.counters.iter().flat_map(|counter| {
        counter
            .instances
            .iter()
            .map(|one| ((counter.id.handle, one.instance_id), &one.dimensions))
    });
    let described: HashMap<_, _> = described.collect();
    let place = |reading: &Reading| {
        DIMENSIONS.map(|(name, first, bits)| {
            match described.get(&(reading.counter_id.handle, reading.instance_id)) {
                Some(known) => known
                    .iter()
                    .find(|one| one.dimension_name.trim_start_matches("DIMENSION_") == name)
                    .map_or(0, |one| one.index.into()),
                None => (reading.instance_id >> first) as usize & ((1 << bits) - 1),
            }
        })
    };
    let (mut ticks, mut counters) = (
        BTreeMap::<usize, BTreeSet<u64>>::new(),
        BTreeMap::<Handle, Vec<_>>::new(),
    );
    for &reading in readings {
        ticks
            .entry(place(reading)[0])
            .or_default()
            .insert(reading.timestamp);
        counters
            .entry(reading.counter_id)
            .or_default()
            .push((place(reading), reading));
    }
    let ticks: BTreeMap<usize, Vec<u64>> = ticks
        .into_iter()
        .map(|(xcc, ticks)| (xcc, Vec::from_iter(ticks)))
        .collect();
    let (mut spm, mut room) = (
        Spm {
            ticks: ticks.values().next().cloned().unwrap_or_default(),
            counters: Vec::new(),
        },
        MAX_ELEMENTS,
    );
    for (id, readings) in counters {
        let size: [usize; 5] = std::array::from_fn(|axis| {
            1 + readings
                .iter()
                .map(|(place, _)| place[axis])
                .max()
                .unwrap_or(0)
        });
        let count = size
            .iter()
            .try_fold(spm.ticks.len(), |all, &one| all.checked_mul(one))
            .filter(|&count| count <= room);
        let mut values = vec![
            f64::NAN;
            count.ok_or(format!(
                "its streaming counters have over {MAX_ELEMENTS} values; sample less often"
            ))?
        ];
        room -= values.len();
        for (place, reading) in readings {
            let (unit, sample) = (
                place
                    .iter()
                    .zip(size)
                    .fold(0, |at, (one, size)| at * size + one),
                ticks[&place[0]].partition_point(|&tick| tick < reading.timestamp),
            );
            // All ones is how rocprofv3 writes a value that is missing.
            if sample < spm.ticks.len() && (0.0..u64::MAX as f64).contains(&reading.value) {
                values[unit * spm.ticks.len() + sample] = reading.value;
            }
        }
        let name = process
            .counters
            .iter()
            .find(|counter| counter.id == id)
            .map_or(format!("COUNTER_{}", id.handle), |counter| {
                counter.name.clone()
            });
        spm.counters.push(SpmCounter {
            name,
            shape: [size[0], size[1] * size[2], size[3] * size[4]],
            values,
        });
    }
    Ok(spm)
}

/// The counters of each agent and dispatch in a file of results.
pub(crate) fn from_json(entry: &Entry) -> Result<Vec<(u64, u32, Spm)>, String> {
    let bytes = entry.map()?;
    let has_records = |at: usize| {
        bytes[at..]
            .iter()
            .skip(24)
            .find(|byte| !b": \t\r\n[".contains(byte))
            == Some(&b'{')
    };
    if !memchr::memmem::find_iter(&bytes, b"\"spm_counter_collection\"").any(has_records) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for process in entry.json::<File>()?.processes {
        let mut dispatches = BTreeMap::<DispatchInfo, Vec<&Reading>>::new();
        for collection in &process.callback_records.spm_counter_collection {
            dispatches
                .entry(collection.dispatch_data.dispatch_info)
                .or_default()
                .extend(&collection.records);
        }
        for (dispatch, readings) in dispatches {
            found.push((
                dispatch.agent_id.handle,
                dispatch.dispatch_id,
                assemble(&process, &readings)?,
            ));
        }
    }
    Ok(found)
}
