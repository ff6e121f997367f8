//! How a worker talks to whoever keeps the events of its GPU.

use pmu_core::protocol::{Device, Generation, Update, Work};

/// The other side of a [`Link`] has gone, and the worker should end.
#[derive(Clone, Copy, Debug)]
pub struct Disconnected;

/// A worker's connection to the state of its GPU's PMU, in the module or in this process.
pub trait Link {
    /// Waits until a plan or a flush that is newer than `seen` is requested, or until the monotonic
    /// clock reaches `deadline_ns`. Returns the current plan in either case.
    fn wait(&self, seen: Generation, deadline_ns: u64) -> Result<Work, Disconnected>;

    /// Returns the longest time between two polls, if the other side asks for each poll when it is
    /// due. Otherwise the worker keeps its own pace.
    fn longest_poll_ns(&self) -> Option<u64> {
        None
    }

    /// Says that the GPU has been replaced or partitioned anew, and returns whether the other side
    /// goes on with the new `device`. It can do so only while no event is open.
    fn replace_device(&self, _device: &Device) -> bool {
        false
    }

    /// Delivers counts, a start or a fault. The other side logs any update that it rejects.
    fn send(&self, update: Update<'_>);

    /// Writes a line for the operator.
    fn log(&self, line: &str);
}
