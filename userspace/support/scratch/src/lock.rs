//! The lock by which a process shows that it is writing a file.
//!
//! It is an open file description lock on the first byte. SQLite locks other bytes of a database,
//! so the two never meet, even on NFS, where `flock` would cover the whole file. The kernel
//! releases the lock when its holder dies.

use std::fs::File;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

fn first_byte() -> libc::flock {
    libc::flock {
        l_type: libc::F_WRLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: 0,
        l_len: 1,
        l_pid: 0,
    }
}

/// Takes the lock until `file` is closed, and returns false if another process has it. On a file
/// system without locks, nobody has it.
pub(crate) fn try_lock(file: &File) -> bool {
    let outcome = fcntl(file, FcntlArg::F_OFD_SETLK(&first_byte()));
    !matches!(outcome, Err(Errno::EAGAIN | Errno::EACCES))
}

/// Returns whether a process has the lock of a [`Replacement`](crate::Replacement) on a file.
pub fn is_being_written(path: &Path) -> bool {
    let Ok(file) = File::open(path) else {
        return false;
    };
    let mut lock = first_byte();
    let outcome = fcntl(&file, FcntlArg::F_OFD_GETLK(&mut lock));
    outcome.is_ok() && lock.l_type != libc::F_UNLCK as libc::c_short
}
