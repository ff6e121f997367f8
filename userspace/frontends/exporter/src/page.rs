//! Turns a snapshot of the GPUs into the series of one scrape.

use std::time::SystemTime;

use gpmu_collect::{Observation, Quality};
use gpmu_fleet::{Gpu, Partition, Snapshot};
use gpmu_telemetry::{Limit, Quantity, Sensors, State, Usage, Verdict};

use crate::amd::AmdSeries;
use crate::details::DetailSeries;
use crate::exposition::{Labels, Page};
use crate::families::{self, Naming, SensorSeries, metric_family};
use crate::labels::{self, with_owner};
use crate::options::PageOptions;

/// Writes the page of each scrape.
pub(crate) struct PageWriter {
    options: PageOptions,
    sensor_series: Vec<SensorSeries>,
    device_details: Vec<DetailSeries>,
    xcc_series: DetailSeries,
    amd_series: Option<AmdSeries>,
}

impl PageWriter {
    pub(crate) fn new(options: PageOptions) -> Self {
        let naming = &options.naming;
        let sensor_series = Quantity::ALL
            .into_iter()
            .map(|quantity| SensorSeries::new(quantity, naming))
            .collect();
        Self {
            sensor_series,
            device_details: DetailSeries::of_device(naming),
            xcc_series: DetailSeries::of_xccs(naming),
            amd_series: match naming {
                Naming::Gpmu => None,
                Naming::Amd { prefix, cluster } => Some(AmdSeries::new(prefix, cluster)),
            },
            options,
        }
    }

    pub(crate) fn write(&self, snapshot: &Snapshot) -> String {
        let mut page = Page::default();
        self.add_machine(&mut page, snapshot);
        for gpu in &snapshot.gpus {
            self.add_device(&mut page, gpu);
            for partition in &gpu.partitions {
                self.add_partition(&mut page, gpu, partition);
            }
        }
        page.into_text()
    }

    fn add_machine(&self, page: &mut Page, snapshot: &Snapshot) {
        let version = Labels::default().with("version", env!("CARGO_PKG_VERSION"));
        page.add(&families::BUILD_INFO, &version, 1.0);
        for status in &snapshot.sources {
            let labels = Labels::default().with("source", status.source.name());
            page.add(&families::WORKLOAD_SOURCE_UP, &labels, status.is_up.into());
        }
        if let Some(count) = snapshot.unmatched_devices {
            page.add(
                &families::UNMATCHED_DEVICES,
                &Labels::default(),
                count as f64,
            );
        }
        if let Some(amd) = &self.amd_series {
            amd.add_machine(page, &self.options.hostname, &snapshot.gpus);
        }
    }

    /// Adds what belongs to a whole PCI device. It is given once, under the first partition's
    /// number.
    fn add_device(&self, page: &mut Page, gpu: &Gpu) {
        let place = labels::of_partition(&self.options, gpu, gpu.first());
        let labels = with_owner(&place, gpu.owner());
        let sensors = gpu.sensors();

        add_sensor_state(page, &labels, &gpu.state);
        page.add(&families::RESETS, &labels, gpu.resets.count as f64);
        for series in &self.sensor_series {
            let is_of_partition =
                series.quantity == Quantity::Busy && gpu.partition_busy(gpu.first()).is_some();
            if !is_of_partition {
                add_sensor(page, series, &labels, sensors);
            }
        }
        for series in &self.device_details {
            add_detail(page, series, &labels, sensors);
        }
        add_errors(page, &labels, sensors);
        add_throttling(page, &labels, sensors);
        if let Some(amd) = &self.amd_series {
            amd.add_device(page, &labels, sensors);
        }
        if self.options.has_processes {
            for process in &gpu.processes {
                add_process(
                    page,
                    &with_owner(&place, gpu.owner_of(process)),
                    &process.usage,
                );
            }
        }
    }

    fn add_partition(&self, page: &mut Page, gpu: &Gpu, partition: &Partition) {
        let place = labels::of_partition(&self.options, gpu, partition);
        let labels = with_owner(&place, partition.holders.owner());

        page.add(
            &families::GPU_INFO,
            &labels::with_identity(&labels, gpu),
            1.0,
        );
        add_health(page, &labels, gpu);
        for holder in partition.holders.each() {
            page.add(&families::WORKLOAD_INFO, &with_owner(&place, holder), 1.0);
        }
        for incident in &partition.incidents {
            let mut labels = with_owner(&place, incident.holders.owner());
            labels.push("kind", incident.kind.name());
            let since_epoch = incident.time.duration_since(SystemTime::UNIX_EPOCH);
            let seconds = since_epoch.unwrap_or_default().as_secs() as f64;
            page.add(&families::INCIDENT_TIME, &labels, seconds);
        }
        if let Some(percent) = gpu.partition_busy(partition) {
            self.add_busy(page, &labels, &partition.sensors, percent);
        }
        for sample in &partition.metrics {
            self.add_metric(page, &labels, &sample.observation);
        }
        if let Some(amd) = &self.amd_series {
            amd.add_partition(page, &labels, gpu);
        }
    }

