//! rocprofv3's `results.json`, which has all that was collected of each process: its GPUs,
//! dispatches, counters, copies, calls, PC samples and streaming counters.

mod schema;
mod spm;

use std::collections::BTreeMap;

use foldhash::HashMap;
use gpmu_sqtt::Pc;

use self::schema::{KernelSymbol, PcSample, Process, Records, ResultsJson, Strings, TimedRecord};
use crate::error::ReadError;
use crate::import::agents::{Agent, Numbering, Properties};
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{ApiCall, CounterValue, LaunchCall, Part, Parts, Source};
use crate::import::samples::{SampleHistogram, SampleSite, WaveActivity};
use crate::input::InputFile;
use crate::model::{Dispatch, Launch, MAX_NS, Name, Span};
use crate::trace::Listing;

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Signature(|file| {
        file.is_json() && file.head_contains("\"rocprofiler-sdk-tool\"")
    })],
    import,
    is_companion: None,
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let results: ResultsJson<Process> = file.parse_json()?;
    for process in results.processes {
        ProcessReader::new(&process).add_parts(&mut import.parts, file);
        if let Some(listing) = pc_samples(&process) {
            import.runs.add_pc_samples(file, listing);
        }
    }
    for capture in spm::read(file)? {
        import.runs.add_spm(file, capture);
    }
    Ok(())
}

/// Turns the records of one process into parts.
struct ProcessReader<'a> {
    process: &'a Process,
    pid: u32,
    /// The kernels, by their ids.
    symbols: BTreeMap<u64, &'a KernelSymbol>,
}

impl<'a> ProcessReader<'a> {
    fn new(process: &'a Process) -> Self {
        let symbols = process.kernel_symbols.iter();
        Self {
            process,
            pid: process.metadata["pid"].as_u64().unwrap_or(0) as u32,
            symbols: symbols.map(|symbol| (symbol.kernel_id, symbol)).collect(),
        }
    }

    /// Adds a part for the traces of the process, and another for its counters if it has any.
    fn add_parts(&self, parts: &mut Parts, file: &InputFile) {
        let records = &self.process.buffer_records;
        let mut trace = self.empty_part(file);
        for record in &records.kernel_dispatch {
            let dispatch = self.parse_dispatch(&mut trace, record, record.thread_id);
            trace.events.add_dispatch(dispatch, None);
        }
        self.add_copies(&mut trace);
        self.add_markers(&mut trace);
        for call in records.hip_api.iter().chain(&records.hsa_api) {
            trace.calls.push(LaunchCall {
                tid: call.thread_id,
                correlation: call.correlation_id.internal as u32,
                start_ns: call.start_timestamp,
            });
        }
        let unread = unread_records(records);
        if !unread.is_empty() {
            trace.warn(format!("these records are not read: {}", unread.join(", ")));
        }

        let mut counters = trace.empty_sibling();
        self.add_counters(&mut counters);
        parts.parts.push(trace);
        if !counters.values.is_empty() {
            parts.parts.push(counters);
        }
    }

    fn empty_part(&self, file: &InputFile) -> Part {
        let mut part = Part::new(file, Source::Json);
        part.numbering = Numbering::Handle;
        let host = self.process.metadata["node"]["hostname"].as_str();
        part.host = host.filter(|name| !name.is_empty()).map(String::from);
        for agent in &self.process.agents {
            let properties = Properties::from_json(agent);
            part.agents.extend(Agent::from_rocprofv3(&properties));
        }
        part
    }

    /// Makes the dispatch of a record, and adds its launch to the part.
    fn parse_dispatch(&self, part: &mut Part, record: &TimedRecord, tid: u32) -> Dispatch {
        let info = &record.dispatch_info;
        let unknown = KernelSymbol::default();
        let symbol = self.symbols.get(&info.kernel_id).copied();
        let symbol = symbol.unwrap_or(&unknown);
        let launch = Launch {
            name: add_kernel_name(part, info.kernel_id, symbol),
            gpu: part.gpu_index(info.agent_id.handle),
            queue: info.queue_id.handle as u32,
            pid: self.pid,
            tid,
            workgroup: info.workgroup_size.to_array(),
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
            launch: part.events.add_launch(launch),
            id: info.dispatch_id as u32,
            correlation: record.correlation_id.internal as u32,
            grid: info.grid_size.to_array(),
        }
    }

