//! Joining passes. A profiler runs a program again for each set of counters, and each run repeats the
//! dispatches of the first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::HashMap;

use super::executions::{Execution, brings_more};
use super::machines::Machines;
use crate::import::part::{Reading, Source};
use crate::{Dispatch, Name, Profile};

/// The search among dispatches that look alike ends after so many, which bounds its time on any input.
pub(super) const MOST_CANDIDATES: usize = 1024;

/// What a replay has in common with the dispatch that it repeats.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    gpu: u16,
    kernel: Name,
    work_items: u64,
    /// Its place in its process. It is left out where the runs differ in what else they launch.
    id: Option<u32>,
}

impl Key {
    fn of(execution: &Execution, dispatch: &Dispatch, by_id: bool) -> Self {
        let launch = execution.events.launch(dispatch);
        let work_items = dispatch
            .grid
            .iter()
            .fold(1u64, |size, &along| size.saturating_mul(along.into()));
        Self {
            gpu: launch.gpu,
            kernel: launch.name,
            work_items,
            id: by_id.then_some(dispatch.id),
        }
    }
}

/// A dispatch of an earlier execution.
#[derive(Clone, Copy)]
struct Original {
    execution: usize,
    dispatch: usize,
}

/// The dispatches that a replay may repeat, in order. One that has been taken leaves its queue.
struct Originals(HashMap<Key, VecDeque<Original>>);

impl Originals {
    fn new(earlier: &[Execution], candidates: &[usize], by_id: bool) -> Self {
        let mut queues: HashMap<Key, VecDeque<Original>> = HashMap::default();
        for &execution in candidates {
            for (dispatch, known) in earlier[execution].events.dispatches.iter().enumerate() {
                let key = Key::of(&earlier[execution], known, by_id);
                queues.entry(key).or_default().push_back(Original {
                    execution,
                    dispatch,
                });
            }
        }
        Self(queues)
    }

    /// The first dispatch with this key to which the readings bring something.
    fn take(&mut self, key: Key, readings: &[Reading], earlier: &[Execution]) -> Option<Original> {
        let queue = self.0.get_mut(&key)?;
        while let Some(original) = queue.pop_front() {
            if brings_more(
                earlier[original.execution].readings_of(original.dispatch),
                readings,
            ) {
                return Some(original);
            }
        }
        None
    }
}

fn gpus_of(execution: &Execution) -> BTreeSet<u16> {
    execution
        .events
        .dispatches
        .iter()
        .map(|dispatch| execution.events.launch(dispatch).gpu)
        .collect()
}

/// Puts first the kernel traces, whose times no counting has disturbed, and then each pass with all its
/// processes, the fullest and earliest pass first.
fn order(executions: &mut [Execution]) {
    let start = |execution: &Execution| {
        execution
            .events
            .span_ns()
            .map_or(u64::MAX, |(start, _)| start)
    };
    let mut passes: BTreeMap<BTreeSet<u32>, (Reverse<usize>, u64)> = BTreeMap::new();
    for execution in executions.iter() {
        let (Reverse(dispatches), first) = passes
            .entry(execution.signature())
            .or_insert((Reverse(0), u64::MAX));
        *dispatches += execution.events.dispatches.len();
        *first = start(execution).min(*first);
    }
    executions.sort_by_cached_key(|execution| {
        let signature = execution.signature();
        let is_supplement = execution.source == Source::Supplement;
        let pass = passes[&signature];
        (
            is_supplement,
            !signature.is_empty(),
            pass,
            signature,
            execution.host.clone(),
            start(execution),
        )
    });
}

/// What is known of an execution that later ones may repeat.
struct Outline {
    gpus: BTreeSet<u16>,
    span: Option<(u64, u64)>,
    signature: BTreeSet<u32>,
}

impl Outline {
    fn of(execution: &Execution) -> Self {
        Self {
            gpus: gpus_of(execution),
            span: execution.events.span_ns(),
            signature: execution.signature(),
        }
    }
}

