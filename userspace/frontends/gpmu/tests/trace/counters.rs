//! `gpmu trace counters`: the SQ counters inside a trace, and streaming counters (SPM) beside it.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::{
    Tree, assert_contains, column, corpus_file, find_row, number, parse_rows, rows, run, run_json,
    stderr,
};
use crate::{trace, trace_warnings, write_sample};

const GEMM_WITH_COUNTERS: &str = "traces/raw/gfx950_wave_gemm_perfmon";

fn nonzero_samples(input: &str) -> BTreeSet<String> {
    let samples = trace(&format!("counters --raw {input}"));
    let nonzero = samples.iter().filter(|sample| sample["value"] != 0);
    nonzero.map(Value::to_string).collect()
}

#[test]
#[ignore = "needs the corpus"]
fn the_counters_of_a_real_stream_equal_rocprofv3s() {
    let capture = corpus_file(GEMM_WITH_COUNTERS);
    let decoded_by_rocprofv3 = format!("{capture}/ui_output_agent_32617_dispatch_3");

    assert_eq!(
        nonzero_samples(&capture),
        nonzero_samples(&decoded_by_rocprofv3)
    );
}

/// Adds up the first counter of one shader engine, in the results of AMD's decoder.
fn expected_busy_cycles(capture: &str, se: u64) -> u64 {
    // These are the positions of columns in `perfmon.csv`.
    const SE: usize = 0;
    const BANK: usize = 3;
    const FIRST_COUNTER: usize = 4;
    let file = Path::new(capture).join("expected/run_3/perfmon.csv");
    gpmu_corpus::numbers(&file)
        .iter()
        .filter(|row| row[SE] == se && row[BANK] == 0)
        .map(|row| row[FIRST_COUNTER])
        .sum()
}

#[test]
#[ignore = "needs the corpus"]
fn the_counters_of_a_real_stream_take_a_users_definitions() {
    let capture = corpus_file(GEMM_WITH_COUNTERS);
    let tree = Tree::new();
    tree.write(
        "mine.def",
        "_se := select[BUSY_CU_CYCLES, 7, axis=SE]\n\
         busy% := sum[_se]\n\
         other := TCC_HIT\n",
    );

    let output = run_json(&["trace", "counters", &capture, "-d", &tree.at("mine.def")]);
    let by_default = trace(&format!("counters {capture}"));
    let malformed = run(&["trace", "counters", &capture, "-e", "x := sum["]);

    // A name that starts with an underscore is not shown, and the trace has no TCC_HIT.
    let defined = parse_rows(&output);
    assert_eq!(column(&defined, "name"), json!(["busy%"]));
    assert_eq!(defined[0]["sum"], expected_busy_cycles(&capture, 7));
    assert_contains(stderr(&output), "other is unavailable");
    assert!(by_default.iter().any(|row| row["name"] == "MFMA_util"));
    assert_eq!(malformed.status.code(), Some(2));
}

/// Returns rocprofv3's records of one streaming counter on one shader engine. The samples are taken
/// at ticks 25, 50, 75 and 125, so the last covers two intervals.
fn spm_records(counter: u64, se: u64, values: [u64; 4]) -> Vec<Value> {
    const FIRST_TICK: u64 = 5_000_000_000;
    let mut records = Vec::new();
    for (tick, value) in [25, 50, 75, 125].into_iter().zip(values) {
        records.push(json!({
            "counter_id": {"handle": counter},
            "instance_id": (1 << 60) | (se << 12),
            "timestamp": FIRST_TICK + tick,
            "value": value,
        }));
    }
    records
}

/// Returns a `results.json` that has SQ_CYCLES on one shader engine, and TCP_HIT on two.
fn spm_results() -> Value {
    const SQ_CYCLES: u64 = 1;
    const TCP_HIT: u64 = 2;
    let mut records = spm_records(SQ_CYCLES, 0, [500, 500, 500, 1000]);
    records.extend(spm_records(TCP_HIT, 0, [1, 2, 3, 8]));
    records.extend(spm_records(TCP_HIT, 1, [1, 2, 3, 8]));
    let collection = json!({
        "dispatch_data": {"dispatch_info": {"agent_id": {"handle": 9}, "dispatch_id": 1}},
        "records": records,
    });
    let process = json!({
        "counters": [
            {"id": {"handle": SQ_CYCLES}, "name": "SQ_CYCLES"},
            {"id": {"handle": TCP_HIT}, "name": "TCP_HIT"},
        ],
        "callback_records": {"spm_counter_collection": [collection]},
    });
    json!({"rocprofiler-sdk-tool": [process]})
}

#[test]
fn streaming_counters_are_aligned_by_sq_cycles() {
    let tree = Tree::new();
    let folder = write_sample(&tree, "--rounds 1");
    tree.write("sample/1_results.json", spm_results().to_string());
    let definition = "hits := sum[TCP_HIT, axis=SE]";

    let samples = rows(&["trace", "counters", &folder, "--samples", "-e", definition]);
    let without_the_trace = trace_warnings(&format!("counters {folder}/1_results.json"));

    // The trace's first realtime reading is tick 50, at cycle 1,000. The long sample is split.
    assert_eq!(
        column(&samples, "time"),
        json!([500, 1000, 1500, 2000, 2500])
    );
    assert_eq!(column(&samples, "value"), json!([2, 4, 6, 8, 8]));
    assert_contains(without_the_trace, "share no clock");
}

#[test]
fn the_sample_has_streaming_counters_of_the_caches_for_derived_ones() {
    let tree = Tree::new();
    let sample = write_sample(&tree, "");
    tree.write(
        "caches.def",
        "_clock := max[select[select[SQ_CYCLES, 0, axis=XCC], 0, axis=SE], axis=CU]\n\
         _second := select[select[select[TA_TA_BUSY, 0, axis=XCC], 0, axis=SE], 1, axis=CU]\n\
         address_busy := _second / _clock\n\
         l2_hits := sum[TCC_HIT] / (sum[TCC_HIT] + sum[TCC_MISS])\n\
         l1_misses := (sum[TCP_TCC_READ_REQ] + sum[TCP_TCC_WRITE_REQ]) \
             / sum[TCP_TOTAL_CACHE_ACCESSES]\n",
    );

    let rows = trace(&format!(
        "counters {sample} --derived {}",
        tree.at("caches.def")
    ));

    for name in ["address_busy", "l2_hits", "l1_misses"] {
        let most = number(&find_row(&rows, "name", name)["max"]);
        assert!(most > 0.0 && most <= 1.0, "{name} is {most}");
    }
}
