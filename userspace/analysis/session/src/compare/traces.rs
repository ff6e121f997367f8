//! Compares two thread traces, instruction by instruction.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use gpmu_analysis::trace::diff::{ClassChange, InstructionChange};
use gpmu_analysis::trace::summary::{self, RunSummary};
use gpmu_analysis::trace::{self, TraceAnalysis};
use gpmu_code::name;
use gpmu_text::thousands;

use super::gate::{Criteria, Headline, Judgement, append_for_programs};
use crate::columns;
use crate::error::Error;
use crate::run::TraceRun;
use crate::session::Session;
use crate::table::{Table, TableId, Trend};

/// Returns whether two captures are compared by instruction, unless the user asks for kernels.
pub fn both_have_traces(baseline: &Session, other: &Session) -> bool {
    !baseline.runs().is_empty() && !other.runs().is_empty()
}

/// How the two runs of a [`TraceComparison`] came to be paired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// The runs have the same kernels.
    SameKernels,
    /// The kernels differ, but each capture has only this run. A kernel may have been renamed.
    OnlyRuns,
    /// No run of the baseline has the other run's kernels, so its largest was taken. The two may
    /// have nothing to do with each other, and are never called a regression.
    Unrelated,
}

/// The cycles of a whole run in both captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CycleChange {
    /// The cycles of the baseline's run.
    pub before: u64,
    /// The cycles of the other run.
    pub after: u64,
}

impl CycleChange {
    /// Returns the change in percent. Slower is positive.
    pub fn percent(self) -> f64 {
        100.0 * (self.after as f64 / self.before.max(1) as f64 - 1.0)
    }

    /// Returns the change as a clause.
    pub fn in_words(self) -> String {
        format!(
            "the run took {} cycles, and now {} ({:+.1}%)",
            thousands(self.before),
            thousands(self.after),
            self.percent()
        )
    }
}

/// One run of each of two thread-trace captures, instruction by instruction.
#[derive(Clone, Debug)]
pub struct TraceComparison {
    /// The baseline's run.
    pub before: RunSummary,
    /// The other capture's run.
    pub after: RunSummary,
    /// How these two runs came to be paired.
    pub pairing: Pairing,
    /// Each instruction of either run, ranked by the change in its stall.
    pub changes: Vec<InstructionChange>,
    /// Each class of instructions of either run, ranked by the change in its latency.
    pub classes: Vec<ClassChange>,
}

impl TraceComparison {
    /// Compares a run of `other` with the run of the baseline that has the same kernels.
    ///
    /// `chosen` is a run of `other`, and defaults to its largest. Of the baseline's runs with the
    /// same kernels the largest is taken, except that a chosen run prefers its own number.
    pub fn new(
        baseline: &Session,
        other: &Session,
        chosen: Option<&TraceRun>,
    ) -> Result<Self, Error> {
        let after = match chosen {
            Some(run) => run.events(),
            None => other.default_run()?.events(),
        };
        let after_summary = summary::summary(&after);
        let preferred_number = chosen.map(TraceRun::number);
        let partner = find_partner(baseline, &after_summary, preferred_number)?;

        // Line 0 stands for the instructions whose address is not known.
        if partner.analysis.lines.len() <= 1 || after.lines.len() <= 1 {
            return Err(Error::NoInstructions);
        }
        let pairing = if partner.has_same_kernels {
            Pairing::SameKernels
        } else if baseline.runs().len() == 1 && other.runs().len() == 1 {
            Pairing::OnlyRuns
        } else {
            Pairing::Unrelated
        };
        let mut changes = trace::diff::instructions(&partner.analysis, &after);
        trace::diff::rank(&mut changes);
        Ok(Self {
            before: summary::summary(&partner.analysis),
            after: after_summary,
            pairing,
            changes,
            classes: trace::diff::classes(&partner.analysis, &after),
        })
    }

    /// Returns a row for each instruction. Its link is to the other capture's run.
    pub fn table(&self) -> Table {
        columns::changes::instructions()
            .table(TableId::InstructionChanges, &self.changes)
            .titled("Instructions, by the change in their stall; cycles for each wave")
    }

    /// Returns a row for each class of instructions.
    pub fn classes_table(&self) -> Table {
        columns::changes::classes()
            .table(TableId::ClassChanges, &self.classes)
            .titled("Classes, by the change in their latency; cycles for each wave")
    }

    /// Returns a row for each of the two runs, the baseline's first.
    pub fn runs_table(&self) -> Table {
        let mut schema = columns::waves::runs();
        // The two runs are in different captures, so their numbers lead nowhere.
        schema.link(|_| None);
        let table = schema.table(TableId::Runs, [&self.before, &self.after]);
        table.titled("Runs")
    }

    /// Returns the cycles of both runs, if both are known.
    pub fn cycles(&self) -> Option<CycleChange> {
        Some(CycleChange {
            before: self.before.cycles?,
            after: self.after.cycles?,
        })
    }

