//! The output of `perf stat -x SEPARATOR` and `perf stat -j`, with or without `-I`.
//!
//! Each of our events becomes a series. perf prints a multiplexed count scaled up, with the
//! percentage of the time for which it was counting. That scaling is undone here, so that the
//! samples mean what those of a recording do: a count of 1,000 at 25% becomes 250, with three
//! quarters of its span lost.

mod line;

use std::collections::{BTreeMap, BTreeSet};

use gpmu_metrics::Quality;
use pmu_core::event::Event;

use self::line::{EventName, PMU, StatLine, foreign_event};
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::input::InputFile;
use crate::model::{Device, MAX_NS};
use crate::profile::Profile;
use crate::series::{Kind, QualityNote, Sample, Series, SeriesKey};

/// A warning names at most so many events of other PMUs.
const MAX_NAMED_EVENTS: usize = 20;
/// An event that is in two groups comes twice in each interval. The passes of its second occurrence
/// are numbered from here on, and those of its third from twice this.
const PASSES_PER_OCCURRENCE: u32 = 10_000;

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Resemblance(has_one_of_our_events)],
    import,
    is_companion: None,
};

fn has_one_of_our_events(file: &InputFile) -> bool {
    let head = gpmu_text::decode_lossy(&file.head).text;
    // The rows of `gpmu stat -I` start with a time and have an event too, but perf has no header.
    !head.starts_with("time_s,") && head.lines().any(|line| StatLine::parse(line).is_some())
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let profile = &mut import.profile;
    let bytes = file.map()?;
    let decoded = gpmu_text::decode_lossy(&bytes);
    if let Some(warning) = decoded.warning {
        profile.problem(file.warning(warning));
    }
    for run in split_into_runs(&decoded.text, file, profile) {
        let spans = profile.series.iter().filter_map(Series::span);
        let origin_ns = spans.map(|span| span.end_ns).max().unwrap_or(0);
        if origin_ns > 0 {
            let warning = "the input has several runs of perf, which were laid end to end";
            profile.problem(file.warning(warning));
        }
        add_run(profile, &run, origin_ns);
    }
    Ok(())
}

/// The lines of one run of perf.
#[derive(Default)]
struct PerfRun {
    lines: Vec<StatLine>,
    /// Whether a line of one of our events could not be read.
    has_lost_lines: bool,
}

impl PerfRun {
    /// Whether a line's time is before that of the last lines, so that it is of a later run.
    fn ends_before(&self, line: &StatLine) -> bool {
        // The very last line may be a summary, which has no time.
        let mut last_lines = self.lines.iter().rev().take(2);
        match (line.time_s, last_lines.find_map(|line| line.time_s)) {
            (Some(time_s), Some(last_time_s)) => time_s < last_time_s,
            _ => false,
        }
    }
}

/// Parses the runs of a file. `--append` adds a run, whose times start again from 0.
fn split_into_runs(text: &str, file: &InputFile, profile: &mut Profile) -> Vec<PerfRun> {
    let mut runs = Vec::new();
    let mut run = PerfRun::default();
    let mut foreign_events = BTreeSet::new();
    for (number, written) in (1..).zip(text.lines()) {
        let line = StatLine::parse(written);
        let starts_a_run = written.starts_with("# started on")
            || line.as_ref().is_some_and(|line| run.ends_before(line));
        if starts_a_run && !run.lines.is_empty() {
            runs.push(std::mem::take(&mut run));
        }
        match line {
            Some(line) => run.lines.push(line),
            None if written.starts_with('#') => {}
            None if written.contains(PMU) => {
                run.has_lost_lines = true;
                profile.problem(format!(
                    "{}, line {number} is left out: it is not as perf stat -x writes it; if its \
                     numbers have commas, run perf with LC_ALL=C",
                    file.display_path.display()
                ));
            }
            None if foreign_events.len() < MAX_NAMED_EVENTS => {
                foreign_events.extend(foreign_event(written));
            }
            None => {}
        }
    }
    if !run.lines.is_empty() {
        runs.push(run);
    }
    if !foreign_events.is_empty() {
        let names = Vec::from_iter(foreign_events).join(", ");
        profile.problem(file.warning(format_args!(
            "these events are not of {PMU}, and are left out: {names}"
        )));
    }
    runs
}

/// Gives each occurrence of each event a pass of its own, since perf's output does not say which
/// events were counted together.
struct PassNumbers {
    /// The pass of each event, by its name and its occurrence in an interval, counted from 0.
    passes: BTreeMap<(String, u32), u32>,
    /// The end of the current interval.
    time_s: Option<f64>,
    /// How often each series has come in that interval.
    occurrences: BTreeMap<SeriesKey, u32>,
}

impl PassNumbers {
    /// Starts with the passes of earlier runs, so that a later run continues their series.
    fn new(profile: &Profile) -> Self {
        let mut passes = BTreeMap::new();
        for Series { key, .. } in &profile.series {
            let occurrence = key.pass / PASSES_PER_OCCURRENCE;
            let event = (key.name.clone(), occurrence);
            passes.entry(event).or_insert(key.pass);
        }
        Self {
            passes,
            time_s: None,
            occurrences: BTreeMap::new(),
        }
    }

