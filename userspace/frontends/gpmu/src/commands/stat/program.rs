//! Runs the user's program under `gpmu stat`. Whatever fails in the counting or the printing, the
//! program runs to its end.

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_record::child::{self, Environment, Supervisor};
use gpmu_text::thousands;

use crate::context::stderr_log;
use crate::{error, output};

/// How a measurement ended.
pub(super) struct Ending {
    /// The program's exit status.
    status: ExitCode,
    has_program: bool,
    /// The first failure of the counting or the printing.
    outcome: Result<()>,
}

impl Ending {
    /// Calls `finish` unless something has failed, and returns the exit status of `gpmu`.
    ///
    /// The program's status is passed on whatever has become of the output. If the counting itself
    /// has failed, that status is passed on only if it is a failure too.
    pub(super) fn conclude(self, finish: impl FnOnce() -> Result<()>) -> Result<ExitCode> {
        let Err(failure) = self.outcome.and_then(|()| finish()) else {
            return Ok(self.status);
        };
        let is_of_output = failure.is::<io::Error>();
        if !self.has_program || (!is_of_output && self.status == ExitCode::SUCCESS) {
            return Err(failure);
        }
        if is_of_output {
            error::print(&failure.context("the values could not all be written"));
        } else {
            error::print(&failure);
        }
        Ok(self.status)
    }
}

/// The program to measure. With none, a measurement lasts until a signal.
pub(super) struct Program<'a> {
    pub(super) words: &'a [OsString],
    pub(super) environment: Environment,
    /// Whether the program writes to stderr, so that JSON or CSV on stdout stays readable.
    pub(super) redirects_stdout: bool,
}

impl Program<'_> {
    fn command(&self) -> Option<Command> {
        let mut command = child::command(self.words)?;
        command.envs(self.environment.clone());
        if self.redirects_stdout {
            command.stdout(io::stderr());
        }
        Some(command)
    }

    fn ending(&self, status: ExitCode, outcome: Result<()>) -> Ending {
        Ending {
            status,
            has_program: !self.words.is_empty(),
            outcome,
        }
    }

    /// Runs the program, and calls `print` after each `interval` and at the end. With an interval,
    /// `print` gets the time since the start, and is called at most `max_intervals` times.
    pub(super) fn run_once(
        &self,
        interval: Option<Duration>,
        max_intervals: Option<u32>,
        mut print: impl FnMut(Option<Duration>) -> Result<()>,
    ) -> Result<Ending> {
        let mut supervisor = Supervisor::new(&stderr_log())?.tied();
        let started = Instant::now();
        supervisor.launch(self.command())?;
        let Some(interval) = interval else {
            let status = supervisor.wait()?;
            return Ok(self.ending(status, print(None)));
        };

        let mut deadline = started + interval;
        let mut printed: u64 = 0;
        loop {
            let status = supervisor.wait_until(deadline)?;
            let outcome = print(Some(started.elapsed()));
            printed += 1;
            if let Some(status) = status {
                return Ok(self.ending(status, outcome));
            }
            if outcome.is_err() && !self.words.is_empty() {
                let status = wait_unmeasured(&mut supervisor, interval)?;
                return Ok(self.ending(status, outcome));
            }
            if outcome.is_err() || max_intervals.map(u64::from) == Some(printed) {
                return Ok(self.ending(ExitCode::SUCCESS, outcome));
            }
            // After a late interval, the missed ones are not made up for.
            deadline = (deadline + interval).max(Instant::now());
        }
    }

    /// Runs the program `times` times, or until it fails or a signal comes. `observe` returns what
    /// was counted since its last call, and `print` gets that for each run that succeeded.
    pub(super) fn run_repeatedly<T>(
        &self,
        times: u32,
        mut observe: impl FnMut() -> Result<T>,
        print: impl FnOnce(&[T]) -> Result<()>,
    ) -> Result<Ending> {
        let mut supervisor = Supervisor::new(&stderr_log())?.tied();
        let mut runs = Vec::new();
        let mut status = ExitCode::SUCCESS;
        let mut outcome = Ok(());
        for number in 1..=times {
            // What was counted between two runs is thrown away.
            observe()?;
            supervisor.launch(self.command())?;
            status = supervisor.wait()?;
            let was_interrupted = supervisor.was_interrupted();
            if was_interrupted || status != ExitCode::SUCCESS {
                let fate = if was_interrupted {
                    "was interrupted"
                } else {
                    "failed"
                };
                output::warn(format_args!(
                    "run {number} of {times} {fate}, so it is left out, and no more are started"
                ));
                break;
            }
            match observe() {
                Ok(counts) => runs.push(counts),
                Err(failure) => {
                    outcome = Err(failure);
                    break;
                }
            }
        }
        Ok(self.ending(status, outcome.and(print(&runs))))
    }
}

/// Waits for a program whose values can no longer be printed, and says how many that loses.
fn wait_unmeasured(supervisor: &mut Supervisor, interval: Duration) -> Result<ExitCode> {
    output::say("no more values can be printed; waiting for the program, which goes on");
    let started = Instant::now();
    let status = supervisor.wait()?;
    // The interval that failed is lost, and so is the part of one at the end.
    let intervals = started.elapsed().div_duration_f64(interval) as u64 + 2;
    output::warn(format_args!(
        "the values of the last {} intervals are lost",
        thousands(intervals)
    ));
    Ok(status)
}
