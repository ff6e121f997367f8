//! Converts the GPU's timestamps to the CPU's monotonic clock.
//!
//! A job can wait behind other work, and the agent can be kept from seeing its end, so the CPU
//! knows only that the job ran between those two moments. The GPU's timestamps give the true
//! lengths of intervals and gaps. The CPU's two times keep the timestamps in place, and stand in
//! for them if they make no sense.
//!
//! Suppose that a job is submitted at 15 ms and seen to be done at 31.1 ms, and that the GPU's
//! clock reads 26.00 ms and 26.02 ms inside it. The offset from the GPU's clock to the CPU's must
//! then lie between 15 - 26.00 = -11 ms and 31.1 - 26.02 = 5.08 ms. If the offset so far is 5.05
//! ms, it fits and is kept, so the job ran from 31.05 ms to 31.07 ms.
//!
//! Any change of the offset makes one interval, and every rate in it, wrong by as much. So a
//! session begins with a few short jobs, and takes the highest of their lower bounds. After that an
//! offset that is too low is raised only slowly.

pub(crate) const NS_PER_US: u64 = 1000;
pub(crate) const NS_PER_MS: u64 = 1_000_000;

/// The offset rises by at most this fraction of an interval. That is ten times the drift between
/// two ordinary crystals.
const SLEW_DIVISOR: i128 = 1000;
/// An offset that is too low by more than this is corrected at once, since polls would seem late.
const MAX_ERROR_NS: i128 = 10_000_000;

/// The first and the last timestamp of a job, on the GPU's clock. They are equal if it has one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuSpan {
    pub(crate) first_ticks: u64,
    pub(crate) last_ticks: u64,
}

/// A stretch of time on the CPU's monotonic clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CpuSpan {
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
}

/// What is known of how one GPU's clock relates to the CPU's.
pub(crate) struct GpuClock {
    /// The rate of the GPU's clock, or 0 if the driver does not say.
    ticks_per_ms: u32,
    /// The CPU's time less the GPU's, once a job has shown it.
    offset_ns: Option<i128>,
    /// The last timestamp of the previous job.
    previous_ticks: u64,
}

impl GpuClock {
    pub(crate) fn new(khz: u32) -> Self {
        Self {
            ticks_per_ms: khz,
            offset_ns: None,
            previous_ticks: 0,
        }
    }

    /// Learns from a job that was submitted at `submitted_ns`, and has read the clock as `ticks`.
    pub(crate) fn calibrate(&mut self, ticks: u64, submitted_ns: u64) {
        if self.ticks_per_ms != 0 && ticks > self.previous_ticks {
            let min_offset_ns = i128::from(submitted_ns) - self.ticks_to_ns(ticks);
            self.offset_ns = self.offset_ns.max(Some(min_offset_ns));
            self.previous_ticks = ticks;
        }
    }

    /// Returns the CPU's times of a job's timestamps. `window` reaches from the job's submission to
    /// its completion, and is itself the answer if the timestamps are of no use.
    pub(crate) fn convert(&mut self, timestamps: GpuSpan, window: CpuSpan) -> CpuSpan {
        let previous_ticks = std::mem::replace(&mut self.previous_ticks, timestamps.last_ticks);
        let is_advancing = previous_ticks < timestamps.first_ticks
            && timestamps.first_ticks <= timestamps.last_ticks;
        if self.ticks_per_ms == 0 || !is_advancing {
            return window;
        }

        let first_ns = self.ticks_to_ns(timestamps.first_ticks);
        let last_ns = self.ticks_to_ns(timestamps.last_ticks);
        let min_offset_ns = i128::from(window.start_ns) - first_ns;
        let max_offset_ns = i128::from(window.end_ns) - last_ns;
        if min_offset_ns > max_offset_ns {
            // By its timestamps the job took longer than the CPU waited for it.
            return window;
        }

        let max_step_ns = (first_ns - self.ticks_to_ns(previous_ticks)) / SLEW_DIVISOR;
        let offset_ns = match self.offset_ns {
            Some(offset_ns) if offset_ns >= min_offset_ns => offset_ns.min(max_offset_ns),
            Some(offset_ns) if min_offset_ns - offset_ns <= MAX_ERROR_NS => {
                min_offset_ns.min(offset_ns + max_step_ns)
            }
            _ => min_offset_ns,
        };
        self.offset_ns = Some(offset_ns);
        CpuSpan {
            start_ns: (first_ns + offset_ns) as u64,
            end_ns: (last_ns + offset_ns) as u64,
        }
    }

    fn ticks_to_ns(&self, ticks: u64) -> i128 {
        i128::from(ticks) * i128::from(NS_PER_MS) / i128::from(self.ticks_per_ms)
    }
}

#[cfg(test)]
mod tests {
    use super::{CpuSpan, GpuClock, GpuSpan};

    const KHZ: u32 = 100_000;

    fn ticks(first_ticks: u64, last_ticks: u64) -> GpuSpan {
        GpuSpan {
            first_ticks,
            last_ticks,
        }
    }

    fn ns(start_ns: u64, end_ns: u64) -> CpuSpan {
        CpuSpan { start_ns, end_ns }
    }

    #[test]
    fn a_job_that_queued_does_not_stretch_its_gap() {
        let mut clock = GpuClock::new(KHZ);
        let first_job = clock.convert(ticks(100, 100), ns(5_000_000, 5_050_000));
        assert_eq!(first_job, ns(5_000_000, 5_000_000));

        // The second job ran for 20 us at the end of a wait of 16 ms.
        let second_job = clock.convert(ticks(2_600_100, 2_602_100), ns(15_000_000, 31_100_000));
        assert_eq!(second_job, ns(31_000_000, 31_020_000));
    }

    #[test]
    fn an_interval_keeps_its_length_however_late_jobs_start_or_are_seen() {
        // The GPU's clock is 1 s behind. The better of two first jobs started 2 ms late.
        let mut clock = GpuClock::new(KHZ);
        clock.calibrate(900_000, 1_000_000_000);
        clock.calibrate(1_200_000, 1_010_000_000);

        let seen_late = clock.convert(
            ticks(2_200_000, 2_200_000),
            ns(1_020_000_000, 1_029_000_000),
        );
        let prompt = clock.convert(
            ticks(3_200_000, 3_200_000),
            ns(1_032_000_000, 1_032_100_000),
        );

        assert_eq!(seen_late.end_ns, 1_020_000_000);
        assert_eq!(prompt.end_ns - seen_late.end_ns, 10_010_000);
    }

    #[test]
    fn useless_timestamps_give_the_whole_window() {
        let window = ns(10, 20);
        assert_eq!(GpuClock::new(0).convert(ticks(1, 2), window), window);
        assert_eq!(GpuClock::new(KHZ).convert(ticks(0, 0), window), window);
        assert_eq!(
            GpuClock::new(KHZ).convert(ticks(1, u64::MAX), window),
            window
        );
    }
}
