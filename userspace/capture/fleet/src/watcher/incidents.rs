//! Remembers who held a GPU when it was reset or had an uncorrectable error.
//!
//! Such an incident often ends the job, and the GPU goes to the next. The labels of the GPU's other
//! series then name the wrong one, and a count that rises just as its labels change shows no rise
//! to Prometheus. So each incident keeps the holders of its moment.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use gpmu_telemetry::Quantity;
use pmu_core::protocol::PciAddress;

use crate::holders::Holders;
use crate::incident::{Incident, IncidentKind};
use crate::snapshot::Gpu;

/// An incident may end its job before it is noticed. That takes up to one period for the sensors to
/// be read, and another for this log to be updated.
const PERIODS_TO_NOTICE: u32 = 2;

#[derive(Default)]
struct PartitionLog {
    /// Who held the partition last.
    last_holders: Holders,
    /// When they were last seen to hold it.
    last_held: Option<Instant>,
    latest: BTreeMap<IncidentKind, Incident>,
}

impl PartitionLog {
    fn note_holders(&mut self, holders: &Holders) {
        if !holders.is_empty() {
            self.last_holders.clone_from(holders);
            self.last_held = Some(Instant::now());
        }
    }

    /// Returns who holds the partition, or has only just left it.
    fn recent_holders(&self, period: Duration) -> Holders {
        match self.last_held {
            Some(time) if time.elapsed() <= period * PERIODS_TO_NOTICE => self.last_holders.clone(),
            _ => Holders::default(),
        }
    }
}

#[derive(Default)]
struct GpuLog {
    counts: BTreeMap<IncidentKind, f64>,
    by_partition: BTreeMap<u8, PartitionLog>,
}

/// The latest incidents of all GPUs.
pub(super) struct IncidentLog {
    /// The time between two readings of the sensors.
    period: Duration,
    by_gpu: BTreeMap<PciAddress, GpuLog>,
}

impl IncidentLog {
    pub(super) fn new(period: Duration) -> Self {
        Self {
            period,
            by_gpu: BTreeMap::new(),
        }
    }

    /// Notes what has happened to a GPU since the previous look, and gives each of its partitions
    /// the latest incidents.
    pub(super) fn update(&mut self, gpu: &mut Gpu) {
        let log = self.by_gpu.entry(gpu.address).or_default();
        let mut new_kinds = Vec::new();
        for kind in IncidentKind::ALL {
            let Some(count) = count_of(kind, gpu) else {
                continue;
            };
            if log
                .counts
                .insert(kind, count)
                .is_some_and(|old| count > old)
            {
                new_kinds.push(kind);
            }
        }

        for partition in &mut gpu.partitions {
            let log = log
                .by_partition
                .entry(partition.node.partition)
                .or_default();
            log.note_holders(&partition.holders);
            for &kind in &new_kinds {
                let incident = Incident {
                    kind,
                    time: SystemTime::now(),
                    holders: log.recent_holders(self.period),
                };
                log.latest.insert(kind, incident);
            }
            partition.incidents = log.latest.values().cloned().collect();
        }
    }
}

/// Returns how many incidents of a kind a GPU has had, if that is known at present.
fn count_of(kind: IncidentKind, gpu: &Gpu) -> Option<f64> {
    match kind {
        IncidentKind::Reset => Some(gpu.resets.count as f64),
        IncidentKind::UncorrectableError => gpu.sensors().get(Quantity::Uncorrectable),
    }
}
