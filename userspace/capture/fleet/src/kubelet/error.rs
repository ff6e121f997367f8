//! The ways in which asking the kubelet can fail, and the limits behind them.

use std::io;
use std::time::Duration;

pub(super) const TIMEOUT: Duration = Duration::from_secs(3);
/// gRPC's usual limit on a message. A node with 250 pods answers with a few dozen KiB.
pub(super) const MAX_ANSWER_BYTES: usize = 4 << 20;

/// The reason why the kubelet gave no list of pods.
#[derive(Debug, thiserror::Error)]
pub enum KubeletError {
    /// The socket cannot be opened.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The connection broke, or is not HTTP/2.
    #[error("the connection failed: {0}")]
    Connection(#[from] h2::Error),
    /// The request could not be made.
    #[error("{0}")]
    Request(#[from] http::Error),
    /// There was no answer in time.
    #[error("it did not answer in {} seconds", TIMEOUT.as_secs())]
    TimedOut,
    /// The answer is too long.
    #[error("its answer is over {} MiB", MAX_ANSWER_BYTES >> 20)]
    TooLong,
    /// The kubelet refused, with this gRPC status.
    #[error("it answered with gRPC status {0}")]
    Refused(String),
    /// The answer is not one whole message of gRPC.
    #[error("its answer is not gRPC")]
    NotGrpc,
    /// The message is not a list of pods.
    #[error("its answer is damaged: {0}")]
    Damaged(#[from] prost::DecodeError),
}
