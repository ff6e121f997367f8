//! The CSV files of rocprofv3, rocprof and rocprofiler-compute. Columns are found by name.

mod dispatches;
mod reader;
mod row;
mod traces;

use self::reader::Reader;
use self::row::Row;
pub(crate) use self::traces::{listing, loads};
use super::agents::{self, Properties};
use super::run::Run;
use crate::input::Entry;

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
        () if timed => Err(Some(
            "it lists no kernels, copies or markers; a kernel trace has the column Kernel_Name".into(),
        )),
        () => Err(None),
    }
}

fn times(row: &Row<'_>, [start, end]: [usize; 2]) -> Result<[u64; 2], String> {
    match (row.integer(start), row.integer(end)) {
        (Some(start), Some(end)) if start <= end && end <= i64::MAX as u64 => Ok([start, end]),
        (Some(start), Some(end)) => Err(format!("it runs from {start} to {end}")),
        (first, _) => {
            let text: String = row.text(if first.is_none() { start } else { end }).chars().take(40).collect();
            Err(format!(
                "the timestamp {text:?} is no whole number; if a spreadsheet rounded it, use the profiler's own file"
            ))
        }
    }
}

fn left_out(entry: &Entry, row: usize, why: &str) -> String {
    format!("{}, row {row} is left out: {why}", entry.shown.display())
}

pub(super) fn import(run: &mut Run, entry: &Entry, table: Table) -> Result<(), String> {
    let reader = Reader::open(&entry.path)?;
    if matches!(table, Table::Dispatches | Table::Counters) {
        return dispatches::import(run, entry, reader);
    }
    let at = |names: &[&str]| reader.column(names).unwrap_or(usize::MAX);
    let (header, span, bytes) = (reader.header.clone(), [at(START), at(END)], at(&["bytes", "size"]));
    let [domain, function, direction] = ["domain", "function", "direction"].map(|name| at(&[name]));
    let ids = ["process_id", "thread_id", "correlation_id"].map(|name| at(&[name]));
    reader.for_each(|row, number| {
        let properties = || {
            header
                .iter()
                .enumerate()
                .map(|(column, name)| (name.clone(), row.text(column).into()))
                .collect::<Properties>()
        };
        match (table, times(row, span)) {
            (Table::Agents, _) => agents::add(run, entry, &properties(), &["logical_node_id", "node_id"]),
            (Table::Sysinfo, _) => agents::add_sysinfo(run, entry, &properties()),
            (_, Err(why)) => run.profile.problem(left_out(entry, number, &why)),
            (Table::Calls, Ok(times)) => run.add_call(
                &row.text(domain),
                &row.text(function),
                ids.map(|id| row.integer(id).unwrap_or(0) as u32),
                times,
            ),
            (_, Ok(times)) => run.add_transfer(&row.text(direction), times, row.integer(bytes)),
        }
    })
}
