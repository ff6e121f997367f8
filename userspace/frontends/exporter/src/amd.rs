//! The labels of AMD's device-metrics-exporter, and those of its series that are not just one of
//! gpmu's under another name. The names are those of its source as of August 2026.

use gpmu_fleet::{Gpu, Partition};
use gpmu_telemetry::{Quantity, Sensors, Verdict};

use crate::exposition::{Family, Labels, Page};
use crate::families::amd_family;

const MIB: f64 = (1 << 20) as f64;
/// What AMD SMI puts for the PCI function into the UUID of a whole GPU.
const WHOLE_GPU_FUNCTION: u8 = 0xff;

/// The hardware blocks that have series of their own, by their names in sysfs.
const ECC_BLOCKS: [&str; 19] = [
    "athub",
    "df",
    "fuse",
    "gfx",
    "hdp",
    "ih",
    "jpeg",
    "mca",
    "mmhub",
    "mp0",
    "mp1",
    "mpio",
    "pcie_bif",
    "sdma",
    "sem",
    "smn",
    "umc",
    "vcn",
    "xgmi_wafl",
];

/// The residency counters of heat, in the order of [`gpmu_telemetry::Residency::thermal`].
const THERMAL_VIOLATIONS: [&str; 4] = [
    "gpu_violation_processor_hot_residency_accumulated",
    "gpu_violation_socket_thermal_residency_accumulated",
    "gpu_violation_vr_thermal_residency_accumulated",
    "gpu_violation_hbm_thermal_residency_accumulated",
];

/// Returns the labels by which AMD's dashboards choose a GPU, and with which they describe it.
pub(crate) fn labels(hostname: &str, cluster: &str, gpu: &Gpu, partition: &Partition) -> Labels {
    let identity = &gpu.identity;
    let node = &partition.node;
    let name = gpu.name();
    let mut labels = Labels::default().with("gpu_id", partition.index);
    if node.chip().is_some_and(|chip| chip.arch.has_xccs()) || gpu.is_partitioned() {
        labels.push("gpu_partition_id", node.partition);
    } else {
        labels.push("gpu_partition_id", "NA");
    }
    labels.push("hostname", hostname);
    labels.push("cluster_name", cluster);
    labels.push("gpu_uuid", uuid(hostname, gpu, partition));
    labels.push("card_model", identity.part_number.as_ref().unwrap_or(&name));
    labels.push("card_series", name);
    labels.push("card_vendor", "AMD");
    labels.push_known("serial_number", identity.serial.as_deref());
    labels.push_known("driver_version", identity.driver.as_deref());
    labels.push_known("vbios_version", identity.vbios.as_deref());
    labels.push_known(
        "gpu_compute_partition_type",
        identity.compute_partition.as_deref(),
    );
    labels.push_known(
        "gpu_memory_partition_type",
        identity.memory_partition.as_deref(),
    );
    labels
}

/// Returns the UUID as AMD SMI makes it. The dashboards tell the GPUs of all hosts apart by it
/// alone, so a chip without a serial number gets a text that no other has.
fn uuid(hostname: &str, gpu: &Gpu, partition: &Partition) -> String {
    let number = partition.node.partition;
    let Some((serial, device_id)) = gpu.identity.unique_id.zip(gpu.identity.device_id) else {
        return format!("{hostname}/{}/{number}", gpu.address);
    };
    let function = if gpu.is_partitioned() {
        number
    } else {
        WHOLE_GPU_FUNCTION
    };
    format_uuid(serial, device_id, function)
}

fn format_uuid(serial: u64, device_id: u16, function: u8) -> String {
    let [highest, second, ..] = serial.to_be_bytes();
    let lowest_six = serial & 0xffff_ffff_ffff;
    format!("{highest:02x}{function:02x}{device_id:04x}-0000-1000-80{second:02x}-{lowest_six:012x}")
}

/// Adds the series that only AMD's naming has.
pub(crate) struct AmdSeries {
    prefix: String,
    cluster: String,
}

impl AmdSeries {
    pub(crate) fn new(prefix: &str, cluster: &str) -> Self {
        Self {
            prefix: prefix.into(),
            cluster: cluster.into(),
        }
    }

