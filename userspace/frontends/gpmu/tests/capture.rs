//! Capturing thread traces through stand-ins for RADV and rocprofv3, and the flight recorder.
//!
//! `vulkan` has the tests with the real RADV. Its stand-in here shows the variables that it gets,
//! and the failures that only a GPU has.

mod common;

use std::process::{Child, Command};

use common::stand_ins::{RADV, rocprofv3};
use common::triggers::{count_rgp_files, start_armed};
use common::{
    GPMU, Tree, assert_contains, column, command, corpus_file, eventually, exit_code_of, integer,
    rows, rows_where, run_ok, send_signal, stderr, stderr_of, stdout, wait_until, wait_until_ended,
    words,
};
use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::Signal;
use serde_json::json;

/// The file that the stand-in for RADV saves as each capture.
const RGP_FILE: &str = "traces/rgp_repacked/gfx1201_tinygrad_reduce_run1.nocode.rgp";

/// Returns a `gpmu record` into the tree's `out`, which uses the tree's `rocprofv3`.
fn record_command(tree: &Tree, options: &str) -> Command {
    let line = format!("record -o {} {options}", tree.at("out"));
    let mut record = command(&words(&line));
    record.env("GPMU_ROCPROFV3", tree.at("rocprofv3"));
    record
}

#[test]
#[ignore = "needs the corpus"]
fn vulkan_sets_mesas_variables_and_gathers_a_capture_of_each_submit() {
    let tree = Tree::new();
    let radv = tree.script("radv", RADV);
    let out = tree.at("out");
    let line = format!(
        "record --vulkan --no-instructions --buffer 64 --max-captures 2 -o {out} {radv} {} 3",
        corpus_file(RGP_FILE)
    );
    let mut arguments = words(&line);
    // No shell may expand the program's arguments.
    arguments.push("$(x); `y`");

    let output = run_ok(&arguments);

    assert_contains(stderr(&output), "1 more captures were deleted");
    assert_eq!(
        tree.read("radv.variables"),
        "MESA_VK_TRACE=rgp\n\
         MESA_VK_TRACE_PER_SUBMIT=true\n\
         RADV_CACHE_COUNTERS_BUFFER_SIZE=67108864\n\
         RADV_THREAD_TRACE_BUFFER_SIZE=67108864\n\
         RADV_THREAD_TRACE_INSTRUCTION_TIMING=false\n"
    );
    assert_eq!(tree.read("radv.argument"), "$(x); `y`\n");
    let runs = rows(&["trace", "runs", &out]);
    assert_eq!(column(&runs, "run"), json!([1, 2]));
    // Nothing is left where RADV saved it.
    assert_eq!(count_rgp_files(tree.root()), 0);

    // A second recording into the same folder is refused.
    assert_contains(stderr_of(&line), "is not empty");
}

#[test]
fn thread_trace_runs_the_program_under_rocprofv3_or_attaches_it_on_a_trigger() {
    let tree = Tree::new();
    rocprofv3(&tree);
    let options = "--thread-trace -f --kernel gemm.* --activity --spm tcp_hit --cu 2 -- echo $(x)";

    let output = record_command(&tree, options).output_in_time().unwrap();

    assert_eq!(stdout(&output), "$(x)\n");
    let expected = format!(
        "--att --kernel-include-regex=gemm.* --att-target-cu 2 --att-activity 8 \
         --spm-beta-enabled --spm TCP_HIT SQ_CYCLES --output-format json -d {} -- echo $(x) ",
        tree.at("out")
    );
    assert_eq!(
        tree.read("rocprofv3.arguments").replace('\n', " "),
        expected
    );

    // With -f, the next capture may go into the same folder.
    check_that_a_trigger_attaches_rocprofv3(&tree);
}

