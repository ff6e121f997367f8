//! `.rgp` files: Mesa's own with real streams in them, and ours for what those lack.

mod common;

use common::{Tree, column, rows, run, text, words};
use gpmu_corpus::Corpus;
use gpmu_corpus::wait::RunInTime;
use gpmu_sim::trace::rgp::{FIRST_TICK, Rgp, dispatch, label, longs};
use gpmu_sqtt::{Category, Encoder, Generation, Place};
use serde_json::{Value, json};

fn ask(line: &str) -> Vec<Value> {
    rows(&words(line))
}

fn said(line: &str) -> String {
    text(&run(&words(line)).stderr)
}

#[test]
#[ignore = "needs the corpus"]
fn mesas_files_give_what_their_raw_captures_do() {
    let (corpus, mut compared) = (Corpus::open(), 0);
    for file in corpus
        .traces("rgp_repacked")
        .into_iter()
        .map(|file| file.display().to_string())
        .filter(|file| file.ends_with(".rgp"))
    {
        let expected = corpus.json(
            file.replace(".nocode", "")
                .replace(".rgp", ".expected.json"),
        );
        let (capture, number) = expected["same_results_as"]
            .as_str()
            .unwrap()
            .split_once("/expected/run_")
            .unwrap();
        let raw = format!(
            "{} --run {number}",
            corpus.path(&format!("traces/{capture}")).display()
        );
        let same = |command: &str, columns: &[&str]| {
            let [ours, theirs] =
                [&file, &raw].map(|input| ask(&format!("trace {command} {input}")));
            assert!(!ours.is_empty());
            columns.iter().for_each(|name| {
                assert_eq!(column(&ours, name), column(&theirs, name), "{file}: {name}")
            });
        };
        same(
            "waves",
            &["se", "simd", "slot", "begin", "end", "instructions"],
        );
        same("events", &["time", "duration", "stall", "category"]);
        if file.contains(".nocode") {
            assert!(said(&format!("trace stats {file}")).contains("the code is missing"));
        } else {
            same("stats", &["hits", "latency", "stall", "idle", "class"]);
        }
        let samples = ask(&format!("trace counters --samples {file}"));
        let series = |name: &str| {
            samples
                .iter()
                .filter(|row| row["name"] == name)
                .map(|row| row["value"].clone())
                .collect::<Value>()
        };
        assert_eq!(
            series("L2 cache hit"),
            expected["made_up_spm"]["counter"]["L2 cache hit"]
        );
        assert_eq!(
            series("L2 cache hit: Misses"),
            expected["made_up_spm"]["components"]["Misses"]
        );
        assert_eq!(
            rows(&[
                "trace",
                "counters",
                &file,
                "-e",
                "all := L2_cache_hit_Hits + L2_cache_hit_Misses"
            ])[0]["mean"],
            100
        );
        let (kernels, occupancy) = (
            ask(&format!("kernels {file}")),
            ask(&format!("occupancy {file}")),
        );
        assert!(
            kernels[0]["name"]
                .as_str()
                .unwrap()
                .starts_with("pipeline ")
                && kernels[0]["total_ns"].as_u64() > Some(0),
            "{kernels:?}"
        );
        // Mesa's writer was given no register counts.
        assert!(
            occupancy[0]["name"] == kernels[0]["name"] && occupancy[0]["waves_per_simd"].is_null()
        );
        compared += 1;
    }
    assert!(compared >= 3);
}

#[test]
#[ignore = "needs the corpus"]
fn occupancy_comes_from_the_pipelines_registers_and_the_traced_workgroup() {
    let (corpus, tree, key) = (Corpus::open(), Tree::new(), b".vgpr_count");
    let mut file =
        std::fs::read(corpus.path("traces/rgp_repacked/gfx1201_tinygrad_reduce_run1.nocode.rgp"))
            .unwrap();
    let at = file
        .windows(key.len())
        .position(|bytes| bytes == key)
        .unwrap()
        + key.len();
    file[at] = 120;
    tree.write("a.rgp", file);
    let found = &ask(&format!("occupancy {}", tree.at("a.rgp")))[0];
    // A SIMD of gfx12 has 1,536 registers.
    assert_eq!(
        json!([
            found["vgpr"],
            found["workgroup"],
            found["waves_per_simd"],
            found["limiter"]
        ]),
        json!([120, 16, 12, "registers"])
    );
}

fn save(file: &Rgp, tree: &Tree) -> String {
    tree.write("a_submit7.rgp", &file.0);
    tree.at("a_submit7.rgp")
}

#[test]
fn a_kernel_has_its_label_or_its_command_or_its_pipelines_hash() {
    let (tree, mut file) = (Tree::new(), Rgp::default());
    file.stream(0, &[], |stream| {
        dispatch(stream, 1000, 6, |_| {});
        dispatch(stream, 2000, 8, |_| {});
        label(stream, 2, "frame");
        label(stream, 2, "blur <x>");
        dispatch(stream, 3000, 6, |_| {});
        dispatch(stream.user_data(5 | (1 << 12)), 4000, 14, |_| {});
        label(stream.user_data(5 | (1 << 12)), 0, "once");
        dispatch(stream, 5000, 6, |_| {});
        dispatch(stream, 6000, 7, |_| {});
    });
    let submit = longs(&[3 << 32, 0, 0, 0, 0, FIRST_TICK + 10, FIRST_TICK + 400]);
    let file = save(
        file.chunk(5, &[1, 24, 1, 56], &[vec![0; 24], submit].concat()),
        &tree,
    );
    let pipeline = "pipeline 0000000000000abc";
    let names = json!([
        pipeline,
        "vkCmdCopyBuffer (RADV internal)",
        "blur <x>",
        "frame",
        "once",
        pipeline
    ]);
    assert_eq!(
        column(&ask(&format!("trace dispatches {file} --run 7")), "kernel"),
        names
    );
    assert_eq!(
        column(&ask(&format!("trace waves {file}")), "kernel"),
        names
    );
    let (first, scope) = (
        &ask(&format!("export {file}"))[0],
        &ask(&format!("export {file} --table scopes"))[0],
    );
    assert_eq!(
        json!([
            first["start_ns"],
            first["duration_ns"],
            scope["name"],
            scope["start_ns"]
        ]),
        json!([7_000_500, 100, "command buffer 3", 7_000_100])
    );
    assert!(run(&["diff", "--kernels", &file, &file]).status.success());
}

