//! Is the work spread evenly over a GPU's units?

use std::fmt;

/// Units within this share of the mean count as even.
const TOLERANCE: f64 = 0.1;

/// How a count is spread.
#[derive(Clone, Debug, PartialEq)]
pub struct Balance {
    /// The busiest unit, and its count as a multiple of the mean.
    pub most: (String, f64),
    /// The same for the idlest.
    pub least: (String, f64),
    /// How many units counted nothing.
    pub idle: usize,
    /// How many units there are.
    pub units: usize,
}

impl Balance {
    /// Compares named units. Where they differ in size, give each one's count per instance.
    /// There is no balance among fewer than two units, or without work.
    pub fn of(units: &[(String, f64)]) -> Option<Self> {
        let mean = units.iter().map(|(_, count)| count).sum::<f64>() / units.len() as f64;
        let relative = |(name, count): &(String, f64)| (name.clone(), count / mean);
        let by_count = |a: &&(String, f64), b: &&(String, f64)| a.1.total_cmp(&b.1);
        (units.len() > 1 && mean > 0.0).then_some(Self {
            most: relative(units.iter().rev().max_by(by_count)?),
            least: relative(units.iter().min_by(by_count)?),
            idle: units.iter().filter(|(_, count)| *count == 0.0).count(),
            units: units.len(),
        })
    }

    /// Whether every unit is close to the mean.
    pub fn is_even(&self) -> bool {
        self.most.1 <= 1.0 + TOLERANCE && self.least.1 >= 1.0 - TOLERANCE
    }

    /// The share of the busiest unit's work that an even spread would take off it.
    pub fn gain(&self) -> f64 {
        1.0 - 1.0 / self.most.1
    }
}

impl fmt::Display for Balance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Balance {
            most,
            least,
            idle,
            units,
        } = self;
        if self.is_even() {
            let within = 100.0 * (most.1 - 1.0).max(1.0 - least.1);
            return write!(
                f,
                "balanced: all {units} are within {within:.1}% of the mean"
            );
        }
        write!(
            f,
            "imbalanced: {} has {:.2} times the mean, and ",
            most.0, most.1
        )?;
        match idle {
            0 => write!(f, "{} has {:.2}", least.0, least.1)?,
            _ => write!(f, "{idle} of {units} have nothing")?,
        }
        write!(
            f,
            "; an even spread would take {:.0}% off the busiest",
            100.0 * self.gain()
        )
    }
}
