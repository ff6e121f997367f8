//! Runs the user's command, and waits for its end, for a signal or for the next interval.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::error::Error;
use crate::family::{self, Family};
use crate::log::Log;
use crate::signals::{self, Interruption, Received};

/// After a signal has ended the program, the processes that it started have this long to end too.
const GRACE_PERIOD: Duration = Duration::from_secs(10);
const GRACE_POLL: Duration = Duration::from_millis(20);
/// How often the wait for a helper program looks again.
const HELPER_POLL: Duration = Duration::from_millis(5);
/// A note names at most this many of the processes that are left.
const NAMED_PROCESSES: usize = 5;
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
pub fn find_program(name: &OsStr) -> Result<PathBuf, Error> {
    which::which(name).map_err(|_| Error::ProgramNotFound(name.into()))
}

/// Starts a child that the kernel kills when the calling thread ends.
pub(crate) fn spawn_tied(mut command: Command) -> Result<Child, Error> {
    gpmu_uapi::end_with_this_process(&mut command);
    spawn(command)
}

/// Returns whether a child has not ended.
pub(crate) fn is_running(child: &mut Child) -> bool {
    matches!(child.try_wait(), Ok(None))
}

/// Waits until a helper program, which has no [`Supervisor`], has ended, or until `deadline`.
pub(crate) fn wait_for_helper(helper: &mut Child, deadline: Instant) {
    while is_running(helper) && Instant::now() < deadline {
        thread::sleep(HELPER_POLL);
    }
}

fn spawn(mut command: Command) -> Result<Child, Error> {
    command.spawn().map_err(|cause| Error::Spawn {
        program: command.get_program().into(),
        cause,
    })
}

pub(crate) fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}

/// What the thread that receives signals shares with the supervisor.
#[derive(Default)]
struct Shared {
    family: Family,
    /// The latest signal that was meant to end the measurement.
    interruption: Option<Interruption>,
}

impl Shared {
    fn interrupt(&mut self, interruption: Interruption) {
        self.interruption = Some(interruption);
        // Many programs take a second Ctrl-C as an order to stop without cleaning up.
        if interruption.is_from_keyboard {
            family::wake(&self.family.members());
        } else {
            self.family.signal(interruption.signal);
        }
    }

    fn explain_stray(&self, signal: Signal) -> String {
        let mut note = format!("{signal} is ignored");
        if signal == Signal::SIGUSR1 {
            note += "; it asks for a capture only with 'record --ring', --on-trigger or --frames";
        }
        if let Some(program) = self.family.program {
            note += &format!(". To signal the program, use its pid, {program}");
        }
        note
    }
}

/// Decides when a measurement ends: with its program or, if it has none, on a signal.
///
/// From its creation on, terminating signals no longer end this process. They are passed on to the
/// program and to all that it has started, even while the caller is busy. A failure of the
/// measurement never ends the program: dropping the supervisor waits for it, and if this process is
/// killed, the program runs on, unless the supervisor is [tied](Self::tied) to it.
pub struct Supervisor {
    /// The program's process, until it has been reaped.
    child: Option<Child>,
    shared: Arc<Mutex<Shared>>,
    /// This gets a message whenever the measurement may have ended.
    wake_ups: Receiver<()>,
    is_tied: bool,
    log: Log,
}

impl Supervisor {
    /// Starts a measurement that lasts until a terminating signal, unless it gets a program.
    pub fn new(log: &Log) -> Result<Self, Error> {
        let shared = Arc::new(Mutex::new(Shared::default()));
        let (wake_up, wake_ups) = mpsc::channel();
        let thread_shared = Arc::clone(&shared);
        let thread_log = log.clone();
        signals::take_over(move |received| {
            match received {
                Received::ChildChanged => {}
                Received::Interruption(interruption) => {
                    thread_shared.lock().interrupt(interruption)
                }
                Received::Stray(signal) => {
                    let note = thread_shared.lock().explain_stray(signal);
                    thread_log.info(note);
                }
            }
            // This fails only if the measurement is over.
            let _ = wake_up.send(());
        })?;
        Ok(Self {
            child: None,
            shared,
            wake_ups,
            is_tied: false,
            log: log.clone(),
        })
    }

    /// Has the kernel kill the program if the thread that starts it ends first, even by SIGKILL.
    pub fn tied(mut self) -> Self {
        self.is_tied = true;
        self
    }

