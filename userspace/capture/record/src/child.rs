//! Runs the user's command, and waits for its end, for a signal or for the next interval.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use signal_hook::consts::{SIGCHLD, SIGINT, SIGXFSZ};

use crate::error::Error;
use crate::signals;

/// A shell reports a death by signal N as this exit status plus N.
const SIGNAL_EXIT_BASE: i32 = 128;

/// Names and values to add to a child's environment.
pub type Environment = Vec<(&'static str, OsString)>;

/// Makes the command that runs `words`, which are a program and its arguments. Returns `None` if
/// there are no words.
pub fn command(words: &[OsString]) -> Option<Command> {
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    command.args(arguments);
    Some(command)
}

/// Finds a program as a shell would.
pub(crate) fn find_program(name: &OsStr) -> Result<PathBuf, Error> {
    which::which(name).map_err(|_| Error::ProgramNotFound(name.into()))
}

/// Starts a child that the kernel kills when the calling thread ends.
pub(crate) fn spawn(mut command: Command) -> Result<Child, Error> {
    gpmu_uapi::end_with_this_process(&mut command);
    command.spawn().map_err(|cause| Error::Spawn {
        program: command.get_program().into(),
        cause,
    })
}

pub(crate) fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}

/// Decides when a measurement ends: with its command or, if it has none, on a signal.
///
/// From its creation on, terminating signals no longer end this process. They are passed on to
/// the command. Dropping the supervisor kills a command that is still running, so that no child
/// outlives a measurement that failed.
pub struct Supervisor {
    /// The command's process, until it has been reaped.
    child: Option<Child>,
    signals: Receiver<i32>,
}

impl Supervisor {
    /// Starts a measurement that lasts as long as `command`, or else until a terminating signal.
    pub fn start(command: Option<Command>) -> Result<Self, Error> {
        // With a handler for SIGXFSZ, a write past the limit on file size fails with an error
        // instead of ending the process. Nothing needs to read the flag.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        let signals = signals::take_over()?;
        let child = command.map(spawn).transpose()?;
        Ok(Self { child, signals })
    }

    /// Starts a measurement that lasts until a terminating signal.
    pub fn until_interrupted() -> Result<Self, Error> {
        Self::start(None)
    }

    /// Runs `command` as a child of the calling thread, and returns the exit status to pass on.
    /// Afterwards the terminating signals end this process again.
    pub fn run(mut self, command: Option<Command>) -> Result<ExitCode, Error> {
        self.child = command.map(spawn).transpose()?;
        let status = self.wait();
        signals::give_back();
        status
    }

    /// Returns the command's process, while it runs.
    pub(crate) fn child(&mut self) -> Option<&mut Child> {
        self.child.as_mut()
    }

    /// Waits for the end of the measurement, and returns the exit status to pass on.
    pub fn wait(&mut self) -> Result<ExitCode, Error> {
        loop {
            let signal = self.signals.recv().map_err(|_| signal_thread_ended())?;
            if let Some(status) = self.handle(signal)? {
                return Ok(status);
            }
        }
    }

    /// Waits as [`wait`](Self::wait) does, but returns `None` if `deadline` comes first.
    pub fn wait_until(&mut self, deadline: Instant) -> Result<Option<ExitCode>, Error> {
        loop {
            let timeout = deadline.saturating_duration_since(Instant::now());
            let signal = match self.signals.recv_timeout(timeout) {
                Ok(signal) => signal,
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => return Err(signal_thread_ended()),
            };
            if let Some(status) = self.handle(signal)? {
                return Ok(Some(status));
            }
        }
    }

    /// Acts on a signal, and returns the exit status if the measurement has ended.
    fn handle(&mut self, signal: i32) -> io::Result<Option<ExitCode>> {
        let Some(child) = &mut self.child else {
            let is_terminating = signal != SIGCHLD;
            return Ok(is_terminating.then_some(ExitCode::SUCCESS));
        };
        if let Some(status) = child.try_wait()? {
            self.child = None;
            return Ok(Some(exit_code(status)));
        }
        // A terminal sends its Ctrl-C to the child too, and many programs take a second one as an
        // order to stop without cleaning up.
        let child_has_it = signal == SIGINT && is_in_foreground();
        if signal != SIGCHLD && !child_has_it {
            kill(pid_of(child), Signal::try_from(signal)?)?;
        }
        Ok(None)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn signal_thread_ended() -> Error {
    Error::ThreadEnded("receives signals")
}

/// Converts a child's status to the one that a shell would report for it.
fn exit_code(status: ExitStatus) -> ExitCode {
    match (status.code(), status.signal()) {
        (Some(code), _) => ExitCode::from(code as u8),
        (None, Some(signal)) => ExitCode::from((SIGNAL_EXIT_BASE + signal) as u8),
        (None, None) => ExitCode::FAILURE,
    }
}

/// Returns whether this process is in the foreground process group of its terminal.
fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}
