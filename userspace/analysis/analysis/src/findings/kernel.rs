//! The findings of one kernel, from its counters and from the resources that it uses.

use gpmu_code::occupancy::Limiter;
use gpmu_metrics::Quality;
use gpmu_text::thousands;

use super::finding::{Finding, rank};
use crate::resources::ResourceUsage;
use crate::tally::Tally;
use crate::values::Evaluator;

const MEMORY_BOUND: &str = "memory-bound";
const COMPUTE_BOUND: &str = "compute-bound";

/// A kernel with less of the time gets no findings, because there is too little to gain. So at most
/// 100 kernels are examined, however many a profile has.
const MIN_TIME_PERCENT: f64 = 1.0;

/// Bank conflicts matter if they take this much of the LDS's cycles.
const MIN_LDS_CONFLICT_PERCENT: f64 = 20.0;
/// They must also take this much of the time, or the kernel hardly uses the LDS.
const MIN_LDS_STALL_PERCENT: f64 = 5.0;

/// Real access patterns stay well below the memory's peak, so half of it counts as bound.
const MIN_MEMORY_PEAK_PERCENT: f64 = 50.0;
/// A busy memory unit shows the same limit where the traffic is not known or stays in the caches.
const MIN_MEMORY_UNIT_BUSY_PERCENT: f64 = 60.0;
/// A busy memory unit is no limit unless the waves also spend most of their time waiting.
const MIN_WAIT_PERCENT: f64 = 60.0;
/// The busy percentage over this is the severity, which is thus 0.8 at most. A kernel needs some of
/// its traffic, so not all of its time can be won.
const MEMORY_SEVERITY_DIVISOR: f64 = 125.0;

/// The vector ALU is the limit if it is busy for clearly more than half of the time.
const MIN_VALU_BUSY_PERCENT: f64 = 60.0;
/// On RDNA, `valu_busy_percent` counts issues, of which the busiest kernels reach about half. It is
/// multiplied by this, which lowers the threshold to 40%.
const RDNA_VALU_FACTOR: f64 = 1.5;
/// The matrix unit has to be fed by other instructions, so half of the time counts as bound.
const MIN_MATRIX_BUSY_PERCENT: f64 = 50.0;
/// The busy percentage over this is the severity, which is 0.5 for a unit that is always busy. Such
/// a kernel uses the GPU well, so the finding ranks below an equally strong one about memory.
const COMPUTE_SEVERITY_DIVISOR: f64 = 200.0;

/// An uneven spread matters if an even one would take this fraction off the busiest engine.
const MIN_BALANCE_GAIN: f64 = 0.15;

/// A workgroup runs on one CU, so with fewer than this many for each CU most of the GPU is idle.
const MIN_WORKGROUPS_PER_CU: f64 = 0.5;

/// Occupancy is low if at most one in this many wave slots can be used.
const LOW_OCCUPANCY_RATIO: u32 = 4;
/// Low occupancy costs time only if the waves wait, which the resources alone do not show. So its
/// severity is fixed, and below that of any finding that a kernel is bound.
const LOW_OCCUPANCY_SEVERITY: f64 = 0.2;
/// The cost of scratch is not measured either, but every use of it is an access to memory.
const SPILL_SEVERITY: f64 = 0.25;

/// The findings of a kernel that has `time_percent` of the time, the weightiest first.
pub(crate) fn kernel_findings(
    evaluator: &Evaluator<'_>,
    tally: &Tally,
    usage: Option<&ResourceUsage>,
    time_percent: f64,
) -> Vec<Finding> {
    if time_percent < MIN_TIME_PERCENT {
        return Vec::new();
    }
    let metrics = Metrics { evaluator, tally };
    let small_grid = usage.and_then(|usage| small_grid(usage, &metrics));

    let mut findings = Vec::new();
    findings.extend(lds_conflicts(&metrics));
    findings.extend(memory_bound(&metrics));
    findings.extend(compute_bound(&metrics));
    // Too few workgroups cannot be spread evenly, so an imbalance would be the same fault again.
    findings.extend(small_grid.or_else(|| imbalance(tally)));
    if let Some(usage) = usage {
        findings.extend(low_occupancy(usage));
        findings.extend(spills(usage));
    }

    for finding in &mut findings {
        finding.weight_percent *= time_percent / 100.0;
    }
    rank(&mut findings);
    findings
}

