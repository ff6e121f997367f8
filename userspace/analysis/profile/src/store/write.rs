//! Writing a recording, in transactions, so that a kill or a full disk leaves all that went before.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, Result, Transaction, params};

use super::{MAGIC, SCHEMA, VERSION};
use crate::{Error, Profile, Scope};

/// How much of each of the profile's tables is in the file.
#[derive(Clone, Copy, Default)]
struct Written {
    problems: usize,
    gpus: usize,
    names: usize,
    launches: usize,
    dispatches: usize,
    counters: usize,
    series: usize,
    doubts: usize,
    code: usize,
    /// The first row of the open scopes.
    open_scopes: i64,
}

/// A recording that is being written.
pub struct Writer {
    connection: Connection,
    path: PathBuf,
    written: Written,
}

fn tables(sql: &Transaction<'_>, profile: &Profile, done: Written) -> Result<()> {
    let flag = profile.simulated.then_some(("simulated", "true"));
    for pair in profile
        .about
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()))
        .chain(flag)
    {
        sql.prepare_cached(
            "INSERT INTO about VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2",
        )?
        .execute(pair)?;
    }
    for problem in profile.problems.iter().skip(done.problems) {
        sql.execute("INSERT INTO problems VALUES (?)", [problem])?;
    }
    for (id, device) in profile.gpus.iter().enumerate().skip(done.gpus) {
        sql.execute(
            "INSERT INTO gpus VALUES (?, ?, ?, ?)",
            params![id, device.name, device.gpu.target, device.product],
        )?;
        for (name, constant) in device.gpu.constants() {
            sql.prepare_cached("INSERT INTO constants VALUES (?, ?, ?, ?)")?
                .execute(params![id, name, constant.value, constant.source])?;
        }
    }
    for id in done.names..profile.names.count() {
        sql.prepare_cached("INSERT INTO names VALUES (?, ?)")?
            .execute(params![id, profile.names.get(crate::Name(id as u32))])?;
    }
    for (id, one) in profile.launches.iter().enumerate().skip(done.launches) {
        let [x, y, z] = one.workgroup.map(known);
        let row = params![
            id,
            one.name.0,
            one.gpu,
            one.queue,
            known(one.pid),
            known(one.tid),
            x,
            y,
            z,
            one.lds_bytes,
            one.scratch_bytes,
            one.vgpr,
            one.agpr,
            one.sgpr,
            one.wave
        ];
        sql.prepare_cached(
            "INSERT INTO launches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?
        .execute(row)?;
    }
    for (id, counter) in profile.counters.iter().enumerate().skip(done.counters) {
        sql.prepare_cached("INSERT INTO counters VALUES (?, ?, ?)")?
            .execute(params![id, counter.name, counter.pass])?;
    }
    for (id, key) in profile
        .series
        .iter()
        .map(|series| &series.key)
        .enumerate()
        .skip(done.series)
    {
        let row = params![
            id,
            key.gpu,
            key.kind.name(),
            key.name,
            key.pass,
            key.place_text(),
            key.instances
        ];
        sql.prepare_cached("INSERT INTO series VALUES (?, ?, ?, ?, ?, ?, ?)")?
            .execute(row)?;
    }
    for (id, doubt) in profile.doubts.iter().enumerate().skip(done.doubts) {
        sql.execute(
            "INSERT INTO doubts VALUES (?, ?, ?)",
            params![id, doubt.quality.name(), doubt.reason],
        )?;
    }
    for object in profile.code.iter().skip(done.code) {
        sql.execute(
            "INSERT INTO code_objects VALUES (?, ?, ?)",
            params![object.checksum, object.origin, object.bytes()],
        )?;
        for kernel in &object.kernels {
            let used = kernel.resources;
            let row = params![
                object.checksum,
                object.chip,
                kernel.symbol,
                used.workgroup,
                used.lds_bytes,
                kernel.scratch_bytes
            ];
            sql.prepare_cached("INSERT INTO compiled_kernels VALUES (?, ?, ?, ?, ?, ?)")?
                .execute(row)?;
        }
    }
    Ok(())
}

fn known<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

fn events(sql: &Transaction<'_>, profile: &Profile, first: usize) -> Result<()> {
    let mut insert =
        sql.prepare_cached("INSERT INTO dispatches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (index, one) in profile.dispatches.iter().enumerate() {
        let ([x, y, z], end) = (one.grid.map(known), known(one.end_ns));
        insert.execute(params![
            first + index,
            one.launch,
            one.id,
            profile.launched(index),
            end.map(|_| one.start_ns),
            end,
            x,
            y,
            z
        ])?;
    }
    let mut insert = sql.prepare_cached("INSERT INTO counts VALUES (?, ?, ?)")?;
    profile.counts.iter().try_for_each(|one| {
        insert
            .execute(params![
                first + one.dispatch as usize,
                one.counter,
                one.value
            ])
            .map(drop)
    })?;
    let mut insert = sql.prepare_cached("INSERT INTO copies VALUES (?, ?, ?, ?)")?;
    profile.transfers.iter().try_for_each(|one| {
        insert
            .execute(params![
                one.direction.0,
                one.start_ns,
                one.end_ns,
                one.bytes
            ])
            .map(drop)
    })?;
    let mut insert = sql.prepare_cached("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?)")?;
    for (id, series) in profile.series.iter().enumerate() {
        series.samples.iter().try_for_each(|one| {
            insert
                .execute(params![
                    id,
                    one.end_ns,
                    one.span_ns(),
                    one.value,
                    one.lost_ns,
                    one.doubt
                ])
                .map(drop)
        })?;
    }
    Ok(())
}

