//! The registers of each block's counter slots.
//!
//! Row `n` of the table `<BLOCK>_PERFCOUNTERS` holds the addresses of
//! `<BLOCK>_PERFCOUNTER<n>_SELECT`, `_LO` and `_HI`. The addresses follow no regular pattern, so
//! all of them are listed.

use pmu_core::block::Block;
use pmu_core::chip::Arch;

/// The registers of one hardware counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The address of the `_SELECT` register, which chooses the event.
    pub select: u32,
    /// The address of the `_LO` register, which has the low 32 bits of the count.
    pub low: u32,
    /// The address of the `_HI` register, unless the counter has only 32 bits.
    pub high: Option<u32>,
}

/// Returns the slots of a block, in order. There are none if `arch` lacks the block.
pub fn slots(arch: Arch, block: Block) -> Vec<Slot> {
    use Arch::{Gfx90a, Gfx103, Gfx110, Gfx115, Gfx120, Gfx942, Gfx950};

    let table = match (block, arch) {
        (Block::Grbm, _) => GRBM_PERFCOUNTERS,
        (Block::Cpc, _) => CPC_PERFCOUNTERS,
        (Block::Cpf, _) => CPF_PERFCOUNTERS,
        (Block::Spi, Gfx90a | Gfx942 | Gfx950 | Gfx103 | Gfx110 | Gfx115) => SPI_PERFCOUNTERS,
        (Block::Spi, Gfx120) => SPI_PERFCOUNTERS_GFX12,
        (Block::Sq, Gfx90a | Gfx942 | Gfx950 | Gfx103) => SQ_PERFCOUNTERS,
        (Block::Sq, Gfx110 | Gfx115 | Gfx120) => SQ_PERFCOUNTERS_GFX11,
        (Block::Sqg, Gfx90a | Gfx942 | Gfx950 | Gfx103) => &[],
        (Block::Sqg, Gfx110 | Gfx115 | Gfx120) => SQG_PERFCOUNTERS,
        (Block::Ta, _) => TA_PERFCOUNTERS,
        (Block::Td, _) => TD_PERFCOUNTERS,
        (Block::Tcp, _) => TCP_PERFCOUNTERS,
        (Block::Gl1c | Block::Gl2c, Gfx90a | Gfx942 | Gfx950) => &[],
        (Block::Gl1c, Gfx103 | Gfx110 | Gfx115) => GL1C_PERFCOUNTERS,
        (Block::Gl1c, Gfx120) => GL1C_PERFCOUNTERS_GFX12,
        (Block::Gl2c, Gfx103 | Gfx110 | Gfx115) => GL2C_PERFCOUNTERS,
        (Block::Gl2c, Gfx120) => GL2C_PERFCOUNTERS_GFX12,
        (Block::Tcc, Gfx90a | Gfx942 | Gfx950) => TCC_PERFCOUNTERS,
        (Block::Tcc, Gfx103 | Gfx110 | Gfx115 | Gfx120) => &[],
    };
    table.to_vec()
}

#[rustfmt::skip]
const GRBM_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xd840, low: 0xd040, high: Some(0xd041) },
    Slot { select: 0xd841, low: 0xd043, high: Some(0xd044) },
];

#[rustfmt::skip]
const CPC_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xd809, low: 0xd006, high: Some(0xd007) },
    Slot { select: 0xd803, low: 0xd004, high: Some(0xd005) },
];

#[rustfmt::skip]
const CPF_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xd807, low: 0xd00a, high: Some(0xd00b) },
    Slot { select: 0xd805, low: 0xd008, high: Some(0xd009) },
];

/// SPI has each `_HI` register before its `_LO`.
#[rustfmt::skip]
const SPI_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xd980, low: 0xd181, high: Some(0xd180) },
    Slot { select: 0xd981, low: 0xd183, high: Some(0xd182) },
    Slot { select: 0xd982, low: 0xd185, high: Some(0xd184) },
    Slot { select: 0xd983, low: 0xd187, high: Some(0xd186) },
    Slot { select: 0xd988, low: 0xd189, high: Some(0xd188) },
    Slot { select: 0xd989, low: 0xd18b, high: Some(0xd18a) },
];

#[rustfmt::skip]
const SPI_PERFCOUNTERS_GFX12: &[Slot] = &[
    Slot { select: 0xd980, low: 0xd181, high: Some(0xd180) },
    Slot { select: 0xd981, low: 0xd183, high: Some(0xd182) },
    Slot { select: 0xd982, low: 0xd185, high: Some(0xd184) },
    Slot { select: 0xd983, low: 0xd187, high: Some(0xd186) },
    Slot { select: 0xd984, low: 0xd189, high: Some(0xd188) },
    Slot { select: 0xd985, low: 0xd18b, high: Some(0xd18a) },
];

#[rustfmt::skip]
const SQ_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xd9c0, low: 0xd1c0, high: Some(0xd1c1) },
    Slot { select: 0xd9c1, low: 0xd1c2, high: Some(0xd1c3) },
    Slot { select: 0xd9c2, low: 0xd1c4, high: Some(0xd1c5) },
    Slot { select: 0xd9c3, low: 0xd1c6, high: Some(0xd1c7) },
    Slot { select: 0xd9c4, low: 0xd1c8, high: Some(0xd1c9) },
    Slot { select: 0xd9c5, low: 0xd1ca, high: Some(0xd1cb) },
    Slot { select: 0xd9c6, low: 0xd1cc, high: Some(0xd1cd) },
    Slot { select: 0xd9c7, low: 0xd1ce, high: Some(0xd1cf) },
];

