//! What `perf stat -x SEPARATOR` and `perf stat -j` print, with or without `-I`.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_metrics::Quality;
use pmu_core::event::Event;

use crate::input::Entry;
use crate::{Device, Kind, Profile, QualityNote, Sample, SeriesKey};

const PMU: &str = "amdgpu_pmu";
/// Before an event: the time, a socket and its CPUs, the count and its unit.
const MOST_LEADING: usize = 5;
/// A warning names at most so many events.
const MOST_NAMED: usize = 20;
/// The passes of an event's second place in a run start at this number, those of its third at twice it.
const PASSES_PER_REPEAT: u32 = 10_000;

pub(super) fn is_one(head: &[u8]) -> bool {
    String::from_utf8_lossy(head)
        .lines()
        .any(|line| parse(line).is_some())
}

struct Line {
    time_s: Option<f64>,
    /// perf has scaled it.
    value: Option<f64>,
    simulated: bool,
    is_unsupported: bool,
    pmu: String,
    terms: String,
    running_ns: f64,
    percent: f64,
}

fn number(text: &str) -> Option<f64> {
    text.trim()
        .replace(',', ".")
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
}

/// The PMU and terms of one of our events, which perf may print without its PMU.
fn event(text: &str) -> Option<(String, String)> {
    // With --no-merge, perf writes `sq_waves [amdgpu_pmu1]`.
    if let Some((terms, pmu)) = text
        .strip_suffix(']')
        .and_then(|text| text.split_once(" ["))
    {
        return pmu.starts_with(PMU).then(|| {
            (
                pmu.into(),
                event(terms).map_or(terms.into(), |(_, terms)| terms),
            )
        });
    }
    let (pmu, terms) = text.split_once('/').map_or((PMU, text), |(pmu, rest)| {
        (pmu, rest.split('/').next().unwrap_or_default())
    });
    (pmu.starts_with(PMU) && (text.contains('/') || Event::by_name(text).is_some()))
        .then(|| (pmu.into(), terms.into()))
}

fn parse(line: &str) -> Option<Line> {
    let line = line.trim().to_lowercase();
    if line.starts_with('{') {
        let object: serde_json::Value = serde_json::from_str(&line).ok()?;
        let get = |key: &str| {
            object[key]
                .as_f64()
                .or_else(|| number(object[key].as_str()?))
        };
        let ((pmu, terms), simulated) = (
            event(object["event"].as_str()?)?,
            object["unit"] == "simulated",
        );
        return Some(Line {
            time_s: get("interval"),
            value: get("counter-value"),
            simulated,
            is_unsupported: line.contains("supported>"),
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
        [';', '\t', '|', ':', ',', ' ']
            .into_iter()
            .find(|&separator| line.matches(separator).count() >= 4)?,
    );
    let line = if separator == ' ' {
        line.replace("<not ", "<not_")
    } else {
        line
    };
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
        first
            + 1
            + fields[first + 1..]
                .iter()
                .position(|field| field.contains('/'))?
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
        is_unsupported: line.contains("supported>"),
        pmu,
        terms,
        running_ns: after.next()?,
        percent: after.next().filter(|&percent| percent <= 101.0)?,
    })
}

/// The event of a line that is of another PMU than ours.
fn foreign_event(line: &str) -> Option<String> {
    if let Ok(object) = serde_json::from_str::<serde_json::Value>(line) {
        return object["event"].as_str().map(Into::into);
    }
    let fields: Vec<&str> = line.split([',', ';', '\t', '|']).map(str::trim).collect();
    let is_count = |field: &str| number(field).is_some() || field.starts_with("<not");
    let is_name = |field: &str| field.starts_with(|c: char| c.is_ascii_alphabetic());
    let mut windows = fields.windows(3).take(MOST_LEADING);
    windows
        .find(|fields| is_count(fields[0]) && !is_count(fields[1]) && is_name(fields[2]))
        .map(|fields| fields[2].into())
}

/// One run of perf.
#[derive(Default)]
struct Run {
    lines: Vec<Line>,
    /// Whether a line of one of our events could not be read.
    has_lost_lines: bool,
}

/// The runs of perf in a file. `--append` adds a run, whose times start again from 0.
fn runs(profile: &mut Profile, entry: &Entry, text: &str) -> Vec<Run> {
    let file = entry.shown.display();
    let mut runs = Vec::new();
    let mut run = Run::default();
    let mut foreign = BTreeSet::new();
    for (number, written) in (1..).zip(text.lines()) {
        let line = parse(written);
        let last_time_s = run.lines.iter().rev().take(2).find_map(|line| line.time_s);
        let goes_back = line
            .as_ref()
            .and_then(|line| line.time_s)
            .is_some_and(|time_s| Some(time_s) < last_time_s);
        if !run.lines.is_empty() && (goes_back || written.starts_with("# started on")) {
            runs.push(std::mem::take(&mut run));
        }
        match line {
            Some(line) => run.lines.push(line),
            None if written.starts_with('#') => {}
            None if written.contains(PMU) => {
                run.has_lost_lines = true;
                profile.problem(format!(
                "{file}, line {number} is left out: it is not as perf stat -x writes it; if its numbers have \
                 commas, run perf with LC_ALL=C"
            ));
            }
            None => foreign.extend(foreign_event(written).filter(|_| foreign.len() < MOST_NAMED)),
        }
    }
    runs.push(run);
    runs.retain(|run| !run.lines.is_empty());
    if !foreign.is_empty() {
        let names: Vec<String> = foreign.into_iter().collect();
        profile.problem(format!(
            "{file}: these events are not of {PMU}, and are left out: {}",
            names.join(", ")
        ));
    }
    runs
}