    fn add_busy(&self, page: &mut Page, labels: &Labels, sensors: &Sensors, percent: f64) {
        let busy_series = &self.sensor_series[Quantity::Busy as usize];
        add_sensor(page, busy_series, labels, sensors);
        add_detail(page, &self.xcc_series, labels, sensors);
        // AMD's dashboards take the usage of all but MI200 from this series, also on a GPU of one
        // die.
        if self.amd_series.is_some() && sensors.xcc_busy.is_empty() {
            page.add(
                &self.xcc_series.family,
                &labels.with("xcc_index", 0),
                percent,
            );
        }
    }

    fn add_metric(&self, page: &mut Page, gpu_labels: &Labels, metric: &Observation) {
        let mut labels = gpu_labels.clone();
        for (level, index) in metric.location.iter() {
            labels.push(level.name(), index);
        }
        if let Some(value) = metric.value.get() {
            let family = metric_family(&metric.about, &self.options.naming);
            page.add(&family, &labels, value);
        }
        let status = metric.value.status();
        if status.quality() == Quality::Measured {
            return;
        }
        labels.push("name", &metric.about.name);
        labels.push("status", status.quality().name());
        if self.options.has_sentences {
            labels.push("reason", status.reason_text().unwrap_or_default());
        }
        labels.push_known("code", status.reason().map(|reason| reason.code()));
        page.add(&families::STATUS_INFO, &labels, 1.0);
    }
}

fn add_sensor(page: &mut Page, series: &SensorSeries, labels: &Labels, sensors: &Sensors) {
    let Some(reading) = sensors.get(series.quantity) else {
        return;
    };
    let value = series.convert(reading);
    match series.label {
        None => page.add(&series.family, labels, value),
        Some(label) => page.add(&series.family, &labels.with(label.name, label.value), value),
    }
}

fn add_detail(page: &mut Page, series: &DetailSeries, labels: &Labels, sensors: &Sensors) {
    for element in series.read(sensors) {
        match series.label {
            None => page.add(&series.family, labels, element.value),
            Some(label) => page.add(
                &series.family,
                &labels.with(label, element.index),
                element.value,
            ),
        }
    }
}

fn add_errors(page: &mut Page, labels: &Labels, sensors: &Sensors) {
    for errors in &sensors.errors {
        let kind = errors.kind.column().trim_start_matches("ecc_");
        let labels = labels.with("block", &errors.block).with("kind", kind);
        page.add(&families::ECC_BLOCK_ERRORS, &labels, errors.count as f64);
    }
    if let Some(pages) = sensors.retired_pages {
        let states = [
            ("reserved", pages.reserved),
            ("pending", pages.pending),
            ("failed", pages.failed),
        ];
        for (state, count) in states {
            page.add(
                &families::RETIRED_PAGES,
                &labels.with("state", state),
                count as f64,
            );
        }
    }
}

fn add_throttling(page: &mut Page, gpu_labels: &Labels, sensors: &Sensors) {
    for limit in Limit::ALL {
        let labels = gpu_labels.with("reason", limit.name());
        if let Some(is_throttled) = sensors.throttle.and_then(|throttle| throttle.at(limit)) {
            page.add(&families::THROTTLED, &labels, f64::from(is_throttled));
        }
        if let Some(seconds) = sensors.throttled_seconds(limit) {
            page.add(&families::THROTTLED_TIME, &labels, seconds);
        }
    }
}

fn add_health(page: &mut Page, labels: &Labels, gpu: &Gpu) {
    let verdict = gpu.health.verdict;
    if verdict != Verdict::Unknown {
        page.add(
            &families::HEALTHY,
            labels,
            f64::from(verdict == Verdict::Healthy),
        );
    }
    let mut labels = labels.with("verdict", verdict.name());
    labels.push("reason", gpu.health.code);
    page.add(&families::HEALTH_INFO, &labels, 1.0);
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
