//! A capture that a server starts, triggers and stops on behalf of a client.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};

use super::control::Capture;
use super::options::CaptureOptions;
use crate::child::{self, pid_of};
use crate::error::Error;
use crate::log::Log;

/// How long a program has between SIGTERM and SIGKILL.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// How often a wait looks at the program again.
const POLL: Duration = Duration::from_millis(20);

/// A child that leads its own process group. Dropping it ends the whole group.
struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    /// Returns whether the leader runs. It is not reaped here, so that its pid cannot be reused
    /// for another group before the signals are sent.
    fn is_running(&self) -> bool {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(pid_of(&self.leader)), flags) == Ok(WaitStatus::StillAlive)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // The signals fail only if the group has exited already.
        let group = pid_of(&self.leader);
        let _ = killpg(group, Signal::SIGTERM);
        let deadline = Instant::now() + GRACE_PERIOD;
        while self.is_running() && Instant::now() < deadline {
            thread::sleep(POLL);
        }
        let _ = killpg(group, Signal::SIGKILL);
        let _ = self.leader.wait();
    }
}

/// A program that runs in the background, ready to be captured.
///
/// The program reads nothing from this process's stdin, and its stdout goes to stderr, so that a
/// protocol can have both. Dropping the capture ends the program and its process group.
///
/// The kernel kills a child when the thread that started it ends. So call
/// [`start`](Self::start) and [`trigger`](Self::trigger) on a thread that outlives the capture.
pub struct BackgroundCapture {
    program: ProcessGroup,
    capture: Capture,
    window: Duration,
    /// When the last trigger's window ends.
    window_end: Instant,
}

impl BackgroundCapture {
    /// Starts the program.
    pub fn start(options: &CaptureOptions, log: &Log) -> Result<Self, Error> {
        let (mut capture, mut command) = Capture::prepare(options, log)?;
        command
            .stdin(Stdio::null())
            .stdout(io::stderr())
            .process_group(0);
        let mut program = ProcessGroup {
            leader: child::spawn_tied(command)?,
        };
        capture.follow(&mut program.leader);
        Ok(Self {
            program,
            capture,
            window: options.trigger_window.unwrap_or_default(),
            window_end: Instant::now(),
        })
    }

    /// Returns the program's process id.
    pub fn pid(&self) -> u32 {
        self.program.leader.id()
    }

    /// Captures now, and returns a sentence that tells the user what will be captured.
    pub fn trigger(&mut self) -> Result<String, Error> {
        if !self.program.is_running() {
            return Err(Error::ProgramEnded);
        }
        self.window_end = Instant::now() + self.window;
        self.capture.trigger()
    }

    /// Waits for the last window to end, ends the program, and returns how many runs the folder
    /// has. It is an error if there are none.
    pub fn stop(mut self) -> Result<usize, Error> {
        while self.program.is_running() && self.is_capturing() {
            thread::sleep(POLL);
        }
        drop(self.program);
        self.capture.finish(false)
    }

    fn is_capturing(&mut self) -> bool {
        Instant::now() < self.window_end || self.capture.is_busy()
    }
}
