//! Tells whether something is holding a GPU's clocks down.
//!
//! There are three kinds of evidence, and a chip may give any of them: a sensor that has reached
//! its limit, a bit of `indep_throttle_status`, and a residency counter that has risen since the
//! previous reading. The table's `throttle_status` is ignored, because its bits mean something else
//! on each chip.

use crate::quantity::Quantity;
use crate::sensors::Sensors;
use crate::table::{Field, Table};
use crate::throttle::{Limit, Throttle};

/// `SMU_THROTTLER_TEMP_HOTSPOT_BIT`. RDNA 3 and 4 set it even when they are cold.
const HOTSPOT_BIT: u64 = 1 << 36;
/// The hotspot bit is believed only if the junction is this close to its limit.
const HOTSPOT_MARGIN_C: f64 = 10.0;
/// The junction's limit is taken to be this if the GPU does not give it.
const DEFAULT_JUNCTION_LIMIT_C: f64 = 100.0;

/// The sensors that have a limit: each row gives the sensor, its limit, and the kind of that limit.
const SENSOR_LIMITS: [(Quantity, Quantity, Limit); 4] = [
    (Quantity::Power, Quantity::PowerCap, Limit::Power),
    (Quantity::Edge, Quantity::EdgeLimit, Limit::Thermal),
    (Quantity::Junction, Quantity::JunctionLimit, Limit::Thermal),
    (Quantity::Memory, Quantity::MemoryLimit, Limit::Thermal),
];

/// Examines the readings of one GPU, each against the one before.
#[derive(Debug, Default)]
pub(crate) struct ThrottleDetector {
    power_residencies: Vec<u64>,
    thermal_residencies: Vec<u64>,
}

impl ThrottleDetector {
    /// Returns the limits that the GPU is at, or `None` if this reading has no evidence at all.
    pub(crate) fn detect(
        &mut self,
        sensors: &Sensors,
        table: Option<&Table<'_>>,
    ) -> Option<Throttle> {
        let mut throttle = Throttle::default();
        for (sensor, sensor_limit, limit) in SENSOR_LIMITS {
            let threshold = sensors.get(sensor_limit).filter(|&value| value > 0.0);
            if let Some((value, threshold)) = sensors.get(sensor).zip(threshold) {
                throttle.add_evidence(limit, value >= threshold);
            }
        }

        if let Some(status) = table.and_then(|table| table.all(Field::Throttle).next()) {
            let status = without_false_hotspot(status, sensors);
            for limit in Limit::ALL {
                let bits = (status >> (u16::BITS * limit as u32)) as u16;
                throttle.add_evidence(limit, bits != 0);
            }
        }

        for (limit, field, previous) in [
            (
                Limit::Power,
                Field::PowerResidency,
                &mut self.power_residencies,
            ),
            (
                Limit::Thermal,
                Field::ThermalResidency,
                &mut self.thermal_residencies,
            ),
        ] {
            let current = table.map_or(Vec::new(), |table| table.all(field).collect());
            for (now, before) in current.iter().zip(previous.iter()) {
                throttle.add_evidence(limit, now > before);
            }
            *previous = current;
        }
        throttle.has_evidence().then_some(throttle)
    }
}

/// Clears the hotspot bit of a throttle status if the junction is known to be far from its limit.
fn without_false_hotspot(status: u64, sensors: &Sensors) -> u64 {
    let limit = sensors.get(Quantity::JunctionLimit);
    let threshold = limit.unwrap_or(DEFAULT_JUNCTION_LIMIT_C) - HOTSPOT_MARGIN_C;
    match sensors.get(Quantity::Junction) {
        Some(junction) if junction < threshold => status & !HOTSPOT_BIT,
        _ => status,
    }
}
