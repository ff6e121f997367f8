//! Reads an SQLite database that someone else may have made, and that may be hostile.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Statement};

use crate::error::ReadError;

/// Every SQLite file starts with these bytes.
pub(crate) const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// SQLite asks whether to go on after this many instructions of its virtual machine.
const INSTRUCTIONS_PER_STEP: i32 = 1000;
/// Reading a file may take `BASE_STEPS`, and one more step for each `BYTES_PER_STEP` of its size.
/// That is far more than any real view needs, but it stops a view that never ends.
const BASE_STEPS: u64 = 20_000;
const BYTES_PER_STEP: u64 = 16;
/// A recording that is being written is locked while each transaction commits.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns the path of a database's rollback journal.
pub(crate) fn journal_path(database: &Path) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push("-journal");
    path.into()
}

/// A database that is open for reading.
pub(crate) struct Database(Connection);

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self, ReadError> {
        let path = std::path::absolute(path)?;
        // A writer that was killed leaves a journal, and rolling that back takes write access.
        let flags = if journal_path(&path).exists() {
            OpenFlags::SQLITE_OPEN_READ_WRITE
        } else {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        };
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        let connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        limit_steps(&connection, BASE_STEPS + size / BYTES_PER_STEP)?;
        // All reads share one transaction, so a file that is being recorded is seen at one moment.
        connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
        Ok(Self(connection))
    }

    /// Whether the database has a table or a view of this name.
    pub(crate) fn has_table(&self, name: &str) -> rusqlite::Result<bool> {
        let query = "SELECT count(*) > 0 FROM sqlite_master WHERE name = ?";
        self.0.query_row(query, [name], |row| row.get(0))
    }

    pub(crate) fn prepare(&self, query: &str) -> rusqlite::Result<Statement<'_>> {
        self.0.prepare(query)
    }
}

/// Makes every query fail once the connection has taken this many steps in all.
fn limit_steps(connection: &Connection, limit: u64) -> rusqlite::Result<()> {
    let mut steps = 0;
    let is_over_limit = move || {
        steps += 1;
        steps > limit
    };
    connection.progress_handler(INSTRUCTIONS_PER_STEP, Some(is_over_limit))
}
