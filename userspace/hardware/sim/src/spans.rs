//! The times in which something was the case, such as that a GPU had work.

use std::ops::Range;

/// At this many spans, the older half is reduced to its sum. That is twice the most workloads that
/// can wait on a GPU, so the older half lies in the past.
const MAX_SPANS: usize = 4096;

/// A union of spans of the monotonic clock.
#[derive(Default)]
pub(crate) struct Spans {
    /// The spans in order of time. No two overlap.
    spans: Vec<Range<u64>>,
    /// The total length of the spans that have been dropped from the list.
    forgotten_ns: u64,
}

impl Spans {
    pub(crate) fn add(&mut self, mut span: Range<u64>) {
        let first = self.spans.partition_point(|other| other.end < span.start);
        let end = self.spans.partition_point(|other| other.start <= span.end);
        for overlapping in self.spans.drain(first..end) {
            span.start = span.start.min(overlapping.start);
            span.end = span.end.max(overlapping.end);
        }
        self.spans.insert(first, span);

        if self.spans.len() >= MAX_SPANS {
            for old in self.spans.drain(..MAX_SPANS / 2) {
                self.forgotten_ns += old.end - old.start;
            }
        }
    }

    /// Removes all that lies after `time_ns`.
    pub(crate) fn cut_at(&mut self, time_ns: u64) {
        self.spans.retain(|span| span.start < time_ns);
        if let Some(last) = self.spans.last_mut() {
            last.end = last.end.min(time_ns);
        }
    }

    pub(crate) fn contains(&self, time_ns: u64) -> bool {
        self.spans.iter().any(|span| span.contains(&time_ns))
    }

    /// Returns the total length of the spans, up to the present time `now_ns`.
    pub(crate) fn total_ns(&self, now_ns: u64) -> u64 {
        let elapsed = |span: &Range<u64>| span.end.min(now_ns).saturating_sub(span.start);
        self.forgotten_ns + self.spans.iter().map(elapsed).sum::<u64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_time_counts_once_and_the_future_not_at_all() {
        let mut spans = Spans::default();
        for span in [50..60, 10..20, 15..30, 100..200] {
            spans.add(span);
        }
        assert_eq!(spans.total_ns(110), 20 + 10 + 10);
        spans.cut_at(55);
        assert_eq!(spans.total_ns(110), 20 + 5);
    }

    #[test]
    fn forgotten_spans_keep_their_length() {
        let mut spans = Spans::default();
        for index in 0..10_000 {
            spans.add(10 * index..10 * index + 3);
        }
        assert_eq!(spans.total_ns(u64::MAX), 30_000);
    }
}
