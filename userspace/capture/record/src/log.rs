//! The callback through which a measurement tells the user what happens while it runs.

use std::fmt::Display;
use std::sync::Arc;

/// How serious a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Something went as it should.
    Info,
    /// Something is missing from the result, or costs more than the user may expect.
    Warning,
    /// The measurement has failed, but the program that it measured goes on.
    Error,
}

type Callback = dyn Fn(Severity, &str) + Send + Sync;

/// Receives messages for the user, from any thread.
#[derive(Clone)]
pub struct Log(Arc<Callback>);

impl Log {
    /// Makes a log that passes each message to `callback`. A message is one line, without its end.
    pub fn new(callback: impl Fn(Severity, &str) + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }

    pub(crate) fn info(&self, message: impl Display) {
        (self.0)(Severity::Info, &message.to_string());
    }

    pub(crate) fn warn(&self, message: impl Display) {
        (self.0)(Severity::Warning, &message.to_string());
    }

    pub(crate) fn error(&self, message: impl Display) {
        (self.0)(Severity::Error, &message.to_string());
    }
}
