//! Lets the devices of all processes present one at a time.
//!
//! They all look for the same trigger file, and Mesa 25 gives their captures the same name.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

/// A device goes on without its turn after this long, since the other may have been stopped.
const TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(1);

/// A lock on the folder of the trigger file.
pub(super) struct Turn(File);

impl Turn {
    /// Returns `None` if the folder cannot be locked.
    pub(super) fn take(trigger_file: &Path) -> Option<Self> {
        let folder = File::open(trigger_file.parent()?).ok()?;
        let deadline = Instant::now() + TIMEOUT;
        // SAFETY: The descriptor is open, and the call touches no memory.
        while unsafe { libc::flock(folder.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } != 0 {
            let is_taken = io::Error::last_os_error().kind() == ErrorKind::WouldBlock;
            if !is_taken || Instant::now() > deadline {
                return None;
            }
            thread::sleep(POLL);
        }
        Some(Self(folder))
    }
}

impl Drop for Turn {
    /// Closing the folder would not be enough if the program has forked meanwhile.
    fn drop(&mut self) {
        // SAFETY: The descriptor is open, and the call touches no memory.
        unsafe { libc::flock(self.0.as_raw_fd(), libc::LOCK_UN) };
    }
}
