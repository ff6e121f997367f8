//! Puts the executions of an input on the one clock of a profile.
//!
//! The processes of one run keep their times. A run that came long after the one before it is moved
//! up to that one's end. Each host's clock counts from its own boot, so all hosts are moved to
//! start when the first one does.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_text::duration;

use super::execution::Execution;
use crate::import::producer::Producer;
use crate::model::{MAX_NS, Span};
use crate::profile::Profile;

/// Executions with a longer gap between them are of different runs.
const MAX_GAP_NS: u64 = 60_000_000_000;
/// Linux has no pid of more bits, so the bits above are free to tell hosts apart.
const PID_BITS: u32 = 22;

/// Moves the times of other runs and of other hosts. Warnings go to `profile`.
pub(super) fn align(executions: &mut [Execution], profile: &mut Profile) {
    if executions.len() < 2 {
        return;
    }
    drop_replayed_events(executions, profile);

    let mut by_host: BTreeMap<String, Vec<TimedExecution<'_>>> = BTreeMap::new();
    for execution in executions {
        if let Some(span) = execution.events.span() {
            let of_host = by_host.entry(execution.host.clone()).or_default();
            of_host.push(TimedExecution { execution, span });
        }
    }
    let mut origin_ns = None;
    let mut taken = TakenIds::default();
    for executions in by_host.values_mut() {
        // What is left of a replay comes last, since it has no place in the first pass.
        executions.sort_by_key(|timed| (timed.execution.is_replay, timed.span));
        let origin_ns = *origin_ns.get_or_insert(executions[0].span.start_ns);
        lay_end_to_end(executions, origin_ns, profile);
        // The ranks of a job may be on several machines, although their files name none.
        executions.sort_by_key(|timed| timed.execution.rank);
        for of_rank in executions.chunk_by_mut(|a, b| a.execution.rank == b.execution.rank) {
            taken.separate_threads(of_rank);
        }
    }
    if by_host.len() > 1 {
        profile.problem(format!(
            "the input comes from {} hosts, each with a clock of its own; they are shown as if \
             they started together",
            by_host.len()
        ));
    }
}

/// An execution, with the time that it covered before it was moved.
struct TimedExecution<'a> {
    execution: &'a mut Execution,
    span: Span,
}

/// Leaves out the scopes, copies and calls of replays, which repeat those of the first pass at
/// other times.
fn drop_replayed_events(executions: &mut [Execution], profile: &mut Profile) {
    let replaying = processes_that_only_replay(executions);
    let mut warning = None;
    for execution in executions.iter_mut() {
        if !execution.is_replay && !replaying.contains(&execution.producer) {
            continue;
        }
        if !execution.events.scopes.is_empty() {
            warning = Some(execution.warning(
                "its scopes are left out, as the times come from another pass; trace markers in \
                 every pass",
            ));
        }
        execution.events.scopes.clear();
        execution.events.take_copies();
        execution.events.calls.clear();
    }
    let has_scopes = |execution: &Execution| !execution.events.scopes.is_empty();
    if !executions.iter().any(has_scopes) {
        profile.add_problems(warning);
    }
}

/// Returns the processes all of whose dispatches are replays. Their scopes and copies may be in
/// files, and so in executions, of their own.
fn processes_that_only_replay(executions: &[Execution]) -> BTreeSet<Producer> {
    let mut producers = BTreeSet::new();
    for replay in executions.iter().filter(|execution| execution.is_replay) {
        producers.insert(replay.producer.clone());
    }
    for execution in executions {
        if !execution.is_replay && !execution.events.dispatches.is_empty() {
            producers.remove(&execution.producer);
        }
    }
    producers
}

