//! The members of `results.json` that are read, under rocprofv3's own names. Any may be missing.

use serde::Deserialize;
use serde_json::Value;

/// The one member of the whole file, which lists the processes.
pub(super) const PROCESSES: &str = "rocprofiler-sdk-tool";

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
    pub(super) marker_api: Vec<MarkerMessage>,
    pub(super) pc_sample_instructions: Vec<String>,
    /// The place in the source of each of those instructions.
    pub(super) pc_sample_comments: Vec<String>,
}

/// The message of a call of ROCTx.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MarkerMessage {
    /// The call's correlation id.
    pub(super) key: Option<u64>,
    pub(super) value: Option<String>,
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

/// A dispatch, a copy or a call.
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
    pub(super) src_agent_id: Option<Handle>,
    pub(super) dst_agent_id: Option<Handle>,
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

#[derive(Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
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
