//! The database of RPD (rocmProfileData), in its schemas 2 and 3.
//!
//! `rocpd_api` has the host's calls and `rocpd_op` what the GPUs did, and `rocpd_api_ops` ties the
//! two. One file may hold many processes, which share its clock and its numbers of GPUs.

use foldhash::HashMap;
use rusqlite::Result;

use super::row::{Cell, for_each_row};
use crate::calls::{Api, HostFunction};
use crate::import::formats::roctracer::{LaunchSize, direction_of};
use crate::import::part::{CopyRecord, Part, Source};
use crate::input::InputFile;
use crate::model::{Dispatch, Launch, Span};
use crate::sql::Database;

/// Every database of RPD has this table.
pub(super) const OPERATIONS_TABLE: &str = "rocpd_op";
/// From schema 3 on, this table has the arguments of the calls.
const ARGUMENTS_TABLE: &str = "rocpd_ustring";

/// A range of ROCTx is a call of this name, whose argument is the message.
const MARKER: &str = "UserMarker";
/// The domain of PyTorch's operators.
const TORCH_DOMAIN: &str = "torch";
/// The type of a kernel's operation starts with one of these.
const KERNEL_TYPES: [&str; 2] = ["KernelExecution", "KERNEL_DISPATCH"];
/// The type of a copy or a fill has one of these words, in any case.
const COPY_WORDS: [&str; 4] = ["copy", "memcpy", "fill", "memset"];

/// The reader of each table comes after those that it needs.
const READERS: [fn(&mut Tables<'_>) -> Result<()>; 6] = [
    |tables| tables.read_strings(),
    |tables| tables.read_calls(),
    |tables| tables.read_kernel_arguments(),
    |tables| tables.read_copy_arguments(),
    |tables| tables.read_ties(),
    |tables| tables.read_operations(),
];

pub(super) fn read(database: &Database, file: &InputFile, parts: &mut Vec<Part>) -> Result<()> {
    let mut tables = Tables {
        database,
        part: Part::new(file, Source::Database),
        strings: Strings::default(),
        call_indices: HashMap::default(),
        kernel_arguments: HashMap::default(),
        copy_bytes: HashMap::default(),
        call_of_operation: HashMap::default(),
    };
    tables.part.has_tied_calls = true;
    let mut outcome = Ok(());
    for read_table in READERS {
        outcome = outcome.and(read_table(&mut tables));
        gpmu_progress::advance(file.size / READERS.len() as u64);
    }
    parts.push(tables.part);
    outcome
}

#[derive(Default)]
struct Strings(HashMap<u64, String>);

impl Strings {
    fn get(&self, id: u64) -> &str {
        self.0.get(&id).map_or("", String::as_str)
    }
}

#[derive(Clone, Copy)]
struct KernelArguments {
    size: LaunchSize,
    /// The id of the string that names the kernel.
    name: u64,
}

/// A range of ROCTx whose message has yet to be looked up.
struct Marker {
    message: u64,
    pid: u32,
    tid: u32,
    span: Span,
}

/// What has been read so far. The keys of the maps are the ids of rows.
struct Tables<'a> {
    database: &'a Database,
    part: Part,
    strings: Strings,
    /// The index of each call among the part's.
    call_indices: HashMap<u64, u32>,
    kernel_arguments: HashMap<u64, KernelArguments>,
    copy_bytes: HashMap<u64, u64>,
    call_of_operation: HashMap<u64, u64>,
}

