//! Where the time of a run goes: for each GPU, to compute, communication, copies or nothing.
//!
//! The idle time is then divided by the size and by the cause of its gaps, and the time in
//! collectives by the rank that was waited for. `docs/runs.md` describes the method for users.

mod calls;
mod gaps;
mod host_activity;
mod ranks;

use std::collections::BTreeSet;

use gpmu_metrics::Quality;
use gpmu_text::thousands;

pub use self::calls::{CallTimes, call_times};
use self::gaps::GpuGaps;
pub(crate) use self::gaps::LAUNCH_SIZED_NS;
pub use self::gaps::{GapCause, GapSum, GapsOfCause, GapsOfSize, LongGap};
pub use self::ranks::CollectiveWaits;
use crate::math::median;
use crate::schedule::{EnergyCurve, GpuWork, PartsSum, Schedule, TimeParts};

/// Where the time of one GPU went: a row of `gpmu breakdown`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GpuBreakdown {
    /// The name of the GPU.
    pub gpu: String,
    /// The rank of the process that used it, in a distributed job.
    pub rank: Option<u32>,
    /// The span of its work, and the parts of that.
    pub parts: TimeParts,
    /// The energy that it used in that span, in joules.
    pub energy_j: Option<f64>,
    /// What the threads that launched its work did.
    pub host: HostTimes,
    /// The GPU's part in the waiting within collectives, if those of several GPUs could be paired.
    pub waits: Option<CollectiveWaits>,
    /// The parts are `suspect` if the gaps between the kernels are not the program's.
    pub status: Quality,
    /// The reason for that status.
    pub reason: Option<&'static str>,
}

impl GpuBreakdown {
    /// Returns the words by which a sentence calls the GPU: its rank, if it has one.
    pub fn label(&self) -> String {
        match self.rank {
            Some(rank) => format!("rank {rank}"),
            None => self.gpu.clone(),
        }
    }
}

/// How the host fed one GPU. A figure is missing if the calls that it needs were not traced.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct HostTimes {
    /// The median time from a launch to the start of its work, where the GPU was idle meanwhile.
    pub launch_latency_ns: Option<u64>,
    /// The median of that time over all launches, which shows how far the host runs ahead.
    pub queue_delay_ns: Option<u64>,
    /// The number of times that the launching threads waited for a GPU.
    pub synchronisations: Option<u64>,
    /// The time that they waited.
    pub synchronisation_ns: Option<u64>,
}

/// Where the time of a run went.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Breakdown {
    /// Each GPU that has work with a time.
    pub gpus: Vec<GpuBreakdown>,
    /// The gaps of each GPU, by their size.
    pub gap_sizes: Vec<GapsOfSize>,
    /// The gaps of each GPU, by their cause.
    pub gap_causes: Vec<GapsOfCause>,
    /// The longest gaps of all GPUs, the longest first.
    pub longest_gaps: Vec<LongGap>,
    /// Sentences about what is left out, or could not be told.
    pub notes: Vec<String>,
    /// The longest gap of each cause, which a finding gives as its example.
    pub(crate) examples: Vec<LongGap>,
    /// Whether the collectives that were paired have ranks that are not in the input.
    pub(crate) lacks_ranks: bool,
}

