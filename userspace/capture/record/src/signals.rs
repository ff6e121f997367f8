//! Handles Ctrl-C, SIGTERM, SIGHUP and SIGUSR1.
//!
//! The first three end a measurement in good order, so that its results are still written. Outside
//! a measurement they end the process at once, after removing its temporary files. SIGUSR1 asks
//! for a capture.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use procfs::process::Process;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// Whether a measurement receives the terminating signals, so that they must not end the process.
static TAKEN_OVER: AtomicBool = AtomicBool::new(false);

/// Returns the signals that end a process, except those that `nohup` or a shell has told this
/// process to ignore.
fn terminating_signals() -> Vec<i32> {
    let status = Process::myself().and_then(|process| process.status());
    // Bit 0 of the mask stands for signal 1.
    let ignored_mask = status.map_or(0, |status| status.sigign);
    [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .filter(|signal| ignored_mask & (1 << (signal - 1)) == 0)
        .collect()
}

/// Makes the terminating signals remove the temporary files before they end the process.
pub fn remove_temporary_files_on_termination() -> io::Result<()> {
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

/// Sends the terminating signals and SIGCHLD to the returned channel from now on.
pub(crate) fn take_over() -> io::Result<Receiver<i32>> {
    let mut wanted = terminating_signals();
    // A shell starts a background job with SIGINT ignored, yet a script may use it to stop the job.
    wanted.extend([SIGINT, SIGCHLD]);
    let mut signals = Signals::new(wanted)?;
    TAKEN_OVER.store(true, Ordering::Relaxed);

    let (signal_tx, signal_rx) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            if signal_tx.send(signal).is_err() {
                return;
            }
        }
    })?;
    Ok(signal_rx)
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
        Ok(Self { received })
    }

    /// Returns whether the signal has come since the last call.
    pub(crate) fn take(&self) -> bool {
        self.received.swap(false, Ordering::Relaxed)
    }
}
