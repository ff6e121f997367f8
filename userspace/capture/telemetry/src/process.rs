//! Which process uses which GPU, from DRM's fdinfo and KFD's `proc` directory.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node, number, pci_address};
use pmu_core::protocol::PciAddress;

use crate::namespace;

const KFD_PROCESSES: &str = "class/kfd/kfd/proc";
const MAX_FILE: u64 = 1 << 16;

/// What one process uses of one PCI device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// The process.
    pub pid: u32,
    /// The device.
    pub address: PciAddress,
    /// Its command's name.
    pub name: Option<String>,
    /// Its control group, which names its service, container or job.
    pub cgroup: Option<String>,
    /// Its resident VRAM.
    pub vram_bytes: Option<u64>,
    /// Its resident system memory.
    pub gtt_bytes: Option<u64>,
    /// The time of its jobs on each engine so far. Work on KFD's queues is not in it.
    pub engine_ns: BTreeMap<String, u64>,
    /// The share of the time since the last scan that it kept its busiest engine busy.
    pub busy_percent: Option<f64>,
    /// Whether it uses KFD, as HIP programs do.
    pub kfd: bool,
}

/// One open DRM file, which several descriptors and processes may share.
type Client = (PciAddress, u64);
type EngineTimes = BTreeMap<String, u64>;

fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .ok()?
        .take(MAX_FILE)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(gpmu_text::decode(&bytes))
}

/// Reads `12`, `12 ns`, `12 KiB` or `12 MiB`.
fn amount(text: &str) -> Option<u64> {
    let mut words = text.split_whitespace();
    let value: u64 = words.next()?.parse().ok()?;
    let shift = words.next().and_then(|unit| {
        ["kib", "mib", "gib"]
            .iter()
            .position(|known| *known == unit)
    });
    value.checked_mul(shift.map_or(1, |position| 1024 << (10 * position)))
}

fn parse(text: &str) -> Option<(Client, Usage)> {
    let text = text.to_lowercase();
    let keys: BTreeMap<&str, &str> = text
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(key, value)| (key.trim(), value.trim()))
        .collect();
    keys.get("drm-driver")
        .filter(|&&driver| driver == "amdgpu")?;
    let (address, id) = (
        pci_address(keys.get("drm-pdev")?)?,
        number(keys.get("drm-client-id")?)?,
    );
    let memory = |region| {
        ["resident", "memory", "total"]
            .iter()
            .find_map(|kind| amount(keys.get(format!("drm-{kind}-{region}").as_str())?))
    };
    let engine = |(key, value): (&&str, &&str)| {
        Some((
            key.strip_prefix("drm-engine-")
                .filter(|name| !name.starts_with("capacity-"))?
                .into(),
            amount(value)?,
        ))
    };
    let engine_ns = keys.iter().filter_map(engine).collect();
    Some((
        (address, id),
        Usage {
            address,
            vram_bytes: memory("vram"),
            gtt_bytes: memory("gtt"),
            engine_ns,
            ..Usage::default()
        },
    ))
}

fn add(total: &mut Option<u64>, more: Option<u64>) {
    *total = more
        .map(|more| more.saturating_add(total.unwrap_or(0)))
        .or(*total);
}

/// Scans the processes, and remembers enough to give rates at the next scan.
pub struct Processes {
    procfs: PathBuf,
    system: Arc<dyn System>,
    nodes: Vec<Node>,
    last: Option<(u64, BTreeMap<Client, EngineTimes>)>,
    hidden: usize,
}

impl Processes {
    /// For the GPUs of `system`, with `procfs` standing for `/proc`.
    pub fn new(procfs: impl Into<PathBuf>, system: Arc<dyn System>) -> Self {
        Self {
            procfs: procfs.into(),
            nodes: discover::nodes(&*system),
            system,
            last: None,
            hidden: 0,
        }
    }

    /// How many processes the last scan was not allowed to look into.
    pub fn hidden(&self) -> usize {
        self.hidden
    }

