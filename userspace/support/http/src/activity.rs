//! Tracks whether a connection is waiting for its client or for the handler.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A connection's activity, which its task updates. The server reads it to choose a connection to
/// replace, and the connection's stream reads it to time the writing of an answer.
#[derive(Clone)]
pub(crate) struct Activity {
    /// This is `None` while the handler runs.
    waiting_since: Arc<Mutex<Option<Instant>>>,
}

impl Activity {
    /// Returns the activity of a connection that has just been accepted.
    pub(crate) fn new() -> Self {
        Self {
            waiting_since: Arc::new(Mutex::new(Some(Instant::now()))),
        }
    }

    /// Notes that the handler has been called.
    pub(crate) fn wait_for_handler(&self) {
        *self.waiting_since.lock() = None;
    }

    /// Notes that an answer is ready. The client has to take it, and to send its next request.
    pub(crate) fn wait_for_client(&self) {
        *self.waiting_since.lock() = Some(Instant::now());
    }

    /// Returns when the connection was accepted or its last answer was ready, or `None` while the
    /// handler runs. Single bytes do not move this time, so a slow client cannot look active.
    pub(crate) fn waiting_for_client_since(&self) -> Option<Instant> {
        *self.waiting_since.lock()
    }
}
