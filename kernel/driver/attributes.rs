// SPDX-License-Identifier: MIT

//! What a GPU's PMU shows in sysfs.

use kernel::prelude::*;

use crate::perf::Group;
use crate::pmu_core::{event::Event, format, protocol::Device};

pub(super) fn groups(device: &Device) -> Result<KVec<Group>> {
    let mut events = Group::new(c"events");
    for (name, event) in Event::names(device.topology.arch()) {
        events.add(
            name,
            format_args!("{}={:#x}", format::EVENT.name, event.config),
        )?;
        if device.simulated {
            // perf prints the unit beside every count.
            events.add(format_args!("{name}.unit"), "simulated")?;
        }
    }

    let mut terms = Group::new(c"format");
    format::terms().try_for_each(|term| terms.add(term.name, term))?;

    // `perf record` keeps these in its header.
    let mut caps = Group::new(c"caps");
    caps.add("arch", device.topology.chip())?;
    caps.add("pci_address", device.address)?;
    caps.add("partition", device.partition)?;
    caps.add("simulated", u8::from(device.simulated))?;

    let mut groups = KVec::new();
    [events, terms, caps]
        .into_iter()
        .try_for_each(|group| groups.push(group, GFP_KERNEL))?;
    Ok(groups)
}
