//! The command line, the viewer and the MCP server give the same rows for the same capture.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use common::mcp::McpClient;
use common::{Server, Tree, checkout, command, data_file, other, run, text, words};
use gpmu_corpus::Corpus;
use gpmu_corpus::wait::{RunInTime, in_time};
use serde_json::{Value, json};

/// A running `gpmu view`.
struct Viewer {
    server: Server,
    token: String,
}

impl Viewer {
    fn start(arguments: &[&str]) -> Self {
        let mut command = command(arguments);
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let mut url = String::new();
        in_time("the viewer's address", || stdout.read_line(&mut url)).unwrap();
        let mut parts = url.trim_start_matches("http://").split('/');
        let server = Server {
            child,
            address: parts.next().unwrap().to_owned(),
            simulator: String::new(),
        };
        let token = parts.next().expect(&url).to_owned();
        Self { server, token }
    }

    fn ask(&self, route: &str, request: Value) -> Value {
        let body = request.to_string();
        let mut stream = TcpStream::connect(&self.server.address).unwrap();
        let head = format!(
            "POST /{}/api/{route} HTTP/1.0\r\nHost: localhost",
            self.token
        );
        write!(
            stream,
            "{head}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut response = String::new();
        in_time("the viewer's answer", || {
            stream.read_to_string(&mut response)
        })
        .unwrap();
        let (_, answer) = response.split_once("\r\n\r\n").unwrap();
        serde_json::from_str(answer).expect(&response)
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn table_with_id<'a>(tables: &'a Value, id: &str) -> &'a Value {
    let mut tables = items(tables).iter();
    tables.find(|table| table["id"] == id).expect(id)
}

fn json_of(arguments: &[&str]) -> Value {
    let output = run(&[&["--format", "json"], arguments].concat());
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Checks that MCP's rows have every value of the command line's JSON. MCP leaves out missing
/// values, and gives `run`, `simulated` and what follows that once for the whole answer.
fn assert_mcp_rows(mcp_rows: &Value, expected: &Value) {
    assert_eq!(items(mcp_rows).len(), items(expected).len());
    for (row, expected) in items(mcp_rows).iter().zip(items(expected)) {
        let columns = expected.as_object().unwrap().iter();
        for (column, value) in columns.take_while(|(column, _)| *column != "simulated") {
            if column != "run" {
                assert_eq!(row[column], *value, "{column} of {expected}");
            }
        }
    }
}

/// Splits a line of a table for people into its cells, which have two blanks or more between them.
fn cells(line: &str) -> Vec<&str> {
    let cells = line.split("  ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).collect()
}

/// Checks that a table of the viewer has the rows that a command prints for people, in all the
/// columns that both show.
fn assert_viewer_rows(table: &Value, arguments: &[&str]) {
    // The viewer neither folds cells nor leaves out columns.
    let mut wide = command(arguments);
    wide.env("COLUMNS", "1000");
    let printed = text(&wide.output_in_time().unwrap().stdout);
    // A title and a note have one cell, and a blank line has none.
    let lines = printed.lines().map(cells);
    let mut lines = lines.skip_while(|cells| cells.len() < 2);
    let headings = lines.next().unwrap();
    let expected_rows = Vec::from_iter(lines.take_while(|cells| cells.len() > 1));
    assert_eq!(items(&table["rows"]).len(), expected_rows.len());

    let mut shared_columns = 0;
    for (index, column) in items(&table["columns"]).iter().enumerate() {
        let Some(position) = headings.iter().position(|label| column["label"] == *label) else {
            continue;
        };
        shared_columns += 1;
        for (row, expected) in items(&table["rows"]).iter().zip(&expected_rows) {
            let shown = cells(row[index].as_str().unwrap()).join(" ");
            assert_eq!(shown, expected[position], "{column} of {arguments:?}");
        }
    }
    assert!(shared_columns >= 4, "{table} and {headings:?}");
}

fn titles(findings: &Value) -> Vec<String> {
    let findings = items(findings).iter();
    findings
        .map(|finding| format!("{} {}", finding["kernel"], finding["title"]))
        .collect()
}

/// Compares the kernels and the findings of a capture, and returns the number of its kernels.
fn compare_kernels_and_findings(capture: &str) -> usize {
    let viewer = Viewer::start(&["view", capture]);
    let mut mcp = McpClient::start(&["mcp"]);

    let kernels = json_of(&["kernels", capture]);
    let answer = mcp.call("kernels", json!({"path": capture}));
    assert_mcp_rows(&answer["rows"], &kernels);
    assert_viewer_rows(
        &viewer.ask("kernels", json!({}))["table"],
        &["kernels", capture],
    );

    let report = json_of(&["report", capture]);
    let findings = titles(&report["findings"]);
    assert!(!findings.is_empty());
    let summary = viewer.ask("summary", json!({}));
    assert_eq!(titles(&summary["findings"]), findings);
    assert_viewer_rows(
        table_with_id(&summary["tables"], "kernels"),
        &["kernels", capture],
    );
    let summary = mcp.call("summary", json!({"path": capture}));
    assert_eq!(
        titles(&summary["findings"]),
        findings[..findings.len().min(10)]
    );
    assert_eq!(summary["coverage"], report["coverage"]);
    items(&kernels).len()
}

/// Writes a capture that has a run for each kernel, numbered from 1. More iterations make a run
/// larger and slower.
fn capture_of_runs(kernels: &[(&str, u32)]) -> Tree {
    let capture = Tree::new();
    for (number, (name, iterations)) in (1..).zip(kernels) {
        let sample = Tree::new();
        let line = format!(
            "trace sample {} --engines 1 --rounds 1 --name {name} --iterations {iterations}",
            sample.root()
        );
        assert!(run(&words(&line)).status.success());
        for (from, to) in [
            (
                "synthetic_0_shader_engine_0_1.att",
                format!("synthetic_0_shader_engine_0_{number}.att"),
            ),
            (
                "ui_output_agent_0_dispatch_1",
                format!("ui_output_agent_0_dispatch_{number}"),
            ),
        ] {
            std::fs::rename(sample.place(from), capture.place(&to)).unwrap();
        }
    }
    capture
}

#[test]
fn a_capture_of_several_runs_and_a_recording_give_the_same_rows_everywhere() {
    let capture = capture_of_runs(&[("small", 2), ("large", 5), ("medium", 3)]);
    let path = capture.root();
    assert_eq!(compare_kernels_and_findings(path), 3);

    // A question about instructions is about the largest run, unless another is chosen.
    let viewer = Viewer::start(&["view", path]);
    let mut mcp = McpClient::start(&["mcp"]);
    for (number, index, chosen) in [("2", Value::Null, Value::Null), ("3", json!(2), json!(3))] {
        let hotspots = ["trace", "hotspots", path, "--run", number, "--top", "10"];
        let answer = mcp.call(
            "hotspots",
            json!({"path": path, "run": chosen, "limit": 10}),
        );
        assert_mcp_rows(&answer["rows"], &json_of(&hotspots));
        let summary = viewer.ask("summary", json!({"run": index}));
        assert_viewer_rows(table_with_id(&summary["tables"], "hotspots"), &hotspots);
    }

    let recording = checkout("userspace/frontends/gpmu/tests/data/version-1.gpmu");
    assert_eq!(compare_kernels_and_findings(recording.to_str().unwrap()), 5);
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_capture_of_three_runs_has_three_kernels_everywhere() {
    let capture = Corpus::open().path("traces/raw/gfx1100_tinygrad_gemm3");
    assert_eq!(compare_kernels_and_findings(capture.to_str().unwrap()), 3);
}

#[test]
fn every_front_end_pairs_the_runs_of_the_same_kernel() {
    // The baseline's largest run, and its run with the same number, are both of another kernel.
    let baseline = capture_of_runs(&[("other", 9), ("gemm", 3)]);
    let changed = capture_of_runs(&[("gemm", 5), ("other", 2)]);
    let diff = [
        "diff",
        baseline.root(),
        changed.root(),
        "--top",
        "100",
        "--by",
        "instruction",
    ];

    let output = run(&diff);
    assert_eq!(output.status.code(), Some(3));
    let said = text(&output.stderr);
    assert!(said.contains("run 2 of the baseline with run 1"), "{said}");

    let arguments = json!({"path": changed.root(), "baseline": baseline.root(), "limit": 100});
    let answer = McpClient::start(&["mcp"]).call("diff", arguments);
    assert_eq!(answer["baseline_run"], 2);
    assert_eq!(answer["regression"], true);
    assert_mcp_rows(&answer["rows"], &json_of(&diff));

    let viewer = Viewer::start(&["view", baseline.root(), changed.root()]);
    let tables = viewer.ask("compare", json!({}));
    assert_viewer_rows(table_with_id(&tables, "instruction_changes"), &diff);
    let by_kernel = ["diff", baseline.root(), changed.root(), "--kernels"];
    assert_viewer_rows(table_with_id(&tables, "kernel_changes"), &by_kernel);
}

#[test]
fn runs_of_different_kernels_are_no_regression() {
    let baseline = capture_of_runs(&[("a", 2), ("b", 2)]);
    let unrelated = capture_of_runs(&[("c", 6), ("d", 2)]);
    let output = run(&["diff", baseline.root(), unrelated.root()]);
    assert_eq!(output.status.code(), Some(0));
    let said = text(&output.stderr);
    assert!(said.contains("no run of the baseline has c"), "{said}");

    // With one run on each side, the user has chosen the pair, and the kernel may be renamed.
    let chosen = run(&["diff", baseline.root(), unrelated.root(), "--run", "1"]);
    assert_eq!(chosen.status.code(), Some(3));
}

#[test]
fn every_front_end_applies_the_users_constants() {
    let recording = checkout("userspace/frontends/gpmu/tests/data/version-1.gpmu");
    let path = recording.to_str().unwrap();
    let constant = "--constant=simd_count=48";
    let occupancy = |arguments: &[&str]| {
        let kernels = ["kernels", path, "-m", "occupancy_percent", "--top", "1"];
        json_of(&[arguments, &kernels].concat())[0]["value"].clone()
    };
    // The recording's GPU has 24 SIMDs, so twice as many halve its occupancy of 75%.
    let expected = occupancy(&[constant]);
    assert_eq!(occupancy(&[]).as_f64().unwrap().round(), 75.0);
    assert_eq!((2.0 * expected.as_f64().unwrap()).round(), 75.0);

    let mut mcp = McpClient::start(&[constant, "mcp"]);
    let answer = mcp.call("counters", json!({"path": path, "kernel": "gemm"}));
    let mut rows = items(&answer["rows"]).iter();
    let row = rows.find(|row| row["metric"] == "occupancy_percent");
    assert_eq!(row.unwrap()["value"], expected);

    let viewer = Viewer::start(&[constant, "view", path]);
    let details = viewer.ask("kernel", json!({"name": "gemm"}));
    let mut rows = items(&table_with_id(&details["tables"], "values")["rows"]).iter();
    let row = rows.find(|row| row[0] == "occupancy_percent").unwrap();
    assert_eq!(row[1], format!("{:.2}", expected.as_f64().unwrap()));
}

#[test]
#[ignore = "needs clang-22"]
fn every_front_end_takes_the_code_for_the_users_chip() {
    let tree = Tree::new();
    let bundle = tree.at("bundle");
    let source = data_file("kernels.hip");
    let compile = format!(
        "-x hip -nogpulib -nogpuinc -O2 {source} --offload-device-only -c -o {bundle} \
         --offload-arch=gfx942,gfx1201"
    );
    other("clang-22", &words(&compile));

    for chip in ["gfx942", "gfx1201"] {
        let listing = json_of(&["isa", &bundle, "--arch", chip, "-k", "scale"]);
        let arguments = json!({"path": bundle, "arch": chip, "kernel": "scale", "limit": 200});
        let answer = McpClient::start(&["mcp"]).call("isa", arguments);
        assert_mcp_rows(&answer["rows"], &listing);

        let viewer = Viewer::start(&["view", &bundle, "--arch", chip]);
        assert_eq!(items(&viewer.ask("kernels", json!({}))["names"]).len(), 4);
        let details = viewer.ask("kernel", json!({"name": "scale(float*)"}));
        let lines: Vec<&str> = details["isa"].as_str().unwrap().lines().collect();
        assert_eq!(lines.len(), items(&listing).len(), "{chip}");
        for (line, instruction) in lines.iter().zip(items(&listing)) {
            assert!(line.ends_with(instruction["text"].as_str().unwrap()));
        }
    }
}
