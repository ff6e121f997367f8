//! Spans of time that may overlap, indexed so that any pixel takes a few look-ups.
//!
//! A pixel shows how many spans were open in it on average. That needs the total time for which
//! spans were open until some time `t`. Each start before `t` adds `t - start` to that total, and
//! each end before `t` takes `t - end` off again, so the starts and the ends can be sorted and
//! summed separately.
//!
//! For example, take the spans 0..10 and 4..6. Until time 8, the starts add 8 + 4, and the one end
//! takes off 2. The total is 10, so a pixel from 0 to 8 has 10 / 8 = 1.25 open spans.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_analysis::timeline::RowAllocator;

use super::parallel;
use super::window::{Window, count_until};

/// Spans are drawn one by one only if they have at least this many pixels each, on average.
const MIN_PIXELS_PER_SPAN: usize = 4;

/// Among many spans, those that are at least this many pixels wide are still drawn one by one.
const MIN_PIXELS_OF_WIDE_SPAN: usize = 32;

/// Spans that overlap are stacked in rows. Those that would lie deeper than this share the last
/// row.
pub(crate) const MAX_DEPTH: usize = 64;

/// A span of time, such as a dispatch or the lifetime of a wave.
#[derive(Clone)]
pub(crate) struct TrackSpan {
    pub(crate) times: Range<u64>,
    /// What the span stands for, such as the index of a dispatch or of a kernel.
    pub(crate) id: u32,
}

/// What a track shows in one pixel.
pub(crate) struct TrackPixel {
    /// How many spans were open in the pixel, on average.
    pub(crate) mean_open: f64,
    /// The id of the latest span to start by the pixel's middle. If that span had ended before
    /// the pixel, it is the id of the latest to start by the pixel's end.
    pub(crate) id: u32,
}

/// The starts or the ends of a track's spans.
struct Edges {
    /// The times, in order.
    times: Vec<u64>,
    /// `sums[n]` is the sum of the first `n` times. Only differences are used, so the sums may
    /// wrap.
    sums: Vec<u64>,
}

impl Edges {
    fn new(times: Vec<u64>) -> Self {
        let mut sums = Vec::with_capacity(times.len() + 1);
        let mut sum = 0u64;
        sums.push(sum);
        for &time in &times {
            sum = sum.wrapping_add(time);
            sums.push(sum);
        }
        Self { times, sums }
    }

    /// Returns the sum of `time - edge` over the edges at or before `time`. `passed` counts those
    /// edges, and carries the search from one call to the next.
    fn time_since(&self, time: u64, passed: &mut usize) -> u64 {
        *passed = count_until(&self.times, *passed, time);
        time.wrapping_mul(*passed as u64)
            .wrapping_sub(self.sums[*passed])
    }
}

/// What a track keeps of a span besides its start.
struct SpanTail {
    end: u64,
    id: u32,
}

/// How many spans of a track have started and ended, at some time of a walk from left to right.
#[derive(Default)]
struct Cursor {
    started: usize,
    ended: usize,
}

/// The spans of one row of a timeline.
pub(crate) struct Track {
    starts: Edges,
    ends: Edges,
    /// The rest of each span, in the order of `starts`.
    tails: Vec<SpanTail>,
    /// The most spans that are open at once, or 1 if that is more.
    pub(crate) peak: usize,
}

impl Track {
    /// Indexes spans, which may come in any order.
    pub(crate) fn new(mut spans: Vec<TrackSpan>) -> Self {
        spans.sort_by_key(|span| span.times.start);
        let mut starts = Vec::with_capacity(spans.len());
        let mut ends = Vec::with_capacity(spans.len());
        let mut tails = Vec::with_capacity(spans.len());
        for TrackSpan { times, id } in spans {
            starts.push(times.start);
            ends.push(times.end.max(times.start));
            tails.push(SpanTail { end: times.end, id });
        }
        ends.sort_unstable();
        Self {
            peak: most_open_at_once(&starts, &ends).max(1),
            starts: Edges::new(starts),
            ends: Edges::new(ends),
            tails,
        }
    }

