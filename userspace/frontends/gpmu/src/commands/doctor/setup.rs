//! The ordinary checks of `gpmu doctor`, in order: the configuration, the GPUs and their health,
//! the module and its agent, and last a real count on each GPU.

use std::fs;
use std::path::Path;

use anyhow::Result;
use gpmu_agent::cautions;
use gpmu_collect::{Direct, Perf, Source};
use gpmu_telemetry::{Health, State, Verdict};
use pmu_core::cause::Cause;

use super::counting::{self, RESTART_AGENT, TEST_HARDWARE};
use super::finding::Finding;
use super::hardware::kernel_release;
use crate::backend::Backend;
use crate::commands::inventory::{self, KnownGpu, Support};
use crate::sensors;

/// The program through which the module starts the agent.
const LAUNCHER: &str = "/usr/libexec/amdgpu_pmu/start-agent";
/// This folder exists if the machine was booted with systemd.
const SYSTEMD_MARKER: &str = "/run/systemd/system";

pub(super) fn check(backend: &Backend) -> Vec<Finding> {
    if let Err(error) = check_configuration(backend) {
        let remedy = format!("sudoedit {}", backend.config_path().display());
        return vec![Finding::problem(
            "configuration",
            format!("{error:#}"),
            remedy,
        )];
    }

    let gpus = inventory::known_gpus(backend).unwrap_or_default();
    let mut findings = Vec::new();
    if gpus.is_empty() {
        findings.push(Finding::problem(
            "gpu",
            "no AMD GPU is in sysfs",
            "sudo modprobe amdgpu   (or without a GPU: gpmu --sim gfx1201 stat)",
        ));
    }
    for (position, gpu) in gpus.iter().enumerate() {
        // Without the module, `check_direct` can say why a GPU has no PMU.
        if !backend.is_direct() || gpu.support() != Support::Unusable {
            findings.push(check_support(gpu, position));
        }
    }

    findings.extend(check_cautions(backend, &gpus));
    findings.extend(check_health(backend));

    if backend.is_direct() {
        match check_direct(backend, &gpus) {
            Ok(more) => findings.extend(more),
            Err(error) => {
                let detail = format!("{error:#}");
                findings.push(Finding::problem("counting", detail, TEST_HARDWARE));
            }
        }
    } else if let Some(module) = backend.module() {
        findings.extend(check_module(backend, &module, &gpus));
    } else {
        findings.push(explain_missing_module());
    }
    findings
}

/// Reads the configuration, and builds the simulated GPUs that it may ask for.
fn check_configuration(backend: &Backend) -> Result<()> {
    backend.config()?;
    backend.direct_system()?;
    Ok(())
}

fn check_support(gpu: &KnownGpu, position: usize) -> Finding {
    let prefix = if gpu.is_simulated { "simulated " } else { "" };
    let name = format!("{prefix}{}", gpu.node);
    let finding = match gpu.support() {
        Support::Supported(pmu) => Finding::ok("gpu", format!("{name} is {pmu}")),
        Support::Experimental => {
            let detail = format!("support for {name} is experimental");
            Finding::warning("gpu", detail, TEST_HARDWARE)
        }
        Support::Unsupported => Finding::warning(
            "gpu",
            format!("the counters of {name} are not supported"),
            "see the chips in docs/hardware.md",
        ),
        Support::Unusable => Finding::problem(
            "gpu",
            format!("{name} has no PMU"),
            format!("{RESTART_AGENT}; sudo dmesg | grep amdgpu_pmu"),
        ),
    };
    finding.about(gpu.number(position), name)
}

/// Gives the verdict on each PCI device. A GPU that sleeps is not woken for it.
fn check_health(backend: &Backend) -> Vec<Finding> {
    let mut findings = Vec::new();
    for gpu in sensors::read_once(backend, true).unwrap_or_default() {
        let first = gpu.first();
        let name = first.node.to_string();
        let Health { verdict, text, .. } = gpu.health;
        let is_late = matches!(gpu.state, State::Late(_));
        let finding = match verdict {
            Verdict::Healthy => Finding::ok("health", format!("{name} is healthy")),
            Verdict::Unknown if !is_late => continue,
            _ => {
                let detail = format!("{name}: {text}");
                Finding::warning("health", detail, "sudo dmesg | grep amdgpu")
            }
        };
        findings.push(finding.about(first.index, name));
    }
    findings
}

