//! Comparing captures: which of their kernels or runs are paired, and what counts as a regression.

mod gate;
mod kernels;
mod metrics;
mod traces;

pub use gpmu_analysis::diff::{DEFAULT_THRESHOLD_PERCENT, Settings};

pub use self::gate::{Criteria, Gate, Headline, Judgement, Outcome};
pub use self::kernels::KernelComparison;
pub use self::traces::{CycleChange, Pairing, TraceComparison, both_have_traces};
