//! The gaps in which a GPU ran nothing, by their size and by their cause.
//!
//! The cause is read off the launch of the work that ends a gap. If the host had launched that work
//! before the gap began, the GPU waited for something else. If the host launched it later, the
//! question is what the host did until then.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use serde::Serialize;

use super::host_activity::{HostActivity, activity_in};
use crate::math::percent;
use crate::schedule::{GpuWork, LaunchTime, Schedule, Work};

/// Launching a kernel, or waiting for one and launching the next, takes the host less than this.
pub(crate) const LAUNCH_SIZED_NS: u64 = 50_000;
/// In a gap of at least this length, the host does something other than feed the GPU.
const PAUSE_NS: u64 = 100_000_000;
/// Each class of sizes starts at one of these, and ends at the next.
const SIZE_BOUNDS_NS: [u64; 5] = [0, 10_000, LAUNCH_SIZED_NS, 1_000_000, PAUSE_NS];
/// A pause belongs to the start-up if less than one in so many pieces of work came before it.
const START_UP_DIVISOR: usize = 10;

/// The reason why a GPU was idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapCause {
    /// The gap is no longer than a launch takes.
    Launch,
    /// The host had waited for the GPU, and so had launched nothing ahead.
    Synchronisation,
    /// The host was busy with something else, and launched the next work late.
    Host,
    /// The next work had been launched, and waited for an event or for work that the trace lacks.
    Dependency,
    /// The gap is a long pause near the start of the run.
    StartUp,
    /// The gap is long, and the launch of the next work was not traced.
    Unknown,
}

/// Some gaps together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GapSum {
    /// The number of the gaps.
    pub count: u64,
    /// The sum of their lengths.
    pub total_ns: u64,
}

impl GapSum {
    fn add(&mut self, ns: u64) {
        self.count += 1;
        self.total_ns += ns;
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            total_ns: self.total_ns.saturating_add(other.total_ns),
        }
    }
}

/// The gaps of one GPU that are in a class of sizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GapsOfSize {
    /// The name of the GPU.
    pub gpu: String,
    /// The gaps are at least this long.
    pub from_ns: u64,
    /// The gaps are shorter than this, unless the class is the last.
    pub to_ns: Option<u64>,
    /// The gaps.
    pub gaps: GapSum,
    /// Their share of the GPU's span.
    pub span_percent: Option<f64>,
}

/// The gaps of one GPU that have one cause.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GapsOfCause {
    /// The name of the GPU.
    pub gpu: String,
    /// The cause.
    pub cause: GapCause,
    /// The gaps.
    pub gaps: GapSum,
    /// Their share of the GPU's span.
    pub span_percent: Option<f64>,
}

/// One gap, with what the host was doing in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LongGap {
    /// The name of the GPU.
    pub gpu: String,
    /// The start of the gap, counted from the start of the input as `--from` is.
    pub offset_ns: u64,
    /// The length of the gap.
    pub duration_ns: u64,
    /// The reason why the GPU was idle.
    pub cause: GapCause,
    /// The innermost function that the host spent at least half of the gap in.
    pub host_function: Option<String>,
    /// The share of the gap that the host spent in that function.
    pub host_percent: Option<f64>,
    /// The innermost scope that was open for at least half of the gap.
    pub scope: Option<String>,
    /// The kernel or the copy that ended the gap.
    pub next: String,
}

/// A gap of a GPU. Gaps are ordered by their length, and of two equal ones the earlier is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    duration_ns: u64,
    /// The position in the GPU's work of what ends the gap.
    next: Reverse<usize>,
    cause: GapCause,
}

/// What is kept of the gaps of one GPU.
pub(super) struct GpuGaps<'a> {
    gpu: &'a GpuWork,
    sizes: [GapSum; SIZE_BOUNDS_NS.len()],
    causes: BTreeMap<GapCause, GapSum>,
    /// The longest gaps, with the shortest of them on top.
    longest: BinaryHeap<Reverse<Gap>>,
    longest_of_cause: BTreeMap<GapCause, Gap>,
    /// The time from each launch that found the GPU idle to the start of its work.
    pub(super) launch_latencies_ns: Vec<u64>,
}

impl<'a> GpuGaps<'a> {
    /// Goes through the gaps of a GPU, and remembers the `top` longest.
    pub(super) fn find(schedule: &Schedule<'_>, gpu: &'a GpuWork, top: usize) -> Self {
        let mut gaps = Self {
            gpu,
            sizes: Default::default(),
            causes: BTreeMap::new(),
            longest: BinaryHeap::new(),
            longest_of_cause: BTreeMap::new(),
            launch_latencies_ns: Vec::new(),
        };
        let mut busy_until_ns = gpu.work.first().map_or(0, |work| work.start_ns);
        for (position, work) in gpu.work.iter().enumerate() {
            if work.start_ns > busy_until_ns {
                let time = busy_until_ns..work.start_ns;
                if let Some(launch) = schedule.launch_of(work) {
                    if time.contains(&launch.ns) {
                        gaps.launch_latencies_ns.push(time.end - launch.ns);
                    }
                }
                let is_early = position < gpu.work.len() / START_UP_DIVISOR;
                let gap = Gap {
                    duration_ns: time.end - time.start,
                    next: Reverse(position),
                    cause: cause_of(schedule, time, work, is_early),
                };
                gaps.add(gap, top);
            }
            busy_until_ns = busy_until_ns.max(work.end_ns);
        }
        gaps
    }

