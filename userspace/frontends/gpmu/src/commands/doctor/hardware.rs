//! `gpmu doctor --hardware`, which runs the agent's [test](gpmu_agent::probe) on each GPU.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use gpmu_agent::Gpu;
use gpmu_agent::config::Settings;
use gpmu_agent::probe::{self, Evidence, Observer};
use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use pmu_core::cause::Cause;
use pmu_core::protocol::PmuName;

use super::finding::Finding;
use super::report::ReportWriter;
use crate::backend::Backend;
use crate::usage::Usage;

const DEFAULT_SOAK: Duration = Duration::from_secs(10);
/// A longer soak shows nothing more of the simulator.
const SIMULATED_SOAK: Duration = Duration::from_millis(200);

/// Returns the running kernel's release, as `uname -r` does.
pub(super) fn kernel_release() -> String {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    release.trim().into()
}

/// Tests every supported GPU, or the one with the number `only`, and writes a report to `path`.
pub(super) fn test(
    backend: &Backend,
    only: Option<usize>,
    soak: Option<Duration>,
    path: &Path,
) -> Result<Vec<Finding>> {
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
    let soak = match soak {
        Some(soak) => soak,
        None if system.is_simulated() => SIMULATED_SOAK,
        None => DEFAULT_SOAK,
    };

    let settings = backend.settings()?;
    let mut writer =
        ReportWriter::create(path, kernel_release(), system.is_simulated(), &settings)?;
    for (number, node) in nodes.iter().enumerate() {
        if only.is_some_and(|only| only != number) {
            continue;
        }
        writer.begin_gpu(PmuName(number), node);
        if test_gpu(&system, node, &settings, soak, &mut writer).is_break() {
            break;
        }
    }
    writer.finish()
}

/// Tests one GPU. Breaks if it may have hung, because the same step would hang the next.
fn test_gpu(
    system: &Arc<dyn System>,
    node: &Node,
    settings: &Settings,
    soak: Duration,
    writer: &mut ReportWriter,
) -> ControlFlow<()> {
    writer.begin("query the driver");
    let gpu = match Gpu::new(Arc::clone(system), node.clone()) {
        Ok(gpu) => gpu,
        Err(fault) => {
            writer.end(Err(&fault.detail));
            return ControlFlow::Continue(());
        }
    };
    let shape = Evidence::Shape(gpu.shape());
    writer.record(&shape);
    let verdict = shape.judge(gpu.device().topology.chip());
    writer.end(verdict.as_deref().map_err(|fault| fault.detail.as_str()));

    if gpu.is_virtual_function() {
        writer.note("it is an SR-IOV virtual function");
    }
    for caution in gpu.cautions() {
        writer.note(caution.detail);
    }
    match probe::test(&gpu, settings, soak, writer) {
        Err(fault) if matches!(fault.cause, Cause::TimedOut | Cause::Halted | Cause::Reset) => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    }
}

/// Launches the waves of one check on the GPU with this render node.
pub(super) fn launch_waves(backend: &Backend, render_minor: u32) -> Result<()> {
    let system = backend.direct_system()?;
    let node = discover::nodes(&*system)
        .into_iter()
        .find(|node| node.render_minor == Some(render_minor))
        .with_context(|| format!("there is no renderD{render_minor}"))?;
    probe::launch_waves(&Gpu::new(system, node)?)?;
    Ok(())
}
