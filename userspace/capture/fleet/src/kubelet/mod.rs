//! Asks the kubelet which pod has which GPU, through gRPC on its pod-resources socket.
//!
//! Each question has a connection of its own, so a kubelet that restarts needs no special care.

mod device;
mod error;
mod protocol;

use std::path::Path;

use bytes::Bytes;
use h2::RecvStream;
use http::{HeaderMap, Request};
use tokio::net::UnixStream;

pub(crate) use self::device::Device;
pub use self::error::KubeletError;
use self::error::{MAX_ANSWER_BYTES, TIMEOUT};
pub use self::protocol::{Allocation, parse_answer};

/// Where the kubelet listens, unless it has another `--root-dir`.
pub const DEFAULT_SOCKET: &str = "/var/lib/kubelet/pod-resources/kubelet.sock";

const LIST_URI: &str = "http://localhost/v1.PodResourcesLister/List";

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
