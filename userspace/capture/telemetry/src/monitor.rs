//! Reads every GPU in the background, with one [thread](crate::poller) for each PCI device.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use parking_lot::Mutex;
use pmu_core::protocol::PciAddress;

use crate::device::{Placement, Settings};
use crate::health::Health;
use crate::hwmon::Hwmon;
use crate::identity::Identity;
use crate::poller::Poller;
use crate::resets::Resets;
use crate::sensors::Sensors;
use crate::state::State;
use crate::sysfs::DeviceFiles;

/// The time between two readings of the ECC counts, unless a monitor is given another.
pub const DEFAULT_ECC_PERIOD: Duration = Duration::from_secs(60);

/// What a [`Monitor`] reads, and how often.
#[derive(Clone, Debug)]
pub struct Options {
    /// The time from the start of one reading to the start of the next.
    pub period: Duration,
    /// Whether to keep integrated GPUs even when there is a discrete one.
    pub integrated: bool,
    /// Whether to read `pcie_bw`, which takes a second.
    pub pcie: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            period: Duration::from_secs(1),
            integrated: false,
            pcie: false,
        }
    }
}

/// The latest that is known of a GPU or a partition.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    /// The position among all GPUs and partitions, which is also the number of the PMU if there is
    /// one.
    pub index: usize,
    /// The GPU or partition.
    pub node: &'a Node,
    /// Whether the GPU shares a chip with the CPU.
    pub integrated: bool,
    /// Whether this is the first partition of its PCI device, which carries that device's sensors.
    pub first: bool,
    /// Whether `sensors` has values.
    pub state: State,
    /// The values. They are never older than a period and a second, but for the ECC counts and the
    /// retired pages, which have a period of their own.
    pub sensors: Sensors,
}

/// The latest that is known of a PCI device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceReport<'a> {
    /// A report on each partition, of which there is at least one.
    pub partitions: Vec<Report<'a>>,
    /// The device's names and numbers. They stay known while it sleeps or is gone.
    pub identity: Arc<Identity>,
    /// The resets since the device was first read.
    pub resets: Resets,
    /// The verdict on the device.
    pub health: Health,
}

/// A GPU that is not partitioned, or one partition of a GPU.
#[derive(Clone)]
struct Partition {
    /// See [`Report::index`].
    index: usize,
    node: Node,
}

/// A PCI device as it was found.
struct Found {
    /// The device's partitions, of which there is at least one.
    partitions: Vec<Partition>,
    is_integrated: bool,
}

impl Found {
    fn new(system: &dyn System, partitions: &[Partition]) -> Self {
        let mut found = Self {
            partitions: partitions.to_vec(),
            is_integrated: false,
        };
        // The name of a GPU says nothing: an Instinct with 256 CUs calls itself "Radeon Graphics".
        found.is_integrated = match partitions[0].node.chip() {
            Some(chip) => chip.integrated,
            None => {
                let directory = found.placement().directory;
                let pending_read = Mutex::new(None);
                let mut files = DeviceFiles::new(system, &directory, &pending_read);
                Hwmon::find(&mut files).is_some_and(|hwmon| hwmon.is_apu())
            }
        };
        found
    }

    fn address(&self) -> PciAddress {
        self.partitions[0].node.address
    }

    fn placement(&self) -> Placement {
        let node = &self.partitions[0].node;
        let nodes = self.partitions.iter().map(|partition| &partition.node);
        Placement {
            address: node.address,
            target: node.target,
            directory: match &node.directory {
                Some(directory) => directory.clone(),
                None => format!("bus/pci/devices/{}", node.address),
            },
            partitions: nodes.map(|node| node.partition).collect(),
        }
    }
}

/// Groups nodes, which are in the order of their PMUs, by PCI device.
fn group_by_device(system: &dyn System, nodes: &[Node]) -> Vec<Found> {
    let mut partitions = Vec::new();
    for (index, node) in nodes.iter().cloned().enumerate() {
        partitions.push(Partition { index, node });
    }
    partitions
        .chunk_by(|a, b| a.node.address == b.node.address)
        .map(|partitions| Found::new(system, partitions))
        .collect()
}

/// Compares two nodes by all but KFD's properties, among which is the CPU's changing clock.
fn is_same_node(a: &Node, b: &Node) -> bool {
    a.address == b.address
        && a.partition == b.partition
        && a.target == b.target
        && a.render_minor == b.render_minor
        && a.gpu_id == b.gpu_id
        && a.directory == b.directory
}

struct Device {
    found: Found,
    /// The monitors that follow from one another share it.
    poller: Arc<Poller>,
}

/// Keeps the sensors of every GPU up to date, until it is dropped.
pub struct Monitor {
    system: Arc<dyn System>,
    settings: Settings,
    keeps_integrated: bool,
    /// Every GPU and partition, also those that are left out.
    nodes: Vec<Node>,
    devices: Vec<Device>,
    left_out: usize,
}

