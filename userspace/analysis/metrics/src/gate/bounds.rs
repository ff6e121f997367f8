//! The bounds of the built-in metrics and of RDC's fields.

use pmu_core::chip::Arch;

use crate::Gpu;

/// Two counters are not started and stopped in the same cycle, so a share can be off by this many points.
const SKEW_PERCENT: f64 = 1.0;
/// A clock or a rate may pass its nominal peak by this factor, for the same reason.
const SKEW: f64 = 1.02;
/// A discrete Radeon boosts this far above the highest clock that its driver names.
const BOOST: f64 = 1.35;
/// The highest shader clocks in MHz, for a GPU that does not name its own.
const HIGHEST_CDNA_MHZ: f64 = 2_500.0;
const HIGHEST_MHZ: f64 = 4_000.0;
/// The Infinity Cache answers L2 up to this many times as fast as the memory behind it.
const INFINITY_CACHE: f64 = 4.0;
/// No GPU's memory or Infinity Cache is faster, in GB/s.
const HIGHEST_GB_PER_S: f64 = 32_000.0;
/// A CU has 40 wave slots up to gfx908, and 32 since.
const MOST_WAVES_PER_CU: f64 = 40.0;

/// What the gate makes of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The value is possible. A share that skew took just past 0 or 100 has been put back there.
    Possible(f64),
    /// The value cannot be, for this reason.
    Impossible(String),
}

/// The most that a metric can be, in its own unit.
struct Bound {
    most: f64,
    /// What sets it.
    cause: &'static str,
}

struct Limits<'a> {
    gpu: &'a Gpu,
    constant: &'a dyn Fn(&str) -> Option<f64>,
}

impl Limits<'_> {
    fn positive(&self, name: &str) -> Option<f64> {
        (self.constant)(name).filter(|&value| value > 0.0)
    }

    fn clock_mhz(&self) -> f64 {
        let is_cdna = self.gpu.is_cdna() == Some(true);
        match self.positive("max_engine_clk_fcompute") {
            Some(named) if is_cdna || self.gpu.is_integrated() => named * SKEW,
            Some(named) => named * BOOST,
            None if is_cdna => HIGHEST_CDNA_MHZ,
            None => HIGHEST_MHZ,
        }
    }

    fn operations_per_s(&self, bits: u32) -> Option<f64> {
        let per_cu_cycle = self.positive(&format!("peak_fp{bits}_per_cu_cycle"))?;
        let cus = self.positive("simd_count")? / self.positive("simd_per_cu")?;
        Some(per_cu_cycle * cus * self.clock_mhz() * 1e6)
    }

    fn gb_per_s(&self) -> f64 {
        let has_infinity_cache = self.gpu.arch() != Some(Arch::Gfx90a);
        match self.positive("peak_memory_gb_per_s") {
            Some(peak) if has_infinity_cache => peak * INFINITY_CACHE,
            Some(peak) => peak * SKEW,
            None => HIGHEST_GB_PER_S,
        }
    }

    fn bound(&self, name: &str, unit: &str) -> Option<Bound> {
        let precision = || {
            [16, 32, 64]
                .into_iter()
                .find(|bits| name.contains(&bits.to_string()))
        };
        let arithmetic = "the peak of this GPU";
        let memory = "the peak of this GPU's memory";
        Some(match unit {
            "MHz" => Bound {
                most: self.clock_mhz(),
                cause: "the highest clock of this GPU",
            },
            "TFLOP/s" => Bound {
                most: self.operations_per_s(precision()?)? / 1e12,
                cause: arithmetic,
            },
            "1/s" => Bound {
                most: self.operations_per_s(precision()?)?,
                cause: arithmetic,
            },
            "GB/s" => Bound {
                most: self.gb_per_s(),
                cause: memory,
            },
            "KiB/s" => Bound {
                most: self.gb_per_s() * 1e9 / 1024.0,
                cause: memory,
            },
            "waves" => Bound {
                most: MOST_WAVES_PER_CU * SKEW,
                cause: "the wave slots of a CU",
            },
            _ => return None,
        })
    }
}

/// Judges a value of the built-in metric or RDC field with this name and unit. `constant` gives the
/// constants of `gpu`, or of the part of it that the value is for.
pub fn metric(
    name: &str,
    unit: &str,
    value: f64,
    gpu: &Gpu,
    constant: &dyn Fn(&str) -> Option<f64>,
) -> Verdict {
    if !value.is_finite() {
        return Verdict::Possible(value);
    }
    if unit == "%" {
        if (-SKEW_PERCENT..=100.0 + SKEW_PERCENT).contains(&value) {
            return Verdict::Possible(value.clamp(0.0, 100.0));
        }
        return Verdict::Impossible(format!(
            "{name} comes to {value:.1}, and a share lies between 0 and 100%"
        ));
    }
    if value < 0.0 {
        return Verdict::Impossible(format!("{name} comes to {value:.1}, and cannot be below 0"));
    }
    match (Limits { gpu, constant }).bound(name, unit) {
        Some(Bound { most, cause }) if value > most => Verdict::Impossible(format!(
            "{name} comes to {value:.0} {unit}, above {cause}; its inputs do not cover the same time, as \
             happens with short kernels"
        )),
        _ => Verdict::Possible(value),
    }
}
