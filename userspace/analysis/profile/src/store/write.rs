//! Writes a recording. Each append is one transaction, so a kill or a full disk leaves all that was
//! appended before.
//!
//! While a recording grows it has a write-ahead log, so that no reader holds up the writer. The log
//! is copied into the file after each append, and is removed at the end.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gpmu_scratch::Replacement;
use nix::sys::statfs::statfs;
use rusqlite::{Connection, ErrorCode};

use super::schema::{APPLICATION_ID, SCHEMA, UNFINISHED_KEY, VERSION};
use super::tables::{self, RowCounts};
use super::write_polls::PollWriter;
use crate::error::Error;
use crate::model::Scope;
use crate::profile::Profile;
use crate::sampled::PollQuery;
use crate::sql::SideFile;

/// A commit waits this long for another program's lock, unless the caller says otherwise.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
/// The end of a recording waits this long for readers to let go of its log.
const LOG_REMOVAL_TIMEOUT: Duration = Duration::from_millis(500);
/// A log that a slow reader has made grow is cut back to this size afterwards.
const LOG_LIMIT_BYTES: u32 = 4 << 20;

/// The magic numbers of the file systems that several machines share. The index of a write-ahead
/// log is shared memory, which a reader on another machine could corrupt.
const NETWORK_FILE_SYSTEMS: [u32; 11] = [
    0x0000_6969, // NFS
    0x0bd0_0bd0, // Lustre
    0x4750_4653, // GPFS
    0x1983_0326, // BeeGFS
    0x1803_1977, // WekaFS
    0xaad7_aaea, // PanFS
    0x00c3_6400, // Ceph
    0xff53_4d42, // CIFS
    0xfe53_4d42, // SMB2
    0x0102_1997, // 9P
    0x6573_5546, // FUSE
];

/// Writes a whole profile. The file appears whole or not at all, and takes the place of an existing
/// one only if `replace` is set.
pub fn save(profile: &Profile, path: &Path, replace: bool) -> Result<(), Error> {
    let replacement = Replacement::prepare(path, replace).map_err(|why| Error::new(path, why))?;
    let groups = profile.poll_groups(PollQuery::default(), |_| true);
    let polls = groups.iter().map(|group| group.polls()).sum();
    let _step = gpmu_progress::begin(format!("Writing {}", path.display()), polls);

    let fill = || {
        let mut writer = Writer::new(create_tables(&replacement)?, path, None);
        writer.commit(profile, &[])?;
        writer.mark_as_finished()
    };
    fill().map_err(|why| cannot_create(path, why))?;
    publish(replacement, path)?;
    Ok(())
}

/// An empty recording that has not taken the place of an older file yet. If it is dropped, that
/// file stays as it is.
pub struct Draft {
    replacement: Replacement,
    path: PathBuf,
}

impl Draft {
    /// Creates the recording under a temporary name. `replace` is as for [`save`].
    pub fn create(path: &Path, replace: bool) -> Result<Self, Error> {
        let replacement =
            Replacement::prepare(path, replace).map_err(|why| Error::new(path, why))?;
        let journal_mode = if is_on_network(replacement.draft().path()) {
            "DELETE"
        } else {
            "WAL"
        };
        create_tables(&replacement)
            .and_then(|connection| connection.pragma_update(None, "journal_mode", journal_mode))
            .map_err(|why| cannot_create(path, why))?;
        Ok(Self {
            replacement,
            path: path.into(),
        })
    }

    /// Returns whether an older file is in the recording's place.
    pub fn replaces_a_file(&self) -> bool {
        self.replacement.replaces_a_file()
    }

    /// Moves the recording to its place, and opens it for appending.
    pub fn publish(self) -> Result<Writer, Error> {
        let target = self.replacement.target().to_owned();
        let lock = publish(self.replacement, &self.path)?;
        let open = || -> rusqlite::Result<Connection> {
            let connection = Connection::open(&target)?;
            connection.busy_timeout(LOCK_TIMEOUT)?;
            connection.pragma_update(None, "wal_autocheckpoint", 1)?;
            connection.pragma_update(None, "journal_size_limit", LOG_LIMIT_BYTES)?;
            Ok(connection)
        };
        let connection = open().map_err(|why| cannot_create(&self.path, why))?;
        Ok(Writer::new(connection, &self.path, Some(lock)))
    }
}

/// A recording that is being written.
pub struct Writer {
    connection: Connection,
    /// This shows other processes that the file is being written. Closing it also releases SQLite's
    /// locks, so it comes after the connection, and is dropped after that.
    _lock: Option<File>,
    /// The path that errors name.
    path: PathBuf,
    written: RowCounts,
    polls: PollWriter,
    /// The row at which the open scopes start, once anything has been appended.
    first_open_scope: Option<i64>,
}

