//! Real profiles, against the corpus's expected results and AMD's own summaries.

use gpmu_corpus::Corpus;
use serde_json::Value;

use crate::common::{corpus_file, integer_sum, json_report, number, rows, rows_where, string};
use crate::metric;

fn real_profile(name: &str) -> String {
    corpus_file(&format!("counters/{name}"))
}

/// Checks the longest kernels and the totals, if the expected results have them.
fn check_top_kernels(file: &str, kernels: &[Value], expected: &Value) {
    let Some(top) = expected["top"].as_array() else {
        return;
    };
    for (ours, theirs) in kernels.iter().zip(top) {
        for name in ["name", "calls", "total_ns", "min_ns", "max_ns"] {
            assert_eq!(ours[name], theirs[name], "{file}: {name}");
        }
    }
    if !top.is_empty() {
        assert_eq!(kernels.len(), expected["unique_names"], "{file}");
        assert_eq!(
            integer_sum(kernels, "total_ns"),
            expected["total_ns"],
            "{file}"
        );
    }
}

/// Checks against the view `top_kernels` of a rocpd database, whose rows start with the name, the
/// calls and the total in microseconds.
fn check_rocpd_view(file: &str, kernels: &[Value], view: &[Value]) {
    for (ours, theirs) in kernels.iter().zip(view) {
        assert_eq!(ours["name"], theirs[0], "{file}");
        assert_eq!(ours["calls"], theirs[1], "{file}");
        assert_eq!(number(&ours["total_ns"]) / 1e3, theirs[2], "{file}");
    }
}

/// Checks against the file of statistics that AMD's profiler wrote beside a trace.
fn check_statistics_file(corpus: &Corpus, kernels: &[Value], file: &str) {
    let statistics = corpus.csv(&format!("counters/{file}"));
    for (ours, theirs) in kernels.iter().zip(statistics) {
        assert_eq!(ours["calls"].to_string(), theirs["Calls"], "{file}");
        assert_eq!(
            ours["total_ns"].to_string(),
            theirs["TotalDurationNs"],
            "{file}"
        );
    }
}

/// Checks the sum of each counter over all dispatches.
fn check_counter_sums(file: &str, sums: &serde_json::Map<String, Value>) {
    let counters = rows(&["kernels", "--counters", &real_profile(file)]);
    for (name, expected) in sums {
        let our_name = name.to_lowercase();
        let mut total = 0.0;
        // A row has the mean over the calls of one kernel.
        for row in rows_where(&counters, "metric", our_name.trim_end_matches("_sum")) {
            total += number(&row["value"]) * number(&row["calls"]);
        }
        let expected = number(expected);
        assert!(
            (total - expected).abs() <= 1e-6 * expected,
            "{file}: {name} is {total}, not {expected}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_trace_gives_the_expected_calls_and_times() {
    let corpus = Corpus::open();
    let all_expected = corpus.json("counters/expected/traces.json");
    let mut compared = 0;
    for (file, expected) in all_expected.as_object().unwrap() {
        let Some(dispatches) = expected["dispatches"].as_u64() else {
            continue;
        };

        let kernels = rows(&["kernels", &real_profile(file)]);

        assert_eq!(integer_sum(&kernels, "calls"), dispatches, "{file}");
        check_top_kernels(file, &kernels, expected);
        if let Some(view) = expected["amd_top_kernels_view_us"].as_array() {
            check_rocpd_view(file, &kernels, view);
        }
        if let Some(statistics) = expected["amd_stats_file"].as_str() {
            check_statistics_file(&corpus, &kernels, statistics);
        }
        if let Some(sums) = expected["counter_sums"].as_object() {
            check_counter_sums(file, sums);
        }
        compared += 1;
    }
    assert!(compared >= 35, "{compared}");
}

#[test]
#[ignore = "needs the corpus"]
fn the_passes_and_formats_of_a_folder_are_one_run() {
    let folders = [
        ("rocprofv3/hip-course-counters", 1),
        ("rocprofv3/hip-course-trace", 1),
        ("rocprof-v1/laplacian", 1004),
        ("collections/mat_mult-gfx90a/raw", 1),
    ];
    for (folder, dispatches) in folders {
        let kernels = rows(&["kernels", &real_profile(folder)]);

        assert_eq!(integer_sum(&kernels, "calls"), dispatches, "{folder}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_passes_of_a_folder_are_joined_for_metrics_and_the_roofline() {
    let laplacian = real_profile("rocprof-v1/laplacian");
    let product = real_profile("collections/mat_mult-gfx90a/raw");

    assert!(metric(&laplacian, "read_gb_per_s") > 100.0);
    assert_eq!(metric(&product, "Wavefronts"), 8385.0);
    assert_eq!(metric(&product, "SALUInsts"), 776.0);
    assert_eq!(metric(&product, "FETCH_SIZE"), 1559.8125);
    assert!((100.0..2000.0).contains(&metric(&product, "vmem_latency_cycles")));
    let roofline = &json_report(&product)["roofline"][0];
    assert_eq!(roofline["precision"], "fp32");
    assert_eq!(roofline["peak_gb_per_s"], 1638.4);
}

fn counts_64_byte_writes(row: &Value) -> bool {
    matches!(
        string(&row["metric"]),
        "tcc_ea_wrreq_64b" | "tcc_ea0_wrreq_64b"
    )
}

#[test]
#[ignore = "needs the corpus"]
fn a_copy_moves_its_size_on_every_instinct() {
    // The kernel copies 8 MiB three times. L2 may keep some of that after the first time.
    const COPIED_BYTES: u64 = 8 << 20;
    for path in Corpus::open().list("counters/collections/rocprofiler-compute/vcopy") {
        let folder = path.to_str().unwrap();

        let counters = rows(&["kernels", "--counters", folder]);
        let write_size = &rows(&["kernels", folder, "-m", "write_size_kib"])[0];

        let writes = counters
            .iter()
            .find(|row| counts_64_byte_writes(row))
            .unwrap();
        assert_eq!(writes["calls"], 3, "{folder}");
        assert_eq!(writes["max"], COPIED_BYTES / 64, "{folder}");
        assert_eq!(metric(folder, "waves"), 16384.0, "{folder}");
        match write_size["value"].as_f64() {
            Some(kib) => assert!((4096.0..=8192.0).contains(&kib), "{folder}"),
            // This collection counted more 64-byte writes in one pass than writes in another.
            None => assert!(
                folder.ends_with("MI300X_A1_rocpd"),
                "{folder}: {write_size}"
            ),
        }
    }
}
