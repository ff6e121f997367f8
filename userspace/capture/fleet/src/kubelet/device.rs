//! Finds the GPU or partition that one of Kubernetes's device ids stands for.
//!
//! | Id | From | Device |
//! |---|---|---|
//! | `0000:05:00.0` | AMD's device plugin | The GPU at this address, or its first partition |
//! | `amdgpu_xcp_30` | AMD's device plugin | The partition that has this platform device |
//! | `gpu-9-136` | AMD's DRA driver | The GPU or partition with `card9` and `renderD136` |

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};
use pmu_core::protocol::PciAddress;

/// What a device id says about its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Device {
    Address(PciAddress),
    RenderMinor(u32),
    Unknown,
}

impl Device {
    pub(crate) fn resolve(id: &str, system: &dyn System) -> Self {
        let id = id.to_lowercase();
        if let Some(address) = discover::pci_address(&id) {
            return Self::Address(address);
        }
        render_minor(&id, system).map_or(Self::Unknown, Self::RenderMinor)
    }

    pub(crate) fn is(self, node: &Node) -> bool {
        match self {
            // ROCm gives a partition the address that has its number for the PCI function.
            Self::Address(address) => {
                let location = node.address.location | u16::from(node.partition);
                address.domain == node.address.domain && address.location == location
            }
            Self::RenderMinor(minor) => node.render_minor == Some(minor),
            Self::Unknown => false,
        }
    }
}

fn render_minor(id: &str, system: &dyn System) -> Option<u32> {
    if let Some(numbers) = id.strip_prefix("gpu-") {
        let (_card, render_minor) = numbers.split_once('-')?;
        return render_minor.parse().ok();
    }
    let number: u32 = id.strip_prefix("amdgpu_xcp_")?.parse().ok()?;
    let directory = format!("devices/platform/amdgpu_xcp_{number}/drm");
    let names = system.list(&directory).ok()?;
    let mut minors = names.iter().filter_map(|name| name.strip_prefix("renderD"));
    minors.next()?.parse().ok()
}