// The locks of parking_lot do not give these traits. The data under them is valid at every step, so
// a panic cannot leave a monitor broken.
impl UnwindSafe for Monitor {}
impl RefUnwindSafe for Monitor {}

impl Monitor {
    /// Finds the GPUs, and starts reading them.
    pub fn start(system: Arc<dyn System>, options: &Options) -> Self {
        Self::with_ecc_period(system, options, DEFAULT_ECC_PERIOD)
    }

    /// Does what [`start`](Self::start) does, with another time between two readings of the ECC
    /// counts. Each such reading queries the hardware.
    pub fn with_ecc_period(
        system: Arc<dyn System>,
        options: &Options,
        ecc_period: Duration,
    ) -> Self {
        let without_gpus = Self {
            system,
            settings: Settings {
                period: options.period,
                ecc_period,
                reads_pcie_bandwidth: options.pcie,
            },
            keeps_integrated: options.integrated,
            nodes: Vec::new(),
            devices: Vec::new(),
            left_out: 0,
        };
        without_gpus.rescan().unwrap_or(without_gpus)
    }

    /// Looks for the GPUs again. If one has appeared or has been repartitioned, this returns a
    /// monitor to use from then on. The totals of energy, throttling and resets go on in it.
    ///
    /// A GPU that has vanished stays, as [`State::Absent`], and so keeps the others' numbers as
    /// they are.
    pub fn rescan(&self) -> Option<Self> {
        let mut nodes = discover::nodes(&*self.system);
        let is_present = |old: &Node| {
            let mut partitions = nodes.iter().filter(|node| node.address == old.address);
            partitions.any(|node| node.directory.is_some() || old.directory.is_none())
        };
        let vanished: Vec<Node> = self
            .nodes
            .iter()
            .filter(|old| !is_present(old))
            .cloned()
            .collect();
        nodes.retain(|node| vanished.iter().all(|old| old.address != node.address));
        nodes.extend(vanished);
        discover::sort(&mut nodes);
        let mut pairs = nodes.iter().zip(&self.nodes);
        let is_same = nodes.len() == self.nodes.len() && pairs.all(|(a, b)| is_same_node(a, b));
        (!is_same).then(|| self.with_nodes(nodes))
    }

    fn with_nodes(&self, nodes: Vec<Node>) -> Self {
        let mut found = group_by_device(&*self.system, &nodes);
        let count = found.len();
        let has_discrete = found.iter().any(|device| !device.is_integrated);
        if has_discrete && !self.keeps_integrated {
            found.retain(|device| !device.is_integrated);
        }
        Self {
            system: Arc::clone(&self.system),
            settings: self.settings,
            keeps_integrated: self.keeps_integrated,
            nodes,
            left_out: count - found.len(),
            devices: found.into_iter().map(|found| self.attach(found)).collect(),
        }
    }

    /// Gives a device the thread that reads it already, or else a new one.
    fn attach(&self, found: Found) -> Device {
        let mut devices = self.devices.iter();
        let poller = match devices.find(|device| device.found.address() == found.address()) {
            Some(device) => {
                device.poller.move_to(found.placement());
                Arc::clone(&device.poller)
            }
            None => {
                let system = Arc::clone(&self.system);
                Arc::new(Poller::start(system, found.placement(), self.settings))
            }
        };
        Device { found, poller }
    }

    /// Returns how many integrated GPUs are left out because there is a discrete one.
    pub fn left_out(&self) -> usize {
        self.left_out
    }

    /// Waits until every GPU has been read once, but no longer than `timeout`.
    pub fn wait(&self, timeout: Duration) {
        let start = Instant::now();
        for device in &self.devices {
            device.poller.wait(timeout.saturating_sub(start.elapsed()));
        }
    }

    /// Has every GPU read again at once, and waits for that no longer than `timeout`.
    pub fn refresh(&self, timeout: Duration) {
        for device in &self.devices {
            device.poller.request_reading();
        }
        self.wait(timeout);
    }

    /// Returns the latest report on each GPU and partition, without waiting.
    pub fn reports(&self) -> Vec<Report<'_>> {
        let devices = self.devices().into_iter();
        devices.flat_map(|device| device.partitions).collect()
    }

    /// Returns the latest report on each PCI device, without waiting.
    pub fn devices(&self) -> Vec<DeviceReport<'_>> {
        self.devices.iter().map(Device::report).collect()
    }
}

impl Device {
    fn report(&self) -> DeviceReport<'_> {
        let latest = self.poller.latest();
        let mut sensors = latest.by_partition.into_iter();
        let mut partitions = Vec::new();
        for (position, partition) in self.found.partitions.iter().enumerate() {
            partitions.push(Report {
                index: partition.index,
                node: &partition.node,
                integrated: self.found.is_integrated,
                first: position == 0,
                state: latest.state.clone(),
                sensors: sensors.next().unwrap_or_default(),
            });
        }
        DeviceReport {
            partitions,
            identity: latest.identity,
            resets: latest.resets,
            health: latest.health,
        }
    }
}
