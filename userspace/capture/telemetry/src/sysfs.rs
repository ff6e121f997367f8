//! Reads the sysfs files of one PCI device.
//!
//! A read can block for as long as the GPU does not answer. So each read is published while it
//! runs, and another thread can tell which file is late.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::time::Instant;

use gpmu_uapi::{Errno, System};
use parking_lot::Mutex;

/// These errors mean that a file is not there, and are no problem. The first three are how amdgpu
/// says that a chip has no such sensor.
const ABSENT: [ErrorKind; 4] = [
    ErrorKind::NotFound,
    ErrorKind::Unsupported,
    ErrorKind::InvalidInput,
    ErrorKind::NotADirectory,
];

/// amdgpu refuses a read with the first of these errors while it resets the GPU. Older kernels give
/// the second.
const REFUSED: [Errno; 2] = [Errno::EBUSY, Errno::EPERM];

/// A read that has not returned yet.
#[derive(Clone)]
pub(crate) struct PendingRead {
    /// The file's name, relative to the device's directory.
    pub(crate) file: String,
    pub(crate) since: Instant,
}

/// The files in one device's directory, and the problems that reading them has met.
pub(crate) struct DeviceFiles<'a> {
    system: &'a dyn System,
    directory: &'a str,
    pending: &'a Mutex<Option<PendingRead>>,
    problems: Vec<String>,
}

impl<'a> DeviceFiles<'a> {
    /// `directory` is relative to `/sys`. Each read is published in `pending` while it runs.
    pub(crate) fn new(
        system: &'a dyn System,
        directory: &'a str,
        pending: &'a Mutex<Option<PendingRead>>,
    ) -> Self {
        Self {
            system,
            directory,
            pending,
            problems: Vec::new(),
        }
    }

    /// Returns the same files, with a list of problems that is separate from this one's.
    pub(crate) fn with_own_problems(&self) -> Self {
        Self::new(self.system, self.directory, self.pending)
    }

    /// Notes why a file that exists gave no value.
    pub(crate) fn add_problem(&mut self, name: &str, reason: impl Display) {
        self.problems.push(format!("{name}: {reason}"));
    }

    pub(crate) fn take_problems(&mut self) -> Vec<String> {
        std::mem::take(&mut self.problems)
    }

    /// Returns the contents of a binary file, unless it is empty.
    pub(crate) fn bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        let bytes = self.access(name, |system, path| system.read_bytes(path))?;
        (!bytes.is_empty()).then_some(bytes)
    }

    /// Returns the contents of a text file, trimmed and in lower case.
    pub(crate) fn text(&mut self, name: &str) -> Option<String> {
        let text = self.access(name, |system, path| system.read(path))?;
        Some(text.trim().to_lowercase())
    }

    /// Returns the contents of a file that holds a name, trimmed, unless it is empty.
    pub(crate) fn name(&mut self, name: &str) -> Option<String> {
        let text = self.access(name, |system, path| system.read(path))?;
        let text = text.trim();
        (!text.is_empty()).then(|| text.into())
    }

    /// Returns whether the driver refuses to give a file for the present.
    pub(crate) fn is_refused(&mut self, name: &str) -> bool {
        let error = self.access(name, |system, path| Ok(system.read_bytes(path).err()));
        let number = error.flatten().and_then(|error| error.raw_os_error());
        number.is_some_and(|number| REFUSED.contains(&Errno::from_raw(number)))
    }

    /// Returns the number that a file starts with.
    pub(crate) fn number(&mut self, name: &str) -> Option<f64> {
        self.text(name)?.split_whitespace().next()?.parse().ok()
    }

    /// Returns the names in a directory, sorted. A missing directory has none.
    pub(crate) fn list(&mut self, name: &str) -> Vec<String> {
        let names = self.access(name, |system, path| system.list(path));
        let mut names = names.unwrap_or_default();
        names.sort();
        names
    }

    fn access<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&dyn System, &str) -> io::Result<T>,
    ) -> Option<T> {
        let path = format!("{}/{name}", self.directory);
        *self.pending.lock() = Some(PendingRead {
            file: name.into(),
            since: Instant::now(),
        });
        let result = read(self.system, &path);
        *self.pending.lock() = None;
        match result {
            Ok(contents) => Some(contents),
            Err(error) => {
                if !ABSENT.contains(&error.kind()) {
                    self.add_problem(name, error);
                }
                None
            }
        }
    }
}
