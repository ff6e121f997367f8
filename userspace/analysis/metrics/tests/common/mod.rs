#![allow(dead_code)]

use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Count, Gpu, Library, Outcome};

pub fn mi300x() -> Gpu {
    let properties = [
        ("simd_count", 1216.0),
        ("max_engine_clk_fcompute", 2100.0),
        ("device_id", 29857.0),
        ("gpu_id", 4242.0),
    ];
    Gpu::new("gfx942").with_properties(properties, "a test")
}

/// A count for each engine.
pub fn engines(values: &[f64]) -> Count {
    Count::instances(
        Tensor::from_fn([1, values.len(), 1, 1, 1, 1], |index| values[index[1]]).unwrap(),
    )
}

pub fn evaluate(
    library: &Library,
    metric: &str,
    gpu: &Gpu,
    count: impl Fn(&str) -> Count,
) -> Outcome {
    let formula = library
        .compile(metric, gpu)
        .unwrap_or_else(|error| panic!("{metric}: {error}"));
    formula.evaluate(
        &formula
            .inputs()
            .iter()
            .map(|input| count(&input.name))
            .collect::<Vec<_>>(),
        gpu,
    )
}

/// The value of a built-in metric over one second, in which counters that are not named stay 0.
pub fn value(metric: &str, gpu: &Gpu, counts: &[(&str, f64)]) -> Option<f64> {
    let count = |name: &str| {
        counts
            .iter()
            .find(|(known, _)| *known == name)
            .map_or(0.0, |(_, count)| *count)
    };
    let count = |name: &str| Count {
        duration_s: Some(1.0),
        ..engines(&[count(name)])
    };
    evaluate(&Library::default(), metric, gpu, count)
        .values
        .scalar()
}
