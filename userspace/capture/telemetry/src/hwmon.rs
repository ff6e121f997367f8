//! Reads the sensors in a device's hwmon directory.
//!
//! hwmon calls a sensor a channel, such as `temp2`. The file `temp2_label` says what it measures,
//! `temp2_input` has its value, and `temp2_crit` has its critical limit.

use std::collections::BTreeMap;

use crate::quantity::Quantity;
use crate::sensors::Sensors;
use crate::sysfs::DeviceFiles;

const MILLI: f64 = 1e3;
const MICRO: f64 = 1e6;
const HZ_PER_MHZ: f64 = 1e6;
const RATIO_PER_PERCENT: f64 = 0.01;
/// The full drive of a fan whose `pwm1_max` cannot be read.
const DEFAULT_PWM_MAX: f64 = 255.0;

/// A sensor that is found by its label.
struct LabelledSensor {
    label: &'static str,
    /// How the name of the channel starts.
    channel_prefix: &'static str,
    /// The channel that has this sensor on kernels that give no labels.
    unlabelled_channel: Option<&'static str>,
    quantity: Quantity,
    limit: Option<Quantity>,
    /// How many of the file's units make one of the quantity's.
    divisor: f64,
}

const LABELLED_SENSORS: [LabelledSensor; 6] = [
    LabelledSensor {
        label: "edge",
        channel_prefix: "temp",
        unlabelled_channel: Some("temp1"),
        quantity: Quantity::Edge,
        limit: Some(Quantity::EdgeLimit),
        divisor: MILLI,
    },
    LabelledSensor {
        label: "junction",
        channel_prefix: "temp",
        unlabelled_channel: None,
        quantity: Quantity::Junction,
        limit: Some(Quantity::JunctionLimit),
        divisor: MILLI,
    },
    LabelledSensor {
        label: "mem",
        channel_prefix: "temp",
        unlabelled_channel: None,
        quantity: Quantity::Memory,
        limit: Some(Quantity::MemoryLimit),
        divisor: MILLI,
    },
    LabelledSensor {
        label: "vddgfx",
        channel_prefix: "in",
        unlabelled_channel: Some("in0"),
        quantity: Quantity::Voltage,
        limit: None,
        divisor: 1.0,
    },
    LabelledSensor {
        label: "sclk",
        channel_prefix: "freq",
        unlabelled_channel: Some("freq1"),
        quantity: Quantity::Clock,
        limit: None,
        divisor: HZ_PER_MHZ,
    },
    LabelledSensor {
        label: "mclk",
        channel_prefix: "freq",
        unlabelled_channel: Some("freq2"),
        quantity: Quantity::MemoryClock,
        limit: None,
        divisor: HZ_PER_MHZ,
    },
];

/// A sensor whose file always has the same name.
struct FixedSensor {
    file: &'static str,
    quantity: Quantity,
    /// How many of the file's units make one of the quantity's.
    divisor: f64,
}

const fn fixed(file: &'static str, quantity: Quantity, divisor: f64) -> FixedSensor {
    FixedSensor {
        file,
        quantity,
        divisor,
    }
}

/// If a quantity has two files, the second is read only if the first gave no value.
const FIXED_SENSORS: [FixedSensor; 4] = [
    fixed("power1_average", Quantity::Power, MICRO),
    fixed("power1_input", Quantity::Power, MICRO),
    fixed("power1_cap", Quantity::PowerCap, MICRO),
    fixed("fan1_input", Quantity::FanSpeed, 1.0),
];

/// A device's hwmon directory.
#[derive(Debug)]
pub(crate) struct Hwmon {
    /// The path, relative to the device's directory.
    directory: String,
    channel_by_label: BTreeMap<String, String>,
}

impl Hwmon {
    /// Finds the directory and its channels. This reads only labels, which wakes no GPU.
    pub(crate) fn find(files: &mut DeviceFiles<'_>) -> Option<Self> {
        let entries = files.list("hwmon");
        let name = entries.iter().find(|name| name.starts_with("hwmon"))?;
        let directory = format!("hwmon/{name}");
        let file_names = files.list(&directory);
        let labelled_channels: Vec<&str> = file_names
            .iter()
            .filter_map(|name| name.strip_suffix("_label"))
            .collect();

        let mut channel_by_label = BTreeMap::new();
        for sensor in &LABELLED_SENSORS {
            if let Some(channel) = sensor.unlabelled_channel {
                if !labelled_channels.contains(&channel) {
                    channel_by_label.insert(sensor.label.into(), channel.into());
                }
            }
        }
        for channel in labelled_channels {
            if let Some(label) = files.text(&format!("{directory}/{channel}_label")) {
                channel_by_label.insert(label, channel.into());
            }
        }
        Some(Self {
            directory,
            channel_by_label,
        })
    }

    /// Returns whether the device is an APU. Only an APU has a voltage for its north bridge.
    pub(crate) fn is_apu(&self) -> bool {
        self.channel_by_label.contains_key("vddnb")
    }

    pub(crate) fn read(&self, files: &mut DeviceFiles<'_>, sensors: &mut Sensors) {
        for sensor in &LABELLED_SENSORS {
            let Some(channel) = self.channel_by_label.get(sensor.label) else {
                continue;
            };
            if !channel.starts_with(sensor.channel_prefix) {
                continue;
            }
            let value = self.value(files, &format!("{channel}_input"), sensor.divisor);
            sensors.set(sensor.quantity, value);
            if let Some(limit) = sensor.limit {
                let value = self.value(files, &format!("{channel}_crit"), sensor.divisor);
                sensors.set(limit, value);
            }
        }
        for sensor in &FIXED_SENSORS {
            sensors.fall_back(sensor.quantity, || {
                self.value(files, sensor.file, sensor.divisor)
            });
        }
        sensors.set(Quantity::Fan, self.fan_percent(files));
    }

    fn fan_percent(&self, files: &mut DeviceFiles<'_>) -> Option<f64> {
        let drive = self.value(files, "pwm1", 1.0)?;
        let full_drive = self.value(files, "pwm1_max", 1.0);
        Some(drive / RATIO_PER_PERCENT / full_drive.unwrap_or(DEFAULT_PWM_MAX))
    }

    fn value(&self, files: &mut DeviceFiles<'_>, name: &str, divisor: f64) -> Option<f64> {
        Some(files.number(&format!("{}/{name}", self.directory))? / divisor)
    }
}
