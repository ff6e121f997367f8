//! `.rgp` files. Some are from Mesa's writer, with real streams in them. The others are synthetic,
//! and have what those lack.

mod common;

use common::{
    Tree, assert_contains, column, command, corpus_file, integer, parse_rows, rows, rows_of,
    rows_where, run, run_json, run_ok, stderr, stderr_of, stdout, string,
};
use fastrand::Rng;
use gpmu_corpus::Corpus;
use gpmu_corpus::wait::RunInTime;
use gpmu_sim::trace::rgp::{FIRST_TICK, Rgp, dispatch, label, longs};
use gpmu_sqtt::{Category, Encoder, Generation, Place};
use serde_json::{Value, json};

// The types of chunks.
const STREAM_HEADER_CHUNK: u32 = 1;
const STREAM_CHUNK: u32 = 2;
const QUEUE_EVENTS_CHUNK: u32 = 5;
const SPM_CHUNK: u32 = 8;
const LOADS_CHUNK: u32 = 10;

// The numbers of Vulkan's commands in RADV's markers.
const DISPATCH: u32 = 6;
const DISPATCH_INDIRECT: u32 = 7;
const COPY_BUFFER: u32 = 8;
const FILL_BUFFER: u32 = 14;

// The kinds of debug labels, and the whole marker that pops one.
const LABEL_ONE_COMMAND: u32 = 0;
const LABEL_PUSH: u32 = 2;
const POP_LABEL_MARKER: u32 = 5 | (1 << 12);

/// Asserts that `gpmu trace COMMAND` gives the same columns for a file as for its raw capture.
fn assert_same_columns(command: &str, columns: &[&str], file: &str, raw: &str) {
    let from_file = rows_of(&format!("trace {command} {file}"));
    let from_raw = rows_of(&format!("trace {command} {raw}"));
    assert!(!from_file.is_empty(), "{file}");
    for name in columns {
        assert_eq!(
            column(&from_file, name),
            column(&from_raw, name),
            "{file}: {name}"
        );
    }
}

/// Checks a file against the capture that its stream was taken from.
fn check_stream(file: &str, expected: &Value) {
    let origin = string(&expected["same_results_as"]);
    let (capture, run) = origin.split_once("/expected/run_").unwrap();
    let raw = format!("{} --run {run}", corpus_file(&format!("traces/{capture}")));

    let wave_columns = ["se", "simd", "slot", "begin", "end", "instructions"];
    assert_same_columns("waves", &wave_columns, file, &raw);
    let event_columns = ["time", "duration", "stall", "category"];
    assert_same_columns("events", &event_columns, file, &raw);
    if file.contains(".nocode") {
        assert_contains(
            stderr_of(&format!("trace stats {file}")),
            "the code is missing",
        );
    } else {
        let instruction_columns = ["hits", "latency", "stall", "idle", "class"];
        assert_same_columns("stats", &instruction_columns, file, &raw);
    }
}

/// Checks a file's streaming counters against the made-up ones that Mesa's writer was given.
fn check_counters(file: &str, given: &Value) {
    let samples = rows_of(&format!("trace counters --samples {file}"));
    let series = |name| column(&rows_where(&samples, "name", name), "value");
    assert_eq!(series("L2 cache hit"), given["counter"]["L2 cache hit"]);
    assert_eq!(
        series("L2 cache hit: Misses"),
        given["components"]["Misses"]
    );

    let definition = "all := L2_cache_hit_Hits + L2_cache_hit_Misses";
    let derived = rows(&["trace", "counters", file, "-e", definition]);
    assert_eq!(derived[0]["mean"], 100);
}

fn check_kernel(file: &str) {
    let kernel = &rows(&["kernels", file])[0];
    assert!(string(&kernel["name"]).starts_with("pipeline "), "{kernel}");
    assert!(integer(&kernel["total_ns"]) > 0, "{kernel}");

    // Mesa's writer was given no register counts.
    let occupancy = &rows(&["occupancy", file])[0];
    assert_eq!(occupancy["name"], kernel["name"]);
    assert_eq!(occupancy["waves_per_simd"], Value::Null);
}

