//! The text of a source file that a capture names.

use std::path::{Component, Path, PathBuf};

const MAX_BYTES: u64 = 16 << 20;

/// Looks for ever shorter endings of a path in a folder. Nothing outside that is read, whatever links lead there.
pub(crate) fn read(folder: &Path, named: &str) -> Option<String> {
    let folder = folder.canonicalize().ok()?;
    let parts: Vec<Component<'_>> = Path::new(named).components().take(256).collect();
    let found = (0..parts.len()).filter_map(|first| {
        folder
            .join(parts[first..].iter().collect::<PathBuf>())
            .canonicalize()
            .ok()
    });
    found
        .filter(|path| path.starts_with(&folder) && path.is_file())
        .find_map(|path| gpmu_text::read(&path, MAX_BYTES).ok())
}
