//! What the collector needs of whatever owns the counters.

use gpmu_metrics::Coverage;
use pmu_core::cause::Cause;
use pmu_core::format::Encoding;
use pmu_core::protocol::{Device, FullStatus, PmuName, Status};

use crate::error::Error;

/// A GPU or partition that can be counted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pmu {
    /// The name of the PMU in perf.
    pub name: PmuName,
    /// The identity and topology of the GPU.
    pub device: Device,
}

/// perf's `time_enabled` and `time_running` of a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// How long the group has been enabled.
    pub enabled_ns: u64,
    /// How much of that time its counts cover.
    pub running_ns: u64,
}

impl Times {
    /// The time that the counts do not cover.
    pub fn lost_ns(self) -> u64 {
        self.enabled_ns.saturating_sub(self.running_ns)
    }

    /// The fraction of the time that the counts cover, from 0 to 1.
    pub fn fraction(self) -> f64 {
        (self.running_ns as f64 / self.enabled_ns.max(1) as f64).min(1.0)
    }

    pub(crate) fn coverage(self) -> Coverage {
        Coverage::exact(self.running_ns, self.enabled_ns)
    }
}

/// An open group of events, which are counted together. Dropping it closes them.
pub trait Group: Send {
    /// Starts counting.
    fn enable(&self) -> Result<(), Error>;

    /// Returns the times of the group, and the total of each event since it was enabled.
    fn read(&self) -> Result<(Times, Vec<u64>), Error>;
}

/// The owner of the counters.
pub trait Source: Send + Sync {
    /// The GPUs, in order.
    fn pmus(&self) -> &[Pmu];

    /// How counting on a GPU is going.
    fn status(&self, pmu: PmuName) -> Result<Status, Error>;

    /// Returns the status of a PMU, together with what a [`Status`] has no field for.
    fn full_status(&self, pmu: PmuName) -> Result<FullStatus, Error> {
        Ok(self.status(pmu)?.into())
    }

    /// Opens a group, disabled. A `pinned` group keeps its slots while others are multiplexed.
    fn open(
        &self,
        pmu: PmuName,
        events: &[Encoding],
        pinned: bool,
    ) -> Result<Box<dyn Group>, Error>;

    /// Asks for a poll at once, and waits until the counts hold all that has happened on the GPU.
    /// Returns the cause if they cannot.
    fn flush(&self, pmu: PmuName) -> Result<Option<Cause>, Error>;
}
