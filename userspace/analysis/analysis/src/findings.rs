//! What is worth doing something about, with the evidence. `docs/analysis.md` has the thresholds.

use gpmu_code::occupancy::Limiter;
use gpmu_metrics::Quality;
use gpmu_text::{duration, thousands};
use serde::Serialize;

use crate::report::ProfileSummary;
use crate::resources::ResourceUsage;
use crate::system::{Sensor, Transfers};
use crate::tally::Tally;
use crate::values::Evaluator;

/// A kernel with less of the time than this is not worth a finding.
const LEAST_PERCENT: f64 = 1.0;

/// Something to act on.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    /// What kind it is, such as `memory-bound`.
    pub kind: &'static str,
    /// The kernel that it concerns, if one.
    pub kernel: Option<String>,
    /// What it is, in a sentence.
    pub title: String,
    /// The numbers that show it.
    pub evidence: String,
    /// What to do.
    pub next_step: String,
    /// The share of the time that it concerns, times how severe it is. Findings are ranked by it.
    pub weight_percent: f64,
    /// In a thread trace: the run, and the index of the instruction.
    pub instruction: Option<(u32, u32)>,
}

impl Finding {
    pub(crate) fn new(
        kind: &'static str,
        severity: f64,
        title: impl Into<String>,
        evidence: String,
        next_step: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            title: title.into(),
            evidence,
            next_step: next_step.into(),
            weight_percent: 100.0 * severity.min(1.0),
            ..Self::default()
        }
    }
}

/// From a kernel's counters.
fn of_counters(evaluator: &Evaluator<'_>, tally: &Tally) -> Vec<Finding> {
    let get = |name| evaluator.trusted_value(tally, name);
    let over = |name, least: f64| get(name).filter(|&value| value >= least);
    let evidence = |names: &[&'static str]| {
        let values = names
            .iter()
            .filter_map(|name| evaluator.metric(tally, name).ok());
        let values = values
            .filter(|value| value.status != Quality::Suspect.name())
            .filter_map(|one| {
                Some(format!(
                    "{} is {:.1}{}",
                    one.metric,
                    one.value?,
                    if one.status == "measured" {
                        String::new()
                    } else {
                        format!(" ({})", one.status)
                    }
                ))
            });
        values.collect::<Vec<_>>().join(", ")
    };
    // On RDNA the vector figure counts issues, of which the busiest kernels reach about half.
    let valu_scale = if evaluator.gpu(tally).is_cdna() == Some(false) {
        1.5
    } else {
        1.0
    };
    let compute = over("valu_busy_percent", 60.0 / valu_scale)
        .map(|busy| busy * valu_scale)
        .or(over("matrix_busy_percent", 50.0));
    let waits = get("wait_percent").is_none_or(|wait| wait >= 60.0);
    let memory = over("memory_peak_percent", 50.0)
        .or(over("read_peak_percent", 50.0))
        .or(over("memory_unit_busy_percent", 60.0).filter(|_| waits));
    let imbalance = Evaluator::balance(tally).filter(|balance| balance.gain() >= 0.15);
    let found = [
        over("lds_conflict_percent", 20.0).filter(|_| get("lds_stall_percent").is_none_or(|time| time >= 5.0)).map(|lost| {
            let next = "Pad or swizzle the LDS arrays, so that the lanes of a wave use different banks.";
            Finding::new("lds-conflicts", lost / 100.0, "It loses LDS cycles to bank conflicts", evidence(&["lds_conflict_percent", "lds_stall_percent", "wait_percent"]), next)
        }),
        memory.map(|busy| {
            let names = ["memory_unit_busy_percent", "wait_percent", "l2_hit_percent", "read_gb_per_s", "memory_peak_percent"];
            let next = "Move fewer bytes: coalesce accesses, keep reused data in LDS or registers, or use smaller types.";
            Finding::new("memory-bound", busy / 125.0, "It is bound by memory", evidence(&names), next)
        }),
        compute.map(|busy| {
            let next = "Do less arithmetic, or use packed or matrix instructions. A thread trace shows which instructions cost most.";
            Finding::new("compute-bound", busy / 200.0, "It is bound by arithmetic", evidence(&["valu_busy_percent", "matrix_busy_percent", "wait_percent"]), next)
        }),
        imbalance.map(|balance| {
            let next = "Give workgroups equal work, or launch more and smaller ones.";
            Finding::new("imbalance", balance.gain(), "Its work is spread unevenly over the engines", format!("its waves are {balance}"), next)
        }),
    ];
    found.into_iter().flatten().collect()
}

