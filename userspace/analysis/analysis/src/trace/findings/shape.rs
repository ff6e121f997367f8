//! The findings about how a kernel's waves fill the traced engines: CUs that get none, and CUs that
//! finish long before others.
//!
//! A trace has the start and the end of every wave of its engines, but does not say how many CUs an
//! engine has. So the fewest that any such chip has are assumed, and a loss is never overstated.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_metrics::Gpu;
use gpmu_profile::trace::Trace;
use gpmu_sqtt::Generation;
use gpmu_text::thousands;

use crate::findings::{Diagnosis, Evidence, SMALL_GRID_ADVICE, SMALL_GRID_TITLE};
use crate::math::union_ns;

/// The fewest CUs in an engine of an Instinct, and the fewest WGPs in one of a discrete Radeon. An
/// APU can have a single WGP.
const MIN_CUS_OF_INSTINCT: usize = 8;
const MIN_WGPS_OF_RADEON: usize = 6;

/// The work-items of a workgroup, where the trace does not give them.
const LARGEST_WORKGROUP: u32 = 1024;
/// The index of the kernel that stands for an unknown one.
const UNKNOWN_KERNEL: u16 = 0;

/// A smaller loss gets no finding.
const MIN_UNUSED_PERCENT: f64 = 25.0;
const MIN_TAIL_PERCENT: f64 = 15.0;
/// In a shorter kernel, CUs differ by the order of their launch and by cold caches.
const MIN_TAIL_CYCLES: u64 = 10_000;

/// The waves of one kernel.
#[derive(Default)]
struct Footprint {
    /// The start and the end of each wave, by the index of its engine and the number of its CU.
    spans: BTreeMap<(usize, u8), Vec<(u64, u64)>>,
    /// The cycles of all waves together.
    wave_cycles: f64,
    /// Whether the trace lacks the start or the end of a wave, and so has only a part of the
    /// kernel.
    is_cut: bool,
}

pub(in crate::trace) fn shape_findings(trace: &Trace) -> Vec<Diagnosis> {
    let mut kernels: BTreeMap<u16, Footprint> = BTreeMap::new();
    for (engine_index, engine) in trace.engines.iter().enumerate() {
        for lives in engine.lifetimes.chunk_by(|a, b| a.kernel() == b.kernel()) {
            let kernel = kernels.entry(lives[0].kernel()).or_default();
            kernel.is_cut |= !engine.losses.is_empty();
            for life in lives {
                let span = life.span();
                let spans = kernel.spans.entry((engine_index, life.place().cu));
                spans.or_default().push((span.start, span.end));
                kernel.wave_cycles += (span.end - span.start) as f64;
                kernel.is_cut |= !life.start_was_traced() || !life.end_was_traced();
            }
        }
    }
    let all_cycles: f64 = kernels.values().map(|kernel| kernel.wave_cycles).sum();

    let has_known_kernels = kernels.len() > 1;

    let mut diagnoses = Vec::new();
    for (index, footprint) in kernels {
        // The waves of no known kernel may be those of several.
        let is_mixed = index == UNKNOWN_KERNEL && has_known_kernels;
        if footprint.is_cut || footprint.wave_cycles == 0.0 || is_mixed {
            continue;
        }
        let name = &trace.kernels[usize::from(index)].name;
        let findings = [footprint.unused_cus(trace, index), footprint.tail(trace)];
        for mut diagnosis in findings.into_iter().flatten() {
            diagnosis.finding.kernel = (!name.is_empty()).then(|| name.clone());
            diagnosis.scale_weight(footprint.wave_cycles / all_cycles);
            diagnoses.push(diagnosis);
        }
    }
    diagnoses
}

fn is_gfx9(trace: &Trace) -> bool {
    trace.generation == Some(Generation::Gfx9)
}

fn unit_name(trace: &Trace) -> &'static str {
    if is_gfx9(trace) { "CU" } else { "WGP" }
}

