//! The findings of one kernel, from its counters, its grid and the resources that it uses.

use gpmu_code::occupancy::Limiter;
use gpmu_metrics::Quality;
use gpmu_text::thousands;

use super::evidence::{Evidence, Metrics};
use super::finding::{Diagnosis, rank};
use super::grid::GridLoss;
use super::limits::LDS_BOUND;
use super::loads::{Loads, Resource};
use super::origin::Origin;
use crate::panels::Channels;
use crate::resources::ResourceUsage;
use crate::tally::Tally;
use crate::values::Evaluator;

/// A kernel with less of the time gets no findings, because there is too little to gain. So at most
/// 100 kernels are examined, however many a profile has.
pub(crate) const MIN_TIME_PERCENT: f64 = 1.0;
/// A finding that could gain less of its kernel's time is left out.
pub(crate) const MIN_GAIN_PERCENT: f64 = 3.0;

/// Bank conflicts matter if they take this much of the LDS's cycles.
const MIN_LDS_CONFLICT_PERCENT: f64 = 20.0;
/// They must also take this much of the time, or the kernel hardly uses the LDS.
const MIN_LDS_STALL_PERCENT: f64 = 5.0;
/// From this share of the time on, they are the cause of whatever else shows.
const HEAVY_CONFLICT_PERCENT: f64 = 20.0;
/// Where neither share is known, they matter if they add this many cycles to each instruction,
/// which without them takes 2 to 8.
const MIN_CONFLICT_CYCLES_PER_INSTRUCTION: f64 = 2.0;

/// An uneven spread matters if an even one would take this fraction off the busiest engine.
const MIN_BALANCE_GAIN: f64 = 0.15;
/// A channel of L2 is a bottleneck if it has this many times the requests of the mean channel, and
/// is then this near its own peak.
const MIN_CHANNEL_MULTIPLE: f64 = 2.0;
const MIN_CHANNEL_LOAD_PERCENT: f64 = 50.0;

/// Occupancy is low if at most one in this many wave slots can be used.
const LOW_OCCUPANCY_RATIO: u32 = 4;
/// More waves help only waves that wait for at least this much of their time.
const MIN_WAIT_PERCENT: f64 = 30.0;
/// To save more than one in this many of its registers, or of its bytes of LDS, a kernel would have
/// to be designed anew.
const REACHABLE_SAVING_RATIO: u32 = 4;

/// The findings of a kernel, the weightiest first. Each has its whole gain as its weight.
pub(crate) fn kernel_findings(
    evaluator: &Evaluator<'_>,
    tally: &Tally,
    usage: Option<&ResourceUsage>,
    grid: Option<&GridLoss>,
) -> Vec<Diagnosis> {
    let origin = Origin::of(&tally.name);
    if !origin.takes_advice() {
        return Vec::new();
    }
    let metrics = Metrics { evaluator, tally };
    let loads = Loads::of(&metrics);
    let mut bound = loads.bound_finding();
    let is_bound = bound.is_some();
    let conflicts = lds_conflicts(&metrics, &loads);
    // Heavy conflicts are the reason why LDS is busy, and why the waves wait.
    let conflict_gain = conflicts.as_ref().and_then(|finding| finding.gain_percent);
    let has_heavy_conflicts = conflict_gain >= Some(HEAVY_CONFLICT_PERCENT);
    bound.take_if(|bound| has_heavy_conflicts && bound.finding.kind == LDS_BOUND);
    // More CUs gain nothing while the few that work already saturate the memory or L2.
    let small_grid = grid.and_then(GridLoss::small_grid_finding);
    let small_grid = small_grid.map(|finding| finding.capped_at(loads.headroom_percent(None)));

    let mut findings = Vec::new();
    // Too few workgroups can neither hide latency nor be spread evenly, so those two would be the
    // same fault again.
    if small_grid.is_none() {
        if !is_bound && !has_heavy_conflicts {
            findings.extend(loads.latency_finding());
        }
        findings.extend(imbalance(tally));
    }
    findings.extend(small_grid);
    findings.extend(grid.and_then(GridLoss::tail_finding));
    findings.extend(conflicts);
    findings.extend(uneven_channels(&metrics, &loads));
    if let Some(usage) = usage {
        if !is_bound {
            findings.extend(low_occupancy(usage, &metrics, &loads));
        }
        if origin == Origin::Program {
            findings.extend(spills(usage, &metrics, &loads));
        }
    }
    findings.retain(|finding| {
        finding
            .gain_percent
            .is_none_or(|gain| gain >= MIN_GAIN_PERCENT)
    });
    // What limits a kernel is said even if little can be gained, since that is the answer then.
    findings.extend(bound);
    rank(&mut findings);
    findings
}

