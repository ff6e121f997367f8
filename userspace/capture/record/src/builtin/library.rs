//! Puts the tracer's library where a program can load it, and has the program do so.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

use crate::child::Environment;

const BYTES: &[u8] = include_bytes!(env!("GPMU_HIP_LIBRARY"));
/// The lists of libraries are split at these, and have no common way to quote them.
const SEPARATORS: &[u8] = b" :\"\\";
const PRIVATE_MODE: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// The library's file.
pub(super) struct Library {
    path: PathBuf,
    /// The folder that holds the file, unless that is the user's cache.
    _temporary: Option<gpmu_scratch::Folder>,
}

impl Library {
    /// The user's cache is tried first, since the file stays there. A process that outlives the
    /// recording still has the file in `LD_PRELOAD`, and would complain of it at each `exec`.
    pub(super) fn install() -> io::Result<Self> {
        if let Ok(path) = cache_folder().and_then(|folder| write_into(&folder)) {
            return Ok(Self {
                path,
                _temporary: None,
            });
        }
        let folder = gpmu_scratch::folder()?;
        Ok(Self {
            path: write_into(folder.path())?,
            _temporary: Some(folder),
        })
    }

    /// Returns the variables that make a program and its children load the library.
    pub(super) fn environment(&self) -> Environment {
        let path = self.path.as_os_str();
        vec![
            (gpmu_scope::TRACER_VARIABLE, path.into()),
            // ROCr alone would load the library too late for the first ROCTx ranges.
            appended("LD_PRELOAD", " ", path),
            // This serves where a script has replaced `LD_PRELOAD`.
            appended("HSA_TOOLS_LIB", " ", path),
            // Without this, ROCr skips all other tools once it finds one of rocprofiler-sdk's.
            ("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".into()),
            // AddressSanitizer otherwise refuses to start behind a preloaded library.
            appended("ASAN_OPTIONS", ":", "verify_asan_link_order=0".as_ref()),
        ]
    }
}

/// Returns a variable of this process, with one more item at its end.
fn appended(name: &'static str, separator: &str, item: &OsStr) -> (&'static str, OsString) {
    let mut value = env::var_os(name).unwrap_or_default();
    if !value.is_empty() {
        value.push(separator);
    }
    value.push(item);
    (name, value)
}

/// Returns `gpmu`'s folder in the user's cache, if nobody else can change it.
fn cache_folder() -> io::Result<PathBuf> {
    let absolute = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let folder = cache.ok_or(io::ErrorKind::NotFound)?.join("gpmu");
    // Under sudo, the home may be another user's.
    let existing = folder.ancestors().find(|path| path.exists());
    check_owner(existing.ok_or(io::ErrorKind::NotFound)?)?;
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(PRIVATE_MODE).create(&folder)?;
    check_owner(&folder)?;
    Ok(folder)
}

fn check_owner(folder: &Path) -> io::Result<()> {
    let metadata = folder.metadata()?;
    if metadata.uid() != geteuid().as_raw() || metadata.mode() & WRITABLE_BY_OTHERS != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

/// Writes the library into a folder, unless it is there, and returns its path.
fn write_into(folder: &Path) -> io::Result<PathBuf> {
    let unusable = |cause: &str| io::Error::other(format!("{} {cause}", folder.display()));
    let name = folder.as_os_str().as_bytes();
    if name.iter().any(|byte| SEPARATORS.contains(byte)) {
        return Err(unusable(
            "has a blank, a colon, a quote or a backslash in its name",
        ));
    }
    if statvfs(folder)?.flags().contains(FsFlags::ST_NOEXEC) {
        return Err(unusable("is on a file system that is mounted with noexec"));
    }
    // Each build has a file of its own, since several may be in use at once.
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(BYTES);
    let path = std::path::absolute(folder)?.join(format!("libgpmu_hip-{hash:016x}.so"));
    if !fs::read(&path).is_ok_and(|bytes| bytes == BYTES) {
        let draft = gpmu_scratch::draft(&path)?;
        draft.as_file().write_all(BYTES)?;
        draft.publish(&path, true)?;
    }
    Ok(path)
}
