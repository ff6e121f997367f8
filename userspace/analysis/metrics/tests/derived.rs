//! Compute Viewer's derived counters. The expected values were worked out apart from the evaluator.

use gpmu_metrics::Error;
use gpmu_metrics::derived::DerivedCounters;
use gpmu_metrics::tensor::Tensor;

/// The lengths of the viewer's axes: XCC, SE, CU and TIME.
type Shape = [usize; 4];

fn time_series(samples: [f64; 4]) -> Tensor {
    Tensor::generate([1, 1, 1, 1, 1, 4], |[.., time]| samples[time]).unwrap()
}

/// `A` and `SQ_CYCLES` are 1000 × XCC + 100 × SE + 10 × CU + TIME, with the shape 2 × 2 × 3 × 4.
fn counters() -> Vec<(String, Tensor)> {
    let grid = Tensor::generate([2, 2, 1, 1, 3, 4], |[xcc, se, _, _, cu, time]| {
        (1000 * xcc + 100 * se + 10 * cu + time) as f64
    })
    .unwrap();
    vec![
        ("SQ_CYCLES".into(), grid.clone()),
        ("A".into(), grid),
        ("T".into(), time_series([1.0, 4.0, 9.0, 16.0])),
        ("SQ_INSTS_SALU:1".into(), time_series([2.0; 4])),
    ]
}

#[derive(Debug)]
struct Evaluated {
    shape: Shape,
    elements: Vec<f64>,
}

/// Evaluates the last definition of a file.
fn evaluate(file: &str) -> Result<Evaluated, Error> {
    let counters = counters();
    let mut derived = DerivedCounters::new(&counters);
    derived.define("file", file)?;
    let name = derived.definitions().last().unwrap().name.clone();
    let tensor = derived.value(&name)?;
    let [xccs, engines, _, _, cus, samples] = tensor.shape();
    Ok(Evaluated {
        shape: [xccs, engines, cus, samples],
        elements: tensor.elements().map(|(_, value)| value).collect(),
    })
}

/// Expressions, with the shape and the elements of their values.
#[rustfmt::skip]
const CONSTRUCTS: &[(&str, Shape, &[f64])] = &[
    ("1 + 2 * 3 - 8 / 4 / 2", [1, 1, 1, 1], &[6.0]),
    ("-(1.5e1 - .5) * -2E-1 * 10", [1, 1, 1, 1], &[29.0]),
    ("T * SQ_INSTS_SALU:1 - 1", [1, 1, 1, 4], &[1.0, 7.0, 17.0, 31.0]),
    ("INSTS_SALU:1", [1, 1, 1, 4], &[2.0; 4]),
    ("sum[A]", [1, 1, 1, 1], &[26_952.0]),
    ("sum[A, axis=All] / 48 == mean[A]", [1, 1, 1, 1], &[1.0]),
    ("sum[A, axis=[XCC,SE,CU]]", [1, 1, 1, 4], &[6720.0, 6732.0, 6744.0, 6756.0]),
    ("mean[A, axis=[0, 1, 3]]", [1, 1, 3, 1], &[551.5, 561.5, 571.5]),
    ("min[A, axis=[se, wgp, samples]]", [2, 1, 1, 1], &[0.0, 1000.0]),
    ("max[max[A, axis=TIME], axis=[XCC, INSTANCE]]", [1, 2, 1, 1], &[1023.0, 1123.0]),
    ("sum[(T * T)] + sum[2]", [1, 1, 1, 1], &[356.0]),
    ("select[T, 1]", [1, 1, 1, 1], &[4.0]),
    ("select[T, -1, axis=TIME]", [1, 1, 1, 1], &[16.0]),
    ("select[T, 1:3]", [1, 1, 1, 2], &[4.0, 9.0]),
    ("select[T, 0:4:3]", [1, 1, 1, 2], &[1.0, 16.0]),
    ("select[T, -3:(2 + 2)]", [1, 1, 1, 3], &[4.0, 9.0, 16.0]),
    ("select[select[select[A, 1, axis=XCC], 0, axis=SE], 2]", [1, 1, 3, 1], &[1002.0, 1012.0, 1022.0]),
    ("remove[T, 1]", [1, 1, 1, 3], &[1.0, 9.0, 16.0]),
    ("sum[remove[A, -1, axis=CU]]", [1, 1, 1, 1], &[17_808.0]),
    ("delta[T]", [1, 1, 1, 3], &[3.0, 5.0, 7.0]),
    ("mean[delta[A, axis=SE]]", [1, 1, 1, 1], &[100.0]),
    ("linear(4) * T", [1, 1, 1, 4], &[0.0, 4.0, 18.0, 48.0]),
    ("linear(2, axis=SE) * 10 + linear(2)", [1, 2, 1, 2], &[0.0, 1.0, 10.0, 11.0]),
    ("min(T, 5)", [1, 1, 1, 4], &[1.0, 4.0, 5.0, 5.0]),
    ("max(T, 2, 13 - T)", [1, 1, 1, 4], &[12.0, 9.0, 9.0, 16.0]),
    ("(T < 4) + 2 * (T <= 4) + 4 * (T > 9) + 8 * (T >= 9) + 16 * (T == 4)", [1, 1, 1, 4], &[3.0, 18.0, 8.0, 12.0]),
    ("T == 1 | T > 2 & T < 10 - 2", [1, 1, 1, 4], &[1.0, 1.0, 0.0, 0.0]),
    ("1 / (T - 1) # as IEEE has it", [1, 1, 1, 4], &[f64::INFINITY, 1.0 / 3.0, 0.125, 1.0 / 15.0]),
];

