//! The folder that holds the accounts, as `ID.running.json` and then as `ID.stopped.json`.
//!
//! The prolog and the epilog run as root, and the exporter as the owner of the folder. Each
//! replaces a whole file by renaming, which needs no right to the file, and holds a lock on the
//! folder meanwhile. A reader needs no lock.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg, OFlag};
use serde::Deserialize;

use super::account::{Account, FORMAT_VERSION};
use super::id::JobId;

/// The folder of the accounts. No job outlives a boot, and its account is written every second.
pub const DEFAULT_DIRECTORY: &str = "/run/gpmu-jobs";

const RUNNING: &str = ".running.json";
const STOPPED: &str = ".stopped.json";
/// The file that is written before it gets its name. No id starts with a dot.
const DRAFT: &str = ".draft";
/// Whoever can open the folder can hold its lock, so other users may not.
const DIRECTORY_MODE: u32 = 0o750;
const FILE_MODE: u32 = 0o644;

const MAX_RUNNING: usize = 1024;
/// The accounts of this many stopped jobs are kept, the latest ones.
const MAX_STOPPED: usize = 1024;
/// The account of 64 partitions with 100 metrics each takes under 1 MiB.
const MAX_FILE_BYTES: u64 = 8 << 20;
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest time for which the end of a job waits for an exporter's next reading.
const READING_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(5);

/// The reason why an account could not be kept.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// The system refused.
    #[error("{}: {error}; use sudo, or name another folder with --jobs", path.display())]
    Io {
        /// The file or the folder.
        path: PathBuf,
        /// What the system said.
        error: io::Error,
    },
    /// Another process holds the lock.
    #[error("{} has been locked for 5 seconds; see whether a gpmu is stopped", .0.display())]
    Locked(PathBuf),
    /// A file is not an account.
    #[error("{} is damaged ({error}); move it away", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The place and the kind of the damage.
        error: serde_json::Error,
    },
    /// A file is of a later format.
    #[error("{} was written by a newer gpmu; use that one", .0.display())]
    TooNew(PathBuf),
    /// There is no such job.
    #[error("{} has no job {id}; 'gpmu job show' lists those that it has", directory.display())]
    Unknown {
        /// The folder.
        directory: PathBuf,
        /// The id that was asked for.
        id: JobId,
    },
    /// Too many jobs are running.
    #[error("{} has {MAX_RUNNING} running jobs; stop those that have ended", .0.display())]
    Full(PathBuf),
}

fn io_error(path: &Path) -> impl FnOnce(io::Error) -> JobError {
    let path = path.into();
    |error| JobError::Io { path, error }
}

/// What came of starting a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Started {
    /// The job's account has been opened.
    Now,
    /// The job was running already, and its account goes on.
    Before,
}

/// The accounts of a machine's jobs.
#[derive(Clone, Debug)]
pub struct Store {
    directory: PathBuf,
}

impl Store {
    /// Returns the store in this folder, which is made when the first job starts.
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// Keeps the account of a job that has just started.
    pub fn start(&self, id: &JobId, account: &Account) -> Result<Started, JobError> {
        let mut builder = DirBuilder::new();
        let made = builder
            .recursive(true)
            .mode(DIRECTORY_MODE)
            .create(&self.directory);
        made.map_err(io_error(&self.directory))?;

        let _lock = self.lock()?;
        let path = self.path(id, RUNNING);
        if read(&path)?.is_some_and(|old| old.is_current(account.is_simulated)) {
            return Ok(Started::Before);
        }
        if self.paths(RUNNING)?.len() >= MAX_RUNNING {
            return Err(JobError::Full(self.directory.clone()));
        }
        self.write(&path, account)?;
        Ok(Started::Now)
    }

    /// Closes a job's account, after `finish` has added the last readings to it. For a job that has
    /// stopped already, this returns the account as it is.
    pub fn stop(&self, id: &JobId, finish: impl FnOnce(&mut Account)) -> Result<Account, JobError> {
        let mut account = self.get(id)?;
        if account.has_stopped {
            return Ok(account);
        }
        finish(&mut account);
        account.has_stopped = true;
        self.wait_for_reading_after(id, &account)?;

        let _lock = self.lock()?;
        let stored = self.get(id)?;
        // Another process may have stopped the job meanwhile, and even have started its id anew.
        if stored.start_order() != account.start_order() {
            return Ok(account);
        }
        if stored.has_stopped {
            return Ok(stored);
        }
        account.take_late_resets(&stored);
        self.write(&self.path(id, STOPPED), &account)?;
        let running = self.path(id, RUNNING);
        fs::remove_file(&running).map_err(io_error(&running))?;
        self.remove_oldest_stopped()?;
        Ok(account)
    }

    /// Waits until an exporter has read the GPUs of a job after its end.
    ///
    /// A reset often ends its job, and an exporter notices the reset only at its next reading.
    /// Without this wait, the reset would be missing here and would count for the next job.
    fn wait_for_reading_after(&self, id: &JobId, ended: &Account) -> Result<(), JobError> {
        let deadline = Instant::now() + READING_TIMEOUT;
        while Instant::now() < deadline && self.get(id)?.awaits_reading_after(ended) {
            thread::sleep(RETRY_PAUSE);
        }
        Ok(())
    }

