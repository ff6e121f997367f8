//! Why a request has no answer. The page shows the message to the user.

use gpmu_analysis::trace::counters::GridError;

/// The failure of a route.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("there is no such route")]
    NoSuchRoute,
    #[error("the request is malformed: {0}")]
    MalformedRequest(serde_json::Error),
    #[error("the answer cannot be written as JSON: {0}")]
    UnwritableAnswer(serde_json::Error),
    #[error("there is no capture")]
    NoCapture,
    #[error("give 'gpmu view' two captures to compare")]
    NothingToCompare,
    #[error("this capture has no thread trace")]
    NoThreadTrace,
    #[error("the capture names no source files")]
    NoSourceFiles,
    #[error(transparent)]
    CounterGrid(GridError),
    #[error(transparent)]
    Session(#[from] gpmu_session::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
