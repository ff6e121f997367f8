//! Gathers the events of one rank, and ties its kernels and copies to the calls that launched them.

use foldhash::HashMap;

use super::event::{Arguments, Event};
use super::tensors;
use crate::calls::{Api, HostFunction};
use crate::import::formats::roctracer::{LaunchSize, direction_of};
use crate::import::part::{CopyRecord, Part};
use crate::model::{Collective, Dispatch, Launch, Name, Span};

/// Most events of a trace with stacks are brief calls of Python functions. Only those that last
/// this long can explain why the GPU was idle, so only those are kept.
const MIN_PYTHON_NS: u64 = 50_000;

/// What an event is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Category {
    Kernel,
    Copy,
    Runtime,
    Operator,
    Annotation,
    Python,
}

impl Category {
    /// Returns the category of this name, if such events are read. The names that start with a
    /// capital are those before PyTorch 1.13.
    pub(super) fn of(name: &str) -> Option<Self> {
        Some(match name {
            "kernel" | "Kernel" => Self::Kernel,
            "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Self::Copy,
            "cuda_runtime" | "cuda_driver" | "Runtime" => Self::Runtime,
            "cpu_op" | "Operator" => Self::Operator,
            "user_annotation" => Self::Annotation,
            "python_function" => Self::Python,
            _ => return None,
        })
    }
}

/// A call of the runtime, by which its kernels and copies are found.
struct RuntimeCall {
    correlation: u32,
    /// An index into the part's calls.
    call: u32,
    /// An index into [`Process::sizes`].
    size: u32,
}

pub(super) struct Process {
    part: Part,
    runtime_calls: Vec<RuntimeCall>,
    /// The sizes that launches have, each once, and the index of each.
    sizes: Vec<LaunchSize>,
    size_indices: HashMap<LaunchSize, u32>,
    /// The description of each set of inputs that has been met, by the JSON of its members.
    inputs: HashMap<Vec<u8>, Option<Name>>,
    /// The buffer in which the key of each operator's inputs is built.
    inputs_key: Vec<u8>,
}