    fn family(&self, name: &str, help: &'static str) -> Family {
        amd_family(&self.prefix, name, help)
    }

    pub(crate) fn add_machine(&self, page: &mut Page, hostname: &str, gpus: &[Gpu]) {
        let family = self.family("gpu_nodes_total", "The number of GPUs and partitions");
        let labels = Labels::default()
            .with("hostname", hostname)
            .with("cluster_name", &self.cluster);
        let count: usize = gpus.iter().map(|gpu| gpu.partitions.len()).sum();
        page.add(&family, &labels, count as f64);
    }

    pub(crate) fn add_partition(&self, page: &mut Page, labels: &Labels, gpu: &Gpu) {
        let verdict = gpu.health.verdict;
        if verdict != Verdict::Unknown {
            let family = self.family("gpu_health", "1 unless the GPU has failed");
            page.add(&family, labels, f64::from(verdict != Verdict::Failed));
        }
    }

    pub(crate) fn add_device(&self, page: &mut Page, labels: &Labels, sensors: &Sensors) {
        // The dashboards take one or the other by the part number. A GPU has only one such sensor.
        if let Some(watts) = sensors.get(Quantity::Power) {
            for name in ["gpu_package_power", "gpu_average_package_power"] {
                page.add(&self.family(name, Quantity::Power.help()), labels, watts);
            }
        }
        let total = sensors.get(Quantity::VramTotal);
        if let Some((total, used)) = total.zip(sensors.get(Quantity::VramUsed)) {
            let family = self.family("gpu_free_vram", "VRAM that is not in use");
            page.add(&family, labels, (total - used).max(0.0) / MIB);
        }
        self.add_clocks(page, labels, sensors);
        self.add_ecc_blocks(page, labels, sensors);
        self.add_violations(page, labels, sensors);
    }

    /// Adds the clocks as AMD's exporter has labelled them since version 1.4.2. Its list has the
    /// shader clock of each XCC, of which gpmu gives the mean, and then the memory clock.
    fn add_clocks(&self, page: &mut Page, labels: &Labels, sensors: &Sensors) {
        let memory_index = sensors.xcc_busy.len().max(1);
        let clocks = [
            (Quantity::Clock, "system", 0),
            (Quantity::MemoryClock, "memory", memory_index),
        ];
        for (quantity, clock_type, index) in clocks {
            if let Some(mhz) = sensors.get(quantity) {
                let labels = labels
                    .with("clock_type", clock_type)
                    .with("clock_index", index);
                page.add(&self.family("gpu_clock", quantity.help()), &labels, mhz);
            }
        }
    }

    fn add_ecc_blocks(&self, page: &mut Page, labels: &Labels, sensors: &Sensors) {
        for errors in &sensors.errors {
            if !ECC_BLOCKS.contains(&errors.block.as_str()) {
                continue;
            }
            let block = errors.block.trim_start_matches("pcie_");
            let kind = match errors.kind {
                Quantity::Correctable => "correct",
                Quantity::Uncorrectable => "uncorrect",
                _ => "deferred",
            };
            let family = self.family(
                &format!("gpu_ecc_{kind}_{block}"),
                "ECC errors of one block",
            );
            page.add(&family, labels, errors.count as f64);
        }
    }

    fn add_violations(&self, page: &mut Page, labels: &Labels, sensors: &Sensors) {
        let Some(residency) = sensors.residency else {
            return;
        };
        let ticks = self.family(
            "gpu_violation_current_accumulated_counter",
            "Times that the firmware has looked at its limits",
        );
        page.add(&ticks, labels, residency.ticks as f64);

        let power = ("gpu_violation_ppt_residency_accumulated", residency.power);
        let thermal = THERMAL_VIOLATIONS.into_iter().zip(residency.thermal);
        for (name, count) in thermal.chain([power]) {
            let family = self.family(name, "Times that the firmware has found this limit reached");
            page.add(&family, labels, count as f64);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uuid_has_the_serial_number_around_the_device_id() {
        let uuid = format_uuid(0x0123_4567_89ab_cdef, 0x74a1, WHOLE_GPU_FUNCTION);
        assert_eq!(uuid, "01ff74a1-0000-1000-8023-456789abcdef");
    }
}
