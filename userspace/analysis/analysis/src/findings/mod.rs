//! Findings: what is worth doing something about, with the evidence and a next step.
//!
//! Each rule has a threshold, which decides whether there is a finding, and a *severity* from 0 to
//! 1, which says how much of the time the fault could cost. A finding's weight is its severity
//! times the share of the time that it concerns. The thresholds and severities are rules of thumb.
//! `docs/analysis.md` lists the thresholds, and has to change with them.

mod finding;
mod kernel;
mod profile;

pub use self::finding::Finding;
pub(crate) use self::finding::rank;
pub(crate) use self::kernel::{kernel_findings, names_the_limit};
pub(crate) use self::profile::profile_findings;
