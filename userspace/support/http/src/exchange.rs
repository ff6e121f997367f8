//! Answers one request: reads its body within the limits, and calls the handler.

use std::sync::Arc;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::http;
use tokio::{task, time};

use crate::activity::Activity;
use crate::limits::Limits;
use crate::message::{Handler, Request, Response};

/// Answers the requests of one connection.
#[derive(Clone)]
pub(crate) struct Responder {
    pub(crate) handler: Arc<Handler>,
    pub(crate) limits: Limits,
    pub(crate) activity: Activity,
}

impl Responder {
    /// Returns the answer to `request`. On an error, hyper closes the connection without one.
    pub(crate) async fn respond(
        self,
        request: http::Request<Incoming>,
    ) -> http::Result<http::Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let response = match read_body(body, &self.limits).await {
            Ok(body) => self.call_handler(Request::from_hyper(&head, body)).await,
            Err(refusal) => refusal,
        };
        self.activity.wait_for_client();
        response.into_hyper()
    }

    /// Calls the handler on a thread where it may block.
    async fn call_handler(&self, request: Request) -> Response {
        self.activity.wait_for_handler();
        let handler = Arc::clone(&self.handler);
        match task::spawn_blocking(move || handler(&request)).await {
            Ok(response) => response,
            Err(_panic) => Response::text(500, "the server failed; its stderr has the cause"),
        }
    }
}

/// Returns a whole body, or the response that refuses it.
async fn read_body(body: Incoming, limits: &Limits) -> Result<Bytes, Response> {
    let max_bytes = limits.max_body_bytes;
    let too_long = || refusal(413, &format!("a body has at most {max_bytes} bytes"));
    // A declared length is refused without waiting for the bytes. A chunked body declares none.
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_long());
    }
    let whole_body = Limited::new(body, max_bytes).collect();
    match time::timeout(limits.body_timeout, whole_body).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_long()),
        Ok(Err(error)) => Err(refusal(400, &format!("the body is not valid: {error}"))),
        Err(_elapsed) => Err(refusal(408, "the body did not arrive in time")),
    }
}

/// Makes a response that ends the connection, since the rest of the request is not read.
fn refusal(status: u16, line: &str) -> Response {
    let mut response = Response::text(status, line);
    response.headers.push(("Connection", "close"));
    response
}
