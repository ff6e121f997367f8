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

/// Spans that overlap are stacked in rows. Those that would lie deeper than this share the last
/// row.
const MAX_DEPTH: usize = 8;

/// A span of time, such as a dispatch or the lifetime of a wave.
#[derive(Clone)]
pub(crate) struct NamedSpan {
    pub(crate) times: Range<u64>,
    /// A number that stands for the span's name, and chooses its colour.
    pub(crate) name: u32,
}

/// What a track shows in one pixel.
pub(crate) struct TrackPixel {
    /// How many spans were open in the pixel, on average.
    pub(crate) mean_open: f64,
    /// The name of the latest span to start by the pixel's middle. If that span had ended before
    /// the pixel, it is the name of the latest to start by the pixel's end.
    pub(crate) name: u32,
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
    name: u32,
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
    pub(crate) fn new(mut spans: Vec<NamedSpan>) -> Self {
        spans.sort_by_key(|span| span.times.start);
        let mut starts = Vec::with_capacity(spans.len());
        let mut ends = Vec::with_capacity(spans.len());
        let mut tails = Vec::with_capacity(spans.len());
        for NamedSpan { times, name } in spans {
            starts.push(times.start);
            ends.push(times.end.max(times.start));
            tails.push(SpanTail {
                end: times.end,
                name,
            });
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
                name: shown.map_or(0, |span| span.name),
            }
        })
    }

    /// Returns the spans in the window, if none overlap and they are so few that each can be seen.
    pub(crate) fn separate_spans(
        &self,
        window: &Window,
    ) -> Option<impl Iterator<Item = NamedSpan>> {
        let ends = &self.ends.times;
        let first = ends.partition_point(|&end| end < window.range.start);
        let last = count_until(&self.starts.times, 0, window.range.end).max(first);
        if self.peak > 1 || last - first > window.width / MIN_PIXELS_PER_SPAN {
            return None;
        }
        Some((first..last).map(|index| NamedSpan {
            times: self.starts.times[index]..self.tails[index].end,
            name: self.tails[index].name,
        }))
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
    groups: BTreeMap<Key, Vec<NamedSpan>>,
) -> BTreeMap<Key, Track> {
    let groups = Vec::from_iter(groups);
    let tracks = parallel::map(groups, |(key, spans)| (key, Track::new(spans)));
    BTreeMap::from_iter(tracks)
}

/// Sorts spans for [`stack`] so that a span lies above those that it encloses.
pub(crate) fn sort_outermost_first(spans: &mut [NamedSpan]) {
    spans.sort_by_key(|span| (span.times.start, Reverse(span.times.end)));
}

/// Deals spans out into rows, by depth, so that none hides another. They must be sorted by start.
pub(crate) fn stack(spans: Vec<NamedSpan>) -> BTreeMap<usize, Vec<NamedSpan>> {
    let mut layout = RowAllocator::default();
    let mut rows = BTreeMap::<usize, Vec<NamedSpan>>::new();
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
        let spans = [0..10, 4..6].map(|times| NamedSpan { times, name: 0 });
        let track = Track::new(spans.to_vec());
        let window = Window {
            range: 0..16,
            width: 2,
        };
        let means: Vec<f64> = track.pixels(&window).map(|pixel| pixel.mean_open).collect();
        assert_eq!(means, [1.25, 0.25]);
        assert_eq!(track.peak, 2);
    }
}
