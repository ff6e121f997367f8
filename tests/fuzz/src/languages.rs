//! The targets for what users type: metrics, derived counters, event strings and families.

use gpmu_analysis::families::Families;
use gpmu_collect::select::Selected;
use gpmu_collect::{Pmu, syntax};
use gpmu_metrics::derived::DerivedCounters;
use gpmu_metrics::tensor::Tensor;
use gpmu_metrics::{Gpu, InputCount, Library, Qualified};
use pmu_core::protocol::PmuName;
use pmu_core::topology::Level;

use crate::devices;

/// Only this many metrics of a file, and of a list, are evaluated, so that one input stays quick.
const MAX_METRICS: usize = 8;

/// Returns a tensor whose elements differ.
fn tensor(shape: [usize; 6]) -> Tensor {
    Tensor::generate(shape, |index| index.iter().sum::<usize>() as f64).expect("a small shape")
}

/// Returns the value of a result. An error is formatted as it would be for a user, since that cuts
/// the input at byte offsets.
fn value_or_show<T>(result: Result<T, gpmu_metrics::Error>) -> Option<T> {
    if let Err(error) = &result {
        std::hint::black_box(error.to_string());
        std::hint::black_box(error.excerpt());
    }
    result.ok()
}

/// Evaluates a metric on made-up counts, and returns whether it compiled.
fn evaluate(library: &Library, metric: &str, gpu: &Gpu) -> bool {
    let Some(formula) = value_or_show(library.compile(metric, gpu)) else {
        return false;
    };
    let count = InputCount::per_instance(Qualified::measured(tensor([1, 2, 2, 2, 1, 1])));
    let counts = vec![count; formula.inputs().len()];
    let result = formula.compute(&counts, gpu);
    for (_, value) in result.elements() {
        assert!(value.value().is_none_or(|value| value.is_finite()));
    }
    true
}

/// Takes the input both as a file of definitions and as the argument of `-m`.
pub(crate) fn metrics(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let gpu = Gpu::new("gfx1201");
    let mut library = Library::default();
    value_or_show(library.load("file", &text));
    library.firmware_warnings(&gpu);

    let defined = library.loaded_names().into_iter().take(MAX_METRICS);
    let listed = gpmu_metrics::split_list(&text).take(MAX_METRICS);
    let mut any_compiled = false;
    for metric in defined.chain(listed) {
        any_compiled |= evaluate(&library, metric, &gpu);
    }
    any_compiled
}

/// Takes the input as a file of derived counters, over two counters of a thread trace.
pub(crate) fn derived_counters(bytes: &[u8]) -> bool {
    let counters = [
        ("SQ_A".into(), tensor([2, 2, 1, 1, 3, 4])),
        ("T:1".into(), tensor([1, 1, 1, 1, 1, 4])),
    ];
    let mut derived = DerivedCounters::new(&counters);
    let text = String::from_utf8_lossy(bytes);
    let was_parsed = value_or_show(derived.define("file", &text)).is_some();

    let definitions = derived.definitions().iter();
    let names: Vec<_> = definitions
        .map(|definition| definition.name.clone())
        .collect();
    let mut any_has_a_value = false;
    for name in &names {
        any_has_a_value |= value_or_show(derived.value(name)).is_some();
    }
    was_parsed && any_has_a_value
}

/// Takes the input as the argument of `-e`, and resolves it on two GPUs.
pub(crate) fn events(bytes: &[u8]) -> bool {
    let Ok(groups) = syntax::parse(&String::from_utf8_lossy(bytes)) else {
        return false;
    };
    let pmus = [
        Pmu {
            name: PmuName(0),
            device: devices::small_radeon(),
        },
        Pmu {
            name: PmuName(1),
            device: devices::small_instinct(),
        },
    ];
    // The input's length chooses the level of `--by`, or none.
    let by = Level::ALL.get(bytes.len() % 8).copied();
    if let Err(error) = Selected::new(&groups, &pmus, by) {
        std::hint::black_box(error.to_string());
    }
    true
}

/// Reads the input as a file of families, and sorts each of its lines as if it named a kernel.
pub(crate) fn families(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut families = Families::default();
    let is_accepted = families.extend(&text).is_ok();
    for line in text.lines() {
        assert!(!families.of(line).is_empty());
    }
    is_accepted
}
