//! The metrics that a timeline plots, and their value for any span of time.
//!
//! A metric is worked out from the counts of the whole span, as a table's is. The mean of the hit
//! rates of single polls would be another number, and a wrong one.

use gpmu_metrics::{Formula, Gpu, InputCount, Qualified};
use gpmu_profile::Kind;

use super::quantity::Quantity;
use crate::session::Session;

/// The metrics that are plotted where their counters were recorded, each with its label.
const PLOTTED: [(&str, &str); 19] = [
    ("gpu_active_percent", "GPU active"),
    ("occupancy_percent", "occupancy"),
    ("valu_busy_percent", "vector ALU busy"),
    ("matrix_busy_percent", "matrix unit busy"),
    ("memory_unit_busy_percent", "address unit busy"),
    ("wait_percent", "waves waiting"),
    ("lds_conflict_percent", "LDS conflicts"),
    ("vector_cache_hit_percent", "vector cache hits"),
    ("l2_hit_percent", "L2 hits"),
    ("l2_gb_per_s", "L2 traffic"),
    ("read_gb_per_s", "memory reads"),
    ("write_gb_per_s", "memory writes"),
    ("ipc", "instructions per cycle"),
    ("fp6_fp4_tflop_per_s", "FP6 and FP4"),
    ("fp8_tflop_per_s", "FP8"),
    ("bf16_tflop_per_s", "BF16"),
    ("fp16_tflop_per_s", "FP16"),
    ("fp32_tflop_per_s", "FP32"),
    ("fp64_tflop_per_s", "FP64"),
];

/// A metric that can be worked out from the counters that one GPU has.
#[derive(Clone, Debug)]
pub struct MetricOverTime {
    /// The name that `-m` takes.
    pub name: &'static str,
    /// What people call the metric.
    pub label: &'static str,
    /// The counters that the metric reads.
    pub inputs: Vec<MetricInput>,
    formula: Formula,
    gpu: Gpu,
}

/// One counter that a metric reads.
#[derive(Clone, Copy, Debug)]
pub struct MetricInput {
    /// The index of the counter among the GPU's quantities.
    pub quantity: usize,
    pass: u32,
    /// The number of instances that the counter is the sum of, if that is known.
    instances: Option<usize>,
}

impl MetricOverTime {
    /// Returns the metric's unit, which may be empty.
    pub fn unit(&self) -> &str {
        &self.formula.about.unit
    }

    /// Returns the value for a span of time in which each input had the given mean rate. There is
    /// none if it is not defined, as the hit rate of an idle cache is not, or if it is suspect.
    pub fn value(&self, rates: &[f64], seconds: f64) -> Option<f64> {
        let mut counts = Vec::with_capacity(rates.len());
        for (input, rate) in self.inputs.iter().zip(rates) {
            let mut count = InputCount::total(Qualified::measured(rate * seconds), input.instances);
            count.pass = input.pass as usize;
            count.duration_s = Some(seconds);
            counts.push(count);
        }
        self.formula.compute(&counts, &self.gpu).scalar().trusted()
    }
}

/// Returns the metrics that the quantities of one GPU allow.
pub fn metrics_over_time(session: &Session, quantities: &[Quantity]) -> Vec<MetricOverTime> {
    let profile = session.profile();
    let Some(index) = quantities.first().and_then(|quantity| quantity.gpu) else {
        return Vec::new();
    };
    let mut gpu = profile.gpus[usize::from(index)].gpu.clone();
    let counters = quantities.iter();
    let counters = counters.filter(|quantity| quantity.kind == Kind::Counter);
    gpu.recorded = Some(counters.map(|counter| counter.name.clone()).collect());

    let mut metrics = Vec::new();
    for (name, label) in PLOTTED {
        let Ok(formula) = session.library().compile(name, &gpu) else {
            continue;
        };
        let Some(found) = find_inputs(&formula, quantities) else {
            continue;
        };
        let mut inputs = Vec::new();
        for index in found {
            let quantity = &quantities[index];
            let keys = quantity.series.iter().map(|&at| &profile.series[at].key);
            let instances: Option<usize> = keys.map(|key| Some(key.instances? as usize)).sum();
            inputs.push(MetricInput {
                quantity: index,
                pass: quantity.pass,
                instances: instances.or(gpu.instances(&quantity.name)),
            });
        }
        metrics.push(MetricOverTime {
            name,
            label,
            inputs,
            formula,
            gpu: gpu.clone(),
        });
    }
    metrics
}

/// Returns the index of the quantity for each input of a formula: all from the first pass that has
/// them all, or else each from its first pass.
fn find_inputs(formula: &Formula, quantities: &[Quantity]) -> Option<Vec<usize>> {
    let from_pass = |pass: Option<u32>| {
        let find = |name: &str| {
            quantities.iter().position(|quantity| {
                let is_in_pass = pass.is_none_or(|pass| pass == quantity.pass);
                quantity.kind == Kind::Counter && quantity.name == name && is_in_pass
            })
        };
        let inputs = formula.inputs().iter();
        inputs.map(|input| find(&input.name)).collect()
    };
    let mut passes = Vec::from_iter(quantities.iter().map(|quantity| quantity.pass));
    passes.sort_unstable();
    passes.dedup();
    let of_one_pass = passes.into_iter().find_map(|pass| from_pass(Some(pass)));
    of_one_pass.or_else(|| from_pass(None))
}
