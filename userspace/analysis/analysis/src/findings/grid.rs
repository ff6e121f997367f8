//! The time that kernels lose because their grids do not fit the GPU.
//!
//! A workgroup runs on one CU, or on RDNA one WGP. With 76 workgroups on 304 CUs, three quarters of
//! the GPU are idle. With 320 workgroups of which a CU holds one, the last 16 run alone and double
//! the time, which is a *tail*.

use std::collections::BTreeMap;

use gpmu_profile::{Name, Profile};
use gpmu_text::thousands;

use super::evidence::Evidence;
use super::finding::Diagnosis;
use crate::resources::{ResourceUsage, SIMDS_PER_UNIT, workgroup_count};

/// Even an empty kernel takes about this long, so a larger grid cannot gain this part of its time.
const SHORTEST_KERNEL_NS: f64 = 2_000.0;
/// A smaller loss gets no finding, since the CUs that do work then have more bandwidth each.
const MIN_LOSS_PERCENT: f64 = 25.0;

pub(crate) const SMALL_GRID_TITLE: &str = "The grid is too small to fill the GPU";
pub(crate) const SMALL_GRID_ADVICE: &str = "Divide the work into more workgroups, with smaller \
    tiles or a split reduction. If there is too little work, batch several problems into one \
    launch, or run other kernels beside it.";

/// The dispatches of a kernel that lose time in one way.
#[derive(Clone, Copy, Debug, Default)]
struct Loss {
    dispatches: u64,
    lost_ns: f64,
    /// The workgroups of the dispatch that lost most, and what that one lost.
    worst_workgroups: u64,
    worst_ns: f64,
}

impl Loss {
    fn add(&mut self, workgroups: u64, lost_ns: f64) {
        if lost_ns <= 0.0 {
            return;
        }
        self.dispatches += 1;
        self.lost_ns += lost_ns;
        if lost_ns > self.worst_ns {
            self.worst_ns = lost_ns;
            self.worst_workgroups = workgroups;
        }
    }
}

/// What the dispatches of one kernel on one GPU lose to their grids.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GridLoss {
    /// The number of CUs or WGPs, and what they are called.
    units: f64,
    unit_name: &'static str,
    /// The number of the kernel's workgroups that the GPU holds at once, if that is known.
    capacity: Option<f64>,
    dispatches: u64,
    total_ns: f64,
    too_small: Loss,
    tail: Loss,
}

impl GridLoss {
    fn new(profile: &Profile, gpu: u16, usage: &ResourceUsage) -> Option<Self> {
        let gpu = &profile.gpus[usize::from(gpu)].gpu;
        let simds = gpu.value("simd_count").filter(|&simds| simds > 0.0)?;
        let units = (simds / f64::from(SIMDS_PER_UNIT)).ceil();
        let is_rdna = gpu.is_cdna() == Some(false);
        // Where the occupancy is in doubt, so is the number of workgroups that a CU holds.
        let per_unit = if usage.reason.is_none() {
            usage.workgroups_per_unit()
        } else {
            None
        };
        Some(Self {
            units,
            unit_name: if is_rdna { "WGPs" } else { "CUs" },
            capacity: per_unit.map(|per_unit| f64::from(per_unit) * units),
            ..Self::default()
        })
    }

    fn add(&mut self, workgroups: u64, duration_ns: Option<u64>) {
        // Dispatches without times all count the same.
        let (ns, gainable_ns) = match duration_ns {
            Some(ns) => (ns as f64, ns as f64 - SHORTEST_KERNEL_NS),
            None => (1.0, 1.0),
        };
        self.dispatches += 1;
        self.total_ns += ns;
        let count = workgroups as f64;
        if count < self.units {
            let lost_ns = ns * unused_fraction(count, self.units);
            self.too_small.add(workgroups, lost_ns.min(gainable_ns));
        } else if let Some(capacity) = self.capacity.filter(|&capacity| count > capacity) {
            // A last round that leaves a CU with fewer workgroups than it could hold runs faster,
            // so only what both ways of counting rounds agree on is lost.
            let fraction = unused_fraction(count, capacity).min(unused_fraction(count, self.units));
            self.tail.add(workgroups, (ns * fraction).min(gainable_ns));
        }
    }

