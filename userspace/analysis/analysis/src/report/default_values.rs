//! Chooses the values that are shown for a tally when the user names none.

use gpmu_metrics::{Quality, Reason, builtin};

use crate::system::ENERGY;
use crate::tally::Tally;
use crate::values::{Evaluator, QualifiedValue, Value};

/// The metrics that are shown besides the default set, where the counters allow.
const EXTRA_METRICS: [&str; 8] = [
    "fetch_size_kib",
    "write_size_kib",
    "read_gb_per_s",
    "write_gb_per_s",
    "memory_peak_percent",
    "fp16_tflop_per_s",
    "fp32_tflop_per_s",
    "fp64_tflop_per_s",
];

/// The rows of [`default_qualified_values`], as they are serialised.
pub fn default_values(evaluator: &Evaluator<'_>, tally: &Tally) -> Vec<Value> {
    let rows = default_qualified_values(evaluator, tally);
    rows.into_iter().map(Value::from).collect()
}

/// The default metrics of a tally, and its energy. A tally that has none gives its counters.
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
    let shows_objection = rows.iter().any(|row| was_refused(row) || is_suspect(row));
    if !shows_objection {
        let counters = evaluator.qualified_counters(tally);
        rows.extend(counters.into_iter().find(is_suspect));
    }
    rows.extend(evaluator.qualified_counter(tally, ENERGY));
    rows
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
