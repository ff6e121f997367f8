//! What the reader and the writer of recordings agree on: the tables, the version and the magic.

use crate::sql::SQLITE_MAGIC;

/// The SQL that creates the tables and views of a recording.
pub const SCHEMA: &str = include_str!("schema.sql");
/// The version of the format that is written, which SQLite keeps as its `user_version`.
pub const VERSION: u32 = 3;

/// SQLite's `application_id`, which tells a recording from other databases.
pub(super) const APPLICATION_ID: [u8; 4] = *b"GPMU";
const APPLICATION_ID_OFFSET: usize = 68;

/// The table `about` has this key if any of the data comes from the simulator.
pub(super) const SIMULATED_KEY: &str = "simulated";
/// The table `about` has this key until the writer has finished.
pub(super) const UNFINISHED_KEY: &str = "unfinished";

/// Whether the file that starts with these bytes is a recording.
pub(crate) fn is_recording(head: &[u8]) -> bool {
    let application_id = head.get(APPLICATION_ID_OFFSET..).unwrap_or_default();
    head.starts_with(SQLITE_MAGIC) && application_id.starts_with(&APPLICATION_ID)
}
