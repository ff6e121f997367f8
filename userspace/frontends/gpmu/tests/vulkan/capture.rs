//! Thread traces with the real RADV.

use std::os::unix::fs::MetadataExt;
use std::process::Child;
use std::thread::JoinHandle;

use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::common::mcp::McpClient;
use crate::common::triggers::{count_rgp_files, start_armed};
use crate::common::{
    Tree, assert_contains, assert_lacks, column, find_row, parse_rows, run_json, send_signal,
    stderr, stdout, string, wait_until, wait_until_ended, words,
};
use crate::harmless::submits;
use crate::program::{NAVI31, assert_is_valid, built_program, gpmu_in, program, program_name};

const SERVER: &str = "serve 1000000 5";
/// This is all that may be said of a capture, as the shim runs nothing.
const EMPTY_TRACE: &str = "its thread trace is empty";

fn wait_for_submits(tree: &Tree, more: u64) {
    let first = submits(tree);
    wait_until("more submits", || submits(tree) > first + more);
}

/// Checks that the captures of a folder open without damage, and that their shaders have names.
fn assert_sound_and_named(folder: &str) {
    let output = run_json(&["occupancy", folder]);
    for line in stderr(&output)
        .lines()
        .filter(|line| line.contains("warning"))
    {
        assert_contains(line, EMPTY_TRACE);
    }
    let rows = parse_rows(&output);
    let tile = find_row(&rows, "lds_bytes", 32768);
    assert!(string(&tile["name"]).starts_with("main#"), "{rows:?}");
    // Any others are RADV's own, and each is listed once, however many captures have it.
    assert_eq!(
        column(&rows, "name").to_string().matches("served").count(),
        1
    );
}

fn files_left_in_tmp(tree: &Tree) -> usize {
    let names = std::fs::read_dir("/tmp")
        .unwrap()
        .flatten()
        .map(|entry| entry.file_name());
    let start = format!("{}_", program_name(tree));
    names
        .filter(|name| name.to_string_lossy().starts_with(&start))
        .count()
}

/// A server under `gpmu record --vulkan`, whose stdout goes to the file `stdout`.
struct Server<'a> {
    tree: &'a Tree,
    gpmu: Child,
    said: JoinHandle<String>,
}

impl<'a> Server<'a> {
    /// `prefix` comes before the program.
    fn start(tree: &'a Tree, window: &str, prefix: &str) -> Self {
        let options = format!("--on-trigger --window {window}");
        Self::start_with(tree, &options, prefix, SERVER)
    }

    fn start_with(tree: &'a Tree, options: &str, prefix: &str, arguments: &str) -> Self {
        let program = program(tree, NAVI31, arguments);
        let line = format!("record --vulkan {options} -o out -- {prefix} {program}");
        let mut command = gpmu_in(tree, &line);
        command.stdout(std::fs::File::create(tree.at("stdout")).unwrap());
        let (gpmu, said) = start_armed(command);
        wait_for_submits(tree, 10);
        Self { tree, gpmu, said }
    }

    fn captures(&self) -> usize {
        count_rgp_files(&self.tree.at("out"))
    }

    fn capture(&self) {
        let before = self.captures();
        send_signal(&self.gpmu, Signal::SIGUSR1);
        wait_until("a capture", || self.captures() > before);
    }

