//! Chooses the GPUs to count on, and gathers what formulas may know of each.

use gpmu_collect::{Pmu, Source};
use gpmu_metrics::Gpu;
use gpmu_telemetry::Report;
use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use pmu_core::chip::Target;
use pmu_core::protocol::PmuName;

use crate::error::Error;

/// A GPU or partition that is counted on.
#[derive(Clone, Debug)]
pub struct CountedGpu {
    /// The PMU on which its events are opened.
    pub pmu: Pmu,
    /// The chip and the constants that formulas use.
    pub description: Gpu,
}

impl CountedGpu {
    /// Returns whether one of `reports` is for this GPU's PCI device. A monitor leaves out an
    /// integrated GPU that sits beside a discrete one, unless it was asked not to.
    pub fn is_monitored(&self, reports: &[Report<'_>]) -> bool {
        let address = self.pmu.device.address;
        reports.iter().any(|report| report.node.address == address)
    }
}

/// Overrides a GPU's constants with the user's `NAME=N` pairs.
pub fn apply_constants(mut gpu: Gpu, constants: &[(String, f64)]) -> Gpu {
    for (name, value) in constants {
        gpu.set(name, *value, "--constant");
    }
    gpu
}

/// Returns the name of the PMU that a monitored GPU has, or would have with the module loaded.
/// An unsupported chip gets none.
pub fn pmu_name(report: &Report<'_>) -> Option<PmuName> {
    report.node.chip().map(|_| PmuName(report.index))
}

/// Returns the GPUs of `source` whose PMUs have these numbers, or all of them if `numbers` is
/// empty. Each is described from the sysfs of `system` and from the user's `constants`.
pub fn select_gpus(
    source: &dyn Source,
    system: &dyn System,
    constants: &[(String, f64)],
    numbers: &[usize],
) -> Result<Vec<CountedGpu>, Error> {
    let pmus = source.pmus();
    check_gpu_numbers(numbers, pmus.len())?;

    let nodes = discover::nodes(system);
    let mut gpus = Vec::new();
    for &pmu in pmus {
        let PmuName(number) = pmu.name;
        if numbers.is_empty() || numbers.contains(&number) {
            let description = apply_constants(describe(&pmu, &nodes), constants);
            gpus.push(CountedGpu { pmu, description });
        }
    }
    Ok(gpus)
}

/// Fails if one of the numbers that the user has given is not that of one of `count` GPUs.
pub(crate) fn check_gpu_numbers(numbers: &[usize], count: usize) -> Result<(), Error> {
    if let Some(&number) = numbers.iter().find(|&&number| number >= count) {
        let highest = count.saturating_sub(1);
        return Err(Error::NoSuchGpu { number, highest });
    }
    Ok(())
}

/// Describes a PMU's GPU from its node in sysfs, or from its topology alone if it has no node.
fn describe(pmu: &Pmu, nodes: &[Node]) -> Gpu {
    let device = &pmu.device;
    let mut node = nodes
        .iter()
        .find(|node| node.address == device.address && node.partition == device.partition)
        .cloned()
        .unwrap_or_default();
    node.target = Some(Target(device.topology.chip().target));
    gpmu_collect::describe(&node, Some(&device.topology))
}
