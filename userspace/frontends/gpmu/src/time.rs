//! Lengths of time in arguments. All take a unit, and a bare number has that which the help names.

use std::ops::RangeInclusive;
use std::time::Duration;

const UNITS_MS: [(&str, f64); 5] = [
    ("ms", 1.0),
    ("s", 1e3),
    ("min", 6e4),
    ("m", 6e4),
    ("h", 3.6e6),
];
/// The longest interval, in milliseconds: 30 days.
pub(crate) const LONGEST: u64 = 30 * 24 * 3_600_000;

fn parse(text: &str, bare_ms: f64, limits_ms: &RangeInclusive<u64>) -> Result<Duration, String> {
    let (text, (least, most)) = (text.trim().to_lowercase(), limits_ms.clone().into_inner());
    let mut units = UNITS_MS.into_iter().chain([("", bare_ms)]);
    units
        .find_map(|(unit, ms)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * ms))
        .filter(|ms| (least as f64..=most as f64).contains(ms))
        .map(|ms| Duration::from_nanos((ms * 1e6).round() as u64))
        .ok_or_else(|| {
            format!(
                "give a time from {least}ms to {}s, such as 500ms or 2s",
                most / 1000
            )
        })
}

/// For an argument that the help calls MS, within these milliseconds.
pub(crate) fn milliseconds(
    limits: RangeInclusive<u64>,
) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| parse(text, 1.0, &limits)
}

/// For an argument that the help calls SECONDS, up to an hour.
pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    parse(text, 1e3, &(1..=3_600_000))
}
