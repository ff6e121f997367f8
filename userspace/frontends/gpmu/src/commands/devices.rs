//! `gpmu devices`, which shows each GPU's topology, or each of its CUs.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use gpmu_session::table::{Detail, Schema, Table, TableId, Unit};
use pmu_core::block::Scope;
use pmu_core::chip::Arch;
use pmu_core::topology::{Level, Place};

use super::inventory::{self, KnownGpu, Support};
use crate::context::Context;
use crate::output::{self, Format};
use crate::usage::Usage;

const SIMDS_PER_WGP: u64 = 4;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show every CU, with its coordinates in events and in the hardware
    #[arg(long)]
    units: bool,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let gpus = inventory::known_gpus(context.backend())?;
    if gpus.is_empty() {
        output::say(
            "no AMD GPU was found; run 'gpmu doctor', or try a simulated one: \
             gpmu --sim gfx1201 devices",
        );
    } else if arguments.units && gpus.iter().all(|gpu| gpu.topology.is_none()) {
        let message =
            "only the driver knows which units are fused off; load the module, or add --direct";
        bail!(Usage(message.into()));
    }
    let table = if arguments.units {
        cu_table(&gpus)
    } else {
        gpu_table(&gpus, context.format())
    };
    output::print_table(context.format(), &table)
}

fn gpu_table(gpus: &[KnownGpu], format: Format) -> Table {
    let mut schema = Schema::<KnownGpu>::default();
    schema.add("pmu", Unit::Text, pmu_name);
    schema.add("arch", Unit::Text, |gpu| {
        gpu.node.target.map(|target| target.to_string())
    });
    schema
        .add("pci_address", Unit::Text, |gpu| {
            gpu.node.address.to_string()
        })
        .label("PCI address");
    schema.add("partition", Unit::Identifier, |gpu| {
        inventory::partition(&gpu.node)
    });
    add_unit_counts(&mut schema);
    schema
        .add("physical_engines", Unit::Text, physical_engines)
        .label("physical SEs")
        .detail(Detail::Extra);
    schema
        .add("kfd_id", Unit::Identifier, |gpu| gpu.node.gpu_id)
        .detail(Detail::Hidden);
    schema
        .add("render_node", Unit::Text, |gpu| {
            gpu.node.render_node().map(|path| format!("/dev/{path}"))
        })
        .detail(Detail::Hidden);
    schema.add("integrated", Unit::Flag, |gpu| {
        gpu.node.chip().map(|chip| chip.integrated)
    });
    schema.add("support", Unit::Text, move |gpu| match gpu.support() {
        Support::Unsupported => "unsupported",
        Support::Unusable => "unusable",
        Support::Experimental => "experimental",
        // No chip has run this code yet. JSON and CSV keep the word that they were released with.
        Support::Supported(_) if format == Format::Table => "untested on hardware",
        Support::Supported(_) => "supported",
    });
    schema.add("simulated", Unit::Flag, |gpu| gpu.is_simulated);
    schema.table(TableId::Plain, gpus)
}

/// Adds the number of units at each level, from the driver's topology or from KFD's properties.
fn add_unit_counts(schema: &mut Schema<'_, KnownGpu>) {
    schema
        .add("xcc_count", Unit::Number, |gpu| {
            unit_count(gpu, Scope::Xcc).or(gpu.node.property("num_xcc"))
        })
        .label("XCCs");
    schema
        .add("se_count", Unit::Number, |gpu| {
            let from_kfd = kfd_ratio(gpu, "array_count", "simd_arrays_per_engine");
            unit_count(gpu, Scope::Engine).or(from_kfd)
        })
        .label("SEs");
    schema
        .add("wgp_count", Unit::Number, |gpu| unit_count(gpu, Scope::Wgp))
        .detail(Detail::Hidden);
    // KFD comes first here, since with several XCCs the topology includes fused-off CUs.
    schema
        .add("cu_count", Unit::Number, |gpu| {
            kfd_ratio(gpu, "simd_count", "simd_per_cu").or(unit_count(gpu, Scope::Cu))
        })
        .label("CUs");
    schema
        .add("simd_count", Unit::Number, |gpu| {
            let from_topology = unit_count(gpu, Scope::Wgp).map(|wgps| wgps * SIMDS_PER_WGP);
            gpu.node.property("simd_count").or(from_topology)
        })
        .label("SIMDs");
    schema
        .add("l2_channel_count", Unit::Number, |gpu| {
            unit_count(gpu, Scope::Channel)
        })
        .detail(Detail::Hidden);
}

fn pmu_name(gpu: &KnownGpu) -> Option<String> {
    gpu.pmu.map(|name| name.to_string())
}

/// Returns the number of units in `scope`, if the topology is known and the chip has such units.
fn unit_count(gpu: &KnownGpu, scope: Scope) -> Option<u64> {
    let count = gpu.topology?.count(scope) as u64;
    (count > 0).then_some(count)
}

/// Divides one of KFD's properties by another.
fn kfd_ratio(gpu: &KnownGpu, dividend: &str, divisor: &str) -> Option<u64> {
    let node = &gpu.node;
    node.property(dividend)?
        .checked_div(node.property(divisor)?)
}

/// Lists the hardware's numbers of the shader engines that are not fused off, such as `0 1 3`.
fn physical_engines(gpu: &KnownGpu) -> Option<String> {
    let mut engines = BTreeSet::new();
    gpu.topology?.for_each_unit(Scope::Engine, |unit| {
        engines.insert(unit.physical.get(Level::Se));
    });
    let numbers: Vec<String> = engines.iter().map(u8::to_string).collect();
    Some(numbers.join(" "))
}

/// One CU of a GPU.
struct ComputeUnit<'a> {
    gpu: &'a KnownGpu,
    arch: Arch,
    /// The coordinates that events use, which skip the units that are fused off.
    logical: Place,
    /// The coordinates in the hardware.
    physical: Place,
}

impl ComputeUnit<'_> {
    /// Returns the coordinate of `place` at `level`, if this architecture's CUs have that level.
    fn coordinate(&self, place: Place, level: Level) -> Option<u8> {
        Scope::Cu.has(level, self.arch).then(|| place.get(level))
    }
}

fn cu_table(gpus: &[KnownGpu]) -> Table {
    let mut cus = Vec::new();
    for gpu in gpus {
        let Some(topology) = &gpu.topology else {
            continue;
        };
        topology.for_each_unit(Scope::Cu, |unit| {
            cus.push(ComputeUnit {
                gpu,
                arch: topology.arch(),
                logical: unit.logical,
                physical: unit.physical,
            });
        });
    }

    let mut schema = Schema::<ComputeUnit<'_>>::default();
    schema.add("pmu", Unit::Text, |cu| pmu_name(cu.gpu));
    for level in [Level::Xcc, Level::Se, Level::Sa, Level::Wgp, Level::Cu] {
        schema.add(level.name(), Unit::Identifier, move |cu| {
            cu.coordinate(cu.logical, level)
        });
    }
    for level in [Level::Se, Level::Sa, Level::Wgp, Level::Cu] {
        let name = format!("physical_{}", level.name());
        schema.add(&name, Unit::Identifier, move |cu| {
            cu.coordinate(cu.physical, level)
        });
    }
    schema.add("simulated", Unit::Flag, |cu| cu.gpu.is_simulated);
    schema.table(TableId::Plain, &cus)
}
