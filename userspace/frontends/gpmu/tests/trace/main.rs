//! `gpmu trace`: on real captures against rocprofv3's results, on the synthetic sample, and on
//! streams that the tests encode themselves.

#[path = "../common/mod.rs"]
mod common;

mod classes;
mod counters;
mod encoded;
mod real;
mod sample;

use common::{Tree, rows_of, run_ok, stderr_of, words};
use serde_json::Value;

/// The stream of the sample's first shader engine.
const SAMPLE_STREAM: &str = "synthetic_0_shader_engine_0_1.att";

/// Returns the rows of `gpmu trace LINE`.
fn trace(line: &str) -> Vec<Value> {
    rows_of(&format!("trace {line}"))
}

/// Returns the warnings and errors of `gpmu trace LINE`.
fn trace_warnings(line: &str) -> String {
    stderr_of(&format!("trace {line}"))
}

/// Writes the synthetic sample into the tree's folder `sample`, and returns that folder.
fn write_sample(tree: &Tree, options: &str) -> String {
    let folder = tree.at("sample");
    run_ok(&words(&format!("trace sample {folder} -f {options}")));
    folder
}
