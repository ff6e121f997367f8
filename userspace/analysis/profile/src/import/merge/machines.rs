//! Which machine each file comes from, and which GPUs the machines have.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Parts;
use crate::import::agents::{self, Agent, Identified};
use crate::import::part::{Part, Writer};
use crate::{Device, Profile};

/// A part whose launches have indices of the GPUs of [`Machines`].
pub(super) struct Located {
    pub(super) part: Part,
    pub(super) host: String,
}

pub(super) struct HostGpu {
    pub(super) host: String,
    pub(super) gpu: Identified,
    /// Whether a list of agents has it.
    is_listed: bool,
}

/// The GPUs of all machines.
#[derive(Default)]
pub(super) struct Machines {
    pub(super) gpus: Vec<HostGpu>,
    index: BTreeMap<(String, String), u16>,
}

/// rocprofv3 writes `HOST/PID_kernel_trace.csv` unless it is told otherwise, and `pmc_1/HOST/…` for each pass.
fn host_by_folder(writer: &Writer, root: &Path) -> Option<String> {
    let name = writer.folder.file_name()?.to_string_lossy();
    let is_pass = ["pmc_", "pass_"].iter().any(|start| {
        name.strip_prefix(start)
            .is_some_and(|rest| rest.parse::<u32>().is_ok())
    });
    let is_inside = writer.folder.starts_with(root) && writer.folder != root;
    (writer.is_named_by_pid() && is_inside && !is_pass).then(|| name.into_owned())
}

/// The host of each part. It is empty if nothing tells it.
fn hosts(parts: &[Part], root: &Path) -> Vec<String> {
    let mut named_in_folder: BTreeMap<&Path, BTreeSet<&String>> = BTreeMap::new();
    for part in parts {
        named_in_folder
            .entry(&part.writer.folder)
            .or_default()
            .extend(&part.host);
    }
    let host = |part: &Part| {
        let beside = named_in_folder
            .get(&*part.writer.folder)
            .filter(|names| names.len() == 1);
        let beside = beside.and_then(BTreeSet::first).map(|name| (*name).clone());
        part.host
            .clone()
            .or(beside)
            .or_else(|| host_by_folder(&part.writer, root))
    };
    let hosts: Vec<Option<String>> = parts.iter().map(host).collect();
    let names: BTreeSet<&String> = hosts.iter().flatten().collect();
    let only = names
        .first()
        .filter(|_| names.len() == 1)
        .map(|name| (*name).clone());
    hosts
        .iter()
        .map(|host| host.clone().or(only.clone()).unwrap_or_default())
        .collect()
}

impl Machines {
    /// The 65,535th GPU stands for all later ones.
    fn add(&mut self, host: &str, gpu: Identified, is_listed: bool) -> u16 {
        let next = self.gpus.len().min(u16::MAX.into()) as u16;
        let index = *self
            .index
            .entry((host.into(), gpu.identity.clone()))
            .or_insert(next);
        if usize::from(index) == self.gpus.len() {
            self.gpus.push(HostGpu {
                host: host.into(),
                gpu,
                is_listed,
            });
        }
        index
    }

    fn add_listed(&mut self, host: &str, agents: &[Agent]) {
        for agent in agents.iter().filter(|agent| !agent.is_sample()) {
            self.add(host, agent.identified(0), true);
        }
    }

    pub(super) fn locate(&mut self, parts: &mut Parts, root: &Path) -> Vec<Located> {
        let hosts = hosts(&parts.parts, root);
        let mut located = Vec::new();
        for (mut part, host) in std::mem::take(&mut parts.parts).into_iter().zip(hosts) {
            let agents = if part.agents.is_empty() {
                parts.agents_of(&part.writer)
            } else {
                &part.agents
            };
            self.add_listed(&host, agents);
            let identified = agents::identify(&part.gpu_numbers, part.numbering, agents);
            let gpus: Vec<u16> = identified
                .into_iter()
                .map(|gpu| self.add(&host, gpu, false))
                .collect();
            for launch in &mut part.profile.launches {
                launch.gpu = gpus[usize::from(launch.gpu)];
            }
            located.push(Located { part, host });
        }
        if self.gpus.is_empty() {
            for agent in parts.agents.values().flatten() {
                self.add("", agent.identified(0), true);
            }
        }
        located
    }

    /// Whether `other` may be the GPU that `gpu` stood in for in another pass: one on another machine, or
    /// one that only a number identifies, as those numbers change from pass to pass.
    pub(super) fn may_stand_in(&self, gpu: u16, other: u16) -> bool {
        let ours = &self.gpus[usize::from(gpu)];
        let theirs = &self.gpus[usize::from(other)];
        let chips = [ours, theirs].map(|known| known.gpu.device.gpu.target.as_str());
        let is_same_chip = chips[0] == chips[1] || chips.contains(&"");
        let is_vague = ours.gpu.bare_number.is_some() || theirs.gpu.bare_number.is_some();
        is_same_chip && (ours.host != theirs.host || is_vague)
    }

    /// Adds to the profile the GPUs that are `used` and the others of their machines, each under a name of
    /// its own. Returns the profile's index for each of ours.
    pub(super) fn publish(&self, used: &BTreeSet<u16>, profile: &mut Profile) -> Vec<u16> {
        let hosts: BTreeSet<&str> = used
            .iter()
            .map(|&gpu| self.gpus[usize::from(gpu)].host.as_str())
            .collect();
        let is_kept = |index: &usize| {
            let gpu = &self.gpus[*index];
            used.contains(&(*index as u16))
                || (gpu.is_listed && (hosts.is_empty() || hosts.contains(gpu.host.as_str())))
        };
        let mut kept: Vec<usize> = (0..self.gpus.len()).filter(is_kept).collect();
        kept.sort_by_key(|&index| {
            let HostGpu { host, gpu, .. } = &self.gpus[index];
            (
                host,
                gpu.device.name.len(),
                &gpu.device.name,
                gpu.bare_number,
                &gpu.identity,
            )
        });
        let name = |known: &HostGpu| match known.host.as_str() {
            host if hosts.len() > 1 && !host.is_empty() => {
                format!("{host}: {}", known.gpu.device.name)
            }
            _ => known.gpu.device.name.clone(),
        };
        let mut indices = vec![0; self.gpus.len()];
        for alike in kept.chunk_by(|&a, &b| name(&self.gpus[a]) == name(&self.gpus[b])) {
            for (place, &index) in alike.iter().enumerate() {
                let known = &self.gpus[index];
                let name = match known.gpu.bare_number {
                    _ if alike.len() == 1 => name(known),
                    Some(number) if !known.gpu.device.gpu.target.is_empty() => {
                        format!("{} GPU {number}", name(known))
                    }
                    _ => format!("{} ({})", name(known), place + 1),
                };
                if profile.gpus.len() <= u16::MAX.into() {
                    profile.gpus.push(Device {
                        name,
                        ..known.gpu.device.clone()
                    });
                }
                indices[index] = (profile.gpus.len() - 1) as u16;
            }
        }
        indices
    }
}
