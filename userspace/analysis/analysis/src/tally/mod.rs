//! Attributes the counts and the energy of a profile to its kernels, scopes or GPUs.
//!
//! [`tallies`] gives a [`Tally`] for each of those *owners*. A profiler's counts are already for
//! single dispatches, and only need adding up. A recording's counts are for the whole GPU, poll by
//! poll, and each poll is divided among the owners that ran in it. To read the counters and metrics
//! of a tally, use an [`Evaluator`](crate::values::Evaluator).

mod amount;
mod build;
mod cohorts;
mod notes;
mod shares;
mod totals;

pub use self::amount::Amount;
#[doc(hidden)]
#[deprecated(note = "use `TallyBy`")]
pub use self::build::TallyBy as By;
pub use self::build::{NO_KERNEL, TallyBy, dispatch_tallies, tallies};
pub(crate) use self::cohorts::{Cohort, CohortId};
pub use self::totals::Tally;
pub(crate) use self::totals::{Counted, Scale};
pub use crate::system::ENERGY;