#[test]
fn thread_trace_has_flags_for_perfmons_engines_and_calls() {
    let tree = Tree::new();
    rocprofv3(&tree);
    let options = "--thread-trace --engine-mask 0xf --calls 2,5-7 \
        --perfmon sq_lds_bank_conflict:2,sq_insts_lds --perfmon-interval 3 --perfmon-target-only \
        --spm tcc_hit --spm-interval 4096 -- true";

    record_command(&tree, options).output_in_time().unwrap();

    let arguments = tree.read("rocprofv3.arguments");
    for expected in [
        "--att-shader-engine-mask\n0xf\n",
        "--kernel-iteration-range=[2-2],[5-7]\n",
        "--att-perfcounter-ctrl\n3\n",
        "--att-perfcounters\nSQ_LDS_BANK_CONFLICT:2 SQ_INSTS_LDS\n",
        "--att-perfcounter-target-only\n1\n",
        "--spm-sample-interval-unit\nsclk_cycles\n--spm-sample-interval\n4096\n",
    ] {
        assert_contains(&arguments, expected);
    }
    for wrong in ["--calls 0", "--calls 7-5", "--engine-mask 0"] {
        let line = format!("record --thread-trace {wrong} -- true");
        assert_eq!(exit_code_of(&line), Some(2), "{wrong}");
    }
}

fn check_that_a_trigger_attaches_rocprofv3(tree: &Tree) {
    let script = r#"echo "$$ $ROCP_TOOL_ATTACH" >"$0.pid"; exec sleep 600"#;
    let server = tree.script("server", script);
    let options = format!("--thread-trace -f --on-trigger --window 1.5s {server}");
    let (mut gpmu, _) = start_armed(record_command(tree, &options));

    send_signal(&gpmu, Signal::SIGUSR1);

    let pid = eventually("a program with ROCP_TOOL_ATTACH=1", || {
        let noted = tree.read("server.pid");
        noted.strip_suffix(" 1\n").map(String::from)
    });
    let arguments = eventually("rocprofv3 to attach", || {
        let arguments = tree.read("rocprofv3.arguments");
        arguments.starts_with("--attach").then_some(arguments)
    });
    let expected = format!("--attach\n{pid}\n--attach-duration-msec\n1500\n--att\n");
    assert!(arguments.starts_with(&expected), "{arguments}");

    send_signal(&gpmu, Signal::SIGTERM);
    let status = gpmu.wait_in_time().unwrap();
    assert_eq!(status.code(), Some(128 + Signal::SIGTERM as i32));
}

#[test]
fn a_rocprofv3_that_is_too_old_is_refused_with_the_release_that_is_needed() {
    let cases = [
        (
            "6.4",
            "",
            "--thread-trace needs the rocprofv3 of ROCm 7.0 or later",
        ),
        ("7.0", "--on-trigger", "ROCm 7.1 or later"),
        (
            "7.2",
            "--activity --perfmon-target-only",
            "ROCm 7.13 or later",
        ),
        (
            "7.0",
            "--on-trigger --spm tcc_hit",
            "--spm needs the rocprofv3 of ROCm 7.14",
        ),
        ("7.13", "--spm tcc_hit", "is that of ROCm 7.13"),
    ];
    for (release, options, message) in cases {
        let tree = Tree::new();
        rocprofv3(&tree);
        tree.write("rocprofv3.release", release);
        let options = format!("--thread-trace {options} -- touch {}", tree.at("ran"));

        let output = record_command(&tree, &options).output_in_time().unwrap();

        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_contains(stderr(&output), message);
        assert!(!tree.has("ran") && !tree.has("out"), "{options}");
    }
}

/// A capture on triggers, whose messages go to the file `messages`.
struct Triggered<'a> {
    tree: &'a Tree,
    gpmu: Child,
}

impl<'a> Triggered<'a> {
    fn start(tree: &'a Tree, options: &str) -> Self {
        rocprofv3(tree);
        let options = format!("--thread-trace --on-trigger --window 0.1 {options} sleep 600");
        let messages = std::fs::File::create(tree.place("messages")).unwrap();
        let gpmu = record_command(tree, &options)
            .stderr(messages)
            .spawn()
            .unwrap();
        wait_until("the start", || tree.read("messages").contains("kill -USR1"));
        Self { tree, gpmu }
    }

    /// Triggers, and waits until gpmu has said `answer` once more.
    fn trigger(&self, answer: &str) {
        let count = || self.tree.read("messages").matches(answer).count();
        let before = count();
        send_signal(&self.gpmu, Signal::SIGUSR1);
        wait_until(answer, || count() > before);
    }

    /// Returns all that gpmu has said.
    fn stop(mut self) -> String {
        send_signal(&self.gpmu, Signal::SIGTERM);
        self.gpmu.wait_in_time().unwrap();
        self.tree.read("messages")
    }
}

