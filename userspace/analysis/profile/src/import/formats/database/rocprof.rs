//! The `results.db` of rocprof, the first version of AMD's profiler.
//!
//! | Table | It has | It comes from |
//! |---|---|---|
//! | `KERN`; `A` before ROCm 4 | The rows of `results.csv` | `--stats`, `--hsa-trace` |
//! | `OPS` | The kernels again, each with the `Index` of its call | `--hip-trace` |
//! | `COPY` | The copies and fills | Either trace |
//! | `HIP`, `HSA`, `rocTX` | The calls and the ranges | The trace of each |

use foldhash::HashMap;
use rusqlite::Result;

use super::row::{Cell, for_each_row, for_each_row_of};
use crate::import::formats::dispatches::is_counter;
use crate::import::formats::roctracer::direction_of;
use crate::import::part::{ApiCall, CopyRecord, CounterValue, Part, Source};
use crate::input::InputFile;
use crate::model::{Dispatch, Launch, Span};
use crate::sql::Database;

const KERNEL_TABLES: [&str; 2] = ["KERN", "A"];
/// `OPS` lists the barriers of a queue under this name.
const BARRIER: &str = "<barrier packet>";

pub(super) fn read(database: &Database, file: &InputFile, parts: &mut Vec<Part>) -> Result<()> {
    let mut tables = Tables {
        database,
        part: Part::new(file, Source::Database),
        hip_calls: HashMap::default(),
    };
    tables.part.has_tied_calls = true;
    let mut outcome = tables.read_calls("HIP");
    outcome = outcome.and(tables.read_calls("HSA"));
    outcome = outcome.and(tables.read_ranges());
    outcome = outcome.and(tables.read_copies());
    for table in KERNEL_TABLES {
        outcome = outcome.and(tables.read_kernels(table));
    }
    if tables.part.events.dispatches.is_empty() {
        outcome = outcome.and(tables.read_operations());
    }
    parts.push(tables.part);
    outcome
}

/// The names of kernels have the quotes that they would need in CSV.
fn unquoted(cell: Cell<'_>) -> &str {
    let text = cell.text();
    let inner = text
        .strip_prefix('"')
        .and_then(|text| text.strip_suffix('"'));
    inner.unwrap_or(text)
}

/// What identifies a call of HIP.
#[derive(PartialEq, Eq, Hash)]
struct CallId {
    pid: u32,
    index: u64,
}

#[derive(Clone, Copy)]
struct HipCall {
    tid: u32,
    start_ns: u64,
}

struct Tables<'a> {
    database: &'a Database,
    part: Part,
    hip_calls: HashMap<CallId, HipCall>,
}

