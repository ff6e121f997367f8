//! A capture whose program shares this process's terminal, and which SIGUSR1 triggers.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use super::control::Capture;
use super::options::CaptureOptions;
use crate::child::Supervisor;
use crate::error::Error;
use crate::log::Log;
use crate::signals::Trigger;

/// The longest that a trigger waits to be noticed.
const TRIGGER_POLL: Duration = Duration::from_millis(20);

/// A program that is being captured until it exits.
pub struct ForegroundCapture {
    supervisor: Supervisor,
    capture: Capture,
    trigger: Trigger,
    log: Log,
}

/// How a program and its capture ended.
#[derive(Debug)]
pub struct CaptureOutcome {
    /// The program's exit status.
    pub status: ExitCode,
    /// The number of runs in the folder, or why there are none.
    pub runs: Result<usize, Error>,
}

impl ForegroundCapture {
    /// Starts the program. SIGUSR1 is a trigger from the moment that this returns.
    pub fn start(options: &CaptureOptions, log: &Log) -> Result<Self, Error> {
        let (mut capture, command) = Capture::prepare(options, log)?;
        let trigger = Trigger::install()?;
        let mut supervisor = Supervisor::new(log)?.tied();
        supervisor.launch(Some(command))?;
        if let Some(program) = supervisor.child() {
            capture.follow(program);
        }
        Ok(Self {
            supervisor,
            capture,
            trigger,
            log: log.clone(),
        })
    }

    /// Serves triggers until the program exits, and then collects the traces.
    pub fn run(mut self) -> Result<CaptureOutcome, Error> {
        loop {
            if let Some(status) = self.supervisor.wait_until(Instant::now() + TRIGGER_POLL)? {
                let runs = self.capture.finish(status != ExitCode::SUCCESS);
                return Ok(CaptureOutcome { status, runs });
            }
            self.capture.poll();
            if self.trigger.take() {
                match self.capture.trigger() {
                    Ok(effect) => self.log.info(effect),
                    Err(error) => self.log.warn(error),
                }
            }
        }
    }
}
