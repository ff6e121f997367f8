//! One reading of all the sensors of a GPU.
//!
//! A quantity can have several sources. Every value from a source must pass the gate, which knows
//! each sensor's physical range. A value that fails is dropped, so that another source can fill in.

use gpmu_metrics::{Reason, gate};

use crate::energy::EnergySource;
use crate::links::{PcieErrors, XgmiLink};
use crate::quantity::Quantity;
use crate::residency::{Residency, ThrottledSeconds};
use crate::retired_pages::RetiredPages;
use crate::throttle::{Limit, Throttle};

/// The ECC errors of one kind in one hardware block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EccErrors {
    /// The name of the block, such as `umc`.
    pub block: String,
    /// [`Quantity::Correctable`], [`Quantity::Uncorrectable`] or [`Quantity::Deferred`].
    pub kind: Quantity,
    /// How many such errors the block has had.
    pub count: u64,
}

/// A value from some source that did not pass the gate.
#[derive(Clone, Debug, PartialEq)]
struct Rejection {
    quantity: Quantity,
    reason: Reason,
}

/// What a GPU's sensors said. A value that is missing is `None`, and never 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sensors {
    values: [Option<f64>; Quantity::ALL.len()],
    /// The rejected values, in the order in which their sources were read.
    rejections: Vec<Rejection>,
    /// When the sensors were read, on `CLOCK_MONOTONIC`.
    pub read_ns: u64,
    /// What holds the GPU's clocks down, if that can be told.
    pub throttle: Option<Throttle>,
    /// Where [`Quantity::Energy`] comes from.
    pub energy_source: Option<EnergySource>,
    /// The GPU's own energy counter in joules, unless it has none or disagrees with the power.
    /// Unlike [`Quantity::Energy`] it is the same for every process, and falls at a reset.
    pub energy_counter_j: Option<f64>,
    /// The firmware's counters of throttling.
    pub residency: Option<Residency>,
    pub(crate) throttled_seconds: ThrottledSeconds,
    /// The ECC errors of each block.
    pub errors: Vec<EccErrors>,
    /// The pages of VRAM that have had uncorrectable errors.
    pub retired_pages: Option<RetiredPages>,
    /// The links to other GPUs.
    pub xgmi: Vec<XgmiLink>,
    /// The errors of the link to the host.
    pub pcie_errors: PcieErrors,
    /// The highest rate of one PCIe lane of the device, in GT/s.
    pub pcie_max_speed: Option<f64>,
    /// The temperature of each HBM stack, in degrees Celsius.
    pub hbm_temperatures: Vec<Option<f64>>,
    /// How busy each XCC of this partition is, in percent. If this is empty, [`Quantity::Busy`] is
    /// that of the whole device.
    pub xcc_busy: Vec<f64>,
    /// The format and content revision of the GPU's `gpu_metrics` table.
    pub revision: Option<(u8, u8)>,
    /// The reasons that files which exist gave no value, or gave an impossible one.
    pub problems: Vec<String>,
}

impl Sensors {
    /// Returns the value of a quantity, in the unit of its column.
    pub fn get(&self, quantity: Quantity) -> Option<f64> {
        self.values[quantity as usize]
    }

    /// Returns the seconds for which a limit has held the clocks down, since the first reading.
    pub fn throttled_seconds(&self, limit: Limit) -> Option<f64> {
        self.throttled_seconds[limit as usize]
    }

    /// Replaces a quantity's value. If the new one is absent or impossible, the quantity has none.
    pub(crate) fn set(&mut self, quantity: Quantity, value: Option<f64>) {
        self.clear(quantity);
        self.prefer(quantity, value);
    }

    pub(crate) fn clear(&mut self, quantity: Quantity) {
        self.values[quantity as usize] = None;
    }

    /// Takes a value from a better source. If that is absent or impossible, the earlier one stays.
    pub(crate) fn prefer(&mut self, quantity: Quantity, value: Option<f64>) {
        let Some(value) = value else {
            return;
        };
        match gate::check_sensor(quantity.column(), value) {
            None => self.values[quantity as usize] = Some(value),
            Some(reason) => self.rejections.push(Rejection { quantity, reason }),
        }
    }

    /// Reads a further source, unless an earlier one gave a value.
    pub(crate) fn fall_back(&mut self, quantity: Quantity, read: impl FnOnce() -> Option<f64>) {
        if self.get(quantity).is_none() {
            self.prefer(quantity, read());
        }
    }

    /// Adds the rejections to `problems`, for the quantities that no other source filled in.
    pub(crate) fn explain_rejections(&mut self) {
        for Rejection { quantity, reason } in &self.rejections {
            let problem = reason.to_string();
            if self.get(*quantity).is_none() && !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
    }
}

/// Returns a value that is measured as `quantity` is, unless no GPU can have it.
pub(crate) fn if_possible(quantity: Quantity, value: f64) -> Option<f64> {
    gate::check_sensor(quantity.column(), value)
        .is_none()
        .then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_value_is_a_problem_unless_another_source_fills_in() {
        let mut rejected = Sensors::default();
        rejected.set(Quantity::FanSpeed, Some(65535.0));
        let mut filled_in = rejected.clone();
        filled_in.fall_back(Quantity::FanSpeed, || Some(1200.0));

        rejected.explain_rejections();
        filled_in.explain_rejections();

        assert_eq!(rejected.get(Quantity::FanSpeed), None);
        assert_eq!(rejected.problems.len(), 1);
        assert_eq!(filled_in.get(Quantity::FanSpeed), Some(1200.0));
        assert!(filled_in.problems.is_empty());
    }
}
