//! The most that each unit and each level of memory can do.
//!
//! A *theoretical* peak is what a CU or a channel of L2 does in a cycle, times their number, times
//! the highest clock. A *measured* peak is what rocprofiler-compute's benchmarks reached on the GPU
//! itself, and is known only if the input has its `roofline.csv`. Both are constants of a [`Gpu`],
//! so `--constant` can set them.

use crate::data_sheets;
use crate::gpu::Gpu;

/// The constant that has the channels of L2 where the chip does not tell, as on a Radeon.
pub const L2_CHANNELS: &str = data_sheets::L2_CHANNELS;

/// The units whose rates add up to a peak.
#[derive(Clone, Copy)]
enum Units {
    Cus,
    L2Channels,
    /// The constants of a GPU do not tell how many there are, so the peak is not known.
    Unknown,
}

/// The peak of a metric that is the rate of one unit or of one level of memory.
struct RatePeak {
    metric: &'static str,
    /// The constant that has the operations or bytes of one unit in one cycle.
    per_cycle: &'static str,
    units: Units,
}

const fn of_cus(metric: &'static str, per_cycle: &'static str) -> RatePeak {
    RatePeak {
        metric,
        per_cycle,
        units: Units::Cus,
    }
}

const fn of_l2(metric: &'static str) -> RatePeak {
    RatePeak {
        metric,
        per_cycle: "l2_bytes_per_channel_cycle",
        units: Units::L2Channels,
    }
}

const fn unknown(metric: &'static str) -> RatePeak {
    RatePeak {
        metric,
        per_cycle: "",
        units: Units::Unknown,
    }
}

const RATE_PEAKS: [RatePeak; 17] = [
    of_cus("valu_fp16_tflop_per_s", "peak_valu_per_cu_cycle"),
    of_cus("valu_fp32_tflop_per_s", "peak_valu_per_cu_cycle"),
    of_cus("valu_fp64_tflop_per_s", "peak_valu_fp64_per_cu_cycle"),
    of_cus("valu_int_top_per_s", "peak_valu_per_cu_cycle"),
    of_cus("matrix_fp16_tflop_per_s", "peak_fp16_per_cu_cycle"),
    of_cus("matrix_fp32_tflop_per_s", "peak_fp32_per_cu_cycle"),
    of_cus("matrix_fp64_tflop_per_s", "peak_fp64_per_cu_cycle"),
    of_cus("bf16_tflop_per_s", "peak_bf16_per_cu_cycle"),
    of_cus("fp8_tflop_per_s", "peak_fp8_per_cu_cycle"),
    of_cus("fp6_fp4_tflop_per_s", "peak_fp6_fp4_per_cu_cycle"),
    of_cus("int8_top_per_s", "peak_int8_per_cu_cycle"),
    of_cus("lds_gb_per_s", "lds_bytes_per_cu_cycle"),
    of_cus("vector_cache_gb_per_s", "vector_cache_bytes_per_cu_cycle"),
    of_l2("l2_request_gb_per_s"),
    of_l2("l2_gb_per_s"),
    unknown("scalar_cache_gb_per_s"),
    unknown("instruction_cache_gb_per_s"),
];

/// The rates whose peak is the bandwidth of the memory.
const MEMORY_RATES: [&str; 3] = ["read_gb_per_s", "write_gb_per_s", "memory_gb_per_s"];

/// Whether a metric is a rate that neither the memory nor the fastest unit bounds.
pub(crate) fn has_own_peak(metric: &str) -> bool {
    RATE_PEAKS.iter().any(|peak| peak.metric == metric)
}

/// The peak of a metric that [has its own](has_own_peak), in its unit, at a clock of `mhz`.
pub(crate) fn at_clock(
    metric: &str,
    gpu: &Gpu,
    constant: &dyn Fn(&str) -> Option<f64>,
    mhz: f64,
) -> Option<f64> {
    let peak = RATE_PEAKS.iter().find(|peak| peak.metric == metric)?;
    let units = match peak.units {
        Units::Cus => constant("simd_count")? / constant("simd_per_cu")?,
        Units::L2Channels => gpu.l2_channels(constant)?,
        Units::Unknown => return None,
    };
    let per_second = constant(peak.per_cycle)? * units * mhz * 1e6;
    let giga_or_tera = if metric.ends_with("_gb_per_s") {
        1e9
    } else {
        1e12
    };
    (per_second > 0.0 && per_second.is_finite()).then_some(per_second / giga_or_tera)
}

/// The theoretical peak of a built-in rate on `gpu`, in the unit of that metric.
///
/// ```
/// use gpmu_metrics::{Gpu, peaks};
///
/// let properties = [("simd_count", 1216.0), ("max_engine_clk_fcompute", 2100.0)];
/// let mi300x = Gpu::new("gfx942").with_properties(properties, "its data sheet");
/// assert_eq!(peaks::theoretical("fp8_tflop_per_s", &mi300x).unwrap().round(), 2615.0);
/// ```
pub fn theoretical(metric: &str, gpu: &Gpu) -> Option<f64> {
    if MEMORY_RATES.contains(&metric) {
        return gpu.positive("peak_memory_gb_per_s");
    }
    let mhz = gpu.positive("max_engine_clk_fcompute")?;
    at_clock(metric, gpu, &|name| gpu.value(name), mhz)
}

/// The name of the constant that has the measured peak of a metric, such as
/// `measured_memory_gb_per_s`.
pub fn measured_constant(metric: &str) -> String {
    format!("measured_{metric}")
}

/// The most that a benchmark reached of a built-in rate on `gpu`, if the input tells.
pub fn measured(metric: &str, gpu: &Gpu) -> Option<f64> {
    gpu.positive(&measured_constant(metric))
}
