//! A small HTTP/1.1 server. A slow or greedy client can hold one thread for a bounded time, and no more.
//!
//! ```no_run
//! let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
//! gpmu_http::serve(listener, |request| gpmu_http::Response::text(200, &request.path))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The most connections at once.
pub const MAX_CONNECTIONS: usize = 128;
/// The longest head of a request.
pub const MAX_HEAD: usize = 64 << 10;
/// The longest body of a request.
pub const MAX_BODY: usize = 1 << 20;
/// How long a client may take over a request, or stay quiet between two.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a client asked.
#[derive(Debug, Default)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// What is before the `?`.
    pub path: String,
    /// What is after it, still encoded.
    pub query: String,
    /// The body.
    pub body: Vec<u8>,
    headers: Vec<(String, String)>,
}

impl Request {
    /// A header's value.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

/// The answer.
#[derive(Debug)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Headers besides the length.
    pub headers: Vec<(&'static str, &'static str)>,
    /// The body.
    pub body: Cow<'static, [u8]>,
}

impl Response {
    /// A success.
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

    /// A line of plain text.
    pub fn text(status: u16, line: &str) -> Self {
        Self {
            status,
            ..Self::new(
                "text/plain; charset=utf-8",
                format!("{line}\n").into_bytes(),
            )
        }
    }

    fn send(&self, mut stream: &TcpStream, with_body: bool) -> io::Result<()> {
        let reason = if self.status == 200 { "OK" } else { "Error" };
        let mut head = format!(
            "HTTP/1.1 {} {reason}\r\nContent-Length: {}\r\n",
            self.status,
            self.body.len()
        );
        self.headers
            .iter()
            .for_each(|(name, value)| head.extend([name, ": ", value, "\r\n"]));
        stream.write_all(format!("{head}\r\n").as_bytes())?;
        stream.write_all(if with_body { &self.body } else { &[] })
    }
}

/// Takes a request from the start of `buffer`, if it is all there, and says whether more may follow.
fn parse(buffer: &mut Vec<u8>) -> Result<Option<(Request, bool)>, Response> {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut head = httparse::Request::new(&mut headers);
    let end = match head
        .parse(buffer)
        .map_err(|error| Response::text(400, &format!("this is not HTTP: {error}")))?
    {
        httparse::Status::Complete(end) if end <= MAX_HEAD => end,
        httparse::Status::Partial if buffer.len() <= MAX_HEAD => return Ok(None),
        _ => {
            return Err(Response::text(
                431,
                &format!("a request's head has at most {MAX_HEAD} bytes"),
            ));
        }
    };
    let target = head.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = head
        .headers
        .iter()
        .map(|header| {
            (
                header.name.into(),
                String::from_utf8_lossy(header.value).into(),
            )
        })
        .collect();
    let mut request = Request {
        method: head.method.unwrap_or_default().into(),
        path: path.into(),
        query: query.into(),
        body: Vec::new(),
        headers,
    };
    let length = request
        .header("Content-Length")
        .map_or(Ok(0), str::parse::<usize>)
        .ok();
    let length = length
        .filter(|&length| length <= MAX_BODY && request.header("Transfer-Encoding").is_none());
    let length = length.ok_or_else(|| {
        Response::text(
            413,
            &format!("a body needs a Content-Length of at most {MAX_BODY}"),
        )
    })?;
    let stays = head.version == Some(1)
        && !request
            .header("Connection")
            .is_some_and(|wish| wish.eq_ignore_ascii_case("close"));
    if buffer.len() < end + length {
        return Ok(None);
    }
    request.body = buffer.drain(..end + length).skip(end).collect();
    Ok(Some((request, stays)))
}

fn converse(mut stream: &TcpStream, answer: &dyn Fn(&Request) -> Response) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let (mut buffer, mut since) = (Vec::new(), Instant::now());
    loop {
        match parse(&mut buffer) {
            Err(refusal) => return refusal.send(stream, true),
            Ok(Some((request, stays))) => {
                answer(&request).send(stream, request.method != "HEAD")?;
                since = Instant::now();
                if !stays {
                    return Ok(());
                }
            }
            Ok(None) => {
                let mut chunk = [0; 16 << 10];
                stream.set_read_timeout(Some(
                    PATIENCE
                        .checked_sub(since.elapsed())
                        .ok_or(io::ErrorKind::TimedOut)?,
                ))?;
                match stream.read(&mut chunk)? {
                    0 => return Ok(()),
                    length => buffer.extend(&chunk[..length]),
                }
            }
        }
    }
}

/// Answers on `listener`, in the background, until the process ends.
pub fn serve(
    listener: TcpListener,
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> io::Result<()> {
    let answer = Arc::new(answer);
    let accept = move || {
        for stream in listener.incoming() {
            match stream {
                Ok(stream) if Arc::strong_count(&answer) > MAX_CONNECTIONS => {
                    let _ =
                        Response::text(503, "there are too many connections").send(&stream, true);
                }
                Ok(stream) => {
                    let answer = answer.clone();
                    // A client that has gone, or that no thread can be found for, sees the socket close.
                    let _ = std::thread::Builder::new().spawn(move || converse(&stream, &*answer));
                }
                // Most likely the descriptors have run out, and connections will end meanwhile.
                Err(_) => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    };
    std::thread::Builder::new()
        .name("http".into())
        .spawn(accept)
        .map(drop)
}
