//! Released names that have been replaced.

use std::ops::Range;

use pmu_core::chip::Arch;

use crate::pm4::Job;

// A type alias cannot stand for the constructor of a unit struct.
#[deprecated(note = "use `Disconnected`")]
#[doc(hidden)]
pub use crate::link::Disconnected as Dismissed;

impl Job {
    #[deprecated(note = "use `checked`")]
    #[doc(hidden)]
    pub fn new(arch: Arch, results: Range<u64>, dwords: Vec<u32>) -> Result<Self, String> {
        Self::checked(arch, results, dwords).map_err(|error| error.to_string())
    }
}
