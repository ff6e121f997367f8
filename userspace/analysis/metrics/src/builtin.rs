//! The built-in metrics.
//!
//! Where a metric has one of AMD's names as an alias, it is rocprofiler-sdk's quantity.
//! `docs/metrics.md` lists where the formula differs, and why.

use pmu_core::chip::Arch::{self, *};

use crate::Gpu;

/// A metric, with its formula for each architecture.
#[derive(Debug)]
pub struct Metric {
    /// Its name, which carries its unit.
    pub name: &'static str,
    /// AMD's names for it.
    pub aliases: &'static [&'static str],
    /// Its unit; empty for a count.
    pub unit: &'static str,
    /// What it measures.
    pub description: &'static str,
    formulas: &'static [(&'static [Arch], &'static str)],
}

impl Metric {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().copied().chain([self.name])
    }

    pub(crate) fn fallback_expression(&self, gpu: &Gpu) -> Option<&'static str> {
        substitute(self, gpu)
    }

    /// Its formula on a GPU.
    pub fn expression(&self, gpu: &Gpu) -> Option<&'static str> {
        let family = gpu
            .is_cdna()
            .map_or(ALL, |cdna| if cdna { CDNA } else { RDNA });
        let applies = |chips: &[Arch]| {
            chips == ALL || chips == family || gpu.arch().is_some_and(|arch| chips.contains(&arch))
        };
        self.formulas
            .iter()
            .find(|(chips, _)| applies(chips))
            .map(|(_, text)| *text)
    }
}

/// A second formula, for an input that lacks a counter of the first. AMD's profilers cannot count the
/// 256-byte reads of gfx12, but those are all the reads that have no other size.
fn substitute(metric: &Metric, gpu: &Gpu) -> Option<&'static str> {
    let applies =
        metric.name == "fetch_size_kib" && gpu.arch() == Some(Gfx120) && gpu.recorded.is_some();
    applies.then_some(
        "(256 * gl2c_ea_rdreq_sum - 224 * gl2c_ea_rdreq_32b_sum - 192 * gl2c_ea_rdreq_64b_sum \
         - 128 * gl2c_ea_rdreq_128b_sum) / 1024",
    )
}

/// The metric with this name or alias, in either letter case.
pub fn find(name: &str) -> Option<&'static Metric> {
    METRICS.iter().find(|metric| {
        metric
            .aliases
            .iter()
            .chain([&metric.name])
            .any(|known| known.eq_ignore_ascii_case(name))
    })
}

/// What is shown when nothing is asked for. On every chip, those that it has fit in one group.
pub const DEFAULT: [&str; 10] = [
    "gpu_active_percent",
    "clock_mhz",
    "waves",
    "occupancy_percent",
    "valu_busy_percent",
    "matrix_busy_percent",
    "wait_percent",
    "memory_unit_busy_percent",
    "l2_hit_percent",
    "lds_conflict_percent",
];

/// What a roofline needs.
pub const ROOFLINE: [&str; 4] = ["fp16_flop", "fp32_flop", "fp64_flop", "memory_gb_per_s"];

const ALL: &[Arch] = &Arch::ALL;
const CDNA: &[Arch] = &[Gfx90a, Gfx942, Gfx950];
const RDNA: &[Arch] = &[Gfx103, Gfx110, Gfx115, Gfx120];
const RDNA_2_AND_3: &[Arch] = &[Gfx103, Gfx110, Gfx115];
const SQ_PER_WGP: &[Arch] = &[Gfx110, Gfx115, Gfx120];

macro_rules! metrics {
    ($($name:ident [$($alias:ident)*] $unit:literal $description:literal { $($chips:expr => $text:literal),* $(,)? })*) => {
        &[$(Metric {
            name: stringify!($name),
            aliases: &[$(stringify!($alias)),*],
            unit: $unit,
            description: $description,
            formulas: &[$(($chips, $text)),*],
        }),*]
    };
}