#[test]
#[ignore = "needs the corpus"]
fn mesas_files_give_what_their_raw_captures_do() {
    let corpus = Corpus::open();
    let mut compared = 0;
    for path in corpus.traces("rgp_repacked") {
        let file = path.to_str().unwrap();
        let Some(stem) = file.strip_suffix(".rgp") else {
            continue;
        };
        let expected = corpus.json(format!("{}.expected.json", stem.replace(".nocode", "")));

        check_stream(file, &expected);
        check_counters(file, &expected["made_up_spm"]);
        check_kernel(file);
        compared += 1;
    }
    assert!(compared >= 3);
}

fn read_repacked(name: &str) -> Vec<u8> {
    std::fs::read(corpus_file(&format!("traces/rgp_repacked/{name}"))).unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn occupancy_comes_from_the_pipelines_registers_and_the_traced_workgroup() {
    // The metadata is MessagePack, where a small number is the one byte after its key.
    const KEY: &[u8] = b".vgpr_count";
    let mut bytes = read_repacked("gfx1201_tinygrad_reduce_run1.nocode.rgp");
    let key_offset = bytes.windows(KEY.len()).position(|window| window == KEY);
    bytes[key_offset.unwrap() + KEY.len()] = 120;
    let tree = Tree::new();
    tree.write("a.rgp", bytes);

    let kernel = &rows(&["occupancy", &tree.at("a.rgp")])[0];

    assert_eq!(kernel["vgpr"], 120);
    assert_eq!(kernel["workgroup"], 16);
    // A SIMD of gfx12 has 1,536 registers.
    assert_eq!(kernel["waves_per_simd"], 12);
    assert_eq!(kernel["limiter"], "registers");
}

/// Saves a file under the name that RADV gives to submit 7, and returns its path.
fn save(file: &Rgp, tree: &Tree) -> String {
    tree.write("a_submit7.rgp", &file.0);
    tree.at("a_submit7.rgp")
}

fn no_instructions(_: &mut Encoder) {}

fn write_labelled_commands(stream: &mut Encoder) {
    dispatch(stream, 1000, DISPATCH, no_instructions);
    dispatch(stream, 2000, COPY_BUFFER, no_instructions);
    label(stream, LABEL_PUSH, "frame");
    label(stream, LABEL_PUSH, "blur <x>");
    dispatch(stream, 3000, DISPATCH, no_instructions);
    stream.user_data(POP_LABEL_MARKER);
    dispatch(stream, 4000, FILL_BUFFER, no_instructions);
    stream.user_data(POP_LABEL_MARKER);
    label(stream, LABEL_ONE_COMMAND, "once");
    dispatch(stream, 5000, DISPATCH, no_instructions);
    dispatch(stream, 6000, DISPATCH_INDIRECT, no_instructions);
}

/// Adds one queue, on which command buffer 3 ran from tick 10 to tick 400.
fn add_submit(file: &mut Rgp) {
    let queue = vec![0; 24];
    let submit = longs(&[3 << 32, 0, 0, 0, 0, FIRST_TICK + 10, FIRST_TICK + 400]);
    // The fields are the length and the size of each table.
    let fields = [1, queue.len() as u32, 1, submit.len() as u32];
    file.chunk(QUEUE_EVENTS_CHUNK, &fields, &[queue, submit].concat());
}

#[test]
fn a_kernel_is_named_after_its_label_or_its_command_or_its_pipelines_hash() {
    let mut file = Rgp::default();
    file.stream(0, &[], write_labelled_commands);
    add_submit(&mut file);
    let tree = Tree::new();
    let path = save(&file, &tree);

    let dispatches = rows(&["trace", "dispatches", &path, "--run", "7"]);
    let waves = rows(&["trace", "waves", &path]);
    let first_dispatch = &rows(&["export", &path])[0];
    let scope = &rows(&["export", &path, "--table", "scopes"])[0];

    let pipeline = "pipeline 0000000000000abc";
    let copy = "vkCmdCopyBuffer (RADV internal)";
    let names = json!([pipeline, copy, "blur <x>", "frame", "once", pipeline]);
    assert_eq!(column(&dispatches, "kernel"), names);
    assert_eq!(column(&waves, "kernel"), names);
    // The file starts at 7 ms on the CPU's clock. A cycle takes 0.5 ns, and a tick 10 ns.
    assert_eq!(first_dispatch["start_ns"], 7_000_500);
    assert_eq!(first_dispatch["duration_ns"], 100);
    assert_eq!(scope["name"], "command buffer 3");
    assert_eq!(scope["start_ns"], 7_000_100);
    run_ok(&["diff", "--kernels", &path, &path]);
}

/// Checks what the report says of the token mask, for one wave that has these tokens.
#[test]
#[ignore = "needs the corpus"]
fn a_pipelines_own_name_comes_before_a_label_and_one_by_hash_after_it() {
    let real = corpus_file("vulkan/mesa26.1.6_gfx1201.rgp");
    let unnamed = gpmu_profile::open(real.as_ref()).unwrap();
    // RADV's API hash is the first half of its internal one.
    let [hash, high] = unnamed.code[0].pipeline_hash.unwrap();
    // The shader is loaded again, at the address to which the test's dispatches go.
    let load = longs(&[0, 0x8000_1000_0000, hash, high, 0]);
    let long_name = "é".repeat(40);

    for (name, expected) in [
        ("blur", ["blur", "blur"]),
        ("main#0123abcd", ["main#0123abcd", "frame"]),
        (&long_name, [&long_name[..62]; 2]),
    ] {
        let mut file = Rgp(std::fs::read(&real).unwrap());
        file.chunk(LOADS_CHUNK, &[0, 0, load.len() as u32, 1], &load);
        file.stream(4, &[], |stream| {
            dispatch(stream, 1000, DISPATCH, no_instructions);
            label(stream, LABEL_PUSH, "frame");
            dispatch(stream, 2000, DISPATCH, no_instructions);
        });
        let tree = Tree::new();
        let path = save(&file, &tree);

        gpmu_profile::name_rgp_pipelines(path.as_ref(), &[(hash, name.into())].into()).unwrap();

        let dispatches = rows(&["trace", "dispatches", &path]);
        assert_eq!(column(&dispatches, "kernel"), json!(expected));
    }
}

fn check_token_mask(expected: &str, write_tokens: impl FnOnce(&mut Encoder)) {
    let mut file = Rgp::default();
    file.stream(0, &[], |stream| {
        dispatch(stream, 1000, DISPATCH, write_tokens)
    });
    let tree = Tree::new();
    let path = save(&file, &tree);

    let report = stdout(&run(&["report", &path, "--full"]));
    assert_contains(
        Vec::from_iter(report.split_whitespace()).join(" "),
        expected,
    );
    assert_eq!(rows(&["trace", "occupancy", &path])[0]["mean_cycles"], 200);
}

#[test]
fn the_report_says_which_token_mask_it_found() {
    check_token_mask("RADV's default mask", |stream| {
        stream.issue(Place::default(), Category::Valu);
        stream.at(1013).execute();
    });
    check_token_mask("rocprofv3's mask", |stream| {
        stream.issue(Place::default(), Category::Valu);
    });
    check_token_mask("wave lifetimes only", no_instructions);
}

/// A way in which the clocks of a stream cannot be true.
struct ClockFault {
    /// A reading of the realtime clock after the good ones, as a cycle and a tick.
    last_reading: Option<(u64, u64)>,
    dispatch_cycle: u64,
    reason: &'static str,
    /// Whether the stream is also rejected as an `.att` file, with nothing to compare it with.
    is_rejected_alone: bool,
}

const CLOCK_FAULTS: [ClockFault; 4] = [
    ClockFault {
        last_reading: Some((31_000, 1400)),
        dispatch_cycle: 0,
        reason: "runs backwards at cycle 31000",
        is_rejected_alone: true,
    },
    ClockFault {
        last_reading: Some((5_000_000, 2000)),
        dispatch_cycle: 0,
        reason: "times its median rate",
        is_rejected_alone: true,
    },
    ClockFault {
        last_reading: Some((30_100, 90_000)),
        dispatch_cycle: 0,
        reason: "nearly stops",
        is_rejected_alone: false,
    },
    ClockFault {
        last_reading: None,
        dispatch_cycle: 1 << 30,
        reason: "waves far outside the cycles 0 to 30000",
        is_rejected_alone: true,
    },
];

fn stream_with(fault: &ClockFault) -> Vec<u8> {
    let mut readings = vec![(0, 0), (10_000, 500), (20_000, 1000), (30_000, 1500)];
    readings.extend(fault.last_reading);
    let mut stream = Encoder::new(Generation::Gfx12);
    for (cycle, tick) in readings {
        stream.at(cycle).realtime(FIRST_TICK + tick);
    }
    dispatch(&mut stream, fault.dispatch_cycle, DISPATCH, no_instructions);
    stream.finish()
}

/// Adds the stream of a shader engine, exactly as it is.
fn add_stream(file: &mut Rgp, se: u32, stream: &[u8]) {
    file.chunk(STREAM_HEADER_CHUNK, &[se, 0, 0, 0], &[]);
    // The tokens follow the chunk's header of 16 bytes, and its two fields.
    let offset = file.0.len() + 16 + 8;
    file.chunk(STREAM_CHUNK, &[offset as u32, stream.len() as u32], stream);
}

/// Adds a streaming counter, event 9 of block 3, whose two samples are 5 and 256.
fn add_raw_counter(file: &mut Rgp) {
    let times = longs(&[FIRST_TICK, FIRST_TICK + 200]);
    // The record has the block, the instance, the event, the offset of the samples and their size.
    let record = [3, 0, 9, 36, 2].map(u32::to_le_bytes).concat();
    let samples = [5, 256].map(u16::to_le_bytes).concat();
    // The fields are the flags, the size of the header, the numbers of samples and of counters,
    // the size of a record and the sampling interval.
    let fields = [0, 40, 2, 1, 20, 4096];
    file.chunk(SPM_CHUNK, &fields, &[times, record, samples].concat());
}

#[test]
fn a_stream_whose_clocks_cannot_be_true_is_rejected_and_the_rest_is_kept() {
    for fault in &CLOCK_FAULTS {
        let faulty_stream = stream_with(fault);
        let mut file = Rgp::default();
        file.stream(0, &[], |stream| {
            dispatch(stream, 1000, DISPATCH, no_instructions)
        });
        add_stream(&mut file, 1, &faulty_stream);
        add_raw_counter(&mut file);
        let tree = Tree::new();
        let path = save(&file, &tree);

        let waves = run_json(&["trace", "waves", &path]);
        let counter = &rows(&["trace", "counters", &path])[0];
        tree.write("a.att", faulty_stream);
        let alone = run(&["trace", "waves", &tree.at("a.att")]);

        assert_contains(stderr(&waves), fault.reason);
        assert_eq!(column(&parse_rows(&waves), "se"), json!([0]));
        assert_eq!(counter["name"], "BLOCK3_EVENT9");
        assert_eq!(counter["sum"], 5 + 256);
        let is_rejected = stderr(&alone).contains("is rejected");
        assert_eq!(is_rejected, fault.is_rejected_alone, "{}", fault.reason);
    }
}

/// Runs `gpmu report` on a damaged file, which must give a result or an error, and never a crash.
fn report_on_damaged(bytes: &[u8], what: &str) -> std::process::Output {
    let tree = Tree::new();
    tree.write("a.rgp", bytes);
    let output = command(&["report", &tree.at("a.rgp")])
        .env("GPMU_OBJDUMP", "/nonexistent")
        .output_in_time()
        .unwrap();
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{what}: {output:?}"
    );
    output
}

