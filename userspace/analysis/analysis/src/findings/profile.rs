//! The findings that concern a whole profile and no one kernel.

use std::collections::BTreeSet;

use gpmu_profile::Profile;
use gpmu_text::{duration, thousands};

use super::evidence::Evidence;
use super::finding::Diagnosis;
use super::origin::Origin;
use crate::gaps::{Gaps, LAUNCH_SIZED_NS, PAUSE_NS};
use crate::kernels::KernelTimes;
use crate::summary::ProfileSummary;
use crate::system::{Sensor, Transfers};

/// With fewer dispatches, one pause of the host would decide how idle the GPU looks.
const MIN_DISPATCHES: usize = 10;
/// Some gaps between kernels are normal. Those of one size matter from this share of the time.
const MIN_GAP_PERCENT: f64 = 20.0;
/// Every program copies something, and every program on several GPUs communicates. Each matters
/// from this share of the time in which the GPU works.
const MIN_COPY_PERCENT: f64 = 20.0;
const MIN_COMMUNICATION_PERCENT: f64 = 20.0;

/// A limit matters if this fraction of the readings is at it, so that a brief spike does not count.
const MIN_THROTTLED_FRACTION: f64 = 0.05;
/// A limit slows the GPU and does not stop it. It is taken to cost at most half the clock.
const MAX_THROTTLING_LOSS: f64 = 0.5;

/// The time that the weights of a profile's findings are shares of.
#[derive(Clone, Copy)]
pub(crate) struct Whole {
    /// The time, summed over the GPUs.
    pub(crate) ns: f64,
    /// Whether it has the gaps between the kernels, and not only the kernels and the copies.
    has_gaps: bool,
    /// Whether no kernel was left out by name, so that its shares are those of the run.
    has_all_kernels: bool,
}

impl Whole {
    pub(crate) fn of(profile: &Profile, summary: &ProfileSummary, copies: &[Transfers]) -> Self {
        let working_ns = summary.kernel_ns.unwrap_or(0) as f64 + copy_ns(copies) as f64;
        // A profiler that counts for each dispatch, or that traces its threads, runs the kernels
        // one by one and makes the gaps itself.
        let has_all_kernels = !profile.has_only_some_kernels();
        let has_gaps = has_all_kernels
            && profile.counts.is_empty()
            && profile.runs.is_empty()
            && summary.dispatches >= MIN_DISPATCHES;
        let gpus: BTreeSet<u16> = profile.launches.iter().map(|launch| launch.gpu).collect();
        let span_ns = summary.kernel_span_ns.unwrap_or(0) as f64 * gpus.len() as f64;
        Self {
            ns: if has_gaps {
                span_ns.max(working_ns)
            } else {
                working_ns
            },
            has_gaps,
            has_all_kernels,
        }
    }

    fn percent(self, ns: u64) -> f64 {
        100.0 * ns as f64 / self.ns.max(1.0)
    }
}

fn copy_ns(copies: &[Transfers]) -> u64 {
    let durations = copies.iter().map(|direction| direction.total_ns);
    durations.fold(0, u64::saturating_add)
}

/// The findings about idle time, communication, copies and sensors.
pub(crate) fn profile_findings(
    whole: Whole,
    gaps: &Gaps,
    kernels: &[KernelTimes],
    copies: &[Transfers],
    sensors: &[Sensor],
) -> Vec<Diagnosis> {
    let totals = kernels.iter().filter_map(|kernel| kernel.total_ns);
    let kernel_ns = totals.fold(0, u64::saturating_add);
    let mut findings = Vec::new();
    if whole.has_gaps {
        findings.extend(long_gaps(whole, gaps));
        findings.extend(launch_gaps(whole, gaps));
    }
    if kernel_ns > 0 && whole.has_all_kernels {
        findings.extend(communication(whole, kernels, kernel_ns));
        findings.extend(slow_copies(whole, copy_ns(copies), kernel_ns));
    }
    for sensor in sensors {
        findings.extend(throttling(sensor));
        findings.extend(memory_errors(sensor));
    }
    findings
}

fn long_gaps(whole: Whole, gaps: &Gaps) -> Option<Diagnosis> {
    let percent = Some(whole.percent(gaps.long.ns)).filter(|&share| share >= MIN_GAP_PERCENT)?;
    let mut evidence = Evidence::default();
    evidence.record("long_gaps", gaps.long.count as f64);
    evidence.record("long_gaps_ns", gaps.long.ns as f64);
    evidence.record("longest_gap_ns", gaps.longest_ns as f64);
    evidence.say(format!(
        "Gaps of over {} between kernels take {}, and the longest takes {}.",
        duration(LAUNCH_SIZED_NS),
        duration(gaps.long.ns),
        duration(gaps.longest_ns)
    ));
    if gaps.pauses.count > 1 {
        evidence.record("pauses_ns", gaps.pauses.ns as f64);
        evidence.say(format!(
            "Of that, {} are in {} pauses of over {}.",
            duration(gaps.pauses.ns),
            thousands(gaps.pauses.count),
            duration(PAUSE_NS)
        ));
    }
    Some(Diagnosis::new(
        "idle",
        Some(percent),
        "The GPU waits for the host",
        evidence,
        "Look at what the host does in the gaps, which may be only start-up or the checking of \
         results; 'gpmu export' shows them in Perfetto.",
    ))
}

