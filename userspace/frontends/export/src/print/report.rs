//! A report as text and as JSON.

use std::io::{self, Write};

use gpmu_analysis::findings::Diagnosis;
use gpmu_analysis::report::DetailedReport;
use gpmu_session::report::{
    KernelLabels, SENTENCE_NAME_WIDTH, main_sections, sections, summary_facts, verdict,
};
use serde_json::json;

use super::prose::fold;
use super::section::write_section;
use super::style::{GAIN, HEADING, QUIET, Screen};

/// A short report explains this many findings, and gives only the titles of the others.
const EXPLAINED_FINDINGS: usize = 5;
/// The room for the labels of the summary.
const LABEL_WIDTH: usize = 14;
/// The evidence and the next step start where the finding's title does.
const FINDING_INDENT: &str = "     ";

/// How much of a report is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The verdict, the first findings, and the one or two tables that matter most.
    Short,
    /// Every table too.
    Full,
}

/// Writes a report for people, with at most `top` findings.
pub fn report_text(
    detailed: &DetailedReport,
    top: usize,
    extent: Extent,
    screen: Screen,
    out: &mut dyn Write,
) -> io::Result<()> {
    let report = &detailed.report;
    let heading = if report.summary.simulated {
        "Verdict (SIMULATED)"
    } else {
        "Verdict"
    };
    writeln!(out, "{}", screen.paint(HEADING, heading))?;
    writeln!(out, "{}", fold("  ", &verdict(detailed), screen.width))?;

    writeln!(out, "\n{}", screen.paint(HEADING, "Findings"))?;
    let labels = KernelLabels::new(detailed, SENTENCE_NAME_WIDTH);
    let shown = top.max(1);
    for (rank, diagnosis) in (1..).zip(detailed.diagnoses.iter().take(shown)) {
        let subject = subject(diagnosis, detailed, &labels);
        write_title(rank, diagnosis, subject, screen, out)?;
        if extent == Extent::Full || rank <= EXPLAINED_FINDINGS {
            write_explanation(diagnosis, screen, out)?;
        }
    }
    let mut closing = report.coverage();
    if let Some(unshown @ 1..) = detailed.diagnoses.len().checked_sub(shown) {
        closing = format!("A larger --top shows {unshown} more. {closing}");
    }
    writeln!(out, "{}", fold("  ", &closing, screen.width))?;

    match extent {
        Extent::Short => write_main_sections(detailed, screen, out),
        Extent::Full => write_all_sections(detailed, screen, out),
    }
}

/// The kernel and the GPUs that a finding is about, as far as the report has others.
pub(crate) fn subject(
    diagnosis: &Diagnosis,
    detailed: &DetailedReport,
    labels: &KernelLabels,
) -> Option<String> {
    let kernel = diagnosis
        .finding
        .kernel
        .as_deref()
        .map(|name| labels.get(name));
    let gpus = &diagnosis.gpus;
    let names_its_gpu = gpus.iter().all(|gpu| diagnosis.finding.title.contains(gpu));
    if detailed.gpus_in_use < 2 || names_its_gpu {
        return kernel;
    }
    let gpus = if gpus.len() == detailed.gpus_in_use {
        format!("all {} GPUs", gpus.len())
    } else {
        gpus.join(", ")
    };
    Some(match kernel {
        Some(kernel) => format!("{kernel} on {gpus}"),
        None => gpus,
    })
}

fn write_title(
    rank: usize,
    diagnosis: &Diagnosis,
    subject: Option<String>,
    screen: Screen,
    out: &mut dyn Write,
) -> io::Result<()> {
    let finding = &diagnosis.finding;
    let mut title = format!("{} [{}]", finding.title, finding.kind);
    if let Some(subject) = subject {
        title = format!("{subject}: {title}");
    }
    let title = fold(&format!("{rank:3}. "), &title, screen.width);
    writeln!(out, "{}", screen.paint(HEADING, &title))
}

fn write_explanation(diagnosis: &Diagnosis, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let finding = &diagnosis.finding;
    let indented = |text: &str| fold(FINDING_INDENT, text, screen.width);
    writeln!(out, "{}", indented(&finding.evidence))?;
    writeln!(out, "{}", indented(&finding.next_step))?;
    if let Some(gain) = diagnosis.gain_in_words() {
        writeln!(out, "{}", screen.paint(GAIN, &indented(&gain)))?;
    }
    Ok(())
}

fn write_main_sections(
    detailed: &DetailedReport,
    screen: Screen,
    out: &mut dyn Write,
) -> io::Result<()> {
    for table in main_sections(detailed) {
        write_section(&table, screen, out)?;
    }
    let mut more =
        "For all the evidence and every table, add --full, or -o report.html.".to_owned();
    if !detailed.panels.is_empty() {
        more += " 'gpmu panels' has the memory chart and the other panels.";
    }
    writeln!(
        out,
        "\n{}",
        screen.paint(QUIET, &fold("", &more, screen.width))
    )
}

fn write_all_sections(
    detailed: &DetailedReport,
    screen: Screen,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "\n{}", screen.paint(HEADING, "Summary"))?;
    for fact in summary_facts(&detailed.report.summary) {
        let label = format!("  {:LABEL_WIDTH$} ", fact.label);
        writeln!(out, "{}", fold(&label, &fact.text, screen.width))?;
    }
    for table in sections(detailed) {
        write_section(&table, screen, out)?;
    }
    Ok(())
}

/// Writes a report as one JSON object, with a key for each section.
pub fn report_json(detailed: &DetailedReport, out: &mut dyn Write) -> io::Result<()> {
    let mut json = serde_json::to_value(&detailed.report)?;
    json["findings"] = json!(detailed.diagnoses);
    for (index, details) in detailed.runs.iter().enumerate() {
        json["traces"][index]["classes"] = json!(details.classes);
    }
    json["coverage"] = json!(detailed.report.coverage());
    json["verdict"] = json!(verdict(detailed));
    json["panels"] = json!(detailed.panels);
    let text = serde_json::to_string_pretty(&json)?;
    writeln!(out, "{}", gpmu_text::escape_control_in_json(&text))
}