/// Warns of what is set up on the GPUs that may spoil their counts.
fn check_cautions(backend: &Backend, gpus: &[KnownGpu]) -> Vec<Finding> {
    let Ok(system) = backend.system() else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for (position, gpu) in gpus.iter().enumerate() {
        for caution in cautions::of(&*system, &gpu.node) {
            let detail = format!("{}: {}", gpu.node, caution.detail);
            let finding = Finding::warning("gpu", detail, caution.remedy);
            findings.push(finding.about(gpu.number(position), &gpu.node));
        }
    }
    findings
}

/// Checks that this process can open each supported GPU, and can count on it.
fn check_direct(backend: &Backend, gpus: &[KnownGpu]) -> Result<Vec<Finding>> {
    let system = backend.direct_system()?;
    let mut findings = Vec::new();
    for (number, (node, opened)) in gpmu_agent::Gpu::all(&system).into_iter().enumerate() {
        let (Some(_), Err(fault)) = (node.chip(), opened) else {
            continue;
        };
        let detail = format!("{node} cannot be used: {fault}");
        // A fault keeps its errno only as text.
        let finding = if detail.contains("Permission denied") {
            let remedy = "sudo usermod -aG render \"$USER\"   (then log in again)";
            Finding::problem("permissions", detail, remedy)
        } else {
            Finding::problem("gpu", detail, "sudo dmesg | grep amdgpu")
        };
        findings.push(finding.about(number, node));
    }
    let source = Direct::with_settings(&system, &backend.settings()?, |_| ());
    findings.extend(counting::check_all(backend, &source, gpus));
    Ok(findings)
}

/// Checks that a module that is loaded has an agent, and can count on each GPU.
fn check_module(backend: &Backend, module: &Perf, gpus: &[KnownGpu]) -> Vec<Finding> {
    let mut findings = vec![Finding::ok("module", "amdgpu_pmu is loaded")];
    let has_agent = module.pmus().iter().any(|pmu| {
        let status = module.status(pmu.name);
        status.is_ok_and(|status| status.fault != Some(Cause::NoAgent))
    });
    if has_agent {
        findings.push(Finding::ok("agent", "it is running"));
        findings.extend(counting::check_all(backend, module, gpus));
    } else {
        findings.push(explain_missing_agent());
    }
    findings
}

fn explain_missing_agent() -> Finding {
    if !Path::new(LAUNCHER).exists() {
        let detail = format!("it is not running, and {LAUNCHER} is missing");
        return Finding::problem("agent", detail, "sudo make install");
    }
    let remedy = if Path::new(SYSTEMD_MARKER).exists() {
        RESTART_AGENT.into()
    } else {
        format!("sudo setsid -f {LAUNCHER}")
    };
    Finding::problem("agent", "it is not running", remedy)
}

fn explain_missing_module() -> Finding {
    let release = kernel_release();
    let module_index = fs::read_to_string(format!("/lib/modules/{release}/modules.dep"));
    if module_index.is_ok_and(|index| index.contains("/amdgpu_pmu.ko")) {
        return Finding::problem(
            "module",
            "amdgpu_pmu is installed but not loaded",
            "sudo modprobe amdgpu_pmu",
        );
    }
    if is_built_without_rust(&release) {
        return Finding::problem(
            "module",
            format!("kernel {release} was built without Rust, so the module cannot run on it"),
            "gpmu --direct stat",
        );
    }
    Finding::problem(
        "module",
        format!("amdgpu_pmu is not installed for kernel {release}"),
        "make && sudo make install   (or without the module: gpmu --direct stat)",
    )
}

/// Returns whether a kernel's configuration can be found, and lacks Rust.
fn is_built_without_rust(release: &str) -> bool {
    let config = fs::read_to_string(format!("/boot/config-{release}"))
        .or_else(|_| fs::read_to_string(format!("/lib/modules/{release}/build/.config")));
    config.is_ok_and(|config| config.lines().all(|line| line != "CONFIG_RUST=y"))
}
