//! A count, with how far it can be trusted.

use crate::{Quality, Times};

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
        let Times {
            enabled_ns,
            running_ns,
        } = self.times;
        match self.quality {
            Quality::Unavailable => None,
            _ if running_ns == 0 || running_ns >= enabled_ns => Some(self.count),
            _ => {
                let scaled = (u128::from(self.count) * u128::from(enabled_ns)
                    + u128::from(running_ns / 2))
                    / u128::from(running_ns);
                Some(scaled.try_into().unwrap_or(u64::MAX))
            }
        }
    }

    /// The time that the count does not cover.
    pub fn lost_ns(&self) -> u64 {
        self.times.lost_ns()
    }

    /// Makes it a reading of a following span too.
    pub fn extend(&mut self, more: Reading) {
        self.count = self.count.saturating_add(more.count);
        self.times.enabled_ns += more.times.enabled_ns;
        self.times.running_ns += more.times.running_ns;
        let doubtful = self.count == 0 && [self.quality, more.quality].contains(&Quality::Suspect);
        // A turn that was missed says more than a poll that was.
        let is_better = |reason: &String| {
            self.reason
                .as_ref()
                .is_none_or(|known| known.len() < reason.len())
        };
        self.reason = more.reason.filter(is_better).or(self.reason.take());
        self.quality = match self.times {
            _ if doubtful => Quality::Suspect,
            Times { running_ns: 0, .. } => Quality::Unavailable,
            times if times.lost_ns() > 0 => Quality::Scaled,
            _ => Quality::Measured,
        };
        self.reason.take_if(|_| self.quality == Quality::Measured);
    }
}
