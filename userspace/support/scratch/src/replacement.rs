//! Puts a new file in the place of an old one, without harm to anything else.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::lock::try_lock;
use crate::temporary::{File, draft};

/// Linux gives up on a chain of links at this length too.
const MAX_LINKS: usize = 40;
const ALL_PERMISSIONS: u32 = 0o777;
const OWNER_READS_AND_WRITES: u32 = 0o600;

/// The reason why a path cannot take a new file. Each message follows the path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplaceError {
    /// A file is there, and was not to be replaced.
    #[error("it exists; name another with -o, or add --force")]
    Exists,
    /// Something other than a plain file is there.
    #[error("it is a folder, a device or a pipe; name a file")]
    NotAFile,
    /// Another process is writing the file that is there.
    #[error("another gpmu is writing it; name another with -o")]
    BeingWritten,
    /// The system refused.
    #[error("it cannot be made: {0}")]
    Io(#[from] io::Error),
}

/// A draft that is to become the file at some path.
///
/// If the path is a link, the link stays, and the file that it leads to is replaced. The old file
/// is untouched until [`commit`](Self::commit), and no other `Replacement` can take it meanwhile.
#[derive(Debug)]
pub struct Replacement {
    draft: File,
    target: PathBuf,
    replaces_a_file: bool,
    /// This holds the lock on the old file.
    _old: Option<fs::File>,
}

impl Replacement {
    /// Creates an empty draft for `path`. Unless `replace` is set, a file there is an error.
    pub fn prepare(path: &Path, replace: bool) -> Result<Self, ReplaceError> {
        let target = follow_links(path)?;
        let old_metadata = target.metadata().ok();
        let mut old = None;
        if let Some(metadata) = &old_metadata {
            if !metadata.is_file() {
                return Err(ReplaceError::NotAFile);
            }
            if !replace {
                return Err(ReplaceError::Exists);
            }
            old = lock_old_file(&target)?;
        }
        let draft = draft(&target)?;
        if let Some(metadata) = &old_metadata {
            // A private file stays private. Not every file system has modes.
            let mode = (metadata.mode() & ALL_PERMISSIONS) | OWNER_READS_AND_WRITES;
            let _ = draft
                .as_file()
                .set_permissions(Permissions::from_mode(mode));
        }
        try_lock(draft.as_file());
        Ok(Self {
            draft,
            target,
            replaces_a_file: old_metadata.is_some(),
            _old: old,
        })
    }

    /// Returns the draft.
    pub fn draft(&self) -> &File {
        &self.draft
    }

    /// Returns the absolute path that the draft will get, which is not a link.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Returns whether a file is at the target.
    pub fn replaces_a_file(&self) -> bool {
        self.replaces_a_file
    }

    /// Renames the draft to its target. The file [is being written](crate::is_being_written) for
    /// as long as the returned handle is open.
    pub fn commit(self) -> Result<fs::File, ReplaceError> {
        let handle = self.draft.as_file().try_clone()?;
        match self.draft.publish(&self.target, self.replaces_a_file) {
            Ok(()) => Ok(handle),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(ReplaceError::BeingWritten)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Returns the path at the end of a chain of links. No file need be there.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(next) = path.read_link() else {
            return Ok(path);
        };
        path.pop();
        path.push(next);
    }
    Err(nix::errno::Errno::ELOOP.into())
}

/// Locks the file that is to be replaced. One that cannot be opened for writing cannot be locked.
fn lock_old_file(path: &Path) -> Result<Option<fs::File>, ReplaceError> {
    let Ok(file) = fs::File::options().write(true).open(path) else {
        return Ok(None);
    };
    // Another process may have replaced the file between the opening and the locking.
    if try_lock(&file) && file.metadata()?.ino() == path.metadata()?.ino() {
        Ok(Some(file))
    } else {
        Err(ReplaceError::BeingWritten)
    }
}
