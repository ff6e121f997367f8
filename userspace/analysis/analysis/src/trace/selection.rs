//! The part of a trace that a query is about.

use std::ops::Range;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::Place;

/// A part of a trace. A field that is `None` leaves nothing out, so the default is the whole trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Selects the shader engine with this number.
    pub se: Option<u32>,
    /// Selects the SIMD with this number.
    pub simd: Option<u8>,
    /// Selects the wave slot with this number.
    pub slot: Option<u8>,
    /// Selects the wave with this index in the trace's waves.
    pub wave: Option<usize>,
    /// Selects the events that start in this range of cycles.
    pub range: Option<Range<u64>>,
    /// Selects only the execution with this number, from 0, of each instruction in each wave.
    pub iteration: Option<u32>,
}

impl Selection {
    /// Selects a range of cycles in all waves.
    pub(super) fn of_range(range: Range<u64>) -> Self {
        Self {
            range: Some(range),
            ..Self::default()
        }
    }

    /// Whether the selection leaves out nothing but what is outside its range.
    pub(super) fn is_only_a_range(&self) -> bool {
        let without_range = Self {
            range: None,
            ..*self
        };
        without_range == Self::default()
    }

    /// Whether all events of each selected wave are selected.
    pub(super) fn has_whole_waves(&self) -> bool {
        self.range.is_none() && self.iteration.is_none()
    }

    /// Whether a cycle is in the selected range.
    pub(super) fn contains_cycle(&self, cycle: u64) -> bool {
        self.range
            .as_ref()
            .is_none_or(|range| range.contains(&cycle))
    }

    /// Whether any cycle from `first` to `last`, inclusive, is in the selected range.
    pub(super) fn overlaps(&self, first: u64, last: u64) -> bool {
        self.range
            .as_ref()
            .is_none_or(|range| first < range.end && range.start <= last)
    }

    /// The selected range, or the span of all waves if no range is selected.
    pub(super) fn range_in(&self, trace: &Trace) -> Range<u64> {
        self.range.clone().unwrap_or_else(|| trace.span())
    }

    /// Whether a wave slot of a shader engine is selected.
    pub fn covers(&self, se: u32, place: Place) -> bool {
        self.se.is_none_or(|selected| selected == se)
            && self.simd.is_none_or(|simd| simd == place.simd)
            && self.slot.is_none_or(|slot| slot == place.slot)
    }

    /// The selected waves, each with its index in the trace's waves.
    pub fn waves<'a>(
        &'a self,
        trace: &'a Trace,
    ) -> impl Iterator<Item = (usize, &'a Wave)> + Clone {
        let waves = trace.waves.iter().enumerate();
        waves.filter(move |&(index, wave)| {
            self.wave.is_none_or(|selected| selected == index)
                && self.covers(trace.se(wave), wave.place)
                && self.overlaps(wave.begin, wave.end)
        })
    }

    /// The indices of the events of a wave that start in the selected range.
    pub fn events(&self, wave: &Wave) -> Range<usize> {
        let Some(range) = &self.range else {
            return 0..wave.events.len();
        };
        let events_before = |cycle| wave.events.partition_point(|event| event.time() < cycle);
        let start = events_before(range.start);
        let end = events_before(range.end);
        start..end.max(start)
    }

    /// The part of a span of cycles that is in the selected range. It is empty if there is none.
    pub fn clip(&self, span: Range<u64>) -> Range<u64> {
        let Some(range) = &self.range else {
            return span;
        };
        let start = span.start.max(range.start);
        let end = span.end.min(range.end);
        start..end.max(start)
    }
}
