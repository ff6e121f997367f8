//! Arithmetic operations, their rates and their peaks.

use super::metric::{ALL, CDNA, Metric, on};

pub(super) const METRICS: &[Metric] = &[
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
    // Each type of operation on each unit.
    Metric {
        name: "valu_fp16_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "FP16 on the vector ALU. A packed instruction counts as one, and every lane \
            as enabled",
        formulas: &[on(
            ALL,
            "64 * (2 * sq_insts_valu_fma_f16_sum + sq_insts_valu_add_f16_sum + \
                 sq_insts_valu_mul_f16_sum + sq_insts_valu_trans_f16_sum) / duration_s / 1e12",
        )],
    },
    Metric {
        name: "valu_fp32_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The same for FP32",
        formulas: &[on(
            ALL,
            "64 * (2 * sq_insts_valu_fma_f32_sum + sq_insts_valu_add_f32_sum + \
                 sq_insts_valu_mul_f32_sum + sq_insts_valu_trans_f32_sum) / duration_s / 1e12",
        )],
    },
    Metric {
        name: "valu_fp64_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "The same for FP64",
        formulas: &[on(
            ALL,
            "64 * (2 * sq_insts_valu_fma_f64_sum + sq_insts_valu_add_f64_sum + \
                 sq_insts_valu_mul_f64_sum + sq_insts_valu_trans_f64_sum) / duration_s / 1e12",
        )],
    },
    Metric {
        name: "valu_int_top_per_s",
        aliases: &[],
        unit: "TOP/s",
        description: "32-bit and 64-bit integer operations on the vector ALU",
        formulas: &[on(
            ALL,
            "64 * (sq_insts_valu_int32_sum + sq_insts_valu_int64_sum) / duration_s / 1e12",
        )],
    },
    Metric {
        name: "matrix_fp16_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "FP16 on the matrix unit, without BF16",
        formulas: &[on(
            ALL,
            "512 * sq_insts_valu_mfma_mops_f16_sum / duration_s / 1e12",
        )],
    },
    Metric {
        name: "matrix_fp32_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "FP32 on the matrix unit",
        formulas: &[on(
            ALL,
            "512 * sq_insts_valu_mfma_mops_f32_sum / duration_s / 1e12",
        )],
    },
    Metric {
        name: "matrix_fp64_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "FP64 on the matrix unit",
        formulas: &[on(
            ALL,
            "512 * sq_insts_valu_mfma_mops_f64_sum / duration_s / 1e12",
        )],
    },
    Metric {
        name: "bf16_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "BF16 on the matrix unit",
        formulas: &[on(
            ALL,
            "512 * sq_insts_valu_mfma_mops_bf16_sum / duration_s / 1e12",
        )],
    },
    Metric {
        name: "fp8_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "FP8 and BF8 on the matrix unit",
        formulas: &[on(
            ALL,
            "512 * sq_insts_valu_mfma_mops_f8_sum / duration_s / 1e12",
        )],
    },
    Metric {
        name: "fp6_fp4_tflop_per_s",
        aliases: &[],
        unit: "TFLOP/s",
        description: "FP6 and FP4 on the matrix unit, which has one counter for both",
        formulas: &[on(
            ALL,
            "512 * sq_insts_valu_mfma_mops_f6f4_sum / duration_s / 1e12",
        )],
    },
    Metric {
        name: "int8_top_per_s",
        aliases: &[],
        unit: "TOP/s",
        description: "INT8 on the matrix unit",
        formulas: &[on(
            ALL,
            "512 * sq_insts_valu_mfma_mops_i8_sum / duration_s / 1e12",
        )],
    },
];
