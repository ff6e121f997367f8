//! The part of a report that says where the time of a run went.

use gpmu_profile::Api;

use crate::breakdown::Breakdown;
use crate::groups::{GroupTimes, OperatorTimes, family_times, operator_times};
use crate::schedule::Schedule;
use crate::steps::{StepSummary, Steps, step_summaries};

/// Where the time of a run went, by GPU, family, operator and step.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunTimes {
    /// The parts of each GPU's time, and its gaps.
    pub breakdown: Breakdown,
    /// Each family of kernels.
    pub families: Vec<GroupTimes>,
    /// The operators with the most time, if any were traced.
    pub operators: Vec<OperatorTimes>,
    /// The steps of each GPU that has several.
    pub steps: Vec<StepSummary>,
}

impl RunTimes {
    /// Works it out, with at most `top` operators and gaps.
    pub fn new(schedule: &Schedule<'_>, steps: &Steps, top: usize) -> Self {
        let mut operators = Vec::new();
        let mut functions = schedule.profile.functions.iter();
        if functions.any(|function| function.api == Api::Operator) {
            operators = operator_times(schedule);
            operators.truncate(top);
        }
        let breakdown = Breakdown::new(schedule, top);
        let mut summaries = Vec::new();
        if breakdown.has_true_gaps() {
            summaries = step_summaries(schedule, steps);
        }
        Self {
            breakdown,
            families: family_times(schedule),
            operators,
            steps: summaries,
        }
    }
}
