//! The groups of fields that the requests of several routes share.

use std::ops::Range;

use gpmu_analysis::trace::Selection;
use serde::Deserialize;
use ts_rs::TS;

use super::context::Context;
use crate::draw::row_list::{RowChoice, RowList};
use crate::draw::window::Window;

/// The most pixels that a row is drawn with, however wide the request says that it is.
const MAX_WIDTH: usize = 8192;

/// Later times are taken to be this one, so that adding a duration to a time cannot overflow.
const MAX_TIME: i64 = 1 << 62;

/// The most rows of a list or a table in one answer.
pub(super) const MAX_ROWS: usize = 500;

/// The request of a route that needs no fields besides those of `Target`.
#[derive(Deserialize, TS)]
#[ts(type = "object")]
pub(super) struct EmptyRequest {}

/// A range of time. It counts only if both ends are given.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct TimeRange {
    /// The start, in cycles of a thread trace or in nanoseconds from the start of a recording.
    from: Option<f64>,
    /// The end, which is not included.
    to: Option<f64>,
}

impl TimeRange {
    /// Returns the range on a clock on which the page's 0 is `zero`. It is widened so that it is
    /// not empty.
    fn since(&self, zero: u64) -> Option<Range<u64>> {
        let from = on_clock(self.from?, zero);
        Some(from..on_clock(self.to?, zero).max(from + 1))
    }

    /// Divides the range into pixels.
    pub(super) fn window(&self, zero: u64, width: usize) -> Window {
        Window {
            range: self.since(zero).unwrap_or(zero..zero + 1),
            width: width.clamp(1, MAX_WIDTH),
            zero,
        }
    }
}

/// Returns a time of the page on a clock on which the page's 0 is `zero`.
pub(super) fn on_clock(time: f64, zero: u64) -> u64 {
    zero.saturating_add_signed((time as i64).min(MAX_TIME))
}

/// The part of a timeline that is on screen.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct Viewport {
    #[serde(flatten)]
    range: TimeRange,
    /// The number of pixels that the range takes up.
    width: usize,
    #[serde(flatten)]
    rows: RowChoice,
}

impl Viewport {
    /// Returns the window of a thread trace.
    pub(super) fn window(&self) -> Window {
        self.window_since(0)
    }

    /// Returns the window of a recording that starts at `origin_ns`.
    pub(super) fn window_since(&self, origin_ns: u64) -> Window {
        self.range.window(origin_ns, self.width)
    }

    /// Returns an empty list, which draws the rows that are on screen.
    pub(super) fn row_list(&self) -> RowList<'_> {
        RowList::new(&self.rows)
    }
}

/// The events of a thread trace that costs are summed over.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct EventFilter {
    #[serde(flatten)]
    range: TimeRange,
    /// Whether only the chosen wave counts.
    one_wave: bool,
    /// If this is set, only this execution of each instruction in a wave counts. The first is 0.
    iteration: Option<u32>,
}

impl EventFilter {
    pub(super) fn selection(&self, context: &Context<'_>) -> Selection {
        Selection {
            wave: self.one_wave.then_some(context.wave_index()),
            iteration: self.iteration,
            range: self.range.since(0),
            ..Selection::default()
        }
    }
}

/// The rows of a long list that are on screen.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct ListPage {
    /// The index of the first row.
    first: usize,
    /// The number of rows.
    count: usize,
}

impl ListPage {
    /// Returns the indices of the wanted rows, as far as a list of this length has them.
    pub(super) fn indices(&self, length: usize) -> Range<usize> {
        let end = self.first.saturating_add(self.count.min(MAX_ROWS));
        self.first.min(length)..end.min(length)
    }
}

/// Returns the position that is some steps away in a list that wraps round at its ends.
///
/// `before` counts the entries that come before the current one, and `is_listed` tells whether the
/// current one is an entry itself. If it is not, the first step forwards leads to the next entry.
pub(super) fn step_round(before: usize, is_listed: bool, steps: i32, length: usize) -> usize {
    let mut position = before as i64 + i64::from(steps);
    if !is_listed && steps > 0 {
        position -= 1;
    }
    position.rem_euclid(length.max(1) as i64) as usize
}
