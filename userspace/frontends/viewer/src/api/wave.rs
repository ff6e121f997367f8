//! The routes `wave`, `event` and `pass`, with which the page chooses a wave, one of its events, or
//! one iteration of its loop.

use std::collections::BTreeSet;

use gpmu_analysis::trace::loops::{self, LoopBody};
use gpmu_analysis::trace::{Selection, waves};
use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::{Event, Place};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::{ChosenWave, Context};
use crate::draw::strip::Strip;
use crate::error::Result;

/// Where to look for a wave, if the request's `wave` names none. The answer is the nearest wave,
/// and each field outweighs those after it.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct WaveRequest {
    se: Option<u32>,
    cu: Option<u8>,
    simd: Option<u8>,
    slot: Option<u8>,
    /// The number of waves that had the slot before this one.
    id: Option<u32>,
    /// A cycle at which the wave should be alive.
    time: Option<f64>,
}

/// A wave, and the choices that the page offers around it.
#[derive(Serialize, TS)]
pub(super) struct WaveChoices {
    wave: WaveDetails,
    /// The SEs that have traced waves.
    engines: BTreeSet<u32>,
    /// The SIMDs that have traced waves, on this wave's SE.
    simds: BTreeSet<u8>,
    /// The wave slots that have traced waves, on this wave's SIMD.
    slots: BTreeSet<u8>,
    /// The number of traced waves in this wave's slot.
    ids: usize,
}

/// A traced wave, with the columns of `gpmu trace waves`.
#[derive(Serialize, TS)]
struct WaveDetails {
    /// The wave's index among the run's traced waves.
    wave: usize,
    se: u32,
    cu: u8,
    simd: u8,
    slot: u8,
    id: u32,
    begin: u64,
    end: u64,
    cycles: u64,
    instructions: usize,
    without_pc: usize,
    contexts: u8,
    complete: bool,
    kernel: String,
}

impl From<waves::WaveRow> for WaveDetails {
    fn from(row: waves::WaveRow) -> Self {
        Self {
            wave: row.wave,
            se: row.se,
            cu: row.cu,
            simd: row.simd,
            slot: row.slot,
            id: row.id,
            begin: row.begin,
            end: row.end,
            cycles: row.cycles,
            instructions: row.instructions,
            without_pc: row.without_pc,
            contexts: row.contexts,
            complete: row.complete,
            kernel: row.kernel,
        }
    }
}

/// Answers with `None` if the run has no traced waves.
pub(super) fn wave(context: &Context<'_>, request: WaveRequest) -> Result<Option<WaveChoices>> {
    let trace = &context.run()?.trace;
    let index = match context.target.wave {
        Some(index) if index < trace.waves.len() => Some(index),
        _ => nearest_wave(trace, &request),
    };
    Ok(index.and_then(|index| choices_around(trace, index)))
}

fn nearest_wave(trace: &Trace, request: &WaveRequest) -> Option<usize> {
    (0..trace.waves.len()).min_by_key(|&index| {
        let wave = &trace.waves[index];
        let cycles_away = request.time.map_or(0, |time| {
            let time = time as u64;
            time.abs_diff(time.clamp(wave.begin, wave.end.max(wave.begin)))
        });
        [
            distance(request.se, trace.se(wave)),
            distance(request.cu, wave.place.cu),
            distance(request.simd, wave.place.simd),
            distance(request.slot, wave.place.slot),
            distance(request.id, wave.id),
            cycles_away,
        ]
    })
}

/// Returns how far a coordinate is from the wanted one, or 0 if any will do.
fn distance<T: Into<u64>>(wanted: Option<T>, actual: T) -> u64 {
    wanted.map_or(0, |wanted| wanted.into().abs_diff(actual.into()))
}

fn choices_around(trace: &Trace, index: usize) -> Option<WaveChoices> {
    let chosen = trace.waves.get(index)?;
    let mut choices = WaveChoices {
        wave: waves::waves(trace, &only_wave(index)).pop()?.into(),
        engines: BTreeSet::new(),
        simds: BTreeSet::new(),
        slots: BTreeSet::new(),
        ids: 0,
    };
    for wave in &trace.waves {
        choices.engines.insert(trace.se(wave));
        if wave.engine != chosen.engine {
            continue;
        }
        choices.simds.insert(wave.place.simd);
        if wave.place.simd == chosen.place.simd {
            choices.slots.insert(wave.place.slot);
        }
        if wave.place == chosen.place {
            choices.ids += 1;
        }
    }
    Some(choices)
}

fn only_wave(index: usize) -> Selection {
    Selection {
        wave: Some(index),
        ..Selection::default()
    }
}

/// A wave slot and a cycle, which are what lies under the pointer.
#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct EventRequest {
    se: Option<u32>,
    cu: Option<u8>,
    simd: Option<u8>,
    slot: Option<u8>,
    time: Option<f64>,
}