impl Process {
    pub(super) fn new(mut part: Part) -> Self {
        part.has_tied_calls = true;
        Self {
            part,
            runtime_calls: Vec::new(),
            sizes: Vec::new(),
            size_indices: HashMap::default(),
            inputs: HashMap::default(),
            inputs_key: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, category: Category, event: &Event<'_>, span: Span) {
        let none = Arguments::default();
        let arguments = event.args.as_ref().unwrap_or(&none);
        match category {
            Category::Kernel => self.add_kernel(event, arguments, span),
            Category::Copy => self.add_copy(event, arguments, span),
            Category::Runtime => self.add_runtime_call(event, arguments, span),
            // Before PyTorch 1.13, the profiler's steps were listed as operators.
            Category::Operator if !event.name.json().starts_with("\"ProfilerStep#") => {
                let inputs = self.inputs_of(arguments);
                let function = self.function(Api::Operator, event, inputs);
                self.part.add_call_of(function, span, 0);
            }
            Category::Operator | Category::Annotation => {
                let name = event.name.text();
                self.part
                    .add_scope(&name, event.pid.id(), event.tid.id(), span);
            }
            Category::Python if span.length_ns() >= MIN_PYTHON_NS => {
                let function = self.function(Api::Python, event, None);
                self.part.add_call_of(function, span, 0);
            }
            Category::Python => {}
        }
    }

    fn function(&mut self, api: Api, event: &Event<'_>, inputs: Option<Name>) -> HostFunction {
        HostFunction {
            api,
            name: self
                .part
                .events
                .names
                .add(without_serial(&event.name.text())),
            inputs,
            pid: event.pid.id(),
            tid: event.tid.id(),
        }
    }

    fn inputs_of(&mut self, arguments: &Arguments<'_>) -> Option<Name> {
        self.inputs_key.clear();
        let members = [
            arguments.input_dims,
            arguments.input_types,
            arguments.input_strides,
        ];
        for member in members {
            self.inputs_key.extend(member.json().as_bytes());
        }
        if let Some(&known) = self.inputs.get(&self.inputs_key) {
            return known;
        }
        let name = tensors::describe(arguments).map(|text| self.part.events.names.add(&text));
        self.inputs.insert(self.inputs_key.clone(), name);
        name
    }

    fn add_runtime_call(&mut self, event: &Event<'_>, arguments: &Arguments<'_>, span: Span) {
        let function = self.function(Api::Hip, event, None);
        if let Some(correlation) = arguments.correlation.number() {
            let mut size = LaunchSize::default();
            if let Some((grid, block)) = arguments.grid.axes().zip(arguments.block.axes()) {
                size = LaunchSize::of_call(&event.name.text(), grid, block);
            }
            let size = *self.size_indices.entry(size).or_insert_with(|| {
                self.sizes.push(size);
                self.sizes.len() as u32 - 1
            });
            self.runtime_calls.push(RuntimeCall {
                correlation: correlation as u32,
                call: self.part.events.calls.len() as u32,
                size,
            });
        }
        self.part.add_call_of(function, span, 0);
    }

    /// Until [`Process::finish`], the grid of a dispatch is the event's own, in an unknown unit.
    fn add_kernel(&mut self, event: &Event<'_>, arguments: &Arguments<'_>, span: Span) {
        let part = &mut self.part;
        if !arguments.collective.json().is_empty() {
            let name = arguments.group_name.text();
            let ranks = arguments.group_ranks.text();
            let collective = Collective {
                dispatch: part.events.dispatches.len() as u32,
                operation: part.events.names.add(&arguments.collective.text()),
                group: part.events.names.add(&format!("{name} {ranks}")),
            };
            part.events.collectives.push(collective);
        }
        let launch = Launch {
            name: part.events.names.add(&event.name.text()),
            gpu: part.gpu_index(gpu_number(event, arguments)),
            queue: arguments
                .stream
                .number()
                .or(event.tid.number())
                .unwrap_or(0) as u32,
            workgroup: arguments.block.axes().unwrap_or_default(),
            ..Launch::default()
        };
        let dispatch = Dispatch {
            start_ns: span.start_ns,
            end_ns: span.end_ns,
            launch: part.events.add_launch(launch),
            id: part.events.dispatches.len() as u32 + 1,
            correlation: arguments.correlation.id(),
            grid: arguments.grid.axes().unwrap_or_default(),
        };
        part.events.add_dispatch(dispatch, None);
    }

    fn add_copy(&mut self, event: &Event<'_>, arguments: &Arguments<'_>, span: Span) {
        let gpu = Some(gpu_number(event, arguments));
        self.part.add_copy(CopyRecord {
            direction: direction_of(&event.name.text()),
            span,
            bytes: arguments.bytes.number(),
            source: gpu,
            destination: gpu,
            correlation: arguments.correlation.id(),
            ..CopyRecord::default()
        });
    }

    /// Gives each kernel and copy the thread and the time of its call, which may have come later in
    /// the file. Those that were launched before the trace began have no call.
    pub(super) fn finish(mut self) -> Part {
        self.runtime_calls
            .sort_unstable_by_key(|call| (call.correlation, call.call));
        let find = |correlation: u32| {
            let calls = &self.runtime_calls;
            let index = calls.partition_point(|call| call.correlation < correlation);
            calls
                .get(index)
                .filter(|call| call.correlation == correlation)
        };

        let events = &mut self.part.events;
        events.launched_ns = vec![0; events.dispatches.len()];
        for index in 0..events.dispatches.len() {
            let mut dispatch = events.dispatches[index];
            let mut launch = *events.launch(&dispatch);
            let mut size = LaunchSize::default();
            if let Some(found) = find(dispatch.correlation) {
                let call = events.calls[found.call as usize];
                let function = events.function(&call);
                launch.pid = function.pid;
                launch.tid = function.tid;
                size = self.sizes[found.size as usize];
                let name = events.names.get(function.name);
                // A graph's kernels have grids of their own, whose unit nothing tells.
                if size == LaunchSize::default() && !name.contains("Graph") {
                    size = LaunchSize::of_call(name, dispatch.grid, launch.workgroup);
                }
                events.launched_ns[index] = call.start_ns;
            }
            launch.workgroup = size.workgroup;
            dispatch.grid = size.grid;
            dispatch.launch = events.add_launch(launch);
            events.dispatches[index] = dispatch;
        }
        for origin in &mut events.copy_origins {
            if let Some(found) = find(origin.correlation) {
                let call = events.calls[found.call as usize];
                origin.tid = events.functions[call.function as usize].tid;
                origin.launched_ns = Some(call.start_ns);
            }
        }
        self.part
    }
}

/// SGLang wraps its kernels in operators, whose names end in a serial number.
fn without_serial(name: &str) -> &str {
    if !name.starts_with("sglang_profiler::") {
        return name;
    }
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    stem.strip_suffix('_').unwrap_or(name)
}

/// An event of a GPU has the GPU's number as its process, too.
fn gpu_number(event: &Event<'_>, arguments: &Arguments<'_>) -> u64 {
    let number = arguments.device.number().or(event.pid.number());
    number.unwrap_or(0)
}
