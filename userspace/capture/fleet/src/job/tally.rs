//! The sums of one job on one PCI device, and on each partition of it that the job has.

use std::ops::Range;

use gpmu_collect::Sample;
use gpmu_metrics::Location;
use gpmu_telemetry::{Limit, Quantity, State};
use serde::{Deserialize, Serialize};

use super::reading::Reading;
use crate::snapshot::{Gpu, Partition};

/// A sum over those intervals in which its quantity was known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct TimedSum {
    pub(super) sum: f64,
    pub(super) seconds: f64,
}

impl TimedSum {
    fn add(&mut self, amount: f64, seconds: f64) {
        self.sum += amount;
        self.seconds += seconds;
    }

    /// Returns the sum, unless it covers no time.
    pub(super) fn total(self) -> Option<f64> {
        (self.seconds > 0.0).then_some(self.sum)
    }

    /// Returns the sum for each second that it covers.
    pub(super) fn rate(self) -> Option<f64> {
        Some(self.total()? / self.seconds)
    }
}

/// The rise of a running total. A reading may be older than the one before, so the highest counts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rise {
    first: Option<f64>,
    highest: Option<f64>,
}

impl Rise {
    fn note(&mut self, total: Option<f64>) {
        self.first = self.first.or(total);
        raise(&mut self.highest, total);
    }

    pub(super) fn get(self) -> Option<f64> {
        Some(self.highest? - self.first?)
    }
}

fn raise(peak: &mut Option<f64>, value: Option<f64>) {
    if value > *peak {
        *peak = value;
    }
}

/// The energy of a job, by how it is known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct EnergyTally {
    pub(super) counted: TimedSum,
    pub(super) is_counter_confirmed: bool,
    /// The power, integrated over the sampled time.
    pub(super) integrated: TimedSum,
    /// The gaps that no counter spans, at the mean of the powers before and after.
    pub(super) bridged: TimedSum,
}

/// The windows of one metric.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct MetricTally {
    pub(super) name: String,
    pub(super) unit: String,
    /// The sum of the values that can be trusted.
    pub(super) sum: f64,
    /// The number of those values.
    pub(super) windows: u64,
    /// When the round of the latest window began.
    round_start_ns: u64,
}

/// What a job has used of one partition.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PartitionTally {
    /// The number by which users name the partition.
    pub(super) index: usize,
    /// The number of the partition within its GPU.
    pub(super) number: u8,
    pub(super) busy_percent_seconds: TimedSum,
    pub(super) peak_vram_bytes: Option<f64>,
    pub(super) metrics: Vec<MetricTally>,
}

impl PartitionTally {
    fn add_sample(&mut self, gpu: &Gpu, partition: &Partition, seconds: f64) {
        let busy = match gpu.state {
            State::Asleep => Some(0.0),
            _ => gpu.partition_busy(partition),
        };
        if let Some(percent) = busy {
            self.busy_percent_seconds.add(percent * seconds, seconds);
        }
        raise(
            &mut self.peak_vram_bytes,
            gpu.partition_vram_bytes(partition),
        );
    }

    /// Adds a window of a metric, unless it has been added already.
    fn add_window(&mut self, sample: &Sample) {
        let about = &sample.observation.about;
        let known = self
            .metrics
            .iter()
            .position(|tally| tally.name == about.name);
        let position = known.unwrap_or_else(|| {
            self.metrics.push(MetricTally {
                name: about.name.clone(),
                unit: about.unit.clone(),
                ..MetricTally::default()
            });
            self.metrics.len() - 1
        });
        let tally = &mut self.metrics[position];
        if sample.round_start_ns <= tally.round_start_ns {
            return;
        }
        tally.round_start_ns = sample.round_start_ns;
        if let Some(value) = sample.observation.value.trusted() {
            tally.sum += value;
            tally.windows += 1;
        }
    }
}

/// What a job has used of one PCI device.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct GpuTally {
    pub(super) pci_address: String,
    pub(super) model: String,
    pub(super) uuid: Option<String>,
    pub(super) is_partitioned: bool,
    /// Whether the GPU has partitions that are not the job's.
    pub(super) is_shared: bool,
    pub(super) partitions: Vec<PartitionTally>,
    previous: Option<Reading>,
    pub(super) sampled_s: f64,
    pub(super) energy: EnergyTally,
    pub(super) peak_power_w: Option<f64>,
    pub(super) peak_temperature_c: Option<f64>,
    pub(super) power_throttled_s: TimedSum,
    pub(super) thermal_throttled_s: TimedSum,
    pub(super) correctable: Rise,
    pub(super) uncorrectable: Rise,
    pub(super) resets: u64,
    /// When the latest of those resets was noticed.
    reset_ns: u64,
    /// The time from an exporter's last reading to the job's end, if none came after the end.
    #[serde(default)]
    pub(super) unwatched_end_s: f64,
}

/// The times against which a reading is judged, on `CLOCK_MONOTONIC`.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub(super) job_start_ns: u64,
    pub(super) now_ns: u64,
    /// A longer time between two readings is a gap.
    pub(super) longest_interval_s: f64,
}

