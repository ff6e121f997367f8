//! Finding the code objects of the kernels that ran, in the program and its libraries.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gpmu_code::{CodeObject, bundle, name};
use gpmu_profile::{Mapped, Profile};
use procfs::process::{MMapPath, Process};

const MAX_PROCESSES: usize = 1024;

/// The files that may hold GPU code.
#[derive(Default)]
pub(super) struct Binaries(BTreeSet<PathBuf>);

impl Binaries {
    /// Notes what a process and its descendants have mapped, which includes what they loaded late.
    pub(super) fn watch(&mut self, pid: u32) {
        let mut pids = vec![pid];
        for _ in 0..MAX_PROCESSES {
            let Some(pid) = pids.pop() else { return };
            let Ok(process) = Process::new(pid as i32) else {
                continue;
            };
            pids.extend(
                process
                    .tasks()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(|task| task.children().ok())
                    .flatten(),
            );
            let code = process
                .maps()
                .into_iter()
                .flatten()
                .filter(|map| map.perms.contains(procfs::process::MMPermissions::EXECUTE));
            self.0.extend(code.filter_map(|map| {
                if let MMapPath::Path(path) = map.pathname {
                    Some(path)
                } else {
                    None
                }
            }));
        }
    }

    /// Notes a program that has been run, and the libraries that it links to. It may have ended too soon to be watched.
    pub(super) fn add_program(&mut self, program: &Path) {
        let linked = Command::new("ldd")
            .arg(program)
            .stdin(Stdio::null())
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        let linked = String::from_utf8_lossy(&linked);
        let libraries = linked.lines().filter_map(|line| {
            Some(Path::new(
                line.rsplit(" => ").next()?.trim().rsplit_once(" (")?.0,
            ))
        });
        self.0.extend(
            libraries
                .chain([program])
                .filter_map(|path| path.canonicalize().ok()),
        );
    }

    /// Stores each code object that is for a GPU of the profile and has a kernel that ran.
    pub(super) fn store(&self, profile: &mut Profile) {
        let names: BTreeSet<_> = profile.launches.iter().map(|launch| launch.name).collect();
        let ran: BTreeSet<String> = names
            .into_iter()
            .map(|kernel| name::short(profile.names.get(kernel)))
            .collect();
        let chips: BTreeSet<String> = profile
            .launches
            .iter()
            .map(|launch| profile.gpus[usize::from(launch.gpu)].gpu.target.clone())
            .collect();
        for (path, file) in self
            .0
            .iter()
            .filter(|_| !ran.is_empty())
            .filter_map(|path| Some((path, Mapped::open(path).ok()?)))
        {
            let visited = bundle::visit(&file, &mut |bytes| {
                let fits = |chip: Option<&str>| {
                    chips.contains("") || chip.is_none_or(|chip| chips.contains(chip))
                };
                let object = fits(CodeObject::chip_of(bytes))
                    .then(|| CodeObject::parse(&path.display().to_string(), bytes).ok())
                    .flatten();
                if let Some(object) = object.filter(|object| {
                    object
                        .kernels
                        .iter()
                        .any(|kernel| ran.contains(&name::short(&kernel.symbol)))
                }) {
                    profile.add_code(object);
                }
            });
            visited.unwrap_or_else(|why| profile.problem(format!("{}: {why}", path.display())));
        }
    }
}
