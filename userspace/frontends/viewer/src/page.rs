//! The files of the page, which are built into the binary from `web/` as they are.

use std::sync::LazyLock;

use gpmu_http::Response;

/// The file that the address itself leads to.
const INDEX: &str = "index.html";

/// One file of the page.
struct File {
    /// The file's path under `web/`.
    path: &'static str,
    bytes: &'static [u8],
}

macro_rules! files {
    ($($path:literal,)*) => {
        &[$(File { path: $path, bytes: include_bytes!(concat!("../web/", $path)) }),*]
    };
}

/// Every file that is served. A new file in `web/` needs a line here.
const FILES: &[File] = files![
    "api.js",
    "bars.js",
    "controls.js",
    "costs.js",
    "dom.js",
    "fields.js",
    "findings.js",
    "format.js",
    "header.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "links.js",
    "list.js",
    "main.js",
    "notice.js",
    "palette.js",
    "panes.js",
    "preferences.js",
    "state.js",
    "status.js",
    "styles/base.css",
    "styles/frame.css",
    "styles/kernel.css",
    "styles/summary.css",
    "styles/tables.css",
    "styles/timeline.css",
    "styles/trace.css",
    "table.js",
    "timeline/axis.js",
    "timeline/flows.js",
    "timeline/frame.js",
    "timeline/input.js",
    "timeline/items.js",
    "timeline/layout.js",
    "timeline/paint.js",
    "timeline/plot.js",
    "timeline/ruler.js",
    "timeline/surface.js",
    "timeline/timeline.js",
    "timeline/waves.js",
    "tooltip.js",
    "trail.js",
    "views/arrows.js",
    "views/calls.js",
    "views/code.js",
    "views/compare.js",
    "views/counters.js",
    "views/drafts.js",
    "views/flame.js",
    "views/heat.js",
    "views/hotspots.js",
    "views/index.js",
    "views/inspector.js",
    "views/item.js",
    "views/kernel.js",
    "views/kernels.js",
    "views/listing.js",
    "views/loading.js",
    "views/panels.js",
    "views/plots.js",
    "views/recording.js",
    "views/roofline.js",
    "views/selection.js",
    "views/source.js",
    "views/summary.js",
    "views/trace.js",
    "views/view.js",
    "views/waits.js",
];

/// The `Link` header that has the browser fetch every module at once. Without it, the browser
/// learns of each level of imports only from the level before, at the cost of a round trip.
static PRELOAD: LazyLock<String> = LazyLock::new(|| {
    let modules = FILES.iter().filter(|file| file.path.ends_with(".js"));
    let links: Vec<String> = modules
        .map(|module| format!("<{}>; rel=modulepreload", module.path))
        .collect();
    links.join(", ")
});

/// Answers with the file at a path of the address, if there is one. The empty path is the page.
pub(crate) fn respond(path: &str) -> Option<Response> {
    let path = if path.is_empty() { INDEX } else { path };
    let file = FILES.iter().find(|file| file.path == path)?;
    let mut response = Response::new(file.content_type(), file.bytes);
    if path == INDEX {
        response.headers.push(("Link", &PRELOAD));
    }
    Some(response)
}

impl File {
    /// Returns the value of the file's `Content-Type` header.
    fn content_type(&self) -> &'static str {
        match self.path.rsplit_once('.') {
            Some((_, "html")) => "text/html; charset=utf-8",
            Some((_, "css")) => "text/css",
            Some((_, "svg")) => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        }
    }
}
