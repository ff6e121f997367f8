//! Two small GPUs for the targets that need one. Each has two shader engines.

use pmu_core::chip::Chip;
use pmu_core::protocol::{Device, PciAddress};
use pmu_core::topology::{CuMasks, Topology};

const L2_CHANNELS: u8 = 16;

fn device(gfx_target_version: u32, xccs: u8, masks: CuMasks) -> Device {
    let chip = Chip::by_target(gfx_target_version).expect("a known chip");
    Device {
        address: PciAddress::default(),
        partition: 0,
        simulated: true,
        topology: Topology::new(chip, xccs, L2_CHANNELS, masks).expect("a possible shape"),
    }
}

/// Returns a gfx1201 whose engines have two shader arrays of four CUs.
pub(crate) fn small_radeon() -> Device {
    let mut masks = CuMasks::default();
    masks[..2].fill([0xf, 0xf]);
    device(120001, 1, masks)
}

/// Returns a gfx942 with two XCCs, whose engines have nine CUs.
pub(crate) fn small_instinct() -> Device {
    let mut masks = CuMasks::default();
    masks[..2].fill([0x1ff, 0]);
    device(90402, 2, masks)
}
