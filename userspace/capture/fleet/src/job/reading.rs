//! What an account keeps of one reading of a GPU, to compare the next with.

use gpmu_telemetry::{EnergySource, Limit, Quantity, Residency, State};
use serde::{Deserialize, Serialize};

use crate::snapshot::Gpu;

/// The form in which a [`Residency`] is stored.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StoredResidency {
    ticks: u64,
    power: u64,
    thermal: [u64; 4],
}

impl StoredResidency {
    fn new(residency: Residency) -> Self {
        Self {
            ticks: residency.ticks,
            power: residency.power,
            thermal: residency.thermal,
        }
    }

    fn restore(self) -> Residency {
        Residency {
            ticks: self.ticks,
            power: self.power,
            thermal: self.thermal,
        }
    }
}

/// One reading of a whole PCI device.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Reading {
    /// The time on `CLOCK_MONOTONIC`.
    pub(super) time_ns: u64,
    power_w: Option<f64>,
    energy_counter_j: Option<f64>,
    /// Whether the energy counter's unit is documented, or has been compared with the power.
    pub(super) is_counter_confirmed: bool,
    residency: Option<StoredResidency>,
}

impl Reading {
    /// Returns the latest reading of a GPU, unless it does not answer.
    pub(super) fn of(gpu: &Gpu, now_ns: u64) -> Option<Self> {
        let sensors = gpu.sensors();
        match gpu.state {
            State::Awake => Some(Self {
                time_ns: sensors.read_ns,
                power_w: sensors.get(Quantity::Power),
                energy_counter_j: sensors.energy_counter_j,
                is_counter_confirmed: sensors.energy_source == Some(EnergySource::Counter),
                residency: sensors.residency.map(StoredResidency::new),
            }),
            State::Asleep => Some(Self {
                time_ns: now_ns,
                power_w: Some(0.0),
                ..Self::default()
            }),
            State::Late(_) | State::Absent => None,
        }
    }

    pub(super) fn seconds_since(&self, earlier: &Self) -> f64 {
        self.time_ns.saturating_sub(earlier.time_ns) as f64 / 1e9
    }

    /// Returns the rise of the energy counter, unless there is none or it has fallen.
    pub(super) fn counted_joules_since(&self, earlier: &Self) -> Option<f64> {
        let rise = self.energy_counter_j? - earlier.energy_counter_j?;
        (rise >= 0.0).then_some(rise)
    }

    /// Returns the energy by the mean of the two powers.
    pub(super) fn integrated_joules_since(&self, earlier: &Self) -> Option<f64> {
        let mean_power_w = (self.power_w? + earlier.power_w?) / 2.0;
        Some(mean_power_w * self.seconds_since(earlier))
    }

    /// Returns whether the firmware has restarted, which takes a reset.
    pub(super) fn has_restarted_since(&self, earlier: &Self) -> bool {
        let counters = self.energy_counter_j.zip(earlier.energy_counter_j);
        self.is_counter_confirmed && counters.is_some_and(|(now, before)| now < before)
    }

    /// Returns the share of the time at a limit, if the firmware has counted it.
    pub(super) fn throttled_share_since(&self, earlier: &Self, limit: Limit) -> Option<f64> {
        let before = earlier.residency?.restore();
        self.residency?.restore().share_since(&before, limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A counter that was read back one bit too high would seem to fall.
    #[test]
    fn a_counter_that_stands_still_has_not_restarted_since_it_was_stored() {
        for count in 1..1000 {
            let reading = Reading {
                energy_counter_j: Some(123_456.0 + f64::from(count) / 65536.0),
                is_counter_confirmed: true,
                ..Reading::default()
            };
            let json = serde_json::to_string(&reading).unwrap();
            let stored = serde_json::from_str(&json).unwrap();
            assert!(!reading.has_restarted_since(&stored), "{json}");
        }
    }
}
