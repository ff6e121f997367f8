//! Warns of dispatches whose end was stamped late.
//!
//! Neighbours on a queue may overlap a little. But the runtime sometimes reads the end of a kernel
//! long after it ended, and the kernel then seems to span many later ones. Its times are kept.

use foldhash::HashMap;
use gpmu_text::duration;

use super::execution::Execution;
use crate::model::Dispatch;
use crate::profile::Profile;

/// Overlaps below this fraction of the kernels' time are not worth a warning.
const MIN_OVERLAP_FRACTION: f64 = 0.05;
/// A dispatch ended late if so many later ones of its queue ran within it.
const MIN_CONTAINED: usize = 2;

pub(super) fn warning_of_late_ends(execution: &Execution) -> Option<String> {
    let events = &execution.events;
    let queues = QueueNumbers::new(events);
    if !has_much_overlap(events, &queues) {
        return None;
    }
    let late = late_dispatches(events, &queues);
    let longest = late.iter().max_by_key(|dispatch| dispatch.duration_ns())?;
    Some(execution.warning(format_args!(
        "dispatch {} lasts {} and spans later ones on its own queue, as {} in all do; their ends \
         may have been stamped late, so totals and means may be too long, while medians hold",
        longest.id,
        duration(longest.duration_ns().unwrap_or(0)),
        late.len()
    )))
}

/// Numbers the queues of an execution from 0.
struct QueueNumbers {
    of_launch: Vec<usize>,
    count: usize,
}

impl QueueNumbers {
    fn new(events: &Profile) -> Self {
        let mut numbers = HashMap::default();
        let mut of_launch = Vec::new();
        for launch in &events.launches {
            let next = numbers.len();
            let queue = (launch.gpu, launch.pid, launch.queue);
            of_launch.push(*numbers.entry(queue).or_insert(next));
        }
        let count = numbers.len();
        Self { of_launch, count }
    }

    #[inline]
    fn of(&self, dispatch: &Dispatch) -> usize {
        self.of_launch[dispatch.launch as usize]
    }
}

/// Whether the dispatches start before the latest end on their queue by more than neighbours do.
/// This needs no sorting, so a trace with no such fault costs only one pass.
fn has_much_overlap(events: &Profile, queues: &QueueNumbers) -> bool {
    let mut latest_ends_ns = vec![0; queues.count];
    let mut overlap_ns = 0.0;
    let mut total_ns = 0.0;
    for dispatch in &events.dispatches {
        let latest_end_ns = &mut latest_ends_ns[queues.of(dispatch)];
        let overlap_end_ns = dispatch.end_ns.min(*latest_end_ns);
        overlap_ns += overlap_end_ns.saturating_sub(dispatch.start_ns) as f64;
        total_ns += dispatch.duration_ns().unwrap_or(0) as f64;
        *latest_end_ns = dispatch.end_ns.max(*latest_end_ns);
    }
    overlap_ns > MIN_OVERLAP_FRACTION * total_ns
}

/// Returns the dispatches that contain the next [`MIN_CONTAINED`] of their queue.
fn late_dispatches<'a>(events: &'a Profile, queues: &QueueNumbers) -> Vec<&'a Dispatch> {
    let dispatches = events.dispatches.iter();
    let mut timed: Vec<&Dispatch> = dispatches.filter(|dispatch| dispatch.end_ns != 0).collect();
    timed.sort_unstable_by_key(|dispatch| (queues.of(dispatch), dispatch.start_ns));
    let mut late = Vec::new();
    for window in timed.windows(1 + MIN_CONTAINED) {
        let outer = window[0];
        let contains_all = window[1..].iter().all(|inner| {
            queues.of(inner) == queues.of(outer)
                && inner.start_ns > outer.start_ns
                && inner.end_ns < outer.end_ns
        });
        if contains_all {
            late.push(outer);
        }
    }
    late
}
