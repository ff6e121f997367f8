//! Serves one connection with hyper, from its first request to the end of its life.

use std::pin::pin;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::time;
use tower_http::CompressionLevel;
use tower_http::compression::Compression;
use tower_http::compression::predicate::SizeAbove;

use crate::exchange::Responder;
use crate::stream::TimedStream;

/// A shorter body fits in one packet anyway, so it is not compressed.
const MIN_COMPRESSED_BYTES: u16 = 1024;

/// Serves `stream` until either side ends the connection. An error, such as a client that has gone
/// or has run out of time, ends only this connection, and is not reported.
pub(crate) async fn serve(stream: TcpStream, responder: Responder) {
    // Without this, the end of an answer may wait for the client to acknowledge its start.
    let _ = stream.set_nodelay(true);
    let limits = responder.limits;
    let stream = TimedStream::new(stream, responder.activity.clone(), limits.write_timeout);

    let service = tower::service_fn(move |request| responder.clone().respond(request));
    let service = Compression::new(service)
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(MIN_COMPRESSED_BYTES));

    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.head_timeout)
        .max_header_size(limits.max_head_bytes)
        // A client may close its sending side after the request, as `nc -N` does, and still wants
        // the answer.
        .half_close(true)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service));

    let mut connection = pin!(connection);
    let within_lifetime = time::timeout(limits.lifetime, connection.as_mut()).await;
    if within_lifetime.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
