//! Reads all the sensors of one PCI device.
//!
//! The sources are read in this order, and a later one fills in only what the earlier ones lack:
//!
//! 1. the device's own files, and its hwmon directory;
//! 2. the table `gpu_metrics`;
//! 3. the starred levels of `pp_dpm_sclk` and `pp_dpm_mclk`, and `pcie_bw`.
//!
//! The exceptions are the PCIe link, which the later sources know better, and a chip's quirks.

use gpmu_uapi::now_ns;

use crate::energy::{EnergyMeter, EnergySample};
use crate::hwmon::Hwmon;
use crate::quantity::Quantity;
use crate::quirks::Quirk;
use crate::sensors::Sensors;
use crate::sysfs::DeviceFiles;
use crate::table::{Field, Table};
use crate::throttle_detector::ThrottleDetector;
use crate::{dpm, ecc};

/// Reading this file takes a second, in which the driver counts PCIe packets.
pub(crate) const PCIE_BANDWIDTH_FILE: &str = "pcie_bw";
/// In that file, a count that the chip lacks is all ones, and so is above this number.
const MAX_PCIE_PACKETS: f64 = 1e18;
/// No running APU draws fewer milliwatts, and none draws as many watts. So this tells the unit.
const MIN_APU_MILLIWATTS: f64 = 300.0;
/// AMD documents the unit of the energy counter from this revision of the table on, that of MI300.
const ENERGY_UNIT_DOCUMENTED_FROM: (u8, u8) = (1, 4);

/// The files that start with a number in the unit of their quantity.
const PLAIN_FILES: [(&str, Quantity); 9] = [
    ("gpu_busy_percent", Quantity::Busy),
    ("mem_busy_percent", Quantity::MemoryBusy),
    ("mem_info_vram_used", Quantity::VramUsed),
    ("mem_info_vram_total", Quantity::VramTotal),
    ("mem_info_gtt_used", Quantity::GttUsed),
    ("mem_info_gtt_total", Quantity::GttTotal),
    ("current_link_speed", Quantity::PcieSpeed),
    ("current_link_width", Quantity::PcieLanes),
    ("pcie_replay_count", Quantity::PcieReplays),
];

/// The unit of a field of `gpu_metrics`.
#[derive(Clone, Copy)]
enum TableUnit {
    /// The field has the unit of its quantity.
    Same,
    /// Degrees Celsius, or on an APU hundredths of one.
    Temperature,
    /// Watts, or on an APU milliwatts.
    Power,
    /// Megabits a second, as AMD's tools have it. Linux's header says GB/s, which is too coarse to
    /// be meant.
    Megabits,
    /// Tenths of the quantity's unit.
    Tenths,
}

/// A field of `gpu_metrics` that gives a quantity.
struct TableSource {
    quantity: Quantity,
    field: Field,
    unit: TableUnit,
}

const fn source(quantity: Quantity, field: Field, unit: TableUnit) -> TableSource {
    TableSource {
        quantity,
        field,
        unit,
    }
}

/// These fields fill in what the device's files lack.
#[rustfmt::skip]
const TABLE_FALLBACKS: [TableSource; 12] = [
    source(Quantity::Edge, Field::Edge, TableUnit::Temperature),
    source(Quantity::Junction, Field::Hotspot, TableUnit::Temperature),
    source(Quantity::Memory, Field::Memory, TableUnit::Temperature),
    source(Quantity::Busy, Field::GfxActivity, TableUnit::Same),
    source(Quantity::MemoryBusy, Field::UmcActivity, TableUnit::Same),
    source(Quantity::Power, Field::Power, TableUnit::Power),
    source(Quantity::Clock, Field::GfxClock, TableUnit::Same),
    source(Quantity::MemoryClock, Field::MemoryClock, TableUnit::Same),
    source(Quantity::FanSpeed, Field::FanSpeed, TableUnit::Same),
    source(Quantity::Voltage, Field::Voltage, TableUnit::Same),
    source(Quantity::PcieBandwidth, Field::PcieBandwidth, TableUnit::Megabits),
    source(Quantity::PcieReplays, Field::PcieReplays, TableUnit::Same),
];

