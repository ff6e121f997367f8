//! Finds which process uses which GPU.
//!
//! There are two sources. The fdinfo of each open DRM file gives memory and engine times. KFD's
//! `proc` directory in sysfs gives the VRAM of the processes that use KFD, as HIP programs do.

mod fdinfo;
mod namespace;
mod usage;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpmu_uapi::System;
use gpmu_uapi::discover::{self, Node};

use self::fdinfo::{Client, ClientId, EngineTimes};
pub use self::usage::{PartitionUse, Usage};
use self::usage::{UsageKey, Usages};

/// KFD has a directory here for each of its processes. The path is relative to `/sys`.
const KFD_PROCESSES: &str = "class/kfd/kfd/proc";
/// Only this much of a file in procfs is read. The files of interest are far shorter.
const MAX_FILE_BYTES: u64 = 1 << 16;

/// The engine times that one scan found, from which the next scan works out rates.
struct Snapshot {
    time_ns: u64,
    by_client: BTreeMap<ClientId, EngineTimes>,
}

/// A DRM file that a process has open.
struct OpenFile {
    client: Client,
    /// The path of the device, unless procfs is a copy without links.
    path: Option<PathBuf>,
}

/// The VRAM of one of KFD's processes on one device, by partition.
type VramByPartition = BTreeMap<u8, u64>;

fn total_bytes(vram: &VramByPartition) -> u64 {
    vram.values().copied().fold(0, u64::saturating_add)
}

/// Scans the processes for their use of GPUs.
pub struct Processes {
    procfs: PathBuf,
    system: Arc<dyn System>,
    nodes: Vec<Node>,
    previous: Option<Snapshot>,
    hidden: usize,
    partition_uses: Vec<PartitionUse>,
}

impl Processes {
    /// Prepares to scan for the GPUs of `system`. `procfs` is `/proc`, or a copy of it.
    pub fn new(procfs: impl Into<PathBuf>, system: Arc<dyn System>) -> Self {
        Self {
            procfs: procfs.into(),
            nodes: discover::nodes(&*system),
            system,
            previous: None,
            hidden: 0,
            partition_uses: Vec::new(),
        }
    }

    /// Returns which partitions the processes of the latest scan use, in order of pid.
    pub fn partition_uses(&self) -> &[PartitionUse] {
        &self.partition_uses
    }

    /// Returns how many processes the latest scan had no permission to look into.
    pub fn hidden(&self) -> usize {
        self.hidden
    }

    /// Returns the usage of each process on each GPU, in order of pid. `now_ns` is the present
    /// time, from which the rates since the previous scan are worked out.
    pub fn scan(&mut self, now_ns: u64) -> Vec<Usage> {
        self.hidden = 0;
        // No real process has a DRM file of the simulated GPU.
        let mut usages = if self.system.is_simulated() {
            Usages::default()
        } else {
            self.scan_drm(now_ns)
        };
        let foreign_pids = self.merge_kfd(&mut usages);
        self.partition_uses = usages.by_partition.into_values().collect();

        let mut usages: Vec<Usage> = usages.by_key.into_values().collect();
        for usage in &mut usages {
            if !foreign_pids.contains(&usage.pid) {
                let directory = self.procfs.join(usage.pid.to_string());
                usage.name = read_command_name(&directory);
                usage.cgroup = read_cgroup(&directory);
            }
        }
        usages
    }

    fn scan_drm(&mut self, now_ns: u64) -> Usages {
        let previous = self.previous.take();
        let mut usages = Usages::default();
        let mut by_client = BTreeMap::new();
        let mut busy_ns: BTreeMap<UsageKey, EngineTimes> = BTreeMap::new();
        for pid in self.visible_pids() {
            for OpenFile { client, path } in self.files_of(pid) {
                // A client that was inherited or passed on counts once, for the lowest pid.
                if by_client.contains_key(&client.id) {
                    continue;
                }
                let address = client.id.address;
                let key = UsageKey { pid, address };
                add_client(usages.entry(key), &client);
                let partition = self.partition_of(path.as_deref());
                add_bytes(
                    &mut usages.partition_entry(key, partition).vram_bytes,
                    client.vram_bytes,
                );
                let earlier = previous
                    .as_ref()
                    .and_then(|scan| scan.by_client.get(&client.id));
                if let Some(earlier) = earlier {
                    add_rises(busy_ns.entry(key).or_default(), earlier, &client.engine_ns);
                }
                by_client.insert(client.id, client.engine_ns);
            }
        }

        let elapsed_ns = previous.map_or(0, |scan| now_ns.saturating_sub(scan.time_ns));
        if elapsed_ns > 0 {
            for (key, by_engine) in busy_ns {
                if let Some(busiest_ns) = by_engine.into_values().max() {
                    let percent = 100.0 * busiest_ns as f64 / elapsed_ns as f64;
                    usages.entry(key).busy_percent = Some(percent.min(100.0));
                }
            }
        }
        self.previous = Some(Snapshot {
            time_ns: now_ns,
            by_client,
        });
        usages
    }

    fn visible_pids(&self) -> BTreeSet<u32> {
        let Ok(entries) = self.procfs.read_dir() else {
            return BTreeSet::new();
        };
        entries
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    }

    /// Returns the partition whose device file has this path. The file of a card is the first's.
    fn partition_of(&self, path: Option<&Path>) -> u8 {
        let is_its_file = |node: &&Node| {
            let render_node = node.render_node();
            path.zip(render_node)
                .is_some_and(|(path, name)| path.ends_with(name))
        };
        self.nodes
            .iter()
            .find(is_its_file)
            .map_or(0, |node| node.partition)
    }

