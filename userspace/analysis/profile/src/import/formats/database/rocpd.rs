//! rocprofv3's database, "rocpd".
//!
//! Its views for people, such as `kernels` and `counters_collection`, join up to nine tables and
//! sort the result, which can take sixty times the file's size in temporary files. So each table is
//! read once on its own, and the rows are joined here. A table's name ends in the id of its
//! process, and a view without that ending has the rows of all processes.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rusqlite::Result;

use super::row::{Cell, for_each_row};
use crate::import::agents::{Agent, Properties};
use crate::import::part::{ApiCall, CopyRecord, CounterValue, Part, Source};
use crate::input::InputFile;
use crate::model::{Dispatch, Launch, Name, Span};
use crate::sql::Database;

/// Every database of rocprofv3 has this table.
pub(super) const AGENTS_TABLE: &str = "rocpd_info_agent";

/// The reader of each table comes after those that it needs.
const READERS: [fn(&mut Tables<'_>) -> Result<()>; 12] = [
    |tables| tables.read_agents(),
    |tables| tables.read_hosts(),
    |tables| tables.read_processes(),
    |tables| tables.read_threads(),
    |tables| tables.read_strings(),
    |tables| tables.read_kernel_symbols(),
    |tables| tables.read_counter_names(),
    |tables| tables.read_events(),
    |tables| tables.read_dispatches(),
    |tables| tables.read_copies(),
    |tables| tables.read_calls(),
    |tables| tables.read_counts(),
];

pub(super) fn read(database: &Database, file: &InputFile, parts: &mut Vec<Part>) -> Result<()> {
    let mut tables = Tables {
        database,
        file,
        processes: BTreeMap::new(),
    };
    let mut outcome = Ok(());
    for read_table in READERS {
        outcome = outcome.and(read_table(&mut tables));
        gpmu_progress::advance(file.size / READERS.len() as u64);
    }
    parts.extend(tables.into_parts());
    outcome
}

#[derive(Clone, Copy, Default)]
struct Symbol {
    name: Option<Name>,
    vgpr: Option<u32>,
    agpr: Option<u32>,
    sgpr: Option<u32>,
}

/// What every dispatch, copy and call has a row of `rocpd_event` for.
#[derive(Clone, Copy, Default)]
struct Event {
    id: u64,
    /// The id of the string that names the event's API.
    category: u64,
    correlation: u32,
    /// The index of the event's dispatch, if it has one.
    dispatch: Option<u32>,
}

/// The events of one process, in order of id.
#[derive(Default)]
struct Events(Vec<Event>);

impl Events {
    fn get(&mut self, id: Cell<'_>) -> Option<&mut Event> {
        let id: u64 = id.optional()?;
        // The ids usually count up without gaps, which saves the search.
        let guess = id.wrapping_sub(self.0.first()?.id) as usize;
        let index = match self.0.get(guess) {
            Some(event) if event.id == id => guess,
            _ => self.0.binary_search_by_key(&id, |event| event.id).ok()?,
        };
        self.0.get_mut(index)
    }
}

/// What has been read of one process. The keys of the maps are the ids of rows.
#[derive(Default)]
struct Process {
    trace: Part,
    gpu_numbers: HashMap<u64, u64>,
    pids: HashMap<u64, u32>,
    tids: HashMap<u64, u32>,
    strings: HashMap<u64, String>,
    symbols: HashMap<u64, Symbol>,
    counter_names: HashMap<u64, String>,
    events: Events,
    /// The messages of ROCTx, by their events.
    messages: HashMap<u64, String>,
    counters: Part,
    counter_columns: HashMap<u64, u32>,
    /// The counters of each of the trace's dispatches. The list ends with the last that has any.
    values: Vec<Vec<CounterValue>>,
}

fn look_up<T: Copy + Default>(map: &HashMap<u64, T>, id: Cell<'_>) -> T {
    map.get(&id.number()).copied().unwrap_or_default()
}

fn string(strings: &HashMap<u64, String>, id: u64) -> &str {
    strings.get(&id).map_or("", String::as_str)
}

/// A database that was merged has several processes, and each row has the guid of its own.
struct Tables<'a> {
    database: &'a Database,
    file: &'a InputFile,
    processes: BTreeMap<Vec<u8>, Process>,
}