/// The finding of a GPU whose kernels are too short to be told apart by their counters. Its time
/// without kernels lowers the rates, so only a saturated resource is believed.
pub(crate) fn mix_finding(evaluator: &Evaluator<'_>, tally: &Tally) -> Option<Diagnosis> {
    let mut diagnosis = Loads::of(&Metrics { evaluator, tally }).bound_finding()?;
    diagnosis.finding.title += ", for the kernels as a whole";
    Some(diagnosis)
}

fn lds_conflicts(metrics: &Metrics<'_>, loads: &Loads<'_>) -> Option<Diagnosis> {
    const PER_INSTRUCTION: &str = "lds_conflict_cycles_per_instruction";
    let conflict_percent = metrics.get("lds_conflict_percent");
    let stall_percent = metrics.get("lds_stall_percent");
    let matters = match (conflict_percent, stall_percent) {
        (None, None) => metrics.get(PER_INSTRUCTION)? >= MIN_CONFLICT_CYCLES_PER_INSTRUCTION,
        _ => {
            conflict_percent.is_none_or(|percent| percent >= MIN_LDS_CONFLICT_PERCENT)
                && stall_percent.is_none_or(|percent| percent >= MIN_LDS_STALL_PERCENT)
        }
    };
    if !matters {
        return None;
    }
    let mut evidence = Evidence::default();
    evidence.cite(metrics, "lds_stall_percent", |stall| {
        format!("Each CU loses {stall:.1}% of the time to them.")
    });
    evidence.cite(metrics, "lds_conflict_percent", |conflicts| {
        format!("They take {conflicts:.1}% of the cycles of LDS.")
    });
    evidence.cite(metrics, PER_INSTRUCTION, |cycles| {
        format!("They add {cycles:.1} cycles to each LDS instruction.")
    });
    let headroom_percent = loads.headroom_percent(Some(Resource::Lds));
    Some(Diagnosis::new(
        "lds-conflicts",
        stall_percent
            .or(conflict_percent)
            .map(|gain| gain.min(headroom_percent)),
        "LDS has bank conflicts",
        evidence,
        "Pad or swizzle the LDS arrays, so that the lanes of a wave use different banks.",
    ))
}

fn imbalance(tally: &Tally) -> Option<Diagnosis> {
    let balance = Evaluator::balance(tally).filter(|balance| balance.gain() >= MIN_BALANCE_GAIN)?;
    let (_, multiple) = balance.most;
    let mut evidence = Evidence::default();
    evidence.record("busiest_engine_per_mean", multiple);
    evidence.record("idle_engines", balance.idle as f64);
    evidence.say(format!("The waves are {balance}."));
    Some(Diagnosis::new(
        "imbalance",
        Some(100.0 * balance.gain()),
        "The work is spread unevenly over the shader engines",
        evidence,
        "Give workgroups equal work, or launch more and smaller ones.",
    ))
}

fn uneven_channels(metrics: &Metrics<'_>, loads: &Loads<'_>) -> Option<Diagnosis> {
    let channels = Channels::of_tally(metrics.evaluator, metrics.tally)?;
    let (busiest, multiple) = channels.busiest()?;
    let load_percent = multiple * metrics.get("l2_peak_percent")?;
    let is_bottleneck =
        multiple >= MIN_CHANNEL_MULTIPLE && load_percent >= MIN_CHANNEL_LOAD_PERCENT;
    if !is_bottleneck || channels.quality >= Quality::Suspect {
        return None;
    }
    let mut evidence = Evidence::default();
    evidence.record_with_quality("busiest_channel_per_mean", multiple, channels.quality);
    evidence.record_with_quality("busiest_channel_percent", load_percent, channels.quality);
    evidence.say(format!(
        "Channel {} has {multiple:.1} times the requests of the mean one, which is \
         {load_percent:.0}% of what a channel can take.",
        busiest.channel
    ));
    let gain_percent = load_percent * (1.0 - 1.0 / multiple);
    Some(Diagnosis::new(
        "l2-channels",
        Some(gain_percent.min(loads.headroom_percent(None))),
        "A few channels of L2 get most of the requests",
        evidence,
        "Avoid strides that are a large power of two: pad each row by a cache line, or let \
         workgroups start at different columns.",
    ))
}

