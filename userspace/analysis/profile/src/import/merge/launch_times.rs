//! Finds the time at which the host launched each dispatch, from the API calls of its process.

use std::collections::BTreeMap;

use crate::import::part::{LaunchCall, Part};
use crate::import::producer::Producer;
use crate::profile::Profile;

/// Takes the calls out of the parts, and gives the dispatches of the same process their times.
pub(super) fn add_launch_times(parts: &mut [Part]) {
    let mut by_producer: BTreeMap<Producer, Vec<LaunchCall>> = BTreeMap::new();
    for part in parts.iter_mut().filter(|part| !part.calls.is_empty()) {
        let calls = by_producer.entry(part.producer.clone()).or_default();
        calls.append(&mut part.calls);
    }
    for calls in by_producer.values_mut() {
        calls.sort_unstable();
    }
    for part in parts {
        // A file of calls that was renamed has lost its prefix.
        let renamed = by_producer.get(&part.producer.without_prefix());
        if let Some(calls) = by_producer.get(&part.producer).or(renamed) {
            match_calls(&mut part.events, calls);
        }
    }
}

/// Gives each dispatch the start of the call with its thread and correlation id. `calls` are
/// sorted.
///
/// A kernel may have the id of an inner call that was not traced. The call around that one has a
/// lower id, so the last call up to the kernel's id is taken.
fn match_calls(events: &mut Profile, calls: &[LaunchCall]) {
    for index in 0..events.dispatches.len() {
        let dispatch = events.dispatches[index];
        let tid = events.launch(&dispatch).tid;
        let wanted = (tid, dispatch.correlation);
        let end = calls.partition_point(|call| (call.tid, call.correlation) <= wanted);
        let Some(call) = calls[..end].last() else {
            continue;
        };
        if call.tid == tid && call.start_ns <= dispatch.start_ns {
            if events.launched_ns.len() <= index {
                events.launched_ns.resize(index + 1, 0);
            }
            events.launched_ns[index] = call.start_ns;
        }
    }
}
