//! Lists the machine's GPUs, by joining what sysfs shows with the PMUs that exist.

use anyhow::Result;
use gpmu_collect::{Pmu, Source};
use gpmu_uapi::discover::{self, Node};
use pmu_core::chip::Target;
use pmu_core::protocol::PmuName;
use pmu_core::topology::Topology;

use crate::backend::Backend;

/// A GPU or partition, as far as it is known.
pub(super) struct KnownGpu {
    pub(super) node: Node,
    /// The PMU that the GPU has or, without the module, would have.
    pub(super) pmu: Option<PmuName>,
    /// The topology is known only once the driver has been asked.
    pub(super) topology: Option<Topology>,
    pub(super) is_simulated: bool,
}

/// How well a GPU's counters can be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Support {
    /// gpmu does not know the chip.
    Unsupported,
    /// gpmu knows the chip, but the GPU has no PMU.
    Unusable,
    Experimental,
    Supported(PmuName),
}

impl KnownGpu {
    /// Returns the number of the GPU's PMU, or else its `position` among all known GPUs.
    pub(super) fn number(&self, position: usize) -> usize {
        self.pmu.map_or(position, |PmuName(number)| number)
    }

    pub(super) fn support(&self) -> Support {
        match (self.node.chip(), self.pmu) {
            (None, _) => Support::Unsupported,
            (Some(_), None) => Support::Unusable,
            (Some(chip), Some(_)) if chip.arch.is_experimental() => Support::Experimental,
            (Some(_), Some(pmu)) => Support::Supported(pmu),
        }
    }
}

/// Returns a node's partition, on a chip that can be partitioned.
pub(super) fn partition(node: &Node) -> Option<u8> {
    node.chip()?.arch.has_xccs().then_some(node.partition)
}

/// Returns every GPU and partition, those with a PMU first. Unless this process programs the
/// counters itself, no GPU is woken.
pub(super) fn known_gpus(backend: &Backend) -> Result<Vec<KnownGpu>> {
    let system = backend.system()?;
    let is_simulated = system.is_simulated();
    let mut nodes = discover::nodes(&*system);
    let mut gpus = Vec::new();

    let Some(pmus) = existing_pmus(backend) else {
        for (index, node) in nodes.into_iter().enumerate() {
            gpus.push(KnownGpu {
                pmu: node.chip().map(|_| PmuName(index)),
                node,
                topology: None,
                is_simulated,
            });
        }
        return Ok(gpus);
    };
    for pmu in pmus {
        gpus.push(KnownGpu {
            node: take_node(&mut nodes, &pmu),
            pmu: Some(pmu.name),
            topology: Some(pmu.device.topology),
            is_simulated: pmu.device.simulated,
        });
    }
    for node in nodes {
        gpus.push(KnownGpu {
            node,
            pmu: None,
            topology: None,
            is_simulated,
        });
    }
    Ok(gpus)
}

/// Returns the PMUs of the module or of this process, or `None` if neither is in use.
fn existing_pmus(backend: &Backend) -> Option<Vec<Pmu>> {
    if let Some(module) = backend.module() {
        return Some(module.pmus().to_vec());
    }
    if !backend.is_direct() {
        return None;
    }
    match backend.source() {
        Ok(source) => Some(source.pmus().to_vec()),
        Err(_) => Some(Vec::new()),
    }
}

/// Removes a PMU's node from `nodes` and returns it. If sysfs has none, one is made up from what
/// the PMU knows.
fn take_node(nodes: &mut Vec<Node>, pmu: &Pmu) -> Node {
    let device = &pmu.device;
    let position = nodes
        .iter()
        .position(|node| node.address == device.address && node.partition == device.partition);
    match position {
        Some(index) => nodes.remove(index),
        None => Node {
            address: device.address,
            partition: device.partition,
            target: Some(Target(device.topology.chip().target)),
            ..Node::default()
        },
    }
}