fn scopes(sql: &Transaction<'_>, scopes: &[Scope], closed: bool) -> Result<()> {
    let mut insert = sql.prepare_cached("INSERT INTO scopes VALUES (?, ?, ?, ?, ?)")?;
    scopes.iter().try_for_each(|one| {
        insert
            .execute(params![
                one.name.0,
                one.pid,
                one.tid,
                one.start_ns,
                closed.then_some(one.end_ns)
            ])
            .map(drop)
    })
}

fn cannot_make(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::new(path, format!("it cannot be made: {why}"))
}

/// Writes a whole profile. The file appears whole or not at all, and replaces another only if told to.
pub fn save(profile: &Profile, path: &Path, replace: bool) -> Result<(), Error> {
    Writer::publish(path, replace, |mut writer| {
        writer.append(profile, &[]).and_then(|()| writer.finish())
    })
}

impl Writer {
    fn open(file: &Path, path: &Path, sql: &str) -> Result<Self, Error> {
        let connection = Connection::open(file).and_then(|connection| {
            connection.busy_timeout(Duration::from_secs(60))?;
            connection.execute_batch(sql).map(|()| connection)
        });
        Ok(Self {
            connection: connection.map_err(|why| cannot_make(path, why))?,
            path: path.into(),
            written: Written {
                open_scopes: i64::MAX,
                ..Written::default()
            },
        })
    }

    /// Fills a new file under another name, and then gives it this one.
    fn publish(
        path: &Path,
        replace: bool,
        fill: impl FnOnce(Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !replace && path.symlink_metadata().is_ok() {
            return Err(Error::new(
                path,
                "it exists; name another with -o, or add --force",
            ));
        }
        let draft = gpmu_scratch::draft(path).map_err(|why| cannot_make(path, why))?;
        let schema = format!(
            "PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {VERSION}; {SCHEMA}
             INSERT INTO about VALUES ('unfinished', 'true'); COMMIT",
            u32::from_be_bytes(MAGIC)
        );
        fill(Self::open(draft.path(), path, &schema)?)?;
        draft
            .publish(path, replace)
            .map_err(|why| cannot_make(path, why))?;
        // SQLite would take the journal of an earlier file for this one's.
        let _ = std::fs::remove_file(
            [path.as_os_str(), "-journal".as_ref()].join(std::ffi::OsStr::new("")),
        );
        Ok(())
    }

    /// Makes an empty recording, as [`save`] would, to append to.
    pub fn create(path: &Path, replace: bool) -> Result<Self, Error> {
        Self::publish(path, replace, |_| Ok(()))?;
        Self::open(
            &std::path::absolute(path).map_err(|why| cannot_make(path, why))?,
            path,
            "",
        )
    }

    /// Adds the profile's events, and what is new in the tables that they refer to. The caller then
    /// [clears](Profile::clear_events) them. `open` are the scopes that have not ended.
    pub fn append(&mut self, profile: &Profile, open: &[Scope]) -> Result<(), Error> {
        let done = self.written;
        let appended = self.connection.transaction().and_then(|sql| {
            tables(&sql, profile, done)?;
            events(&sql, profile, done.dispatches)?;
            sql.execute("DELETE FROM scopes WHERE rowid >= ?", [done.open_scopes])?;
            scopes(&sql, &profile.scopes, true)?;
            let open_scopes = sql.query_row(
                "SELECT coalesce(max(rowid), 0) + 1 FROM scopes",
                [],
                |row| row.get(0),
            )?;
            scopes(&sql, open, false)?;
            sql.commit().map(|()| open_scopes)
        });
        self.written = Written {
            open_scopes: appended.map_err(|why| {
                Error::new(
                    &self.path,
                    format!("{why}; it keeps what was written before"),
                )
            })?,
            problems: profile.problems.len(),
            gpus: profile.gpus.len(),
            names: profile.names.count(),
            launches: profile.launches.len(),
            dispatches: done.dispatches + profile.dispatches.len(),
            counters: profile.counters.len(),
            series: profile.series.len(),
            doubts: profile.doubts.len(),
            code: profile.code.len(),
        };
        Ok(())
    }

    /// Marks the recording as complete.
    pub fn finish(self) -> Result<(), Error> {
        self.connection
            .execute("DELETE FROM about WHERE key = 'unfinished'", [])
            .map(drop)
            .map_err(|why| Error::new(&self.path, why))
    }
}
