//! One line of the program's file of events, and what can be wrong with it.
//!
//! `docs/recording.md` has the format.

use gpmu_profile::{Profile, Scope};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::MAX_STORED;

/// A time is taken to be on another clock if it is further than this from the recording's.
const CLOCK_TOLERANCE_NS: u64 = 60_000_000_000;
/// A warning quotes at most this many characters of a value.
const QUOTED_CHARACTERS: usize = 40;

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum EventKind {
    /// A scope opens on a thread.
    Begin,
    /// The thread's innermost scope closes.
    End,
    /// A scope of no length.
    Mark,
    /// A scope opens for the whole process. It need not nest within the others.
    Start,
    /// The scope closes that the process started with the same `range_id`.
    Stop,
    Kernel,
    Copy,
    /// The event has no type.
    #[default]
    #[serde(skip)]
    Missing,
}

/// One line of the file. Each type uses only some of the members, and the rest may be absent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub(super) kind: EventKind,
    /// The name of a scope or a kernel, or the direction of a copy.
    pub(super) name: String,
    /// When a scope opened or closed.
    pub(super) ns: u64,
    pub(super) pid: u32,
    pub(super) tid: u32,
    /// The number that pairs a `stop` with its `start`.
    pub(super) range_id: u64,
    /// When the host launched a kernel.
    pub(super) launched_ns: Option<u64>,
    /// When a kernel or a copy started and ended.
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
    /// The number of the PMU of a kernel's or a copy's GPU.
    pub(super) gpu: Option<usize>,
    pub(super) grid: u32,
    pub(super) workgroup: u32,
    pub(super) vgpr: Option<u32>,
    pub(super) lds_bytes: Option<u32>,
    /// The size of a copy.
    pub(super) bytes: Option<u64>,
    pub(super) simulated: bool,
    /// The number of earlier events that the sender could not write.
    pub(super) lost: u64,
}

/// What is wrong with a line.
pub(super) struct Fault {
    /// Faults are counted by this phrase, which completes "N events".
    pub(super) kind: String,
    /// The warning about the first fault of its kind.
    pub(super) warning: String,
}

impl Fault {
    fn of_member(member: &str, value: impl ToString, explanation: &str) -> Self {
        let value: String = value.to_string().chars().take(QUOTED_CHARACTERS).collect();
        Self {
            kind: format!("had a wrong \"{member}\""),
            warning: format!(
                "the program sent an event whose \"{member}\" is {value}, {explanation}"
            ),
        }
    }

    fn of_line(warning: &str) -> Self {
        Self {
            kind: "were not valid".into(),
            warning: format!("the program sent an event that is not valid: {warning}"),
        }
    }
}

impl Event {
    pub(super) fn parse(line: &[u8]) -> Result<Self, Fault> {
        let whole_error = match serde_json::from_slice(line) {
            Ok(event) => return Ok(event),
            Err(error) => error,
        };
        // serde gives only the column of a wrong value, so each member is tried alone.
        let members: Map<String, Value> = serde_json::from_slice(line).unwrap_or_default();
        for (member, value) in members {
            let alone = Map::from_iter([(member.clone(), value.clone())]);
            if let Err(error) = Self::deserialize(Value::Object(alone)) {
                let explanation = format!("which is not valid ({error}); it is left out");
                return Err(Fault::of_member(&member, value, &explanation));
            }
        }
        Err(Fault::of_line(&format!("{whole_error}; it is left out")))
    }

    /// Returns the times that the event's type has, each with the name of its member.
    fn times(&self) -> Vec<(&'static str, u64)> {
        if !matches!(self.kind, EventKind::Kernel | EventKind::Copy) {
            return vec![("ns", self.ns)];
        }
        let mut times = vec![("start_ns", self.start_ns), ("end_ns", self.end_ns)];
        times.extend(self.launched_ns.map(|ns| ("launched_ns", ns)));
        times
    }

    /// Fails for an event that cannot be recorded.
    pub(super) fn check(&self, now_ns: u64) -> Result<(), Fault> {
        if self.kind == EventKind::Missing {
            return Err(Fault::of_member("type", "missing", "so it is left out"));
        }
        for (member, ns) in self.times() {
            if ns > now_ns + CLOCK_TOLERANCE_NS {
                let explanation = "which is in the future, so it is left out; give nanoseconds of \
                    CLOCK_BOOTTIME, and not of the wall clock";
                return Err(Fault::of_member(member, ns, explanation));
            }
        }
        if self.end_ns < self.start_ns {
            let explanation = "which is before its \"start_ns\"; it is left out";
            return Err(Fault::of_member("end_ns", self.end_ns, explanation));
        }
        if let Some(bytes) = self.bytes.filter(|&bytes| bytes > MAX_STORED) {
            return Err(Fault::of_member(
                "bytes",
                bytes,
                "which is too large; it is left out",
            ));
        }
        Ok(())
    }

    /// Objects to a time from long before the recording. Such an event is kept, since its length
    /// may still be right.
    pub(super) fn doubt(&self, started_ns: u64) -> Option<Fault> {
        let is_early = |&(_, ns): &(&str, u64)| ns.saturating_add(CLOCK_TOLERANCE_NS) < started_ns;
        let (member, ns) = self.times().into_iter().find(is_early)?;
        let explanation = "which is long before the recording began, so it does not line up with \
            the counters; give nanoseconds of CLOCK_BOOTTIME";
        Some(Fault::of_member(member, ns, explanation))
    }

    pub(super) fn thread(&self) -> ThreadId {
        ThreadId {
            pid: self.pid,
            tid: self.tid,
        }
    }

    pub(super) fn range(&self) -> RangeId {
        RangeId {
            pid: self.pid,
            id: self.range_id,
        }
    }

    /// Returns a scope that starts and ends at this event.
    pub(super) fn to_scope(&self, profile: &mut Profile) -> Scope {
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
pub(super) struct ThreadId {
    pid: u32,
    tid: u32,
}

/// Names a scope of a whole process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RangeId {
    pid: u32,
    id: u64,
}
