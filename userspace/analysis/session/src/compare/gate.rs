//! What makes a comparison fail, and the answer that it gives.

use gpmu_analysis::diff::Settings;

use crate::table::{Cell, Column, Detail, Table, Trend, Unit};

/// The kinds of change that are a regression. The default is only a slower kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gate {
    /// The whole run is slower.
    pub total: bool,
    /// A call of a kernel is slower.
    pub kernel: bool,
    /// A kernel of the baseline is gone, or cannot be compared.
    pub missing: bool,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            total: false,
            kernel: true,
            missing: false,
        }
    }
}

/// All that the user says about how to judge a comparison.
#[derive(Clone, Debug, Default)]
pub struct Criteria {
    /// The thresholds, and how kernels are paired.
    pub settings: Settings,
    /// What fails the comparison.
    pub gate: Gate,
    /// Lists of metrics that fail it too if they get worse, as `-m` takes them. An item may end in
    /// `:higher` or `:lower`, to say which is better.
    pub metrics: Vec<String>,
}

impl Criteria {
    /// Returns the default criteria, with another threshold.
    pub fn with_threshold(percent: f64) -> Self {
        let mut criteria = Self::default();
        criteria.settings.threshold_percent = percent;
        criteria
    }
}

/// The answer of a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing that is gated got worse.
    Pass,
    /// Something that is gated got worse.
    Regression,
    /// Nothing got worse, but something that is gated could not be compared at all.
    Undecided,
}

/// The one change that a comparison opens with.
#[derive(Clone, Debug)]
pub struct Headline {
    /// The change as a sentence, which calls the baseline A and the other capture B.
    pub text: String,
    /// Which way the change goes, unless it is too small to count.
    pub trend: Option<Trend>,
}

/// The reasons for an [`Outcome`], each as a clause.
#[derive(Clone, Debug, Default)]
pub struct Judgement {
    /// What got worse, and is gated.
    pub regressions: Vec<String>,
    /// What is gated, and could not be compared.
    pub obstacles: Vec<String>,
    /// What got worse, and is not gated.
    pub remarks: Vec<String>,
}

impl Judgement {
    /// Returns the answer.
    pub fn outcome(&self) -> Outcome {
        if !self.regressions.is_empty() {
            Outcome::Regression
        } else if !self.obstacles.is_empty() {
            Outcome::Undecided
        } else {
            Outcome::Pass
        }
    }

    /// Returns whether there is a regression, unless that is undecided.
    pub fn is_regression(&self) -> Option<bool> {
        match self.outcome() {
            Outcome::Undecided => None,
            outcome => Some(outcome == Outcome::Regression),
        }
    }

    /// Lists a change as a regression if it is gated, and otherwise with the gate that it lacks.
    pub(super) fn add(&mut self, is_gated: bool, gate: &str, clause: String) {
        if is_gated {
            self.regressions.push(clause);
        } else {
            self.remarks
                .push(format!("{clause}, which only '--gate {gate}' fails"));
        }
    }
}

/// Gives each row a value that is about the whole comparison. People get it in another form.
pub(super) fn append_for_programs(table: &mut Table, name: &str, value: impl Into<Cell>) {
    let mut column = Column::new(name, Unit::Number);
    column.detail(Detail::Hidden);
    table.append_constant(column, value);
}
