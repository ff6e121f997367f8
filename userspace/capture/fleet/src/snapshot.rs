//! The GPUs of a machine, with their partitions, processes and holders, at one moment.

use std::sync::Arc;

use gpmu_collect::Sample;
use gpmu_telemetry::{
    DeviceReport, Health, Identity, PartitionUse, Quantity, Report, Resets, Sensors, State, Usage,
};
use gpmu_uapi::discover::Node;
use pmu_core::protocol::PciAddress;

use crate::holders::{Holders, Job, Owner};
use crate::incident::Incident;

/// All that is known of a machine's GPUs.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The PCI devices, in the order of their numbers.
    pub gpus: Vec<Gpu>,
    /// The sources of holders that were asked for.
    pub sources: Vec<SourceStatus>,
    /// How many of the GPUs that the kubelet has given to pods are not among `gpus`.
    pub unmatched_devices: Option<usize>,
}

/// Something that tells who holds the GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkloadSource {
    /// The kubelet's pod-resources socket.
    Kubelet,
    /// The control groups of the processes that use the GPUs.
    Slurm,
}

impl WorkloadSource {
    /// Every source.
    pub const ALL: [Self; 2] = [Self::Kubelet, Self::Slurm];

    /// Returns the name that options and outputs use for the source.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kubelet => "kubelet",
            Self::Slurm => "slurm",
        }
    }
}

/// Whether a source of holders works.
#[derive(Clone, Copy, Debug)]
pub struct SourceStatus {
    /// The source.
    pub source: WorkloadSource,
    /// Whether it answered when it was last asked.
    pub is_up: bool,
}

/// A PCI device.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// The PCI address.
    pub address: PciAddress,
    /// Whether the GPU shares a chip with the CPU.
    pub is_integrated: bool,
    /// The GPU's names and numbers.
    pub identity: Arc<Identity>,
    /// Whether the sensors have values.
    pub state: State,
    /// The verdict on the GPU.
    pub health: Health,
    /// The resets since the GPU was first read.
    pub resets: Resets,
    /// The partitions. A GPU that is not partitioned has one.
    pub partitions: Vec<Partition>,
    /// The processes that use the GPU, if they are scanned for.
    pub processes: Vec<Process>,
}

/// A GPU that is not partitioned, or one partition of a GPU.
#[derive(Clone, Debug)]
pub struct Partition {
    /// The position among all GPUs and partitions, by which users name it.
    pub index: usize,
    /// The partition as sysfs shows it, without KFD's properties.
    pub node: Node,
    /// The first partition has the sensors of the whole device. Each has its own busy share, if the
    /// GPU gives that.
    pub sensors: Sensors,
    /// Who holds the partition.
    pub holders: Holders,
    /// The VRAM of the processes on the partition, if they are scanned for.
    pub process_vram_bytes: Option<u64>,
    /// The latest value of each sampled metric.
    pub metrics: Vec<Sample>,
    /// The latest incident of each kind.
    pub incidents: Vec<Incident>,
}

/// A process on one GPU.
#[derive(Clone, Debug)]
pub struct Process {
    /// What the process uses.
    pub usage: Usage,
    /// What the process uses of each partition.
    pub partitions: Vec<PartitionUse>,
    /// The process's job, if it is in one of Slurm's control groups.
    pub job: Option<Job>,
}

impl Gpu {
    /// Takes a report of the sensors. Nothing is known yet of processes, holders and metrics.
    pub fn new(report: DeviceReport<'_>) -> Self {
        let first = &report.partitions[0];
        Self {
            address: first.node.address,
            is_integrated: first.integrated,
            state: first.state.clone(),
            identity: report.identity,
            health: report.health,
            resets: report.resets,
            partitions: report.partitions.into_iter().map(Partition::new).collect(),
            processes: Vec::new(),
        }
    }

    /// Returns the partition that stands for the whole device.
    pub fn first(&self) -> &Partition {
        &self.partitions[0]
    }

    /// Returns the sensors of the whole device.
    pub fn sensors(&self) -> &Sensors {
        &self.first().sensors
    }

