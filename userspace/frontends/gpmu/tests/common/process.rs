//! Runs other programs, sends signals, and waits for what a process does.

use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use gpmu_corpus::wait::RunInTime;
use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The time-out is long, since the tests run side by side and in a debug build.
const POLL_TIMEOUT: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Decodes what a program has printed.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Returns a program's stdout as text.
pub fn stdout(output: &Output) -> String {
    text(&output.stdout)
}

/// Returns a program's stderr as text.
pub fn stderr(output: &Output) -> String {
    text(&output.stderr)
}

/// Runs a program other than gpmu, which must succeed, and returns its stdout.
pub fn other(program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    let result = command.args(arguments).output_in_time();
    let output = result.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
    stdout(&output)
}

/// Runs a script in the Python that `GPMU_PYTHON` names, which has perfetto, duckdb and mcp.
pub fn python(script: &str, arguments: &[&str]) -> String {
    let python = std::env::var("GPMU_PYTHON").expect("this test needs GPMU_PYTHON");
    other(&python, &[&["-c", script], arguments].concat())
}

/// Returns a pipe whose reader has gone.
pub fn closed_pipe() -> Stdio {
    let (reader, writer) = nix::unistd::pipe2(OFlag::O_CLOEXEC).unwrap();
    drop(reader);
    writer.into()
}

/// Sends a signal to a child.
pub fn send_signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

/// Repeats `attempt` until it returns a value. The test fails if that takes too long.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + POLL_TIMEOUT;
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Waits until a condition holds. The test fails if that takes too long.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}

/// Waits until a process that is not our child has ended. An orphan may stay a zombie, since
/// nothing need reap it in a container.
pub fn wait_until_ended(pid: &str) {
    let status_file = format!("/proc/{}/status", pid.trim());
    wait_until("the end of the program", || {
        match std::fs::read_to_string(&status_file) {
            Ok(status) => status.contains("zombie"),
            Err(_) => true,
        }
    });
}
