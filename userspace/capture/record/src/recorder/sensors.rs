//! Samples the GPUs' sensors, and the load on the host's CPUs and memory.

use std::time::Duration;

use gpmu_profile::{Device, Kind, Profile, Sample, SeriesKey};
use gpmu_telemetry::{Limit, Monitor, Quantity, Report, Sensors};
use procfs::{Current, CurrentSI, KernelStats, Meminfo};

use crate::builtin::LocalGpu;
use crate::counting::{apply_constants, pmu_name};

/// How often the sensors are read.
pub(super) const SENSOR_PERIOD: Duration = Duration::from_millis(100);
/// How often the recorder looks for new data: twice a period, so that it misses no reading.
pub(super) const GATHER_PERIOD: Duration = Duration::from_millis(50);
/// The name of a series that is 1 while a limit holds the clocks down starts with this.
pub(super) const THROTTLED_PREFIX: &str = "throttled_";

/// The quantities that are recorded. The others, such as sizes and limits, seldom change.
const RECORDED: [Quantity; 16] = [
    Quantity::Busy,
    Quantity::MemoryBusy,
    Quantity::VramUsed,
    Quantity::GttUsed,
    Quantity::Edge,
    Quantity::Junction,
    Quantity::Memory,
    Quantity::Fan,
    Quantity::Voltage,
    Quantity::Power,
    Quantity::Energy,
    Quantity::Clock,
    Quantity::MemoryClock,
    Quantity::PcieBandwidth,
    Quantity::Correctable,
    Quantity::Uncorrectable,
];

fn throttle_series(limit: Limit) -> String {
    format!("{THROTTLED_PREFIX}{}", limit.name())
}

/// Returns the names of the series that a GPU's sensors can have.
pub(super) fn series_names() -> Vec<String> {
    let quantities = RECORDED.map(|quantity| quantity.column().to_owned());
    let limits = Limit::ALL.map(throttle_series);
    quantities.into_iter().chain(limits).collect()
}

struct MonitoredGpu {
    /// The GPU's index in the profile.
    index: u16,
    /// The time of the last reading that was recorded, so that none is recorded twice.
    last_read_ns: u64,
}

/// The sensors of a recording.
pub(super) struct SensorSampler {
    monitor: Monitor,
    /// An entry for each of the monitor's reports, in their order.
    gpus: Vec<MonitoredGpu>,
    last_cpu_ticks: Option<CpuTicks>,
}

impl SensorSampler {
    /// Adds each of the monitor's GPUs to the profile, with the user's `constants`.
    pub(super) fn new(
        monitor: Monitor,
        constants: &[(String, f64)],
        profile: &mut Profile,
    ) -> Self {
        let mut gpus = Vec::new();
        for report in monitor.reports() {
            gpus.push(MonitoredGpu {
                index: profile.add_gpu(describe(&report, constants)),
                last_read_ns: 0,
            });
        }
        Self {
            monitor,
            gpus,
            last_cpu_ticks: None,
        }
    }

