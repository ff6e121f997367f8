//! The route `summary`: the findings and the tables of `gpmu report`.

use gpmu_analysis::findings::Diagnosis;
use gpmu_session::report;
use serde::Serialize;
use ts_rs::TS;

use super::context::Context;
use super::request::EmptyRequest;
use super::table::Table;
use crate::error::Result;

/// The report of a whole capture.
#[derive(Serialize, TS)]
pub(super) struct Summary {
    /// The findings of the capture and of all its runs, the weightiest first.
    findings: Vec<Finding>,
    /// What was analysed and what was missing. The page shows this if there are no findings.
    coverage: String,
    /// What could not be read.
    problems: Vec<String>,
    /// The tables of the request's run, and then those of the whole capture.
    tables: Vec<Table>,
}

/// Something for the user to act on.
#[derive(Serialize, TS)]
struct Finding {
    /// The kind of finding, such as `memory-bound`.
    kind: &'static str,
    /// The kernel that the finding is about, if it is about one.
    kernel: Option<String>,
    title: String,
    /// The numbers that show it.
    evidence: String,
    next_step: String,
    /// The most that could be gained, as a share of the whole capture.
    weight_percent: f64,
    /// The gain as a sentence, if it is known.
    gain: Option<String>,
    /// For a finding about an instruction, the number of its run and the index of its line.
    instruction: Option<(u32, u32)>,
    /// The index of that run.
    run: Option<usize>,
}

impl Finding {
    fn new(context: &Context<'_>, diagnosis: &Diagnosis) -> Self {
        let finding = &diagnosis.finding;
        let run_number = finding.instruction.map(|(number, _)| number);
        Self {
            kind: finding.kind,
            kernel: finding.kernel.clone(),
            title: finding.title.clone(),
            evidence: finding.evidence.clone(),
            next_step: finding.next_step.clone(),
            weight_percent: finding.weight_percent,
            gain: diagnosis.gain_in_words(),
            instruction: finding.instruction,
            run: run_number.and_then(|number| index_of_run(context, number)),
        }
    }
}

pub(super) fn summary(context: &Context<'_>, _: EmptyRequest) -> Result<Summary> {
    // Loading the run first lets the report use it, where it would otherwise read a copy.
    let run = context.run().ok();
    let detailed = context.capture.session.default_report();
    let report = &detailed.report;
    let mut tables = Vec::new();
    if let Some((index, run)) = context.run_index().zip(run) {
        let in_report = report.traces.get(index).zip(detailed.runs.get(index));
        let in_report = in_report.map(|(run, details)| report::run_sections(run, details));
        let mut sections = in_report.unwrap_or_default();
        // A report keeps the tables of only its largest runs.
        if sections.is_empty() {
            sections = report::run_sections(&run.overview().overview, &run.overview().details);
        }
        tables.extend(sections.iter().map(|table| Table::of_run(table, index)));
    }
    tables.extend(report::profile_sections(detailed).iter().map(Table::new));
    let findings = detailed.diagnoses.iter();
    Ok(Summary {
        findings: findings
            .map(|finding| Finding::new(context, finding))
            .collect(),
        coverage: report.coverage(),
        problems: report.problems.clone(),
        tables,
    })
}

/// Returns the index of the run that has a number. The runs of two GPUs can share a number, and
/// then the request's run comes first.
fn index_of_run(context: &Context<'_>, number: u32) -> Option<usize> {
    let runs = context.capture.session.runs();
    let mut candidates = context.run_index().into_iter().chain(0..runs.len());
    candidates.find(|&index| runs[index].number() == number)
}