impl Tables<'_> {
    /// Shows `read` each row of a table, with the row's process.
    fn read<const N: usize>(
        &mut self,
        table: &str,
        columns: [&str; N],
        mut read: impl FnMut(&mut Process, [Cell<'_>; N]),
    ) -> Result<()> {
        for_each_row(self.database, table, columns, |guid, cells| {
            if let Some(process) = self.processes.get_mut(guid) {
                return read(process, cells);
            }
            let process = Process {
                trace: Part::new(self.file, Source::Database),
                counters: Part::new(self.file, Source::Database),
                ..Process::default()
            };
            read(self.processes.entry(guid.into()).or_insert(process), cells);
        })
    }

    fn read_agents(&mut self) -> Result<()> {
        let columns = ["id", "logical_index", "extdata"];
        self.read(AGENTS_TABLE, columns, |process, [id, number, extra]| {
            let agent = Agent::from_rocprofv3(&Properties::from_json(&extra.json()));
            process.trace.agents.extend(agent);
            process.gpu_numbers.insert(id.number(), number.number());
        })
    }

    fn read_hosts(&mut self) -> Result<()> {
        self.read("rocpd_info_node", ["hostname"], |process, [name]| {
            let name = name.text();
            process.trace.host = (!name.is_empty()).then(|| name.into());
        })
    }

    /// This table also holds each process's whole environment, which is not read.
    fn read_processes(&mut self) -> Result<()> {
        self.read("rocpd_info_process", ["id", "pid"], |process, [id, pid]| {
            process.pids.insert(id.number(), pid.short());
        })
    }

    fn read_threads(&mut self) -> Result<()> {
        self.read("rocpd_info_thread", ["id", "tid"], |process, [id, tid]| {
            process.tids.insert(id.number(), tid.short());
        })
    }

    fn read_strings(&mut self) -> Result<()> {
        self.read("rocpd_string", ["id", "string"], |process, [id, text]| {
            process.strings.insert(id.number(), text.text().into());
        })
    }

    fn read_kernel_symbols(&mut self) -> Result<()> {
        let columns = [
            "id",
            "display_name",
            "arch_vgpr_count",
            "accum_vgpr_count",
            "sgpr_count",
        ];
        self.read("rocpd_info_kernel_symbol", columns, |process, cells| {
            let [id, name, vgpr, agpr, sgpr] = cells;
            let symbol = Symbol {
                name: Some(process.trace.events.names.add(name.text())),
                vgpr: vgpr.optional(),
                agpr: agpr.optional(),
                sgpr: sgpr.optional(),
            };
            process.symbols.insert(id.number(), symbol);
        })
    }

    fn read_counter_names(&mut self) -> Result<()> {
        self.read("rocpd_info_pmc", ["id", "name"], |process, [id, name]| {
            process
                .counter_names
                .insert(id.number(), name.text().into());
        })
    }

    fn read_events(&mut self) -> Result<()> {
        let columns = ["id", "category_id", "stack_id", "extdata"];
        let outcome = self.read(
            "rocpd_event",
            columns,
            |process, [id, category, stack, extra]| {
                process.events.0.push(Event {
                    id: id.number(),
                    category: category.number(),
                    correlation: stack.short(),
                    dispatch: None,
                });
                if extra.bytes() != b"{}" {
                    if let Some(message) = extra.json()["message"].as_str() {
                        process.messages.insert(id.number(), message.into());
                    }
                }
            },
        );
        for process in self.processes.values_mut() {
            process.events.0.sort_unstable_by_key(|event| event.id);
        }
        outcome
    }

    fn read_dispatches(&mut self) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "pid", "tid", "agent_id", "kernel_id", "dispatch_id", "queue_id", "event_id",
            "start", "end", "group_segment_size", "private_segment_size",
            "workgroup_size_x", "workgroup_size_y", "workgroup_size_z",
            "grid_size_x", "grid_size_y", "grid_size_z",
        ];
        self.read("rocpd_kernel_dispatch", columns, |process, cells| {
            let [pid, tid, agent, kernel, id, queue, event, rest @ ..] = cells;
            let [start, end, lds, scratch, sizes @ ..] = rest;
            let [workgroup @ .., _, _, _] = sizes;
            let [_, _, _, grid @ ..] = sizes;

            let trace = &mut process.trace;
            let symbol = look_up(&process.symbols, kernel);
            let add_number_as_name = || {
                trace
                    .events
                    .names
                    .add(&format!("kernel {}", kernel.number()))
            };
            let launch = Launch {
                name: symbol.name.unwrap_or_else(add_number_as_name),
                gpu: trace.gpu_index(look_up(&process.gpu_numbers, agent)),
                queue: queue.short(),
                pid: look_up(&process.pids, pid),
                tid: look_up(&process.tids, tid),
                workgroup: workgroup.map(Cell::short),
                lds_bytes: lds.optional(),
                scratch_bytes: scratch.optional(),
                vgpr: symbol.vgpr,
                agpr: symbol.agpr,
                sgpr: symbol.sgpr,
                wave: None,
            };
            let mut dispatch = Dispatch {
                start_ns: start.number(),
                end_ns: end.number(),
                launch: trace.events.add_launch(launch),
                id: id.short(),
                correlation: 0,
                grid: grid.map(Cell::short),
            };
            if let Some(event) = process.events.get(event) {
                dispatch.correlation = event.correlation;
                event.dispatch = Some(trace.events.dispatches.len() as u32);
            }
            trace.events.add_dispatch(dispatch, None);
        })
    }

    fn read_copies(&mut self) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "name_id", "start", "end", "size", "src_agent_id", "dst_agent_id", "tid", "event_id",
        ];
        self.read("rocpd_memory_copy", columns, |process, cells| {
            let [name, start, end, size, source, destination, tid, event] = cells;
            let number_of = |agent: Cell<'_>| process.gpu_numbers.get(&agent.optional()?).copied();
            let event = process.events.get(event);
            process.trace.add_copy(CopyRecord {
                direction: string(&process.strings, name.number()),
                span: Span::new(start.number(), end.number()),
                bytes: size.optional(),
                source: number_of(source),
                destination: number_of(destination),
                tid: look_up(&process.tids, tid),
                correlation: event.map_or(0, |event| event.correlation),
                launched_ns: None,
            });
        })
    }

    fn read_calls(&mut self) -> Result<()> {
        let columns = ["event_id", "name_id", "pid", "tid", "start", "end"];
        self.read(
            "rocpd_region",
            columns,
            |process, [event, name, pid, tid, start, end]| {
                let Some(&mut event) = process.events.get(event) else {
                    return;
                };
                let message = process.messages.get(&event.id).map(String::as_str);
                process.trace.add_call(ApiCall {
                    domain: string(&process.strings, event.category),
                    name: message.unwrap_or_else(|| string(&process.strings, name.number())),
                    pid: look_up(&process.pids, pid),
                    tid: look_up(&process.tids, tid),
                    correlation: event.correlation,
                    span: Span::new(start.number(), end.number()),
                });
            },
        )
    }

    /// The table has a row for each instance of each counter of each dispatch.
    fn read_counts(&mut self) -> Result<()> {
        let columns = ["event_id", "pmc_id", "value"];
        self.read(
            "rocpd_pmc_event",
            columns,
            |process, [event, counter, value]| {
                // The samples of sensors are in this table too, and have no dispatch.
                let dispatch = process.events.get(event).and_then(|event| event.dispatch);
                if let Some((dispatch, value)) = dispatch.zip(value.real()) {
                    process.add_count(dispatch as usize, counter.number(), value);
                }
            },
        )
    }

    /// Returns a part for the traces of each process, and another for its counters if it has any.
    fn into_parts(self) -> Vec<Part> {
        let mut parts = Vec::new();
        for mut process in self.processes.into_values() {
            process.add_counted_dispatches();
            parts.push(process.trace);
            if !process.counters.values.is_empty() {
                parts.push(process.counters);
            }
        }
        parts
    }
}