impl Breakdown {
    /// Works out the breakdown, with at most `top` of the longest gaps.
    pub fn new(schedule: &Schedule<'_>, top: usize) -> Self {
        let reason = schedule.why_gaps_mislead();
        let mut breakdown = Self::default();
        let mut all_gaps = Vec::new();
        for gpu in &schedule.gpus {
            let mut gaps = GpuGaps::find(schedule, gpu, top);
            let mut row = row_of(schedule, gpu, &mut gaps);
            if reason.is_some() {
                row.status = Quality::Suspect;
                row.reason = reason;
            } else {
                let span_ns = row.parts.span_ns;
                breakdown.gap_sizes.extend(gaps.by_size(&row.gpu, span_ns));
                breakdown
                    .gap_causes
                    .extend(gaps.by_cause(&row.gpu, span_ns));
                all_gaps.push(gaps);
            }
            breakdown.gpus.push(row);
        }
        breakdown.longest_gaps = gaps::longest(schedule, &all_gaps, top);
        breakdown.examples = gaps::longest_of_each_cause(schedule, &all_gaps);

        let pairing = ranks::pair_collectives(schedule);
        for (row, waits) in breakdown.gpus.iter_mut().zip(pairing.waits) {
            row.waits = waits;
        }
        breakdown.notes.extend(pairing.note);
        breakdown.lacks_ranks = pairing.lacks_ranks;
        if pairing.lacks_ranks {
            let note = "The input lacks some ranks, so only the waiting for its own is known.";
            breakdown.notes.push(note.into());
        }
        if schedule.unplaced_copies > 0 {
            breakdown.notes.push(format!(
                "{} copies are left out, because the input does not name their GPUs.",
                thousands(schedule.unplaced_copies as u64)
            ));
        }
        breakdown
    }

    /// Returns the parts of all GPUs together.
    pub fn total(&self) -> TimeParts {
        let parts = self.gpus.iter().map(|gpu| gpu.parts);
        parts.fold(TimeParts::default(), TimeParts::plus)
    }

    /// Returns whether there are gaps to speak of, and whether those are the program's own.
    pub fn has_true_gaps(&self) -> bool {
        self.gpus.first().is_some_and(|gpu| gpu.reason.is_none())
    }

    /// Returns the GPU that the others waited for longest in collectives.
    pub fn slowest(&self) -> Option<&GpuBreakdown> {
        let mut gpus = self.gpus.iter();
        gpus.find(|gpu| gpu.waits.is_some_and(|waits| waits.is_slowest))
    }

    /// Returns the gaps of one cause on all GPUs together.
    pub(crate) fn gaps_of(&self, cause: GapCause) -> GapSum {
        let rows = self.gap_causes.iter().filter(|row| row.cause == cause);
        rows.fold(GapSum::default(), |sum, row| sum.plus(row.gaps))
    }
}

fn row_of(schedule: &Schedule<'_>, gpu: &GpuWork, gaps: &mut GpuGaps<'_>) -> GpuBreakdown {
    let device = &schedule.profile.gpus[usize::from(gpu.gpu)];
    let sum = PartsSum::of(&gpu.work);
    let span = sum.start_ns.unwrap_or(0)..sum.end_ns();
    GpuBreakdown {
        gpu: device.name.clone(),
        rank: device.rank(),
        parts: sum.parts(),
        energy_j: EnergyCurve::of(schedule.profile, gpu.gpu).joules_in(span),
        host: host_times(schedule, gpu, gaps),
        ..GpuBreakdown::default()
    }
}

fn host_times(schedule: &Schedule<'_>, gpu: &GpuWork, gaps: &mut GpuGaps<'_>) -> HostTimes {
    let mut delays_ns = Vec::new();
    let mut threads = BTreeSet::new();
    for work in &gpu.work {
        if let Some(launch) = schedule.launch_of(work) {
            delays_ns.push(work.start_ns.saturating_sub(launch.ns));
            threads.insert(launch.tid);
        }
    }
    let mut times = HostTimes {
        launch_latency_ns: median(&mut std::mem::take(&mut gaps.launch_latencies_ns)),
        queue_delay_ns: median(&mut delays_ns),
        ..HostTimes::default()
    };

    let host = &schedule.host;
    threads.retain(|&tid| !host.native_calls(tid).is_empty());
    if !threads.is_empty() {
        let waits = threads.iter().flat_map(|&tid| host.waits(tid));
        let lengths_ns = waits.clone().map(|wait| wait.end - wait.start);
        times.synchronisations = Some(waits.count() as u64);
        times.synchronisation_ns = Some(lengths_ns.fold(0, u64::saturating_add));
    }
    times
}
