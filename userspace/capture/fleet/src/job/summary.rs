//! Turns a job's account into figures, and says what they rest on.

use gpmu_metrics::Quality;
use gpmu_telemetry::EnergySource;

use super::account::Account;
use super::tally::{EnergyTally, GpuTally, PartitionTally, TimedSum};

/// A figure that covers this share of the job's time counts as covering all of it.
const WHOLE: f64 = 0.99;
/// A figure that covers less than this share says too little of the job, and is not given.
const ENOUGH: f64 = 0.5;

/// What a job has used of one GPU or partition.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The job's id.
    pub job_id: String,
    /// The job's user.
    pub user: Option<String>,
    /// Whether the job has been stopped.
    pub has_stopped: bool,
    /// Whether the GPUs are simulated.
    pub is_simulated: bool,
    /// When the job started, in seconds since 1970.
    pub start_unix_s: u64,
    /// The time until the job stopped, or until its latest reading.
    pub duration_s: f64,
    /// The number by which users name the GPU or partition.
    pub index: usize,
    /// The PCI address.
    pub pci_address: String,
    /// The number of the partition, if the GPU is partitioned.
    pub partition: Option<u8>,
    /// The name of the product.
    pub model: String,
    /// The chip's UUID.
    pub uuid: Option<String>,
    /// The share of the job's time in which an exporter read the sensors, in percent.
    pub sampled_percent: f64,
    /// The mean busy share over the sampled time.
    pub busy_percent: Option<f64>,
    /// The most VRAM in use at any sample.
    pub peak_vram_bytes: Option<f64>,
    /// What is known only of a whole PCI device. The first of the job's partitions has it, so that
    /// a sum over all is right.
    pub device: Option<DeviceUse>,
    /// The sampled metrics.
    pub metrics: Vec<MetricMean>,
    /// What the figures lack, as clauses.
    pub caveats: Vec<String>,
}

/// What a whole PCI device has used and suffered during a job.
#[derive(Clone, Copy, Debug)]
pub struct DeviceUse {
    /// Whether the GPU has partitions that are not the job's, and whose use is included.
    pub is_shared: bool,
    /// The energy, if it is known of enough of the time.
    pub energy: Option<Energy>,
    /// The highest power at any sample.
    pub peak_power_w: Option<f64>,
    /// The highest junction temperature at any sample.
    pub peak_temperature_c: Option<f64>,
    /// The time for which the power limit held the clocks down.
    pub power_throttled_s: Option<f64>,
    /// The time for which heat held the clocks down.
    pub thermal_throttled_s: Option<f64>,
    /// The new errors that ECC corrected.
    pub correctable: Option<f64>,
    /// The new errors that ECC could not correct.
    pub uncorrectable: Option<f64>,
    /// The resets.
    pub resets: Option<u64>,
}

/// The energy of a device during a job.
#[derive(Clone, Copy, Debug)]
pub struct Energy {
    /// The energy in joules.
    pub joules: f64,
    /// The mean power in watts.
    pub mean_power_w: f64,
    /// Where most of the energy is known from.
    pub source: EnergySource,
    /// Whether the energy is measured, or for a part of the time estimated.
    pub quality: Quality,
}

/// The mean of a metric over the windows that were sampled during a job.
#[derive(Clone, Debug)]
pub struct MetricMean {
    /// The name of the metric.
    pub name: String,
    /// The unit of the metric.
    pub unit: String,
    /// The mean, unless no window had a value that can be trusted.
    pub mean: Option<f64>,
    /// How many windows had one.
    pub windows: u64,
}

impl Account {
    /// Returns a summary for each of the job's GPUs and partitions.
    pub fn summaries(&self) -> Vec<Summary> {
        let mut summaries = Vec::new();
        for gpu in &self.gpus {
            let judge = Judge {
                gpu,
                duration_s: self.duration_s(),
            };
            for (position, partition) in gpu.partitions.iter().enumerate() {
                let device = (position == 0).then(|| judge.device_use());
                summaries.push(Summary {
                    job_id: self.job.id.clone(),
                    user: self.job.user.clone(),
                    has_stopped: self.has_stopped,
                    is_simulated: self.is_simulated,
                    start_unix_s: self.start_unix_s,
                    duration_s: judge.duration_s,
                    index: partition.index,
                    pci_address: gpu.pci_address.clone(),
                    partition: gpu.is_partitioned.then_some(partition.number),
                    model: gpu.model.clone(),
                    uuid: gpu.uuid.clone(),
                    sampled_percent: 100.0 * judge.share(gpu.sampled_s),
                    busy_percent: judge.if_sampled(partition.busy_percent_seconds.rate()),
                    peak_vram_bytes: judge.if_sampled(partition.peak_vram_bytes),
                    device,
                    metrics: metric_means(partition),
                    caveats: judge.caveats(device.as_ref()),
                });
            }
        }
        summaries
    }
}

