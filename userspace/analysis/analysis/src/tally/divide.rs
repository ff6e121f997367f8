//! Divides the polls of a recording among the kernels or scopes that ran in them.
//!
//! A recording's counters cover the whole GPU, poll by poll. A poll in which only one kernel ran
//! belongs to that kernel. The hard case is a poll in which one kernel ends and the next starts:
//!
//! ```text
//! time (ns)   0            100     150     200           300
//! kernels     |---------- A --------|-------- B ----------|
//! polls       |    1000     |      660      |     200     |
//! ```
//!
//! Each kernel has 50 ns of the second poll, so dividing by time would give each 330. That would
//! leak the counts of the busy kernel into the quiet one. Instead, the polls that a kernel has to
//! itself give its rate, and the shared poll is divided in proportion to what those rates predict:
//!
//! | Kernel | Rate when alone | Predicted in 50 ns | Fraction | Part of the 660 | Total |
//! |---|---|---|---|---|---|
//! | A | 10 per ns | 500 | 5/6 | 550 | 1550 |
//! | B | 2 per ns | 100 | 1/6 | 110 | 310 |
//!
//! If any kernel in a shared poll has no poll to itself, that poll is divided by time after all,
//! which is called *blindly*. The gaps between kernels get nothing, unless a poll has no kernel at
//! all. A counter that runs whether or not kernels do is always divided by time.
//!
//! The polls are streamed twice, and never held: first for those with one owner, which give the
//! rates, and then for the shared ones. All series of a group are divided together.

use gpmu_profile::NotePriority;
use gpmu_profile::sampled::{PollGroup, PollValues};

use super::shares::{IntervalSet, Share, Shares};

/// One owner's part of one series.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SeriesPart {
    pub(super) value: f64,
    /// The owner's time in all polls.
    pub(super) polled_ns: f64,
    /// The parts of that time in which the counter ran, which are in shared polls, and which are in
    /// polls that were divided blindly.
    pub(super) counted_ns: f64,
    pub(super) shared_ns: f64,
    pub(super) blind_ns: f64,
    /// The index of the note with the highest priority among the owner's polls.
    pub(super) note: Option<u16>,
    /// Whether a suspect sample was not 0.
    pub(super) has_suspect_count: bool,
}

/// What one series has of an owner's polls that have caveats: lost time, or a quality note.
#[derive(Clone, Copy, Default)]
struct Caveats {
    counted_ns: f64,
    note: Option<u16>,
    has_suspect_count: bool,
}

/// One owner's part of a group of series. What is the same for all series is kept once, and the
/// lists that most recordings do not need stay empty.
#[derive(Clone, Default)]
struct OwnerPart {
    /// The count of each series, divided by rate.
    counts: Vec<f64>,
    /// The count of each free-running series, divided by time.
    free_running_counts: Vec<f64>,
    polled_ns: f64,
    shared_ns: f64,
    /// The owner's time in polls without caveats, and what each series has of the other polls.
    clean_ns: f64,
    caveats: Vec<Caveats>,
    /// The owner's time in polls that were blind for all series, and in those blind for each one.
    blind_ns: f64,
    blind_ns_of_series: Vec<f64>,
}

impl OwnerPart {
    fn counted_ns(&self, position: usize) -> f64 {
        let caveats = self.caveats.get(position);
        self.clean_ns + caveats.map_or(0.0, |caveats| caveats.counted_ns)
    }

    /// Returns the rate of each series so far, which is not a number if that series has counted
    /// for no time. The list is empty if the owner has had no poll.
    fn rates(&self) -> Vec<f64> {
        let rate = |(position, count): (usize, &f64)| {
            let counted_ns = self.counted_ns(position);
            if counted_ns > 0.0 {
                count / counted_ns
            } else {
                f64::NAN
            }
        };
        self.counts.iter().enumerate().map(rate).collect()
    }

    fn add_caveats(&mut self, share: &Share, poll: DividedPoll<'_>, priorities: &[NotePriority]) {
        let priority_of = |note: Option<u16>| priorities.get(usize::from(note?));
        self.caveats.resize(self.counts.len(), Caveats::default());
        for (position, caveats) in self.caveats.iter_mut().enumerate() {
            let lost_fraction = poll.values.lost_ns[position] as f64 / poll.ns;
            caveats.counted_ns += share.ns * (1.0 - lost_fraction.min(1.0));
            let note = poll.values.notes[position];
            if let Some(priority) = priority_of(note) {
                if Some(priority) > priority_of(caveats.note) {
                    caveats.note = note;
                }
                let has_count = poll.values.values[position] != 0.0;
                caveats.has_suspect_count |= priority.is_suspect() && has_count;
            }
        }
    }
}