    /// Returns the pass of the next line, whose series has this key but for its pass.
    fn next(&mut self, key: &SeriesKey, time_s: Option<f64>) -> u32 {
        if time_s != self.time_s {
            self.time_s = time_s;
            self.occurrences.clear();
        }
        let count = self.occurrences.entry(key.clone()).or_insert(0);
        let occurrence = *count;
        *count += 1;

        let first_of_occurrence = occurrence.saturating_mul(PASSES_PER_OCCURRENCE);
        let unused_pass = first_of_occurrence.saturating_add(self.passes.len() as u32 + 1);
        let event = (key.name.clone(), occurrence);
        *self.passes.entry(event).or_insert(unused_pass)
    }
}

/// Adds the samples of a run that began at `origin_ns`.
fn add_run(profile: &mut Profile, run: &PerfRun, origin_ns: u64) {
    let has_intervals = run.lines.iter().any(|line| line.time_s.is_some());
    let mut passes = PassNumbers::new(profile);
    for line in &run.lines {
        // With --summary, the lines that have no time are the sums of the others.
        if has_intervals && line.time_s.is_none() {
            continue;
        }
        profile.simulated |= line.is_simulated;
        let mut key = series_key(profile, &line.event);
        key.pass = passes.next(&key, line.time_s);
        let series = profile.add_series(&key);

        let previous_end_ns = profile.series[series].span().map_or(0, |span| span.end_ns);
        let mut sample = make_sample(profile, line, origin_ns, previous_end_ns.max(origin_ns));
        let was_counted = line.value.is_some() || sample.doubt.is_none();
        if has_intervals && run.has_lost_lines && was_counted {
            let reason = "lines of perf's output could not be read, so intervals may be missing";
            sample.doubt = Some(add_note(profile, Quality::Suspect, reason));
        }
        profile.series[series].samples.push(sample);
    }
}

/// Returns the key of an event's series, but for its pass, and adds the event's GPU.
fn series_key(profile: &mut Profile, event: &EventName) -> SeriesKey {
    let gpu = profile.add_gpu(Device {
        name: event.pmu.clone(),
        ..Device::default()
    });
    let mut key = SeriesKey {
        gpu: Some(gpu),
        kind: Kind::Counter,
        ..SeriesKey::default()
    };
    let (name, terms) = event.terms.split_once(',').unwrap_or((&event.terms, ""));
    let name = Event::by_name(name).map_or(name, |known| known.name);
    // The user may have asked for only some units, whose counts do not add up to the whole GPU's.
    // So the terms stay in the name, which keeps those series apart from it.
    if let Some(flag) = terms.split(',').find(|term| term.starts_with("by_")) {
        key.name = format!("{name},{flag}");
        key.place = SeriesKey::parse_place(terms);
    } else if terms.is_empty() {
        key.name = name.into();
    } else {
        key.name = format!("{name},{terms}");
    }
    key
}

/// Makes the sample of a line, which starts at `start_ns`, in a run that began at `origin_ns`.
fn make_sample(profile: &mut Profile, line: &StatLine, origin_ns: u64, start_ns: u64) -> Sample {
    let running_fraction = (line.percent / 100.0).min(1.0);
    let since_origin_ns = match line.time_s {
        Some(seconds) => (seconds * 1e9).round() as u64,
        None if running_fraction > 0.0 => (line.running_ns / running_fraction) as u64,
        // An event that never ran does not tell the length of the run, but its span needs one.
        None => 1,
    };
    let end_ns = origin_ns.saturating_add(since_origin_ns).min(MAX_NS);
    let end_ns = end_ns.max(start_ns);

    // An event that was not enabled in an interval ran for 100% of no time, and has lost nothing.
    let was_disabled = line.time_s.is_some()
        && line.running_ns == 0.0
        && running_fraction == 1.0
        && !line.is_unsupported;
    let counted_fraction = if line.value.is_some() || was_disabled {
        running_fraction
    } else {
        0.0
    };
    Sample {
        start_ns,
        end_ns,
        value: line.value.unwrap_or(0.0) * counted_fraction,
        lost_ns: ((end_ns - start_ns) as f64 * (1.0 - counted_fraction)) as u64,
        doubt: note_for_fraction(profile, counted_fraction),
    }
}

fn note_for_fraction(profile: &mut Profile, counted_fraction: f64) -> Option<u16> {
    if counted_fraction == 0.0 {
        let reason = "perf did not count it";
        Some(add_note(profile, Quality::Unavailable, reason))
    } else if counted_fraction < 1.0 {
        let reason = "perf counted it for a part of the time";
        Some(add_note(profile, Quality::Scaled, reason))
    } else {
        None
    }
}

fn add_note(profile: &mut Profile, quality: Quality, reason: &str) -> u16 {
    let reason = reason.into();
    profile.add_quality_note(QualityNote { quality, reason })
}
