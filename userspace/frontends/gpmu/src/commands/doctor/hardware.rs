//! `gpmu doctor --hardware`: the first-contact test, and its report.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use gpmu_agent::probe::{self, Observer};
use gpmu_agent::{Fault, Gpu};
use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use pmu_core::cause::Cause;
use pmu_core::protocol::PmuName;

use super::Finding;
use crate::context::Context;
use crate::{Usage, output};

/// KFD's properties that identify one particular card, and so stay out of a public report.
const PRIVATE: [&str; 2] = ["unique_id", "hive_id"];

/// Each line reaches the disk before the next step is taken, so that even a hang leaves its trace.
struct Report<'a> {
    file: File,
    path: &'a Path,
    error: Option<std::io::Error>,
    gpu: String,
    step: String,
    findings: Vec<Finding>,
}

impl Report<'_> {
    fn line(&mut self, line: std::fmt::Arguments<'_>) {
        let written = writeln!(self.file, "{line}");
        // A pipe or a terminal cannot be synced, and need not be.
        let _ = self.file.sync_data();
        self.error = self.error.take().or(written.err());
    }
}

impl Observer for Report<'_> {
    fn begin(&mut self, step: &str) {
        self.step = format!("{}: {step}", self.gpu);
        output::say(format_args!("{}", self.step));
        self.line(format_args!("  step: {step}"));
    }

    fn end(&mut self, outcome: Result<&str, &str>) {
        self.line(format_args!(
            "    {}: {}",
            if outcome.is_ok() { "ok" } else { "FAILED" },
            outcome.unwrap_or_else(|detail| detail)
        ));
        self.findings.push(match outcome {
            Ok(detail) => Finding::ok(&self.step, detail),
            Err(detail) => Finding::problem(
                &self.step,
                detail,
                format!("attach {} to a bug report", self.path.display()),
            ),
        });
    }
}

/// Has another process launch the test's waves.
fn launch_elsewhere(simulated: Option<&Arc<dyn System>>, node: &Node) -> Result<(), Fault> {
    let failed = |detail: String| {
        Fault::new(
            Cause::Failed,
            format!("the other process could not launch its waves: {detail}"),
        )
    };
    if let Some(system) = simulated {
        return probe::launch_waves(&Gpu::new(system.clone(), node.clone())?);
    }
    let minor = node.render_minor.unwrap_or_default().to_string();
    let output = std::env::current_exe().and_then(|gpmu| {
        Command::new(gpmu)
            .args(["--sysfs", "/sys", "doctor", "--launch-waves", &minor])
            .output()
    });
    match output.map_err(|error| failed(error.to_string()))? {
        output if output.status.success() => Ok(()),
        output => Err(failed(
            String::from_utf8_lossy(&output.stderr).trim().into(),
        )),
    }
}

pub(super) fn launch_waves(context: &Context, minor: u32) -> Result<()> {
    let system = context.backend().direct_system()?;
    let node = discover::nodes(&*system)
        .into_iter()
        .find(|node| node.render_minor == Some(minor));
    Ok(probe::launch_waves(&Gpu::new(
        system,
        node.with_context(|| format!("there is no renderD{minor}"))?,
    )?)?)
}

fn test_node(
    context: &Context,
    system: &Arc<dyn System>,
    node: &Node,
    report: &mut Report<'_>,
) -> Result<bool> {
    let mut properties: Vec<_> = node
        .properties
        .iter()
        .filter(|(name, _)| !PRIVATE.contains(&name.as_str()))
        .collect();
    properties.sort();
    report.line(format_args!("\n{node}\n  KFD: {properties:?}"));
    report.begin("query the driver");
    let gpu = match Gpu::new(system.clone(), node.clone()) {
        Ok(gpu) => gpu,
        Err(fault) => {
            report.end(Err(&fault.detail));
            return Ok(true);
        }
    };
    let topology = gpu.device().topology;
    report.end(Ok(&format!(
        "{node}: {}, {} L2 channels",
        topology.limits(),
        topology.channels()
    )));
    report.line(format_args!("    CU masks: {:x?}", topology.cu_masks()));
    let simulated = context.backend().simulated_second_process()?;
    let outcome = probe::run(&gpu, &context.backend().config()?, report, &|| {
        launch_elsewhere(simulated.as_ref(), node)
    });
    Ok(!outcome
        .is_err_and(|fault| matches!(fault.cause, Cause::TimedOut | Cause::Halted | Cause::Reset)))
}

pub(super) fn test(context: &Context, only: Option<usize>, path: &Path) -> Result<Vec<Finding>> {
    let system = context.backend().direct_system()?;
    let nodes: Vec<Node> = discover::nodes(&*system)
        .into_iter()
        .filter(|node| node.chip().is_some())
        .collect();
    if nodes.is_empty() {
        return Ok(vec![Finding::problem(
            "gpu",
            "no supported AMD GPU is in sysfs",
            "gpmu doctor",
        )]);
    }
    if let Some(absent) = only.filter(|&only| only >= nodes.len()) {
        return Err(Usage(format!(
            "there is no GPU {absent} (max: {})",
            nodes.len() - 1
        ))
        .into());
    }
    let cannot_write = || {
        format!(
            "cannot write {}; choose another place with --report",
            path.display()
        )
    };
    let file = File::create(path).with_context(cannot_write)?;
    let mut report = Report {
        file,
        path,
        error: None,
        gpu: String::new(),
        step: String::new(),
        findings: Vec::new(),
    };
    let kind = if system.is_simulated() {
        "simulated "
    } else {
        ""
    };
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    report.line(format_args!(
        "gpmu {} on Linux {}: test of {kind}hardware",
        env!("CARGO_PKG_VERSION"),
        kernel.trim()
    ));
    for (index, node) in nodes
        .iter()
        .enumerate()
        .filter(|&(index, _)| only.is_none_or(|only| only == index))
    {
        report.gpu = format!("{kind}{}", PmuName(index));
        // What hung one GPU would hang the next.
        if !test_node(context, &system, node, &mut report)? {
            break;
        }
    }
    report
        .error
        .map_or(Ok(()), Err)
        .with_context(cannot_write)?;
    output::say(format_args!("the report is in {}", path.display()));
    Ok(report.findings)
}
