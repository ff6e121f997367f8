//! rocprofv3's SQLite database, "rocpd", which is read through its views.
//!
//! The table of processes holds each one's whole environment, so it is not read. The views differ
//! between versions, so a column may have several names, and one that is missing is 0 or empty.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rusqlite::Row;
use serde_json::Value;

use crate::error::ReadError;
use crate::import::agents::{Agent, Properties};
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{ApiCall, CounterValue, Part, Source};
use crate::input::InputFile;
use crate::model::{Dispatch, Launch, Span};
use crate::sql::{Database, SQLITE_MAGIC};

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Signature(|file| file.head.starts_with(SQLITE_MAGIC))],
    import,
    is_companion: None,
};

/// Every database of rocprofv3 has this view.
const AGENTS_VIEW: &str = "rocpd_info_agent";

type RowReader = fn(&mut ProcessRows, &Row<'_>) -> rusqlite::Result<()>;

/// Each view comes after those that it needs.
const VIEWS: [(&str, RowReader); 7] = [
    (AGENTS_VIEW, ProcessRows::read_agent),
    ("rocpd_info_node", ProcessRows::read_host),
    ("kernel_symbols", ProcessRows::read_kernel_symbol),
    ("kernels", ProcessRows::read_dispatch),
    ("memory_copies", ProcessRows::read_copy),
    ("regions", ProcessRows::read_call),
    ("counters_collection", ProcessRows::read_counter),
];

/// The views that are not read, and what they hold.
const UNREAD_VIEWS: [(&str, &str); 4] = [
    ("memory_allocations", "allocations"),
    ("scratch_memory", "allocations of scratch"),
    ("samples", "samples of counters or sensors"),
    ("rocpd_gpu_pc_sample", "PC samples"),
];

/// The reason why a database is not read.
#[derive(Debug, thiserror::Error)]
enum NotRocpd {
    #[error("databases of RPD (rocmProfileData) are not read; profile with rocprofv3")]
    Rpd,
    #[error("the database of rocprof v1 is not read; give the results.csv beside it")]
    RocprofV1,
    #[error("exports of NVIDIA's Nsight Systems are not read")]
    Nsight,
    #[error("it is neither a recording nor a database of rocprofv3")]
    Unknown,
    #[error("it is neither a recording nor a database of rocprofv3 ({0})")]
    Damaged(rusqlite::Error),
}

/// Fails unless a database is rocprofv3's. Those of other tools are told by a table that each has.
fn check_is_rocpd(database: &Database) -> Result<(), NotRocpd> {
    if database.has_table(AGENTS_VIEW).map_err(NotRocpd::Damaged)? {
        return Ok(());
    }
    let has = |table| database.has_table(table) == Ok(true);
    Err(if has("rocpd_op") {
        NotRocpd::Rpd
    } else if has("A") {
        NotRocpd::RocprofV1
    } else if has("StringIds") {
        NotRocpd::Nsight
    } else {
        NotRocpd::Unknown
    })
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let database = Database::open(&file.path)?;
    check_is_rocpd(&database).map_err(ReadError::format)?;

    // A database that was merged has several processes, and each row has the guid of its own.
    let mut processes = BTreeMap::new();
    let mut first_error = None;
    for (view, read_row) in VIEWS {
        if database.has_table(view)? {
            let outcome = read_view(&database, view, read_row, file, &mut processes);
            first_error = first_error.or(outcome.err());
        }
    }

    let unread = unread_content(&database);
    for process in processes.into_values() {
        let mut trace = process.trace;
        let mut counters = process.counters;
        if !unread.is_empty() {
            trace.warn(format!("its {} are not read", unread.join(" and its ")));
        }
        counters.host.clone_from(&trace.host);
        counters.agents.clone_from(&trace.agents);
        import.parts.parts.push(trace);
        if !counters.values.is_empty() {
            import.parts.parts.push(counters);
        }
    }
    match first_error {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}

fn read_view(
    database: &Database,
    view: &str,
    read_row: RowReader,
    file: &InputFile,
    processes: &mut BTreeMap<String, ProcessRows>,
) -> rusqlite::Result<()> {
    let mut query = database.prepare(&format!("SELECT * FROM {view}"))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let process = processes.entry(text(row, &["guid"]));
        read_row(process.or_insert_with(|| ProcessRows::new(file)), row)?;
    }
    Ok(())
}

/// Returns what those of the [`UNREAD_VIEWS`] hold that have any rows.
fn unread_content(database: &Database) -> Vec<&'static str> {
    let mut unread = Vec::new();
    for (view, content) in UNREAD_VIEWS {
        let query = database.prepare(&format!("SELECT 1 FROM {view} LIMIT 1"));
        if query.and_then(|mut query| query.exists([])) == Ok(true) {
            unread.push(content);
        }
    }
    unread
}

fn number(row: &Row<'_>, names: &[&str]) -> Option<u64> {
    names.iter().find_map(|&name| row.get(name).ok())
}

fn number_u32(row: &Row<'_>, names: &[&str]) -> Option<u32> {
    number(row, names).map(|value| value as u32)
}

fn id(row: &Row<'_>, name: &str) -> u32 {
    number_u32(row, &[name]).unwrap_or(0)
}

fn text(row: &Row<'_>, names: &[&str]) -> String {
    let text = names.iter().find_map(|&name| row.get(name).ok());
    text.unwrap_or_default()
}

/// Parses the column `extdata`, in which the database keeps whatever has no column of its own.
fn extra_data(row: &Row<'_>) -> Value {
    serde_json::from_str(&text(row, &["extdata"])).unwrap_or_default()
}

