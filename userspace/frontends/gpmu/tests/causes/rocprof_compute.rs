//! The panels against what rocprof-compute prints for the same workloads.
//!
//! It takes the mean of each dispatch's figure, so ours are asked for dispatch by dispatch too.

use std::collections::BTreeMap;

use gpmu_corpus::Corpus;

use crate::VCOPY;
use crate::common::{assert_contains, checkout, corpus_file, rows_of, string};

const GPUS: [&str; 3] = ["MI200", "MI300X_A1", "MI350"];
const DISPATCHES: u32 = 3;
const TOLERANCE: f64 = 0.01;

/// A figure of rocprof-compute, by its table and name, and our metric for the same quantity.
struct Figure {
    table: &'static str,
    theirs: &'static str,
    ours: &'static str,
    /// Turns our unit into theirs.
    factor: f64,
}

const fn same(table: &'static str, theirs: &'static str, ours: &'static str) -> Figure {
    scaled(table, theirs, ours, 1.0)
}

const fn scaled(
    table: &'static str,
    theirs: &'static str,
    ours: &'static str,
    factor: f64,
) -> Figure {
    Figure {
        table,
        theirs,
        ours,
        factor,
    }
}

/// Many figures stand in several of rocprof-compute's tables. Each is here once.
#[rustfmt::skip]
const FIGURES: &[Figure] = &[
    scaled("2.1", "VALU IOPs", "valu_int_top_per_s", 1e3),
    scaled("2.1", "MFMA FLOPs (BF16)", "bf16_tflop_per_s", 1e3),
    scaled("2.1", "MFMA FLOPs (F16)", "matrix_fp16_tflop_per_s", 1e3),
    scaled("2.1", "MFMA FLOPs (F32)", "matrix_fp32_tflop_per_s", 1e3),
    scaled("2.1", "MFMA FLOPs (F64)", "matrix_fp64_tflop_per_s", 1e3),
    scaled("2.1", "MFMA IOPs (Int8)", "int8_top_per_s", 1e3),
    same("2.1", "SALU Utilization", "scalar_busy_percent"),
    same("2.1", "VALU Utilization", "valu_busy_percent"),
    same("2.1", "MFMA Utilization", "matrix_busy_percent"),
    same("2.1", "VMEM Utilization", "vmem_issue_percent"),
    same("2.1", "Branch Utilization", "branch_busy_percent"),
    scaled("2.1", "VALU Active Threads", "active_lanes_percent", 0.64),
    same("2.1", "IPC", "ipc"),
    same("2.1", "Theoretical LDS Bandwidth", "lds_gb_per_s"),
    same("2.1", "vL1D Cache Hit Rate", "vector_cache_hit_percent"),
    same("2.1", "vL1D Cache BW", "vector_cache_gb_per_s"),
    same("2.1", "L2 Cache Hit Rate", "l2_hit_percent"),
    same("2.1", "L2 Cache BW", "l2_gb_per_s"),
    same("2.1", "L2-Fabric Read BW", "read_gb_per_s"),
    same("2.1", "L2-Fabric Write BW", "write_gb_per_s"),
    same("2.1", "L2-Fabric Read Latency", "memory_read_latency_cycles"),
    same("2.1", "L2-Fabric Write Latency", "memory_write_latency_cycles"),
    same("2.1", "sL1D Cache BW", "scalar_cache_gb_per_s"),
    same("2.1", "L1I BW", "instruction_cache_gb_per_s"),
    same("2.1", "L1I Fetch Latency", "instruction_fetch_latency_cycles"),
    same("3.1", "Wave Life", "wave_duration_cycles"),
    same("3.1", "VL1 Lat", "vector_cache_latency_cycles"),
    same("3.1", "sL1D Rd", "sqc_dcache_req"),
    same("3.1", "sL1D Hit", "scalar_cache_hit_percent"),
    same("3.1", "sL1D_L2 Rd", "sqc_tc_data_read_req"),
    same("3.1", "IL1 Fetch", "sqc_icache_req"),
    same("3.1", "IL1 Hit", "instruction_cache_hit_percent"),
    same("3.1", "IL1_L2 Rd", "sqc_tc_inst_req"),
    same("3.1", "Fabric_L2 Rd", "memory_reads"),
    same("3.1", "Fabric_L2 Wr", "memory_writes"),
    same("6.1", "Accelerator Utilization", "gpu_active_percent"),
    same("6.1", "Workgroup Manager Utilization", "launcher_busy_percent"),
    same("6.1", "Shader Engine Utilization", "shader_busy_percent"),
    same("6.1", "SIMD Utilization", "cu_busy_percent"),
    same("6.1", "Dispatched Workgroups", "spi_csn_num_threadgroups"),
    same("6.1", "Dispatched Wavefronts", "waves"),
    same("6.2", "Scheduler-Pipe Stall Rate", "launch_stall_percent"),
    same("6.2", "Scratch Stall Rate", "launch_scratch_stall_percent"),
    same("6.2", "Insufficient SIMD Waveslots", "launch_slot_stall_percent"),
    same("6.2", "Insufficient SIMD VGPRs", "launch_vgpr_stall_percent"),
    same("6.2", "Insufficient SIMD SGPRs", "launch_sgpr_stall_percent"),
    same("6.2", "Insufficient CU LDS", "launch_lds_stall_percent"),
    same("6.2", "Insufficient CU Barriers", "launch_barrier_stall_percent"),
    same("10.1", "VALU", "sq_insts_valu"),
    same("10.1", "VMEM", "sq_insts_vmem"),
    same("10.1", "LDS", "sq_insts_lds"),
    same("10.1", "MFMA", "sq_insts_mfma"),
    same("10.1", "SALU", "sq_insts_salu"),
    same("10.1", "SMEM", "sq_insts_smem"),
    same("10.1", "Branch", "sq_insts_branch"),
    same("10.2", "INT32", "sq_insts_valu_int32"),
    same("10.2", "INT64", "sq_insts_valu_int64"),
    same("10.3", "Global/Generic Read", "ta_flat_read_wavefronts"),
    same("10.3", "Global/Generic Write", "ta_flat_write_wavefronts"),
    same("11.2", "VMEM Latency", "vmem_latency_cycles"),
    same("11.2", "SMEM Latency", "smem_latency_cycles"),
    same("12.1", "Utilization", "lds_busy_percent"),
    same("16.1", "Utilization", "vector_cache_busy_percent"),
    same("16.1", "Coalescing", "coalescing_percent"),
    same("16.3", "Total Req", "tcp_total_accesses"),
    same("16.3", "Read Req", "tcp_total_read"),
    same("16.3", "Write Req", "tcp_total_write"),
    same("16.3", "Cache Accesses", "tcp_total_cache_accesses"),
    same("16.3", "L1-L2 BW", "l2_request_gb_per_s"),
    same("16.3", "L1-L2 Read", "tcp_tcc_read_req"),
    same("16.3", "L1-L2 Write", "tcp_tcc_write_req"),
    same("16.3", "L1-L2 Read Latency", "l2_read_latency_cycles"),
    same("16.3", "L1-L2 Write Latency", "l2_write_latency_cycles"),
    same("16.5", "Hit Ratio", "translation_hit_percent"),
    same("17.1", "Utilization", "l2_busy_percent"),
    same("17.2", "HBM Read Traffic", "local_read_percent"),
    same("17.2", "HBM Write and Atomic Traffic", "local_write_percent"),
    same("17.3", "Req", "tcc_req"),
    same("17.3", "Read Req", "tcc_read"),
    same("17.3", "Write Req", "tcc_write"),
    same("17.3", "Hits", "tcc_hit"),
    same("17.3", "Misses", "tcc_miss"),
];

