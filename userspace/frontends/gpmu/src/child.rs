//! Running the user's command, and waiting for it, for a signal or for the next interval.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGINT, SIGUSR1, SIGXFSZ};

/// A measurement's lifetime: that of a command, or until the user interrupts it.
pub(crate) struct Run {
    child: Option<Child>,
    signals: Receiver<i32>,
}

impl Run {
    /// Starts `command`, if there is one. With `quiet`, what it prints goes to stderr, so that
    /// stdout stays readable by programs.
    pub(crate) fn start(
        command: &[OsString],
        variables: impl IntoIterator<Item = (&'static str, OsString)>,
        quiet: bool,
    ) -> Result<Self> {
        let prepare = |(program, arguments): (&OsString, &[OsString])| {
            let mut command = Command::new(program);
            command.args(arguments).envs(variables);
            if quiet {
                command.stdout(std::io::stderr());
            }
            command
        };
        Self::spawn(command.split_first().map(prepare))
    }

    /// The same, for a command that has been set up.
    pub(crate) fn spawn(command: Option<Command>) -> Result<Self> {
        // A file that grows past its limit should give an error, and not end the process.
        signal_hook::flag::register(SIGXFSZ, Default::default())?;
        let signals = crate::signals::take_over()?;
        Ok(Self {
            child: command.map(spawn).transpose()?,
            signals,
        })
    }

    pub(crate) fn child(&mut self) -> Option<&mut Child> {
        self.child.as_mut()
    }

    /// The command's process, while it runs.
    pub(crate) fn pid(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    /// Waits for the end, and returns the status to pass on. Returns nothing if `deadline` comes first.
    pub(crate) fn wait(&mut self, deadline: Option<Instant>) -> Result<Option<ExitCode>> {
        loop {
            let signal = match deadline {
                Some(deadline) => self
                    .signals
                    .recv_timeout(deadline.saturating_duration_since(Instant::now()))
                    .ok(),
                None => Some(self.signals.recv()?),
            };
            match (signal, &mut self.child) {
                (None, _) => return Ok(None),
                (Some(SIGCHLD), None) => {}
                (Some(_), None) => return Ok(Some(ExitCode::SUCCESS)),
                (Some(signal), Some(child)) => match child.try_wait()? {
                    Some(status) => {
                        self.child = None;
                        let code = status.code().or(status.signal().map(|signal| 128 + signal));
                        return Ok(Some(ExitCode::from(code.unwrap_or(1) as u8)));
                    }
                    // A terminal sends its Ctrl-C to the child too, and a second might mean more.
                    None if signal == SIGCHLD || (signal == SIGINT && is_in_foreground()) => {}
                    None => kill(Pid::from_raw(child.id() as i32), Signal::try_from(signal)?)?,
                },
            }
        }
    }
}

/// Starts a child that does not outlive the calling thread.
pub(crate) fn spawn(mut command: Command) -> Result<Child> {
    gpmu_uapi::end_with_this_process(&mut command);
    command
        .spawn()
        .with_context(|| format!("cannot run {:?}", command.get_program()))
}

/// SIGUSR1, with which a user asks for a capture.
pub(crate) struct Trigger(Arc<AtomicBool>);

impl Trigger {
    pub(crate) fn new() -> Result<Self> {
        let flag = Arc::default();
        signal_hook::flag::register(SIGUSR1, Arc::clone(&flag))?;
        Ok(Self(flag))
    }

    /// Whether it has come since the last call.
    pub(crate) fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

fn is_in_foreground() -> bool {
    let terminal = std::fs::File::open("/dev/tty");
    terminal.is_ok_and(|terminal| nix::unistd::tcgetpgrp(terminal) == Ok(nix::unistd::getpgrp()))
}

/// A child does not outlive a measurement that failed.
impl Drop for Run {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
