//! The report of `gpmu doctor --hardware`: writing it as text and as JSON, and judging it again.
//!
//! Both files reach the disk before each step is taken, so that a step that hangs the machine is
//! the last one in them.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use gpmu_agent::config::Settings;
use gpmu_agent::probe::{Evidence, GpuReport, Observer, Report, Step, Verdict};
use gpmu_uapi::discover::Node;
use pmu_core::protocol::PmuName;

use super::finding::Finding;
use crate::output::{self, Destination, open_stream};

/// The report of 64 partitions takes about 3 MiB.
const MAX_REPORT_BYTES: u64 = 64 << 20;

fn gpu_label(report: &Report, gpu: &GpuReport) -> String {
    let prefix = if report.simulated { "simulated " } else { "" };
    format!("{prefix}{}", gpu.pmu)
}

fn finding(check: &str, verdict: Verdict, path: &Path) -> Finding {
    match verdict {
        Ok(detail) => Finding::ok(check, detail),
        Err(fault) => {
            let remedy = format!("attach {} to a bug report", path.display());
            Finding::problem(check, fault.detail, remedy)
        }
    }
}

/// Returns a finding for each step of the report at `path`, by today's rules.
fn findings(report: &Report, path: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (number, gpu) in report.gpus.iter().enumerate() {
        let label = gpu_label(report, gpu);
        for step in &gpu.steps {
            let check = format!("{label}: {}", step.name);
            findings.push(finding(&check, gpu.judge(step), path).about(number, &label));
        }
    }
    findings
}

/// Judges the JSON report at `path` again.
pub(super) fn replay(path: &Path) -> Result<Vec<Finding>> {
    let name = path.display();
    let decoded = gpmu_text::read_text_lossy(path, MAX_REPORT_BYTES);
    let text = decoded.with_context(|| name.to_string())?.text;
    let report = Report::from_json(&text).map_err(|error| {
        anyhow!("{name}: {error}; give the .json file that 'gpmu doctor --hardware' has written")
    })?;
    Ok(findings(&report, path))
}

/// Writes the report while the test runs.
pub(super) struct ReportWriter {
    text_file: File,
    text_path: PathBuf,
    /// There is none if the text goes to a pipe or a terminal.
    json_path: Option<PathBuf>,
    report: Report,
    /// A failed write does not stop the test. It is reported at the end.
    first_error: Option<io::Error>,
}

fn cannot_write(path: &Path) -> String {
    let path = path.display();
    format!("cannot write {path}; choose another place with --report")
}

/// Returns the path of the JSON that goes with the text at `text_path`.
fn json_path_for(text_path: &Path) -> PathBuf {
    let json_path = text_path.with_extension("json");
    if json_path == text_path {
        return text_path.with_extension("json.json");
    }
    json_path
}

impl ReportWriter {
    pub(super) fn create(
        path: &Path,
        kernel_release: String,
        is_simulated: bool,
        settings: &Settings,
    ) -> Result<Self> {
        let destination = Destination::of(Some(path));
        let json_path = matches!(destination, Destination::File(_)).then(|| json_path_for(path));
        destination.refuse_capture()?;
        Destination::of(json_path.as_deref()).refuse_capture()?;
        let text_file = match destination {
            Destination::Stdout => io::stdout().as_fd().try_clone_to_owned().map(File::from),
            Destination::Stream(path) => open_stream(path),
            Destination::File(path) => File::create(path),
        };
        let text_file = text_file.with_context(|| cannot_write(path))?;
        let mut writer = Self {
            text_file,
            text_path: path.into(),
            json_path,
            report: Report::new(kernel_release, is_simulated, settings),
            first_error: None,
        };
        let report = &writer.report;
        let hardware = if is_simulated {
            "simulated hardware"
        } else {
            "hardware"
        };
        let title = format!(
            "gpmu {} on Linux {}: test of {hardware}\nsettings: {}",
            report.gpmu_version, report.kernel_release, report.settings
        );
        writer.write_line(title);
        Ok(writer)
    }

    pub(super) fn begin_gpu(&mut self, pmu: PmuName, node: &Node) {
        let gpu = GpuReport::new(pmu, node);
        self.write_line(format_args!("\n{node}\n  KFD: {:?}", gpu.properties));
        self.report.gpus.push(gpu);
    }

    /// Adds something that a reader should know of the GPU that is being tested.
    pub(super) fn note(&mut self, note: &str) {
        self.write_line(format_args!("  note: {note}"));
        if let Some(gpu) = self.report.gpus.last_mut() {
            gpu.notes.push(note.into());
        }
    }

    /// Says where the report is, and returns its findings.
    pub(super) fn finish(mut self) -> Result<Vec<Finding>> {
        self.write_json();
        if let Some(error) = self.first_error.take() {
            let failure = Err(error).with_context(|| cannot_write(&self.text_path));
            output::ignore_closed_pipe(failure)?;
        }
        let text_path = self.text_path.display();
        match &self.json_path {
            Some(json_path) => output::say(format_args!(
                "the report is in {text_path}, and with all counts in {}",
                json_path.display()
            )),
            None => output::say(format_args!("the report is in {text_path}")),
        }
        let path = self.json_path.as_ref().unwrap_or(&self.text_path);
        Ok(findings(&self.report, path))
    }

    fn current_step(&mut self) -> Option<&mut Step> {
        self.report.gpus.last_mut()?.steps.last_mut()
    }

    fn write_line(&mut self, line: impl Display) {
        if let Err(error) = writeln!(self.text_file, "{line}") {
            self.first_error.get_or_insert(error);
        }
        // A pipe or a terminal cannot be synced, and need not be.
        let _ = self.text_file.sync_data();
    }

    fn write_json(&mut self) {
        let Some(path) = &self.json_path else {
            return;
        };
        let written = File::create(path).and_then(|mut file| {
            file.write_all(self.report.to_json().as_bytes())?;
            file.sync_data()
        });
        if let Err(error) = written {
            self.first_error.get_or_insert(error);
        }
    }
}

impl Observer for ReportWriter {
    fn begin(&mut self, step: &str) {
        if let Some(gpu) = self.report.gpus.last_mut() {
            gpu.steps.push(Step::begin(step));
        }
        if let Some(gpu) = self.report.gpus.last() {
            output::say(format_args!("{}: {step}", gpu_label(&self.report, gpu)));
        }
        self.write_line(format_args!("  step: {step}"));
        self.write_json();
    }

    fn record(&mut self, evidence: &Evidence) {
        if let Some(step) = self.current_step() {
            step.evidence = Some(evidence.clone());
        }
    }

    fn end(&mut self, outcome: Result<&str, &str>) {
        if let Some(step) = self.current_step() {
            step.end(outcome);
        }
        match outcome {
            Ok(detail) => self.write_line(format_args!("    ok: {detail}")),
            Err(detail) => self.write_line(format_args!("    FAILED: {detail}")),
        }
    }
}
