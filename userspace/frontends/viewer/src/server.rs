//! The HTTP side of the viewer: who may ask, and whether a request is for a file or for a route.
//!
//! Other users of the machine can reach a port on loopback, so every path starts with a random
//! token. A web page could reach the port by pointing its own host name at loopback, so the `Host`
//! header must name loopback too.

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use gpmu_http::{Request, Response};
use gpmu_session::Session;
use parking_lot::{Condvar, Mutex};

use crate::capture::{Capture, Content, Input};
use crate::{api, page};

/// The page may load and call only this server, and no other page may frame it.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self'; frame-ancestors 'none'";

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

const BAD_REQUEST: u16 = 400;
const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;

/// What [`serve`] shows.
pub struct Viewer {
    /// One capture, or a baseline and then the capture to compare with it.
    pub inputs: Vec<Input>,
    /// The only folder from which source files are read.
    pub sources: Option<PathBuf>,
}

/// Starts serving in the background, and returns the address to open in a browser. The listener
/// should be on loopback.
pub fn serve(listener: TcpListener, viewer: Viewer) -> io::Result<String> {
    let opening = serve_while_opening(listener, String::new(), viewer.sources)?;
    let address = opening.address.clone();
    opening.show(viewer.inputs.into_iter().map(Input::into_session).collect());
    Ok(address)
}

/// A server that waits for its captures. It is as internal to `gpmu` as `gpmu_session` is.
#[doc(hidden)]
pub struct Opening {
    /// The address to open in a browser.
    pub address: String,
    server: Arc<Server>,
    source_folder: Option<PathBuf>,
}

impl Opening {
    /// Shows one capture, or a baseline and then the capture to compare with it.
    pub fn show(self, sessions: Vec<Session>) {
        let content = Content {
            captures: sessions.into_iter().map(Capture::new).collect(),
            source_folder: self.source_folder,
        };
        *self.server.content.lock() = Some(Arc::new(content));
        self.server.has_content.notify_all();
    }
}

/// Starts serving before the captures are open. Until they are, the page says that `name` is being
/// read.
#[doc(hidden)]
pub fn serve_while_opening(
    listener: TcpListener,
    name: String,
    source_folder: Option<PathBuf>,
) -> io::Result<Opening> {
    let token = random_token()?;
    let opening = Opening {
        address: format!("http://{}/{token}/", listener.local_addr()?),
        server: Arc::new(Server {
            content: Mutex::new(None),
            has_content: Condvar::new(),
            name,
            token,
        }),
        source_folder,
    };
    let server = Arc::clone(&opening.server);
    gpmu_http::serve(listener, move |request| {
        let mut response = server.respond(request);
        response.headers.extend([
            ("Content-Security-Policy", CONTENT_SECURITY_POLICY),
            // The page's address holds the token.
            ("Referrer-Policy", "no-referrer"),
        ]);
        response
    })?;
    Ok(opening)
}

/// Returns 128 random bits, as hexadecimal digits.
fn random_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| {
        io::Error::other(format!("cannot make the address's random token: {error}"))
    })?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

struct Server {
    /// This is `None` while the captures are being opened.
    content: Mutex<Option<Arc<Content>>>,
    has_content: Condvar,
    /// What the page calls the captures until then.
    name: String,
    token: String,
}

impl Server {
    fn respond(&self, request: &Request) -> Response {
        if !request.header("Host").is_some_and(is_loopback) {
            let remedy = "this server answers only to localhost; forward its port with ssh -L";
            return Response::text(FORBIDDEN, remedy);
        }
        let Some(path) = self.strip_token(&request.path) else {
            return Response::text(FORBIDDEN, "open the whole address that 'gpmu view' printed");
        };
        if let Some(route) = path.strip_prefix("api/") {
            let answer = match self.content_for(route) {
                Some(content) => api::answer(&content, route, &request.body),
                None => api::answer_while_opening(&self.name),
            };
            return match answer {
                Ok(json) => Response::new("application/json", json),
                Err(error) => Response::text(BAD_REQUEST, &error.to_string()),
            };
        }
        page::respond(path).unwrap_or_else(|| Response::text(NOT_FOUND, "there is no such page"))
    }

    /// Returns what a route is answered from. The page asks for the status whenever it is loaded,
    /// and then gets all that a growing recording has by now. Every other route waits for the
    /// captures to be open.
    fn content_for(&self, route: &str) -> Option<Arc<Content>> {
        let mut content = self.content.lock();
        if route == "status" {
            *content = content.as_ref().map(|known| Arc::new(known.refreshed()));
        } else {
            self.has_content
                .wait_while(&mut content, |content| content.is_none());
        }
        content.clone()
    }

    /// Returns what follows `/TOKEN/` in a path, or `None` if the token is missing or wrong.
    fn strip_token<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (token, rest) = path.strip_prefix('/')?.split_once('/')?;
        equals_in_constant_time(token, &self.token).then_some(rest)
    }
}

/// Returns whether a `Host` header names loopback. The port is not checked, because a forwarded
/// port can differ from the server's.
fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    LOOPBACK_NAMES
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}

/// Compares every byte, so that the time that it takes does not tell how many bytes were right.
fn equals_in_constant_time(given: &str, expected: &str) -> bool {
    if given.len() != expected.len() {
        return false;
    }
    let mut differences = 0;
    for (given_byte, expected_byte) in given.bytes().zip(expected.bytes()) {
        differences |= given_byte ^ expected_byte;
    }
    differences == 0
}
