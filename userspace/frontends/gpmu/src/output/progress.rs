//! Shows how far a command has come, once it has taken a second, and only on a terminal.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use gpmu_progress::Progress;
use gpmu_text::escape_control;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

const DELAY: Duration = Duration::from_secs(1);
const REDRAW_PERIOD: Duration = Duration::from_millis(100);
/// The bar has this many positions, whatever the units of a step are.
const POSITIONS: u64 = 1000;
const WITH_FRACTION: &str = "{elapsed:>3} [{bar:24}] {percent:>3}% {wide_msg}";
const WITHOUT_FRACTION: &str = "{elapsed:>3} {spinner} {wide_msg}";

enum Display {
    /// Nothing is on the screen.
    Waiting,
    Shown(ProgressBar),
    /// Nothing will be shown any more.
    Ended,
}

static DISPLAY: Mutex<Display> = Mutex::new(Display::Waiting);

impl Display {
    fn clear(&mut self) {
        if let Self::Shown(bar) = self {
            bar.finish_and_clear();
            *self = Self::Waiting;
        }
    }

    fn show(&mut self, progress: Progress) {
        if let Self::Waiting = self {
            *self = Self::Shown(ProgressBar::new(POSITIONS).with_elapsed(progress.elapsed));
        }
        let Self::Shown(bar) = self else {
            return;
        };
        let template = match progress.fraction {
            Some(_) => WITH_FRACTION,
            None => WITHOUT_FRACTION,
        };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style.progress_chars("=> ").tick_chars("|/-\\ "));
        }
        bar.set_message(escape_control(&progress.label));
        bar.set_position((progress.fraction.unwrap_or(0.0) * POSITIONS as f64) as u64);
        bar.tick();
    }
}

/// Starts to watch the steps of this process, if stderr is a terminal.
pub(crate) fn show_progress() {
    if !io::stderr().is_terminal() {
        return;
    }
    // A command works as well without the thread.
    let _ = thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(REDRAW_PERIOD);
            let mut display = DISPLAY.lock();
            match gpmu_progress::current() {
                _ if matches!(*display, Display::Ended) => return,
                Some(progress) if progress.elapsed >= DELAY => display.show(progress),
                _ => display.clear(),
            }
        }
    });
}

/// Takes the progress off the screen for good.
pub(crate) fn end_progress() {
    let mut display = DISPLAY.lock();
    display.clear();
    *display = Display::Ended;
}

/// Keeps the progress off the screen while `print` writes to it.
pub(super) fn without_progress(print: impl FnOnce()) {
    let mut display = DISPLAY.lock();
    display.clear();
    print();
}