    pub(super) fn reports(&self) -> Vec<Report<'_>> {
        self.monitor.reports()
    }

    /// Returns the monitored GPUs, as the profile has them.
    pub(super) fn local_gpus(&self, profile: &Profile) -> Vec<LocalGpu> {
        let mut gpus = Vec::new();
        for (report, monitored) in self.monitor.reports().iter().zip(&self.gpus) {
            gpus.push(LocalGpu {
                address: report.node.address.to_string(),
                device: profile.gpus[usize::from(monitored.index)].clone(),
            });
        }
        gpus
    }

    /// Waits for two readings. Energy that is integrated from power starts only with the second.
    pub(super) fn warm_up(&self) {
        self.monitor.wait(SENSOR_PERIOD);
        self.read_now();
    }

    /// Has every GPU read at once, and waits up to a period for that.
    pub(super) fn read_now(&self) {
        self.monitor.refresh(SENSOR_PERIOD);
    }

    /// Adds the GPUs' new readings to the profile, and a reading of the host.
    pub(super) fn sample(&mut self, profile: &mut Profile) {
        for (report, gpu) in self.monitor.reports().iter().zip(&mut self.gpus) {
            if report.sensors.read_ns > gpu.last_read_ns {
                gpu.last_read_ns = report.sensors.read_ns;
                add_gpu_samples(profile, gpu.index, &report.sensors);
            }
        }
        self.sample_host(profile);
    }

    fn sample_host(&mut self, profile: &mut Profile) {
        let ticks = CpuTicks::read();
        let now_ns = gpmu_scope::now_ns();
        let busy_percent = ticks.and_then(|now| now.busy_percent_since(self.last_cpu_ticks?));
        if let Some(percent) = busy_percent {
            profile.add_sample(&host_key("cpu_busy_percent"), Sample::at(now_ns, percent));
        }
        self.last_cpu_ticks = ticks;

        if let Some(bytes) = host_memory_used() {
            let sample = Sample::at(now_ns, bytes as f64);
            profile.add_sample(&host_key("memory_used_bytes"), sample);
        }
    }
}

/// Describes a GPU for the profile. It is named after its PMU, or else after its PCI address.
fn describe(report: &Report<'_>, constants: &[(String, f64)]) -> Device {
    let name = match pmu_name(report) {
        Some(name) => name.to_string(),
        None => report.node.address.to_string(),
    };
    Device {
        name,
        product: None,
        gpu: apply_constants(gpmu_collect::describe(report.node, None), constants),
    }
}

fn add_gpu_samples(profile: &mut Profile, gpu_index: u16, sensors: &Sensors) {
    // The monitor's times are on CLOCK_MONOTONIC, which leaves out the time spent suspended.
    let read_ns = sensors.read_ns + gpmu_uapi::suspended_ns();
    for quantity in RECORDED {
        if let Some(value) = sensors.get(quantity) {
            let key = sensor_key(gpu_index, quantity.column().into());
            profile.add_sample(&key, Sample::at(read_ns, value));
        }
    }
    let Some(throttle) = sensors.throttle else {
        return;
    };
    for limit in Limit::ALL {
        if let Some(is_throttled) = throttle.at(limit) {
            let key = sensor_key(gpu_index, throttle_series(limit));
            profile.add_sample(&key, Sample::at(read_ns, f64::from(is_throttled)));
        }
    }
}

fn sensor_key(gpu_index: u16, name: String) -> SeriesKey {
    SeriesKey {
        gpu: Some(gpu_index),
        kind: Kind::Sensor,
        name,
        ..SeriesKey::default()
    }
}

fn host_key(name: &str) -> SeriesKey {
    SeriesKey {
        gpu: None,
        kind: Kind::Host,
        name: name.into(),
        ..SeriesKey::default()
    }
}

fn host_memory_used() -> Option<u64> {
    let memory = Meminfo::current().ok()?;
    memory.mem_total.checked_sub(memory.mem_available?)
}

/// The scheduler's ticks since boot, summed over all CPUs.
#[derive(Clone, Copy)]
struct CpuTicks {
    total: u64,
    /// The ticks in which a CPU was idle, or only waited for I/O.
    idle: u64,
}

impl CpuTicks {
    fn read() -> Option<Self> {
        let cpu = KernelStats::current().ok()?.total;
        let idle = cpu.idle + cpu.iowait.unwrap_or(0);
        let interrupts = cpu.irq.unwrap_or(0) + cpu.softirq.unwrap_or(0);
        let busy = cpu.user + cpu.nice + cpu.system + interrupts + cpu.steal.unwrap_or(0);
        Some(Self {
            total: idle + busy,
            idle,
        })
    }

    /// Returns `None` if no tick has passed since `before`.
    fn busy_percent_since(self, before: Self) -> Option<f64> {
        let total = self.total.saturating_sub(before.total);
        let idle = self.idle.saturating_sub(before.idle);
        if total == 0 {
            return None;
        }
        Some((100.0 - 100.0 * idle as f64 / total as f64).max(0.0))
    }
}
