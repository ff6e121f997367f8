//! The SQLite databases of three profilers, which are told apart by their tables.

mod rocpd;
mod rocprof;
mod row;
mod rpd;

use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::part::Part;
use crate::input::InputFile;
use crate::sql::{Database, DatabaseFile, SQLITE_MAGIC};

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Signature(|file| file.head.starts_with(SQLITE_MAGIC))],
    import,
    is_companion: None,
};

/// The database of one profiler.
struct Layout {
    /// A database has this layout if it has any of these tables.
    tables: &'static [&'static str],
    /// Adds the database's parts to the list. After an error they have what came before it.
    read: fn(&Database, &InputFile, &mut Vec<Part>) -> rusqlite::Result<()>,
    /// The tables that are not read, and what they hold.
    unread_tables: &'static [(&'static str, &'static str)],
}

const LAYOUTS: [Layout; 3] = [
    Layout {
        tables: &[rocpd::AGENTS_TABLE],
        read: rocpd::read,
        unread_tables: &[
            ("rocpd_memory_allocate", "allocations"),
            ("rocpd_sample", "samples of counters or sensors"),
            ("rocpd_gpu_pc_sample", "PC samples"),
        ],
    },
    Layout {
        tables: &[rpd::OPERATIONS_TABLE],
        read: rpd::read,
        unread_tables: &[
            // RPD numbers the GPUs of its sensors in another way than those of its kernels.
            ("rocpd_monitor", "readings of sensors"),
            ("rocpd_counter", "counters"),
        ],
    },
    Layout {
        tables: &["KERN", "A", "OPS", "HIP", "HSA"],
        read: rocprof::read,
        unread_tables: &[("KFD", "calls of KFD")],
    },
];

/// The reason why a database is not read.
#[derive(Debug, thiserror::Error)]
enum UnknownDatabase {
    #[error("exports of NVIDIA's Nsight Systems are not read")]
    Nsight,
    #[error("it is neither a recording nor a database of rocprofv3, rocprof or RPD")]
    Other,
    #[error("it is neither a recording nor a database of rocprofv3, rocprof or RPD ({0})")]
    Damaged(#[from] rusqlite::Error),
}

fn layout_of(database: &Database) -> Result<&'static Layout, UnknownDatabase> {
    for layout in &LAYOUTS {
        for table in layout.tables {
            if database.has_table(table)? {
                return Ok(layout);
            }
        }
    }
    if database.has_table("StringIds")? {
        return Err(UnknownDatabase::Nsight);
    }
    Err(UnknownDatabase::Other)
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let database_file = DatabaseFile::find(&file.path)?;
    let database = database_file.connect()?;
    let _transaction = database.begin()?;
    let layout = layout_of(&database).map_err(ReadError::format)?;
    if let Some(warning) = &database_file.warning {
        import.profile.problem(file.warning(warning));
    }

    let mut parts = Vec::new();
    let outcome = (layout.read)(&database, file, &mut parts);
    let unread = unread_content(&database, layout);
    for mut part in parts {
        if !unread.is_empty() {
            part.warn(format!("its {} are not read", unread.join(" and its ")));
        }
        import.parts.parts.push(part);
    }
    Ok(outcome?)
}

/// Returns what those of the unread tables hold that have any rows.
fn unread_content(database: &Database, layout: &Layout) -> Vec<&'static str> {
    let mut unread = Vec::new();
    for &(table, content) in layout.unread_tables {
        let query = database.prepare(&format!("SELECT 1 FROM {table} LIMIT 1"));
        if query.and_then(|mut query| query.exists([])) == Ok(true) {
            unread.push(content);
        }
    }
    unread
}
