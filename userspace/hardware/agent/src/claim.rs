//! What whoever counts on a GPU must hold: its lock, and on RDNA the stable power state.

use crate::config::Settings;
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::lock::CounterLock;
use crate::power::{self, PowerAction, PowerState};

/// The right to count on a GPU. The fields are dropped in order, so the lock is released last.
pub struct Claim {
    /// There is none on a GPU whose counters do not depend on the power state.
    power: Option<PowerState>,
    _lock: Option<CounterLock>,
}

impl Claim {
    /// Takes the lock without waiting, and then the power state if the settings allow that.
    pub fn take(gpu: &Gpu, settings: &Settings) -> Result<Self, Fault> {
        let lock = match gpu.lock_file() {
            Some(path) => Some(CounterLock::acquire(&path)?),
            None => None,
        };
        let mut power = None;
        if power::is_needed_on(gpu.arch()) {
            power = Some(PowerState::acquire(gpu, settings)?);
        }
        Ok(Self { power, _lock: lock })
    }

    /// Returns what has been done about the power level, on a GPU where that matters.
    pub(crate) fn power_action(&self) -> Option<&PowerAction> {
        self.power.as_ref().map(PowerState::action)
    }

    /// Returns what the user should know of the power level.
    pub fn announcement(&self) -> Option<String> {
        self.power_action()?.announcement()
    }

    /// Returns whether counters may read zero because the stable power state is not in force.
    pub fn has_unstable_power(&self) -> bool {
        self.power.as_ref().is_some_and(|power| !power.is_stable())
    }

    /// Fails if someone has changed the power level since the claim was taken.
    pub fn check_power(&self) -> Result<(), Fault> {
        self.power
            .as_ref()
            .map_or(Ok(()), PowerState::check_unchanged)
    }
}
