//! Handles the signals that would otherwise end this process, and the program with it.
//!
//! Ctrl-C, SIGTERM, SIGHUP and SIGQUIT end a measurement in good order, so that its results are
//! still written. Outside a measurement they end the process at once, after removing its temporary
//! files. SIGUSR1 asks for a capture.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use nix::libc::SI_KERNEL;
use nix::sys::signal::Signal;
use procfs::process::Process;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Signals, SignalsInfo};
use signal_hook::low_level::emulate_default_handler;

use crate::family::is_in_mask;

/// Whether a measurement receives the terminating signals, so that they must not end the process.
static TAKEN_OVER: AtomicBool = AtomicBool::new(false);
/// Whether SIGUSR1 has a meaning.
static HAS_TRIGGER: AtomicBool = AtomicBool::new(false);

/// A signal that is meant to end a measurement.
#[derive(Clone, Copy)]
pub(crate) struct Interruption {
    pub(crate) signal: Signal,
    /// Whether a key of the terminal sent the signal, so that the program has had it too.
    pub(crate) is_from_keyboard: bool,
}

/// What a signal means to a measurement.
#[derive(Clone, Copy)]
pub(crate) enum Received {
    /// A child has ended or stopped.
    ChildChanged,
    Interruption(Interruption),
    /// The measurement has no use for this signal.
    Stray(Signal),
}

/// Leaves out the signals that `nohup` or a shell has told this process to ignore. The program then
/// inherits that.
fn unless_ignored(signals: &[i32]) -> Vec<i32> {
    let status = Process::myself().and_then(|process| process.status());
    let ignored_mask = status.map_or(0, |status| status.sigign);
    let signals = signals.iter().copied();
    signals
        .filter(|&signal| !is_in_mask(signal, ignored_mask))
        .collect()
}

fn terminating_signals() -> Vec<i32> {
    unless_ignored(&[SIGINT, SIGTERM, SIGHUP, SIGQUIT])
}

/// Makes the terminating signals remove the temporary files before they end the process, and makes
/// a write past the limit on file size fail instead of ending it.
pub fn remove_temporary_files_on_termination() -> io::Result<()> {
    for signal in unless_ignored(&[SIGXFSZ]) {
        // Nothing needs to read the flag.
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let mut signals = Signals::new(terminating_signals())?;
    thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            if !TAKEN_OVER.load(Ordering::Relaxed) {
                let _ = gpmu_scratch::remove_all_and_then(|| emulate_default_handler(signal));
            }
        }
    })?;
    Ok(())
}

/// Passes each signal that concerns a measurement to `receive` from now on, on a thread of its own.
pub(crate) fn take_over(mut receive: impl FnMut(Received) + Send + 'static) -> io::Result<()> {
    let mut wanted = terminating_signals();
    wanted.extend(unless_ignored(&[SIGUSR1, SIGUSR2]));
    // A shell starts a background job with SIGINT ignored, yet a script may use it to stop the job.
    wanted.extend([SIGINT, SIGCHLD]);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted)?;
    TAKEN_OVER.store(true, Ordering::Relaxed);

    thread::Builder::new().spawn(move || {
        for info in signals.forever() {
            let Ok(signal) = Signal::try_from(info.si_signo) else {
                continue;
            };
            let has_key = matches!(signal, Signal::SIGINT | Signal::SIGQUIT);
            match signal {
                Signal::SIGCHLD => receive(Received::ChildChanged),
                Signal::SIGUSR1 if HAS_TRIGGER.load(Ordering::Relaxed) => {}
                Signal::SIGUSR1 | Signal::SIGUSR2 => receive(Received::Stray(signal)),
                _ => receive(Received::Interruption(Interruption {
                    signal,
                    is_from_keyboard: has_key && info.si_code == SI_KERNEL,
                })),
            }
        }
    })?;
    Ok(())
}

/// Lets the terminating signals end the process again.
pub(crate) fn give_back() {
    TAKEN_OVER.store(false, Ordering::Relaxed);
}

/// Notices SIGUSR1, with which a user asks for a capture.
pub(crate) struct Trigger {
    received: Arc<AtomicBool>,
}

impl Trigger {
    pub(crate) fn install() -> io::Result<Self> {
        let received = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(SIGUSR1, Arc::clone(&received))?;
        HAS_TRIGGER.store(true, Ordering::Relaxed);
        Ok(Self { received })
    }

    /// Returns whether the signal has come since the last call.
    pub(crate) fn take(&self) -> bool {
        self.received.swap(false, Ordering::Relaxed)
    }
}
