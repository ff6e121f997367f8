//! Helpers that several test files share.
#![allow(dead_code, reason = "each test file uses only some of them")]

use gpmu_metrics::tensor::{Axis, Tensor};
use gpmu_metrics::{Gpu, InputCount, Library, MetricValues, Qualified};

const MI300X_DEVICE_ID: u16 = 0x74a1;

pub fn mi300x() -> Gpu {
    let properties = [
        ("simd_count", 1216.0),
        ("max_engine_clk_fcompute", 2100.0),
        ("device_id", MI300X_DEVICE_ID.into()),
        ("gpu_id", 4242.0),
    ];
    Gpu::new("gfx942").with_properties(properties, "a test")
}

/// A measured count for each instance.
pub fn measured(instances: Tensor) -> InputCount {
    InputCount::per_instance(Qualified::measured(instances))
}

/// A measured count for each engine.
pub fn engines(counts: &[f64]) -> InputCount {
    let shape = [1, counts.len(), 1, 1, 1, 1];
    measured(Tensor::generate(shape, |index| counts[index[Axis::Se as usize]]).unwrap())
}

/// Compiles a metric, and computes it from what `count` gives for the name of each input.
pub fn compute(
    library: &Library,
    metric: &str,
    gpu: &Gpu,
    count: impl Fn(&str) -> InputCount,
) -> MetricValues {
    let formula = library
        .compile(metric, gpu)
        .unwrap_or_else(|error| panic!("{metric}: {error}"));
    let inputs = formula.inputs().iter();
    let counts: Vec<InputCount> = inputs.map(|input| count(&input.name)).collect();
    formula.compute(&counts, gpu)
}

/// The one number that a metric comes to without any user's definitions.
pub fn compute_builtin(metric: &str, gpu: &Gpu, count: impl Fn(&str) -> InputCount) -> Qualified {
    compute(&Library::default(), metric, gpu, count).scalar()
}

/// The value of a built-in metric over one second. The counters that are not in `totals` are 0.
pub fn value_in_a_second(metric: &str, gpu: &Gpu, totals: &[(&str, f64)]) -> Option<f64> {
    let value = compute_builtin(metric, gpu, |name| {
        let listed = totals.iter().find(|&&(counter, _)| counter == name);
        let total = listed.map_or(0.0, |&(_, total)| total);
        InputCount {
            duration_s: Some(1.0),
            ..engines(&[total])
        }
    });
    value.get()
}
