//! Figures of real thread traces and of files that RADV wrote, against answers from outside.

mod common;

use common::{column, rows, run, text, words};
use gpmu_corpus::Corpus;
use serde_json::{Value, json};

const FLASH_ATTENTION: &str = "traces/ui_only/gfx950_flydsl_flash_attn";
const PERFMON: &str = "traces/raw/gfx950_wave_gemm_perfmon";

fn ask(line: &str, input: &str) -> Vec<Value> {
    rows(
        &[
            &words(line)[..],
            &[Corpus::open().path(input).to_str().unwrap()],
        ]
        .concat(),
    )
}

fn report(input: &str) -> Value {
    let output = run(&[
        "--format",
        "json",
        "report",
        Corpus::open().path(input).to_str().unwrap(),
    ]);
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn the_first_finding_of_a_radeons_matrix_product_is_its_barrier() {
    let finding = &report("traces/rocprofv3/navi3_float")["findings"][0];
    assert_eq!(finding["kind"], "barrier");
    assert!(
        finding["title"].as_str().unwrap().contains("'s_barrier'"),
        "{finding}"
    );
}

#[test]
#[ignore = "needs the corpus"]
fn waves_of_engines_that_were_not_traced_are_left_out() {
    let input = Corpus::open().path("traces/raw/gfx1201_tinygrad_reduce");
    let output = run(&[
        "--format",
        "json",
        "trace",
        "waves",
        input.to_str().unwrap(),
    ]);
    assert!(text(&output.stderr).contains("not traced on SE 2, 3"));
    let waves: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(waves.len(), 16);
    assert!(waves.iter().all(|wave| wave["se"].as_u64() < Some(2)));
}

#[test]
#[ignore = "needs the corpus"]
fn the_matrix_pipe_is_as_busy_as_the_hardwares_own_counter_says() {
    let pipes = ask("trace pipes", PERFMON);
    let matrix = pipes.iter().find(|row| row["pipe"] == "matrix").unwrap();
    let counters = ask("trace counters", PERFMON);
    let counted = counters
        .iter()
        .find(|row| row["name"] == "SQ_VALU_MFMA_BUSY_CYCLES")
        .unwrap();
    // Each of the 32 engines counts the four SIMDs of one CU.
    assert_eq!(
        matrix["busy"].as_f64().map(|cycles| cycles * 32.0 * 4.0),
        counted["sum"].as_f64()
    );
}

#[test]
#[ignore = "needs the corpus"]
fn a_jump_back_from_a_block_out_of_line_is_no_loop() {
    assert_eq!(
        column(&ask("trace loops", FLASH_ATTENTION), "depth"),
        json!([0])
    );
    assert_eq!(
        column(
            &ask("trace loops", "traces/raw/gfx950_hipkittens_dispatch1"),
            "first_vaddr"
        ),
        json!([0x1a79c])
    );
}

#[test]
#[ignore = "needs the corpus"]
fn engines_are_put_on_one_clock() {
    let cycles = report(PERFMON)["traces"][0]["cycles"].as_u64().unwrap();
    assert!((6_000..=8_300).contains(&cycles), "{cycles}");
}

#[test]
#[ignore = "needs the corpus"]
fn real_pc_samples_are_those_of_their_authors_log() {
    let stats = ask("trace stats", "counters/field/gfx1201/pc_sampling");
    assert_eq!(
        stats
            .iter()
            .filter_map(|row| row["hits"].as_u64())
            .sum::<u64>(),
        1091
    );
    assert_eq!(
        stats
            .iter()
            .find(|row| row["text"] == "v_add_f32_e32 v0, v0, v2")
            .unwrap()["hits"],
        1048
    );
}

#[test]
#[ignore = "needs the corpus"]
fn a_file_of_radv_names_its_exact_chip() {
    let files = [
        ("25.0.7_navi31", "gfx1100"),
        ("26.1.6_gfx1201", "gfx1201"),
        ("26.2.6_navi21_qf0", "gfx1030"),
        ("26.2.6_navi31_qf1", "gfx1100"),
        ("26.2.6_navi33_qf0", "gfx1102"),
        ("26.2.6_strix1_qf0", "gfx1150"),
    ];
    for (file, chip) in files {
        assert_eq!(
            column(&ask("occupancy", &format!("vulkan/mesa{file}.rgp")), "arch"),
            json!(vec![chip; 3]),
            "{file}"
        );
    }
}

#[test]
fn a_range_inside_a_wait_has_its_cycles_only_if_it_is_clipped() {
    let tree = common::Tree::new();
    let sample = tree.at("sample");
    assert!(run(&["trace", "sample", &sample]).status.success());
    let events = rows(&["trace", "events", &sample, "--wave", "0"]);
    let wait = events
        .iter()
        .max_by_key(|event| event["duration"].as_u64())
        .unwrap();
    let start = wait["time"].as_u64().unwrap();
    let range = format!("{}:{}", start + 5, start + 25);
    let latency = |options: &[&str]| {
        let stats = rows(
            &[
                &["trace", "stats", &sample, "--wave", "0", "--range", &range],
                options,
            ]
            .concat(),
        );
        stats
            .iter()
            .filter_map(|row| row["latency"].as_u64())
            .sum::<u64>()
    };
    assert_eq!(latency(&[]), 0);
    assert_eq!(latency(&["--clip"]), 20);
}

#[test]
#[ignore = "needs clang-22"]
fn code_for_a_generic_target_runs_on_the_chips_of_its_family() {
    let tree = common::Tree::new();
    let source = common::checkout("userspace/frontends/gpmu/tests/data/kernels.hip");
    let waves = |target: &str| {
        let file = tree.at(target);
        let flags = "-x hip -nogpulib -nogpuinc -O2 --cuda-device-only -mcode-object-version=6";
        common::other(
            "clang-22",
            &words(&format!(
                "{flags} --offload-arch={target} {} -o {file}",
                source.display()
            )),
        );
        let kernels = rows(&["occupancy", &file, "--arch", "gfx1030"]);
        assert!(
            kernels
                .iter()
                .all(|row| row["arch"] == "gfx1030" && row["waves_per_simd"].is_u64()),
            "{kernels:?}"
        );
        column(&kernels, "waves_per_simd")
    };
    assert_eq!(waves("gfx10-3-generic"), waves("gfx1030"));
}
