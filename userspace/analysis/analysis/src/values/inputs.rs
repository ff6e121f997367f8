//! Chooses the counts of a tally from which a formula is computed.
//!
//! The inputs of a formula should be of the same work. So they are taken from one pass where that
//! is possible, and counts of dispatches are taken only from the dispatches that have them all.

use std::collections::BTreeSet;

use gpmu_metrics::{Formula, InputCount, Qualified, Quality, Reason, Status};

use crate::tally::{Cohort, CohortId, Counted, Tally};

/// The amount for each input of a formula, all from the first pass that has them all, or else each
/// from its first pass. The list ends before the first input that the tally lacks.
pub(super) fn find_inputs<'a>(tally: &'a Tally, formula: &Formula) -> Vec<Counted<'a>> {
    let common_pass = first_common_pass(tally, formula);
    let is_usable = |counted: &Counted<'_>| common_pass.is_none_or(|pass| pass == counted.pass);
    formula
        .inputs()
        .iter()
        .map_while(|input| tally.amounts_of(&input.name).find(is_usable))
        .collect()
}

fn first_common_pass(tally: &Tally, formula: &Formula) -> Option<u32> {
    let mut common: Option<BTreeSet<u32>> = None;
    for input in formula.inputs() {
        let passes = tally.amounts_of(&input.name).map(|counted| counted.pass);
        let mut passes: BTreeSet<u32> = passes.collect();
        if let Some(common) = &common {
            passes.retain(|pass| common.contains(pass));
        }
        common = Some(passes);
    }
    common?.first().copied()
}

/// The dispatches of a tally that have everything that a formula needs.
pub(super) struct MatchedDispatches {
    /// The cohorts of those dispatches.
    cohorts: Vec<CohortId>,
    /// The size of those cohorts together.
    matched: Cohort,
    /// The size of all the tally's cohorts together.
    all: Cohort,
    /// The number of dispatches that the counts should stand for.
    wanted_dispatches: f64,
    /// The status that the matching gives to every input.
    status: Status,
}

impl MatchedDispatches {
    /// Matches the dispatches for counts that stand for `calls` mean calls. There is nothing to
    /// match unless every input was counted for each dispatch.
    pub(super) fn new(
        tally: &Tally,
        formula: &Formula,
        inputs: &[Counted<'_>],
        calls: f64,
    ) -> Option<Self> {
        if inputs.is_empty() || inputs.iter().any(|input| input.amount.dispatches.is_none()) {
            return None;
        }
        let needs_time = formula.constants().contains("duration_s");
        let mut cohorts = Vec::new();
        let mut matched = Cohort::default();
        let mut all = Cohort::default();
        for (id, cohort) in tally.cohorts.iter() {
            all.add(cohort);
            let has_counter = |input: &Counted<'_>| input.amount.sum_of_cohort(id).is_some();
            let lacks_time = needs_time && cohort.timed_dispatches == 0;
            if !lacks_time && inputs.iter().all(has_counter) {
                cohorts.push(id);
                matched.add(cohort);
            }
        }
        Some(Self {
            cohorts,
            matched,
            all,
            wanted_dispatches: tally.dispatches as f64 * calls / tally.call_divisor() as f64,
            status: status_of_match(tally, matched, all, needs_time),
        })
    }

    /// Replaces an input's count and duration by those of the matched dispatches. If no dispatch
    /// matched, the input keeps the count of its own dispatches.
    pub(super) fn apply(&self, input: Counted<'_>, count: &mut InputCount) {
        count.duration_s = self.duration_s();

        // The match tells better than the input alone which dispatches were used, but it must not
        // hide that the input is suspect.
        let input_is_suspect = count.values.quality() >= Quality::Suspect;
        let status = if input_is_suspect || self.status == Status::Measured {
            count.values.status().clone()
        } else {
            self.status.clone()
        };
        if self.matched.dispatches > 0 {
            count.values = Qualified::new(self.scaled_sum(input).into(), status);
        } else if let Some(values) = count.values.value() {
            count.values = Qualified::new(values.clone(), status);
        }
    }

    /// An input's count over the matched dispatches, scaled to the wanted number of them.
    fn scaled_sum(&self, input: Counted<'_>) -> f64 {
        let cohorts = self.cohorts.iter();
        let sum: f64 = cohorts
            .filter_map(|&id| input.amount.sum_of_cohort(id))
            .sum();
        sum / self.matched.dispatches as f64 * self.wanted_dispatches
    }

    /// The time of the wanted dispatches, from the matched ones if any of those has a time.
    fn duration_s(&self) -> Option<f64> {
        let cohort = if self.matched.timed_dispatches > 0 {
            self.matched
        } else {
            self.all
        };
        if cohort.time_ns <= 0.0 {
            return None;
        }
        let mean_s = cohort.time_ns / 1e9 / cohort.timed_dispatches as f64;
        Some(mean_s * self.wanted_dispatches)
    }
}

fn status_of_match(tally: &Tally, matched: Cohort, all: Cohort, needs_time: bool) -> Status {
    let counted = matched.dispatches;
    let total = all.dispatches;
    if counted == total {
        Status::Measured
    } else if counted == 0 && tally.cohorts.has_several_shapes() {
        Status::Suspect(Reason::InputsFromDissimilarDispatches)
    } else if counted == 0 {
        Status::Scaled(Reason::InputsFromSimilarDispatches)
    } else if needs_time && all.timed_dispatches < total {
        Status::Scaled(Reason::SomeTimedDispatches { counted, total })
    } else {
        Status::Scaled(Reason::SomeDispatches { counted, total })
    }
}
