//! The traced waves, their events and their states.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::{Category, Event, Generation, State};
use serde::Serialize;

use super::Selection;
use super::bins::Bins;
use super::costs::{InstructionRef, each};

/// One traced wave.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace waves'")]
pub struct WaveRow {
    pub wave: usize,
    pub se: u32,
    pub cu: u8,
    pub simd: u8,
    pub slot: u8,
    pub id: u32,
    pub begin: u64,
    pub end: u64,
    pub cycles: u64,
    pub instructions: usize,
    pub without_pc: usize,
    pub contexts: u8,
    pub complete: bool,
    pub kernel: String,
}

/// The selected waves.
pub fn waves(trace: &Trace, selection: &Selection) -> Vec<WaveRow> {
    let row = |(index, wave): (usize, &Wave)| WaveRow {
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
        without_pc: wave
            .instructions()
            .filter(|event| event.site() == 0)
            .count(),
        contexts: wave.contexts,
        complete: wave.complete,
        kernel: trace.kernels[usize::from(wave.kernel)].name.clone(),
    };
    selection.waves(trace).map(row).collect()
}

/// One executed instruction.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace events'")]
pub struct EventRow {
    pub wave: usize,
    pub time: u64,
    pub duration: u64,
    pub stall: u64,
    pub idle: u64,
    pub category: &'static str,
    #[serde(flatten)]
    pub named: InstructionRef,
}

/// The selected events of the wave at an index.
pub fn events(trace: &Trace, selection: &Selection, wave: usize) -> Vec<EventRow> {
    let Some(own) = trace.waves.get(wave) else {
        return Vec::new();
    };
    let row = |event: Event, idle: u64| EventRow {
        wave,
        time: event.time(),
        duration: event.duration().into(),
        stall: event.stall().into(),
        idle,
        category: event.category().name(),
        named: trace.line(event).into(),
    };
    let mut rows = BTreeMap::new();
    each(selection, own, |index, cost| {
        rows.insert(index, row(own.events[index], cost.idle));
    });
    // A trap or a context switch is no instruction, but it belongs in the wave's history.
    for index in selection.events(own) {
        if own.events[index].category() == Category::Context && selection.iteration.is_none() {
            rows.insert(index, row(own.events[index], 0));
        }
    }
    rows.into_values().collect()
}

/// Calls `span` with each state of the selected waves. The states of a wave without events are not known.
pub fn each_state(
    trace: &Trace,
    selection: &Selection,
    mut span: impl FnMut(State, std::ops::Range<u64>),
) {
    for (_, wave) in selection
        .waves(trace)
        .filter(|(_, wave)| !wave.events.is_empty())
    {
        // The event before the range says what the wave is doing at its start, and the one after at its end.
        let events = selection.events(wave);
        let events =
            &wave.events[events.start.saturating_sub(2)..wave.events.len().min(events.end + 1)];
        gpmu_sqtt::states(
            trace.generation.unwrap_or(Generation::Gfx9),
            wave.begin..wave.end,
            events,
            |state, cycles| span(state, selection.clip(cycles)),
        );
    }
}

/// The time that waves spent in a state.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace states'")]
pub struct StateRow {
    pub state: &'static str,
    pub cycles: u64,
    pub share_percent: Option<f64>,
}

/// A row for each state.
pub fn states(trace: &Trace, selection: &Selection) -> Vec<StateRow> {
    let mut cycles = [0u64; 4];
    each_state(trace, selection, |state, span| {
        cycles[state as usize] = cycles[state as usize].saturating_add(span.end - span.start)
    });
    let whole = cycles.iter().map(|&one| one as f64).sum();
    let row = |(state, cycles): (State, u64)| StateRow {
        state: state.name(),
        cycles,
        share_percent: crate::percent(cycles as f64, whole),
    };
    State::ALL.into_iter().zip(cycles).map(row).collect()
}

/// How many waves were in each state, over time.
pub fn states_over_time(trace: &Trace, selection: &Selection, count: usize) -> [Bins; 4] {
    let range = selection.range.clone().unwrap_or_else(|| trace.span());
    let mut bins = State::ALL.map(|_| Bins::new(range.clone(), count));
    each_state(trace, selection, |state, span| {
        bins[state as usize].add(span)
    });
    bins
}
