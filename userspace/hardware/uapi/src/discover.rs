//! Finding GPUs and partitions in sysfs. It opens no device, so it wakes none.

use std::collections::HashMap;

use pmu_core::chip::{Chip, Target};
use pmu_core::protocol::PciAddress;

use crate::System;

const AMD: u64 = 0x1002;
/// The first is a link to the second. Copies of sysfs often have only one, or only its last parts.
const KFD_NODES: [&str; 3] = [
    "class/kfd/kfd/topology/nodes",
    "devices/virtual/kfd/kfd/topology/nodes",
    "kfd/topology/nodes",
];
const DRM: [&str; 2] = ["class/drm", "."];

/// A GPU or partition as sysfs shows it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// The compiler target, unless the kernel is too old to say.
    pub target: Option<Target>,
    /// Its PCI address.
    pub address: PciAddress,
    /// Which partition it is; 0 for a whole GPU.
    pub partition: u8,
    /// The N of `/dev/dri/renderDN`.
    pub render_minor: Option<u32>,
    /// KFD's name for it.
    pub gpu_id: Option<u32>,
    /// Its PCI device's directory, relative to `/sys`.
    pub directory: Option<String>,
    /// KFD's properties, and its memory's `width`, `mem_clk_max` and `memory_partitions`. Empty if KFD does not drive it.
    pub properties: HashMap<String, u64>,
}

impl Node {
    /// The chip, if its counters are known.
    pub fn chip(&self) -> Option<&'static Chip> {
        Chip::by_target(self.target?.0)
    }

    /// One of KFD's properties.
    pub fn property(&self, name: &str) -> Option<u64> {
        self.properties.get(name).copied()
    }

    /// Its render node, relative to `/dev`.
    pub fn render_node(&self) -> Option<String> {
        self.render_minor.map(|minor| format!("dri/renderD{minor}"))
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.target {
            Some(target) => write!(f, "{target} at {}", self.address)?,
            None => write!(f, "the GPU at {}", self.address)?,
        }
        if self.partition > 0 {
            write!(f, ", partition {}", self.partition)
        } else {
            Ok(())
        }
    }
}

/// Reads a number in decimal, or in hexadecimal after `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let text = text.trim();
    let value = text
        .strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    T::try_from(value.ok()?).ok()
}

fn kfd_node(system: &dyn System, directory: &str) -> Option<Node> {
    let memory = system
        .read(&format!("{directory}/mem_banks/0/properties"))
        .unwrap_or_default();
    let text = system.read(&format!("{directory}/properties")).ok()?;
    let pairs = memory
        .lines()
        .chain(text.lines())
        .filter_map(|line| line.trim().split_once(char::is_whitespace));
    let properties = pairs
        .filter_map(|(name, value)| Some((name.to_lowercase(), number(value)?)))
        .collect();
    let mut node = Node {
        properties,
        ..Node::default()
    };
    node.property("simd_count").filter(|&simds| simds > 0)?;
    let small = |name| {
        node.property(name)
            .and_then(|value| u32::try_from(value).ok())
    };
    let (target, minor, domain) = (
        small("gfx_target_version"),
        small("drm_render_minor"),
        small("domain"),
    );
    let mut location = u16::try_from(node.property("location_id")?).ok()?;
    node.target = target.filter(|&target| target != 0).map(Target);
    if node.chip().is_some_and(|chip| chip.arch.has_xccs()) {
        // KFD puts a partition's number where the PCI function would be.
        node.partition = (location & 7) as u8;
        location &= !7;
    }
    node.address = PciAddress {
        domain: domain.unwrap_or(0),
        location,
    };
    node.render_minor = minor.filter(|&minor| minor != 0);
    node.gpu_id = system
        .read(&format!("{directory}/gpu_id"))
        .ok()
        .and_then(|text| number(&text));
    Some(node)
}

/// Reads `0000:03:00.0`.
pub fn pci_address(text: &str) -> Option<PciAddress> {
    let fields: Option<Vec<u32>> = text
        .trim()
        .split([':', '.'])
        .map(|hex| u32::from_str_radix(hex, 16).ok())
        .collect();
    match fields?[..] {
        [domain, bus @ 0..256, device @ 0..32, function @ 0..8] => Some(PciAddress {
            domain,
            location: ((bus << 8) | (device << 3) | function) as u16,
        }),
        _ => None,
    }
}

/// A GPU as DRM shows it. KFD may not, if the kernel was built without it or the chip is too old.
fn drm_node(system: &dyn System, drm: &str, name: &str) -> Option<Node> {
    let directory = format!("{drm}/{name}/device");
    let read = |file: &str| system.read(&format!("{directory}/{file}")).ok();
    read("vendor")
        .and_then(|vendor| number(&vendor))
        .filter(|&vendor: &u64| vendor == AMD)?;
    let address = pci_address(
        read("uevent")?
            .lines()
            .find_map(|line| line.strip_prefix("PCI_SLOT_NAME="))?,
    )?;
    let core = ["major", "minor", "revision"]
        .into_iter()
        .try_fold(0, |version, part| {
            Some(
                (version << 8)
                    | u32::from(number::<u8>(&read(&format!(
                        "ip_discovery/die/0/11/0/{part}"
                    ))?)?),
            )
        });
    let target = core.and_then(Chip::by_core).map(|chip| Target(chip.target));
    Some(Node {
        target,
        address,
        render_minor: name.strip_prefix("renderD").and_then(number),
        directory: Some(directory),
        ..Node::default()
    })
}

/// In a mode such as NPS4, each partition of an MI300 reaches only its own part of the memory.
fn add_memory_partitions(system: &dyn System, nodes: &mut [Node]) {
    let partitioned: Vec<PciAddress> = nodes
        .iter()
        .filter(|node| node.partition > 0)
        .map(|node| node.address)
        .collect();
    for node in nodes
        .iter_mut()
        .filter(|node| partitioned.contains(&node.address))
    {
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

/// Every AMD GPU and partition, in the order of their PMUs: discrete before integrated, then by
/// PCI address. Those whose counters are unknown come last.
pub fn nodes(system: &dyn System) -> Vec<Node> {
    let topology = KFD_NODES
        .iter()
        .find_map(|path| Some((path, system.list(path).ok()?)));
    let mut nodes: Vec<Node> = topology
        .iter()
        .flat_map(|(path, names)| {
            names
                .iter()
                .filter_map(move |name| kfd_node(system, &format!("{path}/{name}")))
        })
        .collect();
    // Render nodes sort after cards, and say more, so they go first.
    let (drm, mut names) = DRM
        .iter()
        .find_map(|&path| Some((path, system.list(path).ok()?)))
        .unwrap_or_default();
    names.sort_by(|a, b| b.cmp(a));
    for node in names.iter().filter_map(|name| drm_node(system, drm, name)) {
        for known in nodes
            .iter_mut()
            .filter(|known| known.address == node.address)
        {
            known.directory.clone_from(&node.directory);
        }
        if nodes.iter().all(|known| known.address != node.address) {
            nodes.push(node);
        }
    }
    add_memory_partitions(system, &mut nodes);
    nodes.sort_by_key(|node| {
        (
            node.chip().map_or(2, |chip| u8::from(chip.integrated)),
            node.address,
            node.partition,
            node.render_minor,
        )
    });
    nodes
}
