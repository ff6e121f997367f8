//! Decides whether a GPU's counters can be used, and asks the driver for the GPU's topology.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use gpmu_uapi::drm::{self, DeviceInfo, EngineInfo, Render};
use pmu_core::cause::Cause;
use pmu_core::chip::{Arch, Chip};
use pmu_core::protocol::Device;

use crate::cautions;
use crate::fault::{Fault, WhileDoing};
use crate::queue::KfdClient;
use crate::shape::Shape;

/// A supported GPU or partition. It holds no file open, unless this process has held a KFD queue on
/// it.
pub struct Gpu {
    system: Arc<dyn System>,
    info: DeviceInfo,
    node: Node,
    device: Device,
    has_compute_ring: bool,
    /// KFD's ids of all partitions of the GPU, as they were when the last session began.
    partition_ids: Vec<u32>,
    kfd_client: OnceLock<KfdClient>,
}

impl Gpu {
    /// Asks the driver about a node. This wakes the GPU, but runs nothing on it.
    pub fn new(system: Arc<dyn System>, node: Node) -> Result<Self, Fault> {
        let Some(chip) = node.chip() else {
            return Err(Fault::failed("the counters of this chip are not supported"));
        };
        let render = open_render(&*system, &node)?;
        let info = render.device_info().while_doing("querying the device")?;
        let compute = render
            .compute_info()
            .while_doing("querying its compute rings")?;
        check_usable(chip, &node, &info, &compute)?;

        let device = Device {
            address: node.address,
            partition: node.partition,
            simulated: system.is_simulated(),
            topology: Shape::new(&node, &info).topology(chip)?,
        };
        Ok(Self {
            system,
            info,
            partition_ids: node.gpu_id.into_iter().collect(),
            node,
            device,
            has_compute_ring: compute.rings != 0,
            kfd_client: OnceLock::new(),
        })
    }

    /// Returns every node, each with its GPU or the reason why it cannot be used. The usable ones
    /// are in the order of their PMUs.
    pub fn all(system: &Arc<dyn System>) -> Vec<(Node, Result<Gpu, Fault>)> {
        let mut all = Vec::new();
        for node in discover::nodes(&**system) {
            let gpu = Gpu::new(system.clone(), node.clone());
            all.push((node, gpu));
        }
        all
    }

    /// Returns the GPU's identity and topology, as the module is told them.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns what sysfs says of the GPU.
    pub fn node(&self) -> &Node {
        &self.node
    }

    pub(crate) fn arch(&self) -> Arch {
        self.device.topology.arch()
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Whether the GPU is an SR-IOV virtual function. The driver of Linux 6.12 does not say.
    pub fn is_virtual_function(&self) -> bool {
        is_virtual_function(&self.info)
    }

    /// Returns the figures from which the topology was worked out.
    pub fn shape(&self) -> Shape {
        Shape::new(&self.node, &self.info)
    }

    /// Returns what is set up on the GPU that may spoil its counts or slow its work.
    pub fn cautions(&self) -> Vec<cautions::Caution> {
        cautions::of(&*self.system, &self.node)
    }

    pub(crate) fn has_compute_ring(&self) -> bool {
        self.has_compute_ring
    }

    pub(crate) fn enforces_isolation(&self) -> bool {
        cautions::enforces_isolation(&*self.system, &self.node)
    }

    pub(crate) fn partition_ids(&self) -> &[u32] {
        &self.partition_ids
    }

    /// Reads a file in the directory of the GPU's PCI device.
    pub(crate) fn read_device_file(&self, name: &str) -> Option<String> {
        self.node.read_device_file(&*self.system, name)
    }

    /// Returns the file to lock while counting, if another process could count on this GPU too.
    pub(crate) fn lock_file(&self) -> Option<PathBuf> {
        self.system.lock_file(&self.node.render_node()?)
    }

    /// Makes sure that the render node still leads to this GPU, and follows the GPU if it has come
    /// back under another node. Sending one chip the packets of another could hang it.
    ///
    /// If a GPU of another shape has taken this one's place, that GPU is returned.
    pub(crate) fn rediscover(&mut self) -> Result<Option<Gpu>, Fault> {
        let mut partitions = discover::nodes(&*self.system);
        partitions.retain(|node| node.address == self.node.address);
        let found = partitions
            .iter()
            .find(|node| node.partition == self.node.partition);
        let Some(node) = found else {
            return Err(Fault::new(Cause::Gone, "it is no longer in sysfs"));
        };
        if *node != self.node {
            let rediscovered = Gpu::new(self.system.clone(), node.clone())?;
            if rediscovered.device != self.device {
                return Ok(Some(rediscovered));
            }
            *self = rediscovered;
        }
        self.partition_ids = partitions.iter().filter_map(|node| node.gpu_id).collect();
        Ok(None)
    }

    pub(crate) fn open_render(&self) -> Result<Render, Fault> {
        open_render(&*self.system, &self.node)
    }

    /// Returns this process as KFD's client on the GPU. The first call has to `connect` it.
    pub(crate) fn kfd_client(
        &self,
        connect: impl FnOnce(&dyn System) -> Result<KfdClient, Fault>,
    ) -> Result<KfdClient, Fault> {
        if let Some(client) = self.kfd_client.get() {
            return Ok(client.clone());
        }
        let client = connect(&*self.system)?;
        Ok(self.kfd_client.get_or_init(|| client).clone())
    }
}

fn open_render(system: &dyn System, node: &Node) -> Result<Render, Fault> {
    let Some(path) = node.render_node() else {
        return Err(Fault::failed("it has no render node"));
    };
    let file = system
        .open(&path)
        .while_doing(&format!("opening /dev/{path}"))?;
    Ok(Render(file))
}

fn is_virtual_function(info: &DeviceInfo) -> bool {
    let mode = (info.ids_flags & drm::IDS_FLAGS_MODE_MASK) >> drm::IDS_FLAGS_MODE_SHIFT;
    mode == drm::IDS_FLAGS_MODE_VF
}

/// Refuses a GPU of a supported chip on which the agent's jobs cannot run, or must not.
fn check_usable(
    chip: &Chip,
    node: &Node,
    info: &DeviceInfo,
    compute: &EngineInfo,
) -> Result<(), Fault> {
    // A virtual function of an MI300 or MI350 has its XCCs to itself. Those of other chips take
    // turns on one set of counters.
    if is_virtual_function(info) && !chip.arch.has_xccs() {
        return Err(Fault::failed(
            "it is an SR-IOV virtual function that shares the GPU's counters with other guests",
        ));
    }
    // The kernel gives 0 where it does not know the version.
    let core = compute.core_version;
    if core != 0 && !chip.cores.contains(&core) {
        return Err(Fault::failed(format!(
            "its graphics core {core:#x} is not one of {chip}"
        )));
    }
    let has_kfd = node.gpu_id.is_some();
    if !has_kfd && chip.arch.has_xccs() {
        return Err(Fault::failed(
            "it needs KFD; use a kernel with CONFIG_HSA_AMD",
        ));
    }
    if !has_kfd && compute.rings == 0 {
        return Err(Fault::failed(
            "it has no kernel compute ring; boot without amdgpu.user_queue=2",
        ));
    }
    Ok(())
}
