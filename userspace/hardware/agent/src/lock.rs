//! The `flock` that gives each GPU's counters one owner, among the agent and any `gpmu --direct`.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use nix::sys::stat::{major, minor};
use pmu_core::cause::Cause;

use crate::fault::Fault;

/// The lock that is held while counting. The kernel releases it if the process ends.
pub(crate) struct CounterLock {
    _flock: Flock<File>,
}

impl CounterLock {
    /// Takes the lock without waiting. If another process holds it, the fault names that process.
    pub(crate) fn acquire(path: &Path) -> Result<Self, Fault> {
        let file = File::open(path).map_err(|error| {
            let errno = Errno::from_raw(error.raw_os_error().unwrap_or(0));
            Fault::from_errno(errno, &format!("opening {}", path.display()))
        })?;
        match Flock::lock(file, FlockArg::LockExclusiveNonblock) {
            Ok(flock) => Ok(Self { _flock: flock }),
            Err((_file, Errno::EWOULDBLOCK)) => {
                let holder = holder(path);
                let holder = holder
                    .as_deref()
                    .unwrap_or("a process in another namespace");
                let detail = format!("its counters are in use by {holder}");
                Err(Fault::new(Cause::Locked, detail))
            }
            Err((_file, errno)) => {
                let action = format!("locking {}", path.display());
                Err(Fault::from_errno(errno, &action))
            }
        }
    }
}

/// Describes the process that holds the lock on `path`, by its pid and its command line.
pub fn holder(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    let locks = procfs::locks().ok()?;
    let lock = locks.iter().find(|lock| {
        u64::from(lock.devmaj) == major(metadata.dev())
            && u64::from(lock.devmin) == minor(metadata.dev())
            && lock.inode == metadata.ino()
    })?;
    let pid = lock.pid?;
    let arguments = procfs::process::Process::new(pid)
        .and_then(|process| process.cmdline())
        .unwrap_or_default();
    let command_line = arguments.join(" ");
    Some(format!("pid {pid} ({})", command_line.escape_debug()))
}
