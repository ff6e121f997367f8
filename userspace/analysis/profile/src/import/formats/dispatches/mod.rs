//! The CSV files of dispatches, from rocprofv3, rocprof and rocprofiler-compute.
//!
//! | Layout | Rows | Example |
//! |---|---|---|
//! | Kernel trace | One for each dispatch | `kernel_trace.csv` |
//! | Long | One for each dispatch and counter | `counter_collection.csv` |
//! | Wide | One for each dispatch, with a column for each counter | `pmc_perf.csv` |
//!
//! These files can be gigabytes, so `parse` works on their blocks in parallel, and `assemble` adds
//! the results to the part in order. Nothing is allocated for a row of a kernel trace.

mod assemble;
mod columns;
mod parse;

use self::assemble::Assembler;
pub(super) use self::columns::is_counter;
use self::columns::{CounterLayout, DispatchColumns, KERNEL_NAME, has_counter_columns};
use self::parse::BlockParser;
use super::time_columns::TimeColumns;
use crate::csv::{Header, Reader, read_in_parallel};
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{Part, Source};
use crate::import::producer::{Producer, lists_gpus_of};
use crate::input::InputFile;

/// The file in which rocprofiler-compute merges its passes.
const MERGED_PASSES_FILE: &str = "pmc_perf.csv";

pub(super) const KERNEL_TRACE: Format = Format {
    signs: &[Sign::Columns(|header| {
        has_kernel_names(header) && TimeColumns::are_in(header) && !has_counter_columns(header)
    })],
    import,
    is_companion: Some(lists_gpus_of),
};

pub(super) const COUNTERS: Format = Format {
    signs: &[Sign::Columns(|header| {
        has_kernel_names(header) && has_counter_columns(header)
    })],
    import,
    is_companion: Some(lists_gpus_of),
};

pub(in crate::import) fn has_kernel_names(header: &Header) -> bool {
    header.has(KERNEL_NAME)
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let reader = Reader::open(file)?;
    let mut part = Part::new(file, source_of(import, file));
    let outcome = read_dispatches(reader, &mut part);
    import.parts.parts.push(part);
    outcome
}

fn source_of(import: &Import<'_>, file: &InputFile) -> Source {
    // The files of rocprofv3 have a prefix, and are no part of a workload of rocprofiler-compute.
    let is_in_workload =
        import.sibling(file, MERGED_PASSES_FILE).is_some() && Producer::of(file).prefix.is_empty();
    if !is_in_workload {
        Source::Csv
    } else if file.name() == MERGED_PASSES_FILE {
        Source::MergedPasses
    } else {
        Source::Supplement
    }
}

fn read_dispatches(mut reader: Reader, part: &mut Part) -> Result<(), ReadError> {
    reader.allow_raw_quotes(KERNEL_NAME);
    let header = reader.header();
    let columns = DispatchColumns::find(header, part);
    let is_wide = matches!(columns.counters, CounterLayout::Wide(_));
    if part.source == Source::Supplement && !is_wide {
        return Ok(());
    }
    // The CSV that is converted from a database has a Guid, and all of the LDS.
    part.has_only_static_lds = header.has(&["lds_block_size"]) && !header.has(&["guid"]);

    let mut assembler = Assembler::new(part, &columns.counters);
    let mut warnings = Vec::new();
    let outcome = read_in_parallel(
        reader,
        &mut warnings,
        |parser: &mut BlockParser, rows| parser.parse_block(&columns, rows),
        |block, origin| assembler.add_block(block, origin),
    );
    part.events.add_problems(warnings);
    outcome
}
