//! Reading a database that someone else may have made.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Row};

/// A query may take so many thousand steps, and one thousand more for each such size of the file.
/// That is far more than any real view needs, but it stops one that never ends.
const STEPS: u64 = 20_000;
const BYTES_PER_STEP: u64 = 16;

pub(crate) struct Database(Connection);

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self, String> {
        let path = std::path::absolute(path).map_err(|error| error.to_string())?;
        // A writer that was killed leaves a journal, and undoing that takes the right to write.
        let mut journal = path.clone().into_os_string();
        journal.push("-journal");
        let flags = if Path::new(&journal).exists() {
            OpenFlags::SQLITE_OPEN_READ_WRITE
        } else {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        };
        let mut left =
            STEPS + path.metadata().map_or(0, |metadata| metadata.len()) / BYTES_PER_STEP;
        let opened = Connection::open_with_flags(path, flags).and_then(|connection| {
            connection.busy_timeout(Duration::from_secs(10))?;
            connection.progress_handler(
                1000,
                Some(move || left.checked_sub(1).map(|less| left = less).is_none()),
            )?;
            // One transaction, so that a file that is being recorded is seen at one moment.
            connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
            Ok(Self(connection))
        });
        opened.map_err(|error| error.to_string())
    }

    /// Whether it has a table or a view of this name.
    pub(crate) fn has(&self, name: &str) -> Result<bool, String> {
        let query = "SELECT count(*) > 0 FROM sqlite_master WHERE name = ?";
        self.0
            .query_row(query, [name], |row| row.get(0))
            .map_err(|error| error.to_string())
    }

    pub(crate) fn each(
        &self,
        query: &str,
        mut take: impl FnMut(&Row<'_>) -> rusqlite::Result<()>,
    ) -> Result<(), String> {
        let run = self.0.prepare(query).and_then(|mut statement| {
            statement
                .query_map([], &mut take)?
                .collect::<rusqlite::Result<()>>()
        });
        run.map_err(|error| error.to_string())
    }
}
