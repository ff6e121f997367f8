//! Every table of every capture fits a terminal of 100 columns, and tells its kernels apart.

use std::collections::BTreeSet;

use gpmu_corpus::Corpus;
use gpmu_corpus::wait::RunInTime;

use crate::common::{Tree, command, rows_of, stdout, words};

const WIDTH: usize = 100;

/// In these command lines, `@` stands for the input.
const COUNTER_COMMANDS: [&str; 7] = [
    "report @ --full",
    "kernels @",
    "kernels @ --counters",
    "kernels @ -m default",
    "occupancy @",
    "panels @ --top 2",
    "diff @ @",
];
const TRACE_COMMANDS: [&str; 16] = [
    "report @ --full",
    "diff @ @",
    "trace runs @",
    "trace stats @ --hidden",
    "trace stats @ --by source",
    "trace stats @ --by class",
    "trace hotspots @",
    "trace waves @",
    "trace deps @",
    "trace branches @",
    "trace loops @",
    "trace pipes @",
    "trace states @",
    "trace occupancy @",
    "trace dispatches @",
    "trace counters @",
];

/// Returns what a command prints for a terminal, which is nothing if it does not suit the input.
fn printed(line: &str) -> String {
    let mut command = command(&words(line));
    command.env("COLUMNS", WIDTH.to_string());
    stdout(&command.output_in_time().unwrap())
}

fn check_widths(inputs: &[String], commands: &[&str]) {
    for command in commands {
        let mut lines = 0;
        for input in inputs {
            let command = command.replace('@', input);
            for line in printed(&command).lines() {
                assert!(line.chars().count() <= WIDTH, "{command}:\n{line}");
                lines += 1;
            }
        }
        assert!(lines > 0, "{command} printed nothing");
    }
}

fn entries(folders: &[&str]) -> Vec<String> {
    let corpus = Corpus::open();
    let mut inputs = Vec::new();
    for folder in folders {
        for path in corpus.list(folder) {
            if path.is_dir() || path.extension().is_some_and(|ending| ending == "db") {
                inputs.push(path.display().to_string());
            }
        }
    }
    inputs
}

fn counter_inputs() -> Vec<String> {
    entries(&[
        "counters/collections/mat_mult-gfx90a",
        "counters/collections/rocprofiler-compute/vcopy",
        "counters/field",
        "counters/rocpd",
        "counters/rocprof-v1",
        "counters/rocprofv3",
        "counters/rocprofv3/hipkittens",
    ])
}

#[test]
#[ignore = "needs the corpus"]
fn the_tables_of_counters_and_kernels_fit() {
    check_widths(&counter_inputs(), &COUNTER_COMMANDS);
}

#[test]
#[ignore = "needs the corpus"]
fn the_tables_of_thread_traces_fit() {
    let inputs = entries(&["traces/raw", "traces/ui_only"]);
    check_widths(&inputs, &TRACE_COMMANDS);
}

/// Asserts that the first column of a table has a different text in each of `kernels` rows.
fn check_names(line: &str, kernels: usize) {
    let table = printed(line);
    let mut names = BTreeSet::new();
    // The rest of a folded row, and the notes under the table, are indented.
    for row in table.lines().skip(1).filter(|row| !row.starts_with(' ')) {
        let name = row.split("  ").next().unwrap();
        assert!(names.insert(name), "{line} has {name} twice:\n{table}");
    }
    assert!(names.len() >= kernels, "{line}:\n{table}");
}

#[test]
#[ignore = "needs the corpus"]
fn no_two_kernels_of_a_real_capture_look_the_same() {
    for input in counter_inputs() {
        let line = format!("kernels {input}");
        if !printed(&line).is_empty() {
            check_names(&line, rows_of(&line).len());
        }
    }
}

#[test]
fn kernels_that_differ_in_one_far_place_keep_that_place() {
    let padding = "at::native::(anonymous namespace)::TensorIteratorBase".repeat(4);
    let mut trace = String::from("Kind,Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n");
    let names = [
        format!("void mul_mat_q<{padding}, 8, {padding}>(char const*, int)"),
        format!("void mul_mat_q<{padding}, 16, {padding}>(char const*, int)"),
        format!("void mul_mat_q<{padding}, 16, {padding}>(char const*, long)"),
    ];
    for (position, name) in names.iter().enumerate() {
        let start = 1000 * (position + 1);
        trace += &format!("KERNEL_DISPATCH,1,\"{name}\",{start},{}\n", start + 500);
    }
    let tree = Tree::new();
    tree.write("kernel_trace.csv", trace);

    check_names(&format!("kernels {}", tree.root()), names.len());
    check_widths(&[tree.root().to_owned()], &["report @ --full"]);
}
