//! The sensors of one PCI device: its own files first, and `gpu_metrics` for what they lack.

use std::collections::BTreeMap;

use gpmu_metrics::gate;
use gpmu_uapi::now_ns;

use crate::Quantity::{self, *};
use crate::quirks::Quirk;
use crate::sysfs::Files;
use crate::table::{Field, Table};
use crate::{Errors, Sensors, energy, throttle};

/// A channel of hwmon: its kind, its label, the quantity, and the file's units in one of ours.
const CHANNELS: [(&str, &str, Quantity, Option<Quantity>, f64); 6] = [
    ("temp", "edge", Edge, Some(EdgeLimit), 1e3),
    ("temp", "junction", Junction, Some(JunctionLimit), 1e3),
    ("temp", "mem", Memory, Some(MemoryLimit), 1e3),
    ("in", "vddgfx", Voltage, None, 1.0),
    ("freq", "sclk", Clock, None, 1e6),
    ("freq", "mclk", MemoryClock, None, 1e6),
];
/// The channels of kernels that have no labels.
const UNLABELLED: [(&str, &str); 4] = [
    ("temp1", "edge"),
    ("in0", "vddgfx"),
    ("freq1", "sclk"),
    ("freq2", "mclk"),
];

/// No APU draws fewer milliwatts while it runs, and none draws so many watts.
const LEAST_APU_MW: f64 = 300.0;

const PLAIN_FILES: [(&str, Quantity); 9] = [
    ("gpu_busy_percent", Busy),
    ("mem_busy_percent", MemoryBusy),
    ("mem_info_vram_used", VramUsed),
    ("mem_info_vram_total", VramTotal),
    ("mem_info_gtt_used", GttUsed),
    ("mem_info_gtt_total", GttTotal),
    ("current_link_speed", PcieSpeed),
    ("current_link_width", PcieLanes),
    ("pcie_replay_count", PcieReplays),
];

/// A device's hwmon directory, and the channel that has each label.
#[derive(Debug, Default)]
pub(crate) struct Hwmon {
    directory: String,
    channels: BTreeMap<String, String>,
}

impl Hwmon {
    /// Reads only labels, which wakes no GPU.
    pub(crate) fn find(files: &Files<'_>) -> Option<Self> {
        let directory = format!(
            "hwmon/{}",
            files
                .list("hwmon")
                .into_iter()
                .find(|name| name.starts_with("hwmon"))?
        );
        let names = files.list(&directory);
        let labelled: Vec<&str> = names
            .iter()
            .filter_map(|name| name.strip_suffix("_label"))
            .collect();
        let unlabelled = UNLABELLED
            .iter()
            .filter(|(channel, _)| !labelled.contains(channel));
        let mut channels: BTreeMap<_, _> = unlabelled
            .map(|&(channel, label)| (label.into(), channel.into()))
            .collect();
        for channel in labelled {
            channels.extend(
                files
                    .text(&format!("{directory}/{channel}_label"))
                    .map(|label| (label, channel.into())),
            );
        }
        Some(Self {
            directory,
            channels,
        })
    }

    /// Only an APU has a north bridge.
    pub(crate) fn is_apu(&self) -> bool {
        self.channels.contains_key("vddnb")
    }

    fn read(&self, files: &Files<'_>, sensors: &mut Sensors) {
        let number = |name: &str, per_unit: f64| {
            Some(files.number(&format!("{}/{name}", self.directory))? / per_unit)
        };
        for (kind, label, quantity, limit, per_unit) in CHANNELS {
            let Some(channel) = self
                .channels
                .get(label)
                .filter(|channel| channel.starts_with(kind))
            else {
                continue;
            };
            sensors.set(quantity, number(&format!("{channel}_input"), per_unit));
            limit
                .into_iter()
                .for_each(|limit| sensors.set(limit, number(&format!("{channel}_crit"), per_unit)));
        }
        sensors.set(Power, number("power1_average", 1e6));
        sensors.or(Power, || number("power1_input", 1e6));
        sensors.set(PowerCap, number("power1_cap", 1e6));
        sensors.set(FanSpeed, number("fan1_input", 1.0));
        sensors.set(
            Fan,
            number("pwm1", 0.01).map(|drive| drive / number("pwm1_max", 1.0).unwrap_or(255.0)),
        );
    }
}

