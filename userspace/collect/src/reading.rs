//! A count, with how far it can be trusted.

use crate::Times;

/// How a value came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quality {
    /// It was counted for the whole time.
    Measured,
    /// It was counted for part of the time, and scaled up.
    Scaled,
    /// It was counted, but there is a reason to doubt it.
    Suspect,
    /// There is none.
    Unavailable,
}

impl Quality {
    /// The word in the `status` column.
    pub fn name(self) -> &'static str {
        match self {
            Quality::Measured => "measured",
            Quality::Scaled => "scaled",
            Quality::Suspect => "suspect",
            Quality::Unavailable => "unavailable",
        }
    }
}

/// What one event counted in a span of time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The count as it was, before scaling.
    pub count: u64,
    /// The span, and how much of it the count covers.
    pub times: Times,
    /// How the value came about.
    pub quality: Quality,
    /// Why it is not simply measured.
    pub reason: Option<String>,
}

impl Reading {
    /// The count for the whole span. Missing is never 0.
    pub fn value(&self) -> Option<u64> {
        let Times { enabled_ns, running_ns } = self.times;
        match self.quality {
            Quality::Unavailable => None,
            _ if running_ns == 0 || running_ns >= enabled_ns => Some(self.count),
            _ => {
                let scaled = (u128::from(self.count) * u128::from(enabled_ns) + u128::from(running_ns / 2))
                    / u128::from(running_ns);
                Some(scaled.try_into().unwrap_or(u64::MAX))
            }
        }
    }

    /// The time that the count does not cover.
    pub fn lost_ns(&self) -> u64 {
        self.times.enabled_ns.saturating_sub(self.times.running_ns)
    }

    /// The part of the span that the count covers, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        (self.times.running_ns as f64 / self.times.enabled_ns.max(1) as f64).min(1.0)
    }
}
