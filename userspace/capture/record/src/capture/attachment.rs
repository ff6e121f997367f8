//! A rocprofv3 that attaches to a running program for one window.

use std::ffi::OsString;
use std::io;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};

use crate::child::{self, pid_of};
use crate::error::Error;
use crate::rocprofv3::Rocprofv3;

/// A rocprofv3 that cannot attach has nearly always ended within this time.
const FAILURE_WAIT: Duration = Duration::from_secs(1);
/// How long past its window rocprofv3 may take to detach. AMD says that it can take two minutes.
const DETACH_TIMEOUT: Duration = Duration::from_secs(180);
/// How long a rocprofv3 that is past that has between SIGINT and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

/// A running rocprofv3. Dropping it ends that process.
pub(super) struct Attachment {
    process: Child,
    deadline: Instant,
}

impl Attachment {
    /// Starts rocprofv3 for the process `pid`, and gives it a moment in which to fail.
    pub(super) fn start(
        rocprofv3: &Rocprofv3,
        pid: u32,
        window: Duration,
        arguments: &[OsString],
    ) -> Result<Self, Error> {
        let mut command = rocprofv3.command();
        command
            .args(["--attach", &pid.to_string()])
            .args(["--attach-duration-msec", &window.as_millis().to_string()])
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(io::stderr());
        let mut attachment = Self {
            process: child::spawn_tied(command)?,
            deadline: Instant::now() + window + DETACH_TIMEOUT,
        };
        child::wait_for_helper(&mut attachment.process, Instant::now() + FAILURE_WAIT);
        Ok(attachment)
    }

    /// Returns whether rocprofv3 is still running, and has time left.
    pub(super) fn is_running(&mut self) -> bool {
        child::is_running(&mut self.process) && Instant::now() < self.deadline
    }

    /// Returns rocprofv3's exit status, if it has failed.
    pub(super) fn failure(&mut self) -> Option<ExitStatus> {
        let status = self.process.try_wait().ok()??;
        (!status.success()).then_some(status)
    }

    /// Waits until rocprofv3 has ended, or its time is up.
    pub(super) fn wait(&mut self) {
        child::wait_for_helper(&mut self.process, self.deadline);
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if child::is_running(&mut self.process) {
            // Only SIGINT makes rocprofv3 detach. Any other signal leaves the program traced.
            let _ = kill(pid_of(&self.process), Signal::SIGINT);
            child::wait_for_helper(&mut self.process, Instant::now() + GRACE_PERIOD);
        }
        if self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
    }
}
