//! Temporary files and folders, and the registry that lets a signal remove them.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::{Builder, NamedTempFile, TempDir};

/// A temporary folder.
pub type Folder = Temporary<TempDir>;
/// A temporary file.
pub type File = Temporary<NamedTempFile>;

const PREFIX: &str = "gpmu-";
const HIDDEN_PREFIX: &str = ".gpmu-";
/// A draft becomes the user's output, so it gets the mode of any new file, less the umask.
const DRAFT_MODE: u32 = 0o666;
/// Removing a folder fails if another thread adds a file to it meanwhile, so it is tried again.
const REMOVAL_ATTEMPTS: usize = 3;

/// The paths of all temporary files and folders that exist.
static REGISTRY: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// An entry of [`REGISTRY`], which is taken out when this is dropped.
#[derive(Debug)]
struct Registration {
    path: PathBuf,
}

impl Drop for Registration {
    fn drop(&mut self) {
        REGISTRY.lock().remove(&self.path);
    }
}

/// A temporary file or folder that [`remove_all_and_then`] also removes.
#[derive(Debug)]
pub struct Temporary<T> {
    // Fields are dropped in this order, so the path stays registered for as long as it exists.
    inner: T,
    _registration: Registration,
}

impl<T: AsRef<Path>> Temporary<T> {
    /// Holds the lock while `create` runs, so that no path exists without being registered.
    fn new(create: impl FnOnce() -> io::Result<T>) -> io::Result<Self> {
        let mut registry = REGISTRY.lock();
        let inner = create()?;
        let path = inner.as_ref().to_path_buf();
        registry.insert(path.clone());
        Ok(Self {
            inner,
            _registration: Registration { path },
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
    /// Renames a finished [`draft`] to `path`. Unless `replace` is set, an existing file there is
    /// an error.
    pub fn publish(self, path: &Path, replace: bool) -> io::Result<()> {
        if replace {
            self.inner.persist(path)?;
        } else {
            self.inner.persist_noclobber(path)?;
        }
        Ok(())
    }

    /// Makes the file permanent, and returns its path.
    pub fn keep(self) -> io::Result<PathBuf> {
        let (_file, path) = self.inner.keep()?;
        Ok(path)
    }
}

impl Folder {
    /// Makes the folder permanent, and returns its path.
    pub fn keep(self) -> PathBuf {
        self.inner.keep()
    }
}

/// Creates a folder in the folder that `path` is in.
pub fn folder_beside(path: &Path) -> io::Result<Folder> {
    let path = std::path::absolute(path)?;
    let parent = path.parent().unwrap_or(&path);
    Temporary::new(|| TempDir::with_prefix_in(PREFIX, parent))
}

/// Creates a folder in `$TMPDIR`.
pub fn folder() -> io::Result<Folder> {
    Temporary::new(|| TempDir::with_prefix(PREFIX)).map_err(suggest_tmpdir)
}

/// Creates a file in `$TMPDIR`.
pub fn file() -> io::Result<File> {
    Temporary::new(|| NamedTempFile::with_prefix(PREFIX)).map_err(suggest_tmpdir)
}

fn suggest_tmpdir(error: io::Error) -> io::Error {
    let message = format!("cannot make a temporary file: {error}; set TMPDIR to another folder");
    io::Error::new(error.kind(), message)
}

/// Creates a hidden file beside `path`, to be [published](File::publish) once it is complete.
/// A reader of `path` thus never sees half a file.
pub fn draft(path: &Path) -> io::Result<File> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    Temporary::new(|| {
        Builder::new()
            .prefix(HIDDEN_PREFIX)
            .permissions(Permissions::from_mode(DRAFT_MODE))
            .tempfile_in(folder)
    })
}

/// Removes every temporary file and folder, and then calls `end`, which usually ends the program.
///
/// Until `end` returns, a thread that creates or drops a temporary file waits.
pub fn remove_all_and_then<R>(end: impl FnOnce() -> R) -> R {
    let registry = REGISTRY.lock();
    for path in registry.iter() {
        // Another thread may still be filling a folder. It does not know the new name.
        let renamed = path.with_extension("gone");
        if fs::rename(path, &renamed).is_ok() {
            remove(&renamed);
        } else {
            remove(path);
        }
    }
    end()
}

/// Removes a file or a folder. A failure is ignored, since the program is about to end.
fn remove(path: &Path) {
    for _ in 0..REMOVAL_ATTEMPTS {
        if fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok() {
            return;
        }
    }
}
