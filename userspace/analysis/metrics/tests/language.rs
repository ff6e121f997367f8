//! Expressions and definition files, and the faults that users reported of other evaluators.

mod common;

use common::{engines, evaluate, mi300x, value};
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Count, Gpu, Library, Quality};

fn elements(text: &str) -> Vec<f64> {
    let grid = Tensor::from_fn([2, 3, 1, 1, 1, 1], |index| {
        (1 + 10 * index[0] + index[1]) as f64
    })
    .unwrap();
    let outcome = evaluate(&Library::default(), text, &mi300x(), |_| {
        Count::instances(grid.clone())
    });
    outcome.values.elements().map(|(_, value)| value).collect()
}

fn library(text: &str) -> Library {
    let mut library = Library::default();
    library
        .load("mine.yaml", &gpmu_text::decode(text.as_bytes()))
        .unwrap();
    library
}

fn define(definitions: &[(&str, &str)]) -> Library {
    let one = |(name, text): &(&str, &str)| {
        format!("{name}:\n  architectures:\n    gfx942:\n      expression: {text}\n")
    };
    library(&definitions.iter().map(one).collect::<String>())
}

#[test]
fn arithmetic_has_none_of_amds_faults() {
    assert_eq!(elements("0.5 * 1e3 - -2 // half"), [502.0]);
    assert_eq!(elements("8 / 2 / 2 - 1 - 1 + 2 * 3"), [6.0]);
    assert_eq!(
        elements("100 - sq_waves"),
        [99.0, 98.0, 97.0, 89.0, 88.0, 87.0]
    );
    assert_eq!(
        elements("reduce(6 / select(sq_waves, [DIMENSION_XCC=[0]]), sum)"),
        [11.0]
    );
}

#[test]
fn dimensions_are_reduced_and_selected() {
    assert_eq!(elements("sq_waves"), [42.0]);
    assert_eq!(
        elements("reduce(sq_waves, sum, [DIMENSION_SHADER_ENGINE])"),
        [6.0, 36.0]
    );
    assert_eq!(
        elements("reduce(sq_waves, avr, [DIMENSION_XCC])"),
        [6.0, 7.0, 8.0]
    );
    assert_eq!(elements("SQ_WAVES_max - reduce(SQ_WAVES, min)"), [12.0]);
    assert_eq!(
        elements("select(sq_waves, [DIMENSION_XCC=[1], DIMENSION_SHADER_ENGINE=[1:3]])"),
        [25.0]
    );
}

#[test]
fn only_formulas_that_need_instances_ask_for_them() {
    let detail = |text| {
        Library::default()
            .compile(text, &mi300x())
            .unwrap()
            .inputs()[0]
            .per_instance
    };
    assert_eq!(
        [
            "sq_waves_sum",
            "sq_waves_avr",
            "2 * sq_waves",
            "sq_waves_max",
            "1 / sq_waves"
        ]
        .map(detail),
        [false, false, false, true, true]
    );
}

#[test]
fn errors_point_at_their_place() {
    let cases = [
        ("1 + * 2", 5, "expected a number"),
        ("2 * (sq_wavs + 1)", 6, "did you mean 'sq_waves'"),
        ("reduce(sq_waves, median)", 18, "sum, avr"),
        ("(1", 3, "')'"),
    ];
    for (text, column, words) in cases {
        let error = Library::default().compile(text, &mi300x()).unwrap_err();
        assert!(
            error.column() == Some(column) && error.message.contains(words) && !error.unsupported,
            "{error}"
        );
    }
    let error = define(&[("a", "b + 1"), ("b", "3 * nothing")])
        .compile("a", &mi300x())
        .unwrap_err();
    assert!(
        error.to_string().starts_with("mine.yaml: b, column 5"),
        "{error}"
    );
}

#[test]
fn cycles_and_excess_are_refused() {
    let error = define(&[("a", "b"), ("b", "c + 1"), ("c", "a")])
        .compile("a", &mi300x())
        .unwrap_err();
    assert!(error.message.contains("a -> b -> c -> a"), "{error}");
    for text in ["(".repeat(5000), "-".repeat(5000), "1+".repeat(20_000)] {
        assert!(
            Library::default()
                .compile(&text, &mi300x())
                .unwrap_err()
                .message
                .contains("at most")
        );
    }
    let doubling: Vec<_> = (0..60)
        .map(|n| (format!("m{n}"), format!("m{0} + m{0}", n + 1)))
        .chain([("m60".into(), "1".into())])
        .collect();
    let library = define(
        &doubling
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        evaluate(&library, "m0", &mi300x(), |_| unreachable!())
            .values
            .scalar(),
        Some(2f64.powi(60))
    );
    assert!(
        Library::default()
            .load("deep", &"[".repeat(100_000))
            .unwrap_err()
            .message
            .contains("nest at most")
    );
}

