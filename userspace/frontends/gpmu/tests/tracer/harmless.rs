//! Whatever happens to the tracer or the recorder, the program runs on, and the user is told.

use std::fs::File;
use std::process::{Child, Output};

use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::{Tree, assert_contains, other, rows, send_signal, stderr, stdout, wait_until};
use crate::program::{
    RECORDING, WORK, WORK_STATUS, by_name, count, gpmu_in, problems, record, run_alone,
};

const NS_PER_SECOND: u64 = 1_000_000_000;
/// The program has run for more than two seconds after this many ticks.
const TICKS_BEFORE_KILL: usize = 200;

/// Returns what has gone to stderr, but for the messages of gpmu.
fn programs_stderr(output: &Output) -> Vec<String> {
    let lines = stderr(output);
    let lines = lines.lines().filter(|line| !line.starts_with("gpmu: "));
    lines.map(String::from).collect()
}

#[test]
#[ignore = "needs hipcc"]
fn the_programs_status_and_output_are_as_without_the_tracer() {
    let tree = Tree::new();
    let alone = run_alone(&tree, WORK);
    assert_eq!(alone.status.code(), WORK_STATUS);
    assert_contains(stdout(&alone), "child 3\nchild 4\ndepth 0\ndepth -1\n");

    for mode in ["trace", "counters"] {
        let traced = record(&tree, &format!("--sim gfx942 -f --mode {mode}"), WORK);

        assert_eq!(traced.status.code(), WORK_STATUS);
        assert_eq!(stdout(&traced), stdout(&alone));
        assert_eq!(programs_stderr(&traced), programs_stderr(&alone));
    }
}

/// A program that launches a kernel every 10 ms, and prints to the file `ticks`.
struct Ticking<'a> {
    tree: &'a Tree,
    gpmu: Child,
}

impl<'a> Ticking<'a> {
    /// Starts a command line of gpmu that ends in a shell, and waits until it has run for a while.
    fn start(tree: &'a Tree, line: &str, script: &str) -> Self {
        let mut gpmu = gpmu_in(tree, line);
        gpmu.args(["sh", "-c", script]);
        gpmu.stdout(File::create(tree.place("ticks")).unwrap());
        gpmu.stderr(File::create(tree.place("messages")).unwrap());
        let ticking = Self {
            tree,
            gpmu: gpmu.spawn().unwrap(),
        };
        ticking.wait_for_ticks(TICKS_BEFORE_KILL);
        ticking
    }

    /// Returns the time at which each kernel had ended.
    fn ticks_ns(&self) -> Vec<u64> {
        let output = self.tree.read("ticks");
        let ticks = output.lines().filter(|line| line.starts_with("tick "));
        Vec::from_iter(ticks.filter_map(|line| line.rsplit(' ').next()?.parse().ok()))
    }

    fn wait_for_ticks(&self, more: usize) {
        let wanted = self.ticks_ns().len() + more;
        wait_until("more ticks", || self.ticks_ns().len() >= wanted);
    }

    /// Kills the process whose id the output has after a word.
    fn kill(&self, word: &str) {
        let output = self.tree.read("ticks");
        let pid = output
            .lines()
            .find_map(|line| line.strip_prefix(word))
            .unwrap();
        kill(Pid::from_raw(pid.trim().parse().unwrap()), Signal::SIGKILL).unwrap();
    }

    /// Checks that the recording has every kernel that had ended a second before the last of these,
    /// once and in its scope, and has their code.
    fn check_recording(&self, ticks_ns: &[u64]) {
        let limit_ns = ticks_ns.last().unwrap() - NS_PER_SECOND;
        let wanted = ticks_ns.iter().filter(|&&ns| ns < limit_ns).count() as u64;
        let recording = self.tree.at(RECORDING);
        let calls = by_name(&recording, "kernel", "calls")["empty"];
        assert!(wanted > 0 && calls >= wanted, "{calls} of {wanted}");
        assert_eq!(
            count(&recording, "SELECT max(number) FROM dispatches"),
            calls
        );
        assert!(by_name(&recording, "scope", "kernel_calls")["tick"] >= wanted);
        let wrong = "SELECT count(*) FROM kernels WHERE duration_ns NOT BETWEEN 4980 AND 5020";
        assert_eq!(count(&recording, wrong), 0);
        assert_eq!(rows(&["occupancy", &recording])[0]["waves_per_simd"], 8);
        assert_contains(&rows(&["isa", &recording, "-k", "empty"])[0], "s_endpgm");
    }
}

