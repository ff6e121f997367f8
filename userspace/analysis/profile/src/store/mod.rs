//! The `.gpmu` file, or recording: an SQLite database with the tables of [`SCHEMA`].
//!
//! [`save`] writes a whole profile, and a [`Writer`] appends to a recording while a program runs.
//! [`open`](crate::open) reads a recording, as it reads every other input.

mod read;
mod schema;
mod tables;
mod write;

pub(crate) use self::read::load;
pub(crate) use self::schema::is_recording;
pub use self::schema::{SCHEMA, VERSION};
pub use self::write::{Writer, save};
