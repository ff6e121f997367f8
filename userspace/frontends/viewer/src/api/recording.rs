//! Kernels, scopes, counters and telemetry. Times are nanoseconds from the profile's start.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpmu_analysis::lanes::Lanes;
use gpmu_analysis::report::usual_values;
use gpmu_analysis::scopes::Tree;
use gpmu_analysis::tally::{By, tallies};
use gpmu_analysis::values::Evaluator;
use gpmu_analysis::{kernels, resources, system};
use gpmu_code::{name, objdump};
use gpmu_export::table::{self, clip, rows as cells};
use gpmu_profile::{Kind, Name, Profile, Series};
use serde_json::{Value, json};

use super::row::{Row, Rows, name_colour};
use super::{Ask, MAX_COUNT, global, table};
use crate::curve::Curve;
use crate::track::{Track, Window};

/// Deeper lanes share the last one, and further rows are left out.
const MAX_LANES: usize = 8;
const MAX_ROWS: usize = 200;
const MAX_INSTRUCTIONS: usize = 5000;

pub(crate) struct Tracks {
    /// The group, the label and the spans.
    lanes: Vec<(String, String, Track)>,
    curves: Vec<(String, String, Curve)>,
    /// For each series that is a counter of one unit, its rate.
    units: BTreeMap<usize, Curve>,
    longest: Vec<Name>,
}

fn origin(profile: &Profile) -> u64 {
    profile.span_ns().map_or(0, |(start, _)| start)
}

/// A reading holds until the next.
fn levels(series: &Series, origin: u64) -> impl Iterator<Item = (Range<u64>, f64)> + '_ {
    series
        .samples
        .iter()
        .enumerate()
        .filter_map(move |(index, sample)| {
            let end = if sample.span_ns() > 0 {
                sample.end_ns
            } else {
                series.samples.get(index + 1)?.start_ns
            };
            Some((
                sample.start_ns.saturating_sub(origin)..end.saturating_sub(origin),
                sample.level(series.key.kind)?,
            ))
        })
}

impl Tracks {
    fn new(profile: &Profile) -> Self {
        let (origin, mut spans, mut times) = (
            origin(profile),
            BTreeMap::<(u8, u32, u32), Vec<_>>::new(),
            BTreeMap::<Name, u64>::new(),
        );
        let mut add = |key, start: u64, end: u64, name: Name| {
            spans.entry(key).or_default().push((
                start.saturating_sub(origin)..end.saturating_sub(origin),
                name.0,
            ))
        };
        for (one, launch) in profile
            .dispatches
            .iter()
            .filter(|one| one.duration_ns().is_some())
            .map(|one| (one, profile.launch(one)))
        {
            add(
                (0, launch.gpu.into(), launch.queue),
                one.start_ns,
                one.end_ns,
                launch.name,
            );
            times
                .entry(launch.name)
                .and_modify(|time| *time = time.saturating_add(one.end_ns - one.start_ns))
                .or_insert(one.end_ns - one.start_ns);
        }
        profile
            .transfers
            .iter()
            .for_each(|one| add((1, 0, 0), one.start_ns, one.end_ns, one.direction));
        profile
            .scopes
            .iter()
            .for_each(|one| add((2, one.pid, one.tid), one.start_ns, one.end_ns, one.name));
        let mut laid = BTreeMap::<_, Vec<_>>::new();
        for (key, mut spans) in spans.into_iter().take(MAX_ROWS) {
            spans.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
            let mut lanes = Lanes::default();
            spans.into_iter().for_each(|(span, name)| {
                laid.entry((key, lanes.place(span.start, span.end).min(MAX_LANES)))
                    .or_default()
                    .push((span, name))
            });
        }
        let lanes = global::tracks(laid).into_iter().take(MAX_ROWS).map(
            |(((kind, owner, own), lane), track)| {
                let (group, label) = match kind {
                    0 => (
                        format!("Kernels of {}", profile.gpus[owner as usize].name),
                        format!("queue {own}"),
                    ),
                    1 => ("Copies".into(), String::new()),
                    _ => (
                        "Scopes".into(),
                        if own == 0 {
                            format!("process {owner}")
                        } else {
                            format!("thread {own}")
                        },
                    ),
                };
                (group, if lane == 0 { label } else { String::new() }, track)
            },
        );
        // The units of one counter are read at the same times, and add up to its whole.
        let (mut wholes, mut units) = (
            BTreeMap::<_, BTreeMap<(u64, u64), f64>>::new(),
            BTreeMap::new(),
        );
        for (index, series) in profile.series.iter().enumerate().filter(|(_, series)| {
            !system::is_total(&series.key.name) || series.key.kind == Kind::Counter
        }) {
            let key = &series.key;
            let whole = wholes
                .entry((key.gpu.is_none(), key.gpu, key.kind, &key.name, key.pass))
                .or_default();
            levels(series, origin).for_each(|(span, level)| {
                *whole.entry((span.start, span.end)).or_default() += level
            });
            units.extend(
                (!key.place.is_empty()).then(|| (index, Curve::new(levels(series, origin)))),
            );
        }
        let mut seen = BTreeSet::new();
        let curves = wholes
            .into_iter()
            .filter(|((_, gpu, kind, name, _), _)| seen.insert((*gpu, *kind, *name)))
            .take(MAX_ROWS)
            .map(|((_, gpu, kind, name, _), whole)| {
                let what = ["Counters per second", "Sensors", "Host", "Metrics"][kind as usize];
                let group = gpu.map_or(what.into(), |gpu| {
                    format!("{what} of {}", profile.gpus[usize::from(gpu)].name)
                });
                (
                    group,
                    name.clone(),
                    Curve::new(
                        whole
                            .into_iter()
                            .map(|((start, end), level)| (start..end, level)),
                    ),
                )
            });
        let mut longest = Vec::from_iter(times);
        longest.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        Self {
            lanes: lanes.collect(),
            curves: curves.collect(),
            units,
            longest: longest
                .into_iter()
                .take(MAX_LANES)
                .map(|(name, _)| name)
                .collect(),
        }
    }
}

