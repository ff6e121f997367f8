//! Parses one line of `perf stat -x SEPARATOR` or `perf stat -j`.
//!
//! A line of `-x,` has these fields, of which the time is there only with `-I`:
//!
//! ```text
//! time       count  unit  event                            running_ns  percent
//! 1.001,     4096,  ,     amdgpu_pmu/sq_waves,se=1,sa=0/,  500000,     50.00,,
//! ```
//!
//! More fields may come before the count and after the percentage, and the event's terms have
//! commas of their own. So the event is found first, and the other fields are counted from there.

use pmu_core::event::Event;
use serde_json::Value;

/// The name of the first of our PMUs, with which the names of the others start.
pub(super) const PMU: &str = "amdgpu_pmu";

/// The separators that are tried, in this order.
const SEPARATORS: [char; 6] = [';', '\t', '|', ':', ',', ' '];
/// The five fields from the count to the percentage have four separators between them.
const MIN_SEPARATORS: usize = 4;
/// The count and its unit come before the event.
const MIN_FIELDS_BEFORE_EVENT: usize = 2;
/// The time, a socket and the number of its CPUs may come before those.
const MAX_FIELDS_BEFORE_EVENT: usize = 5;
/// A larger number is no percentage, so the fields have shifted.
const MAX_PERCENT: f64 = 101.0;
/// The unit of the events of a simulated GPU.
const SIMULATED_UNIT: &str = "simulated";

/// The count of one of our events.
pub(super) struct StatLine {
    /// The end of the interval in seconds from perf's start, or `None` for the count of a whole
    /// run.
    pub(super) time_s: Option<f64>,
    /// The count as perf has scaled it, or `None` for `<not counted>` and `<not supported>`.
    pub(super) value: Option<f64>,
    pub(super) is_simulated: bool,
    pub(super) is_unsupported: bool,
    pub(super) event: EventName,
    /// The time for which the event was counting.
    pub(super) running_ns: f64,
    /// The running time, as a percentage of the time for which the event was enabled.
    pub(super) percent: f64,
}

pub(super) struct EventName {
    pub(super) pmu: String,
    /// What is between the slashes, such as `sq_waves,se=1`.
    pub(super) terms: String,
}

impl EventName {
    /// Parses the name of an event, if it is one of ours. perf may print that without its PMU.
    fn parse(text: &str) -> Option<Self> {
        // With --no-merge, perf writes `sq_waves [amdgpu_pmu1]`.
        let unmerged = text
            .strip_suffix(']')
            .and_then(|text| text.split_once(" ["));
        if let Some((event, pmu)) = unmerged {
            if !pmu.starts_with(PMU) {
                return None;
            }
            return match Self::parse(event) {
                Some(event) => Self::of_our_pmu(pmu, &event.terms),
                None => Self::of_our_pmu(pmu, event),
            };
        }
        match text.split_once('/') {
            Some((pmu, rest)) => Self::of_our_pmu(pmu, rest.split('/').next().unwrap_or_default()),
            None if Event::by_name(text).is_some() => Self::of_our_pmu(PMU, text),
            None => None,
        }
    }

    fn of_our_pmu(pmu: &str, terms: &str) -> Option<Self> {
        pmu.starts_with(PMU).then(|| Self {
            pmu: pmu.into(),
            terms: terms.into(),
        })
    }
}