const FILE_TO_DAMAGE: &str = "gfx1151_tinygrad_elementwise_run1.nocode.rgp";

#[test]
#[ignore = "needs the corpus"]
fn a_truncated_file_is_named_and_often_gives_a_partial_result() {
    let whole = read_repacked(FILE_TO_DAMAGE);
    let mut partial_results = 0;
    for percent in 0..100 {
        let truncated = &whole[..whole.len() * percent / 100];

        let output = report_on_damaged(truncated, &format!("{percent}%"));

        assert_contains(stderr(&output), "a.rgp");
        if output.status.success() {
            partial_results += 1;
        }
    }
    assert!(partial_results > 40, "{partial_results}");
}

#[test]
#[ignore = "needs the corpus"]
fn a_corrupt_file_gives_a_result_or_an_error() {
    let whole = read_repacked(FILE_TO_DAMAGE);
    let mut random = Rng::with_seed(8);
    for round in 0..200_usize {
        // Every eighth round corrupts one more byte.
        let mut bytes = whole.clone();
        for _ in 0..round.div_ceil(8) {
            let values = [0, 0xff, random.u8(..)];
            let value = values[random.usize(..values.len())];
            bytes[random.usize(..whole.len())] = value;
        }

        report_on_damaged(&bytes, &format!("round {round}"));
    }
}

#[test]
fn a_file_of_amds_own_driver_is_recognised_as_an_rdf_container() {
    let output = report_on_damaged(b"AMD_RDF \x03\0\0\0", "RDF");

    assert_contains(stderr(&output), "RDF container");
}