/// From gfx11 on, SQ counters have 32 bits, and slot `n` is chosen by `SQ_PERFCOUNTER<2n>_SELECT`.
#[rustfmt::skip]
const SQ_PERFCOUNTERS_GFX11: &[Slot] = &[
    Slot { select: 0xd9c0, low: 0xd1c0, high: None },
    Slot { select: 0xd9c2, low: 0xd1c2, high: None },
    Slot { select: 0xd9c4, low: 0xd1c4, high: None },
    Slot { select: 0xd9c6, low: 0xd1c6, high: None },
    Slot { select: 0xd9c8, low: 0xd1c8, high: None },
    Slot { select: 0xd9ca, low: 0xd1ca, high: None },
    Slot { select: 0xd9cc, low: 0xd1cc, high: None },
    Slot { select: 0xd9ce, low: 0xd1ce, high: None },
];

#[rustfmt::skip]
const SQG_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xd9d0, low: 0xd1e4, high: Some(0xd1e5) },
    Slot { select: 0xd9d1, low: 0xd1e6, high: Some(0xd1e7) },
    Slot { select: 0xd9d2, low: 0xd1e8, high: Some(0xd1e9) },
    Slot { select: 0xd9d3, low: 0xd1ea, high: Some(0xd1eb) },
    Slot { select: 0xd9d4, low: 0xd1ec, high: Some(0xd1ed) },
    Slot { select: 0xd9d5, low: 0xd1ee, high: Some(0xd1ef) },
    Slot { select: 0xd9d6, low: 0xd1f0, high: Some(0xd1f1) },
    Slot { select: 0xd9d7, low: 0xd1f2, high: Some(0xd1f3) },
];

#[rustfmt::skip]
const TA_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xdac0, low: 0xd2c0, high: Some(0xd2c1) },
    Slot { select: 0xdac2, low: 0xd2c2, high: Some(0xd2c3) },
];

#[rustfmt::skip]
const TD_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xdb00, low: 0xd300, high: Some(0xd301) },
    Slot { select: 0xdb02, low: 0xd302, high: Some(0xd303) },
];

#[rustfmt::skip]
const TCP_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xdb40, low: 0xd340, high: Some(0xd341) },
    Slot { select: 0xdb42, low: 0xd342, high: Some(0xd343) },
    Slot { select: 0xdb44, low: 0xd344, high: Some(0xd345) },
    Slot { select: 0xdb45, low: 0xd346, high: Some(0xd347) },
];

#[rustfmt::skip]
const GL1C_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xdba0, low: 0xd3a0, high: Some(0xd3a1) },
    Slot { select: 0xdba2, low: 0xd3a2, high: Some(0xd3a3) },
    Slot { select: 0xdba3, low: 0xd3a4, high: Some(0xd3a5) },
    Slot { select: 0xdba4, low: 0xd3a6, high: Some(0xd3a7) },
];

#[rustfmt::skip]
const GL1C_PERFCOUNTERS_GFX12: &[Slot] = &[
    Slot { select: 0xdba0, low: 0xd3a0, high: Some(0xd3a1) },
    Slot { select: 0xdba2, low: 0xd3a2, high: Some(0xd3a3) },
    Slot { select: 0xdba4, low: 0xd3a4, high: Some(0xd3a5) },
    Slot { select: 0xdba6, low: 0xd3a6, high: Some(0xd3a7) },
];

#[rustfmt::skip]
const GL2C_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xdb80, low: 0xd380, high: Some(0xd381) },
    Slot { select: 0xdb82, low: 0xd382, high: Some(0xd383) },
    Slot { select: 0xdb84, low: 0xd384, high: Some(0xd385) },
    Slot { select: 0xdb85, low: 0xd386, high: Some(0xd387) },
];

#[rustfmt::skip]
const GL2C_PERFCOUNTERS_GFX12: &[Slot] = &[
    Slot { select: 0xdb80, low: 0xd380, high: Some(0xd381) },
    Slot { select: 0xdb82, low: 0xd382, high: Some(0xd383) },
    Slot { select: 0xdb84, low: 0xd384, high: Some(0xd385) },
    Slot { select: 0xdb86, low: 0xd386, high: Some(0xd387) },
];

#[rustfmt::skip]
const TCC_PERFCOUNTERS: &[Slot] = &[
    Slot { select: 0xdb80, low: 0xd380, high: Some(0xd381) },
    Slot { select: 0xdb82, low: 0xd382, high: Some(0xd383) },
    Slot { select: 0xdb84, low: 0xd384, high: Some(0xd385) },
    Slot { select: 0xdb85, low: 0xd386, high: Some(0xd387) },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_agree_with_the_number_and_width_of_each_blocks_slots() {
        for arch in Arch::ALL {
            for block in Block::ALL {
                let slots = slots(arch, block);
                let Some(spec) = block.spec(arch) else {
                    assert_eq!(slots, [], "{arch:?} {block:?}");
                    continue;
                };
                assert_eq!(slots.len(), usize::from(spec.slots), "{arch:?} {block:?}");
                for slot in slots {
                    assert_eq!(slot.high.is_some(), spec.bits == 64, "{arch:?} {block:?}");
                }
            }
        }
    }
}
