//! Asks the kubelet which pod has which GPU, through gRPC on its pod-resources socket.
//!
//! Each question has a connection of its own, so a kubelet that restarts needs no special care.

mod device;
mod protocol;

use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use h2::RecvStream;
use http::{HeaderMap, Request};
use tokio::net::UnixStream;

pub(crate) use self::device::Device;
pub use self::protocol::{Allocation, parse_answer};

/// Where the kubelet listens, unless it has another `--root-dir`.
pub const DEFAULT_SOCKET: &str = "/var/lib/kubelet/pod-resources/kubelet.sock";

const LIST_URI: &str = "http://localhost/v1.PodResourcesLister/List";
const TIMEOUT: Duration = Duration::from_secs(3);
/// gRPC's usual limit on a message. A node with 250 pods answers with a few dozen KiB.
const MAX_ANSWER_BYTES: usize = 4 << 20;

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

/// Returns the containers that have AMD GPUs.
pub(crate) fn list(socket: &Path) -> Result<Vec<Allocation>, KubeletError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .enable_time()
        .build()?;
    let answer = runtime.block_on(async { tokio::time::timeout(TIMEOUT, call(socket)).await });
    let body = answer.map_err(|_| KubeletError::TimedOut)??;
    parse_answer(&body)
}

async fn call(socket: &Path) -> Result<Vec<u8>, KubeletError> {
    let (client, connection) = h2::client::handshake(UnixStream::connect(socket).await?).await?;
    // An error of the connection is also one of the request. The task ends with its runtime.
    tokio::spawn(connection);

    let request = Request::post(LIST_URI)
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(())?;
    let (response, mut sender) = client.ready().await?.send_request(request, false)?;
    sender.send_data(Bytes::from_static(protocol::EMPTY_REQUEST), true)?;

    // A refusal has its status in the head. Otherwise the status follows the body.
    let (head, mut stream) = response.await?.into_parts();
    check_status(&head.headers)?;
    let body = read_body(&mut stream).await?;
    check_status(&stream.trailers().await?.unwrap_or_default())?;
    Ok(body)
}

async fn read_body(stream: &mut RecvStream) -> Result<Vec<u8>, KubeletError> {
    let mut body = Vec::new();
    while let Some(chunk) = stream.data().await {
        let chunk = chunk?;
        if body.len() + chunk.len() > MAX_ANSWER_BYTES {
            return Err(KubeletError::TooLong);
        }
        body.extend_from_slice(&chunk);
        stream.flow_control().release_capacity(chunk.len())?;
    }
    Ok(body)
}

fn check_status(headers: &HeaderMap) -> Result<(), KubeletError> {
    match headers.get("grpc-status") {
        Some(status) if status != "0" => {
            let status = String::from_utf8_lossy(status.as_bytes());
            Err(KubeletError::Refused(status.into()))
        }
        _ => Ok(()),
    }
}
