//! Joins passes. A profiler runs a program again for each set of counters, and each of those
//! replays repeats the dispatches of the first run.
//!
//! A replayed dispatch is matched with an original that has the same GPU, kernel, grid size and id.
//! If a replay launched something extra, its ids have shifted, so what is left is then matched in
//! order, without the id:
//!
//! ```text
//! first pass   1 init   2 gemm   3 gemm
//! replay       1 init   2 tune   3 gemm   4 gemm
//! ```
//!
//! By id, the replay's 1 and 3 go to 1 and 3. In order, its 4 then goes to 2, the first `gemm` that
//! still lacks its counters. `tune` matches nothing, and stays in the replay.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::HashMap;

use super::execution::Execution;
use super::machines::Machines;
use crate::import::part::{CounterValue, Source};
use crate::model::{Name, Span};
use crate::profile::Profile;

/// Moves the counters of each replay to the dispatches that it repeats. Warnings go to `profile`.
pub(super) fn join(executions: &mut [Execution], machines: &Machines, profile: &mut Profile) {
    if executions.len() < 2 {
        return;
    }
    sort_originals_first(executions);
    let mut outlines = Vec::new();
    for index in 0..executions.len() {
        let (earlier, rest) = executions.split_at_mut(index);
        let execution = &mut rest[0];
        if !execution.values.is_empty() {
            join_replay(execution, earlier, &outlines, machines, profile);
        }
        outlines.push(Outline::of(execution));
    }
}

/// Orders the passes: the one with the most dispatches first, and of equal ones the earliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PassRank {
    dispatches: Reverse<usize>,
    start_ns: u64,
}

/// Puts first the kernel traces, whose times no counting has disturbed, then each pass with all its
/// processes, and last the supplements.
fn sort_originals_first(executions: &mut [Execution]) {
    let mut ranks: BTreeMap<BTreeSet<u32>, PassRank> = BTreeMap::new();
    for execution in executions.iter() {
        let rank = ranks.entry(execution.counter_set()).or_insert(PassRank {
            dispatches: Reverse(0),
            start_ns: u64::MAX,
        });
        let Reverse(dispatches) = &mut rank.dispatches;
        *dispatches += execution.events.dispatches.len();
        rank.start_ns = rank.start_ns.min(start_ns(execution));
    }
    executions.sort_by_cached_key(|execution| {
        let counters = execution.counter_set();
        let is_supplement = execution.source == Source::Supplement;
        let has_counters = !counters.is_empty();
        let pass = (ranks[&counters], counters);
        let process = (execution.host.clone(), start_ns(execution));
        (is_supplement, has_counters, pass, process)
    });
}

/// Returns the start of an execution. One without times comes last.
fn start_ns(execution: &Execution) -> u64 {
    let span = execution.events.span();
    span.map_or(u64::MAX, |span| span.start_ns)
}

/// The facts that decide whether one execution can be a replay of another.
struct Outline {
    gpus: BTreeSet<u16>,
    span: Option<Span>,
    counter_set: BTreeSet<u32>,
}

impl Outline {
    fn of(execution: &Execution) -> Self {
        let events = &execution.events;
        let dispatches = events.dispatches.iter();
        let gpus = dispatches.map(|dispatch| events.launch(dispatch).gpu);
        Self {
            gpus: gpus.collect(),
            span: events.span(),
            counter_set: execution.counter_set(),
        }
    }

    fn overlaps(&self, other: &Outline) -> bool {
        match (self.span, other.span) {
            (Some(span), Some(other_span)) => span.overlaps(other_span),
            _ => false,
        }
    }
}

/// Moves the counters of `replay` to the dispatches that it repeats, and leaves it with the others.
/// `outlines` are those of the `earlier` executions.
fn join_replay(
    replay: &mut Execution,
    earlier: &mut [Execution],
    outlines: &[Outline],
    machines: &Machines,
    profile: &mut Profile,
) {
    let outline = Outline::of(replay);
    let search = Search {
        executions: possible_originals(replay, &outline, earlier, outlines),
        gpus: gpus_to_search(&outline, outlines, machines),
    };
    let by_id = move_counters(replay, earlier, &search, Matching::ById);
    let by_order = move_counters(replay, earlier, &search, Matching::ByOrder);
    replay.is_replay |= by_id + by_order > 0;

    if replay.source == Source::Supplement {
        // A supplement only adds counters to dispatches that are known.
        replay.retain_dispatches(&[]);
    } else if by_order > 0 {
        profile.problem(replay.warning(format_args!(
            "its dispatches are numbered unlike those of the other files, so the counters of \
             {by_order} were joined by kernel, size and order"
        )));
    }
}

/// Where to look for the originals of a replay's dispatches. Each list has the likeliest first.
struct Search {
    /// Indices of the earlier executions.
    executions: Vec<usize>,
    /// The GPUs to look on, for each GPU of the replay.
    gpus: BTreeMap<u16, Vec<u16>>,
}

