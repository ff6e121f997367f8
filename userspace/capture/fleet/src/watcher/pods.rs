//! Follows which pod has which GPU.

use std::path::PathBuf;
use std::sync::Arc;

use gpmu_uapi::System;

use super::trouble::{Log, Trouble};
use crate::holders::Container;
use crate::kubelet::{self, Device};
use crate::snapshot::{Snapshot, SourceStatus, WorkloadSource};

/// A container, with the GPUs and partitions that it has been given.
struct Assignment {
    container: Container,
    devices: Vec<Device>,
}

/// The kubelet's latest answer.
#[derive(Default)]
pub(super) struct Pods {
    /// This is `None` if the kubelet gave no answer. The pods of an earlier one may be gone by now.
    assignments: Option<Vec<Assignment>>,
}

impl Pods {
    pub(super) fn add_to(&self, snapshot: &mut Snapshot) {
        snapshot.sources.push(SourceStatus {
            source: WorkloadSource::Kubelet,
            is_up: self.assignments.is_some(),
        });
        let Some(assignments) = &self.assignments else {
            return;
        };
        let mut unmatched = 0;
        for Assignment { container, devices } in assignments {
            for device in devices {
                let mut partitions = snapshot.gpus.iter_mut().flat_map(|gpu| &mut gpu.partitions);
                match partitions.find(|partition| device.is(&partition.node)) {
                    Some(partition) => {
                        partition.holders.containers.insert(container.clone());
                    }
                    None => unmatched += 1,
                }
            }
        }
        snapshot.unmatched_devices = Some(unmatched);
    }
}

/// Asks the kubelet again and again.
pub(super) struct PodLister {
    socket: PathBuf,
    system: Arc<dyn System>,
    trouble: Trouble,
}

impl PodLister {
    pub(super) fn new(socket: PathBuf, system: Arc<dyn System>, log: Log) -> Self {
        Self {
            socket,
            system,
            trouble: Trouble::new("the labels of pods", log),
        }
    }

    pub(super) fn list(&mut self) -> Pods {
        let allocations = match kubelet::list(&self.socket) {
            Ok(allocations) => allocations,
            Err(error) => {
                self.trouble.note(Some(format!(
                    "the kubelet at {}: {error}; its socket needs root, --kubelet names another, \
                     and --workloads=slurm does without",
                    self.socket.display()
                )));
                return Pods::default();
            }
        };
        self.trouble.note(None);

        let mut assignments = Vec::new();
        for allocation in allocations {
            let ids = allocation.device_ids.iter();
            assignments.push(Assignment {
                devices: ids.map(|id| Device::resolve(id, &*self.system)).collect(),
                container: allocation.container,
            });
        }
        Pods {
            assignments: Some(assignments),
        }
    }
}
