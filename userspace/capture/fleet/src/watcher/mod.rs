//! Follows every source on a thread of its own, so that one that hangs holds up no other.
//!
//! A thread only publishes what it has found. [`Watcher::snapshot`] joins the latest of each, and
//! never waits for a GPU, a socket or a disk.

mod accounts;
mod incidents;
mod pods;
mod processes;
mod threads;
mod trouble;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use gpmu_collect::Sampler;
use gpmu_telemetry::Monitor;
use gpmu_uapi::System;
use parking_lot::Mutex;

use self::accounts::AccountKeeper;
use self::incidents::IncidentLog;
use self::pods::{PodLister, Pods};
use self::processes::{ProcessScanner, Scan};
use self::threads::Threads;
pub use self::trouble::Log;
use crate::idle::set_zero_if_idle;
use crate::job::{Account, Store};
use crate::snapshot::{Gpu, Snapshot, SourceStatus, WorkloadSource, find_partition};

/// The GPUs are looked for no more often than this, however short the period is.
const SHORTEST_RESCAN_PERIOD: Duration = Duration::from_secs(1);
/// The kubelet is asked no more often than this. It refuses more than 100 questions a second.
const SHORTEST_KUBELET_PERIOD: Duration = Duration::from_millis(100);
/// How long the first readings are waited for, of the sensors and of the other sources each.
const FIRST_READING_TIMEOUT: Duration = Duration::from_millis(250);

/// What a [`Watcher`] follows.
pub struct Sources {
    /// The machine.
    pub system: Arc<dyn System>,
    /// The sensors. Only the GPUs of this monitor, and those that appear later, are watched.
    pub monitor: Monitor,
    /// The time between two looks at each source.
    pub period: Duration,
    /// `/proc`, or a copy of it.
    pub procfs: PathBuf,
    /// Whether the processes are wanted for their own sake.
    pub wants_processes: bool,
    /// The kubelet's socket, if pods are wanted.
    pub kubelet: Option<PathBuf>,
    /// Whether jobs are wanted as holders.
    pub wants_slurm: bool,
    /// The accounts of the jobs.
    pub jobs: Store,
    /// Whether to advance those accounts, or only to read them.
    pub keeps_accounts: bool,
    /// Receives a line when a source fails, and when it works again.
    pub log: Log,
}

/// The latest result of one thread. Its lock is held only to exchange the pointer.
#[derive(Default)]
struct Latest<T>(Mutex<Arc<T>>);

impl<T> Latest<T> {
    fn new(value: T) -> Self {
        Self(Mutex::new(Arc::new(value)))
    }

    fn get(&self) -> Arc<T> {
        Arc::clone(&self.0.lock())
    }

    fn set(&self, value: T) {
        *self.0.lock() = Arc::new(value);
    }
}

struct Shared {
    monitor: Latest<Monitor>,
    /// How often the GPUs have changed.
    changes: AtomicU64,
    sampler: Mutex<Option<Sampler>>,
    /// This is `None` unless pods are wanted.
    pods: Option<Latest<Pods>>,
    scan: Latest<Scan>,
    wants_slurm: bool,
    account_keeper: Mutex<AccountKeeper>,
    accounts: Latest<Vec<Account>>,
    incidents: Mutex<IncidentLog>,
}

/// Watches the GPUs of a machine, until it is dropped.
pub struct Watcher {
    shared: Arc<Shared>,
}

