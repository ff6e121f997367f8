//! Merges the polls of each window of time into one.
//!
//! A summary of a counter has the sum of its counts and of its lost time, so the summaries of a
//! recording give the same totals as its polls. A summary of anything else has the mean. A poll is
//! in the window in which it ends.

use super::poll::{OwnedPoll, PollValues};
use crate::model::Span;
use crate::series::{Kind, NotePriority, Sample};

/// The lengths of the windows. Each is a multiple of the one before, so the windows nest.
pub(crate) const WINDOWS_NS: [u64; 3] = [250_000_000, 4_000_000_000, 64_000_000_000];

/// The sums of one series over the polls of a window.
#[derive(Clone, Copy, Debug, Default)]
struct SeriesSums {
    value: f64,
    counted_ns: u64,
    /// The note with the highest priority, apart from those of suspect zeros.
    note: Option<u16>,
    /// A suspect 0 does no harm beside polls that did count something, so its note is kept apart.
    note_of_zero: Option<u16>,
}

/// The window of one length that the polls of a group are being merged into.
#[derive(Clone, Debug)]
pub(crate) struct OpenWindow {
    length_ns: u64,
    kind: Kind,
    /// The time from the start of the first poll to the end of the last.
    span: Span,
    /// The number of polls so far, and their time.
    polls: u32,
    polled_ns: u64,
    /// The part of that time which is in polls without caveats.
    clean_ns: u64,
    sums: Vec<SeriesSums>,
}

impl OpenWindow {
    pub(crate) fn new(length_ns: u64, kind: Kind) -> Self {
        Self {
            length_ns,
            kind,
            span: Span::default(),
            polls: 0,
            polled_ns: 0,
            clean_ns: 0,
            sums: Vec::new(),
        }
    }

    /// Adds a poll. If that is in a later window, this returns the summary of the one before.
    /// `priorities` has an entry for each note of the profile.
    pub(crate) fn add(
        &mut self,
        poll: &OwnedPoll,
        priorities: &[NotePriority],
    ) -> Option<OwnedPoll> {
        let mut closed = None;
        if poll.span.end_ns / self.length_ns != self.span.end_ns / self.length_ns {
            closed = self.close();
        }
        let OwnedPoll { span, values } = poll;
        if self.polls == 0 {
            self.span = *span;
            self.sums = vec![SeriesSums::default(); values.values.len()];
        }
        self.span = self.span.union(*span);
        self.polls += 1;
        self.polled_ns = self.polled_ns.saturating_add(span.length_ns());
        for (sums, value) in self.sums.iter_mut().zip(&values.values) {
            sums.value += value;
        }
        if values.has_caveats {
            self.add_caveats(*span, values, priorities);
        } else {
            self.clean_ns = self.clean_ns.saturating_add(span.length_ns());
        }
        closed
    }

    fn add_caveats(&mut self, span: Span, poll: &PollValues, priorities: &[NotePriority]) {
        let priority_of = |note: Option<u16>| priorities.get(usize::from(note?));
        for (position, sums) in self.sums.iter_mut().enumerate() {
            let sample = poll.sample(position, span);
            let counted_ns = span.length_ns().saturating_sub(sample.lost_ns);
            sums.counted_ns = sums.counted_ns.saturating_add(counted_ns);

            let priority = priority_of(sample.doubt);
            let is_suspect = priority.is_some_and(|priority| priority.is_suspect());
            let best = if is_suspect && sample.value == 0.0 {
                &mut sums.note_of_zero
            } else {
                &mut sums.note
            };
            if priority > priority_of(*best) {
                *best = sample.doubt;
            }
        }
    }

    /// Returns the summary of the polls so far, if there are any, and starts anew.
    pub(crate) fn close(&mut self) -> Option<OwnedPoll> {
        if self.polls == 0 {
            return None;
        }
        // A reading at one moment holds until the next, and so does the mean of such readings.
        let mut span = self.span;
        if self.polled_ns == 0 {
            span.end_ns = span.start_ns;
        }
        let mut values = PollValues::default();
        values.fill(self.sums.iter().map(|sums| self.summarise(sums, span)));
        *self = Self::new(self.length_ns, self.kind);
        Some(OwnedPoll { span, values })
    }

    fn summarise(&self, sums: &SeriesSums, span: Span) -> Sample {
        let value = match self.kind {
            Kind::Counter => sums.value,
            Kind::Sensor | Kind::Host | Kind::Derived => sums.value / f64::from(self.polls),
        };
        let counted_ns = sums.counted_ns.saturating_add(self.clean_ns);
        Sample {
            // The sum of two opposite infinities is no number, which a recording cannot hold.
            value: if value.is_nan() { f64::INFINITY } else { value },
            lost_ns: span.length_ns().saturating_sub(counted_ns),
            doubt: match sums.note_of_zero {
                Some(note) if value == 0.0 => Some(note),
                _ => sums.note,
            },
            ..Sample::default()
        }
    }
}
