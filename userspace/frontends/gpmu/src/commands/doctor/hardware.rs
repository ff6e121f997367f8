//! `gpmu doctor --hardware`, which runs the agent's probe on each GPU and writes a report.
//!
//! The steps of the test are in [`gpmu_agent::probe`]. One of them needs waves from another
//! process, for which this command runs itself again with `--launch-waves`.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use gpmu_agent::probe::{self, Observer};
use gpmu_agent::{Fault, Gpu};
use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use pmu_core::cause::Cause;
use pmu_core::protocol::PmuName;

use super::finding::Finding;
use crate::backend::Backend;
use crate::error::Usage;
use crate::output;

/// KFD's properties that identify one particular card, and so stay out of a public report.
const PRIVATE_PROPERTIES: [&str; 2] = ["unique_id", "hive_id"];

/// Returns the running kernel's release, as `uname -r` does.
pub(super) fn kernel_release() -> String {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    release.trim().into()
}

/// Tests every supported GPU, or the one with the number `only`, and writes a report to `path`.
pub(super) fn test(backend: &Backend, only: Option<usize>, path: &Path) -> Result<Vec<Finding>> {
    let system = backend.direct_system()?;
    let mut nodes = discover::nodes(&*system);
    nodes.retain(|node| node.chip().is_some());
    let Some(highest) = nodes.len().checked_sub(1) else {
        let detail = "no supported AMD GPU is in sysfs";
        return Ok(vec![Finding::problem("gpu", detail, "gpmu doctor")]);
    };
    if let Some(number) = only.filter(|&number| number > highest) {
        bail!(Usage(format!("there is no GPU {number} (max: {highest})")));
    }

    let cannot_write = || {
        let path = path.display();
        format!("cannot write {path}; choose another place with --report")
    };
    let mut report = Report::create(path).with_context(cannot_write)?;
    let prefix = if system.is_simulated() {
        "simulated "
    } else {
        ""
    };
    report.write_line(format_args!(
        "gpmu {} on Linux {}: test of {prefix}hardware",
        env!("CARGO_PKG_VERSION"),
        kernel_release()
    ));
    for (number, node) in nodes.iter().enumerate() {
        if only.is_some_and(|only| only != number) {
            continue;
        }
        report.gpu_name = format!("{prefix}{}", PmuName(number));
        if test_gpu(backend, &system, node, &mut report)?.is_break() {
            break;
        }
    }

    if let Some(error) = report.first_error {
        return Err(error).with_context(cannot_write);
    }
    output::say(format_args!("the report is in {}", path.display()));
    Ok(report.findings)
}

/// Tests one GPU. Breaks if it may have hung, because the same step would hang the next.
fn test_gpu(
    backend: &Backend,
    system: &Arc<dyn System>,
    node: &Node,
    report: &mut Report<'_>,
) -> Result<ControlFlow<()>> {
    let mut properties: Vec<_> = node
        .properties
        .iter()
        .filter(|(name, _)| !PRIVATE_PROPERTIES.contains(&name.as_str()))
        .collect();
    properties.sort();
    report.write_line(format_args!("\n{node}\n  KFD: {properties:?}"));

    report.begin("query the driver");
    let gpu = match Gpu::new(Arc::clone(system), node.clone()) {
        Ok(gpu) => gpu,
        Err(fault) => {
            report.end(Err(&fault.detail));
            return Ok(ControlFlow::Continue(()));
        }
    };
    let topology = gpu.device().topology;
    let limits = topology.limits();
    let channels = topology.channels();
    report.end(Ok(&format!("{node}: {limits}, {channels} L2 channels")));
    report.write_line(format_args!("    CU masks: {:x?}", topology.cu_masks()));

    let second_process = backend.simulated_second_process()?;
    let launch = || match &second_process {
        Some(system) => probe::launch_waves(&Gpu::new(Arc::clone(system), node.clone())?),
        None => launch_waves_in_child(node),
    };
    match probe::run(&gpu, &backend.config()?, report, &launch) {
        Err(fault) if matches!(fault.cause, Cause::TimedOut | Cause::Halted | Cause::Reset) => {
            Ok(ControlFlow::Break(()))
        }
        _ => Ok(ControlFlow::Continue(())),
    }
}

/// Has a second gpmu launch the test's waves.
fn launch_waves_in_child(node: &Node) -> Result<(), Fault> {
    let detail = match run_child(node.render_minor.unwrap_or_default()) {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    let detail = format!("the other process could not launch its waves: {detail}");
    Err(Fault::new(Cause::Failed, detail))
}

fn run_child(render_minor: u32) -> io::Result<Output> {
    Command::new(std::env::current_exe()?)
        // With `--sysfs`, no configuration can make the child use a simulator.
        .args(["--sysfs", "/sys"])
        .args(["doctor", "--launch-waves", &render_minor.to_string()])
        .output()
}

/// Launches the test's waves on the GPU with this render node. This is what the child runs.
pub(super) fn launch_waves(backend: &Backend, render_minor: u32) -> Result<()> {
    let system = backend.direct_system()?;
    let node = discover::nodes(&*system)
        .into_iter()
        .find(|node| node.render_minor == Some(render_minor))
        .with_context(|| format!("there is no renderD{render_minor}"))?;
    probe::launch_waves(&Gpu::new(system, node)?)?;
    Ok(())
}

/// The report's file, and the findings that go with it.
///
/// Each line reaches the disk before the next step is taken, so that a step that hangs the machine
/// is the last one in the file.
struct Report<'a> {
    file: File,
    path: &'a Path,
    /// A failed write does not stop the test. It is reported at the end.
    first_error: Option<io::Error>,
    /// The GPU that is being tested.
    gpu_name: String,
    /// The step that is being taken, after the GPU's name.
    step: String,
    findings: Vec<Finding>,
}

impl<'a> Report<'a> {
    fn create(path: &'a Path) -> io::Result<Self> {
        Ok(Self {
            file: File::create(path)?,
            path,
            first_error: None,
            gpu_name: String::new(),
            step: String::new(),
            findings: Vec::new(),
        })
    }

    fn write_line(&mut self, line: impl Display) {
        if let Err(error) = writeln!(self.file, "{line}") {
            self.first_error.get_or_insert(error);
        }
        // A pipe or a terminal cannot be synced, and need not be.
        let _ = self.file.sync_data();
    }
}

impl Observer for Report<'_> {
    fn begin(&mut self, step: &str) {
        self.step = format!("{}: {step}", self.gpu_name);
        output::say(&self.step);
        self.write_line(format_args!("  step: {step}"));
    }

    fn end(&mut self, outcome: Result<&str, &str>) {
        let finding = match outcome {
            Ok(detail) => {
                self.write_line(format_args!("    ok: {detail}"));
                Finding::ok(&self.step, detail)
            }
            Err(detail) => {
                self.write_line(format_args!("    FAILED: {detail}"));
                let remedy = format!("attach {} to a bug report", self.path.display());
                Finding::problem(&self.step, detail, remedy)
            }
        };
        self.findings.push(finding);
    }
}