fn span(row: &Row<'_>) -> Span {
    Span {
        start_ns: number(row, &["start"]).unwrap_or(0),
        end_ns: number(row, &["end"]).unwrap_or(0),
    }
}

#[derive(Clone, Copy, Default)]
struct Registers {
    vgpr: Option<u32>,
    agpr: Option<u32>,
    sgpr: Option<u32>,
}

impl Registers {
    fn from_row(row: &Row<'_>) -> Self {
        Self {
            vgpr: number_u32(row, &["vgpr_count", "arch_vgpr_count"]),
            agpr: number_u32(row, &["accum_vgpr_count"]),
            sgpr: number_u32(row, &["sgpr_count"]),
        }
    }
}

/// What tells the rows of one dispatch from those of others in the view of counters.
#[derive(PartialEq, Eq, Hash)]
struct CountedDispatch {
    pid: Option<u64>,
    id: Option<u64>,
    start_ns: Option<u64>,
}

/// What has been read of one process.
struct ProcessRows {
    trace: Part,
    counters: Part,
    /// The registers of each kernel, by its id. Older views of dispatches lack them.
    registers: HashMap<u64, Registers>,
    /// The index of each dispatch in `counters`.
    counted: HashMap<CountedDispatch, usize>,
}

impl ProcessRows {
    fn new(file: &InputFile) -> Self {
        Self {
            trace: Part::new(file, Source::Database),
            counters: Part::new(file, Source::Database),
            registers: HashMap::default(),
            counted: HashMap::default(),
        }
    }

    fn read_agent(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let properties = Properties::from_json(&extra_data(row));
        self.trace.agents.extend(Agent::from_rocprofv3(&properties));
        Ok(())
    }

    fn read_host(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let name = text(row, &["hostname"]);
        self.trace.host = (!name.is_empty()).then_some(name);
        Ok(())
    }

    fn read_kernel_symbol(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let kernel = number(row, &["kernel_id", "id"]).unwrap_or(0);
        self.registers.insert(kernel, Registers::from_row(row));
        Ok(())
    }

    fn read_dispatch(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let dispatch = parse_dispatch(&mut self.trace, &self.registers, row);
        self.trace.events.add_dispatch(dispatch, None);
        Ok(())
    }

    fn read_copy(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let direction = text(row, &["name"]);
        let bytes = number(row, &["size"]);
        self.trace.add_copy(&direction, span(row), bytes);
        Ok(())
    }

    fn read_call(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let name = match extra_data(row)["message"].as_str() {
            Some(message) => message.to_owned(),
            None => text(row, &["name"]),
        };
        self.trace.add_call(ApiCall {
            domain: &text(row, &["category"]),
            name: &name,
            pid: id(row, "pid"),
            tid: id(row, "tid"),
            correlation: id(row, "stack_id"),
            span: span(row),
        });
        Ok(())
    }

    fn read_counter(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let key = CountedDispatch {
            pid: number(row, &["pid"]),
            id: number(row, &["dispatch_id"]),
            start_ns: number(row, &["start"]),
        };
        let part = &mut self.counters;
        let index = *self.counted.entry(key).or_insert_with(|| {
            let dispatch = parse_dispatch(part, &self.registers, row);
            part.add_counted_dispatch(dispatch)
        });
        let column = part.counter_column(&text(row, &["counter_name"]));
        let value = row.get("value")?;
        part.values[index].push(CounterValue { column, value });
        Ok(())
    }
}

/// Parses the dispatch of a row of the view of kernels or of counters, and adds its launch to the
/// part. The two views name the same things differently.
fn parse_dispatch(part: &mut Part, kernels: &HashMap<u64, Registers>, row: &Row<'_>) -> Dispatch {
    const WORKGROUP: [[&str; 2]; 3] = [
        ["workgroup_x", "workgroup_size_x"],
        ["workgroup_y", "workgroup_size_y"],
        ["workgroup_z", "workgroup_size_z"],
    ];
    const GRID: [[&str; 2]; 3] = [
        ["grid_x", "grid_size_x"],
        ["grid_y", "grid_size_y"],
        ["grid_z", "grid_size_z"],
    ];
    let size = |names: [&str; 2]| number_u32(row, &names).unwrap_or(0);

    let mut registers = Registers::from_row(row);
    if registers.vgpr.is_none() {
        let of_kernel = number(row, &["kernel_id"]).and_then(|kernel| kernels.get(&kernel));
        registers = of_kernel.copied().unwrap_or_default();
    }
    let launch = Launch {
        name: part.events.names.add(&text(row, &["kernel_name", "name"])),
        gpu: part.gpu_index(number(row, &["agent_log_index"]).unwrap_or(0)),
        queue: id(row, "queue_id"),
        pid: id(row, "pid"),
        tid: id(row, "tid"),
        workgroup: WORKGROUP.map(size),
        lds_bytes: number_u32(row, &["lds_size", "lds_block_size"]),
        scratch_bytes: number_u32(row, &["scratch_size"]),
        vgpr: registers.vgpr,
        agpr: registers.agpr,
        sgpr: registers.sgpr,
        wave: None,
    };
    let Span { start_ns, end_ns } = span(row);
    Dispatch {
        start_ns,
        end_ns,
        launch: part.events.add_launch(launch),
        id: id(row, "dispatch_id"),
        correlation: id(row, "stack_id"),
        grid: GRID.map(size),
    }
}
