//! rocprofv3's `results.json`, which has all that was collected of each process: its GPUs,
//! dispatches, counters, copies, calls, PC samples and streaming counters.

mod process;
mod schema;
mod spm;

use std::mem::take;

use foldhash::HashMap;
use gpmu_sqtt::Pc;

use self::process::{Dispatches, LaunchIds, Operation, Process, Results, SampleKind};
use self::schema::{KernelSymbol, Strings};
use crate::error::ReadError;
use crate::import::agents::{Agent, Numbering, Properties};
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{ApiCall, CopyRecord, CounterValue, Part, Parts, Source};
use crate::import::samples::{SampleHistogram, SampleSite, WaveActivity};
use crate::input::InputFile;
use crate::model::{Launch, Name};
use crate::trace::Listing;

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Signature(|file| {
        file.is_json() && file.head_contains("\"rocprofiler-sdk-tool\"")
    })],
    import,
    is_companion: None,
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let mut results = Results::default();
    let outcome = file.stream_json(&mut results);
    let mut has_streaming_counters = false;
    for process in results.processes {
        has_streaming_counters |= process.records.callbacks.has_streaming_counters;
        if let Some(listing) = pc_samples(&process) {
            import.runs.add_pc_samples(file, listing);
        }
        add_parts(process, &mut import.parts, file);
    }
    outcome?;
    if has_streaming_counters {
        for capture in spm::read(file)? {
            import.runs.add_spm(file, capture);
        }
    }
    Ok(())
}

/// Adds a part for the traces of a process, and another for its counters if it has any.
fn add_parts(mut process: Process, parts: &mut Parts, file: &InputFile) {
    let mut trace = empty_part(&process, file);
    let traced = take(&mut process.records.traced);
    add_dispatches(&process, traced, &mut trace);
    for copy in &process.records.copies {
        trace.add_copy(CopyRecord {
            direction: operation_name(&process.strings, &copy.operation),
            span: copy.operation.span,
            bytes: copy.bytes,
            source: copy.source,
            destination: copy.destination,
            tid: copy.operation.tid,
            correlation: copy.operation.correlation as u32,
            launched_ns: None,
        });
    }
    add_markers(&process, &mut trace);
    add_calls(&mut process, &mut trace);
    let unread = process.records.unread();
    if !unread.is_empty() {
        trace.warn(format!("these records are not read: {}", unread.join(", ")));
    }

    let mut counters = trace.empty_sibling();
    let counted = take(&mut process.records.callbacks.counted);
    add_dispatches(&process, counted, &mut counters);
    add_counters(process, &mut counters);
    parts.parts.push(trace);
    if !counters.values.is_empty() {
        parts.parts.push(counters);
    }
}

fn pid_of(process: &Process) -> u32 {
    process.metadata["pid"].as_u64().unwrap_or(0) as u32
}

fn empty_part(process: &Process, file: &InputFile) -> Part {
    let mut part = Part::new(file, Source::Json);
    part.numbering = Numbering::Handle;
    let host = process.metadata["node"]["hostname"].as_str();
    part.host = host.filter(|name| !name.is_empty()).map(String::from);
    for agent in &process.agents {
        let properties = Properties::from_json(agent);
        part.agents.extend(Agent::from_rocprofv3(&properties));
    }
    part
}

/// Gives a part that has no dispatches yet those of a process.
fn add_dispatches(process: &Process, mut gathered: Dispatches, part: &mut Part) {
    let mut launches = Vec::new();
    for ids in &gathered.launches {
        launches.push(add_launch(process, ids, part));
    }
    for dispatch in &mut gathered.dispatches {
        dispatch.launch = launches[dispatch.launch as usize];
    }
    part.events.dispatches = gathered.dispatches;
}

