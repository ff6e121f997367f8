//! The findings that concern a whole profile and no one kernel.

use gpmu_profile::Profile;
use gpmu_text::duration;

use super::finding::Finding;
use crate::summary::ProfileSummary;
use crate::system::{Sensor, Transfers};

/// With fewer dispatches, one pause of the host would decide how idle the GPU looks.
const MIN_DISPATCHES: usize = 10;
/// Some gaps between kernels are normal. A GPU that is busy for less of the time is being starved.
const MIN_BUSY_PERCENT: f64 = 70.0;
/// If the median kernel is shorter than this, the cost of launching it can explain the gaps.
const SHORT_KERNEL_NS: u64 = 20_000;

/// Every program copies something. Copies matter from this fraction of copy and kernel time.
const MIN_COPY_FRACTION: f64 = 0.2;

/// A limit matters if this fraction of the readings is at it, so that a brief spike does not count.
const MIN_THROTTLED_FRACTION: f64 = 0.05;
/// A limit slows the GPU and does not stop it, so the severity is only this part of that fraction.
const THROTTLING_SEVERITY: f64 = 0.5;
/// An error that was not corrected puts every result in question, so nothing ranks above it.
const ECC_SEVERITY: f64 = 1.0;

/// The findings about idle time, copies and sensors.
pub(crate) fn profile_findings(
    profile: &Profile,
    summary: &ProfileSummary,
    copies: &[Transfers],
    sensors: &[Sensor],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    // A profiler that counts for each dispatch runs the kernels one by one, and makes the gaps.
    if profile.counts.is_empty() {
        findings.extend(idle_gpu(summary));
    }
    findings.extend(slow_copies(summary, copies));
    for sensor in sensors {
        findings.extend(throttling(sensor));
        findings.extend(memory_errors(sensor));
    }
    findings
}

fn idle_gpu(summary: &ProfileSummary) -> Option<Finding> {
    let busy_percent = summary.busy_percent?;
    let span_ns = summary.kernel_span_ns?;
    if summary.dispatches < MIN_DISPATCHES || busy_percent >= MIN_BUSY_PERCENT {
        return None;
    }
    let median_ns = summary.spread.p50_ns.unwrap_or(0);
    let severity = 1.0 - busy_percent / 100.0;
    let evidence = format!(
        "kernels ran for {busy_percent:.0}% of the {} from the first to the last; the median one \
         takes {}",
        duration(span_ns),
        duration(median_ns)
    );
    if median_ns < SHORT_KERNEL_NS {
        return Some(Finding::new(
            "launch-bound",
            severity,
            "The GPU waits between short kernels",
            evidence,
            "Fuse kernels, or launch them as a graph, and synchronise less often.",
        ));
    }
    Some(Finding::new(
        "idle",
        severity,
        "The GPU is idle for much of the time",
        evidence,
        "Look at what the host does in the gaps; 'gpmu export' shows them in Perfetto.",
    ))
}

fn slow_copies(summary: &ProfileSummary, copies: &[Transfers]) -> Option<Finding> {
    let kernel_ns = summary.kernel_ns?;
    let durations = copies.iter().map(|direction| direction.total_ns);
    let copy_ns = durations.fold(0, u64::saturating_add);
    let fraction = copy_ns as f64 / (copy_ns as f64 + kernel_ns as f64);
    if copy_ns == 0 || fraction < MIN_COPY_FRACTION {
        return None;
    }
    Some(Finding::new(
        "copies",
        fraction,
        "Copies take much of the time",
        format!(
            "copies take {}, and kernels {}",
            duration(copy_ns),
            duration(kernel_ns)
        ),
        "Keep data on the GPU, pin host memory, and overlap copies with kernels.",
    ))
}

/// A sensor named `throttled_LIMIT` reads 1 at that limit and otherwise 0, so its mean is the
/// fraction of the readings at the limit.
fn throttling(sensor: &Sensor) -> Option<Finding> {
    let limit = sensor.name.strip_prefix("throttled_")?;
    let fraction = sensor.mean.filter(|&mean| mean >= MIN_THROTTLED_FRACTION)?;
    let percent = 100.0 * fraction;
    Some(Finding::new(
        "throttled",
        fraction * THROTTLING_SEVERITY,
        format!("A {limit} limit held the clocks down"),
        format!(
            "{} was at that limit in {percent:.0}% of the readings",
            sensor.device
        ),
        "Check the cooling and the power cap before you trust these times.",
    ))
}

fn memory_errors(sensor: &Sensor) -> Option<Finding> {
    if sensor.name != "ecc_uncorrectable" {
        return None;
    }
    let errors = sensor.increase.filter(|&errors| errors > 0.0)?;
    Some(Finding::new(
        "ecc",
        ECC_SEVERITY,
        "Memory errors were not corrected",
        format!("{} had {errors}", sensor.device),
        "Distrust the results, and see 'dmesg | grep amdgpu'.",
    ))
}
