//! Register addresses, in dwords, and the values that are written to them.
//!
//! Addresses are from Linux's `gc_*_offset.h`; values are those that aqlprofile writes.

use pmu_core::block::Block;
use pmu_core::chip::Arch;

/// Chooses the instances that other registers refer to.
pub const GRBM_GFX_INDEX: u32 = 0xc200;
/// Resets, starts, latches and stops the counters of all blocks at once.
pub const CP_PERFMON_CNTL: u32 = 0xd808;
/// The shader stages to count.
pub const SQ_PERFCOUNTER_CTRL: u32 = 0xd9e0;
/// The CUs to count, on CDNA.
pub const SQ_PERFCOUNTER_MASK: u32 = 0xd9e1;
/// `FORCE_EN`, which counts other queues' waves too, and from gfx11 on the VMIDs to count.
pub const SQ_PERFCOUNTER_CTRL2: u32 = 0xd9e2;
/// As `SQ_PERFCOUNTER_CTRL`, for SQG.
pub const SQG_PERFCOUNTER_CTRL: u32 = 0xd9d8;
/// As `SQ_PERFCOUNTER_CTRL2`, for SQG.
pub const SQG_PERFCOUNTER_CTRL2: u32 = 0xd9da;
/// A register of the queue itself.
pub const COMPUTE_PERFCOUNT_ENABLE: u32 = 0x2e0b;

pub(super) const BROADCAST_SA: u32 = 1 << 29;
pub(super) const BROADCAST_INSTANCE: u32 = 1 << 30;
pub(super) const BROADCAST_SE: u32 = 1 << 31;
pub(super) const BROADCAST: u32 = BROADCAST_SA | BROADCAST_INSTANCE | BROADCAST_SE;

pub(super) const PERFMON_RESET: u32 = 0;
pub(super) const PERFMON_COUNT: u32 = 1;
pub(super) const PERFMON_STOP: u32 = 2;
pub(super) const PERFMON_LATCH: u32 = 1 << 10;
pub(super) const FORCE_EN: u32 = 1;

/// What differs between generations, apart from the slots.
#[derive(Clone, Copy, Debug)]
pub struct Generation {
    /// `RLC_PERFMON_CLK_CNTL`, which ungates the counter clock. From gfx11 on it is privileged.
    pub clock_control: Option<u32>,
    /// The value of `SQ_PERFCOUNTER_CTRL` for all stages.
    pub(super) stages: u32,
    /// The VMID bits of `SQ_PERFCOUNTER_CTRL2`, which is also its value after reset.
    pub(super) vmids: u32,
    /// The SIMD, bank and client masks of an SQ select.
    pub(super) sq_select: u32,
    /// The control word of `COPY_DATA` from a counter to memory.
    pub(super) copy: u32,
    /// What stops the counters.
    pub(super) stop: u32,
    /// Whether an SQ counter is zeroed by hand, as PAL does to cure ones stuck at all ones.
    pub(super) zero_sq: bool,
}

impl Generation {
    /// The generation of `arch`.
    pub const fn of(arch: Arch) -> Self {
        let gfx11 = Self {
            clock_control: None,
            stages: 0x55,
            vmids: 0x1fffe,
            sq_select: 0,
            copy: 0x200,
            stop: PERFMON_STOP,
            zero_sq: true,
        };
        match arch {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => Self {
                clock_control: Some(0xdcbf),
                stages: 0xffff_007f,
                vmids: 0,
                sq_select: 0x0f0f_f000,
                copy: 0x0200_2500,
                stop: PERFMON_STOP,
                zero_sq: false,
            },
            Arch::Gfx103 => Self {
                clock_control: Some(0xdce4),
                stages: 0x7f,
                vmids: 0,
                sq_select: 0xf000,
                // Mesa and PAL both avoid stopping SQ counters here, as a hardware bug.
                stop: PERFMON_RESET,
                zero_sq: false,
                ..gfx11
            },
            Arch::Gfx110 | Arch::Gfx115 => gfx11,
            Arch::Gfx120 => Self {
                copy: 0x0600_6200,
                stop: PERFMON_STOP | PERFMON_LATCH,
                zero_sq: false,
                ..gfx11
            },
        }
    }
}

/// The registers of one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Chooses the event.
    pub select: u32,
    /// The low half of the count.
    pub low: u32,
    /// The high half, where there is one.
    pub high: Option<u32>,
}

/// The slots of a block, in order. There are none if `arch` lacks it.
pub fn slots(arch: Arch, block: Block) -> Vec<Slot> {
    let Some(spec) = block.spec(arch) else {
        return Vec::new();
    };
    let gfx12 = arch == Arch::Gfx120;
    const DENSE: &[u32] = &[0, 1, 2, 3, 4, 5, 6, 7];
    const EVEN: &[u32] = &[0, 2, 4, 6, 8, 10, 12, 14];
    // The first select and the offsets of all; the same for the low halves.
    let (select, selects, low, lows): (u32, &[u32], u32, &[u32]) = match block {
        Block::Grbm => (0xd840, DENSE, 0xd040, &[0, 3]),
        Block::Cpc => (0xd803, &[6, 0], 0xd004, &[2, 0]),
        Block::Cpf => (0xd805, &[2, 0], 0xd008, &[2, 0]),
        Block::Spi => (
            0xd980,
            if gfx12 { DENSE } else { &[0, 1, 2, 3, 8, 9] },
            0xd181,
            EVEN,
        ),
        Block::Sq => (
            0xd9c0,
            if spec.bits == 32 { EVEN } else { DENSE },
            0xd1c0,
            EVEN,
        ),
        Block::Sqg => (0xd9d0, DENSE, 0xd1e4, EVEN),
        Block::Ta => (0xdac0, EVEN, 0xd2c0, EVEN),
        Block::Td => (0xdb00, EVEN, 0xd300, EVEN),
        Block::Tcp => (0xdb40, &[0, 2, 4, 5], 0xd340, EVEN),
        Block::Gl1c => (
            0xdba0,
            if gfx12 { EVEN } else { &[0, 2, 3, 4] },
            0xd3a0,
            EVEN,
        ),
        Block::Gl2c | Block::Tcc => (
            0xdb80,
            if gfx12 { EVEN } else { &[0, 2, 4, 5] },
            0xd380,
            EVEN,
        ),
    };
    let slot = |(select_offset, low_offset): (&u32, &u32)| {
        let low = low + low_offset;
        let high = if block == Block::Spi {
            low - 1
        } else {
            low + 1
        };
        Slot {
            select: select + select_offset,
            low,
            high: (spec.bits == 64).then_some(high),
        }
    };
    selects
        .iter()
        .zip(lows)
        .take(spec.slots.into())
        .map(slot)
        .collect()
}
