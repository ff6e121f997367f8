//! The count of one event, with how far it can be trusted.

use gpmu_metrics::{Qualified, Quality, Reason, Status};

use crate::source::Times;

/// What one event counted in an interval.
#[derive(Clone, Debug, PartialEq)]
pub struct EventReading {
    /// The raw count, before scaling.
    pub count: u64,
    /// The length of the interval, and how much of it the count covers.
    pub times: Times,
    /// How far the count can be trusted.
    pub status: Status,
}

impl EventReading {
    /// The count, scaled to the whole interval.
    pub fn value(&self) -> Qualified<u64> {
        Qualified::new(self.scaled_count(), self.status.clone())
    }

    /// Scales in integers, because a count can have more digits than an `f64` holds.
    fn scaled_count(&self) -> u64 {
        let enabled_ns = u128::from(self.times.enabled_ns);
        let running_ns = u128::from(self.times.running_ns);
        if running_ns == 0 || running_ns >= enabled_ns {
            return self.count;
        }
        let rounded = (u128::from(self.count) * enabled_ns + running_ns / 2) / running_ns;
        rounded.try_into().unwrap_or(u64::MAX)
    }

    /// Adds the reading of the interval that follows.
    ///
    /// A zero stays suspect only while the sum is 0, but a count that has missed waves does so for
    /// good. Otherwise the status follows from the summed times. If both readings have a reason,
    /// the one of higher [rank](Reason::rank) is kept.
    pub fn extend(&mut self, next: &EventReading) {
        self.count = self.count.saturating_add(next.count);
        self.times.enabled_ns += next.times.enabled_ns;
        self.times.running_ns += next.times.running_ns;

        let missed_waves = Status::Suspect(Reason::HiddenWaves);
        if self.status == missed_waves || next.status == missed_waves {
            self.status = missed_waves;
            return;
        }
        let is_suspect = |status: &Status| status.quality() == Quality::Suspect;
        let stays_suspect =
            self.count == 0 && (is_suspect(&self.status) || is_suspect(&next.status));
        // The reason for a suspect zero does not explain lost time, nor the other way round.
        let relevance = |status: &Status| {
            let rank = status.reason()?.rank();
            Some((is_suspect(status) == stays_suspect, rank))
        };
        let best = if relevance(&next.status) > relevance(&self.status) {
            &next.status
        } else {
            &self.status
        };
        let reason = best.reason().cloned().unwrap_or(Reason::Unknown);
        self.status = if stays_suspect {
            Status::Suspect(reason)
        } else {
            self.times.coverage().status(|| reason)
        };
    }
}
