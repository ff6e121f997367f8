//! Spans of time, counted in equal bins.

use std::ops::Range;

/// How many spans were going on in each bin, on average.
#[derive(Clone, Debug)]
pub struct Bins {
    range: Range<u64>,
    /// Bins in a cycle.
    scale: f64,
    /// What each bin has more than the one before it.
    steps: Vec<f64>,
}

impl Bins {
    /// So many bins, of which there is at least one.
    pub fn new(range: Range<u64>, count: usize) -> Self {
        let (range, count) = (
            range.start..range.end.max(range.start.saturating_add(1)),
            count.max(1),
        );
        Self {
            scale: count as f64 / (range.end - range.start).max(1) as f64,
            range,
            steps: vec![0.0; count + 2],
        }
    }

    /// Adds a span.
    #[inline]
    pub fn add(&mut self, span: Range<u64>) {
        for (time, sign) in [(span.start, 1.0), (span.end.max(span.start), -1.0)] {
            let place = (time.clamp(self.range.start, self.range.end) - self.range.start) as f64
                * self.scale;
            let bin = (place as usize).min(self.steps.len() - 2);
            let past = place - bin as f64;
            self.steps[bin] += sign * (1.0 - past);
            self.steps[bin + 1] += sign * past;
        }
    }

    /// Where a bin starts.
    pub fn start(&self, bin: usize) -> u64 {
        self.range.start + (bin as f64 / self.scale).round() as u64
    }

    /// The mean of each bin.
    pub fn means(&self) -> Vec<f64> {
        let sums = self.steps[..self.steps.len() - 2]
            .iter()
            .scan(0.0, |sum, step| {
                *sum += step;
                Some((*sum * 1e4_f64).round().max(0.0) / 1e4 + 0.0)
            });
        sums.collect()
    }
}
