//! One reading of a GPU's sensors.

use gpmu_metrics::gate;

use crate::{EnergySource, Quantity, Throttle};

/// The ECC errors of one block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errors {
    /// The block, such as `umc`.
    pub block: String,
    /// Which kind of error.
    pub kind: Quantity,
    /// How many.
    pub count: u64,
}

/// What a GPU's sensors said. What is absent is not zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sensors {
    values: [Option<f64>; Quantity::ALL.len()],
    /// The impossible values that sources gave, each with the reason.
    rejected: Vec<(Quantity, String)>,
    /// When they were read, on the monotonic clock.
    pub read_ns: u64,
    /// What holds its clocks down, if that can be told.
    pub throttle: Option<Throttle>,
    /// Where [`Quantity::Energy`] comes from.
    pub energy_source: Option<EnergySource>,
    /// ECC errors, block by block.
    pub errors: Vec<Errors>,
    /// The revision of its `gpu_metrics` table.
    pub revision: Option<(u8, u8)>,
    /// Why a file that exists gave nothing, or a value that cannot be.
    pub problems: Vec<String>,
}

impl Sensors {
    /// A value, in the unit of its column.
    pub fn get(&self, quantity: Quantity) -> Option<f64> {
        self.values[quantity as usize]
    }

    /// Sets a value, unless no GPU can have it.
    pub(crate) fn set(&mut self, quantity: Quantity, value: Option<f64>) {
        let objection = value.and_then(|value| gate::sensor(quantity.column(), value));
        self.values[quantity as usize] = value.filter(|_| objection.is_none());
        if let Some(reason) = objection {
            self.rejected.push((quantity, reason));
        }
    }

    /// Takes a value from a better source, if that has one that can be.
    pub(crate) fn prefer(&mut self, quantity: Quantity, value: Option<f64>) {
        let earlier = self.get(quantity);
        self.set(quantity, value);
        self.or(quantity, || earlier);
    }

    /// Says why each quantity is missing for which every source gave an impossible value.
    pub(crate) fn explain_rejections(&mut self) {
        for (quantity, reason) in std::mem::take(&mut self.rejected) {
            if self.get(quantity).is_none() && !self.problems.contains(&reason) {
                self.problems.push(reason);
            }
        }
    }

    /// Asks another source, unless an earlier one has answered.
    pub(crate) fn or(&mut self, quantity: Quantity, source: impl FnOnce() -> Option<f64>) {
        self.set(quantity, self.get(quantity).or_else(source));
    }
}
