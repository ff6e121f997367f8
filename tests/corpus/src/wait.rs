//! Time-outs for all that a test waits for.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Far longer than any wait takes on a busy machine.
const LIMIT: Duration = Duration::from_secs(300);

/// Runs `wait`. A thread cannot be stopped, so if that takes too long the whole test program fails.
pub fn in_time<T>(what: &str, wait: impl FnOnce() -> T) -> T {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let message = format!("{test} has waited {} s for {what}\n", LIMIT.as_secs());
    let (_done, waiting) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if waiting.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
            // The test harness would swallow what `eprintln!` writes.
            let _ = io::stderr().write_all(message.as_bytes());
            std::process::exit(101);
        }
    });
    wait()
}

/// Running a command, with a time-out.
pub trait RunInTime {
    /// As [`Command::output`].
    fn output_in_time(&mut self) -> io::Result<Output>;
    /// As [`Command::status`].
    fn status_in_time(&mut self) -> io::Result<ExitStatus>;
}

impl RunInTime for Command {
    fn output_in_time(&mut self) -> io::Result<Output> {
        in_time(&format!("{self:?}"), || self.output())
    }

    fn status_in_time(&mut self) -> io::Result<ExitStatus> {
        in_time(&format!("{self:?}"), || self.status())
    }
}

/// Waiting for a child, with a time-out.
pub trait WaitInTime {
    /// As [`Child::wait`].
    fn wait_in_time(&mut self) -> io::Result<ExitStatus>;
    /// As [`Child::wait_with_output`].
    fn wait_with_output_in_time(self) -> io::Result<Output>;
}

impl WaitInTime for Child {
    fn wait_in_time(&mut self) -> io::Result<ExitStatus> {
        in_time(&format!("process {}", self.id()), || self.wait())
    }

    fn wait_with_output_in_time(self) -> io::Result<Output> {
        in_time(&format!("process {}", self.id()), || {
            self.wait_with_output()
        })
    }
}
