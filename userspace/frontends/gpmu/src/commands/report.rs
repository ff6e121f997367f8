//! `gpmu report`: what stands out in a capture, and the tables behind that.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::Result;
use gpmu_export::html;
use gpmu_export::print::{Extent, report_json, report_markdown, report_text};
use gpmu_session::report::{DEFAULT_TOP, findings_table};

use crate::context::Context;
use crate::input::{self, Hints, PartArguments};
use crate::output::{self, Destination, Format, has_extension};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a thread trace, or a profiler's file or folder
    input: PathBuf,
    /// Write to this file; its ending, .html, .md, .json or .csv, can choose the format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(short, long)]
    force: bool,
    /// Write one self-contained page with plots
    #[arg(long)]
    html: bool,
    /// Show every table after the verdict and the findings
    #[arg(long, visible_alias = "all")]
    full: bool,
    /// Show this many findings, kernels, scopes and instructions
    #[arg(long, value_name = "N", default_value_t = DEFAULT_TOP)]
    top: usize,
    #[command(flatten)]
    hints: Hints,
    #[command(flatten)]
    part: PartArguments,
}

/// The forms that a report is written in.
enum ReportFormat {
    Text,
    Markdown,
    Html,
    Json,
    /// CSV holds one table, so it has only the findings.
    FindingsCsv,
}

impl Arguments {
    fn format(&self, global: Format) -> ReportFormat {
        let path = self.output.as_deref();
        if self.html || has_extension(path, "html") || has_extension(path, "htm") {
            return ReportFormat::Html;
        }
        match global.or_by_ending(path) {
            Format::Json => ReportFormat::Json,
            _ if has_extension(path, "json") => ReportFormat::Json,
            Format::Csv => ReportFormat::FindingsCsv,
            Format::Markdown => ReportFormat::Markdown,
            Format::Table => ReportFormat::Text,
        }
    }

    fn title(&self) -> Cow<'_, str> {
        let name = self.input.file_name().unwrap_or(self.input.as_os_str());
        name.to_string_lossy()
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let destination = Destination::of(arguments.output.as_deref());
    // A large input takes a while, so a file that is in the way is refused first.
    destination.refuse_existing(arguments.force)?;
    let part = arguments.part.filter()?;
    let session = arguments
        .hints
        .open_with_metrics(context, &arguments.input, part)?;
    destination.refuse_inputs(&input::files_read(context, &session))?;
    let report = session.report(arguments.top);
    input::warn_of_damage(&session);

    let extent = if arguments.full {
        Extent::Full
    } else {
        Extent::Short
    };
    let mut bytes = Vec::new();
    match arguments.format(context.format()) {
        ReportFormat::Text => {
            let screen = output::screen_of(destination.path());
            report_text(&report, arguments.top, extent, screen, &mut bytes)?;
        }
        ReportFormat::Markdown => report_markdown(&report, arguments.top, extent, &mut bytes)?,
        ReportFormat::Html => {
            let profile = session.kernel_profile();
            bytes = html::detailed_page(&arguments.title(), profile, &report).into();
        }
        ReportFormat::Json => report_json(&report, &mut bytes)?,
        ReportFormat::FindingsCsv => {
            let mut findings = findings_table(&report);
            let is_simulated = report.report.summary.simulated;
            findings.append_constant(output::simulated_column(), is_simulated);
            let mut writer = Format::Csv.writer_for(&mut bytes, destination);
            writer.write(&findings)?;
            writer.finish()?;
        }
    }
    destination.write_whole(arguments.force, |out| Ok(out.write_all(&bytes)?))
}