/// Whether a finding says that memory or arithmetic is a kernel's limit.
pub(crate) fn names_the_limit(finding: &Finding) -> bool {
    [MEMORY_BOUND, COMPUTE_BOUND].contains(&finding.kind)
}

/// The metrics of one kernel, without those that are suspect.
struct Metrics<'a> {
    evaluator: &'a Evaluator<'a>,
    tally: &'a Tally,
}

impl Metrics<'_> {
    fn get(&self, name: &str) -> Option<f64> {
        self.evaluator.trusted_value(self.tally, name)
    }

    /// The value of a metric, if it is known and reaches a threshold.
    fn at_least(&self, name: &str, threshold: f64) -> Option<f64> {
        self.get(name).filter(|&value| value >= threshold)
    }

    /// Whether a metric is known and stays below a threshold.
    fn is_below(&self, name: &str, threshold: f64) -> bool {
        self.get(name).is_some_and(|value| value < threshold)
    }

    fn is_on_rdna(&self) -> bool {
        self.evaluator.gpu(self.tally).is_cdna() == Some(false)
    }

    /// Lists those of some metrics that are known, such as "wait_percent is 71.0 (scaled)".
    fn evidence(&self, names: &[&str]) -> String {
        let phrases: Vec<String> = names.iter().filter_map(|name| self.phrase(name)).collect();
        phrases.join(", ")
    }

    fn phrase(&self, name: &str) -> Option<String> {
        let row = self.evaluator.qualified_metric(self.tally, name).ok()?;
        let phrase = format!("{} is {:.1}", row.metric, row.value.trusted()?);
        Some(match row.value.quality() {
            Quality::Measured => phrase,
            quality => format!("{phrase} ({})", quality.name()),
        })
    }
}

fn lds_conflicts(metrics: &Metrics<'_>) -> Option<Finding> {
    let conflict_percent = metrics.at_least("lds_conflict_percent", MIN_LDS_CONFLICT_PERCENT)?;
    if metrics.is_below("lds_stall_percent", MIN_LDS_STALL_PERCENT) {
        return None;
    }
    Some(Finding::new(
        "lds-conflicts",
        conflict_percent / 100.0,
        "It loses LDS cycles to bank conflicts",
        metrics.evidence(&["lds_conflict_percent", "lds_stall_percent", "wait_percent"]),
        "Pad or swizzle the LDS arrays, so that the lanes of a wave use different banks.",
    ))
}

fn memory_bound(metrics: &Metrics<'_>) -> Option<Finding> {
    let busy_percent = metrics
        .at_least("memory_peak_percent", MIN_MEMORY_PEAK_PERCENT)
        .or_else(|| metrics.at_least("read_peak_percent", MIN_MEMORY_PEAK_PERCENT))
        .or_else(|| memory_unit_as_limit(metrics))?;
    Some(Finding::new(
        MEMORY_BOUND,
        busy_percent / MEMORY_SEVERITY_DIVISOR,
        "It is bound by memory",
        metrics.evidence(&[
            "memory_unit_busy_percent",
            "wait_percent",
            "l2_hit_percent",
            "read_gb_per_s",
            "memory_peak_percent",
        ]),
        "Move fewer bytes: coalesce accesses, keep reused data in LDS or registers, or use smaller \
         types.",
    ))
}

