//! One owner for each GPU's counters, among the agent and any `gpmu --direct`.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use nix::sys::stat::{major, minor};
use pmu_core::cause::Cause;

use crate::fault::{Doing, Fault};

/// Held while counting. The kernel lets go of it when its process ends.
pub(crate) struct Lock {
    _held: Flock<File>,
}

impl Lock {
    pub(crate) fn take(path: &Path) -> Result<Self, Fault> {
        let file =
            File::open(path).map_err(|error| Errno::from_raw(error.raw_os_error().unwrap_or(0)));
        match Flock::lock(
            file.doing(&format!("opening {}", path.display()))?,
            FlockArg::LockExclusiveNonblock,
        ) {
            Ok(held) => Ok(Self { _held: held }),
            Err((_, Errno::EWOULDBLOCK)) => {
                let holder =
                    holder(path).unwrap_or_else(|| "a process in another namespace".into());
                Err(Fault::new(
                    Cause::Locked,
                    format!("its counters are in use by {holder}"),
                ))
            }
            Err((_, errno)) => Err(errno).doing(&format!("locking {}", path.display())),
        }
    }
}

/// The process that holds the lock on `path`, as its pid and command line.
pub fn holder(path: &Path) -> Option<String> {
    let file = path.metadata().ok()?;
    let identity = (major(file.dev()), minor(file.dev()), file.ino());
    let locks = procfs::locks().ok()?;
    let pid = locks
        .iter()
        .find(|lock| (lock.devmaj.into(), lock.devmin.into(), lock.inode) == identity)?
        .pid?;
    let command = procfs::process::Process::new(pid)
        .and_then(|process| process.cmdline())
        .unwrap_or_default();
    Some(format!("pid {pid} ({})", command.join(" ").escape_debug()))
}
