//! The files of an input that are not read, and the warnings that name them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::input::InputFile;

/// One warning names at most so many files.
const MAX_NAMED_FILES: usize = 200;

/// The files that are not read, each with the reason.
#[derive(Default)]
pub(super) struct UnreadFiles(BTreeMap<PathBuf, String>);

impl UnreadFiles {
    pub(super) fn add(&mut self, file: &InputFile, why: impl ToString) {
        self.0.insert(file.display_path.clone(), why.to_string());
    }

    /// Takes a file off the list that has no format of its own, but is used with another file.
    pub(super) fn mark_as_used(&mut self, file: &InputFile) {
        self.0.remove(&file.display_path);
    }

    pub(super) fn contains(&self, file: &InputFile) -> bool {
        self.0.contains_key(&file.display_path)
    }

    /// Returns the reason that comes first in the alphabet.
    pub(super) fn first_reason(&self) -> Option<&str> {
        self.0.values().min().map(String::as_str)
    }

    /// Returns one warning for each reason. `root` is the path of the input.
    pub(super) fn warnings(&self, root: &Path) -> Vec<String> {
        let mut by_reason: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
        for (path, why) in &self.0 {
            by_reason.entry(why).or_default().push(path);
        }
        let groups = by_reason.into_iter();
        groups
            .map(|(why, paths)| warning(root, &paths, why))
            .collect()
    }
}

fn warning(root: &Path, paths: &[&Path], why: &str) -> String {
    if let [only] = paths {
        return format!("{} is not read: {why}", only.display());
    }
    let mut names = Vec::new();
    for path in paths.iter().take(MAX_NAMED_FILES) {
        let relative = path.strip_prefix(root).unwrap_or(path);
        names.push(relative.display().to_string());
    }
    let mut list = names.join(", ");
    if paths.len() > MAX_NAMED_FILES {
        list.push_str(" and more");
    }
    format!(
        "{}: {} files are not read ({list}), each because {why}",
        root.display(),
        paths.len()
    )
}
