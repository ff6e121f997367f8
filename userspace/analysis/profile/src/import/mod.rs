//! The importers, which turn all files of an input into one profile. Each file is either used, or
//! named in a warning that says why it is not.
//!
//! # How an input is read
//!
//! 1. [`open()`] collects the plain files, and `recognise` gives each its format or its refusal.
//! 2. The importer of each file, in `formats`, adds what it reads to the shared `Import`.
//! 3. `runs` sorts the files of thread traces into runs, and `merge` puts the kernel traces and the
//!    counters of all processes, passes and hosts onto one timeline.
//!
//! # Adding an importer
//!
//! Write one file in `formats`, and add its row to the table `FORMATS` in `formats/mod.rs`.
//! `formats/copies.rs` is a short example to start from. The file defines a `Format`:
//!
//! ```text
//! pub(super) const FORMAT: Format = Format {
//!     signs: &[Sign::Columns(|header| header.has(&["kernel"]) && header.has(&["begin"]))],
//!     import,
//!     is_companion: None,
//! };
//!
//! fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> { … }
//! ```
//!
//! - Recognise the file by its content where possible, since users rename files. It has been
//!   unpacked already, and if it is text it is UTF-8. If `refusals.rs` has a row that says that the
//!   format is not read, remove that row.
//! - Read it with `csv::Reader`, `InputFile::parse_json`, `sql::Database` or `InputFile::map`, and
//!   find columns by name.
//! - Put what it holds in the right place:
//!
//!   | The file has | Add it to |
//!   |---|---|
//!   | Dispatches, their counters, copies or API calls | A `Part` for each process, in `parts` |
//!   | Time series, code objects or facts about the run | `profile` |
//!   | A piece of a thread trace | `runs` |
//!
//! - Keep what can be read. Give a warning for each row or record that is left out, and return an
//!   error only if the reading cannot go on. Neither ends the import of the other files.
//! - Never panic, whatever the file holds. Add a small sample to `tests/cases`.

mod agents;
mod context;
mod format;
mod formats;
mod merge;
mod open;
mod part;
mod producer;
mod recognise;
mod refusals;
mod runs;
mod samples;
mod unread;

pub use self::open::open;
