//! Values over time, of which any window can be drawn in time that depends on its pixels alone.

use std::ops::Range;

use crate::track::{Window, advance};

/// Values that each hold for a span. There may be gaps.
#[derive(Default)]
pub(crate) struct Curve {
    starts: Vec<u64>,
    /// Each one's end and value, and the area and the time of those before it.
    steps: Vec<(u64, f64, f64, u64)>,
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Curve {
    /// The spans come in order. What overlaps an earlier one is left out.
    pub(crate) fn new(values: impl Iterator<Item = (Range<u64>, f64)>) -> Self {
        let (mut curve, mut area, mut covered, mut reached) = (Self::default(), 0.0, 0, 0);
        for (span, value) in values.filter(|(_, value)| value.is_finite()) {
            let (start, end) = (span.start.max(reached), span.end);
            if start < end {
                curve.starts.push(start);
                curve.steps.push((end, value, area, covered));
                (area, covered, reached) = (
                    area + value * (end - start) as f64,
                    covered + (end - start),
                    end,
                );
                (curve.least, curve.most) = (curve.least.min(value), curve.most.max(value));
            }
        }
        curve
    }

    /// The mean of each pixel that has a value.
    pub(crate) fn pixels(&self, window: &Window) -> Vec<Option<f32>> {
        let mut count = 0;
        let mut until = |pixel: usize| {
            count = advance(&self.starts, count, window.edge(pixel));
            self.steps.get(count.wrapping_sub(1)).map_or(
                (0.0, 0),
                |&(end, value, area, covered)| {
                    let part = window.edge(pixel).min(end) - self.starts[count - 1];
                    (area + value * part as f64, covered + part)
                },
            )
        };
        let sums: Vec<(f64, u64)> = (0..=window.width).map(&mut until).collect();
        sums.windows(2)
            .map(|pair| {
                (pair[1].1 > pair[0].1)
                    .then(|| ((pair[1].0 - pair[0].0) / (pair[1].1 - pair[0].1) as f64) as f32)
            })
            .collect()
    }
}
