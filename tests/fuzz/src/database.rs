//! The targets for SQLite files: recordings, and the databases of rocprofv3, rocprof and RPD.
//!
//! Random bytes would test only SQLite. So the input is a list of edits to the cells of a sound
//! database, which is then opened as a user's file is.

use std::path::Path;

use gpmu_session::{Options, Session};
use rusqlite::Connection;
use rusqlite::types::Value;

use crate::capture::analyse;

const RECORDING: &[u8] =
    include_bytes!("../../../userspace/frontends/gpmu/tests/data/version-2.gpmu");
const RECORDING_WITH_CALLS: &[u8] =
    include_bytes!("../../../userspace/frontends/gpmu/tests/data/version-3.gpmu");
const ROCPROF: &str = include_str!("rocprof.sql");
const RPD: &str = include_str!("rpd.sql");
const ROCPD: &str = include_str!("rocpd.sql");

/// An edit has a byte each for the kind of value, the column and the row, and then the value.
const EDIT_BYTES: usize = 3 + size_of::<i64>();
const MAX_EDITS: usize = 8;

/// Returns edits that change nothing.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    vec![vec![0; 3 * EDIT_BYTES]]
}

struct Column {
    table: String,
    name: String,
}

fn columns(database: &Connection) -> rusqlite::Result<Vec<Column>> {
    let mut query = database.prepare(
        "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c \
         WHERE t.type = 'table'",
    )?;
    let rows = query.query_map([], |row| {
        Ok(Column {
            table: row.get(0)?,
            name: row.get(1)?,
        })
    })?;
    rows.collect()
}

fn apply(database: &Connection, columns: &[Column], edit: [u8; EDIT_BYTES]) {
    let [kind, column, row, bytes @ ..] = edit;
    let value = match kind % 8 {
        0 => return,
        1 => Value::Null,
        2 => Value::Blob(bytes.into()),
        3 => Value::Text(String::from_utf8_lossy(&bytes).into()),
        4 => Value::Real(f64::from_le_bytes(bytes)),
        5 => Value::Integer(i64::from(bytes[0]) - 1),
        _ => Value::Integer(i64::from_le_bytes(bytes)),
    };
    let Column { table, name } = &columns[usize::from(column) % columns.len()];
    let sql = format!(
        "UPDATE {table} SET `{name}` = ?1 WHERE `{name}` IS \
         (SELECT `{name}` FROM {table} LIMIT 1 OFFSET ?2 % max(1, (SELECT count(*) FROM {table})))"
    );
    // An edit that breaks a constraint is not made.
    let _ = database.execute(&sql, (value, row));
}

/// Edits the database that `create` writes. Returns whether it then opens without a warning.
fn edit_and_analyse(edits: &[u8], create: impl FnOnce(&Path)) -> bool {
    let folder = gpmu_scratch::folder().expect("a temporary folder");
    let path = folder.path().join("input");
    create(&path);
    let database = Connection::open(&path).expect("the database is sound");
    let columns = columns(&database).expect("the database is sound");
    database
        .execute_batch("PRAGMA synchronous = OFF")
        .expect("the database is sound");
    for edit in edits.chunks_exact(EDIT_BYTES).take(MAX_EDITS) {
        apply(&database, &columns, edit.try_into().expect("a whole edit"));
    }
    drop(database);

    let Ok(session) = Session::open(&path, &Options::default()) else {
        return false;
    };
    analyse(&session) && session.profile().problems.is_empty()
}

fn edit_file(edits: &[u8], content: &[u8]) -> bool {
    edit_and_analyse(edits, |path| {
        std::fs::write(path, content).expect("room for the input");
    })
}

fn edit_result_of_script(edits: &[u8], statements: &str) -> bool {
    edit_and_analyse(edits, |path| {
        let database = Connection::open(path).expect("room for the input");
        let script = format!("PRAGMA synchronous = OFF; BEGIN; {statements} COMMIT;");
        database
            .execute_batch(&script)
            .expect("the script is sound");
    })
}

pub(crate) fn edit_recording(edits: &[u8]) -> bool {
    edit_file(edits, RECORDING)
}

pub(crate) fn edit_calls(edits: &[u8]) -> bool {
    edit_file(edits, RECORDING_WITH_CALLS)
}

pub(crate) fn edit_rocpd(edits: &[u8]) -> bool {
    edit_result_of_script(edits, ROCPD)
}

pub(crate) fn edit_rocprof(edits: &[u8]) -> bool {
    edit_result_of_script(edits, ROCPROF)
}

pub(crate) fn edit_rpd(edits: &[u8]) -> bool {
    edit_result_of_script(edits, RPD)
}
