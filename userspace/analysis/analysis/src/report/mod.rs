//! The report: every analysis of a profile, in one structure.

mod balance;
mod coverage;
mod default_values;
mod detailed;
mod roofline;
mod run_times;
mod sections;
mod verdict;

pub use self::balance::EngineBalance;
pub use self::default_values::{default_qualified_values, default_values};
pub use self::detailed::DetailedReport;
pub use self::roofline::Roofline;
pub use self::run_times::RunTimes;
pub use self::sections::{KernelRow, Report};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Engines, Kernel, ReportSummary as Summary, usual_values};
pub use crate::summary::ProfileSummary;