/// The level that is starred in a file such as `pp_dpm_sclk`.
fn starred_mhz(files: &Files<'_>, name: &str) -> Option<f64> {
    let text = files.text(name)?;
    let (_, level) = text
        .lines()
        .find(|line| line.contains('*'))?
        .split_once(':')?;
    level.split_once("mhz")?.0.trim().parse().ok()
}

/// `pcie_bw` counts packets for a second, and gives their largest size. So this is an upper bound.
fn pcie_bandwidth(files: &Files<'_>) -> Option<f64> {
    let numbers: Vec<f64> = files
        .text("pcie_bw")?
        .split_whitespace()
        .map_while(|word| word.parse().ok())
        .collect();
    // A count that the chip lacks is all ones.
    let &[received @ ..1e18, sent @ ..1e18, size] = &numbers[..] else {
        return None;
    };
    Some((received + sent) * size)
}

/// On a card with a PCIe switch, the device's own files describe the link to that switch, which is always
/// at its fastest. The starred level of `pp_dpm_pcie`, such as `1: 8.0GT/s, x8 619Mhz *`, is the link to the host.
fn read_host_link(files: &Files<'_>, sensors: &mut Sensors) -> Option<()> {
    let text = files.text("pp_dpm_pcie")?;
    let (_, level) = text
        .lines()
        .find(|line| line.contains('*'))?
        .split_once(':')?;
    let (speed, rest) = level.split_once("gt/s")?;
    let (_, lanes) = rest.split_once('x')?;
    let lanes = lanes
        .split(|letter: char| !letter.is_ascii_digit())
        .next()?;
    for (quantity, text) in [(PcieSpeed, speed), (PcieLanes, lanes)] {
        let value: f64 = text.trim().parse().ok()?;
        // Without a switch, a level can promise more than the slot has.
        sensors.prefer(
            quantity,
            Some(sensors.get(quantity).map_or(value, |own| own.min(value))),
        );
    }
    Some(())
}

/// The file of each block's errors. MI300 and later call it `aca_BLOCK`, and older chips `BLOCK_err_count`.
fn error_files(files: &Files<'_>) -> BTreeMap<String, String> {
    let mut by_block = BTreeMap::new();
    for name in files.list("ras") {
        if let Some(block) = name.strip_prefix("aca_") {
            by_block.insert(block.to_owned(), name.clone());
        } else if let Some(block) = name.strip_suffix("_err_count") {
            by_block.entry(block.to_owned()).or_insert(name.clone());
        }
    }
    by_block
}

fn read_errors(files: &Files<'_>, sensors: &mut Sensors) {
    for (block, name) in error_files(files) {
        let text = files.text(&format!("ras/{name}")).unwrap_or_default();
        for (key, count) in text.lines().filter_map(|line| line.split_once(':')) {
            let kind = match key.trim() {
                "ce" => Correctable,
                "ue" => Uncorrectable,
                "de" => Deferred,
                _ => continue,
            };
            let Ok(count) = count.trim().parse::<u64>() else {
                continue;
            };
            if let Some(reason) = gate::sensor(kind.column(), count as f64) {
                files.problem(&format!("ras/{name}"), reason);
                continue;
            }
            sensors.set(kind, Some(sensors.get(kind).unwrap_or(0.0) + count as f64));
            sensors.errors.push(Errors {
                block: block.clone(),
                kind,
                count,
            });
        }
    }
}

fn fill_from(table: &Table<'_>, quirks: &[Quirk], sensors: &mut Sensors) {
    let per_degree = if table.is_apu() { 100.0 } else { 1.0 };
    let is_in_watts =
        quirks.contains(&Quirk::TablePowerInWatts) && table.get(Field::Power) < Some(LEAST_APU_MW);
    let per_watt = if table.is_apu() && !is_in_watts {
        1e3
    } else {
        1.0
    };
    if quirks.contains(&Quirk::HwmonClockIsStale) {
        sensors.prefer(Clock, table.get(Field::GfxClock));
    }
    let sources = [
        (Edge, Field::Edge, per_degree),
        (Junction, Field::Hotspot, per_degree),
        (Memory, Field::Memory, per_degree),
        (Busy, Field::GfxActivity, 1.0),
        (MemoryBusy, Field::UmcActivity, 1.0),
        (Power, Field::Power, per_watt),
        (Clock, Field::GfxClock, 1.0),
        (MemoryClock, Field::MemoryClock, 1.0),
        (FanSpeed, Field::FanSpeed, 1.0),
        (Voltage, Field::Voltage, 1.0),
        // In Mb/s, as AMD's tools have it. Linux's header says GB/s, which is too coarse to be meant.
        (PcieBandwidth, Field::PcieBandwidth, 8e-6),
        (PcieReplays, Field::PcieReplays, 1.0),
    ];
    for (quantity, field, per_unit) in sources {
        let is_wrong = quantity == MemoryClock && quirks.contains(&Quirk::TableMemoryClockIsWrong);
        if !is_wrong {
            sensors.or(quantity, || Some(table.get(field)? / per_unit));
        }
    }
    // The table has the link to the host, or 0.
    for (quantity, field, per_unit) in [
        (PcieSpeed, Field::LinkSpeed, 10.0),
        (PcieLanes, Field::LinkWidth, 1.0),
    ] {
        sensors.prefer(
            quantity,
            table
                .get(field)
                .filter(|&raw| raw > 0.0)
                .map(|raw| raw / per_unit),
        );
    }
    sensors.revision = Some(table.revision);
}

