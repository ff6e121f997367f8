//! The members of a trace that describe its GPUs and its rank.

use gpmu_metrics::Gpu;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::Device;

/// Only AMD's Instinct chips have waves of this size. Their versions could pass for NVIDIA's.
const INSTINCT_WAVE_SIZE: u32 = 64;

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct DeviceProperties {
    name: String,
    compute_major: u32,
    compute_minor: u32,
    num_sms: u32,
    warp_size: u32,
}

#[derive(Default)]
pub(super) struct Header {
    devices: Vec<DeviceProperties>,
    pub(super) rank: Option<u32>,
}

impl Header {
    /// Takes a member of the trace. One that has another form than expected tells nothing.
    pub(super) fn read(&mut self, name: &str, value: &RawValue) {
        match name {
            "deviceProperties" => {
                self.devices = serde_json::from_str(value.get()).unwrap_or_default();
            }
            "distributedInfo" => {
                let info: Value = serde_json::from_str(value.get()).unwrap_or_default();
                self.rank = info["rank"].as_u64().and_then(|rank| rank.try_into().ok());
            }
            _ => {}
        }
    }

    /// Describes the GPU that the events call by `number`.
    ///
    /// The events may have KFD's numbers, which count the CPUs too, while the header has HIP's. So
    /// the header tells what a GPU is only if all of its GPUs are alike.
    pub(super) fn device(&self, number: u64) -> Device {
        let mut device = Device {
            name: format!("GPU {number}"),
            ..Device::default()
        };
        let Some(first) = self.devices.first() else {
            return device;
        };
        if self.devices.iter().any(|other| other != first) {
            return device;
        }
        device.product = Some(first.name.clone()).filter(|name| !name.is_empty());
        if first.warp_size == INSTINCT_WAVE_SIZE {
            let family = format!("gfx{}{}", first.compute_major, first.compute_minor);
            device.gpu = Gpu::of_instinct(&first.name, &family, first.num_sms).unwrap_or_default();
        }
        device
    }
}

/// Returns the rank that a file's name has, as `rank3.json` and `TP-3.trace.json` do.
pub(super) fn rank_in_name(name: &str) -> Option<u32> {
    for word in ["rank", "tp-"] {
        for (position, _) in name.rmatch_indices(word) {
            let after = name[position + word.len()..].trim_start_matches(['-', '_']);
            let mut numbers = after.split(|character: char| !character.is_ascii_digit());
            if let Some(Ok(rank)) = numbers.next().map(str::parse) {
                return Some(rank);
            }
        }
    }
    None
}
