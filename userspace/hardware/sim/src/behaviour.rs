//! How much each event counts for a given load.
//!
//! The figures are invented, but they agree with each other (hits and misses add up to requests)
//! and stay below what the hardware could do. The tables name each event without its block's
//! prefix.

use pmu_core::block::Block;
use pmu_core::chip::Arch;
use pmu_core::event::Event;

use self::Behaviour::{
    Accumulator, Clock, Idle, PerBusyCu, PerResidentWave, PerWave, PerWorkgroup, WhileBusy,
};
use crate::kernel::Shape;
use crate::load::Load;
use crate::mix::{Mix, QUANTUM_CYCLES};

const LANES: u64 = 64;
/// How many lanes of a vector instruction are active, on average.
const ACTIVE_LANES: u64 = 60;

// Latencies, in cycles.
const FETCH_LATENCY: u64 = 16;
const LDS_LATENCY: u64 = 64;
const SCALAR_LATENCY: u64 = 120;
const L2_LATENCY: u64 = 200;
const VECTOR_LATENCY: u64 = 320;
const MEMORY_LATENCY: u64 = 500;

/// How much an event counts in one quantum of a workload with a given mix.
type Rate = fn(&Mix) -> u64;

/// How an event follows the load.
#[derive(Clone, Copy)]
pub(crate) enum Behaviour {
    /// The event counts every cycle.
    Clock,
    /// The event counts the cycles in which the instance is not busy.
    Idle,
    /// The event counts this much for each wave.
    PerWave(u64),
    PerWorkgroup,
    /// The event counts at this rate for each CU that is busy.
    PerBusyCu(Rate),
    /// The event counts cycles at this rate while any of the instance's CUs is busy.
    WhileBusy(Rate),
    /// The event counts at this rate for each wave that is resident.
    PerResidentWave(Rate),
    /// The event adds up the level in the slot before it, once in each period.
    Accumulator {
        period_cycles: u64,
    },
}

/// The behaviour of an event that does not happen.
pub(crate) const NEVER: Behaviour = PerWave(0);

impl Behaviour {
    /// Returns how the event with this hardware number behaves. Rare events never happen.
    pub(crate) fn of(arch: Arch, block: Block, select: u16) -> Behaviour {
        let Some(event) = Event::by_select(arch, block, select) else {
            return unnamed_event(block, select);
        };
        let name = match event.name.split_once('_') {
            Some((_block_prefix, name)) => name,
            None => event.name,
        };
        let behaviour = match block {
            Block::Sq | Block::Sqg => shader_event(name, arch),
            Block::Ta | Block::Td | Block::Tcp | Block::Gl1c => vector_memory_event(name),
            Block::Gl2c | Block::Tcc => l2_event(name, arch),
            Block::Grbm | Block::Cpc | Block::Cpf | Block::Spi => front_end_event(name),
        };
        behaviour.unwrap_or(NEVER)
    }

    /// Returns what a whole workload adds to the event in an instance that has this load. For
    /// [`Idle`], it is what the workload takes away.
    pub(crate) fn amount(self, shape: &Shape, load: &Load) -> u64 {
        let mix = &shape.mix;
        match self {
            Clock | Accumulator { .. } => 0,
            Idle => load.busy_quanta * QUANTUM_CYCLES,
            PerWave(count) => load.waves * count,
            PerWorkgroup => load.waves.div_ceil(shape.waves_per_workgroup),
            PerBusyCu(rate) if shape.is_mix_per_wave => load.waves.saturating_mul(rate(mix)),
            PerBusyCu(rate) => load.cu_quanta * rate(mix),
            WhileBusy(rate) => load.busy_quanta * rate(mix),
            PerResidentWave(rate) => load.wave_quanta * rate(mix),
        }
    }
}

/// The events that have no name on the chip, and can only be chosen by number.
fn unnamed_event(block: Block, select: u16) -> Behaviour {
    match (block, select) {
        // The agent may use these as clocks.
        (Block::Cpc | Block::Cpf, 0) | (Block::Gl2c, 1) => Clock,
        (Block::Sq, 7) => PerResidentWave(|_| QUANTUM_CYCLES),
        _ => PerWave(1),
    }
}

