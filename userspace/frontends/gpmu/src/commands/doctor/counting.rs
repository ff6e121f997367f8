//! The last check of `gpmu doctor`: it counts the clock on each GPU for a moment.

use gpmu_agent::lock;
use gpmu_collect::select::Selected;
use gpmu_collect::{Collector, Error, EventReading, Pmu, Source, syntax};
use gpmu_uapi::discover::Node;
use pmu_core::cause::Cause;
use pmu_core::protocol::PmuName;

use super::finding::Finding;
use crate::backend::Backend;
use crate::commands::inventory::KnownGpu;

pub(super) const RESTART_AGENT: &str = "sudo systemctl restart gpmu-agent";
pub(super) const TEST_HARDWARE: &str = "gpmu doctor --hardware";

/// Counts on each of the PMUs of `source`.
pub(super) fn check_all(backend: &Backend, source: &dyn Source, gpus: &[KnownGpu]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for &pmu in source.pmus() {
        let gpu = gpus.iter().find(|gpu| gpu.pmu == Some(pmu.name));
        let check = CountingCheck {
            backend,
            pmu: pmu.name,
            node: gpu.map(|gpu| &gpu.node),
        };
        let finding = match count_clock(source, pmu) {
            Ok(count) => check.judge_count(count),
            Err(error) => check.explain_error(&error),
        };
        let PmuName(number) = pmu.name;
        findings.push(finding.about(number, pmu.name));
    }
    // A problem that is not about one GPU, such as a lack of permission, is given once.
    findings.dedup_by(|a, b| a.detail == b.detail);
    findings
}

struct ClockCount {
    reading: Option<EventReading>,
    /// Whether the GPU counted without the stable power state.
    has_unstable_power: bool,
}

fn count_clock(source: &dyn Source, pmu: Pmu) -> Result<ClockCount, Error> {
    let selected = Selected::new(&syntax::parse("grbm_count")?, &[pmu], None)?;
    let mut collector = Collector::start(source, selected.bundles)?;
    Ok(ClockCount {
        reading: collector.read_events()?.pop(),
        has_unstable_power: source.status(pmu.name)?.unstable_power,
    })
}

/// What a finding about one GPU needs for its remedy.
struct CountingCheck<'a> {
    backend: &'a Backend,
    pmu: PmuName,
    node: Option<&'a Node>,
}

impl CountingCheck<'_> {
    fn judge_count(&self, count: ClockCount) -> Finding {
        let pmu = self.pmu;
        if count.has_unstable_power {
            let config = self.backend.config_path().display();
            let command = self.set_power_level();
            // If the stable power state is wanted, only a level of the user's can have kept it off.
            let is_wanted = self
                .backend
                .config()
                .is_ok_and(|config| config.stable_power);
            let setting = if is_wanted {
                "override_power_level"
            } else {
                "stable_power"
            };
            return Finding::warning(
                "power state",
                format!("{pmu} counts without the stable power state, so counters may read zero"),
                format!("set {setting} = true in {config}, or: {command}"),
            );
        }
        match count.reading {
            Some(reading) if reading.count > 0 => {
                Finding::ok("counting", format!("grbm_count rises on {pmu}"))
            }
            reading => {
                let reason = reading.and_then(|reading| reading.status.reason_text());
                let detail = format!("{pmu} gave no count: {}", reason.unwrap_or_default());
                Finding::warning("counting", detail, TEST_HARDWARE)
            }
        }
    }

    fn explain_error(&self, error: &Error) -> Finding {
        let pmu = self.pmu;
        let cause = match error {
            Error::Permission => return missing_permission(),
            Error::Cannot { cause, .. } => Some(*cause),
            _ => None,
        };
        match cause {
            Some(Cause::PowerRefused) => Finding::problem(
                "power state",
                format!("{pmu} was refused the stable power state, which another program may hold"),
                self.set_power_level(),
            ),
            Some(Cause::Locked) => {
                let holder = self.lock_holder().unwrap_or("another gpmu".into());
                Finding::problem(
                    "lock",
                    format!("the counters of {pmu} are in use by {holder}"),
                    "let it finish, or count through the module with both",
                )
            }
            Some(Cause::Clobbered) => Finding::problem(
                "counting",
                error.to_string(),
                "stop any other profiler, such as rocprofv3, RDC or AMD's device-metrics-exporter",
            ),
            Some(Cause::Stalled | Cause::Halted | Cause::NoAgent) => {
                Finding::problem("agent", error.to_string(), RESTART_AGENT)
            }
            _ => Finding::problem(
                "counting",
                error.to_string(),
                format!("sudo dmesg | grep amdgpu; {TEST_HARDWARE}"),
            ),
        }
    }

    /// Returns the command that puts the GPU into the stable power state by hand.
    fn set_power_level(&self) -> String {
        let device = match self.node.and_then(|node| node.render_minor) {
            Some(minor) => format!("/sys/class/drm/renderD{minor}"),
            None => "/sys/class/drm/card*".into(),
        };
        format!(
            "echo profile_standard | sudo tee {device}/device/power_dpm_force_performance_level"
        )
    }

    /// Describes the process that holds the GPU's lock, if it can be found.
    fn lock_holder(&self) -> Option<String> {
        let render_node = self.node?.render_node()?;
        let lock_file = self.backend.system().ok()?.lock_file(&render_node)?;
        lock::holder(&lock_file)
    }
}

fn missing_permission() -> Finding {
    Finding::problem(
        "permissions",
        "this user may not open system-wide perf events",
        "use sudo, or: sudo setcap cap_perfmon=ep \"$(command -v gpmu)\" && \
         sudo sysctl kernel.perf_event_paranoid=2",
    )
}
