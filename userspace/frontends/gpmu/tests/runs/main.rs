//! Whole runs: PyTorch's traces and the other profilers' timelines, where their time goes, and the
//! comparison of two as a gate.

#[path = "../common/mod.rs"]
mod common;

mod breakdown;
mod calls;
mod damage;
mod gate;
mod groups;
mod ranks;
mod real;
mod trace;

use common::{array, json_report, string};

/// Returns the kinds of a report's findings, in their order.
fn finding_kinds(input: &str) -> Vec<String> {
    let report = json_report(input);
    let findings = array(&report["findings"]).iter();
    findings
        .map(|finding| string(&finding["kind"]).into())
        .collect()
}