    fn clients(&mut self, pid: u32) -> Vec<(Client, Usage)> {
        let directory = self.procfs.join(pid.to_string());
        let entries = directory.join("fdinfo").read_dir();
        self.hidden += usize::from(
            entries
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied),
        );
        // A link is far cheaper to read than the file. A copy of procfs may have no links.
        let may_be_drm = |entry: &std::fs::DirEntry| {
            directory
                .join("fd")
                .join(entry.file_name())
                .read_link()
                .ok()
                .is_none_or(|target| target.starts_with("/dev/dri"))
        };
        entries
            .into_iter()
            .flatten()
            .flatten()
            .filter(may_be_drm)
            .filter_map(|entry| parse(&read(&entry.path())?))
            .collect()
    }

    fn scan_drm(&mut self, now_ns: u64) -> BTreeMap<(u32, PciAddress), Usage> {
        let entries = self.procfs.read_dir().into_iter().flatten().flatten();
        let pids: BTreeSet<u32> = entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        let (before, mut seen, mut usages) = (self.last.take(), BTreeMap::new(), BTreeMap::new());
        let mut risen: BTreeMap<((u32, PciAddress), String), u64> = BTreeMap::new();
        for pid in pids {
            for (client, used) in self.clients(pid) {
                // A client that was inherited or passed on counts once, for the lowest pid.
                if seen.contains_key(&client) {
                    continue;
                }
                let usage: &mut Usage = usages.entry((pid, client.0)).or_default();
                add(&mut usage.vram_bytes, used.vram_bytes);
                add(&mut usage.gtt_bytes, used.gtt_bytes);
                let earlier = before
                    .as_ref()
                    .and_then(|(_, clients)| clients.get(&client));
                for (engine, &ns) in &used.engine_ns {
                    let total = usage.engine_ns.entry(engine.clone()).or_default();
                    *total = total.saturating_add(ns);
                    if let Some(earlier) = earlier {
                        let rise = risen.entry(((pid, client.0), engine.clone())).or_default();
                        *rise = rise.saturating_add(
                            ns.saturating_sub(earlier.get(engine).copied().unwrap_or(0)),
                        );
                    }
                }
                seen.insert(client, used.engine_ns);
            }
        }
        let elapsed_ns = before.map_or(0, |(then, _)| now_ns.saturating_sub(then));
        for ((key, _), ns) in risen.into_iter().filter(|_| elapsed_ns > 0) {
            let busy = &mut usages.entry(key).or_default().busy_percent;
            *busy = Some((100.0 * ns as f64 / elapsed_ns as f64).clamp(busy.unwrap_or(0.0), 100.0));
        }
        self.last = Some((now_ns, seen));
        usages
    }

    fn scan_kfd(&self) -> BTreeMap<(u32, PciAddress), Option<u64>> {
        let mut vram = BTreeMap::new();
        for pid in self
            .system
            .list(KFD_PROCESSES)
            .unwrap_or_default()
            .iter()
            .filter_map(|name| name.parse::<u32>().ok())
        {
            for node in &self.nodes {
                // KFD has a file for every GPU that the process can see.
                let bytes = node.gpu_id.and_then(|id| {
                    number(
                        &self
                            .system
                            .read(&format!("{KFD_PROCESSES}/{pid}/vram_{id}"))
                            .ok()?,
                    )
                });
                if bytes > Some(0) {
                    add(vram.entry((pid, node.address)).or_default(), bytes);
                }
            }
        }
        vram
    }

    /// Every user of a GPU at `now_ns`, by pid.
    pub fn scan(&mut self, now_ns: u64) -> Vec<Usage> {
        self.hidden = 0;
        let mut usages = if self.system.is_simulated() {
            BTreeMap::new()
        } else {
            self.scan_drm(now_ns)
        };
        let mut of_kfd = Vec::from_iter(self.scan_kfd());
        of_kfd.sort_by_key(|&(_, vram)| std::cmp::Reverse(vram));
        // The processes of other containers keep their pids on the host, and have no name here.
        let mut foreign = BTreeSet::new();
        for ((host_pid, address), vram) in of_kfd {
            let mut pid = host_pid;
            if !self.system.is_simulated() && !namespace::is_visible(&self.procfs, host_pid) {
                match namespace::find_twin(&usages, address, vram.unwrap_or(0)) {
                    Some(twin) => pid = twin,
                    None if !usages.contains_key(&(pid, address)) => _ = foreign.insert(pid),
                    None => {}
                }
            }
            let usage = usages.entry((pid, address)).or_default();
            // KFD's buffers are in the render node's figure too, but its work is not in the engine times.
            (usage.kfd, usage.vram_bytes) = (true, usage.vram_bytes.max(vram));
            usage.busy_percent = usage.busy_percent.filter(|&busy| busy > 0.0);
        }
        let named = |((pid, address), usage): ((u32, PciAddress), Usage)| {
            if foreign.contains(&pid) {
                return Usage {
                    pid,
                    address,
                    ..usage
                };
            }
            let file = |name| read(&self.procfs.join(format!("{pid}/{name}")));
            let groups = file("cgroup").unwrap_or_default();
            let unified = groups
                .lines()
                .find(|line| line.starts_with("0::"))
                .or(groups.lines().next());
            let cgroup = unified
                .and_then(|line| line.splitn(3, ':').nth(2))
                .map(|path| path.trim().into());
            Usage {
                pid,
                address,
                name: file("comm").map(|name| name.trim_end().into()),
                cgroup,
                ..usage
            }
        };
        usages.into_iter().map(named).collect()
    }
}