    fn add(&mut self, gap: Gap, top: usize) {
        let size = SIZE_BOUNDS_NS.partition_point(|&from_ns| from_ns <= gap.duration_ns) - 1;
        self.sizes[size].add(gap.duration_ns);
        self.causes
            .entry(gap.cause)
            .or_default()
            .add(gap.duration_ns);
        let longest = self.longest_of_cause.entry(gap.cause).or_insert(gap);
        *longest = gap.max(*longest);
        if self.longest.len() < top {
            self.longest.push(Reverse(gap));
        } else if let Some(mut shortest) = self.longest.peek_mut() {
            *shortest = Reverse(gap.max(shortest.0));
        }
    }

    pub(super) fn by_size(&self, gpu: &str, span_ns: u64) -> Vec<GapsOfSize> {
        let mut rows = Vec::new();
        for (size, &gaps) in self.sizes.iter().enumerate() {
            if gaps.count > 0 {
                rows.push(GapsOfSize {
                    gpu: gpu.into(),
                    from_ns: SIZE_BOUNDS_NS[size],
                    to_ns: SIZE_BOUNDS_NS.get(size + 1).copied(),
                    gaps,
                    span_percent: percent(gaps.total_ns as f64, span_ns as f64),
                });
            }
        }
        rows
    }

    pub(super) fn by_cause(&self, gpu: &str, span_ns: u64) -> Vec<GapsOfCause> {
        let rows = self.causes.iter().map(|(&cause, &gaps)| GapsOfCause {
            gpu: gpu.into(),
            cause,
            gaps,
            span_percent: percent(gaps.total_ns as f64, span_ns as f64),
        });
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| Reverse(row.gaps.total_ns));
        rows
    }
}

/// `next` is the work that ends the gap, and `is_early` whether little work came before.
fn cause_of(schedule: &Schedule<'_>, gap: Range<u64>, next: &Work, is_early: bool) -> GapCause {
    let duration_ns = gap.end - gap.start;
    let is_launch_sized = duration_ns < LAUNCH_SIZED_NS;
    let was_submitted_early = |launch: LaunchTime| {
        let call = schedule.call_of(next).map(|id| schedule.host.call(id));
        let submitted_ns = call.map_or(launch.ns, |call| call.end_ns);
        submitted_ns < gap.start + duration_ns / 2
    };
    match schedule.launch_of(next) {
        Some(launch) if !is_launch_sized && was_submitted_early(launch) => GapCause::Dependency,
        _ if is_early && duration_ns >= PAUSE_NS => GapCause::StartUp,
        Some(launch) if follows_a_wait(schedule, &gap, launch) => GapCause::Synchronisation,
        _ if is_launch_sized => GapCause::Launch,
        Some(_) => GapCause::Host,
        None => GapCause::Unknown,
    }
}

/// Whether the launching thread waited until the gap began, and so let the queue run dry.
///
/// Without its wait, the thread could have run ahead by as long as the wait took. So the wait is
/// the cause only if that would have closed most of the gap.
fn follows_a_wait(schedule: &Schedule<'_>, gap: &Range<u64>, launch: LaunchTime) -> bool {
    let waits = schedule.host.waits(launch.tid);
    let ended = waits.partition_point(|wait| wait.end <= launch.ns);
    waits[..ended].last().is_some_and(|wait| {
        wait.end >= gap.start && wait.end - wait.start >= (gap.end - gap.start) / 2
    })
}

/// Describes the `top` longest gaps of all GPUs.
pub(super) fn longest(schedule: &Schedule<'_>, gpus: &[GpuGaps<'_>], top: usize) -> Vec<LongGap> {
    let mut gaps = Vec::new();
    for of_gpu in gpus {
        gaps.extend(of_gpu.longest.iter().map(|&Reverse(gap)| (gap, of_gpu.gpu)));
    }
    gaps.sort_by_key(|&(gap, _)| Reverse(gap));
    gaps.truncate(top);
    describe(schedule, gaps)
}

pub(super) fn longest_of_each_cause(schedule: &Schedule<'_>, gpus: &[GpuGaps<'_>]) -> Vec<LongGap> {
    let mut gaps = Vec::new();
    for of_gpu in gpus {
        gaps.extend(
            of_gpu
                .longest_of_cause
                .values()
                .map(|&gap| (gap, of_gpu.gpu)),
        );
    }
    gaps.sort_by_key(|&(gap, _)| (gap.cause, Reverse(gap)));
    gaps.dedup_by_key(|(gap, _)| gap.cause);
    describe(schedule, gaps)
}

fn describe(schedule: &Schedule<'_>, gaps: Vec<(Gap, &GpuWork)>) -> Vec<LongGap> {
    let profile = schedule.profile;
    let origin_ns = profile.origin_ns();
    let mut rows = Vec::new();
    for (gap, gpu) in gaps {
        let next = &gpu.work[gap.next.0];
        let time = next.start_ns - gap.duration_ns..next.start_ns;
        let HostActivity {
            function,
            function_percent,
            scope,
        } = activity_in(schedule, &time, schedule.thread_of(next));
        rows.push(LongGap {
            gpu: profile.gpus[usize::from(gpu.gpu)].name.clone(),
            offset_ns: time.start.saturating_sub(origin_ns),
            duration_ns: gap.duration_ns,
            cause: gap.cause,
            host_function: function,
            host_percent: function_percent,
            scope,
            next: profile.names.get(schedule.name_of(next)).into(),
        });
    }
    rows
}
