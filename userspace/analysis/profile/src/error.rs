//! The error that callers see, and the reasons for which one file of an input cannot be read.

use std::io;
use std::path::Path;

use gpmu_text::InvalidText;

/// The error for an input that gives nothing, or for a file that cannot be written.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {why}")]
pub struct Error {
    /// The path of the file or folder.
    pub file: String,
    /// What is wrong with the file, and the remedy.
    pub why: String,
}

impl Error {
    pub(crate) fn new(file: &Path, why: impl ToString) -> Self {
        Self {
            file: file.display().to_string(),
            why: why.to_string(),
        }
    }
}

/// The reason for which one file could not be read to its end. It becomes a warning, unless nothing
/// else in the input can be read. Each message follows the name of the file, and so calls it "it".
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Text(#[from] InvalidText),
    #[error("{0}; is the file complete?")]
    Json(serde_json::Error),
    #[error("it has over {limit} bytes; is the file CSV?")]
    RowTooLong { limit: usize },
    #[error("row {row}: {cause}")]
    AtRow { row: usize, cause: Box<ReadError> },
    /// A fault that is particular to one format, whose importer defines the error.
    #[error(transparent)]
    Format(Box<dyn std::error::Error + Send + Sync>),
}

impl ReadError {
    /// Wraps an error that is particular to one format.
    pub(crate) fn format(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Format(error.into())
    }
}
