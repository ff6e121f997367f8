//! Gathers what `results.json` says of each process, as the file is read.
//!
//! A file can have millions of records, of 500 bytes each. Each is reduced at once to what the
//! profile needs. The members may come in any order, so the names that a record refers to are
//! looked up only afterwards.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::de::{IgnoredAny, MapAccess};
use serde_json::Value;

use super::schema::{
    CounterCollection, CounterName, CounterRecord, KernelSymbol, PROCESSES, PcSample,
    SampledAddress, Strings, TimedRecord,
};
use crate::json::{Members, Object, for_each_item, read_objects, skip};
use crate::model::{Dispatch, MAX_NS, Span};

/// The lists of records that are not read, and only counted.
const UNREAD_RECORDS: [&str; 5] = [
    "memory_allocation",
    "scratch_memory",
    "rocdecode_api",
    "rocjpeg_api",
    "kfd",
];

/// The whole file.
#[derive(Default)]
pub(super) struct Results {
    pub(super) processes: Vec<Process>,
}

impl Members for Results {
    fn read<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match name {
            PROCESSES => read_objects(map, &mut self.processes),
            _ => skip(map),
        }
    }
}

#[derive(Default)]
pub(super) struct Process {
    pub(super) metadata: Value,
    pub(super) agents: Vec<Value>,
    pub(super) counters: Vec<CounterName>,
    pub(super) strings: Strings,
    /// The kernels, by their ids.
    pub(super) symbols: BTreeMap<u64, KernelSymbol>,
    pub(super) records: Records,
}

impl Members for Process {
    fn read<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match name {
            "metadata" => self.metadata = map.next_value()?,
            "strings" => self.strings = map.next_value()?,
            "agents" => for_each_item(map, |agent| self.agents.push(agent))?,
            "counters" => for_each_item(map, |counter| self.counters.push(counter))?,
            "kernel_symbols" => for_each_item(map, |symbol: KernelSymbol| {
                self.symbols.insert(symbol.kernel_id, symbol);
            })?,
            "buffer_records" => map.next_value_seed(Object(&mut self.records))?,
            "callback_records" => map.next_value_seed(Object(&mut self.records.callbacks))?,
            _ => skip(map)?,
        }
        Ok(())
    }
}

/// What dispatches have in common, with the ids that the file has for their kernel and their GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct LaunchIds {
    pub(super) kernel: u64,
    pub(super) agent: u64,
    pub(super) queue: u32,
    pub(super) tid: u32,
    pub(super) workgroup: [u32; 3],
    pub(super) lds_bytes: Option<u32>,
    pub(super) scratch_bytes: Option<u32>,
}

/// Dispatches, each of which has an index into `launches` as its launch.
#[derive(Default)]
pub(super) struct Dispatches {
    pub(super) dispatches: Vec<Dispatch>,
    pub(super) launches: Vec<LaunchIds>,
    index_of_launch: HashMap<LaunchIds, u32>,
}

impl Dispatches {
    fn add(&mut self, record: &TimedRecord, tid: u32) {
        let info = &record.dispatch_info;
        let ids = LaunchIds {
            kernel: info.kernel_id,
            agent: info.agent_id.handle,
            queue: info.queue_id.handle as u32,
            tid,
            workgroup: info.workgroup_size.to_array(),
            lds_bytes: info.group_segment_size,
            scratch_bytes: info.private_segment_size,
        };
        let launch = *self.index_of_launch.entry(ids).or_insert_with(|| {
            self.launches.push(ids);
            self.launches.len() as u32 - 1
        });
        self.dispatches.push(Dispatch {
            start_ns: record.start_timestamp,
            end_ns: record.end_timestamp,
            launch,
            id: info.dispatch_id as u32,
            correlation: record.correlation_id.internal as u32,
            grid: info.grid_size.to_array(),
        });
    }
}

/// A call, or what a copy has in common with one.
pub(super) struct Operation {
    /// An index into [`Strings::buffer_records`], and one into the operations of that kind.
    pub(super) kind: u16,
    pub(super) operation: u16,
    pub(super) tid: u32,
    pub(super) correlation: u64,
    pub(super) span: Span,
}

impl From<&TimedRecord> for Operation {
    fn from(record: &TimedRecord) -> Self {
        Self {
            kind: record.kind.try_into().unwrap_or(u16::MAX),
            operation: record.operation.try_into().unwrap_or(u16::MAX),
            tid: record.thread_id,
            correlation: record.correlation_id.internal,
            span: Span {
                start_ns: record.start_timestamp.min(MAX_NS),
                end_ns: record.end_timestamp.min(MAX_NS),
            },
        }
    }
}

