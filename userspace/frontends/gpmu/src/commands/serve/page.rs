//! The series of a scrape. `docs/prometheus.md` lists them.

use gpmu_collect::{Measurement, Quality};
use gpmu_metrics::rdc;
use gpmu_telemetry::{Limit, Quantity, Report, State, Usage};

use super::exposition::{Labels, Page, identifier};

/// Whose names the series have.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Names {
    /// Ours, in base units
    Gpmu,
    /// Those of AMD's device-metrics-exporter, in its units, where it has the quantity
    #[value(alias = "device-metrics-exporter")]
    Amd,
}

/// What is the same in every scrape.
pub(super) struct Style {
    pub(super) names: Names,
    /// It goes before AMD's names.
    pub(super) prefix: String,
    pub(super) hostname: String,
    pub(super) simulated: bool,
}

/// A metric's name as a series. Prometheus keeps some endings for other types than a gauge.
pub(super) fn metric_series(name: &str, id: Option<u16>) -> String {
    let name = identifier(name);
    let is_reserved = ["_total", "_count", "_sum", "_bucket"]
        .iter()
        .any(|ending| name.ends_with(ending));
    let family = if id.is_some() {
        name.replace("rdc_fi_prof_", "gpmu_rdc_")
    } else {
        format!("gpmu_metric_{name}")
    };
    if is_reserved {
        family + "_value"
    } else {
        family
    }
}

impl Style {
    fn amd(&self, name: Option<&str>) -> Option<String> {
        name.filter(|_| self.names == Names::Amd)
            .map(|name| format!("{}{name}", self.prefix))
    }

    fn labels(&self, report: &Report<'_>) -> Labels {
        let (node, none) = (report.node, Labels::default());
        let labels = match self.names {
            Names::Gpmu => none
                .with("gpu", report.index)
                .with("partition", node.partition),
            Names::Amd => none
                .with("gpu_id", report.index)
                .with("gpu_partition_id", node.partition)
                .with("hostname", &self.hostname),
        };
        let labels = labels.with("pci_address", node.address);
        if self.simulated {
            labels.with("simulated", true)
        } else {
            labels
        }
    }

    fn sensors(&self, page: &mut Page, labels: &Labels, report: &Report<'_>) {
        let sensors = &report.sensors;
        for (quantity, value) in Quantity::ALL
            .into_iter()
            .filter_map(|quantity| Some((quantity, sensors.get(quantity)?)))
        {
            let theirs = quantity
                .amd_export()
                .and_then(|export| Some((self.amd(Some(export.name))?, export.scale)));
            let (name, scale) = theirs.unwrap_or_else(|| {
                (
                    format!("gpmu_{}", quantity.export().name),
                    quantity.export().scale,
                )
            });
            // Dividing gives 0.57 where multiplying gives 0.5700000000000001.
            page.add(
                &name,
                quantity.help(),
                labels,
                if scale < 1.0 {
                    value / scale.recip().round()
                } else {
                    value * scale
                },
            );
        }
        for errors in &sensors.errors {
            let labels = labels
                .with("block", &errors.block)
                .with("kind", errors.kind.column().trim_start_matches("ecc_"));
            page.add(
                "gpmu_ecc_block_errors_total",
                "ECC errors of each block",
                &labels,
                errors.count as f64,
            );
        }
        for (limit, at) in Limit::ALL
            .into_iter()
            .filter_map(|limit| Some((limit, sensors.throttle?.at(limit)?)))
        {
            page.add(
                "gpmu_throttled",
                "Whether this limit holds the clocks down",
                &labels.with("reason", limit.name()),
                u8::from(at).into(),
            );
        }
    }

    fn state(page: &mut Page, labels: &Labels, report: &Report<'_>) {
        let known = labels.with(
            "arch",
            report
                .node
                .target
                .map_or("unknown".into(), |target| target.to_string()),
        );
        page.add(
            "gpmu_gpu_info",
            "A GPU or partition",
            &known.with("integrated", report.integrated),
            1.0,
        );
        for name in State::NAMES.into_iter().filter(|_| report.first) {
            let help = "Whether the device's sensors are in this state; only awake has values";
            page.add(
                "gpmu_sensors_state",
                help,
                &labels.with("state", name),
                u8::from(report.state.name() == name).into(),
            );
        }
        if let (State::Late(file), true) = (&report.state, report.first) {
            page.add(
                "gpmu_source_late",
                "A file that has not answered",
                &labels.with("source", file),
                1.0,
            );
        }
    }

    fn metric(&self, page: &mut Page, labels: &Labels, one: &Measurement) {
        let labels = one
            .coordinates
            .iter()
            .fold(labels.clone(), |labels, (level, at)| {
                labels.with(level.name(), at)
            });
        let about = &one.about;
        let series = self
            .amd(about.id.and_then(rdc::exporter_name).as_deref())
            .unwrap_or_else(|| metric_series(&about.name, about.id));
        if let Some(value) = one.value {
            let help = if about.description.is_empty() {
                &about.name
            } else {
                &about.description
            };
            let unit = if about.unit.is_empty() {
                String::new()
            } else {
                format!(" ({})", about.unit)
            };
            page.add(
                &series,
                &format!("{help}{unit}, in the latest window"),
                &labels,
                value,
            );
        }
        if one.quality != Quality::Measured {
            let labels = labels
                .with("name", &about.name)
                .with("status", one.quality.name());
            let labels = labels.with("reason", one.reason.as_deref().unwrap_or_default());
            page.add(
                "gpmu_status_info",
                "A metric that is not simply measured, and why",
                &labels,
                1.0,
            );
        }
    }

    fn process(page: &mut Page, labels: &Labels, usage: &Usage) {
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let labels = labels
            .with("pid", usage.pid)
            .with("name", text(&usage.name))
            .with("cgroup", text(&usage.cgroup));
        let memories = [
            (
                "gpmu_process_vram_bytes",
                "A process's resident VRAM",
                usage.vram_bytes,
            ),
            (
                "gpmu_process_gtt_bytes",
                "A process's resident system memory",
                usage.gtt_bytes,
            ),
        ];
        for (name, help, bytes) in memories {
            bytes
                .into_iter()
                .for_each(|bytes| page.add(name, help, &labels, bytes as f64));
        }
        for (engine, ns) in &usage.engine_ns {
            let help = "The time of a process's jobs on an engine, without those on KFD's queues";
            page.add(
                "gpmu_process_engine_seconds_total",
                help,
                &labels.with("engine", engine),
                *ns as f64 / 1e9,
            );
        }
    }

    pub(super) fn render(
        &self,
        reports: &[Report<'_>],
        metrics: &[Measurement],
        processes: &[Usage],
    ) -> String {
        let mut page = Page::default();
        page.add(
            "gpmu_build_info",
            "The version of gpmu",
            &Labels::default().with("version", env!("CARGO_PKG_VERSION")),
            1.0,
        );
        for report in reports {
            let (labels, node) = (self.labels(report), report.node);
            Self::state(&mut page, &labels, report);
            self.sensors(&mut page, &labels, report);
            let is_own = |one: &&Measurement| {
                (one.pmu.device.address, one.pmu.device.partition) == (node.address, node.partition)
            };
            metrics
                .iter()
                .filter(is_own)
                .for_each(|one| self.metric(&mut page, &labels, one));
            let users = processes
                .iter()
                .filter(|usage| report.first && usage.address == node.address);
            users.for_each(|usage| Self::process(&mut page, &labels, usage));
        }
        page.finish()
    }
}
