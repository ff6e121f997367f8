//! Messages on stderr.

use std::fmt::Display;
use std::io::{self, Write};

use gpmu_export::print::fold;

use super::terminal::stderr_width;

/// Tells the user something that is not data.
pub(crate) fn say(message: impl Display) {
    let text = fold("gpmu: ", &message.to_string(), stderr_width());
    // If stderr has gone, there is nobody to tell.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Tells the user of something that does not stop the command.
pub(crate) fn warn(warning: impl Display) {
    say(format_args!("warning: {warning}"));
}