    /// Returns the change in the run's cycles as a sentence, unless the runs are unrelated.
    pub fn headline(&self, threshold_percent: f64) -> Option<Headline> {
        if self.pairing == Pairing::Unrelated {
            return None;
        }
        let cycles = self.cycles()?;
        let percent = cycles.percent();
        let (trend, judgement) = if percent > threshold_percent {
            (Some(Trend::Worse), "so B is slower")
        } else if percent < -threshold_percent {
            (Some(Trend::Better), "so B is faster")
        } else {
            (None, "which counts as the same")
        };
        let text = format!(
            "The traced run takes {} cycles in B and {} in A ({percent:+.1}%), {judgement}.",
            thousands(cycles.after),
            thousands(cycles.before)
        );
        Some(Headline { text, trend })
    }

    /// Says whether the run got slower, or is not of the baseline's kernels, and whether that fails
    /// the gate. A trace has one kernel or few, so its cycles are both theirs and its total.
    pub fn judge(&self, criteria: &Criteria) -> Judgement {
        let gate = criteria.gate;
        let mut judgement = Judgement::default();
        if self.pairing != Pairing::SameKernels && gate.missing {
            judgement.regressions.push(format!(
                "the traces are of different kernels: {} no longer runs, and {} does",
                kernel_list(&self.before),
                kernel_list(&self.after)
            ));
        }
        if self.pairing == Pairing::Unrelated {
            return judgement;
        }
        let cycles = self.cycles();
        let threshold_percent = criteria.settings.threshold_percent;
        if let Some(cycles) = cycles.filter(|cycles| cycles.percent() > threshold_percent) {
            judgement.add(gate.kernel || gate.total, "kernel", cycles.in_words());
        }
        judgement
    }

    /// Gives each row of a table the cycles of both runs and the answer, as JSON and CSV have them.
    pub fn append_verdict(&self, table: &mut Table, criteria: &Criteria) {
        append_for_programs(table, "cycles_a", self.before.cycles);
        append_for_programs(table, "cycles_b", self.after.cycles);
        let change_percent = self.cycles().map(CycleChange::percent);
        append_for_programs(table, "total_change_percent", change_percent);
        append_for_programs(table, "same_kernels", self.pairing == Pairing::SameKernels);
        append_for_programs(table, "regression", self.judge(criteria).is_regression());
    }

    /// Returns why the comparison may mislead, if the two runs have different kernels or chips.
    pub fn warning(&self) -> Option<String> {
        let mut before = kernel_list(&self.before);
        let mut after = kernel_list(&self.after);
        let chips = self.before.arch.as_ref().zip(self.after.arch.as_ref());
        // A trace may name only its generation, such as `gfx9`, which its chips start with.
        let other_chips = chips.filter(|(a, b)| !a.starts_with(*b) && !b.starts_with(*a));
        if let Some((chip_before, chip_after)) = other_chips {
            before += &format!(" on {chip_before}");
            after += &format!(" on {chip_after}");
        }
        let both = format!("the baseline ran {before}, and the other capture ran {after}");
        match self.pairing {
            Pairing::SameKernels => other_chips.map(|_| both),
            Pairing::OnlyRuns => Some(format!("the traces are of different kernels: {both}")),
            Pairing::Unrelated => Some(format!(
                "no run of the baseline has {after}, so its run of {before} is shown and no \
                 regression is judged; choose a pair of runs, or compare the times of the kernels"
            )),
        }
    }
}

/// The baseline's run that another run is compared with.
struct Partner {
    analysis: Arc<TraceAnalysis>,
    has_same_kernels: bool,
}

/// A run's kernels are known only once it is decoded, so the likeliest runs are tried first.
fn find_partner(
    baseline: &Session,
    wanted: &RunSummary,
    preferred_number: Option<u32>,
) -> Result<Partner, Error> {
    let mut candidates: Vec<&TraceRun> = baseline.runs().iter().collect();
    candidates.sort_by_key(|run| (Some(run.number()) != preferred_number, Reverse(run.bytes())));

    let wanted_kernels = kernel_keys(wanted);
    let mut likeliest = None;
    for run in candidates {
        let analysis = run.events();
        if kernel_keys(&summary::summary(&analysis)) == wanted_kernels {
            return Ok(Partner {
                analysis,
                has_same_kernels: true,
            });
        }
        likeliest.get_or_insert(analysis);
    }
    let analysis = likeliest.ok_or_else(|| Error::NoThreadTrace {
        input: baseline.name().to_owned(),
    })?;
    Ok(Partner {
        analysis,
        has_same_kernels: false,
    })
}

fn kernel_keys(run: &RunSummary) -> BTreeSet<String> {
    run.kernels.iter().map(|kernel| name::key(kernel)).collect()
}

fn kernel_list(run: &RunSummary) -> String {
    if run.kernels.is_empty() {
        return "unnamed code".to_owned();
    }
    let names: BTreeSet<String> = run
        .kernels
        .iter()
        .map(|kernel| name::short(kernel))
        .collect();
    Vec::from_iter(names).join(", ")
}
