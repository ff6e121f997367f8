//! The checks of `gpmu doctor`: everything between the user and a count.

use std::path::Path;

use gpmu_agent::{Gpu, lock};
use gpmu_collect::select::Selected;
use gpmu_collect::{Collector, Direct, Error, Perf, Pmu, Source, syntax};
use gpmu_uapi::discover::Node;
use pmu_core::cause::Cause;

use super::Finding;
use crate::commands::devices::{self, Entry};
use crate::context::Context;

const LAUNCHER: &str = "/usr/libexec/amdgpu_pmu/start-agent";
const RESTART: &str = "sudo systemctl restart gpmu-agent";

fn gpus(entries: &[Entry]) -> Vec<Finding> {
    if entries.is_empty() {
        return vec![Finding::problem(
            "gpu",
            "no AMD GPU is in sysfs",
            "sudo modprobe amdgpu   (or without a GPU: gpmu --sim gfx1201 stat)",
        )];
    }
    let judge = |Entry {
                     node,
                     name,
                     simulated,
                     ..
                 }: &Entry| {
        let gpu = format!("{}{node}", if *simulated { "simulated " } else { "" });
        match (node.chip(), name) {
            (None, _) => Finding::warning(
                "gpu",
                format!("the counters of {gpu} are not supported"),
                "see the chips in docs/hardware.md",
            ),
            (_, None) => Finding::problem(
                "gpu",
                format!("{gpu} has no PMU"),
                format!("{RESTART}; sudo dmesg | grep amdgpu_pmu"),
            ),
            (Some(chip), _) if chip.arch.is_experimental() => Finding::warning(
                "gpu",
                format!("support for {gpu} is experimental"),
                "gpmu doctor --hardware",
            ),
            (_, Some(name)) => Finding::ok("gpu", format!("{gpu} is {name}")),
        }
    };
    entries.iter().map(judge).collect()
}

fn absent_module() -> Finding {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let read = |path: String| std::fs::read_to_string(path).ok();
    let (modules, release) = (format!("/lib/modules/{}", release.trim()), release.trim());
    let config = read(format!("/boot/config-{release}"))
        .or_else(|| read(format!("{modules}/build/.config")));
    if read(format!("{modules}/modules.dep")).is_some_and(|list| list.contains("/amdgpu_pmu.ko")) {
        Finding::problem(
            "module",
            "amdgpu_pmu is installed but not loaded",
            "sudo modprobe amdgpu_pmu",
        )
    } else if config.is_some_and(|config| !config.lines().any(|line| line == "CONFIG_RUST=y")) {
        Finding::problem(
            "module",
            format!("kernel {release} was built without Rust, so the module cannot run on it"),
            "gpmu --direct stat",
        )
    } else {
        let remedy = "make && sudo make install   (or without the module: gpmu --direct stat)";
        Finding::problem(
            "module",
            format!("amdgpu_pmu is not installed for kernel {release}"),
            remedy,
        )
    }
}

fn agent(module: &Perf) -> Finding {
    let serving = |pmu: &Pmu| {
        module
            .status(pmu.name)
            .is_ok_and(|status| status.fault != Some(Cause::NoAgent))
    };
    match (
        module.pmus().iter().any(serving),
        Path::new(LAUNCHER).exists(),
    ) {
        (true, _) => Finding::ok("agent", "it is running"),
        (false, false) => Finding::problem(
            "agent",
            format!("it is not running, and {LAUNCHER} is missing"),
            "sudo make install",
        ),
        (false, true) if Path::new("/run/systemd/system").exists() => {
            Finding::problem("agent", "it is not running", RESTART)
        }
        (false, true) => Finding::problem(
            "agent",
            "it is not running",
            format!("sudo setsid -f {LAUNCHER}"),
        ),
    }
}

