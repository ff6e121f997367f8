//! Collects the plain files of an input. Folders are walked, and gzip, zip and tar are unpacked
//! into a temporary folder, within limits that stop a hostile archive.

use std::fs::{DirEntry, File};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::file::{InputFile, read_head};

/// The most files that one input may have. Folders and the members of archives count too.
pub const MAX_FILES: usize = 200_000;
const MAX_FOLDER_DEPTH: usize = 16;
/// The most layers of compression and archives around a file. A `.tar.gz` has two.
const MAX_LAYERS: usize = 4;
/// An input may unpack to `BASE_ALLOWANCE` bytes, plus `MAX_EXPANSION` times its own size.
const BASE_ALLOWANCE: u64 = 256 << 20;
const MAX_EXPANSION: u64 = 200;
const MAX_PIPED_BYTES: u64 = 16 << 30;
/// UTF-16 is converted in memory, so its size is limited.
const MAX_UTF16_BYTES: u64 = 256 << 20;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const TAR_MAGIC: &[u8] = b"ustar";
const TAR_MAGIC_OFFSET: usize = 257;

/// The reason for which a path could not be added to an input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is a device; name a file, a folder or a pipe")]
    Device,
    #[error("it is not read, as it lies {MAX_FOLDER_DEPTH} folders deep; name it itself")]
    FolderTooDeep,
    #[error("archives are nested too deep; unpack it first")]
    TooManyLayers,
    #[error("an input has at most {MAX_FILES} files; name a smaller folder")]
    TooManyFiles,
    #[error("it expands to over {MAX_EXPANSION} times its size; if you trust it, unpack it first")]
    ExpandsTooMuch,
    #[error("a pipe brings at most {MAX_PIPED_BYTES} bytes; save it as a file first")]
    PipeTooLong,
}

impl InputError {
    /// Whether the error ends the whole import, and not only the reading of one file of a folder.
    fn is_fatal(&self) -> bool {
        match self {
            Self::TooManyFiles | Self::ExpandsTooMuch | Self::PipeTooLong => true,
            Self::Io(error) => error.kind() == io::ErrorKind::QuotaExceeded,
            Self::Device | Self::FolderTooDeep | Self::TooManyLayers => false,
        }
    }
}

type Result<T = ()> = std::result::Result<T, InputError>;

/// The files of one input.
pub(crate) struct Input {
    pub(crate) files: Vec<InputFile>,
    /// Warnings about what could not be listed or unpacked.
    pub(crate) problems: Vec<String>,
    /// The folder of what was unpacked, which is deleted when it is dropped.
    pub(crate) scratch: Option<gpmu_scratch::Folder>,
    /// The count that [`MAX_FILES`] limits.
    paths_seen: usize,
    /// The bytes that may still be unpacked.
    allowance: u64,
}