/// Lays the runs of one host end to end from `origin_ns` on. The executions are in order of time.
fn lay_end_to_end(executions: &mut [TimedExecution<'_>], origin_ns: u64, profile: &mut Profile) {
    // The current run as its files have it, and the time to which its start is moved.
    let mut run = executions[0].span;
    let mut new_start_ns = origin_ns;
    for (index, TimedExecution { execution, span }) in executions.iter_mut().enumerate() {
        let gap_ns = span.start_ns.saturating_sub(run.end_ns);
        if index > 0 && (execution.is_replay || gap_ns > MAX_GAP_NS) {
            profile.problem(warning_of_move(execution, gap_ns));
            new_start_ns = new_start_ns.saturating_add(run.end_ns - run.start_ns);
            run = *span;
        }
        run.end_ns = run.end_ns.max(span.end_ns);
        shift(&mut execution.events, run.start_ns, new_start_ns);
    }
}

fn warning_of_move(execution: &Execution, gap_ns: u64) -> String {
    if execution.is_replay {
        let count = execution.events.dispatches.len();
        return execution.warning(format_args!(
            "{count} of its dispatches are in no other pass, and were put after the others"
        ));
    }
    format!(
        "{} is of another run, {} later; the runs were laid end to end",
        execution.display_path.display(),
        duration(gap_ns)
    )
}

/// Moves all known times of an execution, so that `from_ns` becomes `to_ns`.
fn shift(events: &mut Profile, from_ns: u64, to_ns: u64) {
    if from_ns == to_ns {
        return;
    }
    let offset = i128::from(to_ns) - i128::from(from_ns);
    // A time must not become 0, which means unknown.
    let shift = |ns: &mut u64| *ns = (i128::from(*ns) + offset).clamp(1, MAX_NS.into()) as u64;
    for dispatch in &mut events.dispatches {
        if dispatch.end_ns != 0 {
            shift(&mut dispatch.start_ns);
            shift(&mut dispatch.end_ns);
        }
    }
    for ns in events.launched_ns.iter_mut().filter(|ns| **ns != 0) {
        shift(ns);
    }
    for scope in &mut events.scopes {
        shift(&mut scope.start_ns);
        shift(&mut scope.end_ns);
    }
    for copy in &mut events.transfers {
        shift(&mut copy.start_ns);
        shift(&mut copy.end_ns);
    }
    for origin in &mut events.copy_origins {
        if let Some(ns) = &mut origin.launched_ns {
            shift(ns);
        }
    }
    for call in &mut events.calls {
        shift(&mut call.start_ns);
        shift(&mut call.end_ns);
    }
}

/// The pids and tids of the hosts or ranks that have been laid out.
#[derive(Default)]
struct TakenIds {
    ids: BTreeSet<u32>,
    owners: u32,
}

impl TakenIds {
    /// Gives the processes and threads of a host or a rank new ids, if an earlier one has taken any
    /// of theirs.
    fn separate_threads(&mut self, executions: &mut [TimedExecution<'_>]) {
        let owner = self.owners;
        self.owners += 1;
        let mut ids = BTreeSet::new();
        for timed in executions.iter_mut() {
            ids.extend(known_ids(&mut timed.execution.events).map(|id| *id));
        }
        if ids.is_disjoint(&self.ids) {
            self.ids.append(&mut ids);
            return;
        }
        for timed in executions {
            for id in known_ids(&mut timed.execution.events) {
                *id = id.wrapping_add(owner << PID_BITS);
            }
        }
    }
}

/// Returns each pid and tid of the events, but for those that are unknown.
fn known_ids(events: &mut Profile) -> impl Iterator<Item = &mut u32> {
    let launches = events.launches.iter_mut();
    let of_launches = launches.flat_map(|launch| [&mut launch.pid, &mut launch.tid]);
    let scopes = events.scopes.iter_mut();
    let of_scopes = scopes.flat_map(|scope| [&mut scope.pid, &mut scope.tid]);
    let functions = events.functions.iter_mut();
    let of_functions = functions.flat_map(|function| [&mut function.pid, &mut function.tid]);
    let of_copies = events.copy_origins.iter_mut().map(|origin| &mut origin.tid);
    let all = of_launches.chain(of_scopes).chain(of_functions);
    all.chain(of_copies).filter(|id| **id != 0)
}
