//! Reads all the sensors of one PCI device.
//!
//! The sources are read in this order, and a later one fills in only what the earlier ones lack:
//!
//! 1. the device's own files, and its hwmon directory;
//! 2. the table `gpu_metrics`;
//! 3. the starred levels of `pp_dpm_sclk` and `pp_dpm_mclk`, and `pcie_bw`.
//!
//! The exceptions are the PCIe link, which the later sources know better, and a chip's quirks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gpmu_uapi::{System, discover, now_ns};
use pmu_core::chip::Target;
use pmu_core::protocol::PciAddress;

use crate::dpm;
use crate::energy::{EnergyMeter, EnergySample};
use crate::hwmon::Hwmon;
use crate::identity::Identity;
use crate::links::{PcieErrors, XgmiReader};
use crate::quantity::Quantity;
use crate::quirks::{self, Quirk};
use crate::ras::RasReader;
use crate::resets::{ResetDetector, Resets};
use crate::residency::{Residency, ResidencyMeter};
use crate::sensors::{Sensors, if_possible};
use crate::state::State;
use crate::sysfs::DeviceFiles;
use crate::table::{Field, Statistic, Table};
use crate::throttle_detector::ThrottleDetector;

/// The identity is read again after this time, since the partition modes can change.
const IDENTITY_PERIOD: Duration = Duration::from_secs(60);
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

/// What is read of every device, and how often.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) period: Duration,
    pub(crate) ecc_period: Duration,
    pub(crate) reads_pcie_bandwidth: bool,
}

/// Where a device is, and how it is divided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placement {
    pub(crate) address: PciAddress,
    pub(crate) target: Option<Target>,
    /// The device's directory, relative to `/sys`.
    pub(crate) directory: String,
    /// The numbers of the device's partitions.
    pub(crate) partitions: Vec<u8>,
}

/// Reads one device again and again. Energy, throttling and resets depend on the earlier readings.
#[derive(Debug)]
pub(crate) struct DeviceReader {
    reads_pcie_bandwidth: bool,
    identity: Arc<Identity>,
    identified: Option<Instant>,
    /// Whether the device has been missing since it was identified, so that it may be another now.
    was_absent: bool,
    quirks: &'static [Quirk],
    energy_meter: EnergyMeter,
    throttle_detector: ThrottleDetector,
    residency_meter: ResidencyMeter,
    reset_detector: ResetDetector,
    ras_reader: RasReader,
    xgmi_reader: XgmiReader,
}