/// Returns the indices of the earlier executions that `replay` may repeat.
fn possible_originals(
    replay: &Execution,
    outline: &Outline,
    earlier: &[Execution],
    outlines: &[Outline],
) -> Vec<usize> {
    let mut indices = Vec::new();
    for (index, (other, other_outline)) in earlier.iter().zip(outlines).enumerate() {
        let has_no_dispatches = other_outline.gpus.is_empty();
        // Two processes that counted the same, or that ran at the same time, belong to one pass.
        let counted_the_same = other_outline.counter_set == outline.counter_set;
        let is_other_process = replay.producer != other.producer && replay.host == other.host;
        let ran_alongside = is_other_process && outline.overlaps(other_outline);
        let is_of_other_workload =
            replay.source == Source::Supplement && replay.producer.folder != other.producer.folder;
        if !(has_no_dispatches || counted_the_same || ran_alongside || is_of_other_workload) {
            indices.push(index);
        }
    }
    // A process that wrote both a kernel trace and counters without times is its own best match.
    indices.sort_by_key(|&index| earlier[index].producer != replay.producer);
    indices
}

/// Returns, for each GPU of a replay, the GPUs on which its originals may have run.
fn gpus_to_search(
    replay: &Outline,
    earlier: &[Outline],
    machines: &Machines,
) -> BTreeMap<u16, Vec<u16>> {
    let earlier_gpus = earlier.iter().flat_map(|outline| &outline.gpus);
    let used: BTreeSet<u16> = earlier_gpus.copied().collect();
    let mut searched = BTreeMap::new();
    for &gpu in &replay.gpus {
        let mut candidates = vec![gpu];
        if !used.contains(&gpu) {
            candidates = Vec::from_iter(used.iter().copied());
            candidates.retain(|&other| machines.may_stand_in(gpu, other));
            candidates.sort_by_key(|&other| machines.name(other) != machines.name(gpu));
        }
        searched.insert(gpu, candidates);
    }
    searched
}

/// Moves the counters of the dispatches that match an original, and takes those dispatches out of
/// the replay. Returns their number.
fn move_counters(
    replay: &mut Execution,
    earlier: &mut [Execution],
    search: &Search,
    matching: Matching,
) -> usize {
    let dispatches = replay.events.dispatches.len();
    if dispatches == 0 {
        return 0;
    }
    let mut originals = Originals::new(earlier, &search.executions, matching);
    let mut is_unmatched = vec![true; dispatches];
    for (index, is_unmatched) in is_unmatched.iter_mut().enumerate() {
        let key = MatchKey::new(replay, index, matching);
        let values = replay.values_of(index);
        let take_on = |&gpu: &u16| originals.take(MatchKey { gpu, ..key }, values, earlier);
        if let Some(original) = search.gpus[&key.gpu].iter().find_map(take_on) {
            let execution = &mut earlier[original.execution];
            execution.add_values(original.dispatch, values);
            execution.add_registers(original.dispatch, replay.launch_of(index));
            *is_unmatched = false;
        }
    }
    replay.retain_dispatches(&is_unmatched);
    dispatches - replay.events.dispatches.len()
}

#[derive(Clone, Copy, PartialEq)]
enum Matching {
    ById,
    ByOrder,
}

/// What a replayed dispatch has in common with its original.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct MatchKey {
    gpu: u16,
    kernel: Name,
    /// The size of the whole grid, since some formats do not give its axes.
    work_items: u64,
    /// The dispatch's id, unless the matching is by order.
    id: Option<u32>,
}

impl MatchKey {
    fn new(execution: &Execution, index: usize, matching: Matching) -> Self {
        let dispatch = &execution.events.dispatches[index];
        let launch = execution.events.launch(dispatch);
        let [x, y, z] = dispatch.grid.map(u64::from);
        Self {
            gpu: launch.gpu,
            kernel: launch.name,
            work_items: x.saturating_mul(y).saturating_mul(z),
            id: (matching == Matching::ById).then_some(dispatch.id),
        }
    }
}

/// A dispatch of an earlier execution, by the indices of both.
#[derive(Clone, Copy)]
struct Original {
    execution: usize,
    dispatch: usize,
}

/// The dispatches that a replay may repeat, in order. One that has been taken leaves its queue.
struct Originals(HashMap<MatchKey, VecDeque<Original>>);

impl Originals {
    fn new(earlier: &[Execution], candidates: &[usize], matching: Matching) -> Self {
        let mut queues: HashMap<MatchKey, VecDeque<Original>> = HashMap::default();
        for &execution in candidates {
            for dispatch in 0..earlier[execution].events.dispatches.len() {
                let key = MatchKey::new(&earlier[execution], dispatch, matching);
                queues.entry(key).or_default().push_back(Original {
                    execution,
                    dispatch,
                });
            }
        }
        Self(queues)
    }

    /// Takes the first dispatch with this key that lacks any of the counters of `values`.
    fn take(
        &mut self,
        key: MatchKey,
        values: &[CounterValue],
        earlier: &[Execution],
    ) -> Option<Original> {
        let queue = self.0.get_mut(&key)?;
        while let Some(original) = queue.pop_front() {
            if earlier[original.execution].would_gain(original.dispatch, values) {
                return Some(original);
            }
        }
        None
    }
}