impl StatLine {
    /// Parses a line, if it is well formed and has one of our events.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let line = line.trim().to_lowercase();
        if line.starts_with('{') {
            return Self::parse_json(&line);
        }
        if has_quoted_thousands(&line) {
            return None;
        }
        let is_separator = |&separator: &char| line.matches(separator).count() >= MIN_SEPARATORS;
        let separator = SEPARATORS.into_iter().find(is_separator)?;
        let mut line = line.replace('"', "");
        if separator == ' ' {
            line = line.replace("<not ", "<not_");
        }
        let fields: Vec<&str> = line.split(separator).map(str::trim).collect();
        Self::parse_fields(&fields, says_unsupported(&line))
    }

    fn parse_json(line: &str) -> Option<Self> {
        let object: Value = serde_json::from_str(line).ok()?;
        let member = |key: &str| match &object[key] {
            Value::String(text) => number(text),
            value => value.as_f64(),
        };
        Some(Self {
            time_s: member("interval"),
            value: member("counter-value"),
            is_simulated: object["unit"] == SIMULATED_UNIT,
            is_unsupported: says_unsupported(line),
            event: EventName::parse(object["event"].as_str()?)?,
            running_ns: member("event-runtime")?,
            percent: member("pcnt-running")?,
        })
    }

    fn parse_fields(fields: &[&str], is_unsupported: bool) -> Option<Self> {
        let is_event = |field: &&str| EventName::parse(field).is_some();
        let (before, rest) = fields.split_at(fields.iter().position(is_event)?);
        if !(MIN_FIELDS_BEFORE_EVENT..=MAX_FIELDS_BEFORE_EVENT).contains(&before.len()) {
            return None;
        }
        let [leading @ .., count, unit] = before else {
            return None;
        };
        // Tables that are not perf's name our events too.
        if !is_count(count) || number(unit).is_some() {
            return None;
        }
        let (event, after) = rest.split_at(fields_of_event(rest)?);
        let mut numbers_after = after.iter().filter_map(|field| number(field));
        let running_ns = numbers_after.next()?;
        let percent = numbers_after.next()?;
        if percent > MAX_PERCENT {
            return None;
        }
        Some(Self {
            time_s: leading.first().and_then(|field| number(field)),
            value: number(count),
            is_simulated: *unit == SIMULATED_UNIT,
            is_unsupported,
            event: EventName::parse(&event.join(","))?,
            running_ns,
            percent,
        })
    }
}

/// Returns the number of fields that the event at the start of `fields` takes up. If its first
/// field has only the opening slash, it goes on to the one with the closing slash.
fn fields_of_event(fields: &[&str]) -> Option<usize> {
    let (first, later) = fields.split_first()?;
    if first.matches('/').count() != 1 {
        return Some(1);
    }
    let closing = later.iter().position(|field| field.contains('/'))?;
    Some(closing + 2)
}

/// Whether a line with commas as separators has a number such as `"1,234"`, as a spreadsheet saves
/// it. Its fields would shift.
fn has_quoted_thousands(line: &str) -> bool {
    let mut quoted = line.split('"').skip(1).step_by(2);
    let is_number_with_comma =
        |text: &str| text.starts_with(|first: char| first.is_ascii_digit()) && text.contains(',');
    !line.contains([';', '\t']) && quoted.any(is_number_with_comma)
}

fn says_unsupported(line: &str) -> bool {
    line.contains("supported>")
}

/// Parses a number that is not negative. It has a decimal comma in some locales.
fn number(text: &str) -> Option<f64> {
    let value: f64 = text.trim().replace(',', ".").parse().ok()?;
    (value.is_finite() && value >= 0.0).then_some(value)
}

/// Whether a field is a count, `<not counted>` or `<not supported>`.
fn is_count(field: &str) -> bool {
    number(field).is_some() || field.starts_with("<not")
}

/// Returns the event of a line that is not one of ours, such as `cycles`.
pub(super) fn foreign_event(line: &str) -> Option<String> {
    if let Ok(object) = serde_json::from_str::<Value>(line) {
        return object["event"].as_str().map(String::from);
    }
    let fields: Vec<&str> = line.split([',', ';', '\t', '|']).map(str::trim).collect();
    for window in fields.windows(3).take(MAX_FIELDS_BEFORE_EVENT) {
        if let &[count, unit, event] = window {
            let is_name = event.starts_with(|first: char| first.is_ascii_alphabetic());
            if is_count(count) && !is_count(unit) && is_name {
                return Some(event.into());
            }
        }
    }
    None
}
