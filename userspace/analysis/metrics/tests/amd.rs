//! AMD's own definition files, on counts from real GPUs, against AMD's results.

mod common;

use std::collections::HashMap;

use gpmu_corpus::Corpus;
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Count, Gpu, Library};

const FILES: [&[&str]; 3] = [
    &["2025-08/counter_defs.yaml"],
    &["2024-10/counter_defs.yaml"],
    &["2025-08/basic_counters.xml", "2025-08/derived_counters.xml"],
];

fn load(corpus: &Corpus, files: &[&str]) -> Library {
    let mut library = Library::default();
    for file in files {
        let text =
            std::fs::read_to_string(corpus.path(&format!("counters/definitions/{file}"))).unwrap();
        assert_eq!(library.load(file, &text).unwrap(), []);
    }
    library
}

/// A row of a pmc_perf file, in which some counters have only a `_sum` column.
fn evaluate(
    library: &Library,
    metric: &str,
    arch: &str,
    simds: f64,
    row: &HashMap<String, String>,
) -> f64 {
    let name = |column: &String| column.trim_end_matches("_sum").to_lowercase();
    let counts: HashMap<String, f64> = row
        .iter()
        .filter_map(|(column, value)| Some((name(column), value.parse().ok()?)))
        .collect();
    let mut gpu = Gpu::new(arch).with_properties([("simd_count", simds)], "sysinfo.csv");
    gpu.recorded = Some(counts.keys().cloned().collect());
    let outcome = common::evaluate(library, metric, &gpu, |name| {
        Count::total(counts[name], Some(1))
    });
    outcome
        .values
        .scalar()
        .unwrap_or_else(|| panic!("{metric}: {outcome:?}"))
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
    assert_eq!(load(&corpus, FILES[0]).loaded_names().len(), 797);
    for files in FILES {
        let (library, mut linked) = (load(&corpus, files), 0);
        for arch in [
            "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201",
        ] {
            for name in library.loaded_names() {
                match library.compile(name, &Gpu::new(arch)) {
                    Ok(_) => linked += 1,
                    Err(error) => assert!(error.unsupported, "{name} on {arch}: {error}"),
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
    let (library, raw) = (
        load(&corpus, FILES[0]),
        corpus.csv("counters/collections/mat_mult-gfx90a/raw/pmc_perf.csv"),
    );
    let expected = corpus.csv("counters/expected/derived_mat_mult.csv");
    assert_eq!(expected.len(), 32);
    for row in expected {
        let (metric, number) = (&row["metric"], |column: &str| {
            row[column].parse::<f64>().unwrap_or(0.0)
        });
        let value = evaluate(&library, metric, "gfx90a", 440.0, &raw[0]);
        assert_close(value, number("value_from_raw"), 1e-12, metric);
        // AMD's value is of another run, and the file says how far the two differ.
        assert_close(
            value,
            number("amd_value"),
            number("relative_difference") * 1.01,
            metric,
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_older_files_and_the_built_in_metrics_agree_with_it() {
    let corpus = Corpus::open();
    let raw = &corpus.csv("counters/collections/mat_mult-gfx90a/raw/pmc_perf.csv")[0];
    let libraries = [
        load(&corpus, FILES[0]),
        load(&corpus, FILES[1]),
        load(&corpus, FILES[2]),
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
        let values = libraries
            .each_ref()
            .map(|library| evaluate(library, metric, "gfx90a", 440.0, raw));
        values
            .iter()
            .for_each(|&value| assert_close(value, values[0], 1e-12, metric));
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_copy_on_five_gpus_gives_the_expected_values() {
    let corpus = Corpus::open();
    let (library, expected) = (
        load(&corpus, FILES[0]),
        corpus.csv("counters/expected/derived_vcopy_computed.csv"),
    );
    assert_eq!(expected.len(), 105);
    for row in expected {
        let raw =
            &corpus.csv(&format!("counters/{}", row["file"]))[row["row"].parse::<usize>().unwrap()];
        let value = evaluate(
            &library,
            &row["metric"],
            &row["arch"],
            row["simd_count"].parse().unwrap(),
            raw,
        );
        assert_close(
            value,
            row["value"].parse().unwrap(),
            1e-12,
            &format!("{row:?}"),
        );
    }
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
        let (raw, counter) = (&file[row["row"].parse::<usize>().unwrap()], &row["counter"]);
        let channel = |index| {
            Some((
                [0, 0, 0, 0, index, 0],
                raw.get(&format!("{counter}[{index}]"))?.parse().ok()?,
            ))
        };
        let channels = Tensor::sparse(&(0..256).filter_map(channel).collect::<Vec<_>>()).unwrap();
        let mut gpu = Gpu::new("gfx90a");
        gpu.recorded = Some([counter.to_lowercase()].into());
        let sum = common::evaluate(
            &Library::default(),
            &format!("reduce({counter},sum)"),
            &gpu,
            |_| Count::instances(channels.clone()),
        );
        assert_eq!(sum.values.scalar(), row["amd_sum"].parse().ok(), "{row:?}");
    }
    assert!(files.len() > 3);
}
