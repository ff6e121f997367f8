//! The labels that the series of a GPU start with: which GPU it is, and who holds it.

use gpmu_fleet::{Gpu, Owner, Partition};

use crate::amd;
use crate::exposition::Labels;
use crate::families::Naming;
use crate::options::PageOptions;

/// Returns the labels that name a partition.
pub(crate) fn of_partition(options: &PageOptions, gpu: &Gpu, partition: &Partition) -> Labels {
    let mut labels = match &options.naming {
        Naming::Gpmu => Labels::default()
            .with("gpu", partition.index)
            .with("partition", partition.node.partition),
        Naming::Amd { cluster, .. } => amd::labels(&options.hostname, cluster, gpu, partition),
    };
    labels.push("pci_address", gpu.address);
    if options.is_simulated {
        labels.push("simulated", true);
    }
    labels
}

/// Returns `labels`, followed by those of an owner.
pub(crate) fn with_owner(labels: &Labels, owner: Owner<'_>) -> Labels {
    let mut labels = labels.clone();
    labels.push_known("pod", owner.pod);
    labels.push_known("namespace", owner.namespace);
    labels.push_known("container", owner.container);
    labels.push_known("job_id", owner.job_id);
    labels.push_known("job_user", owner.job_user);
    labels
}

/// Returns `labels`, followed by those that say what a GPU is.
pub(crate) fn with_identity(labels: &Labels, gpu: &Gpu) -> Labels {
    let identity = &gpu.identity;
    let mut labels = match gpu.first().node.target {
        Some(target) => labels.with("arch", target),
        None => labels.with("arch", "unknown"),
    };
    labels.push("integrated", gpu.is_integrated);
    labels.push("model", gpu.name());
    labels.push_known("uuid", identity.uuid().as_deref());
    labels.push_known("serial", identity.serial.as_deref());
    labels.push_known("part_number", identity.part_number.as_deref());
    labels.push_known("driver", identity.driver.as_deref());
    labels.push_known("vbios", identity.vbios.as_deref());
    labels.push_known("compute_partition", identity.compute_partition.as_deref());
    labels.push_known("memory_partition", identity.memory_partition.as_deref());
    labels
}
