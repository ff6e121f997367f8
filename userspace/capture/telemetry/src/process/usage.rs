//! What one process uses of one GPU.

use std::collections::BTreeMap;

use pmu_core::protocol::PciAddress;

/// What one process uses of one PCI device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// The id of the process. For a process in another container, it is the id on the host.
    pub pid: u32,
    /// The PCI address of the GPU.
    pub address: PciAddress,
    /// The name of the process's command.
    pub name: Option<String>,
    /// The process's control group, which names its service, container or job.
    pub cgroup: Option<String>,
    /// The process's resident VRAM.
    pub vram_bytes: Option<u64>,
    /// The process's system memory that is resident for the GPU.
    pub gtt_bytes: Option<u64>,
    /// The total time of the process's jobs on each engine. Work on KFD's queues is not included.
    pub engine_ns: BTreeMap<String, u64>,
    /// The share of the time since the previous scan in which the process kept its busiest engine
    /// busy.
    pub busy_percent: Option<f64>,
    /// Whether the process uses KFD, as HIP programs do.
    pub kfd: bool,
}

/// What one process uses of one partition, or of a GPU that is not partitioned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionUse {
    /// The id of the process, as in its [`Usage`].
    pub pid: u32,
    /// The PCI address of the GPU.
    pub address: PciAddress,
    /// The number of the partition.
    pub partition: u8,
    /// The process's resident VRAM on the partition.
    pub vram_bytes: Option<u64>,
}

/// A process on one GPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct UsageKey {
    pub(super) pid: u32,
    pub(super) address: PciAddress,
}

/// The usage of every process on every GPU, in order of pid.
#[derive(Default)]
pub(super) struct Usages {
    pub(super) by_key: BTreeMap<UsageKey, Usage>,
    pub(super) by_partition: BTreeMap<(UsageKey, u8), PartitionUse>,
}

impl Usages {
    /// Returns the usage of a process on a GPU, and adds an empty one if there is none yet.
    pub(super) fn entry(&mut self, key: UsageKey) -> &mut Usage {
        self.by_key.entry(key).or_insert_with(|| Usage {
            pid: key.pid,
            address: key.address,
            ..Usage::default()
        })
    }

    /// Does the same for one partition of the GPU.
    pub(super) fn partition_entry(&mut self, key: UsageKey, partition: u8) -> &mut PartitionUse {
        let unknown = PartitionUse {
            pid: key.pid,
            address: key.address,
            partition,
            vram_bytes: None,
        };
        self.by_partition.entry((key, partition)).or_insert(unknown)
    }
}