impl GpuTally {
    /// Starts a tally for those partitions of a GPU that have these indices, if it has any.
    pub(super) fn new(gpu: &Gpu, indices: &[usize]) -> Option<Self> {
        let mut partitions = Vec::new();
        for partition in &gpu.partitions {
            if indices.contains(&partition.index) {
                partitions.push(PartitionTally {
                    index: partition.index,
                    number: partition.node.partition,
                    ..PartitionTally::default()
                });
            }
        }
        (!partitions.is_empty()).then(|| Self {
            pci_address: gpu.address.to_string(),
            model: gpu.name(),
            uuid: gpu.identity.uuid(),
            is_partitioned: gpu.is_partitioned(),
            is_shared: partitions.len() < gpu.partitions.len(),
            partitions,
            ..Self::default()
        })
    }

    /// Adds what has happened since the previous reading.
    pub(super) fn advance(&mut self, gpu: &Gpu, clock: Clock) {
        self.add_resets(gpu, clock.job_start_ns);
        self.add_windows(gpu, clock.job_start_ns);
        let Some(reading) = Reading::of(gpu, clock.now_ns) else {
            return;
        };
        if self
            .previous
            .is_some_and(|previous| reading.time_ns <= previous.time_ns)
        {
            return;
        }
        let sensors = gpu.sensors();
        self.correctable.note(sensors.get(Quantity::Correctable));
        self.uncorrectable
            .note(sensors.get(Quantity::Uncorrectable));
        let Some(previous) = self.previous.replace(reading) else {
            return;
        };

        let seconds = reading.seconds_since(&previous);
        let is_sampled = seconds <= clock.longest_interval_s;
        self.add_energy(&reading, &previous, is_sampled);
        for (limit, tally) in [
            (Limit::Power, &mut self.power_throttled_s),
            (Limit::Thermal, &mut self.thermal_throttled_s),
        ] {
            let mut share = reading.throttled_share_since(&previous, limit);
            if share.is_none() && is_sampled {
                let state = sensors.throttle.and_then(|throttle| throttle.at(limit));
                share = state.map(f64::from);
            }
            if let Some(share) = share {
                tally.add(share * seconds, seconds);
            }
        }
        if is_sampled {
            self.add_sample(gpu, seconds);
        }
        // If an exporter has seen the reset that restarted the firmware, it has been counted.
        let has_seen_reset = self.reset_ns >= previous.time_ns;
        if !has_seen_reset && reading.has_restarted_since(&previous) {
            self.resets += 1;
            self.reset_ns = reading.time_ns;
        }
    }

    /// Returns the time of the latest reading, or 0 if the GPU has never answered.
    pub(super) fn read_until_ns(&self) -> u64 {
        self.previous.map_or(0, |reading| reading.time_ns)
    }

    /// Takes the resets from the exporter's copy of this tally, which has gone on meanwhile.
    pub(super) fn take_late_resets(&mut self, watched: &Self, job: Range<u64>) {
        // Both copies may have counted the same restart of the firmware.
        self.resets = self.resets.max(watched.resets);
        let watched_until_ns = watched.read_until_ns().max(job.start);
        self.unwatched_end_s = job.end.saturating_sub(watched_until_ns) as f64 / 1e9;
    }

    fn add_resets(&mut self, gpu: &Gpu, job_start_ns: u64) {
        let counted_until_ns = self.reset_ns.max(job_start_ns);
        for &time_ns in &gpu.resets.times_ns {
            if time_ns > counted_until_ns {
                self.resets += 1;
                self.reset_ns = time_ns;
            }
        }
    }

    fn add_windows(&mut self, gpu: &Gpu, job_start_ns: u64) {
        for (tally, partition) in self.with_partitions_of(gpu) {
            for sample in &partition.metrics {
                let is_whole = sample.observation.location == Location::WHOLE_GPU;
                if is_whole && sample.round_start_ns > job_start_ns {
                    tally.add_window(sample);
                }
            }
        }
    }

    fn add_energy(&mut self, reading: &Reading, previous: &Reading, is_sampled: bool) {
        let seconds = reading.seconds_since(previous);
        let energy = &mut self.energy;
        if let Some(joules) = reading.counted_joules_since(previous) {
            energy.counted.add(joules, seconds);
            energy.is_counter_confirmed |= reading.is_counter_confirmed;
        } else if let Some(joules) = reading.integrated_joules_since(previous) {
            if is_sampled {
                energy.integrated.add(joules, seconds);
            } else {
                energy.bridged.add(joules, seconds);
            }
        }
    }

    fn add_sample(&mut self, gpu: &Gpu, seconds: f64) {
        let sensors = gpu.sensors();
        self.sampled_s += seconds;
        raise(&mut self.peak_power_w, sensors.get(Quantity::Power));
        raise(
            &mut self.peak_temperature_c,
            sensors.get(Quantity::Junction),
        );
        for (tally, partition) in self.with_partitions_of(gpu) {
            tally.add_sample(gpu, partition, seconds);
        }
    }

    /// Pairs the tally of each partition with that partition, if the GPU still has it.
    fn with_partitions_of<'a>(
        &'a mut self,
        gpu: &'a Gpu,
    ) -> impl Iterator<Item = (&'a mut PartitionTally, &'a Partition)> {
        self.partitions.iter_mut().filter_map(|tally| {
            let mut partitions = gpu.partitions.iter();
            let partition = partitions.find(|each| each.node.partition == tally.number)?;
            Some((tally, partition))
        })
    }
}
