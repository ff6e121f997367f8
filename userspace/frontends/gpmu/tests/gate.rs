//! No value that is `measured` breaks a rule of the gate, and right values are not marked.
//!
//! The bounds here are taken from the data sheets and not from gpmu's tables, so that they do not
//! share a fault with the gate.

mod common;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use common::{
    Tree, assert_contains, assert_lacks, assert_near, checkout, corpus_file, integer, number, rows,
    rows_where, run, run_json, stderr, string, words,
};
use gpmu_corpus::Corpus;
use serde_json::Value;

// No GPU of the corpus has a higher clock, more arithmetic, a faster path to its L2, or room for
// more waves on a CU.
const HIGHEST_MHZ: f64 = 3400.0;
const HIGHEST_TFLOP_PER_S: f64 = 2600.0;
const HIGHEST_GB_PER_S: f64 = 17_200.0;
/// The 304 CUs of an MI300X move 128 bytes in each cycle, at 2.1 GHz.
const HIGHEST_GB_PER_S_OF_CUS: f64 = 81_715.2;
const RATES_INSIDE_CUS: [&str; 2] = ["lds_gb_per_s", "vector_cache_gb_per_s"];
const HIGHEST_WAVES: f64 = 41.0;
/// The gate lets a rate be 2% above the peak of its chip, and this leaves a little more.
const PEAK_MARGIN: f64 = 1.03;

/// Returns every file and folder at or below a path.
fn all_below(path: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    if let Ok(entries) = path.read_dir() {
        for entry in entries {
            found.extend(all_below(&entry.unwrap().path()));
        }
    }
    found.push(path.into());
    found
}

/// The measured metrics of one kernel on one GPU, by name.
type Metrics<'a> = BTreeMap<&'a str, f64>;

fn highest_possible(row: &Value, metrics: &Metrics<'_>) -> f64 {
    let peak_name = format!("peak_{}", string(&row["metric"]));
    match row["unit"].as_str() {
        Some("%") => 100.0,
        Some("MHz") => HIGHEST_MHZ,
        Some("TFLOP/s") => match metrics.get(peak_name.as_str()) {
            Some(peak) => PEAK_MARGIN * peak,
            None => HIGHEST_TFLOP_PER_S,
        },
        Some("GB/s") if RATES_INSIDE_CUS.contains(&string(&row["metric"])) => {
            HIGHEST_GB_PER_S_OF_CUS
        }
        Some("GB/s") => HIGHEST_GB_PER_S,
        Some("waves") => HIGHEST_WAVES,
        _ => f64::MAX,
    }
}

/// Checks that no metric is a zero that the others contradict.
fn check_zeros(input: &str, metrics: &Metrics<'_>) {
    let is_zero = |name: &str| metrics.get(name) == Some(&0.0);
    let is_positive = |name: &str| metrics.get(name).is_some_and(|&value| value > 0.0);

    assert!(!is_zero("waves"), "{input}: {metrics:?}");
    if is_positive("waves") {
        assert!(!is_zero("wave_cycles"), "{input}: {metrics:?}");
    }
    // Waves that ran no vector instruction must have run some other.
    if is_positive("waves") && is_zero("valu_per_wave") {
        let ran_scalar_code = is_positive("salu_per_wave") || is_positive("smem_per_wave");
        assert!(ran_scalar_code, "{input}: {metrics:?}");
    }
    // A miss in L2 that is not a write must be a fetch.
    let has_misses = metrics
        .get("l2_hit_percent")
        .is_some_and(|&hits| hits < 100.0);
    if has_misses && is_zero("write_size_kib") {
        assert!(!is_zero("fetch_size_kib"), "{input}: {metrics:?}");
    }
}

/// Checks the measured values of one kernel on one GPU, and returns how many there are.
fn check_kernel(input: &str, rows: &[Value]) -> usize {
    let measured = rows_where(rows, "status", "measured");
    let mut metrics = Metrics::new();
    for row in &measured {
        metrics.insert(string(&row["metric"]), number(&row["value"]));
    }
    for row in &measured {
        let possible = 0.0..=highest_possible(row, &metrics);
        assert!(possible.contains(&number(&row["value"])), "{input}: {row}");
    }
    check_zeros(input, &metrics);
    metrics.len()
}