    /// Returns what each pixel of the window shows.
    pub(crate) fn pixels(&self, window: &Window) -> impl Iterator<Item = TrackPixel> {
        let mut cursor = Cursor::default();
        let mut open_before = self.open_time_until(window.edge(0), &mut cursor);
        (0..window.width).map(move |pixel| {
            let times = window.edge(pixel)..window.edge(pixel + 1);
            let middle = times.start.midpoint(times.end);
            let started_by_middle = count_until(&self.starts.times, cursor.started, middle);
            let open_after = self.open_time_until(times.end, &mut cursor);
            let open_time = open_after.wrapping_sub(open_before);
            open_before = open_after;

            let shown = self
                .last_of_first(started_by_middle)
                .filter(|span| span.end > times.start)
                .or_else(|| self.last_of_first(cursor.started));
            TrackPixel {
                mean_open: open_time as f64 / (times.end - times.start).max(1) as f64,
                id: shown.map_or(0, |span| span.id),
            }
        })
    }

    pub(crate) fn span_count(&self) -> usize {
        self.tails.len()
    }

    /// Returns the span at a position, in order of start.
    pub(crate) fn span(&self, position: usize) -> Option<TrackSpan> {
        let SpanTail { end, id } = *self.tails.get(position)?;
        let times = self.starts.times[position]..end;
        Some(TrackSpan { times, id })
    }

    /// Returns the positions of the spans that reach into some times. If spans overlap, a few of
    /// those that start earlier may be missing.
    pub(crate) fn positions_in(&self, times: &Range<u64>) -> Range<usize> {
        let first = self.ends.times.partition_point(|&end| end < times.start);
        first..count_until(&self.starts.times, 0, times.end).max(first)
    }

    /// Returns the spans at some positions.
    pub(crate) fn spans(&self, positions: Range<usize>) -> impl Iterator<Item = TrackSpan> {
        positions.filter_map(|position| self.span(position))
    }

    /// Returns the spans in the window, if none overlap and they are so few that each can be seen.
    pub(crate) fn separate_spans(&self, window: &Window) -> Option<Vec<TrackSpan>> {
        let positions = self.positions_in(&window.range);
        let is_too_dense = positions.len() > window.width / MIN_PIXELS_PER_SPAN;
        if self.peak > 1 || is_too_dense {
            return None;
        }
        Some(self.spans(positions).collect())
    }

    /// Returns the spans in the window that have room for a text, unless spans overlap.
    pub(crate) fn wide_spans(&self, window: &Window) -> Vec<TrackSpan> {
        if self.peak > 1 {
            return Vec::new();
        }
        let min_length = MIN_PIXELS_OF_WIDE_SPAN as f64 * window.time_per_pixel();
        let probes = (0..window.width).step_by(MIN_PIXELS_OF_WIDE_SPAN);
        let spans = probes.filter_map(|pixel| self.span_at(window.edge(pixel)));
        let mut spans = Vec::from_iter(spans);
        spans.retain(|span| (span.times.end - span.times.start) as f64 >= min_length);
        spans.dedup_by_key(|span| span.times.start);
        spans
    }

    /// Returns the latest span to start by a time, if it is still open then.
    pub(crate) fn span_at(&self, time: u64) -> Option<TrackSpan> {
        let started = count_until(&self.starts.times, 0, time);
        let latest = self.span(started.checked_sub(1)?)?;
        (time < latest.times.end).then_some(latest)
    }

    /// Returns the position of the span that is nearest to a time, and its distance from it.
    pub(crate) fn nearest(&self, time: u64) -> Option<(usize, u64)> {
        let started = count_until(&self.starts.times, 0, time);
        let neighbours = started.saturating_sub(1)..=started;
        let distances = neighbours.filter_map(|position| {
            let times = self.span(position)?.times;
            let distance = time.abs_diff(time.clamp(times.start, times.end.max(times.start)));
            Some((position, distance))
        });
        distances.min_by_key(|&(_, distance)| distance)
    }

    /// Returns the position of the span with this start and this id, if the track has it.
    pub(crate) fn position_of(&self, start: u64, id: u32) -> Option<usize> {
        let starts = &self.starts.times;
        let first = starts.partition_point(|&known| known < start);
        (first..count_until(starts, first, start)).find(|&position| self.tails[position].id == id)
    }

