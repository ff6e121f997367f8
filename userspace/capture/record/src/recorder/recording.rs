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
use crate::child::{Environment, Supervisor};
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
    /// The variables that the program needs to reach the same GPUs.
    gpu_environment: Environment,
    log: Log,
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
        let gpu_environment = resources.child_environment().map_err(Error::Resource)?;
        let environment = [gpu_environment.clone(), sources.environment()].concat();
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
            gpu_environment,
            log: log.clone(),
        })
    }

    /// Returns the file to which any process may append scopes for this recording.
    pub fn events_path(&self) -> &Path {
        self.sources.events_path()
    }

    /// Returns the variables with which a process is recorded, together with its children.
    pub fn environment(&self) -> Environment {
        self.sources.environment()
    }

    /// Records until the program exits or, without a program, until a terminating signal.
    pub fn run(mut self) -> Result<RecordOutcome, Error> {
        let first_status = self.record_until_end()?;
        self.sources.stop();
        // The last samples must not wait for an import, which may be killed for its memory.
        self.output
            .commit(&self.sources.open_scopes(), &mut self.sources.profile);
        let status = self.replay(first_status);
        let sources = &mut self.sources;
        sources.add_traced_kernels(status != ExitCode::SUCCESS);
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

    /// Runs the program again for each further pass, and returns the first status that is not 0.
    fn replay(&mut self, mut status: ExitCode) -> ExitCode {
        let replays = self.sources.replays(&self.gpu_environment);
        let passes = replays.len() + 1;
        for (pass, command) in (2..).zip(replays) {
            let outcome = if self.supervisor.was_interrupted() {
                Err(Error::Interrupted)
            } else {
                self.log.info(format!(
                    "running the program again, for pass {pass} of {passes}"
                ));
                let launched = self.supervisor.launch(Some(command));
                launched.and_then(|()| self.supervisor.wait())
            };
            match outcome {
                Ok(pass_status) if status == ExitCode::SUCCESS => status = pass_status,
                Ok(_) => {}
                Err(error) => {
                    let done = pass - 1;
                    self.sources.profile.problem(format!(
                        "only {done} of {passes} passes have run, so counters are missing: {error}"
                    ));
                    break;
                }
            }
        }
        status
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
