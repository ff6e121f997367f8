//! The rows of each panel.
//!
//! A row names a built-in metric or a counter. Where CDNA and RDNA have different counters for one
//! figure, each has a row with the same label, and no chip has both.

/// A place in the memory chart, which has one or more of its sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// LDS and the first caches.
    InsideCu,
    /// What lies between those and L2.
    ToL2,
    /// L2.
    L2,
    /// The GPU's memory.
    Memory,
}

/// Rows that stand under one name. Each is a label and a metric.
#[derive(Clone, Copy)]
pub(super) struct Section {
    pub(super) name: &'static str,
    pub(super) rows: &'static [(&'static str, &'static str)],
}

/// These belong to the set `sol` but have no rows, since a panel shows each rate beside its peak.
pub(super) const SHARES_OF_PEAKS: [&str; 4] = [
    "lds_peak_percent",
    "vector_cache_peak_percent",
    "l2_peak_percent",
    "memory_peak_percent",
];

pub(super) const SPEED_OF_LIGHT: &[Section] = &[
    Section {
        name: "Units",
        rows: &[
            ("matrix unit", "matrix_busy_percent"),
            ("vector ALU", "valu_busy_percent"),
            ("scalar ALU", "salu_busy_percent"),
            ("LDS", "lds_busy_percent"),
            ("address unit", "memory_unit_busy_percent"),
        ],
    },
    Section {
        name: "Bandwidth",
        rows: &[
            ("LDS", "lds_gb_per_s"),
            ("vector cache", "vector_cache_gb_per_s"),
            ("L2", "l2_gb_per_s"),
            ("memory reads", "read_gb_per_s"),
            ("memory reads and writes", "memory_gb_per_s"),
        ],
    },
    Section {
        name: "Waves",
        rows: &[
            ("shaders busy", "shader_busy_percent"),
            ("occupancy", "occupancy_percent"),
            ("waiting", "wait_percent"),
            ("IPC", "ipc"),
        ],
    },
];

pub(super) const MEMORY_CHART: &[(Stage, Section)] = &[
    (
        Stage::InsideCu,
        Section {
            name: "LDS",
            rows: &[
                ("instructions", "sq_insts_lds"),
                ("bandwidth", "lds_gb_per_s"),
                ("bank conflicts", "lds_conflict_percent"),
                ("latency", "lds_latency_cycles"),
            ],
        },
    ),
    (
        Stage::InsideCu,
        Section {
            name: "Scalar cache",
            rows: &[
                ("requests", "sqc_dcache_req"),
                ("bandwidth", "scalar_cache_gb_per_s"),
                ("hit rate", "scalar_cache_hit_percent"),
                ("latency", "smem_latency_cycles"),
                ("reads from L2", "sqc_tc_data_read_req"),
            ],
        },
    ),
    (
        Stage::InsideCu,
        Section {
            name: "Instruction cache",
            rows: &[
                ("requests", "sqc_icache_req"),
                ("bandwidth", "instruction_cache_gb_per_s"),
                ("hit rate", "instruction_cache_hit_percent"),
                ("latency", "instruction_fetch_latency_cycles"),
                ("reads from L2", "sqc_tc_inst_req"),
            ],
        },
    ),
    (
        Stage::InsideCu,
        Section {
            name: "Vector cache",
            rows: &[
                ("reads of lanes", "tcp_total_read"),
                ("writes of lanes", "tcp_total_write"),
                ("requests", "tcp_total_cache_accesses"),
                ("requests", "tcp_req"),
                ("bandwidth", "vector_cache_gb_per_s"),
                ("hit rate", "vector_cache_hit_percent"),
                ("latency", "vector_cache_latency_cycles"),
                ("waiting for L2", "vector_cache_data_stall_percent"),
            ],
        },
    ),
    (
        Stage::ToL2,
        Section {
            name: "GL1",
            rows: &[("hit rate", "gl1_hit_percent")],
        },
    ),
    (
        Stage::ToL2,
        Section {
            name: "To L2",
            rows: &[
                ("reads", "tcp_tcc_read_req"),
                ("writes", "tcp_tcc_write_req"),
                ("bandwidth", "l2_request_gb_per_s"),
                ("read latency", "l2_read_latency_cycles"),
                ("write latency", "l2_write_latency_cycles"),
            ],
        },
    ),
    (
        Stage::L2,
        Section {
            name: "L2",
            rows: &[
                ("requests", "tcc_req"),
                ("requests", "gl2c_req"),
                ("reads", "tcc_read"),
                ("writes", "tcc_write"),
                ("atomics", "tcc_atomic"),
                ("bandwidth", "l2_gb_per_s"),
                ("hit rate", "l2_hit_percent"),
            ],
        },
    ),
    (
        Stage::Memory,
        Section {
            name: "Memory",
            rows: &[
                ("reads", "memory_reads"),
                ("writes", "memory_writes"),
                ("data read", "fetch_size_kib"),
                ("data written", "write_size_kib"),
                ("read bandwidth", "read_gb_per_s"),
                ("write bandwidth", "write_gb_per_s"),
                ("read latency", "memory_read_latency_cycles"),
                ("write latency", "memory_write_latency_cycles"),
                ("local reads", "local_read_percent"),
                ("local writes", "local_write_percent"),
            ],
        },
    ),
];

