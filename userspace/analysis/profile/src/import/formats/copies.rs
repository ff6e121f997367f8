//! rocprofv3's `memory_copy_trace.csv`, which has a row for each memory copy.

use super::time_columns::TimeColumns;
use crate::csv::Reader;
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::{Part, Source};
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
    let direction = reader.header().column(DIRECTION);
    let bytes = reader.header().column(&["bytes", "size"]);
    let times = TimeColumns::find(reader.header());

    let mut part = Part::new(file, Source::Csv);
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        row.check_width()?;
        let span = times.parse_checked(row)?;
        part.add_copy(&row.text(direction), span, row.integer(bytes));
        Ok(())
    });
    // The rows before an error are kept.
    part.events.add_problems(warnings);
    import.parts.parts.push(part);
    outcome
}