impl DeviceReader {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            reads_pcie_bandwidth: settings.reads_pcie_bandwidth,
            identity: Arc::default(),
            identified: None,
            was_absent: false,
            quirks: &[],
            energy_meter: EnergyMeter::default(),
            throttle_detector: ThrottleDetector::default(),
            residency_meter: ResidencyMeter::default(),
            reset_detector: ResetDetector::default(),
            ras_reader: RasReader::new(settings.ecc_period),
            xgmi_reader: XgmiReader::default(),
        }
    }

    pub(crate) fn identity(&self) -> Arc<Identity> {
        Arc::clone(&self.identity)
    }

    pub(crate) fn resets(&self) -> &Resets {
        self.reset_detector.resets()
    }

    /// Has the next reading include what is otherwise read seldom.
    pub(crate) fn expire(&mut self) {
        self.identified = None;
        self.ras_reader.expire();
    }

    /// Returns the sensors of each partition, of which the first has those of the whole device, or
    /// else the state that keeps them from being read. A GPU that is asleep is not woken.
    pub(crate) fn read(
        &mut self,
        system: &dyn System,
        placement: &Placement,
        files: &mut DeviceFiles<'_>,
    ) -> Result<Vec<Sensors>, State> {
        let resets_before = self.resets().count;
        self.note_announced_resets(system, placement);

        if !is_present(placement.address, files) {
            self.was_absent = true;
            self.note_gap();
            return Err(State::Absent);
        }
        self.identify(system, placement, &mut files.with_own_problems());
        let power_state = files.text("power/runtime_status");
        if power_state.is_some_and(|state| state.starts_with("suspend")) {
            self.note_gap();
            return Err(State::Asleep);
        }
        self.reset_detector.look_for_traces(files, now_ns());

        let mut sensors = read_files(files);
        let table_bytes = files.bytes("gpu_metrics");
        // The time is taken here, since it belongs to the table's counters and the rest is slow.
        sensors.read_ns = now_ns();
        // A reading has every reset that was announced before its time, however long it took.
        self.note_announced_resets(system, placement);
        let table = parse_table(table_bytes.as_deref(), files);
        if let Some(table) = &table {
            self.read_table(table, &mut sensors);
            self.read_statistics(table, &mut sensors);
        }
        self.drop_false_zeros(files, &mut sensors);
        self.update_totals(table.as_ref(), &mut sensors);

        sensors.fall_back(Quantity::Clock, || dpm::clock_mhz(files, "pp_dpm_sclk"));
        sensors.fall_back(Quantity::MemoryClock, || {
            dpm::clock_mhz(files, "pp_dpm_mclk")
        });
        if self.reads_pcie_bandwidth {
            sensors.fall_back(Quantity::PcieBandwidth, || pcie_bytes_per_second(files));
        }
        sensors.problems = files.take_problems();
        // An uncorrectable error is a common cause of a reset.
        if self.resets().count > resets_before {
            self.ras_reader.expect_errors();
        }
        self.ras_reader.read(files, &mut sensors);
        sensors.explain_rejections();
        Ok(split_into_partitions(
            sensors,
            &placement.partitions,
            table.as_ref(),
        ))
    }

    fn note_announced_resets(&mut self, system: &dyn System, placement: &Placement) {
        let announced = system.announced_resets(placement.address);
        self.reset_detector.note_announcements(announced, now_ns());
    }

    fn identify(
        &mut self,
        system: &dyn System,
        placement: &Placement,
        files: &mut DeviceFiles<'_>,
    ) {
        if std::mem::take(&mut self.was_absent) {
            self.identity = Arc::default();
            self.xgmi_reader = XgmiReader::default();
            self.expire();
        }
        if self
            .identified
            .is_none_or(|time| time.elapsed() >= IDENTITY_PERIOD)
        {
            Arc::make_mut(&mut self.identity).update(system, files);
            self.quirks = quirks::find(placement.target, self.identity.device_id);
            self.identified = Some(Instant::now());
        }
    }

    fn note_gap(&mut self) {
        self.energy_meter.note_gap();
        self.residency_meter.note_gap();
        self.reset_detector.note_gap();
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

    fn read_statistics(&mut self, table: &Table<'_>, sensors: &mut Sensors) {
        sensors.residency = Residency::read(table);
        sensors.xgmi = self.xgmi_reader.read(table);
        sensors.pcie_errors = PcieErrors::read(table);
        for celsius in table.statistic(Statistic::HbmTemperature) {
            // A stack that is not there reads 0.
            let celsius = celsius.filter(|&celsius| celsius > 0);
            let possible =
                celsius.and_then(|celsius| if_possible(Quantity::Memory, celsius as f64));
            sensors.hbm_temperatures.push(possible);
        }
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

    /// Works out what depends on the earlier readings.
    fn update_totals(&mut self, table: Option<&Table<'_>>, sensors: &mut Sensors) {
        let sample = EnergySample {
            time_s: sensors.read_ns as f64 / 1e9,
            power_w: sensors.get(Quantity::Power),
            counter: table.and_then(|table| table.all(Field::Energy).next()),
            is_unit_documented: table
                .is_some_and(|table| table.revision >= ENERGY_UNIT_DOCUMENTED_FROM),
        };
        if sample.is_unit_documented {
            if let Some(count) = sample.counter {
                self.reset_detector
                    .note_energy_count(count, sensors.read_ns);
            }
        }
        if let Some(total) = self.energy_meter.update(sample) {
            sensors.set(Quantity::Energy, Some(total.joules));
            sensors.energy_source = Some(total.source);
        }
        sensors.energy_counter_j = self.energy_meter.counter_joules();

        sensors.throttle = self.throttle_detector.detect(sensors, table);
        sensors.throttled_seconds =
            self.residency_meter
                .update(sample.time_s, sensors.residency, sensors.throttle);
    }
}

/// Returns whether a directory is still that of the PCI device with this address. When a GPU has
/// gone, another may get the name of its card.
fn is_present(address: PciAddress, files: &mut DeviceFiles<'_>) -> bool {
    // Every PCI device has this file.
    if files.text("vendor").is_none() {
        return false;
    }
    let uevent = files.text("uevent").unwrap_or_default();
    let mut lines = uevent.lines();
    let slot_name = lines.find_map(|line| line.strip_prefix("pci_slot_name="));
    slot_name.is_none_or(|name| discover::pci_address(name) == Some(address))
}

/// Reads the device's own files, and its hwmon directory.
fn read_files(files: &mut DeviceFiles<'_>) -> Sensors {
    let mut sensors = Sensors::default();
    for (name, quantity) in PLAIN_FILES {
        sensors.set(quantity, files.number(name));
    }
    if let Some(hwmon) = Hwmon::find(files) {
        hwmon.read(files, &mut sensors);
    }
    dpm::read_host_link(files, &mut sensors);
    let max_speed = files.number("max_link_speed");
    sensors.pcie_max_speed = max_speed.and_then(|speed| if_possible(Quantity::PcieSpeed, speed));
    sensors
}

/// Gives the device's sensors to its first partition only, so that sums over all are right. Each
/// partition gets its own busy share, if the table has that.
fn split_into_partitions(
    device: Sensors,
    partitions: &[u8],
    table: Option<&Table<'_>>,
) -> Vec<Sensors> {
    let read_ns = device.read_ns;
    let mut by_partition = vec![device];
    by_partition.resize_with(partitions.len(), Sensors::default);

    let last_partition = partitions.iter().copied().max().unwrap_or(0);
    let partition_count = usize::from(last_partition) + 1;
    for (sensors, &partition) in by_partition.iter_mut().zip(partitions) {
        sensors.read_ns = read_ns;
        let Some(table) = table else {
            continue;
        };
        let xccs = table
            .xcc_busy(partition.into(), partition_count)
            .into_iter();
        let possible = xccs.map(|percent| if_possible(Quantity::Busy, percent as f64));
        sensors.xcc_busy = possible.collect::<Option<_>>().unwrap_or_default();
        if partition_count > 1 {
            let busy = table.partition_busy(partition.into(), partition_count);
            sensors.prefer(Quantity::Busy, busy);
        }
    }
    by_partition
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
