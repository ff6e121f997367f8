//! From a path to plain files: folders are walked, and archives and gzip are unpacked within limits.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Deref;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The most files in one input.
pub const MAX_FILES: usize = 200_000;
const MAX_DEPTH: usize = 16;
/// What is unpacked may be this large, or so many times the size of what it came from.
const ALWAYS_ALLOWED: u64 = 256 << 20;
const MAX_RATIO: u64 = 200;
const MAX_PIPED: u64 = 16 << 30;
/// How much of a file tells what it is.
const HEAD: u64 = 4096;
/// A text in UTF-16, or with old Mac line ends, is converted whole.
const MAX_CONVERTED: u64 = 256 << 20;

/// The content of a file, which takes no memory until it is read.
#[derive(Debug)]
pub struct Mapped(memmap2::Mmap);

impl Mapped {
    /// Maps a file.
    #[expect(unsafe_code, reason = "no mapping is safe from other processes")]
    pub fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: Rust asks that the file does not change meanwhile, which only its user can ensure.
        // All that reads it checks every access, so a change gives wrong bytes, or SIGBUS if it shrinks.
        unsafe { memmap2::Mmap::map(&File::open(path)?) }.map(Self)
    }

    /// Gives back the memory of a part that has been read. Reading it again still works.
    #[expect(
        unsafe_code,
        reason = "on a private mapping this advice would lose data"
    )]
    pub(crate) fn release(&self, part: std::ops::Range<usize>) {
        if part.end <= self.len() && !part.is_empty() {
            // SAFETY: The mapping is shared and read-only, so its pages come back from the file unchanged.
            let _ = unsafe {
                self.0.unchecked_advise_range(
                    memmap2::UncheckedAdvice::DontNeed,
                    part.start,
                    part.len(),
                )
            };
        }
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A plain file.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// What to call it. It need not exist.
    pub(crate) shown: PathBuf,
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
    pub(crate) head: Arc<[u8]>,
}

impl Entry {
    /// Its own name, in lower case and without `.gz`.
    pub(crate) fn name(&self) -> String {
        self.shown
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase()
            .trim_end_matches(".gz")
            .into()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.shown.parent().unwrap_or(Path::new(""))
    }

    /// Its first characters, without a byte order mark or blanks.
    pub(crate) fn start(&self) -> &[u8] {
        self.head
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(&self.head)
            .trim_ascii_start()
    }

    pub(crate) fn map(&self) -> Result<Mapped, String> {
        Mapped::open(&self.path).map_err(|error| error.to_string())
    }

    pub(crate) fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T, String> {
        let bytes = self.map()?;
        serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .map_err(|error| format!("{error}; is the file complete?"))
    }
}

/// The files of an input. What was unpacked goes when it is dropped.
#[derive(Default)]
pub(crate) struct Input {
    pub(crate) entries: Vec<Entry>,
    pub(crate) problems: Vec<String>,
    pub(crate) scratch: Option<gpmu_scratch::Folder>,
    files: usize,
    allowance: u64,
}

/// Unlike the others, this error ends the whole import.
fn limit(text: String) -> io::Error {
    io::Error::new(io::ErrorKind::QuotaExceeded, text)
}

impl Input {
    pub(crate) fn new() -> Self {
        Self {
            allowance: ALWAYS_ALLOWED,
            ..Self::default()
        }
    }

    fn count_file(&mut self) -> io::Result<()> {
        self.files += 1;
        if self.files > MAX_FILES {
            Err(limit(format!(
                "an input has at most {MAX_FILES} files; name a smaller folder"
            )))
        } else {
            Ok(())
        }
    }

    /// A place for a file. Its name in an archive is never used as a path, so it cannot escape.
    fn new_file(&mut self) -> io::Result<PathBuf> {
        self.count_file()?;
        let scratch = self.scratch.take().map_or_else(gpmu_scratch::folder, Ok)?;
        Ok(self
            .scratch
            .insert(scratch)
            .path()
            .join(self.files.to_string()))
    }

    /// Adds what a reader gives.
    fn unpack(&mut self, shown: PathBuf, reader: impl Read, depth: usize) -> io::Result<()> {
        let path = self.new_file()?;
        let mut limited = reader.take(self.allowance);
        let copied = io::copy(&mut limited, &mut File::create(&path)?);
        self.allowance = limited.limit();
        if self.allowance == 0 {
            return Err(limit(format!(
                "it expands to over {MAX_RATIO} times its size; if you trust it, unpack it first"
            )));
        }
        self.problems.extend(
            copied
                .err()
                .map(|error| format!("{}: it is cut short ({error})", shown.display())),
        );
        self.add_file(shown, path, depth + 4)
    }

