//! Reads the file to which the program appends its scopes, as one line of JSON for each event.
//!
//! A program may report its kernels and copies there too, as those on a simulated GPU do.
//! `docs/recording.md` has the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use gpmu_profile::{Device, Dispatch, Launch, Profile, Scope, Transfer};
use pmu_core::protocol::PmuName;
use serde::Deserialize;

/// A longer line is cut into pieces, which are then refused as invalid.
const MAX_LINE_BYTES: usize = 64 << 10;
/// The most lines that are read at a time, so that a program that floods the file cannot hold up
/// the other sources.
const MAX_LINES_PER_DRAIN: usize = 500_000;
/// The largest integer that SQLite can store.
const MAX_STORED: u64 = i64::MAX as u64;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum EventKind {
    /// A scope opens on a thread.
    Begin,
    /// The thread's innermost scope closes.
    End,
    /// A scope of no length.
    Mark,
    Kernel,
    Copy,
    /// A kind that a later version may define. It is ignored.
    #[default]
    #[serde(other)]
    Unknown,
}

/// One line of the file. Each kind uses only some of the members, and the rest may be absent.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: EventKind,
    /// The name of a scope or a kernel, or the direction of a copy.
    name: String,
    /// When a scope opened or closed.
    ns: u64,
    pid: u32,
    tid: u32,
    /// When the host launched a kernel.
    launched_ns: Option<u64>,
    /// When a kernel or a copy started and ended.
    start_ns: u64,
    end_ns: u64,
    /// The number of the PMU of a kernel's GPU.
    gpu: usize,
    grid: u32,
    workgroup: u32,
    vgpr: Option<u32>,
    lds_bytes: Option<u32>,
    /// The size of a copy.
    bytes: Option<u64>,
    simulated: bool,
}

impl Event {
    /// Parses a line. Returns `None` if it is not an event, or not one that a file can store.
    fn parse(line: &[u8]) -> Option<Self> {
        let event: Self = serde_json::from_slice(line).ok()?;
        let numbers = [
            event.ns,
            event.end_ns,
            event.launched_ns.unwrap_or(0),
            event.bytes.unwrap_or(0),
        ];
        let fits = numbers.into_iter().all(|number| number <= MAX_STORED);
        let is_valid = fits && event.start_ns <= event.end_ns;
        is_valid.then_some(event)
    }

    fn thread(&self) -> ThreadId {
        ThreadId {
            pid: self.pid,
            tid: self.tid,
        }
    }

    /// Returns a scope that starts and ends at this event.
    fn to_scope(&self, profile: &mut Profile) -> Scope {
        Scope {
            name: profile.names.add(&self.name),
            pid: self.pid,
            tid: self.tid,
            start_ns: self.ns,
            end_ns: self.ns,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ThreadId {
    pid: u32,
    tid: u32,
}

/// Which of the program's events go into the profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EventFilter {
    OnlyScopes,
    All,
}

/// The temporary file of events, and how far it has been read.
pub(super) struct EventFile {
    temporary: gpmu_scratch::File,
    reader: BufReader<File>,
    filter: EventFilter,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    /// The open scopes of each thread, the innermost last.
    open_scopes: BTreeMap<ThreadId, Vec<Scope>>,
    dispatch_count: u32,
}

impl EventFile {
    pub(super) fn create(filter: EventFilter) -> io::Result<Self> {
        let temporary = gpmu_scratch::file()?;
        let reader = BufReader::new(temporary.reopen()?);
        Ok(Self {
            temporary,
            reader,
            filter,
            line: Vec::new(),
            open_scopes: BTreeMap::new(),
            dispatch_count: 0,
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Returns the scopes that have not ended.
    pub(super) fn open_scopes(&self) -> Vec<Scope> {
        self.open_scopes.values().flatten().copied().collect()
    }

    /// Moves the events that have been written into the profile. Returns whether more may be
    /// waiting.
    pub(super) fn drain(&mut self, profile: &mut Profile) -> bool {
        for _ in 0..MAX_LINES_PER_DRAIN {
            // After an error the line is incomplete, and the next call tries again.
            let mut limited = self.reader.by_ref().take(MAX_LINE_BYTES as u64);
            let _ = limited.read_until(b'\n', &mut self.line);
            if !self.line.ends_with(b"\n") && self.line.len() < MAX_LINE_BYTES {
                return false;
            }
            match Event::parse(&self.line) {
                Some(event) => self.add(profile, &event),
                None => {
                    profile.problem("the program sent an event that is not valid; it is left out");
                }
            }
            self.line.clear();
        }
        true
    }

    fn add(&mut self, profile: &mut Profile, event: &Event) {
        profile.simulated |= event.simulated;
        let wants_gpu_work = self.filter == EventFilter::All;
        match event.kind {
            EventKind::Begin => {
                let stack = self.open_scopes.entry(event.thread()).or_default();
                stack.push(event.to_scope(profile));
            }
            EventKind::End => {
                let stack = self.open_scopes.get_mut(&event.thread());
                if let Some(mut scope) = stack.and_then(Vec::pop) {
                    scope.end_ns = event.ns.max(scope.start_ns);
                    profile.scopes.push(scope);
                }
            }
            EventKind::Mark => {
                let mark = event.to_scope(profile);
                profile.scopes.push(mark);
            }
            EventKind::Kernel if wants_gpu_work => self.add_kernel(profile, event),
            EventKind::Copy if wants_gpu_work => add_copy(profile, event),
            EventKind::Kernel | EventKind::Copy | EventKind::Unknown => {}
        }
    }

    fn add_kernel(&mut self, profile: &mut Profile, event: &Event) {
        let gpu = profile.add_gpu(Device {
            name: PmuName(event.gpu).to_string(),
            ..Device::default()
        });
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

fn add_copy(profile: &mut Profile, event: &Event) {
    let direction = profile.names.add(&event.name);
    profile.transfers.push(Transfer {
        direction,
        start_ns: event.start_ns,
        end_ns: event.end_ns,
        bytes: event.bytes,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_may_exceed_what_sqlite_stores() {
        for member in ["ns", "end_ns", "bytes"] {
            let line = |number| format!(r#"{{"type":"copy","launched_ns":1,"{member}":{number}}}"#);
            assert!(Event::parse(line(MAX_STORED).as_bytes()).is_some());
            assert!(Event::parse(line(MAX_STORED + 1).as_bytes()).is_none());
        }
    }
}
