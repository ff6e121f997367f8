//! Finds what the host was doing during a gap.
//!
//! Many calls are open at once, from `main` down. The one that tells the most is the innermost that
//! still accounts for half of the gap. Its calls may be many, such as 500 of `hipMalloc`, so the
//! calls of each name are added up.

use std::ops::Range;

use foldhash::HashMap;
use gpmu_profile::Name;

use crate::math::percent;
use crate::schedule::{CallId, Schedule};

/// What the host was doing. Each part is missing if nothing that was traced covers enough.
#[derive(Default)]
pub(super) struct HostActivity {
    pub(super) function: Option<String>,
    pub(super) function_percent: Option<f64>,
    pub(super) scope: Option<String>,
}

/// How much of a gap the calls or the scopes of one name cover.
#[derive(Clone, Copy)]
struct Cover {
    ns: u64,
    until_ns: u64,
    /// The length of the shortest of them. Of two names that cover the same, the inner has less.
    shortest_ns: u64,
}

/// The covers of one gap.
struct Covers<'a> {
    gap: &'a Range<u64>,
    of_name: HashMap<Name, Cover>,
}

impl<'a> Covers<'a> {
    fn new(gap: &'a Range<u64>) -> Self {
        Self {
            gap,
            of_name: HashMap::default(),
        }
    }

    /// The spans of one name must come in order of start.
    fn add(&mut self, name: Name, span: Range<u64>) {
        if span.end <= self.gap.start || span.start >= self.gap.end {
            return;
        }
        let cover = self.of_name.entry(name).or_insert(Cover {
            ns: 0,
            until_ns: self.gap.start,
            shortest_ns: u64::MAX,
        });
        let end_ns = span.end.min(self.gap.end);
        cover.ns += end_ns.saturating_sub(span.start.max(cover.until_ns));
        cover.until_ns = cover.until_ns.max(end_ns);
        cover.shortest_ns = cover.shortest_ns.min(span.end - span.start);
    }

    fn add_calls(&mut self, schedule: &Schedule<'_>, calls: &[CallId]) {
        let host = &schedule.host;
        let begun = calls.partition_point(|&id| host.call(id).start_ns < self.gap.end);
        for &id in &calls[..begun] {
            let call = host.call(id);
            if call.end_ns > self.gap.start {
                self.add(host.function(id).name, call.start_ns..call.end_ns);
            }
        }
    }

    /// Returns the innermost name that covers half of the gap, and the time that it covers.
    fn innermost(self) -> Option<(Name, u64)> {
        let half_ns = (self.gap.end - self.gap.start).div_ceil(2);
        let covers = self.of_name.into_iter();
        let enough = covers.filter(|(_, cover)| cover.ns >= half_ns);
        let least = enough.min_by_key(|&(name, cover)| (cover.ns, cover.shortest_ns, name));
        least.map(|(name, cover)| (name, cover.ns))
    }
}

/// `tid` is the thread that launched the work which ended the gap.
pub(super) fn activity_in(schedule: &Schedule<'_>, gap: &Range<u64>, tid: u32) -> HostActivity {
    let names = &schedule.profile.names;
    let mut activity = HostActivity::default();
    if let Some((name, ns)) = function_in(schedule, gap, tid) {
        activity.function = Some(without_folders(names.get(name)).into());
        activity.function_percent = percent(ns as f64, (gap.end - gap.start) as f64);
    }
    activity.scope = scope_in(schedule, gap, tid).map(|name| names.get(name).into());
    activity
}

/// Shortens the name of a Python function, such as `/opt/lib/triton/jit.py(12): run`, to its file
/// and that file's folder.
fn without_folders(function: &str) -> &str {
    let path = function.split_once(".py(").map_or("", |(path, _)| path);
    match path.rmatch_indices('/').nth(1) {
        Some((slash, _)) => &function[slash + 1..],
        None => function,
    }
}

/// Looks at the launching thread, and then at the other threads of its process. Of those it leaves
/// out Python's functions, since a thread that only sleeps would cover every gap.
fn function_in(schedule: &Schedule<'_>, gap: &Range<u64>, tid: u32) -> Option<(Name, u64)> {
    let host = &schedule.host;
    let mut covers = Covers::new(gap);
    covers.add_calls(schedule, host.native_calls(tid));
    covers.add_calls(schedule, host.python_calls(tid));
    if let Some(found) = covers.innermost() {
        return Some(found);
    }
    let pid = host.process_of(tid)?;
    let is_sibling = |&other: &u32| other != tid && host.process_of(other) == Some(pid);
    let of_siblings = host.threads().filter(is_sibling).filter_map(|other| {
        let mut covers = Covers::new(gap);
        covers.add_calls(schedule, host.native_calls(other));
        covers.innermost()
    });
    of_siblings.min_by_key(|&(name, ns)| (ns, name))
}

fn scope_in(schedule: &Schedule<'_>, gap: &Range<u64>, tid: u32) -> Option<Name> {
    let pid = schedule.host.process_of(tid);
    let mut scopes = Vec::new();
    for scope in &schedule.profile.scopes {
        let overlaps = scope.start_ns < gap.end && gap.start < scope.end_ns;
        // A label says what the GPU was in the middle of, and not what the host was doing.
        if overlaps && !scope.is_label() && (scope.tid == tid || pid == Some(scope.pid)) {
            scopes.push(scope);
        }
    }
    scopes.sort_by_key(|scope| scope.start_ns);
    let mut covers = Covers::new(gap);
    for scope in scopes {
        covers.add(scope.name, scope.start_ns..scope.end_ns);
    }
    covers.innermost().map(|(name, _)| name)
}