/// Waits until the stand-in for rocprofv3 has written the traces of so many attachments, and ended.
fn wait_for_windows(tree: &Tree, count: usize) {
    wait_until("the end of the window", || {
        let files = tree
            .path()
            .join("out/node1")
            .read_dir()
            .into_iter()
            .flatten();
        let names = files
            .flatten()
            .map(|file| file.file_name().into_string().unwrap());
        let pids = Vec::from_iter(
            names.filter_map(|name| name.strip_suffix("_results.json").map(String::from)),
        );
        for pid in &pids {
            wait_until_ended(pid);
        }
        pids.len() == count
    });
}

#[test]
fn a_second_trigger_is_refused_unless_later_calls_were_chosen() {
    for (options, second_answer) in [("", "has seen those"), ("--calls 1-50", "attaches for")] {
        let tree = Tree::new();
        let capture = Triggered::start(&tree, options);

        capture.trigger("attaches for");
        wait_for_windows(&tree, 1);
        capture.trigger(second_answer);

        let messages = capture.stop();
        assert_eq!(
            messages.contains("only the first call of each kernel is traced"),
            options.is_empty()
        );
        assert_contains(tree.read("rocprofv3.arguments"), "--attach-sync-output");
    }
}

#[test]
fn an_attach_that_fails_is_reported_at_once_and_may_be_tried_again() {
    let tree = Tree::new();
    tree.write("rocprofv3.release", "7.2");
    tree.write("rocprofv3.cannot-attach", "");
    let capture = Triggered::start(&tree, "");

    capture.trigger("ptrace_scope");
    std::fs::remove_file(tree.place("rocprofv3.cannot-attach")).unwrap();
    capture.trigger("attaches for");

    let messages = capture.stop();
    assert_contains(&messages, "only after ROCm 10.0, and this is ROCm 7.2");
    assert_contains(&messages, "has 1 captures");
}

#[test]
fn an_empty_capture_fails_with_its_cause_and_leaves_no_folder() {
    let tree = Tree::new();
    rocprofv3(&tree);
    let overflowing = tree.script(
        "overflowing",
        "echo 'radv: Failed to capture RGP for this submit because the buffer is too small' >&2",
    );
    let check = |options: &str, cause: &str| {
        let output = record_command(&tree, options).output_in_time().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_contains(stderr(&output), cause);
        assert!(!tree.has("out"), "{options}");
    };

    check("--vulkan true", "did not use RADV");
    check(&format!("--vulkan {overflowing}"), "raise it with --buffer");
    check(
        "--thread-trace --kernel nothing true",
        "no kernel matched --kernel",
    );
}

#[test]
fn the_flight_recorder_writes_what_came_just_before_a_throttle_or_a_signal() {
    let tree = Tree::new();
    // The ring has wrapped round more than once when the GPU overheats.
    let script = format!("sleep 2.5; {GPMU} sim fault overheat --ms 600000; exec sleep 600");
    let program = tree.script("program", &script);
    let ring = tree.at("ring.gpmu");
    let line = format!("--sim gfx1201 record --ring 1s -o {ring} {program}");

    let (mut gpmu, _) = start_armed(command(&words(&line)));
    wait_until("the file of the throttle", || tree.has("ring-1.gpmu"));
    send_signal(&gpmu, Signal::SIGUSR1);
    wait_until("the file of the signal", || tree.has("ring-2.gpmu"));
    send_signal(&gpmu, Signal::SIGTERM);
    gpmu.wait_in_time().unwrap();

    assert!(tree.has("ring.gpmu"));
    assert!(!tree.has("ring-3.gpmu"));

    // The first file shows the throttle begin, and spans no more than the ring's one second.
    let samples = rows(&["export", &tree.at("ring-1.gpmu"), "--table", "samples"]);
    let throttled = rows_where(&samples, "name", "throttled_thermal");
    assert_eq!(throttled.first().unwrap()["value"], 0, "{throttled:?}");
    assert_eq!(throttled.last().unwrap()["value"], 1, "{throttled:?}");
    let polls = rows_where(&samples, "name", "grbm_count");
    let ends_ns: Vec<u64> = polls.iter().map(|poll| integer(&poll["end_ns"])).collect();
    let span_ns = ends_ns.iter().max().unwrap() - ends_ns.iter().min().unwrap();
    assert!((1..=1_000_000_000).contains(&span_ns), "{span_ns}");
}

#[test]
fn a_trigger_on_an_unknown_quantity_is_wrong_usage() {
    assert_eq!(exit_code_of("record --ring 1s --when watts>3"), Some(2));
}
