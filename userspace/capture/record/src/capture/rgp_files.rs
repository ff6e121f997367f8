//! Moves the `.rgp` files that RADV writes into the capture's folder, or deletes them.
//!
//! RADV always writes to `/tmp`, under a name such as `vkcube_2026.01.01_12.00.00_frame7.rgp`.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use nix::unistd::geteuid;

use crate::log::Log;

const MESA_FOLDER: &str = "/tmp";
/// Mesa announces a file just before it closes it, so a copy waits this long for the last bytes.
const CLOSE_DELAY: Duration = Duration::from_millis(20);
/// A file's time comes from a coarse clock, so it may lie this far before the program's start.
const FILE_TIME_SLACK: Duration = Duration::from_millis(20);
/// The most captures that can have the same submit or frame number. It bounds the search for a
/// free name.
const MAX_NAMESAKES: u32 = 1 << 16;

/// Which of RADV's captures are kept.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    All,
    /// Only those that are announced before this time, which each trigger moves on.
    Until(Instant),
}

/// The folder of a Vulkan capture, with a tally of the files that RADV has written.
pub(super) struct RgpFiles {
    folder: PathBuf,
    pub(super) keep: Keep,
    /// How many more captures the folder may take.
    room: usize,
    /// How many files RADV has written, whether or not they were kept.
    pub(super) seen: usize,
    /// How many files were wanted, but deleted for lack of room.
    pub(super) over_limit: usize,
    log: Log,
}

impl RgpFiles {
    pub(super) fn new(folder: &Path, keep: Keep, max_captures: usize, log: &Log) -> Self {
        Self {
            folder: folder.into(),
            keep,
            room: max_captures,
            seen: 0,
            over_limit: 0,
            log: log.clone(),
        }
    }

    /// Takes a file that RADV has written. A failure is only a warning, and leaves the file alone.
    pub(super) fn take(&mut self, file: &Path) {
        if let Err(error) = self.move_or_delete(file) {
            let file = file.display();
            self.log.warn(format!("{file} stays where it is: {error}"));
        }
    }

    fn move_or_delete(&mut self, file: &Path) -> io::Result<()> {
        // The path comes from the program's stderr, so touch nothing but a plain `.rgp` file.
        let is_rgp = file.extension().is_some_and(|extension| extension == "rgp");
        let is_plain_file = file.symlink_metadata().is_ok_and(|found| found.is_file());
        if !is_rgp || !is_plain_file {
            return Ok(());
        }
        self.seen += 1;

        let is_wanted = match self.keep {
            Keep::All => true,
            Keep::Until(end) => Instant::now() < end,
        };
        if !is_wanted {
            return fs::remove_file(file);
        }
        if self.room == 0 {
            self.over_limit += 1;
            return fs::remove_file(file);
        }
        self.room -= 1;
        move_file(file, &self.free_path(&self.name_for(file))?)
    }

    /// Returns the name to keep a capture under, such as `submit3` or `frame7`. If Mesa's name has
    /// no such ending, the captures are numbered as they come.
    fn name_for(&self, file: &Path) -> String {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        match stem.rsplit('_').next() {
            Some(last) if last.starts_with("submit") || last.starts_with("frame") => last.into(),
            _ => format!("submit{}", self.seen),
        }
    }

    /// Returns the first of `NAME.rgp`, `NAME-2.rgp` and so on that the folder does not have.
    fn free_path(&self, name: &str) -> io::Result<PathBuf> {
        for copy in 1..=MAX_NAMESAKES {
            let path = match copy {
                1 => self.folder.join(format!("{name}.rgp")),
                _ => self.folder.join(format!("{name}-{copy}.rgp")),
            };
            if !path.exists() {
                return Ok(path);
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }
}

/// Renames a file or, if `to` is on another file system, copies and removes it.
fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    if fs::rename(from, to).is_ok() {
        return Ok(());
    }
    thread::sleep(CLOSE_DELAY);
    fs::copy(from, to)?;
    fs::remove_file(from)
}

/// Returns, in order of name, the files that RADV seems to have written for this user's
/// `program_name` since `started`.
pub(super) fn find_unannounced(program_name: &str, started: SystemTime) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(MESA_FOLDER) else {
        return Vec::new();
    };
    // The date follows the program's name.
    let prefix = format!("{program_name}_20");
    let mut files: Vec<PathBuf> = entries
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
        .filter(|entry| was_written_by_user_since(entry, started))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    files
}

fn was_written_by_user_since(entry: &DirEntry, since: SystemTime) -> bool {
    let Ok(metadata) = entry.metadata() else {
        return false;
    };
    let is_new = metadata
        .modified()
        .is_ok_and(|modified| modified + FILE_TIME_SLACK >= since);
    is_new && metadata.uid() == geteuid().as_raw()
}