/// Takes an input through `report` and `kernels -m all`. Returns the number of measured values.
fn check_input(input: &str) -> usize {
    let report = run(&["report", input]);
    assert!(
        matches!(report.status.code(), Some(0 | 1)),
        "{input}: {report:?}"
    );
    if !report.status.success() {
        assert_contains(stderr(&report), input);
        return 0;
    }

    let output = run_json(&["kernels", input, "-m", "all"]);
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{input}: {output:?}"
    );
    // An input without counters prints no table.
    let all_rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let kernels = all_rows.chunk_by(|a, b| a["name"] == b["name"] && a["gpu"] == b["gpu"]);
    kernels.map(|kernel| check_kernel(input, kernel)).sum()
}

/// Checks each file and folder at or below a path. Returns the number of measured values.
fn check_all_below(root: &Path) -> usize {
    let mut measured = 0;
    for path in all_below(root) {
        measured += check_input(path.to_str().unwrap());
    }
    measured
}

#[test]
#[ignore = "needs the corpus"]
fn no_measured_value_of_any_real_file_is_impossible() {
    let measured = check_all_below(&Corpus::open().path("counters"));

    assert!(measured > 3000, "{measured}");
}

#[test]
fn no_measured_value_of_the_small_cases_is_impossible() {
    for name in [
        "rdna-auto",
        "rdna-fetch0",
        "nps4",
        "fraction",
        "replay-csv",
        "perf",
    ] {
        let measured = check_all_below(&checkout("tests/cases").join(name));

        assert!(measured > 0, "{name}");
    }
}

/// Runs `gpmu kernels` on an input in the corpus's folder of counters.
fn real_kernels(input: &str, options: &str) -> Vec<Value> {
    let path = corpus_file(&format!("counters/{input}"));
    rows(&[&["kernels", &path], &words(options)[..]].concat())
}

/// The collections of one program on a gfx1201, which exist for each performance level.
const GFX1201_COLLECTIONS: [&str; 7] = [
    "", "derived", "ea_rd", "ea_wr", "gl2c_req", "per_inst", "sanity",
];

