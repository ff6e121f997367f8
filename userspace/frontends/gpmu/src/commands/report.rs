//! `gpmu report`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use gpmu_analysis::report::Report;
use gpmu_analysis::trace::summary::overview;
use gpmu_export::sections::{self, Section};
use gpmu_export::table::{clip, rows};
use gpmu_text::harmless;

use crate::context::Context;
use crate::input::Hints;
use crate::output::{self, Format, Printer};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a thread trace, or a profiler's file or folder
    input: PathBuf,
    /// Write to this file; its ending, .html or .json, can choose the format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(short, long)]
    force: bool,
    /// Write one self-contained page with plots
    #[arg(long)]
    html: bool,
    /// Show so many kernels and scopes
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    hints: Hints,
}

/// The report as JSON.
#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    report: &'a Report,
    coverage: String,
}

fn text(report: &Report, top: usize, out: &mut dyn Write) -> Result<()> {
    writeln!(
        out,
        "Summary{}",
        if report.summary.simulated {
            " (SIMULATED)"
        } else {
            ""
        }
    )?;
    sections::summary(report)
        .iter()
        .try_for_each(|(name, value)| writeln!(out, "  {name:14} {value}"))?;
    writeln!(out, "\nFindings")?;
    for (rank, finding) in (1..).zip(report.findings.iter().take(top.max(1))) {
        let kernel = finding
            .kernel
            .as_ref()
            .map_or(String::new(), |name| clip(name) + ": ");
        let lines = [
            format!("{rank:3}. {kernel}{} [{}]", finding.title, finding.kind),
            format!("     {}", finding.evidence),
            format!("     {}", finding.next_step),
        ];
        lines
            .iter()
            .try_for_each(|line| writeln!(out, "{}", harmless(line)))?;
    }
    writeln!(out, "  {}", harmless(&report.coverage()))?;
    for Section {
        title,
        rows,
        hidden,
        notes,
        sideways,
    } in sections::sections(report)
    {
        writeln!(out, "\n{title}")?;
        let printer = Printer::new(Box::new(&mut *out), Format::Table, hidden);
        if sideways {
            printer.sideways()
        } else {
            printer
        }
        .rows(&rows)?;
        notes
            .iter()
            .try_for_each(|note| writeln!(out, "  {}", harmless(note)))?;
    }
    Ok(())
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let (path, mut bytes) = (arguments.output.as_deref(), Vec::new());
    path.map_or(Ok(()), |path| {
        output::refuse_existing(path, arguments.force)
    })?;
    let (mut profile, mut traces) = (arguments.hints.open(context, &arguments.input)?, Vec::new());
    crate::input::read_runs(&mut profile, |study| {
        traces.push(overview(&study, arguments.top))
    });
    let report = Report::new(&profile, &context.definitions().library()?, arguments.top)
        .with_traces(traces, arguments.top);
    let ending = path
        .and_then(|path| path.extension())
        .map(|ending| ending.to_string_lossy().to_lowercase());
    match (context.format(), ending.as_deref()) {
        (_, ending) if arguments.html || matches!(ending, Some("html" | "htm")) => {
            let title = arguments
                .input
                .file_name()
                .unwrap_or(arguments.input.as_os_str())
                .to_string_lossy();
            bytes = gpmu_export::html::page(&title, &profile, &report).into();
        }
        (Format::Json, _) | (_, Some("json")) => {
            let json = Json {
                report: &report,
                coverage: report.coverage(),
            };
            writeln!(bytes, "{}", serde_json::to_string_pretty(&json)?)?
        }
        (Format::Csv, _) => Printer::new(Box::new(&mut bytes), Format::Csv, &[]).rows(
            &output::labelled(rows(&report.findings), report.summary.simulated),
        )?,
        _ => text(&report, arguments.top, &mut bytes)?,
    }
    output::write_whole(path, arguments.force, |out| Ok(out.write_all(&bytes)?))
}
