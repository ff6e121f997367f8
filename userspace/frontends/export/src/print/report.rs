//! A report as text, as Markdown and as JSON.

use std::io::{self, Write};

use gpmu_analysis::findings::Diagnosis;
use gpmu_analysis::report::DetailedReport;
use gpmu_session::breakdown::{gap_causes_table, gap_sizes_table, gaps_table, gpus_table};
use gpmu_session::groups::{families_table, operators_table, step_summaries_table};
use gpmu_session::report::{
    KernelLabels, SENTENCE_NAME_WIDTH, main_sections, opening_sections, sections, summary_facts,
    verdict,
};
use serde_json::json;

use super::markdown::{self, escape};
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
    writeln!(out, "{}", screen.paint(HEADING, first_heading(detailed)))?;
    writeln!(out, "{}", fold("  ", &verdict(detailed), screen.width))?;
    for table in opening_sections(detailed) {
        write_section(&table, screen, out)?;
    }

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
    writeln!(
        out,
        "{}",
        fold("  ", &closing(detailed, shown), screen.width)
    )?;

    match extent {
        Extent::Short => write_main_sections(detailed, screen, out),
        Extent::Full => write_all_sections(detailed, screen, out),
    }
}

fn first_heading(detailed: &DetailedReport) -> &'static str {
    if detailed.report.summary.simulated {
        "Verdict (SIMULATED)"
    } else {
        "Verdict"
    }
}

/// The sentences that follow the findings, of which `shown` were.
fn closing(detailed: &DetailedReport, shown: usize) -> String {
    let coverage = detailed.report.coverage();
    match detailed.diagnoses.len().saturating_sub(shown) {
        0 => coverage,
        unshown => format!("A larger --top shows {unshown} more. {coverage}"),
    }
}

/// Writes what [`report_text`] does, as Markdown. The warnings about the input come last.
pub fn report_markdown(
    detailed: &DetailedReport,
    top: usize,
    extent: Extent,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "## {}\n", first_heading(detailed))?;
    writeln!(out, "{}", escape(&verdict(detailed)))?;
    for table in opening_sections(detailed) {
        markdown::write_section(&table, out)?;
    }

    writeln!(out, "\n### Findings\n")?;
    let labels = KernelLabels::new(detailed, SENTENCE_NAME_WIDTH);
    let shown = top.max(1);
    for (rank, diagnosis) in (1..).zip(detailed.diagnoses.iter().take(shown)) {
        let title = title(diagnosis, subject(diagnosis, detailed, &labels));
        let finding = &diagnosis.finding;
        let mut sentences = vec![finding.evidence.clone(), finding.next_step.clone()];
        sentences.extend(diagnosis.gain_in_words());
        let explanation = escape(&sentences.join(" "));
        writeln!(out, "{rank}. **{}** {explanation}\n", escape(&title))?;
    }
    writeln!(out, "{}", escape(&closing(detailed, shown)))?;

    let tables = match extent {
        Extent::Short => main_sections(detailed),
        Extent::Full => sections(detailed),
    };
    for table in tables {
        markdown::write_section(&table, out)?;
    }
    let problems = &detailed.report.problems;
    if !problems.is_empty() {
        writeln!(out, "\n### Warnings about the input")?;
    }
    markdown::write_notes(&gpmu_text::without_repeats(problems), out)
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

fn title(diagnosis: &Diagnosis, subject: Option<String>) -> String {
    let finding = &diagnosis.finding;
    let title = format!("{} [{}]", finding.title, finding.kind);
    match subject {
        Some(subject) => format!("{subject}: {title}"),
        None => title,
    }
}

fn write_title(
    rank: usize,
    diagnosis: &Diagnosis,
    subject: Option<String>,
    screen: Screen,
    out: &mut dyn Write,
) -> io::Result<()> {
    let title = title(diagnosis, subject);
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
    let run = &detailed.run;
    for (key, table) in [
        ("breakdown", gpus_table(&run.breakdown)),
        ("gap_sizes", gap_sizes_table(&run.breakdown)),
        ("gap_causes", gap_causes_table(&run.breakdown)),
        ("gaps", gaps_table(&run.breakdown)),
        ("families", families_table(&run.families)),
        ("operators", operators_table(&run.operators)),
        ("steps", step_summaries_table(&run.steps)),
    ] {
        json[key] = json!(Vec::from_iter(table.records()));
    }
    let text = serde_json::to_string_pretty(&json)?;
    writeln!(out, "{}", gpmu_text::escape_control_in_json(&text))
}
