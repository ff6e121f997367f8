//! Tells the Slurm job of a process by its control group. That needs no privilege.
//!
//! ```text
//! 0::/system.slice/slurmstepd.scope/job_123/step_0/user/task_0        cgroup v2
//! 0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0 cgroup v2, from Slurm 26.05
//! 4:devices:/slurm/uid_1000/job_123/step_0                            cgroup v1
//! ```
//!
//! The second form has the job's SLUID. Its number is then in the title of the process's
//! `slurmstepd`, as in `slurmstepd: [123.0]`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::unistd::{Uid, User};

use crate::holders::Job;

/// Only this much of a file in procfs is read. The files of interest are far shorter.
const MAX_FILE_BYTES: u64 = 1 << 16;
/// The search for a process's `slurmstepd` ends after this many parents.
const MAX_ANCESTORS: usize = 64;
/// A SLUID is an `s` and this many digits of base 32.
const SLUID_DIGITS: usize = 13;
/// KFD lists a process for a moment after it has ended. One that stays unreadable for this long is
/// hidden.
const EXIT_TIME: Duration = Duration::from_secs(10);

/// What a process's control groups say of its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobGroup<'a> {
    /// The job's number, or its SLUID.
    pub id: &'a str,
    /// The job's user, which only cgroup v1 names.
    pub uid: Option<u32>,
}

/// Parses `/proc/PID/cgroup`, whose lines are `ID:CONTROLLERS:PATH`.
pub fn parse_cgroups(text: &str) -> Option<JobGroup<'_>> {
    let mut paths = text.lines().filter_map(|line| line.splitn(3, ':').nth(2));
    paths.find_map(|path| parse_path(path.trim()))
}

fn parse_path(path: &str) -> Option<JobGroup<'_>> {
    // Users may make and name groups below their own service, so those prove nothing.
    let names = path
        .split('/')
        .take_while(|name| !name.starts_with("user@"));
    let mut names = names.skip_while(|name| !is_slurms_root(name)).skip(1);
    let mut name = names.next()?;
    let uid = name.strip_prefix("uid_").and_then(|uid| uid.parse().ok());
    if uid.is_some() {
        name = names.next()?;
    }
    let id = match name.strip_prefix("job_") {
        Some(number) if is_number(number) => number,
        None if is_sluid(name) => name,
        _ => return None,
    };
    Some(JobGroup { id, uid })
}

/// With several `slurmd` on one machine, each has its node's name in that of its group.
fn is_slurms_root(name: &str) -> bool {
    name == "slurm" || name.starts_with("slurm_") || name.ends_with("slurmstepd.scope")
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_sluid(name: &str) -> bool {
    let digits = name.strip_prefix('s').unwrap_or_default();
    let is_digit = |byte: u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
    digits.len() == SLUID_DIGITS && digits.bytes().all(is_digit)
}

/// Returns the job's number in a title such as `slurmstepd: [123.batch]`.
pub fn parse_step_title(title: &str) -> Option<&str> {
    let (number, _step) = title.strip_prefix("slurmstepd: [")?.split_once('.')?;
    is_number(number).then_some(number)
}

/// The jobs of the processes of one scan.
#[derive(Default)]
pub(crate) struct Jobs {
    pub(crate) by_pid: BTreeMap<u32, Job>,
    /// Whether some process cannot be looked into, so that its job may be missing.
    pub(crate) has_hidden_process: bool,
}

/// Finds the jobs of processes, scan after scan.
pub(crate) struct JobFinder {
    procfs: PathBuf,
    /// Since when each process has been unreadable.
    unreadable_since: BTreeMap<u32, Instant>,
    /// The users of the latest scan. Finding a name may take a question to a directory server.
    user_names: BTreeMap<u32, String>,
}

impl JobFinder {
    pub(crate) fn new(procfs: PathBuf) -> Self {
        Self {
            procfs,
            unreadable_since: BTreeMap::new(),
            user_names: BTreeMap::new(),
        }
    }

    /// Finds the jobs of these processes.
    pub(crate) fn find(&mut self, processes: &[Candidate], now: Instant) -> Jobs {
        let mut jobs = Jobs::default();
        let earlier_unreadable = std::mem::take(&mut self.unreadable_since);
        let earlier_names = std::mem::take(&mut self.user_names);
        for &Candidate { pid, is_visible } in processes {
            // The scan keeps one group of each process, but under cgroup v1 the job may be in any.
            let cgroups = if is_visible {
                self.read(pid, "cgroup")
            } else {
                None
            };
            let Some(cgroups) = cgroups else {
                let since = earlier_unreadable.get(&pid).copied().unwrap_or(now);
                self.unreadable_since.insert(pid, since);
                jobs.has_hidden_process |= now - since >= EXIT_TIME;
                continue;
            };
            let Some(group) = parse_cgroups(&cgroups) else {
                continue;
            };
            let uid = group.uid.or_else(|| self.status_number(pid, "Uid:"));
            let user = uid.map(|uid| {
                let name = || {
                    earlier_names
                        .get(&uid)
                        .cloned()
                        .unwrap_or_else(|| user_name(uid))
                };
                self.user_names.entry(uid).or_insert_with(name).clone()
            });
            let id = self.job_number(pid, group.id);
            jobs.by_pid.insert(pid, Job { id, user });
        }
        jobs
    }

    /// Returns the number of a process's job, whose group has the name `id`. A process that has
    /// left its parents keeps the SLUID.
    fn job_number(&self, mut pid: u32, id: &str) -> String {
        let mut number = id.to_owned();
        if is_number(id) {
            return number;
        }
        // A process chooses its own title, so the one that is furthest up counts.
        for _ in 0..MAX_ANCESTORS {
            let Some(parent) = self.status_number(pid, "PPid:") else {
                break;
            };
            pid = parent;
            let title = self.read(pid, "cmdline").unwrap_or_default();
            if let Some(found) = parse_step_title(&title) {
                number = found.into();
            }
        }
        number
    }

    /// Returns the first number on a line of `/proc/PID/status`.
    fn status_number(&self, pid: u32, key: &str) -> Option<u32> {
        let status = self.read(pid, "status")?;
        let values = status.lines().find_map(|line| line.strip_prefix(key))?;
        values.split_whitespace().next()?.parse().ok()
    }

    fn read(&self, pid: u32, name: &str) -> Option<String> {
        let file = File::open(self.procfs.join(pid.to_string()).join(name)).ok()?;
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        Some(gpmu_text::decode(&bytes))
    }
}

/// A process that uses a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub(crate) pid: u32,
    /// Whether the pid is one of this procfs. If not, it may be that of another process here.
    pub(crate) is_visible: bool,
}

