//! Reads an SQLite database that someone else may have made, and that may be hostile or cut short.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Statement, Transaction};

/// Every SQLite file starts with these bytes.
pub(crate) const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// SQLite asks whether to go on after this many instructions of its virtual machine.
const INSTRUCTIONS_PER_STEP: i32 = 1000;
/// A transaction may take `BASE_STEPS`, and one more step for each `BYTES_PER_STEP` of the file.
/// That is far more than any real view needs, but it stops a view that never ends.
const BASE_STEPS: u64 = 20_000;
const BYTES_PER_STEP: u64 = 16;
/// A recording without a write-ahead log is locked while each transaction commits.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

// These are places in the header of a database.
const HEADER_BYTES: usize = 100;
const PAGE_SIZE_AT: usize = 16;
const WRITE_VERSION_AT: usize = 18;
const PAGE_COUNT_AT: usize = 28;
/// The write version of a database that uses a write-ahead log.
const LOG_VERSION: u8 = 2;
/// The header gives this size of page as 1.
const LARGEST_PAGE_BYTES: u64 = 1 << 16;

/// A file that SQLite keeps beside a database while that is written.
#[derive(Clone, Copy)]
pub(crate) enum SideFile {
    Journal,
    Log,
    LogIndex,
}

impl SideFile {
    pub(crate) const ALL: [Self; 3] = [Self::Journal, Self::Log, Self::LogIndex];

    pub(crate) fn of(self, database: &Path) -> PathBuf {
        let mut path = database.as_os_str().to_owned();
        path.push(match self {
            Self::Journal => "-journal",
            Self::Log => "-wal",
            Self::LogIndex => "-shm",
        });
        path.into()
    }
}

/// What the header of a database says.
struct Header {
    page_bytes: u64,
    pages: u64,
    uses_log: bool,
}

impl Header {
    fn read(path: &Path) -> io::Result<Self> {
        let mut bytes = Vec::new();
        let file = File::open(path)?;
        file.take(HEADER_BYTES as u64).read_to_end(&mut bytes)?;
        bytes.resize(HEADER_BYTES, 0);
        let number = |at: usize, length: usize| {
            let digits = bytes[at..at + length].iter();
            digits.fold(0, |number, &byte| (number << 8) | u64::from(byte))
        };
        Ok(Self {
            page_bytes: match number(PAGE_SIZE_AT, size_of::<u16>()) {
                0 | 1 => LARGEST_PAGE_BYTES,
                page_bytes => page_bytes,
            },
            pages: number(PAGE_COUNT_AT, size_of::<u32>()),
            uses_log: bytes[WRITE_VERSION_AT] == LOG_VERSION,
        })
    }
}

/// The file of a database, which any number of [`Database`]s can read.
pub(crate) struct DatabaseFile {
    uri: String,
    flags: OpenFlags,
    /// The size of the file and of its log.
    pub(crate) bytes: u64,
    /// Whether a recorder is writing the file.
    pub(crate) is_growing: bool,
    /// A warning, if the file is cut short.
    pub(crate) warning: Option<String>,
    /// The copy that is read in place of such a file.
    whole_pages: Option<Arc<gpmu_scratch::File>>,
}

impl DatabaseFile {
    pub(crate) fn find(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let header = Header::read(&path)?;
        let is_growing = gpmu_scratch::is_being_written(&path);
        let log_bytes = SideFile::Log.of(&path).metadata().map(|log| log.len()).ok();
        let has_journal = log_bytes.is_some() || SideFile::Journal.of(&path).exists();
        let bytes = path.metadata()?.len();
        let mut file = Self {
            uri: uri_of(&path),
            flags: OpenFlags::SQLITE_OPEN_READ_ONLY,
            bytes: bytes + log_bytes.unwrap_or(0),
            is_growing,
            warning: None,
            whole_pages: None,
        };
        if is_growing {
            return Ok(file);
        }
        if has_journal {
            // A writer that was killed leaves a journal or a log, and settling that takes write
            // access. SQLite does without if the file is protected.
            file.flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
            return Ok(file);
        }

        let full_bytes = header.pages * header.page_bytes;
        if (header.page_bytes..full_bytes).contains(&bytes) {
            let copy = copy_whole_pages(&path, bytes / header.page_bytes, header.page_bytes)?;
            file.uri = uri_of(copy.path());
            file.whole_pages = Some(Arc::new(copy));
            file.warning = Some(format!(
                "it is cut short, to {bytes} of its {full_bytes} bytes; what is there is read"
            ));
        }
        if header.uses_log {
            // Otherwise SQLite would make a log, which it may not be allowed to, and leave it.
            file.uri += "?immutable=1";
        }
        Ok(file)
    }

    pub(crate) fn connect(&self) -> rusqlite::Result<Database> {
        let flags = self.flags | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.uri, flags)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        connection.execute_batch("PRAGMA trusted_schema = OFF")?;
        Ok(Database {
            connection,
            max_steps: BASE_STEPS + self.bytes / BYTES_PER_STEP,
            _whole_pages: self.whole_pages.clone(),
        })
    }
}

/// Spells an absolute path as SQLite takes it in a URI.
fn uri_of(path: &Path) -> String {
    let mut uri = String::from("file://");
    for &byte in path.as_os_str().as_bytes() {
        if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            uri.push(byte.into());
        } else {
            uri += &format!("%{byte:02x}");
        }
    }
    uri
}

/// Copies the first pages of a database, under a header that says that there are no more.
///
/// SQLite refuses a file that is shorter than its header says. It would also read the missing part
/// of a page as zeros, which could pass for values.
fn copy_whole_pages(path: &Path, pages: u64, page_bytes: u64) -> io::Result<gpmu_scratch::File> {
    let copy = gpmu_scratch::file()?;
    let mut whole_pages = File::open(path)?.take(pages * page_bytes);
    io::copy(&mut whole_pages, &mut copy.as_file())?;
    let page_count = (pages as u32).to_be_bytes();
    copy.as_file()
        .write_all_at(&page_count, PAGE_COUNT_AT as u64)?;
    Ok(copy)
}

/// A database that is open for reading.
pub(crate) struct Database {
    connection: Connection,
    max_steps: u64,
    /// The file that the connection reads, if that is a temporary copy.
    _whole_pages: Option<Arc<gpmu_scratch::File>>,
}

impl Database {
    /// Begins a transaction, in which a file that is being recorded is seen at one moment. The
    /// queries in it fail once they have taken too many steps together.
    pub(crate) fn begin(&self) -> rusqlite::Result<Transaction<'_>> {
        let mut steps_left = self.max_steps;
        let is_over_limit = move || {
            steps_left = steps_left.saturating_sub(1);
            steps_left == 0
        };
        self.connection
            .progress_handler(INSTRUCTIONS_PER_STEP, Some(is_over_limit))?;
        self.connection.unchecked_transaction()
    }

    /// Whether the database has a table or a view of this name.
    pub(crate) fn has_table(&self, name: &str) -> rusqlite::Result<bool> {
        let query = "SELECT count(*) > 0 FROM sqlite_master WHERE name = ?";
        self.connection.query_row(query, [name], |row| row.get(0))
    }

    pub(crate) fn prepare(&self, query: &str) -> rusqlite::Result<Statement<'_>> {
        self.connection.prepare(query)
    }
}
