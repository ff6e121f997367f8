//! The description of a format, which is all that the rest of the import knows of an importer.

use super::context::Import;
use crate::csv::Header;
use crate::error::ReadError;
use crate::input::InputFile;

/// A kind of file that can be imported.
pub(super) struct Format {
    /// A file is of this format if it shows any of these signs.
    pub(super) signs: &'static [Sign],
    /// Adds the content of a file to the import.
    pub(super) import: fn(&mut Import<'_>, &InputFile) -> Result<(), ReadError>,
    /// When the user names a single file of this format, the files beside it that describe its GPUs
    /// or its code are read too. This tells them, by the two names in lower case.
    pub(super) is_companion: Option<fn(named: &str, sibling: &str) -> bool>,
}

/// A way to recognise a file.
pub(super) enum Sign {
    /// A sure sign, such as a magic number. The signatures of all formats are tried first.
    Signature(fn(&InputFile) -> bool),
    /// The file is CSV, and its header passes this test.
    Columns(fn(&Header) -> bool),
    /// The start of the file looks right, although other files could look the same.
    Resemblance(fn(&InputFile) -> bool),
}
