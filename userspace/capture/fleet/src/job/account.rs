//! All that is kept of one job.

use std::fs;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use gpmu_uapi::now_ns;
use serde::{Deserialize, Serialize};

use super::id::JobId;
use super::tally::{Clock, GpuTally};
use crate::holders::Job;
use crate::snapshot::Gpu;

/// The version of the files that this build writes, and the latest that it reads.
pub(super) const FORMAT_VERSION: u32 = 1;

/// An exporter that misses a reading or two has left no gap. A time is one if it is longer than
/// this many of its intervals, and than [`SHORTEST_GAP`].
const INTERVALS_IN_A_GAP: f64 = 3.0;
const SHORTEST_GAP: Duration = Duration::from_millis(500);

/// The random text by which the kernel tells this boot from any other.
static BOOT_ID: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());

/// The account of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub(super) version: u32,
    pub(super) job: Job,
    pub(super) is_simulated: bool,
    /// The times below are on `CLOCK_MONOTONIC`, and so mean nothing after the next boot.
    boot_id: String,
    pub(super) start_unix_s: u64,
    start_ns: u64,
    /// When the account was last advanced.
    latest_ns: u64,
    pub(super) has_stopped: bool,
    /// The interval of the exporter that last advanced the account, if one has.
    interval_s: Option<f64>,
    pub(super) gpus: Vec<GpuTally>,
}

impl Account {
    /// Opens the account of a job that has the GPUs and partitions with these indices.
    pub fn open(
        id: &JobId,
        user: Option<String>,
        gpus: &[Gpu],
        indices: &[usize],
        is_simulated: bool,
    ) -> Self {
        let start_ns = now_ns();
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let id = id.to_string();
        let mut account = Self {
            version: FORMAT_VERSION,
            job: Job { id, user },
            is_simulated,
            boot_id: BOOT_ID.clone(),
            start_unix_s: since_epoch.as_secs(),
            start_ns,
            latest_ns: start_ns,
            has_stopped: false,
            interval_s: None,
            gpus: gpus
                .iter()
                .filter_map(|gpu| GpuTally::new(gpu, indices))
                .collect(),
        };
        account.advance(gpus, start_ns);
        account
    }

    /// Returns whether the job was started since the machine was, on GPUs of the given kind.
    pub fn is_current(&self, is_simulated: bool) -> bool {
        self.is_simulated == is_simulated && self.boot_id == *BOOT_ID
    }

    /// Returns a key that sorts accounts by their starts.
    pub(super) fn start_order(&self) -> (u64, u64) {
        (self.start_unix_s, self.start_ns)
    }

    pub(super) fn duration_s(&self) -> f64 {
        self.latest_ns.saturating_sub(self.start_ns) as f64 / 1e9
    }

    /// Returns whether the job has a partition of a partitioned GPU.
    pub(crate) fn has_partitioned_gpu(&self) -> bool {
        self.gpus.iter().any(|gpu| gpu.is_partitioned)
    }

    /// Adds the job to the holders of its partitions.
    pub(crate) fn mark_partitions(&self, gpus: &mut [Gpu]) {
        for gpu in gpus {
            let address = gpu.address.to_string();
            let Some(tally) = self.gpus.iter().find(|tally| tally.pci_address == address) else {
                continue;
            };
            for partition in &mut gpu.partitions {
                let number = partition.node.partition;
                if tally.partitions.iter().any(|held| held.number == number) {
                    partition.holders.add_job(&self.job);
                }
            }
        }
    }

    /// Advances the account for an exporter, which does so at each `interval`.
    pub(crate) fn sample(&mut self, gpus: &[Gpu], interval: Duration) {
        self.interval_s = Some(interval.as_secs_f64());
        self.advance(gpus, now_ns());
    }

    /// Adds what has happened until `now_ns`, by readings of the GPUs from about that time.
    pub fn advance(&mut self, gpus: &[Gpu], now_ns: u64) {
        let clock = Clock {
            job_start_ns: self.start_ns,
            now_ns,
            longest_interval_s: self.longest_interval_s(),
        };
        for gpu in gpus {
            let address = gpu.address.to_string();
            if let Some(tally) = self
                .gpus
                .iter_mut()
                .find(|tally| tally.pci_address == address)
            {
                tally.advance(gpu, clock);
            }
        }
        self.latest_ns = self.latest_ns.max(now_ns);
    }

    /// Returns the longest time between two readings that is no gap.
    fn longest_interval_s(&self) -> f64 {
        self.interval_s.map_or(0.0, |interval_s| {
            (interval_s * INTERVALS_IN_A_GAP).max(SHORTEST_GAP.as_secs_f64())
        })
    }

    /// Returns whether an exporter is advancing this account, and has yet to read one of its GPUs
    /// after the end of `ended`.
    pub(super) fn awaits_reading_after(&self, ended: &Self) -> bool {
        let silent_s = now_ns().saturating_sub(self.latest_ns) as f64 / 1e9;
        let has_exporter = self.boot_id == *BOOT_ID && silent_s < self.longest_interval_s();
        let is_behind = |gpu: &GpuTally| gpu.read_until_ns() < ended.latest_ns;
        has_exporter && !self.has_stopped && self.gpus.iter().any(is_behind)
    }

    /// Takes the resets from the exporter's copy of this account, which has gone on meanwhile.
    pub(super) fn take_late_resets(&mut self, watched: &Self) {
        for (gpu, watched_gpu) in self.gpus.iter_mut().zip(&watched.gpus) {
            gpu.take_late_resets(watched_gpu, self.start_ns..self.latest_ns);
        }
    }
}