    /// Returns what gpmu has said.
    fn stop(mut self) -> String {
        send_signal(&self.gpmu, Signal::SIGTERM);
        self.gpmu.wait_in_time().unwrap();
        assert_is_valid(&self.tree.read("stdout"));
        self.said.join().unwrap()
    }
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn two_triggers_give_two_captures_and_nothing_is_written_between_them() {
    let tree = Tree::new();
    let server = Server::start(&tree, "500ms", "");
    let bytes_written = || {
        let counters = std::fs::read_to_string(format!("/proc/{}/io", tree.read("pid").trim()));
        let counters = counters.unwrap();
        counters
            .split_whitespace()
            .nth(3)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };

    for captures in 0..2 {
        let before = bytes_written();
        wait_for_submits(&tree, 50);
        // The program writes a few bytes for each submit, and a capture has thousands.
        assert!(bytes_written() - before < 2000);
        assert_eq!(server.captures(), captures);
        server.capture();
    }
    wait_for_submits(&tree, 50);

    let said = server.stop();
    assert_lacks(&said, "warning");
    assert_contains(&said, "out has 2 captures");
    assert!(tree.has("out/trigger1.rgp") && tree.has("out/trigger2.rgp"));
    assert_eq!(std::fs::read_dir(tree.at("out")).unwrap().count(), 2);
    assert_sound_and_named(&tree.at("out"));
    assert_eq!(files_left_in_tmp(&tree), 0);
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn a_window_ends_though_the_program_has_fallen_silent_and_sends_its_stderr_elsewhere() {
    let tree = Tree::new();
    let quiet = tree.script("quiet", r#"exec "$@" 2>/dev/null"#);
    let server = Server::start(&tree, "2s", &quiet);

    send_signal(&server.gpmu, Signal::SIGUSR1);
    wait_for_submits(&tree, 50);
    tree.write("silent", "");

    wait_until("a capture", || server.captures() == 1);
    assert_lacks(server.stop(), "warning");
    assert_sound_and_named(&tree.at("out"));
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn a_program_that_presents_gives_one_frame_for_a_trigger_and_never_outlives_gpmu() {
    for options in ["--frames", "--on-trigger --window 100ms"] {
        let tree = Tree::new();
        let mut server = Server::start_with(&tree, options, "", "show 1000000 5");
        assert_eq!(server.captures(), 0);

        server.capture();
        wait_for_submits(&tree, 50);

        assert_eq!(server.captures(), 1, "{options}");
        assert_sound_and_named(&tree.at("out"));
        server.gpmu.kill().unwrap();
        assert_lacks(server.stop(), "warning");
        wait_until_ended(&tree.read("pid"));
    }
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn an_empty_capture_says_whether_work_or_a_trigger_was_missing() {
    let tree = Tree::new();
    for (options, arguments, cause) in [
        ("", "serve 0 0", "submitted no work"),
        ("--frames", "show 3 0", "no trigger came"),
        ("--on-trigger", "serve 3 0", "no trigger came"),
    ] {
        let line = format!(
            "record --vulkan {options} -o out -- {}",
            program(&tree, NAVI31, arguments)
        );

        let output = gpmu_in(&tree, &line).output_in_time().unwrap();

        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_contains(stderr(&output), cause);
        assert!(!tree.has("out"), "{options}");
    }
}

fn assert_falls_back(tree: &Tree, prefix: &str, cause: &str) {
    let server = Server::start(tree, "500ms", prefix);
    assert_eq!(server.captures(), 0);

    server.capture();

    let said = server.stop();
    assert_contains(&said, cause);
    assert_contains(&said, "so every submit is traced");
    assert!(!tree.has("out/trigger1.rgp"));
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn without_the_layer_a_trigger_falls_back_to_a_trace_of_each_submit() {
    let cause = "the program has not loaded gpmu's Vulkan layer";

    assert_falls_back(&Tree::new(), "env VK_ADD_LAYER_PATH=", cause);
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn if_the_trial_of_a_swapchain_fails_a_trigger_falls_back_and_kernels_keep_their_names() {
    let tree = Tree::new();
    // The program has the shim, but not in its variables, so the trial finds no GPU.
    let script = format!(
        r#"exec env -u LD_PRELOAD ld.so --preload "$LD_PRELOAD" --argv0 "$0" {} "$@""#,
        built_program()
    );
    tree.script(&program_name(&tree), &script);

    assert_falls_back(&tree, "", "a headless swapchain does not work here (vk");

    assert_sound_and_named(&tree.at("out"));
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn a_window_that_radv_does_not_save_is_tried_shorter_and_then_given_up() {
    let tree = Tree::new();
    // Mesa cannot write a file whose name starts like this.
    let server = Server::start(&tree, "256ms", "env MESA_PROCESS_NAME=no/such/folder");

    send_signal(&server.gpmu, Signal::SIGUSR1);
    wait_for_submits(&tree, 400);

    let said = server.stop();
    assert_contains(&said, "a window of 64ms is tried");
    assert_contains(&said, "a window of 1ms is tried");
    assert_contains(&said, "failed: RADV saved none of the windows");
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn a_program_that_is_stopped_within_a_window_is_said_to_be() {
    let tree = Tree::new();
    let server = Server::start(&tree, "1h", "");

    send_signal(&server.gpmu, Signal::SIGUSR1);
    wait_for_submits(&tree, 100);

    assert_contains(server.stop(), "killed before a trigger's window had ended");
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn mcp_triggers_in_the_same_way_and_waits_for_the_capture() {
    let tree = Tree::new();
    let program = program(&tree, NAVI31, SERVER);
    let start = json!({"path": tree.at("out"), "kind": "vulkan", "command": words(&program),
        "window_ms": 500});
    let mut client = McpClient::start(&["mcp", "--allow-run"]);
    client.call("profile_start", start);
    wait_for_submits(&tree, 10);

    client.call("profile_trigger", json!({}));
    let stopped = client.call("profile_stop", json!({}));

    assert_eq!(stopped["captures"], 1);
    assert_sound_and_named(&tree.at("out"));
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn fast_submits_lose_no_capture_when_tmp_is_another_file_system() {
    let tree = Tree::new();
    let elsewhere = tempfile::tempdir_in("/dev/shm").unwrap();
    let device_of = |path: &std::path::Path| path.metadata().unwrap().dev();
    assert_ne!(device_of(elsewhere.path()), device_of("/tmp".as_ref()));
    let folder = elsewhere.path().to_str().unwrap();
    let line = format!(
        "record --vulkan -o {folder} -- {}",
        program(&tree, NAVI31, "serve 40 0")
    );

    let output = gpmu_in(&tree, &line).output_in_time().unwrap();

    assert_is_valid(&stdout(&output));
    assert_contains(stderr(&output), "has 40 captures");
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 40);
    assert_sound_and_named(folder);
    assert_eq!(files_left_in_tmp(&tree), 0);
}
