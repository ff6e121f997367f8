//! A metric that is wanted of one GPU.

use gpmu_metrics::{About, Formula, Gpu, Library};
use pmu_core::block::Block;
use pmu_core::counter::Counter;
use pmu_core::topology::{Level, Topology};

use super::levels::{common_prefix, levels_of};

/// The message of the compiler's error, which says what a GPU lacks for a metric.
pub type UnsupportedMessage = String;

/// A metric that is wanted of one GPU.
#[derive(Clone, Debug)]
pub struct Metric {
    /// The name and unit of the metric.
    pub about: About,
    /// The formula, or why the GPU does not support the metric.
    pub formula: Result<Formula, UnsupportedMessage>,
    /// The level whose units each get a value. Without one, the whole GPU gets one value.
    pub by: Option<Level>,
}

impl Metric {
    /// Compiles what [`Library::compile`] takes. It is no error if the GPU does not support it.
    pub fn new(
        library: &Library,
        text: &str,
        gpu: &Gpu,
        by: Option<Level>,
    ) -> Result<Self, gpmu_metrics::Error> {
        let formula = match library.compile(text, gpu) {
            Ok(formula) => Ok(formula),
            Err(error) if error.unsupported => Err(error.message),
            Err(error) => return Err(error),
        };
        Ok(Self {
            about: library.about(text, gpu),
            formula,
            by,
        })
    }

    /// Whether the formula uses the number of SIMDs, and so of CUs, which each unit has its own of.
    pub(super) fn uses_simd_count(&self) -> bool {
        let formula = self.formula.as_ref();
        formula.is_ok_and(|formula| formula.constants().contains("simd_count"))
    }

    /// The levels that name the units that get a value: those down to [`Metric::by`] that all of
    /// `counters` have.
    pub(super) fn shown_levels(
        &self,
        counters: &[Counter],
        topology: &Topology,
    ) -> &'static [Level] {
        let (Some(by), Some(&first_counter)) = (self.by, counters.first()) else {
            return &[];
        };
        // All the units of an XCC share its clock, so GRBM's counters fit any level.
        let shared = counters
            .iter()
            .filter(|counter| counter.block != Block::Grbm)
            .map(|&counter| levels_of(counter, topology))
            .reduce(|levels, others| common_prefix(levels, others))
            .unwrap_or_else(|| levels_of(first_counter, topology));
        // An instance of a cache holds no CUs to divide by.
        let uses_simd_count = self.uses_simd_count();
        let depth = shared
            .iter()
            .take_while(|&&level| level <= by && !(uses_simd_count && level == Level::Inst))
            .count();
        &shared[..depth]
    }
}