impl Watcher {
    /// Starts watching, and waits a moment for the first readings.
    pub fn start(sources: Sources) -> io::Result<Self> {
        let Sources { period, log, .. } = sources;
        let is_simulated = sources.system.is_simulated();
        let interval = sources.keeps_accounts.then_some(period);
        let account_keeper = AccountKeeper::new(sources.jobs, interval, is_simulated, log);
        sources.monitor.wait(FIRST_READING_TIMEOUT);
        let watcher = Self {
            shared: Arc::new(Shared {
                monitor: Latest::new(sources.monitor),
                changes: AtomicU64::new(0),
                sampler: Mutex::new(None),
                pods: sources.kubelet.is_some().then(Latest::default),
                scan: Latest::default(),
                wants_slurm: sources.wants_slurm,
                account_keeper: Mutex::new(account_keeper),
                accounts: Latest::default(),
                incidents: Mutex::new(IncidentLog::new(period)),
            }),
        };
        let threads = Threads::new(&watcher.shared);

        threads.repeat("gpus", period.max(SHORTEST_RESCAN_PERIOD), Shared::rescan)?;
        // Each snapshot notes the new incidents, and nobody else may ask for one for a long time.
        threads.repeat("incidents", period, |shared| drop(shared.snapshot()))?;

        if let Some(socket) = sources.kubelet {
            let mut lister = PodLister::new(socket, Arc::clone(&sources.system), log);
            threads.repeat("pods", period.max(SHORTEST_KUBELET_PERIOD), move |shared| {
                if let Some(pods) = &shared.pods {
                    pods.set(lister.list());
                }
            })?;
        }

        let mut scanner = ProcessScanner::new(sources.procfs, sources.system, log);
        threads.repeat("processes", period, move |shared| {
            // The memory of a partition is known only from its processes.
            let is_for_a_job = shared
                .accounts
                .get()
                .iter()
                .any(Account::has_partitioned_gpu);
            let mut scan = Scan::default();
            if sources.wants_processes || shared.wants_slurm || is_for_a_job {
                scan = scanner.scan(shared.changes.load(Ordering::Relaxed), shared.wants_slurm);
            }
            shared.scan.set(scan);
        })?;

        threads.repeat("jobs", period, |shared| {
            let accounts = shared.account_keeper.lock().update(|| shared.snapshot());
            shared.accounts.set(accounts);
        })?;

        threads.wait_for_first_results(FIRST_READING_TIMEOUT);
        Ok(watcher)
    }

    /// Returns the latest that is known, without waiting.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.snapshot()
    }

    /// Returns how often a GPU has appeared or has been repartitioned.
    pub fn changes(&self) -> u64 {
        self.shared.changes.load(Ordering::Relaxed)
    }

    /// Takes the metrics from this sampler from now on. The one before is stopped.
    pub fn set_sampler(&self, sampler: Option<Sampler>) {
        // A sampler waits for its threads, so it is dropped after the lock has been released.
        let old = std::mem::replace(&mut *self.shared.sampler.lock(), sampler);
        drop(old);
    }

    /// Stops the sampler, and adds to the accounts what has been seen since they were last
    /// advanced. Those windows and resets would otherwise end with this process.
    pub fn finish(&self) {
        let snapshot = self.snapshot();
        // The GPUs are given back first, since the accounts may be locked.
        self.set_sampler(None);
        let mut account_keeper = self.shared.account_keeper.lock();
        account_keeper.update(|| snapshot.clone());
    }
}

impl Shared {
    fn snapshot(&self) -> Snapshot {
        // The lock is taken first, so that the log sees the readings in the order of their times.
        let mut incidents = self.incidents.lock();
        let mut snapshot = Snapshot {
            gpus: self
                .monitor
                .get()
                .devices()
                .into_iter()
                .map(Gpu::new)
                .collect(),
            ..Snapshot::default()
        };
        if let Some(pods) = &self.pods {
            pods.get().add_to(&mut snapshot);
        }
        let scan = self.scan.get();
        if self.wants_slurm {
            for account in self.accounts.get().iter() {
                account.mark_partitions(&mut snapshot.gpus);
            }
            snapshot.sources.push(SourceStatus {
                source: WorkloadSource::Slurm,
                is_up: scan.knows_all_jobs(),
            });
        }
        scan.add_to(&mut snapshot.gpus);
        self.add_metrics(&mut snapshot.gpus);

        for gpu in &mut snapshot.gpus {
            incidents.update(gpu);
        }
        snapshot
    }

    fn add_metrics(&self, gpus: &mut [Gpu]) {
        let samples = self.sampler.lock().as_ref().map(Sampler::samples);
        for mut sample in samples.unwrap_or_default() {
            let device = sample.observation.pmu.device;
            if let Some(partition) = find_partition(gpus, device.address, device.partition) {
                set_zero_if_idle(&mut sample.observation);
                partition.metrics.push(sample);
            }
        }
    }

    fn rescan(&self) {
        if let Some(monitor) = self.monitor.get().rescan() {
            monitor.wait(FIRST_READING_TIMEOUT);
            self.monitor.set(monitor);
            self.changes.fetch_add(1, Ordering::Relaxed);
        }
    }
}