/// The wave that had a slot at some cycle.
#[derive(Serialize, TS)]
pub(super) struct SlotOccupant {
    /// The wave's index among the run's traced waves.
    wave: usize,
    /// The number of waves that had the slot before this one.
    id: u32,
    /// The wave's event at that cycle, or else its next.
    event: Option<EventDetails>,
}

/// One execution of an instruction. Its times are cycles.
#[derive(Serialize, TS)]
struct EventDetails {
    /// The index of the instruction's line in the listing, or 0 if it is not known.
    line: u32,
    text: String,
    time: u64,
    duration: u32,
    stall: u32,
}

/// Answers with `None` if the slot had no traced wave at that cycle.
pub(super) fn event(context: &Context<'_>, request: EventRequest) -> Result<Option<SlotOccupant>> {
    let run = context.run()?;
    let trace = &run.trace;
    let Some(strip) = find_strip(trace, run.strips(), &request) else {
        return Ok(None);
    };
    let time = request.time.unwrap_or(0.0) as u64;
    let cycle = time..time.saturating_add(1);
    let Some(visible) = strip.visible_waves(trace, &cycle).next() else {
        return Ok(None);
    };
    let event = event_at_or_after(&visible.wave.events[visible.events], time);
    Ok(Some(SlotOccupant {
        wave: visible.index,
        id: visible.wave.id,
        event: event.map(|event| EventDetails {
            line: event.site(),
            text: trace.line(event).shown(),
            time: event.time(),
            duration: event.duration(),
            stall: event.stall(),
        }),
    }))
}

fn find_strip<'a>(trace: &Trace, strips: &'a [Strip], request: &EventRequest) -> Option<&'a Strip> {
    let se = request.se?;
    let place = Place {
        cu: request.cu?,
        simd: request.simd?,
        slot: request.slot?,
    };
    strips
        .iter()
        .find(|strip| strip.place == place && trace.engines[usize::from(strip.engine)].se == se)
}

fn event_at_or_after(events: &[Event], time: u64) -> Option<Event> {
    let is_running = |event: &&Event| (event.time()..event.end()).contains(&time);
    let running = events.iter().rfind(is_running);
    let next = events.iter().find(|event| event.time() > time);
    running.or(next).copied()
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct IterationRequest {
    /// The number of the iteration, from 0. A number that is too high gives the last.
    iteration: Option<u32>,
    /// The index of the chosen line of the listing. The loop is the innermost one around this line,
    /// or else around `header`, or else the one in which the chosen wave spent the most cycles.
    line: Option<u32>,
    /// The `header` of an earlier answer, so that stepping stays in that loop.
    header: Option<u32>,
}

/// One iteration of a loop of the chosen wave.
#[derive(Serialize, TS)]
pub(super) struct Iteration {
    /// The number of the iteration, from 0.
    iteration: usize,
    /// How many iterations the wave made.
    count: usize,
    /// The iteration's first cycle.
    from: u64,
    /// The cycle at which the iteration ends.
    to: u64,
    /// The index of the line at which waves enter the loop.
    header: u32,
    /// The addresses of the loop's first and last instruction.
    addresses: [u64; 2],
}

/// Answers with `None` if the chosen wave has no loop.
pub(super) fn iteration(
    context: &Context<'_>,
    request: IterationRequest,
) -> Result<Option<Iteration>> {
    let Some(ChosenWave { index, wave }) = context.chosen_wave()? else {
        return Ok(None);
    };
    let trace = &context.run()?.trace;
    let loops = loops::find(trace, &only_wave(index));
    let Some(body) = choose_loop(&loops, wave, &request) else {
        return Ok(None);
    };
    let iterations = body.iterations(wave);
    let wanted = request.iteration.unwrap_or(0) as usize;
    let number = wanted.min(iterations.len().saturating_sub(1));
    Ok(iterations.get(number).map(|cycles| Iteration {
        iteration: number,
        count: iterations.len(),
        from: cycles.start,
        to: cycles.end,
        header: body.header(),
        addresses: [body.first_line(), body.last_line()]
            .map(|line| trace.lines[line as usize].pc.vaddr),
    }))
}

fn choose_loop<'a>(
    loops: &'a [LoopBody],
    wave: &Wave,
    request: &IterationRequest,
) -> Option<&'a LoopBody> {
    let innermost_around = |line: u32| {
        let around = loops.iter().filter(|body| body.contains(line));
        around.max_by_key(|body| body.depth())
    };
    let mut lines = request.line.into_iter().chain(request.header);
    let chosen = lines.find_map(innermost_around);
    chosen.or_else(|| loops.iter().max_by_key(|body| cycles_in(body, wave)))
}

fn cycles_in(body: &LoopBody, wave: &Wave) -> u64 {
    body.iterations(wave)
        .iter()
        .map(|cycles| cycles.end - cycles.start)
        .sum()
}