#[test]
fn no_text_makes_it_panic() {
    let words = [
        "reduce(",
        "select(",
        "accumulate(",
        "sq_waves",
        "tcc_hit",
        ",",
        "sum",
        "max",
        ")",
        "(",
        "[",
        "]",
        "DIMENSION_XCC",
        "=",
        "1",
        ":",
        "/",
        "-",
        "0",
        "é",
        "//",
        "\n",
        "HIGH_RES",
        "1e999",
    ];
    let (mut random, mut compiled) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..30_000 {
        let text: String = (0..random.usize(1..9))
            .map(|_| words[random.usize(..words.len())])
            .collect();
        match Library::default().compile(&text, &mi300x()) {
            Ok(formula) => {
                compiled += usize::from(
                    formula
                        .evaluate(&[engines(&[1.0, 0.0]), engines(&[1.0; 3])], &mi300x())
                        .quality
                        == Quality::Measured,
                )
            }
            Err(error) => drop(error.excerpt()),
        }
    }
    assert!(compiled > 100);
}

#[test]
fn the_file_of_2026_loads_however_it_was_saved() {
    let text = "rocprofiler-sdk:\n  firmware_restrictions:\n    - firmware_type: CP\n      min_version: 186\n      reason: it resets\n      affected_architectures: [gfx942]\n  counters:\n    - name: RAW\n      definitions:\n        - architectures: [gfx942]\n          block: SQ\n          event: 4\n\n    - name: Twice\n      description: Doubled\n      definitions:\n        - architectures:\n            - gfx942\n          expression:\n            2 * reduce(RAW,\n            sum)\n";
    for text in [
        text.into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let (library, gpu) = (
            library(&text),
            mi300x().with_properties([("fw_version", 170.0)], ""),
        );
        assert_eq!(
            evaluate(&library, "TWICE", &gpu, |_| engines(&[1.0, 2.0]))
                .values
                .scalar(),
            Some(6.0)
        );
        assert!(
            library
                .compile("Twice", &Gpu::new("gfx1201"))
                .unwrap_err()
                .unsupported
        );
        assert_eq!(library.firmware_warnings(&gpu).len(), 1);
    }
}

#[test]
fn division_by_zero_is_unavailable() {
    let outcome = evaluate(&Library::default(), "l2_hit_percent", &mi300x(), |_| {
        engines(&[0.0])
    });
    assert_eq!(
        (outcome.quality, outcome.values.scalar()),
        (Quality::Unavailable, None)
    );
    assert!(outcome.reason.unwrap().starts_with("division by zero"));
}

#[test]
fn a_metric_built_on_a_suspect_zero_is_unavailable() {
    let count = |name: &str| match name {
        "sq_waves" => engines(&[4096.0]),
        _ => Count {
            quality: Quality::Suspect,
            reason: Some("the power state".into()),
            ..engines(&[0.0])
        },
    };
    let outcome = evaluate(
        &Library::default(),
        "valu_per_wave",
        &Gpu::new("gfx1201"),
        count,
    );
    assert!(
        outcome.quality == Quality::Unavailable
            && outcome.reason.unwrap().contains("the power state")
    );
}

#[test]
fn fetch_size_counts_every_channel_and_every_size() {
    let reads = |name: &str| {
        engines(
            &[if name == "gl2c_ea_rdreq_128b" {
                1_048_576.0
            } else {
                0.0
            }; 8],
        )
    };
    assert_eq!(
        evaluate(
            &Library::default(),
            "FETCH_SIZE",
            &Gpu::new("gfx1151"),
            reads
        )
        .values
        .scalar(),
        Some(1_048_576.0)
    );
    assert_eq!(
        value(
            "FETCH_SIZE",
            &Gpu::new("gfx1200"),
            &[("gl2c_ea_rdreq_256b", 65_536.0)]
        ),
        Some(16_384.0)
    );
    assert_eq!(
        value(
            "FETCH_SIZE",
            &Gpu::new("gfx950"),
            &[("tcc_ea0_rdreq_128b", 65_536.0)]
        ),
        Some(8192.0)
    );
}

#[test]
fn an_mi300x_has_its_published_peaks() {
    let requests = 2021.97e9 / 64.0;
    assert_eq!(
        format!(
            "{:.1}",
            value(
                "read_peak_percent",
                &mi300x(),
                &[("tcc_ea0_rdreq", requests)]
            )
            .unwrap()
        ),
        "38.0"
    );
    assert_eq!(
        format!(
            "{:.1}",
            value("peak_fp16_tflop_per_s", &mi300x(), &[]).unwrap()
        ),
        "1307.4"
    );
}

#[test]
fn a_negative_remainder_of_two_passes_is_inconsistent() {
    let remainder = |pass| {
        let count = |name: &str| match name {
            "tcc_req" => engines(&[1000.0]),
            _ => Count {
                pass,
                ..engines(&[if name == "tcc_hit" { 600.0 } else { 450.0 }])
            },
        };
        evaluate(
            &Library::default(),
            "tcc_req_sum - tcc_hit_sum - tcc_miss_sum",
            &mi300x(),
            count,
        )
    };
    assert!(
        remainder(1).values.scalar().is_none()
            && remainder(1)
                .reason
                .unwrap()
                .starts_with("inconsistent across passes")
    );
    assert_eq!(remainder(0).values.scalar(), Some(-50.0));
}