/// Counts the clock on one GPU for a moment.
fn counting(context: &Context, source: &dyn Source, pmu: Pmu, node: Option<&Node>) -> Finding {
    let count = || {
        let selected = Selected::new(&syntax::parse("grbm_count")?, &[pmu], None)?;
        let mut collector = Collector::start(source, selected.bundles)?;
        Ok((
            collector.read()?.pop(),
            source.status(pmu.name)?.unstable_power,
        ))
    };
    let name = pmu.name;
    let device = node
        .and_then(|node| node.render_minor)
        .map_or("/sys/class/drm/card*".into(), |minor| {
            format!("/sys/class/drm/renderD{minor}")
        });
    let set_level = format!(
        "echo profile_standard | sudo tee {device}/device/power_dpm_force_performance_level"
    );
    match count() {
        Ok((_, true)) => Finding::warning(
            "power state",
            format!("{name} counts without the stable power state, so counters may read zero"),
            format!(
                "set stable_power = true in {}, or: {set_level}",
                context.backend().config_path().display()
            ),
        ),
        Ok((Some(reading), _)) if reading.count > 0 => {
            Finding::ok("counting", format!("grbm_count rises on {name}"))
        }
        Ok((reading, _)) => {
            let reason = reading
                .and_then(|reading| reading.reason)
                .unwrap_or_default();
            Finding::warning(
                "counting",
                format!("{name} gave no count: {reason}"),
                "gpmu doctor --hardware",
            )
        }
        Err(Error::Permission) => Finding::problem(
            "permissions",
            "this user may not open system-wide perf events",
            "use sudo, or: sudo setcap cap_perfmon=ep \"$(command -v gpmu)\" && sudo sysctl kernel.perf_event_paranoid=2",
        ),
        Err(Error::Cannot {
            cause: Cause::PowerRefused,
            ..
        }) => Finding::problem(
            "power state",
            format!("{name} was refused the stable power state, which another program may hold"),
            set_level,
        ),
        Err(Error::Cannot {
            cause: Cause::Locked,
            ..
        }) => {
            let file = node.and_then(|node| {
                context
                    .backend()
                    .system()
                    .ok()?
                    .lock_file(&node.render_node()?)
            });
            let holder = file
                .and_then(|file| lock::holder(&file))
                .unwrap_or_else(|| "another gpmu".into());
            Finding::problem(
                "lock",
                format!("the counters of {name} are in use by {holder}"),
                "let it finish, or count through the module with both",
            )
        }
        Err(
            error @ Error::Cannot {
                cause: Cause::Stalled | Cause::Halted | Cause::NoAgent,
                ..
            },
        ) => Finding::problem("agent", error.to_string(), RESTART),
        Err(error) => Finding::problem(
            "counting",
            error.to_string(),
            "sudo dmesg | grep amdgpu; gpmu doctor --hardware",
        ),
    }
}

fn count_on_all(context: &Context, source: &dyn Source, entries: &[Entry]) -> Vec<Finding> {
    let node = |pmu: &Pmu| {
        entries
            .iter()
            .find(|entry| entry.name == Some(pmu.name))
            .map(|entry| &entry.node)
    };
    let mut findings: Vec<Finding> = source
        .pmus()
        .iter()
        .map(|pmu| counting(context, source, *pmu, node(pmu)))
        .collect();
    findings.dedup_by(|a, b| a.detail == b.detail);
    findings
}

fn direct(context: &Context, entries: &[Entry]) -> anyhow::Result<Vec<Finding>> {
    let system = context.backend().direct_system()?;
    let unusable = |(node, gpu): (Node, Result<Gpu, gpmu_agent::Fault>)| {
        let detail = format!(
            "{node} cannot be used: {}",
            gpu.err().filter(|_| node.chip().is_some())?
        );
        let denied = detail.contains("Permission denied");
        let remedy = if denied {
            "sudo usermod -aG render \"$USER\"   (then log in again)"
        } else {
            "sudo dmesg | grep amdgpu"
        };
        Some(Finding::problem(
            if denied { "permissions" } else { "gpu" },
            detail,
            remedy,
        ))
    };
    let mut findings: Vec<Finding> = Gpu::all(&system).into_iter().filter_map(unusable).collect();
    findings.extend(count_on_all(
        context,
        &Direct::new(&system, &context.backend().config()?, |_| ()),
        entries,
    ));
    Ok(findings)
}

pub(super) fn all(context: &Context) -> Vec<Finding> {
    if let Err(error) = context
        .backend()
        .config()
        .and_then(|_| context.backend().direct_system().map(drop))
    {
        let remedy = format!("sudoedit {}", context.backend().config_path().display());
        return vec![Finding::problem(
            "configuration",
            format!("{error:#}"),
            remedy,
        )];
    }
    let entries = devices::entries(context).unwrap_or_default();
    let mut findings = gpus(&entries);
    match context.backend().module() {
        _ if context.backend().is_direct() => {
            // The reason why a GPU has no PMU follows.
            findings
                .retain(|finding| finding.verdict != super::Verdict::Problem || entries.is_empty());
            let failed = |error: anyhow::Error| {
                vec![Finding::problem(
                    "counting",
                    format!("{error:#}"),
                    "gpmu doctor --hardware",
                )]
            };
            findings.extend(direct(context, &entries).unwrap_or_else(failed));
        }
        None => findings.push(absent_module()),
        Some(module) => {
            let agent = agent(&module);
            let running = agent.verdict == super::Verdict::Ok;
            findings.extend([Finding::ok("module", "amdgpu_pmu is loaded"), agent]);
            findings.extend(if running {
                count_on_all(context, &module, &entries)
            } else {
                Vec::new()
            });
        }
    }
    findings
}
