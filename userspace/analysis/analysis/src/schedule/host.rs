//! The calls of the host, nested thread by thread.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use gpmu_profile::{Api, Call, HostFunction, Profile};

/// The search for the calls around a call ends at this depth, which bounds its time on any input.
const MAX_DEPTH: usize = 256;
/// Stands for the parent of a call that no other contains.
const NO_PARENT: u32 = u32::MAX;

/// PyTorch lists this between some operators and their launches. It names nothing.
const PASS_THROUGH_OPERATOR: &str = "execute";

/// The index of a call among the profile's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(u32);

impl CallId {
    /// Returns the index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The calls of one thread, in order of start. A call comes before those that it contains.
#[derive(Default)]
struct Thread {
    /// The calls of operators and libraries.
    native: Vec<CallId>,
    /// The calls of Python functions. Another tracer timed them, so they may not nest with those.
    python: Vec<CallId>,
    /// The times in which the thread waited for a GPU. None overlaps another.
    waits: Vec<Range<u64>>,
}

/// The calls of a profile, by thread.
pub struct HostCalls<'a> {
    profile: &'a Profile,
    threads: HashMap<u32, Thread>,
    /// The innermost native call around each call.
    parents: Vec<u32>,
    /// The process of each thread whose process is known.
    processes: HashMap<u32, u32>,
}

impl<'a> HostCalls<'a> {
    /// Nests the calls of each thread of a profile.
    pub fn new(profile: &'a Profile) -> Self {
        let mut threads: HashMap<u32, Thread> = HashMap::default();
        for (index, call) in (0..).zip(&profile.calls) {
            let function = profile.function(call);
            let thread = threads.entry(function.tid).or_default();
            match function.api {
                Api::Python => thread.python.push(CallId(index)),
                _ => thread.native.push(CallId(index)),
            }
        }
        let mut host = Self {
            profile,
            threads: HashMap::default(),
            parents: vec![NO_PARENT; profile.calls.len()],
            processes: process_of_each_thread(profile).collect(),
        };
        let functions = profile.functions.iter();
        let blocks = Vec::from_iter(functions.map(|function| waits_for_gpu(profile, function)));
        for thread in threads.values_mut() {
            for calls in [&mut thread.native, &mut thread.python] {
                calls.sort_unstable_by_key(|&id| {
                    let call = host.call(id);
                    (call.start_ns, Reverse(call.end_ns), host.api(id), id.0)
                });
            }
            host.nest(&thread.native);
            thread.waits = host.waits_among(&thread.native, &blocks);
        }
        host.threads = threads;
        host
    }

    /// Gives each call its parent. Rounding may let neighbours overlap a little, so a call is
    /// inside another if its middle is.
    fn nest(&mut self, calls: &[CallId]) {
        let mut open: Vec<CallId> = Vec::new();
        for &id in calls {
            let call = self.call(id);
            let middle_ns = call.start_ns + (call.end_ns - call.start_ns).div_ceil(2);
            while open
                .last()
                .is_some_and(|&outer| self.call(outer).end_ns < middle_ns)
            {
                open.pop();
            }
            if let Some(&CallId(parent)) = open.last() {
                self.parents[id.index()] = parent;
            }
            open.push(id);
        }
    }

    /// `blocks` tells for each of the profile's functions whether it waits for a GPU.
    fn waits_among(&self, calls: &[CallId], blocks: &[bool]) -> Vec<Range<u64>> {
        let mut waits: Vec<Range<u64>> = Vec::new();
        for &id in calls {
            let call = self.call(id);
            if !blocks[call.function as usize] {
                continue;
            }
            match waits.last_mut() {
                Some(last) if call.start_ns < last.end => last.end = last.end.max(call.end_ns),
                _ => waits.push(call.start_ns..call.end_ns),
            }
        }
        waits
    }

