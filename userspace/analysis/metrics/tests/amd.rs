//! AMD's own definition files, on counts from real GPUs, against AMD's results.

mod common;

use std::collections::HashMap;

use gpmu_corpus::Corpus;
use gpmu_metrics::tensor::{Axis, Index, Tensor};
use gpmu_metrics::{Gpu, InputCount, Library, Qualified};

const YAML_2025: &[&str] = &["2025-08/counter_defs.yaml"];
const YAML_2024: &[&str] = &["2024-10/counter_defs.yaml"];
const XML: &[&str] = &["2025-08/basic_counters.xml", "2025-08/derived_counters.xml"];

const MATRIX_PRODUCT: &str = "counters/collections/mat_mult-gfx90a/raw/pmc_perf.csv";
/// The SIMDs of the GPU that ran the matrix product.
const MATRIX_PRODUCT_SIMDS: f64 = 440.0;
/// The relative difference that rounding can cause.
const ROUNDING: f64 = 1e-12;

/// A row of a CSV file, by the names of its columns.
type Row = HashMap<String, String>;

fn load(corpus: &Corpus, files: &[&str]) -> Library {
    let mut library = Library::default();
    for file in files {
        let path = corpus.path(&format!("counters/definitions/{file}"));
        let text = std::fs::read_to_string(path).unwrap();
        assert_eq!(library.load(file, &text).unwrap(), []);
    }
    library
}

/// Computes a metric from a row of a pmc_perf file, where some counters have only a `_sum` column.
fn compute_row(library: &Library, metric: &str, chip: &str, simds: f64, row: &Row) -> f64 {
    let mut totals = HashMap::new();
    for (column, text) in row {
        if let Ok(total) = text.parse::<f64>() {
            totals.insert(column.trim_end_matches("_sum").to_lowercase(), total);
        }
    }
    let mut gpu = Gpu::new(chip).with_properties([("simd_count", simds)], "sysinfo.csv");
    gpu.recorded = Some(totals.keys().cloned().collect());
    let values = common::compute(library, metric, &gpu, |name| {
        InputCount::total(Qualified::measured(totals[name]), Some(1))
    });
    let value = values.scalar().get();
    value.unwrap_or_else(|| panic!("{metric}: {values:?}"))
}

fn assert_close(value: f64, expected: f64, tolerance: f64, what: &str) {
    assert!(
        (value - expected).abs() <= tolerance * expected.abs(),
        "{what}: {value} is not {expected}"
    );
}

#[test]
#[ignore = "needs the corpus"]
fn every_definition_loads_and_links_or_names_what_the_chip_lacks() {
    let corpus = Corpus::open();
    assert_eq!(load(&corpus, YAML_2025).loaded_names().len(), 797);
    let chips = "gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201";
    for files in [YAML_2025, YAML_2024, XML] {
        let library = load(&corpus, files);
        let mut linked = 0;
        for chip in chips.split(' ') {
            for name in library.loaded_names() {
                match library.compile(name, &Gpu::new(chip)) {
                    Ok(_) => linked += 1,
                    Err(error) => assert!(error.unsupported, "{name} on {chip}: {error}"),
                }
            }
        }
        assert!(linked > 700, "{files:?}: {linked}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_matrix_product_gives_amds_values() {
    let corpus = Corpus::open();
    let library = load(&corpus, YAML_2025);
    let raw = &corpus.csv(MATRIX_PRODUCT)[0];
    let expected = corpus.csv("counters/expected/derived_mat_mult.csv");
    assert_eq!(expected.len(), 32);
    for row in expected {
        let metric = &row["metric"];
        let number = |column: &str| row[column].parse::<f64>().unwrap_or(0.0);
        let value = compute_row(&library, metric, "gfx90a", MATRIX_PRODUCT_SIMDS, raw);
        assert_close(value, number("value_from_raw"), ROUNDING, metric);
        // AMD's value is of another run, and the file says how far the two differ.
        let tolerance = number("relative_difference") * 1.01;
        assert_close(value, number("amd_value"), tolerance, metric);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_older_files_and_the_built_in_metrics_agree_with_the_newest_file() {
    let corpus = Corpus::open();
    let raw = &corpus.csv(MATRIX_PRODUCT)[0];
    let newest = load(&corpus, YAML_2025);
    let others = [
        load(&corpus, YAML_2024),
        load(&corpus, XML),
        Library::default(),
    ];
    for metric in [
        "FETCH_SIZE",
        "WRITE_SIZE",
        "GPUBusy",
        "Wavefronts",
        "SALUInsts",
        "VALUUtilization",
        "L2CacheHit",
    ] {
        let expected = compute_row(&newest, metric, "gfx90a", MATRIX_PRODUCT_SIMDS, raw);
        for library in &others {
            let value = compute_row(library, metric, "gfx90a", MATRIX_PRODUCT_SIMDS, raw);
            assert_close(value, expected, ROUNDING, metric);
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_copy_on_five_gpus_gives_the_expected_values() {
    let corpus = Corpus::open();
    let library = load(&corpus, YAML_2025);
    let expected = corpus.csv("counters/expected/derived_vcopy_computed.csv");
    assert_eq!(expected.len(), 105);
    for row in expected {
        let file = corpus.csv(&format!("counters/{}", row["file"]));
        let raw = &file[row["row"].parse::<usize>().unwrap()];
        let simds = row["simd_count"].parse().unwrap();
        let value = compute_row(&library, &row["metric"], &row["arch"], simds, raw);
        let expected_value = row["value"].parse().unwrap();
        assert_close(value, expected_value, ROUNDING, &format!("{row:?}"));
    }
}

/// The columns `COUNTER[0]`, `COUNTER[1]` and so on of a row.
fn channels(row: &Row, counter: &str) -> Tensor {
    let mut elements = Vec::new();
    for channel in 0..256 {
        let text = row.get(&format!("{counter}[{channel}]"));
        if let Some(count) = text.and_then(|text| text.parse().ok()) {
            let mut index = Index::default();
            index[Axis::Instance as usize] = channel;
            elements.push((index, count));
        }
    }
    Tensor::from_elements(&elements).unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn channels_add_up_to_amds_sums() {
    let corpus = Corpus::open();
    let mut files = HashMap::new();
    for row in corpus.csv("counters/expected/reduce_sum_exact.csv") {
        let file = files
            .entry(row["file"].clone())
            .or_insert_with(|| corpus.csv(&format!("counters/{}", row["file"])));
        let raw = &file[row["row"].parse::<usize>().unwrap()];
        let counter = &row["counter"];
        let mut gpu = Gpu::new("gfx90a");
        gpu.recorded = Some([counter.to_lowercase()].into());
        let sum = common::compute_builtin(&format!("reduce({counter},sum)"), &gpu, |_| {
            common::measured(channels(raw, counter))
        });
        assert_eq!(sum.get(), row["amd_sum"].parse().ok(), "{row:?}");
    }
    assert!(files.len() > 3);
}