/// A poll that is being divided.
#[derive(Clone, Copy)]
struct DividedPoll<'a> {
    values: &'a PollValues,
    /// The length of the poll.
    ns: f64,
    shares: &'a Shares,
}

/// The counts of a group of series, divided among the owners.
pub(super) struct Division<'a> {
    /// The part of each owner of the interval set.
    parts: Vec<OwnerPart>,
    series_count: usize,
    /// The positions in the group of the series that are divided by time, in order.
    free_running: Vec<usize>,
    priorities: &'a [NotePriority],
    pub(super) median_poll_ns: u64,
}

impl<'a> Division<'a> {
    /// Divides a group's polls, and shows `note_shared_poll` the shares of each that is shared.
    /// `priorities` has an entry for each note of the profile.
    pub(super) fn new(
        group: &PollGroup<'_>,
        free_running: Vec<usize>,
        intervals: &IntervalSet,
        priorities: &'a [NotePriority],
        note_shared_poll: impl FnMut(&Shares),
    ) -> Self {
        let mut division = Self {
            parts: vec![OwnerPart::default(); intervals.owners().len()],
            series_count: group.series().len(),
            free_running,
            priorities,
            median_poll_ns: 0,
        };
        if division.add_solo_polls(group, intervals) {
            division.add_shared_polls(group, intervals, note_shared_poll);
        } else {
            gpmu_progress::advance(group.polls());
        }
        division
    }

    /// Adds the polls that have at most one owner, and returns whether there are any others.
    fn add_solo_polls(&mut self, group: &PollGroup<'_>, intervals: &IntervalSet) -> bool {
        let mut sweep = intervals.sweep();
        let mut lengths = Vec::new();
        let mut has_shared_polls = false;
        group.visit(|poll| {
            let span = poll.span_ns();
            let length_ns = span.end.saturating_sub(span.start);
            lengths.push(length_ns);
            let shares = sweep.shares_of(span);
            if shares.are_shared() {
                has_shared_polls = true;
            } else if let Some(share) = shares.busy.first().copied().or(shares.idle()) {
                let values = poll.values();
                let ns = length_ns as f64;
                self.add_times(DividedPoll { values, ns, shares });
                add_scaled(&mut self.parts[share.owner].counts, &values.values, 1.0);
            }
        });
        if !lengths.is_empty() {
            let middle = lengths.len() / 2;
            self.median_poll_ns = *lengths.select_nth_unstable(middle).1;
        }
        has_shared_polls
    }

    fn add_shared_polls(
        &mut self,
        group: &PollGroup<'_>,
        intervals: &IntervalSet,
        mut note_shared_poll: impl FnMut(&Shares),
    ) {
        let rates: Vec<Vec<f64>> = self.parts.iter().map(OwnerPart::rates).collect();
        let mut sweep = intervals.sweep();
        let mut predicted = Vec::new();
        group.visit(|poll| {
            let span = poll.span_ns();
            let ns = span.end.saturating_sub(span.start) as f64;
            let shares = sweep.shares_of(span);
            if !shares.are_shared() {
                return;
            }
            note_shared_poll(shares);
            let values = poll.values();
            let poll = DividedPoll { values, ns, shares };
            self.add_times(poll);
            if shares
                .busy
                .iter()
                .any(|share| rates[share.owner].is_empty())
            {
                self.divide_blindly(poll);
            } else {
                self.divide_by_rate(poll, &rates, &mut predicted);
            }
        });
    }

    /// Gives each owner in a poll its time, its caveats and its part of the free-running series.
    fn add_times(&mut self, poll: DividedPoll<'_>) {
        for share in poll.shares.busy.iter().chain(&poll.shares.idle()) {
            let part = &mut self.parts[share.owner];
            if part.counts.is_empty() {
                part.counts = vec![0.0; self.series_count];
                part.free_running_counts = vec![0.0; self.free_running.len()];
            }
            part.polled_ns += share.ns;
            if poll.values.has_caveats {
                part.add_caveats(share, poll, self.priorities);
            } else {
                part.clean_ns += share.ns;
            }
            let fraction = share.ns / poll.ns;
            for (count, &position) in part.free_running_counts.iter_mut().zip(&self.free_running) {
                *count += poll.values.values[position] * fraction;
            }
        }
    }

