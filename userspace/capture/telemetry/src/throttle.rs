//! Is something holding the clocks down?

use crate::table::{Field, Table};
use crate::{Quantity, Sensors};

/// `SMU_THROTTLER_TEMP_HOTSPOT_BIT`. RDNA 3 and 4 set it when they are cold, too.
const HOTSPOT_BIT: u64 = 1 << 36;
/// So it is believed only this close to the limit, which is taken to be 100 °C if it is not given.
const HOTSPOT_MARGIN_C: f64 = 10.0;
const USUAL_LIMIT_C: f64 = 100.0;

/// A kind of limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The power cap.
    Power,
    /// A regulator's current.
    Current,
    /// A temperature.
    Thermal,
    /// Another, such as the chip's lifetime.
    Other,
}

impl Limit {
    /// Every kind. Each has 16 bits of `indep_throttle_status`, in this order.
    pub const ALL: [Limit; 4] = [Limit::Power, Limit::Current, Limit::Thermal, Limit::Other];

    /// Its name.
    pub fn name(self) -> &'static str {
        ["power", "current", "thermal", "other"][self as usize]
    }
}

/// For each kind of limit, whether the GPU is at it, if that can be told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Throttle([Option<bool>; 4]);

impl Throttle {
    /// Whether the GPU is at this limit.
    pub fn at(self, limit: Limit) -> Option<bool> {
        self.0[limit as usize]
    }

    /// The limits that it is at.
    pub fn limits(self) -> impl Iterator<Item = Limit> {
        Limit::ALL
            .into_iter()
            .filter(move |&limit| self.at(limit) == Some(true))
    }

    fn note(&mut self, limit: Limit, evidence: Option<bool>) {
        self.0[limit as usize] = self.at(limit).max(evidence);
    }
}

/// Judges readings of one GPU, each against the one before.
#[derive(Debug, Default)]
pub(crate) struct Judge {
    residencies: [Vec<u64>; 2],
}

impl Judge {
    /// The table's `throttle_status` is ignored, since its bits mean something else on each chip.
    pub(crate) fn judge(
        &mut self,
        sensors: &Sensors,
        table: Option<&Table<'_>>,
    ) -> Option<Throttle> {
        use Quantity::*;
        let mut throttle = Throttle::default();
        let reaches = |value, limit| {
            Some(sensors.get(value)? >= sensors.get(limit).filter(|&limit| limit > 0.0)?)
        };
        throttle.note(Limit::Power, reaches(Power, PowerCap));
        for (value, limit) in [
            (Edge, EdgeLimit),
            (Junction, JunctionLimit),
            (Memory, MemoryLimit),
        ] {
            throttle.note(Limit::Thermal, reaches(value, limit));
        }
        if let Some(bits) = table.and_then(|table| table.all(Field::Throttle).next()) {
            let near = sensors.get(JunctionLimit).unwrap_or(USUAL_LIMIT_C) - HOTSPOT_MARGIN_C;
            let bits = if sensors.get(Junction).is_some_and(|hottest| hottest < near) {
                bits & !HOTSPOT_BIT
            } else {
                bits
            };
            Limit::ALL.into_iter().for_each(|limit| {
                throttle.note(limit, Some((bits >> (16 * limit as u32)) as u16 != 0))
            });
        }
        let kinds = [
            (Limit::Power, Field::PowerResidency),
            (Limit::Thermal, Field::ThermalResidency),
        ];
        for ((limit, field), before) in kinds.into_iter().zip(&mut self.residencies) {
            let now: Vec<u64> = table.iter().flat_map(|table| table.all(field)).collect();
            throttle.note(
                limit,
                now.iter()
                    .zip(&*before)
                    .map(|(now, before)| now > before)
                    .max(),
            );
            *before = now;
        }
        Some(throttle).filter(|&throttle| throttle != Throttle::default())
    }
}
