//! Chooses the GPUs that `list` and `explain` describe: this machine's, or a chip that is named.

use anyhow::{Result, ensure};
use gpmu_metrics::Gpu;
use pmu_core::chip::{CHIPS, Chip};
use pmu_core::protocol::PmuName;

use super::inventory;
use crate::context::Context;

#[derive(clap::Args)]
pub(super) struct SubjectOptions {
    /// Describe this chip, such as gfx942, instead of this machine's GPUs
    #[arg(long, value_parser = parse_chip)]
    arch: Option<&'static Chip>,
}

fn parse_chip(name: &str) -> Result<&'static Chip, String> {
    let found = CHIPS
        .iter()
        .find(|chip| chip.to_string().eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        let names: Vec<String> = CHIPS.iter().map(Chip::to_string).collect();
        format!("choose from {}", names.join(", "))
    })
}

/// A GPU to describe.
pub(super) struct Subject {
    /// A chip that was named has no PMU.
    pub(super) pmu: Option<PmuName>,
    pub(super) gpu: Gpu,
}

impl SubjectOptions {
    /// Returns the chip that was named, or else every supported GPU. There is at least one.
    pub(super) fn every_gpu(&self, context: &Context) -> Result<Vec<Subject>> {
        let definitions = context.definitions();
        if let Some(chip) = self.arch {
            let gpu = definitions.apply(Gpu::new(&chip.to_string()));
            return Ok(vec![Subject { pmu: None, gpu }]);
        }

        let mut subjects = Vec::new();
        for known in inventory::known_gpus(context.backend())? {
            if known.node.chip().is_some() {
                let gpu = gpmu_collect::describe(&known.node, known.topology.as_ref());
                subjects.push(Subject {
                    pmu: known.pmu,
                    gpu: definitions.apply(gpu),
                });
            }
        }
        ensure!(
            !subjects.is_empty(),
            "no supported AMD GPU was found; name a chip instead, with '--arch gfx1201'"
        );
        Ok(subjects)
    }

    /// Returns the first GPU of each chip among those of [`every_gpu`](Self::every_gpu).
    pub(super) fn every_chip(&self, context: &Context) -> Result<Vec<Subject>> {
        let mut firsts: Vec<Subject> = Vec::new();
        for subject in self.every_gpu(context)? {
            let target = &subject.gpu.target;
            if firsts.iter().all(|first| first.gpu.target != *target) {
                firsts.push(subject);
            }
        }
        Ok(firsts)
    }
}
