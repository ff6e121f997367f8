//! GPUs and events for the tests.

use pmu_core::chip::Chip;
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding};
use pmu_core::topology::{CuMasks, Topology};

/// Makes a GPU from its `gfx_target_version`. `engines` has the CU masks of each engine's arrays.
pub fn topology(target: u32, xccs: u8, channels: u8, engines: &[[u16; 2]]) -> Topology {
    let chip = Chip::by_target(target).unwrap();
    let mut cu_masks = CuMasks::default();
    cu_masks[..engines.len()].copy_from_slice(engines);
    Topology::new(chip, xccs, channels, cu_masks).unwrap()
}

/// Makes a gfx1201 with nothing fused off: 4 engines of 2 arrays of 4 WGPs, and 32 L2 channels.
pub fn gfx1201() -> Topology {
    topology(120001, 1, 32, &[[0xff; 2]; 4])
}

/// Encodes `name,term=value,flag` as perf would.
pub fn encode(text: &str) -> Encoding {
    let mut encoding = Encoding::default();
    for item in text.split(',') {
        let (name, value) = item.split_once('=').unwrap_or((item, "1"));
        if let Some(term) = format::terms().find(|term| term.name == name) {
            let value: u64 = value.parse().unwrap();
            encoding = encoding.with(term, encoding.get(term) | value);
        } else {
            let event = Event::by_name(name).unwrap();
            encoding = encoding.with(format::EVENT, event.config.into());
        }
    }
    encoding
}
