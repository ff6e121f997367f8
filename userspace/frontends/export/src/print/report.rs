//! A report as text and as JSON.

use std::io::{self, Write};

use gpmu_analysis::findings::Finding;
use gpmu_analysis::report::Report;
use gpmu_session::report::{sections, summary_facts};
use gpmu_session::table::{NAME_WIDTH, clip};
use gpmu_text::escape_control;
use serde::Serialize;

use super::layout::lay_out;
use super::prose::fold;

/// The room for the labels of the summary.
const LABEL_WIDTH: usize = 14;
/// The evidence and the next step start where the finding's title does.
const FINDING_INDENT: &str = "     ";

/// Writes a report for people, with its first `top` findings. `width` is the terminal's.
pub fn report_text(
    report: &Report,
    top: usize,
    width: Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if report.summary.simulated {
        writeln!(out, "Summary (SIMULATED)")?;
    } else {
        writeln!(out, "Summary")?;
    }
    for fact in summary_facts(&report.summary) {
        let label = format!("  {:LABEL_WIDTH$} ", fact.label);
        writeln!(out, "{}", fold(&label, &fact.text, width))?;
    }

    writeln!(out, "\nFindings")?;
    let shown = report.findings.len().min(top.max(1));
    for (rank, finding) in (1..).zip(&report.findings[..shown]) {
        write_finding(rank, finding, width, out)?;
    }
    let unshown = report.findings.len() - shown;
    if unshown > 0 {
        writeln!(out, "  A larger --top shows {unshown} more.")?;
    }
    writeln!(out, "{}", fold("  ", &report.coverage(), width))?;

    for table in sections(report) {
        writeln!(out, "\n{}", escape_control(&table.title))?;
        out.write_all(lay_out(&table, width).as_bytes())?;
        for note in &table.notes {
            writeln!(out, "{}", fold("  ", note, width))?;
        }
    }
    Ok(())
}

fn write_finding(
    rank: usize,
    finding: &Finding,
    width: Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut title = format!("{} [{}]", finding.title, finding.kind);
    if let Some(kernel) = &finding.kernel {
        title = format!("{}: {title}", clip(kernel, NAME_WIDTH));
    }
    writeln!(out, "{}", fold(&format!("{rank:3}. "), &title, width))?;
    writeln!(out, "{}", fold(FINDING_INDENT, &finding.evidence, width))?;
    writeln!(out, "{}", fold(FINDING_INDENT, &finding.next_step, width))
}

#[derive(Serialize)]
struct JsonReport<'a> {
    #[serde(flatten)]
    report: &'a Report,
    coverage: String,
}

/// Writes a report as one JSON object, with a key for each section.
pub fn report_json(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let json = JsonReport {
        report,
        coverage: report.coverage(),
    };
    serde_json::to_writer_pretty(&mut *out, &json)?;
    writeln!(out)
}
