//! The `.gpmu` file, or recording: an SQLite database with the tables of [`SCHEMA`].
//!
//! [`save`] writes a whole profile, and a [`Writer`] appends to a recording while a program runs.
//! [`open`](crate::open) reads a recording of any version, as it reads every other input.

mod columns;
mod read;
mod read_definitions;
mod read_events;
mod read_polls;
mod schema;
mod tables;
mod write;
mod write_polls;

pub(crate) use self::read::load;
pub(crate) use self::schema::is_recording;
pub use self::schema::{SCHEMA, VERSION};
pub use self::write::{Draft, Writer, save, unmerged_log};
