//! The bounds on what clients can hold.

use std::time::Duration;

/// The most connections at once, by default.
pub const MAX_CONNECTIONS: usize = 128;
/// The longest head of a request in bytes, by default.
pub const MAX_HEAD: usize = 64 << 10;
/// The longest body of a request in bytes, by default.
pub const MAX_BODY: usize = 1 << 20;

/// The default for each step that waits for the client. It is twice the time that Prometheus
/// gives a whole scrape by default.
const STEP_TIMEOUT: Duration = Duration::from_secs(20);
/// The default lifetime. It is long enough that reconnecting costs a regular client nothing.
const LIFETIME: Duration = Duration::from_secs(300);

/// The limits of a server. Start from [`Limits::default`], and change its fields.
///
/// The time that the handler takes is not limited, and counts against none of the time-outs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most connections at once.
    ///
    /// A further connection replaces the one that has waited longest for its client. Only if the
    /// handler is running for all of them, for half a second, does the new one get status 503.
    pub max_connections: usize,
    /// The most calls of the handler at once. Further requests wait for their turn. By default,
    /// every connection may have one.
    pub max_handlers: usize,
    /// The longest head of a request. A longer one gets status 431.
    pub max_head_bytes: usize,
    /// The longest body of a request. A longer one gets status 413.
    pub max_body_bytes: usize,
    /// The time for a request's whole head to arrive, from the start of the connection or the end
    /// of the last answer. After it the connection is closed, so it limits idle time too. The
    /// default is 20 s.
    pub head_timeout: Duration,
    /// The time for a request's whole body to arrive, from the end of its head. After it the client
    /// gets status 408. The default is 20 s.
    pub body_timeout: Duration,
    /// The time for the client to take a whole answer, from the handler's return. After it the
    /// connection is closed. The default is 20 s.
    pub write_timeout: Duration,
    /// The time after which a connection takes no further request, however active it is. A request
    /// in progress may finish within the other limits. The default is 5 minutes.
    pub lifetime: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_connections: MAX_CONNECTIONS,
            max_handlers: usize::MAX,
            max_head_bytes: MAX_HEAD,
            max_body_bytes: MAX_BODY,
            head_timeout: STEP_TIMEOUT,
            body_timeout: STEP_TIMEOUT,
            write_timeout: STEP_TIMEOUT,
            lifetime: LIFETIME,
        }
    }
}