impl Tables<'_> {
    fn read_calls(&mut self, table: &str) -> Result<()> {
        let columns = ["Name", "pid", "tid", "Index", "BeginNs", "EndNs"];
        for_each_row(self.database, table, columns, |_, cells| {
            let [name, pid, tid, index, start, end] = cells;
            self.part.add_call(ApiCall {
                domain: table,
                name: name.text(),
                pid: pid.short(),
                tid: tid.short(),
                correlation: index.short(),
                span: Span::new(start.number(), end.number()),
            });
            if table == "HIP" {
                let call = HipCall {
                    tid: tid.short(),
                    start_ns: start.number(),
                };
                self.hip_calls.insert(call_id(pid, index), call);
            }
        })
    }

    fn read_ranges(&mut self) -> Result<()> {
        let columns = ["Name", "pid", "tid", "BeginNs", "EndNs"];
        for_each_row(self.database, "rocTX", columns, |_, cells| {
            let [name, pid, tid, start, end] = cells;
            let span = Span::new(start.number(), end.number());
            self.part
                .add_scope(unquoted(name), pid.short(), tid.short(), span);
        })
    }

    fn read_copies(&mut self) -> Result<()> {
        let columns = ["Name", "dev-id", "pid", "Index", "BeginNs", "EndNs"];
        for_each_row(self.database, "COPY", columns, |_, cells| {
            let [name, gpu, pid, index, start, end] = cells;
            // The trace of HSA names no GPU, and its indices are not those of HIP's calls.
            let gpu: Option<u64> = gpu.optional();
            let call = gpu.and(self.hip_calls.get(&call_id(pid, index)));
            self.part.add_copy(CopyRecord {
                direction: direction_of(name.text()),
                span: Span::new(start.number(), end.number()),
                source: gpu,
                destination: gpu,
                tid: call.map_or(0, |call| call.tid),
                launched_ns: call.map(|call| call.start_ns),
                ..CopyRecord::default()
            });
        })
    }

    fn read_kernels(&mut self, table: &str) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "KernelName", "Index", "gpu-id", "queue-id", "pid", "tid", "grd", "wgr",
            "DispatchNs", "BeginNs", "EndNs",
            "lds", "scr", "arch_vgpr", "vgpr", "accum_vgpr", "sgpr", "wave_size",
        ];
        let part = &mut self.part;
        let first = part.events.dispatches.len();
        for_each_row(self.database, table, columns, |_, cells| {
            let [
                name,
                index,
                gpu,
                queue,
                pid,
                tid,
                grid,
                workgroup,
                rest @ ..,
            ] = cells;
            let [launched, start, end, resources @ ..] = rest;
            let [lds, scratch, vgpr, old_vgpr, agpr, sgpr, wave] = resources.map(Cell::optional);
            let launch = Launch {
                name: part.events.names.add(unquoted(name)),
                gpu: part.gpu_index(gpu.number()),
                queue: queue.short(),
                pid: pid.short(),
                tid: tid.short(),
                workgroup: [workgroup.short(), 1, 1],
                lds_bytes: lds,
                scratch_bytes: scratch,
                vgpr: vgpr.or(old_vgpr),
                agpr,
                sgpr,
                wave,
            };
            let dispatch = Dispatch {
                start_ns: start.number(),
                end_ns: end.number(),
                launch: part.events.add_launch(launch),
                id: index.short(),
                correlation: 0,
                grid: [grid.short(), 1, 1],
            };
            part.events.add_dispatch(dispatch, launched.optional());
        })?;
        if part.events.dispatches.len() > first {
            self.read_counters(table, first)?;
        }
        Ok(())
    }

    /// Reads the columns that are counters. `first` is the index of the table's first dispatch.
    fn read_counters(&mut self, table: &str, first: usize) -> Result<()> {
        let everything = self.database.prepare(&format!("SELECT * FROM {table}"))?;
        let mut counters = everything.column_names();
        counters.retain(|name| is_counter(&name.to_lowercase()));
        if counters.is_empty() {
            return Ok(());
        }
        let part = &mut self.part;
        let mut columns = Vec::new();
        for name in &counters {
            columns.push(part.counter_column(name));
        }
        part.values.resize(part.events.dispatches.len(), Vec::new());
        let mut dispatches = part.values.iter_mut().skip(first);
        for_each_row_of(self.database, table, &counters, |row| {
            let Some(values) = dispatches.next() else {
                return;
            };
            for (position, &column) in columns.iter().enumerate() {
                if let Some(value) = Cell::of(row, position).real() {
                    values.push(CounterValue { column, value });
                }
            }
        })
    }

    fn read_operations(&mut self) -> Result<()> {
        #[rustfmt::skip]
        let columns = ["Name", "dev-id", "queue-id", "pid", "Index", "BeginNs", "EndNs"];
        let part = &mut self.part;
        for_each_row(self.database, "OPS", columns, |_, cells| {
            let [name, gpu, queue, pid, index, start, end] = cells;
            if unquoted(name) == BARRIER {
                return;
            }
            let call = self.hip_calls.get(&call_id(pid, index));
            let launch = Launch {
                name: part.events.names.add(unquoted(name)),
                gpu: part.gpu_index(gpu.number()),
                queue: queue.short(),
                pid: pid.short(),
                tid: call.map_or(0, |call| call.tid),
                ..Launch::default()
            };
            let dispatch = Dispatch {
                start_ns: start.number(),
                end_ns: end.number(),
                launch: part.events.add_launch(launch),
                id: part.events.dispatches.len() as u32 + 1,
                ..Dispatch::default()
            };
            part.events
                .add_dispatch(dispatch, call.map(|call| call.start_ns));
        })
    }
}

fn call_id(pid: Cell<'_>, index: Cell<'_>) -> CallId {
    CallId {
        pid: pid.short(),
        index: index.number(),
    }
}