fn user_name(uid: u32) -> String {
    match User::from_uid(Uid::from_raw(uid)) {
        Ok(Some(user)) => user.name,
        _ => uid.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn id(cgroups: &str) -> Option<&str> {
        parse_cgroups(cgroups).map(|group| group.id)
    }

    #[test]
    fn every_layout_of_slurms_gives_its_job() {
        let v2 = "0::/system.slice/slurmstepd.scope/job_123/step_0/user/task_0\n";
        assert_eq!(id(v2), Some("123"));
        let several_slurmd = "0::/system.slice/n1_slurmstepd.scope/job_7/step_batch/user/task_0";
        assert_eq!(id(several_slurmd), Some("7"));
        let hybrid = "4:devices:/slurm_n1/uid_1000/job_9/step_0\r\n0::/system.slice/slurmd.service";
        let expected = JobGroup {
            id: "9",
            uid: Some(1000),
        };
        assert_eq!(parse_cgroups(hybrid), Some(expected));
    }

    #[test]
    fn other_groups_are_no_jobs() {
        for path in [
            "/system.slice/slurmstepd.scope/system",
            "/system.slice/backup/job_12",
            "/system.slice/slurmstepd.scope/job_",
            "/user.slice/user-1000.slice/user@1000.service/slurmstepd.scope/job_1",
        ] {
            assert_eq!(id(&format!("0::{path}")), None, "{path}");
        }
    }

    #[test]
    fn a_sluid_is_turned_into_the_number_that_slurmstepd_shows() {
        let procfs = tempfile::tempdir().unwrap();
        let add = |pid: u32, parent: u32, title: &str| {
            let directory = procfs.path().join(pid.to_string());
            let cgroup = "0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0/user/task_0";
            fs::create_dir(&directory).unwrap();
            fs::write(directory.join("cgroup"), cgroup).unwrap();
            fs::write(directory.join("cmdline"), title).unwrap();
            fs::write(
                directory.join("status"),
                format!("PPid:\t{parent}\nUid:\t0\t0\n"),
            )
            .unwrap();
        };
        add(10, 1, "slurmstepd: [4711.0]\0");
        add(11, 10, "slurmstepd: [1.0]\0");
        add(12, 11, "python\0");
        add(13, 1, "daemon\0");

        let processes = [12, 13].map(|pid| Candidate {
            pid,
            is_visible: true,
        });
        let jobs = JobFinder::new(procfs.path().into()).find(&processes, Instant::now());
        assert_eq!(jobs.by_pid[&12].id, "4711");
        assert_eq!(jobs.by_pid[&12].user.as_deref(), Some("root"));
        assert_eq!(jobs.by_pid[&13].id, "sEKNKTV3WPV500");
    }

    #[test]
    fn a_process_is_hidden_only_if_it_stays_unreadable() {
        let procfs = tempfile::tempdir().unwrap();
        let mut finder = JobFinder::new(procfs.path().into());
        let processes = [Candidate {
            pid: 5,
            is_visible: false,
        }];
        let start = Instant::now();
        assert!(!finder.find(&processes, start).has_hidden_process);
        assert!(
            finder
                .find(&processes, start + EXIT_TIME)
                .has_hidden_process
        );
    }
}
