//! The traced CU: its wave slots, its pipes, and the choice of a wave.

use std::collections::BTreeSet;

use gpmu_analysis::trace::pipes::{Pipe, Runs};
use gpmu_analysis::trace::{Selection, loops, waves};
use gpmu_profile::trace::{Trace, on_all_cores};
use serde_json::{Value, json};

use super::Ask;
use super::row::{Row, Rows, Span, activity_colour};
use crate::strip::{ACTIVITIES, IDLE, Mix, STALL, Strip, WAIT, activity};
use crate::track::Window;

const GFX9_NOTE: &str = "On gfx9 the matrix pipe's time follows from its opcodes. \
    For the other pipes, a trace shows only the cycles in which they take instructions.";

fn legend() -> Vec<(char, String)> {
    ACTIVITIES
        .iter()
        .enumerate()
        .map(|(kind, name)| (activity_colour(kind), (*name).into()))
        .collect()
}

/// The activity with the most time. Gaps count for little, or they would hide the work between them.
fn dominant(mix: &Mix) -> char {
    let (mut best, mut most) = (IDLE, mix[IDLE] / 8.0);
    for (kind, &share) in mix[..IDLE].iter().enumerate() {
        (best, most) = if share > most {
            (kind, share)
        } else {
            (best, most)
        };
    }
    if most > 1e-3 {
        activity_colour(best)
    } else {
        ' '
    }
}

fn slot(trace: &Trace, strip: &Strip, window: &Window, chosen: usize) -> Row {
    let (mut pixels, place, wave) = (
        vec![Mix::default(); window.width],
        strip.place,
        &trace.waves[chosen],
    );
    strip.add_to(trace, window, &mut pixels);
    let mut row = Row::new(
        format!("SIMD {}", place.simd),
        format!("slot {}", place.slot),
    );
    row.colours = pixels.iter().map(dominant).collect();
    row.place = [
        trace.se(wave),
        place.cu.into(),
        place.simd.into(),
        place.slot.into(),
    ]
    .map(Some);
    row.chosen = (wave.place == place).then_some([wave.begin, wave.end]);
    if strip.count(window) <= window.width / 8 {
        let events = strip
            .visible(trace, &window.range)
            .flat_map(|(_, wave, events)| &wave.events[events]);
        let span = |&event: &gpmu_sqtt::Event| {
            let (kind, has_room) = (
                activity(trace, event),
                f64::from(event.duration()) > 24.0 * window.step(),
            );
            let issued = if event.category() == gpmu_sqtt::Category::Immediate {
                event.time()
            } else {
                event.issued()
            };
            let text = if has_room {
                trace.line(event).shown()
            } else {
                String::new()
            };
            Span {
                from: event.time(),
                issued,
                to: event.end(),
                colour: activity_colour(kind),
                text,
                line: Some(event.site()),
            }
        };
        row.spans = events.map(span).collect();
    }
    row
}

/// The slots of the chosen wave's CU, or only its own.
pub(super) fn slots(ask: &Ask<'_>, is_alone: bool) -> Result<Rows, String> {
    let (loaded, window, Some((index, wave))) = (ask.loaded()?, ask.window(), ask.wave()?) else {
        return Ok(Rows::default());
    };
    let strips: Vec<&Strip> = loaded
        .strips()
        .slots
        .iter()
        .filter(|strip| strip.engine == wave.engine && (!is_alone || strip.place == wave.place))
        .collect();
    Ok(Rows {
        rows: on_all_cores(&strips, |strip| slot(&loaded.study, strip, &window, index)),
        legend: legend(),
        note: None,
    })
}

/// A pipe's share of each pixel. Its label has the figure that `gpmu trace pipes` gives for the window.
fn pipe_row(group: &str, pipe: Pipe, busy: &Runs, resident: &Runs, window: &Window) -> Row {
    let kind = pipe as usize;
    let name = if pipe == Pipe::OtherSimd {
        "other SIMD"
    } else {
        ACTIVITIES[kind]
    };
    let label = match resident.cycles() {
        0 => name.to_owned(),
        cycles => format!(
            "{name} {:.1}%",
            100.0 * busy.cycles_during(resident) as f64 / cycles as f64
        ),
    };
    let mut hint = 0;
    let shares = (0..window.width).map(|pixel| {
        let start = window.edge(pixel);
        let end = window.edge(pixel + 1).max(start + 1);
        100.0 * busy.within(&(start..end), &mut hint) as f32 / (end - start) as f32
    });
    Row::new(group, label).with_values(activity_colour(kind), shares, 100.0)
}

