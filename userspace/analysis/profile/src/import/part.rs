//! A part: what one file says of one process, before it is merged with the other files of an input.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashMap;

use super::agents::{Agent, Numbering};
use super::producer::Producer;
use crate::calls::{Api, Call, HostFunction, starts_with_ignoring_case};
use crate::input::InputFile;
use crate::model::{CopyOrigin, Dispatch, MAX_NS, Scope, Span, Transfer};
use crate::profile::Profile;

/// Nothing runs for a minute from the very start of its clock; its start was not recorded.
const MAX_DURATION_FROM_ZERO_NS: u64 = 60_000_000_000;
/// A recording cannot hold a larger size, because SQLite's integers are signed.
const MAX_BYTES: u64 = i64::MAX as u64;
/// The last of so many GPUs in one file stands for all later ones.
const MAX_GPUS: usize = 4096;
/// The indices of a counter such as `TCC_HIT[1][3]` are the digits of one number in this base.
const CHANNEL_BASE: u32 = 1024;

/// The form in which a file gives a counter. Where it gives several, the first here is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum CounterForm {
    /// The sum over all instances, as in `TCC_HIT_sum`.
    Sum,
    /// The name alone, as in `TCC_HIT`, which is also the sum.
    Plain,
    /// One instance, as in `TCC_HIT[3]`.
    Channel(u32),
}

/// A counter in one of its forms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CounterColumn {
    /// The counter's name in the model: in lower case, and without `_sum`.
    pub(super) name: String,
    pub(super) form: CounterForm,
}

impl CounterColumn {
    fn parse(written: &str) -> Self {
        let written = written.trim().to_lowercase();
        if let Some((name, indices)) = written.split_once('[') {
            return Self {
                name: name.trim_end_matches("_sum").into(),
                form: CounterForm::Channel(channel_number(indices)),
            };
        }
        match written.strip_suffix("_sum") {
            Some(name) => Self {
                name: name.into(),
                form: CounterForm::Sum,
            },
            None => Self {
                name: written,
                form: CounterForm::Plain,
            },
        }
    }
}

fn channel_number(indices: &str) -> u32 {
    let mut channel = 0u32;
    for digits in indices.split(|character: char| !character.is_ascii_digit()) {
        if let Ok(index) = digits.parse() {
            channel = channel.wrapping_mul(CHANNEL_BASE).wrapping_add(index);
        }
    }
    channel
}

/// The value of one [`CounterColumn`] for one dispatch.
#[derive(Clone, Copy, Debug)]
pub(super) struct CounterValue {
    /// An index into the columns of the part or, once that is merged, of the whole input.
    pub(super) column: u32,
    pub(super) value: f64,
}

/// A call of an API, as a file gives it.
pub(super) struct ApiCall<'a> {
    /// The API, such as `HIP_RUNTIME_API` or `MARKER_CORE_API`.
    pub(super) domain: &'a str,
    /// The function, or for ROCTx the message.
    pub(super) name: &'a str,
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) correlation: u32,
    pub(super) span: Span,
}

/// A memory copy or a fill, as a file gives it.
#[derive(Default)]
pub(super) struct CopyRecord<'a> {
    /// The direction, such as `host_to_device`, or as rocprofv3 spells that.
    pub(super) direction: &'a str,
    pub(super) span: Span,
    pub(super) bytes: Option<u64>,
    /// The numbers by which the file calls the two agents.
    pub(super) source: Option<u64>,
    pub(super) destination: Option<u64>,
    pub(super) tid: u32,
    pub(super) correlation: u32,
    pub(super) launched_ns: Option<u64>,
}

/// The kind of file that a part comes from. Of several parts that hold the same run, the one whose
/// kind is first here tells the most, and the others only add to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Database,
    Json,
    /// rocprofiler-compute's `pmc_perf.csv`, in which it has merged all its passes.
    MergedPasses,
    #[default]
    Csv,
    /// rocprofv3 moves the times of kernels that overlap in this format. Beside another format of
    /// the same run, it therefore adds no dispatch.
    Perfetto,
    /// A file beside `pmc_perf.csv`. It only adds counters to dispatches that are known.
    Supplement,
}

