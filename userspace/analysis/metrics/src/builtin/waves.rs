//! Waves: how many there were, how they spent their time, and what held up their launch.

use super::metric::{ALL, CDNA, Metric, RDNA, SQ_PER_WGP, on};

pub(super) const METRICS: &[Metric] = &[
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
        aliases: &["WAVE_DEP_WAIT", "WaveDepWait"],
        unit: "%",
        description: "Wave time spent waiting, mostly for memory and barriers",
        formulas: &[on(ALL, "100 * sq_wait_any_sum / sq_wave_cycles_sum")],
    },
    Metric {
        name: "issue_wait_percent",
        aliases: &["WAVE_ISSUE_WAIT", "WaveIssueWait"],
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
    Metric {
        name: "launcher_busy_percent",
        aliases: &["SpiUtil"],
        unit: "%",
        description: "Active time in which a wave launcher (SPI) was busy",
        formulas: &[on(ALL, "100 * grbm_spi_busy_max / active_cycles")],
    },
    Metric {
        name: "launch_stall_percent",
        aliases: &[],
        unit: "%",
        description: "The wave launchers' busy time in which a workgroup waited for any resource",
        formulas: &[on(
            CDNA,
            "100 * spi_ra_res_stall_csn_sum / se_count / grbm_spi_busy_max",
        )],
    },
    Metric {
        name: "launch_scratch_stall_percent",
        aliases: &[],
        unit: "%",
        description: "The wave launchers' busy time in which a workgroup waited for scratch memory",
        formulas: &[on(
            CDNA,
            "100 * spi_ra_tmp_stall_csn_sum / se_count / grbm_spi_busy_max",
        )],
    },
    // A launcher looks for room every fourth cycle. Each time, it counts the SIMDs or CUs that are
    // full.
    Metric {
        name: "launch_slot_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a workgroup did not fit on a CU because of wave slots",
        formulas: &[on(
            CDNA,
            "100 * spi_ra_wave_simd_full_csn_sum / cu_count / active_cycles",
        )],
    },
    Metric {
        name: "launch_vgpr_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a workgroup did not fit on a CU because of VGPRs",
        formulas: &[on(
            CDNA,
            "100 * spi_ra_vgpr_simd_full_csn_sum / cu_count / active_cycles",
        )],
    },
    Metric {
        name: "launch_sgpr_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a workgroup did not fit on a CU because of SGPRs",
        formulas: &[on(
            CDNA,
            "100 * spi_ra_sgpr_simd_full_csn_sum / cu_count / active_cycles",
        )],
    },
    Metric {
        name: "launch_lds_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a workgroup did not fit on a CU because of LDS",
        formulas: &[on(
            CDNA,
            "400 * spi_ra_lds_cu_full_csn_sum / cu_count / active_cycles",
        )],
    },
    Metric {
        name: "launch_barrier_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a workgroup did not fit on a CU because of barriers",
        formulas: &[on(
            CDNA,
            "400 * spi_ra_bar_cu_full_csn_sum / cu_count / active_cycles",
        )],
    },
    Metric {
        name: "launch_workgroup_limit_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a workgroup did not fit on a CU because of its limit on \
            workgroups",
        formulas: &[on(
            CDNA,
            "400 * spi_ra_tglim_cu_full_csn_sum / cu_count / active_cycles",
        )],
    },
    Metric {
        name: "launch_wave_limit_stall_percent",
        aliases: &[],
        unit: "%",
        description: "Active time in which a workgroup did not fit on a CU because of its limit on \
            waves",
        formulas: &[on(
            CDNA,
            "400 * spi_ra_wvlim_stall_csn_sum / cu_count / active_cycles",
        )],
    },
];
