//! A closed pipe and Ctrl-C are quiet, and leave no temporary files behind.

mod common;

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use common::{
    GPMU, Tree, assert_contains, assert_lacks, closed_pipe, command, run_ok, send_signal, stderr,
    stdout, wait_until, words,
};
use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::Signal;

#[test]
fn a_closed_pipe_is_quiet() {
    let tree = Tree::new();
    let trace = tree.at("trace");
    let recording = tree.at("a.gpmu");
    run_ok(&["trace", "sample", &trace]);
    run_ok(&words(&format!(
        "--sim gfx1201 record -o {recording} -- gpmu sim app"
    )));
    let lines = [
        "list --arch gfx950 --format json",
        "completions bash",
        "man",
        "--sim gfx1201 devices",
        "--sim gfx1201 explain l2_hit_percent",
        "--sim gfx1201 telemetry -I 10",
        "--sim gfx1201 stat -e grbm_count -I 20",
        &format!("trace events {trace} --format csv"),
        &format!("trace flame {trace}"),
        &format!("report {trace} --html"),
        &format!("export {trace} --to perfetto"),
        &format!("export {recording} --table samples --to parquet"),
        &format!("export {recording} --table samples"),
        &format!("kernels {recording}"),
        &format!("diff {recording} {recording}"),
    ];
    for line in lines {
        let temporary = Tree::new();

        let output = command(&words(line))
            .env("TMPDIR", temporary.root())
            .stdout(closed_pipe())
            .output_in_time()
            .unwrap();

        assert!(output.status.success(), "{line}: {output:?}");
        assert_lacks(stderr(&output), "pipe");
        assert!(temporary.is_empty(), "{line}");
    }
}

#[test]
fn a_signal_ends_an_analysis_and_removes_what_it_has_unpacked() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let temporary = Tree::new();
        // The test itself may have been started with some of these signals ignored.
        let mut gpmu = Command::new("env")
            .args(["--default-signal", GPMU, "report", "/dev/stdin"])
            .env("TMPDIR", temporary.root())
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // While its input stays open, gpmu goes on copying it into a temporary folder.
        let _stdin = gpmu.stdin.take();
        wait_until("a temporary folder", || !temporary.is_empty());

        send_signal(&gpmu, signal);

        let output = gpmu.wait_with_output_in_time().unwrap();
        assert_eq!(output.status.signal(), Some(signal as i32));
        assert_eq!(stderr(&output), "");
        assert!(temporary.is_empty(), "{signal}");
    }
}

#[test]
fn under_nohup_a_hang_up_ends_nothing() {
    let temporary = Tree::new();
    let mut gpmu = Command::new("nohup")
        .args([GPMU, "kernels", "/dev/stdin"])
        .env("TMPDIR", temporary.root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = gpmu.stdin.take().unwrap();
    wait_until("a temporary folder", || !temporary.is_empty());

    send_signal(&gpmu, Signal::SIGHUP);
    let trace = b"Kernel_Name,Start_Timestamp,End_Timestamp\nblur,1,9\n";
    stdin.write_all(trace).unwrap();
    drop(stdin);

    let output = gpmu.wait_with_output_in_time().unwrap();
    assert_contains(stdout(&output), "blur");
}
