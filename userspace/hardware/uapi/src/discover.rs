//! Finds GPUs and their partitions in sysfs. No device is opened, so no sleeping GPU is woken.
//!
//! There are two sources. KFD's topology has a node for each partition, with its shape. DRM has a
//! directory for each PCI device, and also shows the GPUs that KFD does not drive.

use std::collections::HashMap;
use std::fmt;
use std::io::ErrorKind;

use pmu_core::chip::{Chip, Target};
use pmu_core::protocol::PciAddress;

use crate::system::System;

const AMD_VENDOR_ID: u64 = 0x1002;

/// Where KFD's topology may be. The first path is a link to the second. Copies of sysfs often have
/// only one of them, or only the last parts of the path.
const KFD_NODE_DIRECTORIES: [&str; 3] = [
    "class/kfd/kfd/topology/nodes",
    "devices/virtual/kfd/kfd/topology/nodes",
    "kfd/topology/nodes",
];

/// Where DRM's cards and render nodes may be. The second is for a copy of that directory alone.
const DRM_DIRECTORIES: [&str; 2] = ["class/drm", "."];

/// The IP discovery entry of the graphics core (GC), whose hardware id is 11.
const GRAPHICS_CORE_DIRECTORY: &str = "ip_discovery/die/0/11/0";

// A PCI location packs the bus, the device and the function into 16 bits.
const PCI_BUS_SHIFT: u32 = 8;
const PCI_DEVICE_SHIFT: u32 = 3;
const PCI_FUNCTION_MASK: u16 = 0b111;

/// A GPU or partition as sysfs shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// The compiler target, unless the kernel is too old to say.
    pub target: Option<Target>,
    /// The PCI address, which all partitions of a GPU share.
    pub address: PciAddress,
    /// The number of the partition, or 0 for a whole GPU.
    pub partition: u8,
    /// The N of `/dev/dri/renderDN`.
    pub render_minor: Option<u32>,
    /// The id by which KFD's ioctls name the node.
    pub gpu_id: Option<u32>,
    /// The PCI device's directory, relative to `/sys`.
    pub directory: Option<String>,
    /// KFD's properties of the node, and the `width`, `mem_clk_max` and `memory_partitions` of its
    /// memory. The map is empty if KFD does not drive the GPU.
    pub properties: HashMap<String, u64>,
}

impl Node {
    /// Returns the chip, if its counters are known.
    pub fn chip(&self) -> Option<&'static Chip> {
        let Target(version) = self.target?;
        Chip::by_target(version)
    }

    /// Returns one of KFD's properties.
    pub fn property(&self, name: &str) -> Option<u64> {
        self.properties.get(name).copied()
    }

    /// Returns the path of the render node, relative to `/dev`.
    pub fn render_node(&self) -> Option<String> {
        self.render_minor.map(|minor| format!("dri/renderD{minor}"))
    }

    /// Reads a file in the PCI device's directory, without the white space around its text.
    pub fn read_device_file(&self, system: &dyn System, name: &str) -> Option<String> {
        let directory = self.directory.as_ref()?;
        let text = system.read(&format!("{directory}/{name}")).ok()?;
        Some(text.trim().to_owned())
    }

    /// Returns a 32-bit property in which KFD puts 0 for "none".
    fn nonzero_property(&self, name: &str) -> Option<u32> {
        let value = u32::try_from(self.property(name)?).ok()?;
        (value != 0).then_some(value)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.target {
            Some(target) => write!(f, "{target} at {}", self.address)?,
            None => write!(f, "the GPU at {}", self.address)?,
        }
        if self.partition > 0 {
            write!(f, ", partition {}", self.partition)?;
        }
        Ok(())
    }
}

/// Parses a number in decimal, or in hexadecimal after `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let text = text.trim();
    let value = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => text.parse().ok()?,
    };
    T::try_from(value).ok()
}

/// Parses a PCI address such as `0000:03:00.0`.
pub fn pci_address(text: &str) -> Option<PciAddress> {
    let mut fields = Vec::new();
    for digits in text.trim().split([':', '.']) {
        fields.push(u32::from_str_radix(digits, 16).ok()?);
    }
    let [domain, bus @ 0..256, device @ 0..32, function @ 0..8] = fields[..] else {
        return None;
    };
    let location = (bus << PCI_BUS_SHIFT) | (device << PCI_DEVICE_SHIFT) | function;
    Some(PciAddress {
        domain,
        location: location as u16,
    })
}

/// Returns every AMD GPU and partition, in the order of their PMUs: discrete before integrated, and
/// then by PCI address. GPUs whose counters are unknown come last.
pub fn nodes(system: &dyn System) -> Vec<Node> {
    let mut nodes = kfd_nodes(system);
    for drm_node in drm_nodes(system) {
        let mut is_known = false;
        for node in &mut nodes {
            if node.address == drm_node.address {
                node.directory.clone_from(&drm_node.directory);
                is_known = true;
            }
        }
        if !is_known {
            nodes.push(drm_node);
        }
    }
    add_memory_partitions(system, &mut nodes);
    sort(&mut nodes);
    nodes
}

/// Puts nodes into the order in which [`nodes`] gives them.
pub fn sort(nodes: &mut [Node]) {
    nodes.sort_by_key(|node| {
        let class = GpuClass::of(node);
        (class, node.address, node.partition, node.render_minor)
    });
}

/// The first key by which GPUs are sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum GpuClass {
    Discrete,
    Integrated,
    Unsupported,
}

impl GpuClass {
    fn of(node: &Node) -> Self {
        match node.chip() {
            Some(chip) if chip.integrated => Self::Integrated,
            Some(_) => Self::Discrete,
            None => Self::Unsupported,
        }
    }
}