    fn add_counters(&self, part: &mut Part) {
        let mut names: HashMap<u64, &str> = HashMap::default();
        for counter in &self.process.counters {
            names.insert(counter.id.handle, &counter.name);
        }
        let mut columns: HashMap<u64, u32> = HashMap::default();
        for collection in &self.process.callback_records.counter_collection {
            let tid = collection.thread_id;
            let dispatch = self.parse_dispatch(part, &collection.dispatch_data, tid);
            let index = part.add_counted_dispatch(dispatch);
            for record in &collection.records {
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
                part.values[index].push(CounterValue { column, value });
            }
        }
    }

    fn add_copies(&self, part: &mut Part) {
        for record in &self.process.buffer_records.memory_copy {
            part.add_copy(self.operation_name(record), span(record), record.bytes);
        }
    }

    fn add_markers(&self, part: &mut Part) {
        let strings = &self.process.strings;
        let mut messages: HashMap<u64, &str> = HashMap::default();
        for pair in &strings.marker_api {
            messages.extend(pair["key"].as_u64().zip(pair["value"].as_str()));
        }
        for record in &self.process.buffer_records.marker_api {
            let domain = strings.buffer_records[record.kind]["kind"].as_str();
            let correlation = record.correlation_id.internal;
            let message = messages.get(&correlation).copied();
            part.add_call(ApiCall {
                domain: domain.unwrap_or("MARKER_CORE"),
                name: message.unwrap_or_else(|| self.operation_name(record)),
                pid: self.pid,
                tid: record.thread_id,
                correlation: correlation as u32,
                span: span(record),
            });
        }
    }

    fn operation_name(&self, record: &TimedRecord) -> &'a str {
        let kind = &self.process.strings.buffer_records[record.kind];
        let name = kind["operations"][record.operation].as_str();
        name.unwrap_or("unknown")
    }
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

fn span(record: &TimedRecord) -> Span {
    Span {
        start_ns: record.start_timestamp.min(MAX_NS),
        end_ns: record.end_timestamp.min(MAX_NS),
    }
}

/// Says how many records there are of each kind that is not read.
fn unread_records(records: &Records) -> Vec<String> {
    let counts = [
        ("rccl_api", records.rccl_api.len()),
        ("memory_allocation", records.memory_allocation.len()),
        ("scratch_memory", records.scratch_memory.len()),
        ("rocdecode_api", records.rocdecode_api.len()),
        ("rocjpeg_api", records.rocjpeg_api.len()),
        ("kfd", records.kfd.len()),
    ];
    counts
        .into_iter()
        .filter(|&(_, count)| count > 0)
        .map(|(kind, count)| format!("{count} of {kind}"))
        .collect()
}

fn pc_samples(process: &Process) -> Option<Listing> {
    let host_trap = &process.buffer_records.pc_sample_host_trap;
    let stochastic = &process.buffer_records.pc_sample_stochastic;
    let mut histogram = SampleHistogram::default();
    for sample in host_trap.iter().chain(stochastic) {
        let wave = &sample.record;
        let issued_as_number = wave.wave_issued.as_u64().map(|issued| issued != 0);
        let activity = match wave.wave_issued.as_bool().or(issued_as_number) {
            None => WaveActivity::Unknown,
            Some(true) => WaveActivity::Issued,
            Some(false) => WaveActivity::Stalled(&wave.snapshot.stall_reason),
        };
        histogram.add(sample_site(sample, &process.strings), activity);
    }
    histogram.into_listing()
}

fn sample_site(sample: &PcSample, strings: &Strings) -> SampleSite {
    let index = usize::try_from(sample.inst_index).ok();
    let look_up = |texts: &[String]| texts.get(index?).cloned();
    SampleSite {
        pc: Some(Pc {
            object: sample.record.pc.code_object_id,
            vaddr: sample.record.pc.code_object_offset,
        }),
        text: look_up(&strings.pc_sample_instructions).unwrap_or_default(),
        source: look_up(&strings.pc_sample_comments).unwrap_or_default(),
    }
}
