//! The reasons for which a row, or one value in it, is left out.

use std::path::Path;

/// A fault of one row. Each message follows the number of the row, and so calls the row "it".
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum RowError {
    #[error("it has {fields} fields, and the header {columns}")]
    Width { fields: usize, columns: usize },
    #[error(
        "the timestamp {0:?} is no whole number, nor a plain fraction; if a spreadsheet changed \
         it, use the profiler's own file"
    )]
    Timestamp(String),
    #[error("it runs from {start_ns} to {end_ns}")]
    ImpossibleTimes { start_ns: u64, end_ns: u64 },
    #[error(
        "{0:?} is ambiguous, as its comma may mark thousands or a fraction; save the file without \
         separators of thousands and with a decimal point"
    )]
    AmbiguousComma(String),
    #[error("{0:?} is no number")]
    NotANumber(String),
    /// The row breaks a rule of its kind of table, which the message states.
    #[error("{0}")]
    Rule(&'static str),
}

impl RowError {
    /// Returns the warning that says that a row of a file was left out for this reason.
    pub(crate) fn left_out(&self, file: &Path, row: usize) -> String {
        format!("{}, row {row} is left out: {self}", file.display())
    }
}
