//! The physical range of each sensor.

/// The readings that the sensors with one ending of their column can give.
struct Range {
    ending: &'static str,
    least: f64,
    most: f64,
}

const fn range(ending: &'static str, least: f64, most: f64) -> Range {
    Range {
        ending,
        least,
        most,
    }
}

/// No GPU has more memory than its 48 address bits reach.
const MOST_BYTES: f64 = (1u64 << 48) as f64;

/// The first range whose ending fits applies. Each leaves room for larger GPUs than today's, and shuts
/// out the 16 bits of ones that firmware gives for a sensor that it does not have.
const RANGES: [Range; 12] = [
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
    range("_bytes", 0.0, MOST_BYTES),
];

/// Why the sensor of this column of `gpmu telemetry` cannot read `value`.
pub fn sensor(column: &str, value: f64) -> Option<String> {
    if let Some(Range { least, most, .. }) =
        RANGES.iter().find(|range| column.ends_with(range.ending))
    {
        let is_inside = (*least..=*most).contains(&value);
        return (!is_inside)
            .then(|| format!("the sensor gives {value}, outside its range of {least} to {most}"));
    }
    // A running total has no bound of its own, but all ones mean that there is no reading.
    let is_all_ones = value == f64::from(u32::MAX) || value >= i64::MAX as f64;
    let is_impossible = is_all_ones || value < 0.0 || value.is_nan();
    is_impossible.then(|| format!("the sensor gives {value}, which stands for no reading"))
}
