//! Files that an editor, a spreadsheet or an archiver has been at.

use std::io::{Cursor, Write};
use std::process::Output;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::TRACE;
use crate::common::{
    Tree, assert_contains, column, parse_rows, run, run_json, run_line, stderr, stdout,
};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn tar_of(name: &str, text: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    let mut archive = tar::Builder::new(Vec::new());
    archive
        .append_data(&mut header, name, text.as_bytes())
        .unwrap();
    archive.into_inner().unwrap()
}

fn zip_of(name: &str, text: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default();
    archive.start_file(name, options).unwrap();
    archive.write_all(text.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

fn utf16_with_bom(text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Returns the trace with another separator. The comma inside a kernel's name stays.
fn trace_separated_by(separator: &str) -> String {
    TRACE
        .replace(',', separator)
        .replace(&format!("{separator} "), ", ")
}

/// Runs a command on a file with this content. The file is named `input`.
fn run_on(line: &str, content: impl AsRef<[u8]>) -> Output {
    let tree = Tree::new();
    tree.write("input", content);
    run_line(&format!("{line} {}", tree.at("input")))
}

#[test]
fn a_file_gives_the_same_however_it_was_saved_or_packed() {
    let (header, body) = TRACE.split_once('\n').unwrap();
    let from_windows = format!("\u{feff}{}", TRACE.replace('\n', "\r\n"));
    let untidy = format!(
        "\n{}\n\n,,,,,,,,\n{}",
        header.to_uppercase(),
        body.trim_end()
    );
    let from_excel = format!("sep=;\n{}", trace_separated_by(";"));
    let variants: [(&str, Vec<u8>); 9] = [
        ("as written", TRACE.into()),
        ("a BOM and CRLF", from_windows.into()),
        ("capitals and empty rows", untidy.into()),
        ("semicolons", from_excel.into()),
        ("tabs", trace_separated_by("\t").into()),
        ("UTF-16", utf16_with_bom(TRACE)),
        ("gzip", gzip(TRACE.as_bytes())),
        ("tar.gz", gzip(&tar_of("run/a.csv", TRACE))),
        ("zip", zip_of("../../a.csv", TRACE)),
    ];
    for (variant, bytes) in variants {
        let kernels = parse_rows(&run_on("--format json kernels", bytes));

        let names = json!([r#"<script>f(a, "b")"#, "=g"]);
        assert_eq!(column(&kernels, "name"), names, "{variant}");
        assert_eq!(column(&kernels, "total_ns"), json!([1000, 10]), "{variant}");
    }
}

fn read_counters(content: &str) -> Output {
    let tree = Tree::new();
    tree.write("a.csv", content);
    run(&[
        "--format",
        "csv",
        "kernels",
        "--counters",
        &tree.at("a.csv"),
    ])
}

#[test]
fn a_title_or_a_row_of_totals_is_never_taken_for_data() {
    const HEADER: &str =
        "Dispatch_Id,Agent_Id,Kernel_Name,VGPR_Count,SGPR_Count,Counter_Name,Counter_Value,A,B\n";
    const ROW: &str = "1,1,blur,8,16,SQ_WAVES,64,1,9\n";
    let header_with_blanks = HEADER.replace('_', " ");

    let clean = stdout(&read_counters(&format!("{HEADER}{ROW}")));
    let with_title = read_counters(&format!("My run,,,\n,,,\n{header_with_blanks}{ROW}"));
    let with_totals = read_counters(&format!("{HEADER}{ROW}Total,1,,8,16,,64,1,9\n"));
    let with_two_cells_above = read_counters(&format!("Run,of today\n{HEADER}{ROW}"));

    assert_contains(&clean, "sq_waves,64");
    assert_eq!(stdout(&with_title), clean);
    assert_eq!(stdout(&with_totals), clean);
    assert_contains(stderr(&with_totals), "row 3 is left out");
    assert_contains(stderr(&with_two_cells_above), "format is unknown");
}

#[test]
fn a_number_with_a_thousands_separator_is_refused() {
    for end_ns in ["\"6,000\"", "6.000", "6 000"] {
        let trace = format!("Kernel_Name,Start_Timestamp,End_Timestamp\nblur,0,{end_ns}\n");

        assert_contains(stderr(&read_counters(&trace)), "is no whole number");
    }

    let from_perf = "1,,amdgpu_pmu/sq_waves/,9,100.00,,\n\
                     \"3,200\",,amdgpu_pmu/sq_waves/,9,100.00,,\n";
    assert_contains(stderr(&read_counters(from_perf)), "line 2 is left out");
}

#[test]
fn bad_rows_are_named_and_the_rest_is_read_across_blocks() {
    // Each good row takes 1 ns, and has a line break inside its quotes.
    let good_rows = "KERNEL_DISPATCH,1,1,5,3,\"two\nlines\",6,30,31\n".repeat(100_000);
    let rounded_row = "KERNEL_DISPATCH,1,1,5,3,h,6,8.8E+15,9\n";
    let truncated_row = "KERNEL_DISPATCH,1";
    let tree = Tree::new();
    tree.write(
        "a.csv",
        [TRACE, &good_rows, rounded_row, truncated_row].concat(),
    );

    let output = run_json(&["kernels", &tree.at("a.csv")]);

    assert_eq!(parse_rows(&output)[0]["total_ns"], 100_000);
    let warnings = stderr(&output);
    assert_contains(
        &warnings,
        r#"a.csv, row 100004 is left out: the timestamp "8.8E+15""#,
    );
    assert_contains(&warnings, "row 100005 is left out: it has 2 fields");
}

#[test]
fn a_file_without_data_fails_with_the_cause() {
    let files = [
        ("", "it is empty"),
        ("hello\n", "format is unknown"),
        ("Name,Calls,TotalDurationNs\n", "only statistics"),
    ];
    for (content, cause) in files {
        let output = run_on("report", content);

        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_contains(stderr(&output), cause);
    }
}
