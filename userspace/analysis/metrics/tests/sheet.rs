//! Compute Viewer's derived counters. The expected values are worked out by hand.

use gpmu_metrics::sheet::Sheet;
use gpmu_metrics::tensor::Tensor;

/// `A` is 1000 × XCC + 100 × SE + 10 × CU + TIME, on 2 × 2 × 3 × 4.
fn counters() -> Vec<(String, Tensor)> {
    let a = Tensor::from_fn([2, 2, 1, 1, 3, 4], |[xcc, se, _, _, cu, time]| {
        (1000 * xcc + 100 * se + 10 * cu + time) as f64
    })
    .unwrap();
    let series =
        |values: [f64; 4]| Tensor::from_fn([1, 1, 1, 1, 1, 4], |index| values[index[5]]).unwrap();
    vec![
        ("SQ_CYCLES".into(), a.clone()),
        ("A".into(), a),
        ("T".into(), series([1.0, 4.0, 9.0, 16.0])),
        ("SQ_INSTS_SALU:1".into(), series([2.0; 4])),
    ]
}

fn value(text: &str) -> Result<(Vec<usize>, Vec<f64>), String> {
    let counters = counters();
    let mut sheet = Sheet::new(&counters);
    sheet
        .define("file", text)
        .map_err(|error| error.to_string())?;
    let name = sheet.definitions().last().unwrap().name.clone();
    let value = sheet.value(&name).map_err(|error| error.to_string())?;
    Ok((
        [0, 1, 4, 5].map(|axis| value.shape()[axis]).into(),
        value.elements().map(|(_, value)| value).collect(),
    ))
}

#[test]
fn each_construct_has_its_value() {
    #[rustfmt::skip]
    let cases: &[(&str, [usize; 4], &[f64])] = &[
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
    for (text, shape, values) in cases {
        let (found_shape, found) = value(&format!("x := {text}")).unwrap();
        assert!(
            found_shape == shape
                && found
                    .iter()
                    .zip(*values)
                    .all(|(a, b)| a == b || (a - b).abs() < 1e-9),
            "{text}: {found_shape:?} {found:?}"
        );
    }
}

#[test]
fn a_file_as_people_have_it_works() {
    let file = "\u{feff}# cycles\r\n_to := 4\r\n\r\n_c := max[select[select[SQ_CYCLES, 0, axis=XCC], 0, axis=SE], axis=CU] + 0.001\r\n\
                _from := 2\r\n  L1_BW% := 100 * select[T / _c, _from:_to] # the later half\r\n";
    let (shape, values) = value(file).unwrap();
    assert_eq!(
        (shape, values),
        (
            vec![1, 1, 1, 2],
            vec![100.0 * (9.0 / 22.001), 100.0 * (16.0 / 23.001)]
        )
    );
    assert_eq!(value("T := 2 * T").unwrap().1, [2.0, 8.0, 18.0, 32.0]);
}

#[test]
fn errors_name_the_line_the_column_and_the_remedy() {
    let deep = (0..100)
        .map(|level| format!("x{} := x{level}\n", level + 1))
        .collect::<Vec<_>>()
        .concat();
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
        let error = value(text).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