fn tracks<'a>(ask: &Ask<'a>) -> &'a Tracks {
    ask.capture
        .timeline
        .get_or_init(|| Tracks::new(&ask.capture.input.profile))
}

pub(super) fn rows(ask: &Ask<'_>) -> Rows {
    let (tracks, window, names) = (tracks(ask), ask.window(), &ask.capture.input.profile.names);
    let name = |number| clip(names.get(Name(number)));
    let lanes = tracks
        .lanes
        .iter()
        .map(|(group, label, track)| Row::new(group, label).with_track(track, &window, name));
    let shown = tracks
        .curves
        .iter()
        .filter(|(_, label, _)| ask.query.text != "kernels" && !ask.query.hide.contains(label));
    let curves = shown.map(|(group, label, curve)| {
        Row::new(group, label).with_curve(
            if group.starts_with("Counters") {
                'A'
            } else {
                'C'
            },
            curve,
            &window,
        )
    });
    Rows {
        rows: lanes.chain(curves).collect(),
        legend: tracks
            .longest
            .iter()
            .map(|one| (name_colour(one.0), name(one.0)))
            .collect(),
        note: None,
    }
}

/// The rate of a counter in each unit, over the window. A row is an engine.
pub(super) fn heat(ask: &Ask<'_>) -> Value {
    let (tracks, profile) = (tracks(ask), &ask.capture.input.profile);
    let mut choices: Vec<&String> = tracks
        .units
        .keys()
        .map(|&index| &profile.series[index].key.name)
        .collect();
    choices.sort();
    choices.dedup();
    let finest = || {
        tracks
            .units
            .keys()
            .map(|&index| &profile.series[index].key)
            .min_by_key(|key| std::cmp::Reverse(key.place.len()))
            .map(|key| &key.name)
    };
    let (chosen, mut engines, window) = (
        choices
            .iter()
            .copied()
            .find(|name| **name == ask.query.text)
            .or_else(finest),
        BTreeMap::<_, Vec<Value>>::new(),
        Window {
            width: 1,
            ..ask.window()
        },
    );
    for (key, curve) in tracks
        .units
        .iter()
        .map(|(&index, curve)| (&profile.series[index].key, curve))
        .filter(|(key, _)| Some(&key.name) == chosen)
    {
        let outer = key
            .place
            .iter()
            .take_while(|(level, _)| ["xcc", "se"].contains(&level.name()))
            .map(|&(level, at)| (level.name(), at))
            .collect::<Vec<_>>();
        engines
            .entry((key.gpu, outer))
            .or_default()
            .push(json!({"place": key.place_text(), "value": curve.pixels(&window)[0]}));
    }
    let has_dies = engines.keys().any(|(_, outer)| {
        outer
            .first()
            .is_some_and(|&(level, at)| level == "xcc" && at > 0)
    });
    let label = |gpu: Option<u16>, outer: Vec<(&str, u8)>| {
        let device = gpu
            .filter(|_| profile.gpus.len() > 1)
            .map(|gpu| profile.gpus[usize::from(gpu)].name.clone());
        device
            .into_iter()
            .chain(
                outer
                    .into_iter()
                    .filter(|(level, _)| *level != "xcc" || has_dies)
                    .map(|(level, at)| format!("{} {at}", level.to_uppercase())),
            )
            .collect::<Vec<_>>()
            .join(" ")
    };
    let rows: Vec<Value> = engines
        .into_iter()
        .map(|((gpu, outer), cells)| json!({"label": label(gpu, outer), "cells": cells}))
        .collect();
    json!({"choices": choices, "chosen": chosen, "rows": rows, "plots": tracks.curves.iter().map(|(_, label, _)| label).collect::<BTreeSet<_>>()})
}

