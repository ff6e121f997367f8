//! Finds the processes that a program has started, so that a signal can reach them all.
//!
//! A wrapper script, `torchrun` or `mpirun` does its work in other processes, some of which have
//! their own process group or session. Those are found by their parents in procfs. One whose parent
//! has died is found by a variable in its environment. Neither way changes how the program runs, as
//! putting it in a new group or adopting its orphans would.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::process::{self, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};
use procfs::process::{Process, Stat, all_processes};

/// A process of the family.
pub(crate) struct Member {
    pub(crate) pid: i32,
    pub(crate) name: String,
    /// Whether the process has left both its parent and this session, as a daemon does.
    pub(crate) is_daemon: bool,
    is_stopped: bool,
    identity: Identity,
}

impl Member {
    /// Returns whether a signal would have no effect on the process.
    pub(crate) fn ignores(&self, signal: Signal) -> bool {
        let status = Process::new(self.pid).and_then(|process| process.status());
        status.is_ok_and(|status| is_in_mask(signal as i32, status.sigign))
    }
}

/// Returns whether a mask of procfs has a signal. Its bit 0 stands for signal 1.
pub(crate) fn is_in_mask(signal: i32, mask: u64) -> bool {
    mask & (1 << (signal - 1)) != 0
}

/// A pid is used again after its process has ended, but not with the same time of start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    pid: i32,
    start_ticks: u64,
}

impl Identity {
    fn of(stat: &Stat) -> Self {
        Self {
            pid: stat.pid,
            start_ticks: stat.starttime,
        }
    }
}

/// The program that this process runs, and all that it has started.
#[derive(Default)]
pub(crate) struct Family {
    /// The program itself, until it has been reaped.
    pub(crate) program: Option<Pid>,
    /// When the first program started. No member is older.
    start_ticks: Option<u64>,
    /// The processes that have had a signal. They stay members when their parents die.
    signalled: BTreeSet<Identity>,
}

/// Each `gpmu` has a variable of its own, since one may run another.
fn marker() -> OsString {
    format!("GPMU_STARTED_BY_{}", process::id()).into()
}

impl Family {
    /// Marks the processes that a command will start.
    pub(crate) fn mark(command: &mut Command) {
        command.env(marker(), "1");
    }

    /// Notes that a marked command has started as this process.
    pub(crate) fn adopt(&mut self, program: Pid) {
        self.program = Some(program);
        if self.start_ticks.is_none() {
            let stat = Process::new(program.as_raw()).and_then(|process| process.stat());
            self.start_ticks = stat.ok().map(|stat| stat.starttime);
        }
    }

    /// Sends a signal to all but the daemons.
    pub(crate) fn signal(&mut self, signal: Signal) {
        // The members are found first, as the program's death would cut them off from it.
        let members = self.members();
        if let Some(program) = self.program {
            let _ = kill(program, signal);
        }
        for member in members.iter().filter(|member| !member.is_daemon) {
            if Some(Pid::from_raw(member.pid)) != self.program {
                send(member, signal);
            }
            self.signalled.insert(member.identity);
        }
        wake(&members);
    }

    /// Sends a signal to the members that have not had one, and are no daemons.
    pub(crate) fn signal_newcomers(&mut self, members: &[Member], signal: Signal) {
        for member in members.iter().filter(|member| !member.is_daemon) {
            if self.signalled.insert(member.identity) {
                send(member, signal);
            }
        }
    }

    /// Returns the members that are running.
    pub(crate) fn members(&self) -> Vec<Member> {
        let Some(start_ticks) = self.start_ticks else {
            return Vec::new();
        };
        let marker = marker();
        let own_session = getsid(None).map_or(0, Pid::as_raw);
        let mut younger: BTreeMap<i32, Stat> = BTreeMap::new();
        let mut marked = BTreeSet::new();
        let mut attached = BTreeSet::new();
        for process in all_processes().into_iter().flatten().flatten() {
            let Ok(stat) = process.stat() else {
                continue;
            };
            if stat.starttime < start_ticks || stat.state == 'Z' {
                continue;
            }
            let has_marker = process
                .environ()
                .is_ok_and(|names| names.contains_key(&marker));
            if has_marker {
                marked.insert(stat.pid);
            }
            let is_program = Some(Pid::from_raw(stat.pid)) == self.program;
            let was_signalled = self.signalled.contains(&Identity::of(&stat));
            if is_program || was_signalled || (has_marker && stat.session == own_session) {
                attached.insert(stat.pid);
            }
            younger.insert(stat.pid, stat);
        }
        add_descendants(&mut attached, &younger);

        younger.retain(|pid, _| attached.contains(pid) || marked.contains(pid));
        let member = |stat: Stat| Member {
            pid: stat.pid,
            is_daemon: !attached.contains(&stat.pid),
            is_stopped: stat.state == 'T',
            identity: Identity::of(&stat),
            name: stat.comm,
        };
        younger.into_values().map(member).collect()
    }
}

/// Lets the members run that are stopped, so that they can act on a signal.
pub(crate) fn wake(members: &[Member]) {
    for member in members {
        if member.is_stopped && !member.is_daemon {
            send(member, Signal::SIGCONT);
        }
    }
}

/// This fails only if the process has ended, or belongs to another user.
fn send(member: &Member, signal: Signal) {
    let _ = kill(Pid::from_raw(member.pid), signal);
}

fn add_descendants(pids: &mut BTreeSet<i32>, processes: &BTreeMap<i32, Stat>) {
    let mut children: BTreeMap<i32, Vec<i32>> = BTreeMap::new();
    for stat in processes.values() {
        children.entry(stat.ppid).or_default().push(stat.pid);
    }
    let mut pending = Vec::from_iter(pids.iter().copied());
    while let Some(parent) = pending.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            pids.insert(child);
            pending.push(child);
        }
    }
}
