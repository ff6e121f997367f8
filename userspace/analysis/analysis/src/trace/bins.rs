//! Turns spans of time into a curve of how many were going on at once.
//!
//! Adding a span takes constant time, however many bins it covers, because only the differences
//! between neighbouring bins are stored. With bins of 100 cycles, the span 50..300 gives:
//!
//! ```text
//! bin              0      1      2      3
//! differences   +0.5   +0.5      0     -1
//! means          0.5      1      1      0
//! ```

use std::ops::Range;

/// Means are rounded to four decimals, which removes the rounding errors of the running sum.
const ROUNDING: f64 = 1e4;
/// An edge at the very end of the range writes two differences after that of the last bin.
const SPARE_DIFFERENCES: usize = 2;

/// The mean number of spans that were going on in each of some bins of equal width.
#[derive(Clone, Debug)]
pub struct Bins {
    range: Range<u64>,
    bins_per_cycle: f64,
    /// How much the mean of each bin exceeds that of the bin before it.
    differences: Vec<f64>,
}

impl Bins {
    /// Divides a range of cycles into `count` bins. There is always at least one bin.
    pub fn new(range: Range<u64>, count: usize) -> Self {
        let start = range.start;
        let end = range.end.max(start.saturating_add(1));
        let count = count.max(1);
        Self {
            range: start..end,
            bins_per_cycle: count as f64 / (end - start).max(1) as f64,
            differences: vec![0.0; count + SPARE_DIFFERENCES],
        }
    }

    /// Adds a span of cycles. Any part that is outside the range is left out.
    #[inline]
    pub fn add(&mut self, span: Range<u64>) {
        self.add_edge(span.start, 1.0);
        self.add_edge(span.end.max(span.start), -1.0);
    }

    /// Changes the number of spans from a cycle on. The bin that holds the cycle gets the part of
    /// the change that falls into it, and the next bin gets the rest.
    #[inline]
    fn add_edge(&mut self, cycle: u64, change: f64) {
        let offset = cycle.clamp(self.range.start, self.range.end) - self.range.start;
        let position = offset as f64 * self.bins_per_cycle;
        let bin = (position as usize).min(self.count());
        let before_edge = position - bin as f64;
        self.differences[bin] += change * (1.0 - before_edge);
        self.differences[bin + 1] += change * before_edge;
    }

    #[inline]
    fn count(&self) -> usize {
        self.differences.len() - SPARE_DIFFERENCES
    }

    /// The cycle at which a bin starts.
    pub fn start(&self, bin: usize) -> u64 {
        self.range.start + (bin as f64 / self.bins_per_cycle).round() as u64
    }

    /// The mean number of spans in each bin.
    pub fn means(&self) -> Vec<f64> {
        let mut means = Vec::with_capacity(self.count());
        let mut mean = 0.0;
        for difference in &self.differences[..self.count()] {
            mean += difference;
            let rounded = (mean * ROUNDING).round().max(0.0) / ROUNDING;
            // Adding 0 turns -0 into 0.
            means.push(rounded + 0.0);
        }
        means
    }
}