pub(super) const INSTRUCTION_MIX: &[Section] = &[
    Section {
        name: "Instructions",
        rows: &[
            ("vector ALU and matrix", "sq_insts_valu"),
            ("matrix", "sq_insts_mfma"),
            ("scalar ALU", "sq_insts_salu"),
            ("vector memory", "sq_insts_vmem"),
            ("vector loads", "sq_insts_tex_load"),
            ("vector stores", "sq_insts_tex_store"),
            ("LDS", "sq_insts_lds"),
            ("scalar memory", "sq_insts_smem"),
            ("branches", "sq_insts_branch"),
        ],
    },
    Section {
        name: "Vector ALU",
        rows: &[
            ("INT32", "sq_insts_valu_int32"),
            ("INT64", "sq_insts_valu_int64"),
            ("FP32 FMA", "sq_insts_valu_fma_f32"),
            ("FP32 transcendental", "sq_insts_valu_trans_f32"),
            ("conversions", "sq_insts_valu_cvt"),
            ("lanes enabled", "active_lanes_percent"),
        ],
    },
    Section {
        name: "Vector memory",
        rows: &[
            ("global and flat loads", "ta_flat_read_wavefronts"),
            ("global and flat stores", "ta_flat_write_wavefronts"),
            ("global and flat atomics", "ta_flat_atomic_wavefronts"),
            ("buffer loads", "ta_buffer_read_wavefronts"),
            ("buffer stores", "ta_buffer_write_wavefronts"),
            ("latency", "vmem_latency_cycles"),
        ],
    },
    Section {
        name: "Issue",
        rows: &[
            ("IPC", "ipc"),
            ("scalar instructions", "scalar_busy_percent"),
            ("vector memory", "vmem_issue_percent"),
            ("branches", "branch_busy_percent"),
            ("ready but not issued", "issue_wait_percent"),
            ("a matrix instruction takes", "matrix_instruction_cycles"),
        ],
    },
];

const VECTOR_OPERATIONS: Section = Section {
    name: "Vector ALU",
    rows: &[
        ("FP16", "valu_fp16_tflop_per_s"),
        ("FP32", "valu_fp32_tflop_per_s"),
        ("FP64", "valu_fp64_tflop_per_s"),
        ("integer", "valu_int_top_per_s"),
    ],
};

const MATRIX_OPERATIONS: Section = Section {
    name: "Matrix unit",
    rows: &[
        ("FP6 and FP4", "fp6_fp4_tflop_per_s"),
        ("FP8", "fp8_tflop_per_s"),
        ("INT8", "int8_top_per_s"),
        ("BF16", "bf16_tflop_per_s"),
        ("FP16", "matrix_fp16_tflop_per_s"),
        ("FP32", "matrix_fp32_tflop_per_s"),
        ("FP64", "matrix_fp64_tflop_per_s"),
    ],
};

pub(super) const OPERATIONS: &[Section] = &[VECTOR_OPERATIONS, MATRIX_OPERATIONS];

pub(super) const COALESCING: &[Section] = &[
    Section {
        name: "Address unit",
        rows: &[
            ("instructions", "ta_total_wavefronts"),
            ("coalescing", "coalescing_percent"),
            ("cache accesses for each", "cache_accesses_per_vmem"),
            ("busy", "memory_unit_busy_percent"),
            ("waiting for the cache", "address_stall_percent"),
        ],
    },
    Section {
        name: "Vector cache",
        rows: &[
            ("accesses of lanes", "tcp_total_accesses"),
            ("busy", "vector_cache_busy_percent"),
            ("tag conflicts", "vector_cache_tag_stall_percent"),
            (
                "requests to L2 held up",
                "vector_cache_request_stall_percent",
            ),
            ("translations that hit", "translation_hit_percent"),
        ],
    },
];

pub(super) const LAUNCH: &[Section] = &[
    Section {
        name: "Launched",
        rows: &[
            ("workgroups", "spi_csn_num_threadgroups"),
            ("waves", "waves"),
            ("a wave lasts", "wave_duration_cycles"),
            ("waves in a busy CU", "waves_per_busy_cu"),
            ("GPU busy", "gpu_active_percent"),
            ("CUs busy", "cu_busy_percent"),
            ("launcher busy", "launcher_busy_percent"),
        ],
    },
    Section {
        name: "Stalled by",
        rows: &[
            ("any resource", "launch_stall_percent"),
            ("wave slots", "launch_slot_stall_percent"),
            ("VGPRs", "launch_vgpr_stall_percent"),
            ("SGPRs", "launch_sgpr_stall_percent"),
            ("LDS", "launch_lds_stall_percent"),
            ("barriers", "launch_barrier_stall_percent"),
            ("scratch", "launch_scratch_stall_percent"),
            (
                "the limit on workgroups",
                "launch_workgroup_limit_stall_percent",
            ),
            ("the limit on waves", "launch_wave_limit_stall_percent"),
        ],
    },
];

pub(super) const L2_CHANNELS: &[Section] = &[Section {
    name: "All channels",
    rows: &[
        ("requests", "tcc_req"),
        ("requests", "gl2c_req"),
        ("hits", "tcc_hit"),
        ("hits", "gl2c_hit"),
        ("misses", "tcc_miss"),
        ("misses", "gl2c_miss"),
        ("busy", "l2_busy_percent"),
    ],
}];

pub(super) const ROOFLINE: &[Section] = &[
    VECTOR_OPERATIONS,
    MATRIX_OPERATIONS,
    Section {
        name: "Traffic",
        rows: &[
            ("LDS", "lds_gb_per_s"),
            ("vector cache", "vector_cache_gb_per_s"),
            ("L2", "l2_request_gb_per_s"),
            ("memory", "memory_gb_per_s"),
        ],
    },
];