    /// Tells for each pixel whether a span reaches into it whose id passes a test.
    pub(crate) fn marks(&self, window: &Window, is_marked: impl Fn(u32) -> bool) -> Vec<bool> {
        let mut marks = vec![false; window.width];
        let pixel_of = |time: u64| {
            let offset = time.saturating_sub(window.range.start) as f64;
            ((offset / window.time_per_pixel()) as usize).min(window.width - 1)
        };
        let mut positions = self.positions_in(&window.range);
        while let Some(position) = positions.find(|&at| is_marked(self.tails[at].id)) {
            let start = self.starts.times[position];
            let last = pixel_of(self.tails[position].end.max(start));
            marks[pixel_of(start)..=last].fill(true);
            // Of the other spans that start in that pixel, only the last can reach a further one.
            let in_pixel = count_until(&self.starts.times, position, window.edge(last + 1));
            positions.start = positions.start.max(in_pixel.saturating_sub(1));
        }
        marks
    }

    /// Returns the total time for which spans were open until `time`. The total may wrap.
    fn open_time_until(&self, time: u64, cursor: &mut Cursor) -> u64 {
        let since_starts = self.starts.time_since(time, &mut cursor.started);
        let since_ends = self.ends.time_since(time, &mut cursor.ended);
        since_starts.wrapping_sub(since_ends)
    }

    /// Returns the last of the first `count` spans to start.
    fn last_of_first(&self, count: usize) -> Option<&SpanTail> {
        self.tails.get(count.checked_sub(1)?)
    }
}

/// Returns the most spans that are open at once, from their sorted starts and sorted ends.
fn most_open_at_once(starts: &[u64], ends: &[u64]) -> usize {
    let mut peak = 0;
    let mut ended = 0;
    for (index, &start) in starts.iter().enumerate() {
        ended = count_until(ends, ended, start);
        peak = peak.max((index + 1).saturating_sub(ended));
    }
    peak
}

/// Makes a track of each group of spans, on all cores.
pub(crate) fn index_all<Key: Ord + Send>(
    groups: BTreeMap<Key, Vec<TrackSpan>>,
) -> BTreeMap<Key, Track> {
    let groups = Vec::from_iter(groups);
    let tracks = parallel::map(groups, |(key, spans)| (key, Track::new(spans)));
    BTreeMap::from_iter(tracks)
}

/// Sorts spans for [`stack`] so that a span lies above those that it encloses.
pub(crate) fn sort_outermost_first(spans: &mut [TrackSpan]) {
    spans.sort_by_key(|span| (span.times.start, Reverse(span.times.end)));
}

/// Deals spans out into rows, by depth, so that none hides another. They must be sorted by start.
pub(crate) fn stack(spans: Vec<TrackSpan>) -> BTreeMap<usize, Vec<TrackSpan>> {
    let mut layout = RowAllocator::default();
    let mut rows = BTreeMap::<usize, Vec<TrackSpan>>::new();
    for span in spans {
        let depth = layout.place(span.times.start, span.times.end);
        rows.entry(depth.min(MAX_DEPTH)).or_default().push(span);
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pixel_has_the_mean_number_of_open_spans() {
        let spans = [0..10, 4..6].map(|times| TrackSpan { times, id: 0 });
        let track = Track::new(spans.to_vec());
        let window = Window {
            range: 0..16,
            width: 2,
            zero: 0,
        };
        let means: Vec<f64> = track.pixels(&window).map(|pixel| pixel.mean_open).collect();
        assert_eq!(means, [1.25, 0.25]);
        assert_eq!(track.peak, 2);
    }

    #[test]
    fn a_span_among_many_is_found_and_marked() {
        let span = |id: u32| TrackSpan {
            times: 10 * u64::from(id)..10 * u64::from(id) + 4,
            id,
        };
        let track = Track::new((0..100).map(span).collect());
        let window = Window {
            range: 0..1000,
            width: 4,
            zero: 0,
        };
        let marks = track.marks(&window, |id| id == 3 || id == 60);
        assert_eq!(marks, [true, false, true, false]);
        assert_eq!(track.nearest(32), Some((3, 0)));
        assert_eq!(track.nearest(38), Some((4, 2)));
        assert_eq!(track.span_at(38).map(|span| span.id), None);
        assert_eq!(track.position_of(600, 60), Some(60));
    }
}
