//! The simulator's own map of the counter registers, from Linux's `gc_*_offset.h`.

use std::collections::HashMap;

use pmu_core::block::Block;
use pmu_core::chip::Arch;

/// What an address does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    Index,
    Perfmon,
    Clock,
    SqStages,
    SqMask,
    SqForce,
    SqgStages,
    SqgForce,
    Select(Block, usize),
    Low(Block, usize),
    High(Block, usize),
}

/// For each slot, its select, low and high register; 0 where there is none.
fn slots(arch: Arch, block: Block) -> Vec<[u32; 3]> {
    let paired = |selects: &[u32], first: u32| -> Vec<[u32; 3]> {
        selects
            .iter()
            .zip((first..).step_by(2))
            .map(|(&select, low)| [select, low, low + 1])
            .collect()
    };
    let eight = |first: u32, step| (first..).step_by(step).take(8).collect::<Vec<_>>();
    match (block, arch) {
        (Block::Grbm, _) => vec![[0xd840, 0xd040, 0xd041], [0xd841, 0xd043, 0xd044]],
        (Block::Cpc, _) => vec![[0xd809, 0xd006, 0xd007], [0xd803, 0xd004, 0xd005]],
        (Block::Cpf, _) => vec![[0xd807, 0xd00a, 0xd00b], [0xd805, 0xd008, 0xd009]],
        (Block::Spi, _) => {
            let last = if arch == Arch::Gfx120 { 0xd984 } else { 0xd988 };
            let slots = paired(&[0xd980, 0xd981, 0xd982, 0xd983, last, last + 1], 0xd180);
            slots
                .into_iter()
                .map(|[select, high, low]| [select, low, high])
                .collect()
        }
        (Block::Sq, Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120) => {
            paired(&eight(0xd9c0, 2), 0xd1c0)
                .into_iter()
                .map(|[select, low, _]| [select, low, 0])
                .collect()
        }
        (Block::Sq, _) => paired(&eight(0xd9c0, 1), 0xd1c0),
        (Block::Sqg, _) => paired(&eight(0xd9d0, 1), 0xd1e4),
        (Block::Ta, _) => paired(&[0xdac0, 0xdac2], 0xd2c0),
        (Block::Td, _) => paired(&[0xdb00, 0xdb02], 0xd300),
        (Block::Tcp, _) => paired(&[0xdb40, 0xdb42, 0xdb44, 0xdb45], 0xd340),
        (Block::Gl1c, Arch::Gfx120) => paired(&[0xdba0, 0xdba2, 0xdba4, 0xdba6], 0xd3a0),
        (Block::Gl1c, _) => paired(&[0xdba0, 0xdba2, 0xdba3, 0xdba4], 0xd3a0),
        (Block::Gl2c, Arch::Gfx120) => paired(&[0xdb80, 0xdb82, 0xdb84, 0xdb86], 0xd380),
        (Block::Gl2c | Block::Tcc, _) => paired(&[0xdb80, 0xdb82, 0xdb84, 0xdb85], 0xd380),
    }
}

/// The registers that a queue may touch on `arch`.
pub(crate) fn map(arch: Arch) -> HashMap<u32, Register> {
    use Register::*;
    let mut map = HashMap::from([
        (0xc200, Index),
        (0xd808, Perfmon),
        (0xd9e0, SqStages),
        (0xd9e2, SqForce),
    ]);
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => {
            map.extend([(0xdcbf, Clock), (0xd9e1, SqMask)])
        }
        Arch::Gfx103 => map.extend([(0xdce4, Clock)]),
        Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => {
            map.extend([(0xd9d8, SqgStages), (0xd9da, SqgForce)])
        }
    }
    for block in Block::ALL
        .into_iter()
        .filter(|block| block.spec(arch).is_some())
    {
        for (slot, [select, low, high]) in slots(arch, block).into_iter().enumerate() {
            map.extend([
                (select, Select(block, slot)),
                (low, Low(block, slot)),
                (high, High(block, slot)),
            ]);
        }
    }
    map.remove(&0);
    map
}
