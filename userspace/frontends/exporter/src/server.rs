//! Answers HTTP requests with the latest that a watcher knows.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use gpmu_fleet::Watcher;
use gpmu_http::{Limits, Request, Response};

use crate::exposition::CONTENT_TYPE;
use crate::options::PageOptions;
use crate::page::PageWriter;

/// Answers on `listener` in the background, until the process ends.
pub fn serve(listener: TcpListener, watcher: Arc<Watcher>, options: PageOptions) -> io::Result<()> {
    let writer = PageWriter::new(options);
    // An answer waits for nothing, so more threads would only cost memory in a burst of requests.
    let mut limits = Limits::default();
    limits.max_handlers = 1;
    gpmu_http::serve_with_limits(listener, limits, move |request| {
        answer(request, &watcher, &writer)
    })
}

fn answer(request: &Request, watcher: &Watcher, writer: &PageWriter) -> Response {
    if !matches!(request.method.as_str(), "GET" | "HEAD") {
        return Response::text(405, "use GET");
    }
    match request.path.as_str() {
        "/metrics" => Response::new(CONTENT_TYPE, writer.write(&watcher.snapshot()).into_bytes()),
        "/" | "/healthz" => Response::text(200, "gpmu is running; Prometheus scrapes /metrics"),
        _ => Response::text(404, "Prometheus scrapes /metrics"),
    }
}
