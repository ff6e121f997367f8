//! Reads the source files that a capture names, from the folder that the user gave.

use std::path::{Component, Path, PathBuf};

/// A larger file is not read.
const MAX_BYTES: u64 = 16 << 20;

/// A capture can name any path, so only this many of its components are looked at.
const MAX_COMPONENTS: usize = 256;

/// Returns the text of the file in `folder` that the capture calls `named_path`.
///
/// The program was usually built somewhere else, so ever shorter endings of the path are tried: for
/// `/build/src/gemm.hip`, these are the path itself, `build/src/gemm.hip`, `src/gemm.hip` and
/// `gemm.hip`. Nothing outside the folder is read, whether `..` or a link leads there.
pub(crate) fn read(folder: &Path, named_path: &str) -> Option<String> {
    let folder = folder.canonicalize().ok()?;
    let components = Path::new(named_path).components().take(MAX_COMPONENTS);
    let components: Vec<Component<'_>> = components.collect();
    for first in 0..components.len() {
        let ending: PathBuf = components[first..].iter().collect();
        let Ok(path) = folder.join(ending).canonicalize() else {
            continue;
        };
        if !path.starts_with(&folder) || !path.is_file() {
            continue;
        }
        if let Ok(decoded) = gpmu_text::read_text_lossy(&path, MAX_BYTES) {
            return Some(decoded.text.into_owned());
        }
    }
    None
}