impl Input {
    /// Collects the files of a folder, an archive, a pipe or a single file.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut input = Self {
            files: Vec::new(),
            problems: Vec::new(),
            scratch: None,
            paths_seen: 0,
            allowance: BASE_ALLOWANCE,
        };
        input.add_path(path, 0)?;
        Ok(input)
    }

    /// Adds a file or folder that the user did not name. It is only a help, so a failure to read it
    /// is no problem.
    pub(crate) fn add_companion(&mut self, path: &Path) {
        let _ = self.add_path(path, 1);
    }

    /// Adds a path that lies `depth` folders below the one that the user named.
    fn add_path(&mut self, path: &Path, depth: usize) -> Result {
        self.count_path()?;
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return self.add_folder(path, depth);
        }
        if metadata.is_file() {
            self.allow_for(metadata.len());
            return self.add_file(path.into(), path.into(), 0);
        }
        if depth > 0 {
            // A pipe or a device that merely lies in a folder is no part of the input.
            return Ok(());
        }
        if metadata.file_type().is_fifo() {
            self.add_pipe(path)
        } else {
            Err(InputError::Device)
        }
    }

    fn add_folder(&mut self, folder: &Path, depth: usize) -> Result {
        if depth >= MAX_FOLDER_DEPTH {
            return Err(InputError::FolderTooDeep);
        }
        let mut entries: Vec<DirEntry> = folder.read_dir()?.flatten().collect();
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(DirEntry::file_name);
        for path in entries.iter().map(DirEntry::path) {
            // A link to a folder could lead in a circle.
            if path.is_symlink() && path.is_dir() {
                self.problems.push(format!(
                    "{} is not read: it is a link to a folder; name it itself",
                    path.display()
                ));
                continue;
            }
            match self.add_path(&path, depth + 1) {
                Ok(()) => {}
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) => self.warn(&path, error),
            }
        }
        Ok(())
    }

    /// Adds a copy of what comes through a pipe, since a pipe can be read only once.
    fn add_pipe(&mut self, pipe: &Path) -> Result {
        let copy = self.new_scratch_path()?;
        let mut source = File::open(pipe)?.take(MAX_PIPED_BYTES + 1);
        let size = io::copy(&mut source, &mut File::create(&copy)?)?;
        if size > MAX_PIPED_BYTES {
            return Err(InputError::PipeTooLong);
        }
        self.allow_for(size);
        self.add_file(pipe.into(), copy, 0)
    }

    /// Adds a regular file, or what it unpacks to. `layers` have been taken off it already.
    fn add_file(&mut self, display_path: PathBuf, path: PathBuf, layers: usize) -> Result {
        if layers > MAX_LAYERS {
            return Err(InputError::TooManyLayers);
        }
        let mut file = File::open(&path)?;
        let head = read_head(&file)?;
        file.rewind()?;

        if head.starts_with(GZIP_MAGIC) {
            let content = flate2::read::MultiGzDecoder::new(file);
            return self.unpack(display_path, content, layers);
        }
        if head.starts_with(ZIP_MAGIC) {
            return self.add_zip(&display_path, file, layers);
        }
        let tar_magic = head.get(TAR_MAGIC_OFFSET..).unwrap_or_default();
        if tar_magic.starts_with(TAR_MAGIC) {
            return self.add_tar(&display_path, file, layers);
        }
        let Some(text_start) = gpmu_text::utf8_start(&head) else {
            return self.add_utf16(display_path, &path, layers);
        };
        self.files.push(InputFile {
            display_path,
            path,
            size: file.metadata()?.len(),
            head: head[text_start..].into(),
            text_start,
        });
        Ok(())
    }

    fn add_zip(&mut self, display_path: &Path, file: File, layers: usize) -> Result {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(io::Error::from)?;
        for index in 0..archive.len() {
            let member = archive.by_index(index).map_err(io::Error::from)?;
            let member_path = path_of_member(display_path, &member.name().replace('\\', "/"));
            if member.is_file() {
                self.unpack(member_path, member, layers)?;
            } else {
                self.count_path()?;
            }
        }
        Ok(())
    }

    fn add_tar(&mut self, display_path: &Path, file: File, layers: usize) -> Result {
        for member in tar::Archive::new(file).entries()? {
            let member = member?;
            let member_path = path_of_member(display_path, &member.path()?.to_string_lossy());
            if member.header().entry_type().is_file() {
                self.unpack(member_path, member, layers)?;
            } else {
                self.count_path()?;
            }
        }
        Ok(())
    }

    /// Adds a copy in UTF-8, so that no importer has to know of other encodings.
    fn add_utf16(&mut self, display_path: PathBuf, path: &Path, layers: usize) -> Result {
        let decoded = gpmu_text::read_text_lossy(path, MAX_UTF16_BYTES)?;
        if let Some(warning) = decoded.warning {
            self.warn(&display_path, warning);
        }
        self.unpack(display_path, decoded.text.as_bytes(), layers)
    }

    /// Writes content to a temporary file, and adds that. Content that is cut short is still used.
    fn unpack(&mut self, display_path: PathBuf, content: impl Read, layers: usize) -> Result {
        let path = self.new_scratch_path()?;
        let mut limited = content.take(self.allowance);
        let copied = io::copy(&mut limited, &mut File::create(&path)?);
        self.allowance = limited.limit();
        if self.allowance == 0 {
            return Err(InputError::ExpandsTooMuch);
        }
        if let Err(error) = copied {
            self.warn(&display_path, format_args!("it is cut short ({error})"));
        }
        self.add_file(display_path, path, layers + 1)
    }

    /// Returns a path in the temporary folder. Its name is a number: the name of a member of an
    /// archive is never used as a path, so it cannot lead out of the folder.
    fn new_scratch_path(&mut self) -> Result<PathBuf> {
        self.count_path()?;
        let scratch = match self.scratch.take() {
            Some(scratch) => scratch,
            None => gpmu_scratch::folder()?,
        };
        let path = scratch.path().join(self.paths_seen.to_string());
        self.scratch = Some(scratch);
        Ok(path)
    }

    fn count_path(&mut self) -> Result {
        self.paths_seen += 1;
        if self.paths_seen > MAX_FILES {
            return Err(InputError::TooManyFiles);
        }
        Ok(())
    }

    /// Raises the allowance for a file of this size that the user gave.
    fn allow_for(&mut self, size: u64) {
        let expanded = size.saturating_mul(MAX_EXPANSION);
        self.allowance = self.allowance.saturating_add(expanded);
    }

    fn warn(&mut self, path: &Path, text: impl std::fmt::Display) {
        self.problems.push(format!("{}: {text}", path.display()));
    }
}

/// Returns the path by which messages call a member of an archive.
fn path_of_member(archive: &Path, name: &str) -> PathBuf {
    archive.join(name.trim_start_matches('/'))
}
