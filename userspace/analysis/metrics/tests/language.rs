//! Expressions and definition files, and the faults that users reported of other evaluators.

mod common;

use common::{compute, compute_builtin, engines, measured, mi300x, value_in_a_second};
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Error, Gpu, InputCount, Library, Quality, Reason, Status};

/// The elements of an expression's value, if every counter has 2 XCCs of 3 engines that count:
///
/// ```text
///  1  2  3
/// 11 12 13
/// ```
fn elements(text: &str) -> Vec<f64> {
    let shape = [2, 3, 1, 1, 1, 1];
    let grid = Tensor::generate(shape, |[xcc, se, ..]| (1 + 10 * xcc + se) as f64).unwrap();
    let values = compute(&Library::default(), text, &mi300x(), |_| {
        measured(grid.clone())
    });
    let numbers = values.elements().map(|(_, value)| value.get().unwrap());
    numbers.collect()
}

fn load(text: &str) -> Library {
    let mut library = Library::default();
    let decoded = gpmu_text::decode(text.as_bytes());
    library.load("mine.yaml", &decoded).unwrap();
    library
}

/// A library in which each name is defined as its expression on gfx942.
fn define(definitions: &[(impl AsRef<str>, impl AsRef<str>)]) -> Library {
    let mut file = String::new();
    for (name, expression) in definitions {
        file += &format!("{}:\n  architectures:\n    gfx942:\n", name.as_ref());
        file += &format!("      expression: {}\n", expression.as_ref());
    }
    load(&file)
}

fn compile_error(library: &Library, text: &str) -> Error {
    library.compile(text, &mi300x()).unwrap_err()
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
    for (text, per_instance) in [
        ("sq_waves_sum", false),
        ("sq_waves_avr", false),
        ("2 * sq_waves", false),
        ("sq_waves_max", true),
        ("1 / sq_waves", true),
    ] {
        let formula = Library::default().compile(text, &mi300x()).unwrap();
        assert_eq!(formula.inputs()[0].per_instance, per_instance, "{text}");
    }
}

#[test]
fn errors_point_at_their_place() {
    for (text, column, words) in [
        ("1 + * 2", 5, "expected a number"),
        ("2 * (sq_wavs + 1)", 6, "did you mean 'sq_waves'"),
        ("reduce(sq_waves, median)", 18, "sum, avr"),
        ("(1", 3, "')'"),
    ] {
        let error = compile_error(&Library::default(), text);
        assert_eq!(error.column(), Some(column), "{error}");
        assert!(error.message.contains(words), "{error}");
        assert!(!error.unsupported, "{error}");
    }
    let library = define(&[("a", "b + 1"), ("b", "3 * nothing")]);
    let message = compile_error(&library, "a").to_string();
    assert!(message.starts_with("mine.yaml: b, column 5"), "{message}");
}

#[test]
fn a_cycle_of_definitions_is_refused() {
    let library = define(&[("a", "b"), ("b", "c + 1"), ("c", "a")]);
    let error = compile_error(&library, "a");
    assert!(error.message.contains("a -> b -> c -> a"), "{error}");
}

#[test]
fn input_that_is_too_deep_or_too_long_is_refused() {
    for text in ["(".repeat(5000), "-".repeat(5000), "1+".repeat(20_000)] {
        let error = compile_error(&Library::default(), &text);
        assert!(error.message.contains("at most"), "{error}");
    }
    let brackets = "[".repeat(100_000);
    let error = Library::default().load("deep", &brackets).unwrap_err();
    assert!(error.message.contains("nest at most"), "{error}");
}

#[test]
fn a_definition_that_is_used_twice_is_linked_once() {
    // Each of 60 definitions doubles the next, so copying them all would never end.
    let mut definitions = Vec::new();
    for level in 0..60 {
        let next = level + 1;
        definitions.push((format!("m{level}"), format!("m{next} + m{next}")));
    }
    definitions.push(("m60".into(), "1".into()));
    let values = compute(&define(&definitions), "m0", &mi300x(), |_| unreachable!());
    assert_eq!(values.scalar().get(), Some(2f64.powi(60)));
}

#[test]
fn no_text_causes_a_panic() {
    let tokens = "reduce( select( accumulate( sq_waves tcc_hit , sum max ) ( [ ] DIMENSION_XCC \
        = 1 : / - 0 é // \n HIGH_RES 1e999";
    let tokens: Vec<&str> = tokens.split(' ').collect();
    let counts = [engines(&[1.0, 0.0]), engines(&[1.0; 3])];
    let mut random = fastrand::Rng::with_seed(4);
    let mut measured_results = 0;
    for _ in 0..30_000 {
        let text: String = (0..random.usize(1..9))
            .map(|_| tokens[random.usize(..tokens.len())])
            .collect();
        match Library::default().compile(&text, &mi300x()) {
            Ok(formula) => {
                if formula.compute(&counts, &mi300x()).quality() == Quality::Measured {
                    measured_results += 1;
                }
            }
            Err(error) => {
                error.excerpt();
            }
        }
    }
    assert!(measured_results > 100);
}