pub(super) fn pipes(ask: &Ask<'_>) -> Result<Rows, String> {
    let loaded = ask.loaded()?;
    let Some((_, wave)) = ask.wave()? else {
        return Ok(Rows::default());
    };
    let trace = &loaded.study;
    let window = ask.window().at_most(ask.window().width / 4);
    let selection = Selection {
        range: Some(window.range.clone()),
        ..Selection::default()
    };
    let mut rows = Vec::new();
    for simd in loaded.pipes(wave.engine) {
        let resident = Runs::resident(trace, &selection, (wave.engine, simd.number));
        let group = format!("SIMD {}, % busy", simd.number);
        for (pipe, busy) in Pipe::ALL.into_iter().zip(&simd.busy) {
            if !busy.is_empty() {
                rows.push(pipe_row(&group, pipe, busy, &resident, &window));
            }
        }
    }
    let own: Vec<&Strip> = loaded
        .strips()
        .slots
        .iter()
        .filter(|strip| strip.engine == wave.engine)
        .collect();
    let mut states = vec![Mix::default(); window.width];
    for strip in &own {
        strip.add_to(trace, &window, &mut states);
    }
    for kind in [WAIT, STALL] {
        rows.push(Row::new("Waves", ACTIVITIES[kind]).with_values(
            activity_colour(kind),
            states.iter().map(|mix| mix[kind].max(0.0)),
            own.len() as f64,
        ));
    }
    let is_gfx9 = trace.generation == Some(gpmu_sqtt::Generation::Gfx9);
    let note = is_gfx9.then(|| GFX9_NOTE.into());
    Ok(Rows {
        rows,
        legend: Vec::new(),
        note,
    })
}

/// The wave that is nearest to what is asked for, and the choices around it.
pub(super) fn wave(ask: &Ask<'_>) -> Result<Value, String> {
    let (trace, query) = (&ask.loaded()?.study, &ask.query);
    let differs = |wanted: Option<u32>, own: u32| wanted.map_or(0, |wanted| wanted.abs_diff(own));
    let distance = |wave: &gpmu_profile::trace::Wave| {
        let place = [
            differs(query.se, trace.se(wave)),
            differs(query.simd.map(Into::into), wave.place.simd.into()),
            differs(query.slot.map(Into::into), wave.place.slot.into()),
        ];
        (place, differs(query.id, wave.id))
    };
    let nearest = || (0..trace.waves.len()).min_by_key(|&index| distance(&trace.waves[index]));
    let Some(index) = query
        .wave
        .filter(|&index| index < trace.waves.len())
        .or_else(nearest)
    else {
        return Ok(Value::Null);
    };
    let (own, mut choices, mut ids) = (&trace.waves[index], <[BTreeSet<u32>; 3]>::default(), 0);
    for wave in &trace.waves {
        choices[0].insert(trace.se(wave));
        choices[1].extend((wave.engine == own.engine).then_some(u32::from(wave.place.simd)));
        choices[2].extend(
            (wave.engine == own.engine && wave.place.simd == own.place.simd)
                .then_some(u32::from(wave.place.slot)),
        );
        ids += usize::from((wave.engine, wave.place) == (own.engine, own.place));
    }
    let row = waves::waves(
        trace,
        &Selection {
            wave: Some(index),
            ..Selection::default()
        },
    );
    Ok(
        json!({"wave": row.first(), "engines": choices[0], "simds": choices[1], "slots": choices[2], "ids": ids}),
    )
}

/// The event of a slot at a time, or the one after.
pub(super) fn event(ask: &Ask<'_>) -> Result<Value, String> {
    let (loaded, query, time) = (
        ask.loaded()?,
        &ask.query,
        ask.query.time.unwrap_or(0.0) as u64,
    );
    let (trace, range) = (&loaded.study, time..time.saturating_add(1));
    let is_wanted = |strip: &&Strip| {
        (
            Some(trace.engines[usize::from(strip.engine)].se),
            Some(strip.place.cu),
            Some(strip.place.simd),
            Some(strip.place.slot),
        ) == (query.se, query.cu, query.simd, query.slot)
    };
    let found = loaded
        .strips()
        .slots
        .iter()
        .find(is_wanted)
        .and_then(|strip| strip.visible(trace, &range).next());
    Ok(found.map_or(Value::Null, |(index, wave, events)| {
        let near = &wave.events[events];
        let event = near.iter().rfind(|event| event.time() <= time && time < event.end()).or(near.iter().find(|event| event.time() > time));
        let event = event.map(|&event| json!({"line": event.site(), "text": trace.line(event).shown(), "time": event.time(), "duration": event.duration(), "stall": event.stall()}));
        json!({"wave": index, "id": wave.id, "event": event})
    }))
}

/// An iteration of the chosen wave's innermost loop around the chosen line, or else of its longest.
pub(super) fn pass(ask: &Ask<'_>) -> Result<Value, String> {
    let (trace, Some((index, wave))) = (&ask.loaded()?.study, ask.wave()?) else {
        return Ok(Value::Null);
    };
    let bodies = loops::find(
        trace,
        &Selection {
            wave: Some(index),
            ..Selection::default()
        },
    );
    let around = bodies
        .iter()
        .filter(|body| ask.query.line.is_some_and(|line| body.contains(line)));
    let cycles = |body: &&loops::Body| -> u64 {
        body.iterations(wave)
            .iter()
            .map(|iteration| iteration.end - iteration.start)
            .sum()
    };
    let chosen = around
        .max_by_key(|body| body.depth())
        .or_else(|| bodies.iter().max_by_key(cycles));
    let passes = chosen.map_or(Vec::new(), |body| body.iterations(wave));
    let number = (ask.query.iteration.unwrap_or(0) as usize).min(passes.len().saturating_sub(1));
    Ok(passes.get(number).map_or(
        Value::Null,
        |pass| json!({"iteration": number, "count": passes.len(), "from": pass.start, "to": pass.end}),
    ))
}
