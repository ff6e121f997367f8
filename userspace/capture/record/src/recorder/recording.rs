//! A recording of a whole run, which is appended to its file as it goes.

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use gpmu_profile::store::{Draft, Writer};

use super::options::{RecordOptions, Resources};
use super::output::Output;
use super::sensors::GATHER_PERIOD;
use super::sources::Sources;
use crate::child::Supervisor;
use crate::error::Error;
use crate::log::Log;

/// How often the file is brought up to date, so that a kill loses less than a second.
const COMMIT_PERIOD: Duration = Duration::from_millis(400);

/// How a recording ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RecordOutcome {
    /// The program's exit status.
    pub status: ExitCode,
    /// Whether the file has all that was recorded. If not, the log has had the error.
    pub is_complete: bool,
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
        let draft = Draft::create(&options.path, options.force)?;
        let mut environment = resources.child_environment().map_err(Error::Resource)?;
        environment.push((gpmu_scope::VARIABLE, sources.events_path().into()));
        sources.gather();

        let supervisor;
        let writer;
        if draft.replaces_a_file() {
            // The old file goes only once the program is known to start.
            supervisor = sources.start_program(environment)?;
            writer = draft.publish();
        } else {
            // Of two recorders that want one name, the second must fail before its program starts.
            let new_file = draft.publish()?;
            supervisor = match sources.start_program(environment) {
                Ok(supervisor) => supervisor,
                Err(error) => {
                    discard(new_file, &options.path);
                    return Err(error);
                }
            };
            writer = Ok(new_file);
        }
        let mut output = Output::new(writer, &options.path, log);
        output.commit(&sources.open_scopes(), &mut sources.profile);
        Ok(Self {
            supervisor,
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
        let sources = &mut self.sources;
        sources.stop();
        // The last samples must not wait for an import, which may be killed for its memory.
        self.output
            .commit(&sources.open_scopes(), &mut sources.profile);
        sources.add_traced_kernels();
        sources.log_new_problems();
        let is_complete = self
            .output
            .finish(&sources.open_scopes(), &mut sources.profile);
        sources.keep_unsaved_files(is_complete);
        Ok(RecordOutcome {
            status,
            is_complete,
        })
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
                self.output
                    .commit(&self.sources.open_scopes(), &mut self.sources.profile);
            }
        }
    }
}

/// Removes the new and empty recording of a program that did not start.
fn discard(writer: Writer, path: &Path) {
    drop(writer);
    // The path may be a link, which stays.
    let _ = path.canonicalize().and_then(fs::remove_file);
}
