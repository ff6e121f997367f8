//! The traffic between L2 and memory. Requests are counted by their size in bytes.

use pmu_core::chip::Arch::{Gfx90a, Gfx120, Gfx942, Gfx950};

use super::metric::{ALL, CDNA_3_AND_4, Metric, RDNA_2_AND_3, on};

pub(super) const METRICS: &[Metric] = &[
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
            // AMD's profilers cannot count the reads of 256 bytes. They are all those that have no
            // other size.
            on(
                &[Gfx120],
                "(256 * gl2c_ea_rdreq_sum - 224 * gl2c_ea_rdreq_32b_sum - 192 * \
                 gl2c_ea_rdreq_64b_sum - 128 * gl2c_ea_rdreq_128b_sum) / 1024",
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
    Metric {
        name: "memory_reads",
        aliases: &[],
        unit: "",
        description: "Read requests that L2 sent to memory",
        formulas: &[
            on(&[Gfx90a], "tcc_ea_rdreq_sum"),
            on(CDNA_3_AND_4, "tcc_ea0_rdreq_sum"),
            on(RDNA_2_AND_3, "gl2c_mc_rdreq_sum"),
            on(
                RDNA_2_AND_3,
                "gl2c_ea_rdreq_32b_sum + gl2c_ea_rdreq_64b_sum + gl2c_ea_rdreq_96b_sum + \
                 gl2c_ea_rdreq_128b_sum",
            ),
            on(&[Gfx120], "gl2c_ea_rdreq_sum"),
        ],
    },
    Metric {
        name: "memory_writes",
        aliases: &[],
        unit: "",
        description: "Write and atomic requests that L2 sent to memory",
        formulas: &[
            on(&[Gfx90a], "tcc_ea_wrreq_sum"),
            on(CDNA_3_AND_4, "tcc_ea0_wrreq_sum"),
            on(RDNA_2_AND_3, "gl2c_mc_wrreq_sum"),
            on(&[Gfx120], "gl2c_ea_wrreq_sum"),
        ],
    },
    Metric {
        name: "memory_read_latency_cycles",
        aliases: &["EaRdLatency"],
        unit: "cycles",
        description: "How long L2 waited for a read from memory",
        formulas: &[
            on(&[Gfx90a], "tcc_ea_rdreq_level_sum / tcc_ea_rdreq_sum"),
            on(CDNA_3_AND_4, "tcc_ea0_rdreq_level_sum / tcc_ea0_rdreq_sum"),
        ],
    },
    Metric {
        name: "memory_write_latency_cycles",
        aliases: &["EaWrLatency"],
        unit: "cycles",
        description: "How long L2 waited for a write to memory",
        formulas: &[
            on(&[Gfx90a], "tcc_ea_wrreq_level_sum / tcc_ea_wrreq_sum"),
            on(CDNA_3_AND_4, "tcc_ea0_wrreq_level_sum / tcc_ea0_wrreq_sum"),
        ],
    },
    Metric {
        name: "local_read_percent",
        aliases: &[],
        unit: "%",
        description: "L2's reads that went to this GPU's own memory, and not to the host or \
            another GPU",
        formulas: &[
            on(&[Gfx90a], "100 * tcc_ea_rdreq_dram_sum / tcc_ea_rdreq_sum"),
            on(
                CDNA_3_AND_4,
                "100 * tcc_ea0_rdreq_dram_sum / tcc_ea0_rdreq_sum",
            ),
        ],
    },
    Metric {
        name: "local_write_percent",
        aliases: &[],
        unit: "%",
        description: "L2's writes that went to this GPU's own memory",
        formulas: &[
            on(&[Gfx90a], "100 * tcc_ea_wrreq_dram_sum / tcc_ea_wrreq_sum"),
            on(
                CDNA_3_AND_4,
                "100 * tcc_ea0_wrreq_dram_sum / tcc_ea0_wrreq_sum",
            ),
        ],
    },
];
