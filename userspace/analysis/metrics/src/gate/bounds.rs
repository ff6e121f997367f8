//! The bounds of the built-in metrics and of RDC's fields.

use pmu_core::chip::Arch;

use crate::gpu::Gpu;
use crate::peaks;
use crate::status::{Peak, Qualified, Reason, Status};

/// Two counters do not start and stop in the same cycle, so a percentage can be off by this many
/// points.
const SKEW_PERCENT: f64 = 1.0;
/// Skew between counters lets a clock or a rate pass its nominal peak by this factor.
pub const SKEW_FACTOR: f64 = 1.02;
/// A discrete Radeon boosts this far above the highest clock that its driver names.
const BOOST_FACTOR: f64 = 1.35;
/// The highest shader clock of an Instinct whose driver does not name one.
const MAX_CDNA_MHZ: f64 = 2_500.0;
/// The highest shader clock of any other GPU whose driver does not name one.
const MAX_MHZ: f64 = 4_000.0;
/// The Infinity Cache answers L2 up to this many times as fast as the memory behind it.
const INFINITY_CACHE_FACTOR: f64 = 4.0;
/// No GPU's memory or Infinity Cache is faster.
const MAX_GB_PER_S: f64 = 32_000.0;
/// A CU has 40 wave slots up to gfx908, and 32 since.
const MAX_WAVES_PER_CU: f64 = 40.0;

/// The most that a metric can be.
struct UpperBound {
    /// The bound, in the unit of the metric.
    max: f64,
    /// The limit of the hardware that sets the bound.
    peak: Peak,
}

/// Works out the peaks of a GPU, or of a part of one, from its constants.
struct Peaks<'a> {
    gpu: &'a Gpu,
    constant: &'a dyn Fn(&str) -> Option<f64>,
}

impl Peaks<'_> {
    /// A constant, unless it is 0, which drivers report for a value that they do not know.
    fn positive(&self, name: &str) -> Option<f64> {
        (self.constant)(name).filter(|&value| value > 0.0)
    }

    fn clock_mhz(&self) -> f64 {
        let is_cdna = self.gpu.is_cdna() == Some(true);
        match self.positive("max_engine_clk_fcompute") {
            Some(nominal) if is_cdna || self.gpu.is_integrated() => nominal * SKEW_FACTOR,
            Some(nominal) => nominal * BOOST_FACTOR,
            None if is_cdna => MAX_CDNA_MHZ,
            None => MAX_MHZ,
        }
    }

    /// The peak of the precision that the name of a metric holds, as `fp32_tflop_per_s` does.
    fn operations_per_s(&self, metric: &str) -> Option<f64> {
        let bits = ["16", "32", "64"]
            .into_iter()
            .find(|&bits| metric.contains(bits))?;
        let per_cu_cycle = self.positive(&format!("peak_fp{bits}_per_cu_cycle"))?;
        let cus = self.positive("simd_count")? / self.positive("simd_per_cu")?;
        Some(per_cu_cycle * cus * self.clock_mhz() * 1e6)
    }

    fn gb_per_s(&self) -> f64 {
        let has_infinity_cache = self.gpu.arch() != Some(Arch::Gfx90a);
        match self.positive("peak_memory_gb_per_s") {
            Some(peak) if has_infinity_cache => peak * INFINITY_CACHE_FACTOR,
            Some(peak) => peak * SKEW_FACTOR,
            None => MAX_GB_PER_S,
        }
    }

    fn upper_bound(&self, metric: &str, unit: &str) -> Option<UpperBound> {
        if peaks::has_own_peak(metric) {
            let max = peaks::at_clock(metric, self.gpu, self.constant, self.clock_mhz())?;
            let peak = match unit {
                "GB/s" => Peak::Cache,
                _ => Peak::Arithmetic,
            };
            return Some(UpperBound { max, peak });
        }
        let (max, peak) = match unit {
            "MHz" => (self.clock_mhz(), Peak::Clock),
            "TFLOP/s" => (self.operations_per_s(metric)? / 1e12, Peak::Arithmetic),
            "1/s" => (self.operations_per_s(metric)?, Peak::Arithmetic),
            "GB/s" => (self.gb_per_s(), Peak::Memory),
            "KiB/s" => (self.gb_per_s() * 1e9 / 1024.0, Peak::Memory),
            "waves" => (MAX_WAVES_PER_CU * SKEW_FACTOR, Peak::WaveSlots),
            _ => return None,
        };
        Some(UpperBound { max, peak })
    }
}

/// Checks a value of the built-in metric or RDC field with this name and unit.
///
/// The result is `measured` if the value is possible, and otherwise `suspect`. It has the same
/// value, except that a percentage that skew took just past 0 or 100 is put back there. `constant`
/// gives the constants of `gpu`, or of the part of it that the value is for.
pub fn check_metric(
    name: &str,
    unit: &str,
    value: f64,
    gpu: &Gpu,
    constant: &dyn Fn(&str) -> Option<f64>,
) -> Qualified {
    let suspect = |reason| Qualified::new(value, Status::Suspect(reason));
    if !value.is_finite() {
        return Qualified::measured(value);
    }
    if unit == "%" {
        if (-SKEW_PERCENT..=100.0 + SKEW_PERCENT).contains(&value) {
            return Qualified::measured(value.clamp(0.0, 100.0));
        }
        return suspect(Reason::PercentOutOfRange {
            metric: name.into(),
            value,
        });
    }
    if value < 0.0 {
        return suspect(Reason::Negative {
            metric: name.into(),
            value,
        });
    }
    let peaks = Peaks { gpu, constant };
    match peaks.upper_bound(name, unit) {
        Some(UpperBound { max, peak }) if value > max => suspect(Reason::AbovePeak {
            metric: name.into(),
            value,
            unit: unit.into(),
            peak,
        }),
        _ => Qualified::measured(value),
    }
}