    fn divide_blindly(&mut self, poll: DividedPoll<'_>) {
        for share in &poll.shares.busy {
            let part = &mut self.parts[share.owner];
            let fraction = poll.shares.fraction_of_busy_time(share);
            add_scaled(&mut part.counts, &poll.values.values, fraction);
            part.shared_ns += share.ns;
            part.blind_ns += share.ns;
        }
    }

    /// `predicted` is room for what the rates predict of each series in the whole poll.
    fn divide_by_rate(
        &mut self,
        poll: DividedPoll<'_>,
        rates: &[Vec<f64>],
        predicted: &mut Vec<f64>,
    ) {
        predicted.clear();
        predicted.resize(self.series_count, 0.0);
        for share in &poll.shares.busy {
            add_scaled(predicted, &rates[share.owner], share.ns);
        }
        let is_any_blind = predicted.iter().any(|total| total.is_nan());

        for share in &poll.shares.busy {
            let part = &mut self.parts[share.owner];
            let by_time = poll.shares.fraction_of_busy_time(share);
            let counts = part.counts.iter_mut().zip(&poll.values.values);
            let predictions = rates[share.owner].iter().zip(predicted.iter());
            for ((count, value), (rate, &total)) in counts.zip(predictions) {
                let by_rate = share.ns * rate / total;
                *count += value * if total > 0.0 { by_rate } else { by_time };
            }
            part.shared_ns += share.ns;
            if is_any_blind {
                part.blind_ns_of_series.resize(self.series_count, 0.0);
                for (blind_ns, total) in part.blind_ns_of_series.iter_mut().zip(predicted.iter()) {
                    if total.is_nan() {
                        *blind_ns += share.ns;
                    }
                }
            }
        }
    }

    /// Returns an owner's part of the series at a position in the group, if it is in any poll.
    pub(super) fn part(&self, owner: usize, position: usize) -> Option<SeriesPart> {
        let part = &self.parts[owner];
        let caveats = part.caveats.get(position).copied().unwrap_or_default();
        let mut series = SeriesPart {
            value: *part.counts.get(position)?,
            polled_ns: part.polled_ns,
            counted_ns: part.counted_ns(position),
            shared_ns: part.shared_ns,
            blind_ns: part.blind_ns + part.blind_ns_of_series.get(position).unwrap_or(&0.0),
            note: caveats.note,
            has_suspect_count: caveats.has_suspect_count,
        };
        if let Ok(index) = self.free_running.binary_search(&position) {
            series.value = part.free_running_counts[index];
            series.blind_ns = 0.0;
        }
        Some(series)
    }
}

fn add_scaled(sums: &mut [f64], values: &[f64], factor: f64) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value * factor;
    }
}

#[cfg(test)]
mod tests {
    use gpmu_profile::{Name, Sample};

    use super::super::shares::Owner;
    use super::*;

    /// Returns what the kernels A and B get in the example at the top of this file.
    fn counts_of_example(free_running: Vec<usize>) -> [f64; 2] {
        let mut polls = Vec::new();
        for (start_ns, value) in [(0, 1000.0), (100, 660.0), (200, 200.0)] {
            polls.push(Sample {
                start_ns,
                end_ns: start_ns + 100,
                value,
                ..Sample::default()
            });
        }
        let group = PollGroup::of_samples(0, &polls).unwrap();
        let a = Owner::Kernel(Name(1));
        let b = Owner::Kernel(Name(2));
        let kernels = IntervalSet::new([(0..150, a), (150..300, b)]);

        let division = Division::new(&group, free_running, &kernels, &[], |_| {});

        [1, 2].map(|owner| division.part(owner, 0).unwrap().value.round())
    }

    #[test]
    fn the_example_divides_the_shared_poll_by_rate() {
        assert_eq!(counts_of_example(Vec::new()), [1550.0, 310.0]);
    }

    #[test]
    fn dividing_the_example_by_time_gives_each_kernel_half() {
        assert_eq!(counts_of_example(vec![0]), [1330.0, 530.0]);
    }
}
