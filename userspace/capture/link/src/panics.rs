//! Keeps a panic from the program. It goes to the recorder, and not to the program's stderr.

use std::panic::{self, AssertUnwindSafe};

/// Stops panics from being printed. A shared library has its own copy of Rust's, so a program in
/// Rust keeps its hook.
pub fn silence() {
    panic::set_hook(Box::new(|_| {}));
}

/// Runs `action`. If that panics, the error is the panic's message.
pub fn catch<R>(action: impl FnOnce() -> R) -> Result<R, String> {
    let result = panic::catch_unwind(AssertUnwindSafe(action));
    result.map_err(|panic| match panic.downcast_ref::<&str>() {
        Some(&message) => message.into(),
        None => panic.downcast_ref().cloned().unwrap_or_default(),
    })
}
