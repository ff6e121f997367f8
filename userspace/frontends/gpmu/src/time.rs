//! Parses lengths of time in arguments, such as `500ms`, `1.5s` or `1m30s`.
//!
//! A bare number has the unit that the argument's help names.

use std::ops::RangeInclusive;
use std::time::Duration;

/// The shortest time that any argument takes.
pub(crate) const SHORTEST: Duration = Duration::from_millis(1);
/// The longest interval: 30 days.
pub(crate) const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);
const HOUR: Duration = Duration::from_secs(3600);

/// Parses an argument that the help calls MS, and that may have any length.
pub(crate) fn interval(text: &str) -> Result<Duration, String> {
    milliseconds(SHORTEST..=LONGEST)(text)
}

/// Returns the parser for an argument that the help calls MS, and that must lie within `limits`.
pub(crate) fn milliseconds(
    limits: RangeInclusive<Duration>,
) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| parse_within(text, Duration::from_millis(1), &limits)
}

/// Parses an argument that the help calls SECONDS. It is at most an hour.
pub(crate) fn seconds(text: &str) -> Result<Duration, String> {
    parse_within(text, Duration::from_secs(1), &(SHORTEST..=HOUR))
}

/// Parses a time from the start of a capture. A bare number is in seconds.
pub(crate) fn offset(text: &str) -> Result<Duration, &'static str> {
    const ADVICE: &str = "give a time from the start of the capture, such as 1.5s or 2m30s";
    let text = text.trim().to_lowercase();
    let starts_as_number = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    if !starts_as_number {
        return Err(ADVICE);
    }
    parse(&text, Duration::from_secs(1)).ok_or(ADVICE)
}

fn parse_within(
    text: &str,
    bare_unit: Duration,
    limits: &RangeInclusive<Duration>,
) -> Result<Duration, String> {
    match parse(&text.trim().to_lowercase(), bare_unit) {
        Some(duration) if limits.contains(&duration) => Ok(duration),
        _ => Err(format!(
            "give a time from {}ms to {}s, such as 500ms or 2s",
            limits.start().as_millis(),
            limits.end().as_secs()
        )),
    }
}

fn parse(text: &str, bare_unit: Duration) -> Option<Duration> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let Ok(count) = number.trim().parse::<f64>() else {
        return humantime::parse_duration(text).ok();
    };
    // A single number may have any of a float's forms, such as `.5` or `1e3`. So humantime is
    // asked only for the length of its unit.
    let unit = match text.strip_prefix(number)? {
        "" => bare_unit,
        name => humantime::parse_duration(&format!("1{name}")).ok()?,
    };
    // The cast saturates, and the limits then refuse a negative or an enormous number.
    let nanoseconds = (count * unit.as_nanos() as f64).round() as u64;
    Some(Duration::from_nanos(nanoseconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_any_unit_or_that_of_its_argument() {
        let cases = [
            ("250", 250),
            ("1.5s", 1500),
            (" .5 S ", 500),
            ("1e3ms", 1000),
            ("2min", 120_000),
            ("2M", 120_000),
            ("1h", 3_600_000),
            ("1m30s", 90_000),
            ("2000us", 2),
        ];
        for (text, ms) in cases {
            assert_eq!(interval(text), Ok(Duration::from_millis(ms)), "{text}");
        }
        assert_eq!(seconds("2"), Ok(Duration::from_secs(2)));
    }

    #[test]
    fn what_is_no_time_or_out_of_range_is_refused() {
        for text in [
            "", "s", "0", "-1", "nan", "inf", "1e999", "31d", "1 ft", "5é",
        ] {
            assert!(interval(text).is_err(), "{text}");
        }
    }
}
