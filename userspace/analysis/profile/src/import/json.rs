//! rocprofv3's `results.json`.

use std::collections::BTreeMap;

use foldhash::HashMap;
use gpmu_sqtt::Pc;
use serde::de::{DeserializeOwned, Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::agents::{self, Numbering};
use super::merge::Parts;
use super::part::{self, Part, Source};
use super::samples::{Sampled, Site, State};
use crate::input::Entry;
use crate::trace::listing::Listing;
use crate::{Dispatch, Launch};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Handle {
    handle: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Size {
    x: u32,
    y: u32,
    z: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    dispatch_id: u64,
    private_segment_size: Option<u32>,
    group_segment_size: Option<u32>,
    workgroup_size: Size,
    grid_size: Size,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Correlation {
    internal: u64,
}

/// Any record with times.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    kind: usize,
    operation: usize,
    thread_id: u32,
    correlation_id: Correlation,
    start_timestamp: u64,
    end_timestamp: u64,
    dispatch_info: Info,
    bytes: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    thread_id: u32,
    correlation_id: Correlation,
    start_timestamp: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
    formatted_kernel_name: String,
    arch_vgpr_count: Option<u32>,
    accum_vgpr_count: Option<u32>,
    sgpr_count: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    id: Handle,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reading {
    counter_id: Handle,
    value: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Collection {
    dispatch_data: Record,
    thread_id: u32,
    records: Vec<Reading>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    code_object_id: u64,
    code_object_offset: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    stall_reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WaveState {
    pc: Address,
    /// A number or a truth value. Only stochastic sampling gives it.
    wave_issued: Value,
    snapshot: Snapshot,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PcSample {
    record: WaveState,
    /// An index of the instructions, or -1.
    inst_index: i64,
}

/// A list that is not read. Only its length is kept.
type Unread = Vec<IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Records {
    kernel_dispatch: Vec<Record>,
    memory_copy: Vec<Record>,
    marker_api: Vec<Record>,
    hip_api: Vec<Call>,
    hsa_api: Vec<Call>,
    counter_collection: Vec<Collection>,
    pc_sample_host_trap: Vec<PcSample>,
    pc_sample_stochastic: Vec<PcSample>,
    rccl_api: Unread,
    memory_allocation: Unread,
    scratch_memory: Unread,
    rocdecode_api: Unread,
    rocjpeg_api: Unread,
    kfd: Unread,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strings {
    buffer_records: Value,
    marker_api: Vec<Value>,
    pc_sample_instructions: Vec<String>,
    pc_sample_comments: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Process {
    metadata: Value,
    #[serde(deserialize_with = "list")]
    agents: Vec<Value>,
    #[serde(deserialize_with = "list")]
    counters: Vec<Named>,
    strings: Strings,
    #[serde(deserialize_with = "list")]
    kernel_symbols: Vec<Symbol>,
    buffer_records: Records,
    callback_records: Records,
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Process>,
}

/// A list that may have been emptied to `{}`.
fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Vec<T>, D::Error> {
    match Value::deserialize(from)? {
        Value::Object(fields) if fields.is_empty() => Ok(Vec::new()),
        items => serde_json::from_value(items).map_err(D::Error::custom),
    }
}

impl Record {
    fn times(&self) -> [u64; 2] {
        [self.start_timestamp, self.end_timestamp].map(|ns| ns.min(i64::MAX as u64))
    }
}

impl Records {
    /// How many records there are of each kind that is not read.
    fn unread(&self) -> Vec<String> {
        let kinds = [
            ("rccl_api", &self.rccl_api),
            ("memory_allocation", &self.memory_allocation),
            ("scratch_memory", &self.scratch_memory),
            ("rocdecode_api", &self.rocdecode_api),
            ("rocjpeg_api", &self.rocjpeg_api),
            ("kfd", &self.kfd),
        ];
        let present = kinds.into_iter().filter(|(_, records)| !records.is_empty());
        present
            .map(|(kind, records)| format!("{} of {kind}", records.len()))
            .collect()
    }
}

impl Process {
    fn pid(&self) -> u32 {
        self.metadata["pid"].as_u64().unwrap_or(0) as u32
    }

    fn dispatch(
        &self,
        part: &mut Part,
        symbols: &BTreeMap<u64, &Symbol>,
        record: &Record,
        tid: u32,
    ) -> Dispatch {
        let info = &record.dispatch_info;
        let unknown = Symbol::default();
        let symbol = symbols.get(&info.kernel_id).copied().unwrap_or(&unknown);
        let name = match [&symbol.formatted_kernel_name, &symbol.kernel_name]
            .into_iter()
            .find(|name| !name.is_empty())
        {
            Some(name) => part.profile.names.add(name),
            None => part
                .profile
                .names
                .add(&format!("kernel {}", info.kernel_id)),
        };
        let launch = Launch {
            name,
            gpu: part.gpu(info.agent_id.handle),
            queue: info.queue_id.handle as u32,
            pid: self.pid(),
            tid,
            workgroup: [
                info.workgroup_size.x,
                info.workgroup_size.y,
                info.workgroup_size.z,
            ],
            lds_bytes: info.group_segment_size,
            scratch_bytes: info.private_segment_size,
            vgpr: symbol.arch_vgpr_count,
            agpr: symbol.accum_vgpr_count,
            sgpr: symbol.sgpr_count,
            wave: None,
        };
        Dispatch {
            start_ns: record.start_timestamp,
            end_ns: record.end_timestamp,
            launch: part.profile.add_launch(launch),
            id: info.dispatch_id as u32,
            correlation: record.correlation_id.internal as u32,
            grid: [info.grid_size.x, info.grid_size.y, info.grid_size.z],
        }
    }

    fn add_counters(&self, part: &mut Part, symbols: &BTreeMap<u64, &Symbol>) {
        let names: HashMap<u64, &str> = self
            .counters
            .iter()
            .map(|counter| (counter.id.handle, counter.name.as_str()))
            .collect();
        let mut columns: HashMap<u64, u32> = HashMap::default();
        for collection in &self.callback_records.counter_collection {
            let dispatch = self.dispatch(
                part,
                symbols,
                &collection.dispatch_data,
                collection.thread_id,
            );
            let index = part.add_counted(dispatch);
            for reading in &collection.records {
                let id = reading.counter_id.handle;
                let Some(name) = names.get(&id) else {
                    part.warn(format_args!(
                        "the values of counter {id} are left out, as the file does not name it"
                    ));
                    continue;
                };
                let column = *columns.entry(id).or_insert_with(|| part.column(name));
                part.readings[index].push(part::Reading {
                    column,
                    value: reading.value,
                });
            }
        }
    }

    fn add_copies_and_calls(&self, part: &mut Part) {
        let records = &self.buffer_records;
        let kind = |record: &Record| &self.strings.buffer_records[record.kind];
        let operation = |record: &Record| {
            kind(record)["operations"][record.operation]
                .as_str()
                .unwrap_or("unknown")
        };
        for record in &records.memory_copy {
            part.add_transfer(operation(record), record.times(), record.bytes);
        }
        let pairs = self.strings.marker_api.iter();
        let messages: HashMap<u64, &str> = pairs
            .filter_map(|pair| pair["key"].as_u64().zip(pair["value"].as_str()))
            .collect();
        for record in &records.marker_api {
            let domain = kind(record)["kind"].as_str().unwrap_or("MARKER_CORE");
            let number = record.correlation_id.internal;
            let name = messages.get(&number).copied().unwrap_or(operation(record));
            part.add_call(
                domain,
                name,
                [self.pid(), record.thread_id, number as u32],
                record.times(),
            );
        }
        for call in records.hip_api.iter().chain(&records.hsa_api) {
            let correlation = call.correlation_id.internal as u32;
            part.calls.push(part::Call {
                tid: call.thread_id,
                correlation,
                start_ns: call.start_timestamp,
            });
        }
    }

    fn pc_samples(&self) -> Option<Listing> {
        let mut sampled = Sampled::default();
        let records = &self.buffer_records;
        for PcSample { record, inst_index } in records
            .pc_sample_host_trap
            .iter()
            .chain(&records.pc_sample_stochastic)
        {
            let string = |strings: &[String]| {
                usize::try_from(*inst_index)
                    .ok()
                    .and_then(|index| strings.get(index))
                    .cloned()
                    .unwrap_or_default()
            };
            let pc = Pc {
                object: record.pc.code_object_id,
                vaddr: record.pc.code_object_offset,
            };
            let text = string(&self.strings.pc_sample_instructions);
            let site = Site {
                pc: Some(pc),
                text,
                source: string(&self.strings.pc_sample_comments),
            };
            let state = match record
                .wave_issued
                .as_bool()
                .or(record.wave_issued.as_u64().map(|issued| issued != 0))
            {
                None => State::Unknown,
                Some(true) => State::Issued,
                Some(false) => State::Stalled(&record.snapshot.stall_reason),
            };
            sampled.add(site, state);
        }
        sampled.into_listing()
    }

    fn add_to(&self, parts: &mut Parts, entry: &Entry) {
        let mut trace = Part::new(entry, Source::Json);
        trace.numbering = Numbering::Handle;
        trace.host = self.metadata["node"]["hostname"]
            .as_str()
            .filter(|name| !name.is_empty())
            .map(Into::into);
        trace.agents = self
            .agents
            .iter()
            .filter_map(|agent| agents::of_rocprofv3(&agents::from_json(agent)))
            .collect();
        let symbols: BTreeMap<u64, &Symbol> = self
            .kernel_symbols
            .iter()
            .map(|symbol| (symbol.kernel_id, symbol))
            .collect();
        for record in &self.buffer_records.kernel_dispatch {
            let dispatch = self.dispatch(&mut trace, &symbols, record, record.thread_id);
            trace.profile.add_dispatch(dispatch, None);
        }
        self.add_copies_and_calls(&mut trace);
        let unread = self.buffer_records.unread();
        if !unread.is_empty() {
            trace.warn(format_args!(
                "these records are not read: {}",
                unread.join(", ")
            ));
        }
        let mut counters = trace.sibling();
        self.add_counters(&mut counters, &symbols);
        parts.parts.push(trace);
        if !counters.readings.is_empty() {
            parts.parts.push(counters);
        }
    }
}

/// Adds each process of a file, and returns the PC samples of those that have any.
pub(super) fn import(parts: &mut Parts, entry: &Entry) -> Result<Vec<Listing>, String> {
    let file: File = entry.json()?;
    for process in &file.processes {
        process.add_to(parts, entry);
    }
    Ok(file
        .processes
        .iter()
        .filter_map(Process::pc_samples)
        .collect())
}
