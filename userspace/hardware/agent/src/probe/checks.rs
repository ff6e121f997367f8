//! What each block should count while the [test kernel](crate::queue::test_kernel) runs.

use pmu_core::block::Block;
use pmu_core::chip::Arch;
use pmu_core::counter::Counter;

use self::Expected::{AtLeast, PerWave};
use crate::queue::test_kernel::{LOADS_PER_WAVE, VALU_PER_WAVE};

/// How many waves the other process launches for each check.
pub const WAVES: u16 = 4096;

/// The event that counts every cycle of an L2 channel, in every generation.
const L2_CYCLE_SELECT: u16 = 1;
/// The kernel reads a cache line for each load of each lane, and has at least 32 lanes.
const MIN_CACHE_LINES: u64 = LOADS_PER_WAVE * 32;

#[derive(Clone, Copy)]
pub(super) enum Expected {
    PerWave(u64),
    /// The count depends on caches or on timing.
    AtLeast(u64),
}

/// An event, and what the kernel should make it count.
#[derive(Clone, Copy)]
pub(super) struct Check {
    pub(super) name: &'static str,
    pub(super) counter: Counter,
    pub(super) expected: Expected,
}

/// Each row is checked with the first of its events that the chip has.
const NAMED: [(&[&str], Expected); 12] = [
    (&["sq_waves"], PerWave(1)),
    (&["sq_insts_valu"], PerWave(VALU_PER_WAVE)),
    (
        &["sq_insts_vmem_rd", "sq_insts_tex_load"],
        PerWave(LOADS_PER_WAVE),
    ),
    (&["grbm_spi_busy"], AtLeast(1)),
    (&["cpc_cpc_stat_busy"], AtLeast(1)),
    (&["cpf_cpf_stat_busy"], AtLeast(1)),
    (&["spi_cs0_wave", "spi_csn_wave"], PerWave(1)),
    (&["ta_total_wavefronts"], PerWave(LOADS_PER_WAVE)),
    (&["td_load_wavefront"], PerWave(LOADS_PER_WAVE)),
    // This counts lanes, and only CDNA has it.
    (&["tcp_total_read"], PerWave(LOADS_PER_WAVE * 64)),
    (&["tcp_req"], AtLeast(MIN_CACHE_LINES)),
    (&["tcc_req", "gl2c_req"], AtLeast(MIN_CACHE_LINES)),
];

/// An event of a block in which RDNA has no named one.
struct Unnamed {
    block: Block,
    name: &'static str,
    /// The event's number on gfx10.3, gfx11 and gfx12, from Linux's `*_enum.h`.
    selects: [u16; 3],
}

/// None of AMD's profilers counts these, so they only have to move.
#[rustfmt::skip]
const UNNAMED: [Unnamed; 7] = [
    Unnamed { block: Block::Cpc, name: "CPC_PERF_SEL_CPC_STAT_BUSY", selects: [25, 25, 25] },
    Unnamed { block: Block::Cpf, name: "CPF_PERF_SEL_CPF_STAT_BUSY", selects: [24, 24, 24] },
    Unnamed { block: Block::Spi, name: "SPI_PERF_CSN_WAVE", selects: [52, 49, 50] },
    Unnamed { block: Block::Sqg, name: "SQG_PERF_SEL_WAVES", selects: [0, 20, 19] },
    Unnamed { block: Block::Td, name: "TD_PERF_SEL_td_busy", selects: [1, 1, 1] },
    Unnamed { block: Block::Tcp, name: "TCP_PERF_SEL_REQ", selects: [9, 9, 9] },
    Unnamed { block: Block::Gl1c, name: "GL1C_PERF_SEL_REQ", selects: [6, 14, 6] },
];

/// Returns the counter of the cycles of each L2 channel.
pub(super) fn l2_cycles(arch: Arch) -> Counter {
    let block = if arch.is_cdna() {
        Block::Tcc
    } else {
        Block::Gl2c
    };
    Counter::plain(block, L2_CYCLE_SELECT)
}

/// Returns the checks for `arch`, which cover each of its blocks. The first is that of the waves.
pub(super) fn for_arch(arch: Arch) -> Vec<Check> {
    let mut checks = Vec::new();
    for (names, expected) in NAMED {
        let mut known = names
            .iter()
            .filter_map(|&name| Some((name, Counter::named(name, arch)?)));
        if let Some((name, counter)) = known.next() {
            checks.push(Check {
                name,
                counter,
                expected,
            });
        }
    }
    for unnamed in UNNAMED {
        let block = unnamed.block;
        let is_checked = checks.iter().any(|check| check.counter.block == block);
        if is_checked || block.spec(arch).is_none() {
            continue;
        }
        let [gfx103, gfx11, gfx12] = unnamed.selects;
        let select = match arch {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => continue,
            Arch::Gfx103 => gfx103,
            Arch::Gfx110 | Arch::Gfx115 => gfx11,
            Arch::Gfx120 => gfx12,
        };
        checks.push(Check {
            name: unnamed.name,
            counter: Counter::plain(block, select),
            expected: AtLeast(1),
        });
    }
    checks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_of_every_architecture_has_a_check() {
        for arch in Arch::ALL {
            let checks = for_arch(arch);
            for block in Block::ALL {
                let has_check = checks.iter().any(|check| check.counter.block == block);
                assert_eq!(has_check, block.spec(arch).is_some(), "{arch:?} {block:?}");
            }
        }
    }
}
