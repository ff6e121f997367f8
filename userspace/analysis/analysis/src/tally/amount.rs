//! What one counter counted for one kernel, scope or GPU.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpmu_metrics::{Location, Reason};

use super::cohorts::CohortId;
use super::divide::SeriesPart;
use super::notes::Note;

/// What one counter counted in one pass for one kernel, scope or GPU.
///
/// A profiler counts for each dispatch, and a recording polls the whole GPU. An amount has the
/// details of whichever way it was counted.
#[derive(Clone, Debug, Default)]
pub struct Amount {
    /// The count at each location on the GPU, in their order. Counts of dispatches are all at the
    /// whole GPU.
    pub(crate) locations: Vec<LocalCount>,
    /// The details of counting for each dispatch, if that was done.
    pub(crate) dispatches: Option<DispatchCounts>,
    /// The details of polling. They are all 0 if the counter was not polled.
    pub(super) polling: Polling,
    /// What each channel of L2 counted, by the profiler's number, if the profiler gave that.
    pub(super) channels: BTreeMap<u32, ChannelSum>,
}

/// The count of one channel over some dispatches.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ChannelSum {
    pub(super) sum: f64,
    pub(super) dispatches: u64,
}

/// The count at one location.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LocalCount {
    pub(crate) location: Location,
    pub(crate) value: f64,
    /// The number of instances of the counter that the value sums, if that is known.
    pub(crate) instances: Option<u32>,
}

/// The counts of the dispatches that have a counter.
#[derive(Clone, Debug)]
pub(crate) struct DispatchCounts {
    /// The number of those dispatches.
    pub(crate) counted: u64,
    pub(crate) min: f64,
    pub(crate) max: f64,
    /// The sum over each cohort that has the counter.
    pub(crate) sum_of_cohort: BTreeMap<CohortId, f64>,
}

/// How well the polls of a counter cover an owner's time.
#[derive(Clone, Debug, Default)]
pub(super) struct Polling {
    /// The owner's time in which the counter ran, summed over the locations.
    pub(super) counted_ns: f64,
    /// The owner's time in polls that it shares with others, summed over the locations.
    pub(super) shared_ns: f64,
    /// The owner's time in all polls, and in those that were divided blindly.
    pub(super) polled_ns: f64,
    pub(super) blind_ns: f64,
    /// The median length of a poll, in the series that was added last.
    pub(super) median_poll_ns: u64,
    /// The note of the first series that has one for this owner.
    note: Option<Arc<Note>>,
    /// Whether a suspect sample was not 0.
    has_suspect_count: bool,
}

impl Amount {
    /// Makes room for the counts of so many locations.
    pub(super) fn expect_locations(&mut self, count: usize) {
        let missing = count.saturating_sub(self.locations.len());
        self.locations.reserve_exact(missing);
    }

    fn add_at(&mut self, count: LocalCount) {
        // The counts of a new amount come in order, which saves the search.
        let last = self.locations.last();
        if last.is_none_or(|last| last.location < count.location) {
            self.locations.push(count);
            return;
        }
        let found = self
            .locations
            .binary_search_by_key(&count.location, |known| known.location);
        match found {
            Ok(index) => self.locations[index].value += count.value,
            Err(index) => self.locations.insert(index, count),
        }
    }

    /// Adds the count of one dispatch.
    pub(super) fn add_dispatch(&mut self, cohort: CohortId, value: f64) {
        let counts = self.dispatches.get_or_insert_with(|| DispatchCounts {
            counted: 0,
            min: value,
            max: value,
            sum_of_cohort: BTreeMap::new(),
        });
        counts.counted += 1;
        counts.min = counts.min.min(value);
        counts.max = counts.max.max(value);
        *counts.sum_of_cohort.entry(cohort).or_default() += value;

        self.expect_locations(1);
        self.add_at(LocalCount {
            location: Location::WHOLE_GPU,
            value,
            instances: None,
        });
    }

    /// Adds what one channel of L2 counted for one dispatch.
    pub(super) fn add_channel(&mut self, channel: u32, value: f64) {
        let channel = self.channels.entry(channel).or_default();
        channel.sum += value;
        channel.dispatches += 1;
    }

    /// Adds an owner's part of one series, which has `count` and `note`.
    pub(super) fn add_series(
        &mut self,
        count: LocalCount,
        part: &SeriesPart,
        note: Option<&Arc<Note>>,
        median_poll_ns: u64,
    ) {
        self.add_at(count);

        let polling = &mut self.polling;
        polling.counted_ns += part.counted_ns;
        polling.shared_ns += part.shared_ns;
        polling.polled_ns += part.polled_ns;
        polling.blind_ns += part.blind_ns;
        polling.median_poll_ns = median_poll_ns;
        polling.has_suspect_count |= part.has_suspect_count;
        if polling.note.is_none() {
            polling.note = note.cloned();
        }
    }

    /// The count over all locations.
    pub(crate) fn sum(&self) -> f64 {
        self.locations.iter().map(|count| count.value).sum()
    }

    /// The number of instances over all locations, if it is known at each.
    pub(crate) fn instances(&self) -> Option<usize> {
        let counts = self.locations.iter();
        counts.map(|count| Some(count.instances? as usize)).sum()
    }

    /// Whether the counter was counted for any dispatch, or for any of the time.
    pub(crate) fn was_counted(&self) -> bool {
        self.dispatches.is_some() || self.polling.counted_ns > 0.0
    }

    /// The sum over the dispatches of a cohort, if they have the counter.
    pub(crate) fn sum_of_cohort(&self, cohort: CohortId) -> Option<f64> {
        self.dispatches
            .as_ref()?
            .sum_of_cohort
            .get(&cohort)
            .copied()
    }

    /// Whether suspect polls make the sum suspect. A suspect 0 does no harm beside polls that did
    /// count something.
    pub(super) fn has_suspect_polls(&self) -> bool {
        let has_suspect_note = self
            .polling
            .note
            .as_ref()
            .is_some_and(|note| note.is_suspect);
        self.polling.has_suspect_count || (has_suspect_note && self.sum() == 0.0)
    }

    /// The reason to give if the polls are incomplete or suspect.
    pub(super) fn reason_of_polls(&self) -> Reason {
        match &self.polling.note {
            Some(note) => note.reason.clone(),
            None => Reason::GapsInSamples,
        }
    }
}
