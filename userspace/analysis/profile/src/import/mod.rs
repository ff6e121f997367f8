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
//! Name the tool in `KNOWN_FORMATS` in `open.rs`, which the error for an unknown file quotes.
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
//! - Read it with `csv::Reader`, `InputFile::stream_json`, `sql::Database` or `InputFile::map`, and
//!   find columns by name. Of a CSV row's methods, `timestamp` is only for nanoseconds, `real` is
//!   for any other number with a fraction, and `integer` passes over a label, as in `Agent 4`.
//! - Put what it holds in the right place:
//!
//!   | The file has | Add it to |
//!   |---|---|
//!   | Dispatches, their counters, copies or calls | A `Part` for each process, in `parts` |
//!   | A description of its GPUs | The `agents` of that `Part` |
//!   | Time series, code objects or facts about the run | `profile` |
//!   | A piece of a thread trace | `runs` |
//!
//! - Keep what can be read. Give a warning for each row or record that is left out, and return an
//!   error only if the reading cannot go on. Neither ends the import of the other files.
//! - Never panic, whatever the file holds. Add a small sample to `tests/cases`.
//!
//! A file with kernels fills its `Part` like this:
//!
//! ```text
//! let mut part = Part::new(file, Source::Csv);
//!
//! // Once for each GPU, if the file names its chip. `number` is what the file calls the GPU.
//! let device = Device { name: format!("GPU {number}"), product: None, gpu: Gpu::new("gfx942") };
//! part.agents.push(Agent::new(device, Some(number)));
//!
//! // For each dispatch. A launch is what dispatches share, and equal ones are stored once.
//! let launch = Launch {
//!     name: part.events.names.add("saxpy"),
//!     gpu: part.gpu_index(number),
//!     workgroup: [256, 1, 1],
//!     ..Launch::default()
//! };
//! let dispatch = Dispatch {
//!     start_ns,
//!     end_ns,
//!     launch: part.events.add_launch(launch),
//!     // The file's own id, or else the position of the dispatch in its process, from 1.
//!     id: part.events.dispatches.len() as u32 + 1,
//!     // A grid is in work-items, and not in workgroups as in HIP.
//!     grid: [1024 * 256, 1, 1],
//!     ..Dispatch::default()
//! };
//! part.events.add_dispatch(dispatch, None);
//!
//! import.parts.parts.push(part);
//! ```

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

pub use self::formats::name_rgp_pipelines;
pub use self::open::{is_capture, open, open_lazily};
