//! Requests and responses as the handler sees them: whole, and without hyper's types.

use std::borrow::Cow;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::CONTENT_LENGTH;
use hyper::http;

/// The function that answers requests.
pub(crate) type Handler = dyn Fn(&Request) -> Response + Send + Sync;

/// A client's request, with all of its body.
#[derive(Debug, Default)]
pub struct Request {
    /// The method, such as `GET`.
    pub method: String,
    /// The target up to any `?`, still percent-encoded.
    pub path: String,
    /// The target after the `?`, still percent-encoded. It is empty if there is no `?`.
    pub query: String,
    /// The body, which may be empty.
    pub body: Vec<u8>,
    /// The name and value of each header.
    headers: Vec<(String, String)>,
}

impl Request {
    pub(crate) fn from_hyper(head: &http::request::Parts, body: Bytes) -> Self {
        let mut headers = Vec::with_capacity(head.headers.len());
        for (name, value) in &head.headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            headers.push((name.as_str().into(), value.into()));
        }
        Self {
            method: head.method.as_str().into(),
            path: head.uri.path().into(),
            query: head.uri.query().unwrap_or_default().into(),
            body: body.into(),
            headers,
        }
    }

    /// Returns the value of the first header with this name, in either letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

/// The answer to a request.
#[derive(Debug)]
pub struct Response {
    /// The status code, such as 200.
    pub status: u16,
    /// The name and value of each header. The server adds those for the length and the encoding.
    pub headers: Vec<(&'static str, &'static str)>,
    /// The body. The server leaves it out when it answers `HEAD`.
    pub body: Cow<'static, [u8]>,
}

impl Response {
    /// Makes a response with status 200, which a browser must neither cache nor take for another
    /// type.
    pub fn new(content_type: &'static str, body: impl Into<Cow<'static, [u8]>>) -> Self {
        let headers = vec![
            ("Content-Type", content_type),
            ("X-Content-Type-Options", "nosniff"),
            ("Cache-Control", "no-store"),
        ];
        Self {
            status: 200,
            headers,
            body: body.into(),
        }
    }

    /// Makes a response whose body is one line of plain text.
    pub fn text(status: u16, line: &str) -> Self {
        let body = format!("{line}\n").into_bytes();
        Self {
            status,
            ..Self::new("text/plain; charset=utf-8", body)
        }
    }

    /// Converts the response for hyper. That fails if HTTP does not allow its status or a header.
    pub(crate) fn into_hyper(self) -> http::Result<http::Response<Full<Bytes>>> {
        let mut builder = http::Response::builder()
            .status(self.status)
            .header(CONTENT_LENGTH, self.body.len());
        for (name, value) in self.headers {
            builder = builder.header(name, value);
        }
        let body = match self.body {
            Cow::Borrowed(bytes) => Bytes::from_static(bytes),
            Cow::Owned(bytes) => Bytes::from(bytes),
        };
        builder.body(Full::new(body))
    }
}