/// Whether a kernel could plausibly give up what one more wave needs.
pub(crate) fn is_saving_within_reach(usage: &ResourceUsage) -> bool {
    let is_small = |saving: Option<u32>, used: u32| {
        saving.is_none_or(|saving| saving.saturating_mul(REACHABLE_SAVING_RATIO) <= used)
    };
    Origin::of(&usage.name) == Origin::Program
        && is_small(usage.save_vgprs, usage.vector_registers())
        && is_small(usage.save_lds_bytes, usage.lds_bytes.unwrap_or(0))
}

fn low_occupancy(
    usage: &ResourceUsage,
    metrics: &Metrics<'_>,
    loads: &Loads<'_>,
) -> Option<Diagnosis> {
    let waves = usage.waves_per_simd?;
    let slots = usage.max_waves_per_simd?;
    let advice = usage.advice.as_ref()?;
    if LOW_OCCUPANCY_RATIO * waves > slots
        || !is_saving_within_reach(usage)
        || metrics.is_below("wait_percent", MIN_WAIT_PERCENT)
    {
        return None;
    }
    let title = if usage.limiter == Some(Limiter::SharedMem) {
        "The kernel's LDS leaves room for few waves"
    } else {
        "The kernel's registers leave room for few waves"
    };
    let vgprs = usage.vector_registers();
    let lds_bytes = usage.lds_bytes.unwrap_or(0);
    let mut evidence = Evidence::default();
    evidence.record("waves_per_simd", waves.into());
    evidence.record("vgprs", vgprs.into());
    evidence.record("lds_bytes", lds_bytes.into());
    evidence.say(format!(
        "With {vgprs} VGPRs and {} bytes of LDS, it can use {waves} of the {slots} wave slots of a \
         SIMD.",
        thousands(lds_bytes.into())
    ));
    cite_waiting(metrics, &mut evidence);

    // One more wave does its share of the work, if it finds time in which the others wait.
    let one_more_percent = 100.0 / f64::from(waves + 1);
    let wait_percent = metrics.get("wait_percent");
    let gain_percent = wait_percent.map(|wait| wait.min(one_more_percent));
    let next_step = match wait_percent {
        Some(_) => format!("To hide more of that waiting, {advice}."),
        None => format!("If the counters show that its waves wait, {advice}."),
    };
    Some(Diagnosis::new(
        "low-occupancy",
        gain_percent.map(|gain| gain.min(loads.headroom_percent(None))),
        title,
        evidence,
        next_step,
    ))
}

fn cite_waiting(metrics: &Metrics<'_>, evidence: &mut Evidence) {
    evidence.cite(metrics, "wait_percent", |wait| {
        format!("Its waves wait for {wait:.1}% of their time.")
    });
}

fn spills(usage: &ResourceUsage, metrics: &Metrics<'_>, loads: &Loads<'_>) -> Option<Diagnosis> {
    let spilled_vgprs = usage.vgpr_spills.unwrap_or(0);
    let scratch_bytes = usage.scratch_bytes.unwrap_or(0);
    // A register that is spilled to an AGPR needs no scratch, and costs little.
    if scratch_bytes == 0 {
        return None;
    }
    let mut evidence = Evidence::default();
    evidence.record("scratch_bytes", scratch_bytes.into());
    let bytes = thousands(scratch_bytes.into());
    evidence.say(format!("Each work-item has {bytes} bytes of it."));
    let mut next_step = "Index private arrays only by constants, so that they can stay in \
        registers. If the compiler reports spills, keep fewer values alive.";
    if spilled_vgprs > 0 {
        evidence.record("vgpr_spills", spilled_vgprs.into());
        evidence.say(format!("The compiler spilled {spilled_vgprs} VGPRs."));
        next_step = "Keep fewer values alive, or allow more registers by giving a smaller \
            workgroup in __launch_bounds__.";
    }
    cite_waiting(metrics, &mut evidence);

    // No counter tells scratch from other memory, so all the waiting could be for it.
    let wait_percent = metrics.get("wait_percent");
    Some(Diagnosis::new(
        "spills",
        wait_percent.map(|wait| wait.min(loads.headroom_percent(None))),
        "The kernel uses scratch memory",
        evidence,
        next_step,
    ))
}
