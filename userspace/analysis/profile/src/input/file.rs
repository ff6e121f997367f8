//! One plain file of an input, and the ways to read it.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{DeserializeOwned, DeserializeSeed};

use super::mapped::Mapped;
use crate::error::ReadError;
use crate::json::{Members, Object};

/// So much of the start of a file is kept, to tell its format.
const HEAD_BYTES: u64 = 4096;
/// JSON is streamed in pieces of this size.
const STREAM_BYTES: usize = 64 << 10;

/// Reads the start of a file that has just been opened.
pub(super) fn read_head(file: &File) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// A file that is neither compressed nor an archive. If it is text, it is not in UTF-16.
#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    /// The path by which the user knows the file. For a member of an archive it is the archive's
    /// path joined with the member's name, and does not exist.
    pub(crate) display_path: PathBuf,
    /// The path at which the content is, which is a temporary file for what was unpacked.
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
    /// The first few kilobytes from `text_start` on, which tell the file's format.
    pub(crate) head: Arc<[u8]>,
    /// The length of the byte order mark, or 0. The readers of text start here.
    pub(crate) text_start: usize,
}

impl InputFile {
    /// Looks at a plain file as it is, without unpacking it.
    pub(crate) fn peek(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let head = read_head(&file)?;
        let text_start = gpmu_text::utf8_start(&head).unwrap_or(0);
        Ok(Self {
            display_path: path.into(),
            path: path.into(),
            size: file.metadata()?.len(),
            head: head[text_start..].into(),
            text_start,
        })
    }

    /// Returns the file's name, in lower case and without `.gz`.
    pub(crate) fn name(&self) -> String {
        let name = self.display_path.file_name().unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        name.trim_end_matches(".gz").into()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.display_path.parent().unwrap_or(Path::new(""))
    }

    /// Whether the file starts as a JSON object does.
    pub(crate) fn is_json(&self) -> bool {
        self.head.trim_ascii_start().starts_with(b"{")
    }

    /// Whether the head of the file has a NUL byte, which no text has.
    pub(crate) fn is_binary(&self) -> bool {
        self.head.contains(&0)
    }

    pub(crate) fn head_contains(&self, text: &str) -> bool {
        memchr::memmem::find(&self.head, text.as_bytes()).is_some()
    }

    /// Returns a warning that names the file.
    pub(crate) fn warning(&self, text: impl std::fmt::Display) -> String {
        format!("{}: {text}", self.display_path.display())
    }

    /// Maps the whole file.
    pub(crate) fn map(&self) -> io::Result<Mapped> {
        Mapped::open(&self.path)
    }

    /// Opens the file at the start of its text.
    pub(crate) fn open_text(&self) -> io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.text_start as u64))?;
        Ok(file)
    }

    /// Parses the file as JSON, in place.
    pub(crate) fn parse_json<T: DeserializeOwned>(&self) -> Result<T, ReadError> {
        let bytes = self.map()?;
        let text = bytes.get(self.text_start..).unwrap_or_default();
        serde_json::from_slice(text).map_err(|error| explain_json_error(error, text))
    }

    /// Gives `object` the members of the file's JSON as they are read. After an error it has those
    /// that came before.
    pub(crate) fn stream_json(&self, object: &mut impl Members) -> Result<(), ReadError> {
        let reader = BufReader::with_capacity(STREAM_BYTES, ReportingProgress(self.open_text()?));
        let mut parser = serde_json::Deserializer::from_reader(reader);
        let outcome = Object(object).deserialize(&mut parser);
        match outcome.and_then(|()| parser.end()) {
            Ok(()) => Ok(()),
            Err(error) => Err(explain_json_error(error, &self.map()?)),
        }
    }
}

/// A file whose bytes count as the progress of reading an input.
struct ReportingProgress(File);

impl Read for ReportingProgress {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        gpmu_progress::advance(bytes as u64);
        Ok(bytes)
    }
}

/// serde takes invalid UTF-8 for a syntax error, which would suggest the wrong remedy.
fn explain_json_error(error: serde_json::Error, text: &[u8]) -> ReadError {
    if error.is_syntax() {
        if let Some(invalid) = gpmu_text::decode_lossy(text).warning {
            return ReadError::Text(invalid);
        }
    }
    ReadError::Json(error)
}
