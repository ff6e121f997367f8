//! The findings that concern a whole profile and no one kernel.

use super::evidence::Evidence;
use super::finding::Diagnosis;
use super::run::run_findings;
use super::whole::Whole;
use crate::breakdown::Breakdown;
use crate::system::Sensor;

/// A limit matters if this fraction of the readings is at it, so that a brief spike does not count.
const MIN_THROTTLED_FRACTION: f64 = 0.05;
/// A limit slows the GPU and does not stop it. It is taken to cost at most half the clock.
const MAX_THROTTLING_LOSS: f64 = 0.5;

/// The findings about the run's time and about its sensors.
pub(crate) fn profile_findings(
    whole: Whole,
    breakdown: &Breakdown,
    sensors: &[Sensor],
) -> Vec<Diagnosis> {
    let mut findings = run_findings(whole, breakdown);
    for sensor in sensors {
        findings.extend(throttling(sensor));
        findings.extend(memory_errors(sensor));
    }
    findings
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