/// Reads one device again and again.
#[derive(Debug, Default)]
pub(crate) struct Reader {
    quirks: &'static [Quirk],
    energy: energy::Meter,
    throttle: throttle::Judge,
}

impl Reader {
    pub(crate) fn new(quirks: &'static [Quirk]) -> Self {
        Self {
            quirks,
            ..Self::default()
        }
    }

    /// The sensors of each of the partitions with these numbers; the device's own are with the first.
    /// Nothing if the GPU is asleep.
    pub(crate) fn read(
        &mut self,
        files: &Files<'_>,
        partitions: &[u8],
        pcie: bool,
    ) -> Option<Vec<Sensors>> {
        if files
            .text("power/runtime_status")
            .is_some_and(|status| status.starts_with("suspend"))
        {
            self.energy.interrupt();
            return None;
        }
        let mut sensors = Sensors::default();
        PLAIN_FILES
            .into_iter()
            .for_each(|(name, quantity)| sensors.set(quantity, files.number(name)));
        Hwmon::find(files).inspect(|hwmon| hwmon.read(files, &mut sensors));
        read_host_link(files, &mut sensors);
        let bytes = files.bytes("gpu_metrics");
        let table = bytes.as_deref().and_then(|bytes| {
            Table::new(bytes)
                .inspect_err(|why| files.problem("gpu_metrics", why))
                .ok()
        });
        if let Some(table) = &table {
            fill_from(table, self.quirks, &mut sensors);
        }
        if self.quirks.contains(&Quirk::PowerOnFirstDie) && sensors.get(Power) == Some(0.0) {
            sensors.set(Power, None);
            files.problem(
                "power",
                "the first die of this module reports the power of both",
            );
        }
        // A cap of 0 is how amdgpu says that there is none.
        if sensors.get(PowerCap) == Some(0.0) {
            sensors.set(PowerCap, None);
        }
        sensors.or(Clock, || starred_mhz(files, "pp_dpm_sclk"));
        sensors.or(MemoryClock, || starred_mhz(files, "pp_dpm_mclk"));
        read_errors(files, &mut sensors);
        sensors.read_ns = now_ns();
        let energy = self.energy.update(energy::Sample {
            time_s: sensors.read_ns as f64 / 1e9,
            power_w: sensors.get(Power),
            counter: table
                .as_ref()
                .and_then(|table| table.all(Field::Energy).next()),
            unit_is_documented: sensors.revision >= Some((1, 4)),
        });
        sensors.set(Energy, energy.map(|(joules, _)| joules));
        sensors.energy_source = energy.map(|(_, source)| source);
        sensors.throttle = self.throttle.judge(&sensors, table.as_ref());
        sensors.or(PcieBandwidth, || pcie.then(|| pcie_bandwidth(files))?);
        sensors.problems = files.problems.take();
        sensors.explain_rejections();

        let (read_ns, mut all) = (sensors.read_ns, vec![sensors]);
        all.resize_with(partitions.len(), Sensors::default);
        let count = partitions
            .iter()
            .max()
            .map_or(0, |&last| usize::from(last) + 1);
        for (sensors, &partition) in all.iter_mut().zip(partitions).filter(|_| count > 1) {
            let own = table
                .as_ref()
                .and_then(|table| table.partition_busy(partition.into(), count));
            sensors.prefer(Busy, own);
            sensors.read_ns = read_ns;
        }
        Some(all)
    }
}
