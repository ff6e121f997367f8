//! Chooses the values that are shown for a tally when the user names none.

use gpmu_metrics::{Quality, Reason, builtin};

use crate::system::ENERGY;
use crate::tally::Tally;
use crate::values::{Evaluator, QualifiedValue, Value};

/// The metrics that are shown besides the default set, where the counters allow.
const EXTRA_METRICS: [&str; 12] = [
    "fetch_size_kib",
    "write_size_kib",
    "read_gb_per_s",
    "write_gb_per_s",
    "read_peak_percent",
    "memory_peak_percent",
    "lds_stall_percent",
    "fp16_tflop_per_s",
    "fp32_tflop_per_s",
    "fp64_tflop_per_s",
    "fp8_tflop_per_s",
    "fp6_fp4_tflop_per_s",
];

/// The rows of [`default_qualified_values`], as they are serialised.
pub fn default_values(evaluator: &Evaluator<'_>, tally: &Tally) -> Vec<Value> {
    let rows = default_qualified_values(evaluator, tally);
    rows.into_iter().map(Value::from).collect()
}

/// The default metrics of a tally, the profiler's own metrics, and the energy. A tally that has no
/// default metric gives its counters.
///
/// A metric without a value is left out, unless its counts were refused. If the gate objects to
/// a counter and no metric shows that, the first such counter is added.
pub fn default_qualified_values(evaluator: &Evaluator<'_>, tally: &Tally) -> Vec<QualifiedValue> {
    let mut rows: Vec<QualifiedValue> = builtin::DEFAULT
        .iter()
        .chain(&EXTRA_METRICS)
        .filter_map(|name| evaluator.qualified_metric(tally, name).ok())
        .filter(|row| row.value.get().is_some() || was_refused(row))
        .collect();
    if rows.is_empty() {
        return evaluator.qualified_counters(tally);
    }
    rows.extend(profilers_values(evaluator, tally, &rows));
    let shows_objection = rows.iter().any(|row| was_refused(row) || is_suspect(row));
    if !shows_objection {
        let counters = evaluator.qualified_counters(tally);
        rows.extend(counters.into_iter().find(is_suspect));
    }
    rows.extend(evaluator.qualified_counter(tally, ENERGY));
    rows
}

/// The values that a profiler derived itself, apart from those that `shown` already stands for.
fn profilers_values(
    evaluator: &Evaluator<'_>,
    tally: &Tally,
    shown: &[QualifiedValue],
) -> Vec<QualifiedValue> {
    let is_shown = |name: &str| {
        let metric = builtin::find_on(name, evaluator.gpu(tally));
        metric.is_some_and(|metric| shown.iter().any(|row| row.metric == metric.name))
    };
    // The name of a counter starts with its block and an underscore.
    let derived = tally.counter_names().filter(|name| !name.contains('_'));
    derived
        .filter(|name| !is_shown(name))
        .filter_map(|name| evaluator.qualified_counter(tally, name))
        .collect()
}

/// Whether a metric has no value although all its inputs were counted, because they cannot be built
/// on.
fn was_refused(row: &QualifiedValue) -> bool {
    matches!(
        row.value.reason(),
        Some(Reason::SuspectZero { .. } | Reason::MeanOfMix)
    )
}

fn is_suspect(row: &QualifiedValue) -> bool {
    row.value.quality() == Quality::Suspect
}
