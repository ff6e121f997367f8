//! Holds the GPUs on which a tracer counts for each dispatch.
//!
//! The lock keeps the agent off the counters. On RDNA, many counters read 0 without the stable
//! power state, which rocprofv3 does not take by itself.

use gpmu_agent::Claim;
use gpmu_profile::Profile;
use pmu_core::protocol::PmuName;
use pmu_core::topology::Topology;

use super::options::{RecordOptions, Resources};
use crate::counting::{apply_constants, check_gpu_numbers};
use crate::error::Error;
use crate::log::Log;

/// A GPU that has been claimed.
pub(super) struct ClaimedGpu {
    name: PmuName,
    claim: Claim,
    /// KFD's id of the GPU.
    pub(super) id: u32,
    pub(super) topology: Topology,
    pub(super) description: gpmu_metrics::Gpu,
}

/// The GPUs that a recording holds.
#[derive(Default)]
pub(super) struct Claims {
    pub(super) gpus: Vec<ClaimedGpu>,
}

impl Claims {
    /// Claims the GPUs that the options name, or else those that the profile has. One that cannot
    /// be had is noted as a problem.
    pub(super) fn take(
        options: &RecordOptions,
        resources: &dyn Resources,
        profile: &mut Profile,
        log: &Log,
    ) -> Result<Self, Error> {
        let settings = resources.settings().map_err(Error::Resource)?;
        let mut usable = Vec::new();
        for (node, gpu) in gpmu_agent::Gpu::all(&resources.system()) {
            match gpu {
                Ok(gpu) => usable.push(gpu),
                Err(_) if node.chip().is_none() => {}
                Err(fault) => profile.problem(format!("gpmu cannot take the {node}: {fault}")),
            }
        }
        if usable.is_empty() {
            return Ok(Self::default());
        }
        let numbers = &options.counters.gpus;
        check_gpu_numbers(numbers, usable.len())?;

        let mut claims = Self::default();
        for (number, gpu) in usable.iter().enumerate() {
            let name = PmuName(number);
            let Some(id) = gpu.node().gpu_id else {
                continue;
            };
            let is_chosen = if numbers.is_empty() {
                // The profile lacks an integrated GPU that sits beside a discrete one.
                let mut ids = profile.gpus.iter().map(|device| device.gpu.value("gpu_id"));
                ids.any(|known| known == Some(id.into()))
            } else {
                numbers.contains(&number)
            };
            if !is_chosen {
                continue;
            }
            let claim = match Claim::take(gpu, &settings) {
                Ok(claim) => claim,
                Err(fault) => {
                    profile.problem(format!("gpmu cannot take {name}: {fault}"));
                    continue;
                }
            };
            match claim.announcement() {
                Some(line) if claim.has_unstable_power() => {
                    profile.problem(format!("{name}: {line}"))
                }
                Some(line) => log.info(format!("{name}: {line}")),
                None => {}
            }
            let topology = gpu.device().topology;
            let description = gpmu_collect::describe(gpu.node(), Some(&topology));
            claims.gpus.push(ClaimedGpu {
                name,
                claim,
                id,
                topology,
                description: apply_constants(description, &options.constants),
            });
        }
        Ok(claims)
    }

    /// Notes it as a problem if someone has changed a GPU's power level.
    pub(super) fn check(&self, profile: &mut Profile) {
        for gpu in &self.gpus {
            if let Err(fault) = gpu.claim.check_power() {
                profile.problem(format!("{}: {fault}, so counters may be too low", gpu.name));
            }
        }
    }
}
