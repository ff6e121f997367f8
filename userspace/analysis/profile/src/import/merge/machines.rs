//! Finds the machine that each part comes from, and the GPUs that the machines have.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::import::agents::{self, IdentifiedGpu};
use crate::import::part::{Part, Parts};
use crate::import::producer::Producer;
use crate::model::Device;
use crate::profile::Profile;

/// A part whose host is known, and whose launches have indices of the GPUs of [`Machines`].
pub(super) struct LocatedPart {
    pub(super) part: Part,
    /// The name of the machine, which is empty if nothing tells it.
    pub(super) host: String,
}

struct HostGpu {
    host: String,
    gpu: IdentifiedGpu,
    /// Whether a list of agents has the GPU, which is then shown even if nothing ran on it.
    is_listed: bool,
}

/// The GPUs of all machines of an input.
#[derive(Default)]
pub(super) struct Machines {
    gpus: Vec<HostGpu>,
    /// The index of each GPU, by its host and its identity there.
    indices: BTreeMap<(String, String), u16>,
}

impl Machines {
    /// Finds the host and the GPUs of each part. `root` is the path of the input.
    pub(super) fn locate(&mut self, mut parts: Parts, root: &Path) -> Vec<LocatedPart> {
        let hosts = hosts_of(&parts.parts, root);
        let mut located = Vec::new();
        for (mut part, host) in std::mem::take(&mut parts.parts).into_iter().zip(hosts) {
            let mut agents = part.agents.as_slice();
            if agents.is_empty() {
                agents = parts.agents_of(&part.producer);
            }
            for agent in agents.iter().filter(|agent| !agent.is_representative) {
                self.add_listed(&host, agent.identify(0));
            }
            let mut indices = Vec::new();
            for gpu in agents::identify(&part.gpu_numbers, part.numbering, agents) {
                indices.push(self.add(HostGpu {
                    host: host.clone(),
                    gpu,
                    is_listed: false,
                }));
            }
            for launch in &mut part.events.launches {
                launch.gpu = indices[usize::from(launch.gpu)];
            }
            for origin in &mut part.events.copy_origins {
                origin.gpu = origin.gpu.map(|gpu| indices[usize::from(gpu)]);
            }
            located.push(LocatedPart { part, host });
        }
        // An input without dispatches, such as a thread trace, may still list its GPUs.
        if self.gpus.is_empty() {
            for agent in parts.agent_lists.values().flatten() {
                self.add_listed("", agent.identify(0));
            }
        }
        located
    }

    fn add_listed(&mut self, host: &str, gpu: IdentifiedGpu) {
        self.add(HostGpu {
            host: host.into(),
            gpu,
            is_listed: true,
        });
    }

    /// Returns the index of a GPU, and adds the GPU if it is new. The last index that fits stands
    /// for all later GPUs.
    fn add(&mut self, gpu: HostGpu) -> u16 {
        let next = self.gpus.len().min(u16::MAX.into()) as u16;
        let mut key = (gpu.host.clone(), gpu.gpu.identity.clone());
        // Files from different machines may name no host, and give two chips the same number.
        let namesake = self.indices.get(&key).map(|&index| self.get(index));
        if namesake.is_some_and(|namesake| !namesake.may_be_same_chip(&gpu)) {
            let identity = format!("{} {}", gpu.gpu.identity, gpu.chip());
            key = (gpu.host.clone(), identity);
        }
        let index = *self.indices.entry(key).or_insert(next);
        if usize::from(index) == self.gpus.len() {
            self.gpus.push(gpu);
        }
        index
    }

    fn get(&self, index: u16) -> &HostGpu {
        &self.gpus[usize::from(index)]
    }

    /// Returns the name that the profiler gave a GPU, such as `Agent 2`.
    pub(super) fn name(&self, index: u16) -> &str {
        &self.get(index).gpu.device.name
    }

    /// Whether the work of one GPU may have run on another in a different pass. The other has the
    /// same chip, and is either on another machine or identified only by a number, as those numbers
    /// change from pass to pass.
    pub(super) fn may_stand_in(&self, first: u16, second: u16) -> bool {
        let first = self.get(first);
        let second = self.get(second);
        let is_vague = first.gpu.bare_number.is_some() || second.gpu.bare_number.is_some();
        first.may_be_same_chip(second) && (first.host != second.host || is_vague)
    }

