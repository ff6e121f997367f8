//! rocprofv3's traces of API calls, such as `hip_api_trace.csv` and `marker_api_trace.csv`.
//!
//! The ranges of ROCTx become scopes.

use super::time_columns::TimeColumns;
use crate::csv::{Column, Reader, Row};
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{ApiCall, Part, Source};
use crate::import::producer::lists_gpus_of;
use crate::input::InputFile;

const DOMAIN: &[&str] = &["domain"];
const FUNCTION: &[&str] = &["function"];

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| {
        header.has(DOMAIN) && header.has(FUNCTION) && TimeColumns::are_in(header)
    })],
    import,
    is_companion: Some(lists_gpus_of),
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let mut reader = Reader::open(file)?;
    // For ROCTx this column has the program's own message.
    reader.allow_raw_quotes(FUNCTION);
    let header = reader.header();
    let domain = header.column(DOMAIN);
    let function = header.column(FUNCTION);
    let pid = header.column(&["process_id"]);
    let tid = header.column(&["thread_id"]);
    let correlation = header.column(&["correlation_id"]);
    let times = TimeColumns::find(header);

    let mut part = Part::new(file, Source::Csv);
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        row.check_width()?;
        part.add_call(ApiCall {
            span: times.parse_checked(row)?,
            domain: &row.text(domain),
            name: &row.text(function),
            pid: id(row, pid),
            tid: id(row, tid),
            correlation: id(row, correlation),
        });
        Ok(())
    });
    part.events.add_problems(warnings);
    import.parts.parts.push(part);
    outcome
}

fn id(row: &Row<'_>, column: Column) -> u32 {
    row.integer(column).unwrap_or(0) as u32
}
