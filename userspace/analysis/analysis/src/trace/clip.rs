//! What a range of cycles takes of the events at its ends.

use std::ops::Range;

use gpmu_profile::trace::Cost;
use gpmu_sqtt::Event;

/// How a range counts an event that crosses one of its ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RangeRule {
    /// An event counts whole if it starts in the range, so the hits of adjacent ranges add up.
    #[default]
    ByStart,
    /// An event counts with the cycles that it spent in the range, so a range inside a wait shows the wait.
    Clip,
}

impl RangeRule {
    /// The part of an event's cost that a range takes. It has no hit if the range takes nothing.
    #[inline]
    pub(super) fn apply(self, event: Event, cost: Cost, range: &Range<u64>) -> Cost {
        let starts_inside = range.contains(&event.time());
        if self == Self::ByStart {
            return if starts_inside { cost } else { Cost::default() };
        }
        let inside =
            |start: u64, end: u64| end.min(range.end).saturating_sub(start.max(range.start));
        let start = event.time();
        let idle = inside(start - cost.idle, start);
        let stall = inside(start, start + cost.stall);
        let latency = inside(start, start + cost.latency);
        let hits = if starts_inside || idle + latency > 0 {
            cost.hits
        } else {
            0
        };
        Cost {
            hits,
            latency,
            stall,
            idle,
        }
    }
}