#[test]
#[ignore = "needs hipcc and clang-22"]
fn a_program_that_is_killed_loses_less_than_a_second() {
    let tree = Tree::new();
    let line = "--sim gfx942 record --tracer builtin -- gpmu sim exec --";
    let mut ticking = Ticking::start(&tree, line, "exec ./traced ticks stop");

    ticking.kill("pid");

    assert_eq!(ticking.gpmu.wait_in_time().unwrap().code(), Some(128 + 9));
    ticking.check_recording(&ticking.ticks_ns());
    assert_contains(
        problems(&tree.at(RECORDING)),
        "may be missing, as it was killed",
    );
}

#[test]
#[ignore = "needs hipcc and clang-22"]
fn a_program_that_records_itself_and_is_killed_loses_less_than_a_second() {
    let tree = Tree::new();
    let script = format!("exec ./traced --record {RECORDING} ticks stop");
    let mut ticking = Ticking::start(&tree, "--sim gfx942 sim exec --", &script);

    ticking.kill("pid");

    // The simulator waits for the recorder too.
    ticking.gpmu.wait_in_time().unwrap();
    ticking.check_recording(&ticking.ticks_ns());
}

#[test]
#[ignore = "needs hipcc and clang-22"]
fn a_program_whose_recorder_is_killed_runs_to_its_end() {
    for mode in ["trace", "counters"] {
        let tree = Tree::new();
        // The simulator must outlive the recorder, so it is around that. A second program starts
        // when the recorder has gone.
        let line =
            format!("--sim gfx942 sim exec -- gpmu record --tracer builtin --mode {mode} --");
        let script = "echo recorder $PPID
            ./traced ticks stop 2>errors && ./traced launch 5 2>>errors; echo $? >status";
        let mut ticking = Ticking::start(&tree, &line, script);

        let ticks_ns = ticking.ticks_ns();
        ticking.kill("recorder");
        ticking.wait_for_ticks(20);
        tree.write("stop", "");

        ticking.gpmu.wait_in_time().unwrap();
        assert_eq!(tree.read("status"), "0\n");
        assert_eq!(tree.read("errors"), "");
        assert!(tree.read("ticks").ends_with("done\n"));
        ticking.check_recording(&ticks_ns);
        let has_counts = count(&tree.at(RECORDING), "SELECT count(*) FROM counts") > 0;
        assert_eq!(has_counts, mode == "counters", "{}", tree.read("messages"));
    }
}

#[test]
fn any_program_outlives_a_recorder_that_is_killed() {
    let tree = Tree::new();
    let script = "touch started; while [ -e started ]; do sleep 0.05; done 2>errors; touch ended";
    let mut record = crate::common::command(&["--sim", "gfx942", "record", "sh", "-c", script]);
    record.current_dir(tree.path()).env("TMPDIR", tree.root());
    let mut gpmu = record.spawn().unwrap();
    wait_until("the program", || tree.has("started"));

    send_signal(&gpmu, Signal::SIGKILL);
    gpmu.wait_in_time().unwrap();
    std::fs::remove_file(tree.place("started")).unwrap();

    wait_until("the program's end", || tree.has("ended"));
    assert_eq!(tree.read("errors"), "");
}

/// Records five launches with a ROCr that looks like another release.
fn record_with_other_rocr(tree: &Tree, release: &str) -> Output {
    // Without the variable, ROCr starts the two tools in the order of their priorities.
    let script = r#"LD_PRELOAD="./other-rocr.so $LD_PRELOAD" HSA_TOOLS_LIB= ./traced launch 5"#;
    let mut gpmu = gpmu_in(
        tree,
        "--sim gfx942 record --tracer builtin -- gpmu sim exec -- sh -c",
    );
    let output = gpmu
        .arg(script)
        .env("OTHER_ROCR", release)
        .output_in_time()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    output
}

