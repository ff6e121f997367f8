//! Ties each dispatch and copy to the call that launched it, where the two may be in different
//! files of one process.

use std::collections::BTreeMap;

use crate::import::part::Part;
use crate::import::producer::Producer;
use crate::profile::Profile;

/// A call that may have launched something. These sort by thread and correlation id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct LaunchCall {
    tid: u32,
    correlation: u32,
    start_ns: u64,
}

/// Gives the dispatches and copies their times of launch, and moves the calls of each process to
/// the part that has its dispatches. From then on the calls go wherever those go.
pub(super) fn add_launch_times(parts: &mut [Part]) {
    let mut untied = Vec::from_iter(parts.iter_mut().filter(|part| !part.has_tied_calls));
    let mut by_producer: BTreeMap<Producer, Vec<LaunchCall>> = BTreeMap::new();
    for part in untied.iter().filter(|part| !part.events.calls.is_empty()) {
        let calls = by_producer.entry(part.producer.clone()).or_default();
        calls.extend(part.events.calls.iter().map(|call| LaunchCall {
            tid: part.events.function(call).tid,
            correlation: call.correlation,
            start_ns: call.start_ns,
        }));
    }
    for calls in by_producer.values_mut() {
        calls.sort_unstable();
    }
    for part in &mut untied {
        // A file of calls that was renamed has lost its prefix.
        let renamed = by_producer.get(&part.producer.without_prefix());
        if let Some(calls) = by_producer.get(&part.producer).or(renamed) {
            match_dispatches(&mut part.events, calls);
            match_copies(&mut part.events, calls);
        }
    }
    move_calls_to_dispatches(untied);
}

/// Returns the call that launched what has this thread and correlation id. `calls` are sorted.
///
/// A kernel may have the id of an inner call that was not traced. The call around that one has a
/// lower id, so the last call up to the kernel's id is taken.
fn call_on_thread(calls: &[LaunchCall], tid: u32, correlation: u32) -> Option<LaunchCall> {
    let end = calls.partition_point(|call| (call.tid, call.correlation) <= (tid, correlation));
    calls[..end].last().copied().filter(|call| call.tid == tid)
}

fn match_dispatches(events: &mut Profile, calls: &[LaunchCall]) {
    for index in 0..events.dispatches.len() {
        let dispatch = events.dispatches[index];
        let tid = events.launch(&dispatch).tid;
        let Some(call) = call_on_thread(calls, tid, dispatch.correlation) else {
            continue;
        };
        if call.start_ns <= dispatch.start_ns {
            if events.launched_ns.len() <= index {
                events.launched_ns.resize(index + 1, 0);
            }
            events.launched_ns[index] = call.start_ns;
        }
    }
}

/// The CSV of copies names no thread. Such a copy gets only a call that has exactly its id, unless
/// all calls are of one thread.
fn match_copies(events: &mut Profile, calls: &[LaunchCall]) {
    let only_thread = match calls {
        [first, .., last] if first.tid == last.tid => Some(first.tid),
        _ => None,
    };
    let mut by_id = Vec::new();
    let mut origins = events.copy_origins.iter();
    if only_thread.is_none() && origins.any(|origin| origin.tid == 0) {
        by_id = calls.to_vec();
        by_id.sort_unstable_by_key(|call| call.correlation);
    }
    for (origin, copy) in events.copy_origins.iter_mut().zip(&events.transfers) {
        let tid = Some(origin.tid).filter(|&tid| tid != 0).or(only_thread);
        let call = match tid {
            Some(tid) => call_on_thread(calls, tid, origin.correlation),
            None => {
                let found =
                    by_id.binary_search_by_key(&origin.correlation, |call| call.correlation);
                found.ok().map(|index| by_id[index])
            }
        };
        if let Some(call) = call.filter(|call| call.start_ns <= copy.start_ns) {
            origin.tid = call.tid;
            origin.launched_ns = Some(call.start_ns);
        }
    }
}

fn move_calls_to_dispatches(mut parts: Vec<&mut Part>) {
    // Of the parts of one process, its kernel trace comes first, and then its counters.
    parts.sort_by_cached_key(|part| {
        let lacks_dispatches = part.events.dispatches.is_empty();
        let has_counters = !part.values.is_empty();
        (part.producer.clone(), lacks_dispatches, has_counters)
    });
    for of_process in parts.chunk_by_mut(|a, b| a.producer == b.producer) {
        let Some((first, others)) = of_process.split_first_mut() else {
            continue;
        };
        for other in others {
            if other.events.dispatches.is_empty() {
                first.events.take_calls_of(&mut other.events);
            }
        }
    }
}
