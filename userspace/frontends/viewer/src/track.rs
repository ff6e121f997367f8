//! Spans of time, of which any window can be drawn in time that depends on its pixels alone.

use std::ops::Range;

/// The part of time that is on screen.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub(crate) range: Range<u64>,
    pub(crate) width: usize,
}

impl Window {
    /// The time at which a pixel starts.
    #[inline]
    pub(crate) fn edge(&self, pixel: usize) -> u64 {
        self.range.start + (pixel as f64 * self.step()) as u64
    }

    /// The time that a pixel covers.
    #[inline]
    pub(crate) fn step(&self) -> f64 {
        (self.range.end - self.range.start) as f64 / self.width as f64
    }

    /// With at most so many pixels, none of which is shorter than a unit of time.
    pub(crate) fn at_most(&self, width: usize) -> Self {
        Self {
            range: self.range.clone(),
            width: self
                .width
                .min(width)
                .min((self.range.end - self.range.start) as usize)
                .max(1),
        }
    }
}

/// How many of these times are at or before one, given that `from` of them are. It is quick where few more are.
#[inline]
pub(crate) fn advance(times: &[u64], from: usize, time: u64) -> usize {
    let (mut low, mut step) = (from, 1);
    while times.get(low + step - 1).is_some_and(|&next| next <= time) {
        (low, step) = (low + step, step * 2);
    }
    low + times[low..times.len().min(low + step - 1)].partition_point(|&next| next <= time)
}

/// Times in order, with the sum of those before each. Only differences of the sums count, so they may wrap.
#[derive(Default)]
struct Edges {
    times: Vec<u64>,
    sums: Vec<u64>,
}

impl Edges {
    fn new(times: Vec<u64>) -> Self {
        let sums = times.iter().scan(0u64, |sum, &time| {
            *sum = sum.wrapping_add(time);
            Some(*sum)
        });
        Self {
            sums: [0].into_iter().chain(sums).collect(),
            times,
        }
    }

    /// The time since each edge before this, added up.
    fn since(&self, count: &mut usize, time: u64) -> u64 {
        *count = advance(&self.times, *count, time);
        time.wrapping_mul(*count as u64)
            .wrapping_sub(self.sums[*count])
    }
}

/// Spans that may overlap, each with a number that stands for its name.
#[derive(Default)]
pub(crate) struct Track {
    starts: Edges,
    ends: Edges,
    /// In the order of the starts.
    spans: Vec<(u64, u32)>,
    /// The most that go on at once.
    pub(crate) peak: usize,
}

impl Track {
    pub(crate) fn new(mut spans: Vec<(Range<u64>, u32)>) -> Self {
        spans.sort_by_key(|(span, _)| span.start);
        let (starts, mut ends): (Vec<u64>, Vec<u64>) = spans
            .iter()
            .map(|(span, _)| (span.start, span.end.max(span.start)))
            .unzip();
        ends.sort_unstable();
        let mut ended = 0;
        let running = starts.iter().enumerate().map(|(index, &start)| {
            ended = advance(&ends, ended, start);
            (index + 1).saturating_sub(ended)
        });
        let peak = running.max().unwrap_or(0).max(1);
        Self {
            starts: Edges::new(starts),
            ends: Edges::new(ends),
            spans: spans
                .into_iter()
                .map(|(span, name)| (span.end, name))
                .collect(),
            peak,
        }
    }

    /// For each pixel, how many spans went on in it on average, and the name of the latest to start by its middle.
    pub(crate) fn pixels<'a>(
        &'a self,
        window: &'a Window,
    ) -> impl Iterator<Item = (f64, u32)> + 'a {
        let (mut started, mut ended) = (0, 0);
        let mut before = self
            .starts
            .since(&mut started, window.edge(0))
            .wrapping_sub(self.ends.since(&mut ended, window.edge(0)));
        (0..window.width).map(move |pixel| {
            let (start, end) = (window.edge(pixel), window.edge(pixel + 1));
            let middle = advance(&self.starts.times, started, start.midpoint(end));
            let area = self
                .starts
                .since(&mut started, end)
                .wrapping_sub(self.ends.since(&mut ended, end));
            let latest = if middle > 0 && self.spans[middle - 1].0 > start {
                middle
            } else {
                started
            };
            let mean = area.wrapping_sub(std::mem::replace(&mut before, area)) as f64
                / (end - start).max(1) as f64;
            (
                mean,
                self.spans
                    .get(latest.wrapping_sub(1))
                    .map_or(0, |&(_, name)| name),
            )
        })
    }

    /// The spans in a window, if none overlap and they are so few that each can be seen.
    pub(crate) fn spans(
        &self,
        window: &Window,
    ) -> Option<impl Iterator<Item = (Range<u64>, u32)> + '_> {
        let first = self
            .ends
            .times
            .partition_point(|&end| end < window.range.start);
        let last = advance(&self.starts.times, 0, window.range.end).max(first);
        (self.peak == 1 && last - first <= window.width / 4).then(|| {
            (first..last).map(|index| {
                (
                    self.starts.times[index]..self.spans[index].0,
                    self.spans[index].1,
                )
            })
        })
    }
}
