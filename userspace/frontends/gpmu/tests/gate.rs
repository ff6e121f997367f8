//! No value that is `measured` breaks a rule of the gate, and right values are not marked.
//!
//! The bounds here are written out anew from the data sheets, so that they do not share a fault with the gate.

mod common;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use common::{Tree, checkout, rows, run, text};
use gpmu_corpus::Corpus;
use serde_json::Value;

/// No GPU of the corpus has a higher clock, more arithmetic, or a faster path to its L2.
const HIGHEST_MHZ: f64 = 3400.0;
const HIGHEST_TFLOP_PER_S: f64 = 2600.0;
const HIGHEST_GB_PER_S: f64 = 17_200.0;

/// Every file and folder at or below a path.
fn all_below(path: &Path) -> Vec<PathBuf> {
    let inside = path
        .read_dir()
        .into_iter()
        .flatten()
        .flat_map(|entry| all_below(&entry.unwrap().path()));
    inside.chain([path.into()]).collect()
}

/// Checks the measured values of one kernel on one GPU, and returns how many there are.
fn check_kernel(input: &str, rows: &[Value]) -> usize {
    let measured = || rows.iter().filter(|row| row["status"] == "measured");
    let values: BTreeMap<&str, f64> = measured()
        .map(|row| {
            (
                row["metric"].as_str().unwrap(),
                row["value"].as_f64().unwrap(),
            )
        })
        .collect();
    let get = |name: &str| values.get(name).copied();
    for row in measured() {
        let name = row["metric"].as_str().unwrap();
        let most = match row["unit"].as_str().unwrap_or_default() {
            "%" => 100.0,
            "MHz" => HIGHEST_MHZ,
            "TFLOP/s" => {
                get(&format!("peak_{name}")).map_or(HIGHEST_TFLOP_PER_S, |peak| 1.03 * peak)
            }
            "GB/s" => HIGHEST_GB_PER_S,
            "waves" => 41.0,
            _ => f64::MAX,
        };
        assert!((0.0..=most).contains(&values[name]), "{input}: {row}");
    }
    if get("waves") > Some(0.0) {
        assert_ne!(get("wave_cycles"), Some(0.0), "{input}: {values:?}");
        let instructions = ["valu_per_wave", "salu_per_wave", "smem_per_wave"].map(get);
        assert!(
            instructions[0] != Some(0.0) || instructions.iter().any(|count| *count > Some(0.0)),
            "{input}: {values:?}"
        );
    }
    assert_ne!(get("waves"), Some(0.0), "{input}: {values:?}");
    if get("l2_hit_percent").is_some_and(|hits| hits < 100.0) && get("write_size_kib") == Some(0.0)
    {
        assert_ne!(get("fetch_size_kib"), Some(0.0), "{input}: {values:?}");
    }
    values.len()
}