fn metric_means(partition: &PartitionTally) -> Vec<MetricMean> {
    let mut means = Vec::new();
    for tally in &partition.metrics {
        means.push(MetricMean {
            name: tally.name.clone(),
            unit: tally.unit.clone(),
            mean: (tally.windows > 0).then(|| tally.sum / tally.windows as f64),
            windows: tally.windows,
        });
    }
    means
}

/// Holds the sums of one GPU against the job's duration.
struct Judge<'a> {
    gpu: &'a GpuTally,
    duration_s: f64,
}

impl Judge<'_> {
    fn share(&self, seconds: f64) -> f64 {
        if seconds > 0.0 {
            (seconds / self.duration_s).min(1.0)
        } else {
            0.0
        }
    }

    /// Returns a value that is known of this many seconds, if that is enough of the job.
    fn if_enough<T>(&self, seconds: f64, value: Option<T>) -> Option<T> {
        if self.share(seconds) < ENOUGH {
            return None;
        }
        value
    }

    fn if_sampled<T>(&self, value: Option<T>) -> Option<T> {
        self.if_enough(self.gpu.sampled_s, value)
    }

    fn total(&self, sum: TimedSum) -> Option<f64> {
        self.if_enough(sum.seconds, sum.total())
    }

    fn device_use(&self) -> DeviceUse {
        let gpu = self.gpu;
        let resets = Some(gpu.resets);
        DeviceUse {
            is_shared: gpu.is_shared,
            energy: self.energy(),
            peak_power_w: self.if_sampled(gpu.peak_power_w),
            peak_temperature_c: self.if_sampled(gpu.peak_temperature_c),
            power_throttled_s: self.total(gpu.power_throttled_s),
            thermal_throttled_s: self.total(gpu.thermal_throttled_s),
            correctable: gpu.correctable.get(),
            uncorrectable: gpu.uncorrectable.get(),
            resets: if gpu.resets > 0 {
                resets
            } else {
                self.if_sampled(resets)
            },
        }
    }

    /// Returns the share of the time whose energy was counted, or integrated from samples.
    fn energy_share(&self) -> f64 {
        let energy = &self.gpu.energy;
        self.share(energy.counted.seconds + energy.integrated.seconds)
    }

    fn energy(&self) -> Option<Energy> {
        if self.energy_share() < ENOUGH {
            return None;
        }
        let EnergyTally {
            counted,
            is_counter_confirmed,
            integrated,
            bridged,
        } = self.gpu.energy;
        let known_joules = counted.sum + integrated.sum + bridged.sum;
        let known_s = counted.seconds + integrated.seconds + bridged.seconds;
        let mean_power_w = known_joules / known_s;
        // The time in which the GPU gave no reading at all is taken at the mean power.
        let unknown_s = (self.duration_s - known_s).max(0.0);
        let source = match (counted.seconds > integrated.seconds, is_counter_confirmed) {
            (true, true) => EnergySource::Counter,
            (true, false) => EnergySource::UnconfirmedCounter,
            (false, _) => EnergySource::Integrated,
        };
        let is_whole = self.energy_share() >= WHOLE;
        Some(Energy {
            joules: known_joules + mean_power_w * unknown_s,
            mean_power_w,
            source,
            quality: if is_whole {
                Quality::Measured
            } else {
                Quality::Estimated
            },
        })
    }

    fn caveats(&self, device: Option<&DeviceUse>) -> Vec<String> {
        let mut caveats = Vec::new();
        let sampled = self.share(self.gpu.sampled_s);
        let percent = (100.0 * sampled).floor();
        if sampled < ENOUGH {
            caveats.push(format!(
                "the sensors were sampled for {percent}% of the time, so the busy share and the \
                 peaks are missing; run 'gpmu serve' with the same --jobs"
            ));
        } else if sampled < WHOLE {
            caveats.push(format!(
                "the busy share, the peaks and the resets are those of the {percent}% of the time \
                 in which the sensors were sampled"
            ));
        }
        let Some(device) = device else {
            return caveats;
        };

        let percent = (100.0 * (1.0 - self.energy_share())).ceil();
        match device.energy {
            None => caveats.push(format!(
                "neither an energy counter nor samples of the power cover {percent}% of the time"
            )),
            Some(energy) if energy.quality == Quality::Estimated => caveats.push(format!(
                "the energy of {percent}% of the time is estimated from the power before and after"
            )),
            Some(_) => {}
        }
        if device.resets.is_some() && self.gpu.unwatched_end_s > 0.0 {
            let seconds = self.gpu.unwatched_end_s.ceil();
            caveats.push(format!(
                "no exporter read the GPU in the job's last {seconds} s, so a reset in that time \
                 may be missing"
            ));
        }
        if device.is_shared {
            let caveat = "energy, power, throttling and errors are those of the whole GPU, of \
                          which the job had only some partitions";
            caveats.push(caveat.into());
        }
        caveats
    }
}
