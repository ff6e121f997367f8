//! Temporary files and folders. Each goes when it is dropped, or when the program is about to end
//! without dropping it.
//!
//! ```
//! let folder = gpmu_scratch::folder()?;
//! let path = folder.path().join("result");
//! let draft = gpmu_scratch::draft(&path)?;
//! std::fs::write(draft.path(), "whole")?;
//! draft.publish(&path, false)?;
//! assert_eq!(std::fs::read(&path)?, b"whole");
//! assert!(gpmu_scratch::remove_all_and_then(|| !path.exists()));
//! # Ok::<(), std::io::Error>(())
//! ```
#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{Builder, NamedTempFile, TempDir};

/// A temporary folder.
pub type Folder = Temporary<TempDir>;
/// A temporary file.
pub type File = Temporary<NamedTempFile>;

fn live() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static LIVE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        live().remove(&self.0);
    }
}

/// Something that [`remove_all_and_then`] knows of.
#[derive(Debug)]
pub struct Temporary<T> {
    // Fields drop in this order, so it is listed for as long as it exists.
    inner: T,
    _listed: Listed,
}

impl<T: AsRef<Path>> Temporary<T> {
    fn new(make: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        let mut live = live();
        let inner = make()?;
        live.insert(inner.as_ref().into());
        Ok(Self {
            _listed: Listed(inner.as_ref().into()),
            inner,
        })
    }
}

impl<T> Deref for Temporary<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl File {
    /// Gives a [`draft`] its name.
    pub fn publish(self, path: &Path, replace: bool) -> io::Result<()> {
        if replace {
            self.inner.persist(path)
        } else {
            self.inner.persist_noclobber(path)
        }
        .map(drop)
        .map_err(|error| error.error)
    }
}

fn in_temporary_folder<T: AsRef<Path>>(
    make: impl FnOnce(&Builder<'_, '_>) -> io::Result<T>,
) -> io::Result<Temporary<T>> {
    Temporary::new(|| make(Builder::new().prefix("gpmu-"))).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot make a temporary file: {error}; set TMPDIR to another folder"),
        )
    })
}

/// A new folder in `$TMPDIR`.
pub fn folder() -> io::Result<Folder> {
    in_temporary_folder(|builder| builder.tempdir())
}

/// A new file in `$TMPDIR`.
pub fn file() -> io::Result<File> {
    in_temporary_folder(|builder| builder.tempfile())
}

/// A hidden file beside `path`, to be [published](File::publish) once it is whole.
pub fn draft(path: &Path) -> io::Result<File> {
    let path = std::path::absolute(path)?;
    let (folder, everyone) = (
        path.parent().unwrap_or(&path),
        Permissions::from_mode(0o666),
    );
    Temporary::new(|| {
        Builder::new()
            .prefix(".gpmu-")
            .permissions(everyone)
            .tempfile_in(folder)
    })
}

/// Removes them all. Other threads can neither make nor drop one until `end` returns.
pub fn remove_all_and_then<R>(end: impl FnOnce() -> R) -> R {
    let live = live();
    for path in live.iter() {
        // Another thread may still be filling a folder, but not under its new name.
        let aside = path.with_extension("gone");
        let path = if fs::rename(path, &aside).is_ok() {
            &aside
        } else {
            path
        };
        let _ = (0..3).find(|_| {
            fs::remove_file(path)
                .or_else(|_| fs::remove_dir_all(path))
                .is_ok()
        });
    }
    end()
}
