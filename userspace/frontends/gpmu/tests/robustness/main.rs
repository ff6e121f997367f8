//! Whatever happens to gpmu's output, disk or readers, the user's program runs on, its status is
//! passed on, what was captured is kept, and any loss is counted and said.

#[path = "../common/mod.rs"]
mod common;

mod events;
mod outputs;
mod processes;
mod recordings;
mod terminal;

use std::process::{Child, Command, Output, Stdio};

use gpmu_corpus::wait::WaitInTime;

use crate::common::{GPMU, Tree, command, wait_until, words};

/// A script that runs until the test creates the file `stop` or removes its folder, and then exits
/// with 7.
const UNTIL_STOPPED: &str =
    "touch started; while [ -e started -a ! -e stop ]; do sleep 0.05; done; exit 7";

/// Returns a command line of gpmu that runs in a test's folder. A script calls it as `$GPMU`.
fn gpmu_in(tree: &Tree, line: &str) -> Command {
    let mut gpmu = command(&words(line));
    gpmu.current_dir(tree.path());
    gpmu.env("GPMU", GPMU);
    gpmu.env("TMPDIR", tree.place("tmp/file").parent().unwrap());
    gpmu
}

/// Returns a command line that measures a shell script on a simulated GPU.
fn measure(tree: &Tree, line: &str, script: &str) -> Command {
    let mut gpmu = gpmu_in(tree, &format!("--sim gfx1201 {line}"));
    gpmu.args(["--", "sh", "-c", script]);
    gpmu
}

/// A gpmu whose program has started. Its messages go to the file `messages`.
struct Running<'a> {
    tree: &'a Tree,
    child: Child,
}

impl<'a> Running<'a> {
    /// Starts a command whose script creates the file `started`.
    fn start(tree: &'a Tree, gpmu: &mut Command) -> Self {
        let messages = std::fs::File::create(tree.place("messages")).unwrap();
        let child = gpmu.stdin(Stdio::null()).stderr(messages).spawn().unwrap();
        wait_until("the program", || tree.has("started"));
        Self { tree, child }
    }

    fn wait_for_message(&self, wanted: &str) {
        wait_until(wanted, || self.tree.read("messages").contains(wanted));
    }

    /// Lets [`UNTIL_STOPPED`] end, and returns the exit status of gpmu.
    fn stop(mut self) -> Option<i32> {
        self.tree.write("stop", "");
        self.child.wait_in_time().unwrap().code()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // After a failed assertion, gpmu is still running.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn assert_status(output: &Output, expected: i32) {
    assert_eq!(output.status.code(), Some(expected), "{output:?}");
}

/// Returns a trace of rocprofv3 in which one kernel has this name, and runs 20 times for this long.
fn kernel_trace(name: &str, duration_ns: u64) -> String {
    let mut csv = String::from("Kernel_Name,Start_Timestamp,End_Timestamp\n");
    for start_ns in (1..=20).map(|call| call * 1_000_000) {
        csv += &format!("\"{name}\",{start_ns},{}\n", start_ns + duration_ns);
    }
    csv
}
