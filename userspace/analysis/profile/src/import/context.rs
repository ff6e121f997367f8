//! The state that the importers of one input share.

use std::collections::BTreeMap;
use std::path::Path;

use super::part::Parts;
use super::runs::RunCollector;
use super::unread::UnreadFiles;
use crate::input::InputFile;
use crate::profile::Profile;

/// What has been read of an input so far.
pub(super) struct Import<'a> {
    /// The result. Dispatches, scopes, copies and thread traces are added only at the end.
    pub(super) profile: Profile,
    /// The dispatches, scopes and copies of each file and process, which have yet to be merged.
    pub(super) parts: Parts,
    /// The pieces of thread traces, which have yet to be sorted into runs.
    pub(super) runs: RunCollector,
    pub(super) unread: UnreadFiles,
    /// All files of the input, by their folder and their name.
    folders: BTreeMap<&'a Path, BTreeMap<String, &'a InputFile>>,
}

impl<'a> Import<'a> {
    pub(super) fn new(files: &'a [InputFile], unread: UnreadFiles) -> Self {
        let mut folders = BTreeMap::<_, BTreeMap<_, _>>::new();
        for file in files {
            let folder = folders.entry(file.folder()).or_default();
            folder.insert(file.name(), file);
        }
        Self {
            profile: Profile::default(),
            parts: Parts::default(),
            runs: RunCollector::default(),
            unread,
            folders,
        }
    }

    /// Returns the file with this name, in lower case, that is in the same folder as `file`.
    pub(super) fn sibling(&self, file: &InputFile, name: &str) -> Option<&'a InputFile> {
        self.folders.get(file.folder())?.get(name).copied()
    }
}
