//! Remembers who held a GPU when it was reset or had an uncorrectable error.
//!
//! Such an incident often ends the job, and the GPU goes to the next. The labels of the GPU's other
//! series then name the wrong one, and a count that rises just as its labels change shows no rise
//! to Prometheus. So each incident keeps the holders of its moment.

use std::collections::BTreeMap;
use std::time::SystemTime;

use gpmu_telemetry::Quantity;
use pmu_core::protocol::PciAddress;

use crate::holders::Holders;
use crate::snapshot::Gpu;

/// What has happened to a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IncidentKind {
    /// The GPU, or one of its rings or queues, was reset.
    Reset,
    /// ECC found an error that it could not correct.
    UncorrectableError,
}

impl IncidentKind {
    const ALL: [Self; 2] = [Self::Reset, Self::UncorrectableError];

    /// Returns the name that outputs use for the kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reset => "reset",
            Self::UncorrectableError => "uncorrectable-error",
        }
    }

    /// Returns how many incidents of this kind a GPU has had, if that is known at present.
    fn count(self, gpu: &Gpu) -> Option<f64> {
        match self {
            Self::Reset => Some(gpu.resets.count as f64),
            Self::UncorrectableError => gpu.sensors().get(Quantity::Uncorrectable),
        }
    }
}

/// An incident, as it concerns one partition.
#[derive(Clone, Debug)]
pub struct Incident {
    /// What happened.
    pub kind: IncidentKind,
    /// When it was noticed.
    pub time: SystemTime,
    /// Who held the partition then.
    pub holders: Holders,
}

#[derive(Default)]
struct PartitionLog {
    /// Who held the partition at the previous look.
    holders: Holders,
    latest: BTreeMap<IncidentKind, Incident>,
}

#[derive(Default)]
struct GpuLog {
    counts: BTreeMap<IncidentKind, f64>,
    by_partition: BTreeMap<u8, PartitionLog>,
}

/// The latest incidents of all GPUs.
#[derive(Default)]
pub(crate) struct IncidentLog {
    by_gpu: BTreeMap<PciAddress, GpuLog>,
}

impl IncidentLog {
    /// Notes what has happened to a GPU since the previous look.
    pub(crate) fn look_at(&mut self, gpu: &Gpu) {
        let log = self.by_gpu.entry(gpu.address).or_default();
        let mut new_kinds = Vec::new();
        for kind in IncidentKind::ALL {
            let Some(count) = kind.count(gpu) else {
                continue;
            };
            if log
                .counts
                .insert(kind, count)
                .is_some_and(|old| count > old)
            {
                new_kinds.push(kind);
            }
        }

        for partition in &gpu.partitions {
            let log = log
                .by_partition
                .entry(partition.node.partition)
                .or_default();
            // The incident may have ended the job before it was noticed.
            let holders = if partition.holders.is_empty() {
                &log.holders
            } else {
                &partition.holders
            };
            for &kind in &new_kinds {
                let incident = Incident {
                    kind,
                    time: SystemTime::now(),
                    holders: holders.clone(),
                };
                log.latest.insert(kind, incident);
            }
            log.holders.clone_from(&partition.holders);
        }
    }

    /// Gives each partition of a GPU its latest incidents.
    pub(crate) fn add_to(&self, gpu: &mut Gpu) {
        let Some(log) = self.by_gpu.get(&gpu.address) else {
            return;
        };
        for partition in &mut gpu.partitions {
            if let Some(log) = log.by_partition.get(&partition.node.partition) {
                partition.incidents = log.latest.values().cloned().collect();
            }
        }
    }
}
