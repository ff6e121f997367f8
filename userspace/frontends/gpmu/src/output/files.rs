//! The files that commands write.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Returns whether a path ends in a dot and `extension`, in either letter case.
pub(crate) fn has_extension(path: Option<&Path>, extension: &str) -> bool {
    path.and_then(Path::extension)
        .is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

/// Creates a file for output that is written as it comes. Without a path, that is stdout.
pub(crate) fn destination(path: Option<&Path>) -> Result<Box<dyn Write>> {
    let Some(path) = path else {
        return Ok(Box::new(io::stdout()));
    };
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Box::new(file))
}

/// Fails if a file is in the way. A device, such as `/dev/null`, is not.
pub(crate) fn refuse_existing(path: &Path, force: bool) -> Result<()> {
    ensure!(
        force || !path.is_file(),
        "{} exists; name another with -o, or add --force",
        path.display()
    );
    Ok(())
}

/// Writes to stdout, or to a file that appears only when it is complete.
pub(crate) fn write_whole(
    path: Option<&Path>,
    force: bool,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let Some(path) = path else {
        return write_buffered(io::stdout(), write);
    };
    refuse_existing(path, force)?;
    write_file(path, write).with_context(|| format!("cannot write {}", path.display()))
}

fn write_file(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    // Renaming a draft over a device, a pipe or a link would replace it, so those are written to.
    if path.exists() && !path.symlink_metadata()?.is_file() {
        return write_buffered(File::create(path)?, write);
    }
    let draft = gpmu_scratch::draft(path)?;
    write_buffered(draft.as_file(), write)?;
    draft.publish(path, true)?;
    Ok(())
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
