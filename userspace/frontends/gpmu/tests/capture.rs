//! Capture through stand-ins for RADV and rocprofv3, the flight recorder, and the MCP server.

mod common;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use common::stand_ins::{RADV, rocprofv3};
use common::{GPMU, Tree, column, command, eventually, rows, run, text, words};
use gpmu_corpus::Corpus;
use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

const CAPTURE: &str = "traces/rgp_repacked/gfx1201_tinygrad_reduce_run1.nocode.rgp";

fn read(tree: &Tree, name: &str) -> String {
    std::fs::read_to_string(tree.place(name)).unwrap_or_default()
}

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

/// Starts gpmu, and waits until it says how to trigger it.
fn start(mut command: std::process::Command) -> Child {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    lines.find(|line| line.contains("kill -USR1"));
    std::thread::spawn(move || lines.count());
    child
}

fn captures(folder: &str) -> usize {
    std::fs::read_dir(folder)
        .unwrap()
        .flatten()
        .filter(|file| {
            file.path()
                .extension()
                .is_some_and(|ending| ending == "rgp")
        })
        .count()
}

#[test]
#[ignore = "needs the corpus"]
fn vulkan_sets_mesas_variables_and_gathers_each_submit() {
    let (corpus, tree) = (Corpus::open(), Tree::new());
    let (radv, out) = (tree.script("radv", RADV), tree.at("out"));
    let line = format!(
        "record --vulkan --no-instructions --buffer 64 --max-captures 2 -o {out} {radv} {} 3",
        corpus.path(CAPTURE).display()
    );
    let output = run(&[words(&line), vec!["$(x); `y`"]].concat());
    assert!(
        output.status.success() && text(&output.stderr).contains("1 more captures were deleted"),
        "{output:?}"
    );
    let variables = "MESA_VK_TRACE=rgp\nMESA_VK_TRACE_PER_SUBMIT=true\nRADV_THREAD_TRACE_BUFFER_SIZE=67108864\nRADV_THREAD_TRACE_INSTRUCTION_TIMING=false\n";
    assert_eq!(
        [read(&tree, "radv.variables"), read(&tree, "radv.argument")],
        [variables, "$(x); `y`\n"]
    );
    assert_eq!(
        (
            column(&rows(&["trace", "runs", &out]), "run"),
            captures(tree.root())
        ),
        (json!([1, 2]), 0)
    );
    assert!(text(&run(&words(&line)).stderr).contains("is not empty"));
}

#[test]
#[ignore = "needs the corpus"]
fn a_long_lived_vulkan_program_is_captured_only_when_triggered_and_never_outlives_gpmu() {
    let corpus = Corpus::open();
    for mode in ["--frames", "--on-trigger --window 300ms"] {
        let tree = Tree::new();
        let (radv, out) = (tree.script("radv", RADV), tree.at("out"));
        let mut gpmu = start(command(&words(&format!(
            "record --vulkan {mode} -o {out} {radv} {} 100000",
            corpus.path(CAPTURE).display()
        ))));
        let count = || read(&tree, "radv.count").trim().parse::<usize>().ok();
        let pass = |more: usize| {
            let from = eventually("a count", count);
            eventually("more submits", || {
                count().filter(|&count| count > from + more)
            });
        };
        pass(3);
        assert_eq!(captures(&out), 0);
        eventually("a capture", || {
            signal(&gpmu, Signal::SIGUSR1);
            pass(20);
            (captures(&out) > 0).then_some(())
        });
        let kept = captures(&out);
        pass(5);
        assert!(
            captures(&out) == kept && kept <= if mode == "--frames" { 1 } else { 17 },
            "{mode}: {kept}"
        );
        gpmu.kill().and_then(|()| gpmu.wait_in_time()).unwrap();
        let status = format!("/proc/{}/status", read(&tree, "radv.pid").trim());
        eventually("the program's end", || {
            std::fs::read_to_string(&status)
                .map_or(true, |status| status.contains("zombie"))
                .then_some(())
        });
    }
}