/// The fewest CUs or WGPs that an engine of the trace's chip can have.
fn fewest_units(trace: &Trace) -> usize {
    let gpu = trace.chip.as_deref().map(Gpu::new);
    match gpu {
        _ if is_gfx9(trace) => MIN_CUS_OF_INSTINCT,
        Some(gpu) if gpu.arch().is_some() && !gpu.is_integrated() => MIN_WGPS_OF_RADEON,
        _ => 1,
    }
}

impl Footprint {
    /// Whether any CU ran more than one workgroup of a dispatch. The GPU gives each CU one before
    /// it gives any a second, so the idle CUs were then masked off or do not exist.
    fn has_shared_cu(&self, trace: &Trace, kernel: u16) -> bool {
        let lanes = if is_gfx9(trace) { 64 } else { 32 };
        self.spans.iter().any(|(&(engine, _), waves)| {
            let mut launches = trace.engines[engine].launches.clone();
            launches.retain(|launch| launch.kernel == kernel);
            let sizes = launches
                .iter()
                .map(|launch| launch.workgroup.into_iter().fold(1, u32::saturating_mul));
            let work_items = sizes
                .max()
                .filter(|&size| size > 0)
                .unwrap_or(LARGEST_WORKGROUP);
            waves.len() > launches.len().max(1) * work_items.div_ceil(lanes) as usize
        })
    }

    fn unused_cus(&self, trace: &Trace, kernel: u16) -> Option<Diagnosis> {
        if self.has_shared_cu(trace, kernel) {
            return None;
        }
        let fewest = fewest_units(trace);
        let mut available = 0;
        for engine in &trace.engines {
            let seen: BTreeSet<u8> = engine
                .lifetimes
                .iter()
                .map(|life| life.place().cu)
                .collect();
            available += seen.len().max(fewest);
        }
        let used = self.spans.len();
        let unused_percent = 100.0 * (1.0 - used as f64 / available as f64);
        if unused_percent < MIN_UNUSED_PERCENT {
            return None;
        }
        let unit = unit_name(trace);
        let mut evidence = Evidence::default();
        evidence.record("used_compute_units", used as f64);
        evidence.record("compute_units", available as f64);
        evidence.say(format!(
            "The traced part of the GPU has at least {available} {unit}s, and waves ran on only \
             {used}."
        ));
        Some(Diagnosis::new(
            "small-grid",
            Some(unused_percent),
            SMALL_GRID_TITLE,
            evidence,
            SMALL_GRID_ADVICE,
        ))
    }

    fn tail(&self, trace: &Trace) -> Option<Diagnosis> {
        let spans = self.spans.values();
        let busy: Vec<u64> = spans.map(|spans| union_ns(spans.iter().copied())).collect();
        let shortest = *busy.iter().min()?;
        let longest = *busy.iter().max()?;
        let mean = busy.iter().map(|&cycles| cycles as f64).sum::<f64>() / busy.len() as f64;
        let tail_percent = 100.0 * (1.0 - mean / longest as f64);
        if longest < MIN_TAIL_CYCLES || tail_percent < MIN_TAIL_PERCENT {
            return None;
        }
        let unit = unit_name(trace);
        let mut evidence = Evidence::default();
        evidence.record("longest_busy_cycles", longest as f64);
        evidence.record("mean_busy_cycles", mean);
        evidence.record("shortest_busy_cycles", shortest as f64);
        evidence.say(format!(
            "The busiest {unit} holds waves for {} cycles, the mean one for {}, and the least busy \
             one for {}.",
            thousands(longest),
            thousands(mean.round() as u64),
            thousands(shortest)
        ));
        let waves = self.spans.values().map(Vec::len);
        let next_step = if waves.clone().min() == waves.max() {
            "Each CU has as many waves, so the workgroups differ. Split the long ones, or pair a \
             long one with a short one. Where they must differ, launch the longest first."
        } else {
            "Some CUs run more workgroups than others. Choose a tile size that makes their number \
             a multiple of what the GPU holds, or use smaller workgroups of equal work."
        };
        Some(Diagnosis::new(
            "tail",
            Some(tail_percent),
            "The kernel has a long tail, in which a few workgroups run on",
            evidence,
            next_step,
        ))
    }
}
