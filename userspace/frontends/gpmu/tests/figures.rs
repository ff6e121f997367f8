//! Figures of real thread traces and of files that RADV wrote, against answers from outside.

mod common;

use common::{
    Tree, assert_contains, column, corpus_file, data_file, find_row, integer, integer_sum,
    json_report, number, other, parse_rows, rows, rows_of, run_json, run_ok, stderr, string, words,
};
use serde_json::{Value, json};

const FLASH_ATTENTION: &str = "traces/ui_only/gfx950_flydsl_flash_attn";
const HIPKITTENS: &str = "traces/raw/gfx950_hipkittens_dispatch1";
/// This trace also has the samples of some SQ counters.
const GEMM_WITH_COUNTERS: &str = "traces/raw/gfx950_wave_gemm_perfmon";

/// Runs a command on an input of the corpus.
fn rows_for(line: &str, input: &str) -> Vec<Value> {
    let path = corpus_file(input);
    let mut arguments = words(line);
    arguments.push(&path);
    rows(&arguments)
}

#[test]
#[ignore = "needs the corpus"]
fn a_radeons_matrix_product_waits_for_its_one_accumulator_and_at_its_barriers() {
    let report = json_report(&corpus_file("traces/rocprofv3/navi3_float"));

    let findings = &report["findings"];
    assert_eq!(findings[0]["kind"], "alu-dependency");
    assert_contains(&findings[0]["evidence"], "'v_fmac_f32_e32 v4,");
    // The wait is the barrier's, and not that of the instruction after it.
    assert_eq!(findings[1]["kind"], "barrier");
    assert_contains(string(&findings[1]["evidence"]), "'s_barrier'");
    assert_eq!(report["traces"][0]["hotspots"][0]["text"], "s_barrier");
}

#[test]
#[ignore = "needs the corpus"]
fn waves_of_shader_engines_that_were_not_traced_are_left_out() {
    let input = corpus_file("traces/raw/gfx1201_tinygrad_reduce");

    let output = run_json(&["trace", "waves", &input]);

    assert_contains(stderr(&output), "not traced on SE 2, 3");
    let waves = parse_rows(&output);
    assert_eq!(waves.len(), 16);
    assert!(waves.iter().all(|wave| integer(&wave["se"]) < 2));
}

#[test]
#[ignore = "needs the corpus"]
fn the_matrix_pipe_is_as_busy_as_the_hardwares_own_counter_says() {
    let pipes = rows_for("trace pipes", GEMM_WITH_COUNTERS);
    let counters = rows_for("trace counters", GEMM_WITH_COUNTERS);

    let traced = number(&find_row(&pipes, "pipe", "matrix")["busy"]);
    let counted = number(&find_row(&counters, "name", "SQ_VALU_MFMA_BUSY_CYCLES")["sum"]);
    // Each of the 32 shader engines counts the four SIMDs of one CU.
    assert_eq!(traced * 32.0 * 4.0, counted);
}

#[test]
#[ignore = "needs the corpus"]
fn a_jump_back_from_an_out_of_line_block_is_not_a_loop() {
    let flash_attention = rows_for("trace loops", FLASH_ATTENTION);
    let hipkittens = rows_for("trace loops", HIPKITTENS);

    // Each kernel has exactly one loop.
    assert_eq!(column(&flash_attention, "depth"), json!([0]));
    assert_eq!(column(&hipkittens, "first_vaddr"), json!([0x1a79c]));
}

#[test]
#[ignore = "needs the corpus"]
fn shader_engines_are_put_on_one_clock() {
    let report = json_report(&corpus_file(GEMM_WITH_COUNTERS));

    let cycles = integer(&report["traces"][0]["cycles"]);
    assert!((6_000..=8_300).contains(&cycles), "{cycles}");
}

#[test]
#[ignore = "needs the corpus"]
fn real_pc_samples_equal_the_log_that_was_published_with_them() {
    let stats = rows_for("trace stats", "counters/field/gfx1201/pc_sampling");

    assert_eq!(integer_sum(&stats, "hits"), 1091);
    let hottest = find_row(&stats, "text", "v_add_f32_e32 v0, v0, v2");
    assert_eq!(hottest["hits"], 1048);
}

#[test]
#[ignore = "needs the corpus"]
fn a_file_of_radv_names_its_exact_chip() {
    let files = [
        ("mesa25.0.7_navi31", "gfx1100"),
        ("mesa26.1.6_gfx1201", "gfx1201"),
        ("mesa26.2.6_navi21_qf0", "gfx1030"),
        ("mesa26.2.6_navi31_qf1", "gfx1100"),
        ("mesa26.2.6_navi33_qf0", "gfx1102"),
        ("mesa26.2.6_strix1_qf0", "gfx1150"),
    ];
    for (file, chip) in files {
        let kernels = rows_for("occupancy", &format!("vulkan/{file}.rgp"));

        assert_eq!(column(&kernels, "arch"), json!(vec![chip; 3]), "{file}");
    }
}

#[test]
fn a_range_inside_a_wait_has_its_cycles_only_if_it_is_clipped() {
    let tree = Tree::new();
    let sample = tree.at("sample");
    run_ok(&["trace", "sample", &sample]);
    let events = rows(&["trace", "events", &sample, "--wave", "0"]);
    let longest_wait = events.iter().max_by_key(|event| event["duration"].as_u64());
    let start = integer(&longest_wait.unwrap()["time"]);
    let line = format!(
        "trace stats {sample} --wave 0 --range {}:{}",
        start + 5,
        start + 25
    );

    let unclipped = rows_of(&line);
    let clipped = rows_of(&format!("{line} --clip"));

    assert_eq!(integer_sum(&unclipped, "latency"), 0);
    assert_eq!(integer_sum(&clipped, "latency"), 20);
}

/// Compiles the test kernels for a target, and returns their occupancy on a gfx1030.
fn waves_per_simd_on_gfx1030(target: &str) -> Value {
    let tree = Tree::new();
    let object = tree.at(target);
    let options = format!(
        "-x hip -nogpulib -nogpuinc -O2 --cuda-device-only -mcode-object-version=6 \
         --offload-arch={target} {} -o {object}",
        data_file("kernels.hip")
    );
    other("clang-22", &words(&options));

    let kernels = rows(&["occupancy", &object, "--arch", "gfx1030"]);
    for kernel in &kernels {
        assert_eq!(kernel["arch"], "gfx1030", "{kernel}");
        assert!(kernel["waves_per_simd"].is_u64(), "{kernel}");
    }
    column(&kernels, "waves_per_simd")
}

#[test]
#[ignore = "needs clang-22"]
fn code_for_a_generic_target_runs_on_the_chips_of_its_family() {
    let generic = waves_per_simd_on_gfx1030("gfx10-3-generic");
    let specific = waves_per_simd_on_gfx1030("gfx1030");

    assert_eq!(generic, specific);
}