/// The events of SQ and SQG.
fn shader_event(name: &str, arch: Arch) -> Option<Behaviour> {
    let behaviour = match name {
        "accum_prev" => Accumulator { period_cycles: 4 },
        "accum_prev_hires" => Accumulator { period_cycles: 1 },
        "cycles" => Clock,
        "waves" | "waves_eq_64" => PerWave(1),
        "items" => PerWave(LANES),
        "busy_cycles" => WhileBusy(|_| QUANTUM_CYCLES),
        "busy_cu_cycles" => PerBusyCu(|_| QUANTUM_CYCLES),
        "level_waves" => PerResidentWave(|_| QUANTUM_CYCLES),
        // CDNA counts the cycles of waves in units of four.
        "wave_cycles" if arch.is_cdna() => PerResidentWave(|_| QUANTUM_CYCLES / 4),
        "wave_cycles" => PerResidentWave(|_| QUANTUM_CYCLES),
        "wait_any" if arch.is_cdna() => PerResidentWave(|mix| mix.waiting_cycles / 4),
        "wait_any" => PerResidentWave(|mix| mix.waiting_cycles),
        "wait_inst_any" if arch.is_cdna() => {
            PerResidentWave(|mix| (QUANTUM_CYCLES - mix.waiting_cycles) / 16)
        }
        "wait_inst_any" => PerResidentWave(|mix| (QUANTUM_CYCLES - mix.waiting_cycles) / 4),
        "wait_inst_lds" => PerResidentWave(|mix| mix.lds_conflicts / 16),
        "insts" | "insts_wave32" | "wave32_insts" | "active_inst_any" => {
            PerBusyCu(Mix::instructions)
        }
        "insts_valu" | "insts_wave32_valu" | "active_inst_valu" | "inst_cycles_valu" => {
            PerBusyCu(|mix| mix.valu)
        }
        "thread_cycles_valu" => PerBusyCu(|mix| mix.valu * ACTIVE_LANES),
        "insts_salu" | "active_inst_sca" | "inst_cycles_salu" => PerBusyCu(|mix| mix.salu),
        "insts_smem" | "insts_smem_norm" | "inst_cycles_smem" | "dcache_req"
        | "dcache_req_read_4" => PerBusyCu(|mix| mix.smem),
        "dcache_hits" => PerBusyCu(|mix| mix.smem.saturating_sub(1)),
        "icache_req" | "ifetch" => PerBusyCu(Mix::instruction_fetches),
        "icache_hits" => PerBusyCu(|mix| mix.instruction_fetches().saturating_sub(1)),
        "dcache_misses" | "icache_misses" | "tc_inst_req" | "tc_data_read_req" => PerBusyCu(|_| 1),
        "tc_req" => PerBusyCu(|_| 2),
        "dcache_busy_cycles" | "icache_busy_cycles" => WhileBusy(|_| QUANTUM_CYCLES / 4),
        "insts_branch" | "active_inst_misc" => PerBusyCu(Mix::branches),
        "insts_vmem" | "insts_flat" | "insts_flat_no_lds" | "active_inst_flat"
        | "active_inst_vmem" => PerBusyCu(Mix::vmem),
        "inst_cycles_vmem" => PerBusyCu(|mix| 2 * mix.vmem()),
        "insts_vmem_rd" | "insts_tex_load" | "inst_cycles_vmem_rd" => PerBusyCu(|mix| mix.loads),
        "insts_vmem_wr" | "insts_tex_store" | "inst_cycles_vmem_wr" => PerBusyCu(|mix| mix.stores),
        "insts_lds" | "insts_wave32_lds" | "active_inst_lds" => PerBusyCu(|mix| mix.lds),
        "insts_lds_load" | "insts_lds_store" => PerBusyCu(|mix| mix.lds / 2),
        "insts_lds_load_bandwidth" | "insts_lds_store_bandwidth" => PerBusyCu(|mix| 2 * mix.lds),
        "lds_bank_conflict" => PerBusyCu(|mix| mix.lds_conflicts),
        "lds_idx_active" => PerBusyCu(|mix| 2 * mix.lds + mix.lds_conflicts),
        "inst_level_lds" | "insts_vec32_level_lds" => PerBusyCu(|mix| mix.lds * LDS_LATENCY),
        "inst_level_smem" | "dcache_inflight_level" => PerBusyCu(|mix| mix.smem * SCALAR_LATENCY),
        "inst_level_vmem" => PerBusyCu(|mix| mix.vmem() * VECTOR_LATENCY),
        "ifetch_level" | "icache_inflight_level" => {
            PerBusyCu(|mix| mix.instruction_fetches() * FETCH_LATENCY)
        }
        "insts_mfma" | "insts_valu_mfma_f16" => PerBusyCu(|mix| mix.matrix),
        "insts_valu_mfma_mops_f16" => PerBusyCu(|mix| mix.matrix * 16),
        "valu_mfma_busy_cycles" => PerBusyCu(|mix| mix.matrix * 32),
        "insts_valu_fma_f32" => PerBusyCu(|mix| mix.plain_valu() / 2),
        "insts_valu_add_f32" | "insts_valu_mul_f32" | "insts_valu_int32" => {
            PerBusyCu(|mix| mix.plain_valu() / 8)
        }
        "insts_valu_trans_f32" | "insts_valu_cvt" => PerBusyCu(|mix| mix.plain_valu() / 16),
        "insts_valu_flops_fp32" => PerBusyCu(|mix| mix.plain_valu() / 4 * 5),
        _ => return None,
    };
    Some(behaviour)
}

