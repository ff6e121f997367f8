//! What the path of a file says of its run, and how near that puts the file to a given run.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::str::FromStr;

use crate::input::InputFile;

/// Parses the number that follows the last `word` in a name.
pub(in crate::import) fn number_after<T: FromStr>(name: &str, word: &str) -> Option<T> {
    let (_, rest) = name.rsplit_once(word)?;
    let mut digits = rest.split(|character: char| !character.is_ascii_digit());
    digits.next()?.parse().ok()
}

/// The identity of a run. Runs are listed in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::import) struct RunKey {
    /// The number of the dispatch, the submit or the frame.
    pub(in crate::import) number: Option<u32>,
    pub(in crate::import) agent: Option<u64>,
    /// Only runs of PC sampling have this.
    pub(in crate::import) sampling: Option<SamplingOrder>,
    /// The folder of the run's files, or the path of a file that is a whole run.
    pub(in crate::import) folder: PathBuf,
    /// The start of the names of the run's streams: the pid, or for rocprofv2 the kernel.
    pub(in crate::import) prefix: String,
}

/// Runs of PC sampling have no numbers, so they are ordered by their content, the largest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::import) struct SamplingOrder {
    pub(super) samples: Reverse<u64>,
    /// This keeps apart the processes of one file.
    pub(super) index: usize,
}

/// Where a run is, as seen from a file that may belong to it. The nearest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Distance {
    SameFolder,
    /// rocprofv3 puts `ui_output_*` in the output folder, and the streams in their host's folder
    /// below it.
    InSubfolder,
    /// The run is so many folders above the file.
    Above(usize),
    /// The run's folder is beside the file's, or beside a folder above that.
    InNeighbour,
}

impl Distance {
    /// Whether a run at this distance takes the file only if it has streams. One that has none is
    /// itself only a listing, and so of another capture.
    pub(super) fn needs_streams(self) -> bool {
        matches!(self, Self::InSubfolder | Self::InNeighbour)
    }
}

impl RunKey {
    /// Returns the key of a listing, which is named after its run or is in a folder that is.
    pub(super) fn of_listing(file: &InputFile) -> Self {
        let mut folder = file.folder();
        let mut name = file.name();
        if !name.contains("dispatch_") {
            let folder_name = folder.file_name().unwrap_or_default();
            name = folder_name.to_string_lossy().to_lowercase();
            if name.contains("dispatch_") {
                folder = folder.parent().unwrap_or(folder);
            }
        }
        Self {
            number: number_after(&name, "dispatch_").or_else(|| number_after(&name, "run_")),
            agent: number_after(&name, "agent_"),
            folder: folder.into(),
            ..Self::default()
        }
    }

    /// Returns the distance from a file with this key to a run, if the file can belong to the run.
    pub(super) fn distance_to(&self, run: &RunKey) -> Option<Distance> {
        if differ(self.agent, run.agent) || differ(self.number, run.number) {
            return None;
        }
        if self.folder == run.folder {
            return Some(Distance::SameFolder);
        }
        // Only a file that has the run's number is taken from far away.
        let is_numbered = self.number.is_some();
        if is_numbered {
            if let Ok(below) = self.folder.strip_prefix(&run.folder) {
                return Some(Distance::Above(below.components().count()));
            }
        }
        let above_run = run.folder.parent()?;
        if above_run == self.folder {
            return Some(Distance::InSubfolder);
        }
        // A neighbouring folder is another capture, unless the file's is named only after the run.
        let is_named_only_after_run = is_numbered && self.agent.is_none();
        if is_named_only_after_run && self.folder.starts_with(above_run) {
            return Some(Distance::InNeighbour);
        }
        None
    }
}

/// Whether both values are known and are not the same.
fn differ<T: PartialEq>(first: Option<T>, second: Option<T>) -> bool {
    first.is_some() && second.is_some() && first != second
}