/// The MI350 of the corpus has 4 dies, and rocprof-compute takes it for one of 8. That halves the
/// cycles of a die, and so doubles these shares.
const DOUBLED_ON_MI350: [&str; 8] = [
    "scalar_busy_percent",
    "valu_busy_percent",
    "vmem_issue_percent",
    "branch_busy_percent",
    "shader_busy_percent",
    "cu_busy_percent",
    "launch_stall_percent",
    "launch_slot_stall_percent",
];

/// A value and its peak. Each is `None` where the tool gives no finite number.
#[derive(Clone, Copy, Default)]
struct Reading {
    value: Option<f64>,
    peak: Option<f64>,
}

fn our_readings(gpu: &str) -> BTreeMap<String, Reading> {
    let input = corpus_file(&format!("{VCOPY}/{gpu}"));
    let mut readings: BTreeMap<String, Reading> = BTreeMap::new();
    for dispatch in 0..DISPATCHES {
        let mut rows = BTreeMap::new();
        for row in rows_of(&format!("panels {input} --dispatch {dispatch}")) {
            rows.insert(string(&row["metric"]).to_owned(), row);
        }
        for (metric, row) in rows {
            let reading = readings.entry(metric).or_default();
            reading.peak = row["peak"].as_f64();
            if let Some(value) = row["value"].as_f64() {
                *reading.value.get_or_insert(0.0) += value / f64::from(DISPATCHES);
            }
        }
    }
    readings
}