/// The events of TA, TD, TCP and GL1C.
fn vector_memory_event(name: &str) -> Option<Behaviour> {
    let behaviour = match name {
        "gate_en1" => Clock,
        "ta_busy" | "td_busy" | "gate_en2" => WhileBusy(Mix::memory_busy_cycles),
        "total_wavefronts"
        | "flat_wavefronts"
        | "ta_tcp_state_read"
        | "utcl1_request"
        | "utcl1_translation_hit" => PerBusyCu(Mix::vmem),
        "req" | "total_cache_accesses" => PerBusyCu(Mix::vmem),
        "req_miss" | "cache_miss" => PerBusyCu(Mix::l2_requests),
        "flat_read_wavefronts"
        | "flat_load_wavefronts"
        | "buffer_load_wavefronts"
        | "load_wavefront" => PerBusyCu(|mix| mix.loads),
        "flat_write_wavefronts"
        | "flat_store_wavefronts"
        | "buffer_store_wavefronts"
        | "store_wavefront" => PerBusyCu(|mix| mix.stores),
        "total_accesses" => PerBusyCu(|mix| LANES * mix.vmem()),
        "total_read" => PerBusyCu(|mix| LANES * mix.loads),
        "total_write" => PerBusyCu(|mix| LANES * mix.stores),
        "tcc_read_req" | "tcc_rw_read_req" => PerBusyCu(|mix| mix.l2_reads),
        "tcc_write_req" | "tcc_rw_write_req" => PerBusyCu(|mix| mix.stores),
        "tcc_read_req_latency" => PerBusyCu(|mix| mix.l2_reads * L2_LATENCY),
        "tcc_write_req_latency" => PerBusyCu(|mix| mix.stores * L2_LATENCY),
        "tcp_latency" => PerBusyCu(|mix| mix.vmem() * VECTOR_LATENCY),
        _ if name.contains("stall") => WhileBusy(|mix| mix.memory_busy_cycles() / 8),
        _ => return None,
    };
    Some(behaviour)
}

/// The events of GL2C and TCC.
fn l2_event(name: &str, arch: Arch) -> Option<Behaviour> {
    // The events of the interface to memory have a different prefix in each generation.
    let memory_side = ["ea0_", "ea_", "mc_"]
        .into_iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    let behaviour = match memory_side.unwrap_or(name) {
        "cycle" => Clock,
        "busy" => WhileBusy(|_| QUANTUM_CYCLES),
        "req" | "rw_req" => PerBusyCu(Mix::l2_requests),
        "hit" => PerBusyCu(|mix| mix.l2_requests() - mix.l2_misses()),
        "miss" => PerBusyCu(Mix::l2_misses),
        "read" => PerBusyCu(|mix| mix.l2_reads),
        "write" => PerBusyCu(|mix| mix.stores),
        "read_sectors" => PerBusyCu(|mix| 4 * mix.l2_reads),
        "write_sectors" => PerBusyCu(|mix| 2 * mix.stores),
        // Reads fetch 128 bytes, but 64 on gfx90a and 256 on gfx12. Writes are of 64 bytes.
        "bubble" if arch != Arch::Gfx942 => NEVER,
        "rdreq_128b" if arch == Arch::Gfx120 => NEVER,
        "rdreq" | "rdreq_128b" | "rdreq_256b" | "rdreq_dram" | "bubble" => {
            PerBusyCu(|mix| mix.memory_reads)
        }
        "rdreq_dram_32b" => PerBusyCu(|mix| 4 * mix.memory_reads),
        "wrreq" | "wrreq_64b" | "wrreq_dram" | "wrreq_write_dram" | "writeback"
        | "normal_writeback" => PerBusyCu(|mix| mix.memory_writes),
        "wrreq_write_dram_32b" => PerBusyCu(|mix| 2 * mix.memory_writes),
        "rdreq_level" => PerBusyCu(|mix| mix.memory_reads * MEMORY_LATENCY),
        "wrreq_level" => PerBusyCu(|mix| mix.memory_writes * MEMORY_LATENCY),
        "wrreq_stall" | "tag_stall" => WhileBusy(|mix| 8 * mix.memory_writes),
        _ => return None,
    };
    Some(behaviour)
}

/// The events of GRBM, CPC, CPF and SPI.
fn front_end_event(name: &str) -> Option<Behaviour> {
    let behaviour = match name {
        "count" | "always_count" => Clock,
        "gui_active" | "cp_busy" | "spi_busy" | "cpc_busy" | "cpf_busy" | "cpc_stat_busy"
        | "cpf_stat_busy" => WhileBusy(|_| QUANTUM_CYCLES),
        "csn_busy" | "cs0_busy" | "csn_window_valid" | "cs0_window_valid" | "csc_wave_cnt_busy" => {
            WhileBusy(|_| QUANTUM_CYCLES)
        }
        "ta_busy" | "tc_busy" | "gl2cc_busy" | "ea_busy" => WhileBusy(Mix::memory_busy_cycles),
        "cpc_stat_idle" | "cpf_stat_idle" => Idle,
        "csn_wave" | "cs0_wave" | "cs0_event_wave" | "swc_csc_wr" | "vwc_csc_wr" => PerWave(1),
        "csn_num_threadgroups" | "cs0_num_threadgroups" | "tg_send" => PerWorkgroup,
        "csq_p0_occupancy" | "csq_p0_q0_occupancy" => PerResidentWave(|_| QUANTUM_CYCLES),
        _ if name.ends_with("_idle") => Clock,
        _ => return None,
    };
    Some(behaviour)
}