    /// Starts `command`, if there is one, as a child of the calling thread. The measurement then
    /// lasts as long as that. Any earlier program must have ended.
    pub fn launch(&mut self, command: Option<Command>) -> Result<(), Error> {
        let Some(mut command) = command else {
            return Ok(());
        };
        Family::mark(&mut command);
        let mut shared = self.shared.lock();
        let child = if self.is_tied {
            spawn_tied(command)?
        } else {
            spawn(command)?
        };
        shared.family.adopt(pid_of(&child));
        // A signal that came just before the start is meant for the program too.
        if let Some(Interruption { signal, .. }) = shared.interruption {
            shared.family.signal(signal);
        }
        self.child = Some(child);
        Ok(())
    }

    /// Runs `command` as a child of the calling thread, and returns the exit status to pass on.
    /// Afterwards the terminating signals end this process again.
    pub fn run(mut self, command: Option<Command>) -> Result<ExitCode, Error> {
        self.launch(command)?;
        let status = self.wait();
        signals::give_back();
        status
    }

    /// Returns the program's process, while it runs.
    pub(crate) fn child(&mut self) -> Option<&mut Child> {
        self.child.as_mut()
    }

    /// Returns whether a terminating signal has come.
    pub fn was_interrupted(&self) -> bool {
        self.shared.lock().interruption.is_some()
    }

    /// Waits for the end of the measurement, and returns the exit status to pass on.
    pub fn wait(&mut self) -> Result<ExitCode, Error> {
        loop {
            if let Some(status) = self.status()? {
                return Ok(status);
            }
            self.wake_ups.recv().map_err(|_| signal_thread_ended())?;
        }
    }

    /// Waits as [`wait`](Self::wait) does, but returns `None` if `deadline` comes first.
    pub fn wait_until(&mut self, deadline: Instant) -> Result<Option<ExitCode>, Error> {
        loop {
            if let Some(status) = self.status()? {
                return Ok(Some(status));
            }
            let timeout = deadline.saturating_duration_since(Instant::now());
            match self.wake_ups.recv_timeout(timeout) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => return Err(signal_thread_ended()),
            }
        }
    }

    /// Returns the exit status if the measurement has ended.
    fn status(&mut self) -> Result<Option<ExitCode>, Error> {
        // The program is reaped under the lock, so that no signal goes to a later user of its pid.
        let mut shared = self.shared.lock();
        let interruption = shared.interruption;
        let Some(child) = &mut self.child else {
            return Ok(interruption.map(|_| ExitCode::SUCCESS));
        };
        let Some(status) = child.try_wait()? else {
            return Ok(None);
        };
        self.child = None;
        shared.family.program = None;
        drop(shared);
        if let Some(interruption) = interruption {
            self.wait_for_family(interruption);
        }
        Ok(Some(exit_code(status)))
    }

    /// Waits a while for the processes that a signal should have ended with the program. None is
    /// killed, since one may be saving its work.
    fn wait_for_family(
        &self,
        Interruption {
            signal,
            is_from_keyboard,
        }: Interruption,
    ) {
        let deadline = Instant::now() + GRACE_PERIOD;
        while Instant::now() < deadline {
            let mut shared = self.shared.lock();
            let mut members = shared.family.members();
            if !is_from_keyboard {
                shared.family.signal_newcomers(&members, signal);
            }
            drop(shared);
            members.retain(|member| !member.is_daemon && !member.ignores(signal));
            if members.is_empty() {
                return;
            }
            thread::sleep(GRACE_POLL);
        }
    }

    /// Names the processes that the program has left behind.
    fn note_survivors(&self) {
        let members = self.shared.lock().family.members();
        if members.is_empty() {
            return;
        }
        let named = members.iter().take(NAMED_PROCESSES);
        let mut names =
            Vec::from_iter(named.map(|member| format!("{} ({})", member.name, member.pid)));
        if members.len() > NAMED_PROCESSES {
            names.push(format!("{} more", members.len() - NAMED_PROCESSES));
        }
        self.log.warn(format!(
            "the program has ended, but what it started is still running, and is no longer \
             measured: {}",
            names.join(", ")
        ));
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if self.child.is_some() {
            self.log
                .warn("the measurement has failed; the program goes on without it");
            // After an error there is nothing left to wait with.
            let _ = self.wait();
        }
        self.note_survivors();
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
