//! A recording of a whole run, which is appended to its file as it goes.

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use gpmu_profile::store::Writer;

use super::options::{RecordOptions, Resources};
use super::sensors::GATHER_PERIOD;
use super::sources::Sources;
use crate::child::Supervisor;
use crate::error::Error;
use crate::log::Log;

/// How often the file is brought up to date, so that a kill loses less than a second.
const COMMIT_PERIOD: Duration = Duration::from_millis(400);

/// How a recording ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RecordOutcome {
    /// The file is complete, and this is the program's exit status.
    Written(ExitCode),
    /// The file could not be written to the end. The log has had the error.
    WriteFailed,
}

/// A recording in progress.
pub struct Recording {
    supervisor: Supervisor,
    output: Output,
    sources: Sources,
}

impl Recording {
    /// Starts the sources, creates the file, and starts the program.
    pub fn start(
        options: &RecordOptions,
        resources: &dyn Resources,
        log: &Log,
    ) -> Result<Self, Error> {
        let mut sources = Sources::start(options, options.mode, resources, log)?;
        let mut output = Output {
            writer: Some(Writer::create(&options.path, options.force)?),
            log: log.clone(),
        };
        sources.gather();
        output.commit(&mut sources);

        let mut environment = resources.child_environment().map_err(Error::Resource)?;
        environment.push((gpmu_scope::VARIABLE, sources.events_path().into()));
        Ok(Self {
            supervisor: sources.start_program(environment)?,
            output,
            sources,
        })
    }

    /// Returns the file to which any process may append scopes for this recording.
    pub fn events_path(&self) -> &Path {
        self.sources.events_path()
    }

    /// Records until the program exits or, without a program, until a terminating signal.
    pub fn run(mut self) -> Result<RecordOutcome, Error> {
        let status = self.record_until_end()?;
        self.sources.finish();
        self.output.commit(&mut self.sources);
        let Some(writer) = self.output.writer else {
            return Ok(RecordOutcome::WriteFailed);
        };
        writer.finish()?;
        Ok(RecordOutcome::Written(status))
    }

    fn record_until_end(&mut self) -> Result<ExitCode, Error> {
        let mut next_commit = Instant::now() + COMMIT_PERIOD;
        loop {
            if let Some(status) = self.supervisor.wait_until(Instant::now() + GATHER_PERIOD)? {
                return Ok(status);
            }
            self.sources.gather();
            if Instant::now() >= next_commit {
                next_commit = Instant::now() + COMMIT_PERIOD;
                if let Some(program) = self.supervisor.child() {
                    self.sources.note_mapped_files(program.id());
                }
                self.output.commit(&mut self.sources);
            }
        }
    }
}

/// The file of a recording.
struct Output {
    /// This is `None` once a write has failed.
    writer: Option<Writer>,
    log: Log,
}

impl Output {
    /// Moves what has been gathered from memory to the file. After a failure, such as a full disk,
    /// nothing more is written, and the program goes on unprofiled.
    fn commit(&mut self, sources: &mut Sources) {
        if let Some(writer) = &mut self.writer {
            if let Err(error) = writer.append(&sources.profile, &sources.open_scopes()) {
                self.log.error(error);
                self.writer = None;
                sources.close_counters();
            }
        }
        sources.profile.clear_events();
    }
}
