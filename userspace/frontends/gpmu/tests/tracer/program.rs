//! Builds and runs the HIP program, and reads its recordings.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::OnceLock;

use gpmu_corpus::wait::RunInTime;

pub use crate::common::recording::*;
use crate::common::{GPMU, Tree, checkout, command, other, words};

pub const RECORDING: &str = "profile.gpmu";
/// The arguments of the command that does a bit of everything.
pub const WORK: &str = "work small.co large.co";
pub const WORK_STATUS: Option<i32> = Some(7);
/// The number of dispatches of that command.
pub const WORK_DISPATCHES: u64 = 188;

/// Returns the folder with the program and its modules.
pub fn folder() -> &'static str {
    static FOLDER: OnceLock<String> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = format!("{}/hip", env!("CARGO_TARGET_TMPDIR"));
        // Cargo builds the scope library there, as gpmu depends on its crate.
        let libraries = Path::new(GPMU).with_file_name("deps");
        let script = checkout("tests/hip/traced/build");
        other(
            script.to_str().unwrap(),
            &[&folder, libraries.to_str().unwrap()],
        );
        folder
    })
}

/// Returns a command of gpmu that runs in a test's folder, which has the program as `./traced`.
pub fn gpmu_in(tree: &Tree, line: &str) -> Command {
    for name in ["traced", "small.co", "large.co", "other-rocr.so"] {
        if !tree.has(name) {
            std::os::unix::fs::symlink(format!("{}/{name}", folder()), tree.place(name)).unwrap();
        }
    }
    let mut gpmu = command(&words(line));
    gpmu.current_dir(tree.path());
    gpmu.env("GPMU", GPMU);
    gpmu.env("XDG_CACHE_HOME", tree.place("cache"));
    gpmu.env("TMPDIR", tree.place("tmp/file").parent().unwrap());
    gpmu
}

/// Records the program with these options of `record` and these arguments of its own.
pub fn record(tree: &Tree, options: &str, arguments: &str) -> Output {
    let line =
        format!("record --tracer builtin {options} -- gpmu sim exec -- ./traced {arguments}");
    gpmu_in(tree, &line).output_in_time().unwrap()
}

/// Runs the program on a gfx942, with no recorder around it.
pub fn run_alone(tree: &Tree, arguments: &str) -> Output {
    let line = format!("--sim gfx942 sim exec -- ./traced {arguments}");
    gpmu_in(tree, &line).output_in_time().unwrap()
}