/// The dispatches of a kernel trace or of a collection of counters, with what else their file has.
#[derive(Default)]
pub(super) struct Part {
    /// The path by which warnings call the file.
    pub(super) display_path: PathBuf,
    pub(super) producer: Producer,
    pub(super) source: Source,
    /// The name of the machine, if the file gives it.
    pub(super) host: Option<String>,
    /// The rank of the process in a distributed job, if the file gives it.
    pub(super) rank: Option<u32>,
    /// The dispatches, scopes, copies and calls, and the warnings. Until the part is merged, the
    /// GPU of a launch or a copy is an index into `gpu_numbers`.
    pub(super) events: Profile,
    /// The numbers by which the file calls its GPUs.
    pub(super) gpu_numbers: Vec<u64>,
    pub(super) numbering: Numbering,
    /// The GPUs, if the file describes them itself.
    pub(super) agents: Vec<Agent>,
    pub(super) columns: Vec<CounterColumn>,
    column_index: HashMap<CounterColumn, u32>,
    /// The counters of each dispatch. The list is empty for a kernel trace.
    pub(super) values: Vec<Vec<CounterValue>>,
    /// Whether the importer has tied the dispatches and the copies to their calls. Otherwise the
    /// merge does that, since the calls may be in another file.
    pub(super) has_tied_calls: bool,
    /// Whether the file's LDS leaves out what is set at launch.
    pub(super) has_only_static_lds: bool,
}

impl Part {
    pub(super) fn new(file: &InputFile, source: Source) -> Self {
        Self {
            display_path: file.display_path.clone(),
            producer: Producer::of(file),
            source,
            ..Self::default()
        }
    }

    /// Makes an empty part of the same file and process.
    pub(super) fn empty_sibling(&self) -> Self {
        Self {
            display_path: self.display_path.clone(),
            producer: self.producer.clone(),
            source: self.source,
            host: self.host.clone(),
            numbering: self.numbering,
            agents: self.agents.clone(),
            ..Self::default()
        }
    }

    /// Adds a warning that names the file.
    pub(super) fn warn(&mut self, text: impl std::fmt::Display) {
        let warning = format!("{}: {text}", self.display_path.display());
        self.events.problem(warning);
    }

    /// Returns the index, for a launch, of the GPU that the file calls by this number.
    pub(super) fn gpu_index(&mut self, number: u64) -> u16 {
        if let Some(index) = self.gpu_numbers.iter().position(|&known| known == number) {
            return index as u16;
        }
        if self.gpu_numbers.len() < MAX_GPUS {
            self.gpu_numbers.push(number);
        }
        self.gpu_numbers.len() as u16 - 1
    }

    /// Returns the index, for a [`CounterValue`], of the counter that the file calls by this name.
    pub(super) fn counter_column(&mut self, written: &str) -> u32 {
        let column = CounterColumn::parse(written);
        if let Some(&index) = self.column_index.get(&column) {
            return index;
        }
        let index = self.columns.len() as u32;
        self.columns.push(column.clone());
        self.column_index.insert(column, index);
        index
    }

    /// Adds a dispatch of a collection of counters, and returns its index in `values`.
    pub(super) fn add_counted_dispatch(&mut self, dispatch: Dispatch) -> usize {
        self.events.dispatches.push(dispatch);
        self.values.push(Vec::new());
        self.values.len() - 1
    }

    /// Adds a call. The ranges and marks of ROCTx are scopes, and its other calls are dropped.
    pub(super) fn add_call(&mut self, call: ApiCall<'_>) {
        if !starts_with_ignoring_case(call.domain, "MARKER") {
            let function = HostFunction {
                api: Api::from_prefix(call.domain),
                name: self.events.names.add(call.name),
                inputs: None,
                pid: call.pid,
                tid: call.tid,
            };
            self.add_call_of(function, call.span, call.correlation);
        } else if starts_with_ignoring_case(call.domain, "MARKER_CORE")
            && call.name != "roctxGetThreadId"
        {
            self.add_scope(call.name, call.pid, call.tid, call.span);
        }
    }

    pub(super) fn add_call_of(&mut self, function: HostFunction, span: Span, correlation: u32) {
        let function = self.events.add_function(function);
        self.events.calls.push(Call {
            start_ns: span.start_ns,
            end_ns: span.end_ns.max(span.start_ns),
            function,
            correlation,
        });
    }

    pub(super) fn add_scope(&mut self, name: &str, pid: u32, tid: u32, span: Span) {
        self.events.scopes.push(Scope {
            name: self.events.names.add(name),
            pid,
            tid,
            start_ns: span.start_ns,
            end_ns: span.end_ns.max(span.start_ns),
        });
    }

