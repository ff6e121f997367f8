//! The files of the page, which are built into the binary from `web/` as they are.

/// One file of the page.
pub(crate) struct File {
    /// The file's path under `web/`.
    path: &'static str,
    pub(crate) bytes: &'static [u8],
}

macro_rules! files {
    ($($path:literal,)*) => {
        &[$(File { path: $path, bytes: include_bytes!(concat!("../web/", $path)) }),*]
    };
}

/// Every file that is served. A new file in `web/` needs a line here.
const FILES: &[File] = files![
    "api.js",
    "controls.js",
    "costs.js",
    "dom.js",
    "format.js",
    "header.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "list.js",
    "main.js",
    "palette.js",
    "state.js",
    "style.css",
    "table.js",
    "timeline/axis.js",
    "timeline/layout.js",
    "timeline/paint.js",
    "timeline/ruler.js",
    "timeline/surface.js",
    "timeline/timeline.js",
    "views/code.js",
    "views/compare.js",
    "views/counters.js",
    "views/flame.js",
    "views/hotspots.js",
    "views/index.js",
    "views/kernels.js",
    "views/listing.js",
    "views/recording.js",
    "views/source.js",
    "views/summary.js",
    "views/trace.js",
    "views/view.js",
];

/// Returns the file at a path of the address. The empty path is the page itself.
pub(crate) fn file(path: &str) -> Option<&'static File> {
    let path = if path.is_empty() { "index.html" } else { path };
    FILES.iter().find(|file| file.path == path)
}

impl File {
    /// Returns the value of the file's `Content-Type` header.
    pub(crate) fn content_type(&self) -> &'static str {
        match self.path.rsplit_once('.') {
            Some((_, "html")) => "text/html; charset=utf-8",
            Some((_, "css")) => "text/css",
            Some((_, "svg")) => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        }
    }
}