#[test]
fn each_construct_has_its_value() {
    for &(text, shape, elements) in CONSTRUCTS {
        let found = evaluate(&format!("x := {text}")).unwrap();
        assert_eq!(found.shape, shape, "{text}");
        for (&element, &expected) in found.elements.iter().zip(elements) {
            let is_close = element == expected || (element - expected).abs() < 1e-9;
            assert!(is_close, "{text}: {found:?}");
        }
    }
}

#[test]
fn a_file_as_people_have_it_works() {
    let lines = [
        "\u{feff}# cycles",
        "_to := 4",
        "",
        "_c := max[select[select[SQ_CYCLES, 0, axis=XCC], 0, axis=SE], axis=CU] + 0.001",
        "_from := 2",
        "  L1_BW% := 100 * select[T / _c, _from:_to] # the later half",
        "",
    ];
    let found = evaluate(&lines.join("\r\n")).unwrap();
    assert_eq!(found.shape, [1, 1, 1, 2]);
    assert_eq!(
        found.elements,
        [100.0 * (9.0 / 22.001), 100.0 * (16.0 / 23.001)]
    );
}

#[test]
fn a_definition_can_use_the_counter_of_its_own_name() {
    let found = evaluate("T := 2 * T").unwrap();
    assert_eq!(found.elements, [2.0, 8.0, 18.0, 32.0]);
}

#[test]
fn errors_name_the_line_the_column_and_the_remedy() {
    let mut deep = String::new();
    for level in 0..100 {
        deep += &format!("x{} := x{level}\n", level + 1);
    }
    for (text, message) in [
        (
            "\nx := sum[A, axis=ROW]",
            "file, line 2, column 18: expected one of XCC",
        ),
        (
            "x := 1 + CYCLS",
            "line 1, column 10: this trace has no counter CYCLS",
        ),
        ("x = 1", "line 1: expected name := expression"),
        (
            "x := select[T, 4]",
            "TIME has 4 positions, so 4 is outside it",
        ),
        ("x := select[T, 0:5]", "so 5 is outside it"),
        ("x := select[T, T]", "must be one number"),
        (
            "x := T + delta[T]",
            "one side has 4 along TIME, and the other 3",
        ),
        ("x := avg[T]", "there is no function avg[…; use sum[]"),
        ("a := b\nb := a", "form a circle: b → a → b"),
        ("x := linear(1e15)", "a value has at most"),
        (
            &format!("x := {}1", "(".repeat(100)),
            "brackets nest at most 64 deep",
        ),
        (&deep, "definitions nest at most 64 deep"),
    ] {
        let error = evaluate(text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