#[test]
#[ignore = "needs hipcc"]
fn the_queues_of_rocm_10_and_of_another_tool_are_traced() {
    for (release, printed) in [("rocm10", ""), ("tool", "the other tool saw 5\n")] {
        let tree = Tree::new();

        let output = record_with_other_rocr(&tree, release);

        assert_eq!(stdout(&output), printed);
        let recording = tree.at(RECORDING);
        assert_eq!(by_name(&recording, "kernel", "calls")["empty"], 5);
        assert_eq!(problems(&recording), "");
    }
}

#[test]
#[ignore = "needs hipcc"]
fn an_unknown_table_or_queue_call_is_reported() {
    let cases = [
        ("table", "AMD table has version 9"),
        ("queue", "created in a way which the tracer does not know"),
    ];
    for (release, warning) in cases {
        let tree = Tree::new();

        let output = record_with_other_rocr(&tree, release);

        assert_contains(stderr(&output), warning);
        assert_contains(problems(&tree.at(RECORDING)), warning);
    }
}

#[test]
#[ignore = "needs hipcc"]
fn a_recorder_within_another_gets_each_dispatch_once() {
    let tree = Tree::new();
    let outer = "--sim gfx942 record --tracer builtin -o outer.gpmu -- gpmu sim exec";
    // The inner recorder has a copy of the library of its own.
    let cache = tree.at("inner-cache");
    let inner = format!("env XDG_CACHE_HOME={cache} gpmu record --tracer builtin");

    let mut gpmu = gpmu_in(&tree, &format!("{outer} -- {inner} -- ./traced launch 5"));
    let output = gpmu.output_in_time().unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_eq!(by_name(&tree.at(RECORDING), "kernel", "calls")["empty"], 5);
}

fn record_script(tree: &Tree, script: &str, settings: &[(&str, &str)]) -> Output {
    let line = [
        "--sim", "gfx942", "record", "--tracer", "builtin", "sh", "-c", script,
    ];
    let mut record = crate::common::command(&line);
    record
        .current_dir(tree.path())
        .envs(settings.iter().copied());
    record.output_in_time().unwrap()
}

#[test]
fn a_run_without_a_queue_says_so_with_the_causes() {
    let output = record_script(&Tree::new(), "exit 7", &[]);

    assert_eq!(output.status.code(), Some(7));
    assert_contains(
        stderr(&output),
        "the tracer saw no queue: no process started ROCr",
    );
}

#[test]
fn without_a_cache_the_library_is_temporary_and_without_any_place_the_program_still_runs() {
    let tree = Tree::new();
    let blank = tree.at("a b/file").replace("/file", "");
    let script = r#"echo "$LD_PRELOAD""#;
    let mut settings = [("XDG_CACHE_HOME", blank.as_str()), ("TMPDIR", tree.root())];

    let library = stdout(&record_script(&Tree::new(), script, &settings));

    assert!(library.starts_with(&tree.at("gpmu-")), "{library}");
    assert!(!std::path::Path::new(library.trim()).exists());
    settings[1] = ("TMPDIR", &blank);
    let output = record_script(&Tree::new(), script, &settings);
    assert_eq!(stdout(&output), "\n");
    assert_contains(stderr(&output), "the tracer has no place");
}

#[test]
#[ignore = "needs g++"]
fn a_program_with_address_sanitizer_starts() {
    let tree = Tree::new();
    tree.write("main.cpp", "int main() { return 7; }");
    other(
        "g++",
        &[
            "-fsanitize=address",
            "-o",
            &tree.at("program"),
            &tree.at("main.cpp"),
        ],
    );

    let output = record_script(&tree, "./program", &[("ASAN_OPTIONS", "detect_leaks=0")]);

    assert_eq!(output.status.code(), Some(7), "{output:?}");
}
