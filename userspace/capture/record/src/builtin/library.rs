//! Puts the HIP tracer or the Vulkan layer where a program can load it, and has the program do so.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use gpmu_wire::vulkan::{JOB_VARIABLE, Job};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use serde_json::json;

use crate::child::Environment;

const HIP_TRACER: &[u8] = include_bytes!(env!("GPMU_HIP_LIBRARY"));
const VULKAN_LAYER: &[u8] = include_bytes!(env!("GPMU_VULKAN_LIBRARY"));
const VULKAN_PROBE: &[u8] = include_bytes!(env!("GPMU_VULKAN_PROBE"));
const LAYER_NAME: &str = "VK_LAYER_GPMU_tracer";
/// The lists of libraries are split at these, and have no common way to quote them.
const SEPARATORS: &[u8] = b" :\"\\";
const PRIVATE_MODE: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// The files that a program needs to be traced.
pub(crate) struct Library {
    /// The variables that make a program and its children load them.
    pub(crate) environment: Environment,
    folder: PathBuf,
    /// This keeps the folder, unless that is the user's cache.
    _temporary: Option<gpmu_scratch::Folder>,
}

impl Library {
    pub(crate) fn hip_tracer() -> io::Result<Self> {
        Self::install(|folder| {
            let path = write_into(folder, "libgpmu_hip", ".so", HIP_TRACER)?;
            let path = path.as_os_str();
            Ok(vec![
                (gpmu_scope::TRACER_VARIABLE, path.into()),
                // ROCr alone would load the library too late for the first ROCTx ranges.
                appended("LD_PRELOAD", " ", path),
                // This serves where a script has replaced `LD_PRELOAD`.
                appended("HSA_TOOLS_LIB", " ", path),
                // Without this, ROCr skips all other tools once it finds one of rocprofiler-sdk's.
                ("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1".into()),
                // AddressSanitizer otherwise refuses to start behind a preloaded library.
                appended("ASAN_OPTIONS", ":", "verify_asan_link_order=0".as_ref()),
            ])
        })
    }

    pub(crate) fn vulkan_layer(job: Job) -> io::Result<Self> {
        Self::install(|folder| {
            let library = write_into(folder, "libgpmu_vulkan", ".so", VULKAN_LAYER)?;
            let manifest = write_into(folder, LAYER_NAME, ".json", &manifest(&library))?;
            // The loader ignores the second variable if the first is set.
            let paths = match env::var_os("VK_LAYER_PATH") {
                Some(_) => "VK_LAYER_PATH",
                None => "VK_ADD_LAYER_PATH",
            };
            Ok(vec![
                // The first layer is nearest to the program, so any other checks our calls too.
                prepended(paths, ":", manifest.as_os_str()),
                prepended("VK_INSTANCE_LAYERS", ":", LAYER_NAME.as_ref()),
                // This serves where a script has replaced the list above.
                prepended("VK_LOADER_LAYERS_ENABLE", ",", LAYER_NAME.as_ref()),
                (JOB_VARIABLE, job.name().into()),
                // llama.cpp and the other programs of ggml name their shaders only if this is set.
                ("GGML_VK_DEBUG_MARKERS", "1".into()),
            ])
        })
    }

    /// The user's cache is tried first, since the files stay there. A process that outlives the
    /// recording still has one in `LD_PRELOAD`, and would complain of it at each `exec`.
    fn install(write: impl Fn(&Path) -> io::Result<Environment>) -> io::Result<Self> {
        let into = |folder: &Path, temporary| {
            check_usable(folder)?;
            let folder = std::path::absolute(folder)?;
            Ok(Self {
                environment: write(&folder)?,
                folder,
                _temporary: temporary,
            })
        };
        cache_folder()
            .and_then(|folder| into(&folder, None))
            .or_else(|_: io::Error| {
                let folder = gpmu_scratch::folder()?;
                let path = folder.path().to_owned();
                into(&path, Some(folder))
            })
    }

    /// Adds the program that tries a headless swapchain, and returns its path.
    pub(crate) fn add_vulkan_probe(&self) -> io::Result<PathBuf> {
        let path = write_into(&self.folder, "gpmu-vulkan-probe", "", VULKAN_PROBE)?;
        fs::set_permissions(&path, Permissions::from_mode(PRIVATE_MODE))?;
        Ok(path)
    }
}

/// Returns the file that tells the loader of the layer. It lies beside the library.
fn manifest(library: &Path) -> Vec<u8> {
    let file_name = library.file_name().unwrap_or_default().to_string_lossy();
    let manifest = json!({
        "file_format_version": "1.2.1",
        "layer": {
            "name": LAYER_NAME,
            "type": "GLOBAL",
            "library_path": format!("./{file_name}"),
            "library_arch": usize::BITS.to_string(),
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "Times dispatches and starts captures for gpmu record",
        },
    });
    manifest.to_string().into_bytes()
}

fn joined(first: OsString, separator: &str, second: OsString) -> OsString {
    let mut parts = vec![first, second];
    parts.retain(|part| !part.is_empty());
    parts.join(OsStr::new(separator))
}

/// Returns a variable of this process, with one more item at its end.
fn appended(name: &'static str, separator: &str, item: &OsStr) -> (&'static str, OsString) {
    let value = env::var_os(name).unwrap_or_default();
    (name, joined(value, separator, item.into()))
}

/// Returns a variable of this process, with one more item at its start.
fn prepended(name: &'static str, separator: &str, item: &OsStr) -> (&'static str, OsString) {
    let value = env::var_os(name).unwrap_or_default();
    (name, joined(item.into(), separator, value))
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

fn check_usable(folder: &Path) -> io::Result<()> {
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
    Ok(())
}

/// Writes a file into a folder, unless it is there, and returns its path.
fn write_into(folder: &Path, stem: &str, ending: &str, contents: &[u8]) -> io::Result<PathBuf> {
    // Each build has a file of its own, since several may be in use at once.
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(contents);
    let path = folder.join(format!("{stem}-{hash:016x}{ending}"));
    if !fs::read(&path).is_ok_and(|bytes| bytes == contents) {
        let draft = gpmu_scratch::draft(&path)?;
        draft.as_file().write_all(contents)?;
        draft.publish(&path, true)?;
    }
    Ok(path)
}
