//! The `.gpmu` file: SQLite, with the tables of [`SCHEMA`].

mod read;
pub(crate) mod sql;
mod write;

pub(crate) use self::read::load;
pub use self::write::{Writer, save};

/// The tables.
pub const SCHEMA: &str = include_str!("schema.sql");
/// The version that is written, as SQLite's `user_version`.
pub const VERSION: u32 = 1;
/// SQLite's `application_id`.
const MAGIC: [u8; 4] = *b"GPMU";

pub(crate) fn is_one(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0") && head.get(68..72) == Some(&MAGIC)
}
