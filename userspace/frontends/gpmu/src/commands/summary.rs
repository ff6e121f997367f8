//! Puts a whole PCI device into a few short texts, for the overviews of `top` and `telemetry`.

use gpmu_fleet::Gpu;
use gpmu_telemetry::{Quantity, Verdict};

const GIB: f64 = (1 << 30) as f64;
/// The marks of a partition that is idle, and of one that is busy for up to each eighth of the
/// time.
const BUSY_MARKS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Returns the number of a GPU, or the numbers of its partitions, as in `8-15`.
pub(super) fn numbers(gpu: &Gpu) -> String {
    let first = gpu.first().index;
    match gpu.partitions.last() {
        Some(last) if last.index != first => format!("{first}-{}", last.index),
        _ => first.to_string(),
    }
}

/// Returns the verdict, with its reason unless the GPU is healthy.
pub(super) fn health(gpu: &Gpu) -> String {
    let verdict = gpu.health.verdict;
    match verdict {
        Verdict::Healthy => verdict.name().into(),
        _ => format!("{}: {}", verdict.name(), gpu.health.code),
    }
}

/// Returns a mark for each partition that shows how busy it is, if the GPU is partitioned.
pub(super) fn busy_strip(gpu: &Gpu) -> Option<String> {
    let mark = |percent: f64| {
        let eighths = (percent / 100.0 * 8.0).ceil() as usize;
        BUSY_MARKS[eighths.min(BUSY_MARKS.len() - 1)]
    };
    let mut strip = String::new();
    for partition in &gpu.partitions {
        strip.push(gpu.partition_busy(partition).map_or('?', mark));
    }
    gpu.is_partitioned().then_some(strip)
}

/// Returns the VRAM in use and all of it, as in `12/192`.
pub(super) fn vram_gib(gpu: &Gpu) -> Option<String> {
    let used = gpu.sensors().get(Quantity::VramUsed)? / GIB;
    let total = gpu.sensors().get(Quantity::VramTotal)? / GIB;
    let decimals = usize::from(used < 10.0);
    Some(format!("{used:.decimals$}/{total:.0}"))
}

/// Returns the temperature of the hottest spot, or else that of the edge, in whole degrees.
pub(super) fn temperature(gpu: &Gpu) -> Option<f64> {
    let sensors = gpu.sensors();
    let celsius = sensors
        .get(Quantity::Junction)
        .or(sensors.get(Quantity::Edge))?;
    Some(celsius.round())
}

/// Returns the partition modes, as in `CPX NPS4`.
pub(super) fn partition_mode(gpu: &Gpu) -> Option<String> {
    let compute = gpu.identity.compute_partition.as_deref()?;
    let memory = gpu.identity.memory_partition.as_deref().unwrap_or_default();
    Some(format!("{compute} {memory}").trim().to_uppercase())
}
