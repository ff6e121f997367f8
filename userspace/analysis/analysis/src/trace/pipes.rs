//! When each pipe of a SIMD was busy, and the bubbles in between.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use gpmu_profile::trace::{Line, Trace, Wave};
use gpmu_sqtt::isa::{Class, matrix};
use gpmu_sqtt::{Category, Event, Generation};
use rayon::prelude::*;
use serde::Serialize;

use super::selection::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Runs;
use crate::math::percent;

/// A lookup that lies before its hint first tries this many intervals back, and only then searches
/// from the start. The events of a wave overlap, so their lookups often step back a little.
const HINT_LOOK_BACK: usize = 8;

/// A traced SIMD: the index of its engine in the trace's engines, and its number in its CU.
pub type SimdId = (u16, u8);

/// The SIMD that a wave ran on.
#[inline]
pub(super) fn simd_of(wave: &Wave) -> SimdId {
    (wave.engine, wave.place.simd)
}

/// The SIMDs that have selected waves, in order.
pub fn simds(trace: &Trace, selection: &Selection) -> Vec<SimdId> {
    let waves = selection.waves(trace);
    let simds: BTreeSet<SimdId> = waves.map(|(_, wave)| simd_of(wave)).collect();
    simds.into_iter().collect()
}

/// An execution pipe that an instruction keeps busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pipe {
    /// The matrix unit.
    Matrix,
    /// The vector ALU.
    Valu,
    /// The local data share.
    Lds,
    /// Vector memory, which takes the flat instructions too.
    Vmem,
    /// The scalar ALU.
    Salu,
    /// Scalar memory.
    Smem,
    /// The memory pipes, while the other SIMD that shares them was using them.
    OtherSimd,
}

impl Pipe {
    /// Every pipe, in the order of the rows of a table.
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

/// For each line of a gfx9 trace, the cycles for which its opcode keeps the matrix pipe busy. The
/// list is empty for later generations, whose traces show those cycles themselves.
fn matrix_cycles_of_lines(trace: &Trace) -> Vec<Option<u64>> {
    if trace.generation.unwrap_or(Generation::Gfx9) != Generation::Gfx9 {
        return Vec::new();
    }
    let lines = trace.lines.iter();
    lines.map(|line| matrix_cycles(trace, line)).collect()
}

fn matrix_cycles(trace: &Trace, line: &Line) -> Option<u64> {
    if line.instruction.class != Class::Matrix {
        return None;
    }
    matrix::busy_cycles(trace.chip.as_deref(), line.text.as_deref()?)
}

/// The cycles in which an event keeps any of `pipes` busy.
#[inline]
fn busy_span(
    trace: &Trace,
    event: Event,
    pipes: &[Pipe],
    matrix_cycles: &[Option<u64>],
) -> Option<Range<u64>> {
    let start = event.issued();
    let traced_cycles = event.end().saturating_sub(start);
    let cycles = match Pipe::of(trace, event)? {
        Pipe::Matrix if pipes.contains(&Pipe::Matrix) => {
            let of_opcode = matrix_cycles.get(event.site() as usize).copied().flatten();
            of_opcode.unwrap_or(traced_cycles)
        }
        // A matrix instruction keeps the vector ALU from issuing for most of its traced time.
        Pipe::Matrix if pipes.contains(&Pipe::Valu) => 3 * traced_cycles / 4,
        pipe if pipes.contains(&pipe) => traced_cycles,
        _ => return None,
    };
    Some(start..start + cycles)
}

/// What becomes of a span that starts before the one before it has ended.
#[derive(Clone, Copy)]
enum Overlap {
    /// The span waits for the pipe, so it adds its whole length: 0..4 and 2..6 give 0..8.
    Queue,
    /// The cycles that both spans have count once: 0..4 and 2..6 give 0..6.
    Merge,
}

#[derive(Clone, Debug)]
struct Interval {
    cycles: Range<u64>,
    /// The sum of the lengths of all earlier intervals.
    busy_before: u64,
}

/// The intervals of cycles in which something was busy. They are in order and do not touch.
#[derive(Clone, Debug, Default)]
pub struct BusyIntervals {
    intervals: Vec<Interval>,
}

impl BusyIntervals {
    fn from_spans(mut spans: Vec<Range<u64>>, overlap: Overlap) -> Self {
        spans.sort_by_key(|span| span.start);
        let mut intervals: Vec<Interval> = Vec::new();
        for span in spans {
            if span.is_empty() {
                continue;
            }
            let busy_before = match intervals.last_mut() {
                Some(last) if span.start <= last.cycles.end => {
                    last.cycles.end = match overlap {
                        Overlap::Queue => last.cycles.end + (span.end - span.start),
                        Overlap::Merge => last.cycles.end.max(span.end),
                    };
                    continue;
                }
                Some(last) => last.busy_before + (last.cycles.end - last.cycles.start),
                None => 0,
            };
            intervals.push(Interval {
                cycles: span,
                busy_before,
            });
        }
        Self { intervals }
    }