    pub(crate) fn call(&self, id: CallId) -> &'a Call {
        &self.profile.calls[id.index()]
    }

    /// Returns the function of a call.
    pub fn function(&self, id: CallId) -> &'a HostFunction {
        self.profile.function(self.call(id))
    }

    fn api(&self, id: CallId) -> Api {
        self.function(id).api
    }

    pub(crate) fn name(&self, id: CallId) -> &'a str {
        self.profile.names.get(self.function(id).name)
    }

    /// Returns a call and the calls around it, the innermost first.
    pub(crate) fn ancestry(&self, id: CallId) -> impl Iterator<Item = CallId> + '_ {
        let parent_of = |id: &CallId| match self.parents[id.index()] {
            NO_PARENT => None,
            parent => Some(CallId(parent)),
        };
        std::iter::successors(Some(id), parent_of).take(MAX_DEPTH)
    }

    /// Returns the call with which a thread launched a kernel or a copy at this time. If HIP's
    /// call was traced and also HSA's within it, that is HIP's.
    pub fn launching_call(&self, tid: u32, launched_ns: u64) -> Option<CallId> {
        let calls = &self.threads.get(&tid)?.native;
        let begun = calls.partition_point(|&id| self.call(id).start_ns <= launched_ns);
        // A coarse clock lets several calls begin at once. A brief query is then not the launch.
        let latest_first = calls[..begun].iter().rev().copied().take(MAX_DEPTH);
        let simultaneous = latest_first.take_while(|&id| self.call(id).start_ns == launched_ns);
        let of_runtime = simultaneous.filter(|&id| self.api(id) >= Api::Hip);
        let innermost = of_runtime.last().or_else(|| {
            let mut around = self.ancestry(*calls[..begun].last()?);
            around.find(|&id| self.call(id).end_ns >= launched_ns)
        })?;
        let of_hip = self
            .ancestry(innermost)
            .filter(|&id| self.api(id) == Api::Hip);
        Some(of_hip.last().unwrap_or(innermost))
    }

    /// Returns the innermost operator around a launch, or else the call of RCCL around it.
    pub fn operator_around(&self, launch: CallId) -> Option<CallId> {
        let is_operator =
            |&id: &CallId| self.api(id) == Api::Operator && self.name(id) != PASS_THROUGH_OPERATOR;
        let operator = self.ancestry(launch).find(is_operator);
        operator.or_else(|| self.ancestry(launch).find(|&id| self.api(id) == Api::Rccl))
    }

    /// Returns the calls of a thread that are not Python's, in order of start.
    pub(crate) fn native_calls(&self, tid: u32) -> &[CallId] {
        self.threads.get(&tid).map_or(&[], |thread| &thread.native)
    }

    pub(crate) fn python_calls(&self, tid: u32) -> &[CallId] {
        self.threads.get(&tid).map_or(&[], |thread| &thread.python)
    }

    /// Returns the times in which a thread waited for a GPU, in order.
    pub(crate) fn waits(&self, tid: u32) -> &[Range<u64>] {
        self.threads.get(&tid).map_or(&[], |thread| &thread.waits)
    }

    pub(crate) fn threads(&self) -> impl Iterator<Item = u32> + '_ {
        self.threads.keys().copied()
    }

    pub(crate) fn process_of(&self, tid: u32) -> Option<u32> {
        self.processes.get(&tid).copied()
    }
}

/// Whether a function returns only when a GPU has done its earlier work.
fn waits_for_gpu(profile: &Profile, function: &HostFunction) -> bool {
    let name = profile.names.get(function.name);
    match function.api {
        Api::Hip => {
            let is_blocking_copy = name.contains("Memcpy") && !name.contains("Async");
            name.contains("Synchronize") || (is_blocking_copy && !name.contains("Graph"))
        }
        Api::Hsa => name.starts_with("hsa_signal_wait"),
        _ => false,
    }
}

/// Yields the id of a thread with that of its process, once for each event that names both. Some
/// formats give the process only with some kinds of event.
pub fn process_of_each_thread(profile: &Profile) -> impl Iterator<Item = (u32, u32)> {
    let launches = profile.launches.iter();
    let functions = profile.functions.iter();
    let scopes = profile.scopes.iter();
    launches
        .map(|launch| (launch.tid, launch.pid))
        .chain(functions.map(|function| (function.tid, function.pid)))
        .chain(scopes.map(|scope| (scope.tid, scope.pid)))
        .filter(|&(tid, pid)| tid != 0 && pid != 0)
}
