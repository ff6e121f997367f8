//! Messages on stderr.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Write};

use gpmu_export::print::fold;
use gpmu_text::thousands;
use parking_lot::Mutex;

use super::progress::without_progress;
use super::terminal::stderr_width;

/// A command that runs for weeks remembers at most this many different warnings.
const MAX_REMEMBERED: usize = 10_000;
/// So many warnings are printed that differ only in their numbers.
const NUMBERED_EXAMPLES: u64 = 3;

/// The warnings that count as the same.
struct Repeats {
    /// The last one that was printed.
    example: String,
    printed: u64,
    unprinted: u64,
}

static WARNINGS: Mutex<BTreeMap<String, Repeats>> = Mutex::new(BTreeMap::new());

/// Tells the user something that is not data.
pub(crate) fn say(message: impl Display) {
    let text = fold("gpmu: ", &message.to_string(), stderr_width());
    without_progress(|| {
        // If stderr has gone, there is nobody to tell.
        let _ = writeln!(io::stderr(), "{text}");
    });
}

/// Tells the user of something that does not stop the command. A warning that has been given before
/// is only counted.
pub(crate) fn warn(warning: impl Display) {
    let warning = warning.to_string();
    warn_up_to(1, warning.clone(), warning);
}

/// Does what [`warn`] does, for a warning that hundreds of runs may have with other numbers.
pub(crate) fn warn_of_run(warning: &str) {
    let form = gpmu_text::without_numbers(warning);
    warn_up_to(NUMBERED_EXAMPLES, form, warning.into());
}

/// Prints a warning, unless `limit` with the same key have been printed.
fn warn_up_to(limit: u64, key: String, warning: String) {
    let mut warnings = WARNINGS.lock();
    if warnings.len() < MAX_REMEMBERED || warnings.contains_key(&key) {
        let repeats = warnings.entry(key).or_insert(Repeats {
            example: String::new(),
            printed: 0,
            unprinted: 0,
        });
        if repeats.printed == limit || repeats.example == warning {
            repeats.unprinted += 1;
            return;
        }
        repeats.printed += 1;
        repeats.example.clone_from(&warning);
    }
    drop(warnings);
    say(format_args!("warning: {warning}"));
}

/// Says how often each warning came that was not printed each time.
pub(crate) fn count_repeated_warnings() {
    let warnings = std::mem::take(&mut *WARNINGS.lock());
    for repeats in warnings
        .into_values()
        .filter(|repeats| repeats.unprinted > 0)
    {
        let more = thousands(repeats.unprinted);
        say(format_args!(
            "warning: {more} more like this: {}",
            repeats.example
        ));
    }
}
