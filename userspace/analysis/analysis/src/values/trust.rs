//! Passes the counters of a tally through the gate, and judges whether their zeros are true.
//!
//! On a Radeon, the default power level stops the clock of some counters, which then read 0. A
//! profiler does not record the power level. But the level stops all those *gated* counters at
//! once, so one that moved shows that the zeros beside it are real.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_metrics::{Gpu, Reason, gate};
use gpmu_profile::Profile;

use crate::system::ENERGY;
use crate::tally::{Counted, Tally};

/// One run of the program on one GPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pass {
    gpu: u16,
    number: u32,
}

/// One of the profile's counters of dispatches, on one GPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct GpuCounter {
    gpu: u16,
    counter: u32,
}

/// What a whole profile shows about the power level in each of its passes.
pub(super) struct PowerEvidence {
    /// The passes in which a gated counter moved, so that the gated counters were running.
    ungated: BTreeSet<Pass>,
    /// The passes that have a counter that every kernel moves. If no gated counter moved in one of
    /// these, the power level is the cause.
    conclusive: BTreeSet<Pass>,
}

impl PowerEvidence {
    pub(super) fn new(profile: &Profile) -> Self {
        let mut evidence = Self {
            ungated: BTreeSet::new(),
            conclusive: BTreeSet::new(),
        };
        for (GpuCounter { gpu, counter }, has_moved) in movement_on_radeons(profile) {
            let counter = &profile.counters[counter as usize];
            let pass = Pass {
                gpu,
                number: counter.pass,
            };
            let device = &profile.gpus[usize::from(gpu)];
            if has_moved && gate::is_power_gated(&counter.name, &device.gpu) {
                evidence.ungated.insert(pass);
            }
            if gate::always_counts(&counter.name) {
                evidence.conclusive.insert(pass);
            }
        }
        evidence
    }

    /// Whether the gated counters are taken to have been stopped in a pass. A pass that shows
    /// nothing either way is given the benefit of any other pass on its GPU.
    fn was_gated(&self, pass: Pass) -> bool {
        if self.conclusive.contains(&pass) {
            return !self.ungated.contains(&pass);
        }
        !self.ungated.iter().any(|other| other.gpu == pass.gpu)
    }

    /// The reason that the gate does not trust one counter of a tally, if it has one.
    pub(super) fn objection(
        &self,
        tally: &Tally,
        counted: Counted<'_>,
        gpu: &Gpu,
    ) -> Option<Reason> {
        let Counted { name, amount, .. } = counted;
        // The time between kernels gets the edges of polls, whose counts need not fit together.
        if tally.is_idle_time() || name == ENERGY {
            return None;
        }
        let objection = gate::check_counter(name, &totals_to_check(tally, counted), gpu);
        let is_zero = amount.sum() == 0.0;

        let looks_stopped = match &amount.dispatches {
            // The level changed during the run, if only some dispatches have an impossible 0.
            Some(counts) if counts.max > 0.0 => counts.min == 0.0 && gate::always_counts(name),
            Some(counts) => {
                let pass = Pass {
                    gpu: tally.gpu,
                    number: counted.pass,
                };
                counts.min == 0.0 && self.was_gated(pass)
            }
            None => is_zero && objection.is_some(),
        };
        if looks_stopped && gate::is_power_gated(name, gpu) {
            return Some(match objection {
                Some(objection) => Reason::AlsoPowerGated(Box::new(objection)),
                None => Reason::PowerGated,
            });
        }
        if objection.is_none() && name == "sq_waves" && amount.dispatches.is_some() && is_zero {
            return Some(Reason::NoWaves);
        }
        objection
    }
}

/// For each counter of dispatches on each Radeon, whether any dispatch has a count other than 0.
fn movement_on_radeons(profile: &Profile) -> BTreeMap<GpuCounter, bool> {
    let is_radeon: Vec<bool> = profile
        .gpus
        .iter()
        .map(|device| device.gpu.is_cdna() == Some(false))
        .collect();
    let mut has_moved = BTreeMap::new();
    for count in &profile.counts {
        let dispatch = &profile.dispatches[count.dispatch as usize];
        let gpu = profile.launch(dispatch).gpu;
        if is_radeon[usize::from(gpu)] {
            let counter = count.counter;
            *has_moved.entry(GpuCounter { gpu, counter }).or_default() |= count.value != 0.0;
        }
    }
    has_moved
}

/// The totals that the gate needs to judge a counter. Only a 0 is compared with other counters.
fn totals_to_check<'a>(tally: &'a Tally, counted: Counted<'a>) -> gate::Totals<'a> {
    let total = counted.amount.sum();
    let mut totals = gate::Totals::new();
    totals.insert(counted.name, total);
    if total == 0.0 {
        for other in tally.amounts() {
            if other.amount.was_counted() {
                totals
                    .entry(other.name)
                    .or_insert_with(|| other.amount.sum());
            }
        }
    }
    totals
}
