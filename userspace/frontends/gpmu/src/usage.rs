//! The error for wrong usage.

/// An error in what the user asked for, as opposed to a failure. It gives exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);
