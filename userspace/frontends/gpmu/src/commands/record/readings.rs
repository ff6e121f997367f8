//! The sensors of the GPUs, and the host's CPUs and memory.

use gpmu_profile::{Kind, Profile, Sample, SeriesKey};
use gpmu_telemetry::Quantity::{self, *};
use gpmu_telemetry::{Limit, Monitor};
use procfs::{Current, CurrentSI, KernelStats, Meminfo};

/// What changes, of all that there is.
const RECORDED: [Quantity; 16] = [
    Busy,
    MemoryBusy,
    VramUsed,
    GttUsed,
    Edge,
    Junction,
    Memory,
    Fan,
    Voltage,
    Power,
    Energy,
    Clock,
    MemoryClock,
    PcieBandwidth,
    Correctable,
    Uncorrectable,
];

fn throttled(limit: Limit) -> String {
    format!("throttled_{}", limit.name())
}

/// The names of a GPU's series.
pub(super) fn names() -> impl Iterator<Item = String> {
    RECORDED
        .into_iter()
        .map(|quantity| quantity.column().into())
        .chain(Limit::ALL.map(throttled))
}

pub(super) struct Readings {
    pub(super) monitor: Monitor,
    /// For each report of the monitor, its GPU in the profile and the time of its last reading.
    gpus: Vec<(u16, u64)>,
    /// The ticks of all CPUs so far, and the idle ones.
    ticks: Option<[u64; 2]>,
}

impl Readings {
    pub(super) fn new(monitor: Monitor, gpus: impl Iterator<Item = u16>) -> Self {
        Self {
            monitor,
            gpus: gpus.map(|gpu| (gpu, 0)).collect(),
            ticks: None,
        }
    }

    pub(super) fn take(&mut self, profile: &mut Profile) {
        let mut add = |gpu: Option<u16>, name: &str, ns: u64, value: Option<f64>| {
            let key = SeriesKey {
                gpu,
                kind: if gpu.is_some() {
                    Kind::Sensor
                } else {
                    Kind::Host
                },
                name: name.into(),
                ..SeriesKey::default()
            };
            value
                .into_iter()
                .for_each(|value| profile.add_sample(&key, Sample::at(ns, value)));
        };
        for (sensors, (gpu, last_ns)) in self
            .monitor
            .reports()
            .into_iter()
            .map(|report| report.sensors)
            .zip(&mut self.gpus)
        {
            if sensors.read_ns > *last_ns {
                *last_ns = sensors.read_ns;
                let ns = sensors.read_ns + gpmu_uapi::suspended_ns();
                RECORDED.into_iter().for_each(|quantity| {
                    add(Some(*gpu), quantity.column(), ns, sensors.get(quantity))
                });
                for limit in Limit::ALL {
                    let at = sensors.throttle.and_then(|throttle| throttle.at(limit));
                    add(
                        Some(*gpu),
                        &throttled(limit),
                        ns,
                        at.map(|at| u8::from(at).into()),
                    );
                }
            }
        }
        let ticks = KernelStats::current()
            .ok()
            .map(|KernelStats { total: cpu, .. }| {
                let idle = cpu.idle + cpu.iowait.unwrap_or(0);
                [
                    idle + cpu.user
                        + cpu.nice
                        + cpu.system
                        + [cpu.irq, cpu.softirq, cpu.steal]
                            .into_iter()
                            .flatten()
                            .sum::<u64>(),
                    idle,
                ]
            });
        let risen = ticks
            .zip(std::mem::replace(&mut self.ticks, ticks))
            .map(|(now, before)| [0, 1].map(|at| now[at].saturating_sub(before[at]) as f64));
        let (ns, used) = (
            gpmu_scope::now_ns(),
            Meminfo::current()
                .ok()
                .and_then(|memory| memory.mem_total.checked_sub(memory.mem_available?)),
        );
        add(
            None,
            "cpu_busy_percent",
            ns,
            risen
                .filter(|[all, _]| *all > 0.0)
                .map(|[all, idle]| (100.0 - 100.0 * idle / all).max(0.0)),
        );
        add(
            None,
            "memory_used_bytes",
            ns,
            used.map(|bytes| bytes as f64),
        );
    }
}