const FILE_OF_2026: &str = "\
rocprofiler-sdk:
  firmware_restrictions:
    - firmware_type: CP
      min_version: 186
      reason: it resets
      affected_architectures: [gfx942]
  counters:
    - name: RAW
      definitions:
        - architectures: [gfx942]
          block: SQ
          event: 4

    - name: Twice
      description: Doubled
      definitions:
        - architectures:
            - gfx942
          expression:
            2 * reduce(RAW,
            sum)
";

#[test]
fn the_file_of_2026_loads_however_it_was_saved() {
    let saved_on_windows = format!("\u{feff}{}", FILE_OF_2026.replace('\n', "\r\n"));
    for text in [FILE_OF_2026, &saved_on_windows] {
        let library = load(text);
        let gpu = mi300x().with_properties([("fw_version", 170.0)], "");
        let twice = compute(&library, "TWICE", &gpu, |_| engines(&[1.0, 2.0]));
        assert_eq!(twice.scalar().get(), Some(6.0));
        let on_another_chip = library.compile("Twice", &Gpu::new("gfx1201"));
        assert!(on_another_chip.unwrap_err().unsupported);
        assert_eq!(library.firmware_warnings(&gpu).len(), 1);
    }
}

#[test]
fn division_by_zero_is_unavailable() {
    let hits = compute_builtin("l2_hit_percent", &mi300x(), |_| engines(&[0.0]));
    assert_eq!(hits.quality(), Quality::Unavailable);
    assert_eq!(hits.get(), None);
    let reason = hits.reason().unwrap().to_string();
    assert!(reason.starts_with("division by zero"), "{reason}");
}

#[test]
fn a_metric_built_on_a_suspect_zero_is_unavailable() {
    let mut suspect_zero = engines(&[0.0]);
    let power_state = Reason::Stored("the power state".into());
    suspect_zero.values.lower_to(Status::Suspect(power_state));
    let value = compute_builtin("valu_per_wave", &Gpu::new("gfx1201"), |name| match name {
        "sq_waves" => engines(&[4096.0]),
        _ => suspect_zero.clone(),
    });
    assert!(matches!(
        value.status(),
        Status::Unavailable(Reason::SuspectZero { .. })
    ));
    assert_eq!(
        value.reason().unwrap().to_string(),
        "sq_insts_valu is a suspect 0: the power state"
    );
}

#[test]
fn fetch_size_counts_every_channel_and_every_size() {
    let in_eight_channels =
        compute_builtin("FETCH_SIZE", &Gpu::new("gfx1151"), |name| match name {
            "gl2c_ea_rdreq_128b" => engines(&[1_048_576.0; 8]),
            _ => engines(&[0.0; 8]),
        });
    assert_eq!(in_eight_channels.get(), Some(1_048_576.0));
    for (chip, counter, kib) in [
        ("gfx1200", "gl2c_ea_rdreq_256b", 16_384.0),
        ("gfx950", "tcc_ea0_rdreq_128b", 8192.0),
    ] {
        let fetched = value_in_a_second("FETCH_SIZE", &Gpu::new(chip), &[(counter, 65_536.0)]);
        assert_eq!(fetched, Some(kib), "{chip}");
    }
}

#[test]
fn an_mi300x_has_its_published_peaks() {
    let reads = [("tcc_ea0_rdreq", 2021.97e9 / 64.0)];
    let percent = value_in_a_second("read_peak_percent", &mi300x(), &reads).unwrap();
    assert_eq!(format!("{percent:.1}"), "38.0");
    let peak = value_in_a_second("peak_fp16_tflop_per_s", &mi300x(), &[]).unwrap();
    assert_eq!(format!("{peak:.1}"), "1307.4");
}

/// The requests of pass 0, less the hits and misses of `pass`, which are 50 more.
fn remainder(pass: usize) -> gpmu_metrics::Qualified {
    let in_pass = |total| InputCount {
        pass,
        ..engines(&[total])
    };
    let text = "tcc_req_sum - tcc_hit_sum - tcc_miss_sum";
    compute_builtin(text, &mi300x(), |name| match name {
        "tcc_req" => engines(&[1000.0]),
        "tcc_hit" => in_pass(600.0),
        _ => in_pass(450.0),
    })
}

#[test]
fn a_negative_remainder_of_two_passes_is_inconsistent() {
    let of_two_passes = remainder(1);
    assert_eq!(of_two_passes.get(), None);
    let reason = of_two_passes.reason().unwrap().to_string();
    assert!(reason.starts_with("inconsistent across passes"), "{reason}");
    assert_eq!(remainder(0).get(), Some(-50.0));
}
