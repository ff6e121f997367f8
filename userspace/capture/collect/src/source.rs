//! What the collector needs of whatever owns the counters.

use pmu_core::cause::Cause;
use pmu_core::format::Encoding;
use pmu_core::protocol::{Device, PmuName, Status};

use crate::Error;

/// A GPU or partition that can be counted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pmu {
    /// Its name in perf.
    pub name: PmuName,
    /// Its identity and shape.
    pub device: Device,
}

/// perf's two clocks for a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// How long it has been wanted.
    pub enabled_ns: u64,
    /// How much of that its counts cover.
    pub running_ns: u64,
}

impl Times {
    /// The time that the counts do not cover.
    pub fn lost_ns(self) -> u64 {
        self.enabled_ns.saturating_sub(self.running_ns)
    }

    /// The part of the time that they cover, from 0 to 1.
    pub fn fraction(self) -> f64 {
        (self.running_ns as f64 / self.enabled_ns.max(1) as f64).min(1.0)
    }
}

/// Events that are counted together. Dropping it closes them.
pub trait Group: Send {
    /// Starts counting.
    fn enable(&self) -> Result<(), Error>;

    /// The times, and a count for each event.
    fn read(&self) -> Result<(Times, Vec<u64>), Error>;
}

/// The owner of the counters.
pub trait Source: Send + Sync {
    /// The GPUs, in order.
    fn pmus(&self) -> &[Pmu];

    /// How counting on a GPU is going.
    fn status(&self, pmu: PmuName) -> Result<Status, Error>;

    /// Opens a group, disabled. A `pinned` one keeps its slots when others take turns.
    fn open(
        &self,
        pmu: PmuName,
        events: &[Encoding],
        pinned: bool,
    ) -> Result<Box<dyn Group>, Error>;

    /// Waits until all that has happened on a GPU is in the counts, or says why it cannot be.
    fn flush(&self, pmu: PmuName) -> Result<Option<Cause>, Error>;
}
