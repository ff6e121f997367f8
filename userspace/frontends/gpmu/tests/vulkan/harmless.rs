//! The layer changes nothing for the program, whatever happens to the recorder.

use std::process::Stdio;

use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::common::recording::{count, problems};
use crate::common::{Tree, assert_contains, eventually, stderr, stdout, wait_until};
use crate::program::{Driver, assert_is_valid, gpmu_in, program, record_with, run_alone};

const LAVAPIPE: Driver = Driver::Lavapipe;

#[test]
#[ignore = "needs the Vulkan drivers"]
fn results_and_status_are_the_same_with_the_layer() {
    let tree = Tree::new();
    for command in ["names", "copies", "reuse", "indirect", "devices"] {
        let alone = run_alone(&tree, LAVAPIPE, command);

        let recorded = record_with(&tree, "--no-counters", LAVAPIPE, command).output;

        assert_contains(stdout(&alone), "checksum");
        assert_eq!(stdout(&recorded), stdout(&alone), "{command}");
        assert_eq!(recorded.status, alone.status, "{command}");
    }
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn the_validation_layer_is_below_ours_and_so_checks_its_calls() {
    let tree = Tree::new();
    let line = format!(
        "record --tracer vulkan -- {}",
        program(&tree, LAVAPIPE, "indirect")
    );

    let output = gpmu_in(&tree, &line)
        .env("VK_LOADER_DEBUG", "layer")
        .output_in_time()
        .unwrap();

    let said = stderr(&output);
    let (_, callstack) = said.split_once("vkCreateDevice layer callstack").unwrap();
    let place = |layer| callstack.find(layer).unwrap();
    assert!(
        place("VK_LAYER_GPMU_tracer") < place("VK_LAYER_KHRONOS_validation"),
        "{callstack}"
    );
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn the_layer_is_found_where_the_user_or_a_script_has_set_the_loaders_variables() {
    let tree = Tree::new();
    let program = program(&tree, LAVAPIPE, "indirect");
    let line = format!("record --tracer vulkan -- env VK_INSTANCE_LAYERS= {program}");

    let output = gpmu_in(&tree, &line)
        .env("VK_LAYER_PATH", tree.path())
        .output_in_time()
        .unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        count(&tree.at("profile.gpmu"), "SELECT count(*) FROM kernels"),
        4
    );
}

#[test]
fn a_program_that_makes_no_device_is_told_the_causes() {
    let tree = Tree::new();

    let output = gpmu_in(&tree, "record --tracer vulkan -- true")
        .output_in_time()
        .unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_contains(
        problems(&tree.at("profile.gpmu")),
        "no process made a Vulkan device",
    );
}

pub fn submits(tree: &Tree) -> u64 {
    eventually("a submit", || {
        let text = std::fs::read_to_string(tree.at("submits")).ok()?;
        text.trim().parse().ok()
    })
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn the_program_runs_to_its_end_when_the_recorder_is_killed() {
    let tree = Tree::new();
    let line = format!(
        "record --tracer vulkan -- {}",
        program(&tree, LAVAPIPE, "serve 300 5")
    );
    let mut gpmu = gpmu_in(&tree, &line)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    submits(&tree);

    gpmu.kill().unwrap();

    // The output ends when the program does.
    assert_is_valid(&stdout(&gpmu.wait_with_output().unwrap()));
    assert_eq!(submits(&tree), 300);
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn a_program_that_is_killed_leaves_its_dispatches_and_a_warning() {
    let tree = Tree::new();
    let line = format!(
        "record --tracer vulkan -- {}",
        program(&tree, LAVAPIPE, "serve 100000 5")
    );
    let mut gpmu = gpmu_in(&tree, &line).spawn().unwrap();
    wait_until("a second of submits", || submits(&tree) > 200);

    let pid = Pid::from_raw(tree.read("pid").trim().parse().unwrap());
    kill(pid, Signal::SIGKILL).unwrap();

    gpmu.wait_in_time().unwrap();
    let recording = tree.at("profile.gpmu");
    assert!(count(&recording, "SELECT count(*) FROM kernels") >= 200);
    assert_contains(problems(&recording), "may be missing, as it was killed");
}
