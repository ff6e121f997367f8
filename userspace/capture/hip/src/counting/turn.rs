//! The file through which the processes of a recording take turns on a GPU.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::os;

/// An open turn file. The kernel releases its lock if the process dies.
pub(super) struct TurnFile(File);

impl TurnFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        File::options().write(true).open(path).map(Self)
    }

    /// Takes the turn, unless another process has it.
    pub(super) fn try_take(&self) -> bool {
        os::try_lock(&self.0)
    }

    pub(super) fn give_up(&self) {
        os::unlock(&self.0);
    }

    /// Tells all processes that kernels now run out of turn, so that their counts mean nothing.
    pub(super) fn abandon(&self) {
        // This needs no block of the disk, and nothing can be done if it fails all the same.
        let _ = self.0.set_len(1);
    }

    pub(super) fn is_abandoned(&self) -> bool {
        !self.0.metadata().is_ok_and(|file| file.len() == 0)
    }
}
