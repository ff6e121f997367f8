//! Deprecated names, which keep the callers of earlier releases compiling.

use std::io;
use std::path::Path;

#[deprecated(note = "use `escape_control`")]
#[doc(hidden)]
pub fn harmless(text: &str) -> String {
    crate::escape::escape_control(text)
}

#[deprecated(
    note = "use `read_text`, which refuses invalid text, or `read_text_lossy` for a file that is \
            only displayed, such as source code"
)]
#[doc(hidden)]
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    let decoded = crate::encoding::read_text_lossy(path, limit)?;
    Ok(decoded.text.into_owned())
}
