//! rocprofv3's database, through its views. The table of processes holds the whole environment, so it is not read.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rusqlite::Row;

use super::agents;
use super::merge::Parts;
use super::part::{Part, Reading, Source};
use crate::input::Entry;
use crate::store::sql::Database;
use crate::{Dispatch, Launch};

/// Databases of other tools: a table that each has, and why it is not read.
const OTHERS: [(&str, &str); 3] = [
    (
        "rocpd_op",
        "databases of RPD (rocmProfileData) are not read; profile with rocprofv3",
    ),
    (
        "A",
        "the database of rocprof v1 is not read; give the results.csv beside it",
    ),
    (
        "StringIds",
        "exports of NVIDIA's Nsight Systems are not read",
    ),
];

/// The views that are not read, and what they hold.
const UNREAD: [(&str, &str); 4] = [
    ("memory_allocations", "allocations"),
    ("scratch_memory", "allocations of scratch"),
    ("samples", "samples of counters or sensors"),
    ("rocpd_gpu_pc_sample", "PC samples"),
];

fn number(row: &Row<'_>, names: &[&str]) -> Option<u64> {
    names.iter().find_map(|&name| row.get(name).ok())
}

fn small(row: &Row<'_>, names: &[&str]) -> Option<u32> {
    number(row, names).map(|value| value as u32)
}

fn text(row: &Row<'_>, names: &[&str]) -> String {
    names
        .iter()
        .find_map(|&name| row.get(name).ok())
        .unwrap_or_default()
}

fn times(row: &Row<'_>) -> [u64; 2] {
    ["start", "end"].map(|name| number(row, &[name]).unwrap_or(0))
}

#[derive(Clone, Copy, Default)]
struct Registers {
    vgpr: Option<u32>,
    agpr: Option<u32>,
    sgpr: Option<u32>,
}

impl Registers {
    fn of(row: &Row<'_>) -> Self {
        Self {
            vgpr: small(row, &["vgpr_count", "arch_vgpr_count"]),
            agpr: small(row, &["accum_vgpr_count"]),
            sgpr: small(row, &["sgpr_count"]),
        }
    }
}

/// What a database has of one process. One that was merged has several.
struct Process {
    trace: Part,
    counters: Part,
    /// The registers of each kernel, which older views of dispatches lack.
    registers: HashMap<u64, Registers>,
    /// The index of each dispatch in `counters`, by its pid, number and start.
    counted: HashMap<[Option<u64>; 3], usize>,
}

/// The processes, by the `guid` that each row has.
struct Processes<'a> {
    entry: &'a Entry,
    by_guid: BTreeMap<String, Process>,
}

impl Processes<'_> {
    fn of(&mut self, row: &Row<'_>) -> &mut Process {
        self.by_guid
            .entry(text(row, &["guid"]))
            .or_insert_with(|| Process {
                trace: Part::new(self.entry, Source::Database),
                counters: Part::new(self.entry, Source::Database),
                registers: HashMap::default(),
                counted: HashMap::default(),
            })
    }
}

/// The views of kernels and of counters name the same things differently.
fn dispatch(part: &mut Part, kernels: &HashMap<u64, Registers>, row: &Row<'_>) -> Dispatch {
    let along = |what: &str| {
        ["x", "y", "z"].map(|axis| {
            small(
                row,
                &[&format!("{what}_{axis}"), &format!("{what}_size_{axis}")],
            )
            .unwrap_or(0)
        })
    };
    let id = |name| small(row, &[name]).unwrap_or(0);
    let of_kernel = || kernels.get(&number(row, &["kernel_id"])?).copied();
    let registers = Some(Registers::of(row))
        .filter(|own| own.vgpr.is_some())
        .or_else(of_kernel)
        .unwrap_or_default();
    let launch = Launch {
        name: part.profile.names.add(&text(row, &["kernel_name", "name"])),
        gpu: part.gpu(number(row, &["agent_log_index"]).unwrap_or(0)),
        queue: id("queue_id"),
        pid: id("pid"),
        tid: id("tid"),
        workgroup: along("workgroup"),
        lds_bytes: small(row, &["lds_size", "lds_block_size"]),
        scratch_bytes: small(row, &["scratch_size"]),
        vgpr: registers.vgpr,
        agpr: registers.agpr,
        sgpr: registers.sgpr,
        wave: None,
    };
    let [start_ns, end_ns] = times(row);
    let launch = part.profile.add_launch(launch);
    Dispatch {
        start_ns,
        end_ns,
        launch,
        id: id("dispatch_id"),
        correlation: id("stack_id"),
        grid: along("grid"),
    }
}

