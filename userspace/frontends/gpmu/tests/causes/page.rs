//! The HTML report.

use crate::common::{Tree, assert_contains, assert_lacks, corpus_file, run_ok, words};
use crate::{Dispatch, MAT_MULT, workload};

fn page_of(input: &str) -> String {
    let tree = Tree::new();
    run_ok(&["report", input, "-o", &tree.at("report.html")]);
    tree.read("report.html")
}

/// Asserts that a page has these texts in this order.
#[track_caller]
fn assert_in_order(page: &str, texts: &[&str]) {
    let (_, mut rest) = page.split_once("</style>").unwrap();
    for text in texts {
        let Some((_, after)) = rest.split_once(text) else {
            panic!("{text:?} is missing or out of order");
        };
        rest = after;
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_page_of_counters_has_the_verdict_and_then_the_panels() {
    let page = page_of(&corpus_file(MAT_MULT));

    let parts = [
        "mat_mult ran once",
        "address-bound",
        "Speed of light",
        "Roofline",
        "<svg",
        "Memory chart",
    ];
    assert_in_order(&page, &parts);
}

#[test]
fn the_page_of_a_trace_has_its_classes_and_its_source() {
    let tree = Tree::new();
    run_ok(&["trace", "sample", &tree.at("sample")]);

    let page = page_of(&tree.at("sample"));

    assert_in_order(&page, &["simulated", "vector-memory wait", "__syncthreads"]);
}

#[test]
fn the_page_of_eight_gpus_names_each_in_its_timeline() {
    let tree = Tree::new();
    let recording = tree.at("eight.gpmu");
    run_ok(&words(&format!(
        "--sim 8xgfx942 record -o {recording} gpmu sim app --steps 1 --scale 100"
    )));

    let page = page_of(&recording);

    let plots: Vec<&str> = page
        .split("<svg")
        .skip(1)
        .map(|rest| rest.split("</svg>").next().unwrap())
        .collect();
    let others = (1..8).map(|gpu| format!(">amdgpu_pmu_{gpu}<"));
    let names: Vec<String> = others.chain([">amdgpu_pmu<".into()]).collect();
    let names_all = |plot: &&str| names.iter().all(|name| plot.contains(name));
    assert!(plots.iter().any(names_all));
}

#[test]
fn a_kernels_name_stays_text() {
    let tree = workload(&Dispatch {
        kernel: "copy<script>alert(1)</script>",
        counters: &[("MemUnitBusy", 99.6)],
        ..Dispatch::default()
    });

    let page = page_of(tree.root());

    assert_lacks(&page, "<script>");
    assert_contains(&page, "copy&lt;script&gt;");
}
