//! Writes a recording. Each append is one transaction, so a kill or a full disk leaves all that was
//! appended before.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::Connection;

use super::schema::{APPLICATION_ID, SCHEMA, UNFINISHED_KEY, VERSION};
use super::tables::{self, RowCounts};
use crate::error::Error;
use crate::model::Scope;
use crate::profile::Profile;
use crate::sql::journal_path;

/// A commit has to wait for whoever is reading the recording.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// Writes a whole profile. The file appears whole or not at all, and takes the place of an existing
/// one only if `replace` is set.
pub fn save(profile: &Profile, path: &Path, replace: bool) -> Result<(), Error> {
    create_atomically(path, replace, |mut writer| {
        writer.append(profile, &[])?;
        writer.finish()
    })
}

/// A recording that is being written.
pub struct Writer {
    connection: Connection,
    /// The path that errors name.
    path: PathBuf,
    written: RowCounts,
    /// The row at which the open scopes start, once anything has been appended.
    first_open_scope: Option<i64>,
}

impl Writer {
    /// Creates an empty recording to append to. `replace` is as for [`save`].
    pub fn create(path: &Path, replace: bool) -> Result<Self, Error> {
        create_atomically(path, replace, |_| Ok(()))?;
        let file = std::path::absolute(path).map_err(|why| cannot_create(path, why))?;
        Self::open(&file, path).map_err(|why| cannot_create(path, why))
    }

    /// Opens `file`, which errors call `path`.
    fn open(file: &Path, path: &Path) -> rusqlite::Result<Self> {
        let connection = Connection::open(file)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        Ok(Self {
            connection,
            path: path.into(),
            written: RowCounts::default(),
            first_open_scope: None,
        })
    }

    /// Opens an empty temporary file, and gives it the tables of a recording. It needs no journal,
    /// since it is thrown away if anything fails.
    fn open_draft(draft: &Path, path: &Path) -> rusqlite::Result<Self> {
        let writer = Self::open(draft, path)?;
        let application_id = u32::from_be_bytes(APPLICATION_ID);
        writer.connection.execute_batch(&format!(
            "PRAGMA journal_mode = OFF;
             BEGIN;
             PRAGMA application_id = {application_id};
             PRAGMA user_version = {VERSION};
             {SCHEMA}
             INSERT INTO about (key, value) VALUES ('{UNFINISHED_KEY}', 'true');
             COMMIT"
        ))?;
        Ok(writer)
    }

    /// Appends the profile's events, and what is new in the tables that they refer to. The caller
    /// then [clears](Profile::clear_events) the events. `open` are the scopes that have not ended.
    pub fn append(&mut self, profile: &Profile, open: &[Scope]) -> Result<(), Error> {
        self.commit(profile, open).map_err(|why| {
            let why = format!("{why}; it keeps what was written before");
            Error::new(&self.path, why)
        })
    }

    fn commit(&mut self, profile: &Profile, open: &[Scope]) -> rusqlite::Result<()> {
        let sql = self.connection.transaction()?;
        let written = tables::insert_new_rows(&sql, profile, self.written)?;
        let first_open = tables::update_scopes(&sql, &profile.scopes, open, self.first_open_scope)?;
        sql.commit()?;
        self.written = written;
        self.first_open_scope = Some(first_open);
        Ok(())
    }

    /// Marks the recording as complete.
    pub fn finish(self) -> Result<(), Error> {
        self.connection
            .execute("DELETE FROM about WHERE key = ?", [UNFINISHED_KEY])
            .map_err(|why| Error::new(&self.path, why))?;
        Ok(())
    }
}

/// Fills a new recording under a temporary name, and then moves it to `path`.
fn create_atomically(
    path: &Path,
    replace: bool,
    fill: impl FnOnce(Writer) -> Result<(), Error>,
) -> Result<(), Error> {
    if !replace && path.symlink_metadata().is_ok() {
        let why = "it exists; name another with -o, or add --force";
        return Err(Error::new(path, why));
    }
    let draft = gpmu_scratch::draft(path).map_err(|why| cannot_create(path, why))?;
    let writer = Writer::open_draft(draft.path(), path).map_err(|why| cannot_create(path, why))?;
    fill(writer)?;
    draft
        .publish(path, replace)
        .map_err(|why| cannot_create(path, why))?;
    // SQLite would take the journal of an earlier file for this one's. Usually there is none.
    let _ = std::fs::remove_file(journal_path(path));
    Ok(())
}

fn cannot_create(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(path, format!("it cannot be made: {why}"))
}