    /// When any of some pipes of one SIMD was busy.
    pub fn of(trace: &Trace, simd: SimdId, pipes: &[Pipe]) -> Self {
        Self::with_matrix_cycles(trace, simd, pipes, &matrix_cycles_of_lines(trace))
    }

    /// Like [`Self::of`], but a matrix instruction takes only the time that the trace itself shows
    /// for it. Compute Viewer's rules for hidden latency use that time.
    pub(super) fn as_traced(trace: &Trace, simd: SimdId, pipes: &[Pipe]) -> Self {
        Self::with_matrix_cycles(trace, simd, pipes, &[])
    }

    fn with_matrix_cycles(
        trace: &Trace,
        simd: SimdId,
        pipes: &[Pipe],
        matrix_cycles: &[Option<u64>],
    ) -> Self {
        let mut spans = Vec::new();
        for wave in trace.waves.iter().filter(|wave| simd_of(wave) == simd) {
            for &event in &wave.events {
                if let Some(span) = busy_span(trace, event, pipes, matrix_cycles) {
                    spans.push(span);
                }
            }
        }
        if pipes.contains(&Pipe::OtherSimd) {
            let (engine, _) = simd;
            let events = &trace.engines[usize::from(engine)].other_simd;
            spans.extend(events.iter().map(|event| event.time()..event.end()));
        }
        Self::from_spans(spans, Overlap::Queue)
    }

    /// When a SIMD held any of the selected waves, within the selected range.
    pub fn resident(trace: &Trace, selection: &Selection, simd: SimdId) -> Self {
        let spans = selection
            .waves(trace)
            .filter(|(_, wave)| simd_of(wave) == simd)
            .map(|(_, wave)| selection.clip(wave.begin..wave.end))
            .collect();
        Self::from_spans(spans, Overlap::Merge)
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        let intervals = self.intervals.iter().chain(&other.intervals);
        let spans = intervals.map(|interval| interval.cycles.clone()).collect();
        Self::from_spans(spans, Overlap::Merge)
    }

    /// Whether there was no busy cycle at all.
    pub fn is_empty(&self) -> bool {
        self.intervals.is_empty()
    }

    /// The number of busy cycles before the cycle `time`.
    ///
    /// `hint` remembers where the last lookup ended, which makes a lookup near it fast. Start it at
    /// 0. It has no effect on the result.
    #[inline]
    pub fn before(&self, time: u64, hint: &mut usize) -> u64 {
        *hint = self.last_started_by(time, *hint);
        let Some(interval) = self.intervals.get(*hint) else {
            return 0;
        };
        let end = time.min(interval.cycles.end);
        interval.busy_before + end.saturating_sub(interval.cycles.start)
    }

    /// The index of the last interval that starts at or before `time`, or 0 if there is none. The
    /// search gallops forward from `hint` in steps that double, and then bisects the last step.
    #[inline]
    fn last_started_by(&self, time: u64, hint: usize) -> usize {
        let has_started = |interval: &Interval| interval.cycles.start <= time;
        let has_started_at = |index: usize| self.intervals.get(index).is_some_and(has_started);

        let mut low = hint;
        if !has_started_at(low) {
            low = hint.saturating_sub(HINT_LOOK_BACK);
        }
        if !has_started_at(low) {
            low = 0;
        }
        let mut step = 1;
        while has_started_at(low + step) {
            low += step;
            step *= 2;
        }
        let high = self.intervals.len().min(low + step);
        let candidates = self.intervals.get(low..high).unwrap_or_default();
        low + candidates.partition_point(has_started).saturating_sub(1)
    }

