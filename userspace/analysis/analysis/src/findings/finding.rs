//! The row of one finding.

use serde::Serialize;

/// Something to act on: a row of the findings of `gpmu report`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    /// The kind of the finding, such as `memory-bound`.
    pub kind: &'static str,
    /// The name of the kernel, if the finding concerns one.
    pub kernel: Option<String>,
    /// What was found, in one sentence.
    pub title: String,
    /// The numbers that show it.
    pub evidence: String,
    /// What to do about it.
    pub next_step: String,
    /// The percentage of the time that the finding concerns, times a severity from 0 to 1. Findings
    /// are ranked by this weight.
    pub weight_percent: f64,
    /// For a thread trace, the number of the run and the index of the instruction in it.
    pub instruction: Option<(u32, u32)>,
}

impl Finding {
    /// A finding that concerns all of the time. A severity above 1 counts as 1.
    pub(crate) fn new(
        kind: &'static str,
        severity: f64,
        title: impl Into<String>,
        evidence: String,
        next_step: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            kernel: None,
            title: title.into(),
            evidence,
            next_step: next_step.into(),
            weight_percent: 100.0 * severity.min(1.0),
            instruction: None,
        }
    }
}

/// Sorts findings so that the weightiest comes first.
pub(crate) fn rank(findings: &mut [Finding]) {
    findings.sort_by(|a, b| b.weight_percent.total_cmp(&a.weight_percent));
}
