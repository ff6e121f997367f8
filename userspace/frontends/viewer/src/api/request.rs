//! The groups of fields that the requests of several routes share.

use std::ops::Range;

use gpmu_analysis::trace::Selection;
use serde::Deserialize;
use ts_rs::TS;

use super::context::Context;
use crate::draw::window::Window;

/// The most pixels that a row is drawn with, however wide the request says that it is.
const MAX_WIDTH: usize = 8192;

/// Later times are taken to be this one, so that adding a duration to a time cannot overflow.
const MAX_TIME: u64 = 1 << 62;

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
    /// The start, in cycles of a thread trace or in nanoseconds of a recording.
    from: Option<f64>,
    /// The end, which is not included.
    to: Option<f64>,
}

impl TimeRange {
    /// Returns the range, widened so that it is not empty.
    fn get(&self) -> Option<Range<u64>> {
        let from = (self.from? as u64).min(MAX_TIME);
        let to = (self.to? as u64).min(MAX_TIME);
        Some(from..to.max(from + 1))
    }

    /// Divides the range into pixels.
    pub(super) fn window(&self, width: usize) -> Window {
        Window {
            range: self.get().unwrap_or(0..1),
            width: width.clamp(1, MAX_WIDTH),
        }
    }
}

/// The part of a timeline that is on screen.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct Viewport {
    #[serde(flatten)]
    range: TimeRange,
    /// The number of pixels that the range takes up.
    width: usize,
}

impl Viewport {
    pub(super) fn window(&self) -> Window {
        self.range.window(self.width)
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
            range: self.range.get(),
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
