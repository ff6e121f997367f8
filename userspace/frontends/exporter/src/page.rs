//! Turns the latest sensors, metrics and processes into the series of one scrape.

use gpmu_collect::{Observation, Quality};
use gpmu_telemetry::{Limit, Quantity, Report, Sensors, State, Usage};

use crate::exposition::{Labels, Page};
use crate::families::{self, Naming, SensorSeries, metric_family};

/// What is the same in every scrape.
#[derive(Clone, Debug)]
pub struct PageOptions {
    /// Whose names the series have.
    pub naming: Naming,
    /// This machine's name, which AMD's series have as a label.
    pub hostname: String,
    /// Whether the GPUs are simulated. If so, each of their series says so in a label.
    pub is_simulated: bool,
}

/// Writes the page of each scrape.
pub(crate) struct PageWriter {
    options: PageOptions,
    sensor_series: Vec<SensorSeries>,
}

impl PageWriter {
    pub(crate) fn new(options: PageOptions) -> Self {
        let sensor_series = Quantity::ALL
            .into_iter()
            .map(|quantity| SensorSeries::new(quantity, &options.naming))
            .collect();
        Self {
            options,
            sensor_series,
        }
    }

    pub(crate) fn write(
        &self,
        reports: &[Report<'_>],
        metrics: &[Observation],
        processes: &[Usage],
    ) -> String {
        let mut page = Page::default();
        let version = Labels::default().with("version", env!("CARGO_PKG_VERSION"));
        page.add(&families::BUILD_INFO, &version, 1.0);

        for report in reports {
            let node = report.node;
            let labels = self.gpu_labels(report);
            add_gpu_info(&mut page, &labels, report);
            self.add_sensors(&mut page, &labels, &report.sensors);
            for metric in metrics {
                let device = &metric.pmu.device;
                if device.address == node.address && device.partition == node.partition {
                    self.add_metric(&mut page, &labels, metric);
                }
            }
            // What belongs to a whole PCI device is given once, with its first partition.
            if report.first {
                add_sensor_state(&mut page, &labels, &report.state);
                for usage in processes
                    .iter()
                    .filter(|usage| usage.address == node.address)
                {
                    add_process(&mut page, &labels, usage);
                }
            }
        }
        page.into_text()
    }

    /// Returns the labels that every series of a GPU starts with.
    fn gpu_labels(&self, report: &Report<'_>) -> Labels {
        let node = report.node;
        let mut labels = match self.options.naming {
            Naming::Gpmu => Labels::default()
                .with("gpu", report.index)
                .with("partition", node.partition),
            Naming::Amd { .. } => Labels::default()
                .with("gpu_id", report.index)
                .with("gpu_partition_id", node.partition)
                .with("hostname", &self.options.hostname),
        };
        labels = labels.with("pci_address", node.address);
        if self.options.is_simulated {
            labels = labels.with("simulated", true);
        }
        labels
    }

    fn add_sensors(&self, page: &mut Page, labels: &Labels, sensors: &Sensors) {
        for series in &self.sensor_series {
            let Some(reading) = sensors.get(series.quantity) else {
                continue;
            };
            let value = series.convert(reading);
            match series.label {
                None => page.add(&series.family, labels, value),
                Some(label) => {
                    page.add(&series.family, &labels.with(label.name, label.value), value);
                }
            }
        }
        for errors in &sensors.errors {
            let kind = errors.kind.column().trim_start_matches("ecc_");
            let labels = labels.with("block", &errors.block).with("kind", kind);
            page.add(&families::ECC_BLOCK_ERRORS, &labels, errors.count as f64);
        }
        for limit in Limit::ALL {
            if let Some(is_throttled) = sensors.throttle.and_then(|throttle| throttle.at(limit)) {
                let labels = labels.with("reason", limit.name());
                page.add(&families::THROTTLED, &labels, f64::from(is_throttled));
            }
        }
    }

    fn add_metric(&self, page: &mut Page, gpu_labels: &Labels, metric: &Observation) {
        let mut labels = gpu_labels.clone();
        for (level, index) in metric.location.iter() {
            labels = labels.with(level.name(), index);
        }
        if let Some(value) = metric.value.get() {
            let family = metric_family(&metric.about, &self.options.naming);
            page.add(&family, &labels, value);
        }
        let status = metric.value.status();
        if status.quality() != Quality::Measured {
            let labels = labels
                .with("name", &metric.about.name)
                .with("status", status.quality().name())
                .with("reason", status.reason_text().unwrap_or_default());
            page.add(&families::STATUS_INFO, &labels, 1.0);
        }
    }
}

fn add_gpu_info(page: &mut Page, labels: &Labels, report: &Report<'_>) {
    let arch = match report.node.target {
        Some(target) => target.to_string(),
        None => "unknown".into(),
    };
    let labels = labels
        .with("arch", arch)
        .with("integrated", report.integrated);
    page.add(&families::GPU_INFO, &labels, 1.0);
}

fn add_sensor_state(page: &mut Page, labels: &Labels, state: &State) {
    for name in State::NAMES {
        let is_current = f64::from(state.name() == name);
        let labels = labels.with("state", name);
        page.add(&families::SENSORS_STATE, &labels, is_current);
    }
    if let State::Late(file) = state {
        page.add(&families::SOURCE_LATE, &labels.with("source", file), 1.0);
    }
}

fn add_process(page: &mut Page, gpu_labels: &Labels, usage: &Usage) {
    let labels = gpu_labels
        .with("pid", usage.pid)
        .with("name", usage.name.as_deref().unwrap_or_default())
        .with("cgroup", usage.cgroup.as_deref().unwrap_or_default());
    if let Some(bytes) = usage.vram_bytes {
        page.add(&families::PROCESS_VRAM, &labels, bytes as f64);
    }
    if let Some(bytes) = usage.gtt_bytes {
        page.add(&families::PROCESS_GTT, &labels, bytes as f64);
    }
    for (engine, &busy_ns) in &usage.engine_ns {
        let labels = labels.with("engine", engine);
        let seconds = busy_ns as f64 / 1e9;
        page.add(&families::PROCESS_ENGINE_TIME, &labels, seconds);
    }
}
