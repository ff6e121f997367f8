//! The captures that stay open between calls, since a client asks many questions of each.

use std::path::Path;
use std::sync::Arc;

use gpmu_session::{Options, RunFilter, Session, chip_name};

use crate::arguments::Capture;
use crate::error::ToolError;

/// This many captures stay in memory, each with its largest run.
const KEPT: usize = 4;

struct Entry {
    capture: Capture,
    session: Arc<Session>,
}

pub(crate) struct Captures {
    /// The user's constants and definitions, which apply to every capture.
    options: Options,
    /// The capture that was used last is first.
    entries: Vec<Entry>,
}

impl Captures {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            entries: Vec::new(),
        }
    }

    /// Returns the session of a capture, and opens it if it is not open.
    pub(crate) fn get(&mut self, capture: &Capture) -> Result<Arc<Session>, ToolError> {
        let mut entries = self.entries.iter();
        let session = match entries.position(|entry| entry.capture == *capture) {
            Some(index) => self.entries.remove(index).session,
            None => {
                // Room is made first, so that the peak of memory is no higher than it need be.
                self.entries.truncate(KEPT - 1);
                Arc::new(self.open(capture)?)
            }
        };
        let entry = Entry {
            capture: capture.clone(),
            session: Arc::clone(&session),
        };
        self.entries.insert(0, entry);
        Ok(session)
    }

    /// Closes every session of a path, so that the next question reads its files again.
    pub(crate) fn forget(&mut self, path: &Path) {
        self.entries.retain(|entry| entry.capture.path != path);
    }

    fn open(&self, capture: &Capture) -> Result<Session, ToolError> {
        // A pipe or a device could be the protocol's own stdin, or could block for ever.
        if !capture.path.is_file() && !capture.path.is_dir() {
            return Err(ToolError::NoSuchPath(capture.path.clone()));
        }
        let options = Options {
            arch: capture.arch.as_deref().map(chip_name).transpose()?,
            runs: RunFilter {
                number: capture.run,
                agent: None,
            },
            ..self.options.clone()
        };
        let session = Session::open(&capture.path, &options)?;
        // Every answer tells whether that run is damaged or synthetic, and most are about it.
        if let Ok(run) = session.default_run() {
            run.load();
        }
        Ok(session)
    }
}
