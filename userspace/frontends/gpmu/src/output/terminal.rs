//! How wide the output may be, and whether it has colour.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use gpmu_export::print::Screen;
use terminal_size::terminal_size_of;

/// Text for people has this width in a pipe or a file. Programs read JSON or CSV, which is whole.
const DEFAULT_WIDTH: usize = 100;

/// Returns the width that `COLUMNS` sets, or else that of the terminal, if the stream is one.
fn width_of(stream: impl AsFd) -> Option<usize> {
    if let Ok(Ok(columns @ 1..)) = std::env::var("COLUMNS").map(|text| text.parse::<u16>()) {
        return Some(columns.into());
    }
    let (width, _height) = terminal_size_of(stream)?;
    Some(width.0.into())
}

pub(crate) fn stdout_screen() -> Screen {
    Screen {
        width: Some(width_of(io::stdout()).unwrap_or(DEFAULT_WIDTH)),
        has_colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
    }
}

/// Like [`stdout_screen`], but in a pipe each row stays on one line, so that `grep` finds it whole.
pub(crate) fn searchable_screen() -> Screen {
    Screen {
        width: width_of(io::stdout()),
        ..stdout_screen()
    }
}

/// Returns the screen of a file, or without one that of stdout.
pub(crate) fn screen_of(path: Option<&Path>) -> Screen {
    match path {
        Some(_) => Screen {
            width: Some(DEFAULT_WIDTH),
            has_colour: false,
        },
        None => stdout_screen(),
    }
}

/// Messages have no width in a pipe or a file, so that a log has each on one line.
pub(super) fn stderr_width() -> Option<usize> {
    width_of(io::stderr())
}
