//! `gpmu devices`.

use std::collections::BTreeSet;

use anyhow::Result;
use gpmu_collect::{Pmu, Source};
use gpmu_uapi::discover::{self, Node};
use pmu_core::block::Scope;
use pmu_core::chip::{Chip, Target};
use pmu_core::protocol::PmuName;
use pmu_core::topology::{Level, Topology};

use crate::Usage;
use crate::context::Context;
use crate::output::{self, Cell, row};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show every CU, with its coordinates in events and in the hardware
    #[arg(long)]
    units: bool,
}

/// A GPU, as far as it is known.
pub(super) struct Entry {
    pub(super) node: Node,
    /// The PMU that it has or would have.
    pub(super) name: Option<PmuName>,
    /// Known only once the driver has been asked.
    pub(super) topology: Option<Topology>,
    pub(super) simulated: bool,
}

impl Entry {
    pub(super) fn chip(&self) -> Option<&'static Chip> {
        self.node.chip()
    }
}

/// Every GPU and partition. Unless this process drives them, it wakes none.
pub(super) fn entries(context: &Context) -> Result<Vec<Entry>> {
    let system = context.backend().system()?;
    let (mut nodes, simulated) = (discover::nodes(&*system), system.is_simulated());
    let pmus: Vec<Pmu> = match context.backend().module() {
        Some(module) => module.pmus().to_vec(),
        None if context.backend().is_direct() => context
            .backend()
            .source()
            .map(|source| source.pmus().to_vec())
            .unwrap_or_default(),
        None => {
            let entry = |(index, node): (usize, Node)| Entry {
                name: node.chip().map(|_| PmuName(index)),
                node,
                topology: None,
                simulated,
            };
            return Ok(nodes.into_iter().enumerate().map(entry).collect());
        }
    };
    let mut entries = Vec::new();
    for Pmu { name, device } in pmus {
        let (address, partition, target) = (
            device.address,
            device.partition,
            Some(Target(device.topology.chip().target)),
        );
        let found = nodes
            .iter()
            .position(|node| (node.address, node.partition) == (address, partition));
        let node = found.map_or(
            Node {
                address,
                partition,
                target,
                ..Node::default()
            },
            |index| nodes.remove(index),
        );
        entries.push(Entry {
            node,
            name: Some(name),
            topology: Some(device.topology),
            simulated: device.simulated,
        });
    }
    entries.extend(nodes.into_iter().map(|node| Entry {
        node,
        name: None,
        topology: None,
        simulated,
    }));
    Ok(entries)
}

fn describe(entry: &Entry) -> Vec<Cell> {
    let Entry {
        node,
        name,
        topology,
        simulated,
    } = entry;
    let count = |scope| {
        topology
            .map(|topology| topology.count(scope) as u64)
            .filter(|&count| count > 0)
    };
    let ratio = |over, under| node.property(over)?.checked_div(node.property(under)?);
    let mut engines = BTreeSet::new();
    topology.inspect(|topology| {
        topology.for_each(Scope::Engine, |unit| {
            _ = engines.insert(unit.physical.get(Level::Se))
        })
    });
    let engines: Vec<String> = engines.iter().map(u8::to_string).collect();
    let support = match (entry.chip(), name) {
        (None, _) => "unsupported",
        (_, None) => "unusable",
        (Some(chip), _) if chip.arch.is_experimental() => "experimental",
        _ => "supported",
    };
    row! {
        "pmu" => name.map(|name| name.to_string()),
        "arch" => node.target.map(|target| target.to_string()),
        "pci_address" => node.address.to_string(),
        "partition" => entry.chip().filter(|chip| chip.arch.has_xccs()).map(|_| node.partition),
        "xcc_count" => count(Scope::Xcc).or(node.property("num_xcc")),
        "se_count" => count(Scope::Engine).or(ratio("array_count", "simd_arrays_per_engine")),
        "wgp_count" => count(Scope::Wgp),
        "cu_count" => ratio("simd_count", "simd_per_cu").or(count(Scope::Cu)),
        "simd_count" => node.property("simd_count").or(count(Scope::Wgp).map(|wgps| 4 * wgps)),
        "l2_channel_count" => count(Scope::Channel),
        "physical_engines" => topology.map(|_| engines.join(" ")),
        "kfd_id" => node.gpu_id,
        "render_node" => node.render_node().map(|path| format!("/dev/{path}")),
        "integrated" => entry.chip().map(|chip| chip.integrated),
        "support" => support,
        "simulated" => simulated,
    }
}

fn units(entry: &Entry) -> Vec<Vec<Cell>> {
    let (Some(topology), mut rows) = (entry.topology, Vec::new()) else {
        return Vec::new();
    };
    topology.for_each(Scope::Cu, |unit| {
        let has = |level| Scope::Cu.has(level, topology.arch());
        let [logical, physical] = [unit.logical, unit.physical]
            .map(|place| move |level| has(level).then(|| place.get(level)));
        rows.push(row! {
            "pmu" => entry.name.map(|name| name.to_string()),
            "xcc" => logical(Level::Xcc),
            "se" => logical(Level::Se),
            "sa" => logical(Level::Sa),
            "wgp" => logical(Level::Wgp),
            "cu" => logical(Level::Cu),
            "physical_se" => physical(Level::Se),
            "physical_sa" => physical(Level::Sa),
            "physical_wgp" => physical(Level::Wgp),
            "physical_cu" => physical(Level::Cu),
            "simulated" => entry.simulated,
        });
    });
    rows
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let entries = entries(context)?;
    if entries.is_empty() {
        output::say(format_args!(
            "no AMD GPU was found; run 'gpmu doctor', or try a simulated one: gpmu --sim gfx1201 devices"
        ));
    } else if arguments.units && entries.iter().all(|entry| entry.topology.is_none()) {
        return Err(Usage(
            "only the driver knows which units are fused off; load the module, or add --direct"
                .into(),
        )
        .into());
    }
    let rows: Vec<_> = if arguments.units {
        entries.iter().flat_map(units).collect()
    } else {
        entries.iter().map(describe).collect()
    };
    output::print(
        context.format(),
        &["kfd_id", "render_node", "wgp_count", "l2_channel_count"],
        &rows,
    )
}
