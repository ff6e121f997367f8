//! Adds up the time for which each limit has held a GPU's clocks down.
//!
//! The firmware of MI300 and later looks at its limits about a thousand times a second, and counts
//! how often each was reached. That gives the share of any interval, however long. On other GPUs
//! the state at each reading stands for the time since the one before.

use crate::table::{Field, Statistic, Table};
use crate::throttle::{Limit, Throttle};

/// The firmware's residency counters at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residency {
    /// How often the firmware has looked at the limits.
    pub ticks: u64,
    /// How often the package was at its power limit.
    pub power: u64,
    /// How often each limit on heat was reached: the platform's PROCHOT signal, and the
    /// temperatures of the socket, the voltage regulators and the memory.
    pub thermal: [u64; 4],
}

impl Residency {
    pub(crate) fn read(table: &Table<'_>) -> Option<Self> {
        let thermal: Vec<u64> = table.all(Field::ThermalResidency).collect();
        Some(Self {
            ticks: table.scalar(Statistic::Ticks)?,
            power: table.all(Field::PowerResidency).next()?,
            thermal: thermal.try_into().ok()?,
        })
    }

    /// Returns the share of the time since `earlier` that was spent at a limit. Of the limits on
    /// heat, the one that was reached most often counts.
    ///
    /// There is no share if the firmware does not count the limit, or has restarted in between.
    pub fn share_since(&self, earlier: &Self, limit: Limit) -> Option<f64> {
        let ticks = self.ticks.checked_sub(earlier.ticks)?;
        let mut limited = 0;
        match limit {
            Limit::Power => limited = self.power.checked_sub(earlier.power)?,
            Limit::Thermal => {
                for (now, before) in self.thermal.iter().zip(earlier.thermal) {
                    limited = limited.max(now.checked_sub(before)?);
                }
            }
            Limit::Current | Limit::Other => return None,
        }
        (ticks > 0).then(|| (limited as f64 / ticks as f64).min(1.0))
    }
}

/// The seconds at each limit, for those limits that a GPU tells about.
pub(crate) type ThrottledSeconds = [Option<f64>; Limit::ALL.len()];

/// Adds up the throttled time of one GPU.
#[derive(Debug, Default)]
pub(crate) struct ResidencyMeter {
    previous_s: Option<f64>,
    previous: Option<Residency>,
    totals: ThrottledSeconds,
}

impl ResidencyMeter {
    /// Notes that nothing is known until the next reading, as when the GPU sleeps.
    pub(crate) fn note_gap(&mut self) {
        self.previous_s = None;
    }

    /// Takes a reading, and returns the totals since the first.
    pub(crate) fn update(
        &mut self,
        time_s: f64,
        residency: Option<Residency>,
        throttle: Option<Throttle>,
    ) -> ThrottledSeconds {
        let elapsed_s = self.previous_s.map_or(0.0, |previous| time_s - previous);
        for limit in Limit::ALL {
            let counted = residency
                .zip(self.previous)
                .and_then(|(now, before)| now.share_since(&before, limit));
            let sampled = throttle.and_then(|throttle| throttle.at(limit));
            if let Some(share) = counted.or(sampled.map(f64::from)) {
                *self.totals[limit as usize].get_or_insert(0.0) += share * elapsed_s;
            }
        }
        self.previous_s = Some(time_s);
        self.previous = residency;
        self.totals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn residency(ticks: u64, power: u64, memory_heat: u64) -> Option<Residency> {
        let thermal = [0, memory_heat / 2, 0, memory_heat];
        Some(Residency {
            ticks,
            power,
            thermal,
        })
    }

    #[test]
    fn the_counters_give_the_share_of_each_interval() {
        let mut meter = ResidencyMeter::default();
        meter.update(0.0, residency(5000, 700, 0), None);
        let totals = meter.update(2.0, residency(7000, 1200, 200), None);
        assert_eq!(totals, [Some(0.5), None, Some(0.2), None]);
    }

    #[test]
    fn after_a_restart_of_the_firmware_the_state_stands_in() {
        let mut at_power_limit = Throttle::default();
        at_power_limit.add_evidence(Limit::Power, true);
        let mut meter = ResidencyMeter::default();
        meter.update(0.0, residency(5000, 700, 0), None);
        let totals = meter.update(1.0, residency(10, 0, 0), Some(at_power_limit));
        assert_eq!(totals, [Some(1.0), None, None, None]);
    }
}