    fn percent_of(&self, loss: &Loss) -> Option<f64> {
        let percent = 100.0 * loss.lost_ns / self.total_ns;
        (percent >= MIN_LOSS_PERCENT).then_some(percent)
    }

    /// Starts the evidence with the dispatches that lose time, in words such as "Each dispatch
    /// has".
    fn describe(&self, loss: &Loss) -> (Evidence, String) {
        let mut evidence = Evidence::default();
        evidence.record("workgroups", loss.worst_workgroups as f64);
        evidence.record("compute_units", self.units);
        evidence.record("affected_dispatches", loss.dispatches as f64);
        if self.dispatches == 1 {
            return (evidence, "The dispatch has".into());
        }
        let affected = thousands(loss.dispatches);
        let all = thousands(self.dispatches);
        if loss.dispatches < self.dispatches {
            evidence.say(format!(
                "Of its {all} dispatches, {affected} have such a grid."
            ));
        } else {
            evidence.say(format!("All {all} dispatches have such a grid."));
        }
        (evidence, "The one that loses most has".into())
    }

    pub(super) fn small_grid_finding(&self) -> Option<Diagnosis> {
        let gain_percent = self.percent_of(&self.too_small)?;
        let (mut evidence, subject) = self.describe(&self.too_small);
        let workgroups = self.too_small.worst_workgroups;
        let plural = if workgroups == 1 { "" } else { "s" };
        evidence.say(format!(
            "{subject} {workgroups} workgroup{plural} for {} {}.",
            self.units, self.unit_name
        ));
        Some(Diagnosis::new(
            "small-grid",
            Some(gain_percent),
            SMALL_GRID_TITLE,
            evidence,
            SMALL_GRID_ADVICE,
        ))
    }

    pub(super) fn tail_finding(&self) -> Option<Diagnosis> {
        let gain_percent = self.percent_of(&self.tail)?;
        let capacity = self.capacity?;
        let (mut evidence, subject) = self.describe(&self.tail);
        let workgroups = self.tail.worst_workgroups;
        evidence.record("resident_workgroups", capacity);
        evidence.say(format!(
            "{subject} {workgroups} workgroups, and the GPU holds {capacity} at once, so the last \
             round has only {}.",
            workgroups as f64 % capacity
        ));
        Some(Diagnosis::new(
            "tail",
            Some(gain_percent),
            "The last workgroups run on a mostly idle GPU",
            evidence,
            "Choose a tile size that makes the number of workgroups a multiple of what the GPU \
             holds, or use smaller workgroups, so that the last round matters less.",
        ))
    }
}

/// The fraction of the places that stay empty when `count` things are done in rounds of `places`.
fn unused_fraction(count: f64, places: f64) -> f64 {
    1.0 - count / ((count / places).ceil() * places)
}

/// The losses of some kernels, by the kernel's name and the index of the GPU.
pub(crate) fn grid_losses<'a>(
    profile: &'a Profile,
    usages: &BTreeMap<&str, &ResourceUsage>,
) -> BTreeMap<(&'a str, u16), GridLoss> {
    // Many launches share one loss, and a dispatch finds its own by the index of its launch.
    let mut positions: BTreeMap<(Name, u16), usize> = BTreeMap::new();
    let mut losses = Vec::new();
    let mut position_of_launch = Vec::with_capacity(profile.launches.len());
    for launch in &profile.launches {
        let usage = usages.get(profile.names.get(launch.name));
        let loss = usage.and_then(|usage| GridLoss::new(profile, launch.gpu, usage));
        position_of_launch.push(loss.map(|loss| {
            *positions
                .entry((launch.name, launch.gpu))
                .or_insert_with(|| {
                    losses.push(loss);
                    losses.len() - 1
                })
        }));
    }
    for dispatch in &profile.dispatches {
        let Some(position) = position_of_launch[dispatch.launch as usize] else {
            continue;
        };
        if let Some(workgroups) = workgroup_count(profile.launch(dispatch), dispatch.grid) {
            losses[position].add(workgroups, dispatch.duration_ns());
        }
    }
    let named = positions.into_iter();
    named
        .map(|((name, gpu), position)| ((profile.names.get(name), gpu), losses[position]))
        .collect()
}
