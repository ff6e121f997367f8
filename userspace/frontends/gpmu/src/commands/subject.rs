//! The GPUs that `list` and `explain` speak of: this machine's, or a chip that is named.

use anyhow::{Result, bail};
use gpmu_metrics::Gpu;
use pmu_core::chip::{CHIPS, Chip};
use pmu_core::protocol::PmuName;

use super::devices;
use crate::context::Context;

#[derive(clap::Args)]
pub(super) struct Subjects {
    /// Speak of this chip, such as gfx942, instead of this machine's GPUs
    #[arg(long, value_parser = chip)]
    arch: Option<&'static Chip>,
}

pub(super) struct Subject {
    pub(super) name: Option<PmuName>,
    pub(super) gpu: Gpu,
}

fn chip(name: &str) -> Result<&'static Chip, String> {
    let names = || CHIPS.iter().map(Chip::to_string);
    let found = CHIPS
        .iter()
        .zip(names())
        .find(|(_, known)| known.eq_ignore_ascii_case(name));
    found
        .map(|(chip, _)| chip)
        .ok_or_else(|| format!("choose from {}", names().collect::<Vec<_>>().join(", ")))
}

impl Subjects {
    /// With `one_per_chip`, GPUs that are like an earlier one are left out.
    pub(super) fn find(&self, context: &Context, one_per_chip: bool) -> Result<Vec<Subject>> {
        if let Some(chip) = self.arch {
            return Ok(vec![Subject {
                name: None,
                gpu: context.definitions().apply(Gpu::new(&chip.to_string())),
            }]);
        }
        let mut subjects: Vec<Subject> = Vec::new();
        for entry in devices::entries(context)?
            .iter()
            .filter(|entry| entry.chip().is_some())
        {
            let gpu = context
                .definitions()
                .apply(gpmu_collect::describe(&entry.node, entry.topology.as_ref()));
            if !one_per_chip || subjects.iter().all(|known| known.gpu.target != gpu.target) {
                subjects.push(Subject {
                    name: entry.name,
                    gpu,
                });
            }
        }
        if subjects.is_empty() {
            bail!("no supported AMD GPU was found; name a chip instead, with '--arch gfx1201'");
        }
        Ok(subjects)
    }
}
