//! The rule for a count that covers only a part of the time that it should stand for.

use super::qualified::{Qualified, Status};
use super::reason::Reason;

/// Apportioned times that differ by less than this fraction differ only by rounding.
const ROUNDING: f64 = 1e-9;
/// A gap below this fraction of an apportioned time is scaled away, but is not worth a mention.
const NEGLIGIBLE_GAP: f64 = 1e-3;

/// How much of the wanted time a count covers.
///
/// | Counted | Status | The count is multiplied by |
/// |---|---|---|
/// | None of the time | `unavailable` | |
/// | A part of it | `scaled` | wanted / counted, as in perf |
/// | All of it | `measured` | 1 |
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coverage {
    counted_ns: f64,
    wanted_ns: f64,
    /// The largest gap, as a fraction of the wanted time, that leaves a count `measured`.
    tolerance: f64,
}

impl Coverage {
    /// The coverage of times that are exact, as perf's running and enabled times are.
    ///
    /// Any gap makes the count `scaled`. A count that covers more than the wanted time, as that of
    /// a window that ran over does, is scaled down and stays `measured`.
    pub fn exact(counted_ns: u64, wanted_ns: u64) -> Self {
        Self {
            counted_ns: counted_ns as f64,
            wanted_ns: wanted_ns as f64,
            tolerance: 0.0,
        }
    }

    /// The coverage of times that are sums of shares of polls, as a kernel's are in a recording.
    ///
    /// A gap of up to 0.1% leaves the count `measured`, and the count is never scaled down.
    pub fn apportioned(counted_ns: f64, wanted_ns: f64) -> Self {
        let has_gap = counted_ns < (1.0 - ROUNDING) * wanted_ns;
        Self {
            counted_ns,
            wanted_ns: if has_gap { wanted_ns } else { counted_ns },
            tolerance: NEGLIGIBLE_GAP,
        }
    }

    /// The factor that makes the count stand for the wanted time, or 1 if nothing was counted.
    pub fn factor(self) -> f64 {
        if self.counted_ns > 0.0 {
            self.wanted_ns / self.counted_ns
        } else {
            1.0
        }
    }

    /// The status of the scaled count. `reason` is asked why time was lost only if some was.
    pub fn status(self, reason: impl FnOnce() -> Reason) -> Status {
        if self.counted_ns <= 0.0 {
            Status::Unavailable(reason())
        } else if self.counted_ns < (1.0 - self.tolerance) * self.wanted_ns {
            Status::Scaled(reason())
        } else {
            Status::Measured
        }
    }

    /// The [factor](Self::factor) with the [status](Self::status).
    pub fn scale(self, reason: impl FnOnce() -> Reason) -> Qualified {
        Qualified::new(self.factor(), self.status(reason))
    }
}
