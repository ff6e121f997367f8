//! Where the time of each step went.

use std::collections::BTreeMap;

use super::{Step, StepSource, Steps};
use crate::math::median;
use crate::schedule::{EnergyCurve, GpuWork, PartsSum, Schedule, Source, TimeParts};

/// One step on one GPU: a row of `gpmu kernels --by step`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepTimes {
    /// The number of the step, from 1. It is missing for the work that is in no step.
    pub step: Option<u32>,
    /// The name of the step's scope, if it is one.
    pub name: Option<String>,
    /// The name of the GPU.
    pub gpu: String,
    /// The number of the step's dispatches.
    pub calls: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// The start of the step's first work, counted from the start of the input as `--from` is.
    pub offset_ns: Option<u64>,
    /// The time from the end of the previous step's work to that start.
    pub gap_ns: Option<u64>,
    /// The span of the step's own kernels and copies, and the parts of that.
    pub parts: Option<TimeParts>,
    /// The length of the step's scope on the host.
    pub host_ns: Option<u64>,
    /// The energy that the GPU used in the span, in joules.
    pub energy_j: Option<f64>,
}

/// The steps of one GPU, in brief.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepSummary {
    /// The name of the GPU.
    pub gpu: String,
    /// What the steps were found from.
    pub source: StepSource,
    /// The number of steps that have work on the GPU.
    pub steps: usize,
    /// The median number of dispatches in a step.
    pub calls: u64,
    /// The span of the first step, which often warms up.
    pub first_ns: u64,
    /// The median span of a step.
    pub median_ns: u64,
    /// The longest span of a step.
    pub max_ns: u64,
    /// The median gap between two steps.
    pub gap_ns: Option<u64>,
}

#[derive(Default)]
struct StepSum<'a> {
    step: Option<&'a Step>,
    calls: u64,
    total_ns: u64,
    parts: PartsSum,
}

/// Returns the steps of each GPU in order, and after them a row for its other kernels.
pub fn step_times(schedule: &Schedule<'_>, steps: &Steps) -> Vec<StepTimes> {
    steps_of_all_gpus(schedule, steps, |gpu| {
        EnergyCurve::of(schedule.profile, gpu)
    })
}

/// Returns the rows of [`step_times`] without their energy, which takes reading a whole recording.
pub fn step_times_without_energy(schedule: &Schedule<'_>, steps: &Steps) -> Vec<StepTimes> {
    steps_of_all_gpus(schedule, steps, |_| EnergyCurve::default())
}

fn steps_of_all_gpus(
    schedule: &Schedule<'_>,
    steps: &Steps,
    energy_of: impl Fn(u16) -> EnergyCurve,
) -> Vec<StepTimes> {
    if steps.source().is_none() {
        return Vec::new();
    }
    let origin_ns = schedule.profile.origin_ns();
    let mut rows = Vec::new();
    for gpu in &schedule.gpus {
        let energy = energy_of(gpu.gpu);
        rows.extend(steps_of_gpu(schedule, steps, gpu, origin_ns, &energy));
    }
    rows
}

fn steps_of_gpu(
    schedule: &Schedule<'_>,
    steps: &Steps,
    gpu: &GpuWork,
    origin_ns: u64,
    energy: &EnergyCurve,
) -> Vec<StepTimes> {
    let step_of = steps.on_gpu(schedule, gpu.gpu);
    let mut sums: BTreeMap<u32, StepSum<'_>> = BTreeMap::new();
    for work in gpu
        .work
        .iter()
        .filter(|work| work.source != Source::LeftOut)
    {
        let step = step_of(work);
        let sum = sums.entry(step.map_or(u32::MAX, |step| step.number));
        let sum = sum.or_default();
        sum.step = step;
        sum.parts.add(work);
        if work.source == Source::Dispatch {
            sum.calls += 1;
            sum.total_ns = sum.total_ns.saturating_add(work.duration_ns());
        }
    }

    let profile = schedule.profile;
    let mut rows = Vec::new();
    let mut previous_end_ns = None;
    for sum in sums.into_values() {
        let mut row = StepTimes {
            step: None,
            name: None,
            gpu: profile.gpus[usize::from(gpu.gpu)].name.clone(),
            calls: sum.calls,
            total_ns: sum.total_ns,
            offset_ns: None,
            gap_ns: None,
            parts: None,
            host_ns: None,
            energy_j: None,
        };
        if let Some((step, start_ns)) = sum.step.zip(sum.parts.start_ns) {
            row.step = Some(step.number);
            row.name = step.name.map(|name| profile.names.get(name).into());
            row.host_ns = step.is_on_host.then(|| step.time.end - step.time.start);
            row.offset_ns = Some(start_ns.saturating_sub(origin_ns));
            row.gap_ns = previous_end_ns.map(|end_ns| start_ns.saturating_sub(end_ns));
            row.parts = Some(sum.parts.parts());
            row.energy_j = energy.joules_in(start_ns..sum.parts.end_ns());
            previous_end_ns = Some(sum.parts.end_ns());
        } else if sum.calls == 0 {
            continue;
        }
        rows.push(row);
    }
    rows
}

/// Returns a row for each GPU that has more than one step.
pub fn step_summaries(schedule: &Schedule<'_>, steps: &Steps) -> Vec<StepSummary> {
    let Some(source) = steps.source() else {
        return Vec::new();
    };
    let summarise = |gpu: &GpuWork| {
        let mut rows = steps_of_gpu(schedule, steps, gpu, 0, &EnergyCurve::default());
        rows.retain(|row| row.step.is_some());
        let parts = rows.iter().filter_map(|row| row.parts);
        let mut spans_ns = Vec::from_iter(parts.map(|parts| parts.span_ns));
        let summary = StepSummary {
            gpu: rows.first()?.gpu.clone(),
            source,
            steps: rows.len(),
            calls: median(&mut Vec::from_iter(rows.iter().map(|row| row.calls)))?,
            first_ns: *spans_ns.first()?,
            max_ns: *spans_ns.iter().max()?,
            median_ns: median(&mut spans_ns)?,
            gap_ns: median(&mut Vec::from_iter(
                rows.iter().filter_map(|row| row.gap_ns),
            )),
        };
        (summary.steps > 1).then_some(summary)
    };
    schedule.gpus.iter().filter_map(summarise).collect()
}
