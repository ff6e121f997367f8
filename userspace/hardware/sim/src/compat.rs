//! Released names that have been replaced.

use crate::{CounterBanks, Fault, Machine, SimError};

#[deprecated(note = "use `CounterBanks`")]
#[doc(hidden)]
pub type Board = CounterBanks;

#[deprecated(note = "use `Fault`")]
#[doc(hidden)]
pub type Mishap = Fault;

impl Machine {
    #[deprecated(note = "use `inject`")]
    #[doc(hidden)]
    pub fn suffer(&self, index: usize, fault: Fault, duration_ns: u64) -> Result<(), SimError> {
        self.inject(index, fault, duration_ns)
    }
}
