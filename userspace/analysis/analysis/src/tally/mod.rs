//! Attributes the counts and the energy of a profile to its kernels, scopes or GPUs.
//!
//! [`tallies`] gives a [`Tally`] for each of those *owners*. A profiler's counts are already for
//! single dispatches, and only need adding up. A recording's counts are for the whole GPU, poll by
//! poll, and each poll is divided among the owners that ran in it. To read the counters and metrics
//! of a tally, use an [`Evaluator`](crate::values::Evaluator).

mod amount;
mod build;
mod cohorts;
mod divide;
mod notes;
mod owners;
mod polled;
mod shares;
mod totals;

pub use self::amount::Amount;
pub use self::build::{chosen_tallies, dispatch_tallies, first_names, group_tallies, tallies};
pub(crate) use self::cohorts::{Cohort, CohortId};
#[doc(hidden)]
#[deprecated(note = "use `TallyBy`")]
pub use self::owners::TallyBy as By;
pub use self::owners::{Grouping, NO_KERNEL, TallyBy};
pub use self::totals::Tally;
pub(crate) use self::totals::{Counted, Scale};
pub use crate::system::ENERGY;
