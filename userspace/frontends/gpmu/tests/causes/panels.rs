//! `gpmu panels` and `stat --panel`, and the measured peaks of `roofline.csv`.

use serde_json::{Value, json};

use crate::common::{
    Tree, array, assert_contains, assert_lacks, assert_near, column, corpus_file, find_row,
    json_report, number, rows_of, rows_where, run_ok, stderr_of, stdout_of, string, words,
};
use crate::{CUS, CYCLES, Dispatch, VCOPY, workload};

const PANELS: [&str; 8] = [
    "sol",
    "memory_chart",
    "instruction_mix",
    "operations",
    "coalescing",
    "launch",
    "l2_channels",
    "roofline",
];

/// A kernel that does 10 TFLOP/s of FP16 on the matrix unit, and moves 100 GB/s to and from memory
/// and 5,000 GB/s through the vector cache.
const GEMM: &[(&str, f64)] = &[
    ("GRBM_COUNT", CYCLES),
    ("GRBM_GUI_ACTIVE", CYCLES),
    ("SQ_INSTS_VALU_MFMA_MOPS_F16", 10e9 / 512.0),
    ("SQ_INSTS_VALU_MFMA_MOPS_BF16", 0.0),
    ("TCP_TOTAL_CACHE_ACCESSES_sum", 5000e6 / 64.0),
    ("TCC_EA_RDREQ_sum", 100e6 / 64.0),
    ("TCC_EA_RDREQ_32B_sum", 0.0),
    ("TCC_EA_WRREQ_sum", 0.0),
    ("TCC_EA_WRREQ_64B_sum", 0.0),
];

fn gemm() -> Tree {
    workload(&Dispatch {
        counters: GEMM,
        ..Dispatch::default()
    })
}

/// Returns the roofs of the longest kernel.
fn roofs(tree: &Tree) -> Value {
    json_report(tree.root())["panels"][0]["roofline"].clone()
}

#[test]
fn a_rate_stands_beside_its_peak_and_each_type_is_apart() {
    let tree = gemm();

    let rows = rows_of(&format!("panels {} -p operations,sol", tree.root()));

    let fp16 = find_row(&rows, "metric", "matrix_fp16_tflop_per_s");
    assert_near(number(&fp16["value"]), 10.0, 1e-9);
    assert_near(number(&fp16["peak"]), 1024.0 * CUS * 1.7e-3, 1e-9);
    assert_eq!(find_row(&rows, "metric", "bf16_tflop_per_s")["value"], 0);
    let cache = find_row(&rows, "metric", "vector_cache_gb_per_s");
    assert_near(number(&cache["peak_percent"]), 44.19, 0.01);
}

#[test]
fn a_panel_that_lacks_counters_names_them_and_a_command_that_collects_them() {
    let tree = gemm();

    let text = stdout_of(&format!("panels {} -p coalescing", tree.root()));

    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(&text, "ta_total_wavefronts");
    assert_contains(&text, "gpmu record --mode counters -m coalescing");
}

#[test]
fn the_roofs_are_the_measured_ones_however_their_file_was_saved() {
    let tree = gemm();
    let theoretical = roofs(&tree);
    let clean = "device,HBMBw,L2Bw,L1Bw,LDSBw,MFMAF16Flops\n0,1400,5000,10000,17700,160000\n";
    tree.write("roofline.csv", clean);
    let measured = roofs(&tree);
    let saved = clean.to_uppercase().replace(',', ";").replace('\n', "\r\n");
    tree.write("roofline.csv", format!("\u{feff}{saved}\r\n"));

    // The kernel does 2 FLOP for each byte of the vector cache, and 100 for each byte of memory.
    let heights = |roofline: &Value| column(array(&roofline["roofs"]), "roof_tflop_per_s");
    assert_eq!(heights(&theoretical), json!([181.0432, 22.6304, 163.84]));
    assert_eq!(heights(&measured), json!([160.0, 20.0, 140.0]));
    assert_eq!(measured["roofs"][1]["source"], "measured");
    assert_eq!(roofs(&tree), measured);
}

#[test]
fn measured_peaks_that_cannot_be_used_get_a_warning() {
    let tree = gemm();
    let theoretical = roofs(&tree);
    tree.write("roofline.csv", "device,HBMBw,L2Bw,LDSBw\n0,0,-1,fast\n");

    let warnings = stderr_of(&format!("panels {}", tree.root()));

    assert_contains(warnings, "roofline.csv: its first row has no peak above 0");
    assert_eq!(roofs(&tree), theoretical);

    tree.write(
        "roofline.csv",
        "device,HBMBw,L2Bw,LDSBw\n0,n/a,5000,17700\n",
    );
    let warnings = stderr_of(&format!("panels {}", tree.root()));
    assert_contains(warnings, "hbmbw is not a number");
}

#[test]
fn an_unknown_dispatch_or_kernel_is_an_error_that_says_what_there_is() {
    let tree = gemm();

    let dispatch = stderr_of(&format!("panels {} --dispatch 7", tree.root()));
    let kernel = stderr_of(&format!("panels {} -k softmax", tree.root()));

    assert_contains(dispatch, "has no such dispatch 7");
    assert_contains(kernel, "'gpmu kernels' shows what it has");
}

#[test]
#[ignore = "needs the corpus"]
fn the_channels_of_l2_add_up_to_its_requests() {
    for (gpu, channels) in [("MI200", 32), ("MI300X_A1", 128)] {
        let input = corpus_file(&format!("{VCOPY}/{gpu}"));

        let rows = rows_of(&format!("panels {input} -p l2_channels"));

        let requests = rows_where(&rows, "metric", "channel_requests");
        let sum: f64 = requests.iter().map(|row| number(&row["value"])).sum();
        let total = number(&find_row(&rows, "metric", "tcc_req")["value"]);
        assert_eq!(requests.len(), channels);
        assert_near(sum, total, 0.01 * total);
    }
}

#[test]
fn every_panel_can_be_counted_live_on_every_family() {
    for chip in [
        "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201",
    ] {
        for panel in PANELS {
            let line = format!("--sim {chip} explain {panel}");
            let is_cdna = chip.starts_with("gfx9");
            if is_cdna || !matches!(panel, "operations" | "roofline") {
                assert_contains(stdout_of(&line), "group");
            }
        }
    }

    let rows = rows_of("--sim gfx1201 stat --panel sol -- gpmu sim app --steps 2 --scale 200");

    let valu = find_row(&rows, "metric", "valu_busy_percent");
    assert!(number(&valu["value"]) > 0.0, "{valu}");
    assert_eq!(valu["simulated"], true);
}

#[test]
fn a_recording_has_the_panels_of_the_set_that_it_counted() {
    let tree = Tree::new();
    let recording = tree.at("app.gpmu");
    run_ok(&words(&format!(
        "--sim gfx942 record -o {recording} gpmu sim app --steps 1 --scale 400"
    )));

    let report = json_report(&recording);
    let text = stdout_of(&format!("panels {recording} -k gemm -p sol"));

    let names: Vec<&str> = array(&report["panels"])
        .iter()
        .map(|kernel| string(&kernel["name"]))
        .collect();
    assert!(names.contains(&"gemm"), "{names:?}");
    assert_contains(&text, "SIMULATED");
    assert_lacks(&text, "stream_copy");
}
