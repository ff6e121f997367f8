//! How evenly the work is spread over the units of a GPU.

use std::fmt;

/// The work is even if every unit is within this fraction of the mean.
const TOLERANCE: f64 = 0.1;

/// How a count is spread over some units.
#[derive(Clone, Debug, PartialEq)]
pub struct Balance {
    /// The name of the busiest unit, and its count as a multiple of the mean.
    pub most: (String, f64),
    /// The name of the idlest unit, and its count as a multiple of the mean.
    pub least: (String, f64),
    /// How many units counted nothing.
    pub idle: usize,
    /// How many units there are.
    pub units: usize,
}

impl Balance {
    /// Compares units, each given with its name and its count. Where they differ in size, give each
    /// one's count per instance. Fewer than two units, or units without work, have no balance.
    pub fn of(units: &[(String, f64)]) -> Option<Self> {
        let total: f64 = units.iter().map(|(_, count)| count).sum();
        let mean = total / units.len() as f64;
        let has_work = mean > 0.0;
        if units.len() < 2 || !has_work {
            return None;
        }
        // Of equal units the first is named. `max_by` takes the last, so it runs backwards.
        let (busiest, most) = units.iter().rev().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        let (idlest, least) = units.iter().min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        Some(Self {
            most: (busiest.clone(), most / mean),
            least: (idlest.clone(), least / mean),
            idle: units.iter().filter(|(_, count)| *count == 0.0).count(),
            units: units.len(),
        })
    }

    /// Whether every unit is close to the mean.
    pub fn is_even(&self) -> bool {
        let (_, most) = self.most;
        let (_, least) = self.least;
        most <= 1.0 + TOLERANCE && least >= 1.0 - TOLERANCE
    }

    /// The fraction of the busiest unit's work that an even spread would take off it.
    pub fn gain(&self) -> f64 {
        let (_, most) = self.most;
        1.0 - 1.0 / most
    }
}

impl fmt::Display for Balance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Balance {
            most: (busiest, most),
            least: (idlest, least),
            idle,
            units,
        } = self;
        if self.is_even() {
            let within = 100.0 * (most - 1.0).max(1.0 - least);
            return write!(
                f,
                "balanced: all {units} are within {within:.1}% of the mean"
            );
        }
        write!(
            f,
            "imbalanced: {busiest} has {most:.2} times the mean, and "
        )?;
        if *idle == 0 {
            write!(f, "{idlest} has {least:.2}")?;
        } else {
            write!(f, "{idle} of {units} have nothing")?;
        }
        let gain = 100.0 * self.gain();
        write!(f, "; an even spread would take {gain:.0}% off the busiest")
    }
}