#[test]
#[ignore = "needs the corpus"]
fn the_zeros_of_a_real_power_gated_radeon_give_the_remedy() {
    for folder in GFX1201_COLLECTIONS {
        for row in real_kernels(&format!("field/gfx1201/auto/{folder}"), "--counters") {
            let reason = row["reason"].as_str().unwrap_or_default();

            // Of these counters, only the waves are counted at the level `auto`.
            if row["metric"] == "sq_waves" {
                assert_eq!(row["status"], "measured", "{row}");
                assert_lacks(reason, "profile_standard");
            } else {
                assert_ne!(row["status"], "measured", "{row}");
                assert_contains(reason, "profile_standard");
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_same_radeon_at_profile_standard_is_measured() {
    let input = "field/gfx1201/profile_standard";
    for folder in GFX1201_COLLECTIONS {
        for row in real_kernels(&format!("{input}/{folder}"), "--counters") {
            // AMD's FETCH_SIZE is wrong on gfx12.
            let is_wrong = row["metric"] == "fetch_size";
            let expected = if is_wrong { "suspect" } else { "measured" };
            assert_eq!(row["status"], expected, "{row}");
        }
    }

    // The kernel reads 256 MiB, with 10 vector instructions in a wave.
    let mut values = real_kernels(input, "-m fetch_size_kib,valu_per_wave");
    values.retain(|row| string(&row["name"]).starts_with("read_f4"));
    assert_eq!(values.len(), 2);
    for (row, expected) in values.iter().zip([256.0 * 1024.0, 10.0]) {
        assert_eq!(row["status"], "measured");
        assert_near(number(&row["value"]) / expected, 1.0, 1e-4);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_collections_of_rocprofiler_compute_give_their_known_figures() {
    let vcopy = |machine: &str, metrics: &str| {
        let input = format!("collections/rocprofiler-compute/vcopy/{machine}");
        real_kernels(&input, &format!("-m {metrics}"))
    };

    let from_rocpd = vcopy("MI300X_A1_rocpd", "l2_hit_percent,fetch_size_kib");
    assert_near(number(&from_rocpd[0]["value"]), 34.3, 0.05);
    assert_near(number(&from_rocpd[1]["value"]), 8203.0, 1.0);

    // This MI350 has 16 shader engines and 64 channels of L2, and so 4 dies, though its
    // sysinfo.csv says 8.
    let mi350 = vcopy("MI350", "elapsed_cycles");
    assert_near(number(&mi350[0]["value"]), 68_370.7 / 4.0, 1.0);

    let shares = "gpu_active_percent,occupancy_percent,valu_busy_percent,salu_busy_percent";
    for row in vcopy("MI300X_A1", shares) {
        assert_eq!(row["status"], "measured", "{row}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_workloads_of_users_give_their_known_figures() {
    // Omniperf adds fractions of nanoseconds, which we round for each dispatch.
    let kernels = real_kernels("field/ck-mi100", "");
    for (row, (calls, total_ns)) in kernels.iter().zip([(12, 74_720), (3, 23_360)]) {
        assert_eq!(row["calls"], calls);
        assert!(
            integer(&row["total_ns"]).abs_diff(total_ns) <= calls,
            "{row}"
        );
    }

    assert_eq!(real_kernels("field/gfx1151-vcopy", "")[0]["calls"], 3);

    let multiplexed = &real_kernels("field/mi350-vcopy-multiplexed", "-m waves")[0];
    assert_eq!(multiplexed["calls"], 20);
    assert_eq!(multiplexed["value"], 16_384.0);
}

/// Returns the row of a metric for one dispatch of 10 µs on an MI200, with these counters.
fn metric_of(metric: &str, counters: &[(&str, f64)]) -> Value {
    let tree = Tree::new();
    let sysinfo = std::fs::read(checkout("tests/cases/fraction/sysinfo.csv")).unwrap();
    tree.write("sysinfo.csv", sysinfo);
    let mut table = String::from(
        "GPU_ID,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n",
    );
    for (name, value) in counters {
        table += &format!("2,1,k,5000000000000,5000000010000,{name},{value}\n");
    }
    tree.write("pmc_perf.csv", table);
    rows(&["kernels", tree.root(), "-m", metric]).remove(0)
}

#[track_caller]
fn assert_distrusted(row: Value, reason: &str) {
    assert!(
        matches!(string(&row["status"]), "suspect" | "unavailable"),
        "{row}"
    );
    assert_contains(string(&row["reason"]), reason);
}

#[test]
fn a_clock_above_the_chips_highest_is_distrusted() {
    // 90,000 cycles in 10 µs would be 9 GHz.
    let row = metric_of("clock_mhz", &[("GRBM_COUNT", 90_000.0)]);

    assert_distrusted(row, "highest clock");
}

#[test]
fn a_share_above_100_percent_is_distrusted_and_so_is_a_formula_built_on_it() {
    let counters = [("GRBM_COUNT", 100.0), ("GRBM_GUI_ACTIVE", 150.0)];

    for metric in ["gpu_active_percent", "gpu_active_percent/2"] {
        assert_distrusted(metric_of(metric, &counters), "between 0 and 100%");
    }
}

#[test]
fn a_share_that_is_only_just_above_100_percent_is_clamped() {
    let counters = [("GRBM_COUNT", 1000.0), ("GRBM_GUI_ACTIVE", 1002.0)];

    let row = metric_of("gpu_active_percent", &counters);

    assert_eq!(row["status"], "measured");
    assert_eq!(row["value"], 100.0);
}

#[test]
fn a_bandwidth_above_the_memorys_peak_is_distrusted() {
    // A million reads of 64 bytes in 10 µs would be 6,400 GB/s.
    let counters = [("TCC_EA_RDREQ", 1e6), ("TCC_EA_RDREQ_32B", 0.0)];

    assert_distrusted(
        metric_of("read_gb_per_s", &counters),
        "peak of this GPU's memory",
    );
}

#[test]
fn waves_without_instructions_are_distrusted() {
    let counters = [("SQ_WAVES", 4.0), ("SQ_INSTS_VALU", 0.0)];

    assert_distrusted(
        metric_of("valu_per_wave", &counters),
        "none of their instructions",
    );
}

#[test]
fn silent_shader_counters_on_a_busy_gpu_are_distrusted() {
    let counters = [
        ("GRBM_COUNT", 9.0),
        ("GRBM_GUI_ACTIVE", 9.0),
        ("SQ_WAVE_CYCLES", 0.0),
    ];

    assert_distrusted(metric_of("wave_cycles", &counters), "shader counters");
}

#[test]
fn l2_misses_without_a_fetch_are_distrusted() {
    let counters = [
        ("TCC_MISS", 1e5),
        ("TCC_EA_RDREQ", 0.0),
        ("TCC_EA_RDREQ_32B", 0.0),
    ];

    assert_distrusted(metric_of("fetch_size_kib", &counters), "L2 missed");
}

#[test]
fn a_count_near_2_to_the_64_is_distrusted() {
    assert_distrusted(metric_of("waves", &[("SQ_WAVES", 1.8e19)]), "wrapped round");
}
