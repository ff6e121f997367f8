//! Keeps a panic from the program. It goes to the recorder, and not to the program's stderr.

use std::panic::{self, AssertUnwindSafe};

/// Stops panics from being printed. A shared library has its own copy of Rust's, so a program in
/// Rust keeps its hook.
pub fn silence() {
    panic::set_hook(Box::new(|_| {}));
}

/// A panic that has been caught.
#[derive(Debug)]
pub struct Panic {
    /// What the panic said.
    pub message: String,
}

/// Runs `action`, and catches any panic.
pub fn catch<R>(action: impl FnOnce() -> R) -> Result<R, Panic> {
    let result = panic::catch_unwind(AssertUnwindSafe(action));
    result.map_err(|payload| Panic {
        message: match payload.downcast_ref::<&str>() {
            Some(&message) => message.into(),
            None => payload.downcast_ref().cloned().unwrap_or_default(),
        },
    })
}
