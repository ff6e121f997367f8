//! Reads the file to which the program appends its scopes, as one line of JSON for each event.
//!
//! A program may report its kernels and copies there too, as those on a simulated GPU do.

use std::collections::BTreeMap;
use std::io;

use gpmu_profile::{CopyOrigin, Device, Dispatch, Launch, Profile, Scope, Transfer};
use pmu_core::protocol::PmuName;

use super::event::{Event, EventKind, Fault, RangeId, ThreadId};
use super::event_file::EventFile;

/// The most lines that are read at a time, so that a program that floods the file cannot hold up
/// the other sources.
const MAX_LINES_PER_DRAIN: usize = 500_000;

/// Which of the program's events go into the profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EventFilter {
    OnlyScopes,
    All,
}

/// The program's events, as far as they have been read.
pub(super) struct Events {
    pub(super) file: EventFile,
    filter: EventFilter,
    started_ns: u64,
    /// The open scopes of each thread, the innermost last. One whose `begin` was left out is
    /// `None`, so that its `end` closes no other.
    open_scopes: BTreeMap<ThreadId, Vec<Option<Scope>>>,
    /// The open scopes of whole processes.
    open_ranges: BTreeMap<RangeId, Scope>,
    dispatch_count: u32,
    /// The number of events that had each kind of fault.
    fault_counts: BTreeMap<String, u64>,
    /// The number of events that programs say they could not write.
    unwritten: u64,
}

impl Events {
    pub(super) fn new(filter: EventFilter) -> io::Result<Self> {
        Ok(Self {
            file: EventFile::create()?,
            filter,
            started_ns: gpmu_scope::now_ns(),
            open_scopes: BTreeMap::new(),
            open_ranges: BTreeMap::new(),
            dispatch_count: 0,
            fault_counts: BTreeMap::new(),
            unwritten: 0,
        })
    }

    /// Returns the scopes that have not ended.
    pub(super) fn open_scopes(&self) -> Vec<Scope> {
        let of_threads = self.open_scopes.values().flatten().flatten();
        of_threads
            .chain(self.open_ranges.values())
            .copied()
            .collect()
    }

    /// Moves the events that have been written into the profile. Returns whether more may be
    /// waiting.
    pub(super) fn drain(&mut self, profile: &mut Profile) -> bool {
        let mut lines = 0;
        let mut line = Vec::new();
        while lines < MAX_LINES_PER_DRAIN && self.file.next_line(&mut line) {
            lines += 1;
            self.add_line(profile, &line);
        }
        if let Some(cause) = self.file.make_room() {
            let seconds = (gpmu_scope::now_ns() - self.started_ns) as f64 / 1e9;
            profile.problem(format!(
                "from {seconds:.1} s on, the program's scopes and other events may be lost: {cause}"
            ));
        }
        lines == MAX_LINES_PER_DRAIN
    }

    /// Counts the faults, once the program has ended and its events have been drained.
    pub(super) fn finish(&mut self, profile: &mut Profile) {
        // The last line may lack only its end, or may have been cut short.
        let last_line = self.file.take_unfinished_line();
        self.add_line(profile, &last_line);
        for (kind, &count) in &self.fault_counts {
            if count > 1 {
                profile.problem(format!("{count} of the program's events {kind}"));
            }
        }
        if self.unwritten > 0 {
            profile.problem(format!(
                "{} of the program's events are lost, as their file was full; set TMPDIR to a \
                 folder with more room",
                self.unwritten
            ));
        }
    }

    fn add_line(&mut self, profile: &mut Profile, line: &[u8]) {
        if line.trim_ascii().is_empty() {
            return;
        }
        let event = match Event::parse(line) {
            Ok(event) => event,
            Err(fault) => return self.note(profile, fault),
        };
        self.unwritten = self.unwritten.saturating_add(event.lost);
        if let Err(fault) = event.check(gpmu_scope::now_ns()) {
            self.note(profile, fault);
            self.leave_out(&event);
            return;
        }
        if let Some(fault) = event.doubt(self.started_ns) {
            self.note(profile, fault);
        }
        self.add(profile, &event);
    }