pub(super) fn kernels(ask: &Ask<'_>) -> Value {
    let profile = ask.capture.kernels();
    let (times, demands) = (kernels::times(profile), resources::demands(profile));
    let own = |demand: Option<&resources::Demand>| {
        [
            (
                "waves_per_simd".into(),
                json!(demand.map(|one| one.waves_per_simd)),
            ),
            ("limiter".into(), json!(demand.map(|one| one.limiter))),
        ]
    };
    let row = |one: &kernels::KernelTimes| {
        [
            table::row(one),
            own(demands.iter().find(|demand| demand.name == one.name)).into(),
        ]
        .concat()
    };
    let (names, rows): (Vec<&String>, Vec<_>) = match times.is_empty() {
        true => demands
            .iter()
            .take(MAX_COUNT)
            .map(|one| (&one.name, table::row(one)))
            .unzip(),
        false => times
            .iter()
            .take(MAX_COUNT)
            .map(|one| (&one.name, row(one)))
            .unzip(),
    };
    json!({"names": names, "more": times.len().saturating_sub(MAX_COUNT), "table": table("Kernels", &rows, &["stddev_ns", "p90_ns", "reason"])})
}

/// The resources, the metrics and the instructions of one kernel.
pub(super) fn kernel(ask: &Ask<'_>) -> Value {
    let (profile, wanted) = (ask.capture.kernels(), &ask.query.text);
    let demands: Vec<_> = resources::demands(profile)
        .into_iter()
        .filter(|one| one.name == *wanted)
        .take(4)
        .collect();
    let evaluator = Evaluator::new(profile, &ask.capture.input.library);
    let values: Vec<_> = tallies(profile, &Tree::new(profile), By::Kernel)
        .iter()
        .filter(|tally| tally.name == *wanted)
        .flat_map(|tally| usual_values(&evaluator, tally))
        .collect();
    let is_own = |function: &&gpmu_code::Function| {
        name::key(&name::demangle(&function.symbol)) == name::key(wanted)
            || function.symbol == *wanted
    };
    let found = profile
        .code
        .iter()
        .find_map(|object| Some((object, object.functions.iter().find(is_own)?)));
    let listing = found
        .ok_or_else(|| "the capture has no code object with this kernel".to_owned())
        .and_then(|(object, function)| {
            let lines = objdump::list(object, function.range.clone())?
                .into_iter()
                .take(MAX_INSTRUCTIONS);
            Ok(lines
                .map(|line| {
                    format!(
                        "{:>#7x}  {}",
                        line.address - function.range.start,
                        line.text
                    )
                })
                .collect::<Vec<_>>()
                .join("\n"))
        });
    let mut resources = table("Occupancy", &cells(demands), &["name"]);
    resources["sideways"] = true.into();
    json!({"tables": [resources, table("Metrics of the mean call", &cells(values), &["name", "gpu", "calls", "reason", "min", "max"])], "isa": listing.as_ref().ok(), "no_isa": listing.as_ref().err()})
}
