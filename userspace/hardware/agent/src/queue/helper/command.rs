//! How a helper is started.

use std::ffi::OsString;
use std::path::PathBuf;

/// The command line of a program that calls [`serve`](super::serve).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HelperCommand {
    pub(super) program: PathBuf,
    pub(super) arguments: Vec<OsString>,
}

impl HelperCommand {
    /// Returns the command that runs this very program with `arguments`, even after an upgrade has
    /// replaced its file.
    pub fn this_program(arguments: Vec<OsString>) -> Self {
        Self {
            program: "/proc/self/exe".into(),
            arguments,
        }
    }
}
