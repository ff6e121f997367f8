//! A value over time, indexed so that the mean of any pixel takes two look-ups.
//!
//! Each step stores the area under all earlier steps and the time that they cover. The mean of a
//! pixel is the growth of the area across it, divided by the growth of the covered time. For
//! example, take the value 2 during 0..10, a gap, and the value 5 during 20..30. The area is 10 at
//! time 5 and 45 at time 25, and the covered time is 5 and then 15. So a pixel from 5 to 25 has the
//! mean 35 / 10 = 3.5, and the gap does not pull it towards 0.

use std::ops::Range;

use super::window::{Window, count_until};

/// The running sums of a curve up to some time.
#[derive(Clone, Copy, Default)]
struct Integral {
    area: f64,
    /// The time for which the curve had a value.
    covered: u64,
}

impl Integral {
    /// Returns the sums after `value` has held for a further `duration`.
    fn plus(self, value: f64, duration: u64) -> Self {
        Self {
            area: self.area + value * duration as f64,
            covered: self.covered + duration,
        }
    }

    /// Returns the mean value since an earlier time, or `None` if the curve had no value since.
    fn mean_since(self, earlier: Self) -> Option<f32> {
        if self.covered <= earlier.covered {
            return None;
        }
        Some(((self.area - earlier.area) / (self.covered - earlier.covered) as f64) as f32)
    }
}

/// A span of time for which the curve has one value.
struct Step {
    end: u64,
    value: f64,
    /// The sums over all earlier steps.
    before: Integral,
}

/// Values that each hold for a span of time. There may be gaps between the spans.
#[derive(Default)]
pub(crate) struct Curve {
    /// The start of each step, in order. They are kept apart from the steps for a quick search.
    starts: Vec<u64>,
    steps: Vec<Step>,
    /// The lowest value, or 0 if that is lower, so that a plot always shows 0.
    pub(crate) min: f64,
    /// The highest value, or 0 if that is higher.
    pub(crate) max: f64,
}

impl Curve {
    /// Indexes values whose spans come in order. A value that is not finite is left out, and so is
    /// the part of a span that overlaps an earlier one.
    pub(crate) fn new(values: impl IntoIterator<Item = (Range<u64>, f64)>) -> Self {
        let mut curve = Self::default();
        let mut total = Integral::default();
        let mut previous_end = 0;
        for (span, value) in values {
            let start = span.start.max(previous_end);
            if !value.is_finite() || start >= span.end {
                continue;
            }
            curve.starts.push(start);
            curve.steps.push(Step {
                end: span.end,
                value,
                before: total,
            });
            curve.min = curve.min.min(value);
            curve.max = curve.max.max(value);
            total = total.plus(value, span.end - start);
            previous_end = span.end;
        }
        curve
    }

    /// Returns the mean of each pixel, or `None` for a pixel in which the curve has no value.
    pub(crate) fn pixels(&self, window: &Window) -> Vec<Option<f32>> {
        let mut means = Vec::with_capacity(window.width);
        let mut cursor = 0;
        let mut before = self.integral_until(window.edge(0), &mut cursor);
        for pixel in 0..window.width {
            let after = self.integral_until(window.edge(pixel + 1), &mut cursor);
            means.push(after.mean_since(before));
            before = after;
        }
        means
    }

    /// Returns the sums up to `time`. `cursor` counts the steps that have started, and carries the
    /// search from one call to the next, so the times must not go backwards.
    #[inline]
    fn integral_until(&self, time: u64, cursor: &mut usize) -> Integral {
        *cursor = count_until(&self.starts, *cursor, time);
        let Some(index) = cursor.checked_sub(1) else {
            return Integral::default();
        };
        let step = &self.steps[index];
        let elapsed = time.min(step.end) - self.starts[index];
        step.before.plus(step.value, elapsed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_has_no_value_and_does_not_lower_the_mean() {
        let curve = Curve::new([(0..10, 2.0), (20..30, 5.0)]);
        let pixels = |range, width| {
            curve.pixels(&Window {
                range,
                width,
                zero: 0,
            })
        };
        assert_eq!(pixels(5..25, 1), [Some(3.5)]);
        assert_eq!(pixels(0..30, 3), [Some(2.0), None, Some(5.0)]);
    }
}
