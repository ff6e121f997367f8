//! Moves the `.rgp` files that RADV writes into the capture's folder, or deletes them.
//!
//! RADV always writes to `/tmp`, under a name such as `vkcube_2026.01.01_12.00.00_frame7.rgp`.
//! Mesa 25 leaves out the last part, so the next capture of the same second takes the same name.
//! Each file is therefore renamed at once where it is. Another thread then takes its time to move
//! it, which is a copy if `/tmp` is another file system.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use nix::unistd::geteuid;
use procfs::process::{FDTarget, all_processes};

use crate::log::Log;

const MESA_FOLDER: &str = "/tmp";
/// Mesa announces a file just before it closes it. That is waited for, but no longer than this.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_POLL: Duration = Duration::from_millis(5);
/// A file's time comes from a coarse clock, so it may lie this far before the program's start.
const FILE_TIME_SLACK: Duration = Duration::from_millis(20);
/// The most captures that can have the same submit or frame number. It bounds the search for a
/// free name.
const MAX_NAMESAKES: u32 = 1 << 16;

/// What a file is called in the capture's folder.
#[derive(Clone, Copy)]
pub(super) enum Naming {
    /// After Mesa's number of its submit or frame.
    AsMesa,
    Trigger,
}

/// A file that has been put aside, and waits to be moved.
struct Move {
    from: PathBuf,
    /// The file's name in the folder, without the extension.
    name: String,
    /// The names of pipelines, by RADV's hashes.
    pipelines: HashMap<u64, String>,
}

struct Mover {
    moves: Sender<Move>,
    thread: JoinHandle<()>,
}

/// The folder of a Vulkan capture, with a tally of the files that RADV has written.
pub(super) struct RgpFiles {
    /// This is `None` once the capture has ended.
    mover: Option<Mover>,
    /// How many more captures the folder may take.
    room: usize,
    /// How many files RADV has written, whether or not they were kept.
    pub(super) seen: usize,
    /// How many files were wanted, but deleted for lack of room.
    pub(super) over_limit: usize,
    log: Log,
}

impl RgpFiles {
    pub(super) fn new(folder: &Path, max_captures: usize, log: &Log) -> io::Result<Self> {
        let (moves, waiting) = mpsc::channel::<Move>();
        let folder = folder.to_owned();
        let thread_log = log.clone();
        let thread = thread::Builder::new().spawn(move || {
            for file in waiting {
                if let Err(error) = file.move_into(&folder) {
                    warn_of(&file.from, &error, &thread_log);
                }
            }
        })?;
        Ok(Self {
            mover: Some(Mover { moves, thread }),
            room: max_captures,
            seen: 0,
            over_limit: 0,
            log: log.clone(),
        })
    }

    /// Takes a file that RADV has written, or without a `naming` deletes it. A failure is only a
    /// warning, and leaves the file alone.
    pub(super) fn take(
        &mut self,
        file: &Path,
        naming: Option<Naming>,
        pipelines: &HashMap<u64, String>,
    ) {
        if let Err(error) = self.put_aside_or_delete(file, naming, pipelines) {
            warn_of(file, &error, &self.log);
        }
    }

    fn put_aside_or_delete(
        &mut self,
        file: &Path,
        naming: Option<Naming>,
        pipelines: &HashMap<u64, String>,
    ) -> io::Result<()> {
        // The path comes from the program's stderr, so touch nothing but a plain `.rgp` file.
        let is_rgp = file.extension().is_some_and(|extension| extension == "rgp");
        let is_plain_file = file.symlink_metadata().is_ok_and(|found| found.is_file());
        if !is_rgp || !is_plain_file {
            return Ok(());
        }
        let Some(mover) = &self.mover else {
            return Ok(());
        };
        self.seen += 1;

        let Some(naming) = naming else {
            return fs::remove_file(file);
        };
        if self.room == 0 {
            self.over_limit += 1;
            return fs::remove_file(file);
        }
        self.room -= 1;
        let aside = file.with_file_name(format!("gpmu-{:016x}.rgp", fastrand::u64(..)));
        fs::rename(file, &aside)?;
        // The thread ends only when the sender has gone.
        let _ = mover.moves.send(Move {
            from: aside,
            name: self.name_for(file, naming),
            pipelines: pipelines.clone(),
        });
        Ok(())
    }

    /// Returns the name to keep a capture under, such as `submit3` or `frame7`. If Mesa's name has
    /// no such ending, the captures are numbered as they come.
    fn name_for(&self, file: &Path, naming: Naming) -> String {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        match (naming, stem.rsplit('_').next()) {
            (Naming::Trigger, _) => format!("trigger{}", self.seen),
            (_, Some(last)) if last.starts_with("submit") || last.starts_with("frame") => {
                last.into()
            }
            _ => format!("submit{}", self.seen),
        }
    }

    /// Waits until all files are in the folder. Later ones are left where they are.
    pub(super) fn finish(&mut self) {
        if let Some(Mover { moves, thread }) = self.mover.take() {
            drop(moves);
            // The thread does not panic.
            let _ = thread.join();
        }
    }
}

fn warn_of(file: &Path, error: &io::Error, log: &Log) {
    log.warn(format!("{} stays where it is: {error}", file.display()));
}

impl Move {
    fn move_into(&self, folder: &Path) -> io::Result<()> {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while is_open(&self.from.canonicalize()?) && Instant::now() < deadline {
            thread::sleep(CLOSE_POLL);
        }
        gpmu_profile::name_rgp_pipelines(&self.from, &self.pipelines)?;

        let to = free_path(folder, &self.name)?;
        if fs::rename(&self.from, &to).is_ok() {
            return Ok(());
        }
        // Whoever looks into the folder meanwhile must not find half a file.
        let draft = gpmu_scratch::draft(&to)?;
        io::copy(&mut File::open(&self.from)?, &mut draft.as_file())?;
        draft.publish(&to, false)?;
        fs::remove_file(&self.from)
    }
}

/// Returns whether any process that this one may look into has a file open.
fn is_open(file: &Path) -> bool {
    let processes = all_processes().into_iter().flatten().flatten();
    let mut descriptors = processes
        .flat_map(|process| process.fd())
        .flatten()
        .flatten();
    descriptors.any(|descriptor| matches!(&descriptor.target, FDTarget::Path(path) if path == file))
}

/// Returns the first of `NAME.rgp`, `NAME-2.rgp` and so on that the folder does not have.
fn free_path(folder: &Path, name: &str) -> io::Result<PathBuf> {
    for copy in 1..=MAX_NAMESAKES {
        let path = match copy {
            1 => folder.join(format!("{name}.rgp")),
            _ => folder.join(format!("{name}-{copy}.rgp")),
        };
        if !path.exists() {
            return Ok(path);
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

/// Returns, in order of name, the files that RADV seems to have written for this user's
/// programs of these names since `started`.
pub(super) fn find_unannounced(
    program_names: &BTreeSet<String>,
    started: SystemTime,
) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(MESA_FOLDER) else {
        return Vec::new();
    };
    // The date follows the program's name.
    let prefixes = Vec::from_iter(program_names.iter().map(|name| format!("{name}_20")));
    let is_of_program = |entry: &DirEntry| {
        let name = entry.file_name();
        prefixes
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
    };
    let mut files: Vec<PathBuf> = entries
        .flatten()
        .filter(is_of_program)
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
