//! Standard output, which shares a terminal with the progress.

use std::fs;
use std::io::{self, Write};
use std::sync::Once;

use super::progress::end_progress;

/// Standard output. Commands write their data only through this.
pub(crate) struct Stdout(io::Stdout);

pub(crate) fn stdout() -> Stdout {
    Stdout(io::stdout())
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        static FIRST_WRITE: Once = Once::new();
        FIRST_WRITE.call_once(|| {
            // What goes into a pipe may come out on the terminal too.
            let is_file = fs::metadata("/dev/stdout").is_ok_and(|found| found.is_file());
            if !is_file {
                end_progress();
            }
        });
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Returns whether an error is that the reader of a pipe has gone.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Takes a closed pipe for success, so that a command goes on to its verdict.
pub(crate) fn ignore_closed_pipe(printed: anyhow::Result<()>) -> anyhow::Result<()> {
    match printed {
        Err(error) if is_closed_pipe(&error) => Ok(()),
        printed => printed,
    }
}
