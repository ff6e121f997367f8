//! The tables of the traced waves, of their events and of their states.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::{Category, Event, Generation, State};
use serde::Serialize;

use super::bins::Bins;
use super::clip::RangeRule;
use super::events::visit_events;
use super::instruction::{InstructionRef, UNKNOWN_LINE};
use super::selection::Selection;
use crate::math::percent;

/// One traced wave: a row of `gpmu trace waves`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WaveRow {
    /// The index of the wave in the trace, which `--wave` takes.
    pub wave: usize,
    /// The number of the wave's shader engine.
    pub se: u32,
    /// The number of the wave's CU.
    pub cu: u8,
    /// The number of the wave's SIMD.
    pub simd: u8,
    /// The number of the wave's slot on its SIMD.
    pub slot: u8,
    /// The number of waves that had the same slot before this one.
    pub id: u32,
    /// The cycle at which the wave started.
    pub begin: u64,
    /// The cycle at which the wave ended, or was last seen.
    pub end: u64,
    /// The cycles from `begin` to `end`.
    pub cycles: u64,
    /// The number of instructions that the wave executed.
    pub instructions: usize,
    /// The number of those instructions whose address is not known.
    pub without_pc: usize,
    /// The number of times that the wave was switched out.
    pub contexts: u8,
    /// Whether the trace has the end of the wave.
    pub complete: bool,
    /// The name of the wave's kernel.
    pub kernel: String,
}

/// A row for each selected wave.
pub fn waves(trace: &Trace, selection: &Selection) -> Vec<WaveRow> {
    selection
        .waves(trace)
        .map(|(index, wave)| wave_row(trace, index, wave))
        .collect()
}

fn wave_row(trace: &Trace, index: usize, wave: &Wave) -> WaveRow {
    let has_no_pc = |event: &Event| event.site() == UNKNOWN_LINE;
    WaveRow {
        wave: index,
        se: trace.se(wave),
        cu: wave.place.cu,
        simd: wave.place.simd,
        slot: wave.place.slot,
        id: wave.id,
        begin: wave.begin,
        end: wave.end,
        cycles: wave.end - wave.begin,
        instructions: wave.instructions().count(),
        without_pc: wave.instructions().filter(has_no_pc).count(),
        contexts: wave.contexts,
        complete: wave.complete,
        kernel: trace.kernels[usize::from(wave.kernel)].name.clone(),
    }
}

/// One execution of an instruction: a row of `gpmu trace events`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EventRow {
    /// The index of the wave in the trace.
    pub wave: usize,
    /// The cycle at which the wave first tried the instruction.
    pub time: u64,
    /// The cycles of the stall, and then of the time to issue (gfx9) or to execute.
    pub duration: u64,
    /// The cycles from `time` until the instruction issued.
    pub stall: u64,
    /// The cycles between the end of the wave's earlier instructions and `time`.
    pub idle: u64,
    /// The category that the trace gives to the event.
    pub category: &'static str,
    /// The address and the text of the instruction.
    #[serde(flatten)]
    pub named: InstructionRef,
}

/// A row for each selected event of the wave at an index.
pub fn events(trace: &Trace, selection: &Selection, wave_index: usize) -> Vec<EventRow> {
    let Some(wave) = trace.waves.get(wave_index) else {
        return Vec::new();
    };
    let mut idle_of_event: BTreeMap<usize, u64> = BTreeMap::new();
    visit_events(wave, selection, RangeRule::ByStart, |event| {
        idle_of_event.insert(event.index, event.cost.idle);
    });
    // A trap or a context switch is no instruction, but it belongs in the wave's history.
    if selection.iteration.is_none() {
        for index in selection.events(wave) {
            if wave.events[index].category() == Category::Context {
                idle_of_event.insert(index, 0);
            }
        }
    }

    let mut rows = Vec::with_capacity(idle_of_event.len());
    for (index, idle) in idle_of_event {
        let event = wave.events[index];
        rows.push(EventRow {
            wave: wave_index,
            time: event.time(),
            duration: event.duration().into(),
            stall: event.stall().into(),
            idle,
            category: event.category().name(),
            named: trace.line(event).into(),
        });
    }
    rows
}

/// Calls `visit` with each span of cycles that a selected wave spent in one state, clipped to the
/// selected range. Waves without events are left out, because their states are not known.
pub fn each_state(trace: &Trace, selection: &Selection, mut visit: impl FnMut(State, Range<u64>)) {
    let generation = trace.generation.unwrap_or(Generation::Gfx9);
    for (_, wave) in selection.waves(trace) {
        if wave.events.is_empty() {
            continue;
        }
        // The events just before and after the range give the wave's state at the range's ends.
        let in_range = selection.events(wave);
        let first = in_range.start.saturating_sub(2);
        let end = wave.events.len().min(in_range.end + 1);
        let events = &wave.events[first..end];
        gpmu_sqtt::states(generation, wave.begin..wave.end, events, |state, span| {
            visit(state, selection.clip(span));
        });
    }
}

/// The time that waves spent in one state: a row of `gpmu trace states`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StateRow {
    /// The name of the state.
    pub state: &'static str,
    /// The cycles that the selected waves spent in the state, summed over the waves.
    pub cycles: u64,
    /// The state's cycles as a percentage of the cycles in all states.
    pub share_percent: Option<f64>,
}

/// A row for each state.
pub fn states(trace: &Trace, selection: &Selection) -> Vec<StateRow> {
    let mut cycles_in_state = [0u64; State::ALL.len()];
    each_state(trace, selection, |state, span| {
        let cycles = &mut cycles_in_state[state as usize];
        *cycles = cycles.saturating_add(span.end - span.start);
    });
    let total = cycles_in_state.iter().map(|&cycles| cycles as f64).sum();

    let mut rows = Vec::new();
    for (state, cycles) in State::ALL.into_iter().zip(cycles_in_state) {
        rows.push(StateRow {
            state: state.name(),
            cycles,
            share_percent: percent(cycles as f64, total),
        });
    }
    rows
}

/// The mean number of waves in each of `count` bins of time, for each state of [`State::ALL`].
pub fn states_over_time(trace: &Trace, selection: &Selection, count: usize) -> [Bins; 4] {
    let range = selection.range_in(trace);
    let mut bins = State::ALL.map(|_| Bins::new(range.clone(), count));
    each_state(trace, selection, |state, span| {
        bins[state as usize].add(span);
    });
    bins
}
