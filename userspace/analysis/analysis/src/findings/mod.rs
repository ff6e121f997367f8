//! Findings: what is worth doing something about, with the evidence and a next step.
//!
//! Each rule has a threshold, which decides whether there is a finding, and a *gain*: the most that
//! the kernel's time could fall if the cause were gone altogether. A finding's *weight* is that
//! gain as a share of the whole capture, and findings are ranked by it. Gains are upper bounds, and
//! do not add up. `docs/findings.md` lists the thresholds and the gains, and has to change with
//! them.

mod evidence;
mod finding;
mod grid;
mod kernel;
mod limits;
mod loads;
mod origin;
mod profile;
mod run;
mod whole;

pub(crate) use self::evidence::Evidence;
pub use self::evidence::Figure;
pub use self::finding::{Diagnosis, Finding, Site};
pub(crate) use self::finding::{merge_repeats, rank};
pub(crate) use self::grid::{SMALL_GRID_ADVICE, SMALL_GRID_TITLE, grid_losses};
pub(crate) use self::kernel::{
    MIN_GAIN_PERCENT, MIN_TIME_PERCENT, is_saving_within_reach, kernel_findings, mix_finding,
};
pub(crate) use self::limits::names_the_limit;
pub(crate) use self::origin::Origin;
pub(crate) use self::profile::profile_findings;
pub(crate) use self::whole::Whole;
