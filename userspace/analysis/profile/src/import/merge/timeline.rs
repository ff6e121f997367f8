//! Putting executions on the one clock of a profile.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gpmu_text::duration;

use super::Columns;
use super::executions::Execution;
use super::machines::Machines;
use crate::import::part::Writer;
use crate::{Launch, Profile};

/// Files with a longer gap between them are of different runs.
const LONGEST_GAP_NS: u64 = 60_000_000_000;
/// Linux has no pid of more bits.
const PID_BITS: u32 = 22;

/// Moves all times of an execution, so that `from` becomes `to`.
fn shift(events: &mut Profile, from: u64, to: u64) {
    if from == to {
        return;
    }
    let by = i128::from(to) - i128::from(from);
    let shift = |ns: &mut u64| *ns = (i128::from(*ns) + by).clamp(1, i64::MAX.into()) as u64;
    for dispatch in events
        .dispatches
        .iter_mut()
        .filter(|dispatch| dispatch.end_ns != 0)
    {
        shift(&mut dispatch.start_ns);
        shift(&mut dispatch.end_ns);
    }
    for ns in events.launched_ns.iter_mut().filter(|ns| **ns != 0) {
        shift(ns);
    }
    for scope in &mut events.scopes {
        shift(&mut scope.start_ns);
        shift(&mut scope.end_ns);
    }
    for transfer in &mut events.transfers {
        shift(&mut transfer.start_ns);
        shift(&mut transfer.end_ns);
    }
}

/// Leaves out the scopes and copies of replays, which repeat those of the first pass at other times.
fn drop_replayed_events(executions: &mut [Execution], whole: &mut Profile) {
    let has_kernels =
        |execution: &&Execution| !execution.is_replay && !execution.events.dispatches.is_empty();
    let originals: BTreeSet<Writer> = executions
        .iter()
        .filter(has_kernels)
        .map(|one| one.writer.clone())
        .collect();
    let replays: BTreeSet<Writer> = executions
        .iter()
        .filter(|one| one.is_replay)
        .map(|one| one.writer.clone())
        .collect();
    let mut lost = None;
    for execution in executions.iter_mut() {
        if execution.is_replay
            || (replays.contains(&execution.writer) && !originals.contains(&execution.writer))
        {
            if !execution.events.scopes.is_empty() {
                lost = Some(execution.shown.clone());
            }
            execution.events.scopes.clear();
            execution.events.transfers.clear();
        }
    }
    if let Some(file) = lost.filter(|_| {
        executions
            .iter()
            .all(|execution| execution.events.scopes.is_empty())
    }) {
        whole.problem(format!(
            "{}: its scopes are left out, as the times come from another pass; trace markers in every pass",
            file.display()
        ));
    }
}

/// Lays the runs of one host end to end, from `origin` on or else from the start of the first.
fn close_gaps(
    executions: &mut [&mut Execution],
    origin: Option<u64>,
    whole: &mut Profile,
) -> Option<u64> {
    // What is left of a replay comes last, since it has no place in the first pass.
    executions.sort_by_cached_key(|execution| (execution.is_replay, execution.events.span_ns()));
    let mut first = None;
    // The start of the run in hand before and after its move, and its end so far before the move.
    let mut from = 0;
    let mut to = 0;
    let mut reached = 0;
    for execution in executions {
        let Some((start, end)) = execution.events.span_ns() else {
            continue;
        };
        let gap_ns = start.saturating_sub(reached);
        let file = execution.shown.display();
        if first.is_none() {
            from = start;
            to = origin.unwrap_or(start);
            first = Some(to);
        } else if execution.is_replay || gap_ns > LONGEST_GAP_NS {
            whole.problem(if execution.is_replay {
                let count = execution.events.dispatches.len();
                format!(
                    "{file}: {count} of its dispatches are in no other pass, and were put after the others"
                )
            } else {
                format!("{file} is of another run, {} later; the runs were laid end to end", duration(gap_ns))
            });
            to = (reached - from).saturating_add(to);
            from = start;
            reached = start;
        }
        reached = reached.max(end);
        shift(&mut execution.events, from, to);
    }
    first
}

