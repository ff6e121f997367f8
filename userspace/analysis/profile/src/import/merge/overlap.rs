//! Dispatches whose end was stamped late.
//!
//! Neighbours on a queue may overlap a little. But the runtime sometimes reads the end of a kernel long
//! after it ended, and the kernel then seems to span many later ones.

use foldhash::HashMap;
use gpmu_text::duration;

use super::executions::Execution;
use crate::{Dispatch, Profile};

/// Overlaps below this part of the kernels' time are not worth a warning.
const LEAST_EXCESS: f64 = 0.05;
/// A dispatch ended late if so many later ones of its queue ran within it.
const LEAST_CONTAINED: usize = 2;

/// The number of each launch's queue, counted from 0.
fn queues(events: &Profile) -> Vec<usize> {
    let mut numbers = HashMap::default();
    let number = |launch: &crate::Launch| {
        let next = numbers.len();
        *numbers
            .entry((launch.gpu, launch.pid, launch.queue))
            .or_insert(next)
    };
    events.launches.iter().map(number).collect()
}

/// Whether dispatches start before the latest end on their queue by more than is usual. This needs no sorting.
fn overlap_much(events: &Profile, queues: &[usize]) -> bool {
    let mut reached = vec![0; queues.len()];
    let mut overlap_ns = 0.0;
    let mut total_ns = 0.0;
    for dispatch in &events.dispatches {
        let reached = &mut reached[queues[dispatch.launch as usize]];
        overlap_ns += dispatch
            .end_ns
            .min(*reached)
            .saturating_sub(dispatch.start_ns) as f64;
        total_ns += dispatch.duration_ns().unwrap_or(0) as f64;
        *reached = dispatch.end_ns.max(*reached);
    }
    overlap_ns > LEAST_EXCESS * total_ns
}

pub(super) fn warn_of_late_ends(execution: &Execution, whole: &mut Profile) {
    let events = &execution.events;
    let queues = queues(events);
    if !overlap_much(events, &queues) {
        return;
    }
    let queue = |dispatch: &Dispatch| queues[dispatch.launch as usize];
    let mut timed: Vec<&Dispatch> = events
        .dispatches
        .iter()
        .filter(|dispatch| dispatch.end_ns != 0)
        .collect();
    timed.sort_unstable_by_key(|dispatch| (queue(dispatch), dispatch.start_ns));
    let is_late = |window: &&[&Dispatch]| {
        let first = window[0];
        let is_inside = |later: &&Dispatch| {
            queue(later) == queue(first)
                && later.start_ns > first.start_ns
                && later.end_ns < first.end_ns
        };
        window[1..].iter().all(is_inside)
    };
    let late: Vec<&Dispatch> = timed
        .windows(LEAST_CONTAINED + 1)
        .filter(is_late)
        .map(|window| window[0])
        .collect();
    if let Some(longest) = late.iter().max_by_key(|dispatch| dispatch.duration_ns()) {
        whole.problem(format!(
            "{}: dispatch {} lasts {} and spans later ones on its own queue, as {} in all do; their ends may \
             have been stamped late, so totals and means may be too long, while medians hold",
            execution.shown.display(),
            longest.id,
            duration(longest.duration_ns().unwrap_or(0)),
            late.len()
        ));
    }
}