    /// Returns whether the GPU is divided, even if KFD hides its other partitions from this
    /// process.
    pub fn is_partitioned(&self) -> bool {
        self.partitions.len() > 1 || self.identity.is_partitioned()
    }

    fn has_hidden_partitions(&self) -> bool {
        self.partitions.len() == 1 && self.identity.is_partitioned()
    }

    /// Returns the name of the product, or else of the chip.
    pub fn name(&self) -> String {
        match (&self.identity.model, self.first().node.target) {
            (Some(model), _) => model.clone(),
            (None, Some(target)) => target.to_string(),
            (None, None) => "AMD GPU".into(),
        }
    }

    /// Returns who holds the whole device. What is measured of all partitions together belongs to
    /// nobody who has only some of them.
    pub fn owner(&self) -> Owner<'_> {
        if self.has_hidden_partitions() {
            return Owner::default();
        }
        let partitions = self.partitions.iter();
        Owner::common(partitions.map(|partition| partition.holders.owner()))
    }

    /// Returns who holds the partitions that a process uses. Its job is its own, if that is known.
    pub fn owner_of<'a>(&'a self, process: &'a Process) -> Owner<'a> {
        let partitions = self.partitions.iter();
        let used = partitions.filter(|partition| process.uses(partition));
        let owner = Owner::common(used.map(|partition| partition.holders.owner()));
        match &process.job {
            Some(job) => owner.with_job_of(Owner::of_job(job)),
            None => owner,
        }
    }

    /// Returns how busy a partition is by itself, in percent.
    pub fn partition_busy(&self, partition: &Partition) -> Option<f64> {
        let is_of_whole_device = partition.sensors.xcc_busy.is_empty();
        if self.has_hidden_partitions() || (self.is_partitioned() && is_of_whole_device) {
            return None;
        }
        partition.sensors.get(Quantity::Busy)
    }

    /// Returns how busy the whole device is, in percent.
    pub fn busy(&self) -> Option<f64> {
        let partitions = self.partitions.iter();
        let sum: Option<f64> = partitions.map(|each| self.partition_busy(each)).sum();
        let mean = sum.map(|sum| sum / self.partitions.len() as f64);
        mean.or(self.sensors().get(Quantity::Busy))
    }

    /// Returns the VRAM in use on a partition. The driver has a figure only for a whole device, so
    /// that of a partition is the sum over its processes.
    pub fn partition_vram_bytes(&self, partition: &Partition) -> Option<f64> {
        if self.is_partitioned() {
            partition.process_vram_bytes.map(|bytes| bytes as f64)
        } else {
            self.sensors().get(Quantity::VramUsed)
        }
    }
}

impl Partition {
    fn new(report: Report<'_>) -> Self {
        let node = report.node;
        Self {
            index: report.index,
            node: Node {
                target: node.target,
                address: node.address,
                partition: node.partition,
                render_minor: node.render_minor,
                ..Node::default()
            },
            sensors: report.sensors,
            holders: Holders::default(),
            process_vram_bytes: None,
            metrics: Vec::new(),
            incidents: Vec::new(),
        }
    }
}

impl Process {
    /// Returns whether the process uses a partition of its GPU.
    pub fn uses(&self, partition: &Partition) -> bool {
        self.use_of(partition).is_some()
    }

    /// Returns what the process uses of a partition of its GPU.
    pub fn use_of(&self, partition: &Partition) -> Option<&PartitionUse> {
        let mut uses = self.partitions.iter();
        uses.find(|used| used.partition == partition.node.partition)
    }
}

/// Returns the partition with this number of the GPU with this address.
pub(crate) fn find_partition(
    gpus: &mut [Gpu],
    address: PciAddress,
    number: u8,
) -> Option<&mut Partition> {
    let gpu = gpus.iter_mut().find(|gpu| gpu.address == address)?;
    let mut partitions = gpu.partitions.iter_mut();
    partitions.find(|partition| partition.node.partition == number)
}
