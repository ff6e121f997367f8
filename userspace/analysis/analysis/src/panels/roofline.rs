//! A kernel under a roof for each level of memory.
//!
//! A kernel does some operations for each byte that passes a level. That *intensity*, times the
//! level's peak bandwidth, is the most that the level lets it compute. A kernel of 2 FLOP for each
//! byte of a cache that moves 5,000 GB/s cannot pass 10 TFLOP/s, whatever the ALUs could do. The
//! lowest of those roofs and the ALUs' own is the one that the kernel is nearest to.

use gpmu_metrics::panel::Panel;
use gpmu_metrics::{Gpu, Quality, peaks};
use serde::Serialize;

use super::PanelValue;

const GIGA_PER_TERA: f64 = 1e3;
/// These operations are mostly the arithmetic of addresses, and no useful work.
const INDEXING: &str = "valu_int_top_per_s";

/// Where a peak comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PeakSource {
    /// A benchmark reached the peak on this GPU.
    Measured,
    /// The peak follows from the chip's data sheet.
    Theoretical,
}

/// The roof of the ALUs, or of one level of memory.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LevelRoof {
    /// The level, such as `L2`. For the ALUs it is the main type of operation and its unit.
    pub level: String,
    /// The kernel's operations for each byte of the level. The ALUs have none.
    pub flop_per_byte: Option<f64>,
    /// The peak bandwidth of the level, in GB/s.
    pub peak_gb_per_s: Option<f64>,
    /// The most that the kernel can compute under this roof, in TFLOP/s.
    pub roof_tflop_per_s: Option<f64>,
    /// The kernel's rate as a percentage of that.
    pub roof_percent: Option<f64>,
    /// Where the peak comes from.
    pub source: Option<PeakSource>,
}

/// A kernel's rate of operations, and the roofs above it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LevelRoofline {
    /// The rate of all floating-point and matrix operations together, in TFLOP/s.
    pub tflop_per_s: f64,
    /// The roof of the ALUs, and then that of each level that has traffic, from LDS outwards.
    pub roofs: Vec<LevelRoof>,
    /// How far the rates can be trusted.
    #[serde(rename = "status", serialize_with = "super::serialize_quality")]
    pub quality: Quality,
}

/// The peak of a rate: the measured one if there is any, or else the theoretical one.
fn peak_of(figure: &PanelValue, gpu: &Gpu) -> (Option<f64>, Option<PeakSource>) {
    match peaks::measured(figure.metric, gpu) {
        Some(peak) => (Some(peak), Some(PeakSource::Measured)),
        None => (figure.peak, figure.peak.map(|_| PeakSource::Theoretical)),
    }
}

impl LevelRoofline {
    /// The roofline of the figures of its panel. Suspect ones are not used.
    pub(super) fn new(figures: &[&PanelValue], gpu: &Gpu) -> Option<Self> {
        let mut operations = Vec::new();
        let mut levels = Vec::new();
        let mut quality = Quality::Measured;
        for &figure in figures {
            let Some(rate) = figure.value.filter(|&rate| rate > 0.0) else {
                continue;
            };
            if figure.quality >= Quality::Suspect || figure.metric == INDEXING {
                continue;
            }
            quality = quality.max(figure.quality);
            match figure.unit {
                Some("GB/s") => levels.push((figure, rate)),
                _ => operations.push((figure, rate)),
            }
        }
        let &(main, _) = operations.iter().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        if levels.is_empty() {
            return None;
        }
        let tflop_per_s: f64 = operations.iter().map(|(_, rate)| rate).sum();
        let share_of = |roof: Option<f64>| roof.map(|roof| 100.0 * tflop_per_s / roof);

        let (peak, source) = peak_of(main, gpu);
        let is_vector = main.metric.starts_with("valu_");
        let unit = if is_vector { "vector" } else { "matrix" };
        let mut roofs = vec![LevelRoof {
            level: format!("{unit} {}", main.label),
            flop_per_byte: None,
            peak_gb_per_s: None,
            roof_tflop_per_s: peak,
            roof_percent: share_of(peak),
            source,
        }];
        for (figure, gb_per_s) in levels {
            let (peak_gb_per_s, source) = peak_of(figure, gpu);
            let roof = peak_gb_per_s.map(|peak| tflop_per_s * peak / gb_per_s);
            roofs.push(LevelRoof {
                level: figure.label.into(),
                flop_per_byte: Some(GIGA_PER_TERA * tflop_per_s / gb_per_s),
                peak_gb_per_s,
                roof_tflop_per_s: roof,
                roof_percent: share_of(roof),
                source,
            });
        }
        Some(Self {
            tflop_per_s,
            roofs,
            quality,
        })
    }

    /// The lowest of the roofs that are known.
    pub fn lowest(&self) -> Option<&LevelRoof> {
        let share = |roof: &LevelRoof| roof.roof_percent.unwrap_or(0.0);
        let known = self.roofs.iter().filter(|roof| roof.roof_percent.is_some());
        known.max_by(|a, b| share(a).total_cmp(&share(b)))
    }

    /// The kernel's rate against each roof, and its intensity at each level.
    pub(super) fn values(&self) -> Vec<PanelValue> {
        let mut values = Vec::new();
        for roof in &self.roofs {
            let section = format!("Roof of {}", roof.level);
            let figure = |label, metric, value| {
                PanelValue::derived(
                    Panel::Roofline,
                    &section,
                    label,
                    metric,
                    value,
                    self.quality,
                )
            };
            values.push(PanelValue {
                unit: Some("TFLOP/s"),
                peak: roof.roof_tflop_per_s,
                peak_percent: roof.roof_percent,
                ..figure("rate", "roof_tflop_per_s", Some(self.tflop_per_s))
            });
            if roof.flop_per_byte.is_some() {
                values.push(figure(
                    "intensity",
                    "roof_flop_per_byte",
                    roof.flop_per_byte,
                ));
            }
        }
        values
    }
}
