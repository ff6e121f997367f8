//! The built-in metrics.
//!
//! Where a metric has one of AMD's names as an alias, it is rocprofiler-sdk's quantity.
//! `docs/metrics.md` lists where the formula differs, and why.
//!
//! # Adding a metric
//!
//! Add a row to [`METRICS`], beside the metrics of the same subject:
//!
//! ```text
//! Metric {
//!     name: "l2_miss_percent",
//!     aliases: &[],
//!     unit: "%",
//!     description: "L2 accesses that missed",
//!     formulas: &[
//!         on(CDNA, "100 * tcc_miss_sum / (tcc_hit_sum + tcc_miss_sum)"),
//!         on(RDNA, "100 * gl2c_miss_sum / (gl2c_hit_sum + gl2c_miss_sum)"),
//!     ],
//! },
//! ```
//!
//! - The **name** ends with its unit, unless the metric is a plain count. A ratio of two counts
//!   is named `a_per_b`, and has no unit.
//! - The **aliases** are AMD's names for the same quantity. If a recording lacks the counters but
//!   has a column with such a name, that column is used.
//! - The **unit** decides what the [gate](crate::gate) checks. `%` must lie between 0 and 100.
//!   `MHz`, `GB/s`, `KiB/s` and `waves` must stay below the peaks of the GPU, and so must `TFLOP/s`
//!   and `1/s` if the name holds the precision (16, 32 or 64). No metric may be negative.
//! - The first of the **formulas** whose architectures include the GPU's applies. `ALL` will do
//!   where only some chips have the counters, since the metric is unsupported on the others anyway.
//! - A formula has the syntax of rocprofiler-sdk. It can use other built-in metrics, the constants
//!   of the GPU, `duration_s`, and events with a suffix `_sum`, `_avr`, `_min` or `_max`.
//!
//! `gpmu list`, `gpmu explain` and `-m all` then have the metric. Run the tests with `GPMU_BLESS=1`
//! to add it to the table in `docs/metrics.md`.

use pmu_core::chip::Arch::{self, Gfx90a, Gfx103, Gfx110, Gfx115, Gfx120, Gfx942, Gfx950};

use crate::gpu::Gpu;

/// A metric, with its formula for each architecture.
#[derive(Debug)]
pub struct Metric {
    /// The name, which ends with the unit.
    pub name: &'static str,
    /// AMD's names for the same quantity.
    pub aliases: &'static [&'static str],
    /// The unit. It is empty for a count.
    pub unit: &'static str,
    /// What the metric measures.
    pub description: &'static str,
    /// The first that applies to a GPU is used.
    formulas: &'static [ArchFormula],
}

/// The expression of a metric on some architectures.
#[derive(Debug)]
struct ArchFormula {
    architectures: &'static [Arch],
    expression: &'static str,
}

const fn on(architectures: &'static [Arch], expression: &'static str) -> ArchFormula {
    ArchFormula {
        architectures,
        expression,
    }
}

const ALL: &[Arch] = &Arch::ALL;
const CDNA: &[Arch] = &[Gfx90a, Gfx942, Gfx950];
const RDNA: &[Arch] = &[Gfx103, Gfx110, Gfx115, Gfx120];
const RDNA_2_AND_3: &[Arch] = &[Gfx103, Gfx110, Gfx115];
/// The architectures that have an instance of the SQ counters in each WGP, and not in each engine.
const SQ_PER_WGP: &[Arch] = &[Gfx110, Gfx115, Gfx120];

impl ArchFormula {
    fn applies_to(&self, gpu: &Gpu) -> bool {
        if let Some(arch) = gpu.arch() {
            return self.architectures.contains(&arch);
        }
        // A recording may not name its chip. A formula then applies if it holds for every chip that
        // the recording could be from.
        match gpu.is_cdna() {
            _ if self.architectures == ALL => true,
            Some(true) => self.architectures == CDNA,
            Some(false) => self.architectures == RDNA,
            None => false,
        }
    }
}

