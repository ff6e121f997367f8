//! Walks over the selected events of a wave, and gives each one's cost.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Cost, Wave};

use super::clip::RangeRule;
use super::selection::Selection;
use super::sums::CycleSums;

/// An event is taken to have ended by the time that this many later events of its wave have
/// started. A walk that begins in the middle of a wave therefore looks back no further.
pub(super) const MAX_OVERLAPPING_EVENTS: usize = 256;

/// An event, as far as a selection includes it.
#[derive(Clone, Copy)]
pub(super) struct SelectedEvent {
    /// The index of the event in its wave.
    pub(super) index: usize,
    /// The part of the event's cost that is selected.
    pub(super) cost: Cost,
    /// The latency and idle cycles of the whole event.
    whole_cycles: u64,
}

impl SelectedEvent {
    #[inline]
    pub(super) fn new(index: usize, whole: Cost, selected: Cost) -> Self {
        Self {
            index,
            cost: selected,
            whole_cycles: whole.latency + whole.idle,
        }
    }

    /// The hidden cycles of the selected part. A clipped event gets its proportion of them.
    ///
    /// `hidden_in_wave` has the hidden cycles of each event of the wave, or is empty if they are
    /// not wanted.
    #[inline]
    pub(super) fn hidden_cycles(&self, hidden_in_wave: &[u32]) -> u64 {
        let Some(&hidden) = hidden_in_wave.get(self.index) else {
            return 0;
        };
        let selected_cycles = self.cost.latency + self.cost.idle;
        if selected_cycles == self.whole_cycles {
            return hidden.into();
        }
        (u128::from(hidden) * u128::from(selected_cycles) / u128::from(self.whole_cycles)) as u64
    }

    #[inline]
    pub(super) fn sums(&self, hidden_in_wave: &[u32]) -> CycleSums {
        CycleSums::new(self.cost, self.hidden_cycles(hidden_in_wave))
    }
}

/// The cycle from which idle time is measured, in a walk that begins at the event `first`.
#[inline]
pub(super) fn start_of_walk(wave: &Wave, first: usize) -> u64 {
    if first == 0 {
        wave.begin
    } else {
        wave.events[first].time()
    }
}

/// Calls `visit` with each instruction of a wave that is selected in whole or in part.
#[inline]
pub(super) fn visit_events(
    wave: &Wave,
    selection: &Selection,
    rule: RangeRule,
    mut visit: impl FnMut(SelectedEvent),
) {
    if selection.has_whole_waves() {
        for (index, (_, cost)) in wave.costs().enumerate() {
            if cost.hits > 0 {
                visit(SelectedEvent::new(index, cost, cost));
            }
        }
        return;
    }

    let in_range = selection.events(wave);
    let first = if selection.iteration.is_some() {
        // Executions are numbered from the start of the wave.
        0
    } else {
        in_range.start.saturating_sub(MAX_OVERLAPPING_EVENTS)
    };
    // The idle time of the first event after the range can reach into the range.
    let end = wave.events.len().min(in_range.end + 1);

    let mut latest_end = start_of_walk(wave, first);
    let mut executions_of_line = BTreeMap::new();
    for (index, &event) in wave.events[..end].iter().enumerate().skip(first) {
        let whole = Cost::of(event, &mut latest_end);
        if let Some(selected_iteration) = selection.iteration {
            let executions = executions_of_line.entry(event.site()).or_insert(0);
            let iteration = *executions;
            *executions += 1;
            if iteration != selected_iteration {
                continue;
            }
        }
        let selected = match &selection.range {
            Some(range) => rule.apply(event, whole, range),
            None => whole,
        };
        if selected.hits > 0 {
            visit(SelectedEvent::new(index, whole, selected));
        }
    }
}