    /// Warns of the first fault of each kind, and counts them all.
    fn note(&mut self, profile: &mut Profile, fault: Fault) {
        let count = self.fault_counts.entry(fault.kind).or_default();
        *count += 1;
        if *count == 1 {
            profile.problem(fault.warning);
        }
    }

    /// Keeps the other scopes of a thread paired, when one's `begin` or `end` is left out.
    fn leave_out(&mut self, event: &Event) {
        match event.kind {
            EventKind::Begin => self
                .open_scopes
                .entry(event.thread())
                .or_default()
                .push(None),
            EventKind::End => {
                self.close_scope(event.thread());
            }
            _ => {}
        }
    }

    fn close_scope(&mut self, thread: ThreadId) -> Option<Scope> {
        let stack = self.open_scopes.get_mut(&thread)?;
        let scope = stack.pop().flatten();
        if stack.is_empty() {
            self.open_scopes.remove(&thread);
        }
        scope
    }

    fn add(&mut self, profile: &mut Profile, event: &Event) {
        profile.simulated |= event.simulated;
        let wants_gpu_work = self.filter == EventFilter::All;
        match event.kind {
            EventKind::Begin => {
                let stack = self.open_scopes.entry(event.thread()).or_default();
                stack.push(Some(event.to_scope(profile)));
            }
            EventKind::End => {
                if let Some(scope) = self.close_scope(event.thread()) {
                    add_ended_scope(profile, scope, event);
                }
            }
            EventKind::Start => {
                let scope = Scope {
                    tid: 0,
                    ..event.to_scope(profile)
                };
                self.open_ranges.insert(event.range(), scope);
            }
            EventKind::Stop => {
                if let Some(scope) = self.open_ranges.remove(&event.range()) {
                    add_ended_scope(profile, scope, event);
                }
            }
            EventKind::Mark => {
                let mark = event.to_scope(profile);
                profile.scopes.push(mark);
            }
            EventKind::Kernel if wants_gpu_work => self.add_kernel(profile, event),
            EventKind::Copy if wants_gpu_work => add_copy(profile, event),
            EventKind::Kernel | EventKind::Copy | EventKind::Missing => {}
        }
    }

    fn add_kernel(&mut self, profile: &mut Profile, event: &Event) {
        let gpu = add_gpu(profile, event.gpu.unwrap_or(0));
        let name = profile.names.add(&event.name);
        let launch = profile.add_launch(Launch {
            name,
            gpu,
            pid: event.pid,
            tid: event.tid,
            workgroup: [event.workgroup, 1, 1],
            vgpr: event.vgpr,
            lds_bytes: event.lds_bytes,
            ..Launch::default()
        });
        self.dispatch_count += 1;
        let dispatch = Dispatch {
            start_ns: event.start_ns,
            end_ns: event.end_ns,
            launch,
            id: self.dispatch_count,
            correlation: 0,
            grid: [event.grid, 1, 1],
        };
        profile.add_dispatch(dispatch, event.launched_ns);
    }
}

fn add_ended_scope(profile: &mut Profile, scope: Scope, end: &Event) {
    profile.scopes.push(Scope {
        end_ns: end.ns.max(scope.start_ns),
        ..scope
    });
}

/// Returns the index of the GPU whose PMU has this number.
fn add_gpu(profile: &mut Profile, number: usize) -> u16 {
    profile.add_gpu(Device {
        name: PmuName(number).to_string(),
        ..Device::default()
    })
}

fn add_copy(profile: &mut Profile, event: &Event) {
    let copy = Transfer {
        direction: profile.names.add(&event.name),
        start_ns: event.start_ns,
        end_ns: event.end_ns,
        bytes: event.bytes,
    };
    let mut origin = CopyOrigin::default();
    origin.gpu = event.gpu.map(|number| add_gpu(profile, number));
    profile.add_copy(copy, origin);
}
