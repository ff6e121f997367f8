//! Finds the code objects of the kernels that ran, in the program and its libraries.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gpmu_code::{CodeObject, bundle, name};
use gpmu_profile::{Mapped, Profile};
use procfs::process::{MMPermissions, MMapPath, Process};

/// The most processes that one walk of the process tree visits, so that a program that forks
/// without end cannot hold up the recorder.
const MAX_PROCESSES: usize = 1024;

/// The executables and libraries that may hold GPU code.
#[derive(Default)]
pub(super) struct Binaries {
    paths: BTreeSet<PathBuf>,
}

impl Binaries {
    /// Adds the files that a process and its descendants have mapped as code. That includes the
    /// libraries that they loaded with `dlopen`.
    pub(super) fn add_mapped(&mut self, root_pid: u32) {
        let mut pending = vec![root_pid];
        for _ in 0..MAX_PROCESSES {
            let Some(pid) = pending.pop() else {
                return;
            };
            // The process may have exited since its parent listed it.
            if let Ok(process) = Process::new(pid as i32) {
                pending.extend(children(&process));
                self.paths.extend(executable_mappings(&process));
            }
        }
    }

    /// Adds a program that has been run, and the libraries that it links to. This covers a program
    /// that ended before its mappings could be read.
    pub(super) fn add_linked(&mut self, program: &Path) {
        let mut paths = linked_libraries(program);
        paths.push(program.into());
        self.paths
            .extend(paths.iter().filter_map(|path| path.canonicalize().ok()));
    }

    /// Stores each code object that is for a GPU of the profile and has a kernel that ran.
    pub(super) fn store_code_objects(&self, profile: &mut Profile) {
        let launched = LaunchedKernels::of(profile);
        if launched.names.is_empty() {
            return;
        }
        for path in &self.paths {
            let Ok(file) = Mapped::open(path) else {
                continue;
            };
            let origin = path.display().to_string();
            let visited = bundle::for_each_code_object(&file, &mut |bytes| {
                if let Some(object) = launched.parse_if_used(&origin, bytes) {
                    profile.add_code(object);
                }
            });
            if let Err(error) = visited {
                profile.problem(format!("{origin}: {error}"));
            }
        }
    }
}

/// The kernels that a profile has launches of, and the chips on which they ran.
struct LaunchedKernels {
    /// The names in their short form, in which a symbol and rocprofv3's name compare equal.
    names: BTreeSet<String>,
    /// The chips' targets. The empty string stands for a GPU whose chip is not known.
    chips: BTreeSet<String>,
}

impl LaunchedKernels {
    fn of(profile: &Profile) -> Self {
        let mut name_ids = BTreeSet::new();
        let mut chips = BTreeSet::new();
        for launch in &profile.launches {
            name_ids.insert(launch.name);
            chips.insert(profile.gpus[usize::from(launch.gpu)].gpu.target.clone());
        }
        let names = name_ids
            .into_iter()
            .map(|id| name::short(profile.names.get(id)))
            .collect();
        Self { names, chips }
    }

    /// Parses a code object, and returns it if one of its kernels ran.
    fn parse_if_used(&self, origin: &str, bytes: &[u8]) -> Option<CodeObject> {
        // Parsing is slow, so first rule out the objects for other chips by their header.
        if let Some(chip) = CodeObject::chip_of(bytes) {
            if !self.chips.contains(chip) && !self.chips.contains("") {
                return None;
            }
        }
        let object = CodeObject::from_bytes(origin, bytes).ok()?;
        let is_used = object
            .kernels
            .iter()
            .any(|kernel| self.names.contains(&name::short(&kernel.symbol)));
        is_used.then_some(object)
    }
}

/// Returns the pids of the children of all of a process's threads.
fn children(process: &Process) -> Vec<u32> {
    let Ok(threads) = process.tasks() else {
        return Vec::new();
    };
    threads
        .flatten()
        .flat_map(|thread| thread.children().unwrap_or_default())
        .collect()
}

fn executable_mappings(process: &Process) -> Vec<PathBuf> {
    let Ok(mappings) = process.maps() else {
        return Vec::new();
    };
    let mut paths = Vec::new();
    for mapping in mappings {
        match mapping.pathname {
            MMapPath::Path(path) if mapping.perms.contains(MMPermissions::EXECUTE) => {
                paths.push(path);
            }
            _ => {}
        }
    }
    paths
}

/// Asks `ldd` for a program's libraries. Without `ldd`, or for a script, there are none.
fn linked_libraries(program: &Path) -> Vec<PathBuf> {
    let mut ldd = Command::new("ldd");
    let Ok(output) = ldd.arg(program).stdin(Stdio::null()).output() else {
        return Vec::new();
    };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(library_path)
        .collect()
}

/// Takes the path from a line of `ldd`, which is `NAME => PATH (ADDRESS)` or `PATH (ADDRESS)`.
fn library_path(line: &str) -> Option<PathBuf> {
    let path_and_address = line.rsplit(" => ").next()?.trim();
    let (path, _address) = path_and_address.rsplit_once(" (")?;
    Some(path.into())
}
