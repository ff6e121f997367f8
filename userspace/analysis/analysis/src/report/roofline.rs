//! The report's section that puts each kernel under a roofline.
//!
//! A kernel can compute no faster than the GPU's peak rate, and no faster than its operations for
//! each byte times the memory's peak bandwidth. The lower of those two limits is its *roof*.

use serde::Serialize;

use crate::tally::Tally;
use crate::values::Evaluator;

/// Each precision has the metrics `PRECISION_tflop_per_s` and `peak_PRECISION_tflop_per_s`.
const PRECISIONS: [&str; 3] = ["fp16", "fp32", "fp64"];
const GIGA_PER_TERA: f64 = 1e3;

/// One kernel under the roofline of its main precision: a row of a report's `roofline`.
#[derive(Clone, Debug, Serialize)]
pub struct Roofline {
    /// The name of the kernel, or of the GPU in a profile without kernels.
    pub name: String,
    /// The precision with the highest rate in this kernel is `fp16`, `fp32` or `fp64`.
    pub precision: &'static str,
    /// The arithmetic intensity: operations of that precision for each byte of memory traffic.
    pub flop_per_byte: f64,
    /// The kernel's rate of operations of that precision, in TFLOP/s.
    pub tflop_per_s: f64,
    /// The GPU's peak rate at that precision, in TFLOP/s.
    pub peak_tflop_per_s: Option<f64>,
    /// The peak bandwidth of the GPU's memory, in GB/s.
    pub peak_gb_per_s: Option<f64>,
    /// The lower roof at the kernel's intensity is `memory` or `compute`, if both peaks are known.
    pub roof: Option<&'static str>,
    /// The kernel's rate as a percentage of that roof.
    pub roof_percent: Option<f64>,
}

impl Roofline {
    /// The row of a tally, if it has trusted rates of both operations and memory traffic.
    pub(super) fn of(evaluator: &Evaluator<'_>, tally: &Tally) -> Option<Self> {
        let metric = |name: &str| evaluator.trusted_value(tally, name);
        let (precision, tflop_per_s) = main_precision(evaluator, tally)?;
        let gb_per_s = metric("memory_gb_per_s").filter(|&rate| rate > 0.0)?;
        let mut row = Self {
            name: tally.name.clone(),
            precision,
            flop_per_byte: GIGA_PER_TERA * tflop_per_s / gb_per_s,
            tflop_per_s,
            peak_tflop_per_s: metric(&format!("peak_{precision}_tflop_per_s")),
            peak_gb_per_s: metric("peak_memory_gb_per_s"),
            roof: None,
            roof_percent: None,
        };
        if let Some((compute_roof, peak_gb_per_s)) = row.peak_tflop_per_s.zip(row.peak_gb_per_s) {
            let memory_roof = peak_gb_per_s * row.flop_per_byte / GIGA_PER_TERA;
            let is_memory_lower = memory_roof < compute_roof;
            row.roof = Some(if is_memory_lower { "memory" } else { "compute" });
            row.roof_percent = Some(100.0 * tflop_per_s / memory_roof.min(compute_roof));
        }
        Some(row)
    }
}

/// The precision with the highest rate above 0, and that rate in TFLOP/s.
fn main_precision(evaluator: &Evaluator<'_>, tally: &Tally) -> Option<(&'static str, f64)> {
    let rate_of = |precision| evaluator.trusted_value(tally, &format!("{precision}_tflop_per_s"));
    PRECISIONS
        .into_iter()
        .filter_map(|precision| Some((precision, rate_of(precision)?)))
        .filter(|&(_, rate)| rate > 0.0)
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
}
