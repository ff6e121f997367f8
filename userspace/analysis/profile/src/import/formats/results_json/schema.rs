//! The members of `results.json` that are read, under rocprofv3's own names. Any may be missing.

use serde::de::{DeserializeOwned, Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// The whole file. `P` is the part of each process that is wanted.
#[derive(Deserialize)]
pub(super) struct ResultsJson<P> {
    #[serde(rename = "rocprofiler-sdk-tool")]
    pub(super) processes: Vec<P>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Process {
    pub(super) metadata: Value,
    #[serde(deserialize_with = "list")]
    pub(super) agents: Vec<Value>,
    #[serde(deserialize_with = "list")]
    pub(super) counters: Vec<CounterName>,
    pub(super) strings: Strings,
    #[serde(deserialize_with = "list")]
    pub(super) kernel_symbols: Vec<KernelSymbol>,
    pub(super) buffer_records: Records,
    pub(super) callback_records: Records,
}

/// Parses a list that may have been emptied to `{}`.
fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<Vec<T>, D::Error> {
    match Value::deserialize(from)? {
        Value::Object(members) if members.is_empty() => Ok(Vec::new()),
        items => serde_json::from_value(items).map_err(D::Error::custom),
    }
}

/// The id of an agent, a queue or a counter.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(default)]
pub(super) struct Handle {
    pub(super) handle: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CounterName {
    pub(super) id: Handle,
    pub(super) name: String,
}

/// The texts that records refer to by number.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Strings {
    /// For each kind of record, its name as `kind`, and the names of its `operations`.
    pub(super) buffer_records: Value,
    /// The messages of ROCTx. Each has a correlation id as `key`, and the text as `value`.
    pub(super) marker_api: Vec<Value>,
    pub(super) pc_sample_instructions: Vec<String>,
    /// The place in the source of each of those instructions.
    pub(super) pc_sample_comments: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KernelSymbol {
    pub(super) kernel_id: u64,
    pub(super) kernel_name: String,
    pub(super) formatted_kernel_name: String,
    pub(super) arch_vgpr_count: Option<u32>,
    pub(super) accum_vgpr_count: Option<u32>,
    pub(super) sgpr_count: Option<u32>,
}

/// A list that is not read. Only its length is kept, which takes no memory.
type UnreadRecords = Vec<IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Records {
    pub(super) kernel_dispatch: Vec<TimedRecord>,
    pub(super) memory_copy: Vec<TimedRecord>,
    pub(super) marker_api: Vec<TimedRecord>,
    pub(super) hip_api: Vec<CallRecord>,
    pub(super) hsa_api: Vec<CallRecord>,
    pub(super) counter_collection: Vec<CounterCollection>,
    pub(super) pc_sample_host_trap: Vec<PcSample>,
    pub(super) pc_sample_stochastic: Vec<PcSample>,
    pub(super) rccl_api: UnreadRecords,
    pub(super) memory_allocation: UnreadRecords,
    pub(super) scratch_memory: UnreadRecords,
    pub(super) rocdecode_api: UnreadRecords,
    pub(super) rocjpeg_api: UnreadRecords,
    pub(super) kfd: UnreadRecords,
}

/// A dispatch, a copy or a call of ROCTx.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TimedRecord {
    /// An index into [`Strings::buffer_records`].
    pub(super) kind: usize,
    /// An index into the operations of that kind.
    pub(super) operation: usize,
    pub(super) thread_id: u32,
    pub(super) correlation_id: Correlation,
    pub(super) start_timestamp: u64,
    pub(super) end_timestamp: u64,
    pub(super) dispatch_info: DispatchInfo,
    pub(super) bytes: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CallRecord {
    pub(super) thread_id: u32,
    pub(super) correlation_id: Correlation,
    pub(super) start_timestamp: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Correlation {
    pub(super) internal: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct DispatchInfo {
    pub(super) agent_id: Handle,
    pub(super) queue_id: Handle,
    pub(super) kernel_id: u64,
    pub(super) dispatch_id: u64,
    pub(super) private_segment_size: Option<u32>,
    pub(super) group_segment_size: Option<u32>,
    pub(super) workgroup_size: Dimensions,
    pub(super) grid_size: Dimensions,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct Dimensions {
    x: u32,
    y: u32,
    z: u32,
}

impl Dimensions {
    pub(super) fn to_array(self) -> [u32; 3] {
        [self.x, self.y, self.z]
    }
}

/// The counters of one dispatch.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CounterCollection {
    pub(super) dispatch_data: TimedRecord,
    pub(super) thread_id: u32,
    pub(super) records: Vec<CounterRecord>,
}

/// The value of one instance of a counter.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CounterRecord {
    pub(super) counter_id: Handle,
    pub(super) value: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PcSample {
    pub(super) record: SampledWave,
    /// An index into [`Strings::pc_sample_instructions`], or -1.
    pub(super) inst_index: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SampledWave {
    pub(super) pc: SampledAddress,
    /// A number or a truth value. Only stochastic sampling gives it.
    pub(super) wave_issued: Value,
    pub(super) snapshot: WaveSnapshot,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SampledAddress {
    pub(super) code_object_id: u64,
    pub(super) code_object_offset: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WaveSnapshot {
    pub(super) stall_reason: String,
}
