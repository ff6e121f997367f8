//! The files that commands write, and what they must not write over.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpmu_scratch::Replacement;

use super::stdout::stdout;

/// These paths lead to a file that the caller has opened already, whatever kind of file that is.
const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

/// Returns whether a path ends in a dot and `extension`, in either letter case.
pub(crate) fn has_extension(path: Option<&Path>, extension: &str) -> bool {
    path.and_then(Path::extension)
        .is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

/// Where the output of a command goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination<'a> {
    Stdout,
    /// A device or a pipe, which is written to and never replaced.
    Stream(&'a Path),
    /// A plain file, or a link to one. It need not exist yet.
    File(&'a Path),
}

impl<'a> Destination<'a> {
    /// Interprets the argument of `-o`. Without one, or with `-`, the output goes to stdout.
    pub(crate) fn of(argument: Option<&'a Path>) -> Self {
        let Some(path) = argument.filter(|path| path.as_os_str() != "-") else {
            return Self::Stdout;
        };
        let is_open_file = OPEN_FILES.iter().any(|start| path.starts_with(start));
        let is_special = path
            .metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_dir());
        if is_open_file || is_special {
            Self::Stream(path)
        } else {
            Self::File(path)
        }
    }

    /// Returns the path, unless the output goes to stdout.
    pub(crate) fn path(self) -> Option<&'a Path> {
        match self {
            Self::Stdout => None,
            Self::Stream(path) | Self::File(path) => Some(path),
        }
    }

    /// Returns whether the output goes where a program that `gpmu` starts would write too.
    pub(crate) fn is_stdout(self) -> bool {
        self == Self::Stdout || self == Self::Stream(Path::new("/dev/stdout"))
    }

    /// Returns whether a person sees the output as it is written.
    pub(crate) fn is_terminal(self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            // Opening a pipe would wait for its reader, and closing it would end that.
            Self::Stream(path) => {
                let is_device = path
                    .metadata()
                    .is_ok_and(|found| found.file_type().is_char_device());
                is_device && open_stream(path).is_ok_and(|device| device.is_terminal())
            }
            Self::File(_) => false,
        }
    }

    /// Returns the file that is there, if the output would replace one.
    fn existing_file(self) -> Option<(&'a Path, Metadata)> {
        let Self::File(path) = self else {
            return None;
        };
        Some((path, path.metadata().ok().filter(Metadata::is_file)?))
    }

    /// Fails if a file is in the way.
    pub(crate) fn refuse_existing(self, force: bool) -> Result<()> {
        match self.existing_file() {
            Some((path, _)) if !force => {
                bail!(
                    "{} exists; name another with -o, or add --force",
                    path.display()
                )
            }
            _ => Ok(()),
        }
    }

    /// Fails if the file is one of a command's inputs, or an archive that holds one.
    pub(crate) fn refuse_inputs(self, inputs: &[PathBuf]) -> Result<()> {
        let Some((path, output)) = self.existing_file() else {
            return Ok(());
        };
        for input in inputs {
            let on_disk = input.ancestors().find_map(|path| path.metadata().ok());
            let is_same = on_disk
                .is_some_and(|file| (file.dev(), file.ino()) == (output.dev(), output.ino()));
            ensure!(
                !is_same,
                "{} is an input of this command; write to another file",
                path.display()
            );
        }
        Ok(())
    }

    /// Fails if the file is a capture. A command that replaces its earlier output without being
    /// told to checks this first.
    pub(crate) fn refuse_capture(self) -> Result<()> {
        match self.existing_file() {
            Some((path, _)) if gpmu_profile::is_capture(path) => bail!(
                "{} is a capture, or is not text; write to another file, or remove it first",
                path.display()
            ),
            _ => Ok(()),
        }
    }

    /// Opens the destination for output that is written as it comes.
    pub(crate) fn open(self) -> Result<Box<dyn Write + Send>> {
        let file = match self {
            Self::Stdout => return Ok(Box::new(stdout())),
            Self::Stream(path) => open_stream(path),
            Self::File(path) => File::create(path),
        };
        Ok(Box::new(file.with_context(|| self.cannot_write())?))
    }

    /// Writes the whole output. A file appears only when it is complete, and an older one stays
    /// until then.
    pub(crate) fn write_whole(
        self,
        force: bool,
        write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        let Self::File(path) = self else {
            return write_buffered(self.open()?, write).with_context(|| self.cannot_write());
        };
        self.refuse_existing(force)?;
        let replace = || -> Result<()> {
            let replacement = Replacement::prepare(path, force)?;
            write_buffered(replacement.draft().as_file(), write)?;
            replacement.commit()?;
            Ok(())
        };
        replace().with_context(|| self.cannot_write())
    }

    pub(crate) fn cannot_write(self) -> String {
        match self.path() {
            Some(path) => format!("cannot write {}", path.display()),
            None => "cannot write to stdout".into(),
        }
    }
}

/// Opens a device or a pipe for writing.
pub(crate) fn open_stream(path: &Path) -> io::Result<File> {
    if path.metadata()?.file_type().is_block_device() {
        return Err(io::Error::other("it is a disk; name a file"));
    }
    File::options().append(true).open(path)
}

fn write_buffered(
    out: impl Write + Send,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::new(out);
    write(&mut out)?;
    out.flush()?;
    Ok(())
}