/// The earlier executions that `replay` may repeat. Processes that ran at the same time are no passes of
/// each other, and neither are two that counted the same.
fn candidates(
    earlier: &[Execution],
    outlines: &[Outline],
    replay: &Execution,
    own: &Outline,
) -> Vec<usize> {
    let may_be_repeated = |&index: &usize| {
        let other = &outlines[index];
        let overlaps = own
            .span
            .zip(other.span)
            .is_some_and(|(ours, theirs)| ours.0 < theirs.1 && theirs.0 < ours.1);
        let is_other_process =
            replay.writer != earlier[index].writer && replay.host == earlier[index].host;
        let is_supplement = replay.source == Source::Supplement;
        let is_misplaced = is_supplement && replay.writer.folder != earlier[index].writer.folder;
        let ran_beside = overlaps && is_other_process;
        !(other.gpus.is_empty() || other.signature == own.signature || ran_beside || is_misplaced)
    };
    let mut candidates: Vec<usize> = (0..earlier.len()).filter(may_be_repeated).collect();
    // A process that wrote both a kernel trace and counters without times is its own best match.
    candidates.sort_by_key(|&index| earlier[index].writer != replay.writer);
    candidates
}

/// The GPUs on which to look for the dispatches that ran on `gpu`, the likeliest first.
fn stand_ins(gpu: u16, used: &BTreeSet<u16>, machines: &Machines) -> Vec<u16> {
    if used.contains(&gpu) {
        return vec![gpu];
    }
    let name = |gpu: u16| &machines.gpus[usize::from(gpu)].gpu.device.name;
    let mut others: Vec<u16> = used
        .iter()
        .copied()
        .filter(|&other| machines.may_stand_in(gpu, other))
        .collect();
    others.sort_by_key(|&other| name(other) != name(gpu));
    others
}

/// Moves the counters of `replay` to the dispatches that it repeats, and leaves it with the others.
fn join_one(
    earlier: &mut [Execution],
    outlines: &[Outline],
    replay: &mut Execution,
    machines: &Machines,
    whole: &mut Profile,
) {
    let own = Outline::of(replay);
    let candidates = candidates(earlier, outlines, replay, &own);
    let used: BTreeSet<u16> = outlines
        .iter()
        .flat_map(|outline| &outline.gpus)
        .copied()
        .collect();
    let stand_ins: BTreeMap<u16, Vec<u16>> = own
        .gpus
        .iter()
        .map(|&gpu| (gpu, stand_ins(gpu, &used, machines)))
        .collect();
    for by_id in [true, false] {
        if replay.events.dispatches.is_empty() {
            break;
        }
        let mut originals = Originals::new(earlier, &candidates, by_id);
        let mut is_left = vec![true; replay.events.dispatches.len()];
        for (index, dispatch) in replay.events.dispatches.iter().enumerate() {
            let key = Key::of(replay, dispatch, by_id);
            let readings = replay.readings_of(index);
            let take = |&gpu: &u16| originals.take(Key { gpu, ..key }, readings, earlier);
            if let Some(original) = stand_ins[&key.gpu].iter().find_map(take) {
                let execution = &mut earlier[original.execution];
                execution.add_readings(original.dispatch, readings);
                execution.add_registers(original.dispatch, replay.events.launch(dispatch));
                is_left[index] = false;
            }
        }
        let joined = is_left.iter().filter(|&&is_left| !is_left).count();
        if joined > 0 && !by_id && replay.source != Source::Supplement {
            whole.problem(format!(
                "{}: its dispatches are numbered unlike those of the other files, so the counters of {joined} \
                 were joined by kernel, size and order",
                replay.shown.display()
            ));
        }
        replay.is_replay |= joined > 0;
        replay.retain(&is_left);
    }
    if replay.source == Source::Supplement {
        replay.retain(&[]);
    }
}

pub(super) fn join(executions: &mut [Execution], machines: &Machines, whole: &mut Profile) {
    if executions.len() < 2 {
        return;
    }
    order(executions);
    let mut outlines = Vec::new();
    for index in 0..executions.len() {
        let (earlier, rest) = executions.split_at_mut(index);
        let execution = &mut rest[0];
        if !execution.readings.is_empty() {
            join_one(earlier, &outlines, execution, machines, whole);
        }
        outlines.push(Outline::of(execution));
    }
}
