//! Released names that have been replaced.

use crate::{CounterBanks, Fault, Machine, Origin, SimError, Workload};

#[deprecated(note = "use `CounterBanks`")]
#[doc(hidden)]
pub type Board = CounterBanks;

// A type alias cannot stand for an enum in `use Mishap::Stall`.
#[deprecated(note = "use `Fault`")]
#[doc(hidden)]
pub use crate::fault::Fault as Mishap;

impl CounterBanks {
    #[deprecated(note = "use `launch`")]
    #[doc(hidden)]
    pub fn start(
        &mut self,
        workload: &Workload,
        now_ns: u64,
        on_profiling_queue: bool,
    ) -> Result<u64, String> {
        let origin = if on_profiling_queue {
            Origin::ProfilingQueue
        } else {
            Origin::OtherProcess
        };
        self.launch(workload, now_ns, origin)
            .map_err(|error| error.to_string())
    }
}

impl Machine {
    #[deprecated(note = "use `inject`")]
    #[doc(hidden)]
    pub fn suffer(&self, index: usize, fault: Fault, duration_ns: u64) -> Result<(), SimError> {
        self.inject(index, fault, duration_ns)
    }
}
