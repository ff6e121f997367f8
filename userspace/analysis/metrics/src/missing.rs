//! Tells which counters a recording would need for a metric that it lacks.

use std::collections::BTreeSet;

use crate::gpu::Gpu;
use crate::library::Library;

/// The counters that a built-in metric needs and that the recording of `gpu` lacks. There are none
/// if the chip could not count the metric anyway, or if `gpu` is live.
pub fn missing_counters(metric: &str, gpu: &Gpu) -> BTreeSet<String> {
    let mut live = gpu.clone();
    if live.recorded.take().is_none() {
        return BTreeSet::new();
    }
    let Ok(formula) = Library::default().compile(metric, &live) else {
        return BTreeSet::new();
    };
    let mut missing = BTreeSet::new();
    for input in formula.inputs() {
        let recorded_name = match input.accumulate {
            0 => input.name.clone(),
            _ => format!("{}_accum", input.name),
        };
        if !gpu.has_recorded(&recorded_name) {
            missing.insert(input.name.clone());
        }
    }
    missing
}