fn add_launch(process: &Process, ids: &LaunchIds, part: &mut Part) -> u32 {
    let unknown = KernelSymbol::default();
    let symbol = process.symbols.get(&ids.kernel).unwrap_or(&unknown);
    let launch = Launch {
        name: add_kernel_name(part, ids.kernel, symbol),
        gpu: part.gpu_index(ids.agent),
        queue: ids.queue,
        pid: pid_of(process),
        tid: ids.tid,
        workgroup: ids.workgroup,
        lds_bytes: ids.lds_bytes,
        scratch_bytes: ids.scratch_bytes,
        vgpr: symbol.arch_vgpr_count,
        agpr: symbol.accum_vgpr_count,
        sgpr: symbol.sgpr_count,
        wave: None,
    };
    part.events.add_launch(launch)
}

fn add_kernel_name(part: &mut Part, kernel_id: u64, symbol: &KernelSymbol) -> Name {
    let names = &mut part.events.names;
    if !symbol.formatted_kernel_name.is_empty() {
        names.add(&symbol.formatted_kernel_name)
    } else if !symbol.kernel_name.is_empty() {
        names.add(&symbol.kernel_name)
    } else {
        names.add(&format!("kernel {kernel_id}"))
    }
}

fn add_counters(process: Process, part: &mut Part) {
    let mut names: HashMap<u64, &str> = HashMap::default();
    for counter in &process.counters {
        names.insert(counter.id.handle, &counter.name);
    }
    let mut columns: HashMap<u64, u32> = HashMap::default();
    for records in process.records.callbacks.values {
        let mut values = Vec::with_capacity(records.len());
        for record in records {
            let id = record.counter_id.handle;
            let Some(name) = names.get(&id) else {
                part.warn(format_args!(
                    "the values of counter {id} are left out, as the file does not name it"
                ));
                continue;
            };
            let column = columns.entry(id);
            let column = *column.or_insert_with(|| part.counter_column(name));
            let value = record.value;
            values.push(CounterValue { column, value });
        }
        part.values.push(values);
    }
}

fn add_calls(process: &mut Process, part: &mut Part) {
    let pid = pid_of(process);
    for (api, calls) in take(&mut process.records.calls) {
        for call in calls {
            part.add_call(ApiCall {
                domain: &api,
                name: operation_name(&process.strings, &call),
                pid,
                tid: call.tid,
                correlation: call.correlation as u32,
                span: call.span,
            });
        }
    }
}

fn add_markers(process: &Process, part: &mut Part) {
    let strings = &process.strings;
    let mut messages: HashMap<u64, &str> = HashMap::default();
    for message in &strings.marker_api {
        messages.extend(message.key.zip(message.value.as_deref()));
    }
    let pid = pid_of(process);
    for marker in &process.records.markers {
        let domain = strings.buffer_records[usize::from(marker.kind)]["kind"].as_str();
        let message = messages.get(&marker.correlation).copied();
        part.add_call(ApiCall {
            domain: domain.unwrap_or("MARKER_CORE"),
            name: message.unwrap_or_else(|| operation_name(strings, marker)),
            pid,
            tid: marker.tid,
            correlation: marker.correlation as u32,
            span: marker.span,
        });
    }
}

fn operation_name<'a>(strings: &'a Strings, record: &Operation) -> &'a str {
    let kind = &strings.buffer_records[usize::from(record.kind)];
    let name = kind["operations"][usize::from(record.operation)].as_str();
    name.unwrap_or("unknown")
}

fn pc_samples(process: &Process) -> Option<Listing> {
    let mut histogram = SampleHistogram::default();
    for (kind, &count) in &process.records.pc_samples {
        let activity = match kind.issued {
            None => WaveActivity::Unknown,
            Some(true) => WaveActivity::Issued,
            Some(false) => WaveActivity::Stalled(&kind.stall_reason),
        };
        histogram.add(sample_site(kind, &process.strings), activity, count);
    }
    histogram.into_listing()
}

fn sample_site(kind: &SampleKind, strings: &Strings) -> SampleSite {
    let index = usize::try_from(kind.instruction).ok();
    let look_up = |texts: &[String]| texts.get(index?).cloned();
    SampleSite {
        pc: Some(Pc {
            object: kind.address.code_object_id,
            vaddr: kind.address.code_object_offset,
        }),
        text: look_up(&strings.pc_sample_instructions).unwrap_or_default(),
        source: look_up(&strings.pc_sample_comments).unwrap_or_default(),
    }
}
