//! How wide the output may be.

use std::os::fd::AsFd;

use terminal_size::terminal_size_of;

/// Returns the width that `COLUMNS` sets, or else that of the terminal. A pipe or a file has none,
/// so a script gets each row and each message whole, on one line.
fn width_of(stream: impl AsFd) -> Option<usize> {
    if let Ok(Ok(columns @ 1..)) = std::env::var("COLUMNS").map(|text| text.parse::<u16>()) {
        return Some(columns.into());
    }
    let (width, _height) = terminal_size_of(stream)?;
    Some(width.0.into())
}

pub(crate) fn stdout_width() -> Option<usize> {
    width_of(std::io::stdout())
}

pub(super) fn stderr_width() -> Option<usize> {
    width_of(std::io::stderr())
}
