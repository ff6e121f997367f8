//! Reading the files of one PCI device, so that others can see which file is taking its time.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use gpmu_uapi::System;

/// What is under these locks is whole at all times.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The file that is being read, and since when.
pub(crate) type Pending = Mutex<Option<(String, Instant)>>;

pub(crate) struct Files<'a> {
    pub(crate) system: &'a dyn System,
    pub(crate) directory: &'a str,
    pub(crate) pending: &'a Pending,
    pub(crate) problems: RefCell<Vec<String>>,
}

impl Files<'_> {
    fn watched<T>(&self, name: &str, read: impl FnOnce(&str) -> std::io::Result<T>) -> Option<T> {
        let path = format!("{}/{name}", self.directory);
        *lock(self.pending) = Some((name.into(), Instant::now()));
        let result = read(&path);
        *lock(self.pending) = None;
        // The first three are how amdgpu says that a chip has no such sensor.
        let absent = [
            ErrorKind::NotFound,
            ErrorKind::Unsupported,
            ErrorKind::InvalidInput,
            ErrorKind::NotADirectory,
        ];
        result
            .inspect_err(|error| {
                if !absent.contains(&error.kind()) {
                    self.problem(name, error)
                }
            })
            .ok()
    }

    pub(crate) fn problem(&self, name: &str, why: impl std::fmt::Display) {
        self.problems.borrow_mut().push(format!("{name}: {why}"));
    }

    pub(crate) fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        self.watched(name, |path| self.system.read_bytes(path))
            .filter(|bytes| !bytes.is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.watched(name, |path| self.system.read(path))
            .map(|text| text.trim().to_lowercase())
    }

    /// The number that a file starts with.
    pub(crate) fn number(&self, name: &str) -> Option<f64> {
        self.text(name)?.split_whitespace().next()?.parse().ok()
    }

    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        let mut names = self
            .watched(name, |path| self.system.list(path))
            .unwrap_or_default();
        names.sort();
        names
    }
}
