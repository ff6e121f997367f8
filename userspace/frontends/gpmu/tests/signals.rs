//! A closed pipe and Ctrl-C are quiet, and leave nothing behind.

mod common;

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use common::{GPMU, Tree, command, eventually, run, text, words};
use gpmu_corpus::wait::{RunInTime, WaitInTime};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

fn files(tree: &Tree) -> usize {
    tree.0.path().read_dir().unwrap().count()
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (tree, temporary) = (Tree::new(), Tree::new());
    let (trace, recording) = (tree.at("trace"), tree.at("a.gpmu"));
    run(&["trace", "sample", &trace]);
    run(&words(&format!(
        "--sim gfx1201 record -o {recording} -- gpmu sim app"
    )));
    for line in [
        "list --arch gfx950 --format json".into(),
        "completions bash".into(),
        "man".into(),
        "--sim gfx1201 devices".into(),
        "--sim gfx1201 explain l2_hit_percent".into(),
        "--sim gfx1201 telemetry -I 10".into(),
        "--sim gfx1201 stat -e grbm_count -I 20".into(),
        format!("trace events {trace} --format csv"),
        format!("trace flame {trace}"),
        format!("report {trace} --html"),
        format!("export {trace} --to perfetto"),
        format!("export {recording} --table samples --to parquet"),
        format!("export {recording} --table samples"),
        format!("kernels {recording}"),
        format!("diff {recording} {recording}"),
    ] {
        let closed = nix::unistd::pipe2(nix::fcntl::OFlag::O_CLOEXEC).unwrap().1;
        let output = command(&words(&line))
            .env("TMPDIR", temporary.root())
            .stdout(closed)
            .output_in_time()
            .unwrap();
        assert!(
            output.status.success() && !text(&output.stderr).contains("pipe"),
            "{line}: {output:?}"
        );
        assert_eq!(files(&temporary), 0, "{line}");
    }
}

#[test]
fn a_signal_ends_an_analysis_and_removes_what_it_has_unpacked() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let temporary = Tree::new();
        // The test itself may have been started with some of them ignored.
        let mut child = Command::new("env")
            .args(["--default-signal", GPMU, "report", "/dev/stdin"])
            .env("TMPDIR", temporary.root())
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _open = child.stdin.take();
        eventually("a temporary folder", || {
            (files(&temporary) > 0).then_some(())
        });
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        let output = child.wait_with_output_in_time().unwrap();
        assert_eq!(
            (
                output.status.signal(),
                text(&output.stderr),
                files(&temporary)
            ),
            (Some(signal as i32), String::new(), 0)
        );
    }
}

#[test]
fn under_nohup_a_hang_up_ends_nothing() {
    let temporary = Tree::new();
    let mut child = Command::new("nohup")
        .args([GPMU, "kernels", "/dev/stdin"])
        .env("TMPDIR", temporary.root())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("a temporary folder", || {
        (files(&temporary) > 0).then_some(())
    });
    kill(Pid::from_raw(child.id() as i32), Signal::SIGHUP).unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"Kernel_Name,Start_Timestamp,End_Timestamp\nblur,1,9\n")
        .unwrap();
    assert!(text(&child.wait_with_output_in_time().unwrap().stdout).contains("blur"));
}