/// These fields describe the link to the host, and so are better than the device's files. A value
/// of 0 means that the link is not known.
const TABLE_HOST_LINK: [TableSource; 2] = [
    source(Quantity::PcieSpeed, Field::LinkSpeed, TableUnit::Tenths),
    source(Quantity::PcieLanes, Field::LinkWidth, TableUnit::Same),
];

/// Reads one device again and again. Energy and throttling depend on the earlier readings.
#[derive(Debug)]
pub(crate) struct DeviceReader {
    quirks: &'static [Quirk],
    /// The numbers of the device's partitions.
    partitions: Vec<u8>,
    reads_pcie_bandwidth: bool,
    energy_meter: EnergyMeter,
    throttle_detector: ThrottleDetector,
}

impl DeviceReader {
    pub(crate) fn new(
        quirks: &'static [Quirk],
        partitions: Vec<u8>,
        reads_pcie_bandwidth: bool,
    ) -> Self {
        Self {
            quirks,
            partitions,
            reads_pcie_bandwidth,
            energy_meter: EnergyMeter::default(),
            throttle_detector: ThrottleDetector::default(),
        }
    }

    /// Returns the sensors of each partition, of which the first has those of the whole device.
    /// If the GPU is asleep, this reads nothing that would wake it, and returns `None`.
    pub(crate) fn read(&mut self, files: &mut DeviceFiles<'_>) -> Option<Vec<Sensors>> {
        let power_state = files.text("power/runtime_status");
        if power_state.is_some_and(|state| state.starts_with("suspend")) {
            self.energy_meter.note_gap();
            return None;
        }

        let mut sensors = Sensors::default();
        for (name, quantity) in PLAIN_FILES {
            sensors.set(quantity, files.number(name));
        }
        if let Some(hwmon) = Hwmon::find(files) {
            hwmon.read(files, &mut sensors);
        }
        dpm::read_host_link(files, &mut sensors);

        let table_bytes = files.bytes("gpu_metrics");
        let table = parse_table(table_bytes.as_deref(), files);
        if let Some(table) = &table {
            self.read_table(table, &mut sensors);
        }
        self.drop_false_zeros(files, &mut sensors);
        sensors.fall_back(Quantity::Clock, || dpm::clock_mhz(files, "pp_dpm_sclk"));
        sensors.fall_back(Quantity::MemoryClock, || {
            dpm::clock_mhz(files, "pp_dpm_mclk")
        });
        ecc::read_errors(files, &mut sensors);

        sensors.read_ns = now_ns();
        self.update_energy(table.as_ref(), &mut sensors);
        sensors.throttle = self.throttle_detector.detect(&sensors, table.as_ref());
        // This comes after the time is taken, since it is slow.
        if self.reads_pcie_bandwidth {
            sensors.fall_back(Quantity::PcieBandwidth, || pcie_bytes_per_second(files));
        }
        sensors.problems = files.take_problems();
        sensors.explain_rejections();
        Some(self.split_into_partitions(sensors, table.as_ref()))
    }

