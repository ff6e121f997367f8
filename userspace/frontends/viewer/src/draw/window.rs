//! The range of time that is on screen, and the search that walks along its pixels.

use std::ops::Range;

/// A range of time, divided into pixels. Times are cycles in a thread trace, and nanoseconds in a
/// recording.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    /// The times that are shown. The range is never empty.
    pub(crate) range: Range<u64>,
    /// The number of pixels, which is at least 1.
    pub(crate) width: usize,
    /// The time that the page calls 0. The host's first calls can come before it.
    pub(crate) zero: u64,
}

impl Window {
    /// Returns a time as the page counts it.
    pub(crate) fn page_time(&self, time: u64) -> i64 {
        page_time(time, self.zero)
    }

    /// Returns the time at which a pixel starts.
    #[inline]
    pub(crate) fn edge(&self, pixel: usize) -> u64 {
        self.range.start + (pixel as f64 * self.time_per_pixel()) as u64
    }

    /// Returns the length of time that one pixel covers.
    #[inline]
    pub(crate) fn time_per_pixel(&self) -> f64 {
        (self.range.end - self.range.start) as f64 / self.width as f64
    }

    /// Returns the same range with at most `max_width` pixels, none of which is shorter than one
    /// unit of time.
    pub(crate) fn narrowed_to(&self, max_width: usize) -> Self {
        let duration = (self.range.end - self.range.start) as usize;
        Self {
            width: self.width.min(max_width).min(duration).max(1),
            ..self.clone()
        }
    }
}

/// Returns how much later than `zero` a time is. The result is negative for an earlier time.
pub(crate) fn page_time(time: u64, zero: u64) -> i64 {
    time.wrapping_sub(zero) as i64
}

/// Counts the sorted `times` that are at or before `time`, given that the first `known` of them
/// are.
///
/// This is a galloping search: it doubles its stride until it overshoots, and then bisects the last
/// stride. Its cost is the logarithm of the distance from `known`, so it suits a walk from one
/// pixel to the next.
#[inline]
pub(crate) fn count_until(times: &[u64], known: usize, time: u64) -> usize {
    let mut low = known;
    let mut stride = 1;
    while times
        .get(low + stride - 1)
        .is_some_and(|&next| next <= time)
    {
        low += stride;
        stride *= 2;
    }
    let high = times.len().min(low + stride - 1);
    low + times[low..high].partition_point(|&next| next <= time)
}