/// Takes each file and folder through `report` and `kernels -m all`. Returns the number of measured values.
fn check_all_below(root: &Path) -> usize {
    let mut measured = 0;
    for path in all_below(root) {
        let input = path.to_str().unwrap();
        let report = run(&["report", input]);
        let said = text(&report.stderr);
        assert!(
            matches!(report.status.code(), Some(0 | 1)),
            "{input}: {said}"
        );
        if !report.status.success() {
            assert!(said.contains(input), "{input}: {said}");
            continue;
        }
        let metrics = run(&["--format", "json", "kernels", input, "-m", "all"]);
        assert!(
            matches!(metrics.status.code(), Some(0 | 1)),
            "{input}: {metrics:?}"
        );
        let all: Vec<Value> = serde_json::from_slice(&metrics.stdout).unwrap_or_default();
        for kernel in all.chunk_by(|a, b| a["name"] == b["name"] && a["gpu"] == b["gpu"]) {
            measured += check_kernel(input, kernel);
        }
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
        assert!(
            check_all_below(&checkout("tests/cases").join(name)) > 0,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_zeros_of_a_gated_radeon_give_the_remedy_and_the_same_run_at_profile_standard_is_measured() {
    let corpus = Corpus::open();
    for folder in [
        "", "derived", "ea_rd", "ea_wr", "gl2c_req", "per_inst", "sanity",
    ] {
        let counters = |level: &str| {
            let input = corpus.path(&format!("counters/field/gfx1201/{level}/{folder}"));
            rows(&["kernels", input.to_str().unwrap(), "--counters"])
        };
        for row in counters("auto") {
            let has_remedy = row["reason"]
                .as_str()
                .is_some_and(|reason| reason.contains("profile_standard"));
            let is_waves = row["metric"] == "sq_waves";
            assert_eq!(
                (row["status"] == "measured", has_remedy),
                (is_waves, !is_waves),
                "{row}"
            );
        }
        for row in counters("profile_standard") {
            assert_eq!(
                row["status"],
                if row["metric"] == "fetch_size" {
                    "suspect"
                } else {
                    "measured"
                },
                "{row}"
            );
        }
    }
    // The kernel reads 256 MiB, with 10 vector instructions in a wave.
    let input = corpus.path("counters/field/gfx1201/profile_standard");
    let mut values = rows(&[
        "kernels",
        input.to_str().unwrap(),
        "-m",
        "fetch_size_kib,valu_per_wave",
    ]);
    values.retain(|row| row["name"].as_str().unwrap().starts_with("read_f4"));
    assert_eq!(values.len(), 2);
    for (row, expected) in values.iter().zip([262_144.0, 10.0]) {
        assert_eq!(row["status"], "measured");
        assert!(
            (row["value"].as_f64().unwrap() / expected - 1.0).abs() < 1e-4,
            "{row}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_workloads_give_their_known_figures() {
    let corpus = Corpus::open();
    let ask = |input: &str, options: &[&str]| {
        let input = corpus.path(&format!("counters/{input}"));
        rows(&[&["kernels", input.to_str().unwrap()], options].concat())
    };
    let long = ask(
        "collections/rocprofiler-compute/vcopy/MI300X_A1_rocpd",
        &["-m", "l2_hit_percent,fetch_size_kib"],
    );
    assert!(
        (long[0]["value"].as_f64().unwrap() - 34.3).abs() < 0.05,
        "{long:?}"
    );
    assert!(
        (long[1]["value"].as_f64().unwrap() - 8203.0).abs() < 1.0,
        "{long:?}"
    );

    // Omniperf adds fractions of nanoseconds, which we round for each dispatch.
    for (row, (calls, total_ns)) in ask("field/ck-mi100", &[])
        .iter()
        .zip([(12, 74_720), (3, 23_360)])
    {
        assert_eq!(row["calls"], calls);
        assert!(
            row["total_ns"].as_u64().unwrap().abs_diff(total_ns) <= calls,
            "{row}"
        );
    }
    assert_eq!(ask("field/gfx1151-vcopy", &[])[0]["calls"], 3);
    let multiplexed = &ask("field/mi350-vcopy-multiplexed", &["-m", "waves"])[0];
    assert_eq!(
        (multiplexed["calls"].as_u64(), multiplexed["value"].as_f64()),
        (Some(20), Some(16_384.0))
    );

    // This MI350 has 16 engines and 64 channels of L2, and so 4 dies, though its sysinfo.csv says 8.
    let clock = &ask(
        "collections/rocprofiler-compute/vcopy/MI350",
        &["-m", "elapsed_cycles"],
    )[0];
    assert!(
        (clock["value"].as_f64().unwrap() - 68_370.7 / 4.0).abs() < 1.0,
        "{clock}"
    );

    let names = "gpu_active_percent,occupancy_percent,valu_busy_percent,salu_busy_percent";
    for row in ask(
        "collections/rocprofiler-compute/vcopy/MI300X_A1",
        &["-m", names],
    ) {
        assert_eq!(row["status"], "measured", "{row}");
    }
}

/// The rows of `kernels` for one 10 µs dispatch on an MI200 with these counters.
fn of_counters(counters: &[(&str, f64)], options: &[&str]) -> Vec<Value> {
    let tree = Tree::new();
    tree.write(
        "sysinfo.csv",
        std::fs::read(checkout("tests/cases/fraction/sysinfo.csv")).unwrap(),
    );
    let mut table =
        "GPU_ID,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n"
            .to_owned();
    for (name, value) in counters {
        table += &format!("2,1,k,5000000000000,5000000010000,{name},{value}\n");
    }
    tree.write("pmc_perf.csv", table);
    rows(&[&["kernels", tree.root()], options].concat())
}

#[test]
fn each_rule_objects_with_its_reason() {
    type Case<'a> = (&'a [(&'a str, f64)], &'a str, &'a str);
    let cases: [Case<'_>; 8] = [
        (&[("GRBM_COUNT", 90_000.0)], "clock_mhz", "highest clock"),
        (
            &[("GRBM_COUNT", 100.0), ("GRBM_GUI_ACTIVE", 150.0)],
            "gpu_active_percent",
            "between 0 and 100%",
        ),
        (
            &[("GRBM_COUNT", 100.0), ("GRBM_GUI_ACTIVE", 150.0)],
            "gpu_active_percent/2",
            "between 0 and 100%",
        ),
        (
            &[("TCC_EA_RDREQ", 1e6), ("TCC_EA_RDREQ_32B", 0.0)],
            "read_gb_per_s",
            "peak of this GPU's memory",
        ),
        (
            &[("SQ_WAVES", 4.0), ("SQ_INSTS_VALU", 0.0)],
            "valu_per_wave",
            "none of their instructions",
        ),
        (
            &[
                ("GRBM_COUNT", 9.0),
                ("GRBM_GUI_ACTIVE", 9.0),
                ("SQ_WAVE_CYCLES", 0.0),
            ],
            "wave_cycles",
            "shader counters",
        ),
        (
            &[
                ("TCC_MISS", 1e5),
                ("TCC_EA_RDREQ", 0.0),
                ("TCC_EA_RDREQ_32B", 0.0),
            ],
            "fetch_size_kib",
            "L2 missed",
        ),
        (&[("SQ_WAVES", 1.8e19)], "waves", "wrapped round"),
    ];
    for (counters, metric, reason) in cases {
        let row = &of_counters(counters, &["-m", metric])[0];
        assert!(
            row["status"] == "suspect" || row["status"] == "unavailable",
            "{row}"
        );
        assert!(row["reason"].as_str().unwrap().contains(reason), "{row}");
    }
    let skewed = &of_counters(
        &[("GRBM_COUNT", 1000.0), ("GRBM_GUI_ACTIVE", 1002.0)],
        &["-m", "gpu_active_percent"],
    )[0];
    assert_eq!(
        (skewed["status"].as_str(), skewed["value"].as_f64()),
        (Some("measured"), Some(100.0))
    );
}
