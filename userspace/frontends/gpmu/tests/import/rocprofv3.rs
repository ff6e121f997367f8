//! Small files in rocprofv3's formats, whose results can be worked out by hand.

use serde_json::{Value, json};

use crate::common::{Tree, column, digit_runs, rows, run, stdout};
use crate::{TRACE, metric};

#[test]
fn a_counter_of_three_dispatches_has_its_mean_and_extremes_in_every_format() {
    let tree = Tree::new();
    tree.write(
        "a.csv",
        "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n\
         1,k,SQ_WAVES,10\n\
         2,k,SQ_WAVES,2.0e+01\n\
         3,k,SQ_WAVES,30\n",
    );
    for format in ["json", "csv", "table"] {
        let output = run(&[
            "--format",
            format,
            "kernels",
            "--counters",
            &tree.at("a.csv"),
        ]);

        // The mean, the total and the extremes follow the counter's name.
        let printed = stdout(&output);
        let (_, figures) = printed.rsplit_once("sq_waves").unwrap();
        assert_eq!(digit_runs(figures), ["20", "60", "10", "30"], "{printed}");
    }
}

// In both of the next inputs, a kernel of 10 ns is launched inside the range "launch", and runs
// during the range "wait". Its correlation id is 4.

fn write_ranges_as_csv(tree: &Tree) -> String {
    const HEADER: &str =
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    let markers = format!(
        "{HEADER}\n\
         MARKER_CORE_RANGE_API,launch,5,5,3,100,200\n\
         MARKER_CORE_API,wait,5,5,5,500,600\n"
    );
    let calls = format!("{HEADER}\nHIP_RUNTIME_API,hipLaunchKernel,5,5,4,110,120\n");
    tree.write(
        "csv/1_kernel_trace.csv",
        TRACE.replace(",10,20", ",510,520"),
    );
    tree.write("csv/1_marker_api_trace.csv", markers);
    tree.write("csv/1_hip_api_trace.csv", calls);
    tree.at("csv")
}

fn record(correlation_id: u32, start_ns: u32, end_ns: u32) -> Value {
    json!({
        "thread_id": 5,
        "correlation_id": {"internal": correlation_id},
        "start_timestamp": start_ns,
        "end_timestamp": end_ns,
    })
}

/// The JSON also has a counter, with the counts 1 and 2 on its two instances.
fn write_ranges_as_json(tree: &Tree) -> String {
    let dispatch = record(4, 510, 520);
    let counts = json!([
        {"counter_id": {"handle": 9}, "value": 1.0},
        {"counter_id": {"handle": 9}, "value": 2.0},
    ]);
    let process = json!({
        "strings": {"marker_api": [{"key": 3, "value": "launch"}, {"key": 5, "value": "wait"}]},
        "counters": [{"id": {"handle": 9}, "name": "SQ_WAVES"}],
        "buffer_records": {
            "kernel_dispatch": [dispatch],
            "marker_api": [record(3, 100, 200), record(5, 500, 600)],
            "hip_api": [record(4, 110, 120)],
        },
        "callback_records": {
            "counter_collection": [{"dispatch_data": dispatch, "records": counts}],
        },
    });
    tree.write(
        "a.json",
        json!({"rocprofiler-sdk-tool": [process]}).to_string(),
    );
    tree.at("a.json")
}

#[test]
fn roctx_ranges_get_the_kernels_that_they_launched_in_csv_and_json() {
    let tree = Tree::new();
    let csv_input = write_ranges_as_csv(&tree);
    let json_input = write_ranges_as_json(&tree);

    for input in [&csv_input, &json_input] {
        let scopes = rows(&["kernels", "--by", "scope", input]);

        assert_eq!(column(&scopes, "kernel_ns"), json!([10, 0]), "{input}");
    }
    assert_eq!(metric(&json_input, "waves"), 3.0);
}
