//! The small inputs of `tests/cases`. Each stands for a kind of fault that real files have.

#[path = "../common/mod.rs"]
mod common;

mod counters;
mod damage;
mod kernels;
mod runs;
mod sensors;

use common::{
    Tree, array, checkout, column, find_row, number, other, parse_json, run_json, stderr, words,
};
use serde_json::Value;

/// The heading of rocprofv3's traces of API calls and markers.
const API_TRACE_HEADER: &str =
    "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";

/// What a command printed.
struct Answer {
    json: Value,
    warnings: String,
}

impl Answer {
    fn rows(&self) -> &[Value] {
        array(&self.json)
    }

    fn column(&self, name: &str) -> Value {
        column(self.rows(), name)
    }

    /// Returns the row of a counter or metric.
    fn metric(&self, name: &str) -> &Value {
        find_row(self.rows(), "metric", name)
    }
}

/// Runs a command line in which `@` stands for the input.
fn ask(input: &str, line: &str) -> Answer {
    let output = run_json(&words(&line.replace('@', input)));
    Answer {
        json: parse_json(&output),
        warnings: stderr(&output),
    }
}

/// Returns the path of a case, or of a file in it.
fn case(name: &str) -> String {
    checkout("tests/cases").join(name).display().to_string()
}

fn read_case(file: &str) -> String {
    std::fs::read_to_string(case(file)).unwrap()
}

/// Returns a copy of a case, which a test may change.
fn copy_of(name: &str) -> Tree {
    let tree = Tree::new();
    other("cp", &["-r", &format!("{}/.", case(name)), tree.root()]);
    tree
}

/// Asserts that a row is `measured`, and within 0.1% of the expected value.
#[track_caller]
fn assert_measured(row: &Value, expected: f64) {
    assert_eq!(row["status"], "measured", "{row}");
    let error = (number(&row["value"]) - expected).abs();
    assert!(error <= 1e-3 * expected, "{row} is not {expected}");
}