pub(super) struct MemoryCopy {
    pub(super) operation: Operation,
    pub(super) bytes: Option<u64>,
    /// The handles of the two agents.
    pub(super) source: Option<u64>,
    pub(super) destination: Option<u64>,
}

impl From<TimedRecord> for MemoryCopy {
    fn from(record: TimedRecord) -> Self {
        Self {
            operation: Operation::from(&record),
            bytes: record.bytes,
            source: record.src_agent_id.map(|agent| agent.handle),
            destination: record.dst_agent_id.map(|agent| agent.handle),
        }
    }
}

/// What PC samples have in common that are counted together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SampleKind {
    pub(super) address: SampledAddress,
    /// An index into [`Strings::pc_sample_instructions`], or -1.
    pub(super) instruction: i64,
    /// Whether the wave issued. Only stochastic sampling tells.
    pub(super) issued: Option<bool>,
    pub(super) stall_reason: String,
}

impl From<PcSample> for SampleKind {
    fn from(sample: PcSample) -> Self {
        let wave = sample.record;
        let issued_as_number = wave.wave_issued.as_u64().map(|issued| issued != 0);
        Self {
            address: wave.pc,
            instruction: sample.inst_index,
            issued: wave.wave_issued.as_bool().or(issued_as_number),
            stall_reason: wave.snapshot.stall_reason,
        }
    }
}

/// The member `buffer_records`.
#[derive(Default)]
pub(super) struct Records {
    pub(super) traced: Dispatches,
    pub(super) copies: Vec<MemoryCopy>,
    pub(super) markers: Vec<Operation>,
    /// The calls of each API, under the name of its list.
    pub(super) calls: BTreeMap<String, Vec<Operation>>,
    pub(super) pc_samples: BTreeMap<SampleKind, u64>,
    /// The length of each of the [`UNREAD_RECORDS`].
    unread: [u64; UNREAD_RECORDS.len()],
    pub(super) callbacks: Callbacks,
}

impl Records {
    /// Says how many records there are of each kind that is not read.
    pub(super) fn unread(&self) -> Vec<String> {
        let counts = UNREAD_RECORDS.iter().zip(self.unread);
        counts
            .filter(|&(_, count)| count > 0)
            .map(|(kind, count)| format!("{count} of {kind}"))
            .collect()
    }
}

impl Members for Records {
    fn read<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match name {
            "kernel_dispatch" => for_each_item(map, |record: TimedRecord| {
                self.traced.add(&record, record.thread_id);
            }),
            "memory_copy" => for_each_item(map, |copy: TimedRecord| self.copies.push(copy.into())),
            "marker_api" => for_each_item(map, |call: TimedRecord| {
                self.markers.push(Operation::from(&call));
            }),
            "hip_api" | "hsa_api" | "rccl_api" => {
                let calls = self.calls.entry(name.into()).or_default();
                for_each_item(map, |call: TimedRecord| calls.push(Operation::from(&call)))
            }
            "pc_sample_host_trap" | "pc_sample_stochastic" => {
                for_each_item(map, |sample: PcSample| {
                    *self.pc_samples.entry(sample.into()).or_default() += 1;
                })
            }
            _ => match UNREAD_RECORDS.iter().position(|&kind| kind == name) {
                Some(kind) => for_each_item(map, |_: IgnoredAny| self.unread[kind] += 1),
                None => skip(map),
            },
        }
    }
}

/// The member `callback_records`.
#[derive(Default)]
pub(super) struct Callbacks {
    pub(super) counted: Dispatches,
    /// The counters of each of those dispatches.
    pub(super) values: Vec<Vec<CounterRecord>>,
    pub(super) has_streaming_counters: bool,
}

impl Members for Callbacks {
    fn read<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error> {
        match name {
            "counter_collection" => for_each_item(map, |collection: CounterCollection| {
                let tid = collection.thread_id;
                self.counted.add(&collection.dispatch_data, tid);
                self.values.push(sum_instances(collection.records));
            }),
            "spm_counter_collection" => {
                for_each_item(map, |_: IgnoredAny| self.has_streaming_counters = true)
            }
            _ => skip(map),
        }
    }
}

/// Adds up the instances of each counter, which follow each other and can be hundreds.
fn sum_instances(mut records: Vec<CounterRecord>) -> Vec<CounterRecord> {
    records.dedup_by(|instance, first| {
        let is_same_counter = instance.counter_id == first.counter_id;
        if is_same_counter {
            first.value += instance.value;
        }
        is_same_counter
    });
    records.shrink_to_fit();
    records
}
