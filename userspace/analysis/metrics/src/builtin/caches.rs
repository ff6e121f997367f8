//! LDS and the caches, from the CU outwards.

use super::metric::{ALL, CDNA, Metric, RDNA, RDNA_2_AND_3, on};

pub(super) const METRICS: &[Metric] = &[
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
        name: "lds_conflict_cycles_per_instruction",
        aliases: &[],
        unit: "",
        description: "The cycles that bank conflicts add to an LDS instruction",
        formulas: &[
            on(CDNA, "sq_lds_bank_conflict_sum / sq_insts_lds_sum"),
            on(RDNA, "sqc_lds_bank_conflict_sum / sq_insts_lds_sum"),
        ],
    },
    Metric {
        name: "lds_busy_percent",
        aliases: &["LdsUtil"],
        unit: "%",
        description: "Active time in which a CU's LDS was busy, with its bank conflicts",
        formulas: &[
            on(
                CDNA,
                "100 * sq_lds_idx_active_sum / cu_count / active_cycles",
            ),
            on(
                RDNA,
                "100 * sqc_lds_idx_active_sum / cu_count / active_cycles",
            ),
        ],
    },
    Metric {
        name: "lds_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "What LDS could move in its cycles without a conflict, as if every bank were \
            used",
        formulas: &[
            on(
                CDNA,
                "lds_bytes_per_cu_cycle * (sq_lds_idx_active_sum - sq_lds_bank_conflict_sum) / \
                 duration_s / 1e9",
            ),
            on(
                RDNA,
                "lds_bytes_per_cu_cycle * (sqc_lds_idx_active_sum - sqc_lds_bank_conflict_sum) \
                 / duration_s / 1e9",
            ),
        ],
    },
    Metric {
        name: "lds_peak_percent",
        aliases: &[],
        unit: "%",
        description: "lds_gb_per_s, of the peak at the highest clock",
        formulas: &[on(
            ALL,
            "100 * lds_gb_per_s / (lds_bytes_per_cu_cycle * cu_count * \
                 max_engine_clk_fcompute / 1e3)",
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
        name: "smem_latency_cycles",
        aliases: &[],
        unit: "cycles",
        description: "How long a scalar memory instruction was in flight",
        formulas: &[on(
            CDNA,
            "reduce(accumulate(sq_inst_level_smem, HIGH_RES), sum) / sq_insts_smem_sum",
        )],
    },
    Metric {
        name: "instruction_fetch_latency_cycles",
        aliases: &["InstrFetchLatency"],
        unit: "cycles",
        description: "How long an instruction fetch was in flight",
        formulas: &[on(
            CDNA,
            "reduce(accumulate(sq_ifetch_level, HIGH_RES), sum) / sq_ifetch_sum",
        )],
    },
    Metric {
        name: "scalar_cache_hit_percent",
        aliases: &["sL1dCacheHitRate"],
        unit: "%",
        description: "Scalar cache accesses that hit",
        formulas: &[on(ALL, "100 * sqc_dcache_hits_sum / sqc_dcache_req_sum")],
    },
    Metric {
        name: "instruction_cache_hit_percent",
        aliases: &["L1iCacheHitRate"],
        unit: "%",
        description: "Instruction fetches that hit",
        formulas: &[on(ALL, "100 * sqc_icache_hits_sum / sqc_icache_req_sum")],
    },
    Metric {
        name: "scalar_cache_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "The lines that were asked of the scalar cache",
        formulas: &[on(CDNA, "64 * sqc_dcache_req_sum / duration_s / 1e9")],
    },
    Metric {
        name: "instruction_cache_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "The lines that were asked of the instruction cache",
        formulas: &[on(CDNA, "64 * sqc_icache_req_sum / duration_s / 1e9")],
    },
    Metric {
        name: "address_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a CU's address unit waited for the vector cache",
        formulas: &[on(
            CDNA,
            "100 * ta_addr_stalled_by_tc_cycles_sum / cu_count / active_cycles",
        )],
    },
    Metric {
        name: "coalescing_percent",
        aliases: &["vL1dBufCoalesceRate"],
        unit: "%",
        description: "How far the address unit combined the accesses of lanes, from 25 for not at \
            all to 100 for four in one",
        formulas: &[on(
            CDNA,
            "100 * 64 * ta_total_wavefronts_sum / (4 * tcp_total_accesses_sum)",
        )],
    },
    Metric {
        name: "cache_accesses_per_vmem",
        aliases: &[],
        unit: "",
        description: "Accesses to the vector cache for each vector memory instruction",
        formulas: &[
            on(
                CDNA,
                "tcp_total_cache_accesses_sum / ta_total_wavefronts_sum",
            ),
            on(RDNA, "tcp_req_sum / ta_total_wavefronts_sum"),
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
        name: "vector_cache_busy_percent",
        aliases: &["vL1dCacheUtil"],
        unit: "%",
        description: "The vector cache's clocked time in which it had work",
        formulas: &[on(CDNA, "100 * tcp_gate_en2_sum / tcp_gate_en1_sum")],
    },
    Metric {
        name: "vector_cache_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "The lines that were asked of the vector cache (vL1D, or L0 on RDNA)",
        formulas: &[
            on(
                CDNA,
                "vector_cache_bytes_per_cu_cycle * tcp_total_cache_accesses_sum / duration_s / \
                 1e9",
            ),
            on(RDNA, "64 * tcp_req_sum / duration_s / 1e9"),
        ],
    },
    Metric {
        name: "vector_cache_peak_percent",
        aliases: &[],
        unit: "%",
        description: "vector_cache_gb_per_s, of the peak at the highest clock",
        formulas: &[on(
            ALL,
            "100 * vector_cache_gb_per_s / (vector_cache_bytes_per_cu_cycle * cu_count * \
                 max_engine_clk_fcompute / 1e3)",
        )],
    },
    Metric {
        name: "vector_cache_latency_cycles",
        aliases: &["vL1dCacheWaveLatency"],
        unit: "cycles",
        description: "How long an instruction spent in the vector cache, with its misses",
        formulas: &[on(CDNA, "tcp_tcp_latency_sum / tcp_ta_tcp_state_read_sum")],
    },
    Metric {
        name: "vector_cache_data_stall_percent",
        aliases: &[],
        unit: "%",
        description: "The vector cache's clocked time in which it waited for data from L2",
        formulas: &[on(
            CDNA,
            "100 * tcp_pending_stall_cycles_sum / tcp_gate_en1_sum",
        )],
    },
    Metric {
        name: "vector_cache_request_stall_percent",
        aliases: &[],
        unit: "%",
        description: "The vector cache's clocked time in which it could not send L2 a request",
        formulas: &[on(
            CDNA,
            "100 * tcp_tcr_tcp_stall_cycles_sum / tcp_gate_en1_sum",
        )],
    },
    Metric {
        name: "vector_cache_tag_stall_percent",
        aliases: &[],
        unit: "%",
        description: "The vector cache's clocked time in which reads or writes collided in its \
            tags",
        formulas: &[on(
            CDNA,
            "100 * (tcp_read_tagconflict_stall_cycles_sum + \
                 tcp_write_tagconflict_stall_cycles_sum) / tcp_gate_en1_sum",
        )],
    },
    Metric {
        name: "translation_hit_percent",
        aliases: &["vL1dCacheTcbHitRate"],
        unit: "%",
        description: "The vector cache's address translations that hit (UTCL1)",
        formulas: &[on(
            CDNA,
            "100 * tcp_utcl1_translation_hit_sum / tcp_utcl1_request_sum",
        )],
    },
    // The driver cannot count GL1, but a profiler may have.
    Metric {
        name: "gl1_hit_percent",
        aliases: &[],
        unit: "%",
        description: "Accesses to a shader array's cache that hit. Only imported files have its \
            counters",
        formulas: &[on(
            RDNA_2_AND_3,
            "100 * (gl1c_req_sum - gl1c_req_miss_sum) / gl1c_req_sum",
        )],
    },
    Metric {
        name: "l2_request_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "What the caches before L2 read from it and wrote to it",
        formulas: &[
            on(
                CDNA,
                "(vector_cache_bytes_per_cu_cycle * tcp_tcc_read_req_sum + 64 * \
                 tcp_tcc_write_req_sum) / duration_s / 1e9",
            ),
            on(
                RDNA_2_AND_3,
                "(32 * (gl1c_gl2_req_read_32b_sum + gl1c_gl2_req_write_32b_sum) + 64 * \
                 (gl1c_gl2_req_read_64b_sum + gl1c_gl2_req_write_64b_sum) + 128 * \
                 gl1c_gl2_req_read_128b_sum) / duration_s / 1e9",
            ),
        ],
    },
    Metric {
        name: "l2_read_latency_cycles",
        aliases: &["vL1dReadFromL2Latency"],
        unit: "cycles",
        description: "How long the vector cache waited for a read from L2, with its misses",
        formulas: &[on(
            CDNA,
            "tcp_tcc_read_req_latency_sum / (tcp_tcc_read_req_sum + \
                 tcp_tcc_atomic_with_ret_req_sum)",
        )],
    },
    Metric {
        name: "l2_write_latency_cycles",
        aliases: &["vL1dWriteToL2Latency"],
        unit: "cycles",
        description: "How long the vector cache waited for a write to L2",
        formulas: &[on(
            CDNA,
            "tcp_tcc_write_req_latency_sum / (tcp_tcc_write_req_sum + \
                 tcp_tcc_atomic_without_ret_req_sum)",
        )],
    },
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
        name: "l2_busy_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a channel of L2 had work",
        formulas: &[
            on(CDNA, "100 * tcc_busy_avr / active_cycles"),
            on(RDNA, "100 * gl2c_busy_sum / gl2c_cycle_sum"),
        ],
    },
    Metric {
        name: "l2_gb_per_s",
        aliases: &[],
        unit: "GB/s",
        description: "The lines that were asked of L2, each counted whole",
        formulas: &[
            on(
                CDNA,
                "l2_bytes_per_channel_cycle * tcc_req_sum / duration_s / 1e9",
            ),
            on(
                RDNA,
                "l2_bytes_per_channel_cycle * gl2c_req_sum / duration_s / 1e9",
            ),
        ],
    },
    Metric {
        name: "l2_peak_percent",
        aliases: &[],
        unit: "%",
        description: "Requests to L2, of one for each channel and cycle of the highest clock",
        formulas: &[
            on(
                CDNA,
                "100 * tcc_req_avr / duration_s / max_engine_clk_fcompute / 1e6",
            ),
            on(
                RDNA,
                "100 * gl2c_req_avr / duration_s / max_engine_clk_fcompute / 1e6",
            ),
        ],
    },
];
