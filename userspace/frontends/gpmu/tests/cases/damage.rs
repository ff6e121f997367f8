//! Whatever cannot be used is named, and the rest is still read.

use std::fmt::Write;

use serde_json::json;

use crate::common::{Tree, assert_contains, run_ok};
use crate::{API_TRACE_HEADER, ask, case, copy_of, read_case};

#[test]
fn a_row_whose_fields_have_shifted_is_not_taken_for_a_scope() {
    // The name of the second marker has a comma, and no quotes.
    let tree = Tree::new();
    let markers = format!(
        "{API_TRACE_HEADER}\n\
         MARKER_CORE_API,good,1,1,1,5000,6000\n\
         MARKER_CORE_API,a,b,1,1,2,7000,8000\n"
    );
    tree.write("1_marker_api_trace.csv", markers);

    let answer = ask(tree.root(), "export @ --table scopes");

    assert_eq!(answer.column("name"), json!(["good"]));
    assert_contains(answer.warnings, "row 3 is left out");
}

#[test]
fn each_file_that_is_not_read_is_named() {
    let tree = copy_of("two-hosts/hosta");
    let trace = read_case("two-hosts/hosta/50_kernel_trace.csv");
    let zstd_header = b"\x28\xb5\x2f\xfd\x04\x00";
    let pytorch_trace = r#"{"schemaVersion": 1, "traceEvents": []}"#;
    tree.write("51_kernel_trace.csv", "");
    tree.write("52_kernel_trace.csv.zst", zstd_header);
    tree.write("53_kernel_trace.csv", trace.replace("Kernel_Name", "Name"));
    tree.write("step.pt.trace.json", pytorch_trace);

    let warnings = ask(tree.root(), "kernels @").warnings;

    let expected = [
        ("51_kernel", "empty"),
        ("52_kernel", "zstd"),
        ("53_kernel", "Kernel_Name"),
        ("step.pt", "PyTorch"),
    ];
    for (file, cause) in expected {
        let is_its_warning = |line: &str| line.contains(file) && line.contains(cause);
        assert!(warnings.lines().any(is_its_warning), "{file}: {warnings}");
    }

    // A recording in the folder is read instead of the good trace, which is then named too.
    run_ok(&["export", &case("fraction"), "-o", &tree.at("other.gpmu")]);
    let warnings = ask(tree.root(), "kernels @").warnings;
    assert_contains(warnings, "50_kernel_trace.csv");
}

#[test]
fn a_trace_of_api_calls_alone_is_said_to_lack_its_kernels() {
    let tree = Tree::new();
    let calls = format!("{API_TRACE_HEADER}\nRCCL_API,ncclAllReduce,1,1,1,100,200\n");
    tree.write("1_rccl_api_trace.csv", calls);

    let report = ask(tree.root(), "report @");

    assert_contains(report.warnings, "but no dispatch");
    assert_contains(
        &report.json["coverage"],
        "nothing that a finding could be built on",
    );
}

#[test]
fn a_stray_quote_in_a_large_file_costs_one_row() {
    // These rows fill more than 8 MiB, which is the most that one row may have.
    const LATER_ROWS: u64 = 300_000;
    for name in ["gemm", "\"gemm\""] {
        let mut table = String::from(
            "Kernel_Name,Start_Timestamp,End_Timestamp\n\
             gemm,5,10\n\
             \"stray,15,20\n",
        );
        for row in 0..LATER_ROWS {
            let start_ns = 5_000_000_000 + 10 * row;
            writeln!(table, "{name},{start_ns},{}", start_ns + 5).unwrap();
        }
        let tree = Tree::new();
        tree.write("kernel_trace.csv", table);

        let answer = ask(tree.root(), "kernels @");

        assert_eq!(answer.column("calls"), json!([1 + LATER_ROWS]));
        assert_contains(answer.warnings, "row 3 is left out");
    }
}

#[test]
fn a_comma_before_three_digits_is_ambiguous() {
    // "12,5" can only have a decimal comma, but "1,234" could also be in the thousands.
    let table = "Dispatch_Id|Kernel_Name|Counter_Name|Counter_Value\n\
                 1|k|SQ_WAVES|1,234\n\
                 1|k|VALUBusy|12,5\n";
    for separator in ["\t", ";"] {
        let tree = Tree::new();
        tree.write("counter_collection.csv", table.replace('|', separator));

        let answer = ask(tree.root(), "kernels @ --counters");

        assert_eq!(answer.column("value"), json!([12.5]));
        assert_contains(answer.warnings, "ambiguous");
    }
}
