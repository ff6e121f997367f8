//! rocprofv3's SQLite database, "rocpd".
//!
//! Its views for people, such as `kernels` and `counters_collection`, join up to nine tables and
//! sort the result, which can take sixty times the file's size in temporary files. So each table is
//! read once on its own, and the rows are joined here. A table's name ends in the id of its
//! process, and a view without that ending has the rows of all processes.

mod row;
mod tables;

use self::tables::{AGENTS_TABLE, READERS, Tables};
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::input::InputFile;
use crate::sql::{Database, DatabaseFile, SQLITE_MAGIC};

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Signature(|file| file.head.starts_with(SQLITE_MAGIC))],
    import,
    is_companion: None,
};

/// The tables that are not read, and what they hold.
const UNREAD_TABLES: [(&str, &str); 3] = [
    ("rocpd_memory_allocate", "allocations"),
    ("rocpd_sample", "samples of counters or sensors"),
    ("rocpd_gpu_pc_sample", "PC samples"),
];

/// The reason why a database is not read.
#[derive(Debug, thiserror::Error)]
enum NotRocpd {
    #[error("databases of RPD (rocmProfileData) are not read; profile with rocprofv3")]
    Rpd,
    #[error("the database of rocprof v1 is not read; give the results.csv beside it")]
    RocprofV1,
    #[error("exports of NVIDIA's Nsight Systems are not read")]
    Nsight,
    #[error("it is neither a recording nor a database of rocprofv3")]
    Unknown,
    #[error("it is neither a recording nor a database of rocprofv3 ({0})")]
    Damaged(rusqlite::Error),
}

/// Fails unless a database is rocprofv3's. Those of other tools are told by a table that each has.
fn check_is_rocpd(database: &Database) -> Result<(), NotRocpd> {
    if database
        .has_table(AGENTS_TABLE)
        .map_err(NotRocpd::Damaged)?
    {
        return Ok(());
    }
    let has = |table| database.has_table(table) == Ok(true);
    Err(if has("rocpd_op") {
        NotRocpd::Rpd
    } else if has("A") {
        NotRocpd::RocprofV1
    } else if has("StringIds") {
        NotRocpd::Nsight
    } else {
        NotRocpd::Unknown
    })
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let database_file = DatabaseFile::find(&file.path)?;
    let database = database_file.connect()?;
    let _transaction = database.begin()?;
    check_is_rocpd(&database).map_err(ReadError::format)?;
    if let Some(warning) = &database_file.warning {
        import.profile.problem(file.warning(warning));
    }

    let mut tables = Tables::new(&database, file);
    let mut outcome = Ok(());
    for read_table in READERS {
        outcome = outcome.and(read_table(&mut tables));
        gpmu_progress::advance(file.size / READERS.len() as u64);
    }
    let unread = unread_content(&database);
    for mut part in tables.into_parts() {
        if !unread.is_empty() {
            part.warn(format!("its {} are not read", unread.join(" and its ")));
        }
        import.parts.parts.push(part);
    }
    Ok(outcome?)
}

/// Returns what those of the [`UNREAD_TABLES`] hold that have any rows.
fn unread_content(database: &Database) -> Vec<&'static str> {
    let mut unread = Vec::new();
    for (table, content) in UNREAD_TABLES {
        let query = database.prepare(&format!("SELECT 1 FROM {table} LIMIT 1"));
        if query.and_then(|mut query| query.exists([])) == Ok(true) {
            unread.push(content);
        }
    }
    unread
}
