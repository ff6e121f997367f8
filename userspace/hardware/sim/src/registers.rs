//! The simulator's map of the counter registers, and their fields.
//!
//! Addresses count dwords. They and the names are from Linux's `gc_*_offset.h` and
//! `gc_*_sh_mask.h`. The agent has a separate copy of these facts, on purpose.

use std::collections::HashMap;

use pmu_core::block::Block;
use pmu_core::chip::Arch;

use crate::bitfield::Field;

const GRBM_GFX_INDEX: u32 = 0xc200;
const CP_PERFMON_CNTL: u32 = 0xd808;
const SQG_PERFCOUNTER_CTRL: u32 = 0xd9d8;
const SQG_PERFCOUNTER_CTRL2: u32 = 0xd9da;
const SQ_PERFCOUNTER_CTRL: u32 = 0xd9e0;
const SQ_PERFCOUNTER_MASK: u32 = 0xd9e1;
const SQ_PERFCOUNTER_CTRL2: u32 = 0xd9e2;
const RLC_PERFMON_CLK_CNTL_GFX9: u32 = 0xdcbf;
const RLC_PERFMON_CLK_CNTL_GFX103: u32 = 0xdce4;
/// Each queue has a copy of this register, so it is not in the map.
pub(crate) const COMPUTE_PERFCOUNT_ENABLE: u32 = 0x2e0b;

// The fields of `GRBM_GFX_INDEX`.
pub(crate) const INSTANCE_INDEX: Field = Field::bits(7, 0);
pub(crate) const SA_INDEX: Field = Field::bits(15, 8);
pub(crate) const SE_INDEX: Field = Field::bits(23, 16);
pub(crate) const SA_BROADCAST_WRITES: Field = Field::bit(29);
pub(crate) const INSTANCE_BROADCAST_WRITES: Field = Field::bit(30);
pub(crate) const SE_BROADCAST_WRITES: Field = Field::bit(31);
/// The value of `GRBM_GFX_INDEX` with which writes reach every instance.
pub(crate) const BROADCAST: u32 =
    SE_BROADCAST_WRITES.mask() | SA_BROADCAST_WRITES.mask() | INSTANCE_BROADCAST_WRITES.mask();

// The fields of `CP_PERFMON_CNTL`, and the values of its state.
pub(crate) const PERFMON_STATE: Field = Field::bits(3, 0);
pub(crate) const PERFMON_SAMPLE_ENABLE: Field = Field::bit(10);
pub(crate) const DISABLE_AND_RESET: u32 = 0;
pub(crate) const START_COUNTING: u32 = 1;
pub(crate) const STOP_COUNTING: u32 = 2;

/// The bit of `SQ_PERFCOUNTER_CTRL` and `SQG_PERFCOUNTER_CTRL` for compute waves.
pub(crate) const CS_EN: Field = Field::bit(6);
/// The bit of `SQ_PERFCOUNTER_CTRL2` and `SQG_PERFCOUNTER_CTRL2` for the waves of all queues.
pub(crate) const FORCE_EN: Field = Field::bit(0);
/// The field of `RLC_PERFMON_CLK_CNTL`.
pub(crate) const PERFMON_CLOCK_STATE: Field = Field::bit(0);
/// The field of `COMPUTE_PERFCOUNT_ENABLE`.
pub(crate) const PERFCOUNT_ENABLE: Field = Field::bit(0);

// The fields of `SQ_PERFCOUNTERn_SELECT` above the event's number.
const SQC_BANK_MASK: Field = Field::bits(15, 12);
const SQC_CLIENT_MASK: Field = Field::bits(19, 16);
const SIMD_MASK: Field = Field::bits(27, 24);

/// Returns what a select register must hold above the event's number.
pub(crate) fn required_select_masks(arch: Arch, block: Block) -> u32 {
    if block != Block::Sq {
        return 0;
    }
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => {
            SQC_BANK_MASK.mask() | SQC_CLIENT_MASK.mask() | SIMD_MASK.mask()
        }
        Arch::Gfx103 => SQC_BANK_MASK.mask(),
        Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => 0,
    }
}

/// The register at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    GrbmGfxIndex,
    CpPerfmonCntl,
    RlcPerfmonClkCntl,
    SqPerfcounterCtrl,
    SqPerfcounterMask,
    SqPerfcounterCtrl2,
    SqgPerfcounterCtrl,
    SqgPerfcounterCtrl2,
    /// `<block>_PERFCOUNTER<slot>_<part>`.
    Perfcounter {
        block: Block,
        slot: usize,
        part: Part,
    },
}

/// One of the registers of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Select,
    Lo,
    Hi,
}

/// Where a counter's `_HI` register is, beside its `_LO`.
#[derive(Clone, Copy)]
enum HiRegister {
    AfterLo,
    BeforeLo,
    /// The counter has only 32 bits.
    Absent,
}

/// The addresses of a block's slots, in the order of the slots.
struct SlotAddresses {
    selects: &'static [u32],
    los: &'static [u32],
    hi: HiRegister,
}

fn slot_addresses(arch: Arch, block: Block) -> SlotAddresses {
    let hi = match (block, arch) {
        (Block::Spi, _) => HiRegister::BeforeLo,
        (Block::Sq, Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120) => HiRegister::Absent,
        _ => HiRegister::AfterLo,
    };
    SlotAddresses {
        selects: select_addresses(arch, block),
        los: lo_addresses(block),
        hi,
    }
}