/// Reads one row of a view.
type Read = fn(&mut Process, &Row<'_>) -> rusqlite::Result<()>;

/// Each view comes after those that it needs.
const VIEWS: [(&str, Read); 7] = [
    ("rocpd_info_agent", |process, row| {
        let agent = serde_json::from_str(&text(row, &["extdata"])).unwrap_or_default();
        process
            .trace
            .agents
            .extend(agents::of_rocprofv3(&agents::from_json(&agent)));
        Ok(())
    }),
    ("rocpd_info_node", |process, row| {
        process.trace.host = Some(text(row, &["hostname"])).filter(|name| !name.is_empty());
        Ok(())
    }),
    ("kernel_symbols", |process, row| {
        process.registers.insert(
            number(row, &["kernel_id", "id"]).unwrap_or(0),
            Registers::of(row),
        );
        Ok(())
    }),
    ("kernels", |process, row| {
        let dispatch = dispatch(&mut process.trace, &process.registers, row);
        process.trace.profile.add_dispatch(dispatch, None);
        Ok(())
    }),
    ("memory_copies", |process, row| {
        process
            .trace
            .add_transfer(&text(row, &["name"]), times(row), number(row, &["size"]));
        Ok(())
    }),
    ("regions", |process, row| {
        let extra: serde_json::Value =
            serde_json::from_str(&text(row, &["extdata"])).unwrap_or_default();
        let name = extra["message"]
            .as_str()
            .map_or_else(|| text(row, &["name"]), Into::into);
        let ids = ["pid", "tid", "stack_id"].map(|id| small(row, &[id]).unwrap_or(0));
        process
            .trace
            .add_call(&text(row, &["category"]), &name, ids, times(row));
        Ok(())
    }),
    ("counters_collection", |process, row| {
        let Process {
            counters,
            registers,
            counted,
            ..
        } = process;
        let key = ["pid", "dispatch_id", "start"].map(|name| number(row, &[name]));
        let index = *counted.entry(key).or_insert_with(|| {
            let dispatch = dispatch(counters, registers, row);
            counters.add_counted(dispatch)
        });
        let column = counters.column(&text(row, &["counter_name"]));
        counters.readings[index].push(Reading {
            column,
            value: row.get("value")?,
        });
        Ok(())
    }),
];

pub(super) fn import(parts: &mut Parts, entry: &Entry) -> Result<(), String> {
    let database = Database::open(&entry.path)?;
    let neither = "it is neither a recording nor a database of rocprofv3";
    if !database
        .has(VIEWS[0].0)
        .map_err(|why| format!("{neither} ({why})"))?
    {
        let other = OTHERS
            .iter()
            .find(|(table, _)| database.has(table) == Ok(true));
        return Err(other.map_or(neither, |(_, why)| why).into());
    }
    let mut processes = Processes {
        entry,
        by_guid: BTreeMap::new(),
    };
    let mut outcome = Ok(());
    for (view, read) in VIEWS {
        if database.has(view)? {
            let read = database.each(&format!("SELECT * FROM {view}"), |row| {
                read(processes.of(row), row)
            });
            outcome = outcome.and(read);
        }
    }
    let mut unread = Vec::new();
    for (view, what) in UNREAD {
        let mut has_rows = false;
        let query = database.each(&format!("SELECT 1 FROM {view} LIMIT 1"), |_| {
            has_rows = true;
            Ok(())
        });
        if query.is_ok() && has_rows {
            unread.push(what);
        }
    }
    for Process {
        mut trace,
        mut counters,
        ..
    } in processes.by_guid.into_values()
    {
        if !unread.is_empty() {
            trace.warn(format_args!(
                "its {} are not read",
                unread.join(" and its ")
            ));
        }
        counters.host.clone_from(&trace.host);
        counters.agents.clone_from(&trace.agents);
        parts.parts.push(trace);
        if !counters.readings.is_empty() {
            parts.parts.push(counters);
        }
    }
    outcome
}