    fn add_file(&mut self, shown: PathBuf, path: PathBuf, depth: usize) -> io::Result<()> {
        let (mut file, mut head) = (File::open(&path)?, Vec::new());
        file.by_ref().take(HEAD).read_to_end(&mut head)?;
        file.rewind()?;
        let is_ascii = |bytes: &[u8]| {
            bytes
                .iter()
                .all(|byte| matches!(byte, 0 | 9..=13 | 32..127))
        };
        let is_wide = head.starts_with(b"\xff\xfe")
            || head.starts_with(b"\xfe\xff")
            || (head.len() > 64
                && is_ascii(&head[..64])
                && head[..64]
                    .chunks(2)
                    .all(|pair| (pair[0] == 0) != (pair[1] == 0)));
        let is_mac = head.contains(&b'\r') && !head.contains(&b'\n') && !head.contains(&0);
        if depth > MAX_DEPTH {
            Err(io::Error::other(
                "archives are nested too deep; unpack it first",
            ))
        } else if head.starts_with(b"\x1f\x8b") {
            self.unpack(shown, flate2::read::MultiGzDecoder::new(file), depth)
        } else if head.starts_with(b"PK\x03\x04") {
            let mut archive = zip::ZipArchive::new(io::BufReader::new(file))?;
            (0..archive.len()).try_for_each(|index| {
                let member = archive.by_index(index)?;
                let name = shown.join(member.name().replace('\\', "/").trim_start_matches('/'));
                if member.is_file() {
                    self.unpack(name, member, depth)
                } else {
                    self.count_file()
                }
            })
        } else if head.get(257..262) == Some(b"ustar") {
            tar::Archive::new(file).entries()?.try_for_each(|member| {
                let member = member?;
                let name = shown.join(member.path()?.to_string_lossy().trim_start_matches('/'));
                if member.header().entry_type().is_file() {
                    self.unpack(name, member, depth)
                } else {
                    self.count_file()
                }
            })
        } else if is_wide || is_mac {
            self.unpack(
                shown,
                gpmu_text::read(&path, MAX_CONVERTED)?.as_bytes(),
                depth,
            )
        } else {
            self.entries.push(Entry {
                shown,
                path,
                size: file.metadata()?.len(),
                head: head.into(),
            });
            Ok(())
        }
    }

    /// A copy of what comes through a pipe, which can be read only once, and its size.
    fn drain(&mut self, pipe: &Path) -> io::Result<(PathBuf, u64)> {
        let copy = self.new_file()?;
        match io::copy(
            &mut File::open(pipe)?.take(MAX_PIPED + 1),
            &mut File::create(&copy)?,
        )? {
            size @ ..=MAX_PIPED => Ok((copy, size)),
            _ => Err(limit(format!(
                "a pipe brings at most {MAX_PIPED} bytes; save it as a file first"
            ))),
        }
    }

    /// Adds a file, or a folder with all that is in it.
    pub(crate) fn add(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        self.count_file()?;
        let metadata = path.metadata()?;
        if !metadata.is_dir() {
            let (file, size) = match metadata.file_type() {
                kind if kind.is_file() => (path.into(), metadata.len()),
                kind if kind.is_fifo() && depth == 0 => self.drain(path)?,
                _ if depth == 0 => {
                    return Err(io::Error::other(
                        "it is a device; name a file, a folder or a pipe",
                    ));
                }
                _ => return Ok(()),
            };
            self.allowance = self
                .allowance
                .saturating_add(size.saturating_mul(MAX_RATIO));
            return self.add_file(path.into(), file, 0);
        }
        if depth >= MAX_DEPTH {
            return Err(io::Error::other(format!(
                "it is not read, as it lies {MAX_DEPTH} folders deep; name it itself"
            )));
        }
        let mut inside: Vec<_> = path
            .read_dir()?
            .flatten()
            .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
            .collect();
        inside.sort_by_key(|entry| entry.file_name());
        for entry in &inside {
            // A link to a folder could lead in a circle.
            if entry.path().is_symlink() && entry.path().is_dir() {
                self.problems.push(format!(
                    "{} is not read: it is a link to a folder; name it itself",
                    entry.path().display()
                ));
                continue;
            }
            match self.add(&entry.path(), depth + 1) {
                Err(error) if error.kind() != io::ErrorKind::QuotaExceeded => self
                    .problems
                    .push(format!("{}: {error}", entry.path().display())),
                added => added?,
            }
        }
        Ok(())
    }
}