/// One figure on one GPU, as both tools give it, in rocprof-compute's unit.
struct Comparison {
    gpu: &'static str,
    metric: &'static str,
    ours: Reading,
    theirs: Reading,
}

fn comparisons() -> Vec<Comparison> {
    let finite = |cell: &str| cell.parse().ok().filter(|value: &f64| value.is_finite());
    let mut comparisons = Vec::new();
    for gpu in GPUS {
        let ours = our_readings(gpu);
        let file = format!("counters/expected/rocprof-compute/vcopy_{gpu}.csv");
        let expected = Corpus::open().csv(&file);
        for figure in FIGURES {
            let row = expected.iter().find(|row| {
                row["table"].split(' ').next() == Some(figure.table)
                    && row["metric"] == figure.theirs
            });
            let Some(row) = row else {
                assert_ne!(gpu, "MI200", "{} is misspelt", figure.theirs);
                continue;
            };
            let reading = ours.get(figure.ours).copied().unwrap_or_default();
            comparisons.push(Comparison {
                gpu,
                metric: figure.ours,
                ours: Reading {
                    value: reading.value.map(|value| value * figure.factor),
                    peak: reading.peak.map(|peak| peak * figure.factor),
                },
                theirs: Reading {
                    value: finite(&row["value"]),
                    peak: finite(&row["peak"]).filter(|&peak| peak > 0.0),
                },
            });
        }
    }
    comparisons
}

fn is_within_tolerance(ours: f64, theirs: f64) -> bool {
    (ours - theirs).abs() <= TOLERANCE * theirs
}

#[test]
#[ignore = "needs the corpus"]
fn the_panels_have_rocprof_computes_figures_within_one_percent() {
    let mut matched: BTreeMap<&str, usize> = BTreeMap::new();
    let mut zeros = 0;
    let mut wrong = Vec::new();
    for comparison in comparisons() {
        let Comparison { gpu, metric, .. } = comparison;
        if gpu == "MI200" {
            assert!(comparison.ours.value.is_some(), "{metric} is missing");
        }
        let (Some(ours), Some(theirs)) = (comparison.ours.value, comparison.theirs.value) else {
            continue;
        };
        let is_doubled = gpu == "MI350" && DOUBLED_ON_MI350.contains(&metric);
        if !is_within_tolerance(if is_doubled { 2.0 * ours } else { ours }, theirs) {
            wrong.push(format!("{gpu}: {metric} is {ours}, and not {theirs}"));
        } else if theirs == 0.0 {
            zeros += 1;
        } else if !is_doubled {
            *matched.entry(gpu).or_default() += 1;
        }
    }

    assert_eq!(wrong, Vec::<String>::new());
    let total: usize = matched.values().sum();
    println!("{total} figures match, {matched:?}, and so do {zeros} that are 0");
    assert!(total >= 100, "{matched:?}");
}

#[test]
#[ignore = "needs the corpus"]
fn the_peaks_are_rocprof_computes_but_for_the_l2_of_an_mi200() {
    let mut compared = 0;
    for comparison in comparisons() {
        let Comparison { gpu, metric, .. } = comparison;
        let (Some(ours), Some(mut theirs)) = (comparison.ours.peak, comparison.theirs.peak) else {
            continue;
        };
        // Its table 2.1 takes a line of this L2 for 64 bytes, and its table 17.1 for 128.
        if gpu == "MI200" && metric == "l2_gb_per_s" {
            theirs *= 2.0;
        }
        assert!(
            is_within_tolerance(ours, theirs),
            "{gpu}: the peak of {metric} is {ours}, and not {theirs}"
        );
        compared += 1;
    }

    assert!(compared >= 20, "{compared}");
}

#[test]
fn the_docs_name_each_figure_that_differs_on_purpose() {
    let docs = std::fs::read_to_string(checkout("docs/panels.md")).unwrap();
    let (_, differences) = docs.split_once("## Beside rocprof-compute").unwrap();

    for metric in DOUBLED_ON_MI350 {
        assert_contains(differences, metric);
    }
}
