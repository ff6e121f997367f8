//! When each pipe of a SIMD was busy, and its bubbles.

use std::collections::BTreeSet;
use std::ops::Range;

use gpmu_profile::trace::{Line, Trace, on_all_cores};
use gpmu_sqtt::isa::{Class, matrix};
use gpmu_sqtt::{Category, Event, Generation};
use serde::Serialize;

use super::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Runs;

/// What an event keeps busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "they are the hardware's names")]
pub enum Pipe {
    Matrix,
    Valu,
    Lds,
    Vmem,
    Salu,
    Smem,
    /// The memory pipes, as far as the SIMD that shares them used them.
    OtherSimd,
}

impl Pipe {
    /// Every pipe.
    pub const ALL: [Self; 7] = [
        Self::Matrix,
        Self::Valu,
        Self::Lds,
        Self::Vmem,
        Self::Salu,
        Self::Smem,
        Self::OtherSimd,
    ];

    /// The pipe of an event, if it uses one.
    #[inline]
    pub fn of(trace: &Trace, event: Event) -> Option<Self> {
        Some(match event.category() {
            Category::Valu if trace.line(event).instruction.class == Class::Matrix => Self::Matrix,
            Category::Valu => Self::Valu,
            Category::Lds => Self::Lds,
            Category::Vmem | Category::Flat => Self::Vmem,
            Category::Salu => Self::Salu,
            Category::Smem => Self::Smem,
            _ => return None,
        })
    }
}

/// For each line of a gfx9 trace, the cycles for which it keeps the matrix pipe busy. Later traces show them.
fn matrix_cycles(trace: &Trace) -> Vec<Option<u64>> {
    if trace
        .generation
        .is_some_and(|generation| generation != Generation::Gfx9)
    {
        return Vec::new();
    }
    let cycles = |line: &Line| {
        let text = line
            .text
            .as_deref()
            .filter(|_| line.instruction.class == Class::Matrix)?;
        matrix::busy_cycles(trace.chip.as_deref(), text)
    };
    trace.lines.iter().map(cycles).collect()
}

/// Spans that do not touch, in order, each with the busy cycles before it.
#[derive(Clone, Debug, Default)]
pub struct BusyIntervals(Vec<(Range<u64>, u64)>);

impl BusyIntervals {
    /// With `queues`, work that meets a run adds its whole length to it; without, this is their union.
    fn new(mut spans: Vec<Range<u64>>, queues: bool) -> Self {
        spans.sort_by_key(|span| span.start);
        let (mut runs, mut busy) = (Vec::<(Range<u64>, u64)>::new(), 0);
        for span in spans.into_iter().filter(|span| !span.is_empty()) {
            match runs.last_mut().filter(|(last, _)| span.start <= last.end) {
                Some((last, _)) => {
                    last.end = if queues {
                        last.end + (span.end - span.start)
                    } else {
                        last.end.max(span.end)
                    }
                }
                None => {
                    busy += runs.last().map_or(0, |(last, _)| last.end - last.start);
                    runs.push((span, busy));
                }
            }
        }
        Self(runs)
    }

    /// When some pipes of one SIMD were busy. The SIMD is an index of the engines and a number.
    pub fn of(trace: &Trace, simd: (u16, u8), pipes: &[Pipe]) -> Self {
        Self::with_matrix_cycles(trace, simd, pipes, &matrix_cycles(trace))
    }

    /// The same, but with only the time that the trace itself shows for a matrix instruction. Compute
    /// Viewer's rules for hidden latency use this.
    pub(super) fn as_traced(trace: &Trace, simd: (u16, u8), pipes: &[Pipe]) -> Self {
        Self::with_matrix_cycles(trace, simd, pipes, &[])
    }

    fn with_matrix_cycles(
        trace: &Trace,
        (engine, simd): (u16, u8),
        pipes: &[Pipe],
        matrix_cycles: &[Option<u64>],
    ) -> Self {
        let waves = trace
            .waves
            .iter()
            .filter(|wave| (wave.engine, wave.place.simd) == (engine, simd));
        let own = waves.flat_map(|wave| &wave.events).filter_map(|&event| {
            let start = event.issued();
            let traced = event.end().saturating_sub(start);
            let cycles = match Pipe::of(trace, event)? {
                Pipe::Matrix if pipes.contains(&Pipe::Matrix) => matrix_cycles
                    .get(event.site() as usize)
                    .copied()
                    .flatten()
                    .unwrap_or(traced),
                // A matrix instruction keeps the vector ALU from issuing for most of the time that it shows.
                Pipe::Matrix if pipes.contains(&Pipe::Valu) => 3 * traced / 4,
                pipe if pipes.contains(&pipe) => traced,
                _ => return None,
            };
            Some(start..start + cycles)
        });
        let others = trace.engines[usize::from(engine)]
            .other_simd
            .iter()
            .filter(|_| pipes.contains(&Pipe::OtherSimd));
        Self::new(
            own.chain(others.map(|event| event.time()..event.end()))
                .collect(),
            true,
        )
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        Self::new(
            self.0
                .iter()
                .chain(&other.0)
                .map(|(run, _)| run.clone())
                .collect(),
            false,
        )
    }

