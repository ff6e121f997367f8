//! The conditions on sensors that make the flight recorder write a file.

use std::str::FromStr;

use super::sensors::{THROTTLED_PREFIX, series_names};

/// A condition on the latest reading of any GPU's sensors.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// Some limit holds the clocks down. It is written `throttle`.
    Throttled,
    /// No reading meets this condition. It is written `never`.
    Never,
    /// A sensor reads more than a limit, as in `power_w>300`.
    Above {
        /// The name of the sensor's series.
        sensor: String,
        /// The limit, in the unit that ends that name.
        limit: f64,
    },
    /// A sensor reads less than a limit, as in `clock_gfx_mhz<1000`.
    Below {
        /// The name of the sensor's series.
        sensor: String,
        /// The limit, in the unit that ends that name.
        limit: f64,
    },
}

impl Condition {
    /// Returns whether `value`, a reading of the series with this name, meets the condition.
    pub(super) fn is_met_by(&self, series: &str, value: f64) -> bool {
        match self {
            Self::Throttled => series.starts_with(THROTTLED_PREFIX) && value > 0.0,
            Self::Never => false,
            Self::Above { sensor, limit } => series == sensor && value > *limit,
            Self::Below { sensor, limit } => series == sensor && value < *limit,
        }
    }
}

/// The error for a text that is no [`Condition`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "give throttle, never, or a limit such as 'power_w>300' on one of: {}",
    series_names().join(", ")
)]
pub struct ParseConditionError;

impl FromStr for Condition {
    type Err = ParseConditionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        match text.as_str() {
            "throttle" | "throttled" => return Ok(Self::Throttled),
            "never" => return Ok(Self::Never),
            _ => {}
        }

        let (sensor, limit) = text.split_once(['>', '<']).ok_or(ParseConditionError)?;
        let sensor = sensor.trim().to_owned();
        let limit = limit.trim().parse().map_err(|_| ParseConditionError)?;
        if !series_names().contains(&sensor) {
            return Err(ParseConditionError);
        }
        if text.contains('>') {
            Ok(Self::Above { sensor, limit })
        } else {
            Ok(Self::Below { sensor, limit })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_met(condition: &str, series: &str, value: f64) -> bool {
        let condition: Condition = condition.parse().unwrap();
        condition.is_met_by(series, value)
    }

    #[test]
    fn a_limit_applies_to_its_sensor_only() {
        assert!(is_met(" Power_W > 300 ", "power_w", 301.0));
        assert!(!is_met("power_w>300", "power_w", 300.0));
        assert!(!is_met("power_w>300", "energy_j", 301.0));
        assert!(is_met("power_w<300", "power_w", 299.0));
    }

    #[test]
    fn throttle_stands_for_every_limit() {
        assert!(is_met("throttle", "throttled_thermal", 1.0));
        assert!(!is_met("throttle", "throttled_thermal", 0.0));
        assert!(!is_met("never", "throttled_thermal", 1.0));
    }

    #[test]
    fn an_unknown_sensor_or_a_missing_limit_is_refused() {
        for text in ["watts>3", "power_w", "power_w>", "power_w<>3", ""] {
            assert_eq!(text.parse::<Condition>(), Err(ParseConditionError));
        }
    }
}
