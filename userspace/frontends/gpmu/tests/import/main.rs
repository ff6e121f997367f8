//! The importers and exporters, on real profiles and on files as people save them.

#[path = "../common/mod.rs"]
mod common;

mod exports;
mod real;
mod rocpd;
mod rocprofv3;
mod saved;

use common::rows;

/// A kernel trace of two dispatches that overlap. The name of one is markup with quotes in it, and
/// that of the other is a spreadsheet's formula.
const TRACE: &str = "\
    Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,\
    Start_Timestamp,End_Timestamp\n\
    KERNEL_DISPATCH,Agent 1,1,5,1,\"<script>f(a, \"\"b\"\")\",2,0,1000\n\
    KERNEL_DISPATCH,Agent 1,1,5,2,=g,4,10,20\n";

/// Returns the value of a metric for the first kernel of an input.
#[track_caller]
fn metric(input: &str, name: &str) -> f64 {
    let kernels = rows(&["kernels", input, "-m", name]);
    match kernels[0]["value"].as_f64() {
        Some(value) => value,
        None => panic!("{input} has no {name}"),
    }
}