impl Tables<'_> {
    fn read_strings(&mut self) -> Result<()> {
        let columns = ["id", "string"];
        for_each_row(self.database, "rocpd_string", columns, |_, [id, text]| {
            self.strings.0.insert(id.number(), text.text().into());
        })
    }

    fn read_calls(&mut self) -> Result<()> {
        #[rustfmt::skip]
        let columns = ["id", "pid", "tid", "start", "end", "apiName_id", "domain_id", "args_id"];
        let mut markers = Vec::new();
        let outcome = for_each_row(self.database, "rocpd_api", columns, |_, cells| {
            let [id, pid, tid, start, end, name, domain, arguments] = cells;
            let name = self.strings.get(name.number());
            let span = Span::new(start.number(), end.number());
            if name == MARKER {
                markers.push(Marker {
                    message: arguments.number(),
                    pid: pid.short(),
                    tid: tid.short(),
                    span,
                });
                return;
            }
            let api = match self.strings.get(domain.number()) {
                TORCH_DOMAIN => Api::Operator,
                _ => Api::from_prefix(name),
            };
            let function = HostFunction {
                api,
                name: self.part.events.names.add(name),
                inputs: None,
                pid: pid.short(),
                tid: tid.short(),
            };
            let index = self.part.events.calls.len() as u32;
            self.call_indices.insert(id.number(), index);
            self.part.add_call_of(function, span, id.short());
        });
        outcome.and(self.add_markers(&markers))
    }

    fn add_markers(&mut self, markers: &[Marker]) -> Result<()> {
        let mut arguments = Strings::default();
        let mut messages = &self.strings;
        if !markers.is_empty() && self.database.has_table(ARGUMENTS_TABLE)? {
            // Every call has a row here, so only those of the markers are kept.
            for marker in markers {
                arguments.0.insert(marker.message, String::new());
            }
            let columns = ["id", "string"];
            for_each_row(self.database, ARGUMENTS_TABLE, columns, |_, [id, text]| {
                if let Some(message) = arguments.0.get_mut(&id.number()) {
                    *message = text.text().into();
                }
            })?;
            messages = &arguments;
        }
        for marker in markers {
            let message = messages.get(marker.message);
            self.part
                .add_scope(message, marker.pid, marker.tid, marker.span);
        }
        Ok(())
    }

    fn read_kernel_arguments(&mut self) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "api_ptr_id", "kernelName_id",
            "gridX", "gridY", "gridZ", "workgroupX", "workgroupY", "workgroupZ",
        ];
        for_each_row(self.database, "rocpd_kernelapi", columns, |_, cells| {
            let [call, name, sizes @ ..] = cells;
            let [grid @ .., _, _, _] = sizes.map(Cell::short);
            let [_, _, _, workgroup @ ..] = sizes.map(Cell::short);
            let Some(&index) = self.call_indices.get(&call.number()) else {
                return;
            };
            let events = &self.part.events;
            let function = events.function(&events.calls[index as usize]);
            let arguments = KernelArguments {
                size: LaunchSize::of_call(events.names.get(function.name), grid, workgroup),
                name: name.number(),
            };
            self.kernel_arguments.insert(call.number(), arguments);
        })
    }

    fn read_copy_arguments(&mut self) -> Result<()> {
        let columns = ["api_ptr_id", "size"];
        for_each_row(
            self.database,
            "rocpd_copyapi",
            columns,
            |_, [call, size]| {
                if let Some(bytes) = size.optional() {
                    self.copy_bytes.insert(call.number(), bytes);
                }
            },
        )
    }

    fn read_ties(&mut self) -> Result<()> {
        let columns = ["api_id", "op_id"];
        for_each_row(self.database, "rocpd_api_ops", columns, |_, cells| {
            let [call, operation] = cells.map(Cell::number);
            self.call_of_operation.insert(operation, call);
        })
    }

    fn read_operations(&mut self) -> Result<()> {
        #[rustfmt::skip]
        let columns = ["id", "gpuId", "queueId", "start", "end", "description_id", "opType_id"];
        for_each_row(self.database, OPERATIONS_TABLE, columns, |_, cells| {
            let [id, gpu, queue, start, end, description, kind] = cells.map(Cell::number);
            self.add_operation(Operation {
                call_id: self.call_of_operation.get(&id).copied(),
                gpu,
                queue: queue as u32,
                span: Span::new(start, end),
                description,
                kind,
            });
        })
    }

    /// Adds a kernel, a copy or a fill. Anything else is a barrier, in which the GPU does no work.
    fn add_operation(&mut self, operation: Operation) {
        let part = &mut self.part;
        let call_id = operation.call_id;
        let index = call_id.and_then(|id| self.call_indices.get(&id));
        let call = index.map(|&index| part.events.calls[index as usize]);
        let function = call.map(|call| *part.events.function(&call));
        let launched_ns = call.map(|call| call.start_ns);
        let tid = function.map_or(0, |function| function.tid);

        let kind = self.strings.get(operation.kind);
        if KERNEL_TYPES.iter().any(|name| kind.starts_with(name)) {
            let arguments = call_id.and_then(|id| self.kernel_arguments.get(&id));
            let size = arguments.map_or_else(LaunchSize::default, |arguments| arguments.size);
            let name = match (self.strings.get(operation.description), arguments) {
                ("", Some(arguments)) => self.strings.get(arguments.name),
                ("", None) => kind,
                (description, _) => description,
            };
            let launch = Launch {
                name: part.events.names.add(name),
                gpu: part.gpu_index(operation.gpu),
                queue: operation.queue,
                pid: function.map_or(0, |function| function.pid),
                tid,
                workgroup: size.workgroup,
                ..Launch::default()
            };
            let dispatch = Dispatch {
                start_ns: operation.span.start_ns,
                end_ns: operation.span.end_ns,
                launch: part.events.add_launch(launch),
                id: part.events.dispatches.len() as u32 + 1,
                correlation: 0,
                grid: size.grid,
            };
            part.events.add_dispatch(dispatch, launched_ns);
        } else if is_copy(kind) {
            let is_from_rocprofiler = kind.starts_with("MEMORY_COPY_");
            part.add_copy(CopyRecord {
                direction: if is_from_rocprofiler {
                    kind
                } else {
                    direction_of(kind)
                },
                span: operation.span,
                bytes: call_id.and_then(|id| self.copy_bytes.get(&id)).copied(),
                source: Some(operation.gpu),
                destination: Some(operation.gpu),
                tid,
                correlation: 0,
                launched_ns,
            });
        }
    }
}

/// A row of [`OPERATIONS_TABLE`].
struct Operation {
    call_id: Option<u64>,
    gpu: u64,
    queue: u32,
    span: Span,
    /// The ids of two strings: the name of a kernel, and the type of the operation.
    description: u64,
    kind: u64,
}

fn is_copy(kind: &str) -> bool {
    let kind = kind.to_lowercase();
    COPY_WORDS.iter().any(|word| kind.contains(word))
}
