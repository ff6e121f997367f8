//! Moves the events and the counters of all executions into the profile.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::counters::CounterColumns;
use super::execution::Execution;
use super::machines::Machines;
use crate::calls::Call;
use crate::model::Launch;
use crate::profile::Profile;

pub(super) fn publish(
    executions: Vec<Execution>,
    machines: &Machines,
    columns: &CounterColumns,
    profile: &mut Profile,
) {
    // The launches and the GPUs of dispatches that were joined to others are left behind.
    let mut used_launches = Vec::new();
    let mut used_gpus = BTreeSet::new();
    for execution in &executions {
        let used = launches_in_use(&execution.events);
        let launches = &execution.events.launches;
        used_gpus.extend(used.iter().map(|&index| launches[index].gpu));
        used_launches.push(used);
    }
    let gpu_indices = machines.add_to_profile(&used_gpus, profile);

    for (mut execution, used) in executions.into_iter().zip(used_launches) {
        move_launches(&mut execution.events, &used, &gpu_indices, profile);
        let first_dispatch = profile.dispatches.len();
        move_events(execution.events, &gpu_indices, profile);
        for (index, values) in execution.values.into_iter().enumerate() {
            columns.add_counts(profile, (first_dispatch + index) as u32, values);
        }
    }
    remove_repeated_scopes(profile);
    remove_repeated_copies(profile);
}

/// Returns the indices of the launches that any dispatch has, in order.
fn launches_in_use(events: &Profile) -> Vec<usize> {
    let mut is_used = vec![false; events.launches.len()];
    let mut not_seen = is_used.len();
    for dispatch in &events.dispatches {
        let is_used = &mut is_used[dispatch.launch as usize];
        if !*is_used {
            *is_used = true;
            not_seen -= 1;
            // In a large trace, this usually happens long before the end.
            if not_seen == 0 {
                break;
            }
        }
    }
    (0..is_used.len()).filter(|&index| is_used[index]).collect()
}

/// Adds the `used` launches of an execution to the profile, and points its dispatches at them.
fn move_launches(
    events: &mut Profile,
    used: &[usize],
    gpu_indices: &[Option<u16>],
    profile: &mut Profile,
) {
    let mut new_indices = vec![0; events.launches.len()];
    let mut are_renumbered = false;
    for &index in used {
        let launch = events.launches[index];
        let gpu = gpu_indices[usize::from(launch.gpu)].unwrap_or_default();
        new_indices[index] = profile.add_launch(Launch { gpu, ..launch });
        are_renumbered |= new_indices[index] as usize != index;
    }
    // A single file keeps its numbers, which saves a pass over its dispatches.
    if are_renumbered {
        for dispatch in &mut events.dispatches {
            dispatch.launch = new_indices[dispatch.launch as usize];
        }
    }
}

fn move_events(mut events: Profile, gpu_indices: &[Option<u16>], profile: &mut Profile) {
    for mut collective in std::mem::take(&mut events.collectives) {
        collective.dispatch += profile.dispatches.len() as u32;
        profile.collectives.push(collective);
    }
    for (copy, mut origin) in events.take_copies() {
        origin.gpu = origin.gpu.and_then(|gpu| gpu_indices[usize::from(gpu)]);
        profile.add_copy(copy, origin);
    }
    if !events.launched_ns.is_empty() {
        profile.launched_ns.resize(profile.dispatches.len(), 0);
        profile.launched_ns.append(&mut events.launched_ns);
    }
    if profile.dispatches.is_empty() {
        // Taking the list saves a copy of it, which can be gigabytes.
        profile.dispatches = events.dispatches;
    } else {
        profile.dispatches.append(&mut events.dispatches);
    }
    profile.scopes.append(&mut events.scopes);
    profile.append_calls(&events.functions, events.calls);
}

/// Sorts the scopes, and keeps each once. Several formats of one run repeat them.
fn remove_repeated_scopes(profile: &mut Profile) {
    let scopes = &mut profile.scopes;
    scopes.sort_by_key(|scope| (scope.start_ns, scope.end_ns, scope.tid, scope.name));
    scopes.dedup();
}

/// Sorts the copies, and keeps each once, with all that any format tells of it.
fn remove_repeated_copies(profile: &mut Profile) {
    let mut copies = profile.take_copies();
    copies.sort_by_key(|(copy, origin)| {
        let with_gpu_first = Reverse(origin.gpu);
        (copy.start_ns, copy.end_ns, copy.direction, with_gpu_first)
    });
    copies.dedup_by(|(repeat, repeat_origin), (first, origin)| {
        let is_repeat = (repeat.start_ns, repeat.end_ns) == (first.start_ns, first.end_ns)
            && repeat.direction == first.direction
            && repeat_origin.gpu.is_none_or(|gpu| origin.gpu == Some(gpu));
        if is_repeat {
            first.bytes = first.bytes.or(repeat.bytes);
            if origin.launched_ns.is_none() {
                origin.tid = repeat_origin.tid;
                origin.launched_ns = repeat_origin.launched_ns;
            }
        }
        is_repeat
    });
    for (copy, origin) in copies {
        profile.add_copy(copy, origin);
    }
}

/// Sorts the calls, and keeps each once.
pub(super) fn remove_repeated_calls(profile: &mut Profile) {
    let functions = &profile.functions;
    // Formats differ in what they call an API, and some do not give the process.
    let identity = |call: &Call| {
        let function = &functions[call.function as usize];
        (call.span(), function.tid, function.name)
    };
    profile.calls.sort_unstable_by_key(identity);
    profile.calls.dedup_by_key(|call| identity(call));
}
