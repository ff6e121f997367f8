//! What a capture of RADV, Mesa's Vulkan driver, adds to a trace: its pipelines and its clocks.

use std::collections::BTreeMap;

use crate::model::MAX_NS;

/// The rate of the realtime clock where a capture does not give it.
pub const DEFAULT_REALTIME_HZ: u64 = 100_000_000;

/// What an `.rgp` file has besides its streams, its code and its counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vulkan {
    /// The API hash of each pipeline, by the id of its code object.
    pub pipelines: BTreeMap<u64, u64>,
    /// The rate of the realtime clock.
    pub realtime_hz: Option<u64>,
    /// One moment on both clocks: the CPU's nanoseconds, and the realtime tick.
    pub calibration: Option<(u64, u64)>,
}

impl Vulkan {
    /// Converts a realtime tick to nanoseconds, on the CPU's clock if the two were calibrated.
    pub fn ns(&self, ticks: f64) -> u64 {
        let (origin_ns, origin_tick) = self.calibration.unwrap_or_default();
        let hz = self.realtime_hz.unwrap_or(DEFAULT_REALTIME_HZ);
        let since_ns = (ticks - origin_tick as f64) * 1e9 / hz as f64;
        let ns = origin_ns.saturating_add_signed(since_ns.round() as i64);
        ns.min(MAX_NS)
    }
}

/// Returns the name of a kernel that is known only by the API hash of its pipeline.
pub(super) fn pipeline_name(hash: u64) -> String {
    format!("pipeline {hash:016x}")
}
