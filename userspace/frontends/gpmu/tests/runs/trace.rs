//! Writes made-up traces in the format of PyTorch's profiler. Times are in microseconds.

use std::ops::Range;

use serde_json::{Value, json};

use crate::common::Tree;

pub const GEMM: &str = "Cijk_Ailk_Bljk_BBS_MT128x128x32";
pub const ALL_REDUCE: &str = "ncclDevKernel_Generic";
pub const ADD: &str = "elementwise_add";
pub const NORM: &str = "rms_norm";

/// The time 0 of a test is this time of the trace.
const ORIGIN_US: u64 = 1_000_000;
const PROCESS: u32 = 40;
/// Work is launched so long before it starts, by a call of this length.
const LAUNCH_LATENCY_US: u64 = 5;
const LAUNCH_US: u64 = 2;

#[derive(Clone, Default)]
pub struct Trace {
    events: Vec<Value>,
    /// How far this trace's clock is ahead of the others'.
    pub clock_offset_us: u64,
    pub rank: Option<u32>,
}

impl Trace {
    /// Makes a trace of kernels with these durations, each after a gap.
    pub fn of_kernels<'a>(kernels: impl IntoIterator<Item = (&'a str, u64)>, gap_us: u64) -> Self {
        let mut trace = Self::default();
        let mut now = 0;
        for (name, duration_us) in kernels {
            now += gap_us;
            trace.kernel(name, now..now + duration_us);
            now += duration_us;
        }
        trace
    }

    fn add(&mut self, category: &str, name: &str, time: Range<u64>, arguments: Value) {
        self.add_from_origin(category, name, shifted(time), arguments);
    }

    fn add_from_origin(&mut self, category: &str, name: &str, time: Range<u64>, arguments: Value) {
        self.events.push(json!({
            "ph": "X", "cat": category, "name": name, "pid": PROCESS, "tid": PROCESS,
            "ts": time.start + self.clock_offset_us, "dur": time.end - time.start,
            "args": arguments,
        }));
    }

    /// Adds a call of HIP, and returns the id by which work refers to it.
    pub fn call(&mut self, name: &str, time: Range<u64>) -> usize {
        self.call_from_origin(name, shifted(time))
    }

    fn call_from_origin(&mut self, name: &str, time: Range<u64>) -> usize {
        let id = self.events.len() + 1;
        let arguments = json!({"correlation": id, "grid": [1216, 1, 1], "block": [256, 1, 1]});
        self.add_from_origin("cuda_runtime", name, time, arguments);
        id
    }

    fn launch_before(&mut self, name: &str, time: &Range<u64>) -> usize {
        let start = ORIGIN_US + time.start - LAUNCH_LATENCY_US;
        self.call_from_origin(name, start..start + LAUNCH_US)
    }

    /// Adds a kernel that the call with this id launched.
    pub fn kernel_of(&mut self, call: usize, name: &str, time: Range<u64>) {
        let arguments = json!({"device": 0, "stream": 1, "correlation": call});
        self.add("kernel", name, time, arguments);
    }

    /// Adds a kernel, and its launch just before it.
    pub fn kernel(&mut self, name: &str, time: Range<u64>) {
        let call = self.launch_before("hipLaunchKernel", &time);
        self.kernel_of(call, name, time);
    }

    /// Adds an all-reduce among these ranks, on a stream of its own.
    pub fn all_reduce(&mut self, ranks: &str, time: Range<u64>) {
        let call = self.launch_before("hipLaunchKernel", &time);
        let arguments = json!({
            "device": 0, "stream": 2, "correlation": call, "Collective name": "allreduce",
            "Process Group Name": "0", "Process Group Ranks": ranks,
        });
        self.add("kernel", ALL_REDUCE, time, arguments);
    }

    pub fn copy(&mut self, time: Range<u64>) {
        let call = self.launch_before("hipMemcpyAsync", &time);
        let arguments = json!({"device": 0, "stream": 3, "correlation": call, "bytes": 4096});
        self.add("gpu_memcpy", "Memcpy HtoD", time, arguments);
    }

    /// Adds an operator on tensors of bf16 with these sizes.
    pub fn operator(&mut self, name: &str, sizes: &[&[u64]], time: Range<u64>) {
        let types = vec!["c10::BFloat16"; sizes.len()];
        let arguments = json!({"Input Dims": sizes, "Input type": types});
        self.add("cpu_op", name, time, arguments);
    }

    pub fn annotation(&mut self, name: &str, time: Range<u64>) {
        self.add("user_annotation", name, time, json!({}));
    }

    /// Returns the file, whose first event is on line 2, and each later one on the next.
    pub fn text(&self) -> String {
        let gpu = json!({
            "name": "AMD Instinct MI300X", "computeMajor": 9, "computeMinor": 4, "numSms": 304,
            "warpSize": 64,
        });
        let job = json!({"rank": self.rank});
        let events = Vec::from_iter(self.events.iter().map(Value::to_string)).join(",\n");
        format!(
            "{{\"deviceProperties\": [{gpu}], \"distributedInfo\": {job}, \"traceEvents\": [\n\
             {events}\n]}}\n"
        )
    }

    /// Writes the file, and returns its path.
    pub fn save(&self, tree: &Tree, name: &str) -> String {
        tree.write(name, self.text());
        tree.at(name)
    }
}

fn shifted(time: Range<u64>) -> Range<u64> {
    ORIGIN_US + time.start..ORIGIN_US + time.end
}