/// Every built-in metric.
pub static METRICS: &[Metric] = metrics! {
    cu_count [CU_NUM] "" "Compute units" { ALL => "simd_count / simd_per_cu" }
    simd_num [] "" "SIMDs" { ALL => "simd_count" }
    se_count [SE_NUM] "" "Shader engines" { ALL => "array_count / simd_arrays_per_engine" }
    wave_size [MAX_WAVE_SIZE] "" "Lanes in a wave, by default" { ALL => "wave_front_size" }

    elapsed_cycles [] "cycles" "Cycles of the shader clock" { ALL => "grbm_count_max" }
    active_cycles [] "cycles" "Cycles in which the GPU had work" { ALL => "grbm_gui_active_max" }
    clock_mhz [] "MHz" "The mean shader clock" { ALL => "elapsed_cycles / duration_s / 1e6" }
    gpu_active_percent [GPU_UTIL GPUBusy] "%" "Time in which the GPU had work" {
        ALL => "100 * active_cycles / elapsed_cycles",
    }
    shader_busy_percent [] "%" "Time in which a WGP (before gfx11, an engine) held a wave" {
        ALL => "100 * sq_busy_cycles_avr / elapsed_cycles",
    }
    cu_busy_percent [] "%" "Time in which a CU held a wave" {
        CDNA => "100 * sq_busy_cu_cycles_sum / cu_count / elapsed_cycles",
    }
    engine_imbalance_percent [] "%" "How far the mean engine's busy time falls short of the busiest one's" {
        ALL => "100 - 100 * sq_busy_cycles_avr / reduce(reduce(sq_busy_cycles, avr, [DIMENSION_SHADER_ARRAY, DIMENSION_WGP]), max)",
    }
    valu_busy_percent [VALUBusy] "%" "Active time in which a vector ALU was busy. On RDNA it counts issues, so it is a lower bound" {
        CDNA => "100 * sq_active_inst_valu_sum / cu_count / active_cycles",
        RDNA => "100 * sq_insts_valu_sum / simd_count / active_cycles",
    }
    salu_busy_percent [SALUBusy] "%" "Active time in which a scalar ALU was busy" {
        CDNA => "100 * sq_inst_cycles_salu_sum / cu_count / active_cycles",
        RDNA => "100 * sq_insts_salu_sum / simd_count / active_cycles",
    }
    matrix_busy_percent [MfmaUtil] "%" "Active time in which a matrix unit was busy" {
        ALL => "100 * sq_valu_mfma_busy_cycles_sum / simd_count / active_cycles",
    }
    memory_unit_busy_percent [] "%" "Active time in which a CU's vector memory unit was busy" {
        ALL => "100 * ta_ta_busy_sum / cu_count / active_cycles",
    }
    active_lanes_percent [VALUUtilization] "%" "Lanes that were enabled in vector instructions" {
        ALL => "100 * sq_thread_cycles_valu_sum / (sq_active_inst_valu_sum * wave_front_size)",
    }

    waves [Wavefronts] "" "Waves launched" { ALL => "sq_waves_sum" }
    wave_cycles [] "cycles" "Cycles that waves were resident, summed over waves" {
        CDNA => "4 * sq_wave_cycles_sum",
        RDNA => "sq_wave_cycles_sum",
    }
    waves_per_cu [MeanOccupancyPerCU] "waves" "Waves resident in a CU, over active time" {
        ALL => "wave_cycles / cu_count / active_cycles",
    }
    waves_per_busy_cu [] "waves" "Waves resident in a CU while it held any" {
        CDNA => "wave_cycles / sq_busy_cu_cycles_sum",
        SQ_PER_WGP => "wave_cycles / sq_busy_cycles_sum / 2",
    }
    occupancy_percent [OccupancyPercent] "%" "Wave slots in use, of 32 in a CU, over active time" {
        ALL => "100 * waves_per_cu / 32",
    }
    wave_duration_cycles [WaveDuration] "cycles" "How long a wave was resident" { ALL => "wave_cycles / waves" }
    wait_percent [WAVE_DEP_WAIT] "%" "Wave time spent waiting, mostly for memory and barriers" {
        ALL => "100 * sq_wait_any_sum / sq_wave_cycles_sum",
    }
    issue_wait_percent [WAVE_ISSUE_WAIT] "%" "Wave time spent ready, waiting for a turn to issue" {
        ALL => "100 * sq_wait_inst_any_sum / sq_wave_cycles_sum",
    }
    valu_per_wave [VALUInsts] "" "Vector ALU instructions in a wave" { ALL => "sq_insts_valu_sum / waves" }
    salu_per_wave [SALUInsts] "" "Scalar ALU instructions in a wave" { ALL => "sq_insts_salu_sum / waves" }
    smem_per_wave [SFetchInsts] "" "Scalar memory instructions in a wave" { ALL => "sq_insts_smem_sum / waves" }
    lds_per_wave [] "" "LDS instructions in a wave" { ALL => "sq_insts_lds_sum / waves" }

    l2_hit_percent [L2CacheHit] "%" "L2 accesses that hit" {
        CDNA => "100 * tcc_hit_sum / (tcc_hit_sum + tcc_miss_sum)",
        RDNA => "100 * gl2c_hit_sum / (gl2c_hit_sum + gl2c_miss_sum)",
    }
    vector_cache_hit_percent [] "%" "Vector cache accesses that sent L2 no read or write" {
        CDNA => "100 * (tcp_total_cache_accesses_sum - tcp_tcc_read_req_sum - tcp_tcc_write_req_sum) / tcp_total_cache_accesses_sum",
        RDNA => "100 * (tcp_req_sum - tcp_req_miss_sum) / tcp_req_sum",
    }
    scalar_cache_hit_percent [] "%" "Scalar cache accesses that hit" {
        ALL => "100 * sqc_dcache_hits_sum / sqc_dcache_req_sum",
    }
    instruction_cache_hit_percent [] "%" "Instruction fetches that hit" {
        ALL => "100 * sqc_icache_hits_sum / sqc_icache_req_sum",
    }
    lds_conflict_percent [] "%" "LDS cycles lost to bank conflicts" {
        CDNA => "100 * sq_lds_bank_conflict_sum / sq_lds_idx_active_sum",
        RDNA => "100 * sqc_lds_bank_conflict_sum / sqc_lds_idx_active_sum",
    }
    lds_stall_percent [LDSBankConflict] "%" "Active time that a CU lost to LDS bank conflicts" {
        CDNA => "100 * sq_lds_bank_conflict_sum / cu_count / active_cycles",
        RDNA => "100 * sqc_lds_bank_conflict_sum / cu_count / active_cycles",
    }
    vmem_latency_cycles [VmemLatency] "cycles" "How long a vector memory instruction was in flight" {
        CDNA => "reduce(accumulate(sq_inst_level_vmem, HIGH_RES), sum) / sq_insts_vmem_sum",
    }
    lds_latency_cycles [LdsLatency] "cycles" "How long an LDS instruction was in flight" {
        CDNA => "reduce(accumulate(sq_inst_level_lds, HIGH_RES), sum) / sq_insts_lds_sum",
    }

    fetch_size_kib [FETCH_SIZE FetchSize] "KiB" "What L2 read from memory, or from the Infinity Cache before it" {
        &[Gfx90a] => "(32 * tcc_ea_rdreq_32b_sum + 64 * (tcc_ea_rdreq_sum - tcc_ea_rdreq_32b_sum)) / 1024",
        &[Gfx942] => "(32 * tcc_ea0_rdreq_32b_sum + 128 * tcc_bubble_sum + 64 * (tcc_ea0_rdreq_sum - tcc_bubble_sum - tcc_ea0_rdreq_32b_sum)) / 1024",
        &[Gfx950] => "(32 * tcc_ea0_rdreq_32b_sum + 64 * tcc_ea0_rdreq_64b_sum + 128 * tcc_ea0_rdreq_128b_sum) / 1024",
        RDNA_2_AND_3 => "(32 * gl2c_ea_rdreq_32b_sum + 64 * gl2c_ea_rdreq_64b_sum + 96 * gl2c_ea_rdreq_96b_sum + 128 * gl2c_ea_rdreq_128b_sum) / 1024",
        &[Gfx120] => "(32 * gl2c_ea_rdreq_32b_sum + 64 * gl2c_ea_rdreq_64b_sum + 128 * gl2c_ea_rdreq_128b_sum + 256 * gl2c_ea_rdreq_256b_sum) / 1024",
    }
    write_size_kib [WRITE_SIZE WriteSize] "KiB" "What L2 wrote to memory, or to the Infinity Cache before it" {
        &[Gfx90a] => "(64 * tcc_ea_wrreq_64b_sum + 32 * (tcc_ea_wrreq_sum - tcc_ea_wrreq_64b_sum)) / 1024",
        &[Gfx942, Gfx950] => "(64 * tcc_ea0_wrreq_64b_sum + 32 * (tcc_ea0_wrreq_sum - tcc_ea0_wrreq_64b_sum)) / 1024",
        RDNA_2_AND_3 => "(64 * gl2c_ea_wrreq_64b_sum + 32 * (gl2c_mc_wrreq_sum - gl2c_ea_wrreq_64b_sum)) / 1024",
    }
    read_gb_per_s [] "GB/s" "The rate of fetch_size_kib" { ALL => "1024 * fetch_size_kib / duration_s / 1e9" }
    write_gb_per_s [] "GB/s" "The rate of write_size_kib" { ALL => "1024 * write_size_kib / duration_s / 1e9" }
    memory_gb_per_s [] "GB/s" "Reads and writes together" { ALL => "read_gb_per_s + write_gb_per_s" }
    read_peak_percent [] "%" "Reads, of the memory's peak. Past 100, as hits in the Infinity Cache can take it, it is suspect" {
        ALL => "100 * read_gb_per_s / peak_memory_gb_per_s",
    }
    memory_peak_percent [] "%" "Reads and writes, of the memory's peak" {
        ALL => "100 * memory_gb_per_s / peak_memory_gb_per_s",
    }

    fp16_flop [TOTAL_16_OPS] "FLOP" "FP16 and BF16 operations, vector and matrix, as if all lanes were enabled" {
        ALL => "64 * (2 * sq_insts_valu_fma_f16_sum + sq_insts_valu_add_f16_sum + sq_insts_valu_mul_f16_sum + sq_insts_valu_trans_f16_sum) + 512 * (sq_insts_valu_mfma_mops_f16_sum + sq_insts_valu_mfma_mops_bf16_sum)",
    }
    fp32_flop [] "FLOP" "FP32 operations, likewise" {
        ALL => "64 * (2 * sq_insts_valu_fma_f32_sum + sq_insts_valu_add_f32_sum + sq_insts_valu_mul_f32_sum + sq_insts_valu_trans_f32_sum) + 512 * sq_insts_valu_mfma_mops_f32_sum",
    }
    fp64_flop [] "FLOP" "FP64 operations but the transcendental ones, likewise" {
        ALL => "64 * (2 * sq_insts_valu_fma_f64_sum + sq_insts_valu_add_f64_sum + sq_insts_valu_mul_f64_sum) + 512 * sq_insts_valu_mfma_mops_f64_sum",
    }
    ops_32 [TOTAL_32_OPS] "" "FP32 and 32-bit integer operations" { ALL => "fp32_flop + 64 * sq_insts_valu_int32_sum" }
    ops_64 [TOTAL_64_OPS] "" "FP64 and 64-bit integer operations" { ALL => "fp64_flop + 64 * sq_insts_valu_int64_sum" }
    fp16_tflop_per_s [] "TFLOP/s" "The rate of fp16_flop" { ALL => "fp16_flop / duration_s / 1e12" }
    fp32_tflop_per_s [] "TFLOP/s" "The rate of fp32_flop" { ALL => "fp32_flop / duration_s / 1e12" }
    fp64_tflop_per_s [] "TFLOP/s" "The rate of fp64_flop" { ALL => "fp64_flop / duration_s / 1e12" }
    peak_fp16_tflop_per_s [] "TFLOP/s" "The most FP16 that the GPU can do, at its highest clock" {
        CDNA => "peak_fp16_per_cu_cycle * cu_count * max_engine_clk_fcompute / 1e6",
    }
    peak_fp32_tflop_per_s [] "TFLOP/s" "The same for FP32" {
        CDNA => "peak_fp32_per_cu_cycle * cu_count * max_engine_clk_fcompute / 1e6",
    }
    peak_fp64_tflop_per_s [] "TFLOP/s" "The same for FP64" {
        CDNA => "peak_fp64_per_cu_cycle * cu_count * max_engine_clk_fcompute / 1e6",
    }
    fp16_peak_percent [] "%" "FP16 operations, of the most that the elapsed cycles allow" {
        ALL => "100 * fp16_flop / (peak_fp16_per_cu_cycle * cu_count * elapsed_cycles)",
    }
    fp32_peak_percent [] "%" "The same for FP32" {
        ALL => "100 * fp32_flop / (peak_fp32_per_cu_cycle * cu_count * elapsed_cycles)",
    }
    fp64_peak_percent [] "%" "The same for FP64" {
        ALL => "100 * fp64_flop / (peak_fp64_per_cu_cycle * cu_count * elapsed_cycles)",
    }
};
