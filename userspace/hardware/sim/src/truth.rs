//! The ground truth: what a workload adds to each event, worked out without any packet or register.

use pmu_core::event::{Event, Kind as EventKind};

use crate::behaviour::Behaviour;
use crate::error::WorkloadError;
use crate::instance::{Instance, instances};
use crate::kernel::Shape;
use crate::load::BlockLoads;
use crate::model::Model;
use crate::workload::{Kind, Workload};

/// RDNA adds a level to its accumulator only once in this many cycles.
const RDNA_LEVEL_PERIOD_CYCLES: u64 = 4;

/// The counts of one workload on one model.
pub(crate) struct GroundTruth<'a> {
    model: &'a Model,
    kind: Kind,
    shape: Shape,
    loads: BlockLoads,
}

impl<'a> GroundTruth<'a> {
    pub(crate) fn new(model: &'a Model, workload: &Workload) -> Result<Self, WorkloadError> {
        let shape = Shape::of_workload(workload);
        Ok(Self {
            model,
            kind: workload.kind,
            shape,
            loads: BlockLoads::new(model, workload, &shape)?,
        })
    }

    /// Returns what the workload adds to an event over the whole GPU. There is no such count for an
    /// event that the chip lacks, that follows the clock, or that adds up another slot.
    pub(crate) fn count(&self, event: &Event) -> Option<u64> {
        let arch = self.model.arch();
        let behaviour = Behaviour::of(arch, event.block, event.select(arch)?);
        if let Behaviour::Clock | Behaviour::Idle | Behaviour::Accumulator { .. } = behaviour {
            return None;
        }
        if self.kind == Kind::Fingerprint {
            let instances = instances(self.model, event.block.spec(arch)?.scope);
            return Some(instances.into_iter().map(Instance::fingerprint).sum());
        }

        let divisor = if event.kind == EventKind::Level && !arch.is_cdna() {
            RDNA_LEVEL_PERIOD_CYCLES
        } else {
            1
        };
        let loads = self.loads.of(event.block);
        let amounts = loads
            .iter()
            .map(|load| behaviour.amount(&self.shape, load) / divisor);
        Some(amounts.sum())
    }
}