    fn has_quirk(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    fn read_table(&self, table: &Table<'_>, sensors: &mut Sensors) {
        if self.has_quirk(Quirk::HwmonClockIsStale) {
            sensors.prefer(Quantity::Clock, table.get(Field::GfxClock));
        }
        for source in &TABLE_FALLBACKS {
            if source.field == Field::MemoryClock && self.has_quirk(Quirk::TableMemoryClockIsWrong)
            {
                continue;
            }
            sensors.fall_back(source.quantity, || self.table_value(table, source));
        }
        for source in &TABLE_HOST_LINK {
            let value = self.table_value(table, source);
            sensors.prefer(source.quantity, value.filter(|&value| value > 0.0));
        }
        sensors.revision = Some(table.revision);
    }

    /// Returns a field of the table in the unit of its quantity.
    fn table_value(&self, table: &Table<'_>, source: &TableSource) -> Option<f64> {
        let raw = table.get(source.field)?;
        let divisor = match source.unit {
            TableUnit::Temperature if table.is_apu() => 100.0,
            TableUnit::Power if table.is_apu() && !self.is_apu_power_in_watts(raw) => 1e3,
            TableUnit::Same | TableUnit::Temperature | TableUnit::Power => 1.0,
            TableUnit::Megabits => 8e-6,
            TableUnit::Tenths => 10.0,
        };
        Some(raw / divisor)
    }

    fn is_apu_power_in_watts(&self, raw: f64) -> bool {
        self.has_quirk(Quirk::TablePowerInWatts) && raw < MIN_APU_MILLIWATTS
    }

    /// Removes the values of 0 that stand for no value.
    fn drop_false_zeros(&self, files: &mut DeviceFiles<'_>, sensors: &mut Sensors) {
        if self.has_quirk(Quirk::PowerOnFirstDie) && sensors.get(Quantity::Power) == Some(0.0) {
            sensors.clear(Quantity::Power);
            let reason = "the first die of this module reports the power of both";
            files.add_problem("power", reason);
        }
        // A cap of 0 is how amdgpu says that there is none.
        if sensors.get(Quantity::PowerCap) == Some(0.0) {
            sensors.clear(Quantity::PowerCap);
        }
    }

    fn update_energy(&mut self, table: Option<&Table<'_>>, sensors: &mut Sensors) {
        let total = self.energy_meter.update(EnergySample {
            time_s: sensors.read_ns as f64 / 1e9,
            power_w: sensors.get(Quantity::Power),
            counter: table.and_then(|table| table.all(Field::Energy).next()),
            is_unit_documented: table
                .is_some_and(|table| table.revision >= ENERGY_UNIT_DOCUMENTED_FROM),
        });
        if let Some(total) = total {
            sensors.set(Quantity::Energy, Some(total.joules));
            sensors.energy_source = Some(total.source);
        }
    }

    /// Gives the device's sensors to its first partition only, so that sums over all are right.
    /// Each partition gets its own busy share, if the table has that.
    fn split_into_partitions(&self, device: Sensors, table: Option<&Table<'_>>) -> Vec<Sensors> {
        let read_ns = device.read_ns;
        let mut by_partition = vec![device];
        by_partition.resize_with(self.partitions.len(), Sensors::default);

        let last_partition = self.partitions.iter().copied().max().unwrap_or(0);
        let partition_count = usize::from(last_partition) + 1;
        if partition_count == 1 {
            return by_partition;
        }
        for (sensors, &partition) in by_partition.iter_mut().zip(&self.partitions) {
            sensors.read_ns = read_ns;
            if let Some(table) = table {
                let busy = table.partition_busy(partition.into(), partition_count);
                sensors.prefer(Quantity::Busy, busy);
            }
        }
        by_partition
    }
}

fn parse_table<'a>(bytes: Option<&'a [u8]>, files: &mut DeviceFiles<'_>) -> Option<Table<'a>> {
    match Table::parse(bytes?) {
        Ok(table) => Some(table),
        Err(error) => {
            files.add_problem("gpu_metrics", error);
            None
        }
    }
}

/// Returns an upper bound on the PCIe traffic. The file gives the packets received and sent in one
/// second, and the largest size that a packet can have.
fn pcie_bytes_per_second(files: &mut DeviceFiles<'_>) -> Option<f64> {
    let text = files.text(PCIE_BANDWIDTH_FILE)?;
    let words = text.split_whitespace();
    let numbers: Vec<f64> = words.map_while(|word| word.parse().ok()).collect();
    let [received, sent, packet_bytes] = numbers[..] else {
        return None;
    };
    let has_counts = received < MAX_PCIE_PACKETS && sent < MAX_PCIE_PACKETS;
    has_counts.then_some((received + sent) * packet_bytes)
}
