//! The shape of the GPU, its clock, and how busy its units were.

use pmu_core::chip::Arch::Gfx103;

use super::metric::{ALL, CDNA, Metric, RDNA, SQ_PER_WGP, on};

pub(super) const METRICS: &[Metric] = &[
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
        aliases: &["GPU_UTIL", "GPUBusy", "GpuUtil"],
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
        aliases: &["VALUBusy", "ValuPipeIssueUtil"],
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
        name: "scalar_busy_percent",
        aliases: &["ScaPipeIssueUtil"],
        unit: "%",
        description: "Active time in which a CU issued a scalar ALU or scalar memory instruction",
        formulas: &[on(
            CDNA,
            "100 * sq_active_inst_sca_sum / cu_count / active_cycles",
        )],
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
        name: "vmem_issue_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a CU issued a vector memory instruction",
        formulas: &[on(
            CDNA,
            "100 * (sq_active_inst_flat_sum + sq_active_inst_vmem_sum) / cu_count / \
                 active_cycles",
        )],
    },
    Metric {
        name: "branch_busy_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a CU issued a branch or a message",
        formulas: &[on(
            CDNA,
            "100 * sq_active_inst_misc_sum / cu_count / active_cycles",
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
    Metric {
        name: "ipc",
        aliases: &[],
        unit: "",
        description: "Instructions that a CU issued in each cycle in which it held a wave",
        formulas: &[
            on(CDNA, "sq_insts_sum / sq_busy_cu_cycles_sum"),
            on(
                SQ_PER_WGP,
                "(sq_wave32_insts_sum + sq_wave64_insts_sum) / sq_busy_cycles_sum / 2",
            ),
            on(
                SQ_PER_WGP,
                "(sq_insts_all_sum - sq_insts_internal_sum) / sq_busy_cycles_sum / 2",
            ),
            on(
                &[Gfx103],
                "(sq_wave32_insts_sum + sq_wave64_insts_sum) / cu_count / sq_busy_cycles_avr",
            ),
        ],
    },
    Metric {
        name: "matrix_instruction_cycles",
        aliases: &[],
        unit: "cycles",
        description: "How long a matrix instruction kept its unit busy",
        formulas: &[on(ALL, "sq_valu_mfma_busy_cycles_sum / sq_insts_mfma_sum")],
    },
];