    /// The number of busy cycles in a span. `hint` is as in [`Self::before`].
    pub fn within(&self, span: &Range<u64>, hint: &mut usize) -> u64 {
        let before_start = self.before(span.start, hint);
        let before_end = self.before(span.end, hint);
        before_end.saturating_sub(before_start)
    }

    /// The number of all busy cycles.
    pub fn cycles(&self) -> u64 {
        self.before(u64::MAX, &mut 0)
    }

    /// The number of cycles in which both `self` and `other` were busy.
    pub fn cycles_during(&self, other: &Self) -> u64 {
        let mut hint = 0;
        let mut cycles = 0;
        for interval in &other.intervals {
            cycles += self.within(&interval.cycles, &mut hint);
        }
        cycles
    }

    /// The gaps between the intervals, as far as waves were resident in them.
    fn bubbles(&self, resident: &Self) -> Vec<Bubble> {
        let mut hint = 0;
        let mut bubbles = Vec::new();
        for pair in self.intervals.windows(2) {
            let gap = pair[0].cycles.end..pair[1].cycles.start;
            let cycles = resident.within(&gap, &mut hint);
            if cycles > 0 {
                bubbles.push(Bubble {
                    begin: gap.start,
                    cycles,
                });
            }
        }
        bubbles
    }
}

/// A gap between two uses of a pipe.
struct Bubble {
    begin: u64,
    cycles: u64,
}

/// How much one pipe of one SIMD was used: a row of `gpmu trace pipes`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Utilisation {
    /// The number of the shader engine.
    pub se: u32,
    /// The number of the SIMD in its CU.
    pub simd: u8,
    /// The pipe is `matrix`, `valu`, `lds`, `vmem`, `salu`, `smem` or `other_simd`.
    pub pipe: Pipe,
    /// The number of cycles in which the SIMD held at least one selected wave.
    pub cycles: u64,
    /// The number of those cycles in which the pipe was busy.
    pub busy: u64,
    /// The busy cycles as a percentage of `cycles`.
    pub busy_percent: Option<f64>,
    /// The number of bubbles. A bubble is a gap between two uses of the pipe, while the SIMD held a
    /// selected wave.
    pub bubbles: u64,
    /// The length of all bubbles together, in cycles.
    pub bubble_cycles: u64,
    /// The length of the longest bubble, in cycles.
    pub longest_bubble: Option<u64>,
    /// The cycle at which the longest bubble begins.
    pub longest_bubble_begin: Option<u64>,
}

/// A row for each pipe that was used on each SIMD with selected waves.
pub fn utilisation(trace: &Trace, selection: &Selection) -> Vec<Utilisation> {
    simds(trace, selection)
        .into_par_iter()
        .flat_map_iter(|simd| utilisation_of_simd(trace, selection, simd))
        .collect()
}

fn utilisation_of_simd(trace: &Trace, selection: &Selection, simd: SimdId) -> Vec<Utilisation> {
    let (engine, simd_number) = simd;
    let resident = BusyIntervals::resident(trace, selection, simd);
    let cycles = resident.cycles();
    let mut rows = Vec::new();
    for pipe in Pipe::ALL {
        let intervals = BusyIntervals::of(trace, simd, &[pipe]);
        let busy = intervals.cycles_during(&resident);
        if busy == 0 {
            continue;
        }
        let bubbles = intervals.bubbles(&resident);
        // Unlike `max_by_key`, this picks the first of several that are equally long.
        let longest = bubbles.iter().min_by_key(|bubble| Reverse(bubble.cycles));
        rows.push(Utilisation {
            se: trace.engines[usize::from(engine)].se,
            simd: simd_number,
            pipe,
            cycles,
            busy,
            busy_percent: percent(busy as f64, cycles as f64),
            bubbles: bubbles.len() as u64,
            bubble_cycles: bubbles.iter().map(|bubble| bubble.cycles).sum(),
            longest_bubble: longest.map(|bubble| bubble.cycles),
            longest_bubble_begin: longest.map(|bubble| bubble.begin),
        });
    }
    rows
}
