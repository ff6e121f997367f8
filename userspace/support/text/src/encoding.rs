//! Turns the bytes of a file into text.
//!
//! A file is UTF-8 unless it starts with the byte order mark of UTF-16, as the files of Notepad and
//! PowerShell do. No other encoding is guessed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

/// The error for bytes that are not valid text. Whoever reports it names the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it has bytes that are not valid UTF-8 or UTF-16; save the file as UTF-8")]
pub struct InvalidText;

/// Decoded text, and whether anything was lost in decoding it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded<'a> {
    /// The text, without a byte order mark. U+FFFD stands in for each invalid sequence.
    pub text: Cow<'a, str>,
    /// The warning to give if there was an invalid sequence.
    pub warning: Option<InvalidText>,
}

/// Decodes bytes and leaves their line ends alone. Valid UTF-8 is borrowed, and not copied.
///
/// ```
/// use gpmu_text::{InvalidText, decode_lossy};
///
/// assert_eq!(decode_lossy(b"\xff\xfeo\0k\0").text, "ok");
/// assert_eq!(decode_lossy(b"caf\xe9").warning, Some(InvalidText));
/// ```
pub fn decode_lossy(bytes: &[u8]) -> Decoded<'_> {
    let (text, _encoding, had_errors) = UTF_8.decode(bytes);
    Decoded {
        text,
        warning: had_errors.then_some(InvalidText),
    }
}

/// Decodes a file of sysfs or procfs, or a copy of one. CRLF becomes `\n`.
///
/// The name of a process may hold any bytes and its reader cannot fix them, so invalid ones become
/// U+FFFD with no warning. For a file that a person saved, use [`read_text`].
pub fn decode(bytes: &[u8]) -> String {
    with_unix_line_ends(&decode_lossy(bytes).text)
}

/// Returns the offset at which the UTF-8 of a file starts, which is past any byte order mark, for
/// a caller that parses a large file in place. `head` is the start of the file.
///
/// A file in UTF-16 gives `None`, since it has to be decoded first.
pub fn utf8_start(head: &[u8]) -> Option<usize> {
    let (encoding, mark_length) = Encoding::for_bom(head).unwrap_or((UTF_8, 0));
    (encoding == UTF_8).then_some(mark_length)
}

/// Reads a text file of at most `limit` bytes. CRLF becomes `\n`.
///
/// Bytes that are not valid text give an error of the kind `InvalidData`, with the remedy.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let decoded = read_text_lossy(path, limit)?;
    match decoded.warning {
        Some(invalid) => Err(io::Error::new(io::ErrorKind::InvalidData, invalid)),
        None => Ok(decoded.text.into_owned()),
    }
}

/// Reads a text file as [`read_text`] does, but gives a warning instead of an error for bytes that
/// are not valid text. This suits a file that is only displayed, such as source code.
pub fn read_text_lossy(path: &Path, limit: u64) -> io::Result<Decoded<'static>> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(limit.saturating_add(1));
    file.read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let message = format!("such a file has at most {limit} bytes");
        return Err(io::Error::other(message));
    }
    let decoded = decode_lossy(&bytes);
    Ok(Decoded {
        text: with_unix_line_ends(&decoded.text).into(),
        warning: decoded.warning,
    })
}

fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n")
}