fn read_number<T: TryFrom<u64>>(system: &dyn System, path: &str) -> Option<T> {
    number(&system.read(path).ok()?)
}

/// Returns the GPUs and partitions of KFD's topology.
fn kfd_nodes(system: &dyn System) -> Vec<Node> {
    for directory in KFD_NODE_DIRECTORIES {
        if let Ok(names) = system.list(directory) {
            return names
                .iter()
                .filter_map(|name| kfd_node(system, &format!("{directory}/{name}")))
                .collect();
        }
    }
    Vec::new()
}

/// Whether KFD has nodes that this process may not read. KFD shows a GPU's node only to a process
/// whose cgroup allows it to read and write that GPU's render node.
pub fn is_kfd_topology_denied(system: &dyn System) -> bool {
    KFD_NODE_DIRECTORIES.iter().any(|directory| {
        let names = system.list(directory).unwrap_or_default();
        names.iter().any(|name| {
            let properties = system.read(&format!("{directory}/{name}/properties"));
            properties.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
        })
    })
}

/// Reads the `name value` lines of a KFD node and of its first memory bank.
fn kfd_properties(system: &dyn System, directory: &str) -> Option<HashMap<String, u64>> {
    let memory_text = system
        .read(&format!("{directory}/mem_banks/0/properties"))
        .unwrap_or_default();
    let node_text = system.read(&format!("{directory}/properties")).ok()?;

    let mut properties = HashMap::new();
    for line in memory_text.lines().chain(node_text.lines()) {
        let Some((name, value)) = line.trim().split_once(char::is_whitespace) else {
            continue;
        };
        if let Some(value) = number(value) {
            properties.insert(name.to_lowercase(), value);
        }
    }
    Some(properties)
}

/// Reads one node of KFD's topology, unless it is a CPU or cannot be read.
fn kfd_node(system: &dyn System, directory: &str) -> Option<Node> {
    let mut node = Node {
        properties: kfd_properties(system, directory)?,
        ..Node::default()
    };
    let is_cpu = node.property("simd_count")? == 0;
    if is_cpu {
        return None;
    }
    node.target = node.nonzero_property("gfx_target_version").map(Target);

    let mut location = u16::try_from(node.property("location_id")?).ok()?;
    if node.chip().is_some_and(|chip| chip.arch.has_xccs()) {
        // KFD puts a partition's number where the PCI function would be.
        node.partition = (location & PCI_FUNCTION_MASK) as u8;
        location &= !PCI_FUNCTION_MASK;
    }
    node.address = PciAddress {
        domain: node.nonzero_property("domain").unwrap_or(0),
        location,
    };
    node.render_minor = node.nonzero_property("drm_render_minor");
    node.gpu_id = read_number(system, &format!("{directory}/gpu_id"));
    Some(node)
}

/// Returns the AMD GPUs as DRM shows them, once for each card and each render node.
///
/// KFD may lack some of them, if the kernel was built without KFD or the chip is too old for it.
fn drm_nodes(system: &dyn System) -> Vec<Node> {
    for directory in DRM_DIRECTORIES {
        if let Ok(mut names) = system.list(directory) {
            // A render node says more than a card, so `renderD*` must come before `card*`.
            names.sort();
            names.reverse();
            return names
                .iter()
                .filter_map(|name| drm_node(system, directory, name))
                .collect();
        }
    }
    Vec::new()
}

fn drm_node(system: &dyn System, drm_directory: &str, name: &str) -> Option<Node> {
    let directory = format!("{drm_directory}/{name}/device");
    let vendor: u64 = read_number(system, &format!("{directory}/vendor"))?;
    if vendor != AMD_VENDOR_ID {
        return None;
    }
    let uevent = system.read(&format!("{directory}/uevent")).ok()?;
    let slot_name = uevent
        .lines()
        .find_map(|line| line.strip_prefix("PCI_SLOT_NAME="))?;
    let address = pci_address(slot_name)?;
    let chip = graphics_core_version(system, &directory).and_then(Chip::by_core);
    Some(Node {
        target: chip.map(|chip| Target(chip.target)),
        address,
        render_minor: name.strip_prefix("renderD").and_then(number),
        directory: Some(directory),
        ..Node::default()
    })
}

/// Reads the version of a PCI device's graphics core, with a byte for each of its three parts.
fn graphics_core_version(system: &dyn System, device_directory: &str) -> Option<u32> {
    let mut version = 0;
    for part in ["major", "minor", "revision"] {
        let path = format!("{device_directory}/{GRAPHICS_CORE_DIRECTORY}/{part}");
        let value: u8 = read_number(system, &path)?;
        version = (version << u8::BITS) | u32::from(value);
    }
    Some(version)
}

/// Gives the nodes of each partitioned GPU the property `memory_partitions`.
///
/// In a mode such as NPS4, each partition of an MI300 reaches only a part of the memory.
fn add_memory_partitions(system: &dyn System, nodes: &mut [Node]) {
    let partitioned: Vec<PciAddress> = nodes
        .iter()
        .filter(|node| node.partition > 0)
        .map(|node| node.address)
        .collect();
    for node in nodes {
        if !partitioned.contains(&node.address) {
            continue;
        }
        let Some(directory) = &node.directory else {
            continue;
        };
        let mode = system
            .read(&format!("{directory}/current_memory_partition"))
            .unwrap_or_default();
        if let Some(count) = mode.trim().strip_prefix("NPS").and_then(number) {
            node.properties.insert("memory_partitions".into(), count);
        }
    }
}
