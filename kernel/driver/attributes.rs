// SPDX-License-Identifier: MIT

//! What a GPU's PMU shows in sysfs.

use kernel::prelude::*;

use crate::perf::AttributeGroup;
use crate::pmu_core::{event::Event, format, protocol::Device};

/// Builds the subdirectories of the PMU of `device`. This may sleep.
pub(super) fn groups(device: &Device) -> Result<KVec<AttributeGroup>> {
    let mut groups = KVec::new();
    groups.push(events_group(device)?, GFP_KERNEL)?;
    groups.push(format_group()?, GFP_KERNEL)?;
    groups.push(caps_group(device)?, GFP_KERNEL)?;
    Ok(groups)
}

/// Builds `events/`, which has a file such as `sq_waves`, holding `event=0x1e`, for each name.
fn events_group(device: &Device) -> Result<AttributeGroup> {
    let mut group = AttributeGroup::new(c"events");
    let term = format::EVENT.name;
    for (name, event) in Event::names(device.topology.arch()) {
        group.add(name, format_args!("{term}={:#x}", event.config))?;
        if device.simulated {
            // perf prints the unit beside every count, so nobody takes it for a real GPU's.
            group.add(format_args!("{name}.unit"), "simulated")?;
        }
    }
    Ok(group)
}

/// Builds `format/`, which has a file such as `se`, holding `config1:8-15`, for each term.
fn format_group() -> Result<AttributeGroup> {
    let mut group = AttributeGroup::new(c"format");
    for term in format::terms() {
        group.add(term.name, term)?;
    }
    Ok(group)
}

/// Builds `caps/`, which identifies the GPU. `perf record` keeps these files in its header.
fn caps_group(device: &Device) -> Result<AttributeGroup> {
    let mut group = AttributeGroup::new(c"caps");
    group.add("arch", device.topology.chip())?;
    group.add("pci_address", device.address)?;
    group.add("partition", device.partition)?;
    group.add("simulated", u8::from(device.simulated))?;
    Ok(group)
}