    /// The busy cycles before a time. `hint` is where the last such question was answered, and makes near ones quick.
    #[inline]
    pub fn before(&self, time: u64, hint: &mut usize) -> u64 {
        let is_past = |index: usize| self.0.get(index).is_some_and(|(run, _)| run.start <= time);
        let (mut low, mut step) = (
            if is_past(*hint) {
                *hint
            } else {
                hint.saturating_sub(8)
            },
            1,
        );
        low = if is_past(low) { low } else { 0 };
        while is_past(low + step) {
            (low, step) = (low + step, step * 2);
        }
        let near = self
            .0
            .get(low..self.0.len().min(low + step))
            .unwrap_or_default();
        *hint = low
            + near
                .partition_point(|(run, _)| run.start <= time)
                .saturating_sub(1);
        self.0.get(*hint).map_or(0, |(run, busy)| {
            busy + time.min(run.end).saturating_sub(run.start)
        })
    }

    /// Whether the pipes were never busy.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// When a SIMD had any of the selected waves, within the selection's range.
    pub fn resident(trace: &Trace, selection: &Selection, simd: (u16, u8)) -> Self {
        let waves = selection
            .waves(trace)
            .filter(|(_, wave)| (wave.engine, wave.place.simd) == simd);
        Self::new(
            waves
                .map(|(_, wave)| selection.clip(wave.begin..wave.end))
                .collect(),
            false,
        )
    }

    /// All the busy cycles.
    pub fn cycles(&self) -> u64 {
        self.before(u64::MAX, &mut 0)
    }

    /// The busy cycles that fall into other runs.
    pub fn cycles_during(&self, other: &Self) -> u64 {
        let mut hint = 0;
        other
            .0
            .iter()
            .map(|(span, _)| self.within(span, &mut hint))
            .sum()
    }

    /// The busy cycles in a span.
    pub fn within(&self, span: &Range<u64>, hint: &mut usize) -> u64 {
        let start = self.before(span.start, hint);
        self.before(span.end, hint).saturating_sub(start)
    }
}

/// The SIMDs that have selected waves.
pub fn simds(trace: &Trace, selection: &Selection) -> Vec<(u16, u8)> {
    selection
        .waves(trace)
        .map(|(_, wave)| (wave.engine, wave.place.simd))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// How much a pipe of a SIMD was used while the SIMD had waves.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace pipes'")]
pub struct Utilisation {
    pub se: u32,
    pub simd: u8,
    pub pipe: Pipe,
    pub cycles: u64,
    pub busy: u64,
    pub busy_percent: Option<f64>,
    /// The gaps between its first use and its last.
    pub bubbles: u64,
    pub bubble_cycles: u64,
    pub longest_bubble: Option<u64>,
    pub longest_bubble_begin: Option<u64>,
}

/// A row for each pipe that was used.
pub fn utilisation(trace: &Trace, selection: &Selection) -> Vec<Utilisation> {
    let rows = on_all_cores(&simds(trace, selection), |&(engine, simd)| {
        let resident = BusyIntervals::resident(trace, selection, (engine, simd));
        let cycles = resident.cycles();
        let row = |pipe| {
            let runs = BusyIntervals::of(trace, (engine, simd), &[pipe]);
            let busy = runs.cycles_during(&resident);
            let mut hint = 0;
            let gaps = runs.0.windows(2).map(|pair| {
                (
                    resident.within(&(pair[0].0.end..pair[1].0.start), &mut hint),
                    pair[0].0.end,
                )
            });
            let bubbles: Vec<(u64, u64)> = gaps.filter(|&(length, _)| length > 0).collect();
            let longest = bubbles
                .iter()
                .min_by_key(|(length, _)| std::cmp::Reverse(length));
            (busy > 0).then(|| Utilisation {
                se: trace.engines[usize::from(engine)].se,
                simd,
                pipe,
                cycles,
                busy,
                busy_percent: crate::percent(busy as f64, cycles as f64),
                bubbles: bubbles.len() as u64,
                bubble_cycles: bubbles.iter().map(|(length, _)| length).sum(),
                longest_bubble: longest.map(|&(length, _)| length),
                longest_bubble_begin: longest.map(|&(_, begin)| begin),
            })
        };
        Pipe::ALL.into_iter().filter_map(row).collect::<Vec<_>>()
    });
    rows.concat()
}
