//! Runs the `gpmu` binary.
//!
//! [`command`], [`run`] and [`rows`] take a list of arguments. The functions that take a `line`
//! split it with [`words`], so no argument in it can contain a blank.

use std::process::{Command, Output};

use gpmu_corpus::wait::RunInTime;
use serde_json::Value;

use super::process::{stderr, stdout};

/// The path of the binary under test.
pub const GPMU: &str = env!("CARGO_BIN_EXE_gpmu");

/// Returns a command that runs gpmu, unaffected by this machine's settings and terminal.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(GPMU);
    command.args(arguments);
    command.env("GPMU_CONFIG", "/dev/null");
    command.env("GPMU_JOBS", "/nonexistent");
    command.env_remove("COLUMNS");
    command
}

/// Runs gpmu to its end, whether it succeeds or not.
pub fn run(arguments: &[&str]) -> Output {
    command(arguments).output_in_time().unwrap()
}

/// Runs gpmu with `--format json`.
pub fn run_json(arguments: &[&str]) -> Output {
    run(&[&["--format", "json"], arguments].concat())
}

/// Runs gpmu, which must succeed.
#[track_caller]
pub fn run_ok(arguments: &[&str]) -> Output {
    let output = run(arguments);
    assert!(output.status.success(), "{arguments:?}: {output:?}");
    output
}

/// Runs gpmu with `--format json`, and returns the rows of its table.
pub fn rows(arguments: &[&str]) -> Vec<Value> {
    parse_rows(&run_json(arguments))
}

/// Returns the result of `gpmu report` as JSON.
pub fn json_report(input: &str) -> Value {
    parse_json(&run_json(&["report", input]))
}

/// Splits a command line at its blanks. The word `gpmu` stands for the binary.
pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace()
        .map(|word| if word == "gpmu" { GPMU } else { word })
        .collect()
}

/// Runs a command line, whether it succeeds or not.
pub fn run_line(line: &str) -> Output {
    run(&words(line))
}

/// Runs a command line with `--format json`, and returns the rows of its table.
pub fn rows_of(line: &str) -> Vec<Value> {
    rows(&words(line))
}

/// Runs a command line, and returns its data.
pub fn stdout_of(line: &str) -> String {
    stdout(&run_line(line))
}

/// Runs a command line, and returns its messages, warnings and errors.
pub fn stderr_of(line: &str) -> String {
    stderr(&run_line(line))
}

/// Runs a command line, and returns its exit status, or `None` if a signal ended it.
pub fn exit_code_of(line: &str) -> Option<i32> {
    run_line(line).status.code()
}

/// Parses stdout as JSON.
pub fn parse_json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("not JSON: {output:?}"))
}

/// Parses stdout as a JSON array.
pub fn parse_rows(output: &Output) -> Vec<Value> {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("not rows: {output:?}"))
}