/// `fetch_size_kib` on gfx12 without the count of 256-byte reads, which AMD's profilers cannot
/// take. Those are all the reads that have no other size.
const GFX12_FETCH_SIZE_FALLBACK: &str = "(256 * gl2c_ea_rdreq_sum - 224 * gl2c_ea_rdreq_32b_sum \
    - 192 * gl2c_ea_rdreq_64b_sum - 128 * gl2c_ea_rdreq_128b_sum) / 1024";

impl Metric {
    /// The expression of the metric on `gpu`, if it has one there.
    pub fn expression(&self, gpu: &Gpu) -> Option<&'static str> {
        let formula = self
            .formulas
            .iter()
            .find(|formula| formula.applies_to(gpu))?;
        Some(formula.expression)
    }

    /// A second expression, for a recording that lacks a counter of the first.
    pub(crate) fn fallback_expression(&self, gpu: &Gpu) -> Option<&'static str> {
        let is_gfx12_recording = gpu.arch() == Some(Gfx120) && gpu.recorded.is_some();
        let applies = self.name == "fetch_size_kib" && is_gfx12_recording;
        applies.then_some(GFX12_FETCH_SIZE_FALLBACK)
    }

    /// The aliases, and then the name.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().copied().chain([self.name])
    }
}

/// The metric with this name or alias, in either letter case.
pub fn find(name: &str) -> Option<&'static Metric> {
    METRICS
        .iter()
        .find(|metric| metric.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// The metrics that are shown when none is asked for. Those that a chip has fit in one group.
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

/// The metrics that a roofline needs.
pub const ROOFLINE: [&str; 4] = ["fp16_flop", "fp32_flop", "fp64_flop", "memory_gb_per_s"];

/// Every built-in metric, in the order in which they are listed.
pub static METRICS: &[Metric] = &[
    // The shape of the GPU.
    Metric {
        name: "cu_count",
        aliases: &["CU_NUM"],
        unit: "",
        description: "Compute units",
        formulas: &[on(ALL, "simd_count / simd_per_cu")],
    },
    Metric {
        name: "simd_num",
        aliases: &[],
        unit: "",
        description: "SIMDs",
        formulas: &[on(ALL, "simd_count")],
    },
    Metric {
        name: "se_count",
        aliases: &["SE_NUM"],
        unit: "",
        description: "Shader engines",
        formulas: &[on(ALL, "array_count / simd_arrays_per_engine")],
    },
    Metric {
        name: "wave_size",
        aliases: &["MAX_WAVE_SIZE"],
        unit: "",
        description: "Lanes in a wave, by default",
        formulas: &[on(ALL, "wave_front_size")],
    },
    // Clocks, and how busy the units were.
    Metric {
        name: "elapsed_cycles",
        aliases: &[],
        unit: "cycles",
        description: "Cycles of the shader clock",
        formulas: &[on(ALL, "grbm_count_max")],
    },
    Metric {
        name: "active_cycles",
        aliases: &[],
        unit: "cycles",
        description: "Cycles in which the GPU had work",
        formulas: &[on(ALL, "grbm_gui_active_max")],
    },
    Metric {
        name: "clock_mhz",
        aliases: &[],
        unit: "MHz",
        description: "The mean shader clock",
        formulas: &[on(ALL, "elapsed_cycles / duration_s / 1e6")],
    },
    Metric {
        name: "gpu_active_percent",
        aliases: &["GPU_UTIL", "GPUBusy"],
        unit: "%",
        description: "Time in which the GPU had work",
        formulas: &[on(ALL, "100 * active_cycles / elapsed_cycles")],
    },
    Metric {
        name: "shader_busy_percent",
        aliases: &[],
        unit: "%",
        description: "Time in which a WGP (before gfx11, an engine) held a wave",
        formulas: &[on(ALL, "100 * sq_busy_cycles_avr / elapsed_cycles")],
    },
    Metric {
        name: "cu_busy_percent",
        aliases: &[],
        unit: "%",
        description: "Time in which a CU held a wave",
        formulas: &[on(
            CDNA,
            "100 * sq_busy_cu_cycles_sum / cu_count / elapsed_cycles",
        )],
    },
    Metric {
        name: "engine_imbalance_percent",
        aliases: &[],
        unit: "%",
        description: "How far the mean engine's busy time falls short of the busiest one's",
        formulas: &[on(
            ALL,
            "100 - 100 * sq_busy_cycles_avr / reduce(reduce(sq_busy_cycles, avr, \
             [DIMENSION_SHADER_ARRAY, DIMENSION_WGP]), max)",
        )],
    },
    Metric {
        name: "valu_busy_percent",
        aliases: &["VALUBusy"],
        unit: "%",
        description: "Active time in which a vector ALU was busy. On RDNA it counts issues, so it \
            is a lower bound",
        formulas: &[
            on(
                CDNA,
                "100 * sq_active_inst_valu_sum / cu_count / active_cycles",
            ),
            on(RDNA, "100 * sq_insts_valu_sum / simd_count / active_cycles"),
        ],
    },
    Metric {
        name: "salu_busy_percent",
        aliases: &["SALUBusy"],
        unit: "%",
        description: "Active time in which a scalar ALU was busy",
        formulas: &[
            on(
                CDNA,
                "100 * sq_inst_cycles_salu_sum / cu_count / active_cycles",
            ),
            on(RDNA, "100 * sq_insts_salu_sum / simd_count / active_cycles"),
        ],
    },
    Metric {
        name: "matrix_busy_percent",
        aliases: &["MfmaUtil"],
        unit: "%",
        description: "Active time in which a matrix unit was busy",
        formulas: &[on(
            ALL,
            "100 * sq_valu_mfma_busy_cycles_sum / simd_count / active_cycles",
        )],
    },
    Metric {
        name: "memory_unit_busy_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a CU's vector memory unit was busy",
        formulas: &[on(ALL, "100 * ta_ta_busy_sum / cu_count / active_cycles")],
    },
    Metric {
        name: "active_lanes_percent",
        aliases: &["VALUUtilization"],
        unit: "%",
        description: "Lanes that were enabled in vector instructions",
        formulas: &[on(
            ALL,
            "100 * sq_thread_cycles_valu_sum / (sq_active_inst_valu_sum * wave_front_size)",
        )],
    },
    // Waves.
    Metric {
        name: "waves",
        aliases: &["Wavefronts"],
        unit: "",
        description: "Waves launched",
        formulas: &[on(ALL, "sq_waves_sum")],
    },
    Metric {
        name: "wave_cycles",
        aliases: &[],
        unit: "cycles",
        description: "Cycles that waves were resident, summed over waves",
        formulas: &[
            on(CDNA, "4 * sq_wave_cycles_sum"),
            on(RDNA, "sq_wave_cycles_sum"),
        ],
    },
    Metric {
        name: "waves_per_cu",
        aliases: &["MeanOccupancyPerCU"],
        unit: "waves",
        description: "Waves resident in a CU, over active time",
        formulas: &[on(ALL, "wave_cycles / cu_count / active_cycles")],
    },
    Metric {
        name: "waves_per_busy_cu",
        aliases: &[],
        unit: "waves",
        description: "Waves resident in a CU while it held any",
        formulas: &[
            on(CDNA, "wave_cycles / sq_busy_cu_cycles_sum"),
            on(SQ_PER_WGP, "wave_cycles / sq_busy_cycles_sum / 2"),
        ],
    },
    Metric {
        name: "occupancy_percent",
        aliases: &["OccupancyPercent"],
        unit: "%",
        description: "Wave slots in use, of 32 in a CU, over active time",
        formulas: &[on(ALL, "100 * waves_per_cu / 32")],
    },
    Metric {
        name: "wave_duration_cycles",
        aliases: &["WaveDuration"],
        unit: "cycles",
        description: "How long a wave was resident",
        formulas: &[on(ALL, "wave_cycles / waves")],
    },
    Metric {
        name: "wait_percent",
        aliases: &["WAVE_DEP_WAIT"],
        unit: "%",
        description: "Wave time spent waiting, mostly for memory and barriers",
        formulas: &[on(ALL, "100 * sq_wait_any_sum / sq_wave_cycles_sum")],
    },
    Metric {
        name: "issue_wait_percent",
        aliases: &["WAVE_ISSUE_WAIT"],
        unit: "%",
        description: "Wave time spent ready, waiting for a turn to issue",
        formulas: &[on(ALL, "100 * sq_wait_inst_any_sum / sq_wave_cycles_sum")],
    },
    Metric {
        name: "valu_per_wave",
        aliases: &["VALUInsts"],
        unit: "",
        description: "Vector ALU instructions in a wave",
        formulas: &[on(ALL, "sq_insts_valu_sum / waves")],
    },
    Metric {
        name: "salu_per_wave",
        aliases: &["SALUInsts"],
        unit: "",
        description: "Scalar ALU instructions in a wave",
        formulas: &[on(ALL, "sq_insts_salu_sum / waves")],
    },
    Metric {
        name: "smem_per_wave",
        aliases: &["SFetchInsts"],
        unit: "",
        description: "Scalar memory instructions in a wave",
        formulas: &[on(ALL, "sq_insts_smem_sum / waves")],
    },
    Metric {
        name: "lds_per_wave",
        aliases: &[],
        unit: "",
        description: "LDS instructions in a wave",
        formulas: &[on(ALL, "sq_insts_lds_sum / waves")],
    },
    // Caches and LDS.
    Metric {
        name: "l2_hit_percent",
        aliases: &["L2CacheHit"],
        unit: "%",
        description: "L2 accesses that hit",
        formulas: &[
            on(CDNA, "100 * tcc_hit_sum / (tcc_hit_sum + tcc_miss_sum)"),
            on(RDNA, "100 * gl2c_hit_sum / (gl2c_hit_sum + gl2c_miss_sum)"),
        ],
    },
    Metric {
        name: "vector_cache_hit_percent",
        aliases: &[],
        unit: "%",
        description: "Vector cache accesses that sent L2 no read or write",
        formulas: &[
            on(
                CDNA,
                "100 * (tcp_total_cache_accesses_sum - tcp_tcc_read_req_sum - \
                 tcp_tcc_write_req_sum) / tcp_total_cache_accesses_sum",
            ),
            on(RDNA, "100 * (tcp_req_sum - tcp_req_miss_sum) / tcp_req_sum"),
        ],
    },
    Metric {
        name: "scalar_cache_hit_percent",
        aliases: &[],
        unit: "%",
        description: "Scalar cache accesses that hit",
        formulas: &[on(ALL, "100 * sqc_dcache_hits_sum / sqc_dcache_req_sum")],
    },
    Metric {
        name: "instruction_cache_hit_percent",
        aliases: &[],
        unit: "%",
        description: "Instruction fetches that hit",
        formulas: &[on(ALL, "100 * sqc_icache_hits_sum / sqc_icache_req_sum")],
    },
    Metric {
        name: "lds_conflict_percent",
        aliases: &[],
        unit: "%",
        description: "LDS cycles lost to bank conflicts",
        formulas: &[
            on(
                CDNA,
                "100 * sq_lds_bank_conflict_sum / sq_lds_idx_active_sum",
            ),
            on(
                RDNA,
                "100 * sqc_lds_bank_conflict_sum / sqc_lds_idx_active_sum",
            ),
        ],
    },
    Metric {
        name: "lds_stall_percent",
        aliases: &["LDSBankConflict"],
        unit: "%",
        description: "Active time that a CU lost to LDS bank conflicts",
        formulas: &[
            on(
                CDNA,
                "100 * sq_lds_bank_conflict_sum / cu_count / active_cycles",
            ),
            on(
                RDNA,
                "100 * sqc_lds_bank_conflict_sum / cu_count / active_cycles",
            ),
        ],
    },
    Metric {
        name: "vmem_latency_cycles",
        aliases: &["VmemLatency"],
        unit: "cycles",
        description: "How long a vector memory instruction was in flight",
        formulas: &[on(
            CDNA,
            "reduce(accumulate(sq_inst_level_vmem, HIGH_RES), sum) / sq_insts_vmem_sum",
        )],
    },
    Metric {
        name: "lds_latency_cycles",
        aliases: &["LdsLatency"],
        unit: "cycles",
        description: "How long an LDS instruction was in flight",
        formulas: &[on(
            CDNA,
            "reduce(accumulate(sq_inst_level_lds, HIGH_RES), sum) / sq_insts_lds_sum",
        )],
    },
    // Traffic to memory. Requests are counted by their size in bytes.
    Metric {
        name: "fetch_size_kib",
        aliases: &["FETCH_SIZE", "FetchSize"],
        unit: "KiB",
        description: "What L2 read from memory, or from the Infinity Cache before it",
        formulas: &[
            on(
                &[Gfx90a],
                "(32 * tcc_ea_rdreq_32b_sum + 64 * (tcc_ea_rdreq_sum - tcc_ea_rdreq_32b_sum)) / \
                 1024",
            ),
            on(
                &[Gfx942],
                "(32 * tcc_ea0_rdreq_32b_sum + 128 * tcc_bubble_sum + 64 * (tcc_ea0_rdreq_sum - \
                 tcc_bubble_sum - tcc_ea0_rdreq_32b_sum)) / 1024",
            ),
            on(
                &[Gfx950],
                "(32 * tcc_ea0_rdreq_32b_sum + 64 * tcc_ea0_rdreq_64b_sum + 128 * \
                 tcc_ea0_rdreq_128b_sum) / 1024",
            ),
            on(
                RDNA_2_AND_3,
                "(32 * gl2c_ea_rdreq_32b_sum + 64 * gl2c_ea_rdreq_64b_sum + 96 * \
                 gl2c_ea_rdreq_96b_sum + 128 * gl2c_ea_rdreq_128b_sum) / 1024",
            ),
            on(
                &[Gfx120],
                "(32 * gl2c_ea_rdreq_32b_sum + 64 * gl2c_ea_rdreq_64b_sum + 128 * \
                 gl2c_ea_rdreq_128b_sum + 256 * gl2c_ea_rdreq_256b_sum) / 1024",
            ),
        ],
    },
    Metric {
        name: "write_size_kib",
        aliases: &["WRITE_SIZE", "WriteSize"],
        unit: "KiB",
        description: "What L2 wrote to memory, or to the Infinity Cache before it",
        formulas: &[
            on(
                &[Gfx90a],
                "(64 * tcc_ea_wrreq_64b_sum + 32 * (tcc_ea_wrreq_sum - tcc_ea_wrreq_64b_sum)) / \
                 1024",
            ),
            on(
                &[Gfx942, Gfx950],
                "(64 * tcc_ea0_wrreq_64b_sum + 32 * (tcc_ea0_wrreq_sum - tcc_ea0_wrreq_64b_sum)) \
                 / 1024",
            ),
            on(
                RDNA_2_AND_3,
                "(64 * gl2c_ea_wrreq_64b_sum + 32 * (gl2c_mc_wrreq_sum - gl2c_ea_wrreq_64b_sum)) \
                 / 1024",
            ),
        ],
    },
    Metric {
        name: "read_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "The rate of fetch_size_kib",
        formulas: &[on(ALL, "1024 * fetch_size_kib / duration_s / 1e9")],
    },
    Metric {
        name: "write_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "The rate of write_size_kib",
        formulas: &[on(ALL, "1024 * write_size_kib / duration_s / 1e9")],
    },
    Metric {
        name: "memory_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "Reads and writes together",
        formulas: &[on(ALL, "read_gb_per_s + write_gb_per_s")],
    },
    Metric {
        name: "read_peak_percent",
        aliases: &[],
        unit: "%",
        description: "Reads, of the memory's peak. Past 100, as hits in the Infinity Cache can \
            take it, it is suspect",
        formulas: &[on(ALL, "100 * read_gb_per_s / peak_memory_gb_per_s")],
    },
    Metric {
        name: "memory_peak_percent",
        aliases: &[],
        unit: "%",
        description: "Reads and writes, of the memory's peak",
        formulas: &[on(ALL, "100 * memory_gb_per_s / peak_memory_gb_per_s")],
    },
    // Arithmetic.
    Metric {
        name: "fp16_flop",
        aliases: &["TOTAL_16_OPS"],
        unit: "FLOP",
        description: "FP16 and BF16 operations, vector and matrix, as if all lanes were enabled",
        formulas: &[on(
            ALL,
            "64 * (2 * sq_insts_valu_fma_f16_sum + sq_insts_valu_add_f16_sum + \
             sq_insts_valu_mul_f16_sum + sq_insts_valu_trans_f16_sum) + 512 * \
             (sq_insts_valu_mfma_mops_f16_sum + sq_insts_valu_mfma_mops_bf16_sum)",
        )],
    },
    Metric {
        name: "fp32_flop",
        aliases: &[],
        unit: "FLOP",
        description: "FP32 operations, likewise",
        formulas: &[on(
            ALL,
            "64 * (2 * sq_insts_valu_fma_f32_sum + sq_insts_valu_add_f32_sum + \
             sq_insts_valu_mul_f32_sum + sq_insts_valu_trans_f32_sum) + 512 * \
             sq_insts_valu_mfma_mops_f32_sum",
        )],
    },
    Metric {
        name: "fp64_flop",
        aliases: &[],
        unit: "FLOP",
        description: "FP64 operations but the transcendental ones, likewise",
        formulas: &[on(
            ALL,
            "64 * (2 * sq_insts_valu_fma_f64_sum + sq_insts_valu_add_f64_sum + \
             sq_insts_valu_mul_f64_sum) + 512 * sq_insts_valu_mfma_mops_f64_sum",
        )],
    },
    Metric {
        name: "ops_32",
        aliases: &["TOTAL_32_OPS"],
        unit: "",
        description: "FP32 and 32-bit integer operations",
        formulas: &[on(ALL, "fp32_flop + 64 * sq_insts_valu_int32_sum")],
    },
    Metric {
        name: "ops_64",
        aliases: &["TOTAL_64_OPS"],
        unit: "",
        description: "FP64 and 64-bit integer operations",
        formulas: &[on(ALL, "fp64_flop + 64 * sq_insts_valu_int64_sum")],
    },
    Metric {
        name: "fp16_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The rate of fp16_flop",
        formulas: &[on(ALL, "fp16_flop / duration_s / 1e12")],
    },
    Metric {
        name: "fp32_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The rate of fp32_flop",
        formulas: &[on(ALL, "fp32_flop / duration_s / 1e12")],
    },
    Metric {
        name: "fp64_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The rate of fp64_flop",
        formulas: &[on(ALL, "fp64_flop / duration_s / 1e12")],
    },
    Metric {
        name: "peak_fp16_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The most FP16 that the GPU can do, at its highest clock",
        formulas: &[on(
            CDNA,
            "peak_fp16_per_cu_cycle * cu_count * max_engine_clk_fcompute / 1e6",
        )],
    },
    Metric {
        name: "peak_fp32_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The same for FP32",
        formulas: &[on(
            CDNA,
            "peak_fp32_per_cu_cycle * cu_count * max_engine_clk_fcompute / 1e6",
        )],
    },
    Metric {
        name: "peak_fp64_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The same for FP64",
        formulas: &[on(
            CDNA,
            "peak_fp64_per_cu_cycle * cu_count * max_engine_clk_fcompute / 1e6",
        )],
    },
    Metric {
        name: "fp16_peak_percent",
        aliases: &[],
        unit: "%",
        description: "FP16 operations, of the most that the elapsed cycles allow",
        formulas: &[on(
            ALL,
            "100 * fp16_flop / (peak_fp16_per_cu_cycle * cu_count * elapsed_cycles)",
        )],
    },
    Metric {
        name: "fp32_peak_percent",
        aliases: &[],
        unit: "%",
        description: "The same for FP32",
        formulas: &[on(
            ALL,
            "100 * fp32_flop / (peak_fp32_per_cu_cycle * cu_count * elapsed_cycles)",
        )],
    },
    Metric {
        name: "fp64_peak_percent",
        aliases: &[],
        unit: "%",
        description: "The same for FP64",
        formulas: &[on(
            ALL,
            "100 * fp64_flop / (peak_fp64_per_cu_cycle * cu_count * elapsed_cycles)",
        )],
    },
];