fn launch_gaps(whole: Whole, gaps: &Gaps) -> Option<Diagnosis> {
    let short = gaps.launch_sized;
    let percent = Some(whole.percent(short.ns)).filter(|&share| share >= MIN_GAP_PERCENT)?;
    let mut evidence = Evidence::default();
    evidence.record("launch_gaps", short.count as f64);
    evidence.record("launch_gaps_ns", short.ns as f64);
    evidence.say(format!(
        "{} gaps between kernels, of {} on average, take {}.",
        thousands(short.count),
        duration(short.ns / short.count),
        duration(short.ns)
    ));
    Some(Diagnosis::new(
        "launch-bound",
        Some(percent),
        "The GPU waits between short kernels",
        evidence,
        "Fuse kernels, or launch them as a graph, and synchronise less often.",
    ))
}

fn communication(whole: Whole, kernels: &[KernelTimes], kernel_ns: u64) -> Option<Diagnosis> {
    let mut collective_ns: u64 = 0;
    for kernel in kernels {
        if Origin::of(&kernel.name) == Origin::Collective {
            collective_ns = collective_ns.saturating_add(kernel.total_ns.unwrap_or(0));
        }
    }
    if 100.0 * (collective_ns as f64) < MIN_COMMUNICATION_PERCENT * kernel_ns as f64 {
        return None;
    }
    let other_ns = kernel_ns - collective_ns;
    let mut evidence = Evidence::default();
    evidence.record("collective_ns", collective_ns as f64);
    evidence.record("other_kernels_ns", other_ns as f64);
    evidence.say(format!(
        "Collectives take {}, with their waiting for other ranks, and all other kernels take {}.",
        duration(collective_ns),
        duration(other_ns)
    ));
    Some(Diagnosis::new(
        "communication-bound",
        Some(whole.percent(collective_ns)),
        "Communication between GPUs takes much of the time",
        evidence,
        "Check whether one rank is late, overlap the collectives with computation, and send fewer \
         and larger messages.",
    ))
}

fn slow_copies(whole: Whole, copy_ns: u64, kernel_ns: u64) -> Option<Diagnosis> {
    if 100.0 * (copy_ns as f64) < MIN_COPY_PERCENT * (copy_ns as f64 + kernel_ns as f64) {
        return None;
    }
    let mut evidence = Evidence::default();
    evidence.record("copy_ns", copy_ns as f64);
    evidence.record("kernel_ns", kernel_ns as f64);
    evidence.say(format!(
        "Copies take {}, and kernels take {}.",
        duration(copy_ns),
        duration(kernel_ns)
    ));
    Some(Diagnosis::new(
        "copies",
        Some(whole.percent(copy_ns)),
        "Copies take much of the time",
        evidence,
        "Keep data on the GPU, pin host memory, and overlap copies with kernels.",
    ))
}

/// A sensor named `throttled_LIMIT` reads 1 at that limit and otherwise 0, so its mean is the
/// fraction of the readings at the limit.
fn throttling(sensor: &Sensor) -> Option<Diagnosis> {
    let limit = sensor.name.strip_prefix("throttled_")?;
    let fraction = sensor.mean.filter(|&mean| mean >= MIN_THROTTLED_FRACTION)?;
    let percent = 100.0 * fraction;
    let device = &sensor.device;
    let mut evidence = Evidence::default();
    evidence.record("throttled_percent", percent);
    evidence.say(format!(
        "It was at that limit in {percent:.0}% of the readings."
    ));
    let mut diagnosis = Diagnosis::new(
        "throttled",
        Some(percent * MAX_THROTTLING_LOSS),
        format!("A {limit} limit held down the clocks of {device}"),
        evidence,
        "Check the cooling and the power cap before you trust these times.",
    );
    diagnosis.gpus.push(device.clone());
    Some(diagnosis)
}

fn memory_errors(sensor: &Sensor) -> Option<Diagnosis> {
    if sensor.name != "ecc_uncorrectable" {
        return None;
    }
    let errors = sensor.increase.filter(|&errors| errors > 0.0)?;
    let device = &sensor.device;
    let mut evidence = Evidence::default();
    evidence.record("ecc_uncorrectable", errors);
    evidence.say(format!("Its count of them rose by {errors}."));
    let mut diagnosis = Diagnosis::new(
        "ecc",
        None,
        format!("The memory of {device} had errors that were not corrected"),
        evidence,
        "Distrust the results, and see 'dmesg | grep amdgpu'.",
    );
    // Such an error puts every result in question, so nothing ranks above it.
    diagnosis.finding.weight_percent = 100.0;
    diagnosis.gpus.push(device.clone());
    Some(diagnosis)
}
