//! What `perf stat -x SEPARATOR` and `perf stat -j` print, with or without `-I`.

use std::collections::BTreeMap;

use gpmu_metrics::Quality;
use pmu_core::event::Event;

use crate::input::Entry;
use crate::{Device, Doubt, Kind, Profile, Sample, SeriesKey};

const PMU: &str = "amdgpu_pmu";
/// Before an event: the time, a socket and its CPUs, the count and its unit.
const MOST_LEADING: usize = 5;

pub(super) fn is_one(head: &[u8]) -> bool {
    String::from_utf8_lossy(head).lines().any(|line| parse(line).is_some())
}

struct Line {
    time_s: Option<f64>,
    /// perf has scaled it.
    value: Option<f64>,
    simulated: bool,
    pmu: String,
    terms: String,
    running_ns: f64,
    percent: f64,
}

fn number(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0)
}

/// The PMU and terms of one of our events, which perf may print without its PMU.
fn event(text: &str) -> Option<(String, String)> {
    let (pmu, terms) = text
        .split_once('/')
        .map_or((PMU, text), |(pmu, rest)| (pmu, rest.split('/').next().unwrap_or_default()));
    (pmu.starts_with(PMU) && (text.contains('/') || Event::by_name(text).is_some()))
        .then(|| (pmu.into(), terms.into()))
}

fn parse(line: &str) -> Option<Line> {
    let line = line.trim().to_lowercase();
    if line.starts_with('{') {
        let object: serde_json::Value = serde_json::from_str(&line).ok()?;
        let get = |key: &str| object[key].as_f64().or_else(|| number(object[key].as_str()?));
        let ((pmu, terms), simulated) = (event(object["event"].as_str()?)?, object["unit"] == "simulated");
        return Some(Line {
            time_s: get("interval"),
            value: get("counter-value"),
            simulated,
            pmu,
            terms,
            running_ns: get("event-runtime")?,
            percent: get("pcnt-running")?,
        });
    }
    let has_thousands =
        |quoted: &str| quoted.starts_with(|c: char| c.is_ascii_digit()) && quoted.contains(',');
    if line.split('"').skip(1).step_by(2).any(has_thousands) && !line.contains([';', '\t']) {
        return None;
    }
    // An event's terms have commas of their own, so the fields on each side of it are counted from there.
    let (line, separator) = (
        line.replace('"', ""),
        [';', '\t', '|', ':', ','].into_iter().find(|&separator| line.matches(separator).count() >= 4)?,
    );
    let fields: Vec<&str> = line.split(separator).map(str::trim).collect();
    let first = fields
        .iter()
        .position(|field| event(field).is_some())
        .filter(|first| (2..=MOST_LEADING).contains(first))?;
    // Other tables name our events too.
    let (value, unit) = (number(fields[first - 2]), fields[first - 1]);
    if (value.is_none() && !fields[first - 2].starts_with("<not")) || number(unit).is_some() {
        return None;
    }
    let last = if fields[first].matches('/').count() == 1 {
        first + 1 + fields[first + 1..].iter().position(|field| field.contains('/'))?
    } else {
        first
    };
    let ((pmu, terms), mut after) = (
        event(&fields[first..=last].join(","))?,
        fields[last + 1..].iter().filter_map(|field| number(field)),
    );
    let time_s = number(fields[0]).filter(|_| first > 2);
    Some(Line {
        time_s,
        value,
        simulated: unit == "simulated",
        pmu,
        terms,
        running_ns: after.next()?,
        percent: after.next().filter(|&percent| percent <= 101.0)?,
    })
}

pub(super) fn import(profile: &mut Profile, entry: &Entry) -> Result<(), String> {
    let (text, mut passes) = (gpmu_text::decode(&entry.map()?), BTreeMap::new());
    for (index, written) in text.lines().enumerate() {
        let Some(line) = parse(written) else {
            if written.contains(PMU) && !written.starts_with('#') {
                profile.problem(format!(
                    "{}, line {} is left out: it is not as perf stat -x writes it",
                    entry.shown.display(),
                    index + 1
                ));
            }
            continue;
        };
        profile.simulated |= line.simulated;
        // Only some units may have been asked for, so they are kept apart from the whole GPU's count.
        let (own, terms) = line.terms.split_once(',').unwrap_or((&line.terms, ""));
        let (own, flag) = (
            Event::by_name(own).map_or(own, |event| event.name),
            terms.split(',').find(|term| term.starts_with("by_")),
        );
        let (name, place) = match flag {
            Some(flag) => (format!("{own},{flag}"), SeriesKey::parse_place(terms)),
            None => (if terms.is_empty() { own.into() } else { format!("{own},{terms}") }, Vec::new()),
        };
        let (gpu, next) =
            (Some(profile.add_gpu(Device { name: line.pmu, ..Device::default() })), passes.len() as u32 + 1);
        let pass = *passes.entry(name.clone()).or_insert(next);
        let key = SeriesKey { gpu, kind: Kind::Counter, name, pass, place, instances: None };
        let series = profile.add_series(&key);
        let (start_ns, share) = (
            profile.series[series].samples.last().map_or(0, |last| last.end_ns),
            (line.percent / 100.0).min(1.0),
        );
        let whole_run =
            || start_ns.saturating_add(if share > 0.0 { (line.running_ns / share) as u64 } else { 1 });
        let end_ns = line
            .time_s
            .map_or_else(whole_run, |seconds| (seconds * 1e9) as u64)
            .min(i64::MAX as u64)
            .max(start_ns);
        let share = if line.value.is_some() { share } else { 0.0 };
        let (quality, reason) = if share > 0.0 {
            (Quality::Scaled, "perf counted it for a part of the time")
        } else {
            (Quality::Unavailable, "perf did not count it")
        };
        let doubt = (share < 1.0).then(|| profile.add_doubt(Doubt { quality, reason: reason.into() }));
        let lost_ns = ((end_ns - start_ns) as f64 * (1.0 - share)) as u64;
        profile.series[series].samples.push(Sample {
            start_ns,
            end_ns,
            value: line.value.unwrap_or(0.0) * share,
            lost_ns,
            doubt,
        });
    }
    Ok(())
}