impl Process {
    fn add_count(&mut self, dispatch: usize, counter: u64, value: f64) {
        let Some(name) = self.counter_names.get(&counter) else {
            self.trace.warn(format_args!(
                "the values of counter {counter} are left out, as the file does not name it"
            ));
            return;
        };
        let column = self.counter_columns.entry(counter);
        let column = *column.or_insert_with(|| self.counters.counter_column(name));
        if self.values.len() <= dispatch {
            self.values.resize(dispatch + 1, Vec::new());
        }
        // The instances of a counter follow each other. The merge adds up any that do not.
        match self.values[dispatch].last_mut() {
            Some(last) if last.column == column => last.value += value,
            _ => self.values[dispatch].push(CounterValue { column, value }),
        }
    }

    /// Gives the part of the counters each of the trace's dispatches that has any.
    fn add_counted_dispatches(&mut self) {
        if self.values.is_empty() {
            return;
        }
        let trace = &self.trace;
        let counters = &mut self.counters;
        counters.host.clone_from(&trace.host);
        counters.agents.clone_from(&trace.agents);
        counters.gpu_numbers.clone_from(&trace.gpu_numbers);
        counters.events.names.clone_from(&trace.events.names);
        for (dispatch, values) in trace.events.dispatches.iter().zip(self.values.drain(..)) {
            if !values.is_empty() {
                let launch = counters.events.add_launch(*trace.events.launch(dispatch));
                let index = counters.add_counted_dispatch(Dispatch {
                    launch,
                    ..*dispatch
                });
                counters.values[index] = values;
            }
        }
    }
}
