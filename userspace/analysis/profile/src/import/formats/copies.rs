//! rocprofv3's `memory_copy_trace.csv`, which has a row for each memory copy.

use super::time_columns::TimeColumns;
use crate::csv::Reader;
use crate::error::ReadError;
use crate::import::agents::Numbering;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{CopyRecord, Part, Source};
use crate::import::producer::lists_gpus_of;
use crate::input::InputFile;

const DIRECTION: &[&str] = &["direction"];

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| {
        header.has(DIRECTION) && TimeColumns::are_in(header)
    })],
    import,
    is_companion: Some(lists_gpus_of),
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let reader = Reader::open(file)?;
    let header = reader.header();
    let direction = header.column(DIRECTION);
    let bytes = header.column(&["bytes", "size"]);
    let source = header.column(&["source_agent_id"]);
    let destination = header.column(&["destination_agent_id"]);
    let correlation = header.column(&["correlation_id"]);
    let times = TimeColumns::find(header);

    let mut part = Part::new(file, Source::Csv);
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        row.check_width()?;
        if row.bytes(source).starts_with(b"GPU") || row.bytes(destination).starts_with(b"GPU") {
            part.numbering = Numbering::Gpu;
        }
        part.add_copy(CopyRecord {
            span: times.parse_checked(row)?,
            direction: &row.text(direction),
            bytes: row.integer(bytes),
            source: row.integer(source),
            destination: row.integer(destination),
            correlation: row.integer(correlation).unwrap_or(0) as u32,
            ..CopyRecord::default()
        });
        Ok(())
    });
    // The rows before an error are kept.
    part.events.add_problems(warnings);
    import.parts.parts.push(part);
    outcome
}
