//! The route `summary`: the findings and the tables of `gpmu report`.

use std::cell::RefCell;

use gpmu_analysis::findings::Diagnosis;
use gpmu_analysis::report::DetailedReport;
use gpmu_session::report::{self, KernelLabels, SENTENCE_NAME_WIDTH};
use serde::Serialize;
use ts_rs::TS;

use super::context::Context;
use super::evidence;
use super::request::EmptyRequest;
use super::table::Table;
use crate::destination::{Destination, LinkedText};
use crate::error::Result;

/// The report of a whole capture.
#[derive(Serialize, TS)]
pub(super) struct Summary {
    /// The findings of the capture and of all its runs, the weightiest first.
    findings: Vec<Finding>,
    /// What was analysed and what was missing.
    coverage: String,
    /// What could not be read.
    problems: Vec<String>,
    /// The tables of the request's run, and then those of the whole capture.
    tables: Vec<Table>,
    /// The sentences that the report opens with, in pieces.
    verdict: Vec<LinkedText>,
    /// The labels and values that describe the whole capture.
    facts: Vec<(String, String)>,
    /// The most rows that a table of kernels, operators, gaps or instructions has.
    top: usize,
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
    /// The kernel's short name, as a link to it.
    subject: Option<LinkedText>,
    /// The evidence again, in pieces.
    linked_evidence: Vec<LinkedText>,
    /// The place that shows the evidence.
    link: Destination,
    /// The names of the metrics that the evidence cites.
    metrics: Vec<&'static str>,
    /// The addresses of the instructions that it cites.
    addresses: Vec<u64>,
}

impl Finding {
    fn new(detailed: &DetailedReport, labels: &KernelLabels, diagnosis: &Diagnosis) -> Self {
        let finding = &diagnosis.finding;
        let subject = |name: &String| LinkedText::new(labels.get(name), Destination::kernel(name));
        let linked_evidence = match diagnosis.run {
            Some(run) => evidence::link_addresses(&finding.evidence, run),
            None => vec![LinkedText::plain(&finding.evidence)],
        };
        let sites = diagnosis.sites.iter();
        Self {
            kind: finding.kind,
            kernel: finding.kernel.clone(),
            title: finding.title.clone(),
            evidence: finding.evidence.clone(),
            next_step: finding.next_step.clone(),
            weight_percent: finding.weight_percent,
            gain: diagnosis.gain_in_words(),
            instruction: finding.instruction,
            run: finding.instruction.and(diagnosis.run),
            subject: finding.kernel.as_ref().map(subject),
            linked_evidence,
            link: evidence::destination(detailed, diagnosis),
            metrics: diagnosis.figures.iter().map(|figure| figure.name).collect(),
            addresses: sites.map(|site| site.instruction.vaddr).collect(),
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
    let mut of_capture = report::opening_sections(detailed);
    of_capture.extend(report::profile_sections(detailed));
    if report.traces.len() > 1 {
        of_capture.extend(report::runs_section(detailed));
    }
    for table in &of_capture {
        tables.push(Table::new(table).linking_kernels(context.capture));
    }

    let labels = KernelLabels::new(detailed, SENTENCE_NAME_WIDTH);
    let findings = detailed.diagnoses.iter();
    let facts = report::summary_facts(&report.summary).into_iter();
    Ok(Summary {
        findings: findings
            .map(|finding| Finding::new(detailed, &labels, finding))
            .collect(),
        coverage: report.coverage(),
        problems: report.problems.clone(),
        tables,
        verdict: verdict(detailed, &labels),
        facts: facts.map(|fact| (fact.label, fact.text)).collect(),
        top: report::DEFAULT_TOP,
    })
}

/// Returns the verdict, in which each name of a kernel is a link to it.
fn verdict(detailed: &DetailedReport, labels: &KernelLabels) -> Vec<LinkedText> {
    let mentions = RefCell::new(Vec::new());
    let sentences = detailed.verdict(&|name| {
        let mention = LinkedText::new(labels.get(name), Destination::kernel(name));
        mentions.borrow_mut().push(mention);
        labels.get(name)
    });
    evidence::link_mentions(&sentences.join(" "), mentions.into_inner())
}