impl Writer {
    /// Creates an empty recording to append to. `replace` is as for [`save`].
    pub fn create(path: &Path, replace: bool) -> Result<Self, Error> {
        Draft::create(path, replace)?.publish()
    }

    fn new(connection: Connection, path: &Path, lock: Option<File>) -> Self {
        Self {
            connection,
            _lock: lock,
            path: path.into(),
            written: RowCounts::default(),
            polls: PollWriter::default(),
            first_open_scope: None,
        }
    }

    /// Sets how long a commit waits for another program's lock on the file.
    pub fn set_lock_timeout(&mut self, timeout: Duration) {
        // This fails only for a connection that is closed.
        let _ = self.connection.busy_timeout(timeout);
    }

    /// Appends the profile's events, and what is new in the tables that they refer to. The caller
    /// then [clears](Profile::clear_events) the events. `open` are the scopes that have not ended.
    ///
    /// After an error nothing has been appended, and the same events can be appended again.
    pub fn append(&mut self, profile: &Profile, open: &[Scope]) -> Result<(), Error> {
        self.commit(profile, open)
            .map_err(|why| self.cannot_append(&why))
    }

    fn commit(&mut self, profile: &Profile, open: &[Scope]) -> rusqlite::Result<()> {
        let sql = self.connection.transaction()?;
        let written = tables::insert_new_rows(&sql, profile, self.written)?;
        let first_open = tables::update_scopes(&sql, &profile.scopes, open, self.first_open_scope)?;
        let mut polls = self.polls.clone();
        polls.insert(&sql, profile)?;
        sql.commit()?;
        self.written = written;
        self.polls = polls;
        self.first_open_scope = Some(first_open);
        Ok(())
    }

    /// Marks the recording as complete.
    pub fn finish(mut self) -> Result<(), Error> {
        self.mark_as_finished()
            .map_err(|why| self.cannot_append(&why))?;
        // Both fail while another program has the file open. The log then stays until that closes.
        self.set_lock_timeout(LOG_REMOVAL_TIMEOUT);
        let connection = &self.connection;
        let _ = connection.pragma_update(None, "wal_checkpoint", "TRUNCATE");
        let _ = connection.pragma_update(None, "journal_mode", "DELETE");
        Ok(())
    }

    fn mark_as_finished(&mut self) -> rusqlite::Result<()> {
        let sql = self.connection.transaction()?;
        std::mem::take(&mut self.polls).finish(&sql)?;
        sql.execute("DELETE FROM about WHERE key = ?", [UNFINISHED_KEY])?;
        sql.commit()
    }

    fn cannot_append(&self, error: &rusqlite::Error) -> Error {
        let why = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => "another program has locked it".into(),
            _ => error.to_string(),
        };
        Error::new(&self.path, why)
    }
}

/// Returns the write-ahead log of a recording, if that has data which the file itself may lack.
pub fn unmerged_log(path: &Path) -> Option<PathBuf> {
    let log = SideFile::Log.of(&path.canonicalize().ok()?);
    (log.metadata().ok()?.len() > 0).then_some(log)
}

/// Gives an empty draft the tables of a recording. It needs no journal, since it is thrown away if
/// anything fails.
fn create_tables(replacement: &Replacement) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open(replacement.draft().path())?;
    connection.pragma_update(None, "journal_mode", "OFF")?;
    let sql = connection.transaction()?;
    sql.pragma_update(None, "application_id", u32::from_be_bytes(APPLICATION_ID))?;
    sql.pragma_update(None, "user_version", VERSION)?;
    sql.execute_batch(SCHEMA)?;
    tables::insert_constant_tables(&sql)?;
    let unfinished = "INSERT INTO about (key, value) VALUES (?, 'true')";
    sql.execute(unfinished, [UNFINISHED_KEY])?;
    sql.commit()?;
    Ok(connection)
}

/// Moves a draft to its place, and returns the handle that keeps other writers away from it.
fn publish(replacement: Replacement, path: &Path) -> Result<File, Error> {
    let target = replacement.target().to_owned();
    let lock = replacement.commit().map_err(|why| Error::new(path, why))?;
    // SQLite would take the log of an earlier file for this one's. Usually there is none.
    for side_file in SideFile::ALL {
        let _ = fs::remove_file(side_file.of(&target));
    }
    Ok(lock)
}

fn is_on_network(path: &Path) -> bool {
    statfs(path).is_ok_and(|found| {
        let magic = found.filesystem_type().0 as u32;
        NETWORK_FILE_SYSTEMS.contains(&magic)
    })
}

fn cannot_create(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(path, format!("it cannot be made: {why}"))
}