#[test]
fn thread_trace_runs_rocprofv3_around_the_program_or_attaches_it() {
    let tree = Tree::new();
    let record = |options: &str| {
        let mut command = command(&words(&format!(
            "record --thread-trace -f -o {} {options}",
            tree.at("out")
        )));
        command.env("GPMU_ROCPROFV3", tree.at("rocprofv3"));
        command
    };
    rocprofv3(&tree);
    assert!(
        record("--kernel gemm.* --activity --spm tcp_hit --cu 2 -- echo $(x)")
            .output_in_time()
            .unwrap()
            .stdout
            == b"$(x)\n"
    );
    let flags = "--att --kernel-include-regex=gemm.* --att-target-cu 2 --att-activity 8 --spm-beta-enabled --spm TCP_HIT SQ_CYCLES --output-format json -d";
    assert_eq!(
        read(&tree, "rocprofv3.arguments").replace('\n', " "),
        format!("{flags} {} -- echo $(x) ", tree.at("out"))
    );
    let server = tree.script(
        "server",
        r#"echo "$$ $ROCP_TOOL_ATTACH" >"$0.pid"; exec sleep 600"#,
    );
    let mut gpmu = start(record(&format!("--on-trigger --window 1.5s {server}")));
    signal(&gpmu, Signal::SIGUSR1);
    let (pid, attached) = eventually("rocprofv3", || {
        let pid = read(&tree, "server.pid")
            .strip_suffix(" 1\n")
            .map(String::from);
        pid.zip(Some(read(&tree, "rocprofv3.arguments")))
            .filter(|(_, said)| said.starts_with("--attach"))
    });
    assert!(
        attached.starts_with(&format!(
            "--attach\n{pid}\n--attach-duration-msec\n1500\n--att\n"
        )),
        "{attached}"
    );
    signal(&gpmu, Signal::SIGTERM);
    assert_eq!(
        gpmu.wait_in_time().unwrap().code(),
        Some(128 + Signal::SIGTERM as i32)
    );
}

#[test]
fn an_empty_capture_is_explained() {
    let tree = Tree::new();
    let (radv, small) = (
        tree.script("radv", RADV),
        tree.script(
            "small",
            "echo 'radv: Failed to capture RGP for this submit because the buffer is too small' >&2",
        ),
    );
    rocprofv3(&tree);
    for (options, why) in [
        ("--vulkan true".to_owned(), "did not use RADV"),
        (format!("--vulkan {radv} none 0"), "submitted no work"),
        (
            format!("--vulkan --frames {radv} none 1"),
            "no trigger came",
        ),
        (format!("--vulkan {small}"), "raise it with --buffer"),
        (
            "--thread-trace --kernel nothing true".into(),
            "no kernel matched --kernel",
        ),
    ] {
        let output = command(&words(&format!("record -o {} {options}", tree.at("out"))))
            .env("GPMU_ROCPROFV3", tree.at("rocprofv3"))
            .output_in_time()
            .unwrap();
        assert!(
            output.status.code() == Some(1)
                && text(&output.stderr).contains(why)
                && !tree.place("out").exists(),
            "{output:?}"
        );
    }
}

#[test]
fn a_ring_writes_what_came_just_before_a_throttle_or_a_signal() {
    let tree = Tree::new();
    let program = tree.script(
        "program",
        &format!("sleep 2.5; {GPMU} sim fault overheat --ms 600000; exec sleep 600"),
    );
    let mut gpmu = start(command(&words(&format!(
        "--sim gfx1201 record --ring 1s -o {} {program}",
        tree.at("ring.gpmu")
    ))));
    eventually("the throttle's file", || {
        tree.place("ring-1.gpmu").exists().then_some(())
    });
    signal(&gpmu, Signal::SIGUSR1);
    eventually("the signal's file", || {
        tree.place("ring-2.gpmu").exists().then_some(())
    });
    signal(&gpmu, Signal::SIGTERM);
    gpmu.wait_in_time().unwrap();
    let samples = rows(&["export", &tree.at("ring-1.gpmu"), "--table", "samples"]);
    let throttled: Vec<_> = samples
        .iter()
        .filter(|row| row["name"] == "throttled_thermal")
        .collect();
    assert!(
        throttled[0]["value"] == 0 && throttled[throttled.len() - 1]["value"] == 1,
        "{throttled:?}"
    );
    let ends = samples
        .iter()
        .filter(|row| row["name"] == "grbm_count")
        .map(|row| row["end_ns"].as_u64().unwrap());
    assert!((1..=1_000_000_000).contains(&(ends.clone().max().unwrap() - ends.min().unwrap())));
    assert!(tree.place("ring.gpmu").exists() && !tree.place("ring-3.gpmu").exists());
    assert_eq!(
        run(&words("record --ring 1s --when watts>3")).status.code(),
        Some(2)
    );
}
