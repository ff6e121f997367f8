//! One built-in metric, and the groups of architectures that its formulas are for.

use pmu_core::chip::Arch::{self, Gfx90a, Gfx103, Gfx110, Gfx115, Gfx120, Gfx942, Gfx950};

use crate::gpu::Gpu;

/// A metric, with its formula for each architecture.
#[derive(Debug)]
pub struct Metric {
    /// The name, which ends with the unit.
    pub name: &'static str,
    /// AMD's names for the same quantity.
    pub aliases: &'static [&'static str],
    /// The unit. It is empty for a count.
    pub unit: &'static str,
    /// What the metric measures.
    pub description: &'static str,
    /// The first that applies to a GPU is used.
    pub(super) formulas: &'static [ArchFormula],
}

/// The expression of a metric on some architectures.
#[derive(Debug)]
pub(super) struct ArchFormula {
    architectures: &'static [Arch],
    expression: &'static str,
}

pub(super) const fn on(architectures: &'static [Arch], expression: &'static str) -> ArchFormula {
    ArchFormula {
        architectures,
        expression,
    }
}

pub(super) const ALL: &[Arch] = &Arch::ALL;
pub(super) const CDNA: &[Arch] = &[Gfx90a, Gfx942, Gfx950];
pub(super) const CDNA_3_AND_4: &[Arch] = &[Gfx942, Gfx950];
pub(super) const RDNA: &[Arch] = &[Gfx103, Gfx110, Gfx115, Gfx120];
pub(super) const RDNA_2_AND_3: &[Arch] = &[Gfx103, Gfx110, Gfx115];
/// The architectures that have an instance of the SQ counters in each WGP, and not in each engine.
pub(super) const SQ_PER_WGP: &[Arch] = &[Gfx110, Gfx115, Gfx120];

impl ArchFormula {
    fn applies_to(&self, gpu: &Gpu) -> bool {
        if let Some(arch) = gpu.arch() {
            return self.architectures.contains(&arch);
        }
        // A recording may not name its chip. A formula then applies if it holds for every chip that
        // the recording could be from.
        match gpu.is_cdna() {
            _ if self.architectures == ALL => true,
            Some(true) => self.architectures == CDNA,
            Some(false) => self.architectures == RDNA,
            None => false,
        }
    }
}

impl Metric {
    /// The expression of the metric on `gpu`, if it has one there.
    pub fn expression(&self, gpu: &Gpu) -> Option<&'static str> {
        self.expressions(gpu).next()
    }

    /// All the expressions of the metric on `gpu`, the best first.
    pub(crate) fn expressions(&self, gpu: &Gpu) -> impl Iterator<Item = &'static str> {
        let formulas = self.formulas.iter();
        let applicable = formulas.filter(|formula| formula.applies_to(gpu));
        applicable.map(|formula| formula.expression)
    }

    /// The aliases, and then the name.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().copied().chain([self.name])
    }
}
