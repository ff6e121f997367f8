//! From the GPU's timestamps to the CPU's monotonic clock.
//!
//! A job can wait behind other work, so the CPU knows only that it ran between submission and
//! completion. The GPU's own stamps give the true lengths of intervals and gaps; the CPU's two
//! times keep them in place, and stand in for them if they make no sense.

use std::ops::RangeInclusive;

pub(crate) struct Clock {
    khz: u64,
    /// The CPU's time less the GPU's.
    offset: Option<i128>,
    last_ticks: u64,
}

impl Clock {
    pub(crate) fn new(khz: u32) -> Self {
        Self {
            khz: khz.into(),
            offset: None,
            last_ticks: 0,
        }
    }

    /// The CPU times of the first and last stamp of a job that ran some time in `window`.
    pub(crate) fn place(
        &mut self,
        first: u64,
        last: u64,
        window: RangeInclusive<u64>,
    ) -> (u64, u64) {
        let (submitted, finished) = window.into_inner();
        let advancing = std::mem::replace(&mut self.last_ticks, last) < first && first <= last;
        if self.khz == 0 || !advancing {
            return (submitted, finished);
        }
        let [first, last] =
            [first, last].map(|ticks| i128::from(ticks) * 1_000_000 / i128::from(self.khz));
        let (least, most) = (i128::from(submitted) - first, i128::from(finished) - last);
        if least > most {
            return (submitted, finished);
        }
        let offset = *self
            .offset
            .insert(self.offset.unwrap_or(most).clamp(least, most));
        ((first + offset) as u64, (last + offset) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::Clock;

    #[test]
    fn a_job_that_queued_does_not_stretch_its_gap() {
        let mut clock = Clock::new(100_000);
        assert_eq!(
            clock.place(100, 100, 5_000_000..=5_050_000),
            (5_050_000, 5_050_000)
        );
        // It ran for 20 us at the end of a 16 ms wait.
        let (first, last) = clock.place(2_600_100, 2_602_100, 15_000_000..=31_100_000);
        assert_eq!((first, last - first), (31_050_000, 20_000));
    }

    #[test]
    fn useless_stamps_give_the_whole_window() {
        assert_eq!(Clock::new(0).place(1, 2, 10..=20), (10, 20));
        assert_eq!(Clock::new(100_000).place(0, 0, 10..=20), (10, 20));
        assert_eq!(Clock::new(100_000).place(1, u64::MAX, 10..=20), (10, 20));
    }
}
