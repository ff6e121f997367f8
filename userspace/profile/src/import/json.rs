//! rocprofv3's `results.json`.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::agents;
use super::run::{Counted, Run};
use crate::input::Entry;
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
struct Records {
    kernel_dispatch: Vec<Record>,
    memory_copy: Vec<Record>,
    marker_api: Vec<Record>,
    hip_api: Vec<Call>,
    hsa_api: Vec<Call>,
    counter_collection: Vec<Collection>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strings {
    buffer_records: Value,
    marker_api: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Process {
    metadata: Value,
    agents: Vec<Value>,
    counters: Vec<Named>,
    strings: Strings,
    kernel_symbols: Vec<Symbol>,
    buffer_records: Records,
    callback_records: Records,
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Process>,
}

impl Record {
    fn times(&self) -> [u64; 2] {
        Some([self.start_timestamp, self.end_timestamp])
            .filter(|[start, end]| start <= end && *end <= i64::MAX as u64)
            .unwrap_or_default()
    }
}

fn process(run: &mut Run, entry: &Entry, process: &Process) {
    process.agents.iter().for_each(|agent| agents::add(run, entry, &agents::from_json(agent), &["id"]));
    let (pid, Process { strings, buffer_records: records, .. }) =
        (process.metadata["pid"].as_u64().unwrap_or(0) as u32, process);
    let symbols: HashMap<u64, &Symbol> =
        process.kernel_symbols.iter().map(|symbol| (symbol.kernel_id, symbol)).collect();
    let (unknown, mut gpus) = (Symbol::default(), HashMap::default());
    let mut dispatch = |run: &mut Run, record: &Record, tid| {
        let (info, [start_ns, end_ns]) = (&record.dispatch_info, record.times());
        let symbol = symbols.get(&info.kernel_id).copied().unwrap_or(&unknown);
        let launch = Launch {
            name: match [&symbol.formatted_kernel_name, &symbol.kernel_name]
                .into_iter()
                .find(|name| !name.is_empty())
            {
                Some(name) => run.profile.names.add(name),
                None => run.profile.names.add(&format!("kernel {}", info.kernel_id)),
            },
            gpu: *gpus.entry(info.agent_id.handle).or_insert_with(|| run.agent(entry, info.agent_id.handle)),
            queue: info.queue_id.handle as u32,
            pid,
            tid,
            workgroup: [info.workgroup_size.x, info.workgroup_size.y, info.workgroup_size.z],
            lds_bytes: info.group_segment_size,
            scratch_bytes: info.private_segment_size,
            vgpr: symbol.arch_vgpr_count,
            agpr: symbol.accum_vgpr_count,
            sgpr: symbol.sgpr_count,
            wave: None,
        };
        let (id, correlation, grid) = (
            info.dispatch_id as u32,
            record.correlation_id.internal as u32,
            [info.grid_size.x, info.grid_size.y, info.grid_size.z],
        );
        Dispatch { start_ns, end_ns, launch: run.profile.add_launch(launch), id, correlation, grid }
    };
    let first = run.profile.dispatches.len();
    for record in &records.kernel_dispatch {
        let dispatch = dispatch(run, record, record.thread_id);
        run.profile.add_dispatch(dispatch, None);
    }
    run.drop_if_repeated(first);

    let (names, pass): (HashMap<u64, &str>, _) = (
        process.counters.iter().map(|counter| (counter.id.handle, counter.name.as_str())).collect(),
        run.new_pass(),
    );
    let counted = process.callback_records.counter_collection.iter().map(|collection| {
        let values = collection
            .records
            .iter()
            .filter_map(|one| Some((run.counter(names.get(&one.counter_id.handle)?, pass), one.value)))
            .collect();
        Counted { values, dispatch: dispatch(run, &collection.dispatch_data, collection.thread_id) }
    });
    let counted: Vec<Counted> = counted.collect();
    if !counted.is_empty() {
        run.join(counted, true);
    }

    let operation = |record: &Record| {
        strings.buffer_records[record.kind]["operations"][record.operation].as_str().unwrap_or("unknown")
    };
    records
        .memory_copy
        .iter()
        .for_each(|record| run.add_transfer(operation(record), record.times(), record.bytes));
    let messages: HashMap<u64, &str> = strings
        .marker_api
        .iter()
        .filter_map(|pair| pair["key"].as_u64().zip(pair["value"].as_str()))
        .collect();
    for record in &records.marker_api {
        let (domain, number) = (
            strings.buffer_records[record.kind]["kind"].as_str().unwrap_or("MARKER_CORE"),
            record.correlation_id.internal,
        );
        run.add_call(
            domain,
            messages.get(&number).copied().unwrap_or(operation(record)),
            [pid, record.thread_id, number as u32],
            record.times(),
        );
    }
    for call in records.hip_api.iter().chain(&records.hsa_api) {
        run.add_call(
            "",
            "",
            [pid, call.thread_id, call.correlation_id.internal as u32],
            [call.start_timestamp; 2],
        );
    }
}

pub(super) fn import(run: &mut Run, entry: &Entry) -> Result<(), String> {
    entry.json::<File>()?.processes.iter().for_each(|one| process(run, entry, one));
    Ok(())
}