/// From what a kernel asks of the GPU.
fn of_demand(demand: &ResourceUsage, cus: Option<f64>) -> Vec<Finding> {
    let small = demand
        .workgroups
        .zip(cus)
        .filter(|&(groups, cus)| (groups as f64) < cus / 2.0)
        .map(|(groups, cus)| {
            let next = "Launch more workgroups, or run other kernels beside it.";
            Finding::new(
                "small-grid",
                1.0 - groups as f64 / cus,
                "It has too few workgroups to fill the GPU",
                format!("it has {groups} for {cus} CUs"),
                next,
            )
        });
    let waves = demand
        .waves_per_simd
        .zip(demand.max_waves_per_simd)
        .filter(|(waves, most)| 4 * waves <= *most);
    let crowded = waves
        .zip(demand.advice.as_ref())
        .map(|((waves, most), advice)| {
            let what = if demand.limiter == Some(Limiter::SharedMem) {
                "Its LDS leaves"
            } else {
                "Its registers leave"
            };
            let evidence = format!(
                "{waves} of {most} waves fit on a SIMD, with {} VGPRs and {} bytes of LDS",
                demand.vgpr.unwrap_or(0) + demand.agpr.unwrap_or(0),
                demand.lds_bytes.unwrap_or(0)
            );
            Finding::new(
                "low-occupancy",
                0.2,
                format!("{what} room for few waves"),
                evidence,
                format!("If it waits for memory, {advice}."),
            )
        });
    let spilled = match (demand.vgpr_spills, demand.scratch_bytes) {
        (Some(spills @ 1..), _) => Some(format!("{spills} VGPRs are spilled")),
        (_, Some(bytes @ 1..)) => Some(format!(
            "each work-item has {} bytes of scratch",
            thousands(bytes.into())
        )),
        _ => None,
    };
    let next = "Keep fewer values alive, index private arrays by constants, or allow more registers with __launch_bounds__.";
    [
        small,
        crowded,
        spilled.map(|evidence| {
            Finding::new(
                "spills",
                0.25,
                "It keeps private data in memory",
                evidence,
                next,
            )
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The findings of one kernel that has `percent` of the time, the weightiest first.
pub(crate) fn of_kernel(
    evaluator: &Evaluator<'_>,
    tally: &Tally,
    demand: Option<&ResourceUsage>,
    percent: f64,
) -> Vec<Finding> {
    let of_demand = demand
        .map(|demand| of_demand(demand, evaluator.trusted_value(tally, "cu_count")))
        .unwrap_or_default();
    let mut found: Vec<Finding> = of_counters(evaluator, tally)
        .into_iter()
        .chain(of_demand)
        .filter(|_| percent >= LEAST_PERCENT)
        .collect();
    // Too few workgroups cannot be spread evenly.
    let is_small = found.iter().any(|finding| finding.kind == "small-grid");
    found.retain(|finding| !is_small || finding.kind != "imbalance");
    found
        .iter_mut()
        .for_each(|finding| finding.weight_percent *= percent / 100.0);
    rank(&mut found);
    found
}

/// The findings that concern no one kernel. `serialised` says that a profiler ran the kernels one by one.
pub(crate) fn of_run(
    summary: &ProfileSummary,
    copies: &[Transfers],
    sensors: &[Sensor],
    serialised: bool,
) -> Vec<Finding> {
    let mut found = Vec::new();
    let span_ns = summary
        .kernel_span_ns
        .filter(|_| !serialised && summary.dispatches >= 10);
    if let Some((busy, span_ns)) = summary
        .busy_percent
        .filter(|&busy| busy < 70.0)
        .zip(span_ns)
    {
        let median_ns = summary.spread.p50_ns.unwrap_or(0);
        let evidence = format!(
            "kernels ran for {busy:.0}% of the {} from the first to the last; the median one takes {}",
            duration(span_ns),
            duration(median_ns)
        );
        let (kind, title, next) = match median_ns {
            ..20_000 => (
                "launch-bound",
                "The GPU waits between short kernels",
                "Fuse kernels, or launch them as a graph, and synchronise less often.",
            ),
            _ => (
                "idle",
                "The GPU is idle for much of the time",
                "Look at what the host does in the gaps; 'gpmu export' shows them in Perfetto.",
            ),
        };
        found.push(Finding::new(
            kind,
            1.0 - busy / 100.0,
            title,
            evidence,
            next,
        ));
    }
    let copy_ns = copies
        .iter()
        .map(|one| one.total_ns)
        .fold(0, u64::saturating_add);
    let share = summary
        .kernel_ns
        .map(|kernel_ns| copy_ns as f64 / (copy_ns as f64 + kernel_ns as f64));
    if let Some(share) = share.filter(|&share| share >= 0.2) {
        let evidence = format!(
            "copies take {}, and kernels {}",
            duration(copy_ns),
            duration(summary.kernel_ns.unwrap_or(0))
        );
        found.push(Finding::new(
            "copies",
            share,
            "Copies take much of the time",
            evidence,
            "Keep data on the GPU, pin host memory, and overlap copies with kernels.",
        ));
    }
    for sensor in sensors {
        if let Some(share) = sensor
            .mean
            .filter(|&share| share >= 0.05 && sensor.name.starts_with("throttled_"))
        {
            let limit = sensor.name.trim_start_matches("throttled_");
            let evidence = format!(
                "{} was at that limit in {:.0}% of the readings",
                sensor.device,
                100.0 * share
            );
            found.push(Finding::new(
                "throttled",
                share / 2.0,
                format!("A {limit} limit held the clocks down"),
                evidence,
                "Check the cooling and the power cap before you trust these times.",
            ));
        } else if let Some(errors) = sensor
            .increase
            .filter(|&errors| errors > 0.0 && sensor.name == "ecc_uncorrectable")
        {
            found.push(Finding::new(
                "ecc",
                1.0,
                "Memory errors were not corrected",
                format!("{} had {errors}", sensor.device),
                "Distrust the results, and see 'dmesg | grep amdgpu'.",
            ));
        }
    }
    found
}

pub(crate) fn rank(findings: &mut [Finding]) {
    findings.sort_by(|a, b| b.weight_percent.total_cmp(&a.weight_percent));
}