    /// Returns the account of a job, whether it runs or has stopped.
    pub fn get(&self, id: &JobId) -> Result<Account, JobError> {
        for ending in [RUNNING, STOPPED] {
            if let Some(account) = read(&self.path(id, ending))? {
                return Ok(account);
            }
        }
        Err(JobError::Unknown {
            directory: self.directory.clone(),
            id: id.clone(),
        })
    }

    /// Returns the accounts of all jobs in the order of their starts. Files that cannot be read
    /// come first, each as its error.
    pub fn all(&self) -> Result<Vec<Result<Account, JobError>>, JobError> {
        let mut accounts = Vec::new();
        for ending in [STOPPED, RUNNING] {
            for path in self.paths(ending)? {
                accounts.extend(read(&path).transpose());
            }
        }
        accounts.sort_by_key(|account| account.as_ref().ok().map(Account::start_order));
        Ok(accounts)
    }

    /// Returns the accounts of the running jobs.
    pub(crate) fn running(&self) -> Result<Vec<Result<Account, JobError>>, JobError> {
        let paths = self.paths(RUNNING)?;
        Ok(paths
            .iter()
            .filter_map(|path| read(path).transpose())
            .collect())
    }

    /// Has `change` work on the account of each running job, and returns the accounts.
    pub(crate) fn update_running(
        &self,
        mut change: impl FnMut(&mut Account),
    ) -> Result<Vec<Result<Account, JobError>>, JobError> {
        if self.paths(RUNNING)?.is_empty() {
            return Ok(Vec::new());
        }
        let _lock = self.lock()?;
        let mut update = |path: &Path| {
            let Some(mut account) = read(path)? else {
                return Ok(None);
            };
            change(&mut account);
            self.write(path, &account)?;
            Ok(Some(account))
        };
        let paths = self.paths(RUNNING)?;
        Ok(paths
            .iter()
            .filter_map(|path| update(path).transpose())
            .collect())
    }

    fn path(&self, id: &JobId, ending: &str) -> PathBuf {
        self.directory.join(format!("{id}{ending}"))
    }

    /// Returns the paths of the files with this ending. A folder that is not there has none.
    fn paths(&self, ending: &str) -> Result<Vec<PathBuf>, JobError> {
        let entries = match self.directory.read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(io_error(&self.directory))?,
        };
        let mut paths = Vec::new();
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().ends_with(ending) {
                paths.push(entry.path());
            }
        }
        paths.sort();
        Ok(paths)
    }

    fn lock(&self) -> Result<Flock<File>, JobError> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        let mut folder = File::open(&self.directory).map_err(io_error(&self.directory))?;
        while Instant::now() < deadline {
            match Flock::lock(folder, FlockArg::LockExclusiveNonblock) {
                Ok(lock) => return Ok(lock),
                Err((unlocked, Errno::EWOULDBLOCK)) => folder = unlocked,
                Err((_, errno)) => return Err(io_error(&self.directory)(errno.into())),
            }
            thread::sleep(RETRY_PAUSE);
        }
        Err(JobError::Locked(self.directory.clone()))
    }

    /// Replaces a file. The caller holds the lock.
    fn write(&self, path: &Path, account: &Account) -> Result<(), JobError> {
        let draft = self.directory.join(DRAFT);
        let write = || {
            // A draft that is still there is from a process that was killed.
            let _ = fs::remove_file(&draft);
            let mut file = File::create_new(&draft)?;
            file.set_permissions(Permissions::from_mode(FILE_MODE))?;
            file.write_all(&serde_json::to_vec(account)?)?;
            fs::rename(&draft, path)
        };
        write().map_err(io_error(path))
    }

    fn remove_oldest_stopped(&self) -> Result<(), JobError> {
        let mut paths = self.paths(STOPPED)?;
        let excess = paths.len().saturating_sub(MAX_STOPPED);
        if excess > 0 {
            paths.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
        }
        for path in &paths[..excess] {
            fs::remove_file(path).map_err(io_error(path))?;
        }
        Ok(())
    }
}

/// Reads an account, if the file is there.
fn read(path: &Path) -> Result<Option<Account>, JobError> {
    // Root must not be led to another file, or be held up by a pipe, in a folder that is not its
    // own.
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = match File::options()
        .read(true)
        .custom_flags(flags.bits())
        .open(path)
    {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file.map_err(io_error(path))?,
    };
    let mut bytes = Vec::new();
    let outcome = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes);
    outcome.map_err(io_error(path))?;
    Account::parse(&bytes, path).map(Some)
}

impl Account {
    /// Parses the content of the file at `path`.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self, JobError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |error| JobError::Damaged {
            path: path.into(),
            error,
        };
        let text = gpmu_text::decode(bytes);
        let Versioned { version } = serde_json::from_str(&text).map_err(damaged)?;
        if version > FORMAT_VERSION {
            return Err(JobError::TooNew(path.into()));
        }
        serde_json::from_str(&text).map_err(damaged)
    }
}
