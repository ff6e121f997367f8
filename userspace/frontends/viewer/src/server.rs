//! Who may ask, and for what.

use std::io::{self, Read};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use gpmu_http::{Request, Response};

use crate::api;
use crate::capture::{Capture, Input};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; frame-ancestors 'none'";

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_bytes!(concat!("../web/", $name)))),*] };
}

#[rustfmt::skip]
const FILES: &[(&str, &[u8])] = files![
    "index.html", "style.css", "icon.svg", "main.js", "api.js", "state.js", "dom.js", "format.js", "palette.js", "controls.js",
    "list.js", "timeline.js", "paint.js", "views/summary.js", "views/code.js", "views/source.js", "views/lanes.js",
    "views/hotspots.js", "views/flame.js", "views/counters.js", "views/kernels.js", "views/compare.js"
];

/// What to show.
pub struct Viewer {
    /// One capture, or a baseline and then the one to compare with it.
    pub inputs: Vec<Input>,
    /// The only folder from which source files are read.
    pub sources: Option<PathBuf>,
}

pub(crate) struct Session {
    pub(crate) captures: Vec<Arc<Capture>>,
    pub(crate) sources: Option<PathBuf>,
    token: String,
}

/// The port is not checked, because a forwarded one can differ.
fn is_loopback(host: &str) -> bool {
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    ["localhost", "127.0.0.1", "[::1]"]
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}

impl Session {
    fn has_token(&self, given: &str) -> bool {
        // Every byte is compared, so that the time does not tell how many were right.
        given.len() == self.token.len()
            && given
                .bytes()
                .zip(self.token.bytes())
                .fold(0, |differs, (a, b)| differs | (a ^ b))
                == 0
    }

    fn answer(&self, request: &Request) -> Response {
        if !request.header("Host").is_some_and(is_loopback) {
            return Response::text(
                403,
                "this server answers only to localhost; forward its port with ssh -L",
            );
        }
        let inside = request
            .path
            .strip_prefix('/')
            .and_then(|path| path.split_once('/'))
            .filter(|(token, _)| self.has_token(token));
        let Some((_, path)) = inside else {
            return Response::text(403, "open the whole address that 'gpmu view' printed");
        };
        if let Some(route) = path.strip_prefix("api/") {
            return match api::answer(self, route, &request.body) {
                Ok(json) => Response::new("application/json", json.into_bytes()),
                Err(why) => Response::text(400, &why),
            };
        }
        let Some(&(name, bytes)) = FILES
            .iter()
            .find(|(name, _)| *name == if path.is_empty() { "index.html" } else { path })
        else {
            return Response::text(404, "there is no such page");
        };
        let types = [
            (".html", "text/html; charset=utf-8"),
            (".css", "text/css"),
            (".svg", "image/svg+xml"),
        ];
        Response::new(
            types
                .into_iter()
                .find(|(ending, _)| name.ends_with(ending))
                .map_or(SCRIPT, |(_, kind)| kind),
            bytes,
        )
    }
}

/// Serves in the background, and returns the address to open. The listener should be on loopback.
pub fn serve(listener: TcpListener, viewer: Viewer) -> io::Result<String> {
    let mut random = [0; 16];
    std::fs::File::open("/dev/urandom")?.read_exact(&mut random)?;
    let token = format!("{:032x}", u128::from_le_bytes(random));
    let address = format!("http://{}/{token}/", listener.local_addr()?);
    let session = Session {
        captures: viewer.inputs.into_iter().map(Capture::start).collect(),
        sources: viewer.sources,
        token,
    };
    gpmu_http::serve(listener, move |request| {
        let mut response = session.answer(request);
        response.headers.extend([
            ("Content-Security-Policy", POLICY),
            ("Referrer-Policy", "no-referrer"),
        ]);
        response
    })?;
    Ok(address)
}
