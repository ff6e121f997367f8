//! How much each event counts for a given load. The figures are invented, but they agree with each
//! other (hits and misses add up to requests) and stay below what the hardware could do.

use pmu_core::block::Block;
use pmu_core::chip::Arch;
use pmu_core::event::Event;

use crate::workload::{Kind, Load, TICK};

const WAVES_PER_GROUP: u64 = 4;
/// Latencies, in cycles.
const LDS_LATENCY: u64 = 64;
const SCALAR_LATENCY: u64 = 120;
const L2_LATENCY: u64 = 200;
const VECTOR_LATENCY: u64 = 320;
const MEMORY_LATENCY: u64 = 500;

/// What one busy CU does in a tick.
#[derive(Clone, Copy)]
pub(crate) struct Mix {
    /// The waves that it holds.
    pub(crate) occupancy: u64,
    valu: u64,
    /// Part of `valu`, on chips with matrix units.
    matrix: u64,
    salu: u64,
    smem: u64,
    loads: u64,
    stores: u64,
    lds: u64,
    lds_conflicts: u64,
    /// The loads that miss the vector cache. Every store goes to L2.
    l2_reads: u64,
    memory_reads: u64,
    memory_writes: u64,
    /// The part of the tick that a wave spends waiting.
    waiting: u64,
}

impl Kind {
    pub(crate) fn mix(self) -> Mix {
        let [
            occupancy,
            valu,
            matrix,
            salu,
            smem,
            loads,
            stores,
            lds,
            lds_conflicts,
            l2_reads,
            memory_reads,
            memory_writes,
            waiting,
        ] = match self {
            Kind::Balanced | Kind::Fingerprint => {
                [16, 480, 16, 120, 16, 48, 12, 64, 8, 24, 6, 3, 512]
            }
            Kind::Compute => [24, 928, 64, 96, 8, 16, 4, 32, 0, 4, 1, 1, 160],
            Kind::Memory => [28, 96, 0, 48, 8, 24, 8, 0, 0, 22, 16, 6, 928],
            Kind::Lds => [8, 192, 0, 64, 8, 16, 4, 160, 560, 8, 2, 1, 768],
        };
        Mix {
            occupancy,
            valu,
            matrix,
            salu,
            smem,
            loads,
            stores,
            lds,
            lds_conflicts,
            l2_reads,
            memory_reads,
            memory_writes,
            waiting,
        }
    }
}

impl Mix {
    fn vmem(&self) -> u64 {
        self.loads + self.stores
    }

    fn branches(&self) -> u64 {
        self.salu / 4
    }

    fn instructions(&self) -> u64 {
        self.valu + self.salu + self.smem + self.vmem() + self.lds + self.branches()
    }

    fn l2_requests(&self) -> u64 {
        self.l2_reads + self.stores
    }

    fn l2_misses(&self) -> u64 {
        self.memory_reads + self.memory_writes
    }

    fn fetches(&self) -> u64 {
        self.instructions() / 8
    }

    /// The cycles in a tick that the vector memory path is busy.
    fn memory_busy(&self) -> u64 {
        (4 * self.vmem() + 32 * self.l2_misses()).min(TICK)
    }
}

type Rate = fn(&Mix) -> u64;

/// How an event follows the load.
#[derive(Clone, Copy)]
pub(crate) enum Behaviour {
    /// It counts every cycle.
    Clock,
    /// It counts the cycles in which the instance is not busy.
    Idle,
    /// So much for each wave.
    PerWave(u64),
    PerGroup,
    /// So much for each busy tick of each CU.
    PerTick(Rate),
    /// So many cycles of each tick in which the instance is busy.
    Busy(Rate),
    /// So much for each tick of each resident wave.
    Resident(Rate),
    /// It sums the slot before it, once in so many cycles.
    Accumulator(u64),
}

use Behaviour::*;

const NEVER: Behaviour = PerWave(0);

