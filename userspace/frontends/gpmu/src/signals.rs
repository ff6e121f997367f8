//! What Ctrl-C, SIGTERM and a hang-up do: they end a measurement in good order, and anything else
//! at once, without leaving a temporary file.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static TAKEN_OVER: AtomicBool = AtomicBool::new(false);

/// The signals that end a process, but for those that `nohup` or a shell has told it to ignore.
fn ending() -> impl Iterator<Item = i32> {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    let ignored = status.map_or(0, |status| status.sigign);
    [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .filter(move |signal| ignored & (1 << (signal - 1)) == 0)
}

/// Has them remove the temporary files before they end the process.
pub(crate) fn clean_up_on_them() -> io::Result<()> {
    let mut caught = Signals::new(ending())?;
    let watch = move || {
        for signal in caught
            .forever()
            .filter(|_| !TAKEN_OVER.load(Ordering::Relaxed))
        {
            let _ = gpmu_scratch::remove_all_and_then(|| {
                signal_hook::low_level::emulate_default_handler(signal)
            });
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// From now on the caller receives them, and SIGCHLD. A script may stop its background job with SIGINT.
pub(crate) fn take_over() -> io::Result<Receiver<i32>> {
    let mut caught = Signals::new(ending().chain([SIGINT, SIGCHLD]))?;
    TAKEN_OVER.store(true, Ordering::Relaxed);
    let (sender, signals) = mpsc::channel();
    std::thread::spawn(move || caught.forever().try_for_each(|signal| sender.send(signal)));
    Ok(signals)
}
