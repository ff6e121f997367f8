//! The physical range of each sensor.

use crate::status::Reason;

/// The readings that are possible in the columns whose name ends with `suffix`.
struct SensorRange {
    suffix: &'static str,
    min: f64,
    max: f64,
}

const fn range(suffix: &'static str, min: f64, max: f64) -> SensorRange {
    SensorRange { suffix, min, max }
}

/// No GPU has more memory than its 48 address bits reach.
const MAX_BYTES: f64 = (1u64 << 48) as f64;

/// The first range whose suffix fits applies. Each leaves room for larger GPUs than today's, and
/// shuts out the 16 bits of ones that firmware gives for a sensor that it does not have.
const RANGES: [SensorRange; 12] = [
    range("_percent", 0.0, 100.0),
    range("_limit_c", 1.0, 200.0),
    range("_c", -40.0, 150.0),
    range("_rpm", 0.0, 20_000.0),
    range("_mv", 0.0, 2_500.0),
    range("_w", 0.0, 3_000.0),
    range("clock_gfx_mhz", 0.0, 4_000.0),
    range("clock_memory_mhz", 0.0, 12_000.0),
    range("_gt_per_s", 0.0, 128.0),
    range("pcie_lanes", 1.0, 32.0),
    range("_bytes_per_s", 0.0, 2e12),
    range("_bytes", 0.0, MAX_BYTES),
];

/// Returns why the sensor of this column of `gpmu telemetry` cannot read `value`.
pub fn check_sensor(column: &str, value: f64) -> Option<Reason> {
    let range = RANGES.iter().find(|range| column.ends_with(range.suffix));
    if let Some(&SensorRange { min, max, .. }) = range {
        if (min..=max).contains(&value) {
            return None;
        }
        return Some(Reason::SensorOutOfRange { value, min, max });
    }
    // A running total has no bound of its own, but all ones mean that there is no reading.
    let is_all_ones = value == f64::from(u32::MAX) || value >= i64::MAX as f64;
    if is_all_ones || value < 0.0 || value.is_nan() {
        return Some(Reason::SensorWithoutReading { value });
    }
    None
}
