//! Formats numbers and durations for people.

use std::ops::Range;

/// The magnitudes that [`decimal`] writes out. Three decimals would show a smaller one as 0, and a
/// larger one is near the limit of `u64`.
const WRITTEN_OUT: Range<f64> = 0.001..1e19;
/// From this magnitude on, [`decimal`] leaves out the decimals.
const WHOLE_FROM: f64 = 1e6;

/// The SI prefixes, the largest first.
const PREFIXES: [(f64, &str); 5] = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
/// The units of time and their nanoseconds, the largest first.
const TIME_UNITS: [(f64, &str); 3] = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];

/// Formats a whole number with commas between its thousands.
///
/// ```
/// assert_eq!(gpmu_text::thousands(1_234_567), "1,234,567");
/// ```
pub fn thousands(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        let digits_left = digits.len() - index;
        if index > 0 && digits_left % 3 == 0 {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// Formats a number with three decimals. A large number has none, and a tiny or huge one is in
/// scientific notation, so that only 0 looks like 0.
///
/// ```
/// assert_eq!(gpmu_text::decimal(-1234.5678), "-1,234.568");
/// assert_eq!(gpmu_text::decimal(0.00004), "4.00e-5");
/// assert_eq!(gpmu_text::decimal(2e6), "2,000,000");
/// ```
pub fn decimal(number: f64) -> String {
    let sign = if number < 0.0 { "-" } else { "" };
    let magnitude = number.abs();
    if magnitude != 0.0 && !WRITTEN_OUT.contains(&magnitude) {
        return format!("{number:.2e}");
    }
    if magnitude >= WHOLE_FROM {
        return format!("{sign}{}", thousands(magnitude.round() as u64));
    }
    let thousandths = (magnitude * 1e3).round() as u64;
    let whole = thousands(thousandths / 1000);
    format!("{sign}{whole}.{:03}", thousandths % 1000)
}

/// Formats a number in a few digits, with an SI prefix.
///
/// ```
/// assert_eq!(gpmu_text::scaled(12.0), "12");
/// assert_eq!(gpmu_text::scaled(1_234_567.0), "1.23M");
/// ```
pub fn scaled(number: f64) -> String {
    for (factor, prefix) in PREFIXES {
        if number.abs() >= factor {
            return format!("{:.2}{prefix}", number / factor);
        }
    }
    format!("{number:.0}")
}

/// Formats a duration to three or four digits, in the largest unit that it reaches.
///
/// ```
/// assert_eq!(gpmu_text::duration(999), "999 ns");
/// assert_eq!(gpmu_text::duration(12_345), "12.35 µs");
/// assert_eq!(gpmu_text::duration(2_500_000_000), "2.50 s");
/// ```
pub fn duration(ns: u64) -> String {
    for (unit_ns, unit) in TIME_UNITS {
        if ns as f64 >= unit_ns {
            let value = ns as f64 / unit_ns;
            let decimals = if value < 100.0 { 2 } else { 1 };
            return format!("{value:.decimals$} {unit}");
        }
    }
    format!("{ns} ns")
}