/// The busy percentage of the memory unit, if the unit holds the waves back.
fn memory_unit_as_limit(metrics: &Metrics<'_>) -> Option<f64> {
    if metrics.is_below("wait_percent", MIN_WAIT_PERCENT) {
        return None;
    }
    metrics.at_least("memory_unit_busy_percent", MIN_MEMORY_UNIT_BUSY_PERCENT)
}

fn compute_bound(metrics: &Metrics<'_>) -> Option<Finding> {
    let valu_factor = if metrics.is_on_rdna() {
        RDNA_VALU_FACTOR
    } else {
        1.0
    };
    let busy_percent =
        match metrics.at_least("valu_busy_percent", MIN_VALU_BUSY_PERCENT / valu_factor) {
            Some(valu_percent) => valu_percent * valu_factor,
            None => metrics.at_least("matrix_busy_percent", MIN_MATRIX_BUSY_PERCENT)?,
        };
    Some(Finding::new(
        COMPUTE_BOUND,
        busy_percent / COMPUTE_SEVERITY_DIVISOR,
        "It is bound by arithmetic",
        metrics.evidence(&["valu_busy_percent", "matrix_busy_percent", "wait_percent"]),
        "Do less arithmetic, or use packed or matrix instructions. A thread trace shows which \
         instructions cost most.",
    ))
}

fn imbalance(tally: &Tally) -> Option<Finding> {
    let balance = Evaluator::balance(tally).filter(|balance| balance.gain() >= MIN_BALANCE_GAIN)?;
    Some(Finding::new(
        "imbalance",
        balance.gain(),
        "Its work is spread unevenly over the engines",
        format!("its waves are {balance}"),
        "Give workgroups equal work, or launch more and smaller ones.",
    ))
}

fn small_grid(usage: &ResourceUsage, metrics: &Metrics<'_>) -> Option<Finding> {
    let workgroups = usage.workgroups?;
    let cus = metrics.get("cu_count")?;
    if workgroups as f64 >= MIN_WORKGROUPS_PER_CU * cus {
        return None;
    }
    Some(Finding::new(
        "small-grid",
        1.0 - workgroups as f64 / cus,
        "It has too few workgroups to fill the GPU",
        format!("it has {workgroups} for {cus} CUs"),
        "Launch more workgroups, or run other kernels beside it.",
    ))
}

fn low_occupancy(usage: &ResourceUsage) -> Option<Finding> {
    let waves = usage.waves_per_simd?;
    let slots = usage.max_waves_per_simd?;
    let advice = usage.advice.as_ref()?;
    if LOW_OCCUPANCY_RATIO * waves > slots {
        return None;
    }
    let title = if usage.limiter == Some(Limiter::SharedMem) {
        "Its LDS leaves room for few waves"
    } else {
        "Its registers leave room for few waves"
    };
    let vgprs = usage.vgpr.unwrap_or(0) + usage.agpr.unwrap_or(0);
    let lds_bytes = usage.lds_bytes.unwrap_or(0);
    Some(Finding::new(
        "low-occupancy",
        LOW_OCCUPANCY_SEVERITY,
        title,
        format!(
            "{waves} of {slots} waves fit on a SIMD, with {vgprs} VGPRs and {lds_bytes} bytes of \
             LDS"
        ),
        format!("If it waits for memory, {advice}."),
    ))
}

fn spills(usage: &ResourceUsage) -> Option<Finding> {
    let spilled_vgprs = usage.vgpr_spills.unwrap_or(0);
    let scratch_bytes = usage.scratch_bytes.unwrap_or(0);
    let evidence = if spilled_vgprs > 0 {
        format!("{spilled_vgprs} VGPRs are spilled")
    } else if scratch_bytes > 0 {
        let bytes = thousands(scratch_bytes.into());
        format!("each work-item has {bytes} bytes of scratch")
    } else {
        return None;
    };
    Some(Finding::new(
        "spills",
        SPILL_SEVERITY,
        "It keeps private data in memory",
        evidence,
        "Keep fewer values alive, index private arrays by constants, or allow more registers with \
         __launch_bounds__.",
    ))
}
