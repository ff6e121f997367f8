//! The CSV files of rocprofv3, rocprof and rocprofiler-compute. Columns are found by name.

mod dispatches;
mod reader;
mod row;
mod traces;

use self::reader::Reader;
use self::row::Row;
pub(crate) use self::traces::{listing, loads, samples};
use super::agents::{self, Properties};
use super::merge::Parts;
use super::part::{Part, Source, Writer};
use crate::Profile;
use crate::input::Entry;

/// The file in which rocprofiler-compute merges its passes.
pub(super) const MERGED: &str = "pmc_perf.csv";
const START: &[&str] = &["start_timestamp", "beginns"];
const END: &[&str] = &["end_timestamp", "endns"];

/// What a file lists, in the order of importing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Table {
    Agents,
    Sysinfo,
    Dispatches,
    Counters,
    Calls,
    Transfers,
    /// The instructions of a thread trace.
    Instructions,
    /// Where its code objects were.
    Loads,
    /// The samples of PC sampling.
    Samples,
}

/// The table, or why one that is known is not read.
pub(super) fn recognise(entry: &Entry) -> Result<Table, Option<String>> {
    if entry.head.contains(&0) || entry.start().starts_with(b"{") {
        return Err(None);
    }
    let reader = Reader::open(&entry.path).map_err(Some)?;
    let has = |names: &[&str]| reader.column(names).is_some();
    let timed = has(START) && has(END);
    match () {
        () if has(&["codeobj"]) && has(&["vaddr"]) && has(traces::TEXT) => Ok(Table::Instructions),
        () if has(&["id"]) && has(&["load_base"]) => Ok(Table::Loads),
        () if has(&["sample_timestamp"]) && has(&["instruction"]) => Ok(Table::Samples),
        () if has(&["agent_type"]) && has(&["simd_count"]) => Ok(Table::Agents),
        () if has(&["gpu_arch", "gpu_soc"]) => Ok(Table::Sysinfo),
        () if has(&["totaldurationns", "sum(ns)"]) => {
            Err(Some("it has only statistics; give the trace that they were made from".into()))
        }
        () if has(dispatches::NAME) && dispatches::has_counters(&reader) => Ok(Table::Counters),
        () if has(dispatches::NAME) && timed => Ok(Table::Dispatches),
        () if has(dispatches::NAME) => Err(Some(
            "it has kernels, but neither counters nor the columns Start_Timestamp and End_Timestamp".into(),
        )),
        () if has(&["domain"]) && has(&["function"]) && timed => Ok(Table::Calls),
        () if has(&["direction"]) && timed => Ok(Table::Transfers),
        () if has(&["allocation_size", "alloc_flags"]) => {
            Err(Some("allocations of memory are not analysed".into()))
        }
        () if timed => Err(Some(
            "it lists no kernels, copies or markers; a kernel trace has the column Kernel_Name".into(),
        )),
        () => Err(None),
    }
}

/// The start and the end of a row. They may be in the wrong order.
#[inline(always)]
fn times(row: &Row<'_>, [start, end]: [usize; 2]) -> Result<[u64; 2], String> {
    match (row.timestamp(start), row.timestamp(end)) {
        (Some(start), Some(end)) => Ok([start, end]),
        (first, _) => {
            let text: String = row
                .text(if first.is_none() { start } else { end })
                .chars()
                .take(40)
                .collect();
            Err(format!(
                "the timestamp {text:?} is no whole number, nor a plain fraction; if a spreadsheet changed it, use the profiler's own file"
            ))
        }
    }
}

fn left_out(entry: &Entry, row: usize, why: &str) -> String {
    format!("{}, row {row} is left out: {why}", entry.shown.display())
}

fn import_agents(
    parts: &mut Parts,
    profile: &mut Profile,
    entry: &Entry,
    reader: Reader,
    table: Table,
) -> Result<(), String> {
    let header = reader.header.clone();
    let listed = parts.agents.entry(Writer::of(entry)).or_default();
    reader.for_each(|row, _| {
        let property = |(column, name): (usize, &String)| (name.clone(), row.text(column).into());
        let properties: Properties = header.iter().enumerate().map(property).collect();
        if table == Table::Agents {
            listed.extend(agents::of_rocprofv3(&properties));
            return;
        }
        listed.push(agents::of_sysinfo(&properties));
        if let Some(command) = properties.get("command") {
            profile.about.insert("command".into(), command.clone());
        }
    })
}

/// Reads calls or copies.
fn import_events(
    part: &mut Part,
    entry: &Entry,
    mut reader: Reader,
    table: Table,
) -> Result<(), String> {
    reader.allow_raw_quotes(&["function"]);
    let at = |names: &[&str]| reader.column(names).unwrap_or(usize::MAX);
    let span = [at(START), at(END)];
    let bytes = at(&["bytes", "size"]);
    let [domain, function, direction] = ["domain", "function", "direction"].map(|name| at(&[name]));
    let ids = ["process_id", "thread_id", "correlation_id"].map(|name| at(&[name]));
    let width = reader.header.len();
    reader.for_each(
        |row, number| match row.check_width(width).and_then(|()| times(row, span)) {
            Err(why) => part.profile.problem(left_out(entry, number, &why)),
            Ok([start, end]) if start > end || end > i64::MAX as u64 => {
                part.profile.problem(left_out(
                    entry,
                    number,
                    &format!("it runs from {start} to {end}"),
                ));
            }
            Ok(times) if table == Table::Calls => {
                let ids = ids.map(|id| row.integer(id).unwrap_or(0) as u32);
                part.add_call(&row.text(domain), &row.text(function), ids, times);
            }
            Ok(times) => part.add_transfer(&row.text(direction), times, row.integer(bytes)),
        },
    )
}

/// Reads a file of GPUs, dispatches, calls or copies. `has_merged` says that its folder has [`MERGED`].
pub(super) fn import(
    parts: &mut Parts,
    profile: &mut Profile,
    entry: &Entry,
    table: Table,
    has_merged: bool,
) -> Result<(), String> {
    let reader = Reader::open(&entry.path)?;
    if matches!(table, Table::Agents | Table::Sysinfo) {
        return import_agents(parts, profile, entry, reader, table);
    }
    let mut part = Part::new(entry, Source::Csv);
    let outcome = if matches!(table, Table::Dispatches | Table::Counters) {
        // The files of rocprofv3 have a prefix, and are no part of a workload of rocprofiler-compute.
        if has_merged && part.writer.prefix.is_empty() {
            part.source = if entry.name() == MERGED {
                Source::Merged
            } else {
                Source::Supplement
            };
        }
        dispatches::import(&mut part, entry, reader)
    } else {
        import_events(&mut part, entry, reader, table)
    };
    parts.parts.push(part);
    outcome
}