    pub(super) fn add_copy(&mut self, record: CopyRecord<'_>) {
        let direction = record.direction.to_lowercase();
        let direction = direction.trim_start_matches("memory_copy_");
        let gpu_number = match direction {
            "host_to_host" => None,
            "device_to_host" => record.source,
            _ => record.destination,
        };
        let origin = CopyOrigin {
            gpu: gpu_number.map(|number| self.gpu_index(number)),
            tid: record.tid,
            launched_ns: record.launched_ns.filter(|&ns| ns != 0),
            correlation: record.correlation,
        };
        let copy = Transfer {
            direction: self.events.names.add(direction),
            start_ns: record.span.start_ns,
            end_ns: record.span.end_ns.max(record.span.start_ns),
            bytes: record.bytes.filter(|&bytes| bytes <= MAX_BYTES),
        };
        self.events.add_copy(copy, origin);
    }

    /// Takes the times off the dispatches whose times cannot be true, and warns of them.
    pub(super) fn drop_impossible_times(&mut self) {
        let has_counters = !self.values.is_empty();
        let mut dropped = 0;
        let mut example = None;
        for dispatch in &mut self.events.dispatches {
            if has_possible_times(dispatch) {
                continue;
            }
            // Some collections of counters have no real times at all, which is no fault.
            if dispatch.start_ns != dispatch.end_ns || !has_counters {
                dropped += 1;
                example.get_or_insert(*dispatch);
            }
            dispatch.start_ns = 0;
            dispatch.end_ns = 0;
        }
        match example {
            Some(dispatch) if self.source != Source::Supplement => self.warn(format_args!(
                "dispatch {} runs from {} to {}; {dropped} in all have impossible times, and \
                 count as calls without a time",
                dispatch.id, dispatch.start_ns, dispatch.end_ns
            )),
            _ => {}
        }
    }

    /// Leaves out the copies, calls and scopes whose times cannot be true, and warns of them. One
    /// such copy would make the whole run look like copying.
    pub(super) fn drop_impossible_spans(&mut self) {
        let events = &mut self.events;
        let count =
            |events: &Profile| events.transfers.len() + events.calls.len() + events.scopes.len();
        let count_before = count(events);
        for (copy, origin) in events.take_copies() {
            if is_possible(copy.start_ns, copy.end_ns) {
                events.add_copy(copy, origin);
            }
        }
        events
            .calls
            .retain(|call| is_possible(call.start_ns, call.end_ns));
        events
            .scopes
            .retain(|scope| is_possible(scope.start_ns, scope.end_ns));
        let dropped = count_before - count(events);
        if dropped > 0 {
            self.warn(format_args!(
                "of its copies, calls and ranges, {dropped} have impossible times, and are left out"
            ));
        }
    }
}

#[inline]
fn is_possible(start_ns: u64, end_ns: u64) -> bool {
    let lacks_start = start_ns == 0 && end_ns > MAX_DURATION_FROM_ZERO_NS;
    (1..=MAX_NS).contains(&end_ns) && !lacks_start
}

#[inline]
fn has_possible_times(dispatch: &Dispatch) -> bool {
    dispatch.start_ns < dispatch.end_ns && is_possible(dispatch.start_ns, dispatch.end_ns)
}

/// The parts of an input.
#[derive(Default)]
pub(super) struct Parts {
    pub(super) parts: Vec<Part>,
    /// The GPUs of the files that list nothing else, by the process that wrote the file.
    pub(super) agent_lists: BTreeMap<Producer, Vec<Agent>>,
}

impl Parts {
    /// Returns the list that the GPUs of a file such as `agent_info.csv` are added to.
    pub(super) fn agent_list(&mut self, file: &InputFile) -> &mut Vec<Agent> {
        self.agent_lists.entry(Producer::of(file)).or_default()
    }

    /// Returns the GPUs that a process listed, or else those of the first list in its folder.
    pub(super) fn agents_of(&self, producer: &Producer) -> &[Agent] {
        if let Some(agents) = self.agent_lists.get(producer) {
            return agents;
        }
        match self.agent_lists.range(producer.without_prefix()..).next() {
            Some((other, agents)) if other.folder == producer.folder => agents,
            _ => &[],
        }
    }
}