    /// Adds to the profile the GPUs that are `used` and the other listed ones of their machines,
    /// each under a name of its own. Returns the profile's index for each of the machines' GPUs
    /// that has one.
    pub(super) fn add_to_profile(
        &self,
        used: &BTreeSet<u16>,
        profile: &mut Profile,
    ) -> Vec<Option<u16>> {
        let ranks = BTreeSet::from_iter(self.gpus.iter().filter_map(|gpu| gpu.gpu.device.rank()));
        let used_hosts: BTreeSet<&str> = used.iter().map(|&gpu| &*self.get(gpu).host).collect();
        let mut kept = Vec::new();
        for (index, gpu) in self.gpus.iter().enumerate() {
            let is_on_used_host = used_hosts.is_empty() || used_hosts.contains(&*gpu.host);
            if used.contains(&(index as u16)) || (gpu.is_listed && is_on_used_host) {
                let name = gpu.name_among(used_hosts.len(), ranks.len());
                kept.push(KeptGpu { index, gpu, name });
            }
        }
        kept.sort_by_key(|kept| kept.gpu.order());

        let mut indices = vec![None; self.gpus.len()];
        for namesakes in kept.chunk_by(|a, b| a.name == b.name) {
            for (position, kept) in namesakes.iter().enumerate() {
                let name = match namesakes.len() {
                    1 => kept.name.clone(),
                    _ => kept.distinct_name(position),
                };
                if profile.gpus.len() <= u16::MAX.into() {
                    let device = kept.gpu.gpu.device.clone();
                    profile.gpus.push(Device { name, ..device });
                }
                indices[kept.index] = Some((profile.gpus.len() - 1) as u16);
            }
        }
        indices
    }
}

impl HostGpu {
    /// Returns the GPU's chip, which is empty if it is not known.
    fn chip(&self) -> &str {
        &self.gpu.device.gpu.target
    }

    fn may_be_same_chip(&self, other: &Self) -> bool {
        self.chip() == other.chip() || self.chip().is_empty() || other.chip().is_empty()
    }

    /// Returns the GPU's name, with its rank or its host before it if the profile has several.
    fn name_among(&self, hosts: usize, ranks: usize) -> String {
        let name = &self.gpu.device.name;
        match self.gpu.device.rank() {
            Some(rank) if ranks > 1 => format!("rank {rank}: {name}"),
            _ if hosts > 1 && !self.host.is_empty() => format!("{}: {name}", self.host),
            _ => name.clone(),
        }
    }

    /// Orders GPUs by rank, host and name. The name's length puts `Agent 9` before `Agent 10`.
    fn order(&self) -> impl Ord + use<'_> {
        let gpu = &self.gpu;
        let name = &gpu.device.name;
        let place = (gpu.device.rank(), &self.host);
        (place, name.len(), name, gpu.bare_number, &gpu.identity)
    }
}

/// A GPU that goes into the profile.
struct KeptGpu<'a> {
    /// The index among the machines' GPUs.
    index: usize,
    gpu: &'a HostGpu,
    name: String,
}

impl KeptGpu<'_> {
    /// Returns a name that tells the GPU from the others with its name, among which it has
    /// `position`.
    fn distinct_name(&self, position: usize) -> String {
        let identified = &self.gpu.gpu;
        match identified.bare_number {
            // A GPU of an unknown chip has its number in its name already.
            Some(number) if !identified.device.gpu.target.is_empty() => {
                format!("{} GPU {number}", self.name)
            }
            _ => format!("{} ({})", self.name, position + 1),
        }
    }
}

/// Returns the host of each part, from the first of these that tells it:
///
/// 1. The part's own file.
/// 2. The other files of its folder, if they name only one host.
/// 3. The name of its folder.
/// 4. The other files of the input, if they have only one host.
fn hosts_of(parts: &[Part], root: &Path) -> Vec<String> {
    let mut named_in_folder: BTreeMap<&Path, BTreeSet<&String>> = BTreeMap::new();
    for part in parts {
        let names = named_in_folder.entry(&part.producer.folder).or_default();
        names.extend(&part.host);
    }
    let mut hosts = Vec::new();
    for part in parts {
        let of_neighbours = only_name(&named_in_folder[&*part.producer.folder]);
        let named = part.host.clone().or(of_neighbours);
        hosts.push(named.or_else(|| host_from_folder(&part.producer, root)));
    }
    let fallback = only_name(&hosts.iter().flatten().collect()).unwrap_or_default();
    hosts
        .into_iter()
        .map(|host| host.unwrap_or_else(|| fallback.clone()))
        .collect()
}

fn only_name(names: &BTreeSet<&String>) -> Option<String> {
    if names.len() > 1 {
        return None;
    }
    names.first().map(|&name| name.clone())
}

/// rocprofv3 writes `HOST/PID_kernel_trace.csv` unless it is told otherwise, and `pmc_1/HOST/…` for
/// each pass. The folder that the user named, and that of a pass, are no host's.
fn host_from_folder(producer: &Producer, root: &Path) -> Option<String> {
    let name = producer.folder.file_name()?.to_string_lossy();
    let pass = name.strip_prefix("pmc_").or(name.strip_prefix("pass_"));
    let is_of_a_pass = pass.is_some_and(|number| number.parse::<u32>().is_ok());
    let is_below_root = producer.folder.starts_with(root) && producer.folder != root;
    if !producer.is_named_by_pid() || !is_below_root || is_of_a_pass {
        return None;
    }
    Some(name.into_owned())
}