fn shader(name: &str, cdna: bool) -> Option<Behaviour> {
    Some(match name {
        "accum_prev" => Accumulator(4),
        "accum_prev_hires" => Accumulator(1),
        "cycles" => Clock,
        "waves" | "waves_eq_64" => PerWave(1),
        "items" => PerWave(64),
        "busy_cycles" => Busy(|_| TICK),
        "busy_cu_cycles" => PerTick(|_| TICK),
        "level_waves" => Resident(|_| TICK),
        // CDNA counts these in fours.
        "wave_cycles" if cdna => Resident(|_| TICK / 4),
        "wave_cycles" => Resident(|_| TICK),
        "wait_any" if cdna => Resident(|m| m.waiting / 4),
        "wait_any" => Resident(|m| m.waiting),
        "wait_inst_any" if cdna => Resident(|m| (TICK - m.waiting) / 16),
        "wait_inst_any" => Resident(|m| (TICK - m.waiting) / 4),
        "wait_inst_lds" => Resident(|m| m.lds_conflicts / 16),
        "insts" | "insts_wave32" | "wave32_insts" | "active_inst_any" => PerTick(Mix::instructions),
        "insts_valu" | "insts_wave32_valu" | "active_inst_valu" | "inst_cycles_valu" => {
            PerTick(|m| m.valu)
        }
        "thread_cycles_valu" => PerTick(|m| m.valu * 60),
        "insts_salu" | "active_inst_sca" | "inst_cycles_salu" => PerTick(|m| m.salu),
        "insts_smem" | "insts_smem_norm" | "inst_cycles_smem" | "dcache_req"
        | "dcache_req_read_4" => PerTick(|m| m.smem),
        "dcache_hits" => PerTick(|m| m.smem - 1),
        "icache_req" | "ifetch" => PerTick(Mix::fetches),
        "icache_hits" => PerTick(|m| m.fetches() - 1),
        "dcache_misses" | "icache_misses" | "tc_inst_req" | "tc_data_read_req" => PerTick(|_| 1),
        "tc_req" => PerTick(|_| 2),
        "dcache_busy_cycles" | "icache_busy_cycles" => Busy(|_| TICK / 4),
        "insts_branch" | "active_inst_misc" => PerTick(Mix::branches),
        "insts_vmem" | "insts_flat" | "insts_flat_no_lds" | "active_inst_flat"
        | "active_inst_vmem" => PerTick(Mix::vmem),
        "inst_cycles_vmem" => PerTick(|m| 2 * m.vmem()),
        "insts_vmem_rd" | "insts_tex_load" | "inst_cycles_vmem_rd" => PerTick(|m| m.loads),
        "insts_vmem_wr" | "insts_tex_store" | "inst_cycles_vmem_wr" => PerTick(|m| m.stores),
        "insts_lds" | "insts_wave32_lds" | "active_inst_lds" => PerTick(|m| m.lds),
        "insts_lds_load" | "insts_lds_store" => PerTick(|m| m.lds / 2),
        "insts_lds_load_bandwidth" | "insts_lds_store_bandwidth" => PerTick(|m| 2 * m.lds),
        "lds_bank_conflict" => PerTick(|m| m.lds_conflicts),
        "lds_idx_active" => PerTick(|m| 2 * m.lds + m.lds_conflicts),
        "inst_level_lds" | "insts_vec32_level_lds" => PerTick(|m| m.lds * LDS_LATENCY),
        "inst_level_smem" | "dcache_inflight_level" => PerTick(|m| m.smem * SCALAR_LATENCY),
        "inst_level_vmem" => PerTick(|m| m.vmem() * VECTOR_LATENCY),
        "ifetch_level" | "icache_inflight_level" => PerTick(|m| m.fetches() * 16),
        "insts_mfma" | "insts_valu_mfma_f16" => PerTick(|m| m.matrix),
        "insts_valu_mfma_mops_f16" => PerTick(|m| m.matrix * 16),
        "valu_mfma_busy_cycles" => PerTick(|m| m.matrix * 32),
        "insts_valu_fma_f32" => PerTick(|m| (m.valu - m.matrix) / 2),
        "insts_valu_add_f32" | "insts_valu_mul_f32" | "insts_valu_int32" => {
            PerTick(|m| (m.valu - m.matrix) / 8)
        }
        "insts_valu_trans_f32" | "insts_valu_cvt" => PerTick(|m| (m.valu - m.matrix) / 16),
        "insts_valu_flops_fp32" => PerTick(|m| (m.valu - m.matrix) / 4 * 5),
        _ => return None,
    })
}

fn vector_memory(name: &str) -> Option<Behaviour> {
    Some(match name {
        "gate_en1" => Clock,
        "ta_busy" | "td_busy" | "gate_en2" => Busy(Mix::memory_busy),
        "total_wavefronts"
        | "flat_wavefronts"
        | "ta_tcp_state_read"
        | "utcl1_request"
        | "utcl1_translation_hit" => PerTick(Mix::vmem),
        "req" | "total_cache_accesses" => PerTick(Mix::vmem),
        "req_miss" | "cache_miss" => PerTick(Mix::l2_requests),
        "flat_read_wavefronts"
        | "flat_load_wavefronts"
        | "buffer_load_wavefronts"
        | "load_wavefront" => PerTick(|m| m.loads),
        "flat_write_wavefronts"
        | "flat_store_wavefronts"
        | "buffer_store_wavefronts"
        | "store_wavefront" => PerTick(|m| m.stores),
        "total_accesses" => PerTick(|m| 64 * m.vmem()),
        "total_read" => PerTick(|m| 64 * m.loads),
        "total_write" => PerTick(|m| 64 * m.stores),
        "tcc_read_req" | "tcc_rw_read_req" => PerTick(|m| m.l2_reads),
        "tcc_write_req" | "tcc_rw_write_req" => PerTick(|m| m.stores),
        "tcc_read_req_latency" => PerTick(|m| m.l2_reads * L2_LATENCY),
        "tcc_write_req_latency" => PerTick(|m| m.stores * L2_LATENCY),
        "tcp_latency" => PerTick(|m| m.vmem() * VECTOR_LATENCY),
        _ if name.contains("stall") => Busy(|m| m.memory_busy() / 8),
        _ => return None,
    })
}

