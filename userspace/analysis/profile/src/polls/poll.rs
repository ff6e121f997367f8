//! The values of one poll.

use crate::model::Span;
use crate::series::Sample;

/// What one poll gave. Each list has an entry for each series of the poll's group.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PollValues {
    /// The value of each sample.
    pub values: Vec<f64>,
    /// The time that each sample did not count.
    pub lost_ns: Vec<u64>,
    /// The index of each sample's note in the profile, if it has one.
    pub notes: Vec<Option<u16>>,
    /// Whether any sample lost time or has a note. That is rare, unless counters are multiplexed.
    pub has_caveats: bool,
}

impl PollValues {
    /// Replaces the values by those of some samples, one of each series.
    pub(crate) fn fill(&mut self, samples: impl Iterator<Item = Sample>) {
        self.values.clear();
        self.lost_ns.clear();
        self.notes.clear();
        self.has_caveats = false;
        for sample in samples {
            self.values.push(sample.value);
            self.lost_ns.push(sample.lost_ns);
            self.notes.push(sample.doubt);
            self.has_caveats |= sample.lost_ns > 0 || sample.doubt.is_some();
        }
    }

    /// Returns the sample of the series at `position` in the group.
    #[inline]
    pub(crate) fn sample(&self, position: usize, span: Span) -> Sample {
        Sample {
            start_ns: span.start_ns,
            end_ns: span.end_ns,
            value: self.values[position],
            lost_ns: self.lost_ns[position],
            doubt: self.notes[position],
        }
    }
}

/// A poll that waits to be written.
#[derive(Clone, Debug)]
pub(crate) struct OwnedPoll {
    pub(crate) span: Span,
    pub(crate) values: PollValues,
}