/// Gives the processes and threads of a host numbers of their own, if an earlier host has the same.
fn separate_threads(
    executions: &mut [&mut Execution],
    host_number: u32,
    taken: &mut BTreeSet<u32>,
) {
    let mut own = BTreeSet::new();
    for execution in executions.iter() {
        own.extend(
            execution
                .events
                .launches
                .iter()
                .flat_map(|launch| [launch.pid, launch.tid]),
        );
        own.extend(
            execution
                .events
                .scopes
                .iter()
                .flat_map(|scope| [scope.pid, scope.tid]),
        );
    }
    own.remove(&0);
    if own.is_disjoint(taken) {
        taken.append(&mut own);
        return;
    }
    let renumber = |id: &mut u32| {
        *id = if *id == 0 {
            0
        } else {
            id.wrapping_add(host_number << PID_BITS)
        }
    };
    for execution in executions {
        for launch in &mut execution.events.launches {
            renumber(&mut launch.pid);
            renumber(&mut launch.tid);
        }
        for scope in &mut execution.events.scopes {
            renumber(&mut scope.pid);
            renumber(&mut scope.tid);
        }
    }
}

/// Moves the times of other runs and of other hosts, whose clocks count from their own boot.
pub(super) fn align(executions: &mut [Execution], whole: &mut Profile) {
    if executions.len() < 2 {
        return;
    }
    drop_replayed_events(executions, whole);
    let mut hosts: BTreeMap<String, Vec<&mut Execution>> = BTreeMap::new();
    for execution in executions
        .iter_mut()
        .filter(|execution| execution.events.span_ns().is_some())
    {
        hosts
            .entry(execution.host.clone())
            .or_default()
            .push(execution);
    }
    let mut origin = None;
    let mut taken = BTreeSet::new();
    for (number, executions) in (0..).zip(hosts.values_mut()) {
        origin = close_gaps(executions, origin, whole).or(origin);
        separate_threads(executions, number, &mut taken);
    }
    if hosts.len() > 1 {
        whole.problem(format!(
            "the input comes from {} hosts, each with a clock of its own; they are shown as if they started together",
            hosts.len()
        ));
    }
}

/// For each launch of an execution, whether a dispatch still has it.
fn used_launches(execution: &Execution) -> Vec<bool> {
    let mut is_used = vec![false; execution.events.launches.len()];
    let mut unused = is_used.len();
    for dispatch in &execution.events.dispatches {
        let is_used = &mut is_used[dispatch.launch as usize];
        unused -= usize::from(!*is_used);
        *is_used = true;
        if unused == 0 {
            break;
        }
    }
    is_used
}

/// Moves the events and counts of all executions into the profile.
pub(super) fn publish(
    executions: Vec<Execution>,
    machines: &Machines,
    columns: &Columns,
    whole: &mut Profile,
) {
    let is_used: Vec<Vec<bool>> = executions.iter().map(used_launches).collect();
    let mut used_gpus = BTreeSet::new();
    for (execution, is_used) in executions.iter().zip(&is_used) {
        let launches = execution.events.launches.iter().zip(is_used);
        used_gpus.extend(
            launches
                .filter(|(_, is_used)| **is_used)
                .map(|(launch, _)| launch.gpu),
        );
    }
    let gpus = machines.publish(&used_gpus, whole);

    for (execution, is_used) in executions.into_iter().zip(is_used) {
        let Execution {
            mut events,
            readings,
            ..
        } = execution;
        let mut launches = vec![0; events.launches.len()];
        for (index, launch) in events
            .launches
            .iter()
            .enumerate()
            .filter(|(index, _)| is_used[*index])
        {
            launches[index] = whole.add_launch(Launch {
                gpu: gpus[usize::from(launch.gpu)],
                ..*launch
            });
        }
        let are_renumbered = (0..).zip(&launches).any(|(old, &new)| old != new);
        if are_renumbered {
            for dispatch in &mut events.dispatches {
                dispatch.launch = launches[dispatch.launch as usize];
            }
        }
        let first = whole.dispatches.len();
        if !events.launched_ns.is_empty() {
            whole.launched_ns.resize(first, 0);
            whole.launched_ns.append(&mut events.launched_ns);
        }
        if first == 0 {
            // Taking the list saves a copy of it, which can be gigabytes.
            whole.dispatches = events.dispatches;
        } else {
            whole.dispatches.append(&mut events.dispatches);
        }
        for (index, readings) in readings.into_iter().enumerate() {
            columns.publish(whole, (first + index) as u32, readings);
        }
        whole.scopes.append(&mut events.scopes);
        whole.transfers.append(&mut events.transfers);
    }

    // Several formats of one run repeat these.
    whole
        .scopes
        .sort_by_key(|scope| (scope.start_ns, scope.end_ns, scope.tid, scope.name));
    whole.scopes.dedup();
    whole.transfers.sort_by_key(|copy| {
        (
            copy.start_ns,
            copy.end_ns,
            copy.direction,
            Reverse(copy.bytes),
        )
    });
    whole
        .transfers
        .dedup_by_key(|copy| (copy.start_ns, copy.end_ns, copy.direction));
}