/// Returns the address of each `<block>_PERFCOUNTERn_SELECT` that chooses a slot's event.
#[rustfmt::skip]
fn select_addresses(arch: Arch, block: Block) -> &'static [u32] {
    use Arch::{Gfx110, Gfx115, Gfx120};
    match (block, arch) {
        (Block::Grbm, _) => &[0xd840, 0xd841],
        (Block::Cpc, _) => &[0xd809, 0xd803],
        (Block::Cpf, _) => &[0xd807, 0xd805],
        (Block::Spi, Gfx120) => &[0xd980, 0xd981, 0xd982, 0xd983, 0xd984, 0xd985],
        (Block::Spi, _) => &[0xd980, 0xd981, 0xd982, 0xd983, 0xd988, 0xd989],
        (Block::Sq, Gfx110 | Gfx115 | Gfx120) =>
            &[0xd9c0, 0xd9c2, 0xd9c4, 0xd9c6, 0xd9c8, 0xd9ca, 0xd9cc, 0xd9ce],
        (Block::Sq, _) => &[0xd9c0, 0xd9c1, 0xd9c2, 0xd9c3, 0xd9c4, 0xd9c5, 0xd9c6, 0xd9c7],
        (Block::Sqg, _) => &[0xd9d0, 0xd9d1, 0xd9d2, 0xd9d3, 0xd9d4, 0xd9d5, 0xd9d6, 0xd9d7],
        (Block::Ta, _) => &[0xdac0, 0xdac2],
        (Block::Td, _) => &[0xdb00, 0xdb02],
        (Block::Tcp, _) => &[0xdb40, 0xdb42, 0xdb44, 0xdb45],
        (Block::Gl1c, Gfx120) => &[0xdba0, 0xdba2, 0xdba4, 0xdba6],
        (Block::Gl1c, _) => &[0xdba0, 0xdba2, 0xdba3, 0xdba4],
        (Block::Gl2c, Gfx120) => &[0xdb80, 0xdb82, 0xdb84, 0xdb86],
        (Block::Gl2c | Block::Tcc, _) => &[0xdb80, 0xdb82, 0xdb84, 0xdb85],
    }
}

/// Returns the address of each `<block>_PERFCOUNTERn_LO`, which is the same in every generation.
#[rustfmt::skip]
fn lo_addresses(block: Block) -> &'static [u32] {
    match block {
        Block::Grbm => &[0xd040, 0xd043],
        Block::Cpc => &[0xd006, 0xd004],
        Block::Cpf => &[0xd00a, 0xd008],
        Block::Spi => &[0xd181, 0xd183, 0xd185, 0xd187, 0xd189, 0xd18b],
        Block::Sq => &[0xd1c0, 0xd1c2, 0xd1c4, 0xd1c6, 0xd1c8, 0xd1ca, 0xd1cc, 0xd1ce],
        Block::Sqg => &[0xd1e4, 0xd1e6, 0xd1e8, 0xd1ea, 0xd1ec, 0xd1ee, 0xd1f0, 0xd1f2],
        Block::Ta => &[0xd2c0, 0xd2c2],
        Block::Td => &[0xd300, 0xd302],
        Block::Tcp => &[0xd340, 0xd342, 0xd344, 0xd346],
        Block::Gl1c => &[0xd3a0, 0xd3a2, 0xd3a4, 0xd3a6],
        Block::Gl2c | Block::Tcc => &[0xd380, 0xd382, 0xd384, 0xd386],
    }
}

/// Returns the registers that a queue may touch on `arch`, by their addresses.
pub(crate) fn register_map(arch: Arch) -> HashMap<u32, Register> {
    let mut map = HashMap::from([
        (GRBM_GFX_INDEX, Register::GrbmGfxIndex),
        (CP_PERFMON_CNTL, Register::CpPerfmonCntl),
        (SQ_PERFCOUNTER_CTRL, Register::SqPerfcounterCtrl),
        (SQ_PERFCOUNTER_CTRL2, Register::SqPerfcounterCtrl2),
    ]);
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => {
            map.insert(RLC_PERFMON_CLK_CNTL_GFX9, Register::RlcPerfmonClkCntl);
            map.insert(SQ_PERFCOUNTER_MASK, Register::SqPerfcounterMask);
        }
        Arch::Gfx103 => {
            map.insert(RLC_PERFMON_CLK_CNTL_GFX103, Register::RlcPerfmonClkCntl);
        }
        Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => {
            map.insert(SQG_PERFCOUNTER_CTRL, Register::SqgPerfcounterCtrl);
            map.insert(SQG_PERFCOUNTER_CTRL2, Register::SqgPerfcounterCtrl2);
        }
    }
    for block in Block::ALL {
        if block.spec(arch).is_some() {
            add_slots(&mut map, block, &slot_addresses(arch, block));
        }
    }
    map
}

fn add_slots(map: &mut HashMap<u32, Register>, block: Block, addresses: &SlotAddresses) {
    for (slot, (&select, &lo)) in addresses.selects.iter().zip(addresses.los).enumerate() {
        let register = |part| Register::Perfcounter { block, slot, part };
        map.insert(select, register(Part::Select));
        map.insert(lo, register(Part::Lo));
        let hi = match addresses.hi {
            HiRegister::AfterLo => lo + 1,
            HiRegister::BeforeLo => lo - 1,
            HiRegister::Absent => continue,
        };
        map.insert(hi, register(Part::Hi));
    }
}
