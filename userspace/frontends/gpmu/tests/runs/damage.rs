//! Traces that are cut, malformed, or saved in another way.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use regex::Regex;
use serde_json::Value;

use crate::common::*;
use crate::trace::{GEMM, Trace};

/// Line 2 has the first launch, and each kernel comes after its launch: on lines 3, 5, 7 and 9.
fn four_kernels() -> String {
    let kernels = [("a", 1), ("b", 2), ("c", 4), ("d", 8)];
    Trace::of_kernels(kernels, 10).text()
}

struct Reading {
    /// The sum of the kernels' durations, whose bits tell which of the four were read.
    total_us: u64,
    warnings: String,
}

fn read(name: &str, content: impl AsRef<[u8]>) -> Reading {
    let tree = Tree::new();
    tree.write(name, content);
    let output = run_ok(&["--format", "json", "kernels", &tree.at(name)]);
    Reading {
        total_us: integer_sum(&parse_rows(&output), "total_ns") / 1000,
        warnings: stderr(&output),
    }
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_cut_trace_gives_the_events_before_the_cut_and_its_place() {
    let text = four_kernels();

    let cut = read("cut.json", &text[..text.find("\"c\"").unwrap()]);

    assert_eq!(cut.total_us, 1 + 2);
    assert_contains(&cut.warnings, "cut.json");
    assert_contains(&cut.warnings, "cut short at line 7");
}

#[test]
fn a_cut_archive_gives_what_can_be_unpacked() {
    let kernels = (1..5000).map(|duration_us| (GEMM, duration_us));
    let packed = gzip(&Trace::of_kernels(kernels, 10).text());

    let whole = read("a.json.gz", &packed);
    let cut = read("a.json.gz", &packed[..packed.len() / 2]);

    assert!((whole.total_us / 5..whole.total_us / 3).contains(&cut.total_us));
    assert_contains(&cut.warnings, "cut short");
}

#[test]
fn a_malformed_event_costs_only_itself() {
    let text = four_kernels();
    for (sound, faulty) in [
        (r#""c""#, r#""say "c"""#),
        (r#""c""#, r#""c"#),
        (r#""c""#, r#""c\q""#),
        (r#""dur":4"#, r#""dur":-4"#),
        (r#""dur":4"#, r#""dur":NaN"#),
        (r#""dur":4"#, r#""dur":1e300"#),
    ] {
        let reading = read("a.json", text.replace(sound, faulty));

        assert_eq!(reading.total_us, 1 + 2 + 8, "{faulty}");
        assert_contains(&reading.warnings, "the event at line 7");
    }
}

#[test]
fn a_malformed_header_does_not_cost_the_events() {
    let reading = read("a.json", four_kernels().replace("304", "NaN"));

    assert_eq!(reading.total_us, 15);
    assert_contains(&reading.warnings, "header is malformed at line 1");
}

#[test]
fn whole_numbers_may_have_a_point() {
    let mut trace = Trace::default();
    trace.operator("aten::mm", &[&[2, 3], &[3, 4]], 5..20);
    trace.kernel(GEMM, 15..40);
    let numbers = Regex::new("([\\[,:][0-9]+)").unwrap();
    let tree = Tree::new();
    tree.write("points.json", &*numbers.replace_all(&trace.text(), "$1.0"));
    let dispatches = |input: &str| rows(&["export", "--table", "dispatches", input]);

    assert_eq!(
        dispatches(&tree.at("points.json")),
        dispatches(&trace.save(&tree, "plain.json"))
    );
}

#[test]
fn a_trace_reads_the_same_however_it_was_saved() {
    let text = four_kernels();
    let parsed: Value = serde_json::from_str(&text).unwrap();
    let forms = [
        format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into_bytes(),
        parsed.to_string().into_bytes(),
        format!("{parsed:#}").into_bytes(),
        parsed["traceEvents"].to_string().into_bytes(),
        text.replace("\n]", ",\n]").into_bytes(),
        gzip(&text),
    ];
    for (number, form) in forms.iter().enumerate() {
        let reading = read("TRACE", form);

        assert_eq!(reading.total_us, 15, "form {number}");
        assert_eq!(reading.warnings, "", "form {number}");
    }
}

#[test]
fn a_damaged_rank_does_not_cost_the_others() {
    let tree = Tree::new();
    let text = four_kernels();
    tree.write("rank0.json", &text);
    tree.write(
        "rank1.json",
        &text[..text.find("traceEvents").unwrap() + 20],
    );

    let output = run_ok(&["--format", "json", "breakdown", tree.root()]);

    assert_eq!(parse_rows(&output)[0]["compute_ns"], 15_000);
    assert_contains(stderr(&output), "rank1.json");
}

#[test]
fn the_trace_of_another_tool_is_refused_with_a_remedy() {
    let tree = Tree::new();
    let event = r#"{"ph": "X", "name": "paint", "cat": "blink", "ts": 1, "dur": 2}"#;
    tree.write("a.json", format!(r#"{{"traceEvents": [{event}]}}"#));

    let output = run(&["report", &tree.at("a.json")]);

    assert_eq!(output.status.code(), Some(1));
    assert_contains(stderr(&output), "no events of PyTorch's profiler");
}

#[test]
#[ignore = "needs the corpus"]
fn a_cut_perfetto_trace_names_the_byte() {
    let file = corpus_file("counters/rocprofv3/hip-course-trace/output_results.pftrace");
    let bytes = std::fs::read(file).unwrap();
    let tree = Tree::new();
    tree.write("a.pftrace", &bytes[..bytes.len() - 3]);

    let output = run_ok(&["report", &tree.at("a.pftrace")]);

    assert_contains(stderr(&output), "cut short in the packet at byte");
}
