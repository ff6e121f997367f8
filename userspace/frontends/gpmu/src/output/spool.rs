//! Sends a recording to a pipe or a device. It is a database, so it has to be made as a file first.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::files::Destination;
use crate::usage::Usage;

/// A temporary place for a recording, and the stream that gets it at the end.
pub(crate) struct Spool<'a> {
    folder: gpmu_scratch::Folder,
    destination: Destination<'a>,
    stream: Box<dyn Write + Send>,
}

impl<'a> Spool<'a> {
    /// Returns a spool, unless the destination is a file.
    pub(crate) fn unless_file(destination: Destination<'a>) -> Result<Option<Self>> {
        if let Destination::File(_) = destination {
            return Ok(None);
        }
        ensure!(
            !destination.is_terminal(),
            Usage("a recording is not text; name a file with -o".into())
        );
        Ok(Some(Self {
            folder: gpmu_scratch::folder()?,
            destination,
            stream: destination.open()?,
        }))
    }

    /// Returns the path at which to make the recording.
    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join("profile.gpmu")
    }

    /// Copies the recording to the stream.
    pub(crate) fn send(&mut self) -> Result<()> {
        let mut recording = File::open(self.path())?;
        let sent = io::copy(&mut recording, &mut self.stream).and_then(|_| self.stream.flush());
        sent.with_context(|| self.destination.cannot_write())
    }

    /// Keeps the files of a recording that could not be sent, and returns their folder.
    pub(crate) fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}
