//! GPUs and events for the tests.

use pmu_core::chip::Chip;
use pmu_core::event::Event;
use pmu_core::format::{self, Encoding};
use pmu_core::topology::{CuMasks, Topology};

pub fn topology(target: u32, xccs: u8, channels: u8, engines: &[[u16; 2]]) -> Topology {
    let mut masks = CuMasks::default();
    masks[..engines.len()].copy_from_slice(engines);
    Topology::new(Chip::by_target(target).unwrap(), xccs, channels, masks).unwrap()
}

pub fn gfx1201() -> Topology {
    topology(120001, 1, 32, &[[0xff; 2]; 4])
}

/// Encodes `name,term=value,flag` as perf would.
pub fn encode(text: &str) -> Encoding {
    text.split(',').fold(Encoding::default(), |encoding, item| {
        let (name, value) = item.split_once('=').unwrap_or((item, "1"));
        match format::terms().find(|term| term.name == name) {
            Some(term) => encoding.with(term, encoding.get(term) | value.parse::<u64>().unwrap()),
            None => encoding.with(format::EVENT, Event::by_name(name).unwrap().config.into()),
        }
    })
}
