//! Follows which process uses which partition, and which job each is in.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use gpmu_telemetry::{PartitionUse, Processes, Usage};
use gpmu_uapi::{System, now_ns};

use super::trouble::{Log, Trouble};
use crate::slurm::{Candidate, JobFinder, Jobs};
use crate::snapshot::{Gpu, Process};

/// The result of the latest scan.
#[derive(Default)]
pub(super) struct Scan {
    /// Whether there has been a scan. If not, nothing is known of any process.
    is_done: bool,
    usages: Vec<Usage>,
    partition_uses: Vec<PartitionUse>,
    jobs: Jobs,
    is_procfs_readable: bool,
}

impl Scan {
    /// Returns whether the job of every process that uses a GPU could be looked up.
    pub(super) fn knows_all_jobs(&self) -> bool {
        self.is_procfs_readable && !self.jobs.has_hidden_process
    }

    pub(super) fn add_to(&self, gpus: &mut [Gpu]) {
        if !self.is_done {
            return;
        }
        for gpu in gpus {
            for partition in &mut gpu.partitions {
                partition.process_vram_bytes = Some(0);
            }
            for usage in &self.usages {
                if usage.address == gpu.address {
                    self.add_process(gpu, usage);
                }
            }
        }
    }

    fn add_process(&self, gpu: &mut Gpu, usage: &Usage) {
        let mut process = Process {
            usage: usage.clone(),
            partitions: Vec::new(),
            job: self.jobs.by_pid.get(&usage.pid).cloned(),
        };
        let uses = self.partition_uses.iter();
        for used in uses.filter(|used| used.pid == usage.pid && used.address == usage.address) {
            let mut partitions = gpu.partitions.iter_mut();
            let Some(partition) = partitions.find(|each| each.node.partition == used.partition)
            else {
                continue;
            };
            process.partitions.push(*used);
            let vram_bytes = partition.process_vram_bytes.get_or_insert(0);
            *vram_bytes = vram_bytes.saturating_add(used.vram_bytes.unwrap_or(0));
            if let Some(job) = &process.job {
                partition.holders.add_job(job);
            }
        }
        gpu.processes.push(process);
    }
}

/// Scans the processes again and again.
pub(super) struct ProcessScanner {
    procfs: PathBuf,
    system: Arc<dyn System>,
    /// This is made for the first scan, since it looks for the GPUs.
    processes: Option<Processes>,
    /// How often the GPUs had changed when they were last looked for.
    changes: u64,
    job_finder: JobFinder,
    trouble: Trouble,
}

impl ProcessScanner {
    pub(super) fn new(procfs: PathBuf, system: Arc<dyn System>, log: Log) -> Self {
        Self {
            job_finder: JobFinder::new(procfs.clone()),
            procfs,
            system,
            processes: None,
            changes: 0,
            trouble: Trouble::new("the labels of some jobs", log),
        }
    }

    /// Scans once. `changes` is how often the GPUs have changed so far.
    pub(super) fn scan(&mut self, changes: u64, wants_jobs: bool) -> Scan {
        if self.changes != changes {
            self.changes = changes;
            self.processes = None;
        }
        let new_processes = || Processes::new(&self.procfs, Arc::clone(&self.system));
        let processes = self.processes.get_or_insert_with(new_processes);
        let mut scan = Scan {
            is_done: true,
            usages: processes.scan(now_ns()),
            partition_uses: processes.partition_uses().to_vec(),
            jobs: Jobs::default(),
            is_procfs_readable: self.procfs.read_dir().is_ok(),
        };
        if wants_jobs {
            self.find_jobs(&mut scan);
        }
        scan
    }

    fn find_jobs(&mut self, scan: &mut Scan) {
        let mut candidates = Vec::new();
        for usage in &scan.usages {
            candidates.push(Candidate {
                pid: usage.pid,
                is_visible: usage.cgroup.is_some(),
            });
        }
        candidates.dedup_by_key(|candidate| candidate.pid);
        scan.jobs = self.job_finder.find(&candidates, Instant::now());

        let problem = format!(
            "{} does not show every process that uses a GPU; run gpmu among the host's processes, \
             and not under hidepid",
            self.procfs.display()
        );
        self.trouble
            .note((!scan.knows_all_jobs()).then_some(problem));
    }
}
