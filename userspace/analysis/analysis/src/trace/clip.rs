//! How a range of cycles counts the events that cross its ends.

use std::ops::Range;

use gpmu_profile::trace::Cost;
use gpmu_sqtt::Event;

/// How a range counts an event that crosses one of its ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RangeRule {
    /// An event counts whole if it starts in the range, so the hits of adjacent ranges add up.
    #[default]
    ByStart,
    /// An event counts with the cycles that it spent in the range, so a range inside a wait shows
    /// that wait.
    Clip,
}

impl RangeRule {
    /// The part of an event's cost that counts for a range. It has no hits if nothing counts.
    #[inline]
    pub(super) fn apply(self, event: Event, cost: Cost, range: &Range<u64>) -> Cost {
        match self {
            Self::ByStart if range.contains(&event.time()) => cost,
            Self::ByStart => Cost::default(),
            Self::Clip => clip(event.time(), cost, range),
        }
    }
}

/// The cycles in a range of an event that starts at `start`.
#[inline]
fn clip(start: u64, cost: Cost, range: &Range<u64>) -> Cost {
    let idle = overlap(start - cost.idle..start, range);
    let stall = overlap(start..start + cost.stall, range);
    let latency = overlap(start..start + cost.latency, range);
    let touches_range = range.contains(&start) || idle + latency > 0;
    Cost {
        hits: if touches_range { cost.hits } else { 0 },
        latency,
        stall,
        idle,
    }
}

/// The number of cycles that a span has in common with a range.
#[inline]
fn overlap(span: Range<u64>, range: &Range<u64>) -> u64 {
    let start = span.start.max(range.start);
    let end = span.end.min(range.end);
    end.saturating_sub(start)
}