fn l2(name: &str, arch: Arch) -> Option<Behaviour> {
    let memory_side = ["ea0_", "ea_", "mc_"]
        .into_iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    Some(match memory_side.unwrap_or(name) {
        "cycle" => Clock,
        "busy" => Busy(|_| TICK),
        "req" | "rw_req" => PerTick(Mix::l2_requests),
        "hit" => PerTick(|m| m.l2_requests() - m.l2_misses()),
        "miss" => PerTick(Mix::l2_misses),
        "read" => PerTick(|m| m.l2_reads),
        "write" => PerTick(|m| m.stores),
        "read_sectors" => PerTick(|m| 4 * m.l2_reads),
        "write_sectors" => PerTick(|m| 2 * m.stores),
        // Reads fetch 128 bytes, but 64 on gfx90a and 256 on gfx12. Writes are of 64 bytes.
        "bubble" if arch != Arch::Gfx942 => NEVER,
        "rdreq_128b" if arch == Arch::Gfx120 => NEVER,
        "rdreq" | "rdreq_128b" | "rdreq_256b" | "rdreq_dram" | "bubble" => {
            PerTick(|m| m.memory_reads)
        }
        "rdreq_dram_32b" => PerTick(|m| 4 * m.memory_reads),
        "wrreq" | "wrreq_64b" | "wrreq_dram" | "wrreq_write_dram" | "writeback"
        | "normal_writeback" => PerTick(|m| m.memory_writes),
        "wrreq_write_dram_32b" => PerTick(|m| 2 * m.memory_writes),
        "rdreq_level" => PerTick(|m| m.memory_reads * MEMORY_LATENCY),
        "wrreq_level" => PerTick(|m| m.memory_writes * MEMORY_LATENCY),
        "wrreq_stall" | "tag_stall" => Busy(|m| 8 * m.memory_writes),
        _ => return None,
    })
}

fn front_end(name: &str) -> Option<Behaviour> {
    Some(match name {
        "count" | "always_count" => Clock,
        "gui_active" | "cp_busy" | "spi_busy" | "cpc_busy" | "cpf_busy" | "cpc_stat_busy"
        | "cpf_stat_busy" => Busy(|_| TICK),
        "csn_busy" | "cs0_busy" | "csn_window_valid" | "cs0_window_valid" | "csc_wave_cnt_busy" => {
            Busy(|_| TICK)
        }
        "ta_busy" | "tc_busy" | "gl2cc_busy" | "ea_busy" => Busy(Mix::memory_busy),
        "cpc_stat_idle" | "cpf_stat_idle" => Idle,
        "csn_wave" | "cs0_wave" | "cs0_event_wave" | "swc_csc_wr" | "vwc_csc_wr" => PerWave(1),
        "csn_num_threadgroups" | "cs0_num_threadgroups" | "tg_send" => PerGroup,
        "csq_p0_occupancy" | "csq_p0_q0_occupancy" => Resident(|_| TICK),
        _ if name.ends_with("_idle") => Clock,
        _ => return None,
    })
}

impl Behaviour {
    /// How the event with this hardware number behaves. Rare events never happen.
    pub(crate) fn of(arch: Arch, block: Block, select: u16) -> Behaviour {
        let Some(event) = Event::by_select(arch, block, select) else {
            return match (block, select) {
                (Block::Cpc | Block::Cpf, 0) => Clock,
                (Block::Sq, 7) => Resident(|_| TICK),
                _ => PerWave(1),
            };
        };
        let name = event
            .name
            .split_once('_')
            .map_or(event.name, |(_, name)| name);
        let behaviour = match block {
            Block::Sq | Block::Sqg => shader(name, arch.is_cdna()),
            Block::Ta | Block::Td | Block::Tcp | Block::Gl1c => vector_memory(name),
            Block::Gl2c | Block::Tcc => l2(name, arch),
            Block::Grbm | Block::Cpc | Block::Cpf | Block::Spi => front_end(name),
        };
        behaviour.unwrap_or(NEVER)
    }

    /// What a whole workload adds to it. For `Idle`, that is what it takes away.
    pub(crate) fn amount(self, mix: &Mix, load: &Load) -> u64 {
        match self {
            Clock | Accumulator(_) => 0,
            Idle => load.busy * TICK,
            PerWave(each) => load.waves * each,
            PerGroup => load.waves.div_ceil(WAVES_PER_GROUP),
            PerTick(rate) => load.ticks * rate(mix),
            Busy(rate) => load.busy * rate(mix),
            Resident(rate) => load.resident * rate(mix),
        }
    }
}