/// The series of a line, but for its pass.
fn key(profile: &mut Profile, line: &Line) -> SeriesKey {
    // Only some units may have been asked for, so they are kept apart from the whole GPU's count.
    let (own, terms) = line.terms.split_once(',').unwrap_or((&line.terms, ""));
    let own = Event::by_name(own).map_or(own, |event| event.name);
    let mut key = SeriesKey {
        kind: Kind::Counter,
        ..SeriesKey::default()
    };
    key.gpu = Some(profile.add_gpu(Device {
        name: line.pmu.clone(),
        ..Device::default()
    }));
    match terms.split(',').find(|term| term.starts_with("by_")) {
        Some(flag) => {
            key.name = format!("{own},{flag}");
            key.place = SeriesKey::parse_place(terms);
        }
        None if terms.is_empty() => key.name = own.into(),
        None => key.name = format!("{own},{terms}"),
    }
    key
}

/// The sample of a line, from `start_ns` on, in a run that began at `origin_ns`.
fn sample(profile: &mut Profile, line: &Line, origin_ns: u64, start_ns: u64) -> Sample {
    let share = (line.percent / 100.0).min(1.0);
    let whole_run_ns = if share > 0.0 {
        (line.running_ns / share) as u64
    } else {
        1
    };
    let length_ns = line
        .time_s
        .map_or(whole_run_ns, |seconds| (seconds * 1e9).round() as u64);
    let end_ns = origin_ns
        .saturating_add(length_ns)
        .min(i64::MAX as u64)
        .max(start_ns);
    // An event that was not enabled in an interval ran for 100% of no time, and has lost nothing.
    let was_disabled =
        line.time_s.is_some() && line.running_ns == 0.0 && share == 1.0 && !line.is_unsupported;
    let share = if line.value.is_some() || was_disabled {
        share
    } else {
        0.0
    };
    let doubt = if share == 0.0 {
        QualityNote {
            quality: Quality::Unavailable,
            reason: "perf did not count it".into(),
        }
    } else {
        QualityNote {
            quality: Quality::Scaled,
            reason: "perf counted it for a part of the time".into(),
        }
    };
    Sample {
        start_ns,
        end_ns,
        value: line.value.unwrap_or(0.0) * share,
        lost_ns: ((end_ns - start_ns) as f64 * (1.0 - share)) as u64,
        doubt: (share < 1.0).then(|| profile.add_quality_note(doubt)),
    }
}

fn import_run(profile: &mut Profile, run: &Run, origin_ns: u64) {
    let lines = &run.lines;
    // With --summary, the lines that have no time are the sums of the others.
    let has_intervals = lines.iter().any(|line| line.time_s.is_some());
    let mut interval = None;
    let mut repeats: BTreeMap<SeriesKey, u32> = BTreeMap::new();
    let mut passes: BTreeMap<(String, u32), u32> = BTreeMap::new();
    for series in &profile.series {
        passes
            .entry((series.key.name.clone(), series.key.pass / PASSES_PER_REPEAT))
            .or_insert(series.key.pass);
    }
    for line in lines
        .iter()
        .filter(|line| line.time_s.is_some() == has_intervals)
    {
        if line.time_s != interval {
            interval = line.time_s;
            repeats.clear();
        }
        profile.simulated |= line.simulated;
        let mut key = key(profile, line);
        // An event that is in two groups comes twice in each interval. Each is a pass of its own.
        let repeat = *repeats
            .entry(key.clone())
            .and_modify(|repeat| *repeat += 1)
            .or_insert(0);
        let next = repeat
            .saturating_mul(PASSES_PER_REPEAT)
            .saturating_add(passes.len() as u32 + 1);
        key.pass = *passes.entry((key.name.clone(), repeat)).or_insert(next);
        let series = profile.add_series(&key);
        let start_ns = profile.series[series]
            .samples
            .last()
            .map_or(0, |last| last.end_ns)
            .max(origin_ns);
        let mut sample = sample(profile, line, origin_ns, start_ns);
        let was_counted = line.value.is_some() || sample.doubt.is_none();
        if has_intervals && run.has_lost_lines && was_counted {
            let reason =
                "lines of perf's output could not be read, so intervals may be missing".into();
            sample.doubt = Some(profile.add_quality_note(QualityNote {
                quality: Quality::Suspect,
                reason,
            }));
        }
        profile.series[series].samples.push(sample);
    }
}

pub(super) fn import(profile: &mut Profile, entry: &Entry) -> Result<(), String> {
    let text = gpmu_text::decode(&entry.map()?);
    for run in runs(profile, entry, &text) {
        let ends = profile
            .series
            .iter()
            .filter_map(|series| series.samples.last())
            .map(|last| last.end_ns);
        let origin_ns = ends.max().unwrap_or(0);
        if origin_ns > 0 {
            profile.problem(format!(
                "{}: the input has several runs of perf, which were laid end to end",
                entry.shown.display()
            ));
        }
        import_run(profile, &run, origin_ns);
    }
    Ok(())
}