    /// Returns the DRM files of amdgpu that a process has open.
    fn files_of(&mut self, pid: u32) -> Vec<OpenFile> {
        let directory = self.procfs.join(pid.to_string());
        let mut files = Vec::new();
        let entries = match directory.join("fdinfo").read_dir() {
            Ok(entries) => entries,
            Err(error) => {
                if error.kind() == ErrorKind::PermissionDenied {
                    self.hidden += 1;
                }
                return files;
            }
        };
        for entry in entries.flatten() {
            // A link is far cheaper to read than its fdinfo. A copy of procfs may have no links.
            let path = directory
                .join("fd")
                .join(entry.file_name())
                .read_link()
                .ok();
            if path
                .as_ref()
                .is_some_and(|path| !path.starts_with("/dev/dri"))
            {
                continue;
            }
            if let Some(client) = read_text(&entry.path()).and_then(|text| Client::parse(&text)) {
                files.push(OpenFile { client, path });
            }
        }
        files
    }

    /// Adds KFD's processes to `usages`. Returns the pids of those that are in other containers,
    /// which keep their pids on the host and have no name here.
    fn merge_kfd(&self, usages: &mut Usages) -> BTreeSet<u32> {
        // The largest come first, since their match by size is the surest.
        let mut kfd_processes = Vec::from_iter(self.kfd_vram_bytes());
        kfd_processes.sort_by_key(|(_, vram)| Reverse(total_bytes(vram)));

        let mut foreign_pids = BTreeSet::new();
        for (mut key, vram) in kfd_processes {
            let bytes = total_bytes(&vram);
            if !self.system.is_simulated() && !namespace::is_visible(&self.procfs, key.pid) {
                if let Some(pid) = namespace::guess_visible_pid(usages, key.address, bytes) {
                    key.pid = pid;
                } else if !usages.by_key.contains_key(&key) {
                    foreign_pids.insert(key.pid);
                }
            }
            for (partition, bytes) in vram {
                let partition_use = usages.partition_entry(key, partition);
                partition_use.vram_bytes = partition_use.vram_bytes.max(Some(bytes));
            }
            let usage = usages.entry(key);
            usage.kfd = true;
            // KFD's buffers are in the render node's figure too, so the two are not added.
            usage.vram_bytes = usage.vram_bytes.max(Some(bytes));
            // KFD's work is not in the engine times, so those cannot show that a process is idle.
            if usage.busy_percent == Some(0.0) {
                usage.busy_percent = None;
            }
        }
        foreign_pids
    }

    /// Returns the VRAM of each of KFD's processes, by its pid on the host.
    fn kfd_vram_bytes(&self) -> BTreeMap<UsageKey, VramByPartition> {
        let mut by_key: BTreeMap<UsageKey, VramByPartition> = BTreeMap::new();
        for name in self.system.list(KFD_PROCESSES).unwrap_or_default() {
            let Ok(pid) = name.parse() else {
                continue;
            };
            for node in &self.nodes {
                // KFD has a file for every GPU that the process can see, even if it is not used.
                let bytes = self.read_kfd_vram(pid, node).unwrap_or(0);
                if bytes > 0 {
                    let address = node.address;
                    let vram = by_key.entry(UsageKey { pid, address }).or_default();
                    vram.insert(node.partition, bytes);
                }
            }
        }
        by_key
    }

    fn read_kfd_vram(&self, pid: u32, node: &Node) -> Option<u64> {
        let path = format!("{KFD_PROCESSES}/{pid}/vram_{}", node.gpu_id?);
        discover::number(&self.system.read(&path).ok()?)
    }
}

fn add_client(usage: &mut Usage, client: &Client) {
    add_bytes(&mut usage.vram_bytes, client.vram_bytes);
    add_bytes(&mut usage.gtt_bytes, client.gtt_bytes);
    for (engine, &ns) in &client.engine_ns {
        add_engine_time(&mut usage.engine_ns, engine, ns);
    }
}

/// Adds to a total that stays `None` for as long as nothing known is added.
fn add_bytes(total: &mut Option<u64>, bytes: Option<u64>) {
    if let Some(bytes) = bytes {
        *total = Some(total.unwrap_or(0).saturating_add(bytes));
    }
}

/// Adds to `totals` by how much each engine time of a client has risen.
fn add_rises(totals: &mut EngineTimes, earlier: &EngineTimes, current: &EngineTimes) {
    for (engine, ns) in current {
        let earlier_ns = earlier.get(engine).copied().unwrap_or(0);
        add_engine_time(totals, engine, ns.saturating_sub(earlier_ns));
    }
}

fn add_engine_time(totals: &mut EngineTimes, engine: &str, ns: u64) {
    let total = totals.entry(engine.to_owned()).or_default();
    *total = total.saturating_add(ns);
}

fn read_text(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let file = File::open(path).ok()?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn read_command_name(process_directory: &Path) -> Option<String> {
    let name = read_text(&process_directory.join("comm"))?;
    Some(name.trim_end().into())
}

/// Returns a process's control group in the unified hierarchy, or else in the first that it is in.
/// Each line of the file is `ID:CONTROLLERS:PATH`.
fn read_cgroup(process_directory: &Path) -> Option<String> {
    let text = read_text(&process_directory.join("cgroup"))?;
    let unified = text.lines().find(|line| line.starts_with("0::"));
    let line = unified.or(text.lines().next())?;
    let path = line.splitn(3, ':').nth(2)?;
    Some(path.trim().into())
}
