//! Time-outs for everything that a test waits for, so that a hang fails the test.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// The time-out is far longer than any wait takes on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(300);
/// The test harness also ends with this status when a test fails.
const FAILURE_STATUS: i32 = 101;

/// Runs `wait`, which blocks until `what` happens.
///
/// A blocked thread cannot be stopped, so a time-out ends the whole test program.
pub fn in_time<T>(what: &str, wait: impl FnOnce() -> T) -> T {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let message = format!("{test} has waited {} s for {what}\n", TIMEOUT.as_secs());
    // The sender is dropped when `wait` returns or panics, and that ends the watchdog thread.
    let (_done_tx, done_rx) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if done_rx.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            // The test harness would swallow what `eprintln!` writes.
            let _ = io::stderr().write_all(message.as_bytes());
            std::process::exit(FAILURE_STATUS);
        }
    });
    wait()
}

/// Runs a command with a time-out.
pub trait RunInTime {
    /// Calls [`Command::output`] with the time-out.
    fn output_in_time(&mut self) -> io::Result<Output>;
    /// Calls [`Command::status`] with the time-out.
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

/// Waits for a child process with a time-out.
pub trait WaitInTime {
    /// Calls [`Child::wait`] with the time-out.
    fn wait_in_time(&mut self) -> io::Result<ExitStatus>;
    /// Calls [`Child::wait_with_output`] with the time-out.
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