#[test]
fn the_report_says_which_mask_it_found() {
    type Body = fn(&mut Encoder);
    let masks: [(Body, &str); 3] = [
        (
            |stream| {
                _ = stream
                    .issue(Place::default(), Category::Valu)
                    .at(1013)
                    .execute()
            },
            "RADV's default mask",
        ),
        (
            |stream| _ = stream.issue(Place::default(), Category::Valu),
            "rocprofv3's mask",
        ),
        (|_| {}, "wave lifetimes only"),
    ];
    for (body, mask) in masks {
        let tree = Tree::new();
        let file = save(
            Rgp::default().stream(0, &[], |stream| dispatch(stream, 1000, 6, body)),
            &tree,
        );
        assert!(
            text(&run(&["report", &file]).stdout).contains(mask),
            "{mask}"
        );
        assert_eq!(
            ask(&format!("trace occupancy {file}"))[0]["mean_cycles"],
            200
        );
    }
}

#[test]
fn a_stream_whose_clocks_cannot_be_true_is_rejected_and_the_rest_is_kept() {
    let faults = [
        (&[(31_000, 1400)][..], "runs backwards at cycle 31000"),
        (&[(5_000_000, 2000)], "times its median rate"),
        (&[(30_100, 90_000)], "nearly stops"),
        (&[], "waves far outside the cycles 0 to 30000"),
    ];
    for (readings, reason) in faults {
        let (tree, mut file) = (Tree::new(), Rgp::default());
        file.stream(0, &[], |stream| dispatch(stream, 1000, 6, |_| {}));
        let mut stream = Encoder::new(Generation::Gfx12);
        for &(cycle, tick) in [(0, 0), (10_000, 500), (20_000, 1000), (30_000, 1500)]
            .iter()
            .chain(readings)
        {
            stream.at(cycle).realtime(FIRST_TICK + tick);
        }
        dispatch(
            &mut stream,
            if readings.is_empty() { 1 << 30 } else { 0 },
            6,
            |_| {},
        );
        let start = file.chunk(1, &[1, 0, 0, 0], &[]).0.len() + 24;
        file.chunk(
            2,
            &[start as u32, stream.finish().len() as u32],
            &stream.finish(),
        );
        // Two samples of one raw counter.
        let record = [3, 0, 9, 36, 2].map(u32::to_le_bytes).concat();
        file.chunk(
            8,
            &[0, 40, 2, 1, 20, 4096],
            &[
                longs(&[FIRST_TICK, FIRST_TICK + 200]),
                record,
                vec![5, 0, 0, 1],
            ]
            .concat(),
        );
        let file = save(&file, &tree);
        assert!(
            said(&format!("trace waves {file}")).contains(reason),
            "{reason}"
        );
        assert_eq!(
            column(&ask(&format!("trace waves {file}")), "se"),
            json!([0])
        );
        let counter = &ask(&format!("trace counters {file}"))[0];
        assert_eq!(
            json!([counter["name"], counter["sum"]]),
            json!(["BLOCK3_EVENT9", 261])
        );
        tree.write("a.att", stream.finish());
        assert_eq!(
            said(&format!("trace waves {}", tree.at("a.att"))).contains("is rejected"),
            reason != "nearly stops"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_cut_or_corrupt_file_gives_a_part_or_an_error() {
    let (corpus, tree, mut random) = (Corpus::open(), Tree::new(), fastrand::Rng::with_seed(8));
    let whole = std::fs::read(
        corpus.path("traces/rgp_repacked/gfx1151_tinygrad_elementwise_run1.nocode.rgp"),
    )
    .unwrap();
    let (file, mut partial) = (tree.at("a.rgp"), 0);
    for round in 0..300 {
        let mut bytes = whole[..if round < 100 {
            whole.len() * round / 100
        } else {
            whole.len()
        }]
            .to_vec();
        (100..round).step_by(8).for_each(|_| {
            bytes[random.usize(..whole.len())] = [0, 0xff, random.u8(..)][random.usize(..3)]
        });
        tree.write("a.rgp", bytes);
        let output = common::command(&["report", &file])
            .env("GPMU_OBJDUMP", "/nonexistent")
            .output_in_time()
            .unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 1))
                && (round >= 100 || text(&output.stderr).contains("a.rgp")),
            "{round}: {output:?}"
        );
        partial += usize::from(round < 100 && output.status.success());
    }
    assert!(partial > 40);
    tree.write("a.rgp", b"AMD_RDF \x03\0\0\0");
    assert!(said(&format!("report {file}")).contains("RDF container"));
}
