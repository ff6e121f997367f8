//! Takes the counters of a profile through the gate.

use std::collections::BTreeSet;

use gpmu_metrics::{Gpu, gate};
use gpmu_profile::Profile;

use crate::tally::{Amount, ENERGY, Tally};

const NO_WAVES: &str = "a dispatch launches at least one wave, but none was counted";

/// One run of the program on one GPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pass {
    gpu: u16,
    pass: u32,
}

/// What a whole profile says of whether its zeros are true.
///
/// A profiler does not record the power level. But the level stops all gated counters at once, so one that
/// moved shows that the zeros beside it are real.
pub(crate) struct Trust {
    /// The passes in which a gated counter moved.
    awake: BTreeSet<Pass>,
    /// The passes with a counter that every kernel moves.
    telling: BTreeSet<Pass>,
}

impl Trust {
    pub(crate) fn new(profile: &Profile) -> Self {
        let mut moved = BTreeSet::new();
        let mut counted = BTreeSet::new();
        let can_be_gated: Vec<bool> = profile
            .gpus
            .iter()
            .map(|device| device.gpu.is_cdna() == Some(false))
            .collect();
        for count in &profile.counts {
            let gpu = profile
                .launch(&profile.dispatches[count.dispatch as usize])
                .gpu;
            if can_be_gated[usize::from(gpu)] {
                let set = if count.value == 0.0 {
                    &mut counted
                } else {
                    &mut moved
                };
                set.insert((gpu, count.counter));
            }
        }
        let mut trust = Self {
            awake: BTreeSet::new(),
            telling: BTreeSet::new(),
        };
        for &(gpu, index) in moved.union(&counted) {
            let counter = &profile.counters[index as usize];
            let pass = Pass {
                gpu,
                pass: counter.pass,
            };
            let is_gated = gate::is_power_gated(&counter.name, &profile.gpus[usize::from(gpu)].gpu);
            if is_gated && moved.contains(&(gpu, index)) {
                trust.awake.insert(pass);
            }
            if gate::always_counts(&counter.name) {
                trust.telling.insert(pass);
            }
        }
        trust
    }

    fn is_asleep(&self, pass: Pass) -> bool {
        let ever_woke = self.awake.iter().any(|awake| awake.gpu == pass.gpu);
        !ever_woke || (self.telling.contains(&pass) && !self.awake.contains(&pass))
    }

    /// Why the gate does not trust one counter of a tally.
    pub(crate) fn objection(
        &self,
        tally: &Tally,
        gpu: &Gpu,
        name: &str,
        pass: u32,
        amount: &Amount,
    ) -> Option<String> {
        // The time between kernels gets the edges of polls, which need not fit together.
        if tally.calls == 0 || name == ENERGY {
            return None;
        }
        let mut totals = gate::Totals::new();
        totals.insert(name, amount.sum());
        if amount.sum() == 0.0 {
            for ((other, _), amount) in tally
                .amounts
                .iter()
                .filter(|(_, amount)| amount.was_counted())
            {
                totals.entry(other).or_insert_with(|| amount.sum());
            }
        }
        let objection = gate::counter(name, &totals, gpu);
        let is_gated = gate::is_power_gated(name, gpu);
        let was_stopped = match amount.dispatches {
            Some((_, least, most)) if most > 0.0 => least == 0.0 && gate::always_counts(name),
            Some((_, least, _)) => {
                least == 0.0
                    && self.is_asleep(Pass {
                        gpu: tally.gpu,
                        pass,
                    })
            }
            None => amount.sum() == 0.0 && objection.is_some(),
        };
        match objection {
            Some(objection) if is_gated && was_stopped => {
                Some(format!("{objection}; also, {}", gate::POWER_GATED))
            }
            Some(objection) => Some(objection.into()),
            None if is_gated && was_stopped => Some(gate::POWER_GATED.into()),
            None if name == "sq_waves" && amount.dispatches.is_some() && amount.sum() == 0.0 => {
                Some(NO_WAVES.into())
            }
            None => None,
        }
    }
}
